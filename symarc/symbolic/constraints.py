"""A constraint: the one representation of a domain, whether declared or implied by a formula."""

from dataclasses import dataclass, field
from typing import Literal

import sympy as sp
from flint import arb

type Relation = Literal[">", ">=", "!=", "=="]

ALLOWED_SIGNS: frozendict[str, frozenset[int]] = frozendict(
    {
        ">": frozenset({1}),
        ">=": frozenset({0, 1}),
        "!=": frozenset({-1, 1}),
        "==": frozenset({0}),
    }
)


@dataclass(frozen=True)
class Constraint:
    """The condition `expr relation 0`, on a scalar or at every point.

    `source` is the text that declared it. It is empty if a formula implies the constraint.
    """

    expr: sp.Expr
    relation: Relation
    source: str = field(default="", compare=False)

    @property
    def allowed_signs(self) -> frozenset[int]:
        return ALLOWED_SIGNS[self.relation]

    @property
    def is_strict(self) -> bool:
        return 0 not in self.allowed_signs

    def is_satisfied_by(self, value: arb) -> bool:
        """Return whether every number in the ball `value` satisfies the relation."""
        return _get_ball_signs(value) <= self.allowed_signs

    def is_violated_by(self, value: arb) -> bool:
        """Return whether no number in the ball `value` satisfies the relation."""
        return self.allowed_signs.isdisjoint(_get_ball_signs(value))

    def to_sympy(self) -> sp.Basic:
        return sp.Rel(self.expr, 0, self.relation, evaluate=False)

    def __str__(self) -> str:
        return f"{self.expr} {self.relation} 0"


def _get_ball_signs(value: arb) -> set[int]:
    is_excluded = {-1: value >= 0, 0: value < 0 or value > 0, 1: value <= 0}
    return {sign for sign, excluded in is_excluded.items() if not excluded}
