"""The Taylor kernel's operations in float64. They run across points, in SIMD vectors.

Rows are padded to whole vectors. The padding holds arbitrary values, which no reduction reads.
"""

import math

from symarc.flow.mean_field.resolution import NODES_PER_PANEL, Panels, check_panels
from symarc.flow.taylor.float_polygamma import compute_polygamma_coefficients
from symarc.flow.taylor.float_products import (
    complete_order,
    compute_dot_product,
    multiply_matrix,
    start_group,
    sum_products,
)
from symarc.flow.taylor.workspace import (
    ATAN,
    COS,
    ERF,
    EXP,
    INVERSE,
    LOG,
    SIN,
    TOTAL,
    Node,
    Workspace,
    get_width,
)
from symarc.numeric.compiled.compiler import (
    as_float_pointer,
    bits_to_float,
    compiled,
    compiled_inline,
    float_to_bits,
    minimise_code_size,
    shift_pointer,
)
from symarc.numeric.compiled.exponential import UNDERFLOW, compute_exp
from symarc.numeric.compiled.logarithm import compute_log
from symarc.numeric.compiled.magnitudes import bound_exp2
from symarc.numeric.compiled.memory import Floats, Magnitudes
from symarc.numeric.compiled.vectors import (
    LANE_COUNT,
    broadcast_vector,
    count_vectors,
    load_vector,
    select_larger,
    store_vector,
)

_BLOCK_SIZE = 1024  # two series of so many points fit in the second-level cache
_FUSED_BLOCK_SIZE = 256
_GROUP_SIZE = 4  # orders of a convolution that share one pass over its operands
_PARTIAL_SUM_SLACK = 1e-9
_SIGN_MASK = (1 << 63) - 1
_ALL_BITS = -1
_LOG2_E = 1 / math.log(2)


class FloatWorkspace(Workspace):
    weights: Floats  # of the points in a total
    panels: Panels

    def get_row(self, a: Node, k: int) -> Floats:
        if k > a.degree:
            return as_float_pointer(self.zero.series)
        return as_float_pointer(
            shift_pointer(a.series, (k if a.is_stored else min(k, 1)) * a.stride)
        )

    def combine(
        self,
        out: Node,
        k: int,
        a_weight: Node,
        a: Node,
        i: int,
        b_weight: Node,
        b: Node,
        j: int,
        c_weight: Node,
        c: Node,
    ) -> None:
        if k > 0 and out.is_fused:
            return
        _combine_rows(
            self.get_row(out, k),
            get_width(self, out),
            1.0,
            _get_number(a_weight),
            self.get_row(a, i),
            _get_number(b_weight),
            self.get_row(b, j),
            _get_number(c_weight) * self.get_row(c, k)[0],
            b.index != self.zero.index,
        )

    def convolve(self, out: Node, k: int, a: Node, b: Node, first: int, divisor: int) -> None:
        first, last, width = max(first, k - b.degree), min(k, a.degree), get_width(self, out)
        target, factor = self.get_row(out, k), broadcast_vector(1 / divisor)
        x, y = (self.get_row(a, first), a.stride), (self.get_row(b, k - first), -b.stride)
        count, position = last - first + 1, k % _GROUP_SIZE
        group_end = k - position + _GROUP_SIZE - 1
        if first > 1 or k < _GROUP_SIZE or group_end > min(out.degree, a.degree, b.degree):
            sum_products(target, width, x, y, count, factor)
        elif position == 0:
            start_group(target, out.stride, width, x, y, count, factor)
        elif position == 1:
            complete_order(target, width, x, y, count, factor, 1)
        elif position == 2:
            complete_order(target, width, x, y, count, factor, 2)
        else:
            complete_order(target, width, x, y, count, factor, 3)

    def scale(self, out: Node, k: int, a: Node, i: int, factor: float, divisor: int) -> None:
        target, width, ratio = self.get_row(out, k), get_width(self, out), factor / divisor
        if i > 0 and a.is_fused:
            for start in range(0, width, _FUSED_BLOCK_SIZE):
                count = min(_FUSED_BLOCK_SIZE, width - start)
                _compute_fused(self, shift_pointer(target, start), a, i, start, count, ratio)
            return
        source, ratios = self.get_row(a, i), broadcast_vector(ratio)
        for index in range(count_vectors(width)):
            p = index * LANE_COUNT
            store_vector(target, p, ratios * load_vector(source, p))

    def sum_points(self, out: Node, k: int) -> None:
        target, vector, n = self.get_row(out, k), self.get_row(out.left, k), self.point_count
        if out.operation == TOTAL:
            target[0] = compute_dot_product(self.weights, vector, n)
        else:
            multiply_matrix(target, out.right, vector, n, _ALL_BITS)

    def gather(self, out: Node, k: int) -> None:
        target, left, right = (
            self.get_row(out, k),
            self.get_row(out.left, k),
            self.get_row(out.right, k),
        )
        selection = out.selection
        if k > 0 and out.left.is_fused:  # `out` is a scalar
            lane = selection[0] % LANE_COUNT
            _compute_fused(self, left, out.left, k, selection[0] - lane, LANE_COUNT, 1.0)
            target[0] = left[lane]
            return
        left = left if out.is_pointwise else shift_pointer(left, max(selection[0], 0))
        for p in range(get_width(self, out)):
            left_value, right_value = left[p], right[p]  # unconditional loads vectorise
            target[p] = right_value if selection[p] < 0 else left_value

    def evaluate_function(self, out: Node) -> None:
        target, x, function = self.get_row(out, 0), self.get_row(out.left, 0), out.function
        width = get_width(self, out)
        if function == EXP:
            for p in range(width):
                target[p] = compute_exp(x[p])
        elif function == INVERSE:
            for p in range(width):
                target[p] = 1 / x[p]
        elif function == LOG:
            for p in range(width):
                target[p] = compute_log(x[p])
        elif function <= ERF:
            for p in range(width):
                target[p] = _call_library(function, x[p])
        else:
            compute_polygamma_coefficients(target, x, width, out.derivative_order, out.parameter)

    def sum_coefficients(self, out: Node, a: Node, degree: int) -> None:
        _sum_rows(self, self.get_row(out, 0), a, degree, False)

    def assign(self, out: Node, factors: Floats, magnitudes: Magnitudes) -> None:
        target = self.get_row(out, 0)
        for p in range(get_width(self, out)):
            target[p] = factors[p] * magnitudes[p]

    def read_value(self, row: Floats, point: int) -> float:
        return row[point]

    def read_magnitude(self, row: Floats, point: int) -> float:
        return abs(row[point])

    def measure_size(self, a: Node) -> None:
        _sum_rows(self, a.size, a, a.degree, True)

    def bound_dropped_terms(self, out: Node, a: Node, b: Node) -> None:
        minimise_code_size()
        a_degree, b_degree = min(a.degree, self.order), min(b.degree, self.order)
        first = out.degree + 1 - b_degree
        x, y = self.get_row(a, first), self.get_row(b, b_degree)
        count, a_stride, b_stride = a_degree + 1 - first, a.stride, b.stride
        for index in range(count_vectors(get_width(self, out))):
            p = index * LANE_COUNT
            total = suffix = broadcast_vector(0.0)
            for j in range(count):
                if j <= b_degree:
                    suffix = suffix + abs(load_vector(y, p - j * b_stride))
                total = total + abs(load_vector(x, p + j * a_stride)) * suffix
            store_vector(out.truncation, p, total)

    def bound_partial_sums(self, out: Magnitudes, a: Node, sign: float) -> None:
        minimise_code_size()
        series, stride, size, count = self.get_row(a, 0), a.stride, a.size, a.degree + 1
        slack, factor = broadcast_vector(_PARTIAL_SUM_SLACK), broadcast_vector(sign)
        for index in range(count_vectors(get_width(self, a))):
            p = index * LANE_COUNT
            total, largest = slack * load_vector(size, p), broadcast_vector(0.0)
            for k in range(count):
                total = total + factor * load_vector(series, p + k * stride)
                largest = select_larger(largest, total)
            store_vector(out, p, largest)

    def bound_matrix_product(self, out: Magnitudes, matrix: Node, vector: Magnitudes) -> None:
        multiply_matrix(out, matrix, vector, self.point_count, _SIGN_MASK)

    def bound_exp(self, out: Magnitudes, a: Node, increase: Magnitudes, width: int) -> None:
        start = self.get_row(a, 0)
        for p in range(width):
            exponent = (start[p] + increase[p]) * _LOG2_E
            out[p] = 0.0 if exponent < -1022 else bound_exp2(exponent)  # `get_underflow` covers it

    def find_max_log2(self, row: Floats, width: int) -> float:
        largest = 0
        for p in range(width):  # as integers, NaN is above infinity and the loop vectorises
            largest = max(largest, float_to_bits(row[p]) & _SIGN_MASK)
        value = bits_to_float(largest)
        return math.log2(value) if value < math.inf else math.inf

    def to_magnitude(self, value: float) -> float:
        return value

    def to_float(self, magnitude: float) -> float:
        return magnitude

    def make_power_of_two(self, exponent: float) -> float:
        return 2.0**exponent

    def get_underflow(self) -> float:
        return UNDERFLOW

    def get_max_growth(self) -> float:
        return 4.0

    def get_block_size(self) -> int:
        return _BLOCK_SIZE

    def shift_points(self, offset: int) -> None:
        if offset == 0:
            return
        for index in range(self.node_count):
            node = self.nodes[index]
            if node.is_pointwise:
                node.series = shift_pointer(node.series, offset)
                node.size = shift_pointer(node.size, offset)
                node.rise = shift_pointer(node.rise, offset)
                node.truncation = shift_pointer(node.truncation, offset)
                node.rounding = shift_pointer(node.rounding, offset)
        for index in range(self.variable_count):
            end = self.variables[index].end
            if end.is_pointwise:
                end.series = shift_pointer(end.series, offset)

    def get_group_leader(self, point: int) -> int:
        is_node = point < self.panels.count * NODES_PER_PANEL
        return point - point % NODES_PER_PANEL if is_node else point

    def is_resolved(self, step_size: float) -> bool:
        return self.panels.count == 0 or check_panels(self, self.panels, step_size)


@compiled
def _get_number(node: Node) -> float:
    return as_float_pointer(node.series)[0]


@compiled_inline
def _combine_rows(
    target: Floats,
    count: int,
    factor: float,
    x_weight: float,
    x: Floats,
    y_weight: float,
    y: Floats,
    offset: float,
    has_y: bool,
) -> None:
    """Set `count` entries of `target` to factor·(x_weight·x + y_weight·y + offset)."""
    alpha, beta = broadcast_vector(x_weight), broadcast_vector(y_weight)
    ratio, shift = broadcast_vector(factor), broadcast_vector(offset)
    for index in range(count_vectors(count)):
        p = index * LANE_COUNT
        rest = beta * load_vector(y, p) + shift if has_y else shift
        store_vector(target, p, ratio * (alpha * load_vector(x, p) + rest))


@compiled
def _compute_fused(
    w: FloatWorkspace, target: Floats, node: Node, k: int, start: int, count: int, factor: float
) -> None:
    """Set `target` to factor·node[k] at `count` points from `start`.

    Each fused operand is written to the beginning of its own row, which stays in the cache.
    """
    link = node
    while link.left.is_fused:
        link = link.left
    source = shift_pointer(w.get_row(link.left, k), start)
    while True:
        is_last = link.index == node.index
        row = target if is_last else w.get_row(link, k)
        _combine_rows(
            row,
            count,
            factor if is_last else 1.0,
            _get_number(link.left_weight),
            source,
            _get_number(link.right_weight),
            shift_pointer(w.get_row(link.right, k), start),
            _get_number(link.scalar_weight) * w.get_row(link.scalar, k)[0],
            link.right.index != w.zero.index,
        )
        if is_last:
            return
        source, link = row, link.consumer


@compiled_inline
def _sum_rows(w: FloatWorkspace, target: Floats, a: Node, degree: int, is_absolute: bool) -> None:
    """Add the rows from `degree` down, four at a time: the prefetcher cannot follow them all."""
    previous = zero = w.get_row(w.zero, 0)
    for k in range(degree, -1, -4):
        first, second = w.get_row(a, k), w.get_row(a, k - 1) if k > 0 else zero
        third = w.get_row(a, k - 2) if k > 1 else zero
        fourth = w.get_row(a, k - 3) if k > 2 else zero
        for index in range(count_vectors(get_width(w, a))):
            p = index * LANE_COUNT
            total = load_vector(previous, p)
            for row in first, second, third, fourth:
                total = total + (abs(load_vector(row, p)) if is_absolute else load_vector(row, p))
            store_vector(target, p, total)
        previous = target


@compiled
def _call_library(function: int, x: float) -> float:
    if function == SIN:
        return math.sin(x)
    if function == COS:
        return math.cos(x)
    return math.atan(x) if function == ATAN else math.erf(x)
