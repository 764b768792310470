"""Selection of the reference run and the weight for grading."""

import math
from collections.abc import Sequence, Set

import sympy as sp

from symarc import limits
from symarc.errors import InputError, format_truncated
from symarc.flow.trajectory import Trajectory
from symarc.hamiltonian import Hamiltonian
from symarc.numeric.columns import Column, MultiprecisionColumn
from symarc.reference.grades import FLOAT_REFERENCE_DIGITS
from symarc.reference.outputs import Output
from symarc.states.domain_checks import validate_inputs
from symarc.states.formula_column import FormulaColumn
from symarc.states.state import State
from symarc.theory.metric import find_weight_expression

MAX_MULTIPRECISION_POINTS = 300  # above this, float output gets a float reference by default
_MAX_FLOAT_DIGITS = 20  # NumPy saves 19 digits


def select_reference(
    source: Hamiltonian | Trajectory | None,
    state: State | None,
    outputs: list[Output],
    times: Set[sp.Expr],
    digits: int | None,
) -> Trajectory:
    """Return the flow at `times`: `source` itself if it has those times and `digits`."""
    if isinstance(source, Trajectory) and state is None:
        has_enough_digits = (source.digits or FLOAT_REFERENCE_DIGITS) >= (digits or 0)
        if source.step is None and has_enough_digits and times <= set(source.times):
            return source
        digits = digits if not has_enough_digits else source.digits
    run = source if isinstance(source, Trajectory) else outputs[0].run
    if isinstance(source, Hamiltonian):
        H = source
    elif run is not None and source in (None, run):
        H = Hamiltonian.of(run.formula)
    else:
        raise InputError(
            f"the reference is {format_truncated(source)}; give a Trajectory, a saved run or a "
            f"Hamiltonian"
        )
    if state is None:
        state = _get_initial_state(outputs[0], H) if run is None else run.start
    return H.flow(state, sorted(times) or [0], _select_digits(outputs, digits or 0))


def _get_initial_state(output: Output, H: Hamiltonian) -> State:
    if 0 not in output.times:
        raise InputError(f"{output.name} has no rows for t = 0; give the state that it starts from")
    state = output.states[output.times.index(0)]
    if H.formula.declarations.P == "simplex" and not state.P_column.is_probability:
        raise InputError(
            f"P in {output.name} sums to {state.P_column.float_sum:.15g} at t = 0, which is too "
            "coarse to start a reference from; give the state that it starts from"
        )
    return state


def _select_digits(outputs: Sequence[Output], min_digits: int) -> int | None:
    """Return a precision that resolves the last digit of the outputs; None for float64."""
    columns = [each.states[-1].f_column for each in outputs]
    output_digits = max(map(_count_given_digits, columns))
    if (
        output_digits <= _MAX_FLOAT_DIGITS
        and min_digits <= FLOAT_REFERENCE_DIGITS
        and len(columns[0]) > MAX_MULTIPRECISION_POINTS
    ):
        return None
    return min(max(output_digits + 3, 20, min_digits), limits.FLOW_DIGITS)


def _count_given_digits(column: Column) -> int:
    if isinstance(column, MultiprecisionColumn):
        return column.values[0].digits
    fractions = (x for x in column.get_exact_at(slice(20)) if x.is_Rational)
    return math.ceil(max((x.p.bit_length() for x in fractions), default=0) * math.log10(2))


def get_domain_weight(run: Trajectory) -> Column | None:
    """Return the w of the run's domain f ≥ log w, if it has one."""
    if (weight := find_weight_expression(run.formula.declarations)) is None:
        return None
    weight = weight.xreplace(run.formula.declarations.scalar_values)
    return FormulaColumn(weight, validate_inputs(run.formula.initial, run.start), run.start.n)
