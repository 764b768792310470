"""Special functions as piecewise Taylor polynomials with error bounds, for the kernel for values.

A float's sign, exponent and first four mantissa bits are the index of its cell. Each cell has a
polynomial in the offset from its centre, scaled to [-1, 1]. Balls compute it at its first use.
"""

import math
from collections.abc import Callable
from functools import cache

import flint
import numpy as np
from flint import arb, arb_series

from symarc.numeric.arithmetics.bounded import UNDERFLOW, UNIT_ROUNDOFF
from symarc.numeric.compiled.compiler import (
    call_python,
    compiled_inline,
    float_to_bits,
    shift_pointer,
)
from symarc.numeric.compiled.double_double import (
    DoubleDouble,
    add,
    add_exactly,
    multiply,
    split_ball,
)
from symarc.numeric.compiled.memory import Floats, Struct
from symarc.precision import precision
from symarc.settings import ignore_float_errors

_SERIES: frozendict[str, Callable[[arb_series], arb_series]] = frozendict(
    atan=arb_series.atan,
    erf=arb_series.erf,
    log1p=lambda x: (1 + x).log(),
    loggamma=arb_series.lgamma,
)
_INDEX_SHIFT = 48
_CELL_COUNT = 1 << (64 - _INDEX_SHIFT)
_CENTRAL_RADIUS = 1 / 32  # cell 0 covers all smaller arguments, unless 0 is a pole
_MARGIN = 2.0**-10  # an argument's error may exceed its cell by this fraction of the radius
_DEGREE, _REMAINDER_DEGREE = 14, 20
_HEAD_LENGTH = 4  # of the coefficients that double-double needs in two parts

# The layout of a cell. The head has three floats for each coefficient, and the tail has one.
_SCALE, _CENTRE, _SLOPE, _FLOAT_ERROR, _TAIL_ERROR, _HEAD = range(6)
_TAIL = _HEAD + 3 * _HEAD_LENGTH
_CELL_LENGTH = _TAIL + _DEGREE + 1 - _HEAD_LENGTH


class Table(Struct):
    """The derivative of some `order` of a function in `_SERIES`."""

    cells: Floats
    central_radius: float
    callback: int  # the id of `_fill_cell`

    def __init__(self, name: str, order: int) -> None:
        self._series, self._order, self._has_pole = _SERIES[name], order, name == "loggamma"
        self._cells = np.zeros((_CELL_COUNT, _CELL_LENGTH))  # unused pages take no memory
        self._callback = self._fill_cell
        super().__init__(
            cells=self._cells.ctypes.data,
            central_radius=0.0 if self._has_pole else _CENTRAL_RADIUS,
            callback=id(self._callback),
        )

    @ignore_float_errors  # an infinite bound sends the entry to balls
    def _fill_cell(self, index: int) -> None:
        ends = np.array([index, (index + 1) % _CELL_COUNT], np.uint64) << _INDEX_SHIFT
        low, high = ends.view(float).tolist() if index else (-_CENTRAL_RADIUS, _CENTRAL_RADIUS)
        radius, centre = abs(high - low) / 2, low + (high - low) / 2
        if not 1e-300 < radius < math.inf or (self._has_pole and low < 0):
            self._cells[index] = math.nan
            return
        with precision(192):
            self._cells[index] = 1 / radius, centre, *self._build_polynomial(centre, radius)

    def _build_polynomial(self, centre: float, radius: float) -> list[float]:
        """Return the entries of a cell from _SLOPE on."""
        extent = radius * (1 + 2 * _MARGIN)
        # The high derivatives of loggamma decrease in size, and its balls would be far too wide.
        interval = arb(centre) - extent if self._has_pole else arb(centre, extent)
        coefficients = self._expand(arb(centre), radius)
        coefficients[-1] = self._expand(interval, radius)[-1]  # Lagrange's remainder
        parts = np.array([*map(split_ball, coefficients)])
        degrees, errors = np.arange(len(parts)), abs(parts[:, 1]) + parts[:, 2]
        sizes = (abs(parts[:, 0]) + errors) * (1 + 2 * _MARGIN) ** degrees + UNDERFLOW
        # Term k is rounded at most 3k + 1 times, the rounding of the offset included.
        errors += np.where(degrees > _DEGREE, 1, (3 * degrees + 1) * UNIT_ROUNDOFF) * sizes
        return [
            degrees @ sizes / radius,
            errors[1:].sum() * (1 + 2 * _MARGIN),
            errors[_HEAD_LENGTH:].sum(),
            *parts[:_HEAD_LENGTH].flat,
            *parts[_HEAD_LENGTH : _DEGREE + 1, 0],
        ]

    def _expand(self, x: arb, radius: float) -> list[arb]:
        """Return the Taylor coefficients at `x`, in a variable whose unit is `radius`."""
        flint.ctx.cap = length = _REMAINDER_DEGREE + 1 + self._order  # `precision` restores it
        series = self._series(arb_series([x, radius], prec=length))
        for _ in range(self._order):
            series = series.derivative() / radius
        return [series[k] for k in range(_REMAINDER_DEGREE + 1)]


get_table = cache(Table)


@compiled_inline
def evaluate_float(table: Table, x: float, error: float) -> tuple[float, float]:
    """Return the function at x ± error, and a bound on its error."""
    cell = _find_cell(table, x)
    offset = (x - cell[_CENTRE]) * cell[_SCALE]
    value = cell[_HEAD + 3] + offset * (cell[_HEAD + 6] + offset * cell[_HEAD + 9])
    value += offset * offset * offset * _evaluate_tail(cell, offset)
    value = cell[_HEAD] + (cell[_HEAD + 1] + value * offset)
    own = UNIT_ROUNDOFF * (abs(value) + abs(cell[_HEAD + 1])) + cell[_HEAD + 2]
    return value, own + cell[_FLOAT_ERROR] * abs(offset) + _propagate_error(cell, error)


@compiled_inline
def evaluate_double_double(table: Table, x: DoubleDouble) -> DoubleDouble:
    cell = _find_cell(table, x[0])
    high, low = add_exactly((x[0] - cell[_CENTRE]) * cell[_SCALE], x[1] * cell[_SCALE])
    result = _evaluate_tail(cell, high), 0.0, cell[_TAIL_ERROR]
    for k in range(_HEAD_LENGTH - 1, -1, -1):
        parts = shift_pointer(cell, _HEAD + 3 * k)
        result = add((parts[0], parts[1], parts[2]), multiply(result, (high, low, 0.0)))
    return result[0], result[1], result[2] + _propagate_error(cell, x[2])


@compiled_inline
def _find_cell(table: Table, x: float) -> Floats:
    index = (float_to_bits(x) >> _INDEX_SHIFT) & (_CELL_COUNT - 1)
    index *= not abs(x) < table.central_radius
    cell = shift_pointer(table.cells, index * _CELL_LENGTH)
    if cell[_SCALE] == 0:
        call_python(table.callback, index)
    return cell


@compiled_inline
def _evaluate_tail(cell: Floats, offset: float) -> float:
    """Run Horner's rule on the even and the odd terms, whose latencies overlap."""
    square, even, odd = offset * offset, cell[_CELL_LENGTH - 1], cell[_CELL_LENGTH - 2]
    for index in range(_CELL_LENGTH - 3, _TAIL, -2):
        even, odd = even * square + cell[index], odd * square + cell[index - 1]
    return even * square + cell[_TAIL] + odd * offset


@compiled_inline
def _propagate_error(cell: Floats, error: float) -> float:
    return cell[_SLOPE] * error + UNDERFLOW if error * cell[_SCALE] < _MARGIN else math.inf
