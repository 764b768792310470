"""Grading f modulo a constant at each time."""

from dataclasses import replace

import numpy as np
import sympy as sp

from symarc.flow.trajectory import Trajectory
from symarc.reference.outputs import Output
from symarc.states.formula_column import FormulaColumn
from symarc.states.state import State
from symarc.symbolic.operators import f


def align_output(output: Output, reference: Trajectory) -> Output:
    """Add to f, at each time, the constant that makes it exact at the reference's minimum."""
    indices = {time: index for index, time in enumerate(reference.times)}
    pairs = zip(output.times, output.states, strict=True)
    return replace(output, states=[_align_state(x, reference.state(indices[t])) for t, x in pairs])


def _align_state(state: State, exact: State) -> State:
    if state.n != exact.n:  # grading reports it
        return state
    anchor = np.array([exact.f_column.floats.argmin()])
    (shift,) = exact.f_column.get_exact_at(anchor) - state.f_column.get_exact_at(anchor)
    shifted = FormulaColumn(sp.Add(f, shift), {"f": state.f_column}, state.n, "f")
    return state.with_columns(shifted, state.P_column)


def adjust_sizes(sizes: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """Return what errors of f are measured against, given the `sizes` without the constant.

    A solver that stores f - min f rounds at that size. And no size is above max f - min f, or a
    large constant would hide wrong differences.
    """
    heights = exact - min(exact)
    spread = max(heights)
    sizes = np.where(sizes > heights, sizes, heights)
    return np.where((sizes > spread) & (spread > 0), spread, sizes)
