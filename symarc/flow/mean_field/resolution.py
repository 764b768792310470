"""The bound on what happens between interpolation nodes during one Taylor step.

Nodes can all miss a narrow feature of exp, sin, cos or 1/x. So each such operation gets a bound on
its interpolation error from the range of its argument over the panel and the step. The last
Chebyshev coefficients of each result cover the rest, and both propagate to the rates.
"""

import math

from symarc.flow.taylor.bounds import propagate_errors
from symarc.flow.taylor.workspace import (
    CIRCULAR,
    COEFFICIENT,
    CONSTANT,
    DERIVATIVE,
    EXPONENTIAL,
    LINEAR,
    RECIPROCAL,
    TOTAL,
    VARIABLE,
    Node,
    Variable,
    Workspace,
    fill_row,
    get_width,
)
from symarc.numeric.compiled.compiler import compiled, compiled_reduction, shift_pointer
from symarc.numeric.compiled.magnitudes import bound_exp2, get_larger
from symarc.numeric.compiled.memory import Floats, Struct

NODES_PER_PANEL = 24
LEBESGUE_CONSTANT = 3.0  # bounds an interpolant by its values at the nodes

_LAST = NODES_PER_PANEL - 1
_LOG2_E = 1 / math.log(2)
_TAYLOR_FACTOR = 4 / math.factorial(NODES_PER_PANEL) / 2.0**NODES_PER_PANEL


class Panels(Struct):
    """The first count·NODES_PER_PANEL points are Chebyshev nodes. Later points are exact."""

    count: int
    tolerance: float
    positions: Floats  # of the nodes in [0, 1]
    tail_weights: Floats  # two rows that give the last two Chebyshev coefficients
    excess: Floats  # the result: each panel's error over its tolerance
    deviations: Floats  # scratch space


@compiled
def check_panels(w: Workspace, panels: Panels, length: float) -> bool:
    """Fill panels.excess, and add the interpolation errors to the variables' local errors."""
    for index in range(w.node_count):
        node = w.nodes[index]
        if node.operation == VARIABLE:
            fill_row(node.error, get_width(w, node), 0.0)
        elif node.operation not in (LINEAR, CONSTANT):
            fill_row(node.truncation, get_width(w, node), 0.0)
            if node.is_pointwise and node.operation != DERIVATIVE:
                _bound_operation(w, panels, node)
    propagate_errors(w, True, False, False)
    fill_row(panels.excess, panels.count, 0.0)
    for index in range(w.rate_node_count):
        if w.nodes[index].operation == TOTAL:
            _check_quadrature(w, panels, w.nodes[index].left)
    for index in range(2):
        _check_variable(w, panels, w.variables[index], length)
    return w.find_max_log2(panels.excess, panels.count) <= 0


@compiled
def _bound_operation(w: Workspace, panels: Panels, node: Node) -> None:
    end, operation = w.variables[0].scratch, node.operation
    w.sum_coefficients(end, node, node.degree)
    for panel in range(panels.count):
        first = panel * NODES_PER_PANEL
        tail = _measure_tail(panels, shift_pointer(w.get_row(end, 0), first))
        tail = max(tail, _measure_tail(panels, shift_pointer(w.get_row(node, 0), first)))
        error = 2 * max(tail - 2 * _find_panel_maximum(node.error, first), 0.0)  # less the noise
        if operation in (EXPONENTIAL, CIRCULAR, RECIPROCAL):
            error += _bound_hidden_feature(w, panels, node, first)
        fill_row(shift_pointer(node.truncation, first), NODES_PER_PANEL, error)
        if operation != COEFFICIENT:
            size = _find_panel_maximum(node.size, first)
            fill_row(shift_pointer(node.size, first), NODES_PER_PANEL, size)


@compiled
def _bound_hidden_feature(w: Workspace, panels: Panels, node: Node, first: int) -> float:
    """Bound the error of interpolating the node's function over the range of its argument."""
    deviations, positions, last = panels.deviations, panels.positions, first + _LAST
    fill_row(deviations, NODES_PER_PANEL, 0.0)
    half_range, centre, low, high = 0.0, 0.0, math.inf, -math.inf
    for k in range(w.order + 1):  # each coefficient is a chord, plus a deviation from it
        is_scaled = k > 0 and node.operation != RECIPROCAL
        row = shift_pointer(w.get_row(node.derivative if is_scaled else node.left, k), first)
        start, slope, weight = row[0], row[_LAST] - row[0], 1 / k if is_scaled else 1.0
        half_range += weight * abs(slope) / 2
        centre += weight * (start + slope / 2)  # partial sums enclose it over the whole step
        low, high = min(low, centre), max(high, centre)
        for p in range(NODES_PER_PANEL):
            deviations[p] += weight * abs(row[p] - start - slope * positions[p])
    bulge = LEBESGUE_CONSTANT * _find_panel_maximum(deviations, 0)
    radius = half_range + bulge
    if node.operation == RECIPROCAL:
        ratio = radius / max((1 / node.size[first] + 1 / node.size[last]) / 2, low, -high)
        rate = ratio / (1 + math.sqrt(1 - ratio * ratio))
        error = 8 * rate**NODES_PER_PANEL * max(node.size[first], node.size[last]) / (1 - ratio)
        return error if ratio < 1 else math.inf
    error = min(_TAYLOR_FACTOR * radius**NODES_PER_PANEL, 1 + LEBESGUE_CONSTANT)
    if node.operation == CIRCULAR:
        return error
    argument = w.get_row(node.left, 0)
    top = max(argument[first] + node.rise[first], argument[last] + node.rise[last]) + bulge
    return error * bound_exp2(top * _LOG2_E)


@compiled
def _check_quadrature(w: Workspace, panels: Panels, summand: Node) -> None:
    weights, scale = w.multiplicity, 1e-300
    for p in range(w.point_count):
        scale += weights[p] * summand.size[p]
    for panel in range(panels.count):
        error = 0.0
        for p in range(panel * NODES_PER_PANEL, (panel + 1) * NODES_PER_PANEL):
            error += weights[p] * summand.error[p]
        _record_excess(panels, panel, error / scale)


@compiled
def _check_variable(w: Workspace, panels: Panels, variable: Variable, length: float) -> None:
    """Errors in f are measured against its smallest size on the panel, or its smallest change."""
    start, end = w.get_row(variable.node, 0), w.get_row(variable.end, 0)
    shift = w.variables[w.variable_count - 1] if variable.is_offset else variable
    offset = w.get_row(shift.end, 0)[0] if variable.is_offset else 0.0
    motion = offset - w.get_row(shift.node, 0)[0] if variable.is_offset else 0.0
    for panel in range(panels.count):
        first = panel * NODES_PER_PANEL
        low, high, slowest, fastest = math.inf, -math.inf, math.inf, -math.inf
        for p in range(first, first + NODES_PER_PANEL):
            change = end[p] - start[p] + motion
            low, high = min(low, end[p]), max(high, end[p])
            slowest, fastest = min(slowest, change), max(fastest, change)
        error = length * _find_panel_maximum(variable.rate.error, first)
        for p in range(first, first + NODES_PER_PANEL):
            variable.local_error[p] += error * variable.error_mask[p]
        if not variable.is_logarithm:
            scale = max(low + offset, -high - offset, slowest, -fastest, 0.0)
            error = (error + 2.0**-52 * max(-low, high)) / scale
            if variable.is_offset:
                error = max(error, length * variable.rate.error[first] / (1 + max(low, -high, 0.0)))
        _record_excess(panels, panel, error)


@compiled
def _record_excess(panels: Panels, panel: int, error: float) -> None:
    excess = error / panels.tolerance if error < math.inf else math.inf
    panels.excess[panel] = max(panels.excess[panel], excess)


@compiled_reduction
def _measure_tail(panels: Panels, values: Floats) -> float:
    weights, even, odd = panels.tail_weights, 0.0, 0.0
    for p in range(NODES_PER_PANEL):
        even += weights[p] * values[p]
        odd += weights[NODES_PER_PANEL + p] * values[p]
    return abs(even) + abs(odd)


@compiled
def _find_panel_maximum(row: Floats, first: int) -> float:
    largest = 0.0
    for p in range(first, first + NODES_PER_PANEL):
        largest = get_larger(largest, row[p] if row[p] < math.inf else math.inf)
    return largest
