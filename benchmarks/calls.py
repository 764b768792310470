"""CPU time of H(state) and H.field(state), beside NumPy.

Each call gets a new state. Run: python benchmarks/calls.py
"""

import os
import statistics
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle BLAS threads would count as CPU time

import numpy as np
from scipy import special

from symarc import Hamiltonian, State, minimum_free_energy

type Array = np.ndarray

STATE_COUNT = 9
STATE_KINDS = ("uniform", "normal", "dirichlet", "grid")


class Case(NamedTuple):
    name: str
    H: Hamiltonian
    compute_energy: Callable[[Array, Array], float]
    compute_field: Callable[[Array, Array], tuple[Array, Array]]
    n: int


def compute_free_energy(f: Array, P: Array) -> float:
    minimum = f.min()
    return minimum - np.log(np.exp(minimum - f) @ P) - f @ P


def compute_free_energy_field(f: Array, P: Array) -> tuple[Array, Array]:
    ratio = np.exp(f.min() - f)
    ratio /= ratio @ P
    return f + ratio, P * (ratio - 1)


def compute_power_mean_field(f: Array, P: Array) -> tuple[Array, Array]:
    base = 1 + f * f
    root = np.sqrt(base)
    power = base * root
    scale = (power @ P) ** (-1 / 3)
    return -2 / 3 * scale * power, 2 * scale * P * f * root


def list_cases(n: int) -> Iterator[Case]:
    yield Case(
        "Free energy", minimum_free_energy(), compute_free_energy, compute_free_energy_field, n
    )
    yield Case(
        "Entropy",
        Hamiltonian("Expect(f) + Total(P*log(P))"),
        lambda f, P: f @ P + P @ np.log(P),
        lambda f, P: (-1 - f - np.log(P), P.copy()),
        n,
    )
    yield Case(
        "Variance",
        Hamiltonian("-Expect((f - Expect(f))**2)/2"),
        lambda f, P: -((f - f @ P) ** 2 @ P) / 2,
        lambda f, P: ((deviation := f - f @ P) ** 2 / 2, -P * deviation),
        n,
    )
    yield Case(
        "Power mean",
        Hamiltonian("Expect((1 + f**2)**(3/2))**(2/3)"),
        lambda f, P: (((base := 1 + f * f) * np.sqrt(base)) @ P) ** (2 / 3),
        compute_power_mean_field,
        n,
    )
    yield Case(
        "Softplus",
        Hamiltonian("-Expect(softplus(f))"),
        lambda f, P: -(np.log1p(np.exp(f)) @ P),
        lambda f, P: (np.log1p(power := np.exp(f)), -P * power / (1 + power)),
        n,
    )
    yield Case(
        "`erf`",
        Hamiltonian("Expect(erf(f/4))"),
        lambda f, P: special.erf(f / 4) @ P,
        lambda f, P: (-special.erf(f / 4), P * np.exp(f * f / -16) / (2 * np.sqrt(np.pi))),
        n,
    )
    w = np.random.default_rng(0).uniform(0.5, 2, n)
    yield Case(
        "Vector parameter",
        Hamiltonian("Total(w*P**2)/2 - Expect(w*f**2)/2", w=w),
        lambda f, P: ((w * P) @ P - (w * f * f) @ P) / 2,
        lambda f, P: (w * (f * f / 2 - P), -P * w * f),
        n,
    )
    nodes = np.linspace(0, 3, round(n**0.5))
    K = np.exp(-((nodes[:, None] - nodes) ** 2))
    yield Case(
        "Kernel, n entries",
        Hamiltonian("Total(P*Apply(K, P))/2 - Expect(f**2)/2", K=K),
        lambda f, P: (P @ (K @ P) - (f * f) @ P) / 2,
        lambda f, P: (f * f / 2 - K @ P, -P * f),
        len(nodes),
    )


def make_state(kind: str, n: int, generator: np.random.Generator) -> State:
    if kind == "grid":
        loss = f"(theta - {generator.integers(1, 100)}/100)**2/2"
        return State.on_grid(loss, "exp(-theta**2/2)", (-8, 8), n)
    f = generator.normal(size=n) if kind == "normal" else generator.uniform(0, 5, n)
    return State(f, generator.dirichlet(np.ones(n)) if kind == "dirichlet" else None)


def measure_microseconds(call: Callable[..., object], *arguments: object) -> float:
    began = time.process_time()
    call(*arguments)
    return 1e6 * (time.process_time() - began)


def measure_case(case: Case, is_field: bool, kind: str) -> tuple[float, float, float]:
    """Return NumPy's median time, and symarc's median and maximum."""
    call, peer = (case.H.field, case.compute_field) if is_field else (case.H, case.compute_energy)
    generator, times = np.random.default_rng(case.n), []
    for _ in range(STATE_COUNT + 1):
        state = make_state(kind, case.n, generator)
        f, P = np.array(state.f), np.array(state.P)
        times.append((measure_microseconds(peer, f, P), measure_microseconds(call, state)))
    np.testing.assert_allclose(call(state), peer(f, P), rtol=1e-5, atol=1e-13)
    peer_times, own_times = zip(*times[1:], strict=True)  # the first call loads the kernel
    return statistics.median(peer_times), statistics.median(own_times), max(own_times)


def print_free_energy_times() -> None:
    print("| Call | n | NumPy | symarc, median | symarc, slowest | Ratio of medians |")
    print("|---|---|---|---|---|---|")
    for name, is_field in ("H(state)", False), ("H.field(state)", True):
        for n in 100, 10_000, 100_000, 1_000_000:
            plain, median, slowest = measure_case(next(list_cases(n)), is_field, "dirichlet")
            cells = (f"{value:,.0f}" for value in (n, plain, median, slowest))
            print(f"| `{name}` | {' | '.join(cells)} | {plain / median:.2f}× |", flush=True)


def print_ratio_ranges() -> None:
    print("| H | `H`, n = 10⁴ | `H.field`, 10⁴ | `H`, 10⁶ | `H.field`, 10⁶ |")
    print("|---|---|---|---|---|")
    for cases in zip(list_cases(10_000), list_cases(1_000_000), strict=True):
        cells = []
        for case in cases:
            for is_field in False, True:
                times = [measure_case(case, is_field, kind) for kind in STATE_KINDS]
                ratios = [plain / median for plain, median, _ in times]
                cells.append(f"{min(ratios):.2f}-{max(ratios):.2f}×")
        print(f"| {cases[0].name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    minimum_free_energy()(State(np.linspace(0, 1e-4, 10_000)))  # it cancels: load double-double
    print_free_energy_times()
    print()
    print_ratio_ranges()
