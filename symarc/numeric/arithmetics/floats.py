"""The operations of a program on NumPy arrays, written once for floats, mpmath and balls.

Points lie along the last axis. Array axes before it hold separate states.
"""

import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import ClassVar, cast

import numpy as np
import sympy as sp

from symarc.numeric.arithmetics.protocol import Array, Coefficient
from symarc.symbolic.definition import FunctionDefinition


class ArrayArithmetic:
    """A subclass supplies `constant` and the elementary functions of its kind of number."""

    anchor = 0

    def __init__(self, n: int, matrices: Mapping[str, np.ndarray] | None = None) -> None:
        self.n = n
        self.matrices = matrices or {}

    def constant(self, value: Coefficient | sp.Expr) -> Array:
        raise NotImplementedError

    def call(self, function: FunctionDefinition, parameters: tuple[int, ...], x: Array) -> Array:
        raise NotImplementedError

    def exp(self, x: Array) -> Array:
        return np.exp(x)

    def log(self, x: Array) -> Array:
        return np.log(x)

    def pow(self, base: Array, exponent: Array) -> Array:
        return np.power(base, exponent)

    def linear(self, weights: tuple[Coefficient, ...], offset: Coefficient, *xs: Array) -> Array:
        result = self.constant(offset) if offset else None
        for weight, x in zip(weights, xs, strict=True):
            if weight == -1:
                result = -x if result is None else result - x
            else:
                term = x if weight == 1 else x * self.constant(weight)
                result = term if result is None else result + term
        assert result is not None
        return result

    def mul(self, a: Array, b: Array) -> Array:
        return b * a  # a scalar comes first in a program, and must not absorb an array

    def inv(self, x: Array) -> Array:
        return 1 / x

    def xlog(self, k: int, a: Array, b: Array) -> Array:
        logarithm = self.log(np.where((a == 0) & (b == 0), self.constant(1), b)[()])
        for _ in range(k):
            a = logarithm * a
        return a

    def broadcast_scalar(self, x: Array) -> Array:
        return np.ones(self.n, dtype=np.asarray(x).dtype) * x

    def total(self, x: np.ndarray) -> Array:
        return x.sum(-1, keepdims=True) if x.ndim > 1 else x.sum()

    def select_anchor(self, x: np.ndarray) -> Array:
        return x[..., self.anchor, None] if x.ndim > 1 else x[self.anchor]

    def reduce_max(self, x: np.ndarray, support: np.ndarray | None = None) -> Array:
        if support is not None and not support.all():
            x = x[..., support != 0]
        return x.max(-1, keepdims=True) if x.ndim > 1 else x.max()

    def maximum(self, a: Array, b: Array) -> Array:
        return np.maximum(a, b)

    def apply(self, name: str, transposed: bool, x: np.ndarray) -> np.ndarray:
        matrix = self.matrices[name]
        return x @ (matrix if transposed else matrix.T)


class Floats(ArrayArithmetic):
    """float64. Run it under `np.errstate(all="ignore")`: undefined is NaN."""

    # The commonest instructions, by (op, data), without the cost of a method's loop.
    shortcuts: ClassVar[dict[tuple[str, tuple], Callable[..., Array]]] = {
        ("mul", ()): operator.mul,
        ("linear", ((1, 1), 0)): operator.add,
        ("linear", ((1, -1), 0)): operator.sub,
        ("linear", ((-1, 1), 0)): lambda a, b: b - a,
        ("linear", ((-1,), 0)): operator.neg,
        ("linear", ((1,), -1)): lambda a: a - 1.0,
    }

    def constant(self, value: Coefficient | sp.Expr) -> Array:
        try:
            return cast(Array, np.float64(float(value)))
        except OverflowError:
            return cast(Array, np.float64("nan"))

    def bound_constant_roundoff(self, value: Coefficient | sp.Expr) -> float:
        """Bound the relative error of `constant`, apart from underflow."""
        if not _is_short_fraction(value):
            return 2.0**-52
        return 2.0**-53 if value.denominator > 1 else 0.0

    def call(self, function: FunctionDefinition, parameters: tuple[int, ...], x: Array) -> Array:
        return function.get_primitive().evaluate(*parameters, x)


def _is_short_fraction(value: Coefficient | sp.Expr) -> bool:
    return (
        isinstance(value, int | Fraction) and max(abs(value.numerator), value.denominator) < 2**53
    )
