"""Two exact states of a ball, and a proved lower bound on their difference quotient."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np
from flint import arb

from symarc.analysis.ball import MetricBall
from symarc.analysis.derivatives import get_field_derivatives
from symarc.errors import InputError
from symarc.numeric.arithmetics.intervals import round_down
from symarc.numeric.arithmetics.protocol import Array
from symarc.precision import precision, refine_precision
from symarc.states.domain_checks import validate_field_inputs
from symarc.states.state import State
from symarc.symbolic.constants import to_ball

_QUOTIENT_BITS = 50
_STEP_DIGITS = 10  # to which the rounded states keep their difference
_MAX_GUARD_BITS = 2_048


class Pair(NamedTuple):
    states: tuple[State, State]
    bits: int  # the precision that resolves their difference


class Quotient(NamedTuple):
    lower: float
    states: tuple[State, State]


def certify_quotient(
    ball: MetricBall, offset: Array, direction: Array, margin: float
) -> Quotient | None:
    """Return the quotient of two states near `offset` that differ along `direction`.

    They are moved into the ball by the fraction `margin`. Return None if they are not proved to
    be in the ball and the domain.
    """
    try:
        if (pair := make_pair(ball, offset, direction, margin)) is None:
            return None
        lower = _bound_quotient(ball, pair.states, pair.bits)
    except InputError:  # a state is outside the domain
        return None
    return None if lower is None else Quotient(lower, pair.states)


def make_pair(ball: MetricBall, offset: Array, direction: Array, margin: float) -> Pair | None:
    """Return the two states of `certify_quotient`, unchecked, or None if no step is possible."""
    start = (1 - margin) * offset + margin * _find_interior_offset(ball)
    box = ball.bounding_box
    limits = np.where(direction > 0, box.high - start, box.low - start) / direction
    step = min(margin * ball.radius / 4, limits[direction != 0].min(initial=math.inf) / 2)
    if not step > 0:
        return None
    scaled_size = (ball.origin / ball.scale).magnitude.sum() + ball.radius
    digits = _STEP_DIGITS + math.ceil(math.log10(scaled_size) - math.log10(step))
    states = _round_states(ball, start, direction, step, digits)
    return Pair(states, math.ceil(digits * math.log2(10)))


def _find_interior_offset(ball: MetricBall) -> Array:
    """Return an offset within half the radius that is off the bounds of each coordinate."""
    n, offset = ball.n, ball.bounding_box.midpoint / 4
    if ball.is_simplex:
        offset[n:] = ball.weight.midpoint * (1 / n - ball.enclosures["P"].midpoint)
    offset[n:] *= np.fmin(ball.radius / 4 / abs(offset[n:]).sum(), 1)
    return offset


def _round_states(
    ball: MetricBall, start: Array, direction: Array, step: float, digits: int
) -> tuple[State, State]:
    def round_state(entries: Array) -> State:
        texts = [x.mid().str(digits, radius=False) for x in entries]
        state = ball.centre.with_columns(texts[: ball.n], texts[ball.n :])
        return state.normalised() if ball.is_simplex else state

    with precision(4 * digits):
        origin = np.concatenate([ball.columns[name].to_balls() for name in "fP"])
        weight = ball.weight_column.to_balls()
        scale = np.concatenate([weight, 1 / weight])
        first = origin + scale * start.astype(object)
        return round_state(first), round_state(first + scale * (step * direction).astype(object))


def _bound_quotient(ball: MetricBall, states: tuple[State, State], bits: int) -> float | None:
    formula = ball.formula
    field = get_field_derivatives(formula).field
    all_columns = [validate_field_inputs(formula, state) for state in states]

    def compute_quotient(guard_bits: int) -> arb | None:
        weight = ball.weight_column.to_balls()

        def compute_distance(a: list[Array], b: list[Array]) -> arb:
            return reduce(arb.max, abs(a[0] - b[0]) / weight) + (abs(a[1] - b[1]) * weight).sum()

        centre, *points = (
            [x[name].to_balls() for name in "fP"] for x in (ball.columns, *all_columns)
        )
        if not all(compute_distance(centre, x) <= to_ball(ball.exact_radius) for x in points):
            return arb.nan()
        rates = (field.compute_balls(columns, ball.n) for columns in all_columns)
        quotient = compute_distance(*rates) / compute_distance(*points)
        is_final = guard_bits == _MAX_GUARD_BITS or quotient.rel_accuracy_bits() >= _QUOTIENT_BITS
        return quotient if is_final else None

    quotient = refine_precision(compute_quotient, bits + _QUOTIENT_BITS, _MAX_GUARD_BITS)
    if quotient is None or not quotient.is_finite():
        return None
    with precision(2 * _QUOTIENT_BITS):
        return max(round_down(quotient), 0.0)
