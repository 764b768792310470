"""The natural domain of an expression: the constraints under which its operations are defined."""

from collections.abc import Sequence
from functools import lru_cache

import sympy as sp

from symarc.symbolic.constraints import Constraint
from symarc.symbolic.functions import DEFINITIONS, Max
from symarc.symbolic.vector_power import VectorPower


def get_node_constraints(
    head: type[sp.Basic], args: Sequence[sp.Expr], is_differentiated: bool = False
) -> list[Constraint]:
    """Return what head(*args) requires of its arguments to be defined, or also differentiable."""
    if head is VectorPower:
        real_power = VectorPower(*args).build_real_power()
        real = get_node_constraints(sp.Pow, real_power, is_differentiated)
        return [Constraint(args[0], "!=")] * bool(args[3] < 0) + real
    if head is sp.Pow:
        base, exponent = args
        if exponent.is_Integer:
            return [Constraint(base, "!=")] * bool(exponent < 0)
        if is_differentiated or (exponent.is_number and exponent.is_negative):
            return [Constraint(base, ">")]
        # 0**x is continuous only for x > 0.
        continuity = [] if exponent.is_number else [Constraint(Max(base, exponent), ">")]
        return [Constraint(base, ">="), *continuity]
    if (definition := DEFINITIONS.get(head)) is None:
        return []
    smoothness = definition.smooth_domain(*args) if is_differentiated else ()
    return [*definition.domain(*args), *smoothness]


@lru_cache(maxsize=4096)
def collect_constraints(
    expr: sp.Basic, variables: tuple[sp.Expr, ...] = ()
) -> tuple[Constraint, ...]:
    """Return what makes `expr` defined, and differentiable in `variables`. Inner ones come first.

    >>> x = sp.Symbol("x")
    >>> [*map(str, collect_constraints(sp.sqrt(x) + 1 / sp.log(x)))]
    ['x >= 0', 'x > 0', 'log(x) != 0']
    """
    inner = [c for argument in expr.args for c in collect_constraints(argument, variables)]
    own = get_node_constraints(expr.func, expr.args, expr.has(*variables))
    return tuple(dict.fromkeys([*inner, *own]))
