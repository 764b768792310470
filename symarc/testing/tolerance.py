"""The error that float code is allowed: a running error bound on the formula.

Each input and each operation is widened by a relative error, so the tolerance scales with the
terms of the formula and has no absolute floor.
"""

from dataclasses import dataclass

import numpy as np
import sympy as sp
from flint import arb

from symarc.numeric.arithmetics.balls import Balls
from symarc.numeric.program import Instruction, Program
from symarc.symbolic.functions import PRIMITIVES
from symarc.testing.case import Case
from symarc.testing.compare import Skip, Violation, format_ball
from symarc.testing.evaluation import enclose_inputs, get_formula_evaluator, is_finite
from symarc.theory.enclosure import largest

BITS = 192
MAX_RELATIVE_RADIUS = 1e-2  # of an enclosure that still determines its value

type _Balls = arb | np.ndarray

enclose_floats = np.frompyfunc(arb, 1, 1)
_EXACT_OPERATIONS = frozenset(
    {"constant", "reduce_max", "maximum", "broadcast_scalar", "select_anchor"}
)
_POLYNOMIAL_OPERATIONS = frozenset({"mul", "total", "apply", "broadcast_scalar", "select_anchor"})


@dataclass(frozen=True)
class FloatFormat:
    """A floating-point type, with the relative error allowed by default in each operation."""

    name: str
    rounding: float

    @property
    def smallest_normal(self) -> float:
        return float(np.finfo(self.name).smallest_normal)


FLOAT64 = FloatFormat("float64", 2.0**-40)  # 8,192 unit roundoffs
FLOAT32 = FloatFormat("float32", 2.0**-19)  # 32 unit roundoffs


@dataclass(frozen=True)
class Tolerance:
    """The relative error `rounding` of each operation. Use the methods inside `precision`.

    `underflow` is the absolute error of each operation. With `shifts_exponents` false,
    exponentials are evaluated as written, and not relative to the largest.
    """

    rounding: float
    underflow: float = 0
    shifts_exponents: bool = True

    def enclose(
        self, case: Case, expressions: tuple[sp.Expr, ...], f: np.ndarray, P: np.ndarray
    ) -> list[np.ndarray]:
        """Return the balls that contain a correct float result of each expression at (f, P)."""
        formula, relative_error = case.family.formula, arb(0, self.rounding)
        evaluator = get_formula_evaluator(formula, expressions)
        inputs = enclose_inputs(formula, evaluator, {**case.values, "f": f, "P": P})
        # An integer is exact in floats, and must stay exact as the exponent of a negative base.
        widen = np.frompyfunc(lambda x: x if x.is_integer() else x * (1 + relative_error), 1, 1)
        inputs = {name: widen(inputs[name]) for name in inputs.keys() - {"f", "P"}}
        # Code often shifts f, so its error is relative to max |f|, if that stays in the domain.
        for f_scale in largest(abs(f)), abs(f):
            results = self._run(
                evaluator.program, {**inputs, "P": P, "f": f + f_scale * relative_error}
            )
            if is_finite(*results):
                break
        return results

    def _run(self, program: Program, inputs: dict[str, _Balls]) -> list[np.ndarray]:
        """Run `program`, widening each result by its rounding and underflow errors.

        Both cover any expansion or reordering of products, as in Expect(f**2) - Expect(f)**2.
        Rounding is relative to the `magnitude`, the sum of the absolute values of the expanded
        terms. An underflow is amplified by at most the `gain`, that sum with each factor raised
        to at least 1.
        """
        n, matrices = len(inputs["f"]), {name: inputs[name] for name in program.matrices}
        arithmetic = Balls(n, matrices)
        magnitudes = _TermSums(n, matrices, min_factor=0)
        gains = _TermSums(n, matrices, min_factor=1) if self.underflow else None
        values: list[_Balls] = []
        for instruction in program.instructions:
            op, args, data = instruction[:3]
            if op == "input":
                value = inputs[data[0]]
            elif op in ("reduce_max", "maximum") and not self.shifts_exponents:
                value = values[args[0]] * 0 if op == "maximum" else arb(0)
            elif hasattr(arithmetic, op):
                value = getattr(arithmetic, op)(*data, *(values[index] for index in args))
            else:
                value = arithmetic.call(PRIMITIVES[op], data, values[args[0]])
            magnitude = magnitudes.append(instruction, value)
            error = magnitude * self.rounding
            if gains is not None:
                gain = gains.append(instruction, value)
                error = error + np.where(magnitude == 0, arb(0), gain * self.underflow)[()]
            is_exact = op in _EXACT_OPERATIONS or (op == "input" and data[0] != "P")
            values.append(value if is_exact else value + error * arb(0, 1))
        if arithmetic.fault:
            raise Skip("the formula is undefined there")
        return [values[index] for index in program.outputs]


class _TermSums:
    """For each instruction, the sum of its expanded terms with factors max(|x|, `min_factor`)."""

    def __init__(self, n: int, matrices: dict[str, np.ndarray], min_factor: int) -> None:
        self._min_factor = min_factor
        self._to_factors = np.frompyfunc(lambda x: abs(x.mid()).max(min_factor), 1, 1)
        self._arithmetic = Balls(n, {name: self._to_factors(K) for name, K in matrices.items()})
        self._sums: list[_Balls] = []

    def append(self, instruction: Instruction, value: _Balls) -> _Balls:
        """Record and return the sum for the next instruction, whose result is `value`."""
        op, args, data = instruction[:3]
        operands = [self._sums[index] for index in args]
        if op == "linear":
            weights = tuple(max(abs(weight), self._min_factor) for weight in data[0])
            self._sums.append(self._arithmetic.linear(weights, abs(data[1]), *operands))
        elif op in _POLYNOMIAL_OPERATIONS:
            self._sums.append(getattr(self._arithmetic, op)(*data, *operands))
        else:
            self._sums.append(self._to_factors(value))
        return self._sums[-1]


def is_resolved(enclosure: np.ndarray) -> bool:
    """Return whether some entry is narrow relative to its value, so that 0 would not match."""
    return any(value.rad() < MAX_RELATIVE_RADIUS * value.abs_lower() for value in enclosure)


def require_within(actual: np.ndarray, expected: np.ndarray, name: str) -> None:
    """Raise Violation if a float of `actual` is outside its ball in `expected`."""
    for index, (value, enclosure) in enumerate(zip(actual.tolist(), expected, strict=True)):
        if enclosure.is_finite() and not enclosure.contains(arb(value)):
            location = f" at point {index}" if len(actual) > 1 else ""
            raise Violation(
                f"{name} is {value!r}{location}, and the formula gives "
                f"{format_ball(enclosure, 17)}; rounding can explain a gap of "
                f"{format_ball(enclosure.rad(), 2)}"
            )
