"""Grading another solver against the exact flow."""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from os import PathLike
from string.templatelib import Interpolation, Template

import numpy as np
import sympy as sp

from symarc import limits
from symarc.aliases import NumberLike, VectorLike
from symarc.errors import ArgumentHint, InputError, Message
from symarc.flow.trajectory import Trajectory
from symarc.hamiltonian import Hamiltonian
from symarc.numeric.digits import Digits
from symarc.reference.alignment import align_output
from symarc.reference.coverage import find_missing_times, select_times
from symarc.reference.grades import FLOAT_REFERENCE_DIGITS, Grade, Grader
from symarc.reference.orders import OrderEstimate, compute_log10, estimate_orders
from symarc.reference.outputs import Output, OutputSource, read_outputs
from symarc.reference.selection import get_domain_weight, select_reference
from symarc.settings import use_numpy_defaults
from symarc.states.state import State
from symarc.states.weights import WeightLike, get_weight_column
from symarc.symbolic.arrays import ExactArray
from symarc.symbolic.exact import is_array, to_exact_number, to_float
from symarc.validation import validate_digits, validate_flag

_MAX_LISTED_TIMES = 10
_HEADERS = ("t", "f digits", "P digits", "distance", "energy drift", "mass drift")


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`.

    Attributes:
        grades: A `Grade` for each output, by decreasing step if the steps are known.
        reference: The run that they were graded against.

    >>> compare(([1], [[3]], [[1]]), Hamiltonian("-Total(P)"), state=State([2])).digits
    20.0
    """

    grades: list[Grade]
    reference: Trajectory
    order_estimates: list[OrderEstimate]

    @property
    def digits(self) -> float:
        """The fewest correct digits of any entry, at any time, in any output; 0 with `faults`."""
        return min(each.digits for each in self.grades)

    @property
    def faults(self) -> list[str]:
        """A message for each output that lacks a required time, or has none other than 0."""
        return [*map(str, self.fault_messages)]

    @property
    def fault_messages(self) -> list[Message]:
        """The `faults`, with their argument hints."""
        return [_describe_missing_times(each) for each in self.grades if not each.is_complete]

    @property
    def orders(self) -> list[float | None]:
        """log(e₁/e₂)/log(h₁/h₂) for each two neighbouring steps h, or None: see `order_notes`.

        e is the largest distance at the times that they share.
        """
        return [estimate.order for estimate in self.order_estimates]

    @property
    def order(self) -> float | None:
        """The observed order at the shortest steps whose error is above the rounding floor."""
        orders = [each.order for each in self.order_estimates if not each.at_rounding_floor]
        return orders[-1] if orders and not self.faults else None

    @property
    def order_notes(self) -> list[str]:
        """A message for each pair of steps that is left out, or whose order needs a remark."""
        return [
            f"steps {estimate.steps[0]:g} and {estimate.steps[1]:g}: {estimate.note}"
            for estimate in self.order_estimates
            if estimate.note
        ]

    def to_dict(self) -> dict[str, object]:
        """Return JSON values: NaN is None, and a number past the range of floats is a string.

        >>> result = compare(([1], [[3]], [[1]]), Hamiltonian("-Total(P)"), state=State([2]))
        >>> result.to_dict()["orders"]
        []
        """
        grades = [
            {
                k: [*map(_to_json_value, v)] if isinstance(v, list) else v
                for k, v in asdict(each).items()
            }
            for each in self.grades
        ]
        return {
            "digits": self.digits,
            "order": self.order,
            "orders": self.orders,
            "order_notes": self.order_notes,
            "reference_digits": self._reference_digits,
            "outputs": grades,
        }

    def __repr__(self) -> str:
        return str(self.format_summary())

    def format_summary(self) -> Message:
        """Return a table for each output, and then the faults, the digits and the order."""
        lines: list[str | Message] = []
        for each in self.grades:
            lines.append(each.name + ("" if each.step is None else f", step {each.step:g}"))
            lines.append("".join(f"{heading:>14}" for heading in _HEADERS))
            for k, t in enumerate(each.t):
                digits = (_format_digits(each.f_digits[k]), _format_digits(each.P_digits[k]))
                distance = _format_distance(each.distance[k], each.resolution[k])
                errors = (
                    distance,
                    _format_number(each.energy_drift[k]),
                    _format_number(each.mass_drift[k]),
                )
                lines.append("".join(f"{cell:>14}" for cell in (f"{t:.8g}", *digits, *errors)))
        lines += self.fault_messages
        lines.append(
            f"correct digits: {_format_digits(self.digits)} (the reference has "
            f"{self._reference_digits})"
        )
        if self.orders:
            pairs = ", ".join(map(_format_order, self.orders))
            by_pair = f" (by pair of steps: {pairs})" if len(self.orders) > 1 else ""
            lines.append(f"observed order: {_format_order(self.order)}{by_pair}")
            lines += (f"  {note}" for note in self.order_notes)
        newline_separated = (part for line in lines for part in (Interpolation(line), "\n"))
        return Message(Template(*[*newline_separated][:-1]))

    @property
    def _reference_digits(self) -> int:
        return self.reference.digits or FLOAT_REFERENCE_DIGITS


@use_numpy_defaults
def compare(
    output: OutputSource | Sequence[OutputSource],
    reference: Trajectory | Hamiltonian | str | PathLike[str] | None = None,
    *,
    state: State | None = None,
    steps: NumberLike | VectorLike | None = None,
    times: NumberLike | VectorLike | None = None,
    digits: int | None = None,
    weight: WeightLike = None,
    decimal: str | None = None,
    header: Sequence[str] | None = None,
    up_to_constant: bool = False,
) -> Comparison:
    """Grade `output` against the exact flow: digits, the distance (16), drifts and order.

    Args:
        output: A table's path, a tuple (t, f, P), a Trajectory or its file, or a list of these.
        reference: A Trajectory or its file, which is recomputed if it lacks a time; or a
            Hamiltonian. By default it is the problem of the first output, if that is a run.
        state: The initial state. By default it is the reference's, or the output's at t = 0.
        steps: The step size of each output, for the observed order.
        times: The times to grade. Without it, an output that lacks times has 0 digits and no order.
        digits: The minimum number of digits of the reference.
        weight: The w of the distance. By default it is that of a domain f ≥ log w, or 1.
        decimal: The decimal mark of the tables, "." or ",", where it is ambiguous.
        header: The names of the tables' columns, in order.
        up_to_constant: Whether to grade f modulo a constant at each time, as for f - min f.

    >>> from symarc import minimum_free_energy
    >>> H, start = minimum_free_energy(), State([2, 1, "1/2"])
    >>> round(compare([H.euler(start, 1, step) for step in (0.01, 0.005)]).order, 1)
    1.0
    """
    up_to_constant = validate_flag(up_to_constant, "up_to_constant")
    sources = output if isinstance(output, list) else [output]
    digits = validate_digits(digits, limits.FLOW_DIGITS)
    outputs = [each for source in sources for each in read_outputs(source, decimal, header)]
    outputs = _assign_steps(outputs, steps)
    if isinstance(reference, str | PathLike):
        reference = Trajectory.load(reference)
    if times is None:
        reference_times = reference.times if isinstance(reference, Trajectory) else None
        selected, missing_times = outputs, find_missing_times(outputs, reference_times)
    else:
        selection = _read_numbers(times, "times")
        pairs = [select_times(each, selection) for each in outputs]
        selected, missing_times = map(list, zip(*pairs, strict=True))
    graded_times = {time for each in selected for time in each.times}
    exact_run = select_reference(reference, state, outputs, graded_times, digits)
    grader = Grader(
        exact_run,
        get_domain_weight(exact_run)
        if weight is None
        else get_weight_column(exact_run.start, weight),
        up_to_constant,
    )
    graded = [align_output(each, exact_run) for each in selected] if up_to_constant else selected
    smallest_normal = min(map(_get_smallest_normal, sources))
    grades = [
        grader.grade_output(each, missing, smallest_normal)
        for each, missing in zip(graded, missing_times, strict=True)
    ]
    estimates = estimate_orders(graded, grades, exact_run, smallest_normal, selected)
    return Comparison(grades, exact_run, estimates)


def _read_numbers(values: NumberLike | VectorLike, name: str) -> list[sp.Expr]:
    array = ExactArray(values if is_array(values) else [to_exact_number(values, name)], name)
    if len(array.shape) != 1:
        raise InputError(f"{name} has shape {array.shape}", "give one number, or a flat list")
    return list(array.exact)


def _get_smallest_normal(source: object) -> float:
    """Return where an output underflows. Only arrays show this: a table counts as float64."""
    if isinstance(source, tuple | Mapping):
        masses = source[-1] if isinstance(source, tuple) else source["P"]
        if all(getattr(row, "dtype", None) == np.float32 for row in masses):
            return float(np.finfo(np.float32).smallest_normal)
    return sys.float_info.min


def _assign_steps(outputs: list[Output], steps: NumberLike | VectorLike | None) -> list[Output]:
    if not outputs:
        raise InputError("the list of outputs is empty; give at least one output")
    if steps is not None:
        sizes = _read_numbers(steps, "steps")
        if len(sizes) != len(outputs):
            raise InputError(
                f"there are {len(outputs)} outputs and {len(sizes)} steps; give one each"
            )
        outputs = [replace(each, step=size) for each, size in zip(outputs, sizes, strict=True)]
    known_steps = [to_float(each.step) for each in outputs if each.step is not None]
    if min(known_steps, default=1) <= 0:
        raise InputError("a step is not positive; give the size of each step")
    if len(known_steps) < len(outputs):
        return outputs
    return [
        outputs[k]
        for k in sorted(range(len(known_steps)), key=known_steps.__getitem__, reverse=True)
    ]


def _describe_missing_times(grade: Grade) -> Message:
    if not grade.missing_times:
        return Message(f"{grade.name} has no time other than 0, so no solver step was graded")
    listed = ", ".join(f"{time:.12g}" for time in grade.missing_times[:_MAX_LISTED_TIMES])
    if (unlisted_count := len(grade.missing_times) - _MAX_LISTED_TIMES) > 0:
        listed += f" and {unlisted_count:,} more"
    hint = ArgumentHint("times", python="times=[...]")
    return Message(t"{grade.name} is missing t = {listed}; to grade only some times, pass {hint}")


def _format_order(order: float | None) -> str:
    return "not observed" if order is None else f"{order:.2f}"


def _format_distance(distance: float | Digits, resolution: float | Digits) -> str:
    """Format `distance` with only the digits that the reference's error `resolution` leaves."""
    significant_digits = compute_log10(distance) - compute_log10(resolution)
    if significant_digits < 1:
        return f"<1e{math.ceil(compute_log10(resolution) + 1.05):+03}"
    return _format_number(distance, int(significant_digits) - 1 if significant_digits < 3 else 2)


def _format_number(value: float | Digits, decimals: int = 2) -> str:
    return f"{value:.{decimals}e}" if isinstance(value, float) else str(value)


def _format_digits(digits: float) -> str:
    return f"{math.floor(10 * digits) / 10:.1f}"


def _to_json_value(value: float | Digits) -> float | str | None:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return str(value)
