"""The states that a pass keeps while its steps shrink, from which a singularity is named.

The depth of a step is -log2 of its length over the elapsed time.
"""

import math
from bisect import bisect_left
from typing import NamedTuple

from gmpy2 import mpq

from symarc.flow.control import Knot

# The depths at which a pass stops. At the shallow one a singularity is only suspected.
SHALLOW_DEPTH, FLOAT_DEPTH, FULL_DEPTH = 39, 130, 200
MIN_SAMPLE_COUNT, _MAX_SAMPLE_COUNT = 3, 8

_FIRST_DEPTH, _DEPTH_FACTOR = 16, 1.25
_MIN_DEPTH_GAP = 2.0
_HISTORY_SPACING = 0.02  # of the steps since the first knot
_MIN_STAGNANT_STEPS, _MAX_STAGNANT_RANGE = 200, 8.0
_MIN_DEPTH_PER_DOUBLING = 1.2  # of the step count; above 1, the steps have a finite sum


class SampleKnot(NamedTuple):
    knot: Knot
    depth: float  # of the time that is left until the end of the pass


class Approach:
    """It keeps a knot wherever the steps first reach a depth in a geometric sequence."""

    def __init__(self, max_depth: int) -> None:
        self._max_depth = max_depth
        self.knots: list[Knot] = []
        self._history: list[tuple[int, float]] = []  # step counts and depths since the first knot

    @property
    def min_relative_step(self) -> float:
        """The step at which the next knot is due, or the pass ends."""
        return 2.0 ** -min(_get_depth(len(self.knots)), self._max_depth)

    @property
    def is_complete(self) -> bool:
        return _get_depth(len(self.knots)) >= self._max_depth

    @property
    def is_shrinking(self) -> bool:
        """Whether the steps still shrink fast enough to end at a finite time."""
        depths = self._list_recent_depths()
        return bool(depths) and depths[-1] - depths[0] > _MIN_DEPTH_PER_DOUBLING

    @property
    def is_stagnant(self) -> bool:
        """Whether the steps have long stayed tiny, and neither shrink nor grow."""
        history = self._history
        if not history or history[-1][1] < SHALLOW_DEPTH:
            return False
        depths = self._list_recent_depths()
        is_long = history[-1][0] - history[0][0] > _MIN_STAGNANT_STEPS
        return is_long and max(depths) - min(depths) < _MAX_STAGNANT_RANGE

    def record_progress(self, position: mpq, step_count: int, step_size: float) -> None:
        """Record the next step, and forget the knots that are too far behind to be near the end."""
        for index, knot in enumerate(self.knots):
            if position > knot.position * mpq(1 + 2 ** (-_get_depth(index) / 8)):
                del self.knots[index:]
                break
        history = self._history
        if not self.knots:
            history.clear()
            return
        min_gap = (history[-1][0] - history[0][0]) * _HISTORY_SPACING if history else 0
        if position and step_size and (not history or step_count - history[-1][0] > min_gap):
            history.append((step_count, math.log2(position) - math.log2(abs(step_size))))

    def reset(self) -> None:
        self.knots, self._history = [], []

    def select_sample_knots(self, end: mpq) -> list[SampleKnot]:
        """Return the last knots at distinct depths, apart from those of a stall at `end`."""
        selected: list[SampleKnot] = []
        for knot in self.knots:
            if knot.position < end:
                depth = -math.log2((end - knot.position) / end)
                if not selected or depth > selected[-1].depth + _MIN_DEPTH_GAP:
                    selected.append(SampleKnot(knot, depth))
        return selected[-_MAX_SAMPLE_COUNT:]

    def _list_recent_depths(self) -> list[float]:
        """Return the depths over the later half of the steps since the first knot."""
        if not (history := self._history):
            return []
        start = bisect_left(history, ((history[0][0] + history[-1][0]) // 2,))
        return [depth for _, depth in history[max(start - 1, 0) :]]


def _get_depth(index: int) -> float:
    return _FIRST_DEPTH * _DEPTH_FACTOR**index
