"""Exact rewrites of the cancellations that differentiation puts into a field."""

from collections.abc import Set

import sympy as sp

from symarc.symbolic.functions import Ramp
from symarc.symbolic.normal_form import build_total, split_linear_terms
from symarc.symbolic.operators import P, Total

# Plain constants would cancel, and a factor 0 would hide whether the other factors are defined.
_OPAQUE_ZERO, _OPAQUE_ONE = Ramp(-1), Ramp(1)


def rewrite_tanh_derivatives(expr: sp.Expr) -> sp.Expr:
    """Replace 1 - tanh(x)**2, which loses a digit for each 1.15 of x, by sech(x)**2.

    >>> x = sp.Symbol("x")
    >>> rewrite_tanh_derivatives(sp.tanh(3 * x).diff(x))
    3*sech(3*x)**2
    """

    def rewrite_sum(terms: sp.Expr) -> sp.Expr:
        for tanh in sp.ordered(terms.atoms(sp.tanh)):
            for term in sp.Add.make_args(terms):
                factor = -term / tanh**2
                if tanh**2 in sp.Mul.make_args(term) and factor in sp.Add.make_args(terms):
                    terms += factor * sp.sech(tanh.args[0], evaluate=False) ** 2 - factor - term
        return terms

    return expr.replace(lambda node: node.is_Add, rewrite_sum) if expr.has(sp.tanh) else expr


def substitute_unit_mass(expr: sp.Expr, vectors: Set[sp.Symbol]) -> sp.Expr:
    """Replace Total(P) by 1, and Total(P*(g - Total(P*g))) by 0 times the mean.

    No error bound shows that the latter is 0, so it would blur every entry to which it is added.

    >>> from symarc.symbolic.operators import f
    >>> substitute_unit_mass(Total(P * (f - Total(P * f))), {f, P})
    -Ramp(-1)*Total(P*f)
    """
    known = {Total(P): _OPAQUE_ONE}
    for total in expr.atoms(Total):
        factors = sp.Mul.make_args(total.args[0])
        if len(factors) == 2 and P in factors:
            terms = split_linear_terms(total.args[0] / P, vectors)
            offset = sp.Add(*(scalar for scalar, g in terms if g == 1))
            mean = sp.Add(*(scalar * build_total(g, vectors, P) for scalar, g in terms if g != 1))
            if offset + mean == 0:
                known[total] = _OPAQUE_ZERO * offset
    return expr.xreplace(known)
