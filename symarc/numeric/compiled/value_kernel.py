"""The kernel that evaluates a program at many points, with a bound on each value's error.

Points pass through all operations in chunks that stay in the cache. A pass ends where a reduction
over all points is needed. A subclass of `Schedule` supplies the arithmetic.
"""

import math
import sys
from collections.abc import Sequence

from symarc.numeric.compiled import double_double
from symarc.numeric.compiled.compiler import compiled, compiled_inline, entry_point
from symarc.numeric.compiled.double_double import DoubleDouble, add_exactly
from symarc.numeric.compiled.memory import Floats, Struct, compiled_method
from symarc.numeric.compiled.value_tables import Table
from symarc.numeric.digits import FLOAT_TOLERANCE

type Rows = tuple[Floats, Floats, Floats]

# The arithmetic implements the operations up to TOTAL.
INPUT, SCALE, LINEAR, MULTIPLY, INVERT, SQRT, EXP, LOG, SIN, COS, TABULATED = range(11)
LOAD, APPLY, DOT, TOTAL = range(11, 15)
REDUCE_MAX, MAXIMUM, RAMPS, JUMP, MASK, CONSTANT, OUTPUT = range(15, 22)

_TOLERANCE = 0.99 * FLOAT_TOLERANCE  # the rest covers the rounding of the bounds themselves
_MIN_NORMAL = sys.float_info.min


class Step(Struct):
    """An operation, with its results in the present chunk. A scalar fills the chunk.

    SCALE and LINEAR multiply their operands by the scalar weights. RAMPS is `left` times the left
    weight below 0 and the right weight above, and JUMP is those weights alone. MASK is `left`,
    but 0 where both weights, which may be pointwise, are exactly 0.
    """

    operation: int
    index: int
    left: Step
    right: Step
    left_weight: Step
    right_weight: Step
    values: Floats
    lows: Floats  # in double-double, and in any DOT or TOTAL
    errors: Floats
    constant: Floats  # the three parts of a CONSTANT
    array: Floats  # the whole INPUT or OUTPUT, or the matrix of an APPLY
    residuals: Floats  # of `array`
    rounding: float  # the relative error of `array`, with its residuals in double-double
    array_errors: Floats  # of each entry of `array` in float64, if `has_array_errors`
    has_array_errors: int
    underflow: float  # the absolute error of a 0 in `array`
    table: Table
    is_transposed: int
    operand: Floats  # of an APPLY, in three parts for each point
    product: Floats  # its result, likewise
    is_multiplied: Floats  # nonzero at the start of each chunk that `product` holds


class Pass(Struct):
    steps: Sequence[Step]
    step_count: int
    is_pointwise: int


class Schedule(Struct):
    passes: Sequence[Pass]
    pass_count: int
    point_count: int
    max_chunk_length: int
    chunk_length: int
    inaccurate_count: int  # of the entries of outputs that are left as NaN

    @compiled_method
    def compute_step(self, step: Step, start: int) -> None:
        """Run an operation up to TOTAL on the chunk at `start`.

        In a DOT or a TOTAL, each position of the chunk has its own partial sum.
        """
        raise NotImplementedError

    @compiled_method
    def drop_low_part(self, x: DoubleDouble) -> DoubleDouble:
        """Return a constant or a sum as this arithmetic reads it."""
        return x

    @compiled_method
    def is_chunk_needed(self, current: Pass, start: int) -> bool:
        return True

    @compiled_method
    def write_output(self, step: Step, start: int) -> None:
        raise NotImplementedError


@entry_point
def run_schedule(schedule: Schedule) -> None:
    length = schedule.max_chunk_length
    for pass_index in range(schedule.pass_count):
        current = schedule.passes[pass_index]
        count = schedule.point_count if current.is_pointwise else 1
        for index in range(current.step_count):
            step = current.steps[index]
            if DOT <= step.operation <= REDUCE_MAX:
                initial = -math.inf if step.operation == REDUCE_MAX else 0.0
                _fill_rows(step, (initial, 0.0, 0.0), length)
        for start in range(0, count, length):
            schedule.chunk_length = min(length, count - start)
            if schedule.is_chunk_needed(current, start):
                for index in range(current.step_count):
                    _run_step(schedule, current.steps[index], start)
        for index in range(current.step_count):
            step = current.steps[index]
            if DOT <= step.operation <= REDUCE_MAX:
                result = _finish_reduction(step, min(length, count))
                _fill_rows(step, schedule.drop_low_part(result), length)
            elif not current.is_pointwise:
                _fill_rows(step, read_entry(step, 0), length)


@compiled
def _run_step(schedule: Schedule, step: Step, start: int) -> None:
    operation, values, a, b = step.operation, step.values, step.left.values, step.right.values
    if operation <= TOTAL:
        schedule.compute_step(step, start)
    elif operation == REDUCE_MAX:
        for p in range(schedule.chunk_length):
            values[p] = max(values[p], a[p])
    elif operation == MAXIMUM:
        lows, errors = step.lows, step.errors
        for p in range(schedule.chunk_length):
            values[p], lows[p], errors[p] = a[p] if a[p] > b[p] else b[p], 0.0, 0.0
    elif operation in (RAMPS, JUMP):
        _select_branches(step, schedule.chunk_length)
    elif operation == MASK:
        _mask_zeros(step, schedule.chunk_length)
    elif operation == CONSTANT:
        parts = step.constant
        _fill_rows(step, schedule.drop_low_part((parts[0], parts[1], parts[2])), 1)
    else:
        schedule.write_output(step, start)


@compiled_inline
def get_rows(step: Step) -> Rows:
    return step.values, step.lows, step.errors


@compiled_inline
def load_entry(rows: Rows, p: int) -> DoubleDouble:
    return rows[0][p], rows[1][p], rows[2][p]


@compiled_inline
def store_entry(rows: Rows, p: int, x: DoubleDouble) -> None:
    rows[0][p], rows[1][p], rows[2][p] = x


@compiled
def read_entry(step: Step, p: int) -> DoubleDouble:
    return load_entry(get_rows(step), p)


@compiled
def _select_branches(step: Step, count: int) -> None:
    """Run RAMPS or JUMP, whose weights are -1, 0 or 1."""
    out, x, is_jump = get_rows(step), get_rows(step.left), step.operation == JUMP
    below, above = step.left_weight.values[0], step.right_weight.values[0]
    for p in range(count):
        high, low, error = load_entry(x, p)
        weight, is_decided = below if high < 0 else above, abs(high) > 1.001 * error
        if is_jump:
            result = weight, 0.0, 0.0 if is_decided else math.inf
        else:
            result = weight * high, weight * low, abs(weight) * error if is_decided else error
        store_entry(out, p, result)


@compiled
def _mask_zeros(step: Step, count: int) -> None:
    out, x = get_rows(step), get_rows(step.left)
    a, b = get_rows(step.left_weight), get_rows(step.right_weight)
    for p in range(count):
        entry, size = load_entry(x, p), abs(a[0][p]) + a[2][p] + abs(b[0][p]) + b[2][p]
        store_entry(out, p, (0.0, 0.0, 0.0) if size == 0 else entry)


@compiled
def _finish_reduction(step: Step, count: int) -> DoubleDouble:
    result = (step.values[0] if step.operation == REDUCE_MAX else 0.0), 0.0, 0.0
    for p in range(count):
        if step.operation == REDUCE_MAX:
            result = max(result[0], step.values[p]), 0.0, 0.0
        else:
            high, low = add_exactly(step.values[p], step.lows[p])
            result = double_double.add(result, (high, low, step.errors[p]))
    return result


@compiled
def _fill_rows(step: Step, x: DoubleDouble, count: int) -> None:
    rows = get_rows(step)
    for p in range(count):
        store_entry(rows, p, x)


@compiled
def round_output(value: float, error: float) -> float:
    """Return `value` with subnormals flushed to 0, or NaN if `error` is too large."""
    is_accurate = (error < _TOLERANCE * abs(value)) | (error + abs(value) < _MIN_NORMAL)
    return (0.0 if abs(value) < _MIN_NORMAL else value) if is_accurate else math.nan
