"""One step along the Hamiltonian arc field."""

from functools import lru_cache

import sympy as sp

from symarc.aliases import NumberLike
from symarc.errors import InputError
from symarc.numeric.evaluator import Evaluator
from symarc.states.domain_checks import validate_inputs
from symarc.states.state import State
from symarc.symbolic.constants import get_sign
from symarc.symbolic.exact import to_exact_number
from symarc.symbolic.formula import Formula
from symarc.symbolic.operators import P, f


def compute_arc_end(formula: Formula, state: State, s: NumberLike, digits: int | None) -> State:
    """Return state + s·(-∂₂H, ∂₁H). It lies outside the domain if H is not compatible."""
    length = to_exact_number(s, "s")
    if get_sign(length) < 0 or get_sign(length - 1) > 0:
        raise InputError(f"s is {s}, outside [0, 1]; use H.flow for longer times")
    columns = validate_inputs(formula, state)
    if length == 0:
        return state
    moved_f, moved_P = _make_arc_evaluator(formula, length).evaluate(columns, state.n, digits)
    return state.with_columns(moved_f, moved_P)


@lru_cache(maxsize=64)
def _make_arc_evaluator(formula: Formula, s: sp.Expr) -> Evaluator:
    ends = [f - s * formula.d2, P + s * formula.d1]
    return Evaluator(ends, formula.vectors, "the field", pointwise=True)
