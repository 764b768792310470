"""Posteriors and expectations along a run, with the run's accuracy.

Both can magnify the error of f and P. Where they would, the flow is repeated with more digits.
"""

import math
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple, cast

import numpy as np
import sympy as sp
from flint import arb

from symarc.errors import ArgumentHint, InputError
from symarc.flow.repeat import repeat_run
from symarc.numeric.columns import Column
from symarc.numeric.digits import FLOAT_TOLERANCE, Digits, to_accuracy_bits
from symarc.numeric.evaluator import flush_subnormals
from symarc.precision import precision
from symarc.states.formula_column import FormulaColumn
from symarc.states.functions import PointFunction
from symarc.states.run import Run
from symarc.states.state import State
from symarc.states.summaries import compute_posterior, count_integer_digits
from symarc.symbolic.exact import is_array
from symarc.symbolic.operators import f

_DIGITS_FOR_FLOATS = 10
_RANGE_DIGITS = 3  # a float holds exp(-f) for f up to 1000 above its minimum
# The largest f whose float64 differences resolve exp(-f), without and with a separate shift.
_MAX_FLOAT_F = 1e3, 1e5


class Discretisation(NamedTuple):
    """The estimated errors of a run on a grid, against the continuous model.

    Attributes:
        energy: The absolute error of the energy.
        expectation: The absolute error of the expectation, at each time.
        stepping: The relative error of time-stepping on this grid, for comparison.
    """

    energy: float
    expectation: np.ndarray
    stepping: float


def resolves_f_in_floats(run: Run, is_shifted: bool) -> bool:
    """Return whether the f and P of a float64 `run` give P·exp(-f) to their own accuracy."""
    sizes, underflows = zip(*(_inspect_mode(run, k) for k in range(len(run))), strict=True)
    return max(sizes) < _MAX_FLOAT_F[is_shifted] and not any(underflows)


def resolve_f_differences[R: Run](run: R, is_shifted: bool) -> R:
    """Return `run` with enough digits that P·exp(-f) has the accuracy of its f and P."""
    if run.digits is None:
        if resolves_f_in_floats(run, is_shifted):
            return run
        size = max(_inspect_mode(run, k)[0] for k in range(len(run)))
        return repeat_run(run, _DIGITS_FOR_FLOATS + count_integer_digits(size) + _RANGE_DIGITS)
    integer_digits = max(map(count_integer_digits, (run.f.min(), run.f.max())))
    with precision(64):
        is_accurate = 2 * cast(Digits, run.error).to_ball() < arb(10) ** -(
            run.digits + integer_digits
        )
    return run if is_accurate else repeat_run(run, run.digits + integer_digits)


def compute_expectations(
    run: Run, g: PointFunction, posterior: bool, digits: int | None
) -> np.ndarray:
    """Return ∫g dP at each time of `run`, which has at least `digits`."""
    states: Iterator[State] = map(run.state, range(len(run)))
    if posterior:
        states = (
            x.with_columns(x.f_column, compute_posterior(x.f_column, x.P_column)) for x in states
        )
    if run.digits is None:
        values = [expect_in_floats(state, g, run.error) for state in states]
        if None not in values:
            return np.array(values)
        finer = repeat_run(run, _DIGITS_FOR_FLOATS + _RANGE_DIGITS)
        return compute_expectations(finer, g, posterior, digits)
    target_digits = digits or _DIGITS_FOR_FLOATS
    with precision(to_accuracy_bits(run.digits) + 64):
        error = cast(Digits, run.error).to_ball()
        results = [_expect_in_balls(state, g, error, posterior) for state in states]
        missing_digits = max(_compute_log_error(*result[1:]) for result in results) + target_digits
    if missing_digits > 0:
        finer = repeat_run(run, run.digits + math.ceil(missing_digits) + 2)
        return compute_expectations(finer, g, posterior, digits)
    if digits is not None:
        return np.array([Digits.from_ball(value, digits) for value, _, _ in results])
    floats = np.array([float(value) for value, _, _ in results])
    if not np.isfinite(floats).all():
        raise InputError(
            "the expectation is past the range of float64",
            t"flow with {ArgumentHint('digits', 15)}",
        )
    return flush_subnormals(floats)


def estimate_discretisation_error(run: Run, g: PointFunction) -> Discretisation:
    """Return 1.5 times the change on a finer grid: 1.1 to 1.5 times a smooth model's error.

    The grids share no pattern of nodes, so the estimate also detects mass that
    concentrates on one node.
    """
    if is_array(g):
        raise InputError("g must be a formula or a function, since it is needed on another grid")
    grid = run.start.require_grid("discretisation_error()")
    for name in run.formula.declarations.arrays:
        raise InputError(
            f"{name} is a list of values, which cannot follow a refined grid",
            f"declare it as a formula in {', '.join(grid.names)}; a matrix, with row_ and column_ "
            "before each name",
        )
    finer = repeat_run(
        run, run.digits, run.start.refined("midpoint" if grid.rule == "left" else None)
    )
    functions = grid.names if g is None else [g]
    expect = partial(compute_expectations, posterior=False, digits=run.digits)
    differences = [_compute_difference(expect(run, x), expect(finer, x)) for x in functions]
    energy = _compute_difference(run.energy, finer.energy).max()
    return Discretisation(float(1.5 * energy), 1.5 * np.max(differences, axis=0), float(run.error))


def _inspect_mode(run: Run, k: int) -> tuple[float, bool]:
    """Return |f| where P·exp(-f) is largest, and whether an underflowed mass could exceed that."""
    losses, masses = run.f[k], run.P[k]
    with np.errstate(all="ignore"):
        logs = np.nan_to_num(np.log(masses) - losses, nan=-np.inf, neginf=-np.inf)
    underflowed = (masses == 0) & (run.start.P_column.signs != 0)
    return abs(losses[logs.argmax()]), bool((-losses[underflowed] > logs.max()).any())


def _compute_sensitivity(g: Column) -> Column | None:
    """Return f·∂g/∂f, which multiplies the relative error of f."""
    if not isinstance(g, FormulaColumn) or "f" not in g.inputs:
        return None
    return FormulaColumn(_differentiate_in_log_f(g.expr), g.inputs, g.n, "the derivative of g")


@lru_cache(maxsize=16)
def _differentiate_in_log_f(expr: sp.Expr) -> sp.Expr:
    return f * expr.diff(f)


def expect_in_floats(state: State, g: PointFunction, error: float) -> float | None:
    """Return None if float64 cannot give the expectation to within 1e-9 of ∫|g|dP."""
    values, masses = state.tabulate(g), state.P_column.floats
    with np.errstate(all="ignore"):
        terms = values.floats * masses
        total, scale = terms.sum(), abs(terms).sum()
        bound = error * scale + 1e-307 * abs(values.floats[masses == 0]).sum()
        if (sensitivity := _compute_sensitivity(values)) is not None:
            bound += error * abs(sensitivity.floats * masses).sum()
    if not bound <= FLOAT_TOLERANCE * scale + 1e-307 < math.inf:
        return None
    return float(total) if abs(total) > max(error * scale, 1e-307) else 0.0


def _expect_in_balls(
    state: State, g: PointFunction, error: arb, posterior: bool
) -> tuple[arb, arb, arb]:
    """Return the value, its error bound and its scale, which is ∫|g|dP if the value may be 0."""
    values, masses = state.tabulate(g), state.P_column.to_balls()
    terms = values.to_balls() * masses
    total, scale = terms.sum(), abs(terms).sum()
    bound = error * scale + total.rad()
    if posterior:
        losses = abs(state.f_column.to_balls())
        bound += error * ((abs(terms) * losses).sum() + scale * (1 + (masses * losses).sum()))
    if (sensitivity := _compute_sensitivity(values)) is not None:
        bound += error * abs(sensitivity.to_balls() * masses).sum()
    return (total, bound, abs(total)) if abs(total) > bound else (arb(0), bound, scale)


def _compute_log_error(bound: arb, size: arb) -> float:
    """Return log₁₀ of the relative error, with a factor of 2 for rounding."""
    if size == 0 or bound == 0:
        return -math.inf
    return float((2 * bound / size).upper().log()) / math.log(10)


def _compute_difference(coarse: np.ndarray, fine: np.ndarray) -> np.ndarray:
    if coarse.dtype != object:
        return abs(coarse - fine)
    with precision(64):  # a difference of exact balls is rounded once, at the end
        return np.array(
            [abs(float(a.to_ball() - b.to_ball())) for a, b in zip(coarse, fine, strict=True)]
        )
