"""The observed order of convergence between outputs at neighbouring step sizes."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from symarc.flow.trajectory import Trajectory
from symarc.numeric.digits import Digits
from symarc.reference.coverage import TimeGrid
from symarc.reference.grades import FLOAT_REFERENCE_DIGITS, Grade
from symarc.reference.outputs import Output, read_outputs
from symarc.reference.rounding import Precision, infer_precision
from symarc.symbolic.exact import to_float

_MAX_ORDER_GAP = 0.75  # between the orders of the distance and of the worst relative error
_MAX_MEDIAN_GAP = 0.5  # between the order of the distance and the median order of the entries
_MAX_PREASYMPTOTIC_MEDIAN_GAP = 0.1  # the same, where some entry has no correct digit
_MIN_FLOAT_ERROR = 1e-13  # a smaller relative error is lost in the conversion to float64
_MIN_STEP_SENSITIVITY = 0.07  # d log(entry)/d log(step) of an entry that is still converging
_CLOCK_MARGIN = 8  # the relative error of an entry, over the relative error of its time


@dataclass(frozen=True)
class OrderEstimate:
    """The order between two step sizes. `note` says why it is None, or how else it was found."""

    steps: tuple[float, float]
    order: float | None
    note: str = ""
    at_rounding_floor: bool = False


class _Values(NamedTuple):
    """f and P at the times that two outputs share, each as one float vector."""

    coarse: np.ndarray
    fine: np.ndarray
    exact: np.ndarray


def estimate_orders(
    outputs: Sequence[Output],
    grades: Sequence[Grade],
    reference: Trajectory,
    smallest_normal: float,
    given_outputs: Sequence[Output],
) -> list[OrderEstimate]:
    """Return an estimate for each neighbouring pair, given in decreasing order of step size.

    `given_outputs` have the digits that the solver printed, before any constant was added to f.
    """
    if len(outputs) < 2 or any(output.step is None for output in outputs):
        return []
    precision = infer_precision(given_outputs)
    return [
        _estimate_order(output_pair, *grade_pair, reference, precision, smallest_normal)
        for output_pair, grade_pair in zip(pairwise(outputs), pairwise(grades), strict=True)
    ]


def compute_log10(size: float | Digits) -> float:
    """Return log₁₀ of a distance. One that overflowed counts as the largest float."""
    if isinstance(size, float):
        if not math.isfinite(size):
            return math.log10(sys.float_info.max)
        return math.log10(size) if size else -math.inf
    _, mantissa, exponent, _ = size._mpf_
    return math.log10(mantissa) + exponent * math.log10(2)


def _estimate_order(
    outputs: tuple[Output, Output],
    coarse: Grade,
    fine: Grade,
    reference: Trajectory,
    precision: Precision,
    smallest_normal: float,
) -> OrderEstimate:
    assert coarse.step and fine.step
    steps = coarse.step, fine.step
    if coarse.step == fine.step:
        return OrderEstimate(steps, None, "the step sizes are equal")
    if not (coarse.is_complete and fine.is_complete):
        return OrderEstimate(steps, None, "an output lacks times")
    coarse_grid, fine_grid = map(TimeGrid.from_output, outputs)
    coarse_times, fine_times = coarse_grid.match_times(fine_grid)
    coarse_times, fine_times = coarse_times[fine_times != 0], fine_times[fine_times != 0]
    if not len(fine_times):
        return OrderEstimate(steps, None, "the outputs share no time other than 0")
    last_time = abs(fine_times).max()
    if min(abs(grid.times).max() for grid in (coarse_grid, fine_grid)) > last_time + coarse.step:
        note = f"the outputs share no time past |t| = {last_time:g}; select the times to grade"
        return OrderEstimate(steps, None, note)

    coarse_digits, coarse_log_distance = _summarise_errors(coarse, coarse_times)
    fine_digits, fine_log_distance = _summarise_errors(fine, fine_times)
    clock_error = _CLOCK_MARGIN * float(abs(coarse_times / fine_times - 1).max())
    attainable_digits = min(
        precision.estimate_attainable_digits(last_time / fine.step), -compute_log10(clock_error)
    )
    if fine.digits < min(fine_digits, coarse.digits, attainable_digits) - 1:
        note = f"the shorter step has only {fine.digits:.1f} correct digits at an unshared time"
        return OrderEstimate(steps, None, note)
    reference_digits = reference.digits or FLOAT_REFERENCE_DIGITS
    if fine_digits > reference_digits - 1:
        note = f"left out, at the rounding floor of the reference's {reference_digits} digits"
        return OrderEstimate(steps, None, note, at_rounding_floor=True)
    if fine_digits > attainable_digits:
        note = f"left out, at the rounding floor of the output ({fine_digits:.1f} correct digits)"
        return OrderEstimate(steps, None, note, at_rounding_floor=True)

    log_step_ratio = math.log10(coarse.step / fine.step)
    order = (coarse_log_distance - fine_log_distance) / log_step_ratio
    values = _Values(
        _stack_values(outputs[0], coarse_times),
        _stack_values(outputs[1], fine_times),
        _stack_values(read_outputs(reference)[0], fine_times),
    )
    error_floor = max(10 ** -min(attainable_digits, reference_digits - 1), _MIN_FLOAT_ERROR)
    with np.errstate(all="ignore"):
        median_order = _compute_median_gain(values, error_floor) / log_step_ratio
        if coarse_digits < 1:
            return _estimate_preasymptotic_order(
                values, steps, order, median_order, smallest_normal
            )
    # The distance is absolute, so it hides errors in small entries and at early times.
    relative_order = (fine_digits - coarse_digits) / log_step_ratio
    if relative_order < order - _MAX_ORDER_GAP:
        return _override_order(steps, order, relative_order, "the worst relative error")
    if median_order < order - _MAX_MEDIAN_GAP:
        return _override_order(steps, order, median_order, "the median entry")
    return OrderEstimate(steps, order)


def _estimate_preasymptotic_order(
    values: _Values,
    steps: tuple[float, float],
    distance_order: float,
    median_order: float,
    smallest_normal: float,
) -> OrderEstimate:
    """Return the order where some entry has under one correct digit at the longer step.

    Small entries of a correct solver can be this wrong, and they distort the distance's order.
    """
    if _has_stalled_entry(values, steps, smallest_normal):
        note = "an entry has the same wrong value at both steps"
        return OrderEstimate(steps, min(distance_order, 0.0), note)
    coarse, fine, exact = values
    if distance_order > 0 and not abs(coarse - exact).max() < abs(exact).max():
        return OrderEstimate(steps, None, "the longer step is unstable")
    if math.isnan(median_order):
        return OrderEstimate(steps, None, "no inexact entry has a correct digit at the longer step")
    estimate = OrderEstimate(steps, distance_order, "some entries have under one correct digit")
    order = distance_order
    if median_order < distance_order - _MAX_PREASYMPTOTIC_MEDIAN_GAP:
        order = median_order
        estimate = _override_order(steps, distance_order, order, "the median entry")
    # Explicit first-order schemes improve a fast-growing mass very slowly, so they are exempt.
    if order > 2 * _MAX_ORDER_GAP:
        log_errors = abs(np.log(np.array([coarse, fine]) / exact))
        is_comparable = np.isfinite(log_errors).all(axis=0) & (abs(exact) > 2 * smallest_normal)
        coarse_error, fine_error = log_errors[:, is_comparable].max(axis=1)
        log_order = float(np.log(coarse_error / fine_error)) / math.log(steps[0] / steps[1])
        if log_order < order - _MAX_ORDER_GAP:
            return _override_order(steps, distance_order, log_order, "the worst logarithmic error")
    return estimate


def _override_order(
    steps: tuple[float, float], distance_order: float, order: float, measure: str
) -> OrderEstimate:
    note = f"{measure} has this order, though the distance has {distance_order:.2f}"
    return OrderEstimate(steps, order, note)


def _compute_median_gain(values: _Values, error_floor: float) -> float:
    """Return the median of the digits gained by entries that have one; NaN if there is none."""
    coarse_errors, fine_errors = abs(np.array([values.coarse, values.fine]) / values.exact - 1)
    is_usable = (coarse_errors < 0.1) & (fine_errors > error_floor)
    gains = np.log10(coarse_errors / fine_errors)[is_usable]
    return float(np.median(gains)) if len(gains) else math.nan


def _has_stalled_entry(values: _Values, steps: tuple[float, float], smallest_normal: float) -> bool:
    """Return whether an entry that is wrong by over 10% does not respond to the step size."""
    coarse, fine, exact = values
    errors, changes = abs(fine - exact), abs(fine - coarse)
    is_wrong = errors > np.maximum(abs(exact) / 10, 2 * smallest_normal)
    if (is_wrong & (changes == 0)).any():  # frozen, clipped or flushed to 0
        return True
    # Some entry may change little by chance, so only the worst is tested.
    worst = np.where(is_wrong, errors / np.minimum(abs(fine), abs(exact)), 0).argmax()
    threshold = _MIN_STEP_SENSITIVITY * math.log(steps[0] / steps[1])
    return is_wrong[worst] and changes[worst] < threshold * min(abs(fine[worst]), errors[worst])


def _stack_values(output: Output, times: np.ndarray) -> np.ndarray:
    """Return f and P at each of `times`, as one float vector."""
    states = dict(zip(map(to_float, output.times), output.states, strict=True))
    return np.ravel([(states[t].f_column.floats, states[t].P_column.floats) for t in times])


def _summarise_errors(grade: Grade, times: np.ndarray) -> tuple[float, float]:
    """Return the fewest correct digits at `times`, and log₁₀ of the largest distance."""
    rows = np.flatnonzero(np.isin(grade.t, times))
    digits = min(min(grade.f_digits[row], grade.P_digits[row]) for row in rows)
    sizes = (size for row in rows for size in (grade.distance[row], grade.resolution[row]))
    return digits, max(map(compute_log10, sizes))
