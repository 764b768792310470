"""The constant that shifts a negative log-likelihood into the domain M (Assumption 6)."""

import numpy as np
import sympy as sp

from symarc.aliases import Result
from symarc.numeric.columns import ArrayColumn
from symarc.settings import use_numpy_defaults
from symarc.states.formula_column import FormulaColumn
from symarc.states.state import State, validate_state
from symarc.states.weights import WeightLike, drop_duplicate_points, get_weight_column
from symarc.symbolic.constants import get_sign, to_ball
from symarc.theory.refinement import evaluate_to_precision


@use_numpy_defaults
def least_shift(state: State, weight: WeightLike = None, digits: int | None = None) -> Result:
    """Return max(log w - f), the least c with f + c ≥ log w. It is at most 0 if `state` is in M.

    `weight` is the w of `distance`. The result is float64, or has `digits` correct digits.

    >>> least_shift(State([0, 1]), weight=[1, 5], digits=6)
    mpf('0.6094379')
    """
    shift = _compute_exact_shift(state, weight)
    return evaluate_to_precision(lambda: to_ball(shift), digits, "the shift")


@use_numpy_defaults
def shifted_into_domain(state: State, weight: WeightLike = None) -> State:
    """Return `state` with `least_shift` for `weight` added exactly to f, if that is positive.

    H and the path of P are unchanged, and f increases by c·exp(t).

    >>> shifted_into_domain(State([-1, 1]))
    State([0, 2], ['0.5', '0.5'])
    """
    shift = _compute_exact_shift(state, weight)
    if get_sign(shift) <= 0:
        return state
    is_exact = isinstance(state.f_column, ArrayColumn) and state.f.dtype == object
    shifted_f = (
        state.f + shift
        if is_exact
        else FormulaColumn(sp.Symbol("x") + shift, {"x": state.f_column}, state.n, "f")
    )
    return state.with_columns(shifted_f, state.P_column)


def _compute_exact_shift(state: State, weight: WeightLike) -> sp.Expr:
    f, w = validate_state(state).f_column, get_weight_column(state, weight)
    with np.errstate(all="ignore"):
        logs = w.compute_logs()
        gaps, error = logs - f.floats, 1e-9 * (1 + abs(logs) + abs(f.floats))
        candidates = np.flatnonzero(~(gaps + error < (gaps - error).max()))
    candidates = drop_duplicate_points(candidates, w, f)
    pairs = zip(w.get_exact_at(candidates), f.get_exact_at(candidates), strict=True)
    shift, *others = (sp.log(weight) - value for weight, value in dict.fromkeys(pairs))
    for other in others:
        if get_sign(other - shift) > 0:
            shift = other
    return shift if get_sign(shift) else sp.S.Zero
