"""Sums of products over rows of float64: convolutions, dot products and matrices."""

from symarc.flow.taylor.workspace import Node
from symarc.numeric.compiled.compiler import (
    as_float_pointer,
    bits_to_float,
    compiled,
    compiled_inline,
    compiled_reduction,
    float_to_bits,
    minimise_code_size,
    shift_pointer,
)
from symarc.numeric.compiled.memory import Floats
from symarc.numeric.compiled.vectors import (
    LANE_COUNT,
    Vector,
    broadcast_vector,
    count_vectors,
    load_vector,
    store_vector,
)

type Rows = tuple[Floats, int]  # the first row, and the distance to the next

_CHUNK = 1024  # so many partial sums stay in the first-level cache


@compiled
def sum_products(target: Floats, width: int, x: Rows, y: Rows, count: int, factor: Vector) -> None:
    """Set `target` to `factor` times the sum of x[j]·y[j] for j < `count`."""
    minimise_code_size()
    for index in range(count_vectors(width)):
        p, total = index * LANE_COUNT, broadcast_vector(0.0)
        for j in range(count):
            total = total + _load_entry(x, j, p) * _load_entry(y, j, p)
        store_vector(target, p, total * factor)


@compiled
def start_group(
    target: Floats, stride: int, width: int, x: Rows, y: Rows, count: int, factor: Vector
) -> None:
    """Do as `sum_products`, and sum the products of the same rows for the next three orders.

    Those partial sums go into the rows after `target`, so orders must be computed in sequence.
    """
    minimise_code_size()
    for index in range(count_vectors(width)):
        p = index * LANE_COUNT
        total = sum_1 = sum_2 = sum_3 = y_1 = y_2 = y_3 = broadcast_vector(0.0)
        for j in range(count):
            x_0, y_0 = _load_entry(x, j, p), _load_entry(y, j, p)
            total, sum_1 = total + x_0 * y_0, sum_1 + x_0 * y_1
            sum_2, sum_3 = sum_2 + x_0 * y_2, sum_3 + x_0 * y_3
            y_1, y_2, y_3 = y_0, y_1, y_2
        store_vector(target, p, total * factor)
        store_vector(target, p + stride, sum_1)
        store_vector(target, p + 2 * stride, sum_2)
        store_vector(target, p + 3 * stride, sum_3)


@compiled_inline
def complete_order(
    target: Floats, width: int, x: Rows, y: Rows, count: int, factor: Vector, position: int
) -> None:
    """Add the `position` products at each end of the sum, which `start_group` did not have."""
    for index in range(count_vectors(width)):
        p = index * LANE_COUNT
        head, tail = load_vector(target, p), broadcast_vector(0.0)
        for j in range(position):
            head = head + _load_entry(x, j, p) * _load_entry(y, j, p)
            tail = tail + _load_entry(x, count - 1 - j, p) * _load_entry(y, count - 1 - j, p)
        store_vector(target, p, (head + tail) * factor)


@compiled_inline
def _load_entry(rows: Rows, j: int, p: int) -> Vector:
    return load_vector(shift_pointer(rows[0], j * rows[1]), p)


@compiled_reduction
def compute_dot_product(x: Floats, y: Floats, count: int) -> float:
    """Sum in chunks, so that the rounding error hardly grows with `count`."""
    total = 0.0
    for start in range(0, count, _CHUNK):
        partial = 0.0
        for p in range(start, min(start + _CHUNK, count)):
            partial += x[p] * y[p]
        total += partial
    return total


@compiled_reduction
def multiply_matrix(out: Floats, matrix: Node, x: Floats, n: int, mask: int) -> None:
    """Four rows at a time share each load of x. Of a symmetric matrix, it reads one triangle.

    `mask` selects the bits of each entry. Past row n, the last row repeats with the weight 0.
    """
    entries, is_symmetric, last = as_float_pointer(matrix.series), matrix.parameter, n - 1
    for i in range(0, n, 4):
        starts = i * n, min(i + 1, last) * n, min(i + 2, last) * n, min(i + 3, last) * n
        a_weight, b_weight = x[i], x[i + 1] if i + 1 < n else 0.0
        c_weight, d_weight = x[i + 2] if i + 2 < n else 0.0, x[i + 3] if i + 3 < n else 0.0
        a_sum = b_sum = c_sum = d_sum = 0.0
        for j in range(i if is_symmetric else 0):
            (a, b, c, d), value = _read_column(entries, starts, j, mask), x[j]
            a_sum, b_sum = a_sum + a * value, b_sum + b * value
            c_sum, d_sum = c_sum + c * value, d_sum + d * value
            out[j] += a * a_weight + b * b_weight + c * c_weight + d * d_weight
        for j in range(i if is_symmetric else 0, min(i + 4, n) if is_symmetric else n):
            (a, b, c, d), value = _read_column(entries, starts, j, mask), x[j]
            a_sum, b_sum = a_sum + a * value, b_sum + b * value
            c_sum, d_sum = c_sum + c * value, d_sum + d * value
        out[i], out[i + 1], out[i + 2], out[i + 3] = a_sum, b_sum, c_sum, d_sum


@compiled
def _read_column(
    entries: Floats, starts: tuple[int, int, int, int], j: int, mask: int
) -> tuple[float, float, float, float]:
    return (
        bits_to_float(float_to_bits(entries[starts[0] + j]) & mask),
        bits_to_float(float_to_bits(entries[starts[1] + j]) & mask),
        bits_to_float(float_to_bits(entries[starts[2] + j]) & mask),
        bits_to_float(float_to_bits(entries[starts[3] + j]) & mask),
    )
