"""Intervals of float64 with outward rounding, vectorised over points and over boxes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, reduce

import numpy as np
import sympy as sp
from flint import arb

from symarc.numeric.arithmetics.bounded import (
    LIBRARY_UNITS,
    UNIT_ROUNDOFF,
    Bounded,
    BoundedFloats,
)
from symarc.numeric.arithmetics.protocol import Array, Coefficient
from symarc.numeric.columns import Column
from symarc.numeric.lowering import lower_expressions
from symarc.numeric.program import Program
from symarc.precision import precision
from symarc.symbolic.definition import FunctionDefinition

type Endpoint = np.ndarray | float

_UNDERFLOW = 2.0**-1000  # above the subnormal numbers, on which arithmetic is slow


@dataclass(frozen=True, slots=True)
class Interval:
    """The numbers from `low` to `high`, entry by entry. NaN in either means possibly undefined.

    Operators round outward, and take a float as exact. Use them under `np.errstate(all="ignore")`.

    >>> third = Interval.of(1.0) / 3.0
    >>> bool(third.low < 1 / 3 < third.high)
    True
    """

    low: np.ndarray
    high: np.ndarray
    __array_ufunc__ = None  # so that an array on the left defers to the reflected operator

    @classmethod
    def of(cls, low: Interval | Endpoint, high: Endpoint | None = None) -> Interval:
        if isinstance(low, Interval):
            return low
        return cls(np.asarray(low, float), np.asarray(low if high is None else high, float))

    @classmethod
    def from_bounded(cls, estimate: Bounded) -> Interval:
        return cls.of(estimate.value) + cls.of(-estimate.error, estimate.error)

    @classmethod
    def from_column(cls, column: Column) -> Interval:
        """Enclose each entry. A zero stays exact, and no enclosure crosses 0."""
        x, signs = cls.from_bounded(column.bounded), column.signs
        return x.clip(np.where(signs < 0, -np.inf, 0), np.where(signs > 0, np.inf, 0))

    @property
    def midpoint(self) -> np.ndarray:
        return self.low / 2 + self.high / 2

    @property
    def magnitude(self) -> np.ndarray:
        return np.maximum(-self.low, self.high)

    @property
    def min_magnitude(self) -> np.ndarray:
        return np.maximum(np.maximum(self.low, -self.high), 0)

    @property
    def is_finite(self) -> np.ndarray:
        return np.isfinite(self.low) & np.isfinite(self.high)

    def __getitem__(self, index: object) -> Interval:
        return Interval(self.low[index], self.high[index])  # type: ignore[call-overload]

    def __neg__(self) -> Interval:
        return Interval(-self.high, -self.low)

    def __abs__(self) -> Interval:
        return Interval(self.min_magnitude, self.magnitude)

    def __add__(self, other: Interval | Endpoint) -> Interval:
        other = Interval.of(other)
        return _round_outward(self.low + other.low, self.high + other.high)

    def __sub__(self, other: Interval | Endpoint) -> Interval:
        other = Interval.of(other)
        return _round_outward(self.low - other.high, self.high - other.low)

    def __rsub__(self, other: Endpoint) -> Interval:
        return Interval.of(other) - self

    def __mul__(self, other: Interval | Endpoint) -> Interval:
        a, b = self, Interval.of(other)
        if a is b:
            a = b = abs(a)
        if _is_nonnegative(a):
            a, b = b, a
        if not _is_nonnegative(b):
            products = a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high
            return _enclose_values(*products, absolute=_UNDERFLOW)
        if _is_nonnegative(a):
            product = _round_outward(a.low * b.low, a.high * b.high, absolute=_UNDERFLOW)
            return Interval(np.maximum(product.low, 0), product.high)
        low = np.minimum(a.low * b.low, a.low * b.high)
        high = np.maximum(a.high * b.low, a.high * b.high)
        return _round_outward(low, high, absolute=_UNDERFLOW)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Interval | Endpoint) -> Interval:
        return self * Interval.of(other).invert()

    def invert(self) -> Interval:
        numerator = np.where((self.low > 0) | (self.high < 0), 1.0, np.nan)
        return _round_outward(numerator / self.high, numerator / self.low, absolute=_UNDERFLOW)

    def sum(self) -> Interval:
        """Sum along the last axis, which is kept if there are others."""
        rounding = 2 * (self.low.shape[-1] + 1) * UNIT_ROUNDOFF  # holds in any order of summation
        low, high = self.low - rounding * abs(self.low), self.high + rounding * abs(self.high)
        return Interval(*(x.sum(-1, keepdims=x.ndim > 1) for x in (low, high)))

    def to_bounded(self) -> Bounded:
        centre = self.midpoint
        return Bounded(centre, (self - centre).magnitude)

    def union(self, other: Interval) -> Interval:
        return Interval(np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    def intersect(self, other: Interval) -> Interval:
        """Narrow this enclosure by `other`, wherever that is finite."""
        is_finite = other.is_finite
        if is_finite.all():
            return Interval(np.maximum(self.low, other.low), np.minimum(self.high, other.high))
        return self.clip(*(np.where(is_finite, end, np.nan) for end in (other.low, other.high)))

    def clip(self, low: Endpoint, high: Endpoint) -> Interval:
        """Intersect with another range. NaN in `low` or `high` is ignored, and NaN here is kept."""
        return Interval(
            np.maximum(self.low, np.fmax(low, -np.inf)),
            np.minimum(self.high, np.fmin(high, np.inf)),
        )


def _is_nonnegative(x: Interval) -> bool:
    return bool(x.low.min() >= 0)


def _round_outward(low: Array, high: Array, units: int = 1, absolute: float = 0.0) -> Interval:
    """Cover an error of `units`·2⁻⁵³·|value| + `absolute`, and the rounding of this correction."""
    relative = (units + 1 + (units > 1)) * UNIT_ROUNDOFF
    if not absolute:
        return Interval(low - relative * abs(low), high + relative * abs(high))
    return Interval(
        low - (relative * abs(low) + absolute), high + (relative * abs(high) + absolute)
    )


def _enclose_values(*values: Array, units: int = 1, absolute: float = 0.0) -> Interval:
    return _round_outward(reduce(np.minimum, values), reduce(np.maximum, values), units, absolute)


def _mask_undefined(x: Interval, is_defined: Array) -> Interval:
    if np.all(is_defined):
        return x
    return Interval(np.where(is_defined, x.low, np.nan), np.where(is_defined, x.high, np.nan))


class Intervals:
    """Runs a program on `Interval` values, under `np.errstate(all="ignore")`.

    Points lie along the last axis, and an axis before it holds separate boxes. Across a jump,
    a result encloses the values on both sides.
    """

    def __init__(self, n: int, matrices: Mapping[str, Interval] = frozendict()) -> None:
        self.n, self.matrices = n, matrices

    def constant(self, value: Coefficient | sp.Expr) -> Interval:
        return _enclose_constant(value)

    def linear(
        self, weights: tuple[Coefficient, ...], offset: Coefficient, *operands: Interval
    ) -> Interval:
        terms = [
            x if weight == 1 else -x if weight == -1 else _scale(x, weight)
            for weight, x in zip(weights, operands, strict=True)
        ]
        return reduce(Interval.__add__, [self.constant(offset)] * bool(offset) + terms)

    def mul(self, a: Interval, b: Interval) -> Interval:
        return a * b

    def inv(self, x: Interval) -> Interval:
        return x.invert()

    def exp(self, x: Interval) -> Interval:
        result = _round_outward(np.exp(x.low), np.exp(x.high), LIBRARY_UNITS, _UNDERFLOW)
        return Interval(np.maximum(result.low, 0), result.high)

    def log(self, x: Interval) -> Interval:
        result = _round_outward(np.log(x.low), np.log(x.high), LIBRARY_UNITS)
        return _mask_undefined(result, x.low > 0)

    def pow(self, base: Interval, exponent: Interval) -> Interval:
        corners = (x**y for x in (base.low, base.high) for y in (exponent.low, exponent.high))
        result = _enclose_values(*corners, units=LIBRARY_UNITS, absolute=_UNDERFLOW)
        is_defined = (base.low > 0) | ((base.low == 0) & (exponent.low > 0))
        return _mask_undefined(result.clip(0, np.inf), is_defined & exponent.is_finite)

    def xlog(self, power: int, a: Interval, b: Interval) -> Interval:
        return reduce(Interval.__mul__, [self.log(b)] * power, a)

    def call(
        self, function: FunctionDefinition, parameters: tuple[int, ...], x: Interval
    ) -> Interval:
        rule = function.get_primitive()
        if function.branches:  # it is linear on each side of 0
            shift = _UNDERFLOW * function.has_jump
            arguments = x.low - shift, x.high + shift, np.clip(0, x.low, x.high)
            return _enclose_values(*map(rule.evaluate, arguments))
        result = _evaluate_primitive(function, parameters, x.low, x.high)
        if not function.is_increasing:
            # It can pass the values at the ends only by rising and then falling, or the reverse.
            program = get_derivative_program(function, parameters)
            (slope,) = program.run(_LipschitzIntervals(self.n), {"x": x})
            excess = Interval.of(x.high) - x.low
            excess *= np.maximum(np.minimum(-slope.low, slope.high), 0)
            result += Interval(-excess.high, excess.high)
        is_defined = ~np.isnan(rule.bound_slope(*parameters, x.low, x.high))
        return _mask_undefined(result.clip(*_get_range(function, parameters)), is_defined)

    def broadcast_scalar(self, x: Interval) -> Interval:
        shape = np.broadcast_shapes(x.low.shape, (self.n,))
        return Interval(np.broadcast_to(x.low, shape), np.broadcast_to(x.high, shape))

    def total(self, x: Interval) -> Interval:
        return x.sum()

    def apply(self, name: str, transposed: bool, x: Interval) -> Interval:
        matrix = self.matrices[name]
        centre, radius = (part if transposed else part.T for part in matrix.to_bounded())
        x_centre, x_radius = x.to_bounded()
        rounding = 2 * (self.n + 4) * UNIT_ROUNDOFF
        error = (x_radius + rounding * abs(x_centre)) @ abs(centre) + x.magnitude @ radius
        return Interval.from_bounded(
            Bounded(x_centre @ centre, (1 + rounding) * error + self.n * _UNDERFLOW)
        )

    def reduce_max(self, x: Interval) -> Interval:
        return Interval.of(x.high.max(-1, keepdims=True) if x.high.ndim > 1 else x.high.max())

    def maximum(self, a: Interval, b: Interval) -> Interval:
        return Interval.of(np.maximum(a.high, b.high))


class _LipschitzIntervals(Intervals):
    """Encloses a function by its value at the midpoint and its slope, which needs no derivative."""

    def call(
        self, function: FunctionDefinition, parameters: tuple[int, ...], x: Interval
    ) -> Interval:
        centre, radius = x.to_bounded()
        slope = function.get_primitive().bound_slope(*parameters, x.low, x.high)
        variation = Interval(-radius, radius) * (slope * (1 + 2.0**-30))  # slope is itself rounded
        result = _evaluate_primitive(function, parameters, centre) + variation
        return result.clip(*_get_range(function, parameters))


@cache
def get_derivative_program(
    function: FunctionDefinition, parameters: tuple[int, ...], order: int = 1
) -> Program:
    """Return the program of a derivative of a primitive by its input "x"."""
    x = sp.Symbol("x")
    derivative = function.differentiate([*map(sp.Integer, parameters), x], len(parameters))
    return lower_expressions([derivative.diff(x, order - 1)], {x})


def _scale(x: Interval, weight: Coefficient) -> Interval:
    product = x * _enclose_constant(abs(weight))
    return product if weight > 0 else -product


@cache
def _enclose_constant(value: Coefficient | sp.Expr) -> Interval:
    estimate = BoundedFloats(1).constant(value)
    is_exact = (
        isinstance(value, int | Fraction)
        and np.isfinite(estimate.value)
        and Fraction(float(estimate.value)) == value
    )
    return Interval.of(estimate.value) if is_exact else Interval.from_bounded(estimate)


def _evaluate_primitive(
    function: FunctionDefinition, parameters: tuple[int, ...], *arguments: Array
) -> Interval:
    rule = function.get_primitive()
    absolute = (rule.roundoff_units + 1) * UNIT_ROUNDOFF * rule.roundoff_offset + _UNDERFLOW
    values = (rule.evaluate(*parameters, x) for x in arguments)
    return _enclose_values(*values, units=rule.roundoff_units, absolute=absolute)


@cache
def _get_range(function: FunctionDefinition, parameters: tuple[int, ...]) -> tuple[float, float]:
    """Return its declared range, narrowed by its enclosure on the whole line."""
    low, high = function.range(*parameters, function.placeholders[-1])
    with precision(53):
        ball = function.get_primitive().enclose(*parameters, arb(0, "inf"))
        if not ball.is_finite():
            return low, high
        return max(low, round_down(ball)), min(high, round_up(ball))


def round_down(ball: arb) -> float:
    """Return a float that is at most every number in `ball`, inside `precision`."""
    nearest = float(ball.lower())
    return nearest if nearest <= ball else math.nextafter(nearest, -math.inf)


def round_up(ball: arb) -> float:
    """Return a float that is at least every number in `ball`, inside `precision`."""
    return -round_down(-ball)
