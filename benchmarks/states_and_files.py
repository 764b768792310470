"""CPU time of formulas, states, tables, run files and start-up, beside plain SymPy, NumPy and json.

The plain versions keep no exact value and check nothing.

Run: python benchmarks/states_and_files.py
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import sympy as sp
from sympy.core.cache import clear_cache

from symarc import Hamiltonian, State, Trajectory, compare, minimum_free_energy

Job = Callable[[], object]
Row = tuple[str, Job, Job | None]  # a name, the job, and its plain version

SIZES = 10_000, 100_000
MODEL = "(5 - theta)**2/2 + log(2*pi)/2", "exp(-theta**2/2)", (-10, 10)
CASES = Path(__file__).parents[1] / "tests" / "data" / "hamiltonians.json"


def measure_seconds(job: Job) -> float:
    """Return the minimum over several repetitions, each with SymPy's cache empty."""
    times: list[float] = []
    while len(times) < 10 and sum(times) < 1:
        clear_cache()
        start = _get_cpu_time()
        job()
        times.append(_get_cpu_time() - start)
    return min(times)


def measure_megabytes(job: Job) -> float:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def _get_cpu_time() -> float:
    return time.process_time() + os.times().children_user + os.times().children_system


def derive_variations(case: dict) -> object:
    H = Hamiltonian(case["H"], **case["declare"])
    return H.d1, H.d2


def derive_hessians(n: int) -> object:
    finite = minimum_free_energy().on(n)
    return finite.d1, finite.d2, finite.hessian_f, finite.hessian_P


def derive_plain_hessians(n: int) -> object:
    f, P = sp.symbols(f"f:{n}"), sp.symbols(f"P:{n}")
    pairs = list(zip(f, P, strict=True))
    H = -sp.log(sum(p * sp.exp(-x) for x, p in pairs)) - sum(p * x for x, p in pairs)
    return [sp.Matrix([H]).jacobian(v).jacobian(v) for v in (f, P)]


def make_python_job(*arguments: str) -> Job:
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


def iterate_fixed_jobs() -> Iterator[Row]:
    cases = json.loads(CASES.read_text(encoding="utf-8"))
    slowest = max((partial(derive_variations, case) for case in cases), key=measure_seconds)
    yield f"d1 and d2, slowest of {len(cases)}", slowest, None
    yield "H.on(20) with Hessians", partial(derive_hessians, 20), partial(derive_plain_hessians, 20)
    yield "H.on(100) with Hessians", partial(derive_hessians, 100), None
    libraries, flow = (
        make_python_job("-c", "import sympy, numpy"),
        "-m symarc flow --f 2,1,1/2 --t 3",
    )
    yield "symarc --help", make_python_job("-m", "symarc", "--help"), None
    yield "import Hamiltonian", make_python_job("-c", "from symarc import Hamiltonian"), libraries
    yield "symarc flow, 30 digits", make_python_job(*flow.split(), "--digits", "30"), libraries
    yield (
        "symarc flow, float64",
        make_python_job(*flow.split()),
        make_python_job("-c", "import sympy, scipy.integrate"),
    )


def make_plain_grid(n: int) -> tuple[np.ndarray, np.ndarray]:
    theta = np.linspace(-10, 10, n, endpoint=False)
    prior = np.exp(-(theta**2) / 2)
    return (5 - theta) ** 2 / 2 + np.log(2 * np.pi) / 2, prior / prior.sum()


def compare_plainly(path: Path, run: Trajectory) -> float:
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    return max(abs(table[:, k] / true.ravel() - 1).max() for k, true in ((3, run.f), (4, run.P)))


def iterate_sized_jobs(n: int, directory: Path) -> Iterator[Row]:
    f, P = make_plain_grid(n)
    floats, texts = f.tolist(), f.astype(str).tolist()
    yield "State(arrays)", partial(State, f, P), lambda: (f.copy(), P.copy())
    yield "State(list of floats)", partial(State, floats), partial(np.array, floats)
    yield "State(list of strings)", partial(State, texts), partial(np.array, texts, float)
    yield "State.on_grid", lambda: State.on_grid(*MODEL, n).P, partial(make_plain_grid, n)
    for digits, form in (12, "%.12g"), (19, "%.18e"):
        np.savetxt(table := directory / f"{digits}.csv", np.c_[f, P], form, ",", header="f,P")
        plain = partial(np.loadtxt, table, delimiter=",")
        yield f"State.read, {digits} digits", partial(State.read, table), plain
    run = minimum_free_energy().flow(State.on_grid(*MODEL, n), [0, 1, 2, 3])
    saved, exported, other = (directory / name for name in ("run.json", "run.csv", "other"))
    yield "posterior means, 4 times", partial(run.expect, "theta", posterior=True), None

    def dump() -> None:
        other.write_text(json.dumps([run.f.tolist(), run.P.tolist()]))

    yield "save, 4 times", partial(run.save, saved), dump
    yield "load", partial(Trajectory.load, saved), lambda: np.array(json.loads(other.read_text()))
    run.to_csv(exported)
    rows = np.loadtxt(exported, delimiter=",", skiprows=1)
    yield "to_csv", partial(run.to_csv, exported), partial(np.savetxt, other, rows, "%.17g", ",")
    yield (
        "compare that table",
        partial(compare, exported, run),
        partial(compare_plainly, exported, run),
    )
    columns = [f"{name}{k}" for name in "fP" for k in range(n)]
    values = np.c_[run.t, run.f, run.P]
    np.savetxt(other, values, "%.17g", ",", header=",".join(["t", *columns]), comments="")
    yield (
        "compare a wide table",
        partial(compare, other, run),
        partial(np.loadtxt, other, delimiter=",", skiprows=1),
    )


def print_report(title: str, rows: Iterator[Row], memory: bool) -> None:
    print(f"\n{title:30}{'ms':>9}{'plain':>9}" + f"{'peak MB':>9}" * memory)
    for name, job, plain in rows:
        line = f"{name:30}{1e3 * measure_seconds(job):9.1f}"
        line += f"{1e3 * measure_seconds(plain):9.1f}" if plain else " " * 9
        print(line + (f"{measure_megabytes(job):9.1f}" if memory else ""), flush=True)


if __name__ == "__main__":
    print_report("formulas and start-up", iterate_fixed_jobs(), memory=False)
    with tempfile.TemporaryDirectory() as name:
        for size in SIZES:
            print_report(f"n = {size:,}", iterate_sized_jobs(size, Path(name)), memory=True)
