"""The weighted metric of equation (16)."""

from collections.abc import Callable, Sequence

import numpy as np
import sympy as sp
from flint import arb

from symarc.aliases import Result
from symarc.errors import InputError
from symarc.numeric.arithmetics.bounded import UNIT_ROUNDOFF
from symarc.numeric.columns import Column
from symarc.numeric.digits import FLOAT_TOLERANCE
from symarc.settings import use_numpy_defaults
from symarc.states.state import State, validate_state
from symarc.states.weights import WeightLike, get_weight_column
from symarc.symbolic.assumptions import find_bounds
from symarc.symbolic.declarations import Declarations
from symarc.symbolic.labels import align_rows, require_equal_labels
from symarc.symbolic.operators import f
from symarc.theory.enclosure import function_norm, measure_norm
from symarc.theory.refinement import (
    are_identical,
    evaluate_to_precision,
    subtract_columns,
)

type Norm = Callable[[np.ndarray, np.ndarray], arb | np.float64]


def find_weight_expression(declarations: Declarations) -> sp.Expr | None:
    """Return the w of a declared bound f ≥ log w, in the parameters' symbols."""
    constraints = [c for assumption in declarations.assumptions for c in assumption.constraints]
    bounds = [declarations.f, *(b.value for b in find_bounds(f, constraints) if b.side > 0)]
    return next((bound.args[0] for bound in bounds if isinstance(bound, sp.log)), None)


@use_numpy_defaults
def distance(a: State, b: State, weight: WeightLike = None, digits: int | None = None) -> Result:
    """Return max |f - g|/w + Σ w|P - Q| for `a` = (f, P) and `b` = (g, Q): equation (16).

    `weight` is a list, a number, or a formula such as "1 + theta**2" for states with a theta.

    >>> print(distance(State([0, 4], [1, 0]), State([1, 0], [0, 1]), weight=[1, 2]))
    5.0
    """
    parts = [(function_norm, "f_column"), (measure_norm, "P_column")]
    return _compute_distance(a, b, weight, digits, parts)


@use_numpy_defaults
def function_distance(
    a: State, b: State, weight: WeightLike = None, digits: int | None = None
) -> Result:
    """Return ϱ(f, g) = max |f - g|/w, the first part of `distance`, with the same arguments.

    >>> print(function_distance(State([0, 4]), State([1, 0]), weight=[1, 2]))
    2.0
    """
    return _compute_distance(a, b, weight, digits, [(function_norm, "f_column")])


@use_numpy_defaults
def measure_distance(
    a: State, b: State, weight: WeightLike = None, digits: int | None = None
) -> Result:
    """Return γ(P, Q) = Σ w|P - Q|, the second part of `distance`, with the same arguments.

    >>> measure_distance(State([0, 0]), State([0, 0], ["1/3", "2/3"]), digits=5)
    mpf('0.333333')
    """
    return _compute_distance(a, b, weight, digits, [(measure_norm, "P_column")])


def _compute_distance(
    a: State, b: State, weight: WeightLike, digits: int | None, parts: Sequence[tuple[Norm, str]]
) -> Result:
    if validate_state(a).n != validate_state(b).n:
        raise InputError(f"the states have {a.n} and {b.n} points; a distance needs the same Θ")
    if a.theta is not None and b.theta is not None and not _are_theta_equal(a, b):
        raise InputError("the states have different values of theta; a distance needs the same Θ")
    labels = require_equal_labels({"a": a.labels, "b": b.labels})
    w = get_weight_column(b if a.theta is None else a, align_rows(weight, labels, "the weight"))
    terms = [(norm, getattr(a, name), getattr(b, name)) for norm, name in parts]
    terms = [(norm, x, y) for norm, x, y in terms if not are_identical(x, y)]
    if not terms:
        return evaluate_to_precision(arb, digits, "the distance")
    if digits is None and (value := _compute_float_distance(terms, w)) is not None:
        return value
    return evaluate_to_precision(
        lambda: sum(norm(subtract_columns(x, y), w.to_balls()) for norm, x, y in terms),
        digits,
        "the distance",
    )


def _are_theta_equal(a: State, b: State) -> bool:
    a_theta, b_theta = (np.asarray(state.theta, dtype=float) for state in (a, b))
    tolerance = 1e-9 * np.abs(a_theta).max()  # a table holds a grid's points as floats
    return a_theta.shape == b_theta.shape and np.allclose(a_theta, b_theta, rtol=0, atol=tolerance)


def _compute_float_distance(
    terms: list[tuple[Norm, Column, Column]], w: Column
) -> np.float64 | None:
    """Return the distance if float64 provably suffices: the errors' norm bounds its error."""
    value = error = np.float64(0)
    with np.errstate(all="ignore"):
        for norm, x, y in terms:
            value += norm(x.floats - y.floats, w.floats)
            error += norm(x.bounded.error + y.bounded.error, w.floats)
        error += (w.rounding + 100 * UNIT_ROUNDOFF) * value
    is_in_range = 1e-290 < value < np.inf and np.isfinite(w.floats).all()
    return value if is_in_range and error < FLOAT_TOLERANCE / 2 * value else None
