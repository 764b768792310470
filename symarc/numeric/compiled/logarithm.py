"""log in float64 without branches or library calls, so that loops over it vectorise."""

import math

from symarc.numeric.compiled.compiler import bits_to_float, compiled_inline, float_to_bits
from symarc.numeric.compiled.exponential import LOG_2_HIGH, LOG_2_LOW

LOG_ROUNDOFF = 4 * 2.0**-53

_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_ONE_BITS = 1023 << 52
_COEFFICIENT_PAIRS = tuple((2 / (4 * k - 1), 2 / (4 * k + 1)) for k in range(5, 0, -1))


@compiled_inline
def compute_log(x: float) -> float:
    """Return log(x) to within LOG_ROUNDOFF of itself, or NaN unless 0 < x < ∞.

    With x = 2**exponent·(1 + m) and s = m/(2 + m), log(1 + m) = 2·atanh(s), and |s| < 0.172.
    """
    is_tiny = x < 2.0**-1000
    bits = float_to_bits(x * (2.0**100 if is_tiny else 1.0))
    exponent_bits = (bits + (_ONE_BITS - _SQRT_HALF_BITS)) & (2047 << 52)
    m = bits_to_float(bits - exponent_bits + _ONE_BITS) - 1
    biased = bits_to_float((exponent_bits >> 52) | (1075 << 52)) - 2.0**52
    exponent = biased - (1123.0 if is_tiny else 1023.0)
    s, even, odd = m / (2 + m), 0.0, 0.0
    square = s * s
    for first, second in _COEFFICIENT_PAIRS:  # two chains, whose latencies overlap
        even, odd = even * (square * square) + first, odd * (square * square) + second
    series = even + odd * square
    value = exponent * LOG_2_HIGH + (m - (s * (m - series * square) - exponent * LOG_2_LOW))
    return value if (x > 0) & (x < math.inf) else math.nan
