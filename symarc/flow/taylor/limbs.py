"""Block floating-point series on signed 56-bit limbs.

A series of `limb_count` limbs is one block of integers: its exponent, its capacity in
coefficients, for each limb the number of coefficients up to the last one that is not 0, and then
the limbs, limb by limb. Coefficient k is the sum of limb[i][k]·2**(56·(exponent - i)). A block of
zeros is the series 0. A number is a series of one coefficient.

Small coefficients have leading zero limbs, which products skip. Results pass through an
accumulator of limb_count + 3 limbs, whose exponent the caller holds.
"""

import math
from collections.abc import Callable

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from symarc.numeric.compiled.compiler import (
    Intrinsic,
    bits_to_float,
    compiled,
    compiled_inline,
    float_to_bits,
    minimise_code_size,
    shift_pointer,
)
from symarc.numeric.compiled.memory import Integers

LIMB_BITS = 56
EXPONENT, CAPACITY, LENGTHS = range(3)  # indices into a block
GUARD_LIMBS = 3
ZERO_EXPONENT = -(1 << 60)
BASE, HALF = 1 << LIMB_BITS, 1 << LIMB_BITS - 1
_MASK = BASE - 1
_MAX_UNROLLED_LIMBS = 5
_HALF_BITS = LIMB_BITS // 2
_MIN_VECTOR_LENGTH, _MAX_VECTOR_LENGTH = 16, 112  # 128 products of half limbs may overflow


def specialised[*A](function: Callable[[int, *A], None]) -> Callable[[int, tuple[*A]], None]:
    """Compile `function` for each small limb count, its first argument, and once for any other.

    With few limbs, loop overhead exceeds the arithmetic unless the loops are unrolled.
    """
    compiled_inline(function)

    def dispatch(limb_count: int, args: tuple[*A]) -> None:
        if limb_count == 3:
            function(3, *args)
        elif limb_count == 4:
            function(4, *args)
        elif limb_count == 5:
            function(5, *args)
        else:
            function(limb_count, *args)

    dispatch.__qualname__ = f"dispatch{function.__name__}"  # the symbol that profilers show
    return compiled(dispatch)


@intrinsic
def _multiply_add(_: object, high: int, low: int, a: int, b: int) -> Intrinsic:
    """Return the 128-bit integer (high, low) + a·b."""

    def emit(context, builder, signature, args):  # type: ignore[no-untyped-def]
        wide, word = ir.IntType(128), ir.IntType(64)
        upper, lower = (builder.zext(part, wide) for part in args[:2])
        product = builder.mul(*(builder.sext(factor, wide) for factor in args[2:]))
        total = builder.add(builder.or_(builder.shl(upper, wide(64)), lower), product)
        halves = [builder.trunc(part, word) for part in (builder.lshr(total, wide(64)), total)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(types.int64, 2)(*[types.int64] * 4), emit


@compiled_inline
def _split_limb(high: int, low: int) -> tuple[int, int, int]:
    """Return the lowest balanced limb of a 128-bit integer, and the 128-bit carry."""
    high, low = _multiply_add(high, low, HALF, 1)
    carry = (high << 64 - LIMB_BITS) | (low >> LIMB_BITS & 255)
    return (low & _MASK) - HALF, high >> LIMB_BITS, carry


@compiled_inline
def _add_products(high: int, low: int, x: Integers, y: Integers, count: int) -> tuple[int, int]:
    """Return (high, low) plus the sum of x[j]·y[-j], from half limbs, whose products vectorise."""
    lower = middle = upper = 0
    for j in range(count):
        (x_upper, x_lower), (y_upper, y_lower) = _halve_limb(x[j]), _halve_limb(y[-j])
        lower += x_lower * y_lower
        middle += x_lower * y_upper + x_upper * y_lower
        upper += x_upper * y_upper
    high, low = _multiply_add(high, low, lower, 1)
    high, low = _multiply_add(high, low, middle, 1 << _HALF_BITS)
    return _multiply_add(high, low, upper, BASE)


@compiled_inline
def _halve_limb(limb: int) -> tuple[int, int]:
    return int(np.int32(limb >> _HALF_BITS)), limb & (1 << _HALF_BITS) - 1


@compiled_inline
def get_exponent(series: Integers) -> int:
    return series[EXPONENT] if series[LENGTHS] else ZERO_EXPONENT


@compiled_inline
def convolve_series(
    out: Integers, a: Integers, b: Integers, k: int, first: int, slack_bits: int, limb_count: int
) -> int:
    """Set the accumulator `out` to the sum of a[j]·b[k - j] for j = first..k.

    Each product drops under 2·limb_count·2**slack_bits units of the last limb, relative to the
    sizes of a and b. The fuller their leading limbs are, the fewer columns that takes.
    """
    a_lengths, b_lengths = shift_pointer(a, LENGTHS), shift_pointer(b, LENGTHS)
    a_limbs, b_limbs = (
        shift_pointer(a_lengths, limb_count),
        shift_pointer(b_lengths, limb_count + k),
    )
    a_capacity, b_capacity = a[CAPACITY], b[CAPACITY]
    leading_product = abs(float(a_limbs[min(first, a_capacity - 1)]) * float(b_limbs[-k]))
    leading_bits = max((float_to_bits(leading_product) >> 52) - 1023, 0)
    last_column = limb_count - (leading_bits + 2 + slack_bits) // LIMB_BITS
    high = low = 0
    for column in range(limb_count, -1, -1):
        if column > last_column:  # a constant range lets the loops unroll
            out[column + 2] = 0
            continue
        overflow = 0
        for i in range(max(0, column - limb_count + 1), min(column, limb_count - 1) + 1):
            start, stop = max(first, k + 1 - b_lengths[column - i]), min(k + 1, a_lengths[i])
            if start < stop:
                x = shift_pointer(a_limbs, i * a_capacity)
                y = shift_pointer(b_limbs, (column - i) * b_capacity)
                while limb_count > _MAX_UNROLLED_LIMBS and stop - start >= _MIN_VECTOR_LENGTH:
                    count = min(stop - start, _MAX_VECTOR_LENGTH) & -4
                    x_part, y_part = shift_pointer(x, start), shift_pointer(y, -start)
                    high, low = _add_products(high, low, x_part, y_part, count)
                    start += count
                for j in range(start, stop):
                    high, low = _multiply_add(high, low, x[j], y[-j])
                if abs(high) >> 61:  # only with over 2**15 terms
                    overflow, high = overflow + (high >> 48), high & (1 << 48) - 1
        out[column + 2], high, low = _split_limb(high, low)
        high, low = _multiply_add(high, low, overflow, BASE)
    out[1], high, out[0] = _split_limb(high, low)
    return a[EXPONENT] + b[EXPONENT] + 2


@compiled_inline
def multiply_limbs(
    out: Integers, x: Integers, stride: int, number: Integers, limb_count: int
) -> None:
    """Set the accumulator `out` to the limbs x[0], x[stride], ... times `number`."""
    y, used = shift_pointer(number, LENGTHS + limb_count), 0
    for j in range(1, limb_count):
        used |= number[LENGTHS + j]
    high = low = zero_count = 0
    if used:
        while limb_count > _MAX_UNROLLED_LIMBS and zero_count < limb_count:
            if x[zero_count * stride]:
                break
            zero_count += 1
        for column in range(limb_count, -1, -1):
            stop = min(column + 1 - zero_count, limb_count)
            for j in range(max(0, column - limb_count + 1), stop):
                high, low = _multiply_add(high, low, x[(column - j) * stride], y[j])
            out[column + 2], high, low = _split_limb(high, low)
    else:  # a small integer or a power of two
        out[limb_count + 2] = 0
        for column in range(limb_count - 1, -1, -1):
            high, low = _multiply_add(high, low, x[column * stride], y[0])
            out[column + 2], high, low = _split_limb(high, low)
    out[1], high, out[0] = _split_limb(high, low)


@compiled_inline
def multiply_number(out: Integers, a: Integers, k: int, number: Integers, limb_count: int) -> int:
    """Set the accumulator `out` to a[k]·number."""
    multiply_limbs(out, shift_pointer(a, LENGTHS + limb_count + k), a[CAPACITY], number, limb_count)
    return a[EXPONENT] + number[EXPONENT] + 2


@compiled_inline
def clear(accumulator: Integers, limb_count: int) -> None:
    for i in range(limb_count + GUARD_LIMBS):
        accumulator[i] = 0


@compiled_inline
def add_limbs(
    out: Integers, shift: int, limbs: Integers, stride: int, count: int, sign: int, limb_count: int
) -> None:
    """Add sign·limbs to the accumulator `out` from its limb `shift` on, without carries."""
    if shift < limb_count + GUARD_LIMBS:  # `out` has room past its end, which is never read
        for i in range(count):
            out[shift + i] += sign * limbs[i * stride]


@compiled_inline
def add_coefficient(
    out: Integers, exponent: int, a: Integers, k: int, sign: int, limb_count: int
) -> None:
    limbs, shift = shift_pointer(a, LENGTHS + limb_count + k), exponent - get_exponent(a)
    if a[LENGTHS]:
        add_limbs(out, shift, limbs, a[CAPACITY], limb_count, sign, limb_count)


@compiled_inline
def propagate_carries(accumulator: Integers, limb_count: int) -> None:
    """Balance the limbs. This must happen at least once in 100 additions."""
    carry = 0
    for i in range(limb_count + GUARD_LIMBS - 1, 0, -1):
        total = accumulator[i] + carry + HALF
        accumulator[i], carry = (total & _MASK) - HALF, total >> LIMB_BITS
    accumulator[0] += carry


@compiled_inline
def store(
    series: Integers, capacity: int, k: int, accumulator: Integers, exponent: int, limb_count: int
) -> None:
    """Round a balanced accumulator into coefficient k. Coefficient 0 starts a new series."""
    lengths, size = shift_pointer(series, LENGTHS), limb_count + GUARD_LIMBS
    limbs = shift_pointer(lengths, limb_count)
    if k == 0:
        series[CAPACITY] = capacity
        for i in range(limb_count):
            lengths[i] = 0
    leading, excess = 0, min(exponent - get_exponent(series), size)
    while leading < excess and not accumulator[leading]:
        leading += 1
    if leading < excess:  # the coefficient raises the exponent of the series
        if lengths[0]:
            _lower_limbs(series, exponent - leading - series[EXPONENT], k, limb_count)
        series[EXPONENT] = exponent - leading
    shift = exponent - series[EXPONENT]
    for i in range(limb_count):
        limb = accumulator[i + shift] if 0 <= i + shift < size else 0
        limbs[i * capacity + k] = limb
        lengths[i] = k + 1 if limb else lengths[i]


@compiled
def _lower_limbs(series: Integers, shift: int, coefficient_count: int, limb_count: int) -> None:
    minimise_code_size()
    lengths, capacity = shift_pointer(series, LENGTHS), series[CAPACITY]
    limbs = shift_pointer(lengths, limb_count)
    for i in range(limb_count - 1, -1, -1):
        lengths[i] = lengths[i - shift] if i >= shift else 0
        for k in range(coefficient_count):
            limbs[i * capacity + k] = limbs[(i - shift) * capacity + k] if i >= shift else 0


@compiled_inline
def load_float(accumulator: Integers, value: float, binary_exponent: int, limb_count: int) -> int:
    """Set the accumulator to value·2**binary_exponent, for a `value` that is normal or 0."""
    clear(accumulator, limb_count)
    if value == 0:
        return 0
    bits = float_to_bits(abs(value))
    mantissa = (bits & (1 << 52) - 1 | 1 << 52) * (1 if value > 0 else -1)
    exponent, shift = divmod((bits >> 52) - 1075 + binary_exponent, LIMB_BITS)
    accumulator[1] = mantissa >> LIMB_BITS - shift
    accumulator[2] = mantissa << shift & _MASK
    propagate_carries(accumulator, limb_count)
    return exponent + 2


@compiled
def read_float(series: Integers, k: int, limb_count: int) -> tuple[float, int]:
    """Return (m, e) such that coefficient k is m·2**e to float64 accuracy, and |m| ≤ 2**56."""
    limbs, capacity = shift_pointer(series, LENGTHS + limb_count + k), series[CAPACITY]
    for i in range(limb_count):
        if k < series[LENGTHS + i] and limbs[i * capacity]:
            following = limbs[(i + 1) * capacity] if i + 1 < limb_count else 0
            return limbs[i * capacity] + following / float(BASE), LIMB_BITS * (series[EXPONENT] - i)
    return 0.0, 0


@compiled
def to_saturated_float(mantissa: float, exponent: int) -> float:
    """Return mantissa·2**exponent. Out of range, the result keeps its sign and its order."""
    if exponent > 900:
        return math.copysign(2.0**960 * (exponent + math.log2(abs(mantissa))), mantissa)
    return mantissa * bits_to_float(max(exponent, -1000) + 1023 << 52)
