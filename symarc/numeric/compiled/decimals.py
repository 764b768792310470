"""The difference between a float and its shortest decimal, which is the number that it denotes.

Let 10**k be the least power of ten above the float's spacing. The interval that rounds to the float
holds at most one multiple of 10**k. That is the shortest decimal, or else the nearest multiple of
10**(k - 1) is.
"""

import math

import numpy as np
from flint import arb
from numpy.typing import NDArray

from symarc.numeric.compiled.compiler import (
    bits_to_float,
    compiled,
    compiled_inline,
    entry_point,
    float_to_bits,
)
from symarc.numeric.compiled.double_double import multiply_exactly, split_ball
from symarc.precision import precision

_MANTISSA_MASK = (1 << 52) - 1
_MARGIN = 2.0**-40  # far above the error of a remainder, which is about 2⁻⁵⁰


def compute_decimal_residuals(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each shortest decimal minus its float, to 2⁻⁹⁵ of the float; or NaN at a near tie.

    >>> compute_decimal_residuals(np.array([0.1, 0.3])).round(20)
    array([-5.55e-18,  1.11e-17])
    """
    floats, residuals = values.ravel(), np.empty(values.shape)
    floats.setflags(write=False)  # Numba would compile for writable arrays too
    _write_residuals(floats, residuals.reshape(-1))
    return residuals


def _tabulate_spacings() -> NDArray[np.float64]:
    """For each biased exponent: the spacing over 10**k in two parts, and the spacing."""
    rows = []
    with precision(160):
        for biased_exponent in range(2048):
            exponent = max(biased_exponent, 1) - 1075
            ratio = arb(2) ** exponent / arb(10) ** (math.floor(exponent * math.log10(2)) + 1)
            rows.append((*split_ball(ratio)[:2], math.ldexp(1, exponent)))
    return np.ravel(rows)


_SPACINGS = _tabulate_spacings()


@entry_point
def _write_residuals(values: NDArray[np.float64], residuals: NDArray[np.float64]) -> None:
    for index in range(len(values)):
        value = values[index]
        bits = float_to_bits(value)
        row, fraction = 3 * ((bits >> 52) & 2047), bits & _MANTISSA_MASK
        mantissa = bits_to_float(fraction | (1075 << 52))
        spacing_count = _locate_decimal(mantissa, _SPACINGS[row], _SPACINGS[row + 1], fraction == 0)
        residual = math.copysign(1.0, value) * spacing_count * _SPACINGS[row + 2]
        residuals[index] = residual if row else 0.0  # that of a subnormal underflows


@compiled_inline
def _locate_decimal(mantissa: float, spacing: float, spacing_low: float, is_power: bool) -> float:
    """Return the residual in units of the spacing, given that spacing in units of 10**k."""
    high, low = multiply_exactly(mantissa, spacing)
    coarse = _round_remainder(_round_remainder(high) + (low + mantissa * spacing_low))
    fine = _round_remainder(10 * coarse)
    is_coarse = abs(coarse) < spacing / 2
    is_tie = (abs(abs(coarse) - spacing / 2) < _MARGIN) | (
        (not is_coarse) & (abs(fine) > 0.5 - _MARGIN)
    )
    offset = -(coarse if is_coarse else 0.1 * fine) / spacing
    # Below a power of 2 the interval is half as long.
    return math.nan if is_tie | (is_power & (offset < _MARGIN - 0.25)) else offset


@compiled
def _round_remainder(x: float) -> float:
    return x - np.rint(x)
