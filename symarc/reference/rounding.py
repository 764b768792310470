"""The rounding error in a solver's values and times, inferred from the digits that they have."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import gmpy2
import sympy as sp

from symarc import limits
from symarc.numeric.columns import MultiprecisionColumn
from symarc.reference.outputs import Output
from symarc.symbolic.exact import to_float

_FLOAT32_BITS, _FLOAT64_BITS = 24, 53
_SAMPLE_SIZE = 20
_MIN_ROUNDED_TIME_DIGITS = 6  # printf's default; a shorter time, such as 0.9999, is meant exactly
_DEFAULT_FLOAT32_STEP_COUNT = 2_000
# Margins for entries whose errors are amplified, or that are printed with fewer digits.
_ARITHMETIC_MARGIN, _PRINTING_MARGIN = 4, 20


@dataclass(frozen=True)
class Precision:
    """The significand bits of a solver's arithmetic, and the significant digits that it prints."""

    bit_count: float
    digit_count: float

    def estimate_attainable_digits(self, step_count: float) -> float:
        """Return the digits that rounding leaves, if it adds up as a random walk over the steps."""
        growth = _ARITHMETIC_MARGIN * math.sqrt(max(step_count, 1))
        return min(
            self.bit_count * math.log10(2) - math.log10(growth),
            self.digit_count - math.log10(_PRINTING_MARGIN),
        )


def infer_precision(outputs: Iterable[Output]) -> Precision:
    """Return the highest precision in the outputs, so that one with short values excuses none."""
    values: list[sp.Rational] = []
    for output in outputs:
        for state in output.states[:: -max(len(output.states) // 3, 1)]:
            for column in state.f_column, state.P_column:
                if isinstance(column, MultiprecisionColumn):
                    return Precision(math.inf, column.values[0].digits)
                sample = column.get_exact_at(slice(None, None, max(len(column) // _SAMPLE_SIZE, 1)))
                values += (value for value in sample if value.is_Rational and value)
    digit_count = max((_split_decimal(value)[0] for value in values), default=math.inf)
    for bit_count in _FLOAT32_BITS, _FLOAT64_BITS:
        if values and all(_is_printed_float(value, bit_count) for value in values):
            return Precision(bit_count, digit_count)
    return Precision(max((value.p.bit_length() for value in values), default=math.inf), digit_count)


def estimate_time_tolerances(times: Sequence[sp.Expr], step: sp.Expr | None) -> list[float]:
    """Bound how far a clock `t += step`, once printed, can be from each time that it stands for."""
    step_size = None if step is None else to_float(step)
    return [_estimate_time_tolerance(time, step_size) for time in times]


def _estimate_time_tolerance(time: sp.Expr, step_size: float | None) -> float:
    magnitude = abs(to_float(time))
    bit_count, step_count, printing_error = _FLOAT64_BITS, float(limits.SCHEME_STEPS), 0.0
    if time.is_Rational and time:
        digit_count, last_digit_unit = _split_decimal(time)
        if digit_count >= _MIN_ROUNDED_TIME_DIGITS:
            printing_error = float(last_digit_unit)
            if _is_printed_float(time, _FLOAT32_BITS):
                bit_count, step_count = _FLOAT32_BITS, _DEFAULT_FLOAT32_STEP_COUNT
    if step_size is not None:
        step_count = magnitude / step_size
    return magnitude * (step_count + 4) * 2.0**-bit_count + printing_error


def _split_decimal(value: sp.Rational) -> tuple[float, gmpy2.mpq]:
    """Return the significant digit count and the last digit's unit; (inf, 0) if digits recur."""
    odd_part, twos = gmpy2.remove(value.q, 2)
    remainder, fives = gmpy2.remove(odd_part, 5)
    if remainder != 1:
        return math.inf, gmpy2.mpq(0)
    decimal_places = max(twos, fives)
    significand, zeros = gmpy2.remove(abs(value.p) * gmpy2.mpz(10) ** decimal_places // value.q, 10)
    return len(significand.digits()), gmpy2.mpq(10) ** (zeros - decimal_places)


def _is_printed_float(value: sp.Rational, bit_count: int) -> bool:
    """Return whether a float with `bit_count` bits rounds to `value` at its last digit."""
    fraction = gmpy2.mpq(value.p, value.q)
    return (
        2 * abs(gmpy2.mpq(gmpy2.mpfr(fraction, bit_count)) - fraction) <= _split_decimal(value)[1]
    )
