"""Flows to any number of digits: the precision rises until every value's error is small enough."""

import math
import sys
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import sympy as sp
from flint import arb
from gmpy2 import mpq

from symarc.aliases import Result
from symarc.flow import stops
from symarc.flow.approach import FULL_DEPTH, SHALLOW_DEPTH
from symarc.flow.control import AccuracyStop, Control, StepLimitStop, Stop
from symarc.flow.problem import BallArray, BallProblem, Coordinates, Problem
from symarc.flow.singularities import SingularityStop
from symarc.flow.solution import Outcome, Point, Status, format_entry, round_to_point
from symarc.flow.stationary import StationaryZeros
from symarc.flow.system import System, get_tangent_name
from symarc.flow.taylor.float_solver import ACCURATE, PointSolver
from symarc.flow.taylor.limb_kernel import LimbKernel, LimbSettings
from symarc.flow.taylor.path import TaylorPath
from symarc.flow.taylor.switches import bound_slope_errors, compute_shifts
from symarc.flow.taylor.workspace import ENCLOSURE_GROWTH, ENCLOSURE_LOST, ESTIMATE_LOST
from symarc.flow.times import to_fraction
from symarc.numeric.arithmetics.bounded import UNIT_ROUNDOFF
from symarc.numeric.arithmetics.protocol import Array
from symarc.numeric.digits import to_accuracy_bits
from symarc.numeric.evaluator import flush_subnormals
from symarc.precision import precision
from symarc.states.run import Sensitivity
from symarc.symbolic.exact import to_exact_number

_GUARD_BITS, _CERTIFIED_GUARD_BITS = 14, 48
_MAX_EXTRA_BITS = 3_000
_FIRST_EXTRA_BITS = 56
_GROWTH_SAFETY = 1.25  # radii that start again after a loss understate their growth
_INITIAL_FLOOR_BITS = 1_100
_NO_FLOOR_BITS = 2**40
_LOOKBACK_FRACTION = mpq(1, 2**10)  # of a step
_FLOAT_DIGITS = 12
_CONFIRMING_DIGITS = 36


class InsufficientPrecisionError(Exception):
    """The precision must rise by `bits`, or by an unknown amount if that is None.

    `unresolved` names a value that cannot be told from 0, if that is the cause.
    """

    def __init__(self, bits: int | None = None, unresolved: str | None = None) -> None:
        super().__init__(bits, unresolved)
        self.bits, self.unresolved = bits, unresolved


class _LostProofError(InsufficientPrecisionError):
    """The proved radii have grown until no bound on the field holds around the path."""


class LimbSolver:
    """The Taylor method on limbs. With `is_certified`, proved bounds replace the estimates."""

    negligible = 0.0  # a value below this size may be returned as 0

    def __init__(
        self, problem: Problem, direction: int, control: Control, digits: int, is_certified: bool
    ) -> None:
        self.problem, self._digits, self._bits = problem, digits, to_accuracy_bits(digits)
        self._direction, self._control, self._is_certified = direction, control, is_certified
        self.method = "certified Taylor" if is_certified else "Taylor"
        self._extra_bits, self._max_first_step = 0, math.inf
        self._mass_tolerance = arb((1, 2 - self._bits))
        self._max_depth = SHALLOW_DEPTH
        self._floor_bits = _INITIAL_FLOOR_BITS + self._bits
        self._pass: tuple[BallProblem, TaylorPath[LimbKernel]] | None = None

    @property
    def step_count(self) -> int:
        return 0 if self._pass is None else self._pass[1].step_count

    def solve(self, times: Sequence[sp.Expr]) -> Outcome:
        previous: Stop | None = None
        while self._extra_bits <= _MAX_EXTRA_BITS + self._bits:
            missing_bits = unresolved = None
            is_proof_lost = False
            try:
                return Outcome(Status.SOLVED, [*self._list_points(times)])
            except InsufficientPrecisionError as error:
                missing_bits, unresolved = error.bits, error.unresolved
                is_proof_lost = isinstance(error, _LostProofError)
            except Stop as stop:  # too little precision can cause one, so a second pass confirms it
                if isinstance(stop, SingularityStop) and self._max_depth == SHALLOW_DEPTH:
                    if confirmed := self._confirm_singularity(stop, times[-1]):
                        return Outcome(Status.STOPPED, stop=confirmed)
                    self._max_depth = FULL_DEPTH
                elif isinstance(stop, StepLimitStop | AccuracyStop) or stop.agrees_with(previous):
                    return Outcome(Status.STOPPED, stop=stop)
                previous = stop
            self._pass = None
            self._extra_bits += self._increase if missing_bits is None else missing_bits + 12
        self._extra_bits = 0
        cause = stops.describe_missing_digits(self._digits, _MAX_EXTRA_BITS, unresolved)
        if is_proof_lost:
            cause = stops.describe_lost_proof(_MAX_EXTRA_BITS)
        return Outcome(Status.STOPPED, stop=AccuracyStop(to_fraction(times[-1], 64), cause))

    def compute_energy(self, t: sp.Expr) -> float:
        points = self.solve([t]).points
        return float(points[0].energy) if points else math.nan

    def _confirm_singularity(self, stop: SingularityStop, t: sp.Expr) -> Stop | None:
        """Go to the full depth with fewer digits, if this solver has many."""
        if self._digits < 1.5 * _CONFIRMING_DIGITS:
            return None
        solver = LimbSolver(self.problem, self._direction, self._control, _CONFIRMING_DIGITS, False)
        solver._max_depth = FULL_DEPTH
        try:
            solver._solve_at(t, t)
        except InsufficientPrecisionError:
            pass
        except Stop as deeper:
            if isinstance(deeper, SingularityStop) and deeper.agrees_with(stop):
                return deeper
        return None

    @property
    def _settings(self) -> LimbSettings:
        guard_bits = (
            _CERTIFIED_GUARD_BITS if self._is_certified else _GUARD_BITS
        ) + self._bits // 128
        return LimbSettings(
            self._bits + guard_bits + self._extra_bits, self._floor_bits, self._is_certified
        )

    @property
    def _increase(self) -> int:
        """The bits to add when the number that is missing is unknown."""
        return max(self._extra_bits, _FIRST_EXTRA_BITS)

    @cached_property
    def _zeros(self) -> StationaryZeros:
        return StationaryZeros(self.problem)

    def _start_pass(self, settings: LimbSettings) -> tuple[BallProblem, TaylorPath[LimbKernel]]:
        def make_kernel(system: System) -> LimbKernel:
            return LimbKernel(balls, system, settings)

        with precision(settings.ball_bits):
            balls = BallProblem(self.problem)
            if not balls.initial_energy.is_finite():
                self.problem.require_defined()
            return balls, TaylorPath(
                self.problem,
                make_kernel,
                self.problem.system,
                self._direction,
                self._control,
                2 * settings.ball_bits,
                self._max_first_step,
                self._max_depth,
            )

    def _list_points(self, times: Sequence[sp.Expr]) -> Iterator[Point]:
        for t in times:
            yield (point := self._solve_at(t, times[-1]))
            if point.event_time is not None:
                return

    def _solve_at(self, t: sp.Expr, end: sp.Expr) -> Point:
        settings = self._settings
        balls, path = self._pass = self._pass or self._start_pass(settings)
        path.evaluate(t, end)
        control = path.kernel.control
        if control[ENCLOSURE_LOST]:  # rounding noise may overstate the growth, hence the limit
            growth_bits = min(
                _GROWTH_SAFETY * control[ENCLOSURE_GROWTH], 8 * settings.tolerance_bits
            )
            raise _LostProofError(max(int(growth_bits) - self._extra_bits, self._increase // 2))
        if control[ESTIMATE_LOST] and not self._is_certified:
            raise InsufficientPrecisionError
        with precision(settings.ball_bits):
            coordinates = path.kernel.read_coordinates()
            time_derivatives = self._move_to_event(path, coordinates)
            values = balls.compute_state(coordinates)
            if time_derivatives:
                values = np.append(values, time_derivatives)
            if inaccurate := [
                i for i, x in enumerate(values.tolist()) if x.rel_accuracy_bits() < self._bits
            ]:
                self._resolve_small_values(balls, path, values, inaccurate)
            n = len(self.problem.columns["f"])
            is_simplex = self.problem.formula.declarations.P == "simplex"
            if is_simplex and abs(sum(values[n : 2 * n].tolist()) - 1) > self._mass_tolerance:
                raise Stop(0, stops.MASS_LOST)
            if path.is_on_boundary():
                self._check_boundaries(balls, t, coordinates)
            energy = balls.compute_energy(coordinates)
            self._check_energy(balls, path, energy)
            point = round_to_point(
                values, n, self.problem.wrt, energy, self._digits, self._is_certified
            )
        if path.event is None:
            return point
        time = path.event.time.mid().str(self._digits + 3, radius=False)
        return point._replace(event_time=to_exact_number(time))

    def _move_to_event(
        self, path: TaylorPath[LimbKernel], coordinates: Coordinates[BallArray]
    ) -> list[arb]:
        """Add the effects of an event's time to `coordinates`, and return its derivatives."""
        if (event := path.event) is None:
            return []
        if (missing_bits := self._bits - event.time.rel_accuracy_bits()) > 0:
            raise InsufficientPrecisionError(None if event.time.contains(0) else missing_bits)
        root, kernel = event.switch.root, path.kernel
        slopes, uncertainty = kernel.read_slopes(), arb(0, root.error)
        for name, values in coordinates.items():
            values += slopes[name] * uncertainty
        shifts = compute_shifts(kernel, event.switch.surface, root)
        for name in self.problem.system.state_variables if shifts else ():
            slope = slopes[name] + bound_slope_errors(kernel, name, root)
            for direction, shift in enumerate(shifts):
                coordinates[get_tangent_name(name, direction)] += slope * shift
        return [shift * event.speed for shift in shifts]

    def _resolve_small_values(
        self,
        balls: BallProblem,
        path: TaylorPath[LimbKernel],
        values: BallArray,
        indices: list[int],
    ) -> None:
        """Pass the values that cross 0 or provably stay there. Any other needs more precision."""
        path.kernel.evaluate_step(path.get_earlier_fraction(_LOOKBACK_FRACTION))
        earlier, missing_bits = balls.compute_state(path.kernel.read_coordinates()), []
        n, summary, unresolved = len(self.problem.columns["f"]), path.summarise(), None
        time_offset = len(earlier)  # of the derivatives of an event's time

        def is_on_path(i: int) -> bool:  # a derivative at an event is not, if that time moves
            if path.event is None or i < 2 * n:
                return True
            shift = time_offset + i // (2 * n) - 1
            return i < time_offset and values[shift] == 0

        for i in sorted(indices, key=lambda i: i < time_offset):
            value, previous = values[i], earlier[i] if is_on_path(i) else arb(0)
            if value.abs_upper() < self.negligible:
                values[i] = arb(0)
            elif self._passes_through_zero(value, previous):
                continue
            elif value.contains(0) and self._zeros.contains_all([i], summary):
                values[i] = arb(0)
            else:
                size = max(abs(value.mid()), abs(previous.mid()) * value.contains(0))
                missing_bits.append(self._bits - arb(size, value.rad()).rel_accuracy_bits())
                if value.contains(0) and value.rad() < arb(2) ** -self._bits:
                    unresolved = unresolved or format_entry(i, n, self.problem.wrt)
                self._lower_floor(value)
        if missing_bits:
            self._max_first_step = min(self._max_first_step, path.get_first_step_position())
            is_linear = max(missing_bits) < (
                _MAX_EXTRA_BITS if self._is_certified else self._bits - 8
            )
            raise InsufficientPrecisionError(max(missing_bits) if is_linear else None, unresolved)

    def _passes_through_zero(self, value: arb, earlier: arb) -> bool:
        return value.contains(0) and value.abs_upper() * arb(2) ** self._bits < abs(earlier)

    def _lower_floor(self, value: arb) -> None:
        if value.rad() < arb(2) ** -self._floor_bits:
            self._floor_bits = _NO_FLOOR_BITS

    def _check_boundaries(
        self, balls: BallProblem, t: sp.Expr, coordinates: Coordinates[BallArray]
    ) -> None:
        system = self.problem.system
        starts, margins = (balls.run_program(system.margins, c) for c in (balls.start, coordinates))
        for boundary, start, margin in zip(system.boundaries, starts, margins, strict=True):
            margin = np.where(start < 0, -margin, margin)
            is_outside = (margin < 0) | (boundary.is_strict & ~(margin > 0) & ~(start == 0))
            if is_outside.any() and not boundary.is_switch:
                point = self.problem.get_state_index(int(is_outside.argmax()))
                is_pointwise = system.program.instructions[boundary.instruction].pointwise
                cause = stops.describe_exit(
                    self.problem.formula,
                    boundary.kind,
                    boundary.constraint,
                    point if is_pointwise else None,
                )
                raise Stop(to_fraction(t, 64), cause)

    def _check_energy(self, balls: BallProblem, path: TaylorPath[LimbKernel], energy: arb) -> None:
        is_conserved = not self.problem.formula.declarations.has_time
        if not energy.is_finite() or (is_conserved and not energy.overlaps(balls.initial_energy)):
            raise InsufficientPrecisionError  # the errors are larger than estimated
        missing_bits = self._bits - energy.rel_accuracy_bits()
        if missing_bits <= 0 or energy.abs_upper() < self.negligible:
            return
        if not energy.contains(0):
            raise InsufficientPrecisionError(missing_bits)
        if not is_conserved:
            path.kernel.evaluate_step(path.get_earlier_fraction(_LOOKBACK_FRACTION))
            earlier = balls.compute_energy(path.kernel.read_coordinates())
            is_crossing = self._passes_through_zero(energy, earlier)
            if not (is_crossing or self._zeros.contains_energy(path.summarise())):
                self._lower_floor(energy)
                raise InsufficientPrecisionError(None, "the energy")
        elif self._initial_energy != 0:  # else the ball confirms the value that the flow conserves
            ratio = energy.rad() / max(
                abs(self._initial_energy), self.negligible * arb(2) ** self._bits
            )
            raise InsufficientPrecisionError(self._bits + int(float(ratio.log()) / math.log(2)))

    @cached_property
    def _initial_energy(self) -> arb:
        columns = self.problem.columns
        return self.problem.energy_evaluator.enclose(columns, len(columns["f"]), 2)[0]


class RoundedLimbSolver(LimbSolver):
    """The last resort of a float64 run: a run on limbs, rounded to floats."""

    negligible = sys.float_info.min

    def __init__(self, problem: Problem, direction: int, control: Control) -> None:
        merged = Problem(problem.formula, problem.columns, True, problem.until, problem.wrt)
        super().__init__(merged, direction, control, _FLOAT_DIGITS, is_certified=False)
        self._float_problem = problem

    def solve(self, times: Sequence[sp.Expr]) -> Outcome:
        outcome, points = super().solve(times), []
        for t, point in zip(times, outcome.points, strict=False):
            f, P, energy = rounded = [*map(_round_to_floats, (point.f, point.P, point.energy))]
            sensitivity = None
            if (given := point.sensitivity) is not None:
                shifts = None if given.event_time is None else _round_to_floats(given.event_time)
                derivatives = _round_to_floats(given.f), _round_to_floats(given.P)
                sensitivity = Sensitivity(*derivatives, event_time=shifts)
                rounded += [x for x in sensitivity if x is not None]
            if not all(np.isfinite(x).all() for x in rounded):
                return Outcome(Status.STOPPED, stop=Stop(to_fraction(t, 64), stops.FLOAT_OVERFLOW))
            error = float(point.error) + 2 * UNIT_ROUNDOFF
            points.append(
                point._replace(f=f, P=P, energy=energy, error=error, sensitivity=sensitivity)
            )
        return outcome._replace(points=points)

    def _confirm_singularity(self, stop: SingularityStop, t: sp.Expr) -> Stop | None:
        """Limbs have confirmed the time. Floats go deeper, unless rounding ends their approach."""
        solver = PointSolver(self._float_problem, self._direction, self._control, ACCURATE)
        deeper = solver.solve([t]).stop
        if isinstance(deeper, SingularityStop) and deeper.agrees_with(stop):
            return None if deeper.diagnosis.is_limited_by_floats else deeper
        return None


def _round_to_floats(values: np.ndarray | Result) -> Array:
    return flush_subnormals(np.array(values, dtype=float))
