"""Recomputing a saved run, to check its stated accuracy."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from flint import arb

from symarc import limits
from symarc.flow.repeat import repeat_query
from symarc.flow.trajectory import Trajectory
from symarc.io.files import PathLike
from symarc.numeric.digits import Digits, to_accuracy_bits
from symarc.precision import precision
from symarc.reference.grades import FLOAT_REFERENCE_DIGITS, Grader
from symarc.reference.outputs import read_outputs
from symarc.reference.selection import MAX_MULTIPRECISION_POINTS
from symarc.settings import use_numpy_defaults

_FLOAT_SENSITIVITY_FLOOR = 1e-3  # of the largest entry; a smaller one may be changing sign
_to_balls = np.frompyfunc(lambda x: x.to_ball() if isinstance(x, Digits) else arb(x), 1, 1)


@dataclass(frozen=True, repr=False)
class Confirmation:
    """The result of `confirm`: true if every saved value, energy, radius and event is confirmed.

    Attributes:
        faults: A message for each claim that the recomputed run contradicts.
        claimed: The number of digits that the saved run claims.
        recomputed: The new run.
    """

    faults: tuple[str, ...]
    claimed: int
    recomputed: Trajectory

    def __bool__(self) -> bool:
        return not self.faults

    def __repr__(self) -> str:
        recomputed = self.recomputed
        precision_text = (
            "in float64" if recomputed.digits is None else f"to {recomputed.digits} digits"
        )
        if self.faults:
            return "\n  ".join([f"not confirmed by a new run {precision_text}:", *self.faults])
        if recomputed.digits is None:  # this shows only that the run is reproducible
            return f"confirmed by a new run in float64: the two agree to {self.claimed} digits"
        claim = f"every value has {self.claimed} correct digits"
        radii = ", and lies within its radius" if recomputed.certified else ""
        return f"confirmed by a new run {precision_text}: {claim}{radii}"


@use_numpy_defaults
def confirm(run: Trajectory | PathLike) -> Confirmation:
    """Recompute `run`, a Trajectory or its file, by its own method and with 10 more digits.

    >>> from symarc import State, minimum_free_energy
    >>> confirm(minimum_free_energy().flow(State([2, 1, "1/2"]), 1, digits=30))
    confirmed by a new run to 40 digits: every value has 30 correct digits
    """
    saved = run if isinstance(run, Trajectory) else Trajectory.load(run)
    claimed = saved.digits or FLOAT_REFERENCE_DIGITS
    in_floats = saved.digits is None and saved.start.n > MAX_MULTIPRECISION_POINTS
    digits = None if in_floats else min(claimed + 10, limits.FLOW_DIGITS)
    recomputed = repeat_query(saved, digits)
    if (saved.event_occurred, len(saved)) != (recomputed.event_occurred, len(recomputed)):
        outcome = "occurs at" if recomputed.event_occurred else "has not occurred by"
        fault = f"the event {outcome} t = {float(recomputed.t[-1]):g}, unlike in the saved run"
        return Confirmation((fault,), claimed, recomputed)
    # The states at the event are compared with each other, although their times differ slightly.
    grade = Grader(replace(recomputed, times=saved.times)).grade_output(read_outputs(saved)[0])
    required_digits = claimed - (
        0.31 if in_floats else 0
    )  # two float runs may have errors of opposite signs
    faults = [
        f"{name} has {digit_count:.1f} correct digits at t = {t:g}, and claims {claimed}"
        for name, row in (("f", grade.f_digits), ("P", grade.P_digits))
        for t, digit_count in zip(grade.t, row, strict=True)
        if digit_count < required_digits
    ]
    with precision(2 * to_accuracy_bits(claimed + 10)):
        energies = _to_balls(recomputed.energy)
        is_wrong = (
            abs(_to_balls(saved.energy) - energies) > abs(energies) * arb(10) ** -required_digits
        )
        faults += [f"the energy is wrong at t = {grade.t[k]:g}" for k in np.flatnonzero(is_wrong)]
        faults += _list_query_faults(saved, recomputed, arb(10) ** -required_digits)
        names = ["f", "P", *["f_sensitivity", "P_sensitivity"] * bool(saved.query.wrt)]
        for name in names if saved.certified else ():
            errors = abs(_to_balls(getattr(saved, name)) - _to_balls(getattr(recomputed, name)))
            radii = sum(_to_balls(getattr(each, f"{name}_radius")) for each in (saved, recomputed))
            for k in np.flatnonzero((errors > radii).reshape(len(saved), -1).any(axis=1)):
                faults.append(f"{name} lies outside its radius at t = {grade.t[k]:g}")
    return Confirmation(tuple(faults), claimed, recomputed)


def _list_query_faults(saved: Trajectory, recomputed: Trajectory, tolerance: arb) -> Iterator[str]:
    """Compare the time of the event and the sensitivities, inside `precision`."""
    comparisons = [
        (name, float(t), actual, expected)
        for name in ["f_sensitivity", "P_sensitivity"] * bool(saved.query.wrt)
        for t, actual, expected in zip(
            saved.t, getattr(saved, name), getattr(recomputed, name), strict=True
        )
    ]
    if saved.event_occurred:
        end = float(saved.t[-1])
        comparisons.append(("the time of the event", end, saved.t[-1], recomputed.t[-1]))
        if saved.query.wrt:
            pair = saved.event_time_sensitivity, recomputed.event_time_sensitivity
            comparisons.append(("event_time_sensitivity", end, *pair))
    for name, t, *values in comparisons:
        actual, expected = (_to_balls(np.ravel(np.array(x, dtype=object))) for x in values)
        floor = np.where(actual == 0, 1, 0 if saved.digits else _FLOAT_SENSITIVITY_FLOOR)
        sizes = abs(expected) + floor * abs(expected).max()
        if (abs(actual - expected) > sizes * tolerance).any():
            yield f"{name} is wrong at t = {t:g}"
