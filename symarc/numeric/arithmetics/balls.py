"""Ball arithmetic: every result provably holds the true value."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import sympy as sp
from flint import arb, arb_mat

from symarc.numeric.arithmetics.floats import ArrayArithmetic
from symarc.numeric.arithmetics.protocol import Array, Coefficient
from symarc.symbolic.constants import to_ball
from symarc.symbolic.definition import FunctionDefinition

_get_midpoints = np.frompyfunc(arb.mid, 1, 1)


class Balls(ArrayArithmetic):
    """Runs a program on object arrays of `arb`, inside `precision`.

    A value that may be undefined is NaN. Where one certainly is, `fault` says why.
    """

    def __init__(self, n: int, matrices: Mapping[str, np.ndarray] | None = None) -> None:
        super().__init__(n, matrices)
        self.fault: tuple[str, int | None] | None = None  # and the index of its point
        self.is_at_jump = False  # then a ball holds the values on both sides
        self._ball_matrices = {name: arb_mat(rows.tolist()) for name, rows in self.matrices.items()}

    def constant(self, value: Coefficient | sp.Expr) -> arb:
        return to_ball(value)

    def inv(self, x: Array) -> Array:
        self._record_fault(x == 0, "divides by zero")
        return 1 / x

    def log(self, x: Array) -> Array:
        self._record_fault(x < 0, "takes the logarithm of a negative number")
        self._record_fault(x == 0, "takes the logarithm of 0")
        return np.log(x)

    def call(self, function: FunctionDefinition, parameters: tuple[int, ...], x: Array) -> Array:
        for constraint in function.domain(*parameters, function.placeholders[-1]):
            fault = f"takes {function.op} outside its domain"
            self._record_fault(np.frompyfunc(constraint.is_violated_by, 1, 1)(x), fault)
        self.is_at_jump |= function.has_jump and bool(np.any(x == 0))
        return np.frompyfunc(partial(function.get_primitive().enclose, *parameters), 1, 1)(x)

    def pow(self, base: Array, exponent: Array) -> Array:
        fractional = np.logical_not(np.vectorize(arb.contains_integer)(exponent))
        self._record_fault(
            (base < 0) & fractional, "takes a root or real power of a negative number"
        )
        self._record_fault((base == 0) & (exponent < 0), "divides by zero")
        return np.power(base, exponent)

    def reduce_max(self, x: np.ndarray, support: np.ndarray | None = None) -> Array:
        return super().reduce_max(_get_midpoints(x), support)

    def maximum(self, a: Array, b: Array) -> Array:
        return np.maximum(_get_midpoints(a), _get_midpoints(b))

    def apply(self, name: str, transposed: bool, x: np.ndarray) -> np.ndarray:
        matrix, rows = self._ball_matrices[name], arb_mat(x.size // self.n, self.n, list(x.flat))
        product = rows * matrix if transposed else (matrix * rows.transpose()).transpose()
        return np.array(product.entries()).reshape(x.shape)

    def _record_fault(self, mask: Array, fault: str) -> None:
        if self.fault is None and np.count_nonzero(mask):
            self.fault = fault, int(np.argmax(mask)) if np.ndim(mask) else None
