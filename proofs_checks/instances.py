"""Small arc fields whose solutions are known, for the general theory."""

import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import SupportsFloat

import sympy as sp

from symarc.checks import Evidence
from symarc.theory import ArcField, hausdorff

s, t = sp.symbols("s t", positive=True)

SQUARE: ArcField = ArcField(lambda x, time: x + time * x * x, lambda x, y: abs(x - y), Fraction)


def _shrink_to_middle(points: frozenset[Fraction], time: Fraction | float) -> frozenset[Fraction]:
    middle = (min(points) + max(points)) / Fraction(2)
    return frozenset(point + Fraction(time) * (middle - point) for point in points)


SHRINKING_SETS: ArcField = ArcField(_shrink_to_middle, hausdorff, Fraction)
SOME_SET = frozenset(map(Fraction, (-3, 0, 1, 5)))


def has_pole(expr: sp.Expr, variable: sp.Symbol, point: sp.Expr) -> bool:
    """Whether the reciprocal of an algebraic expression is 0 at `point`."""
    return sp.factor(1 / expr).subs(variable, point) == 0


def show_locally_regular(evidence: Evidence, field: Callable[..., sp.Matrix], size: int) -> None:
    """Φₛ(p) = p + s·field(p) on ℝⁿ has bounded Λ, Ω and ρ on bounded sets, in the sum metric."""
    p, q = (sp.Matrix(sp.symbols(f"{name}1:{size + 1}", real=True)) for name in "pq")

    def apply_arc(point: sp.Matrix, time: sp.Expr) -> sp.Matrix:
        return point + time * field(*point)

    def is_polynomial(entries: Iterable[sp.Expr]) -> bool:
        return all(sp.cancel(entry).is_polynomial() for entry in entries)

    # Change one coordinate at a time, from p to q.
    corners = [sp.Matrix([*q[:k], *p[k:]]) for k in range(size + 1)]
    slopes = [(field(*corners[k]) - field(*corners[k + 1])) / (p[k] - q[k]) for k in range(size)]
    evidence.confirm(
        "The field's difference quotients are polynomials, so on each ball it is Lipschitz, "
        "and Λ is bounded.",
        all(map(is_polynomial, slopes)),
    )
    evidence.confirm(
        "(ΦₛΦₜp - Φₜ₊ₛp)/(ts) is a polynomial, so Ω is bounded on each ball.",
        is_polynomial((apply_arc(apply_arc(p, t), s) - apply_arc(p, t + s)) / (t * s)),
    )
    evidence.confirm(
        "(Φₜp - Φₛp)/(t - s) is a polynomial, so ρ is bounded on each ball.",
        is_polynomial((apply_arc(p, t) - apply_arc(p, s)) / (t - s)),
    )


def show_order(evidence: Evidence, name: str, errors: Sequence[SupportsFloat], order: int) -> None:
    """Errors at steps that halve fall by 2^order each time, to within a tenth of an order."""
    orders = [math.log2(float(a) / float(b)) for a, b in pairwise(errors)]
    evidence.observe(
        f"{name}: as the step halves, the error goes {', '.join(f'{float(e):.3g}' for e in errors)}"
        f", which is order {', '.join(f'{measured:.2f}' for measured in orders)}.",
        all(abs(measured - order) < 0.1 for measured in orders),
    )
