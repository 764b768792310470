"""Checks a state against a formula's domain, and gathers the inputs of its programs."""

import numpy as np

from symarc.errors import ArgumentHint, InputError, UndefinedError, format_truncated
from symarc.numeric.columns import Column, NormalisedColumn
from symarc.numeric.evaluator import get_evaluator
from symarc.states.parameter_columns import get_parameter_columns
from symarc.states.state import State, validate_state
from symarc.symbolic.constraints import Constraint
from symarc.symbolic.formula import Formula
from symarc.symbolic.labels import require_equal_labels
from symarc.symbolic.operators import P, f


def validate_inputs(formula: Formula, state: State) -> dict[str, Column]:
    """Return the columns f, P and the parameters. Raise if `state` is outside the domain.

    A positive P may have zeros: the formula alone decides whether it is defined there.
    """
    validate_state(state)
    formula.require_values()
    declarations, n = formula.declarations, len(state.f_column)
    if declarations.n not in (None, n):
        raise InputError(
            f"the state has {n} points, and the length of {', '.join(declarations.arrays)} "
            f"is {declarations.n}; make them equal"
        )
    if state.labels is not None:
        labels = {name: parameter.labels for name, parameter in declarations.parameters.items()}
        require_equal_labels({"the state": state.labels, **labels})
    columns = {
        "f": state.f_column,
        "P": _validate_measure(declarations.P, state),
        **get_parameter_columns(formula, state.point_set),
    }
    for constraint in formula.constraints:
        _check_constraint(constraint, formula, columns, n)
    return columns


def validate_field_inputs(formula: Formula, state: State) -> dict[str, Column]:
    """Return the columns of `validate_inputs`, if H is also defined and has no jump at `state`."""
    columns = validate_inputs(formula, state)
    if formula.field_hides_domain:
        get_evaluator((formula.normal,), formula.vectors, "H").require_defined(columns, state.n)
    for constraint in formula.jump_constraints:
        evaluator = get_evaluator((constraint.expr,), formula.vectors, "H")
        if not np.all(evaluator.compute_signs(columns, state.n)):
            raise UndefinedError(
                f"H jumps where {constraint.expr} = 0, and has no derivative there; move the state"
            )
    return columns


def _validate_measure(kind: str, state: State) -> Column:
    masses = state.P_column
    if kind != "real" and masses.min_sign < 0:
        index = int(masses.signs.argmin())
        value = format_truncated(masses.values[index])
        raise InputError(
            f"P[{index}] is {value}, and a mass cannot be negative",
            t"change it, or declare {ArgumentHint('P', 'real', is_declaration=True)}",
        )
    if kind != "simplex" or isinstance(masses, NormalisedColumn):
        return masses
    if not masses.is_probability:
        normalise = ArgumentHint("normalise", True, python="state.normalised()")
        declaration = ArgumentHint("P", "positive", is_declaration=True)
        raise InputError(
            f"P sums to {masses.float_sum:.15g}, and on the simplex it must sum to 1",
            t"divide P by its sum with {normalise}, or declare {declaration}",
        )
    return state.normalised_P


def _check_constraint(
    constraint: Constraint, formula: Formula, columns: dict[str, Column], n: int
) -> None:
    if constraint.expr == f:
        if {columns["f"].min_sign, 1} <= constraint.allowed_signs and constraint.relation != "!=":
            return
        signs = columns["f"].signs
    else:
        evaluator = get_evaluator((constraint.expr,), formula.vectors, f"{constraint}")
        (signs,) = evaluator.compute_signs(columns, n)
    is_violated = ~np.isin(signs, [*constraint.allowed_signs])
    if not is_violated.any():
        return
    subject = "the state is"
    if is_violated.ndim:
        index = int(is_violated.argmax())
        name = "P" if constraint.expr.has(P) and not constraint.expr.has(f) else "f"
        subject = f"{name}[{index}] is {format_truncated(columns[name].values[index])},"
    if constraint.source:
        raise InputError(
            f"{subject} outside the domain: it must satisfy {constraint.source}; move the state, "
            "or declare a wider domain"
        )
    raise UndefinedError(
        f"H is not defined at this state: {subject} outside the domain of the formula as typed, "
        f"which needs {constraint}",
        "move the state",
    )
