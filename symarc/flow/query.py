"""The options `until` and `wrt` of a flow, checked against its formula and state."""

from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symarc import limits
from symarc.errors import ArgumentHint, InputError, format_truncated
from symarc.symbolic.assumptions import is_relation, read_assumptions
from symarc.symbolic.constraints import Constraint
from symarc.symbolic.formula import Formula, check_matrices
from symarc.symbolic.normal_form import is_pointwise
from symarc.symbolic.spelling import to_canonical_name

_FLOAT_DIGITS = 12


def read_until(until: object, formula: Formula) -> Constraint:
    """Return the relation in normal form, with its parameters as symbols."""
    hint = ArgumentHint("until", "Total(P**2) >= 1/2")
    if not is_relation(until):
        raise InputError(
            f"until is {format_truncated(until)}, which is not a relation",
            t"give one, as in {hint}",
        )
    return _parse_until(until, formula)


@lru_cache(maxsize=64)
def _parse_until(until: str | sp.Basic, formula: Formula) -> Constraint:
    declarations = formula.declarations
    assumptions = read_assumptions(until, declarations.with_time().names)
    relation, *others = (c for assumption in assumptions for c in assumption.constraints)
    subject = f"until={format_truncated(until)}"
    if others or relation.relation == "!=":
        raise InputError(f"{subject} must be one comparison by <, <=, >, >= or ==")
    check_matrices(relation.expr, declarations)
    if is_pointwise(relation.expr, formula.vectors):
        raise InputError(
            f"{subject} has a value at each point, and must compare scalars",
            "put every f, P and vector inside Total(...) or Expect(...)",
        )
    return replace(relation, expr=formula.normalise(relation.expr))


def read_wrt(wrt: object, formula: Formula, n: int, digits: int | None) -> str:
    """Return "f", "P" or the declared name of a scalar parameter."""
    scalars = [symbol.name for symbol in formula.declarations.scalar_values]
    given = str(wrt) if isinstance(wrt, str | sp.Symbol) else ""
    matches = [x for x in ("f", "P", *scalars) if to_canonical_name(x) == to_canonical_name(given)]
    if not matches:
        raise InputError(
            f"wrt is {format_truncated(wrt)}, and must be one name",
            f"give one of {', '.join(['f', 'P', *scalars])}",
        )
    name = given if given in matches else matches[0]
    max_point_count = limits.JACOBIAN_SIZE // ((digits or _FLOAT_DIGITS) + 20)
    if name in ("f", "P") and n > max_point_count:
        raise InputError(
            f"wrt={name!r} on {n:,} points is past the limit of {max_point_count:,} at this "
            "precision",
            "use fewer points or digits, or differentiate by a scalar parameter",
        )
    for vector, source in formula.declarations.coordinate_formulas.items():
        if name in source.names:
            raise InputError(
                f"wrt={name!r} is used in the formula of {vector}, which is not differentiated",
                f"declare the coordinate as a vector, and write {vector} out in the Hamiltonian",
            )
    return name


@lru_cache(maxsize=32)
def release_parameter(formula: Formula, name: str) -> Formula:
    """Return `formula` with the scalar `name` as a symbol in place of its value."""
    declarations = formula.declarations
    parameters = {**declarations.parameters}
    parameters[name] = replace(parameters[name], value=None)
    return Formula(formula.parsed, replace(declarations, parameters=parameters))
