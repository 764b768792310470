"""The exact derivative from the right at 0, of a SymPy expression in one variable."""

from collections.abc import Callable
from functools import reduce

import sympy as sp

from symarc.errors import InputError, PrecisionError, format_truncated
from symarc.symbolic.constants import get_sign
from symarc.symbolic.definition import Branches, RealFunction, to_public_form
from symarc.symbolic.exact import to_exact_number
from symarc.symbolic.functions import DEFINITIONS
from symarc.symbolic.natural_domain import get_node_constraints

STEP = sp.Dummy("lambda", positive=True)
_PROBES = (sp.Rational(1, 10**40), sp.Rational(1, 10**80))


def compute_right_derivative(expr: sp.Expr, start: sp.Expr) -> sp.Expr:
    """Return the limit of (expr - start)/STEP as STEP decreases to 0. It may be infinite.

    >>> compute_right_derivative(abs(1 - STEP), sp.S.One)
    -1
    """
    expr = select_branches(expr)
    if expr in (sp.oo, -sp.oo):
        return expr
    if not _is_smooth(expr):
        return _compute_singular_limit(expr, start)
    if jump := get_sign(expr.subs(STEP, 0) - start):
        return jump * sp.oo
    return expr.diff(STEP).subs(STEP, 0)


def select_branches(expr: sp.Expr) -> sp.Expr:
    """Return `expr` with each piecewise function replaced by its branch for small STEP."""

    def select(branches: Branches) -> sp.Expr:
        sign = _get_sign_near_zero(branches.switch)
        return (branches.above * (1 + sign) + branches.below * (1 - sign)) / 2

    return replace_branches(expr, select).replace(
        lambda node: node.is_Relational,  # a condition of a Piecewise
        lambda node: node.func(_get_sign_near_zero(node.lhs - node.rhs), 0),
    )


def is_piecewise(node: sp.Basic) -> bool:
    return node.func in DEFINITIONS and DEFINITIONS[node.func].branches is not None


def replace_branches(expr: sp.Expr, combine: Callable[[Branches], sp.Expr]) -> sp.Expr:
    """Replace each piecewise function in `expr`, innermost first, by `combine` of its branches."""

    def rebuild(node: sp.Expr) -> sp.Expr:
        definition = DEFINITIONS[node.func]
        get_branches = definition.branches
        assert get_branches is not None
        if definition.arity == 1:
            return combine(get_branches(node.args[0]))
        return reduce(lambda a, b: combine(get_branches(a, b)), node.args)  # SymPy's Max is n-ary

    return expr.replace(is_piecewise, rebuild)


def _is_smooth(expr: sp.Expr) -> bool:
    """Return whether each operation in `expr` is strictly inside its domain at STEP = 0."""
    if not expr.has(STEP) or expr == STEP:
        return True
    if not all(map(_is_smooth, expr.args)):
        return False
    if expr.is_Add or expr.is_Mul:
        return True
    if not expr.is_Pow and expr.func not in DEFINITIONS:
        return False
    constraints = get_node_constraints(expr.func, expr.args, is_differentiated=True)
    return all(get_sign(c.expr.subs(STEP, 0)) in c.allowed_signs - {0} for c in constraints)


def _get_sign_near_zero(expr: sp.Expr) -> int:
    if _is_smooth(expr):
        for order in range(8):
            if sign := get_sign(expr.diff(STEP, order).subs(STEP, 0)):
                return sign
    return 0 if sp.expand(expr) == 0 else get_sign(_to_sympy_functions(expr).leadterm(STEP)[0])


def _compute_singular_limit(expr: sp.Expr, start: sp.Expr) -> sp.Expr:
    """Return SymPy's limit if two difference quotients confirm it: cancellation can corrupt it."""
    expr, start = _to_sympy_functions(expr), _to_sympy_functions(start)
    quotient = (expr - start) / STEP
    far, near = (quotient.subs(STEP, probe).evalf(120, maxn=1_000) for probe in _PROBES)
    if not (far.is_real and near.is_real):
        raise InputError(
            f"the function is {format_truncated(expr)} along this direction, which is not real for "
            f"small λ; give a direction that stays in its domain"
        )
    for candidate in expr.diff(STEP), quotient:  # the first is L'Hôpital's rule
        limit = sp.limit(candidate, STEP, 0, "+")
        if limit in (sp.oo, -sp.oo):
            if (near - far) * sp.sign(limit) > 1e-20 * (1 + abs(far)):
                return limit
        elif limit.is_comparable and abs(near - limit) <= 0.9 * abs(far - limit) + 1e-100:
            return to_exact_number(limit)
    raise PrecisionError(
        f"the limit (8) of {format_truncated(expr)} could not be established; move off the "
        f"singular point"
    )


def _to_sympy_functions(expr: sp.Expr) -> sp.Expr:
    """Return `expr` in functions for which SymPy has series and limits."""
    return to_public_form(expr, {}).replace(
        lambda node: isinstance(node, RealFunction),
        lambda node: node.definition.rewrite(*node.args),
    )
