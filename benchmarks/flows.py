"""Times symarc and its peers on the same flows, and checks that the answers agree.

    python benchmarks/flows.py               # every row
    python benchmarks/flows.py n=3, float64  # the rows whose names hold one of these words

Times are processor seconds. H is prepared on both sides, and each run gets a new state, which is
built before the clock starts. The two sides alternate, and the least time of each counts.
"""

import gc
import math
import os
import sys
import time
import tracemalloc
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle BLAS threads would count as CPU time

import mpmath
import numpy as np
import peers
from models import (
    ENTROPY,
    FREE_ENERGY,
    POWER_MEAN,
    ROOT,
    TEMPERED,
    VARIANCE,
    WAVES,
    Model,
    make_kernel,
)

from symarc import Hamiltonian, State

TOLERANCES = [10 ** (-k / 4) for k in range(28, 55)]
SECONDS_PER_ROW, MAX_REPEAT_COUNT = 1, 30

type Run = Callable[[], np.ndarray]  # returns f and then P at the end
type Preparation = Callable[[], Run]


@dataclass(frozen=True)
class Job:
    n: int
    model: Model = FREE_ENERGY
    is_grid: bool = False
    end: int = 3

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        if self.is_grid:
            theta = np.linspace(-10, 10, self.n, endpoint=False)
            prior = np.exp(-(theta**2) / 2)
            return (5 - theta) ** 2 / 2 + np.log(2 * np.pi) / 2, prior / prior.sum()
        generator = np.random.default_rng(0)
        f, P = np.round(generator.uniform(0.5, 2, (2, self.n)), 8)
        return f, P / P.sum()

    @cached_property
    def hamiltonian(self) -> Hamiltonian:
        return self.model.make_hamiltonian()

    def prepare(self, **options: object) -> Run:
        state = State(*(values.copy() for values in self.arrays))

        def run() -> np.ndarray:
            result = self.hamiltonian.flow(state, [self.end], **options)
            return np.concatenate([result.f[0], result.P[0]])

        return run


def time_alternately(*preparations: Preparation) -> list[float]:
    best, began = [math.inf] * len(preparations), time.process_time()
    for _ in range(MAX_REPEAT_COUNT):
        for index, prepare in enumerate(preparations):
            run = prepare()
            gc.disable()
            start = time.process_time()
            run()
            best[index] = min(best[index], time.process_time() - start)
            gc.enable()
        if time.process_time() > began + SECONDS_PER_ROW:
            break
    return best


def measure_gap(values: np.ndarray, reference: np.ndarray) -> mpmath.mpf:
    if values.dtype == float:
        return mpmath.mpf(abs(values / reference - 1).max())
    return max(
        abs(mpmath.mpf(a) / mpmath.mpf(str(b)) - 1) for a, b in zip(values, reference, strict=True)
    )


def print_row(name: str, peer: str, gap: mpmath.mpf, *preparations: Preparation) -> None:
    seconds, peer_seconds = time_alternately(*preparations)
    shown_gap = mpmath.nstr(gap, 1, min_fixed=0, max_fixed=0).replace(".0", "")
    cells = name, f"{1e3 * seconds:.3g}", peer, f"{1e3 * peer_seconds:.3g}"
    print("|", " | ".join([*cells, f"{peer_seconds / seconds:.2f}×", shown_gap]), "|", flush=True)


def compare_digits(job: Job, digits: int, name: str) -> None:
    values = job.prepare(digits=digits)()
    start = job.hamiltonian.flow(State(*job.arrays), [0], digits=digits + 35)
    texts = [*map(str, (*start.f[0], *start.P[0]))]
    for guard_bits in range(8, 65, 8):  # as few as the peer needs to reach the digits
        bits = math.ceil(digits * math.log2(10)) + guard_bits
        peer = peers.compile_heyoka(job.model.field, texts, job.end, bits)
        with mpmath.workdps(digits + 20):
            if (gap := measure_gap(values, peer()())) < mpmath.mpf(10) ** -digits:
                return print_row(name, "heyoka", gap, partial(job.prepare, digits=digits), peer)
    raise AssertionError(f"{name}: the answers differ by {gap}")


def compare_floats(job: Job, name: str) -> None:
    """DOP853 runs at the loosest tolerance that reaches 1e-9."""
    prepare_peer = partial(peers.prepare_scipy, job.model.field, *job.arrays, job.end)
    reference = prepare_peer(2.3e-14)()
    gap = measure_gap(job.prepare()(), reference)
    assert gap < 1e-9, f"{name}: the answers differ by {gap}"
    index = bisect_left(
        TOLERANCES, True, key=lambda t: measure_gap(prepare_peer(t)(), reference) < 1e-9
    )
    peer = partial(prepare_peer, TOLERANCES[index])
    print_row(name, f"DOP853 at {TOLERANCES[index]:.0e}", gap, job.prepare, peer)


def compare_doubles(job: Job, name: str) -> None:
    peer = peers.compile_heyoka(job.model.field, np.concatenate(job.arrays), job.end, None)
    print_row(name, "heyoka, double", measure_gap(job.prepare()(), peer()()), job.prepare, peer)


def compare_certified(job: Job, digits: int, name: str) -> None:
    certified, plain = (partial(job.prepare, digits=digits, certify=flag) for flag in (True, False))
    with mpmath.workdps(digits + 20):
        gap = measure_gap(certified()(), plain()())
    print_row(name, "symarc, plain", gap, certified, plain)


def measure_memory(job: Job, name: str) -> None:
    peaks = []
    for size in job, replace(job, n=10 * job.n):
        run = size.prepare()
        tracemalloc.start()
        run()
        peaks.append(
            f"{tracemalloc.get_traced_memory()[1] / size.n:.0f} bytes a point at n={size.n:,}"
        )
        tracemalloc.stop()
    print(f"| {name} | {'; '.join(peaks)} | | | | |", flush=True)


def list_rows() -> dict[str, Callable[[str], None]]:
    rows: dict[str, Callable[[str], None]] = {}
    sizes = [(3, 30), (3, 50), (3, 100), (3, 300), (3, 1000), (30, 50), (200, 30), (200, 100)]
    for label, model in ("free energy", FREE_ENERGY), ("entropy", ENTROPY):
        for n, digits in sizes:
            rows[f"{label}, n={n}, {digits} digits"] = partial(
                compare_digits, Job(n, model), digits
            )
    others = {
        "tempered": TEMPERED,
        "variance": VARIANCE,
        "power mean": POWER_MEAN,
        "waves": WAVES,
        "root": ROOT,
    }
    for label, model in others.items():
        rows[f"{label}, n=20, 40 digits"] = partial(compare_digits, Job(20, model, end=1), 40)
    rows["kernel, n=50, 40 digits"] = partial(compare_digits, Job(50, make_kernel(50)), 40)
    for n, digits in (3, 30), (3, 100), (200, 30):
        rows[f"certified, n={n}, {digits} digits"] = partial(compare_certified, Job(n), digits)
    floats = {
        **{f"free energy, n={n:,}": Job(n) for n in (4, 3_000, 150_000)},
        **{f"grid, n={n:,}": Job(n, is_grid=True) for n in (3_000, 150_000)},
        **{f"entropy, n={n:,}": Job(n, ENTROPY) for n in (4, 200, 30_000)},
        **{
            f"{label}, n={n:,}": Job(n, model, end=1)
            for label, model in others.items()
            for n in (4, 3_000)
        },
        "kernel, n=1,000": Job(1000, make_kernel(1000)),
    }
    rows |= {f"{label}, float64": partial(compare_floats, job) for label, job in floats.items()}
    for n in 4, 200:
        rows[f"entropy, n={n}, double"] = partial(compare_doubles, Job(n, ENTROPY))
    rows["memory, mean-field"] = partial(measure_memory, Job(150_000))
    rows["memory, entropy"] = partial(measure_memory, Job(30_000, ENTROPY))
    return rows


def main(words: list[str]) -> None:
    print("| Row | symarc, ms | Peer | Peer, ms | Ratio | Gap |\n|---|---|---|---|---|---|")
    for name, run_row in list_rows().items():
        if not words or any(word in name for word in words):
            run_row(name)


if __name__ == "__main__":
    main(sys.argv[1:])
