"""The compiled time loop: step control, the global error estimate and dense output."""

import math

from symarc.flow.taylor.bounds import bound_own_errors, copy_row, propagate_errors
from symarc.flow.taylor.recurrences import expand_nodes, expand_order
from symarc.flow.taylor.workspace import (
    ESTIMATE_LOST,
    IDEAL_STEP_SIZE,
    STEP_COUNT,
    STEP_SIZE,
    Node,
    Variable,
    Workspace,
    fill_row,
    get_width,
)
from symarc.numeric.compiled.compiler import bits_to_float, compiled, entry_point, float_to_bits
from symarc.numeric.compiled.magnitudes import Magnitude, get_larger, get_smaller
from symarc.numeric.compiled.memory import Floats

# Tasks.
ADVANCE, EVALUATE, PROBE, TRUNCATE, EXPAND, DIFFERENTIATE, PROPAGATE = range(7)
# Results of ADVANCE.
PAUSED, NEAR_BOUNDARY, STALLED, UNRESOLVED = range(4)

MIN_STEP_SIZE = 1e-300
_MIN_PROBE_ORDER, _MAX_PROBE_ORDER = 6, 16
_STEP_SAFETY = 0.93
_MIN_TREND, _INITIAL_TREND, _MAX_TREND = 0.7, 0.9, 1.15  # a rejection costs more than a short step
_LOG2_BOUND_EXCESS = 5  # of a typical bound over the first coefficient that a step omits
_STEP_MANTISSA_MASK = -(1 << 40)  # steps of 13 bits add exactly, and multiply cheaply
_TRUNCATION_SAFETY = 2.0
_ENCLOSURE_SAFETY = 1.125  # `read_magnitude` may be 7% too large
_LOG2_MIN_TRUSTED_MARGIN = -16.0  # relative to the terms that cancel in it
_MIN_PERTURBATION_ORDER = 3
_MIN_RELATIVE_ESTIMATED_STEP = 2.0**-60


@entry_point
def run_task(w: Workspace) -> int:
    if w.task == EVALUATE:
        evaluate_step(w)
    elif w.task == DIFFERENTIATE:
        _differentiate_step(w)
    elif w.task == PROPAGATE:
        _bound_constraint_errors(w)
    elif w.task == PROBE:
        _probe_start(w)
    elif w.task == TRUNCATE:
        _truncate_step(w)
    elif w.task == EXPAND:  # the rates, and each constraint with its slope
        _expand(w, 2, w.control[STEP_SIZE])
    else:
        return _advance(w)
    return PAUSED


@compiled
def _advance(w: Workspace) -> int:
    """Take up to w.max_step_count steps, until they cover w.distance."""
    control, covered = w.control, 0.0
    while w.step_count < w.max_step_count and covered < w.distance:
        step_size = bits_to_float(float_to_bits(control[STEP_SIZE]) & _STEP_MANTISSA_MASK)
        length, elapsed = abs(step_size), w.elapsed + covered
        if not length > max(w.min_relative_step * elapsed, MIN_STEP_SIZE):
            return STALLED
        _expand(w, w.order + 1, step_size)
        log2_excess = math.inf if w.is_undefined else _bound_step(w, length)
        if log2_excess <= 0 and w.node_count < w.total_node_count and not _is_event_excluded(w):
            _expand_event(w)
            log2_excess = _bound_step(w, length)
        factor = min(2.0 ** (-log2_excess / (w.order + 2)), w.get_max_growth())
        if not log2_excess <= 0:
            control[STEP_SIZE] = step_size * max(_STEP_SAFETY * factor, 0.25)
            continue
        if not w.is_resolved(length):
            return UNRESOLVED
        is_near_boundary = _is_near_boundary(w)
        # The enclosure reads series that the perturbation overwrites.
        factor = min(factor, w.enclose_step(length, elapsed))
        if not factor:
            control[STEP_SIZE], control[IDEAL_STEP_SIZE] = step_size / 2, 0.0
            continue
        if not control[ESTIMATE_LOST] and not _advance_perturbation(w, step_size):
            # Where this persists, the perturbed solution has met a singularity of its own.
            control[ESTIMATE_LOST] = length < _MIN_RELATIVE_ESTIMATED_STEP * elapsed
            control[STEP_SIZE], control[IDEAL_STEP_SIZE] = step_size / 2, 0.0
            continue
        _commit_step(w, step_size, factor)
        covered += length
        if is_near_boundary:
            _bound_constraint_errors(w)
            return NEAR_BOUNDARY
    return PAUSED


@compiled
def _expand(w: Workspace, degree: int, step_size: float) -> None:
    w.is_undefined = w.is_perturbed = 0
    if w.node_count > w.enclosure_node_count:
        w.node_count, w.constraint_count = w.enclosure_node_count, w.constraint_count - 1
        w.constraints[w.constraint_count].rise[0] = w.to_magnitude(0.0)
    for index in range(w.variable_count):
        variable = w.variables[index]
        w.scale(variable.node, 0, variable.value, 0, 1.0, 1)
    for k in range(degree):
        expand_order(w, k, w.node_count, step_size)


@compiled
def _is_event_excluded(w: Workspace) -> bool:
    """Return whether the enclosure of the event's margin is positive on the whole step."""
    node = w.event_enclosure
    decrease = node.rise[0] + node.error[0] * _get_cancellation_gain(w)  # truncation and rounding
    for k in range(1, node.degree + 1):
        if w.read_value(w.get_row(node, k), 0) < 0:
            decrease = decrease + w.read_magnitude(w.get_row(node, k), 0)
    start = w.get_row(node, 0)
    return w.read_value(start, 0) > 0 and (
        decrease * w.to_magnitude(_ENCLOSURE_SAFETY) < w.read_magnitude(start, 0)
    )


@compiled
def _expand_event(w: Workspace) -> None:
    for k in range(w.order + 1):
        expand_nodes(w, k, w.node_count, w.total_node_count)
    w.node_count, w.constraint_count = w.total_node_count, w.constraint_count + 1


@compiled
def _bound_step(w: Workspace, length: float) -> float:
    """Fill each `local_error`, and return log2 of the largest truncation over its tolerance."""
    bound_own_errors(w)
    integral, duration = (
        w.to_magnitude(_TRUNCATION_SAFETY * length / (w.order + 2)),
        w.to_magnitude(length),
    )
    log2_excess = -math.inf
    for index in range(w.variable_count):
        variable = w.variables[index]
        copy_row(variable.node.error, variable.node.truncation, get_width(w, variable.node))
    propagate_errors(w, True, False, True)
    w.event_enclosure.rise[0] = w.event_enclosure.error[0]
    for index in range(w.constraint_count):
        node = w.constraints[index]
        copy_row(node.rise, node.error, get_width(w, node))
    for index in range(w.variable_count):
        variable = w.variables[index]
        truncation, error, error_mask = (
            variable.local_error,
            variable.rate.error,
            variable.error_mask,
        )
        for p in range(get_width(w, variable.node)):
            truncation[p] = error[p] * integral * error_mask[p]
    for index in range(w.variable_count):
        node = w.variables[index].node
        fill_row(node.error, get_width(w, node), w.to_magnitude(0.0))
    propagate_errors(w, False, True, True)
    for index in range(w.variable_count):
        log2_excess = max(log2_excess, _add_rounding(w, w.variables[index], duration))
    share, floor = (
        w.make_power_of_two(w.log2_constraint_tolerance),
        w.make_power_of_two(w.log2_floor),
    )
    gain = w.make_power_of_two(w.log2_tolerance - w.log2_epsilon + 4)
    infinity = w.to_magnitude(math.inf)  # as a rounding error, it would excuse any truncation
    for index in range(w.constraint_count):  # `rise` holds the truncation, and `error` the rounding
        node, ratio = w.constraints[index], w.first_row
        for p in range(get_width(w, node)):
            excess = node.rise[p] / (share * node.size[p] + gain * node.error[p] + floor)
            ratio[p] = excess if node.error[p] < infinity else infinity
        log2_excess = max(log2_excess, w.find_max_log2(ratio, get_width(w, node)))
    return log2_excess


@compiled
def _add_rounding(w: Workspace, variable: Variable, length: float) -> float:
    """Add rounding to `local_error`. Truncation below the rounding is always tolerated."""
    one, floor = w.to_magnitude(1.0), w.make_power_of_two(w.log2_floor)
    if variable.is_offset:
        floor = floor + get_smaller(one, w.variables[w.variable_count - 1].node.size[0])
    relative = w.to_magnitude(0.0 if variable.is_logarithm else 1.0)
    floor = one if variable.is_logarithm else floor
    tolerance, unit = w.make_power_of_two(w.log2_tolerance), w.make_power_of_two(w.log2_epsilon - 1)
    start, end = w.get_row(variable.node, 0), w.get_row(variable.end, 0)
    local_error, rate_error, ratio = variable.local_error, variable.rate.error, w.first_row
    size, error_mask, width = variable.node.size, variable.error_mask, get_width(w, variable.node)
    # Rounding errors add like a random walk, so a long run counts a share of their worst case.
    share = w.to_magnitude(min(max(3 / math.sqrt(w.control[STEP_COUNT] + 1), 0.125), 1.0))
    # Where rounding dominates, the last coefficients may be noise, which no shorter step reduces.
    dominance, discount = w.to_magnitude(64.0), w.make_power_of_two(-(w.order + 2) / 3)
    scale, infinity = w.second_row, w.to_magnitude(math.inf)
    for p in range(width):
        scale[p] = get_larger(w.read_magnitude(start, p), w.read_magnitude(end, p)) * relative
    for p in range(width):
        rounding = (rate_error[p] * length + unit * size[p]) * error_mask[p]
        allowed = tolerance * (scale[p] + floor)
        excess = local_error[p] / (allowed + rounding + rounding)
        if (excess < one) & (dominance * allowed < rounding):
            excess = excess * discount
        ratio[p] = excess if rounding < infinity else infinity
        local_error[p] = local_error[p] + share * rounding
    return w.find_max_log2(ratio, width)


@compiled
def _get_cancellation_gain(w: Workspace) -> Magnitude:
    """Return the multiple of its rounding error below which a margin's sign is not trusted."""
    return w.make_power_of_two(_LOG2_MIN_TRUSTED_MARGIN - w.log2_epsilon)


@compiled
def _is_near_boundary(w: Workspace) -> bool:
    """Return whether a constraint may be negative somewhere; its row `rise` tells where."""
    is_near, gain = False, _get_cancellation_gain(w)
    for index in range(w.constraint_count):
        node = w.constraints[index]
        w.bound_partial_sums(node.rise, node, -1.0)
        for p in range(get_width(w, node)):
            if node.size[p] < gain * node.error[p]:  # the polynomial may be all rounding
                node.size[p] = node.size[p] + node.error[p]
                node.rise[p] = node.size[p]
        is_near |= w.find_max_log2(node.rise, get_width(w, node)) > -math.inf
    return is_near


@compiled
def _bound_constraint_errors(w: Workspace) -> None:
    for index in range(w.variable_count):
        variable = w.variables[index]
        error = variable.local_error if w.control[ESTIMATE_LOST] else variable.estimate
        copy_row(variable.node.error, error, get_width(w, variable.node))
    propagate_errors(w, True, True, True)


@compiled
def _advance_perturbation(w: Workspace, step_size: float) -> bool:
    """Add the local errors to the perturbation, and carry it across the step.

    The perturbed state is expanded only until its difference from the step's series has
    converged. Return whether it has; if not, errors evolve faster than the solution does.
    """
    for index in range(w.variable_count):
        _perturb_value(w, w.variables[index], index)
    has_converged, degree, w.is_perturbed = False, 0, 1
    while not has_converged and degree <= w.order:
        expand_order(w, degree, w.rate_node_count, step_size)
        degree += 1
        has_converged = degree >= _MIN_PERTURBATION_ORDER
        for index in range(w.variable_count):
            has_converged &= _compare_coefficients(w, w.variables[index], degree, has_converged)
    has_converged &= not w.is_undefined
    w.perturbation_degree, w.is_perturbed = degree, 0
    for index in range(w.variable_count):
        variable = w.variables[index]
        variable.node.series, variable.back_buffer.series = (
            variable.back_buffer.series,
            variable.node.series,
        )
        if has_converged:
            w.sum_coefficients(variable.perturbation, variable.difference, degree)
            start, end = w.get_row(variable.difference, 0), w.get_row(variable.perturbation, 0)
            estimate, local_error = variable.estimate, variable.local_error
            for p in range(get_width(w, variable.node)):
                larger = get_larger(w.read_magnitude(start, p), w.read_magnitude(end, p))
                estimate[p] = larger + local_error[p]
    return has_converged


@compiled
def _perturb_value(w: Workspace, variable: Variable, seed: int) -> None:
    """Local errors take the perturbation's sign, so that they accumulate as a bias would."""
    node, scratch, zero, one = variable.node, variable.scratch, w.zero, w.one
    factors, amounts, previous = w.factors, w.first_row, w.get_row(variable.perturbation, 0)
    local_error, pending_error = variable.local_error, variable.pending_error
    phase = 0.7548776662466927 * (w.control[STEP_COUNT] * w.variable_count + seed + 1)
    for p in range(get_width(w, node)):
        jitter = phase + 0.6180339887498949 * p  # a low-discrepancy sequence, modulo 1
        jitter -= (jitter + (2.0**52 - 0.5)) - 2.0**52
        value = w.read_value(previous, p)
        is_negative = (value < 0) | ((value == 0) & (jitter < 0.3))
        factors[p] = -1 - jitter if is_negative else 1 + jitter
        amounts[p] = get_larger(pending_error[p], local_error[p])
    w.assign(scratch, factors, amounts)
    w.combine(variable.difference, 0, one, variable.perturbation, 0, one, scratch, 0, zero, zero)
    node.series, variable.back_buffer.series = variable.back_buffer.series, node.series
    w.combine(node, 0, one, variable.value, 0, one, variable.difference, 0, zero, zero)


@compiled
def _compare_coefficients(w: Workspace, variable: Variable, k: int, is_tested: bool) -> bool:
    """Compute coefficient k of `difference`, and return whether it is negligible."""
    difference, threshold, zero = variable.difference, variable.threshold, w.zero
    w.combine(
        difference, k, w.one, variable.node, k, w.minus_one, variable.back_buffer, k, zero, zero
    )
    row, width = w.get_row(difference, k), get_width(w, difference)
    if k == 1:  # the share falls with the step count, so that its effects cannot compound
        share = w.to_magnitude(1 / (8 * (w.control[STEP_COUNT] + 4)))
        start, local_error = w.get_row(difference, 0), variable.local_error
        floor, gain = w.make_power_of_two(w.log2_floor + w.log2_tolerance), w.to_magnitude(2.0)
        for p in range(width):
            size = w.read_magnitude(start, p) + w.read_magnitude(row, p)
            threshold[p] = share * size + gain * local_error[p] + floor
    if not is_tested:
        return False
    ratio, error_mask = w.first_row, variable.error_mask
    for p in range(width):
        ratio[p] = w.read_magnitude(row, p) * error_mask[p] / threshold[p]
    return w.find_max_log2(ratio, width) <= 0


@compiled
def _commit_step(w: Workspace, step_size: float, factor: float) -> None:
    control = w.control
    for index in range(w.variable_count):
        variable = w.variables[index]
        w.scale(variable.value, 0, variable.end, 0, 1.0, 1)
        copy_row(variable.pending_error, variable.local_error, get_width(w, variable.node))
        if w.is_certified:
            copy_row(variable.radius, variable.next_radius, get_width(w, variable.node))
    w.step_sizes[w.step_count] = step_size
    w.step_count += 1
    control[STEP_COUNT] += 1
    ideal = step_size * factor
    trend = ideal / control[IDEAL_STEP_SIZE] if control[IDEAL_STEP_SIZE] else _INITIAL_TREND
    control[STEP_SIZE] = _STEP_SAFETY * ideal * min(max(trend, _MIN_TREND), _MAX_TREND)
    control[IDEAL_STEP_SIZE] = ideal


@compiled
def evaluate_step(w: Workspace) -> None:
    """Evaluate the latest step at w.fraction, into each variable's `end`."""
    for index in range(w.variable_count):
        variable = w.variables[index]
        _evaluate_series(w, variable.end, variable.scratch, variable.node, w.order + 1)


@compiled
def _differentiate_step(w: Workspace) -> None:
    """Evaluate each variable's `slope` at w.fraction. `back_buffer` keeps its series and size."""
    for index in range(w.variable_count):
        variable = w.variables[index]
        for k in range(w.order + 2):
            w.scale(variable.back_buffer, k, variable.node, k + 1, k + 1.0, 1)
        w.measure_size(variable.back_buffer)
        _evaluate_series(w, variable.slope, variable.scratch, variable.back_buffer, w.order)


@compiled
def _truncate_step(w: Workspace) -> None:
    """Make the point that EVALUATE has reached the start of the next step."""
    for index in range(w.variable_count):
        variable, degree = w.variables[index], w.perturbation_degree
        w.scale(variable.value, 0, variable.end, 0, 1.0, 1)
        _evaluate_series(w, variable.perturbation, variable.scratch, variable.difference, degree)


@compiled
def _evaluate_series(w: Workspace, result: Node, scratch: Node, series: Node, degree: int) -> None:
    source = zero = w.zero
    for k in range(degree, -1, -1):
        out = scratch if k % 2 else result
        w.combine(out, 0, w.fraction, source, 0, w.one, series, k, zero, zero)
        source = out


@compiled
def _probe_start(w: Workspace) -> None:
    """Measure the largest relative rate, and propose the first step from a short expansion."""
    _expand(w, 0, 1.0)
    one, ratio, log2_ratios = w.to_magnitude(1.0), w.first_row, w.step_sizes
    order = min(max(w.order // 3, _MIN_PROBE_ORDER), _MAX_PROBE_ORDER)
    for k in range(1, order + 1):  # on limbs, a large coefficient erases the earlier ones
        expand_order(w, k - 1, w.rate_node_count, 1.0)
        log2_ratio = math.inf if w.is_undefined else -math.inf
        for index in range(w.variable_count):
            variable = w.variables[index]
            start, row = w.get_row(variable.value, 0), w.get_row(variable.node, k)
            width = get_width(w, variable.node)
            for p in range(width):
                size = one if variable.is_logarithm else w.read_magnitude(start, p)
                ratio[p] = w.read_magnitude(row, p) / get_larger(one, size)
            log2_ratio = max(log2_ratio, w.find_max_log2(ratio, width))
        log2_ratios[k] = log2_ratio
    w.log2_rate = log2_ratios[1]
    w.control[STEP_SIZE] = 2.0 ** min(max(_estimate_log2_step(w, log2_ratios, order), -60.0), 0.0)


@compiled
def _estimate_log2_step(w: Workspace, log2_ratios: Floats, order: int) -> float:
    """Extrapolate the relative sizes of the coefficients up to `order` to the tolerance.

    The root test is too cautious where they fall faster than geometrically, so their slope over
    the later half may double its step. Each size is that of two orders, since one may vanish.
    """
    middle, degree = order // 2, w.order + 2
    growth = max(log2_ratios[order] / order, log2_ratios[order - 1] / (order - 1))
    by_root = (w.log2_tolerance - _LOG2_BOUND_EXCESS) / degree - growth - 0.3
    first = max(log2_ratios[middle], log2_ratios[middle - 1] + growth)
    last = max(log2_ratios[order], log2_ratios[order - 1] + growth)
    extrapolated = last + (degree - order) * (last - first) / (order - middle)
    by_slope = (w.log2_tolerance - extrapolated) / degree - 0.55 - 2.6 / order
    return min(by_slope, by_root + 1) if by_slope > by_root else by_root
