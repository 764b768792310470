"""The reason for an infinite bound on a Lipschitz constant."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import sympy as sp

from symarc.analysis.derivatives import FieldDerivatives
from symarc.numeric.arithmetics.intervals import Interval
from symarc.symbolic.natural_domain import collect_constraints
from symarc.symbolic.normal_form import is_pointwise, to_display_form
from symarc.symbolic.operators import P, f


@dataclass(frozen=True)
class Singularity:
    """Where the derivative of the field could not be bounded.

    Attributes:
        expr: The expression that is 0 there. It is None if the bound only overflows float64.
        index: The point at which it is 0, or None if it is a scalar.
        location: The approximate (f, P) there, or None if it is only not excluded from the ball.
    """

    expr: sp.Expr | None
    index: int | None = None
    location: tuple[tuple[float, ...], tuple[float, ...]] | None = None

    def __str__(self) -> str:
        if self.expr is None:
            return "the bound is past the range of float64"
        condition = f"{self.expr} = 0" + ("" if self.index is None else f" at point {self.index}")
        if self.location is None:
            return f"the field has a singularity or kink where {condition}, which the ball may meet"
        f_text, P_text = (", ".join(f"{round(x, 9) + 0:.6g}" for x in row) for row in self.location)
        return (
            f"the ball meets a singularity or kink of the field where {condition}, near "
            f"f = [{f_text}], P = [{P_text}]"
        )


def identify_singularity(
    derivatives: FieldDerivatives,
    vectors: frozenset[sp.Symbol],
    enclose: Callable[[sp.Expr], Interval],
) -> Singularity:
    """Return the first constraint of the Jacobian that may fail, given a pointwise enclosure."""
    for constraint in collect_constraints(sp.Tuple(*derivatives.block_expressions)):
        if constraint.expr.has(f, P):
            x = enclose(constraint.expr)
            may_fail = (x.low <= 0 if constraint.is_strict else x.low < 0) & (
                (x.high >= 0) | (constraint.relation != "!=")
            )
            if may_fail.any():
                index = int(np.argmax(may_fail)) if is_pointwise(constraint.expr, vectors) else None
                return Singularity(to_display_form(constraint.expr), index)
    return Singularity(None)
