"""The interval of each entry of a variable, and how drawn numbers are mapped into it."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import sympy as sp

from symarc.errors import InputError
from symarc.precision import precision
from symarc.symbolic.assumptions import SymbolBound, find_bounds
from symarc.symbolic.constants import to_ball
from symarc.symbolic.constraints import Constraint
from symarc.testing.case import Exact
from symarc.testing.decoding import Vector, scale_down

_DENOMINATOR = 10**15  # of the rational that replaces an irrational bound
_STRICT_MARGIN = Fraction(1, 1_000)


class Interval(NamedTuple):
    """An interval with rational or infinite ends."""

    lower: Exact = -math.inf
    upper: Exact = math.inf
    is_lower_strict: bool = False
    is_upper_strict: bool = False

    def intersect(self, bound: SymbolBound) -> Interval:
        """Return the part that satisfies a constant `bound`."""
        end = bound.side * _round_up(bound.value if bound.side > 0 else -bound.value)
        if bound.side > 0 and (end, bound.is_strict) > (self.lower, self.is_lower_strict):
            return self._replace(lower=end, is_lower_strict=bound.is_strict)
        if bound.side < 0 and (-end, bound.is_strict) > (-self.upper, self.is_upper_strict):
            return self._replace(upper=end, is_upper_strict=bound.is_strict)
        return self

    def truncate(self, largest: Fraction | None) -> Interval:
        """Return the part within `largest` of the lower end, or else the upper end, or else 0."""
        if largest is None or self.upper - self.lower <= largest:
            return self
        if self.lower != -math.inf:
            return self._replace(upper=self.lower + largest, is_upper_strict=False)
        if self.upper != math.inf:
            return self._replace(lower=self.upper - largest)
        return Interval(-largest, largest)

    def get_limits(self, value: Exact) -> tuple[Exact, Exact]:
        """Return the ends of a closed subinterval, which contains `value` if this one does."""
        lower, upper, scale = self.lower, self.upper, min(1, self.upper - self.lower)
        if self.is_lower_strict:
            lower += _STRICT_MARGIN * (value - lower if lower < value < upper else scale)
        if self.is_upper_strict:
            upper -= _STRICT_MARGIN * (upper - value if self.lower < value < upper else scale)
        return lower, upper

    def clip(self, value: Exact) -> Exact:
        lower, upper = self.get_limits(value)
        return min(max(value, lower), upper)


def map_into_intervals(style: int, values: Vector, intervals: Sequence[Interval]) -> Vector:
    """Use each |value| as a distance from an end of its interval, or as a fraction of its width."""
    if intervals[0] == Interval():
        return values
    distances, mode = [abs(value) for value in values], style // 8 % 4
    if mode == 3:  # reaches the first end
        shift = min(distances)
        distances = [distance - shift for distance in distances]
    widths = [interval.upper - interval.lower for interval in intervals]
    if widths[0] != math.inf:
        scale = max(distances) if mode == 1 else 0  # reaches the other end
        fractions = [x / scale for x in distances] if scale else scale_down(distances, Fraction(1))
        distances = [fraction * width for fraction, width in zip(fractions, widths, strict=True)]
    results = []
    for distance, interval in zip(distances, intervals, strict=True):
        lower, upper = interval[:2]
        if lower == -math.inf or (mode == 2 and upper != math.inf):
            results.append(interval.clip(upper - distance))
            continue
        if mode < 3 and upper == math.inf and lower.denominator > 10**6:  # for short witnesses
            lower = Fraction(math.ceil(lower * 10 ** (mode + 1)), 10 ** (mode + 1))
        results.append(interval.clip(lower + distance))
    return results


def collect_bounds(
    names: Sequence[str], constraints: Iterable[Constraint]
) -> dict[str, list[SymbolBound]]:
    """Return the bounds of each name, with those that keep later names' intervals nonempty.

    This is Fourier-Motzkin elimination, from the last name to the first.
    """
    known, bounds = list(constraints), {}
    for index, name in reversed(list(enumerate(names))):
        bounds[name] = list(dict.fromkeys(find_bounds(sp.Symbol(name), known)))
        later = [sp.Symbol(other) for other in names[index:]]
        usable = [bound for bound in bounds[name] if not bound.value.has(*later)]
        known += [
            Constraint(
                upper.value - lower.value, ">" if lower.is_strict or upper.is_strict else ">="
            )
            for lower, upper in product(usable, repeat=2)
            if lower.side > upper.side
        ]
    return bounds


@lru_cache(maxsize=4_096)
def _round_up(bound: sp.Expr) -> Fraction:
    """Return `bound` if it is rational, and else the next multiple of 1/_DENOMINATOR."""
    if bound.is_Rational:
        return Fraction(bound.p, bound.q)
    with precision(128):
        scaled = to_ball(bound) * _DENOMINATOR
        if not scaled.is_finite():
            raise InputError(
                f"the domain has the bound {bound} for some parameters, which is not a real number",
                'declare them with narrower kinds, such as "positive"',
            )
        mantissa, exponent = scaled.upper().ceil().upper().man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent) / _DENOMINATOR
