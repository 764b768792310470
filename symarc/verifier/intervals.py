"""Intervals with exact rational ends. FLINT's balls bound irrational ends outwards."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

from flint import arb, fmpq
from gmpy2 import mpq

from symarc.precision import precision
from symarc.verifier.functions import PRIMITIVES

type End = mpq | float  # a float is infinite
_BITS = 128
_MAX_END_BITS = 20_000


class Interval(NamedTuple):
    """The reals from `lower` to `upper`, less the open ends, and less 0 if `excludes_zero`."""

    lower: End = -inf
    upper: End = inf
    lower_open: bool = False
    upper_open: bool = False
    excludes_zero: bool = False

    def satisfies(self, relation: str) -> bool:
        """Return whether every member has `relation` to 0."""
        if relation == "!=":
            return self.excludes_zero or self.satisfies(">") or self.negate().satisfies(">")
        if relation == ">":
            return self.lower > 0 or (self.lower == 0 and (self.lower_open or self.excludes_zero))
        if relation == "==":
            return self.lower >= 0 >= self.upper
        return relation == ">=" and self.lower >= 0

    @property
    def is_empty(self) -> bool:
        is_open = self.lower_open or self.upper_open
        return bool(self.lower > self.upper or (self.lower == self.upper and is_open))

    def negate(self) -> Interval:
        return Interval(
            -self.upper, -self.lower, self.upper_open, self.lower_open, self.excludes_zero
        )

    def intersect(self, other: Interval) -> Interval:
        lower, lower_open = max((self.lower, self.lower_open), (other.lower, other.lower_open))
        upper, closed = min((self.upper, not self.upper_open), (other.upper, not other.upper_open))
        excludes_zero = self.excludes_zero or other.excludes_zero
        lower_open = lower_open or (excludes_zero and lower == 0)
        upper_open = not closed or (excludes_zero and upper == 0)
        return Interval(lower, upper, lower_open, upper_open, excludes_zero)

    def take_hull(self) -> Interval:
        """Enclose the averages of the members: nonzero values of both signs can average to 0."""
        return self.intersect(REALS)._replace(excludes_zero=False)

    def add(self, other: Interval) -> Interval:
        return Interval(
            -inf if -inf in (self.lower, other.lower) else self.lower + other.lower,
            inf if inf in (self.upper, other.upper) else self.upper + other.upper,
            self.lower_open or other.lower_open,
            self.upper_open or other.upper_open,
        )

    def multiply(self, other: Interval) -> Interval:
        corners = [_multiply_ends(*a, *b) for a in self._get_ends() for b in other._get_ends()]
        lower, lower_open = min(corners)
        upper, upper_closed = max((value, not is_open) for value, is_open in corners)
        excludes_zero = lower <= 0 <= upper and self.satisfies("!=") and other.satisfies("!=")
        return Interval(lower, upper, lower_open, not upper_closed, excludes_zero)

    def take_absolute(self) -> Interval:
        if self.lower >= 0 or self.upper <= 0:
            return self if self.lower >= 0 else self.negate()
        return Interval(mpq(0), max(-self.lower, self.upper), self.excludes_zero)

    def raise_to(self, exponent: mpq) -> Interval:
        """Enclose the powers of those members that have one."""
        if exponent == 0:
            return make_point(1)
        if exponent < 0:
            return self.raise_to(-exponent)._invert()
        if exponent == 1:
            return self
        if exponent.denominator > 1:
            base = self.intersect(NONNEGATIVE)
        else:
            base = self if exponent % 2 else self.take_absolute()
        lower, upper = _raise_end(base.lower, exponent), _raise_end(base.upper, exponent)
        return Interval(lower.lower, upper.upper, *base[2:])

    def apply(self, function: str) -> Interval:
        """Enclose the values of a primitive function at those members that have one."""
        if function == "Abs":
            return self.take_absolute()
        primitive = PRIMITIVES[function]
        lower, upper = (x if abs(x) == inf else mpq(x) for x in primitive.bounds)
        bounds = Interval(lower, upper, bool(primitive.direction), bool(primitive.direction))
        direction = primitive.direction
        if not direction:
            values = enclose_ball(primitive.evaluate, self.lower, self.upper)
            return bounds.intersect(values)
        if self.lower < 0 and "x > 0" in primitive.domain:
            return self.intersect(POSITIVE).apply(function)
        start, end = (enclose_ball(primitive.evaluate, x, x) for x in (self.lower, self.upper))
        if direction > 0:
            values = Interval(start.lower, end.upper, self.lower_open, self.upper_open)
        else:
            values = Interval(end.lower, start.upper, self.upper_open, self.lower_open)
        return bounds.intersect(values)

    def _get_ends(self) -> tuple[tuple[End, bool], tuple[End, bool]]:
        return (self.lower, self.lower_open), (self.upper, self.upper_open)

    def _invert(self) -> Interval:
        if self.lower < 0:
            return self.negate()._invert().negate() if self.upper <= 0 else NONZERO
        lower = mpq(0) if self.upper in (0, inf) else 1 / self.upper
        upper = inf if self.lower == 0 else 1 / self.lower
        return Interval(lower, upper, self.upper_open or lower == 0, self.lower_open)


REALS, NONZERO = Interval(), Interval(excludes_zero=True)
NONNEGATIVE, POSITIVE = Interval(mpq(0)), Interval(mpq(0), lower_open=True)
RELATIONS = {">=": NONNEGATIVE, ">": POSITIVE, "==": Interval(mpq(0), mpq(0)), "!=": NONZERO}


def make_point(value: mpq) -> Interval:
    return Interval(mpq(value), mpq(value))


def to_ball(value: mpq) -> arb:
    return arb(fmpq(int(value.numerator), int(value.denominator)))


def enclose_ball(function: Callable[[arb], arb], lower: End = 0, upper: End = 0) -> Interval:
    """Enclose `function` from `lower` to `upper`, with a ball that contains both."""
    if lower == -inf or upper == inf or lower == inf or upper == -inf:
        return REALS
    with precision(_BITS):
        ball = function(to_ball(lower).union(to_ball(upper)) if lower != upper else to_ball(lower))
        if not ball.is_finite():
            return REALS
        return Interval(_round_down(ball.lower()), -_round_down(-ball.upper()))


def _round_down(end: arb) -> End:
    """Convert an exact ball, and replace one with an extreme exponent by a lower bound."""
    mantissa, exponent = map(int, end.man_exp())
    if exponent > _MAX_END_BITS:
        return mpq(2) ** _MAX_END_BITS if mantissa > 0 else -inf
    if exponent < -_MAX_END_BITS:
        return mpq(min(mantissa, 0), 2**_MAX_END_BITS)
    return mantissa * mpq(2) ** exponent


def _multiply_ends(a: End, a_open: bool, b: End, b_open: bool) -> tuple[End, bool]:
    if a == 0 or b == 0:
        return mpq(0), (a != 0 or a_open) and (b != 0 or b_open)
    if isinstance(a, float) or isinstance(b, float):
        return inf if (a > 0) == (b > 0) else -inf, True
    return a * b, a_open or b_open


def _raise_end(end: End, exponent: mpq) -> Interval:
    if isinstance(end, float) or end in (0, 1):
        return Interval(end, end)
    bit_count = end.numerator.bit_length() + end.denominator.bit_length()
    if exponent.denominator == 1 and bit_count * exponent <= _MAX_END_BITS:
        return make_point(end ** int(exponent))
    return enclose_ball(lambda x: x ** to_ball(exponent), end, end)
