"""float64 with a running bound on each error, so that a float is returned only if it is right."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symarc.numeric.arithmetics.floats import Floats
from symarc.numeric.arithmetics.protocol import Array, Coefficient
from symarc.numeric.program import Program
from symarc.symbolic.definition import FunctionDefinition

UNIT_ROUNDOFF = 2.0**-53
LIBRARY_UNITS = 8  # NumPy keeps its elementary functions within 4 units in the last place
UNDERFLOW = 2e-323


class Bounded(NamedTuple):
    """A float or an array, and a bound on its absolute error. NaN in either means no bound."""

    value: Array
    error: Any  # an array, or one float for all points

    @classmethod
    def from_rounded(cls, value: Array, relative: float = UNIT_ROUNDOFF) -> Bounded:
        return cls(value, relative * abs(value) + UNDERFLOW)


def count_sum_roundings(n: int) -> float:
    """Bound the roundings of one term: NumPy adds blocks of 128 in eight lanes, then pairwise."""
    return min(n, max(math.log2(n) - 6, 0) + 26)


class ComposedOperations[T](ABC):
    """For an arithmetic that need not have a value where a base or an argument is 0."""

    @abstractmethod
    def mul(self, a: T, b: T) -> T: ...

    @abstractmethod
    def exp(self, x: T) -> T: ...

    @abstractmethod
    def log(self, x: T) -> T: ...

    def pow(self, base: T, exponent: T) -> T:
        return self.exp(self.mul(exponent, self.log(base)))

    def xlog(self, power: int, a: T, b: T) -> T:
        return reduce(self.mul, [self.log(b)] * power, a)


class BoundedFloats(ComposedOperations[Bounded]):
    """Runs a program on `Bounded` values, under `np.errstate(all="ignore")`.

    `magnitudes` has the absolute values of any of the matrices, if the caller keeps them.
    """

    def __init__(
        self,
        n: int,
        matrices: Mapping[str, np.ndarray] | None = None,
        magnitudes: Mapping[str, np.ndarray] = frozendict(),
    ) -> None:
        self.floats, self._magnitudes = Floats(n, matrices), magnitudes

    def constant(self, value: Coefficient | sp.Expr) -> Bounded:
        nearest, rounding = self.floats.constant(value), self.floats.bound_constant_roundoff(value)
        return Bounded.from_rounded(nearest, rounding) if rounding else Bounded(nearest, 0.0)

    def linear(
        self, weights: tuple[Coefficient, ...], offset: Coefficient, *xs: Bounded
    ) -> Bounded:
        value = self.floats.linear(weights, offset, *(x.value for x in xs))
        constant = self.constant(offset)
        additions = len(xs) - (not offset)
        # The last addition rounds the result, and each earlier one a partial sum.
        partial = max(additions - 1, 0) * UNIT_ROUNDOFF
        error = constant.error + partial * abs(constant.value) + UNDERFLOW
        for weight, x in zip(weights, xs, strict=True):
            roundings = partial + (abs(weight) != 1) * 4 * UNIT_ROUNDOFF
            propagated = x.error + roundings * abs(x.value) if roundings else x.error
            error = error + (
                propagated if abs(weight) == 1 else abs(self.floats.constant(weight)) * propagated
            )
        return Bounded(value, error + UNIT_ROUNDOFF * abs(value) if additions else error)

    def mul(self, a: Bounded, b: Bounded) -> Bounded:
        propagated = a.error * (abs(b.value) + b.error) + b.error * abs(a.value)
        return _add_roundoff(a.value * b.value, propagated, 1)

    def inv(self, x: Bounded) -> Bounded:
        value = 1 / x.value
        return _add_roundoff(value, abs(value) * _bound_relative_error(x), 1)

    def exp(self, x: Bounded) -> Bounded:
        value = np.exp(x.value)
        propagated = (value + UNDERFLOW) * x.error * (1 + x.error)  # at least exp(error) - 1 of it
        if not np.all(x.error < 1):  # a large negative exponent underflows, whatever its error
            propagated = np.where(x.error < 1, propagated, np.exp(x.value + 2 * x.error))
        return _add_roundoff(value, propagated)

    def log(self, x: Bounded) -> Bounded:
        return _add_roundoff(np.log(x.value), _bound_relative_error(x))

    def call(
        self, function: FunctionDefinition, parameters: tuple[int, ...], x: Bounded
    ) -> Bounded:
        rule = function.get_primitive()
        slope = rule.bound_slope(*parameters, x.value - x.error, x.value + x.error)
        propagated = slope * x.error + rule.roundoff_units * UNIT_ROUNDOFF * rule.roundoff_offset
        return _add_roundoff(rule.evaluate(*parameters, x.value), propagated, rule.roundoff_units)

    def broadcast_scalar(self, x: Bounded) -> Bounded:
        return Bounded(*map(self.floats.broadcast_scalar, x))

    def total(self, x: Bounded) -> Bounded:
        rounding = count_sum_roundings(self.floats.n) * UNIT_ROUNDOFF * abs(x.value).sum()
        return Bounded(x.value.sum(), np.broadcast_to(x.error, x.value.shape).sum() + rounding)

    def select_anchor(self, x: Bounded) -> Bounded:
        return Bounded(*(self.floats.select_anchor(part) for part in np.broadcast_arrays(*x)))

    def reduce_max(self, x: Bounded, support: Bounded | None = None) -> Bounded:
        return Bounded(self.floats.reduce_max(x.value, support and support.value), 0.0)

    def maximum(self, a: Bounded, b: Bounded) -> Bounded:
        return Bounded(np.maximum(a.value, b.value), 0.0)

    def apply(self, name: str, transposed: bool, x: Bounded) -> Bounded:
        n, known = self.floats.n, self._magnitudes.get(name)
        sizes = Floats(n, {name: abs(self.floats.matrices[name]) if known is None else known})
        propagated = x.error + (n + 2) * UNIT_ROUNDOFF * abs(x.value)
        underflow = UNDERFLOW * (n + self.floats.total(abs(x.value) + x.error))
        return Bounded(
            self.floats.apply(name, transposed, x.value),
            sizes.apply(name, transposed, propagated) + underflow,
        )


def bound_roundoff(
    program: Program,
    floats: Floats,
    inputs: Mapping[str, Array],
    errors: Mapping[str, Array],
) -> list[np.ndarray]:
    """Bound the errors of the outputs. Inputs without `errors` are exact."""
    arithmetic = BoundedFloats(floats.n)
    arithmetic.floats = floats
    bounded = {name: Bounded(value, errors.get(name, 0.0)) for name, value in inputs.items()}
    outputs = program.run(arithmetic, bounded)
    return [np.broadcast_arrays(*output)[1] for output in outputs]


def _add_roundoff(value: Array, propagated: Array, units: int = LIBRARY_UNITS) -> Bounded:
    return Bounded(value, propagated + units * UNIT_ROUNDOFF * abs(value) + UNDERFLOW)


def _bound_relative_error(x: Bounded) -> Array:
    """Return the error over the minimum magnitude, which is infinite if the value may be 0."""
    return x.error / np.maximum(abs(x.value) - x.error, 0)
