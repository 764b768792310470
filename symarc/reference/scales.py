"""The size against which an entry's error is measured next to a sign change."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from symarc.errors import FlowError, InputError
from symarc.flow.trajectory import Trajectory
from symarc.hamiltonian import Hamiltonian
from symarc.states.state import State
from symarc.symbolic.exact import to_float

_MAX_HALVINGS = 40
_LINEARITY_TOLERANCE = 0.25


class LocalScales:
    """How far each entry of a flow has just moved, along a nearly straight segment of its path.

    The segment is the longest [t - t/2ᵏ, t] whose chord has the entry's slope at t to within 25%.
    That motion exceeds the entry's size only next to a zero of the entry. It does not for
    exponential growth or decay at any rate, and it depends on no later time.
    """

    def __init__(self, reference: Trajectory) -> None:
        self._reference = reference
        self._hamiltonian = Hamiltonian.of(reference.formula)

    def compute_scales(self, name: str, index: int) -> np.ndarray:
        """Return the scales of "f" or "P" at the reference's time `index`; 0 where none applies."""
        reference = self._reference
        time, scales = to_float(reference.times[index]), np.zeros(reference.start.n)
        keeps_sign = name == "P" and reference.formula.declarations.P != "real"
        if time == 0 or keeps_sign or reference.step is not None:
            return scales
        # Out of the range of float64 the scales stay 0, which is the stricter rule.
        with suppress(InputError, FlowError):
            state = reference.state(index)
            values = _get_floats(state, name)
            slopes = self._hamiltonian.field(state)["fP".index(name)]
            is_pending = np.ones(len(scales), bool)
            for duration in time * 0.5 ** np.arange(_MAX_HALVINGS):
                tangents = duration * slopes
                is_pending &= abs(tangents) > abs(values)
                if not is_pending.any() or self._float_run is None:
                    break
                chords = values - _get_floats(self._float_run.at(time - duration), name)
                is_linear = abs(chords - tangents) < _LINEARITY_TOLERANCE * abs(tangents)
                np.copyto(scales, abs(chords), where=is_pending & is_linear)
                is_pending &= ~is_linear
        return scales

    @cached_property
    def _float_run(self) -> Trajectory | None:
        reference = self._reference
        ends = sorted({reference.times[0], reference.times[-1]}, key=to_float)
        try:
            return self._hamiltonian.flow(
                reference.start, ends, max_steps=reference.max_steps, progress=False
            )
        except FlowError as error:
            return error.trajectory
        except InputError:
            return None


def _get_floats(state: State, name: str) -> np.ndarray:
    return (state.f_column if name == "f" else state.P_column).floats
