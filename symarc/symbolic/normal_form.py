"""The normal form: Total alone, with scalars outside the sums."""

from collections.abc import Set

import sympy as sp

from symarc.symbolic.constants import apply_head
from symarc.symbolic.operators import Apply, Expect, P, Total
from symarc.symbolic.vector_power import VectorPower


def is_pointwise(expr: sp.Basic, vectors: Set[sp.Symbol]) -> bool:
    """Return whether `expr` has one value for each point, given the symbols that do."""
    if isinstance(expr, Total | Expect):
        return False
    if isinstance(expr, Apply):
        return True
    if expr.is_Symbol:
        return expr in vectors
    return any(is_pointwise(argument, vectors) for argument in expr.args)


def split_scalar(term: sp.Expr, vectors: Set[sp.Symbol]) -> tuple[sp.Expr, sp.Expr]:
    """Split a product into (its scalar factors, its pointwise factors)."""
    pointwise, scalar = sp.sift(
        sp.Mul.make_args(term), lambda factor: is_pointwise(factor, vectors), binary=True
    )
    return (sp.Mul(*scalar), sp.Mul(*pointwise)) if scalar else (sp.S.One, term)


def split_linear_terms(expr: sp.Expr, vectors: Set[sp.Symbol]) -> list[tuple[sp.Expr, sp.Expr]]:
    """Return pairs (scalar, pointwise) whose products add up to `expr`."""
    pairs = []
    for term in sp.Add.make_args(expr):
        scalar, pointwise = split_scalar(term, vectors)
        if pointwise.is_Add:
            pairs += [(scalar * s, g) for s, g in split_linear_terms(pointwise, vectors)]
        else:
            pairs.append((scalar, pointwise))
    return pairs


def build_total(expr: sp.Expr, vectors: Set[sp.Symbol], weight: sp.Expr = sp.S.One) -> sp.Expr:
    """Return Total(weight*expr), term by term and with the scalars outside."""
    return sp.Add(*(s * Total(weight * g) for s, g in split_linear_terms(expr, vectors) if s != 0))


def build_apply(matrix: sp.Expr, expr: sp.Expr, vectors: Set[sp.Symbol]) -> sp.Expr:
    """Return Apply(matrix, expr), with a scalar factor outside."""
    scalar, pointwise = split_scalar(expr, vectors)
    return scalar * Apply(matrix, pointwise)


def normalise(expr: sp.Expr, vectors: Set[sp.Symbol]) -> sp.Expr:
    """Return the same function on all of ℝⁿ × ℝⁿ: the mass of P is never taken to be 1.

    >>> from symarc.symbolic.operators import f
    >>> normalise(-sp.log(Expect(sp.exp(-(f - Expect(f))))), {f, P})
    -log(Total(P*exp(-f))) - Total(P*f)
    """
    if not expr.args:
        return expr
    args = [normalise(argument, vectors) for argument in expr.args]
    if isinstance(expr, Total | Expect):
        return build_total(args[0], vectors, P if isinstance(expr, Expect) else sp.S.One)
    if isinstance(expr, Apply):
        return build_apply(args[0], args[1], vectors)
    if isinstance(expr, sp.exp) and args[0].has(Total) and is_pointwise(args[0], vectors):
        pairs = split_linear_terms(args[0], vectors)
        shared = sp.Add(*(s for s, g in pairs if g == 1))
        return apply_head(sp.exp, shared) * sp.exp(sp.Add(*(s * g for s, g in pairs if g != 1)))
    if isinstance(expr, sp.log):
        exponentials, rest = sp.sift(
            sp.Mul.make_args(args[0]), lambda factor: isinstance(factor, sp.exp), binary=True
        )
        if exponentials:
            return sp.Add(*(e.args[0] for e in exponentials)) + apply_head(sp.log, sp.Mul(*rest))
    return expr if args == list(expr.args) else apply_head(expr.func, *args)


def to_display_form(expr: sp.Expr) -> sp.Expr:
    """Return `expr` for display: a Total with the factor P becomes an Expect."""
    if isinstance(expr, VectorPower):
        return to_display_form(expr.to_power())
    if not expr.args:
        return expr
    args = [to_display_form(argument) for argument in expr.args]
    if isinstance(expr, Total) and args[0] != P and P in sp.Mul.make_args(args[0]):
        return Expect(args[0] / P)
    return expr if args == list(expr.args) else expr.func(*args)
