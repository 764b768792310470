"""The numbers that `digits=` returns."""

import decimal
import math
import operator
import re
from fractions import Fraction
from functools import cache
from typing import SupportsIndex, SupportsInt

import mpmath
from flint import arb
from mpmath import libmp

from symarc import limits
from symarc.errors import InputError, format_truncated

FLOAT_TOLERANCE = 1e-9
BOUND_DIGITS = 2  # of an error bound
_FRACTION_BITS = 6_000  # of a mantissa or exponent: Python prints no integer over 4,300 digits


class Digits(mpmath.mpf):
    """An `mpf` that prints all of its correct digits, whatever `mpmath.mp.dps` is.

    It prints one digit more than requested, so that the text is also within 10⁻ᵈ.
    `format`, `round`, `abs` and negation keep those digits. Other arithmetic is plain mpmath, at
    the caller's precision.

    >>> Digits.from_binary(2**200 // 3, -200, 20)
    mpf('0.333333333333333333333')
    """

    __slots__ = ("digits",)
    digits: int

    @classmethod
    def from_binary(cls, mantissa: SupportsInt, exponent: SupportsInt, digits: int) -> Digits:
        """Return mantissa·2^exponent, rounded to `digits` plus guard bits."""
        value = object.__new__(cls)
        bits = cls.count_stored_bits(digits)
        value._mpf_ = libmp.from_man_exp(int(mantissa), int(exponent), bits, libmp.round_nearest)
        value.digits = digits
        return value

    @classmethod
    def from_ball(cls, ball: arb, digits: int) -> Digits:
        mantissa, exponent = ball.mid().man_exp()
        return cls.from_binary(mantissa, exponent, digits)

    @classmethod
    def from_upper_bound(cls, ball: arb) -> Digits:
        """Return an upper bound of a nonnegative ball, padded so that its text is one too."""
        return cls.from_ball((ball * 1.0625).upper(), BOUND_DIGITS)

    @staticmethod
    def count_stored_bits(digits: int) -> int:
        return to_accuracy_bits(digits) + 8

    def to_ball(self) -> arb:
        return arb(self._get_mantissa_and_exponent())

    def __str__(self) -> str:
        return libmp.to_str(self._mpf_, self.digits + 1)

    def __repr__(self) -> str:
        return f"mpf('{self}')"

    def __format__(self, spec: str) -> str:
        """Format as a float does. Digits beyond those of `str` are zeros.

        >>> f"{Digits.from_binary(2**200 // 3, -200, 30):.20e}"
        '3.33333333333333333333e-01'
        """
        if not spec:
            return str(self)
        format(0.0, spec)  # raises for a spec that is invalid
        if spec[-1] not in "eEfFgG%":
            spec += "g" if re.search(r"\.[0-9]+$", spec) else f".{self.digits + 1}g"
        if spec[-1] in "fF%" and self.magnitude_bits > limits.VALUE_DIGITS * math.log2(10):
            raise InputError(
                f"{format_truncated(self)} is too large for the format {spec!r}; use 'e'"
            )
        # Rounding the text of `str` would round twice, so start from every stored digit.
        text = self._format_digits(spec, libmp.repr_dps(self.count_stored_bits(self.digits)))
        significant = re.sub(r"[^0-9]", "", text.lower().partition("e")[0]).lstrip("0")
        if len(significant) <= self.digits + 1:
            return text
        return self._format_digits(spec, self.digits + 1)

    def __round__(self, ndigits: int | None = None) -> int | Digits:
        if ndigits is None:
            return int(libmp.to_int(self._mpf_, libmp.round_nearest))
        decimal_count = operator.index(ndigits)
        scaled_bits = self.magnitude_bits + decimal_count * math.log2(10)
        if scaled_bits > self.count_stored_bits(self.digits):
            return self
        if scaled_bits < -2 or not self:
            return self.from_binary(0, 0, self.digits)
        bits = 2 * self.count_stored_bits(self.digits)
        scale = libmp.mpf_pow_int(libmp.ften, abs(decimal_count), bits)
        multiply, divide = libmp.mpf_mul, libmp.mpf_div
        forward, backward = (multiply, divide) if decimal_count >= 0 else (divide, multiply)
        integer = libmp.mpf_nint(forward(self._mpf_, scale, bits))
        rounded = backward(integer, scale, self.count_stored_bits(self.digits), libmp.round_nearest)
        return self._from_mpf(rounded)

    def __neg__(self) -> Digits:
        return self._from_mpf(libmp.mpf_neg(self._mpf_))

    def __abs__(self) -> Digits:
        return self._from_mpf(libmp.mpf_abs(self._mpf_))

    def __floor__(self) -> int:
        return int(libmp.to_int(self._mpf_, libmp.round_floor))

    def __ceil__(self) -> int:
        return int(libmp.to_int(self._mpf_, libmp.round_ceiling))

    def __trunc__(self) -> int:
        return int(self)

    @property
    def magnitude_bits(self) -> int:
        """The least e for which the absolute value is below 2**e."""
        _, _, exponent, bit_count = self._mpf_
        return int(exponent + bit_count)

    def _get_mantissa_and_exponent(self) -> tuple[int, int]:
        negative, mantissa, exponent, _ = self._mpf_
        return int(-mantissa if negative else mantissa), int(exponent)

    def _from_mpf(self, parts: tuple[int, int, int, int]) -> Digits:
        value = object.__new__(Digits)
        value._mpf_, value.digits = parts, self.digits
        return value

    def _format_digits(self, spec: str, digit_count: int) -> str:
        with decimal.localcontext(decimal.Context(rounding=decimal.ROUND_HALF_EVEN)):
            try:
                value = decimal.Decimal(libmp.to_str(self._mpf_, digit_count))
            except decimal.InvalidOperation:
                raise InputError(
                    f"the exponent of {format_truncated(self)} is too long; use str()"
                ) from None
            # Fraction lays a number out as float does; Decimal has its own style, but any size.
            is_short = (
                max(abs(self.magnitude_bits), self.count_stored_bits(self.digits)) < _FRACTION_BITS
            )
            return format(Fraction(value) if is_short else value, spec)

    def __reduce__(self) -> tuple[object, ...]:
        return self.from_binary, (*self._get_mantissa_and_exponent(), self.digits)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[object, ...]:
        return self.__reduce__()


class ComplexDigits(mpmath.mpc):
    """An `mpc` whose two parts are `Digits`, and which prints them whatever `mpmath.mp.dps` is.

    >>> ComplexDigits.from_parts(Digits.from_binary(1, -1, 20), Digits.from_binary(-3, 0, 20))
    mpc(real='0.5', imag='-3.0')
    """

    __slots__ = ("imag", "real")
    real: Digits
    imag: Digits

    @classmethod
    def from_parts(cls, real: Digits, imaginary: Digits) -> ComplexDigits:
        value = object.__new__(cls)
        value._mpc_, value.real, value.imag = (real._mpf_, imaginary._mpf_), real, imaginary
        return value

    def __str__(self) -> str:
        return f"({self.real} {'-' if self.imag < 0 else '+'} {abs(self.imag)}j)"

    def __repr__(self) -> str:
        return f"mpc(real='{self.real}', imag='{self.imag}')"

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[object, ...]:
        return self.from_parts, (self.real, self.imag)


@cache
def to_accuracy_bits(digits: int) -> int:
    """Return the relative accuracy, in bits, that a result with `digits` must have.

    It is two digits more than promised, and never less than a float has.
    """
    return max(math.ceil((digits + 2) * math.log2(10)), 54)
