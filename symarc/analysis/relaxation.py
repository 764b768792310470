"""An upper bound on the norm of the Jacobian in a ball, at a cost linear in n."""

import math
from collections.abc import Iterator

import numpy as np
import sympy as sp

from symarc.analysis.ball import MetricBall
from symarc.analysis.derivatives import DIRECTION, FieldDerivatives
from symarc.analysis.singularity import Singularity, identify_singularity
from symarc.analysis.slopes import L1Ball, SlopeForm, SlopeForms
from symarc.numeric.arithmetics.intervals import Interval
from symarc.symbolic.functions import DEFINITIONS, Abs

type Share = tuple[float, float]  # a range of the part of the radius that f uses

_MIN_SHARE_WIDTH = 2.0**-7
_MIN_IMPROVEMENT = 1e-3


class Relaxation:
    """Bounds the norm on slices of the ball, each a box of f times an l¹ ball of P."""

    def __init__(self, ball: MetricBall, derivatives: FieldDerivatives) -> None:
        self.ball, self.derivatives = ball, derivatives
        self.arithmetic = SlopeForms(ball.intervals)
        self._bounds: dict[Share, float] = {}

    def iterate_bounds(self) -> Iterator[float]:
        """Yield decreasing upper bounds, by halving the worst slice while that helps."""
        bounds = self._bounds = {(0.0, 1.0): self._bound_slice((0.0, 1.0))}
        stall_count = 0
        while True:
            low, high = worst = self._get_worst_share()
            yield bounds[worst]
            if high - low <= _MIN_SHARE_WIDTH or stall_count == 3:
                return
            parent, middle = bounds.pop(worst), (low + high) / 2
            halves = {x: min(parent, self._bound_slice(x)) for x in ((low, middle), (middle, high))}
            is_stalled = min(halves.values()) > parent * (1 - _MIN_IMPROVEMENT)
            stall_count = stall_count + 1 if is_stalled else 0
            bounds |= halves

    def identify_singularity(self) -> Singularity:
        inputs = self._enclose_slice(self._get_worst_share())

        def enclose(expr: sp.Expr) -> Interval:
            return self.ball.get_program(expr).run(self.arithmetic, inputs)[0].hull

        return identify_singularity(self.derivatives, self.ball.formula.vectors, enclose)

    def _get_worst_share(self) -> Share:
        return max(self._bounds, key=lambda share: (self._bounds[share], share[0] - share[1]))

    def _bound_slice(self, share: Share) -> float:
        ball, arithmetic = self.ball, self.arithmetic
        weight, zero = ball.weight, np.zeros(ball.n)
        limits = (weight + weight.low.min() * ball.is_simplex).invert().high
        P_direction = L1Ball(
            Interval(-limits, limits), zero, zero, weight.low, 1.0, 0.0 if ball.is_simplex else None
        )
        directions = (
            SlopeForm.from_interval(Interval(-weight.high, weight.high)),
            SlopeForm.from_ball(P_direction),
        )
        inputs = self._enclose_slice(share) | dict(zip(DIRECTION, directions, strict=True))
        blocks = self.derivatives.blocks.run(arithmetic, inputs)
        norms = []
        for f_part, P_part in blocks[:2], blocks[2:]:
            sizes = arithmetic.call(DEFINITIONS[Abs], (), P_part)
            P_norm = arithmetic.total(arithmetic.mul(sizes, SlopeForm.from_interval(weight))).hull
            norms.append((P_norm + (f_part.hull / weight).magnitude.max()).magnitude)
        return float(np.nan_to_num(np.max(norms), nan=math.inf, posinf=math.inf))

    def _enclose_slice(self, share: Share) -> dict[str, SlopeForm]:
        ball = self.ball
        f_radius, P_radius = (
            float((Interval.of(part) * ball.radius).high) for part in (share[1], 1 - share[0])
        )
        inputs = ball.enclose(ball.contract_box(ball.bounding_box, f_radius))
        box = ball.enclose(ball.contract_box(ball.bounding_box, P_radius))["P"]
        origin = ball.enclosures["P"]
        centre = np.clip(origin.midpoint, box.low, box.high)
        radius = ((abs(origin - centre) * ball.weight).sum() + P_radius).high
        # From an anchor of 0, Σ g·P keeps the sign of g however wide the enclosure of g is.
        anchor = np.where(ball.is_simplex & (box.low == 0), 0, centre)
        masses = L1Ball(
            box, centre, anchor, ball.weight.low, float(radius), 1.0 if ball.is_simplex else None
        )
        forms = {name: SlopeForm.from_interval(x) for name, x in inputs.items()}
        return forms | {"P": SlopeForm.from_ball(masses)}
