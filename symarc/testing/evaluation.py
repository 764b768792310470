"""Runs an Evaluator with the open parameters as inputs, so that H is differentiated only once."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

import numpy as np
import sympy as sp
from flint import arb

from symarc.errors import InputError, UndefinedError
from symarc.numeric.arithmetics.balls import Balls
from symarc.numeric.arithmetics.floats import Floats
from symarc.numeric.evaluator import Evaluator
from symarc.precision import precision
from symarc.states.parameter_columns import get_parameter_columns
from symarc.states.state import State
from symarc.symbolic import operators
from symarc.symbolic.components import Components
from symarc.symbolic.constraints import Constraint
from symarc.symbolic.exact import to_exact_number
from symarc.symbolic.formula import Formula
from symarc.symbolic.natural_domain import collect_constraints
from symarc.testing.case import Case, Value
from symarc.testing.compare import Skip
from symarc.theory.enclosure import convert_to_ball

type Expressions = tuple[sp.Expr, ...]
type Inputs = Mapping[str, Value | np.ndarray]

to_balls = np.frompyfunc(convert_to_ball, 1, 1)


@lru_cache(maxsize=256)
def get_formula_evaluator(formula: Formula, expressions: Expressions) -> Evaluator:
    return Evaluator(
        expressions, formula.vectors | {formula.get_direction_symbol()}, pointwise=True
    )


def enclose_inputs(formula: Formula, evaluator: Evaluator, values: Inputs) -> dict[str, np.ndarray]:
    """Return what `evaluator` reads as balls: from `values`, or else from the declarations."""
    columns = get_parameter_columns(formula)
    return {
        name: to_balls(values[name]) if name in values else columns[name].to_balls()
        for name in evaluator.program.inputs | evaluator.program.matrices
    }


def evaluate_balls(
    formula: Formula, expressions: Expressions, values: Inputs, n: int
) -> list[np.ndarray]:
    """Return each expression at each point, inside `precision`. Skip if one is undefined."""
    evaluator = get_formula_evaluator(formula, expressions)
    inputs = enclose_inputs(formula, evaluator, values)
    arithmetic = Balls(n, {name: inputs[name] for name in evaluator.program.matrices})
    try:
        return evaluator.run(arithmetic, inputs)
    except UndefinedError:
        raise Skip("the formula is undefined there") from None


def evaluate_floats(
    formula: Formula, expressions: Expressions, values: Mapping[str, np.ndarray], n: int
) -> list[np.ndarray]:
    """Return each expression at each point, or NaN. A first axis of `values` may be a batch."""
    inputs = {name: array.floats for name, array in formula.declarations.arrays.items()}
    inputs |= values
    return get_formula_evaluator(formula, expressions).run(Floats(n, inputs), inputs)


def evaluate_exactly(formula: Formula, expr: sp.Expr, values: Inputs, n: int) -> list[sp.Expr]:
    """Return `expr` at each point. `values` may hold symbols."""
    convert = np.frompyfunc(lambda x: x if isinstance(x, sp.Expr) else to_exact_number(x), 1, 1)
    arrays = formula.declarations.arrays
    entries = {
        symbol: convert(values[symbol.name] if symbol.name in values else arrays[symbol.name].exact)
        for symbol in expr.free_symbols
    }
    scalars = {symbol: value for symbol, value in entries.items() if not np.ndim(value)}
    return Components(n, entries).expand_vector(expr.xreplace(scalars))


def evaluate_case(
    case: Case, expressions: Expressions, f: np.ndarray, P: np.ndarray, v: np.ndarray | None = None
) -> list[np.ndarray]:
    """Return `evaluate_balls` at (f, P), with the case's parameters and the direction `v`."""
    formula = case.family.formula
    values = {**case.values, "f": f, "P": P, formula.get_direction_symbol().name: v}
    return evaluate_balls(formula, expressions, values, case.n)


def evaluate_energy(case: Case, f: np.ndarray, P: np.ndarray) -> arb:
    return evaluate_case(case, (case.family.formula.normal,), f, P)[0][0]


def evaluate_variations(case: Case, f: np.ndarray, P: np.ndarray) -> list[np.ndarray]:
    """Return H, ∂₁H and ∂₂H, each at every point."""
    formula = case.family.formula
    return evaluate_case(case, (formula.normal, formula.d1, formula.d2), f, P)


def enclose_state(state: State) -> tuple[np.ndarray, np.ndarray]:
    return state.f_column.to_balls(), state.P_column.to_balls()


def enclose_pair(case: Case) -> tuple[np.ndarray, ...]:
    """Return the balls f, P, g and Q of `case.state` and `case.other`, which must differ."""
    assert case.other is not None
    if case.state == case.other:
        raise Skip("the two states were the same")
    return *enclose_state(case.state), *enclose_state(case.other)


def to_floats(state: State) -> np.ndarray:
    return np.array([state.f_column.floats, state.P_column.floats])


def is_finite(*arrays: np.ndarray) -> bool:
    return all(value.is_finite() for array in arrays for value in array)


def find_kinks(formula: Formula) -> list[Constraint]:
    """Return the constraints that H needs to be differentiable, but not to be defined."""
    smooth_domain = collect_constraints(formula.normal, (operators.f, operators.P))
    return [c for c in smooth_domain if c not in collect_constraints(formula.normal)]


def is_smooth(case: Case, f: np.ndarray, P: np.ndarray) -> bool:
    """Return whether (f, P) is certainly not on a kink."""
    kinks = tuple(constraint.expr for constraint in find_kinks(case.family.formula))
    switches = evaluate_case(case, kinks, f, P) if kinks else []
    return not any(value.contains(0) for switch in switches for value in switch)


def is_defined(case: Case, state: State) -> bool:
    """Return whether H and its field have values at `state`."""
    try:
        with precision(128):
            point = enclose_state(state)
            if is_finite(*evaluate_variations(case, *point)) and is_smooth(case, *point):
                return True
    except Skip:
        return False
    with suppress(InputError):  # slower, since it substitutes the parameters
        case.H.field(state, digits=3)
        return True
    return False
