"""The share of questions decided, and their CPU time, beside plain SymPy on three points.

"Against label" counts answers that differ from the label, which is for every n.

Run: python benchmarks/verdicts.py (on Linux or macOS, where SymPy can be given a time limit)
"""

import json
import signal
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import sympy as sp
from sympy.core.cache import clear_cache
from sympy.core.logic import fuzzy_and

from symarc import Hamiltonian

TESTS = Path(__file__).parents[1] / "tests"
QUESTIONS = "concave_in_f", "convex_in_P", "stays_in_domain"
SYMPY_SECONDS = 5


def with_symarc(H: Hamiltonian, question: str) -> bool | None:
    return {"proved": True, "refuted": False}.get(getattr(H, question)().status)


def with_sympy(H: Hamiltonian, question: str) -> bool | None:
    """Symbols with assumptions, `simplify`, and `is_positive_semidefinite`."""
    declared = H.formula.declarations
    finite = H.on(declared.n or 3)
    values = _with_assumptions(H, finite)

    def simplified(expr: Any) -> Any:
        return sp.simplify(expr.xreplace(values))

    if question == "concave_in_f":
        return simplified(-sp.hessian(finite.expr, finite.f)).is_positive_semidefinite
    if question == "convex_in_P":
        basis = sp.eye(finite.n)
        basis = basis[:, :-1] - basis[:, 1:] if declared.P == "simplex" else basis
        form = basis.T * sp.hessian(finite.expr, finite.P) * basis
        return simplified(form).is_positive_semidefinite
    truths = (c.func(simplified(c.lhs - c.rhs), 0) for c in finite.compatibility_conditions)
    return fuzzy_and({sp.true: True, sp.false: False}.get(truth) for truth in truths)


def _with_assumptions(H: Hamiltonian, finite: Any) -> dict[sp.Symbol, sp.Expr]:
    values = {}
    for name, kind in H.formula.declarations.to_keywords().items():
        entries = [x for x in finite.expr.free_symbols if x.name.rstrip("0123456789_") == name]
        sign = "real" if kind in ("real", "vector", "matrix", "psd matrix") else "positive"
        symbols = [sp.Symbol(x.name, **{sign: True}) for x in entries]
        mass = sum(symbols) if kind in ("simplex", "probability") else 1
        values |= {x: symbol / mass for x, symbol in zip(entries, symbols, strict=True)}
    return values


def _stop(*_: Any) -> None:
    raise TimeoutError


def measure(title: str, cases: list[dict], ask: Callable[..., bool | None], limit: int = 0) -> None:
    times, decided, wrong = [], 0, 0
    for case in cases:
        for question in QUESTIONS:
            clear_cache()
            start = time.process_time()
            try:
                signal.setitimer(signal.ITIMER_PROF, limit)
                answer = ask(Hamiltonian(case["H"], **case["declare"]), question)
                signal.setitimer(signal.ITIMER_PROF, 0)
            except TimeoutError:
                answer = None
            times.append(time.process_time() - start)
            decided += answer is not None
            wrong += None not in (answer, case[question]) and answer != case[question]
    print(
        f"{title:<24}{decided:>5} of {len(times):<5}{wrong:>14}"
        f"{statistics.median(times):>10.3f} s{max(times):>8.2f} s",
        flush=True,
    )


def read(*names: str) -> list[dict]:
    return [case for name in names for case in json.loads((TESTS / name).read_text("utf-8"))]


if __name__ == "__main__":
    signal.signal(signal.SIGPROF, _stop)
    labelled = read("data/hamiltonians.json", "data/kernels.json")
    print(f"{'':<24}{'decided':>12}{'against label':>16}{'median':>12}{'worst':>10}")
    measure("symarc, labelled files", labelled, with_symarc)
    measure("symarc, collection", read("decide/collection.json"), with_symarc)
    measure("SymPy, labelled files", labelled, with_sympy, SYMPY_SECONDS)
