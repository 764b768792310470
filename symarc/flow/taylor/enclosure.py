"""Proved bounds on the distance from the Taylor polynomials to the exact flow.

Suppose that the distance grows at most at some rate on a part of the step. `propagate_errors` then
bounds the rate again. If that bound is no larger, the exact solution exists there and obeys it.
"""

import math

from symarc.flow.taylor.bounds import copy_row, propagate_errors
from symarc.flow.taylor.workspace import (
    ENCLOSURE_GROWTH,
    ENCLOSURE_LOST,
    ENCLOSURE_PART,
    Workspace,
    fill_row,
    get_width,
)
from symarc.numeric.compiled.compiler import compiled

_MAX_ITERATIONS = 5
_UNITS_PER_STEP = 1 << 14  # the length of a part is an integer number of units
_MAX_PART_COUNT = 128
_MIN_RELATIVE_STEP = 2.0**-10  # a bound that blows up must not stall the steps
_INFLATION = 1.25
_LOG2_INFLATION = 0.32  # rounded down
_MAX_LOST_BITS = 4096  # no precision that a solver tries can pay for more


@compiled
def enclose_step[R](w: Workspace[R], length: float, elapsed: float) -> float:
    """Set each variable's `next_radius` to a bound that holds on the whole step.

    If there is none, the radii start again, only to measure the bits that a proof would need.
    Return the factor by which the step may grow, or 0 if it must be repeated at a shorter length.
    """
    control, epsilon = w.control, w.make_power_of_two(w.log2_epsilon + 1)
    if control[ENCLOSURE_LOST] and control[ENCLOSURE_GROWTH] > _MAX_LOST_BITS:
        return math.inf
    for index in range(w.variable_count):  # rounding in the coefficients, and in their evaluation
        variable = w.variables[index]
        for p in range(get_width(w, variable.node)):
            rounding = epsilon * variable.node.size[p] * variable.error_mask[p]
            variable.next_radius[p] = variable.radius[p] + rounding
    log2_start = max(_find_max_log2_radius(w), w.log2_tolerance)
    # The sizes of series overstate the field's slopes exponentially in the length of a step.
    may_shorten = length > _MIN_RELATIVE_STEP * elapsed
    max_count = _MAX_PART_COUNT if may_shorten else _UNITS_PER_STEP + 1
    is_enclosed, part_count = _enclose_parts(w, length, max_count)
    if not is_enclosed and part_count == max_count:
        return 0.0
    control[ENCLOSURE_GROWTH] += max(_find_max_log2_radius(w) - log2_start, 0.0)
    if not is_enclosed:
        control[ENCLOSURE_LOST], control[ENCLOSURE_PART] = 1, 0
        for index in range(w.variable_count):
            variable = w.variables[index]
            copy_row(variable.next_radius, variable.local_error, get_width(w, variable.node))
    return 0.75 * max_count / part_count if is_enclosed else math.inf


@compiled
def _find_max_log2_radius[R](w: Workspace[R]) -> float:
    largest = -math.inf
    for index in range(w.variable_count):
        variable = w.variables[index]
        largest = max(largest, w.find_max_log2(variable.next_radius, get_width(w, variable.node)))
    return largest


@compiled
def _enclose_parts[R](w: Workspace[R], length: float, max_count: int) -> tuple[bool, int]:
    """Return whether up to `max_count` parts cover the step, and how many were enclosed.

    Parts stay so short that one iteration suffices, since a long one overstates the growth.
    """
    remaining, has_rates, count = _UNITS_PER_STEP, False, 0
    part = int(w.control[ENCLOSURE_PART]) or _UNITS_PER_STEP // 8
    while remaining and part and count < max_count:
        if not has_rates:
            _initialise_rates(w)
        unit_count = min(part, remaining)
        iteration_count = _enclose_part(w, unit_count / _UNITS_PER_STEP * length)
        has_rates = iteration_count <= _MAX_ITERATIONS
        if has_rates:
            remaining, count = remaining - unit_count, count + 1
        if iteration_count == 1:
            part = min(part + part // 8 + 1, _UNITS_PER_STEP)
        else:
            part = (unit_count + has_rates) // 2
    w.control[ENCLOSURE_PART] = part
    return not remaining, count


@compiled
def _initialise_rates[R](w: Workspace[R]) -> None:
    for index in range(w.variable_count):
        variable = w.variables[index]
        fill_row(variable.radius_rate, get_width(w, variable.node), w.to_magnitude(0.0))
    _update_rates(w, 1.0)


@compiled
def _enclose_part[R](w: Workspace[R], length: float) -> int:
    """Return the number of iterations, which exceeds _MAX_ITERATIONS if none gave a bound."""
    iteration_count, duration = 1, w.to_magnitude(length)
    while not _update_rates(w, length):
        iteration_count += 1
        if iteration_count > _MAX_ITERATIONS:
            return iteration_count
    for index in range(w.variable_count):
        variable = w.variables[index]
        for p in range(get_width(w, variable.node)):
            variable.next_radius[p] = variable.next_radius[p] + duration * variable.radius_rate[p]
    return iteration_count


@compiled
def _update_rates[R](w: Workspace[R], length: float) -> bool:
    """Bound each `radius_rate`, assuming an inflated one, and return whether it is within that."""
    duration = w.to_magnitude(length) * w.to_magnitude(_INFLATION)
    for index in range(w.variable_count):
        variable = w.variables[index]
        for p in range(get_width(w, variable.node)):
            tube = variable.next_radius[p] + duration * variable.radius_rate[p]
            variable.node.error[p] = tube + variable.node.truncation[p]
    propagate_errors(w, True, True, True)
    is_within, zero, ratio = True, w.to_magnitude(0.0), w.first_row
    for index in range(w.variable_count):
        variable = w.variables[index]
        for p in range(get_width(w, variable.node)):
            rate = variable.rate.error[p] * variable.error_mask[p]
            ratio[p] = zero if rate <= zero else rate / variable.radius_rate[p]
            variable.radius_rate[p] = rate
        is_within &= w.find_max_log2(ratio, get_width(w, variable.node)) <= _LOG2_INFLATION
    return is_within
