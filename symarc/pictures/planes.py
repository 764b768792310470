"""Figures 2 and 4: systems with one point, whose phase space is a plane."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from symarc.hamiltonian import Hamiltonian
from symarc.numeric.arithmetics.floats import Floats
from symarc.numeric.evaluator import Evaluator
from symarc.states.state import State
from symarc.theory.free_energy import minimum_free_energy

_GRAVITY = 9.80665


def draw_pendulum(figure: Figure) -> None:
    H = Hamiltonian("Total(P**2/2 - g**2*cos(f))", P="real", g=_GRAVITY)
    reversed_H = Hamiltonian(-H.expr, P="real")
    energy_axes, flow_axes = figure.subplots(1, 2, sharex=True, sharey=True)
    _draw_contours(energy_axes, H, (-np.pi, np.pi), (-30, 30), "H(x, z)")
    for angle in 0.5, 1, 1.5, 2, 2.5, 3:
        _draw_orbit(flow_axes, reversed_H, State([angle], [0]), 1.7, (0.04 + angle**2 / 50,))
    for momentum in 6, 13, 20, -6, -13, -20:
        _draw_orbit(
            flow_axes, reversed_H, State([np.copysign(np.pi, -momentum)], [momentum]), 0.7, (0.15,)
        )
    energy_axes.set(title="The Hamiltonian", xlabel="angle x", ylabel="momentum z")
    flow_axes.set(title="Its flows", xlabel="angle x", xlim=(-np.pi, np.pi), ylim=(-30, 30))
    flow_axes.set_xticks(np.pi * np.arange(-1, 1.5, 0.5), ["−π", "−π/2", "0", "π/2", "π"])


def draw_one_point_flows(figure: Figure) -> None:
    H = Hamiltonian(minimum_free_energy().expr, P="positive")
    axes = figure.subplots()
    _draw_contours(axes, H, (0.001, 4), (0.05, 3), "H(f, P)")
    starts = [(0, P) for P in (0.1, 0.25, 0.5, 1.5, 2, 2.5, 3)] + [(0.5, 3), (1.2, 3), (2.2, 3)]
    for f, P in [*starts, (1.5, 0.1)]:
        _draw_orbit(axes, H, State([f], [P]), 2.5, (0.2, 0.8))
    _draw_orbit(axes, H, State([0], [1]), 2.5, (0.6, 1.3), "C3")
    axes.legend(axes.lines[-1:], ["P = 1, a probability"], loc="upper right")
    axes.set(xlabel="f", ylabel="P", xlim=(0, 4), ylim=(0.05, 3))


def _draw_contours(
    axes: Axes,
    H: Hamiltonian,
    f_limits: tuple[float, float],
    P_limits: tuple[float, float],
    label: str,
) -> None:
    f, P = np.meshgrid(np.linspace(*f_limits, 200), np.linspace(*P_limits, 200))
    evaluator = Evaluator([H.formula.normal], H.formula.vectors)
    (energy,) = evaluator.run(Floats(1), {"f": f[..., None], "P": P[..., None]})
    filled = axes.contourf(f, P, energy[..., 0], levels=20, cmap="YlOrBr", alpha=0.75)
    axes.figure.colorbar(filled, ax=axes, label=label)


def _draw_orbit(
    axes: Axes,
    H: Hamiltonian,
    start: State,
    t: float,
    arrow_times: tuple[float, ...],
    colour: str = "C0",
) -> None:
    """Draw the flow up to time `t`, with an arrowhead at each of `arrow_times`."""
    times = np.linspace(0, t, 200)
    run = H.flow(start, times)
    path = np.column_stack([run.f, run.P])
    axes.plot(*path.T, color=colour, linewidth=1.3)
    arrow_style = {
        "arrowstyle": "-|>",
        "color": colour,
        "shrinkA": 0,
        "shrinkB": 0,
        "mutation_scale": 13,
    }
    for k in np.searchsorted(times, arrow_times):
        axes.annotate("", tuple(path[k + 1]), tuple(path[k]), arrowprops=arrow_style)
