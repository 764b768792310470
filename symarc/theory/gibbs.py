"""The posterior and the free energy: equations (1) and (2)."""

import numpy as np
import sympy as sp
from flint import arb

from symarc import limits
from symarc.aliases import Result, VectorLike
from symarc.errors import InputError
from symarc.numeric.columns import Column, NormalisedColumn, to_column
from symarc.numeric.evaluator import Evaluator
from symarc.settings import use_numpy_defaults
from symarc.states.domain_checks import validate_inputs
from symarc.states.state import State
from symarc.symbolic.labels import Labels, align_rows, get_labels, require_equal_labels
from symarc.symbolic.operators import Expect, P, f
from symarc.theory.free_energy import minimum_free_energy
from symarc.theory.refinement import evaluate_to_precision, get_infinity, subtract_columns
from symarc.validation import validate_digits

_ON_SIMPLEX = minimum_free_energy().formula
_RATIO = sp.exp(-f) / Expect(sp.exp(-f))
_LIKELIHOOD_RATIO = Evaluator([_RATIO], {f, P}, "f_*")
_POSTERIOR = Evaluator([P * _RATIO], {f, P}, "the posterior")


@use_numpy_defaults
def likelihood_ratio(state: State, digits: int | None = None) -> np.ndarray:
    """Return f_* = exp(-f)/∫exp(-f)dP at `state`, as float64 or to `digits`: equation (1).

    It is the density of the posterior with respect to the prior.

    >>> likelihood_ratio(State([0, "log(3)"])).round(9)
    array([1.5, 0.5])
    """
    digits = validate_digits(digits, limits.DIGITS)
    return _LIKELIHOOD_RATIO.evaluate(get_simplex_columns(state), state.n, digits)[0]


@use_numpy_defaults
def posterior(state: State, digits: int | None = None) -> np.ndarray:
    """Return the masses of P_* = f_*·P at `state`, as float64 or to `digits`.

    >>> posterior(State([0, "log(3)"]), digits=5)
    array([mpf('0.75'), mpf('0.25')], dtype=object)
    """
    digits = validate_digits(digits, limits.DIGITS)
    return _POSTERIOR.evaluate(get_simplex_columns(state), state.n, digits)[0]


@use_numpy_defaults
def relative_entropy(
    Q: State | VectorLike, P: State | VectorLike, digits: int | None = None
) -> Result:
    """Return KL(Q‖P) = Σ Q log(Q/P), as float64 or to `digits`; infinite unless Q ≪ P.

    `Q` and `P` are each a state or a list of masses.

    >>> relative_entropy([1, 0], ["1/2", "1/2"], digits=5)
    mpf('0.693147')
    """
    labels = Q.labels if isinstance(Q, State) else get_labels(Q)
    return _compute_relative_entropy(
        _to_probability_column(Q, "Q"), _to_probability_column(P, "P", labels), None, digits
    )


@use_numpy_defaults
def gibbs_free_energy(state: State, Q: State | VectorLike, digits: int | None = None) -> Result:
    """Return F(Q) = ∫f dQ + KL(Q‖P) at `state`, as float64 or to `digits`: equation (2).

    `Q` is a state or a list of masses. The posterior minimises F.

    >>> print(gibbs_free_energy(State([1, 2]), ["1/2", "1/2"]))
    1.5
    """
    columns = get_simplex_columns(state)
    return _compute_relative_entropy(
        _to_probability_column(Q, "Q", state.labels), columns["P"], columns["f"], digits
    )


def get_simplex_columns(state: State) -> dict[str, Column]:
    """Return the columns f and P of `state`, whose P must be a probability."""
    return validate_inputs(_ON_SIMPLEX, state)


def _to_probability_column(
    masses: State | VectorLike, name: str, labels: Labels | None = None
) -> Column:
    if isinstance(masses, State):
        require_equal_labels({"the points": labels, name: masses.labels})
        return get_simplex_columns(masses)["P"]
    column = to_column(align_rows(masses, labels, name), name)
    if not column.is_probability:
        raise InputError(
            f"{name} sums to {column.float_sum:.15g}, and its minimum entry is "
            f"{column.floats.min():.15g}; give nonnegative masses that sum to 1"
        )
    return NormalisedColumn(column)


def _compute_relative_entropy(
    Q: Column, P: Column, potential: Column | None, digits: int | None
) -> Result:
    if len(Q) != len(P):
        raise InputError(f"Q has {len(Q)} entries and P has {len(P)}; make the lengths equal")
    support = Q.signs > 0
    if (P.signs[support] == 0).any():
        return get_infinity(digits)

    def compute_total() -> arb:
        excess = subtract_columns(Q, P)[support] / P.to_balls()[support]
        terms = np.frompyfunc(arb.log1p, 1, 1)(excess)
        is_far = np.logical_not(abs(excess) < 0.5)  # there 1 + excess may cancel
        terms[is_far] = np.log(Q.to_balls()[support][is_far] / P.to_balls()[support][is_far])
        if potential is not None:
            terms = terms + potential.to_balls()[support]
        return terms @ Q.to_balls()[support]

    return evaluate_to_precision(
        compute_total, digits, "the relative entropy" if potential is None else "the free energy"
    )
