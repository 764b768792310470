"""A column that a pointwise formula defines, from the coordinates of a grid or other columns."""

import itertools
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

import flint
import numpy as np
import sympy as sp

from symarc.errors import ArgumentHint, UndefinedError
from symarc.numeric.arithmetics.bounded import UNDERFLOW, UNIT_ROUNDOFF, Bounded
from symarc.numeric.columns import Column, Index
from symarc.numeric.evaluator import Evaluator
from symarc.precision import precision
from symarc.states.computed_column import ComputedColumn, SubsetColumn
from symarc.states.ties import find_equal_entries
from symarc.symbolic.arrays import get_float_signs
from symarc.symbolic.grammar import check_extent

OPEN_RULES_HINT = (
    t"on a grid, {ArgumentHint('rule', 'midpoint')} and {ArgumentHint('rule', 'gauss')} avoid the "
    t"endpoints"
)
_TOLERANCE = 1e-12  # an entry with a larger relative error bound is recomputed
_FLOAT_BLOCK_SIZE = 8_192  # fits the processor cache, and bounds memory use
_BALL_BLOCK_SIZE = 512
_LOG_UNDERFLOW_THRESHOLD = -746


class _Estimate(NamedTuple):
    floats: np.ndarray
    signs: np.ndarray
    errors: np.ndarray
    rounding: float


class FormulaColumn(ComputedColumn):
    """`expr` at each of n points, where `inputs` gives each of its symbols a column.

    >>> from symarc.numeric.columns import to_column
    >>> inputs = {"x": to_column([0.1, 0.3], "x")}
    >>> FormulaColumn(sp.Symbol("x") - sp.Rational(1, 10), inputs, 2).floats
    array([0. , 0.2])
    """

    def __init__(
        self, expr: sp.Expr, inputs: Mapping[str, Column], n: int, name: str = "the formula"
    ) -> None:
        names = {symbol.name for symbol in expr.free_symbols}
        self.expr = expr
        self.inputs = {key: column for key, column in inputs.items() if key in names}
        self.n = n
        self.name = name

    def __reduce__(self) -> tuple[object, ...]:
        return FormulaColumn, (self.expr, self.inputs, self.n, self.name)

    def __len__(self) -> int:
        return self.n

    @property
    def floats(self) -> np.ndarray:
        return self._estimate.floats

    @property
    def rounding(self) -> float:
        return self._estimate.rounding

    @property
    def errors(self) -> np.ndarray:
        return self._estimate.errors

    @cached_property
    def signs(self) -> np.ndarray:
        return self._estimate.signs

    def compute_logs(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            logs = np.log(self.floats)
        out_of_range = np.flatnonzero(((logs > 700) | (logs < -700)) & (self.signs > 0))
        for index in _split_blocks(out_of_range, _FLOAT_BLOCK_SIZE):
            logs[index], error = self._evaluate_bounded(index, logarithm=True)
            for remaining in _split_blocks(
                index[~(error < 1e-14 * abs(logs[index]))], _BALL_BLOCK_SIZE
            ):
                with precision(64):
                    logs[remaining] = [float(entry.log()) for entry in self.get_balls_at(remaining)]
        return logs

    @property
    def residual_rounding(self) -> float:
        return 2.0**-64

    def estimate_residuals(self) -> np.ndarray:
        expr, inputs = self._inlined
        return get_evaluator(expr, False).estimate_residuals(inputs, self)

    def get_balls_at(self, index: Index) -> np.ndarray:
        indices, bits = self.expand_index(index), flint.ctx.prec
        if not self.inputs and len(indices) > 1:
            return np.repeat(self.get_balls_at(indices[:1]), len(indices))
        evaluator = get_evaluator(self._inlined[0], False)
        try:
            with precision(bits + 40):
                (balls,) = evaluator.compute_balls(self._select_inputs(indices), len(indices))
            balls = np.array(balls, dtype=object)
            inaccurate = np.flatnonzero([ball.rel_accuracy_bits() < bits for ball in balls])
            if len(inaccurate):
                (balls[inaccurate],) = evaluator.enclose(
                    self._select_inputs(indices[inaccurate]), len(inaccurate), bits
                )
        except UndefinedError as error:
            if len(indices) == 1:
                raise self._make_undefined_error(indices, error) from None
            for half in np.array_split(indices, 2):  # bisect to find the point
                self.get_balls_at(half)
            raise
        return balls

    def get_exact_at(self, index: Index) -> np.ndarray:
        indices = self.expand_index(index)
        columns = {
            sp.Symbol(key): part.to_exact() for key, part in self._select_inputs(indices).items()
        }
        rows = ({x: column[i] for x, column in columns.items()} for i in range(len(indices)))
        return np.array([self._inlined[0].xreplace(row) for row in rows])

    def find_duplicates(self) -> np.ndarray:
        return find_equal_entries(*self._inlined, self.floats, self.rounding)

    @cached_property
    def _inlined(self) -> tuple[sp.Expr, dict[str, Column]]:
        if any(isinstance(column, FormulaColumn) for column in self.inputs.values()):
            return _inline_inputs(self)
        return self.expr, self.inputs

    @cached_property
    def _estimate(self) -> _Estimate:
        floats, signs, rounding = np.empty(self.n), np.empty(self.n, np.int8), 2 * UNIT_ROUNDOFF
        errors = np.empty(self.n)
        for start in range(0, self.n, _FLOAT_BLOCK_SIZE):
            block = slice(start, min(start + _FLOAT_BLOCK_SIZE, self.n))
            value, error = self._evaluate_bounded(block)
            with np.errstate(all="ignore"):
                relative = error / abs(value)
            floats[block], signs[block] = value, get_float_signs(value)
            if not relative.max() <= _TOLERANCE:
                inaccurate = ~(relative <= _TOLERANCE)
                relative[inaccurate] = self._recompute_entries(
                    start + np.flatnonzero(inaccurate), floats, signs
                )
            rounding = max(rounding, 1.01 * relative.max())
            errors[block] = 1.01 * relative * abs(floats[block]) + UNDERFLOW * abs(signs[block])
        return _Estimate(floats, signs, errors, float(rounding))

    def _recompute_entries(self, index: np.ndarray, floats: np.ndarray, signs: np.ndarray) -> float:
        """Overwrite entries that underflow or cancel, and return their relative error bound."""
        if not self.inputs:
            with precision(60):
                (constant,) = self.get_balls_at(index[:1])
                floats[index], signs[index] = float(constant), (constant > 0) - (constant < 0)
            return 2 * UNIT_ROUNDOFF
        logs, error = self._evaluate_bounded(index, logarithm=True)
        with np.errstate(all="ignore"):
            is_accurate = error <= _TOLERANCE
            is_resolved = is_accurate | (logs + error < _LOG_UNDERFLOW_THRESHOLD)
            floats[index], signs[index] = np.exp(logs), 1
        for remaining in _split_blocks(index[~is_resolved], _BALL_BLOCK_SIZE):
            with precision(60):
                balls = self.get_balls_at(remaining)
                floats[remaining], signs[remaining] = balls.astype(float), get_float_signs(balls)
        return error[is_accurate].max(initial=0) + 8 * UNIT_ROUNDOFF

    def _evaluate_bounded(self, index: Index, logarithm: bool = False) -> Bounded:
        size = index.stop - index.start if isinstance(index, slice) else len(index)
        return get_evaluator(self._inlined[0], logarithm).estimate(
            self._select_inputs(index), size
        )[0]

    def _select_inputs(self, index: Index) -> dict[str, Column]:
        return {key: SubsetColumn(column, index) for key, column in self._inlined[1].items()}

    def _make_undefined_error(self, point: np.ndarray, error: UndefinedError) -> UndefinedError:
        inputs = self._select_inputs(point).items()
        location = ", ".join(f"{key} = {x.floats[0]:.9g}" for key, x in inputs if key[0] != "_")
        return UndefinedError(
            f"{self.name} is not defined at {location or 'any point'}: it {error.fault}",
            t"keep the points inside its domain ({OPEN_RULES_HINT})",
            error.fault,
            int(point[0]),
        )


@lru_cache(maxsize=128)
def get_evaluator(expr: sp.Expr, logarithm: bool) -> Evaluator:
    """Lowering takes a logarithm through exponentials, so log(exp(-x²)) never underflows."""
    target = sp.log(expr, evaluate=False) if logarithm else expr
    return Evaluator([target], expr.free_symbols, pointwise=True)


def _inline_inputs(root: FormulaColumn) -> tuple[sp.Expr, dict[str, Column]]:
    """Substitute nested formulas into `root`, so that no intermediate value underflows."""
    leaves: dict[str, Column] = {}
    nodes = itertools.count()

    def expand(expr: sp.Expr, inputs: Mapping[str, Column]) -> sp.Expr:
        check_extent(next(nodes) // 10, 0)
        if not expr.is_Symbol:
            parts = (expand(part, inputs) for part in expr.args)
            return expr if expr.is_number else expr.func(*parts, evaluate=False)
        name, column = expr.name, inputs[expr.name]
        if isinstance(column, FormulaColumn) and not column.expr.is_Rational:
            return expand(column.expr, column.inputs)
        while leaves.setdefault(name, column) is not column:
            name += "_"
        return sp.Symbol(name)

    return expand(root.expr, root.inputs), leaves


def _split_blocks(index: np.ndarray, size: int) -> Iterator[np.ndarray]:
    return (index[start : start + size] for start in range(0, len(index), size))
