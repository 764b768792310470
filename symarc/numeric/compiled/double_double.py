"""Numbers as the sum of two floats, with a bound on their absolute error, for kernels.

An error that is NaN or infinite means that there is no bound.
"""

import math

import numpy as np
from flint import arb
from numba import types
from numba.extending import intrinsic

from symarc.numeric.arithmetics.bounded import UNDERFLOW
from symarc.numeric.compiled import exponential, logarithm
from symarc.numeric.compiled.compiler import (
    Intrinsic,
    bits_to_float,
    compiled,
    compiled_inline,
    float_to_bits,
)
from symarc.numeric.compiled.exponential import LOG_2_HIGH, LOG_2_LOW, ROUNDER
from symarc.precision import precision

type DoubleDouble = tuple[float, float, float]  # the high part, the low part and the error

ROUNDOFF = 2.0**-100  # of an arithmetic operation, relative to its operands
_SERIES_ROUNDOFF = 2.0**-72  # of exp and sin, whose higher terms are summed in float64
_EXP_UNDERFLOW = exponential.UNDERFLOW
_TABLE_BITS = 10
_TABLE_LENGTH = 1 << _TABLE_BITS


@intrinsic
def _fma(_: object, a: types.Float, b: types.Float, c: types.Float) -> Intrinsic:
    signature = types.float64(types.float64, types.float64, types.float64)
    return signature, lambda _, builder, __, args: builder.fma(*args)


@compiled_inline
def add_exactly(a: float, b: float) -> tuple[float, float]:
    """Return the rounded sum and its rounding error, by Knuth's TwoSum."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@compiled_inline
def multiply_exactly(a: float, b: float) -> tuple[float, float]:
    """Return the rounded product and its rounding error."""
    product = _fma(a, b, 0.0)  # the compiler could fuse a plain product into a later sum
    return product, _fma(a, b, -product)


@compiled_inline
def add(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    high, low = add_exactly(a[0], b[0])
    high, low = add_exactly(high, low + (a[1] + b[1]))
    return high, low, a[2] + b[2] + ROUNDOFF * (abs(a[0]) + abs(b[0]))


@compiled_inline
def multiply(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    high, low = multiply_exactly(a[0], b[0])
    high, low = add_exactly(high, low + (a[0] * b[1] + a[1] * b[0]))
    carried = a[2] * (abs(b[0]) + b[2]) + b[2] * abs(a[0])
    underflow = bound_underflow(min(abs(a[0]) + a[2], abs(b[0]) + b[2]))
    return high, low, carried + ROUNDOFF * abs(high) + underflow


@compiled_inline
def invert(x: DoubleDouble) -> DoubleDouble:
    estimate = 1 / x[0]
    high, low = add_exactly(estimate, estimate * (_fma(-x[0], estimate, 1.0) - x[1] * estimate))
    return high, low, abs(high) * (bound_relative_error(x[0], x[2]) + ROUNDOFF) + UNDERFLOW


@compiled_inline
def compute_sqrt(x: DoubleDouble) -> DoubleDouble:
    estimate = math.sqrt(x[0])
    high, low = add_exactly(estimate, (_fma(-estimate, estimate, x[0]) + x[1]) / (2 * estimate))
    return high, low, high * (bound_relative_error(x[0], x[2] + UNDERFLOW) / 2 + ROUNDOFF)


@compiled_inline
def compute_exp(x: DoubleDouble) -> DoubleDouble:
    """Return 2**(k/1024)·exp(r), with |r| < 2⁻¹¹."""
    # At -709 the scale is 0. A branch around the table would keep loops from vectorising.
    high, low = (-709.0, 0.0) if x[0] < -708 else (x[0], x[1])
    rounded = high * (_TABLE_LENGTH / math.log(2)) + ROUNDER
    bits, multiple = float_to_bits(rounded), (rounded - ROUNDER) / _TABLE_LENGTH
    r, r_low = add_exactly(high - multiple * LOG_2_HIGH, low - multiple * LOG_2_LOW)
    rest = r_low + r * (r_low + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120)))))
    index = 2 * (bits & (_TABLE_LENGTH - 1))
    power, power_low = _POWERS[index], _POWERS[index + 1]
    product, product_low = multiply_exactly(power, r)
    high, low = add_exactly(power, product)
    high, low = add_exactly(high, low + product_low + power_low + power_low * r + power * rest)
    scale = bits_to_float(((bits >> _TABLE_BITS) + 1023) << 52)
    high, low = high * scale, low * scale
    error = bound_exp_error(x[0], x[2], high, _SERIES_ROUNDOFF)
    return high, low, error + (0.0 if x[0] < 709 else math.inf)


@compiled_inline
def compute_log(x: DoubleDouble) -> DoubleDouble:
    """Correct the logarithm y in float64 by log(x·exp(-y)), which is nearly 0."""
    estimate = logarithm.compute_log(x[0])
    ratio = multiply((x[0], x[1], 0.0), compute_exp((-estimate, 0.0, 0.0)))
    change = add(ratio, (-1.0, 0.0, 0.0))
    high, low, error = add((estimate, 0.0, 0.0), change)
    error += change[0] * change[0] + bound_relative_error(x[0], x[2])
    return high, low, error + (0.0 if abs(change[0]) < 2.0**-30 else math.inf)


@compiled_inline
def compute_sine(x: DoubleDouble, quarter_turns: int) -> DoubleDouble:
    """Return sin(x + quarter_turns·π/2), from a tabulated angle and a remainder r < 2⁻¹⁰."""
    rounded = x[0] / _ANGLE[0] + ROUNDER
    r = add(x, multiply((ROUNDER - rounded, 0.0, 0.0), _ANGLE))
    index, square = float_to_bits(rounded) + quarter_turns * _TABLE_LENGTH, r[0] * r[0]
    sine = add((r[0], r[1], 0.0), (r[0] * square * (square / 120 - 1 / 6), 0.0, 0.0))
    change = square * (square * (1 / 24 - square / 720) - 1 / 2) - r[0] * r[1]
    high, low = add_exactly(1.0, change)
    first = multiply(_read_sine(index), (high, low, 0.0))
    high, low, error = add(first, multiply(_read_sine(index + _TABLE_LENGTH), sine))
    return high, low, error + r[2] + _SERIES_ROUNDOFF if abs(x[0]) < 2.0**40 else math.inf


@compiled_inline
def _read_sine(multiple: int) -> DoubleDouble:
    index = 2 * (multiple & (4 * _TABLE_LENGTH - 1))
    return _SINES[index], _SINES[index + 1], 0.0


@compiled
def bound_relative_error(value: float, error: float) -> float:
    """Return the error over the minimum magnitude, which is infinite if the value may be 0."""
    minimum = abs(value) - 1.001 * error  # the factor covers a low part
    return error / minimum if minimum > 0 else math.inf


@compiled_inline
def bound_underflow(size: float) -> float:
    """Bound what underflow adds to a product with a factor of at most `size`. A 0 stays exact."""
    return 0.0 if size == 0 else UNDERFLOW


@compiled
def bound_exp_error(x: float, error: float, value: float, roundoff: float) -> float:
    """Bound the error of `value`, which is exp(x ± error) flushed to 0 or within `roundoff`."""
    flushed = _EXP_UNDERFLOW if value == 0 else 0.0
    bound = (value + flushed) * (error * (1 + error) + roundoff) + flushed + UNDERFLOW
    return UNDERFLOW if x + 1.001 * error < -746 else bound if error < 1 else math.inf


def split_ball(ball: arb) -> DoubleDouble:
    """Convert `ball`, inside `precision`."""
    high = float(ball)
    low = float(ball - high)
    rest = (ball - high - low).abs_upper()
    return high, low, 0.0 if rest == 0 else 2 * float(rest) + UNDERFLOW


with precision(128):
    _POWERS = np.ravel(
        [split_ball(2 ** (arb(k) / _TABLE_LENGTH))[:2] for k in range(_TABLE_LENGTH)]
    )
    _ANGLE = split_ball(arb.pi() / (2 * _TABLE_LENGTH))
    _SINES = np.ravel(
        [split_ball((arb(k) / (2 * _TABLE_LENGTH)).sin_pi())[:2] for k in range(4 * _TABLE_LENGTH)]
    )
