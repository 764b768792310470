"""One pass of the Taylor method in one direction, extended on demand.

Its steps do not depend on the times requested, so a resumed run gives the same digits.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from itertools import repeat
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np
import sympy as sp
from flint import arb
from gmpy2 import mpq

from symarc.errors import Text
from symarc.flow import stops
from symarc.flow.approach import FLOAT_DEPTH, MIN_SAMPLE_COUNT, Approach, SampleKnot
from symarc.flow.control import AccuracyStop, Control, InitialEventStop, Knot, StepLimitStop, Stop
from symarc.flow.invariants import PathSummary
from symarc.flow.problem import Problem
from symarc.flow.singularities import Diagnosis, Sample, SingularityStop, make_step_limit_stop
from symarc.flow.system import BoundaryKind, System
from symarc.flow.taylor import stepper
from symarc.flow.taylor.crossings import find_first_crossing, is_near_zero
from symarc.flow.taylor.kernel import Kernel, Margins
from symarc.flow.taylor.kinks import CrossingError, CrossingHistory, check_initial_kinks, cross_kink
from symarc.flow.taylor.switches import Switch, find_first_switch, is_event_differentiable
from symarc.flow.taylor.tape import CHANGED
from symarc.flow.taylor.workspace import MAX_STEPS_PER_CALL, STEP_COUNT, STEP_SIZE
from symarc.flow.times import round_to_fraction, to_fraction
from symarc.precision import precision
from symarc.symbolic.constants import to_ball

NANOSECONDS_PER_CALL = 5e7  # between two calls, Python reports progress and stores a knot
_ZERO, _ONE = mpq(0), mpq(1)
_MAX_KNOT_BYTES = 50_000_000
_LOG2_INITIAL_LAYER_RATE = 12
_MAX_LOG_RATE = 200_000
_FLOAT_EXPONENT_RANGE = 600
_LOG2_FROZEN_CHANGE = -20
_CROSSING_RESOLUTION = 1e-11
_MIN_CROSSING_RATE = 10**6  # of one kink, over the elapsed time, at which crossings accumulate


_get_position = attrgetter("position")


class OverflowStop(Stop):
    def __init__(self, t: mpq) -> None:
        super().__init__(t, stops.FLOAT_OVERFLOW)


class Event(NamedTuple):
    switch: Switch
    time: arb  # with its estimated error
    speed: arb  # the derivative of the time by the fraction of the step


class TaylorPath[K: Kernel]:
    """`make_kernel` loads the problem for a system. `time_bits` is the accuracy of times.

    The independent variable, the position, is t. After an initial layer with a rate near
    exp(-origin) it is ±log(1 + |t|·exp(-origin)), in which the layer takes few steps.
    """

    def __init__(
        self,
        problem: Problem,
        make_kernel: Callable[[System], K],
        system: System,
        direction: int,
        control: Control,
        time_bits: int,
        max_first_step: float = math.inf,
        max_depth: int = FLOAT_DEPTH,
    ) -> None:
        self.problem, self._direction, self._control = problem, direction, control
        self._time_bits, self._origin = time_bits, 0
        self.kernel = make_kernel(system)
        self.kernel.run_task(stepper.PROBE)
        if not self.kernel.fields["log2_rate"] < _LOG2_INITIAL_LAYER_RATE:
            self._use_logarithmic_time(make_kernel)
        kernel = self.kernel
        self._first_step = direction * min(kernel.control[STEP_SIZE], max(max_first_step, 1e-290))
        kernel.control[STEP_SIZE] = self._first_step
        kernel.fields["polls_signals"] = kernel.step_cost > NANOSECONDS_PER_CALL
        if kernel.may_slide:
            check_initial_kinks(kernel)
        self.step_count = 0
        self._margins: list[Margins] = []  # of the latest step, where a constraint is near 0
        self._knots = [Knot(_ZERO, kernel.save_state())]
        if control.checkpoint is not None:
            self._knots += control.checkpoint.load_knots(self._key)
        # The latest step holds between these positions, which are None while the kernel's state is
        # unknown. A switch ends that range before the step's full length.
        self._step: tuple[mpq, mpq] | None = _ZERO, _ZERO
        self._stop: tuple[mpq, Stop] | None = None
        self._approach = Approach(max_depth)
        self._fraction, self._step_length = _ZERO, _ONE
        self._switch: Switch | None = None
        self._history = CrossingHistory()
        self._kink_ranges: list[tuple[mpq, mpq]] = []  # positions of the latest kinks, ± error
        self.event: Event | None = None  # if the evaluated state is at the event

    def evaluate(self, t: sp.Expr, end: sp.Expr) -> None:
        """Locate `t`, and evaluate the flow there into the kernel."""
        self.kernel.evaluate_step(self.locate(t, end))

    def locate(self, t: sp.Expr, end: sp.Expr) -> mpq:
        """Step to `t`, on the way to `end`, and return its fraction of the step; or raise a Stop.

        An event that is not after `t` is located instead.
        """
        target = position = self._to_position(t)
        if self.kernel.tape.system.has_switches:  # one at a step's end is found in the next step
            target += position / 2**self._time_bits
        if self._step is None or not self._step[0] < target <= self._step[1]:
            self._seek(target, end)
        assert self._step is not None
        if self._stop is not None and position > self._stop[0]:
            raise self._stop[1]
        (start, stop), switch, self.event = self._step, self._switch, None
        is_reached = switch and position >= stop - self._get_position_error(switch)
        if switch and is_reached and switch.kind is BoundaryKind.EVENT:
            position, self.event = stop, self._locate_event(switch, stop)
            if switch.simultaneous and not is_event_differentiable(self.kernel, switch):
                raise Stop(self._to_time(position), stops.NOT_DIFFERENTIABLE)
        elif self.problem.wrt and any(low <= position <= high for low, high in self._kink_ranges):
            raise Stop(self._to_time(position), stops.NOT_DIFFERENTIABLE)
        self._fraction = (position - start) / self._step_length
        return self._fraction

    def get_earlier_fraction(self, share: mpq) -> mpq:
        """Go back from the located time by `share` of the step or of the time, if that is less."""
        assert self._step is not None
        return self._fraction - share * (1 if self._step[0] else self._fraction)

    def is_on_boundary(self) -> bool:
        """Return whether floats cannot tell the located state from one outside the domain."""
        return any(map(is_near_zero, self._margins, repeat(self._fraction)))

    def summarise(self) -> PathSummary:
        kernel, signs, kept_signs = self.kernel, {}, {}
        for index, node in kernel.tape.signs.items():
            points = self.problem.groups if node.is_pointwise else slice(None)
            values = np.where(kernel.read_values(node) < 0, -1, 1)[points]
            is_kept = (kernel.read_values(node.right) != CHANGED)[points]
            signs[index], kept_signs[index] = (
                tuple(x.tolist()) for x in (values, values * is_kept)
            )
        return PathSummary(
            kernel.tape.system, frozendict(signs), frozendict(kept_signs), self.event is not None
        )

    def get_first_step_position(self) -> float:
        """Return the evaluated position if it lies in the first step, and else infinity."""
        assert self._step is not None
        return math.inf if self._step[0] else float(self._fraction * self._step_length)

    @property
    def _key(self) -> str:
        """The name of this pass in a checkpoint."""
        return f"{self.kernel.description}, first step {self._first_step!r}"

    def _use_logarithmic_time(self, make_kernel: Callable[[System], K]) -> None:
        log_rate = self.kernel.fields["log2_rate"] * math.log(2)
        if not math.isfinite(log_rate):
            self.problem.require_defined()
        self.kernel = make_kernel(self.problem.build_system(self._direction))
        while not math.isfinite(log_rate) and self._origin > -20 * _FLOAT_EXPONENT_RANGE:
            self._origin -= _FLOAT_EXPONENT_RANGE
            self.kernel.set_clock(self._origin)
            self.kernel.run_task(stepper.PROBE)
            log_rate = self.kernel.fields["log2_rate"] * math.log(2) - self._origin
        if not log_rate < _MAX_LOG_RATE:
            raise AccuracyStop(
                0,
                "the first step is out of reach: the field is not smooth at the initial state, or "
                f"a rate there exceeds exp({_MAX_LOG_RATE}); move or rescale the state",
            )
        self._origin = -math.ceil(log_rate)
        self.kernel.set_clock(self._origin)
        self.kernel.run_task(stepper.PROBE)

    def _to_position(self, t: sp.Expr) -> mpq:
        time = abs(to_fraction(t, self._time_bits))
        if not self._origin:
            return time
        with precision(self._time_bits):
            return round_to_fraction((to_ball(time) * arb(-self._origin).exp()).log1p())

    def _to_time(self, position: mpq) -> mpq:
        if not self._origin:
            return self._direction * position
        with precision(128):
            return self._direction * round_to_fraction(
                to_ball(position).expm1() * arb(self._origin).exp()
            )

    def _get_position_error(self, switch: Switch) -> mpq:
        return round_to_fraction(switch.root.error) * self._step_length

    def _locate_event(self, switch: Switch, position: mpq) -> Event:
        with precision(self._time_bits):
            speed = to_ball(self._step_length)
            time = to_ball(position) + speed * arb(0, switch.root.error)
            if self._origin:
                speed *= (time + self._origin).exp()
                time = time.expm1() * arb(self._origin).exp()
            return Event(switch, self._direction * time, self._direction * speed)

    def _seek(self, target: mpq, end: sp.Expr) -> None:
        """Make the latest step the one that holds the position `target`."""
        if self._stop is not None and target > self._stop[0]:
            raise self._stop[1]
        knot = self._knots[bisect_left(self._knots, target, key=_get_position) - 1]
        if self._step is None or not knot.position <= self._step[1] < target:
            self.kernel.restore_state(knot.state)
            self._step = knot.position, knot.position
            self._approach.reset()
            self._switch, self._history = None, CrossingHistory()
        while (position := self._step[1]) < target:
            if self._stop is not None and target > self._stop[0]:
                raise self._stop[1]
            if self._switch and self._switch.kind is BoundaryKind.EVENT:
                break
            if self._switch:
                self._cross_kink(self._switch, position)
            self._advance(position, target)
            assert self._step is not None
            if self._control.shows_progress:
                label = f"Taylor, {self.kernel.description}"
                self._control.report_progress(label, float(self._to_time(position)), float(end))

    def _advance(self, position: mpq, target: mpq) -> None:
        kernel, fields = self.kernel, self.kernel.fields
        remaining_count = self._control.max_steps - int(kernel.control[STEP_COUNT])
        if remaining_count <= 0:
            time, max_steps = self._to_time(position), self._control.max_steps
            if self._approach.is_shrinking:
                raise make_step_limit_stop(time, max_steps, self._build_diagnosis(position))
            raise StepLimitStop(time, max_steps)
        if self._approach.is_stagnant and self._is_step_absorbed(position):
            raise self._stop_at_singularity(position)
        affordable_count = 1 if kernel.may_slide else 1 + NANOSECONDS_PER_CALL // kernel.step_cost
        fields["max_step_count"] = int(min(remaining_count, affordable_count, MAX_STEPS_PER_CALL))
        fields["elapsed"], fields["step_count"] = float(position), 0
        fields["distance"] = max(float(target - position) * (1 - 1e-12), 1e-305)
        fields["min_relative_step"] = self._approach.min_relative_step
        self._step, self._margins = None, []
        status = kernel.run_task(stepper.ADVANCE)
        start, self._step_length = position, _ZERO
        for size in kernel.get_step_sizes():
            self._step_length = mpq(abs(size))
            start, position = position, position + self._step_length
        step_count = int(kernel.control[STEP_COUNT])
        self.step_count = max(self.step_count, step_count)
        if position < target and kernel.is_overflowing():
            raise OverflowStop(self._to_time(position))
        if status == stepper.PAUSED and kernel.may_slide:
            status = stepper.NEAR_BOUNDARY
            kernel.run_task(stepper.PROPAGATE)
        if status == stepper.NEAR_BOUNDARY:
            position = self._find_step_end(start, position)
        elif status == stepper.UNRESOLVED:
            kernel.refine_nodes()
        elif status == stepper.STALLED and self._approach.is_complete:
            raise self._stop_at_singularity(position)
        elif status == stepper.STALLED:
            self._approach.knots.append(Knot(position, kernel.save_state()))
        self._approach.record_progress(position, step_count, kernel.control[STEP_SIZE])
        is_complete = status in (stepper.PAUSED, stepper.NEAR_BOUNDARY)  # else the series are lost
        self._step = start if is_complete else position, position
        if position < target or self._control.checkpoint:
            self._store_knot(position)

    def _find_step_end(self, start: mpq, stop: mpq) -> mpq:
        """Record the first switch or exit of the latest step, and return where the step ends."""
        system = self.kernel.tape.system
        switch = find_first_switch(self.kernel, not start) if system.has_switches else None
        if switch is None:
            self._find_exit(start, stop, math.inf)
            return stop
        position = start + (stop - start) * round_to_fraction(switch.root.fraction)
        if self._find_exit(start, stop, float(switch.root.fraction) - _CROSSING_RESOLUTION):
            return stop
        if switch.ambiguous and len(self._approach.knots) >= MIN_SAMPLE_COUNT:
            raise self._stop_at_singularity(position)  # the margin is flat on so short a step
        cause: Text
        point, time = self._get_state_index(switch), self._to_time(position)
        if switch.ambiguous:
            is_sliding = not set(switch.ambiguous).isdisjoint(system.state_variables)
            cause = stops.describe_sliding(point) if is_sliding else stops.NOT_DIFFERENTIABLE
            self._stop = position, Stop(time, cause)
        elif not switch.root.is_transversal:
            self._stop = position, Stop(time, stops.describe_tangency(switch.kind, point))
        elif switch.kind is BoundaryKind.KINK and self.kernel.fields["is_certified"]:
            cause = stops.describe_exit(self.problem.formula, switch.kind, None, point)
            self._stop = position, Stop(time, cause)
        elif switch.kind is BoundaryKind.KINK:
            error = 2 * self._get_position_error(switch)
            surfaces = switch.surface, *switch.simultaneous
            if any(system.boundaries[index].has_jump for index, _ in surfaces):
                self._kink_ranges = [*self._kink_ranges[-1:], (position - error, position + error)]
        elif not position and self.problem.initial_until_sign == 0:
            self._stop = position, InitialEventStop()
        self._switch = switch
        return position

    def _cross_kink(self, kink: Switch, position: mpq) -> None:
        cause: Text | None = None
        gap = self._history.record_crossing(kink.surface, position)
        if gap is not None and gap * max(_MIN_CROSSING_RATE, self._control.max_steps) <= position:
            cause = stops.describe_repeated_crossings(self._get_state_index(kink))
        else:
            self._step = self._switch = None
            step_size = self._direction * float(self._step_length)
            try:
                cross_kink(self.kernel, kink, step_size, is_initial=not position)
            except CrossingError as error:
                cause = error.cause
        if cause is not None:
            self._stop = position, Stop(self._to_time(position), cause)
            raise self._stop[1]
        self._store_knot(position)

    def _get_state_index(self, switch: Switch) -> int | None:
        index, point = switch.surface
        is_pointwise = self.kernel.tape.constraints[index].is_pointwise
        return self.problem.get_state_index(point) if is_pointwise else None

    def _store_knot(self, position: mpq) -> None:
        is_new = position > self._knots[-1].position
        if not is_new or self._approach.knots or self._stop or self._switch:
            return
        checkpoint = self._control.checkpoint
        self._knots.append(knot := Knot(position, self.kernel.save_state()))
        if checkpoint is not None:
            checkpoint.record_knot(self._key, knot)
        if len(self._knots) * len(knot.state) > _MAX_KNOT_BYTES:
            del self._knots[1::2]

    def _find_exit(self, start: mpq, stop: mpq, max_fraction: float) -> bool:
        """Record where the latest step leaves the domain, if it does so before `max_fraction`."""
        tape, formula, exits = self.kernel.tape, self.problem.formula, []
        for boundary, node in zip(tape.system.boundaries, tape.constraints, strict=True):
            if not boundary.is_switch and (margins := self.kernel.read_margins(node)).points:
                if boundary.kind is not BoundaryKind.EQUALITY:
                    self._margins.append(margins)
                if (crossing := find_first_crossing(margins)) and crossing[0] < max_fraction:
                    point = self.problem.get_state_index(crossing[1]) if node.is_pointwise else None
                    cause = stops.describe_exit(formula, boundary.kind, boundary.constraint, point)
                    exits.append((crossing[0], cause))
        if exits:
            fraction, cause = min(exits, key=itemgetter(0))
            position = start + (stop - start) * mpq(fraction)
            # Nearer to the crossing than floats resolve, solvers judge by the state itself.
            limit = min(position * mpq(1 + _CROSSING_RESOLUTION), stop)
            self._stop = limit, Stop(self._to_time(position), cause)
        return bool(exits)

    def _is_step_absorbed(self, position: mpq) -> bool:
        """Return whether a step barely moves the time or the state, so that rounding limits it."""
        kernel, self._step = self.kernel, None
        state, log2_step = kernel.save_state(), math.log2(abs(kernel.control[STEP_SIZE]))
        if log2_step - math.log2(position) < kernel.fields["log2_epsilon"]:
            return True
        kernel.run_task(stepper.PROBE)
        log2_change = kernel.fields["log2_rate"] + log2_step
        kernel.restore_state(state)
        return log2_change < _LOG2_FROZEN_CHANGE

    def _stop_at_singularity(self, position: mpq) -> Stop:
        stop = SingularityStop(self._to_time(position), self._build_diagnosis(position))
        self._stop = position, stop
        return stop

    def _build_diagnosis(self, position: mpq) -> Diagnosis:
        samples = [*map(self._sample_state, self._approach.select_sample_knots(position))]
        return Diagnosis(self.problem, samples, self.kernel.ball_bits)

    def _sample_state(self, selected: SampleKnot) -> Sample:
        kernel, self._step = self.kernel, None
        kernel.restore_state(selected.knot.state)
        kernel.run_task(stepper.PROBE)
        with precision(kernel.ball_bits):
            values = {name: kernel.read_values(v.value) for name, v in kernel.variables.items()}
        time = self._to_time(selected.knot.position)
        return Sample(time, selected.depth, values, float(kernel.fields["log2_rate"]))
