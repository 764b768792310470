"""CPU time and tightness of Lipschitz bounds, and equilibria beside nsolve and eig.

Run: python benchmarks/analysis.py
"""

import os
import time
from collections.abc import Callable
from functools import partial

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle BLAS threads would count as CPU time

import mpmath
import numpy as np
import sympy as sp

from symarc import Hamiltonian, State, minimum_free_energy

DIGITS = 50
LIPSCHITZ_PROBLEMS = {
    "Minimum free energy, radius 1": (minimum_free_energy(), 1),
    "Minimum free energy, radius 0.1": (minimum_free_energy(), 0.1),
    "Quartic, radius 0.5": (Hamiltonian("Total(P**4 - f**4)/4 + Total(f*P)", P="real"), 0.5),
    "Variance, radius 0.5": (Hamiltonian("Expect(softplus(f)) - Var(f)/2"), 0.5),
}
POINT_COUNTS = 2, 3, 4, 10, 100, 1_000, 10_000


def measure[T](call: Callable[[], T], repeat_count: int = 1) -> tuple[T, float]:
    times = []
    for _ in range(repeat_count):
        start = time.process_time()
        result = call()
        times.append(time.process_time() - start)
    return result, min(times)


def print_lipschitz_table() -> None:
    print("| upper/lower, seconds |", " | ".join(f"n = {n:,}" for n in POINT_COUNTS), "|")
    print("|---" * (len(POINT_COUNTS) + 1) + "|")
    for name, (H, radius) in LIPSCHITZ_PROBLEMS.items():
        cells = []
        for n in POINT_COUNTS:
            centre = State(np.linspace(0, 2, n))
            bound, seconds = measure(partial(H.bound_lipschitz_constant, centre, radius))
            cells.append(f"{bound.upper / bound.lower:.2f}, {seconds:.2f}")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


def prepare_peer(n: int, is_simplex: bool) -> tuple[Callable[[], list[mpmath.mpc]], ...]:
    """Write out the reduced field and its Jacobian, which is set-up and is not timed."""
    f, P = list(sp.symbols(f"f:{n}")), list(sp.symbols(f"P:{n}"))
    c = [sp.Rational(i, 2 * n) for i in range(n)]
    if is_simplex:
        f[0], P[0] = sp.S.Zero, 1 - sum(P[1:])
        unknowns, guess = f[1:] + P[1:], [0] * (n - 1) + [1 / n] * (n - 1)
        partition = sum(p * sp.exp(-x) for x, p in zip(f, P, strict=True))
        terms = (p * (sp.log(p) / 2 + p + k - x) for x, p, k in zip(f, P, c, strict=True))
        energy = sum(terms) - sp.log(partition)
    else:
        unknowns, guess = f + P, [0] * (2 * n)
        terms = (p**2 / 2 - sp.cos(x) - k * x for x, p, k in zip(f, P, c, strict=True))
        energy = sum(terms) + sum(f) ** 2 / 10
    gradient, half = [energy.diff(x) for x in unknowns], len(unknowns) // 2
    field = sp.Matrix([-x for x in gradient[half:]] + gradient[:half])
    compute_field = sp.lambdify(unknowns, list(field), "mpmath", cse=True)
    compute_jacobian = sp.lambdify(unknowns, field.jacobian(unknowns), "mpmath", cse=True)

    def call_nsolve() -> list[mpmath.mpc]:
        with mpmath.workdps(DIGITS + 5):
            root = sp.nsolve(field, unknowns, guess)
            return mpmath.eig(compute_jacobian(*root), right=False)

    def call_findroot() -> list[mpmath.mpc]:
        with mpmath.workdps(DIGITS + 5):  # findroot is what nsolve calls after its own set-up
            root = mpmath.findroot(compute_field, guess, J=compute_jacobian)
            return mpmath.eig(compute_jacobian(*root), right=False)

    return call_nsolve, call_findroot


def print_equilibrium_table() -> None:
    print("| Equilibrium | n | symarc, ms | nsolve and eig: ms, ratio | findroot and eig |")
    print("|---|---|---|---|---|")
    for name, formula, kind in (
        ("Entropic game", "-log(Expect(exp(-f))) + Expect(log(P)/2 + P + c - f)", "simplex"),
        ("Coupled pendulums", "Total(P**2/2 - cos(f) - c*f) + Total(f)**2/10", "real"),
    ):
        for n in 3, 20:
            H = Hamiltonian(formula, P=kind, c=[sp.Rational(i, 2 * n) for i in range(n)])
            start = State([0] * n, None if kind == "simplex" else [0] * n)
            result, seconds = measure(partial(H.find_equilibrium, start, DIGITS), 5)
            cells = []
            for peer in prepare_peer(n, kind == "simplex"):
                expected, peer_seconds = measure(peer, 5 if n < 10 else 1)
                with mpmath.workdps(DIGITS + 5):
                    error = max(min(abs(x - y) for y in result.eigenvalues) for x in expected)
                    assert error < 10.0**-DIGITS
                cells.append(f"{1e3 * peer_seconds:,.1f}, {peer_seconds / seconds:.1f}")
            print(f"| {name} | {n} | {1e3 * seconds:.1f} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    print_equilibrium_table()
    print()
    print_lipschitz_table()
