"""Decimal text to exact rationals, and back."""

import re
from collections.abc import Iterable, Sequence
from numbers import Rational

import gmpy2
import numpy as np
import sympy as sp

from symarc import limits
from symarc.errors import InputError, format_truncated
from symarc.precision import PRECISION_LOCK

_DECIMAL = re.compile(r"([+-]?)(?=\.?[0-9])([0-9]*)\.?([0-9]*)(?:[eE]([+-]?[0-9]+))?")
_LONG_EXPONENT = re.compile(r"[eEdD][-+]?0*([1-9][0-9]{3,8})")
_FRACTION = re.compile(r"([+-]?[0-9]+)\s*/\s*(0*[1-9][0-9]*)")


def parse_rational(text: str, digit_limit: int) -> sp.Rational | None:
    """Parse a decimal or a fraction of integers; return None for any other text.

    >>> parse_rational("1.25e-1", 100)
    1/8
    """
    if len(text) > digit_limit:
        raise _make_length_error(text, digit_limit)
    if match := _FRACTION.fullmatch(text):
        return to_rational(gmpy2.mpq(gmpy2.mpz(match[1]), gmpy2.mpz(match[2])))
    if not (match := _DECIMAL.fullmatch(text)):
        return None
    sign, integer, fraction, exponent = match.groups(default="0")
    if len(exponent) > 12 or abs(int(exponent)) > digit_limit:
        raise _make_length_error(text, digit_limit)
    scale = gmpy2.mpq(10) ** (int(exponent) - len(fraction))
    return to_rational(gmpy2.mpz(sign + integer + fraction) * scale)


def parse_floats(texts: Sequence[str]) -> np.ndarray | None:
    """Return the float nearest to each text, or None unless all are plain decimals.

    >>> parse_floats(["0.5", "-1e3"]).tolist(), parse_floats(["0.5", "nan"])
    ([0.5, -1000.0], None)
    """
    try:
        if "".join(texts).encode("ascii").translate(None, b"0123456789+-.eE"):
            return None
        return np.fromiter(map(float, texts), float, len(texts))
    except TypeError, ValueError:
        return None


def check_exponents(entries: Iterable[object]) -> None:
    """Refuse entries whose exact values would exhaust memory, such as many times 1e199999."""
    if not (text := " ".join([entry for entry in entries if isinstance(entry, str)])):
        return
    exponents = (min(int(e), limits.VALUE_DIGITS) for e in _LONG_EXPONENT.findall(text))
    if sum(exponents) > limits.ARRAY_EXPONENTS:
        raise InputError(
            f"the exponents of the numbers add up past the limit of {limits.ARRAY_EXPONENTS:,}; "
            "rescale them"
        )


def format_exact(value: sp.Expr) -> str:
    """Return text that parses to exactly `value`: a decimal if there is one, else a formula.

    >>> format_exact(sp.Rational(1, 8)), format_exact(sp.Rational(1, 3))
    ('0.125', '1/3')
    """
    if not value.is_Rational:
        with PRECISION_LOCK:  # ordering the terms of a constant sets mpmath's precision
            return str(value)
    rest, twos = gmpy2.remove(value.q, 2)
    rest, fives = gmpy2.remove(rest, 5)
    if rest != 1 or value.q == 1:
        return str(gmpy2.mpq(value.p, value.q))
    decimal_count = max(twos, fives)
    digits = str(abs(value.p) * gmpy2.mpz(10) ** decimal_count // value.q)
    sign = "-" if value.p < 0 else ""
    if decimal_count > len(digits) + 6:
        return f"{sign}{digits}e-{decimal_count}"
    digits = digits.rjust(decimal_count + 1, "0")
    return f"{sign}{digits[:-decimal_count]}.{digits[-decimal_count:]}"


def to_rational(value: Rational | gmpy2.mpq) -> sp.Rational:
    return sp.Rational.from_coprime_ints(int(value.numerator), int(value.denominator))


def _make_length_error(text: str, digit_limit: int) -> InputError:
    return InputError(
        f"the number {format_truncated(text, 30)} is past the limit of {digit_limit:,} digits, "
        "its exponent included; rescale it"
    )
