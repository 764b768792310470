"""Closed forms for flows of the minimum free energy."""

import numpy as np
import sympy as sp

from symarc.aliases import NumberLike
from symarc.errors import InputError
from symarc.numeric.columns import NormalisedColumn
from symarc.settings import use_numpy_defaults
from symarc.states.state import State, validate_state
from symarc.symbolic.constants import get_sign
from symarc.symbolic.exact import to_exact_number
from symarc.theory.gibbs import get_simplex_columns


@use_numpy_defaults
def long_time_limit(state: State) -> np.ndarray:
    """Return the exact limit of Pₜ from `state`: P given that f is minimal on P's support.

    >>> long_time_limit(State([1, 1, 2, 0], ["1/8", "3/8", "1/2", 0]))
    array([1/4, 3/4, 0, 0], dtype=object)
    """
    columns = get_simplex_columns(state)
    f, P = columns["f"], columns["P"]
    support = np.flatnonzero(P.signs > 0)
    minimum = f.floats[support].min()
    candidates = support[np.isclose(f.floats[support], minimum, rtol=1e-9, atol=1e-290)]
    values = dict(zip(candidates, f.get_exact_at(candidates), strict=True))
    minimisers = [candidates[0]]
    for i in candidates[1:]:
        if (order := get_sign(values[i] - values[minimisers[0]])) < 0:
            minimisers = [i]
        elif order == 0:
            minimisers.append(i)
    masses = (P.weights if isinstance(P, NormalisedColumn) else P).get_exact_at(
        np.array(minimisers)
    )
    limit = np.full(state.n, sp.S.Zero)
    limit[minimisers] = masses / sp.Add(*masses)
    return limit


@use_numpy_defaults
def closed_form(state: State, t: NumberLike) -> tuple[tuple[sp.Expr, ...], tuple[sp.Expr, ...]]:
    """Return (fₜ, Pₜ) exactly, from a `state` with constant f. `t` is a number or a SymPy symbol.

    The mass μ of P need not be 1, as in Figure 4: μₜ = 1 + (μ - 1)exp(-t), Pₜ = Pμₜ/μ, and
    fₜ = exp(t)(f + log(μ/μₜ)/(μ - 1)), which at μ = 1 is (f + 1)exp(t) - 1.
    Masses that sum to 1 within float rounding are normalised.

    >>> closed_form(State([2, 2]), sp.Symbol("t"))
    ((3*exp(t) - 1, 3*exp(t) - 1), (1/2, 1/2))
    """
    time = t if isinstance(t, sp.Expr) and t.free_symbols else to_exact_number(t, "t")
    f, P = validate_state(state).f_column.to_exact(), state.P_column.to_exact()
    if any(get_sign(value - f[0]) for value in f):
        raise InputError("a closed form is known only where f is constant; use H.flow")
    if state.P_column.min_sign < 0 or not state.P_column.signs.any():
        raise InputError("P must be nonnegative and not all 0; change it")
    mass = sp.Add(*P)
    if state.P_column.is_probability:  # as on the simplex
        return ((f[0] + 1) * sp.exp(time) - 1,) * state.n, tuple(P / mass)
    final_mass = 1 + (mass - 1) * sp.exp(-time)
    if time.is_number and get_sign(final_mass) <= 0:
        raise InputError(
            f"backwards in time, the mass of P is 0 at t = {sp.log(1 - mass)}; give a later t"
        )
    value = sp.exp(time) * (f[0] + sp.log(mass / final_mass) / (mass - 1))
    return (value,) * state.n, tuple(P * final_mass / mass)
