"""Exact equality of columns."""

import numpy as np

from symarc.numeric.columns import ArrayColumn, Column, MultiprecisionColumn, NormalisedColumn
from symarc.states.formula_column import FormulaColumn
from symarc.states.grid import Coordinate
from symarc.symbolic.literals import format_exact


def are_equal(a: Column, b: Column) -> bool:
    """Compare exact entries only as a last resort, since a large grid has many."""
    if a is b or _have_equal_definitions(a, b):
        return True
    if len(a) != len(b) or (isinstance(a, ArrayColumn) and isinstance(b, ArrayColumn)):
        return False
    are_close = np.allclose(a.floats, b.floats, rtol=1e-9, atol=1e-300)
    return are_close and np.array_equal(a.to_exact(), b.to_exact())


def _have_equal_definitions(a: Column, b: Column) -> bool:
    match a, b:
        case ArrayColumn() as a, ArrayColumn() as b:
            return a.array == b.array
        case MultiprecisionColumn(), MultiprecisionColumn():
            return np.array_equal(a.values, b.values)
        case NormalisedColumn() as a, NormalisedColumn() as b:
            return _have_equal_definitions(a.weights, b.weights)
        case Coordinate() as a, Coordinate() as b:
            return (a.shape, a.axis_index, a.axis) == (b.shape, b.axis_index, b.axis)
        case FormulaColumn() as a, FormulaColumn() as b if format_exact(a.expr) == format_exact(
            b.expr
        ):
            inputs = a.inputs.items()
            return a.n == b.n and all(_have_equal_definitions(x, b.inputs[k]) for k, x in inputs)
    return False
