"""The one entry point of flows: it tries the solvers in turn, and reports where a flow stops."""

import threading
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import sympy as sp
from flint import arb
from gmpy2 import mpq

from symarc.errors import ArgumentHint, FlowError
from symarc.flow.control import AccuracyStop, Control, InitialEventStop, Stop
from symarc.flow.problem import Problem
from symarc.flow.solution import Outcome, Point, Solver, Status, round_to_point, split_values
from symarc.flow.times import to_fraction
from symarc.numeric.arithmetics.floats import Floats
from symarc.numeric.digits import FLOAT_TOLERANCE, to_accuracy_bits
from symarc.numeric.evaluator import flush_subnormals, get_evaluator
from symarc.precision import precision
from symarc.states.domain_checks import validate_inputs
from symarc.states.state import State
from symarc.symbolic import operators
from symarc.symbolic.constants import get_sign
from symarc.symbolic.constraints import Constraint
from symarc.symbolic.formula import Formula
lazy from symarc.flow.mean_field.solver import list_mean_field_solvers
lazy from symarc.flow.taylor.float_solver import list_float_solvers
lazy from symarc.flow.taylor.limb_solver import LimbSolver, RoundedLimbSolver

_STATE = operators.f, operators.P
_MAX_POINTS_FOR_LIMBS = 200_000  # in a float64 run
_MAX_POINTS_FOR_CONFIRMED_STOP = 100  # with more, two float64 passes that agree suffice
_MAX_ROUNDED_DRIFT = 1e-11  # with more, the energy is taken before the state is rounded
_ENTRIES_PER_BATCH = 20_000  # of the states whose energies are evaluated together
_GAPS_BEFORE_STOP = (1e-4, 1e-2, 0.1, 0.5, 0.9)  # as fractions of the time, tried in turn


class _Side(NamedTuple):
    """The times of one sign that were reached, leading away from 0, and the flow at each."""

    times: Sequence[sp.Expr]
    points: Sequence[Point]
    stop: Stop | None


_NO_SIDE = _Side((), (), None)


class FlowStoppedError(Exception):
    """A stop, with the times that were reached before it and the flow at each."""

    def __init__(self, stop: Stop, times: list[sp.Expr], points: list[Point]) -> None:
        self.stop, self.times, self.points = stop, times, points

    def to_flow_error(self, trajectory: object) -> FlowError:
        return FlowError(self.stop.cause, float(self.stop.t), trajectory)


def _list_solvers(
    problem: Problem, direction: int, control: Control, digits: int | None, certify: bool
) -> Iterator[Solver]:
    if digits is not None:
        yield LimbSolver(problem, direction, control, digits, certify)
        return
    yield from list_mean_field_solvers(problem, direction, control)
    yield from list_float_solvers(problem, direction, control)
    if problem.n <= _MAX_POINTS_FOR_LIMBS:
        yield RoundedLimbSolver(problem, direction, control)


class _SolverChain:
    """The solvers for one direction, from the cheapest. One that declines is not tried again."""

    def __init__(self, solvers: Iterator[Solver], point_count: int) -> None:
        self._remaining, self.solver = solvers, next(solvers)
        self._trusts_stops = point_count > _MAX_POINTS_FOR_CONFIRMED_STOP

    def solve(self, times: Sequence[sp.Expr]) -> Outcome:
        previous = None
        while (outcome := self.solver.solve(times)).status is Status.DECLINED:
            if self._trusts_stops and outcome.stop and outcome.stop.agrees_with(previous):
                return Outcome(Status.STOPPED, stop=outcome.stop)
            if (following := next(self._remaining, None)) is None:
                cause = (
                    t"float64 cannot reach a relative error of {FLOAT_TOLERANCE} by this time; "
                    t"reduce t, or pass {ArgumentHint('digits', 12)}, which is much slower"
                )
                return Outcome(Status.STOPPED, stop=AccuracyStop(to_fraction(times[-1], 64), cause))
            self.solver, previous = following, outcome.stop
        return outcome


class Flow:
    """The exact flow from one state, at any time. Several threads may read it."""

    def __init__(
        self,
        formula: Formula,
        state: State,
        digits: int | None,
        certify: bool,
        control: Control,
        until: Constraint | None = None,
        wrt: str | None = None,
    ) -> None:
        self.digits, self.certify, self.control = digits, certify, control
        self.columns = validate_inputs(formula.initial, state)
        self.problem = Problem(formula, self.columns, digits is not None, until, wrt)
        self._chains: dict[int, _SolverChain] = {}
        self._energy_solvers: dict[int, Solver] = {}
        self._lock = threading.Lock()
        self._time_bits = 2 * to_accuracy_bits(digits or 16) + 256

    @property
    def method(self) -> str:
        names = {chain.solver.method: None for chain in self._chains.values()}
        return " and ".join(names) or "no step"

    @property
    def step_count(self) -> int:
        return sum([chain.solver.step_count for chain in self._chains.values()])

    def compute_points(self, times: Sequence[sp.Expr]) -> tuple[Sequence[sp.Expr], list[Point]]:
        """Return the flow at `times`, which are in order; with an event, at those up to it."""
        until = self.problem.until
        if until is not None and self.problem.initial_until_sign in until.allowed_signs:
            return self._end_at_start()
        signs = [*map(get_sign, times)]
        order = -1 if self._is_descending(times) else 1
        ascending, negative_count = times[::order], signs.count(-1)
        positive_start = negative_count + signs.count(0)
        forward = self._solve_side(1, ascending[positive_start:])
        backward = self._solve_side(-1, ascending[:negative_count][::-1])
        stop = forward.stop or backward.stop
        if isinstance(stop, InitialEventStop):
            return self._end_at_start()
        zeros = ascending[negative_count:positive_start]
        reached = [*backward.times[::-1], *zeros, *forward.times][::order] or [sp.S.Zero]
        start_count = len(reached) - len(backward.times) - len(forward.times)
        starts = [self._get_start()] * start_count if start_count else []
        points = [*backward.points[::-1], *starts, *forward.points][::order]
        if stop is not None:
            raise FlowStoppedError(stop, reached, points)
        return reached, points

    def _end_at_start(self) -> tuple[list[sp.Expr], list[Point]]:
        self.problem.require_defined()
        return [sp.S.Zero], [self._get_start(is_event=True)._replace(event_time=sp.S.Zero)]

    def compute_point(self, t: sp.Expr) -> Point:
        """Return the flow at `t`, with its energy: dense output."""
        if t == 0:
            return self._get_start()
        with self._lock:
            chain = self._get_chain(get_sign(t))
            _, points, stop = chain.solve([t])
            if stop is not None:
                raise FlowError(stop.cause, float(stop.t))
            if self.digits:
                return points[0]
            return points[0]._replace(energy=chain.solver.compute_energy(t))

    def compute_float_energies(
        self, times: Sequence[sp.Expr], points: Sequence[Point]
    ) -> np.ndarray:
        """Return H at `points`, to 1e-9 also where rounding them or its terms loses digits."""
        initial, has_time = self._initial_energy, self.problem.formula.declarations.has_time
        energies = np.full(len(points), np.nan) if has_time else self._evaluate_energies(points)
        is_accurate = (abs(energies - initial) <= _MAX_ROUNDED_DRIFT * abs(initial)).tolist()
        indices = [k for k, t in enumerate(times) if not (t and is_accurate[k])]
        with self._lock:
            for k in sorted(indices, key=lambda k: abs(self._to_fraction(times[k]))):
                energies[k] = self._compute_energy(times[k]) if times[k] else initial
        return energies

    def list_float_posteriors(self, t: sp.Expr) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the posterior at a nonzero `t` with its relative errors, by each float64 solver."""
        arguments = self.problem, get_sign(t), self.control
        for solvers in list_mean_field_solvers(*arguments), list_float_solvers(*arguments):
            yield from filter(None, (solver.compute_posterior(t) for solver in solvers))

    @cached_property
    def _initial_energy(self) -> float:
        return float(self.problem.energy_evaluator.evaluate(self.columns, self.problem.n)[0])

    def _evaluate_energies(self, points: Sequence[Point]) -> np.ndarray:
        """Return H at the rounded states, in plain float64."""
        evaluator, n, parts = self.problem.energy_evaluator, self.problem.n, []
        names = evaluator.program.inputs | evaluator.program.matrices
        inputs = {name: self.columns[name].floats for name in names}
        for start in range(0, len(points), batch_size := 1 + _ENTRIES_PER_BATCH // n):
            batch = points[start : start + batch_size]
            states = {"f": np.array([x.f for x in batch]), "P": np.array([x.P for x in batch])}
            (energies,) = evaluator.run(Floats(n, inputs), inputs | states)
            parts.append(np.resize(energies, len(batch)))
        return np.concatenate(parts)

    def _compute_energy(self, t: sp.Expr) -> float:
        direction, initial = get_sign(t), self._initial_energy
        chain = self._get_chain(direction)
        energy = chain.solver.compute_energy(t)
        is_accurate = abs(energy - initial) <= FLOAT_TOLERANCE / 2 * abs(initial)
        if self.problem.formula.declarations.has_time:  # the solver has bounded the error
            is_accurate = not np.isnan(energy)
        if is_accurate or (self.problem.n > _MAX_POINTS_FOR_LIMBS and not np.isnan(energy)):
            return energy
        if direction not in self._energy_solvers:
            self._energy_solvers[direction] = RoundedLimbSolver(
                self.problem, direction, self.control
            )
        precise = self._energy_solvers[direction].compute_energy(t)
        return energy if np.isnan(precise) else precise

    def _solve_side(self, direction: int, times: Sequence[sp.Expr]) -> _Side:
        """Solve at times of one sign; after a stop, at the earlier ones and just before it."""
        if not times:
            return _NO_SIDE
        first: Stop | None = None
        for gap in _GAPS_BEFORE_STOP:
            with self._lock:
                _, points, stop = self._get_chain(direction).solve(times)
            if stop is None:
                if (event_time := points[-1].event_time) is None:
                    return _Side(times, points, first)
                earlier = [*takewhile(event_time.__ne__, times[: len(points) - 1])]
                return _Side([*earlier, event_time], [*points[: len(earlier)], points[-1]], first)
            first = stop if first is None or stop.t == 0 else first
            times = [t for t in times if t != times[-1] and abs(self._to_fraction(t)) < abs(stop.t)]
            near = self._choose_time_before(stop, direction, gap)
            if abs(near) > abs(times[-1] if times else 0):
                times.append(near)
            if not times:
                break
        return _Side((), (), first)

    def _choose_time_before(self, stop: Stop, direction: int, min_gap: float) -> sp.Expr:
        """Return the time at which a stopped run ends, or 0 if it gets no such time."""
        gaps = (gap for gap in _GAPS_BEFORE_STOP if gap >= min_gap)
        times = (sp.Rational(f"{float(stop.t) * (1 - gap):.6g}") for gap in gaps)
        if isinstance(stop, AccuracyStop) or not stop.t:
            return sp.S.Zero
        if self.digits is not None:
            return next(times)
        with self._lock:  # a slower solver would repeat all those steps, for a time not requested
            solver = self._get_chain(direction).solver
            return next((t for t in times if solver.solve([t]).status is Status.SOLVED), sp.S.Zero)

    def _to_fraction(self, t: sp.Expr) -> mpq:
        return to_fraction(t, self._time_bits)

    def _is_descending(self, times: Sequence[sp.Expr]) -> bool:
        return len(times) > 1 and self._to_fraction(times[0]) > self._to_fraction(times[-1])

    def _get_chain(self, direction: int) -> _SolverChain:
        if direction not in self._chains:
            solvers = _list_solvers(
                self.problem, direction, self.control, self.digits, self.certify
            )
            self._chains[direction] = _SolverChain(solvers, self.problem.n)
        return self._chains[direction]

    def _get_start(self, is_event: bool = False) -> Point:
        columns, n, wrt = self.columns, len(self.columns["f"]), self.problem.wrt
        derivatives = self._list_initial_derivatives(is_event) if wrt else ()
        f, P = columns["f"], columns["P"]
        if self.digits is None:
            if not self._chains:  # a solver has checked already
                self.problem.require_defined()
            values = np.concatenate([f.floats, P.floats, *derivatives])
            return split_values(flush_subnormals(values), n, wrt, max(f.rounding, P.rounding))
        bits = to_accuracy_bits(self.digits)
        pair = get_evaluator(_STATE, frozenset(_STATE)).enclose(columns, n, bits + 8)
        (energy,) = self.problem.energy_evaluator.enclose(columns, n, bits)
        with precision(2 * bits):
            values = np.concatenate([*pair, *([*map(arb, row.tolist())] for row in derivatives)])
            return round_to_point(values, n, wrt, energy, self.digits, self.certify)

    def _list_initial_derivatives(self, is_event: bool) -> list[np.ndarray]:
        """Return those of f and P along each direction, and then those of an event's time."""
        n, wrt = len(self.columns["f"]), self.problem.wrt
        count = self.problem.system.direction_count
        directions = np.eye(count, 2 * n, n * (wrt == "P")) * (wrt in ("f", "P"))
        return [*directions, np.zeros(count * is_event)]
