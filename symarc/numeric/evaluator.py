"""Values of expressions with every digit right: in floats where they suffice, else in balls."""

import math
import sys
from collections.abc import Mapping, Sequence, Set
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp
from flint import arb

from symarc import limits
from symarc.errors import ArgumentHint, InputError, PrecisionError, UndefinedError
from symarc.numeric.arithmetics.balls import Balls
from symarc.numeric.arithmetics.bounded import Bounded, BoundedFloats
from symarc.numeric.arithmetics.protocol import Arithmetic, Array
from symarc.numeric.columns import Column, NormalisedColumn
from symarc.numeric.conditioning import rewrite_tanh_derivatives, substitute_unit_mass
from symarc.numeric.digits import FLOAT_TOLERANCE, Digits, to_accuracy_bits
from symarc.numeric.exact_values import compute_exact_values
from symarc.numeric.lowering import lower_expressions
from symarc.precision import refine_precision
from symarc.symbolic.constants import to_ball
lazy from symarc.numeric.compiled.values import CompiledProgram

type Columns = Mapping[str, Column]
type EntryIndex = tuple[int, int]  # of an expression, and of a point

_MIN_NORMAL = sys.float_info.min
_KINK_FAULT = "is at a kink of Abs, Max or Min, where there is no derivative"
_MIN_COMPILED_SIZE = 4_000  # fewer entries do not repay loading Numba
_GUARD_BITS_BEFORE_ALGEBRA = 2_048
_MAX_GUARD_BITS = 2**19
_MAX_TOTAL_BITS = 2**27  # over all the points


class Evaluator:
    """Scalar or pointwise expressions, lowered once. `columns` maps names to vectors and matrices.

    `subject` names the expressions in errors. With `pointwise`, a scalar is given at every point.

    >>> from symarc.numeric.columns import to_column
    >>> from symarc.symbolic.operators import Total, f
    >>> Evaluator([Total(f) / 3], {f}).evaluate({"f": to_column([0.1], "f")}, 1, digits=20)
    [mpf('0.0333333333333333333333')]
    """

    def __init__(
        self,
        expressions: Sequence[sp.Expr],
        vectors: Set[sp.Symbol],
        subject: str = "the formula",
        pointwise: bool = False,
    ) -> None:
        expressions = [*map(rewrite_tanh_derivatives, expressions)]
        self._arguments = expressions, vectors, subject, pointwise
        self.expressions, self.subject = expressions, subject
        self.program = lower_expressions(expressions, vectors, pointwise)
        self._compiled: dict[frozenset[str], CompiledProgram] = {}

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Evaluator, self._arguments

    def run[T](self, arithmetic: Arithmetic[T], inputs: Mapping[str, T]) -> list[T]:
        """Evaluate plain arrays in `arithmetic`. Raise if balls prove a value undefined."""
        with np.errstate(all="ignore"):
            results = self.program.run(arithmetic, inputs)
        if isinstance(arithmetic, Balls) and arithmetic.fault:
            raise self._make_undefined_error(*arithmetic.fault)
        return results

    def estimate(self, columns: Columns, n: int) -> list[Bounded]:
        """Return floats with bounds on their errors."""
        matrices = {name: columns[name].floats for name in self.program.matrices}
        magnitudes = {name: columns[name].magnitudes for name in matrices}
        inputs = {name: columns[name].bounded for name in self.program.inputs}
        return self.run(BoundedFloats(n, matrices, magnitudes), inputs)

    def estimate_residuals(self, columns: Columns, target: Column) -> np.ndarray:
        """Implement target.estimate_residuals, if its entries are our one pointwise expression."""
        program, inputs = self._compile(columns)
        return program.compute_residuals(inputs, target)

    def compute_balls(self, columns: Columns, n: int) -> list[Array]:
        """Return balls at the current `precision`. One that may be undefined is NaN."""
        return self.run(*self._prepare_balls(columns, n))

    def compute_signs(self, columns: Columns, n: int) -> list[Array]:
        """Return the sign of each expression, or of each of its entries: -1, 0 or 1."""
        estimates = self.estimate(columns, n)
        if all(np.all(abs(value) > error) for value, error in estimates):
            return [np.sign(estimate.value) for estimate in estimates]
        return [np.greater(x, 0) * 1 - np.less(x, 0) for x in self.enclose(columns, n, 4)]

    def require_defined(self, columns: Columns, n: int) -> None:
        if not all(np.isfinite(estimate.error).all() for estimate in self.estimate(columns, n)):
            self.enclose(columns, n, 2, negligible=1.0)

    def evaluate(self, columns: Columns, n: int, digits: int | None = None) -> list[Array]:
        """Return a number or an array for each expression: float64, or mpf with `digits`."""
        if isinstance(columns.get("P"), NormalisedColumn) and self._on_simplex:
            return self._on_simplex.evaluate(columns, n, digits)
        if digits is None:
            return self._evaluate_floats(columns, n)
        if n * (digits + 100) > limits.OUTPUT_DIGITS:
            raise InputError(
                f"{n:,} points at {digits:,} digits are past the limit of "
                f"{limits.OUTPUT_DIGITS:,} digits in all; use fewer points or digits"
            )
        convert = np.frompyfunc(lambda value: Digits.from_ball(value, digits), 1, 1)
        return [convert(result) for result in self.enclose(columns, n, to_accuracy_bits(digits))]

    def enclose(self, columns: Columns, n: int, bits: int, negligible: float = 0.0) -> list[Array]:
        """Return balls that are accurate to `bits`, or exactly 0, or below `negligible` in size."""
        exact_entries: dict[EntryIndex, sp.Expr] = {}
        previous_radii: dict[EntryIndex, arb] = {}

        def is_accurate(value: arb) -> bool:
            return value.rel_accuracy_bits() >= bits or value.abs_upper() < negligible

        def attempt(guard_bits: int) -> list[Array] | None:
            arithmetic, inputs = self._prepare_balls(columns, n)
            results = self.run(arithmetic, inputs)
            rows = [np.array(result, dtype=object, ndmin=1) for result in results]
            radii = {
                (k, i): value.rad()
                for k, row in enumerate(rows)
                for i, value in enumerate(row)
                if not is_accurate(value)
            }
            # A radius that comes from a jump does not shrink as the precision rises.
            if arithmetic.is_at_jump and any(
                radius > previous_radii.get(index, math.inf) / 2**64
                for index, radius in radii.items()
            ):
                raise self._make_undefined_error(_KINK_FAULT)
            previous_radii.update(radii)
            if guard_bits == _GUARD_BITS_BEFORE_ALGEBRA:
                exact_entries.update(self._compute_exact_entries(columns, n, [*radii]))
            for (k, i), value in exact_entries.items():
                rows[k][i] = to_ball(value)
            if not all(is_accurate(rows[k][i]) for k, i in radii):
                return None
            return [row if np.ndim(x) else row[0] for row, x in zip(rows, results, strict=True)]

        max_guard_bits = min(_MAX_GUARD_BITS, max(_MAX_TOTAL_BITS // n, _GUARD_BITS_BEFORE_ALGEBRA))
        if (results := refine_precision(attempt, bits, max_guard_bits)) is None:
            raise PrecisionError(
                f"{self.subject} cannot be distinguished from 0, or from undefined, at this state "
                f"with {bits + max_guard_bits} bits",
                "move the state, or use H.on(n) for the exact expression",
            )
        return results

    @cached_property
    def _on_simplex(self) -> Evaluator | None:
        """The same values for a P that sums to 1, if that simplifies them."""
        expressions, vectors, subject, pointwise = self._arguments
        reduced = [substitute_unit_mass(expr, vectors) for expr in expressions]
        return None if reduced == expressions else Evaluator(reduced, vectors, subject, pointwise)

    def _prepare_balls(self, columns: Columns, n: int) -> tuple[Balls, dict[str, Array]]:
        matrices = {name: columns[name].to_balls() for name in self.program.matrices}
        return Balls(n, matrices), {name: columns[name].to_balls() for name in self.program.inputs}

    def _evaluate_floats(self, columns: Columns, n: int) -> list[Array]:
        matrices = self.program.matrices
        is_large = (n * n if matrices else n) >= _MIN_COMPILED_SIZE
        estimates = None
        if matrices or not is_large:
            estimates = [*map(_round_estimate, self.estimate(columns, n))]
            if not any(np.isnan(estimate).any() for estimate in estimates):
                return estimates
        if is_large:
            program, inputs = self._compile(columns)
            if results := program.evaluate(inputs, n, estimates):
                return results
        return [*map(self._round_to_floats, self.enclose(columns, n, 56, _MIN_NORMAL))]

    def _compile(self, columns: Columns) -> tuple[CompiledProgram, Columns]:
        """Return the kernel's program and its inputs. It normalises weights by an accurate sum."""
        weights = {
            name: column.weights
            for name in self.program.inputs
            if isinstance(column := columns[name], NormalisedColumn)
            and 1e-20 < column.weights.float_sum < 1e20
        }
        if (names := frozenset(weights)) not in self._compiled:
            expressions, vectors, _, pointwise = self._arguments
            program = lower_expressions(expressions, vectors, pointwise, names)
            self._compiled[names] = CompiledProgram(program)
        return self._compiled[names], {**columns, **weights}

    def _compute_exact_entries(
        self, columns: Columns, n: int, indices: list[EntryIndex]
    ) -> dict[EntryIndex, sp.Expr]:
        entries = {}
        for k in {k for k, _ in indices}:
            points = [i for output, i in indices if output == k]
            for i, value in compute_exact_values(self.expressions[k], columns, n, points).items():
                if value.has(sp.zoo, sp.oo, -sp.oo):
                    raise self._make_undefined_error("divides by zero or takes the logarithm of 0")
                if value.free_symbols:  # the value of a jump
                    raise self._make_undefined_error(_KINK_FAULT)
                if not value.has(sp.nan, sp.I):
                    entries[k, i] = value
        return entries

    def _round_to_floats(self, balls: Array) -> Array:
        values = np.asarray(balls, dtype=object).astype(float)
        if not np.isfinite(values).all():
            raise InputError(
                f"{self.subject} is past the range of float64 at this state",
                t"pass {ArgumentHint('digits', 15)}",
            )
        return flush_subnormals(values)

    def _make_undefined_error(self, fault: str, index: int | None = None) -> UndefinedError:
        location = "" if index is None else f" at point {index}"
        cause = f"{self.subject} is not defined at this state: it {fault}{location}"
        return UndefinedError(cause, "move the state into the formula's domain", fault, index)


# The Evaluator of a tuple of expressions and a frozenset of vectors, lowered on first use.
get_evaluator = lru_cache(maxsize=256)(Evaluator)


def _round_estimate(estimate: Bounded) -> Array:
    """Return its value with subnormals flushed to 0, and NaN where its error is too large."""
    value, error = estimate
    size = abs(value)
    is_accurate = (error < FLOAT_TOLERANCE / 2 * size) | (error + size < _MIN_NORMAL)
    return np.where(is_accurate, flush_subnormals(value), np.nan)[()]


def flush_subnormals(values: Array | np.floating) -> Array:
    """Replace subnormal floats, which have too few digits, by 0."""
    return np.where(np.abs(values) < _MIN_NORMAL, 0.0, values)[()]
