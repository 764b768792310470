"""Flows in float64. A solver declines unless its error estimate meets the promised 1e-9."""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import sympy as sp
from gmpy2 import mpq

from symarc.flow import stops
from symarc.flow.control import AccuracyStop, Control, StepLimitStop, Stop
from symarc.flow.problem import Coordinates, FloatArray, Problem
from symarc.flow.solution import Outcome, Point, Status, split_values
from symarc.flow.stationary import StationaryZeros
from symarc.flow.system import System, X, Y
from symarc.flow.taylor.float_kernel import (
    FloatKernel,
    FloatSettings,
    UnrepresentableError,
    round_initial_f,
    round_number,
)
from symarc.flow.taylor.path import OverflowStop, TaylorPath
from symarc.flow.taylor.workspace import ESTIMATE_LOST
from symarc.numeric.arithmetics.bounded import UNIT_ROUNDOFF
from symarc.numeric.digits import FLOAT_TOLERANCE
from symarc.numeric.evaluator import flush_subnormals
from symarc.settings import ignore_float_errors
from symarc.symbolic.exact import to_exact_number

FAST = FloatSettings(order=15, log2_tolerance=-39.0, has_exact_start=False)
ACCURATE = FloatSettings(order=19, log2_tolerance=-49.0, has_exact_start=False)
MAX_ERROR = FLOAT_TOLERANCE / 2
NEARBY = mpq(1, 2)  # of a step: next to a sign change, an entry is measured by its size there
_MIN_POINTS_FOR_FAST = 64
_POSTERIOR_SAFETY = 3  # covers the error of the sum, and interpolation between nodes
_MIN_DIFFERENTIATED_MASS = 1e-150  # with smaller ones, a derivative could underflow wrongly
_MAX_ZERO_RESIDUE = 1_000  # in estimated errors; a larger value is not worth a proof of 0
_TIME_BITS = 128


def list_float_solvers(problem: Problem, direction: int, control: Control) -> Iterator[PointSolver]:
    yield PointSolver(
        problem, direction, control, FAST if problem.n >= _MIN_POINTS_FOR_FAST else ACCURATE
    )
    yield PointSolver(problem, direction, control, ACCURATE._replace(has_exact_start=True))
    if problem.system.is_shifted:  # c + x cancels where the anchor has moved far from other points
        arguments = problem.formula, problem.columns, False, problem.until, problem.wrt
        yield PointSolver(Problem(*arguments, may_shift=False), direction, control, ACCURATE)


class FloatSolver[K: FloatKernel](ABC):
    """What the solvers on points and on interpolation nodes share."""

    method: str

    def __init__(
        self, problem: Problem, direction: int, control: Control, settings: FloatSettings
    ) -> None:
        self.problem, self.settings = problem, settings
        self._direction, self._control = direction, control
        self._path: TaylorPath[K] | None = None
        self._max_first_step = math.inf

    @property
    def step_count(self) -> int:
        return 0 if self._path is None else self._path.step_count

    @ignore_float_errors
    def solve(self, times: Sequence[sp.Expr]) -> Outcome:
        points = []
        try:
            for t in times:
                if (point := self._solve_at(t, times[-1])) is None:
                    return Outcome(Status.DECLINED)
                points.append(point)
                if point.event_time is not None:
                    break
        except UnrepresentableError, AccuracyStop:
            return Outcome(Status.DECLINED)
        except Stop as stop:
            return self.classify_stop(stop)
        if self.problem.formula.declarations.P == "simplex":
            for point in points:
                if abs(float(np.add.reduce(point.P)) - 1) > 2 * FLOAT_TOLERANCE:
                    return Outcome(Status.STOPPED, stop=Stop(0, stops.MASS_LOST))
        return Outcome(Status.SOLVED, points)

    @ignore_float_errors
    def compute_energy(self, t: sp.Expr) -> float:
        kernel = self._evaluate(t).kernel
        return float(flush_subnormals(kernel.compute_energy(self.read_all_coordinates(kernel))))

    def compute_posterior(self, t: sp.Expr) -> tuple[FloatArray, FloatArray] | None:
        """Return P·exp(-f) divided by its sum, and the relative error of each entry.

        It is taken from x, which keeps the differences that a large f has lost.
        """
        if self.solve([t]).status is not Status.SOLVED or not self.problem.system.is_logarithmic:
            return None
        with np.errstate(all="ignore"):
            kernel = self._evaluate(t).kernel
            errors, nodes = kernel.get_errors(), kernel.get_coordinates()
            coordinates = self.read_all_coordinates(kernel)
            logs = np.where(self.problem.has_mass, coordinates[Y] - coordinates[X], -np.inf)
            # The error of a log weight grows with its distance below the largest one.
            depths, node_depths = logs.max() - logs, abs(logs.max() - nodes[Y] + nodes[X])
            slope = _POSTERIOR_SAFETY * ((errors[X] + errors[Y]) / (1 + node_depths)).max()
            weights = np.exp(-depths)
            masses = flush_subnormals(weights / weights.sum())
            return masses, np.where(masses > 0, slope * (1 + depths), 0)

    @abstractmethod
    def make_kernel(self, system: System) -> K: ...

    @abstractmethod
    def read_all_coordinates(self, kernel: K) -> Coordinates[FloatArray]:
        """Return the evaluated coordinates at each point of the problem."""

    @abstractmethod
    def evaluate_point(self, path: TaylorPath[K], fraction: mpq) -> Point | None:
        """Return the state at the located `fraction` of the step, if it is accurate."""

    @abstractmethod
    def classify_stop(self, stop: Stop) -> Outcome: ...

    def _get_path(self) -> TaylorPath[K]:
        if self._path is None:
            self._path = TaylorPath(
                self.problem,
                self.make_kernel,
                self.problem.system,
                self._direction,
                self._control,
                _TIME_BITS,
                self._max_first_step,
            )
        return self._path

    def _evaluate(self, t: sp.Expr) -> TaylorPath[K]:
        (path := self._get_path()).evaluate(t, t)
        return path

    def _solve_at(self, t: sp.Expr, end: sp.Expr) -> Point | None:
        fraction = (path := self._get_path()).locate(t, end)
        if path.kernel.control[ESTIMATE_LOST] or path.is_on_boundary():
            return None
        event = path.event
        if event and (self.problem.wrt or not event.time.rad() < MAX_ERROR * abs(event.time)):
            return None
        point = self.evaluate_point(path, fraction)
        if point and event:
            return point._replace(event_time=to_exact_number(float(event.time)))
        if (
            point is None
            and 2 * (position := path.get_first_step_position()) < self._max_first_step
        ):
            # The estimate holds for a whole step, which is too coarse for a value that starts at 0.
            self._path, self._max_first_step = None, position
            return self._solve_at(t, end)
        return point


class PointSolver(FloatSolver[FloatKernel]):
    """The Taylor method on the points themselves."""

    method = "Taylor"

    def make_kernel(self, system: System) -> FloatKernel:
        problem, P = self.problem, self.problem.columns["P"]
        kernel = FloatKernel(problem, system, self.settings, problem.n)
        values, errors = round_initial_f(problem, problem.anchor, self.settings.has_exact_start)
        if system.is_logarithmic:
            values[Y] = (
                np.where(problem.has_mass, P.compute_logs(), 0)
                if system.is_weighted
                else P.compute_logs()
            )
            errors[Y] = (P.rounding, 2 * UNIT_ROUNDOFF)
        else:
            values[Y], errors[Y] = P.floats, (P.underflow, P.rounding)
        for name, scalar in problem.initial_scalars.items():
            nearest, error = round_number(scalar)
            values[name], errors[name] = np.array([nearest]), (error, 0.0)
        for name, entries in problem.initial_tangents.items():
            values[name], errors[name] = entries, (0.0, 0.0)
        kernel.load_points(values, errors, problem.anchor)
        kernel.load_constants()
        return kernel

    def read_all_coordinates(self, kernel: FloatKernel) -> Coordinates[FloatArray]:
        return kernel.get_coordinates()

    @ignore_float_errors
    def compute_energy(self, t: sp.Expr) -> float:
        if not self.problem.formula.declarations.has_time:
            return super().compute_energy(t)
        path = self._evaluate(t)  # no conserved value confirms it, so its error is bounded
        kernel, program = path.kernel, self.problem.system.energy
        ((value, error),) = kernel.run_bounded(
            program, kernel.get_coordinates(), _read_estimates(path)
        )
        return float(flush_subnormals(value)) if error < MAX_ERROR * abs(value) else math.nan

    def evaluate_point(self, path: TaylorPath[FloatKernel], fraction: mpq) -> Point | None:
        problem, kernel = self.problem, path.kernel
        fraction_error = float(path.event.switch.root.error) if path.event else 0.0
        values, errors, error = self._evaluate_state(kernel, fraction, fraction_error)
        if problem.wrt:
            P = values[problem.n : 2 * problem.n]
            masses = np.minimum(P, problem.columns["P"].floats)[problem.has_mass]
            if problem.system.is_logarithmic and masses.min(initial=1) < _MIN_DIFFERENTIATED_MASS:
                return None
            estimates = self._estimate_sensitivity_errors(values, kernel.get_errors())
            errors, sizes = np.concatenate([errors, estimates]), abs(values)
            error = (errors / sizes).max() if sizes.min() >= sys.float_info.min else math.inf
        if not error < MAX_ERROR:
            error = self._resolve_small_values(path, values, errors)
        if not error < MAX_ERROR:
            return None
        return split_values(values, problem.n, problem.wrt, float(error))

    def _resolve_small_values(
        self, path: TaylorPath[FloatKernel], values: FloatArray, errors: FloatArray
    ) -> float:
        """Set the `values` that underflow or are provably 0 to 0, and return the largest error.

        An entry that passes through 0 is measured by its size at an earlier time.
        """
        problem, kernel, sizes = self.problem, path.kernel, abs(values)
        is_negligible = errors + sizes < sys.float_info.min
        if problem.system.is_logarithmic:
            upper = kernel.get_coordinates()[Y] + _read_estimates(path)[Y]
            is_negligible[problem.n : 2 * problem.n] &= (upper < -700) | ~problem.has_mass
        earlier, _, _ = self._evaluate_state(kernel, path.get_earlier_fraction(NEARBY))
        relative = errors / np.maximum(sizes, abs(earlier))
        relative[is_negligible] = 0
        inaccurate = np.flatnonzero(~(relative < MAX_ERROR))
        is_resolved = sizes[inaccurate] > _MAX_ZERO_RESIDUE * errors[inaccurate]
        if is_resolved.any() or not np.isfinite(sizes).all():
            return math.inf
        if not self._zeros.contains_all(inaccurate, path.summarise()):
            return math.inf
        values[inaccurate] = relative[inaccurate] = 0
        values[:] = flush_subnormals(values)
        return relative.max()

    def _estimate_sensitivity_errors(
        self, values: FloatArray, estimates: Coordinates[FloatArray]
    ) -> FloatArray:
        problem, initial_P = self.problem, self.problem.columns["P"]
        rows = values.reshape(-1, 2, problem.n)
        own = problem.compute_sensitivities(estimates, rows[0, 1], initial_P.floats)
        inherited = abs(rows[1:]) * (initial_P.rounding + 4 * UNIT_ROUNDOFF)
        if problem.system.is_logarithmic:
            inherited[:, 1] += abs(rows[1:, 1]) * np.expm1(np.minimum(estimates[Y], 1))
        return np.concatenate(own) + inherited.ravel()

    @cached_property
    def _zeros(self) -> StationaryZeros:
        return StationaryZeros(self.problem)

    def _evaluate_state(
        self, kernel: FloatKernel, fraction: mpq, fraction_error: float = 0.0
    ) -> tuple[FloatArray, FloatArray, float]:
        """Return the result of `kernel.evaluate_state`, with any sensitivities after the values."""
        problem = self.problem
        values, errors, error = kernel.evaluate_state(fraction, fraction_error)
        if problem.system.is_weighted:
            values[problem.n :] *= problem.has_mass
            errors[problem.n :] *= problem.has_mass
        if problem.wrt:
            P, initial_P = values[problem.n :], problem.columns["P"].floats
            sensitivities = problem.compute_sensitivities(kernel.get_coordinates(), P, initial_P)
            values = np.concatenate([values, *sensitivities])
        return values, errors, error

    def classify_stop(self, stop: Stop) -> Outcome:
        is_final = isinstance(stop, StepLimitStop) or (isinstance(stop, OverflowStop) and stop.t)
        return Outcome(Status.STOPPED if is_final else Status.DECLINED, stop=stop)


def _read_estimates(path: TaylorPath[FloatKernel]) -> Coordinates[FloatArray]:
    """Return the errors of the evaluated variables, with what that of an event's time adds."""
    estimates = path.kernel.get_errors()
    if path.event is None:
        return estimates
    root = path.event.switch.root
    slopes = path.kernel.read_slopes()
    return {x: errors + abs(slopes[x]) * float(root.error) for x, errors in estimates.items()}
