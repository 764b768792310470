"""The constant that shifts a model on the whole real line into the domain M (Section 4.2)."""

import sympy as sp
from flint import arb, fmpz_poly

from symarc.aliases import FormulaLike, Result
from symarc.errors import InputError, format_truncated
from symarc.numeric.arithmetics.balls import Balls
from symarc.numeric.lowering import lower_expressions
from symarc.settings import use_numpy_defaults
from symarc.states.functions import parse_function
from symarc.symbolic.constants import to_ball
from symarc.symbolic.definition import Branches
from symarc.symbolic.exact import to_exact_number
from symarc.symbolic.functions import DEFINITIONS
from symarc.symbolic.natural_domain import get_node_constraints
from symarc.theory.enclosure import largest
from symarc.theory.one_sided import replace_branches
from symarc.theory.refinement import evaluate_to_precision, get_infinity

_THETA, _X = sp.Symbol("theta"), sp.Symbol("x", positive=True)
_MAX_DEGREE = 100


@use_numpy_defaults
def least_shift_on_line(
    f: FormulaLike, weight: FormulaLike | int = 1, digits: int | None = None
) -> Result:
    """Return sup(log w - f) over all real `theta`; infinite if no shift puts f into M.

    `f` and `weight` consist of ratios of polynomials, log and atan, and the derivative of
    log w - f has rational coefficients: for example, normal, Cauchy and Student models with
    polynomial weights. The degree is at most 100, and a kink may lie only at theta = 0.
    The result is float64, or has `digits` correct digits.

    >>> least_shift_on_line("(5 - theta)**2/2 + log(2*pi)/2", "1 + theta**2", digits=6)
    mpf('2.408405')
    """
    w, loss = (parse_function(x, name, ("theta",)) for x, name in ((weight, "w"), (f, "f")))
    gap = sp.log(w) - loss

    def select_branch(branches: Branches) -> sp.Expr:
        if not (branches.switch.is_nonnegative or branches.switch.is_nonpositive):
            raise _make_unsupported_error(gap)
        return branches.above if branches.switch.is_nonnegative else branches.below

    *halves, at_zero = (
        sp.expand_log(replace_branches(gap.subs(_THETA, x), select_branch)) for x in (_X, -_X, 0)
    )
    if not at_zero.is_real:
        raise InputError(
            f"log w - f is {format_truncated(at_zero)} at theta = 0; in M both are real and finite"
        )
    for half in halves:
        _require_continuous(half, gap)
    slopes = [_to_polynomial_ratio(half.diff(_X), gap) for half in halves]
    limits = [at_zero, *map(_compute_limit_if_increasing, halves, slopes, strict=True)]
    if sp.oo in limits:
        return get_infinity(digits)
    programs = [lower_expressions([half], frozenset()) for half in halves]

    def compute_supremum() -> arb:
        values = [to_ball(to_exact_number(end)) for end in limits if end != -sp.oo]
        for program, (numerator, _) in zip(programs, slopes, strict=True):
            polynomial = fmpz_poly(
                [int(c) for c in reversed(numerator.clear_denoms()[1].all_coeffs())]
            )
            critical_points = [
                root.real for root, _ in polynomial.complex_roots() if root.imag == 0
            ]
            values += [program.run(Balls(1), {"x": x})[0] for x in critical_points if not x <= 0]
        return largest(values)

    return evaluate_to_precision(compute_supremum, digits, "the shift", max_guard_bits=2_048)


def _require_continuous(half: sp.Expr, gap: sp.Expr) -> None:
    """Refuse a pole or a jump, which a rational derivative can hide, as for atan(1/(x - 1))."""
    for node in (node for node in half.atoms(sp.Pow, sp.Function) if node.has(_X)):
        if (node.is_Pow and not node.exp.is_Integer) or not (
            node.is_Pow or node.func in DEFINITIONS
        ):
            raise _make_unsupported_error(gap)
        for constraint in get_node_constraints(node.func, node.args, is_differentiated=True):
            factor = constraint.expr.as_independent(_X, as_Add=False)[1]
            if _to_polynomial_ratio(factor, gap)[0].count_roots(0):
                raise InputError(
                    f"log w - f = {format_truncated(gap)} has a pole or a jump",
                    "in M both are continuous",
                )


def _to_polynomial_ratio(expr: sp.Expr, gap: sp.Expr) -> tuple[sp.Poly, sp.Poly]:
    if _estimate_degree(expr) > _MAX_DEGREE:
        raise InputError(
            f"log w - f = {format_truncated(gap)} is past the limit of degree {_MAX_DEGREE}; put "
            f"the model on a grid with State.on_grid, and use least_shift"
        )
    numerator, denominator = sp.fraction(sp.cancel(expr))
    try:
        return sp.Poly(numerator, _X, domain="QQ"), sp.Poly(denominator, _X, domain="QQ")
    except sp.PolynomialError, sp.CoercionFailed:
        raise _make_unsupported_error(gap) from None


def _estimate_degree(expr: sp.Expr) -> int:
    """Return the highest power of x that expanding any one term can give."""
    if expr.is_Pow and expr.exp.is_Integer:
        return abs(int(expr.exp)) * _estimate_degree(expr.base)
    parts = [int(expr == _X), *map(_estimate_degree, expr.args)]
    return sum(parts) if expr.is_Mul else max(parts)


def _compute_limit_if_increasing(half: sp.Expr, slope: tuple[sp.Poly, sp.Poly]) -> sp.Expr:
    """Return the limit of `half` at infinity if it increases towards it, and otherwise -∞."""
    numerator, denominator = slope
    if numerator.LC() * denominator.LC() <= 0:
        return -sp.oo
    return sp.oo if numerator.degree() >= denominator.degree() - 1 else sp.limit(half, _X, sp.oo)


def _make_unsupported_error(gap: sp.Expr) -> InputError:
    return InputError(
        f"log w - f = {format_truncated(gap)} is not made of rational functions of theta, log and "
        f"atan; put the model on a grid with State.on_grid, and use least_shift"
    )
