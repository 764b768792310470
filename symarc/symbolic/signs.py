"""The signs that an expression can have, by one pass over its tree."""

from collections.abc import Mapping, Set
from functools import reduce

import sympy as sp

from symarc.symbolic.constants import get_sign
from symarc.symbolic.functions import DEFINITIONS
from symarc.symbolic.operators import Total

type Signs = frozenset[int]

ANY_SIGN, NONNEGATIVE, POSITIVE = frozenset({-1, 0, 1}), frozenset({0, 1}), frozenset({1})


def infer_signs(expr: sp.Expr, known: Mapping[sp.Expr, Signs], masses: Set[sp.Symbol]) -> Signs:
    """Return a superset of the signs of `expr` where it is defined.

    `known` gives the signs of symbols, and `masses` are the nonnegative vectors with sum 1.

    >>> from symarc.symbolic.operators import P, f
    >>> infer_signs(Total(P * sp.exp(f)), {P: NONNEGATIVE}, {P})
    frozenset({1})
    """

    def infer(node: sp.Expr) -> Signs:
        if node.is_number:
            return frozenset({get_sign(node)})
        if node.is_Add:
            return reduce(_add_signs, map(infer, node.args))
        if node.is_Mul:
            return reduce(_multiply_signs, map(infer, node.args))
        if node.is_Pow:
            base = infer(node.base)
            if node.exp.is_Integer:
                return frozenset(s ** abs(int(node.exp)) for s in base if s or node.exp > 0)
            return POSITIVE if base == POSITIVE else NONNEGATIVE
        if isinstance(node, Total):
            weights = [x for x in sp.Mul.make_args(node.args[0]) if x in masses][:1]
            signs = infer(node.args[0] / sp.Mul(*weights))
            return ANY_SIGN if {-1, 1} <= signs else signs
        if node.func in DEFINITIONS and DEFINITIONS[node.func].range(*node.args)[0] >= 0:
            return POSITIVE
        return known.get(node, ANY_SIGN)

    return infer(expr)


def _add_signs(left: Signs, right: Signs) -> Signs:
    if any(a * b < 0 for a in left for b in right):
        return ANY_SIGN
    return frozenset(a or b for a in left for b in right)


def _multiply_signs(left: Signs, right: Signs) -> Signs:
    return frozenset(a * b for a in left for b in right)
