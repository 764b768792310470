"""Results as decimal text that reads back to the same bits."""

import math

import numpy as np
from flint import arb
from mpmath import libmp

from symarc import limits
from symarc.aliases import Result
from symarc.errors import InputError, format_truncated
from symarc.numeric.digits import Digits
from symarc.precision import precision
from symarc.symbolic.literals import parse_floats

_EXPONENT_DIGITS = 1_000


def format_result(value: Result, radius: Digits | None = None) -> str:
    """Format a float or an mpf. With a `radius`, the rounding error is far below it.

    >>> third = Digits.from_binary(2**200 // 3, -200, 20)
    >>> parse_results([format_result(third)], "x", 20)[0] == third
    True
    """
    if not isinstance(value, Digits):
        return repr(float(value))
    bits = Digits.count_stored_bits(value.digits)
    if radius is not None and value:
        _, _, exponent, bit_count = value._mpf_
        # A radius is padded by a sixteenth, which covers this rounding; a radius of 0 allows none.
        exact_bits = 4 * (bit_count + abs(exponent))
        required_bits = exponent + bit_count - radius.magnitude_bits + 8 if radius else exact_bits
        bits = max(bits, min(required_bits, exact_bits, 3 * limits.VALUE_DIGITS))
    return libmp.to_str(value._mpf_, math.ceil(bits * math.log10(2)) + 2)


def parse_results(texts: list[str], name: str, digits: int | None) -> np.ndarray:
    """Parse decimals as float64, or as the mpf of a run with `digits`."""
    floats = parse_floats(texts)
    if floats is None or any(_is_too_long(text) for text in texts if len(text) > _EXPONENT_DIGITS):
        invalid = next(text for text in texts if parse_floats([text]) is None or _is_too_long(text))
        raise InputError(f"{name} must hold decimal strings, got {format_truncated(invalid)}")
    if digits is not None:
        with precision(Digits.count_stored_bits(digits) + 64):
            return np.array([Digits.from_ball(arb(text), digits) for text in texts], dtype=object)
    if not np.isfinite(floats).all():
        raise InputError(f"{name} is past the range of float64")
    return floats


def _is_too_long(text: str) -> bool:
    exponent = text.lower().partition("e")[2]
    return len(text) > limits.VALUE_DIGITS or len(exponent) > _EXPONENT_DIGITS
