"""The plots of one run: f, P and the energy error, or one quantity through time."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import matplotlib as mpl
import mpmath
import numpy as np
import sympy as sp
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator
from mpmath import libmp

from symarc.aliases import FormulaLike, Result
from symarc.errors import InputError, format_truncated
from symarc.states.datasets import list_entry_names
from symarc.states.grid import Grid, ScatteredPoints
from symarc.states.quantities import evaluate_quantity
from symarc.states.run import Run
from symarc.symbolic.exact import to_exact_number

MAX_CURVES = 10  # with more points, each curve is a time and no longer a point
_MAX_PROFILES = 6
_MAX_MARKERS = 4_000
_MIN_CURVE_SAMPLES, _MAX_CURVE_SAMPLES = 60, 2_000  # in a curve
_MAX_RESAMPLED_VALUES = 2_000_000
_MIN_VISIBLE_SPREAD = 1 / 3  # of f across the points, as a share of its whole range
_MAX_LINEAR_GROWTH = 100  # of that spread, past which its axis is logarithmic
_FLOAT_DIGITS = 12  # that a float64 run typically has
_LEVELS = (0.05, 0.5, 0.95)
_MAX_MAGNITUDE = 1e290  # Matplotlib needs a margin below the largest float

type AxesOption = Axes | Sequence[Axes] | None
type RawMpf = tuple[int, int, int, int]  # sign, mantissa, exponent, bit count


class RunFigure(Figure):
    def _repr_mimebundle_(self, **_: object) -> dict[str, object]:
        # A notebook shows a cell's value, and then pyplot's open figures: once is enough.
        if "inline" in mpl.get_backend():
            plt.close(self)
        return {}


def plot_run(run: Run, measured: Run, output_times: np.ndarray, ax: AxesOption) -> Figure:
    """Plot f and P of `run`, and the energy of `measured`, which may have fewer digits.

    Up to 10 points, each is a curve over time. With more, each of up to 6 times is a curve:
    over θ if that is one number, and else over the first f. A plane's grid is drawn as maps.
    """
    figure, (f_axes, P_axes, energy_axes) = _get_axes(ax, 3)
    point_set = run.start.point_set
    if run.start.n <= MAX_CURVES:
        _plot_time_series(run, output_times, f_axes, P_axes)
    elif isinstance(point_set, Grid) and len(point_set.shape) == 2 and min(point_set.shape) > 1:
        _plot_contours(run, point_set, f_axes, P_axes)
    else:
        _plot_profiles(run, f_axes, P_axes)
    if run.formula.declarations.has_time:
        _plot_curves(energy_axes, measured, measured.energy[:, None], "H(t)", output_times)
    else:
        _plot_energy_error(measured, energy_axes)
    return figure


def plot_quantity(
    run: Run, quantity: FormulaLike, output_times: np.ndarray, ax: AxesOption
) -> Figure:
    """Plot the marginal of the parameter that `quantity` names, or else a scalar formula."""
    point_set, label = run.start.point_set, str(quantity).replace("$", r"\$")
    layouts = point_set.layouts if isinstance(point_set, ScatteredPoints) else {}
    names = list_entry_names(label, layout := layouts.get(label, {}))
    if point_set is None or not point_set.coordinates.keys() >= {*names}:
        values = evaluate_quantity(run, quantity)
        figure, (axes,) = _get_axes(ax, 1)
        _plot_curves(axes, run, values[:, None], label, output_times)
        return figure
    masses, t = [run.state(k).normalised_P.floats for k in range(len(run))], _to_floats(run.t)
    figure, (axes,) = _get_axes(ax, 1)
    for name, labels in zip(names, product(*layout.values()), strict=True):
        values = point_set.coordinates[name].floats
        low, median, high = np.transpose(
            [np.quantile(values, _LEVELS, weights=row, method="inverted_cdf") for row in masses]
        )
        entry = ", ".join(map(str, labels)).replace("$", r"\$")
        (line,) = axes.plot(t, median, label=f"{label}[{entry}]" if layout else label)
        axes.fill_between(t, low, high, color=line.get_color(), alpha=0.25 / len(names), lw=0)
    axes.set(xlabel="t", ylabel=label)
    axes.set_title("median and 90% interval under P(t)", fontsize="medium")
    if 1 < len(names) <= MAX_CURVES:
        axes.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def list_extra_times(run: Run) -> list[sp.Expr]:
    """Return the times at which a curve needs dense output."""
    t, count = _to_floats(run.t), min(max(_MIN_CURVE_SAMPLES, 6 * run.steps), _MAX_CURVE_SAMPLES)
    count = min(count, _MAX_RESAMPLED_VALUES // run.start.n)
    if len(t) >= count or t[-1] == t[0] or run.step is not None:
        return []
    return [*map(to_exact_number, np.setdiff1d(np.linspace(t[0], t[-1], count), t))]


def loses_f_differences(run: Run) -> bool:
    """Return whether f has grown so large that its digits are too few to draw its differences."""
    if not _subtract_minimum(run.start.f_column.floats[None]).any():
        return False
    ends = run.f[[0, -1]]
    sizes = [max(_compute_log10(_to_raw_mpf(x)) for x in (row.min(), row.max())) for row in ends]
    spread = _compute_log10(_to_raw_mpf(_subtract_minimum(ends).max(axis=1).min()))
    return max(sizes) > max(spread, 0) + (run.digits or _FLOAT_DIGITS) - 3


def _get_axes(ax: AxesOption, count: int) -> tuple[Figure, list[Axes]]:
    """A new figure is one that pyplot manages, so that `plt.show()` shows it."""
    if ax is None:
        size = (11, 3.4) if count > 1 else (6, 3.6)
        figure = plt.figure(figsize=size, layout="constrained", FigureClass=RunFigure)
        return figure, [*figure.subplots(1, count, squeeze=False).flat]
    axes = [*np.ravel(np.array(ax, dtype=object))]
    if len(axes) != count or not all(isinstance(each, Axes) for each in axes):
        raise InputError(
            f"ax must be {count} Matplotlib Axes, got {format_truncated(ax)}",
            "give one for a quantity, and three without one",
        )
    return axes[0].get_figure(root=True), axes


def make_time_colours(count: int) -> np.ndarray:
    """Return `count` colours, from dark to light with increasing time."""
    return mpl.colormaps["viridis"](np.linspace(0, 0.85, count))


def _plot_curves(
    axes: Axes, run: Run, rows: np.ndarray, name: str, output_times: np.ndarray
) -> None:
    t, is_sparse = _to_floats(run.t), len(output_times) < _MIN_CURVE_SAMPLES
    marker_indices = list(np.flatnonzero(np.isin(t, _to_floats(output_times)))) if is_sparse else []
    line = "o:" if is_sparse and run.step is not None else "o-"  # a scheme has no path between
    values, label = _to_plot_scale(rows, name)
    for i, curve in enumerate(values.T):
        point_label = f"point {i}" if values.shape[1] > 1 else name
        axes.plot(t, curve, line, ms=3.5, markevery=marker_indices, label=point_label)
    axes.set(xlabel="t", ylabel=label)


def _plot_time_series(run: Run, output_times: np.ndarray, f_axes: Axes, P_axes: Axes) -> None:
    _plot_curves(f_axes, run, *_select_f_rows(run.f), output_times)
    _set_f_scale(f_axes, run.f)
    _plot_curves(P_axes, run, run.P, "P", output_times)
    if run.start.n > 1:
        f_axes.legend(fontsize="small", ncols=1 + run.start.n // 6)


def _select_f_rows(rows: np.ndarray) -> tuple[np.ndarray, str]:
    """Return f at some times with its label; without its minimum, if that hides the rest."""
    differences = _subtract_minimum(rows)
    extent = _subtract_minimum(np.array([[rows.min(), rows.max()]])).max()
    spread, extent = (_compute_log10(_to_raw_mpf(x)) for x in (differences.max(), extent))
    is_hidden = -np.inf < spread < extent + np.log10(_MIN_VISIBLE_SPREAD)
    return (differences, "f − min f") if is_hidden or _find_linear_range(rows) else (rows, "f")


def _find_linear_range(rows: np.ndarray) -> float | None:
    """Return a typical difference of f at the first time, if later ones are far larger."""
    differences = _to_floats(_subtract_minimum(rows))
    first, largest = differences[0], differences.max()
    if not (first.any() and _MAX_LINEAR_GROWTH * first.max() < largest < _MAX_MAGNITUDE):
        return None
    return float(np.quantile(first[first > 0], 0.25))


def _set_f_scale(axes: Axes, rows: np.ndarray) -> None:
    if linear_range := _find_linear_range(rows):
        axes.set_yscale("asinh", linear_width=linear_range)
        axes.yaxis.set_minor_locator(NullLocator())


def _subtract_minimum(rows: np.ndarray) -> np.ndarray:
    minima = rows.min(axis=1, keepdims=True)
    if rows.dtype != object:
        return rows - minima
    return np.frompyfunc(partial(mpmath.fsub, prec=53), 2, 1)(rows, minima)


def _plot_contours(run: Run, grid: Grid, f_axes: Axes, P_axes: Axes) -> None:
    x, y = grid.floats.T.reshape(2, *grid.shape)
    ends, times = (run.state(0), run.state(-1)), _to_floats(run.t)
    densities = np.array([state.density for state in ends])
    panels = (f_axes, *_select_f_rows(run.f[[0, -1]])), (P_axes, densities, "density of P")
    for axes, rows, name in panels:
        values, label = _to_plot_scale(rows, name)
        first, last = values.reshape(2, *grid.shape)
        axes.figure.colorbar(axes.contourf(x, y, last, levels=12), ax=axes, label=label)
        axes.contour(x, y, first, levels=4, colors="white", linewidths=0.6)
        axes.set(xlabel=grid.names[0], ylabel=grid.names[1])
        axes.set_title(f"t = {times[-1]:.4g}; lines: t = {times[0]:.4g}", fontsize="medium")


def _plot_profiles(run: Run, f_axes: Axes, P_axes: Axes) -> None:
    start = run.start
    time_indices = np.unique(np.linspace(0, len(run.t) - 1, _MAX_PROFILES).round().astype(int))
    is_1d = start.theta is not None and start.theta.size == start.n
    is_grid = is_1d and isinstance(start.point_set, Grid)
    x = start.point_set.floats.ravel() if is_1d and start.point_set else start.f_column.floats
    points = np.argsort(x, kind="stable")
    if not is_grid and start.n > _MAX_MARKERS:
        points = points[np.linspace(0, start.n - 1, _MAX_MARKERS).astype(int)]
    line_format = "-" if is_grid else "."
    P = [run.state(k).density if is_grid else run.P[k] for k in time_indices]
    panels = (
        (f_axes, *_select_f_rows(run.f[time_indices])),
        (P_axes, np.array(P), "density of P" if is_grid else "P"),
    )
    for axes, rows, name in panels:
        values, label = _to_plot_scale(rows[:, points], name)
        for k, row, colour in zip(
            time_indices, values, make_time_colours(len(time_indices)), strict=True
        ):
            axes.plot(
                x[points], row, line_format, ms=3, color=colour, label=f"t = {float(run.t[k]):.4g}"
            )
        axes.set(xlabel="θ" if is_1d else "f at t = 0", ylabel=label)
    _set_f_scale(f_axes, run.f[time_indices])
    f_axes.legend(fontsize="small", markerscale=3)


def _plot_energy_error(run: Run, axes: Axes) -> None:
    """Plot the error's logarithm, since the errors of a run of 1,000 digits underflow float64."""
    first, *later = map(_to_raw_mpf, run.energy)
    exponents = np.array([_compute_log10(libmp.mpf_sub(energy, first, 53)) for energy in later])
    t, has_changed = _to_floats(run.t)[1:], np.isfinite(exponents)
    axes.set(xlabel="t", ylabel=f"|H(t) − H({float(run.t[0]):.4g})|")
    if has_changed.any():
        axes.plot(
            t[has_changed],
            exponents[has_changed],
            "o-",
            color="C3",
            ms=3.5 if len(t) < _MIN_CURVE_SAMPLES else 0,
        )
        axes.set_ylim(
            np.floor(exponents[has_changed].min() - 0.1),
            np.ceil(exponents[has_changed].max() + 0.1),
        )
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda power, _: f"$10^{{{power:.0f}}}$"))
        axes.update_datalim(
            [(float(run.t[0]), exponents[has_changed][0]), (t[-1], exponents[has_changed][0])]
        )
        axes.autoscale_view(scaley=False)
    else:
        note = f"no change in {run.digits or 16} digits" if later else "the run has one time"
        axes.text(0.5, 0.5, note, ha="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])


def _to_plot_scale(values: np.ndarray, name: str) -> tuple[np.ndarray, str]:
    """Return `values` as floats with an axis label; as signed logarithms if they would overflow."""
    floats = _to_floats(values)
    if np.abs(floats).max() < _MAX_MAGNITUDE:
        return floats, name
    sizes = np.frompyfunc(lambda value: _compute_log10(_to_raw_mpf(value)), 1, 1)(values).astype(
        float
    )
    sizes = np.where(sizes > 20, sizes, np.log10(1 + np.abs(floats)))
    return np.sign(floats) * sizes, f"± log₁₀(1 + |{name}|)"


def _to_floats(values: np.ndarray | Sequence[sp.Expr]) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.asarray(values).astype(float)


def _to_raw_mpf(value: Result) -> RawMpf:
    """Return mpmath's raw tuple, whose functions do not read the caller's precision."""
    return getattr(value, "_mpf_", None) or libmp.from_float(float(value))


def _compute_log10(raw: RawMpf) -> float:
    return libmp.to_float(libmp.mpf_log(libmp.mpf_abs(raw), 53)) / np.log(10)
