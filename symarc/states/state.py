"""A point (f, P) of the phase space."""

from collections.abc import Mapping
from functools import cached_property
from types import EllipsisType

import numpy as np
import sympy as sp
lazy import xarray

from symarc import limits
from symarc.aliases import MatrixLike, NumberLike, Result, VectorLike
from symarc.errors import InputError
from symarc.io.files import PathLike
from symarc.io.state_table import ColumnSelector, read_state
from symarc.numeric.columns import (
    ArrayColumn,
    Column,
    MultiprecisionColumn,
    NormalisedColumn,
    to_column,
)
from symarc.numeric.digits import Digits
from symarc.settings import use_numpy_defaults_in_methods
from symarc.states import datasets, model, summaries, tails
from symarc.states.chains import merge_chains
from symarc.states.datasets import Draws
from symarc.states.equality import are_equal
from symarc.states.functions import PointFunction, tabulate
from symarc.states.grid import Coordinates, Grid, PointCounts, PointSet, Ranges, ScatteredPoints
from symarc.states.views import view_entries
from symarc.symbolic.arrays import LAZY_ENTRY_COUNT
from symarc.symbolic.labels import (
    Labels,
    align_rows,
    get_labels,
    require_equal_labels,
    select_labels,
)
from symarc.symbolic.literals import format_exact
from symarc.validation import validate_digits, validate_flag, validate_instance, validate_integer

_MAX_REPR_POINTS, _MAX_REPR_GRID_POINTS = 200, 20


@use_numpy_defaults_in_methods
class State:
    """A negative log-likelihood `f` and a measure `P` on n points. `P` is uniform by default.

    `theta` gives the points' coordinates. The numbers are kept exact, and a float is the shortest
    decimal that prints as it. pandas objects are aligned by their labels.

    >>> state = State([2, 1, "1/2"])
    >>> state, state.n
    (State([2, 1, '0.5'], ['1/3', '1/3', '1/3']), 3)
    """

    def __init__(
        self,
        f: VectorLike | Column,
        P: VectorLike | Column | None = None,
        theta: Coordinates | PointSet | None = None,
    ) -> None:
        self.labels: Labels | None = select_labels({"f": f, "P": P, "theta": theta})
        P = align_rows(P, self.labels, "P", "f")
        theta = align_rows(theta, self.labels, "theta", "f")
        self.f_column = to_column(f, "f")
        self.P_column = _make_uniform_masses(self.f_column) if P is None else to_column(P, "P")
        self.point_set: PointSet | None = (
            theta if theta is None or isinstance(theta, PointSet) else ScatteredPoints(theta)
        )
        self.cut_off: tails.CutOff | None = None
        self.f_digits: int | None = None  # the significant digits of f, if a run computed it
        for name, other in ("P", self.P_column), ("theta", self.point_set):
            if other is not None and len(other) != self.n:
                raise InputError(
                    f"f has {self.n} entries and {name} has {len(other)}; make the lengths equal"
                )

    @classmethod
    def on_grid(
        cls,
        f: PointFunction,
        prior: PointFunction | None = None,
        over: Ranges = (),
        points: PointCounts = (),
        rule: str = "left",
        truncate: bool = False,
    ) -> State:
        """Discretise a continuous model: Pᵢ ∝ prior(θᵢ)·(the rule's weight), as in Figure 6.

        `f` and `prior` are formulas in theta, which stay exact, or callables or SciPy
        distributions, which give floats. `over` is (low, high); a list of such pairs, for theta1,
        theta2 and so on; or a mapping from names to pairs. `points` is the number of points on each
        axis, and `rule` is "left", "midpoint" or "gauss". Unless `truncate` is set, a range that
        excludes mass gives a warning or an error.

        >>> State.on_grid(f="(1 - theta)**2/2", over=(0, 2), points=4)
        State([0.5, 0.125, 0.0, 0.125], [0.25, 0.25, 0.25, 0.25])
        """
        grid = Grid(over, points, rule)
        require_equal_labels({"f": get_labels(f), "prior": get_labels(prior)})
        loss = model.tabulate_loss(f, grid, len(grid), {})
        density, log_prior = model.tabulate_prior(prior, grid)
        state = cls(loss, model.compute_masses(density, grid), grid)
        if not validate_flag(truncate, "truncate"):
            state.cut_off = tails.check_cut_off(grid, loss, density, log_prior)
        return state

    @classmethod
    def from_draws(
        cls,
        draws: Coordinates | Draws,
        f: PointFunction | None = None,
        weights: PointFunction | None = None,
        *,
        log_likelihood: MatrixLike | xarray.DataArray | Draws | None = None,
    ) -> State:
        """Return the state on draws from the prior, with their negative log-likelihoods `f`.

        `draws` has a number or a row for each draw, or maps names to columns. `f` is an array, or
        a function as in `on_grid`. `weights` are importance weights, of any sum. Arrays may
        have the leading axes (chain, draw), and pandas objects are aligned by their labels.

        `draws` may also be an xarray Dataset over (chain, draw, ...), in which entry i of a
        variable x is the coordinate x_i. In place of `f`, give the `log_likelihood` of these same
        draws. It is summed, in float64, over its variables and its other dimensions.

        >>> State.from_draws({"mu": [1, 3]}, f="mu**2/2", weights=[1, 3])
        State([0.5, 4.5], ['0.25', '0.75'])
        >>> State.from_draws({"mu": [1, 3]}, log_likelihood=[[-1, -2], [-3, -4]])
        State([3.0, 7.0], [0.5, 0.5])
        """
        if (f is None) == (log_likelihood is None):
            raise InputError("from_draws takes exactly one of f and log_likelihood")
        f = datasets.sum_log_likelihood(log_likelihood, draws) if f is None else f
        if datasets.is_dataset(draws):
            labels, point_set = None, datasets.read_draws(draws)
            f = datasets.flatten_samples(
                f, draws, "f" if log_likelihood is None else "log_likelihood"
            )
            weights = datasets.flatten_samples(weights, draws, "weights")
        else:
            draws, f, weights = merge_chains(draws, f, weights)
            labels = select_labels({"draws": draws, "f": f, "weights": weights})
            point_set = ScatteredPoints(align_rows(draws, labels, "draws", "draws"))
        n = len(point_set)
        loss = model.tabulate_loss(align_rows(f, labels, "f", "draws"), point_set, n, {})
        masses = None
        if weights is not None:
            weights = align_rows(weights, labels, "weights", "draws")
            masses = summaries.normalise(tabulate(weights, "weights", point_set, n, {}), "weights")
        state = cls(loss, masses, point_set)
        state.labels = labels
        return state

    @classmethod
    def read(
        cls,
        path: PathLike,
        columns: Mapping[str, ColumnSelector] | None = None,
        decimal: str | None = None,
    ) -> State:
        """Read a table with the columns f and, optionally, P and theta. Its numbers stay exact.

        `path` is a text, .npy or .npz file. `columns` maps f, P, log_P or theta to another column
        name or to an index, as in {"f": "loss", "P": 1}. `decimal` is the decimal separator, "." or
        ",", for a file in which 1,234 is ambiguous.

        >>> from pathlib import Path
        >>> _ = Path("state.csv").write_text("loss,P\\n2,0.25\\n1,0.75\\n")
        >>> State.read("state.csv", columns={"f": "loss"})
        State([2, 1], ['0.25', '0.75'])
        """
        table = read_state(path, columns or {}, decimal)
        P: Column | None = None
        if table.P is not None:
            P = model.exponentiate_weights(table.P) if table.is_log_P else ArrayColumn(table.P)
        state = cls(ArrayColumn(table.f), P, table.theta)
        state.labels = table.labels
        return state

    @property
    def n(self) -> int:
        """The number of points."""
        return len(self.f_column)

    @property
    def f(self) -> np.ndarray:
        """The negative log-likelihood at each point."""
        return view_entries(self.f_column.values)

    @property
    def P(self) -> np.ndarray:
        """The mass of each point."""
        return view_entries(self.P_column.values)

    @property
    def theta(self) -> np.ndarray | None:
        """The coordinates, with a number or a row for each point; None if there are none."""
        return None if self.point_set is None else view_entries(self.point_set.values)

    @cached_property
    def normalised_P(self) -> Column:
        """P divided by its exact sum."""
        return summaries.normalise(self.P_column, "P")

    @property
    def density(self) -> np.ndarray:
        """On a grid, the density of P: each mass divided by the size of its cell.

        >>> State.on_grid(0, over=(0, 4), points=2).density
        array([0.25, 0.25])
        """
        return summaries.compute_density(self.P_column, self.require_grid("density"))

    @property
    def effective_sample_size(self) -> float:
        """(ΣP)²/ΣP². That of the posterior shows whether there are enough draws.

        >>> State([0, 0, 800]).posterior().effective_sample_size
        2.0
        """
        masses = self.normalised_P.floats
        return float(1 / (masses @ masses))

    def posterior(self) -> State:
        """Return the state with the same f, and P·exp(-f)/∫exp(-f)dP in place of P.

        >>> State(["log(2)", 0]).posterior().expect([3, 0], digits=20)
        mpf('1.0')
        """
        if self.f_digits and summaries.count_integer_digits(self.f.min()) > self.f_digits - 9:
            raise InputError(
                f"f is so large that its {self.f_digits} digits do not resolve the differences "
                "between its entries; use run.posterior(k), or flow with more digits"
            )
        masses = summaries.compute_posterior(self.f_column, self.P_column)
        return self.with_columns(self.f_column, masses)

    def expect(self, g: PointFunction, digits: int | None = None) -> Result:
        """Return ∫g dP, as a float or to `digits` digits.

        `g` is an array, a function of theta, or a formula in theta and f.

        >>> State.on_grid(f=0, over=(0, 1), points=3, rule="gauss").expect("theta**5", digits=20)
        mpf('0.166666666666666666667')
        """
        digits = validate_digits(digits, limits.DIGITS)
        P = self.P_column
        # A result with `digits` has no float rounding to remove, and its mass may be near 1.
        if P.is_probability and not isinstance(P, MultiprecisionColumn):
            P = self.normalised_P
        return summaries.compute_expectation(self.tabulate(g), P, digits)

    def to_datatree(
        self, draw_count: int | None = None, seed: int | None = None
    ) -> xarray.DataTree:
        """Return draws resampled by P, as the group `posterior` of a DataTree for ArviZ.

        The draws follow P, whatever the group's name; for Bayes' rule, use `posterior()` first.
        It needs the extra `symarc[arviz]`.

        Args:
            draw_count: The number of draws, with replacement. By default, n.
            seed: The seed of the random generator.

        >>> state = State.from_draws({"mu": [1, 3]}, f=[0, 900]).posterior()
        >>> state.to_datatree(3, seed=0)["posterior"]["mu"].values
        array([[1., 1., 1.]])
        """
        count = self.n if draw_count is None else validate_integer(draw_count, "draw_count", 1)
        if count > limits.POINTS:
            raise InputError(f"draw_count={count:,} is past the limit of {limits.POINTS:,}")
        seed = None if seed is None else validate_integer(seed, "seed", 0)
        return datasets.resample_draws(self.point_set, self.normalised_P.floats, count, seed)

    def normalised(self) -> State:
        """Return the state with P divided by its exact sum.

        >>> State([2, 1], ["0.333", "0.666"]).normalised()
        State([2, 1], ['1/3', '2/3'])
        """
        return self.with_columns(self.f_column, self.normalised_P)

    def refined(self, rule: str | None = None) -> State:
        """Return the same model with twice the points on each axis, by the grid's rule or `rule`.

        >>> State.on_grid("theta", over=(0, 2), points=1).refined("midpoint")
        State([0.5, 1.5], [0.5, 0.5])
        """
        coarse = self.require_grid("refined()")
        grid = Grid(coarse.over, [2 * count for count in coarse.shape], rule or coarse.rule)
        if "gauss" in {coarse.rule} ^ {grid.rule}:
            raise InputError("a Gauss rule has other weights; make a new state with State.on_grid")
        f, P = (model.transfer_to_grid(column, grid) for column in (self.f_column, self.P_column))
        return State(f, P, grid)

    def __replace__(
        self,
        *,
        f: PointFunction | EllipsisType = ...,
        P: PointFunction | EllipsisType | None = ...,
    ) -> State:
        """Implement `copy.replace`: change `f` or `P`, and keep the rest exact.

        Each is an array, a function of theta, or a formula in theta and the current f and P.
        `P=None` is uniform.

        >>> import copy
        >>> copy.replace(State([2, 1, 0]), f=[0, 1, "1/2"])
        State([0, 1, '0.5'], ['1/3', '1/3', '1/3'])
        """
        current = {"f": self.f_column, "P": self.P_column}
        loss, masses = self.f_column, None if P is None else self.P_column
        if f is not ...:
            f = align_rows(f, self.labels, "f", "the state")
            loss = model.tabulate_loss(f, self.point_set, self.n, current)
        if P is not ... and P is not None:
            P = align_rows(P, self.labels, "P", "the state")
            masses = tabulate(P, "P", self.point_set, self.n, current)
            masses.require_defined()
        state = self.with_columns(loss, masses)
        if loss is self.f_column or "f" in getattr(loss, "inputs", ()):
            state.f_digits = self.f_digits
        if f is ... and P is ...:
            state.cut_off = self.cut_off
        return state

    # The next three are for use within the package.

    def tabulate(self, g: PointFunction) -> Column:
        """Return `g`, as in `expect`, at every point."""
        g = align_rows(g, self.labels, "g", "the state")
        return tabulate(g, "g", self.point_set, self.n, {"f": self.f_column})

    def require_grid(self, operation: str) -> Grid:
        if not isinstance(self.point_set, Grid):
            raise InputError(f"{operation} needs a grid; make the state with State.on_grid")
        return self.point_set

    def with_columns(self, f: VectorLike | Column, P: VectorLike | Column | None) -> State:
        """Return a state with the same points and labels."""
        state = State(f, P, self.point_set)
        state.labels = self.labels
        return state

    def __len__(self) -> int:
        return self.n

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, State):
            return NotImplemented
        return are_equal(self.f_column, other.f_column) and are_equal(self.P_column, other.P_column)

    def __hash__(self) -> int:
        return hash(self.n)

    def __repr__(self) -> str:
        grid = self.point_set
        if isinstance(grid, Grid) and self.n > _MAX_REPR_GRID_POINTS:
            axes = (f"{name} from {low} to {high}" for name, (low, high) in grid.over.items())
            return f"<State on {self.n:,} points: {', '.join(axes)}, {grid.rule} rule>"
        if self.n > _MAX_REPR_POINTS:
            return f"<State on {self.n:,} points>"
        return f"State({[*map(_to_literal, self.f)]}, {[*map(_to_literal, self.P)]})"


def _make_uniform_masses(f: Column) -> Column:
    """Return masses that print as fractions if `f` does, and otherwise as floats."""
    is_exact = isinstance(f, ArrayColumn) and len(f) < LAZY_ENTRY_COUNT and not f.array.holds_floats
    return NormalisedColumn(to_column([sp.S.One] * len(f) if is_exact else np.ones(len(f)), "P"))


def _to_literal(value: NumberLike) -> int | float | str:
    if isinstance(value, Digits):
        return str(value)
    if isinstance(value, sp.Expr):
        return int(value) if value.is_Integer and abs(value) < 10**30 else format_exact(value)
    return float(value)


def validate_state(state: object) -> State:
    return validate_instance(state, State, "State(f, P)")
