"""The values of a formula's vectors and matrices at the points of a state."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from symarc import limits
from symarc.errors import InputError, format_truncated
from symarc.numeric.arithmetics.bounded import UNIT_ROUNDOFF
from symarc.numeric.columns import ArrayColumn, Column, Index, NormalisedColumn
from symarc.precision import precision
from symarc.states.computed_column import ComputedColumn, SubsetColumn
from symarc.states.formula_column import FormulaColumn
from symarc.states.functions import tabulate
from symarc.states.grid import PointSet
from symarc.symbolic.arrays import get_float_signs
from symarc.symbolic.coordinate_formulas import COLUMN_PREFIX, ROW_PREFIX, CoordinateFormula
from symarc.symbolic.formula import Formula
from symarc.symbolic.parameters import KINDS, Parameter

_SEMIDEFINITE_TOLERANCE = 1e-12


class MatrixColumn(ComputedColumn):
    """A matrix of computed rows. Its floats are rounded from balls, as Apply's bounds assume."""

    def __init__(self, rows: Sequence[Column]) -> None:
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def rounding(self) -> float:
        return 2 * UNIT_ROUNDOFF

    @property
    def floats(self) -> np.ndarray:
        return self._floats_and_signs[0]

    @cached_property
    def signs(self) -> np.ndarray:
        return self._floats_and_signs[1]

    def get_balls_at(self, index: Index) -> np.ndarray:
        return np.array([self.rows[i].to_balls() for i in self.expand_index(index)])

    def get_exact_at(self, index: Index) -> np.ndarray:
        return np.array([self.rows[i].to_exact() for i in self.expand_index(index)])

    @cached_property
    def _floats_and_signs(self) -> tuple[np.ndarray, np.ndarray]:
        floats, signs = np.empty((len(self),) * 2), np.empty((len(self),) * 2, np.int8)
        with precision(64):
            for i, row in enumerate(self.rows):
                floats[i] = balls = row.to_balls()
                signs[i] = get_float_signs(floats[i] if floats[i].all() else balls)
        return floats, signs


def get_parameter_columns(formula: Formula, point_set: PointSet | None = None) -> dict[str, Column]:
    """Return each vector and matrix that has a value, or a formula to evaluate at `point_set`."""
    return _build_columns(formula, point_set if formula.declarations.coordinate_formulas else None)


@lru_cache(maxsize=16)
def _build_columns(formula: Formula, point_set: PointSet | None) -> dict[str, Column]:
    declarations = formula.declarations
    columns: dict[str, Column] = {k: ArrayColumn(x) for k, x in declarations.arrays.items()}
    for name, source in declarations.coordinate_formulas.items():
        if point_set is None:
            raise InputError(
                f"{name}={format_truncated(source.text)} needs a state with coordinates",
                f"use State.on_grid, give the state a theta, or give {name} a list of values",
            )
        scalars = {
            symbol.name: FormulaColumn(value, {}, len(point_set))
            for symbol, value in declarations.scalar_values.items()
        }
        if source.rank == 1:
            column = tabulate(source.expr, name, point_set, len(point_set), scalars)
        else:
            column = _tabulate_matrix(source, name, point_set, scalars)
        _check_kind(declarations.parameters[name], source, column)
        columns[name] = NormalisedColumn(column) if source.is_normalised else column
    return columns


def _tabulate_matrix(
    source: CoordinateFormula, name: str, point_set: PointSet, scalars: dict[str, FormulaColumn]
) -> Column:
    if (n := len(point_set)) > limits.FORMULA_MATRIX_ROWS:
        raise InputError(
            f"{name} would have {n:,} rows, past the limit of {limits.FORMULA_MATRIX_ROWS:,} for a "
            "matrix formula",
            "use fewer points",
        )

    def tabulate_row(i: int) -> Column:
        inputs: dict[str, Column] = {}
        for axis, column in point_set.coordinates.items():
            inputs[ROW_PREFIX + axis] = SubsetColumn(column, np.broadcast_to(i, n))
            inputs[COLUMN_PREFIX + axis] = column
        return tabulate(source.expr, name, None, n, inputs | scalars)

    return MatrixColumn([*map(tabulate_row, range(n))])


def _check_kind(parameter: Parameter, source: CoordinateFormula, column: Column) -> None:
    kind, min_sign = parameter.kind, column.min_sign  # raises where the formula is undefined
    if source.is_normalised and (min_sign < 0 or not column.signs.any()):
        raise InputError(
            f"{parameter.name} is divided by its sum, and has a negative entry or no positive one",
            "change the formula, or the points",
        )
    is_valid = min_sign >= KINDS[kind][1]
    if kind == "weight" and isinstance(column, FormulaColumn):
        excess = FormulaColumn(column.expr - 1, column.inputs, column.n, parameter.name)
        is_valid = excess.min_sign >= 0 and not source.is_normalised
    if kind == "psd matrix":  # no computed value relies on more than its symmetry
        eigenvalues = np.linalg.eigvalsh(column.floats)
        is_valid = (
            source.is_symmetric and eigenvalues[0] >= -_SEMIDEFINITE_TOLERANCE * eigenvalues[-1]
        )
    if not is_valid:
        raise InputError(
            f"{parameter.name} is declared {kind!r}, and {format_truncated(source.text)} is not of "
            "that kind at the state's points",
            "change the formula, or declare a wider kind",
        )
