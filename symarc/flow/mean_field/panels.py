"""Piecewise Chebyshev interpolation in the value of f, with the quadrature that P induces."""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from symarc.flow.mean_field.resolution import NODES_PER_PANEL
from symarc.flow.problem import FloatArray
from symarc.numeric.compiled.compiler import compiled, compiled_reduction, entry_point
from symarc.numeric.compiled.vectors import (
    WIDE_LANE_COUNT,
    broadcast_wide_vector,
    get_pointer,
    load_wide_vector,
    store_vector,
)

type IndexArray = NDArray[np.intp]

_LOG2_FIRST_WIDTH = -1
_CHUNK = 512  # the polynomials of so many points stay in the first-level cache

POSITIONS = (1 + chebyshev.chebpts2(NODES_PER_PANEL)) / 2  # of the nodes, in [0, 1]
# Values at the nodes, times this matrix, are Chebyshev coefficients.
TO_SERIES = np.linalg.inv(chebyshev.chebvander(2 * POSITIONS - 1, NODES_PER_PANEL - 1).T)


class Panel(NamedTuple):
    """The points order[start:stop], and nodes with weights that stand for them.

    Few points, or equal ones, are their own nodes. Otherwise the nodes interpolate.
    """

    start: int
    stop: int
    nodes: FloatArray
    weights: FloatArray
    interpolates: bool


class PartitionedPoints:
    """Values x with masses P. Each panel is a range of `order`, which is not sorted within it."""

    def __init__(self, x: FloatArray, P: FloatArray) -> None:
        self.x, self.P, self.order = _freeze(x), _freeze(P), np.arange(len(x))
        self._scratch = np.empty(3 * _CHUNK)

    def make_initial_panels(self, low: float, high: float) -> list[Panel]:
        """Widths double away from the least value, where the posterior concentrates."""
        exponents = range(_LOG2_FIRST_WIDTH, math.frexp(high - low)[1])
        return self._cut(0, len(self.x), np.array([low + 2.0**k for k in exponents]))

    def split(self, panel: Panel, part_count: int) -> list[Panel]:
        low, high = panel.nodes[0], panel.nodes[-1]
        cuts = low + (high - low) / part_count * np.arange(1, part_count)
        return self._cut(panel.start, panel.stop, np.maximum(cuts, np.nextafter(low, np.inf)))

    def interpolate(self, panel: Panel, values: FloatArray, out: FloatArray) -> None:
        """From rows of `values` at the panel's nodes, fill its points in the rows of `out`."""
        indices = self.order[panel.start : panel.stop]
        if panel.interpolates:
            _evaluate_interpolants(out, values.copy(), panel.nodes, self.x, indices, self._scratch)
        else:
            out[:, indices] = values

    def interpolate_nodes(self, panel: Panel, values: FloatArray, child: Panel) -> FloatArray:
        """From rows of `values` at the panel's nodes, return those at the nodes of `child`."""
        x, out = _freeze(child.nodes), np.empty((len(values), len(child.nodes)))
        _evaluate_interpolants(out, values.copy(), panel.nodes, x, np.arange(len(x)), self._scratch)
        return out

    def _cut(self, start: int, stop: int, cuts: FloatArray) -> list[Panel]:
        indices, part_count = self.order[start:stop], len(cuts) + 1
        ends, ranges = np.zeros(part_count, np.intp), np.empty((part_count, 2))
        _partition(indices, indices.copy(), self.x, cuts, ends, ranges)
        panels, offset = [], start
        for end, (low, high) in zip(ends.tolist(), ranges.tolist(), strict=True):
            if start < offset + end:
                panels.append(self._make_panel(start, start := offset + end, low, high))
        return panels

    def _make_panel(self, start: int, stop: int, low: float, high: float) -> Panel:
        indices = self.order[start:stop]
        if low == high:
            return Panel(start, stop, np.array([low]), self.P[indices].sum(keepdims=True), False)
        if stop - start <= NODES_PER_PANEL:
            indices[:] = indices[self.x[indices].argsort()]
            return Panel(start, stop, self.x[indices], self.P[indices], False)
        moments = np.zeros(NODES_PER_PANEL)
        _add_moments(moments, self.x, self.P, indices, low, high, self._scratch)
        return Panel(start, stop, low + (high - low) * POSITIONS, TO_SERIES.dot(moments), True)


def _freeze(values: FloatArray) -> FloatArray:
    """Return a contiguous, read-only view, since Numba compiles again for each kind of array."""
    view = np.ascontiguousarray(values).view()
    view.setflags(write=False)
    return view


@entry_point
def _partition(
    out: IndexArray,
    indices: IndexArray,
    x: FloatArray,
    cuts: FloatArray,
    ends: IndexArray,
    ranges: FloatArray,
) -> None:
    """Sort `indices` by the interval of `cuts` that holds x, by counting.

    Each interval gets its end in `out`, and its least and largest x.
    """
    for index in indices:
        ends[_find_interval(cuts, x[index])] += 1
    total = 0
    for part in range(len(ends)):
        ends[part], total = total, total + ends[part]
        ranges[part, 0], ranges[part, 1] = math.inf, -math.inf
    for index in indices:
        value = x[index]
        part = _find_interval(cuts, value)
        out[ends[part]] = index
        ends[part] += 1
        if value < ranges[part, 0]:
            ranges[part, 0] = value
        if value > ranges[part, 1]:
            ranges[part, 1] = value


@compiled
def _find_interval(cuts: FloatArray, value: float) -> int:
    """Count the cuts up to `value`, by a binary search without unpredictable branches."""
    pointer, first, count = get_pointer(cuts), 0, len(cuts)
    while count > 4:
        half = count >> 1
        first += half * (pointer[first + half - 1] <= value)
        count -= half
    result = first
    for k in range(4):
        if k < count:
            result += pointer[first + k] <= value
    return result


@entry_point
def _evaluate_interpolants(
    out: FloatArray,
    values: FloatArray,
    nodes: FloatArray,
    x: FloatArray,
    indices: IndexArray,
    scratch: FloatArray,
) -> None:
    """Interpolate the rows of `values`, which are overwritten, into out[:, indices]."""
    for row in values:
        _convert_to_series(row, scratch)
    low, stretch = nodes[0], 2 / (nodes[-1] - nodes[0])
    for start in range(0, len(indices), _CHUNK):
        chunk = indices[start : start + _CHUNK]
        for i in range(len(chunk)):
            scratch[i] = (x[chunk[i]] - low) * stretch - 1
        for k in range(len(values)):
            _sum_series(values[k], scratch, len(chunk))
            for i in range(len(chunk)):
                out[k, chunk[i]] = scratch[_CHUNK + i]


@compiled
def _convert_to_series(row: FloatArray, scratch: FloatArray) -> None:
    first = row[0]  # without it, a nearly constant row loses no digits to the transform
    for k in range(NODES_PER_PANEL):
        scratch[k], row[k] = row[k] - first, 0.0
    for p in range(NODES_PER_PANEL):
        for k in range(NODES_PER_PANEL):
            row[k] += scratch[p] * TO_SERIES[p, k]
    row[0] += first


@compiled
def _sum_series(coefficients: FloatArray, scratch: FloatArray, count: int) -> None:
    """From arguments in the first chunk of `scratch`, fill the second by Clenshaw's recurrence."""
    pointer = get_pointer(scratch)
    for i in range(0, count, WIDE_LANE_COUNT):
        u = load_wide_vector(pointer, i)
        current = following = broadcast_wide_vector(0.0)
        for k in range(NODES_PER_PANEL - 1):
            term = broadcast_wide_vector(coefficients[NODES_PER_PANEL - 1 - k]) - following
            current, following = (u + u) * current + term, current
        term = broadcast_wide_vector(coefficients[0]) - following
        store_vector(pointer, _CHUNK + i, u * current + term)


@entry_point
def _add_moments(
    moments: FloatArray,
    x: FloatArray,
    P: FloatArray,
    indices: IndexArray,
    low: float,
    high: float,
    scratch: FloatArray,
) -> None:
    """Add the sum of P·T_k(x) over `indices` to moments[k], with [low, high] mapped to [-1, 1]."""
    stretch = 2 / (high - low)
    for start in range(0, len(indices), _CHUNK):
        chunk = indices[start : start + _CHUNK]
        for i in range(len(chunk)):
            u, mass = (x[chunk[i]] - low) * stretch - 1, P[chunk[i]]
            scratch[i], scratch[_CHUNK + i], scratch[2 * _CHUNK + i] = 2 * u, mass, mass * u
        for k in range(0, NODES_PER_PANEL, 2):
            even, odd = _advance_two_orders(scratch, len(chunk))
            moments[k] += even
            moments[k + 1] += odd


@compiled_reduction
def _advance_two_orders(scratch: FloatArray, count: int) -> tuple[float, float]:
    """Return the sums of P·T_k and P·T_(k + 1) in `scratch`, and replace them by the next two."""
    even = odd = 0.0
    for i in range(count):
        double_u, first, second = scratch[i], scratch[_CHUNK + i], scratch[2 * _CHUNK + i]
        even, odd, third = even + first, odd + second, double_u * second - first
        scratch[_CHUNK + i], scratch[2 * _CHUNK + i] = third, double_u * third - second
    return even, odd
