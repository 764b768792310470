"""The cause of a stop at which the steps vanish, from several states on the approach to it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy as sp
from flint import arb
from gmpy2 import mpq

from symarc.errors import ArgumentHint, Text, format_truncated
from symarc.flow.approach import FULL_DEPTH, MIN_SAMPLE_COUNT
from symarc.flow.control import StepLimitStop, Stop
from symarc.flow.problem import BallArray, BallProblem, Coordinates, FloatArray, Problem
from symarc.flow.stops import describe_location
from symarc.numeric.arithmetics.balls import Balls
from symarc.numeric.evaluator import Evaluator
from symarc.precision import precision
from symarc.symbolic.constants import to_ball
from symarc.symbolic.declarations import TIME
from symarc.symbolic.grammar import substitute
from symarc.symbolic.natural_domain import collect_constraints
from symarc.symbolic.normal_form import is_pointwise
from symarc.symbolic.operators import P, f

_MIN_RATE_GROWTH_BITS = 0.07
_MIN_CERTAIN_TREND, _MIN_TREND = 0.9, 0.25
_MAX_DIVERGENT_POWER = 4 / 3  # between the 1 of log(depth) and the 2 of 1/depth
_WINDOW_LENGTH = 5
_MIN_RESOLVED_DEPTH = 80
_NOISE = 2.0**-30  # relative to a value
_MIN_IRREGULAR_GROWTH = 2**10
_RESOLVING_BITS = 2 * FULL_DEPTH  # with so many, rounding does not end a pass early
_MAX_EXPRESSION_LENGTH = 80

_get_midpoints = np.frompyfunc(arb.mid, 1, 1)


class Sample(NamedTuple):
    time: mpq
    depth: float  # -log2 of the share of the time that is left
    coordinates: Coordinates[np.ndarray]  # floats or balls
    log2_rate: float  # the largest relative one


class Diagnosis:
    """`samples` lead to a point where the steps vanish. `bits` holds their numbers."""

    def __init__(self, problem: Problem, samples: Sequence[Sample], bits: int) -> None:
        self._problem, self._samples, self.bits = problem, samples, bits

    @property
    def cause(self) -> str | None:
        """None if nothing diverges or vanishes, so that the flow must be smooth there."""
        return self._cause_and_depth[0]

    @property
    def is_limited_by_floats(self) -> bool:
        """Whether rounding in float64 has ended the approach far from its full depth."""
        has_floats = any(x.dtype != object for s in self._samples for x in s.coordinates.values())
        return has_floats and self._cause_and_depth[1] < _MIN_RESOLVED_DEPTH

    @cached_property  # most stops are never reported
    def _cause_and_depth(self) -> tuple[str | None, float]:
        """The cause, and the depth down to which the samples show it."""
        with precision(self.bits):
            # Rounding may have frozen the last samples, so earlier windows are tried too.
            for min_trend in _MIN_CERTAIN_TREND, _MIN_TREND:
                for end in range(len(self._samples), MIN_SAMPLE_COUNT - 1, -1):
                    window = self._samples[:end][-_WINDOW_LENGTH:]
                    if cause := _History(self._problem, window).describe(min_trend):
                        return cause, window[-1].depth
        return None, 0.0


class SingularityStop(Stop):
    def __init__(self, t: mpq, diagnosis: Diagnosis) -> None:
        self.t, self.diagnosis = t, diagnosis

    @property
    def cause(self) -> Text:  # type: ignore[override]
        if self.t == 0:
            return "the field is not smooth at the initial state; move the state"
        if self.diagnosis.cause is None:
            return (
                f"the steps fall below 2**-{FULL_DEPTH} of the time, and no singularity explains "
                "it; stop earlier, or widen the narrowest feature of H"
            )
        if self.diagnosis.is_limited_by_floats:
            cause, digits = self.diagnosis.cause, ArgumentHint("digits", 15)
            return t"{cause}, as far as float64 resolves; stop earlier, or pass {digits}"
        return f"{self.diagnosis.cause}; stop earlier"

    def agrees_with(self, other: Stop | None) -> bool:
        """A stop without a cause may come from rounding, in any number of passes."""
        return super().agrees_with(other) and (
            self.t == 0 or self.diagnosis.bits > _RESOLVING_BITS or bool(self.diagnosis.cause)
        )


def make_step_limit_stop(t: mpq, max_steps: int, diagnosis: Diagnosis) -> StepLimitStop:
    """Growth like exp(1/(T - t)) shortens the steps too slowly to end in a SingularityStop."""
    stop = StepLimitStop(t, max_steps)
    if diagnosis.cause is not None:
        reached = ArgumentHint("max_steps", max_steps)
        stop.cause = t"by extrapolation, {diagnosis.cause}; {reached} was reached, so stop earlier"
    return stop


class _Contact(NamedTuple):
    """An operand that tends to 0, where its operation is not smooth."""

    subject: str
    operand: sp.Expr
    point: int | None
    ends_domain: bool
    trend: float


class _History:
    """The trend of a quantity is its late slope against the depth, over its early slope.

    It is 1 for growth like -log(T - t), more for faster growth, and near 0 for convergence.
    Slower divergence, where the samples show it, counts as 1.
    """

    def __init__(self, problem: Problem, samples: Sequence[Sample]) -> None:
        self._problem, self._n = problem, len(problem.columns["f"])
        self._depths, self._middle = [sample.depth for sample in samples], len(samples) // 2
        rate_growth = samples[-1].log2_rate - samples[self._middle].log2_rate
        self._has_bounded_field = rate_growth < _MIN_RATE_GROWTH_BITS
        balls = BallProblem(problem)
        self._states = np.array([self._read_state(balls, sample) for sample in samples])

    def describe(self, min_trend: float) -> str | None:
        n, states = self._n, self._states
        growth = self._measure_trends(states[:, :-1])
        decay = np.zeros(n)
        if self._problem.formula.declarations.P != "real":
            decay = self._measure_decay(states[:, n:-1])
        # A certain trend decides, in this order. Among slower ones, the strongest does.
        threshold = _MIN_CERTAIN_TREND
        if max(growth.max(), decay.max()) < threshold:
            contacts = [*self._list_contacts()]
            strongest = max(growth.max(), decay.max(), *(contact.trend for contact in contacts))
            if strongest < min_trend:
                return None
            threshold = min(threshold, _MIN_CERTAIN_TREND * strongest)
            if max(growth.max(), decay.max()) < min(strongest, _MIN_CERTAIN_TREND):
                candidates = (contact for contact in contacts if contact.trend >= threshold)
                return self._describe_contact(max(candidates, key=lambda c: c.ends_domain))
        lightest = _find_largest(decay >= threshold, 1 / states[-1, n:-1])
        if (fastest := _find_largest(growth >= threshold, states[-1] - states[0])) is None:
            return f"P[{lightest}] reaches 0, the boundary of the domain"
        name, point = divmod(fastest, n)
        loss = "" if lightest is None else f" as P[{lightest}] reaches 0"
        return f"blow-up: {'fP'[name]}[{point}] grows without bound{loss}"

    def _describe_contact(self, contact: _Contact) -> str:
        operand = format_truncated(contact.operand, _MAX_EXPRESSION_LENGTH)
        event = f"{operand} reaches 0{describe_location(contact.point)}"
        if contact.ends_domain:
            return f"{event}, the boundary of the domain of {contact.subject}"
        if self._has_bounded_field:
            return f"{event}, a kink at which {contact.subject} is not smooth"
        return f"{event}, where the field is singular"

    def _measure_trends(self, history: BallArray) -> FloatArray:
        """Return the trend of each column, or 0 if it oscillates or moves only by rounding."""
        depths, middle = self._depths, self._middle
        spacing = (depths[middle] - depths[0]) / (depths[-1] - depths[middle])
        values = _get_midpoints(history)
        early, late, size = values[middle] - values[0], values[-1] - values[middle], abs(values[-1])
        is_steady = (abs(late) > _NOISE * size) & (np.diff(values, axis=0) * late > 0).all(axis=0)
        trends = np.zeros(len(size))
        trends[is_steady] = spacing * (late[is_steady] / early[is_steady]).astype(float)
        if len(depths) == _WINDOW_LENGTH:
            (slow,) = np.nonzero((trends > _MIN_TREND) & (trends < _MIN_CERTAIN_TREND))
            changes = (np.diff(values[:, slow], axis=0) / late[slow]).astype(float)
            trends[slow[_is_slowly_divergent(changes, np.array(depths))]] = 1.0
        trends[size > _MIN_IRREGULAR_GROWTH * abs(values[: middle + 1]).max(axis=0)] = np.inf
        return trends

    def _measure_decay(self, history: BallArray) -> FloatArray:
        """Return the trend of the logarithm of each column that decreases in size, and else 0."""
        sizes = abs(_get_midpoints(history))
        is_decreasing = sizes[-1] < sizes[self._middle] * (1 - _NOISE)
        trends = np.zeros(len(is_decreasing))
        trends[is_decreasing] = self._measure_trends(np.log(sizes[:, is_decreasing]))
        return trends

    def _read_state(self, balls: BallProblem, sample: Sample) -> BallArray:
        """Return f, P and then the time."""
        coordinates = {name: x * np.array(arb(1)) for name, x in sample.coordinates.items()}
        return np.append(balls.compute_state(coordinates)[: 2 * self._n], to_ball(sample.time))

    def _list_contacts(self) -> Iterator[_Contact]:
        formula, until = self._problem.formula, self._problem.until
        subjects = {"H": formula.normal}
        if until is not None:
            margin = substitute(until.expr, formula.declarations.scalar_values)
            subjects[until.source] = formula.normalise(margin)
        for subject, expr in subjects.items():
            domain = collect_constraints(expr)
            for operand in dict.fromkeys(c.expr for c in collect_constraints(expr, (f, P, TIME))):
                *history, beyond = self._evaluate(operand)
                is_outside = np.zeros(len(beyond), dtype=bool)
                for constraint in (c for c in domain if c.expr == operand):
                    is_gap = constraint.relation == "!="
                    is_outside |= [is_gap or constraint.is_violated_by(x) for x in beyond]
                trends = self._measure_decay(np.array(history))
                has_points = is_pointwise(operand, formula.vectors)
                for i in np.flatnonzero(trends >= _MIN_TREND).tolist():
                    point = i if has_points else None
                    yield _Contact(subject, operand, point, bool(is_outside[i]), trends[i])

    def _evaluate(self, expr: sp.Expr) -> list[BallArray]:
        """Return `expr` at each state, and at one beyond the singularity."""
        n, columns = self._n, self._problem.columns
        states = *self._states, 2 * self._states[-1] - self._states[self._middle]
        program = Evaluator([expr], self._problem.formula.vectors).program
        arithmetic = Balls(n, {name: columns[name].to_balls() for name in program.matrices})
        constants = {name: columns[name].to_balls() for name in program.inputs & columns.keys()}
        inputs = ({TIME.name: x[-1], **constants, "f": x[:n], "P": x[n:-1]} for x in states)
        return [np.array(program.run(arithmetic, x)[0], dtype=object, ndmin=1) for x in inputs]


def _is_slowly_divergent(changes: FloatArray, depths: FloatArray) -> np.ndarray:
    """Fit each column's slope by (depth + c)**-p, whose integral diverges if p ≤ 1.

    The depth over which that slope falls by a factor e grows at the rate 1/p, for any c.
    """
    midpoints = (depths[1:] + depths[:-1]) / 2
    log_slopes = np.log(changes / np.diff(depths)[:, None])
    with np.errstate(divide="ignore"):
        early, late = np.diff(midpoints)[::2, None] / -np.diff(log_slopes, axis=0)[::2]
    distance = midpoints[2:].mean() - midpoints[:2].mean()
    return (early > 0) & ((late - early) * _MAX_DIVERGENT_POWER > distance)


def _find_largest(is_candidate: np.ndarray, values: BallArray) -> int | None:
    indices = np.flatnonzero(is_candidate).tolist()
    return max(indices, key=lambda index: abs(values.item(index).mid()), default=None)
