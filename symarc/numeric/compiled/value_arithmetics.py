"""The two arithmetics of the kernel for values: float64, and double-double for what cancels."""

import math

from symarc.numeric.arithmetics.bounded import LIBRARY_UNITS, UNDERFLOW, UNIT_ROUNDOFF
from symarc.numeric.columns import RESIDUAL_UNDERFLOW
from symarc.numeric.compiled import double_double, value_tables
from symarc.numeric.compiled.compiler import compiled, compiled_inline, shift_pointer
from symarc.numeric.compiled.double_double import (
    DoubleDouble,
    add,
    add_exactly,
    bound_exp_error,
    bound_relative_error,
    bound_underflow,
    multiply,
    multiply_exactly,
)
from symarc.numeric.compiled.exponential import compute_exp
from symarc.numeric.compiled.logarithm import LOG_ROUNDOFF, compute_log
from symarc.numeric.compiled.memory import Floats
from symarc.numeric.compiled.value_kernel import (
    APPLY,
    COS,
    DOT,
    EXP,
    INPUT,
    INVERT,
    LINEAR,
    LOAD,
    LOG,
    MULTIPLY,
    OUTPUT,
    REDUCE_MAX,
    SCALE,
    SIN,
    SQRT,
    TABULATED,
    Pass,
    Rows,
    Schedule,
    Step,
    get_rows,
    load_entry,
    read_entry,
    round_output,
    store_entry,
)

_COMPENSATED_ROUNDOFF = 2.0**-68  # of a sum's corrections, over up to 2¹⁹ chunks


class FloatSchedule(Schedule):
    """Its bounds are those of `BoundedFloats`. It has no matrices."""

    def compute_step(self, step: Step, start: int) -> None:
        operation, count = step.operation, self.chunk_length
        values, errors = step.values, step.errors
        a, a_errors = step.left.values, step.left.errors
        b, b_errors = step.right.values, step.right.errors
        if operation == INPUT:
            source = shift_pointer(step.array, start)
            rounding, underflow = step.rounding, step.underflow
            if step.has_array_errors:
                source_errors = shift_pointer(step.array_errors, start)
                for p in range(count):
                    values[p], errors[p] = source[p], source_errors[p]
            else:
                for p in range(count):
                    x = source[p]
                    values[p], errors[p] = (
                        x,
                        rounding * abs(x) + bound_underflow(abs(x) + underflow),
                    )
        elif operation == SCALE:
            alpha, gain, rounding = _read_weight(step.left_weight)
            for p in range(count):
                x, error = a[p], a_errors[p]
                own = rounding * abs(x) + bound_underflow(abs(x) + error)
                values[p], errors[p] = alpha * x, gain * error + own
        elif operation == LINEAR:
            alpha, a_gain, a_rounding = _read_weight(step.left_weight)
            beta, b_gain, b_rounding = _read_weight(step.right_weight)
            for p in range(count):
                x, y = a[p], b[p]
                value = alpha * x + beta * y
                carried = a_gain * a_errors[p] + b_gain * b_errors[p] + UNDERFLOW
                own = a_rounding * abs(x) + b_rounding * abs(y) + UNIT_ROUNDOFF * abs(value)
                values[p], errors[p] = value, carried + own
        elif operation == MULTIPLY:
            for p in range(count):
                x, y = a[p], b[p]
                carried = _propagate_product(x, a_errors[p], y, b_errors[p])
                values[p], errors[p] = x * y, carried + UNIT_ROUNDOFF * abs(x * y)
        elif operation == INVERT:
            for p in range(count):
                value, relative = 1 / a[p], bound_relative_error(a[p], a_errors[p])
                values[p], errors[p] = value, abs(value) * (relative + UNIT_ROUNDOFF) + UNDERFLOW
        elif operation == SQRT:
            for p in range(count):
                value, relative = math.sqrt(a[p]), bound_relative_error(a[p], a_errors[p])
                values[p], errors[p] = value, value * (relative / 2 + UNIT_ROUNDOFF)
        elif operation == EXP:
            for p in range(count):
                x, error = a[p], a_errors[p]
                value = compute_exp(x)
                values[p], errors[p] = value, bound_exp_error(x, error, value, 2 * UNIT_ROUNDOFF)
        elif operation == LOG:
            for p in range(count):
                value, carried = compute_log(a[p]), bound_relative_error(a[p], a_errors[p])
                values[p], errors[p] = value, carried + LOG_ROUNDOFF * abs(value)
        elif operation in (SIN, COS):
            for p in range(count):
                value = math.sin(a[p]) if operation == SIN else math.cos(a[p])
                own = LIBRARY_UNITS * UNIT_ROUNDOFF * abs(value) + UNDERFLOW
                values[p], errors[p] = value, a_errors[p] + own
        elif operation == TABULATED:
            table = step.table
            for p in range(count):
                values[p], errors[p] = value_tables.evaluate_float(table, a[p], a_errors[p])
        elif operation == DOT:
            lows = step.lows
            for p in range(count):
                carried = _propagate_product(a[p], a_errors[p], b[p], b_errors[p])
                product, low = multiply_exactly(a[p], b[p])
                values[p], correction = add_exactly(values[p], product)
                lows[p] += correction + low
                errors[p] += carried + _COMPENSATED_ROUNDOFF * abs(product)
        else:
            lows = step.lows
            for p in range(count):
                x, error = a[p], a_errors[p]
                values[p], correction = add_exactly(values[p], x)
                lows[p] += correction
                errors[p] += error + _COMPENSATED_ROUNDOFF * abs(x)

    def drop_low_part(self, x: DoubleDouble) -> DoubleDouble:
        return x[0], 0.0, x[2] + abs(x[1])

    def write_output(self, step: Step, start: int) -> None:
        out, values, errors = shift_pointer(step.array, start), step.left.values, step.left.errors
        inaccurate_count = 0
        for p in range(self.chunk_length):
            out[p] = value = round_output(values[p], errors[p])
            inaccurate_count += math.isnan(value)
        self.inaccurate_count += inaccurate_count


@compiled_inline
def _propagate_product(x: float, x_error: float, y: float, y_error: float) -> float:
    """Bound the error of x·y, apart from its relative rounding."""
    underflow = bound_underflow(min(abs(x) + x_error, abs(y) + y_error))
    return x_error * (abs(y) + y_error) + y_error * abs(x) + underflow


@compiled
def _read_weight(weight: Step) -> tuple[float, float, float]:
    """Return the weight, a bound on its size, and the relative error of a product with it."""
    value, error = weight.values[0], weight.errors[0]
    return value, abs(value) + error, error + (abs(value) != 1) * UNIT_ROUNDOFF * abs(value)


class DoubleDoubleSchedule(Schedule):
    """It fills only the entries of the outputs that are NaN.

    With `writes_residuals`, those are residuals of the floats in each output's field `residuals`.
    """

    writes_residuals: int

    def compute_step(self, step: Step, start: int) -> None:
        operation, count = step.operation, self.chunk_length
        out, a, b = get_rows(step), get_rows(step.left), get_rows(step.right)
        if operation == INPUT:
            array = shift_pointer(step.array, start)
            residuals = shift_pointer(step.residuals, start)
            rounding, underflow = step.rounding, step.underflow
            for p in range(count):
                store_entry(out, p, _read_input(array[p], residuals[p], rounding, underflow))
        elif operation == SCALE:
            alpha = read_entry(step.left_weight, 0)
            for p in range(count):
                store_entry(out, p, multiply(alpha, load_entry(a, p)))
        elif operation == LINEAR:
            alpha, beta = read_entry(step.left_weight, 0), read_entry(step.right_weight, 0)
            for p in range(count):
                x, y = multiply(alpha, load_entry(a, p)), multiply(beta, load_entry(b, p))
                store_entry(out, p, add(x, y))
        elif operation == MULTIPLY:
            for p in range(count):
                store_entry(out, p, multiply(load_entry(a, p), load_entry(b, p)))
        elif operation == INVERT:
            for p in range(count):
                store_entry(out, p, double_double.invert(load_entry(a, p)))
        elif operation == SQRT:
            for p in range(count):
                store_entry(out, p, double_double.compute_sqrt(load_entry(a, p)))
        elif operation == EXP:
            for p in range(count):
                store_entry(out, p, double_double.compute_exp(load_entry(a, p)))
        elif operation == LOG:
            for p in range(count):
                store_entry(out, p, double_double.compute_log(load_entry(a, p)))
        elif operation in (SIN, COS):
            for p in range(count):
                store_entry(out, p, double_double.compute_sine(load_entry(a, p), operation - SIN))
        elif operation == TABULATED:
            table = step.table
            for p in range(count):
                store_entry(out, p, value_tables.evaluate_double_double(table, load_entry(a, p)))
        elif operation == DOT:
            for p in range(count):
                product = multiply(load_entry(a, p), load_entry(b, p))
                store_entry(out, p, add(load_entry(out, p), product))
        elif operation == LOAD:
            _load_product(step, start, count, self.point_count)
        elif operation == APPLY:
            operand = _split_rows(step.operand, self.point_count, start)
            for p in range(count):
                store_entry(operand, p, load_entry(a, p))
        else:
            for p in range(count):
                store_entry(out, p, add(load_entry(out, p), load_entry(a, p)))

    def is_chunk_needed(self, current: Pass, start: int) -> bool:
        is_needed = not current.is_pointwise
        for index in range(current.step_count):
            step = current.steps[index]
            is_needed |= APPLY <= step.operation <= REDUCE_MAX
            if step.operation == OUTPUT:
                out = shift_pointer(step.array, start)
                for p in range(self.chunk_length):
                    is_needed |= math.isnan(out[p])
        return is_needed

    def write_output(self, step: Step, start: int) -> None:
        out, x, inaccurate_count = shift_pointer(step.array, start), get_rows(step.left), 0
        if self.writes_residuals:
            floats, rounding = shift_pointer(step.residuals, start), step.rounding
            for p in range(self.chunk_length):
                high, low, error = load_entry(x, p)
                is_accurate = 1.1 * error < rounding * abs(high) + RESIDUAL_UNDERFLOW
                out[p] = (high - floats[p]) + low + (0.0 if is_accurate else math.nan)
        else:
            for p in range(self.chunk_length):
                high, low, error = load_entry(x, p)
                if math.isnan(out[p]):
                    out[p] = round_output(high, error + abs(low))
                    inaccurate_count += math.isnan(out[p])
        self.inaccurate_count += inaccurate_count


@compiled_inline
def _read_input(value: float, residual: float, rounding: float, underflow: float) -> DoubleDouble:
    high, low = add_exactly(value, residual)
    return high, low, rounding * abs(high) + (RESIDUAL_UNDERFLOW if abs(value) + underflow else 0.0)


@compiled
def _split_rows(parts: Floats, n: int, start: int) -> Rows:
    first = shift_pointer(parts, start)
    return first, shift_pointer(first, n), shift_pointer(first, 2 * n)


@compiled
def _load_product(step: Step, start: int, count: int, n: int) -> None:
    """Run a LOAD. Only the chunks that some pass needs are multiplied, and each of them once."""
    matrix, out = step.left, get_rows(step)
    product = _split_rows(matrix.product, n, start)
    if not matrix.is_multiplied[start]:
        matrix.is_multiplied[start] = 1.0
        operand, (entries, residuals, _) = _split_rows(matrix.operand, n, 0), get_rows(matrix)
        row_stride, column_stride = (1, n) if matrix.is_transposed else (n, 1)
        for j in range(n):
            x, rounding = load_entry(operand, j), matrix.rounding
            for p in range(count):  # a contiguous copy lets the next loop vectorise
                index = (start + p) * row_stride + j * column_stride
                entries[p], residuals[p] = matrix.array[index], matrix.residuals[index]
            for p in range(count):
                term = multiply(_read_input(entries[p], residuals[p], rounding, UNDERFLOW), x)
                store_entry(product, p, add(load_entry(product, p), term))
    for p in range(count):
        store_entry(out, p, load_entry(product, p))
