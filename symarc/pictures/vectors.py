"""Figure 5: the field of the minimum free energy on three points."""

from fractions import Fraction

import numpy as np
from matplotlib.figure import Figure
from mpl_toolkits.mplot3d import Axes3D
from numpy.typing import ArrayLike

from symarc.states.state import State
from symarc.theory.free_energy import minimum_free_energy

_DIVISIONS = 8


def draw_three_point_field(figure: Figure) -> None:
    H = minimum_free_energy()
    simplex = [
        [Fraction(k, _DIVISIONS) for k in (i, j, _DIVISIONS - i - j)]
        for i in range(_DIVISIONS + 1)
        for j in range(_DIVISIONS + 1 - i)
    ]
    left, right = figure.subplots(1, 2, subplot_kw={"projection": "3d"})
    in_f = [H.field(State(f))[0] for f in simplex]
    in_P = [H.field(State([2, 1, "1/2"], P))[1] for P in simplex]
    _draw_arrows(left, "f", simplex, in_f, 0.12, "(a) −∂₂H at P = (1/3, 1/3, 1/3)")
    _draw_arrows(right, "P", simplex, in_P, 0.4, "(b) ∂₁H at f = (2, 1, 0.5)")
    left.view_init(elev=20, azim=-12)
    right.view_init(elev=25, azim=35)


def _draw_arrows(
    axes: Axes3D,
    name: str,
    points: list[list[Fraction]],
    arrows: ArrayLike,
    scale: float,
    title: str,
) -> None:
    origins = np.array(points, dtype=float).T
    axes.plot_trisurf(*np.eye(3), color="0.8", alpha=0.3, shade=False, edgecolor="0.4")
    axes.scatter(*origins, s=4, color="0.2", depthshade=False)
    axes.quiver(*origins, *np.array(arrows).T, length=scale, arrow_length_ratio=0.3, linewidth=1.1)
    axes.set(xlabel=f"{name}(1)", ylabel=f"{name}(2)", zlabel=f"{name}(3)")
    ticks = [0, 0.5, 1]
    axes.set(title=f"{title}, × {scale}", xticks=ticks, yticks=ticks, zticks=ticks)
    axes.zaxis.labelpad = 8
    axes.set_box_aspect((1, 1, 1), zoom=0.92)
