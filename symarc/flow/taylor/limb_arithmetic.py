"""The Taylor kernel's operations on limbs, with an exponent for each series at each point."""

import math

from symarc.flow.taylor import enclosure
from symarc.flow.taylor.limb_functions import (
    MAX_EXP_ARGUMENT,
    Registers,
    compute_exp,
    compute_log,
    compute_reciprocal,
    get_table_entry,
    multiply,
    set_number,
)
from symarc.flow.taylor.limbs import (
    BASE,
    CAPACITY,
    EXPONENT,
    GUARD_LIMBS,
    LENGTHS,
    LIMB_BITS,
    ZERO_EXPONENT,
    add_coefficient,
    add_limbs,
    clear,
    convolve_series,
    get_exponent,
    multiply_limbs,
    multiply_number,
    propagate_carries,
    read_float,
    specialised,
    store,
    to_saturated_float,
)
from symarc.flow.taylor.workspace import EXP, INVERSE, LOG, TOTAL, Node, Workspace, get_width
from symarc.numeric.compiled.compiler import call_python, compiled, compiled_inline, shift_pointer
from symarc.numeric.compiled.magnitudes import Magnitude, bound_log2, from_log2, get_log2, round_up
from symarc.numeric.compiled.memory import Floats, Integers, Magnitudes

type Row = tuple[Node, int]
type Term = tuple[int, Integers, Node, int]  # a unit sign, a weight, a series and an order

_LOG2_E = 1 / math.log(2)
_FLOAT_SLACK = 2.0**-36  # exceeds the relative rounding error of a sum of 2**15 floats
_MAX_EXP_GROWTH = 2.0**20  # beyond it, logarithms are too coarse to compare two bounds
_CARRY_INTERVAL = 64


class LimbWorkspace(Workspace[Row]):
    has_log_magnitudes = True
    limb_count: int
    slack_bits: int  # of the last limb, which products need not get right
    registers: Registers

    def get_row(self, a: Node, k: int) -> Row:
        return a, k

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
        a_term = _get_unit_sign(self, a_weight, a, i), a_weight.series, a, i
        b_term = _get_unit_sign(self, b_weight, b, j), b_weight.series, b, j
        c_term = _get_unit_sign(self, c_weight, c, k), c_weight.series, c, k
        _combine(self.limb_count, (self, out, k, a_term, b_term, c_term))

    def convolve(self, out: Node, k: int, a: Node, b: Node, first: int, divisor: int) -> None:
        _convolve(self.limb_count, (self, out, k, a, b, first, divisor))

    def scale(self, out: Node, k: int, a: Node, i: int, factor: float, divisor: int) -> None:
        r = self.registers
        set_number(r, r.factor, factor if i <= a.degree else 0.0, 0)
        if divisor > 1:
            multiply(r, r.factor, get_table_entry(r, r.reciprocals, divisor), r.factor)
        _scale(self.limb_count, (self, out, k, a, i))

    def sum_points(self, out: Node, k: int) -> None:
        _sum_points(self.limb_count, (self, out, k))

    def gather(self, out: Node, k: int) -> None:
        for p in range(get_width(self, out)):
            source = out.right if out.selection[p] < 0 else out.left
            series = _get_series(source, p if out.selection[p] < 0 else out.selection[p])
            _copy_coefficient(
                self, out, p, k, series if k <= source.degree else self.zero.series, k
            )

    def evaluate_function(self, out: Node) -> None:
        r, function = self.registers, out.function
        if function > LOG:
            call_python(self.callback, out.index)
            return
        for p in range(get_width(self, out)):
            x = _get_series(out.left, p)
            if function == INVERSE:
                is_defined = compute_reciprocal(r, x)
            else:
                is_defined = compute_exp(r, x, 1.0) if function == EXP else compute_log(r, x)
            self.is_undefined |= not is_defined
            _copy_coefficient(self, out, p, 0, r.result, 0)

    def sum_coefficients(self, out: Node, a: Node, degree: int) -> None:
        total, limb_count = self.registers.sum, self.limb_count
        for p in range(get_width(self, out)):
            x = _get_series(a, p)
            clear(total, limb_count)
            for k in range(degree + 1):
                add_coefficient(total, x[EXPONENT] + 1, x, k, 1, limb_count)
                if k % _CARRY_INTERVAL == 0 or k == degree:
                    propagate_carries(total, limb_count)
            store(_get_series(out, p), 1, 0, total, x[EXPONENT] + 1, limb_count)

    def assign(self, out: Node, factors: Floats, magnitudes: Magnitudes) -> None:
        for p in range(get_width(self, out)):
            logarithm = get_log2(magnitudes[p])
            exponent = int(logarithm) if abs(logarithm) < 2.0**58 else 0
            value = factors[p] * 2.0 ** min(logarithm - exponent, 1.0)
            set_number(self.registers, _get_series(out, p), value, exponent)

    def read_value(self, row: Row, point: int) -> float:
        mantissa, exponent = read_float(_get_series(row[0], point), row[1], self.limb_count)
        return to_saturated_float(mantissa, exponent)

    def read_magnitude(self, row: Row, point: int) -> Magnitude:
        mantissa, exponent = read_float(_get_series(row[0], point), row[1], self.limb_count)
        return round_up(bound_log2(abs(mantissa)) + exponent if mantissa else -math.inf)

    def measure_size(self, a: Node) -> None:
        for p in range(get_width(self, a)):
            x, total = _get_series(a, p), 0.0
            for k in range(max(x[LENGTHS], x[LENGTHS + 1])):
                total += abs(_read_leading_limbs(x, k, self.limb_count))
            a.size[p] = round_up(math.log2(total * (1 + _FLOAT_SLACK)) + LIMB_BITS * x[EXPONENT])

    def bound_dropped_terms(self, out: Node, a: Node, b: Node) -> None:
        a_degree, b_degree = min(a.degree, self.order), min(b.degree, self.order)
        for p in range(get_width(self, out)):
            total = suffix = from_log2(-math.inf)
            for i in range(out.degree + 1 - b_degree, a_degree + 1):
                if i <= out.degree + 1:
                    suffix = suffix + self.read_magnitude((b, out.degree + 1 - i), p)
                total = total + self.read_magnitude((a, i), p) * suffix
            out.truncation[p] = total

    def bound_partial_sums(self, out: Magnitudes, a: Node, sign: float) -> None:
        for p in range(get_width(self, a)):
            x, total, size, largest = _get_series(a, p), 0.0, 0.0, -math.inf
            for k in range(max(x[LENGTHS], x[LENGTHS + 1])):
                term = sign * _read_leading_limbs(x, k, self.limb_count)
                total, size = total + term, size + abs(term)
                largest = max(largest, total)
            largest = max(largest + _FLOAT_SLACK * size, 0.0)
            out[p] = round_up(math.log2(largest) + LIMB_BITS * x[EXPONENT])

    def bound_exp(self, out: Magnitudes, a: Node, increase: Magnitudes, width: int) -> None:
        for p in range(width):
            start, growth = self.read_value((a, 0), p), self.to_float(increase[p])
            if start < -(2.0**900):  # saturated, so compare the magnitudes
                ratio = self.to_float(increase[p] / self.read_magnitude((a, 0), p))
                growth = -start * 1.1 * ratio
            upper = start + growth + (abs(start) + growth) * 2.0**-48
            if min(upper, growth) > _MAX_EXP_GROWTH:
                upper = math.inf
            out[p] = round_up((-MAX_EXP_ARGUMENT if upper < -MAX_EXP_ARGUMENT else upper) * _LOG2_E)

    def find_max_log2(self, row: Floats, width: int) -> float:
        largest = -math.inf
        for p in range(width):
            logarithm = get_log2(row[p])
            largest = max(largest, logarithm if logarithm < math.inf else math.inf)
        return largest

    def to_magnitude(self, value: float) -> Magnitude:
        return round_up(math.log2(value))

    def to_float(self, magnitude: Magnitude) -> float:
        return 2.0 ** get_log2(magnitude)

    def make_power_of_two(self, exponent: float) -> Magnitude:
        return from_log2(exponent)

    def get_underflow(self) -> Magnitude:
        return from_log2(-math.inf)

    def get_max_growth(self) -> float:
        """Where the high orders have rounded to 0, the last nonzero one limits the step."""
        length = 1
        for index in range(self.variable_count):
            node = self.variables[index].node
            for p in range(get_width(self, node)):
                length = max(length, _get_series(node, p)[LENGTHS + self.limb_count - 1])
        bits_per_order = (LIMB_BITS * (self.limb_count - 1) - self.slack_bits) / length
        return 2.0 ** min(max(bits_per_order + self.log2_tolerance / (self.order + 2), 0.1), 2.0)

    def enclose_step(self, step_size: float, elapsed: float) -> float:
        return enclosure.enclose_step(self, step_size, elapsed) if self.is_certified else math.inf


@specialised
def _combine(
    limb_count: int, w: LimbWorkspace, out: Node, k: int, a: Term, b: Term, c: Term
) -> None:
    total, product = w.registers.sum, w.registers.product
    c_exponent = _bound_term_exponent(c[0], c[1], c[2].series)
    for p in range(get_width(w, out)):
        x, y = _get_series(a[2], p), _get_series(b[2], p)
        exponent = max(_bound_term_exponent(a[0], a[1], x), _bound_term_exponent(b[0], b[1], y))
        exponent = max(exponent, c_exponent)
        clear(total, limb_count)
        _add_term(total, product, exponent, a[0], a[1], x, a[3], limb_count)
        _add_term(total, product, exponent, b[0], b[1], y, b[3], limb_count)
        _add_term(total, product, exponent, c[0], c[1], c[2].series, c[3], limb_count)
        propagate_carries(total, limb_count)
        store(_get_series(out, p), out.degree + 1, k, total, exponent, limb_count)


@specialised
def _convolve(
    limb_count: int, w: LimbWorkspace, out: Node, k: int, a: Node, b: Node, first: int, divisor: int
) -> None:
    r = w.registers
    total, reciprocal = r.sum, get_table_entry(r, r.reciprocals, abs(divisor))
    for p in range(get_width(w, out)):
        result = total
        exponent = convolve_series(
            total, _get_series(a, p), _get_series(b, p), k, first, w.slack_bits, limb_count
        )
        if divisor < 0:
            for i in range(limb_count + GUARD_LIMBS):
                total[i] = -total[i]
        if abs(divisor) > 1:
            leading = 0 if total[0] else 1 if total[1] else 2 if total[2] else 3
            result, exponent = r.product, exponent - leading + reciprocal[EXPONENT] + 2
            multiply_limbs(result, shift_pointer(total, leading), 1, reciprocal, limb_count)
        store(_get_series(out, p), out.degree + 1, k, result, exponent, limb_count)


@specialised
def _scale(limb_count: int, w: LimbWorkspace, out: Node, k: int, a: Node, i: int) -> None:
    product, factor = w.registers.product, w.registers.factor
    for p in range(get_width(w, out)):
        exponent = multiply_number(product, _get_series(a, p), i, factor, limb_count)
        store(_get_series(out, p), out.degree + 1, k, product, exponent, limb_count)


@specialised
def _sum_points(limb_count: int, w: LimbWorkspace, out: Node, k: int) -> None:
    total, product, n = w.registers.sum, w.registers.product, w.point_count
    sign = 0 if k > out.left.degree else 1 if out.operation == TOTAL else 2
    for i in range(get_width(w, out)):
        exponent = ZERO_EXPONENT
        for p in range(n):
            weight, x = _get_series(out.right, i * n + p), _get_series(out.left, p)
            exponent = max(exponent, _bound_term_exponent(sign, weight, x))
        clear(total, limb_count)
        for p in range(n):
            weight, x = _get_series(out.right, i * n + p), _get_series(out.left, p)
            _add_term(total, product, exponent, sign, weight, x, k, limb_count)
            if p % _CARRY_INTERVAL == 0 or p == n - 1:
                propagate_carries(total, limb_count)
        store(_get_series(out, i), out.degree + 1, k, total, exponent, limb_count)


@compiled
def _get_series(node: Node, point: int) -> Integers:
    return shift_pointer(node.series, point * node.stride)


@compiled
def _read_leading_limbs(series: Integers, k: int, limb_count: int) -> float:
    limbs = shift_pointer(series, LENGTHS + limb_count + k)
    return limbs[0] + limbs[series[CAPACITY]] / float(BASE)


@compiled
def _get_unit_sign(w: LimbWorkspace, weight: Node, a: Node, k: int) -> int:
    """Return 0 if weight·a[k] is absent, ±1 if that is the weight, and 2 for any other weight."""
    if k > a.degree or weight.index == w.zero.index:
        return 0
    return 1 if weight.index == w.one.index else -1 if weight.index == w.minus_one.index else 2


@compiled
def _bound_term_exponent(sign: int, weight: Integers, a: Integers) -> int:
    if sign == 2:
        return max(get_exponent(a) + get_exponent(weight) + 2, ZERO_EXPONENT)
    return get_exponent(a) + 1 if sign else ZERO_EXPONENT


@compiled_inline
def _add_term(
    total: Integers,
    product: Integers,
    exponent: int,
    sign: int,
    weight: Integers,
    a: Integers,
    k: int,
    limb_count: int,
) -> None:
    if sign == 1 or sign == -1:
        add_coefficient(total, exponent, a, k, sign, limb_count)
    elif sign and a[LENGTHS] and weight[LENGTHS]:
        _add_product(limb_count, (total, product, exponent, weight, a, k))


@specialised
def _add_product(
    limb_count: int,
    total: Integers,
    product: Integers,
    exponent: int,
    weight: Integers,
    a: Integers,
    k: int,
) -> None:
    shift = exponent - multiply_number(product, a, k, weight, limb_count)
    add_limbs(total, shift, product, 1, limb_count + GUARD_LIMBS, 1, limb_count)


@compiled
def _copy_coefficient(w: LimbWorkspace, out: Node, p: int, k: int, a: Integers, i: int) -> None:
    total = w.registers.sum
    clear(total, w.limb_count)
    add_coefficient(total, a[EXPONENT], a, i, 1, w.limb_count)
    store(_get_series(out, p), out.degree + 1, k, total, a[EXPONENT], w.limb_count)
