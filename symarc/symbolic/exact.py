"""Conversion of single numbers to exact SymPy constants."""

import decimal
import math
import numbers
import sys
from collections.abc import Mapping, Set
from typing import Protocol, TypeGuard

import gmpy2
import mpmath
import numpy as np
import sympy as sp
from mpmath import libmp

from symarc import limits
from symarc.errors import InputError, UndeclaredNameError, format_truncated
from symarc.symbolic.constants import get_sign, to_accurate_ball
from symarc.symbolic.grammar import rebuild
from symarc.symbolic.literals import parse_rational, to_rational
from symarc.symbolic.parser import parse
from symarc.symbolic.spelling import standardise_spelling

_NUMBER_REMEDY = 'give an integer, a fraction, a float, text such as "1/3" or a SymPy constant'


def to_exact_number(value: object, name: str = "the value") -> sp.Expr:
    """Convert `value` to a real constant. A float is the shortest decimal that prints as it.

    >>> to_exact_number(0.1), to_exact_number("1/3"), to_exact_number("log(2)")
    (1/10, 1/3, log(2))
    """
    if type(value) is int:
        return sp.Integer(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise _make_not_finite_error(value, name)
        return to_rational(gmpy2.mpq(float.__repr__(value)))
    if isinstance(value, bool | np.bool_ | np.timedelta64):
        raise InputError(f"{name} is {value}, not a number; {_NUMBER_REMEDY}")
    if isinstance(value, sp.Float):
        return _parse_number(_format_sympy_float(value), name)
    if isinstance(value, sp.Basic):
        return value if value.is_Rational else _validate_constant(value, name)
    if isinstance(value, numbers.Rational):
        return to_rational(value)
    if isinstance(value, np.floating):  # its `str` depends on NumPy's print options
        return _parse_number(np.format_float_scientific(value, unique=True), name)
    if isinstance(value, decimal.Decimal | str):
        return _parse_number(str(value), name)
    if hasattr(value, "_mpf_"):
        return _convert_mpf(value, name)
    raise InputError(f"{name} is {format_truncated(value)}, not a real number; {_NUMBER_REMEDY}")


def to_float(value: sp.Expr) -> float:
    """Return the float nearest to a constant; 0 or infinity if it is out of range."""
    if not value.is_Rational:
        return float(to_accurate_ball(value, 80))
    try:
        return value.p / value.q
    except OverflowError:
        return math.inf if value.p > 0 else -math.inf


def is_array(value: object) -> bool:
    """Return whether `value` is a sequence or an array with at least one axis."""
    if type(value) in (list, tuple, int, float):  # tests of abstract classes are slow
        return isinstance(value, (list, tuple))
    if is_sparse(value):  # the format DOK is a Mapping
        return True
    if isinstance(value, str | bytes | Mapping | Set):
        return False
    is_indexable = hasattr(value, "__iter__") or hasattr(value, "__getitem__")  # a State is not
    return is_indexable and getattr(value, "ndim", 1) > 0 and hasattr(value, "__len__")


class _SparseArray(Protocol):
    def toarray(self) -> np.ndarray: ...


def is_sparse(value: object) -> TypeGuard[_SparseArray]:
    """Return whether `value` is one of SciPy's sparse arrays, without importing SciPy."""
    return hasattr(value, "toarray") and not isinstance(value, type)


def _format_sympy_float(value: sp.Float) -> str:
    """A Float of up to 53 bits is read like a float, though its exponent is unbounded."""
    if value._prec > 53:
        return str(value)
    _, _, exponent, bit_count = value._mpf_
    if sys.float_info.min_exp <= exponent + bit_count <= sys.float_info.max_exp:
        return repr(float(value))
    texts = [libmp.to_str(value._mpf_, digit_count) for digit_count in range(1, 18)]
    exact_texts = (
        text
        for text in texts
        if libmp.from_str(text, value._prec, libmp.round_nearest) == value._mpf_
    )
    return next(exact_texts, texts[-1])


def _parse_number(text: str, name: str) -> sp.Expr:
    cleaned = text.strip() if text.isascii() else standardise_spelling(text)
    if (number := parse_rational(cleaned, limits.VALUE_DIGITS)) is not None:
        return number
    if cleaned.lower().lstrip("+-") in ("nan", "snan", "inf", "infinity", "oo", "∞"):
        raise _make_not_finite_error(text, name)
    try:
        value = parse(text)
    except InputError as error:
        remedy = _NUMBER_REMEDY if isinstance(error, UndeclaredNameError) else error.message
        raise InputError(
            f"{name} is {format_truncated(text)}, which is not a number", remedy
        ) from None
    return _validate_constant(value, name)


def _validate_constant(value: sp.Basic, name: str) -> sp.Expr:
    if value in (sp.nan, sp.oo, -sp.oo, sp.zoo):
        raise _make_not_finite_error(value, name)
    if not getattr(value, "is_number", False):
        raise InputError(
            f"{name} is {format_truncated(value)}, which is not a constant; {_NUMBER_REMEDY}"
        )
    return rebuild(value, to_exact_number)


def _convert_mpf(value: mpmath.mpf, name: str) -> sp.Expr:
    if callable(value):  # mpmath.pi takes the caller's precision
        raise InputError(f'{name} is a constant of mpmath; give it as text, such as "pi" or "E"')
    negative, mantissa, exponent, _ = value._mpf_
    if not mantissa and exponent:
        raise _make_not_finite_error(value, name)
    if abs(exponent) > limits.VALUE_DIGITS * 3.33:
        raise InputError(
            f"{name} is past the limit of {limits.VALUE_DIGITS:,} digits, its exponent included; "
            "rescale it"
        )
    return to_rational((-mantissa if negative else mantissa) * gmpy2.mpq(2) ** int(exponent))


def _make_not_finite_error(value: object, name: str) -> InputError:
    return InputError(f"{name} is {value}; every number must be finite, so remove or replace it")


def validate_positive(value: object, name: str) -> sp.Expr:
    number = to_exact_number(value, name)
    if get_sign(number) <= 0:
        raise InputError(f"{name} is {format_truncated(value)}; give a number above 0")
    return number
