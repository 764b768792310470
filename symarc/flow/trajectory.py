"""The result of a run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import starmap

import numpy as np
import sympy as sp
lazy import xarray
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from symarc.aliases import FormulaLike, NumberLike
from symarc.errors import InputError, format_truncated
from symarc.flow.control import Control
from symarc.flow.solution import Point
from symarc.flow.solve import Flow
from symarc.flow.times import read_times
from symarc.io.files import PathLike, get_run_format, open_atomic
from symarc.io.runs.export import format_html, write_csv
from symarc.io.runs.writer import write_run
from symarc.numeric.digits import FLOAT_TOLERANCE
from symarc.settings import use_numpy_defaults_in_methods
from symarc.states.functions import PointFunction
from symarc.states.run import Run
from symarc.states.state import State
from symarc.states.summaries import compute_posterior, round_column
from symarc.states.views import view_entries
from symarc.symbolic.constants import get_sign
from symarc.symbolic.exact import to_exact_number, to_float
from symarc.validation import validate_flag
lazy from symarc.flow.datasets import build_run_dataset, summarise_states
lazy from symarc.flow.statistics import (
    Discretisation,
    compute_expectations,
    estimate_discretisation_error,
    expect_in_floats,
    resolve_f_differences,
    resolves_f_in_floats,
)
lazy from symarc.io.runs.reader import SavedRun, open_run
lazy from symarc.plot import (
    MAX_CURVES,
    list_extra_times,
    loses_f_differences,
    plot_quantity,
    plot_run,
)


@use_numpy_defaults_in_methods
@dataclass(frozen=True, eq=False, repr=False)
class Trajectory(Run):
    """The solution that `Hamiltonian.flow`, `euler` or `splitting` returns.

    Its arrays hold float64, or mpmath numbers if the run has `digits`.

    Attributes:
        start: The state at t = 0.
        digits: The number of correct digits; None for float64.
        method: The name of the method.
        steps: The number of steps taken.
        certified: Whether the error bounds are proved.
        step: The step size of a fixed-step scheme; None for the flow itself.

    >>> from symarc import minimum_free_energy
    >>> run = minimum_free_energy().flow(State([2, 1]), t="1/2")
    >>> run.t, run.P.round(4)
    (array([0. , 0.5]), array([[0.5   , 0.5   ], [0.3896, 0.6104]]))
    """

    points: Sequence[Point]
    flow: Flow | None = None  # caches the solver's work; without it, `at` integrates again

    @cached_property
    def energy(self) -> np.ndarray:
        """H, measured at each computed state."""
        if self.digits is None and self.step is None and self.flow is not None:
            return self.flow.compute_float_energies(self.times, self.points)
        return view_entries(np.array([point.energy for point in self.points]))

    @cached_property
    def solver(self) -> Flow:
        control = Control(self.max_steps, progress=False)
        return self.flow or Flow(self.formula, self.start, self.digits, self.certified, control)

    def at(self, s: NumberLike) -> State:
        """Return the state at any time `s` between 0 and the run's times, with the run's accuracy.

        >>> from symarc import minimum_free_energy
        >>> run = minimum_free_energy().flow(State([2, 1]), t=1)
        >>> run.at("1/2").P.round(4)
        array([0.3896, 0.6104])
        """
        time = to_exact_number(s, "s")
        if time in self.times:
            return self.state(self.times.index(time))
        if self.step is not None:
            raise InputError(
                f"a fixed-step run has no state at {format_truncated(s)}; add it to the times"
            )
        sides = {get_sign(time - end) for end in (sp.S.Zero, self.times[0], self.times[-1])}
        if sides in ({1}, {-1}):
            raise InputError(
                f"s is {format_truncated(s)}, outside the run; integrate to that time first"
            )
        return self._to_state(self.solver.compute_point(time))

    @property
    def density(self) -> np.ndarray:
        """On a grid, the density of P at each time."""
        return np.array([self.state(k).density for k in range(len(self))])

    def posterior(self, k: int) -> State:
        """Return the state with index `k`, with P·exp(-f)/∫exp(-f)dP in place of P.

        It depends on differences of f, which grows like eᵗ, so it may take a run with more digits.

        >>> from symarc import minimum_free_energy
        >>> run = minimum_free_energy().flow(State([2, 1]), t=1)
        >>> run.posterior(0).P.round(4)
        array([0.2689, 0.7311])
        """
        state = self.state(k)
        for candidate, errors in self._list_float_posteriors(k):
            if errors.max() < FLOAT_TOLERANCE:
                return candidate
        finer = self._resolved_run.state(k)
        masses = round_column(compute_posterior(finer.f_column, finer.P_column), self.digits)
        return state.with_columns(state.f_column, masses)

    def expect(self, g: PointFunction, posterior: bool = False) -> np.ndarray:
        """Return ∫g dP at each time, for `g` as in `State.expect`; or under the `posterior`.

        In float64 the error is measured against ∫|g|dP. A value that cancels to below the run's
        error is 0.

        >>> from symarc import minimum_free_energy
        >>> model = State.on_grid("(5 - theta)**2/2", "exp(-theta**2/2)", (-10, 10), 200)
        >>> minimum_free_energy().flow(model, [0, 1]).expect("theta", posterior=True).round(3)
        array([2.5 , 2.72])
        """
        if validate_flag(posterior, "posterior"):
            values = [self._expect_in_float_posterior(k, g) for k in range(len(self))]
            if None not in values:
                return np.array(values)
        run = self._resolved_run if posterior else self
        return view_entries(compute_expectations(run, g, posterior, self.digits))

    def discretisation_error(self, g: PointFunction | None = None) -> Discretisation:
        """Estimate the errors of the energy and of ∫g dP that are due to the grid.

        Without `g`, it takes the largest error in the mean of a coordinate. `error` covers only
        time-stepping on this grid.

        >>> from symarc import minimum_free_energy
        >>> model = State.on_grid("(5 - theta)**2/2", "exp(-theta**2/2)", (-10, 10), 200)
        >>> minimum_free_energy().flow(model, t=1).discretisation_error("theta").energy < 1e-9
        True
        """
        return estimate_discretisation_error(self, g)

    def save(self, path: PathLike) -> None:
        """Write the run to `path` as lossless JSON, or as a table if the name ends in .csv.

        >>> from symarc import minimum_free_energy
        >>> minimum_free_energy().flow(State([2, 1]), t=1).save("run.json")
        """
        if get_run_format(path) == "csv":
            self.to_csv(path)
        else:
            write_run(self, path)

    @classmethod
    def load(cls, path: PathLike) -> Trajectory:
        """Read the JSON file that `save` wrote. A damaged or newer one is an InputError.

        >>> from symarc import minimum_free_energy
        >>> minimum_free_energy().flow(State([2, 1]), t=1).save("run.json")
        >>> Trajectory.load("run.json").start
        State([2, 1], ['0.5', '0.5'])
        """
        with open_run(path) as saved:
            return cls._from_saved(saved)

    @classmethod
    def _from_saved(cls, saved: SavedRun) -> Trajectory:
        times = read_times(saved.times, saved.start.n, saved.digits)
        points = list(starmap(Point, saved.points))
        return cls(saved.formula, saved.start, times, points, saved.digits, *saved.settings)

    def to_csv(self, path: PathLike) -> None:
        """Write a table to `path`, with a row for each time and point, and every digit.

        >>> from symarc import minimum_free_energy
        >>> minimum_free_energy().flow(State([2, 1]), t=1).to_csv("run.csv")
        """
        with open_atomic(path) as file:
            write_csv(self, file)

    def to_xarray(self) -> xarray.Dataset:
        """Return f, P, the energy and any sensitivities over `t` and `point`, in float64.

        The points' parameters are coordinates. It needs the extra `symarc[arviz]`.

        >>> from symarc import minimum_free_energy
        >>> minimum_free_energy().flow(State([2, 1]), t=1).to_xarray()["P"].dims
        ('t', 'point')
        """
        return build_run_dataset(self)

    def summarise_parameters(self, posterior: bool = False) -> xarray.Dataset:
        """Return each parameter's mean, sd and quantiles over `t`, with `ess` and `pareto_k`.

        They are under Pₜ, which is not the posterior. It needs the extra `symarc[arviz]`.

        Args:
            posterior: Whether to weight by `posterior(k)` in place of Pₜ.

        >>> from symarc import minimum_free_energy
        >>> model = State.on_grid("(5 - theta)**2/2", "exp(-theta**2/2)", (-10, 10), 200)
        >>> summary = minimum_free_energy().flow(model, 1).summarise_parameters(posterior=True)
        >>> summary["theta"].sel(statistic="mean").values.round(3)
        array([2.5 , 2.72])
        """
        get_state = self.posterior if validate_flag(posterior, "posterior") else self.state
        return summarise_states(self.t, [*map(get_state, range(len(self)))])

    def plot(
        self, quantity: FormulaLike | None = None, ax: Axes | Sequence[Axes] | None = None
    ) -> Figure:
        """Return a Matplotlib figure of f, P and the energy error, or of one `quantity`.

        Args:
            quantity: A parameter's name, for its median and 90% interval under Pₜ; or a scalar
                formula in f, P, t, the coordinates and the names that H declares.
            ax: The Axes to draw on: one for a `quantity`, and else three.

        >>> from symarc import minimum_free_energy
        >>> run = minimum_free_energy().flow(State([2, 1]), t=1)
        >>> len(run.plot().axes), len(run.plot("Var(f)").axes)
        (3, 1)
        """
        run = self._resolved_run if loses_f_differences(self) else self
        if quantity is None:
            is_curves = self.start.n <= MAX_CURVES
            dense = self._resample() if is_curves else self
            states = dense if run is self else run._resample() if is_curves else run
            return plot_run(states, dense, self.t, ax)
        return plot_quantity(run._resample(), quantity, self.t, ax)

    def _resample(self) -> Trajectory:
        """Return the run with enough times to resolve its steps, as chords would distort it."""
        extra = list_extra_times(self)
        times, points = [*self.times, *extra], [*self.points]
        points += [self.solver.compute_point(t) for t in extra]
        order = np.argsort(abs(np.array([*map(to_float, times)]) - float(self.t[0])), stable=True)
        return replace(self, times=[times[k] for k in order], points=[points[k] for k in order])

    def __reduce__(self) -> tuple[object, ...]:
        points = [p._replace(energy=e) for p, e in zip(self.points, self.energy, strict=True)]
        run = replace(self, points=points, flow=None)
        return Trajectory, tuple(getattr(run, field.name) for field in fields(run))

    def __repr__(self) -> str:
        accuracy = "float64" if self.digits is None else f"{self.digits} digits"
        times = "1 time" if len(self) == 1 else f"{len(self):,} times"
        return (
            f"<Trajectory: {times} to t = {to_float(self.times[-1]):g}, "
            f"{self.start.n:,} points, {accuracy}, {self.method}, {self.steps} steps>"
        )

    def _repr_html_(self) -> str:
        return format_html(self)

    @cached_property
    def _needs_solver_posterior(self) -> bool:
        """Whether f is too large for float64 to hold its differences, as the solver's x does."""
        is_float_flow = self.digits is None and self.step is None
        return is_float_flow and not resolves_f_in_floats(
            self, self.solver.problem.system.is_shifted
        )

    def _list_float_posteriors(self, k: int) -> Iterator[tuple[State, np.ndarray]]:
        """Yield candidates for the posterior with index `k`, with their masses' relative errors."""
        if not self._needs_solver_posterior:
            return
        if self.times[k] == 0:
            masses = compute_posterior(self.start.f_column, self.start.P_column).floats
            candidates = iter([(masses, np.full(len(masses), FLOAT_TOLERANCE / 2))])
        else:
            candidates = self.solver.list_float_posteriors(self.times[k])
        state = self.state(k)
        for masses, errors in candidates:
            yield state.with_columns(state.f_column, masses), errors

    def _expect_in_float_posterior(self, k: int, g: PointFunction) -> float | None:
        for state, errors in self._list_float_posteriors(k):
            terms = abs(state.tabulate(g).floats * state.P_column.floats)
            error = max(self.error, errors @ terms / max(terms.sum(), 1e-300))
            if (value := expect_in_floats(state, g, error)) is not None:
                return value
        return None

    @cached_property
    def _resolved_run(self) -> Trajectory:
        return resolve_f_differences(
            self, self.digits is None and self.solver.problem.system.is_shifted
        )
