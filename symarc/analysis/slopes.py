"""Intervals with slopes, which keep a sum over n points from losing a factor of n.

A box lets every entry of P move by the whole radius, where the ball lets only their total move
that far. So each value also records its slope in its own point's entry, and a sum is then a
linear program over the ball, which its Lagrangian dual bounds.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
import sympy as sp

from symarc.numeric.arithmetics.intervals import Interval, Intervals, get_derivative_program
from symarc.numeric.arithmetics.protocol import Array, Coefficient
from symarc.symbolic.definition import FunctionDefinition

_BISECTION_STEPS = 16
_MIN_MULTIPLIER_RATIO = 1e-12


@dataclass(frozen=True, eq=False)
class L1Ball:
    """The vectors x in `box` with Σ weight·|x - centre| ≤ radius, and Σ x = `mass` if it is given.

    Slopes are taken from `anchor`, which is in `box`.
    """

    box: Interval
    centre: Array
    anchor: Array
    weight: Array
    radius: float
    mass: float | None

    def enclose_sum(self, slope: Interval) -> Interval:
        """Enclose Σ slope·(x - anchor)."""
        return Interval(-self._bound_sum(-slope), self._bound_sum(slope))

    def _bound_sum(self, slope: Interval) -> Array:
        """Return the dual's value. Each term is convex on both sides of the centre."""
        vertices = [Interval.of(x) for x in (self.box.low, self.centre, self.box.high)]
        values = [slope * (x - self.anchor) for x in vertices]
        radius_multiplier, mass_multiplier = self._choose_multipliers(*(x.high for x in values))
        penalty = Interval.of(self.weight) * radius_multiplier
        terms = (
            (value - x * mass_multiplier - penalty * abs(x - self.centre)).high
            for value, x in zip(values, vertices, strict=True)
        )
        constant = Interval.of(self.radius) * radius_multiplier + (self.mass or 0) * mass_multiplier
        return (Interval.of(reduce(np.maximum, terms)).sum() + constant).high

    def _choose_multipliers(self, low: Array, centre: Array, high: Array) -> tuple[float, float]:
        """Nearly minimise the dual, given each term at its three vertices. Any choice is valid."""
        weight = self.weight
        decrease, increase = self.centre - self.box.low, self.box.high - self.centre
        decrease_gain = np.where(decrease > 0, (low - centre) / decrease, -np.inf)
        increase_gain = np.where(increase > 0, (high - centre) / increase, -np.inf)

        def get_mass_multiplier(multiplier: float) -> float:
            return 0.0 if self.mass is None else (increase_gain - multiplier * weight).max()

        def compute_distance(multiplier: float) -> float:
            penalty = multiplier * weight
            decreases = decrease * (decrease_gain + get_mass_multiplier(multiplier) > penalty)
            if self.mass is None:
                return weight @ (decreases + increase * (increase_gain > penalty))
            return (weight + weight[(increase_gain - penalty).argmax()]) @ decreases

        gains = np.concatenate([decrease_gain, increase_gain])
        upper = float(abs(gains[np.isfinite(gains)]).max(initial=0))
        lower = upper * _MIN_MULTIPLIER_RATIO
        for _ in range(_BISECTION_STEPS):
            middle = np.sqrt(lower) * np.sqrt(upper)
            lower, upper = (
                (middle, upper) if compute_distance(middle) > self.radius else (lower, middle)
            )
        return upper, get_mass_multiplier(upper)


@dataclass(frozen=True, slots=True)
class SlopeForm:
    """A value in `hull`, and also in base + Σ slope·(x - anchor), for the vector x of each ball."""

    hull: Interval
    base: Interval
    slopes: Mapping[L1Ball, Interval]

    @classmethod
    def from_interval(cls, x: Interval) -> SlopeForm:
        return cls(x, x, {})

    @classmethod
    def from_ball(cls, ball: L1Ball) -> SlopeForm:
        return cls(
            ball.box, Interval.of(ball.anchor), {ball: Interval.of(np.ones(len(ball.anchor)))}
        )


class SlopeForms:
    """Runs a program on `SlopeForm` values, under `np.errstate(all="ignore")`."""

    def __init__(self, intervals: Intervals) -> None:
        self.intervals = intervals

    def constant(self, value: Coefficient | sp.Expr) -> SlopeForm:
        return SlopeForm.from_interval(self.intervals.constant(value))

    def linear(
        self, weights: tuple[Coefficient, ...], offset: Coefficient, *operands: SlopeForm
    ) -> SlopeForm:
        return _apply_chain_rule(
            lambda *xs: self.intervals.linear(weights, offset, *xs),
            operands,
            lambda index: self.intervals.constant(weights[index]),
        )

    def mul(self, a: SlopeForm, b: SlopeForm) -> SlopeForm:
        # a·b - a₀·b₀ = (a - a₀)·b + a₀·(b - b₀)
        return _apply_chain_rule(self.intervals.mul, (a, b), (b.hull, a.base).__getitem__)

    def inv(self, x: SlopeForm) -> SlopeForm:
        return _apply_chain_rule(self.intervals.inv, (x,), lambda _: -(x.hull * x.base).invert())

    def exp(self, x: SlopeForm) -> SlopeForm:
        return _apply_chain_rule(self.intervals.exp, (x,), lambda _: self.intervals.exp(x.hull))

    def log(self, x: SlopeForm) -> SlopeForm:
        return _apply_chain_rule(self.intervals.log, (x,), lambda _: x.hull.invert())

    def pow(self, base: SlopeForm, exponent: SlopeForm) -> SlopeForm:
        intervals, x, y = self.intervals, base.hull, exponent.hull

        def enclose_partial(index: int) -> Interval:
            return intervals.pow(x, y) * intervals.log(x) if index else y * intervals.pow(x, y - 1)

        return _apply_chain_rule(intervals.pow, (base, exponent), enclose_partial)

    def xlog(self, power: int, a: SlopeForm, b: SlopeForm) -> SlopeForm:
        return reduce(self.mul, [self.log(b)] * power, a)

    def call(
        self, function: FunctionDefinition, parameters: tuple[int, ...], x: SlopeForm
    ) -> SlopeForm:
        derivative = get_derivative_program(function, parameters)
        return _apply_chain_rule(
            lambda argument: self.intervals.call(function, parameters, argument),
            (x,),
            lambda _: derivative.run(self.intervals, {"x": x.hull})[0],
        )

    def broadcast_scalar(self, x: SlopeForm) -> SlopeForm:
        return SlopeForm.from_interval(self.intervals.broadcast_scalar(x.hull))

    def total(self, x: SlopeForm) -> SlopeForm:
        parts = (ball.enclose_sum(slope) for ball, slope in x.slopes.items())
        return SlopeForm.from_interval(x.hull.sum().intersect(sum(parts, x.base.sum())))

    def apply(self, name: str, transposed: bool, x: SlopeForm) -> SlopeForm:
        intervals = self.intervals
        sizes = intervals.matrices[name].magnitude
        at_centre, variation = x.base, Interval.of(0.0)
        for ball, slope in x.slopes.items():
            at_centre += slope * (Interval.of(ball.centre) - ball.anchor)
            gains = Interval.of(sizes.T if transposed else sizes) * abs(slope / ball.weight)
            variation += Interval.of(-ball.radius, ball.radius) * gains.high.max(-1)
        enclosure = intervals.apply(name, transposed, at_centre) + variation
        return SlopeForm.from_interval(
            intervals.apply(name, transposed, x.hull).intersect(enclosure)
        )

    def reduce_max(self, x: SlopeForm) -> SlopeForm:
        return SlopeForm.from_interval(self.intervals.reduce_max(x.hull))

    def maximum(self, a: SlopeForm, b: SlopeForm) -> SlopeForm:
        return SlopeForm.from_interval(self.intervals.maximum(a.hull, b.hull))


def _apply_chain_rule(
    operation: Callable[..., Interval],
    operands: tuple[SlopeForm, ...],
    enclose_partial: Callable[[int], Interval],
) -> SlopeForm:
    slopes: dict[L1Ball, Interval] = {}
    for index, operand in enumerate(operands):
        partial = enclose_partial(index) if operand.slopes else Interval.of(0.0)
        for ball, slope in operand.slopes.items():
            slopes[ball] = slopes[ball] + slope * partial if ball in slopes else slope * partial
    hull = operation(*(x.hull for x in operands))
    return SlopeForm(hull, operation(*(x.base for x in operands)) if slopes else hull, slopes)
