"""exp in float64 without branches or library calls, so that loops over it vectorise."""

import math

from symarc.numeric.compiled.compiler import bits_to_float, compiled, float_to_bits

UNDERFLOW = 4e-308  # exceeds every result that `compute_exp` flushes to 0

ROUNDER = 1.5 * 2.0**52
_LOG2_E = 1 / math.log(2)
LOG_2_HIGH, LOG_2_LOW = 0.693147180369123816490, 1.90821492927058770002e-10
_COEFFICIENTS = tuple(1 / math.factorial(k) for k in range(13, -1, -1))


@compiled
def compute_exp(x: float) -> float:
    """Return exp(x) to within 2·2⁻⁵³ of itself; 0 below x = -708, and infinity above 709."""
    rounded = x * _LOG2_E + ROUNDER
    exponent = rounded - ROUNDER
    reduced = (x - exponent * LOG_2_HIGH) - exponent * LOG_2_LOW
    value = 0.0
    for coefficient in _COEFFICIENTS:
        value = value * reduced + coefficient
    value *= bits_to_float((float_to_bits(rounded) + 1023) << 52)
    return 0.0 if x < -708 else math.inf if x > 709 else value
