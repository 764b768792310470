"""The operations that a kind of number needs in order to run a program."""

from fractions import Fraction
from typing import Protocol

import numpy as np
import sympy as sp

from symarc.symbolic.definition import FunctionDefinition

type Coefficient = int | Fraction
type Array = np.ndarray  # one number for each point; a scalar result is a bare number


class Arithmetic[T](Protocol):
    """One method for each instruction. T holds a scalar, or one value for each point.

    A method takes the instruction's data first, and then its operands.
    """

    def constant(self, value: Coefficient | sp.Expr) -> T: ...

    def linear(self, weights: tuple[Coefficient, ...], offset: Coefficient, *operands: T) -> T:
        """Return offset + Σ weight·operand."""

    def mul(self, a: T, b: T) -> T: ...

    def inv(self, x: T) -> T: ...

    def exp(self, x: T) -> T: ...

    def log(self, x: T) -> T: ...

    def pow(self, base: T, exponent: T) -> T: ...

    def xlog(self, power: int, a: T, b: T) -> T:
        """Return a·log(b)**power, with 0·log 0 = 0."""

    def call(self, function: FunctionDefinition, parameters: tuple[int, ...], x: T) -> T:
        """Return any other function that has a `primitive`."""

    def broadcast_scalar(self, x: T) -> T:
        """Return the scalar `x` at every point."""

    def total(self, x: T) -> T: ...

    def apply(self, name: str, transposed: bool, x: T) -> T:
        """Return the product of the matrix `name` and the vector `x`."""

    def reduce_max(self, x: T) -> T:
        """Return a scalar near the largest entry. It only keeps exponentials in range."""

    def maximum(self, a: T, b: T) -> T:
        """Return a value near the larger operand. It only keeps exponentials in range."""
