"""Bounds on what each operation's polynomial leaves out, over the whole step.

Each bound follows from the residual of the equation that defines the operation, at a cost that is
linear in the order. docs/accuracy.md derives them. A truncation bound is for s = 1, and its
integral over the step is at most 1/(order + 2) of it.
"""

import math

from symarc.flow.taylor.workspace import (
    ANCHOR,
    ANTIDERIVATIVE,
    APPLY,
    CIRCULAR,
    COEFFICIENT,
    DERIVATIVE,
    EXPONENTIAL,
    LAGRANGE,
    LINEAR,
    LOG,
    MAXIMUM,
    MULTIPLY,
    POLYGAMMA,
    RECIPROCAL,
    SELECT,
    TOTAL,
    VARIABLE,
    Node,
    Workspace,
    fill_row,
    get_width,
)
from symarc.numeric.compiled.compiler import compiled, compiled_reduction
from symarc.numeric.compiled.magnitudes import Magnitude, get_smaller
from symarc.numeric.compiled.memory import Magnitudes


@compiled
def bound_own_errors(w: Workspace) -> None:
    """Fill the rows `size`, `truncation` and `rounding` of every node, and each variable's `end`.

    The points are processed in blocks, whose series stay in the cache between their passes.
    """
    point_count, block_size = w.point_count, w.get_block_size()
    for start in range(0, point_count, block_size):
        w.point_count = min(block_size, point_count - start)
        w.shift_points(start)
        _bound_block(w)
        w.shift_points(-start)
    w.point_count, epsilon = point_count, w.make_power_of_two(w.log2_epsilon)
    for index in range(w.node_count):
        node = w.nodes[index]
        if node.operation == TOTAL:
            node.rounding[0] = epsilon * _sum_magnitudes(w, node.left.size)


@compiled
def _bound_block(w: Workspace) -> None:
    """Bound the operations that do not sum over the points."""
    for index in range(w.variable_count):
        variable = w.variables[index]
        w.measure_size(variable.node)
        w.sum_coefficients(variable.end, variable.node, w.order + 1)
    epsilon = w.make_power_of_two(w.log2_epsilon)
    for index in range(w.node_count):
        node = w.nodes[index]
        operation, width, rounding = node.operation, get_width(w, node), node.rounding
        if node.is_stored and operation != VARIABLE:
            w.measure_size(node)
        if node.right.index > index:  # a sine needs the size of its cosine
            w.measure_size(node.right)
        if operation == LINEAR:
            _bound_linear(w, node, w.make_power_of_two(w.log2_epsilon - 1))
        elif operation == VARIABLE:  # operations do not read the last coefficient
            last, truncation = w.get_row(node, w.order + 1), node.truncation
            for p in range(width):
                truncation[p] = w.read_magnitude(last, p)
        elif operation in (MULTIPLY, RECIPROCAL):
            _bound_product(w, node, epsilon)
        elif EXPONENTIAL <= operation <= ANTIDERIVATIVE:
            _bound_composition(w, node, epsilon)
        elif operation == COEFFICIENT:  # only loggamma and digamma have roots
            offset = w.to_magnitude(1.0 if node.derivative_order + node.parameter <= 0 else 0.0)
            for p in range(width):
                rounding[p] = epsilon * (node.size[p] + offset) + w.get_underflow()
        elif operation in (ANCHOR, MAXIMUM, SELECT):
            for p in range(width):
                rounding[p] = epsilon * node.size[p]


@compiled
def _bound_linear[R](w: Workspace[R], node: Node, epsilon: Magnitude) -> None:
    a, b, rounding, size = node.left.size, node.right.size, node.rounding, node.size
    a_weight, b_weight = node.left_weight.size[0], node.right_weight.size[0]
    scalar = node.scalar_weight.size[0] * node.scalar.size[0]
    a_error = node.left_weight.rounding[0] + epsilon * a_weight
    b_error = node.right_weight.rounding[0] + epsilon * b_weight
    scalar_error = node.scalar_weight.rounding[0] * node.scalar.size[0] + epsilon * scalar
    for p in range(get_width(w, node)):
        rounding[p] = a_error * a[p] + b_error * b[p] + scalar_error
    if not node.is_stored:
        for p in range(get_width(w, node)):
            size[p] = a_weight * a[p] + b_weight * b[p] + scalar


@compiled
def _bound_product[R](w: Workspace[R], node: Node, epsilon: Magnitude) -> None:
    """For a RECIPROCAL, the bounds are on the residual 1 - left·node, times the node's size."""
    other = node.right if node.operation == MULTIPLY else node
    w.bound_dropped_terms(node, node.left, other)
    a, b, rounding, truncation = node.left.size, other.size, node.rounding, node.truncation
    underflow = w.get_underflow()
    for p in range(get_width(w, node)):
        rounding[p] = epsilon * a[p] * b[p] + get_smaller(get_smaller(a[p], b[p]), underflow)
    if node.operation == RECIPROCAL:
        for p in range(get_width(w, node)):
            truncation[p] = truncation[p] * b[p]
            rounding[p] = (rounding[p] + epsilon * a[p] * b[p] * a[p] * b[p]) * b[p]


@compiled
def _bound_composition[R](w: Workspace[R], node: Node, epsilon: Magnitude) -> None:
    """Bound the integral of the residual node′ - left′·right, and the error at s = 0."""
    w.bound_dropped_terms(node, node.derivative, node.right)
    width, truncation, rounding, size = (
        get_width(w, node),
        node.truncation,
        node.rounding,
        node.size,
    )
    variation, argument, slope = node.derivative.size, node.left.size, node.right.size
    integral = w.to_magnitude(1 / (node.degree + 1))
    argument_epsilon = w.make_power_of_two(w.log2_argument_epsilon)
    offset = w.to_magnitude(1.0 if node.function in (LOG, POLYGAMMA) else 0.0)
    for p in range(width):
        truncation[p] = truncation[p] * integral
        change = epsilon * variation[p] + argument_epsilon * argument[p]
        rounding[p] = change * slope[p] + epsilon * (size[p] + offset)
    if node.operation != EXPONENTIAL:
        return
    growth, upper = w.first_row, w.second_row
    w.bound_partial_sums(node.rise, node.derivative, 1.0)
    w.bound_exp(growth, w.zero, node.rise, width)
    w.bound_exp(upper, node.left, node.rise, width)
    zero, underflow, uniform = w.to_magnitude(0.0), w.get_underflow(), w.to_magnitude(w.order + 2.0)
    for p in range(width):
        # An exponential that is negligible throughout the step need not converge.
        residual, total = truncation[p] * growth[p], (upper[p] + size[p]) * uniform
        converges = (zero < size[p]) & (residual <= total)
        truncation[p] = residual if converges else total
        rounding[p] = rounding[p] * growth[p] + underflow if converges else underflow


@compiled
def propagate_errors[R](w: Workspace[R], truncates: bool, rounds: bool, couples: bool) -> None:
    """Fill each node's row `error`, given those of the variables.

    `truncates` and `rounds` select the nodes' own errors. Without `couples`, no error passes
    from one point to another.
    """
    zero = w.to_magnitude(0.0)
    for index in range(w.node_count):
        node = w.nodes[index]
        operation, width, error = node.operation, get_width(w, node), node.error
        if operation in (VARIABLE, DERIVATIVE):  # a function reads the error of its argument
            continue
        truncation = node.truncation if truncates else w.zero.size
        rounding = node.rounding if rounds else w.zero.size
        a, b = node.left.error, node.right.error
        if operation == LINEAR:
            a_weight = node.left_weight.size[0] + node.left_weight.rounding[0]
            b_weight = node.right_weight.size[0] + node.right_weight.rounding[0]
            scalar_weight = node.scalar_weight.size[0] + node.scalar_weight.rounding[0]
            scalar = scalar_weight * node.scalar.error[0]
            for p in range(width):
                error[p] = rounding[p] + a_weight * a[p] + b_weight * b[p] + scalar
            continue
        if operation == APPLY:
            _propagate_matrix_product(w, node, rounds)
        elif operation == TOTAL:
            error[0] = _sum_magnitudes(w, a) if couples else zero
        elif operation == ANCHOR:
            error[0] = a[w.anchor] if couples else zero
        elif operation in (MAXIMUM, SELECT):
            for p in range(width):
                error[p] = b[p] if node.selection[p] < 0 else a[p]
        elif MULTIPLY <= operation <= ANTIDERIVATIVE or operation == LAGRANGE:
            _propagate_nonlinear(w, node, truncates, rounds)
        else:  # no output depends on the value of a REDUCE_MAX or an INITIAL, so they are exact
            fill_row(error, width, zero)
        if operation != RECIPROCAL:
            for p in range(width):
                error[p] = error[p] + truncation[p] + rounding[p]


@compiled
def _propagate_matrix_product[R](w: Workspace[R], node: Node, rounds: bool) -> None:
    """Its own rounding counts as an error of the operand, which saves a pass over the matrix."""
    growth = w.to_magnitude(max(math.sqrt(w.point_count) / 8, 1.0))  # of a sequential sum
    epsilon = w.make_power_of_two(w.log2_epsilon) * growth
    total, error, size = w.first_row, node.left.error, node.left.size if rounds else w.zero.size
    for p in range(w.point_count):
        total[p] = error[p] + epsilon * size[p]
    w.bound_matrix_product(node.error, node.right, total)


@compiled
def _propagate_nonlinear[R](w: Workspace[R], node: Node, truncates: bool, rounds: bool) -> None:
    operation, width, error, size = node.operation, get_width(w, node), node.error, node.size
    a, b, a_size, b_size = node.left.error, node.right.error, node.left.size, node.right.size
    one, variation = w.to_magnitude(1.0), node.derivative.size
    source = node.right if operation == CIRCULAR else node
    truncation = source.truncation if truncates else w.zero.size
    rounding = source.rounding if rounds else w.zero.size
    if operation == MULTIPLY:
        for p in range(width):
            error[p] = a[p] * (b_size[p] + b[p]) + a_size[p] * b[p]
    elif operation == EXPONENTIAL:
        increase, rise = w.first_row, node.rise
        for p in range(width):
            increase[p] = rise[p] + a[p]
        w.bound_exp(error, node.left, increase, width)
        for p in range(width):
            error[p] = error[p] * get_smaller(one, a[p])
    elif operation == RECIPROCAL:
        for p in range(width):
            first_order = truncation[p] + rounding[p] + size[p] * a[p] * size[p]
            error[p] = first_order * _sum_geometric_series(w, first_order / size[p])
    elif operation == CIRCULAR:  # the pair rotates, which moves a part of each error to the other
        for p in range(width):
            error[p] = a[p] + get_smaller(one, variation[p]) * (truncation[p] + rounding[p])
    elif operation == ANTIDERIVATIVE:
        for p in range(width):
            error[p] = variation[p] * b[p] + (b_size[p] + b[p]) * a[p]
    elif operation == LAGRANGE:  # |polygamma(m, θx)| ≤ |polygamma(m, x)|/θ**(m + 1) for θ ≤ 1
        power = node.derivative_order + node.parameter + 1
        for p in range(width):
            gain = _sum_geometric_series(w, (b_size[p] + b[p]) * (variation[p] + a[p]))
            growth = w.make_power_of_two(power * math.log2(w.to_float(gain)) + 1)
            error[p] = (size[p] + w.get_underflow()) * growth if truncates else w.zero.size[0]
    else:
        fill_row(error, width, w.zero.size[0])


@compiled
def _sum_geometric_series[R](w: Workspace[R], ratio: Magnitude) -> Magnitude:
    """Bound 1/(1 - ratio). The result is infinite from ratio = 1/2 on."""
    one = w.to_magnitude(1.0)
    return one + ratio + ratio if ratio + ratio < one else w.to_magnitude(math.inf)


@compiled_reduction
def _sum_magnitudes[R](w: Workspace[R], row: Magnitudes) -> Magnitude:
    total, multiplicity = w.to_magnitude(0.0), w.multiplicity
    for p in range(w.point_count):
        total = total + multiplicity[p] * row[p]
    return total


@compiled
def copy_row(out: Magnitudes, row: Magnitudes, width: int) -> None:
    for p in range(width):
        out[p] = row[p]
