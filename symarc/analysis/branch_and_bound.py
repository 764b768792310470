"""A converging upper bound on the norm of the Jacobian in a ball, for few points.

The norm of J is the maximum of |J·v| over the vertices v of the unit ball. A node is one vertex
on one box of offsets.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy as sp

from symarc.analysis.affine import AffineForm, AffineForms
from symarc.analysis.ball import MetricBall, join_intervals
from symarc.analysis.derivatives import DIRECTION, FieldDerivatives
from symarc.analysis.singularity import Singularity, identify_singularity
from symarc.numeric.arithmetics.intervals import Interval
from symarc.numeric.arithmetics.protocol import Array
from symarc.symbolic.functions import DEFINITIONS, Abs

MAX_POINT_COUNT = 10
_BATCH_ENTRIES = 4_096  # nodes × points in one evaluation, which then stays in the cache
_UNBOUNDED_BATCH_SIZE = 64
_MAX_NODE_ENTRIES = 20_000_000
_MIN_RELATIVE_WIDTH = 2.0**-42
# In the choice of the side to split, relative to its part in the error of the affine form.
_SLOPE_WEIGHT, _WIDTH_WEIGHT = 0.6, 0.25


class Nodes(NamedTuple):
    low: Array
    high: Array
    direction_index: Array
    bound: Array
    split_axis: Array

    def select(self, index: Array | slice) -> Nodes:
        return Nodes(*(part[index] for part in self))


def _concatenate(groups: Sequence[Nodes]) -> Nodes:
    return Nodes(*map(np.concatenate, zip(*groups, strict=True)))


class BranchAndBound:
    """`upper` is a valid bound after every call of `refine`."""

    def __init__(self, ball: MetricBall, derivatives: FieldDerivatives) -> None:
        self.ball, self.derivatives = ball, derivatives
        self.singularity: Singularity | None = None
        self._directions = _enumerate_directions(ball)
        self._pruned_bound = 0.0
        self._batch_size = _BATCH_ENTRIES // ball.n
        box, count = ball.bounding_box, len(self._directions.low)
        low, high = (np.tile(end, (count, 1)) for end in (box.low, box.high))
        self._nodes = self._evaluate(low, high, np.arange(count), np.full(count, np.inf))

    @property
    def upper(self) -> float:
        return float(self._nodes.bound.max(initial=self._pruned_bound))

    def get_best_offsets(self, count: int) -> Array:
        """Return the midpoints of the `count` nodes with the largest bounds."""
        nodes = self._nodes.select(_find_largest(self._nodes.bound, count))
        return Interval(nodes.low, nodes.high).midpoint

    def refine(self, target: float) -> bool:
        """Split the worst nodes, and drop those under `target`. Return False if none is split."""
        nodes = self._nodes
        is_open = nodes.bound > target
        self._pruned_bound = nodes.bound[~is_open].max(initial=self._pruned_bound)
        if not is_open.any() or nodes.low.size > _MAX_NODE_ENTRIES:
            return False
        if len(unbounded := np.flatnonzero(np.isinf(nodes.bound))):
            # Depth first, since a singular surface meets exponentially many small boxes.
            widths = (nodes.high[unbounded] - nodes.low[unbounded]).max(-1)
            if widths.min() <= _MIN_RELATIVE_WIDTH * self.ball.radius:
                self.singularity = self._locate_singularity(unbounded[widths.argmin()])
                return False
            is_shallow = widths.min() > self.ball.radius / 8
            count = self._batch_size // 8 if is_shallow else _UNBOUNDED_BATCH_SIZE
            sizes = (nodes.high[unbounded] - nodes.low[unbounded]).sum(-1)
            chosen = unbounded[_find_largest(-sizes, count)]
        else:
            open_count = int(is_open.sum())
            count = min(open_count, max(self._batch_size // 2, open_count // 16))
            chosen = _find_largest(nodes.bound, count)
        is_open[chosen] = False
        self._nodes = _concatenate([nodes.select(is_open), self._split(nodes.select(chosen))])
        return True

    def _split(self, nodes: Nodes) -> Nodes:
        is_split = nodes.split_axis[:, None] == np.arange(2 * self.ball.n)
        middle = np.clip(Interval(nodes.low, nodes.high).midpoint, nodes.low, nodes.high)
        low = np.concatenate([nodes.low, np.where(is_split, middle, nodes.low)])
        high = np.concatenate([np.where(is_split, middle, nodes.high), nodes.high])
        return self._evaluate(low, high, np.tile(nodes.direction_index, 2), np.tile(nodes.bound, 2))

    def _evaluate(
        self, low: Array, high: Array, direction_index: Array, parent_bound: Array
    ) -> Nodes:
        """Contract and bound some nodes, and drop those that hold no state."""
        box = self.ball.contract_box(self.ball.contract_box(_to_column_major(Interval(low, high))))
        nodes = Nodes(
            box.low, box.high, direction_index, parent_bound, np.zeros_like(direction_index)
        )
        nodes = nodes.select(self.ball.may_intersect(box))
        for start in range(0, len(nodes.bound), self._batch_size):
            batch = nodes.select(slice(start, start + self._batch_size))
            box = _to_column_major(Interval(batch.low, batch.high))
            direction = _to_column_major(self._directions[batch.direction_index])
            bound, batch.split_axis[:] = self._bound_norms(box, direction)
            batch.bound[:] = np.fmin(batch.bound, bound)
        return nodes

    def _bound_norms(self, box: Interval, direction: Interval) -> tuple[Array, Array]:
        """Return a bound on |J·v| for each node, and the axis along which to split it."""
        ball, n = self.ball, self.ball.n
        inputs = ball.enclose(box)
        forms = {name: AffineForm.from_interval(x) for name, x in inputs.items()}
        for name, direction_name, start in zip("fP", DIRECTION, (0, n), strict=True):
            forms[name] = AffineForm.from_coordinates(inputs[name], np.eye(n, 2 * n, start))
            forms[direction_name] = AffineForm.from_interval(direction[:, start : start + n])
        arithmetic = AffineForms(ball.intervals)
        if ball.is_simplex:
            arithmetic.null_form = arithmetic.linear((1,), -1, arithmetic.total(forms["P"]))
        parts = self.derivatives.product.run(arithmetic, forms)
        f_sizes, P_sizes = (
            arithmetic.mul(arithmetic.call(DEFINITIONS[Abs], (), x), AffineForm.from_interval(w))
            for x, w in zip(parts, (ball.weight.invert(), ball.weight), strict=True)
        )
        norms = arithmetic.linear((1, 1), 0, f_sizes, arithmetic.total(P_sizes))
        norms = arithmetic.reduce_deviation(norms)
        bounds = np.broadcast_to(norms.range.magnitude, (len(box.low), n))
        scores = _normalise_rows(box.high - box.low)
        if not norms.is_constant:
            gains = _SLOPE_WEIGHT * abs(norms.coefficients) + norms.error_gradient
            gains = np.broadcast_to(gains, (*bounds.shape, 2 * n))
            gains = _normalise_rows(gains[np.arange(len(bounds)), bounds.argmax(-1)])
            scores = np.where(np.isfinite(gains), gains + _WIDTH_WEIGHT * scores, scores)
        return bounds.max(-1), scores.argmax(-1)

    def _locate_singularity(self, index: int) -> Singularity:
        ball = self.ball
        inputs = ball.enclose(Interval(self._nodes.low[index], self._nodes.high[index]))

        def enclose(expr: sp.Expr) -> Interval:
            return ball.get_program(expr).run(ball.intervals, inputs)[0]

        singularity = identify_singularity(self.derivatives, ball.formula.vectors, enclose)
        f_values, P_values = (tuple(inputs[name].midpoint.tolist()) for name in "fP")
        return replace(singularity, location=(f_values, P_values))


def _enumerate_directions(ball: MetricBall) -> Interval:
    """Return one of each two opposite vertices of the unit ball, as a row (f part, P part)."""
    n, identity = ball.n, np.eye(ball.n)
    signs = np.array([(1, *rest) for rest in itertools.product((1, -1), repeat=n - 1)], float)
    pairs = itertools.combinations(identity, 2)
    transfers = np.reshape([a - b for a, b in pairs], (-1, n)) if ball.is_simplex else identity
    f_parts = np.concatenate([signs, 0 * transfers])
    P_parts = np.concatenate([0 * signs, transfers])
    norms = (ball.weight * abs(P_parts)).sum() + abs(f_parts[:, :1])
    return join_intervals(ball.weight * f_parts, Interval.of(P_parts) / norms)


def _to_column_major(x: Interval) -> Interval:
    """Store the nodes contiguously, so that NumPy's inner loops run along the long axis."""
    return Interval(np.asfortranarray(x.low), np.asfortranarray(x.high))


def _normalise_rows(values: Array) -> Array:
    return values / values.max(-1, keepdims=True)


def _find_largest(values: Array, count: int) -> Array:
    if count >= len(values):
        return np.arange(len(values))
    return np.argpartition(values, -count)[-count:]
