"""Figures 6 and 7: the paper's Euler scheme on a grid, beside the true flow."""

from fractions import Fraction
from typing import TypedDict

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from symarc.plot import make_time_colours
from symarc.states.state import State
from symarc.theory.free_energy import minimum_free_energy

_SAMPLES_PER_UNIT = 50  # times at which the errors are measured, in each unit of time


class _LineStyle(TypedDict):
    color: str
    linewidth: float
    linestyle: tuple[int, tuple[int, int]]


_EXACT_STYLE: _LineStyle = {"color": "black", "linewidth": 0.8, "linestyle": (0, (4, 3))}


def draw_location_model(loss: str, figure: Figure) -> None:
    H = minimum_free_energy()
    start = State.on_grid(loss, "exp(-theta**2/2)", over=(-10, 10), points=2_000, truncate=True)
    times = [Fraction(k, _SAMPLES_PER_UNIT) for k in range(3 * _SAMPLES_PER_UNIT + 1)]
    exact_run, euler = H.flow(start, times), H.euler(start, times, step="0.001")
    (f_axes, density_axes), (difference_axes, error_axes) = figure.subplots(
        2, 2, height_ratios=(3, 2)
    )
    theta = start.theta
    for t, colour in enumerate(make_time_colours(4)):
        exact, approximate = (
            exact_run.state(t * _SAMPLES_PER_UNIT),
            euler.state(t * _SAMPLES_PER_UNIT),
        )
        f_axes.plot(theta, approximate.f, color=colour, linewidth=2.2, label=f"t = {t}")
        density_axes.plot(theta, approximate.density, color=colour, linewidth=2.2)
        f_axes.plot(theta, exact.f, **_EXACT_STYLE)
        density_axes.plot(theta, exact.density, **_EXACT_STYLE)
        difference_axes.plot(theta, approximate.density - exact.density, color=colour)
    f_axes.set(title="Negative log-likelihood $f_t$", xlabel="θ")
    density_axes.set(title="Density $p_t$", xlabel="θ")
    difference_axes.set(title="Density: Euler minus true", xlabel="θ")
    f_axes.legend()
    styles = [Line2D([], [], color="0.5", linewidth=2.2), Line2D([], [], **_EXACT_STYLE)]
    density_axes.legend(styles, ["Euler, step 0.001", "true flow"], loc="upper left")

    drift = np.abs(euler.energy - exact_run.energy[0])
    P_error = np.abs(euler.P - exact_run.P).sum(axis=1)
    error_axes.plot(exact_run.t, drift, color="C3", label=f"H: {drift[-1]:.2g} at t = 3")
    error_axes.plot(exact_run.t, P_error, color="C0", label=f"P in L¹: {P_error[-1]:.2g} at t = 3")
    error_axes.set(title="Errors of the Euler scheme", xlabel="t")
    error_axes.legend()
