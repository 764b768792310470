"""The errors of one output against the exact flow, time by time."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp
from flint import arb

from symarc.errors import InputError
from symarc.flow.trajectory import Trajectory
from symarc.numeric.columns import Column
from symarc.numeric.digits import Digits, to_accuracy_bits
from symarc.numeric.evaluator import get_evaluator
from symarc.precision import precision
from symarc.reference.alignment import adjust_sizes
from symarc.reference.outputs import Output
from symarc.reference.scales import LocalScales
from symarc.states.domain_checks import validate_inputs
from symarc.states.state import State
from symarc.symbolic.exact import to_float
from symarc.symbolic.formula import Formula
from symarc.symbolic.labels import require_equal_labels
from symarc.theory.enclosure import function_norm, measure_norm

FLOAT_REFERENCE_DIGITS = 9


@dataclass(frozen=True)
class Grade:
    """At each time `t`: the correct digits of the worst entry of f and of P, the distance (16)
    from the flow, and the errors of H and of the mass. Those under 1e-300 are mpf, not floats.
    `resolution` is how much of a distance may be the reference's own error. `missing_times` are
    the required times that the output lacks.
    """

    name: str
    step: float | None
    t: list[float]
    f_digits: list[float]
    P_digits: list[float]
    distance: list[float | Digits]
    energy_drift: list[float | Digits]  # NaN where H is not defined
    mass_drift: list[float | Digits]
    resolution: list[float | Digits]
    missing_times: list[float]

    @property
    def is_complete(self) -> bool:
        """Whether the output has every required time, and at least one other than 0."""
        return not self.missing_times and any(self.t)

    @property
    def digits(self) -> float:
        """The minimum over all times and entries, or 0 if the output is incomplete."""
        return min(self.f_digits + self.P_digits) if self.is_complete else 0.0


class Grader:
    """Grades outputs against one reference: in balls, or in floats if that is float64."""

    def __init__(
        self, reference: Trajectory, weight: Column | None = None, up_to_constant: bool = False
    ) -> None:
        self.reference, self.weight, self.up_to_constant = reference, weight, up_to_constant
        self.is_multiprecision = reference.digits is not None
        self.bit_count = to_accuracy_bits(reference.digits or 15) + 64
        self.time_indices = {time: index for index, time in enumerate(reference.times)}
        self.columns = validate_inputs(reference.formula.initial, reference.start)
        with precision(self.bit_count), np.errstate(all="ignore"):
            self.initial_energy = self._compute_energy(reference.formula.initial, self.columns)
        self.local_scales = LocalScales(reference)

    def grade_output(
        self,
        output: Output,
        missing_times: Sequence[float] = (),
        smallest_normal: float = sys.float_info.min,
    ) -> Grade:
        """Grade `output`, whose arithmetic underflows below `smallest_normal`, at its own times."""
        rows = []
        for time, state in zip(output.times, output.states, strict=True):
            _validate_points(output, time, state, self.reference.start)
            with precision(self.bit_count), np.errstate(all="ignore"):
                rows.append(self._grade_state(state, self.time_indices[time], smallest_normal))
        metrics = ([row[k] for row in rows] for k in range(6))
        step = None if output.step is None else to_float(output.step)
        columns = [*map(to_float, output.times)], *metrics, list(missing_times)
        return Grade(output.name, step, *columns)

    def _grade_state(
        self, state: State, k: int, smallest_normal: float
    ) -> tuple[float | Digits, ...]:
        exact = self.reference.state(k)
        f, P, exact_f, exact_P = (
            self._get_entries(c)
            for c in (state.f_column, state.P_column, exact.f_column, exact.P_column)
        )
        w = 1 if self.weight is None else self._get_entries(self.weight)
        error = self.reference.points[k].error
        on_simplex = self.reference.formula.declarations.P == "simplex"
        return (
            self._count_digits("f", k, f, exact_f, smallest_normal),
            self._count_digits("P", k, P, exact_P, smallest_normal),
            _to_reported_number(function_norm(f - exact_f, w) + measure_norm(P - exact_P, w)),
            _to_reported_number(self._compute_energy_error(state, exact, k)),
            _to_reported_number(P.sum() - 1 if on_simplex else (P - exact_P).sum()),
            _to_reported_number(
                (function_norm(exact_f, w) + measure_norm(exact_P, w))
                * (error.to_ball() if isinstance(error, Digits) else error)
            ),
        )

    def _get_entries(self, column: Column) -> np.ndarray:
        return column.to_balls() if self.is_multiprecision else column.floats

    def _count_digits(
        self, name: str, index: int, values: np.ndarray, exact: np.ndarray, smallest_normal: float
    ) -> float:
        errors, sizes = abs(values - exact), abs(exact)
        # A floating-point solver is right to give 0 or a subnormal for what underflows.
        is_representable = (values == 0) | (abs(values) >= math.ulp(0))
        underflows = is_representable & (errors + sizes < 2 * smallest_normal)
        is_wrong = ~(errors == 0) & ~underflows
        is_aligned = self.up_to_constant and name == "f"
        if is_aligned:
            sizes = adjust_sizes(sizes, exact)
        max_digits = self.reference.digits or FLOAT_REFERENCE_DIGITS
        negligible_error = arb(10) ** -max_digits if self.is_multiprecision else 10.0**-max_digits
        if (errors[is_wrong] < sizes[is_wrong] * negligible_error).all():
            return float(max_digits)
        scales = self.local_scales.compute_scales(name, index)
        sizes = np.where(sizes > scales, sizes, scales)
        if is_aligned:
            sizes = adjust_sizes(sizes, exact)
        # An exact 0 has no relative error, and must be negligible next to every other entry.
        is_zero = sizes == 0
        if (is_wrong & is_zero).any():
            is_exact = (
                self.is_multiprecision or self.columns[name].signs == 0
            )  # else it may have underflowed
            sizes[is_zero & is_exact] = min(sizes[~is_zero], default=1.0)
        worst = function_norm(errors[is_wrong], sizes[is_wrong])
        digits = (
            -float(worst.upper().log()) / math.log(10)
            if self.is_multiprecision
            else -np.log10(worst)
        )
        return float(min(digits, max_digits)) if digits > 0 else 0.0

    def _compute_energy_error(self, state: State, exact: State, k: int) -> arb | float:
        formula, expected = self.reference.formula, self.initial_energy
        if formula.declarations.has_time:  # else the exact flow conserves the energy
            formula = formula.fix_time(self.reference.times[k])
            expected = self._compute_energy(formula, {"f": exact.f_column, "P": exact.P_column})
        return self._compute_energy(formula, {"f": state.f_column, "P": state.P_column}) - expected

    def _compute_energy(self, formula: Formula, columns: dict[str, Column]) -> arb | float:
        energy = get_evaluator((formula.normal,), formula.vectors, "H")
        evaluate = energy.compute_balls if self.is_multiprecision else energy.evaluate
        try:
            return evaluate(self.columns | columns, self.reference.start.n)[0]
        except InputError:
            return math.nan


def _to_reported_number(value: arb | float) -> float | Digits:
    if not isinstance(value, arb):
        return float(value)
    if not value.is_finite():
        return math.nan
    if value.contains(0):
        return 0.0
    return float(value) if 1e-300 < abs(float(value)) < 1e300 else Digits.from_ball(value, 2)


def _validate_points(output: Output, t: sp.Expr, state: State, start: State) -> None:
    location = f"{output.name} at t = {to_float(t):g}"
    if state.n != start.n:
        raise InputError(
            f"{location} has {state.n} points and the reference has {start.n}; make them equal"
        )
    require_equal_labels({"the reference": start.labels, location: state.labels})
    if state.point_set is not None and start.point_set is not None:
        expected, actual = start.point_set.floats, state.point_set.floats
        if (
            expected.shape == actual.shape
            and abs(expected - actual).max() > 1e-3 * abs(expected).max()
        ):
            raise InputError(
                f"{location} has different values of theta from the reference; use the same, in "
                f"order"
            )
