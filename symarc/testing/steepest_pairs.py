"""The pair of states in a drawn ball whose difference quotient is largest."""

from collections.abc import Iterator
from contextlib import suppress
from copy import replace

import numpy as np
import sympy as sp

from symarc.analysis.ascent import Candidates, NormAscent
from symarc.analysis.ball import MetricBall
from symarc.analysis.derivatives import get_field_derivatives
from symarc.analysis.witness import make_pair
from symarc.errors import InputError
from symarc.precision import precision
from symarc.states.state import State
from symarc.states.weights import get_weight_column
from symarc.symbolic.constants import to_ball
from symarc.symbolic.exact import to_exact_number
from symarc.testing.case import Case
from symarc.testing.evaluation import to_floats
from symarc.testing.generators import BallGenerator
from symarc.testing.state_space import InfeasibleDrawError, to_point, to_state
from symarc.theory.enclosure import Enclosure, enclose

_BALL_COUNT = 4
_STEPS_PER_ROUND, _MAX_ROUND_COUNT = 8, 8
_MIN_GAIN = 1e-4  # relative, in one round
_MARGIN = 1e-5  # between the pair and the boundary of the ball, relative to the radius


def find_steepest_pairs(
    generator: BallGenerator, quantity: sp.Expr | None, cases: list[Case]
) -> Iterator[Case]:
    """Yield pairs at which `quantity`, or else the field, changes fastest.

    They lie in the first few distinct balls of `cases`. They are found in floats and then made
    exact, so they are tested like any other example.
    """
    balls: dict[str, Case] = {}
    for case in cases:
        if len(balls) < _BALL_COUNT:
            balls.setdefault(_identify_ball(case), case)
    for case in sorted(balls.values(), key=lambda case: case.n):  # a short witness comes first
        yield from _search_ball(generator, quantity, case)


def _identify_ball(case: Case) -> str:
    assert case.centre is not None
    return repr((to_floats(case.centre).tolist(), case.radius, case.weight, case.values))


def _search_ball(generator: BallGenerator, quantity: sp.Expr | None, case: Case) -> Iterator[Case]:
    assert case.centre is not None and case.radius is not None
    try:
        with np.errstate(all="ignore"):
            weight = get_weight_column(case.centre, case.weight)
            ball = MetricBall(case.H.formula, case.centre, to_exact_number(case.radius), weight)
            ascent = NormAscent(ball, get_field_derivatives(case.family.formula, quantity))
            best = _run_until_converged(ascent)
            pairs = [make_pair(ball, best.offset, x * best.direction, _MARGIN) for x in (1, -1)]
    except InputError:  # H is undefined at the centre, or a derivative is past a size limit
        return
    for pair in filter(None, pairs):
        with suppress(InfeasibleDrawError):
            state, other = (_project_state(generator, case, x) for x in pair.states)
            yield replace(case, state=state, other=other)


def _run_until_converged(ascent: NormAscent) -> Candidates:
    for _ in range(_MAX_ROUND_COUNT):
        previous_norm = float(ascent.get_best().norm)
        for _ in range(_STEPS_PER_ROUND):
            ascent.step()
        if ascent.get_best().norm <= previous_norm * (1 + _MIN_GAIN):
            break
    return ascent.get_best()


def _project_state(generator: BallGenerator, case: Case, state: State) -> State:
    """Return `state` moved onto the assumptions. Raise unless it is then in the ball."""
    assert case.centre is not None
    space = replace(generator.make_space(case.n), largest=None)
    point = space.project_point(to_point(state, case.values), ["f", "P"])
    with precision(256):
        offset = Enclosure.of(state := to_state(point)) - Enclosure.of(case.centre)
        if space.contains(point) and offset.norm(enclose(case.weight or 1)) <= to_ball(case.radius):
            return state
    raise InfeasibleDrawError("the state is outside the ball or the domain")
