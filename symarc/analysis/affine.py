"""Affine arithmetic on many boxes at once, whose overestimate is of second order in their width."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import sympy as sp

from symarc.numeric.arithmetics.bounded import UNIT_ROUNDOFF, Bounded
from symarc.numeric.arithmetics.intervals import Interval, Intervals, get_derivative_program
from symarc.numeric.arithmetics.protocol import Array, Coefficient
from symarc.symbolic.definition import FunctionDefinition

# Covers the rounding of one operation, and of its own error bound: none sums 100 terms.
_ROUNDING = 256 * UNIT_ROUNDOFF
_UNDERFLOW = 2.0**-990


@dataclass(frozen=True)
class AffineForm:
    """A value in `hull`, and within `error` of centre + Σ coefficients·ε, for ε in [-1, 1]ᵏ.

    The axes are (box, point), and then k for `coefficients`. The ε are the box's coordinates.
    `error_gradient` estimates the derivative of `error` by the logarithm of each side of the box.
    It only guides the choice of the side to split.
    """

    hull: Interval
    centre: Array
    coefficients: Array
    error: Array
    error_gradient: Array

    @classmethod
    def from_interval(cls, x: Interval) -> AffineForm:
        centre, radius = x.to_bounded()
        return cls(x, centre, np.zeros(1), radius, np.zeros(1))

    @classmethod
    def from_coordinates(cls, x: Interval, selection: Array) -> AffineForm:
        """Return the form of entries that each vary with the ε in their row of `selection`."""
        centre, radius = x.to_bounded()
        coefficients = np.multiply(radius[..., None], selection, order="F")
        return cls(x, centre, coefficients, np.zeros_like(centre), np.zeros_like(coefficients))

    def __neg__(self) -> AffineForm:
        return replace(self, hull=-self.hull, centre=-self.centre, coefficients=-self.coefficients)

    @property
    def is_constant(self) -> bool:
        return self.coefficients.ndim == 1

    @cached_property
    def deviation(self) -> Array:
        """A bound on the distance of the value from `centre`."""
        return (abs(self.coefficients).sum(-1) + self.error) * (1 + _ROUNDING)

    @cached_property
    def deviation_gradient(self) -> Array:
        return abs(self.coefficients) + self.error_gradient

    @cached_property
    def range(self) -> Interval:
        """The intersection of the two enclosures. Only `hull` decides whether it is defined."""
        if self.is_constant:
            return self.hull
        return self.hull.intersect(Interval.from_bounded(Bounded(self.centre, self.deviation)))


class AffineForms:
    """Runs a program on `AffineForm` values, under `np.errstate(all="ignore")`.

    `null_form` is a scalar that is known to be 0, such as Total(P) - 1. Each sum subtracts the
    multiple of it that leaves the smallest deviation.
    """

    def __init__(self, intervals: Intervals, null_form: AffineForm | None = None) -> None:
        self.intervals, self.null_form = intervals, null_form

    def constant(self, value: Coefficient | sp.Expr) -> AffineForm:
        return AffineForm.from_interval(self.intervals.constant(value))

    def linear(
        self, weights: tuple[Coefficient, ...], offset: Coefficient, *operands: AffineForm
    ) -> AffineForm:
        hull = self.intervals.linear(weights, offset, *(x.hull for x in operands))
        terms = [
            x if weight == 1 else -x if weight == -1 else self.mul(self.constant(weight), x)
            for weight, x in zip(weights, operands, strict=True)
        ]
        result = reduce(_add, [self.constant(offset)] * bool(offset) + terms)
        return _replace_hull(result, hull)

    def mul(self, a: AffineForm, b: AffineForm) -> AffineForm:
        if a.is_constant:
            a, b = b, a
        hull = a.hull * b.hull
        if a.is_constant:
            return AffineForm.from_interval(hull)
        if a is b:
            return self._linearise(a, lambda x: x * x, lambda x: Interval.of(2.0))
        a_size, b_size = abs(a.centre), abs(b.centre)
        coefficients = a.coefficients * b.centre[..., None]
        gradient = a.error_gradient * b_size[..., None]
        if not b.is_constant:
            coefficients = coefficients + b.coefficients * a.centre[..., None]
            gradient = (
                gradient
                + b.error_gradient * a_size[..., None]
                + a.deviation_gradient * b.deviation[..., None]
                + b.deviation_gradient * a.deviation[..., None]
            )
        error = a_size * b.error + b_size * a.error + a.deviation * b.deviation
        rounding = _ROUNDING * (a_size + a.deviation) * (b_size + b.deviation)
        return AffineForm(
            hull, a.centre * b.centre, coefficients, error + rounding + _UNDERFLOW, gradient
        )

    def inv(self, x: AffineForm) -> AffineForm:
        return self._linearise(x, Interval.invert, lambda y: (y * y * y).invert() * 2.0)

    def exp(self, x: AffineForm) -> AffineForm:
        return self._linearise(x, self.intervals.exp, self.intervals.exp)

    def log(self, x: AffineForm) -> AffineForm:
        return self._linearise(x, self.intervals.log, lambda y: -(y * y).invert())

    def pow(self, base: AffineForm, exponent: AffineForm) -> AffineForm:
        power, k = self.intervals.pow, exponent.range
        if exponent.is_constant:
            return self._linearise(
                base, lambda y: power(y, k), lambda y: k * (k - 1) * power(y, k - 2)
            )
        return _replace_hull(self.exp(self.mul(exponent, self.log(base))), power(base.range, k))

    def xlog(self, power: int, a: AffineForm, b: AffineForm) -> AffineForm:
        return reduce(self.mul, [self.log(b)] * power, a)

    def call(
        self, function: FunctionDefinition, parameters: tuple[int, ...], x: AffineForm
    ) -> AffineForm:
        def enclose(y: Interval) -> Interval:
            return self.intervals.call(function, parameters, y)

        def enclose_curvature(y: Interval) -> Interval:
            program = get_derivative_program(function, parameters, 2)
            return program.run(self.intervals, {"x": y})[0]

        if function.has_jump:
            return AffineForm.from_interval(enclose(x.range))
        return self._linearise(x, enclose, None if function.branches else enclose_curvature)

    def broadcast_scalar(self, x: AffineForm) -> AffineForm:
        zeros = Interval.of(np.zeros(self.intervals.n))
        return _replace_hull(
            _add(x, AffineForm.from_interval(zeros)), self.intervals.broadcast_scalar(x.hull)
        )

    def total(self, x: AffineForm) -> AffineForm:
        if x.is_constant:
            return AffineForm.from_interval(x.hull.sum())
        coefficients = np.broadcast_to(x.coefficients, (*x.centre.shape, x.coefficients.shape[-1]))
        error = x.error + _ROUNDING * (abs(x.centre) + x.deviation)
        result = AffineForm(
            x.range.sum(),
            x.centre.sum(-1, keepdims=True),
            coefficients.sum(-2, keepdims=True),
            error.sum(-1, keepdims=True),
            np.broadcast_to(x.error_gradient, coefficients.shape).sum(-2, keepdims=True),
        )
        return self.reduce_deviation(result)

    def reduce_deviation(self, x: AffineForm) -> AffineForm:
        """Subtract the multiple of `null_form` that leaves the smallest deviation."""
        if self.null_form is not None and not x.is_constant:
            multiplier = AffineForm.from_interval(Interval.of(-_fit_multiple(x, self.null_form)))
            x = _replace_hull(_add(x, self.mul(multiplier, self.null_form)), x.hull)
        return _replace_hull(x, x.range)

    def apply(self, name: str, transposed: bool, x: AffineForm) -> AffineForm:
        intervals = self.intervals
        hull = intervals.apply(name, transposed, x.range)
        if x.is_constant:
            return AffineForm.from_interval(hull)
        matrix, radii = (a.T if transposed else a for a in intervals.matrices[name].to_bounded())
        size = abs(x.centre) + x.deviation
        error = (x.error + _ROUNDING * size) @ abs(matrix.T) + size @ radii.T
        coefficients = np.broadcast_to(x.coefficients, (*x.centre.shape, x.coefficients.shape[-1]))
        parts = x.centre @ matrix.T, matrix @ coefficients, error * (1 + _ROUNDING) + _UNDERFLOW
        gradient = abs(matrix) @ np.broadcast_to(x.error_gradient, coefficients.shape)
        return AffineForm(hull, *map(np.asfortranarray, (*parts, gradient)))

    def reduce_max(self, x: AffineForm) -> AffineForm:
        return AffineForm.from_interval(self.intervals.reduce_max(x.hull))

    def maximum(self, a: AffineForm, b: AffineForm) -> AffineForm:
        return AffineForm.from_interval(self.intervals.maximum(a.hull, b.hull))

    def _linearise(
        self,
        x: AffineForm,
        enclose: Callable[[Interval], Interval],
        enclose_curvature: Callable[[Interval], Interval] | None,
    ) -> AffineForm:
        """Replace a function by its secant. Without a curvature, it is linear on each side of 0."""
        argument = x.range
        hull = enclose(argument)
        if x.is_constant:
            return AffineForm.from_interval(hull)
        knots = [argument.low, argument.high]
        if enclose_curvature is None:
            knots.append(np.clip(0, *knots))
        values = [enclose(Interval.of(knot)) for knot in knots]
        slope = (values[1].high - values[0].high) / (argument.high - argument.low)
        slope = np.where(np.isfinite(slope), slope, 0)
        residuals = (y - Interval.of(knot) * slope for y, knot in zip(values, knots, strict=True))
        residual = reduce(Interval.union, residuals)
        if enclose_curvature is not None:  # the error of linear interpolation
            width = Interval.of(argument.high) - argument.low
            depth = Interval.of(np.zeros_like(slope), (width * width * 0.125).high)
            residual -= enclose_curvature(argument) * depth
        # Where that is undefined or very wide, the hull is the better enclosure.
        is_useful = residual.high - residual.low < hull.high - hull.low
        ends = (
            np.where(is_useful, *pair)
            for pair in ((residual.low, hull.low), (residual.high, hull.high))
        )
        slope_form = AffineForm.from_interval(Interval.of(slope * is_useful))
        remainder = AffineForm.from_interval(Interval(*ends))
        result = _add(self.mul(x, slope_form), remainder)
        growth = (1 + is_useful) * remainder.error / x.deviation
        gradient = result.error_gradient + growth[..., None] * x.deviation_gradient
        return replace(result, hull=hull, error_gradient=gradient)


def _replace_hull(x: AffineForm, hull: Interval) -> AffineForm:
    return AffineForm.from_interval(hull) if x.is_constant else replace(x, hull=hull)


def _add(a: AffineForm, b: AffineForm) -> AffineForm:
    """Return the sum, but for its hull, which the caller replaces."""
    if a.is_constant:
        a, b = b, a
    size = abs(a.centre) + a.deviation + abs(b.centre) + b.deviation
    centre, error = a.centre + b.centre, a.error + b.error + _ROUNDING * size
    if b.is_constant:
        return replace(a, centre=centre, error=error)
    coefficients, gradient = a.coefficients + b.coefficients, a.error_gradient + b.error_gradient
    return AffineForm(a.hull, centre, coefficients, error, gradient)


def _fit_multiple(x: AffineForm, null: AffineForm) -> Array:
    """Return the λ that minimises the deviation of x - λ·null: a weighted median."""
    used = np.flatnonzero(null.coefficients.any((0, 1)))
    coefficients, normal = x.coefficients[..., used], null.coefficients[..., used]
    ratios = np.nan_to_num(coefficients / normal, posinf=0, neginf=0)
    costs = [abs(coefficients - ratios[..., [k]] * normal).sum(-1) for k in range(len(used))]
    return np.take_along_axis(ratios, np.argmin(costs, 0)[..., None], -1)[..., 0]
