"""Which times each output must have, matched up to the rounding of a solver's clock."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from symarc.reference.outputs import Output
from symarc.reference.rounding import estimate_time_tolerances
from symarc.symbolic.exact import to_float


@dataclass(frozen=True)
class TimeGrid:
    """Distinct times in increasing order, each with the error that rounding may have introduced."""

    times: np.ndarray
    tolerances: np.ndarray

    @classmethod
    def from_output(cls, output: Output) -> TimeGrid:
        times, indices = np.unique([*map(to_float, output.times)], return_index=True)
        return cls(times, np.array(estimate_time_tolerances(output.times, output.step))[indices])

    @classmethod
    def from_exact_times(cls, times: Sequence[sp.Expr]) -> TimeGrid:
        distinct_times = np.unique([*map(to_float, times)])
        return cls(distinct_times, np.zeros_like(distinct_times))

    def match_times(self, other: TimeGrid) -> tuple[np.ndarray, np.ndarray]:
        """Return the times of each grid that are mutually nearest and within their tolerances."""
        if not len(self.times) or not len(other.times):
            return self.times[:0], other.times[:0]
        nearest = _find_nearest(other.times, self.times)
        is_mutual = _find_nearest(self.times, other.times)[nearest] == np.arange(len(self.times))
        gaps = abs(self.times - other.times[nearest])
        is_match = is_mutual & (gaps <= self.tolerances + other.tolerances[nearest])
        return self.times[is_match], other.times[nearest[is_match]]


def select_times(output: Output, times: Sequence[sp.Expr]) -> tuple[Output, list[float]]:
    """Return `output` restricted to `times`, and those of `times` that it lacks."""
    selection = TimeGrid.from_exact_times(times)
    found_times, output_times = selection.match_times(TimeGrid.from_output(output))
    indices = np.flatnonzero(np.isin([*map(to_float, output.times)], output_times)).tolist()
    selected = replace(
        output,
        times=[output.times[index] for index in indices],
        states=[output.states[index] for index in indices],
    )
    return selected, np.setdiff1d(selection.times, found_times).tolist()


def find_missing_times(
    outputs: Sequence[Output], reference_times: Sequence[sp.Expr] | None
) -> list[list[float]]:
    """Return the times that each output lacks: the reference's, or else the last of any output."""
    grids = [TimeGrid.from_output(output) for output in outputs]
    if reference_times is not None:
        required = TimeGrid.from_exact_times(reference_times)
        return [_find_unmatched_times(grid, required) for grid in grids]
    # A loop `while t < end` can overshoot the end by one step.
    extents = [
        (time, tolerance + (0 if output.step is None else to_float(output.step)))
        for output, grid in zip(outputs, grids, strict=True)
        for time, tolerance in zip(grid.times[[0, -1]], grid.tolerances[[0, -1]], strict=True)
    ]
    ends = min(extents, key=sum), max(extents, key=lambda extent: extent[0] - extent[1])
    return [
        sorted(
            {
                float(time)
                for time, tolerance in ends
                if _measure_distance_outside(grid, time) > tolerance
            }
        )
        for grid in grids
    ]


def _find_unmatched_times(grid: TimeGrid, required: TimeGrid) -> list[float]:
    found_times, matched_times = required.match_times(grid)
    unmatched_times = np.setdiff1d(required.times, [0, *found_times]).tolist()
    if len(np.setdiff1d(grid.times, [0, *matched_times])):
        # A solver that chooses its own times is graded at those, and must reach the end time.
        return [time for time in unmatched_times if _measure_distance_outside(grid, time) > 0]
    return unmatched_times


def _measure_distance_outside(grid: TimeGrid, time: float) -> float:
    """Return how far `time` lies outside the interval that holds 0 and the grid."""
    low = min(grid.times[0] - grid.tolerances[0], 0)
    high = max(grid.times[-1] + grid.tolerances[-1], 0)
    return max(low - time, time - high, 0)


def _find_nearest(sorted_times: np.ndarray, times: np.ndarray) -> np.ndarray:
    right = np.searchsorted(sorted_times, times).clip(max=len(sorted_times) - 1)
    left = (right - 1).clip(min=0)
    return np.where(times - sorted_times[left] < sorted_times[right] - times, left, right)
