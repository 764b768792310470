"""A scalar formula along a run."""

import numpy as np
import sympy as sp

from symarc.aliases import FormulaLike
from symarc.errors import InputError, format_truncated
from symarc.numeric.evaluator import get_evaluator
from symarc.states.parameter_columns import get_parameter_columns
from symarc.states.run import Run
from symarc.symbolic.declarations import TIME, read_expression
from symarc.symbolic.formula import check_matrices
from symarc.symbolic.grammar import substitute
from symarc.symbolic.normal_form import is_pointwise, normalise


def evaluate_quantity(run: Run, quantity: FormulaLike) -> np.ndarray:
    """Return `quantity` at each time, in float64. It may use parameters, coordinates and t."""
    declarations, point_set = run.formula.declarations.with_time(), run.start.point_set
    coordinates = {} if point_set is None else point_set.coordinates
    coordinates = {x: column for x, column in coordinates.items() if x not in declarations.names}
    columns = coordinates | get_parameter_columns(run.formula.initial, point_set)
    vectors = declarations.vectors | {*map(sp.Symbol, coordinates)}
    expr = read_expression(quantity, [*declarations.names, *coordinates], "the quantity")
    check_matrices(expr, declarations)
    if is_pointwise(expr, vectors):
        raise InputError(
            f"{format_truncated(quantity)} has a value at each point",
            "give one coordinate's name, or a scalar such as Expect(f)",
        )
    expr = normalise(substitute(expr, declarations.scalar_values), vectors)
    known = {"f", "P", *columns, *[TIME.name] * declarations.has_time}
    if missing := sorted({*map(str, expr.free_symbols)} - known):
        raise InputError(f"{missing[0]} has no value in this run", "give it one with H.subs")
    values = []
    for k, time in enumerate(run.times):
        state, current = run.state(k), substitute(expr, {TIME: time}) if expr.has(TIME) else expr
        inputs = columns | {"f": state.f_column, "P": state.P_column}
        values += get_evaluator((current,), vectors, "the quantity").evaluate(inputs, state.n)
    return np.array(values)
