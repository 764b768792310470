"""mpmath as an arithmetic, in a context of its own."""

from collections.abc import Callable, Mapping
from fractions import Fraction

import mpmath
import numpy as np
import sympy as sp
from flint import arb

from symarc.errors import UndefinedError
from symarc.numeric.arithmetics.floats import ArrayArithmetic
from symarc.numeric.arithmetics.protocol import Array, Coefficient
from symarc.precision import precision
from symarc.symbolic.definition import FunctionDefinition


class Multiprecision(ArrayArithmetic):
    """Runs a program on object arrays of `context.mpf`. An undefined value raises."""

    def __init__(
        self, context: mpmath.MPContext, n: int, matrices: Mapping[str, np.ndarray] | None = None
    ) -> None:
        super().__init__(n, matrices)
        self.context = context

    def constant(self, value: Coefficient | sp.Expr) -> Array:
        if isinstance(value, int | Fraction) or value.is_Rational:
            return self.context.mpf(value.numerator) / value.denominator
        return self.context.make_mpf(value._eval_evalf(self.context.prec)._mpf_)

    def inv(self, x: Array) -> Array:
        return self._apply_real(lambda value: 1 / value, "a division by zero", x)

    def exp(self, x: Array) -> Array:
        return self._apply_real(self.context.exp, "an overflow", x)

    def log(self, x: Array) -> Array:
        return self._apply_real(
            self.context.log, "the logarithm of a number that is not positive", x
        )

    def pow(self, base: Array, exponent: Array) -> Array:
        return self._apply_real(self.context.power, "a power with no real value", base, exponent)

    def call(self, function: FunctionDefinition, parameters: tuple[int, ...], x: Array) -> Array:
        def evaluate(value: mpmath.mpf) -> mpmath.mpf:
            with precision(self.context.prec + 20):
                result = function.get_primitive().enclose(*parameters, arb(value))
            if not result.is_finite() or (function.has_jump and not value):
                return self.context.nan
            return self.context.mpf(tuple(map(int, result.mid().man_exp())))

        return self._apply_real(evaluate, f"a point where {function.op} has no value", x)

    def _apply_real(self, function: Callable[..., Array], fault: str, *operands: Array) -> Array:
        def apply_checked(*values: mpmath.mpf) -> mpmath.mpf:
            try:
                result = function(*values)
            except ZeroDivisionError, OverflowError:
                result = self.context.nan
            if isinstance(result, self.context.mpc) or not self.context.isfinite(result):
                raise UndefinedError(f"the formula meets {fault}")
            return result

        return np.frompyfunc(apply_checked, len(operands), 1)(*operands)
