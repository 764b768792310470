"""Compiled transfers between a float64 workspace and a state (f, P)."""

import math
import sys

from symarc.flow.taylor.float_arithmetic import FloatWorkspace
from symarc.flow.taylor.stepper import evaluate_step
from symarc.flow.taylor.workspace import Variable, get_width
from symarc.numeric.arithmetics.bounded import UNDERFLOW
from symarc.numeric.compiled.compiler import compiled, entry_point
from symarc.numeric.compiled.memory import FloatVector

_MIN_NORMAL, _MAX_FLOAT = sys.float_info.min, sys.float_info.max


@entry_point
def load_variable(
    w: FloatWorkspace,
    index: int,
    values: FloatVector,
    absolute: float,
    relative: float,
    is_anchored: bool,
) -> None:
    """Set a variable to `values`, whose errors are at most absolute + relative·|value|."""
    variable = w.variables[index]
    row, errors, error_mask = (
        w.get_row(variable.value, 0),
        variable.pending_error,
        variable.error_mask,
    )
    for p in range(min(get_width(w, variable.node), len(values))):
        row[p], underflow = values[p], UNDERFLOW if values[p] else 0.0
        errors[p], error_mask[p] = absolute + relative * abs(values[p]) + underflow, 1.0
        w.weights[p] = w.multiplicity[p] = 1.0
    if is_anchored:
        errors[w.anchor] = error_mask[w.anchor] = 0.0


@entry_point
def evaluate_state(
    w: FloatWorkspace, fraction: float, fraction_error: float, out: FloatVector, errors: FloatVector
) -> float:
    """Evaluate the latest step at `fraction`. Write f and then P to `out`, with their `errors`.

    Return the largest relative error, or infinity unless each entry is a normal float.
    A nonzero `fraction_error` needs the slopes of the task DIFFERENTIATE.
    """
    w.get_row(w.fraction, 0)[0] = fraction
    evaluate_step(w)
    x, y, n = w.variables[0], w.variables[1], w.point_count
    shift = shift_error = 0.0
    if x.is_offset:
        shift, shift_error = _read_entry(w, w.variables[w.variable_count - 1], 0, fraction_error)
    for p in range(n):
        value, error = _read_entry(w, x, p, fraction_error)
        out[p], errors[p] = value + shift, error + shift_error
        value, error = _read_entry(w, y, p, fraction_error)
        if y.is_logarithm:
            value, factor = math.exp(value), math.expm1(error)
            error = (_MAX_FLOAT if factor > _MAX_FLOAT else factor) * value
        out[n + p], errors[n + p] = value, error
    largest = 0.0
    for index in range(2 * n):
        size = abs(out[index])
        if not (_MIN_NORMAL <= size <= _MAX_FLOAT and errors[index] <= _MAX_FLOAT):
            return math.inf
        largest = max(largest, errors[index] / size)
    return largest


@compiled
def _read_entry(
    w: FloatWorkspace, variable: Variable, point: int, fraction_error: float
) -> tuple[float, float]:
    error = variable.estimate[point]
    if fraction_error:
        error += abs(w.get_row(variable.slope, 0)[point]) * fraction_error
    return w.get_row(variable.end, 0)[point], error
