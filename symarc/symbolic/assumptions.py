"""Relations that narrow a domain: ranges given as kinds, and `assumptions=`."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import sympy as sp

from symarc.errors import InputError, format_truncated
from symarc.symbolic.constants import get_sign, wrap_constant
from symarc.symbolic.constraints import Constraint
from symarc.symbolic.operators import Operator
from symarc.symbolic.parser import parse_relation, resolve
from symarc.symbolic.source_text import format_source

type RelationSpec = str | sp.Basic


class Assumption(NamedTuple):
    """A relation, or a chain of them. If it is the kind of a name, `range_of` is that name."""

    text: str
    constraints: tuple[Constraint, ...]
    range_of: str | None = None


class SymbolBound(NamedTuple):
    """One end of a symbol's range. `side` is 1 for a lower bound, and -1 for an upper one."""

    value: sp.Expr
    side: int
    is_strict: bool


def is_relation(spec: object) -> bool:
    if isinstance(spec, str):
        return bool(re.search("[<>≤≥≠]|[=!]=", spec))
    return isinstance(spec, sp.Rel | sp.And)


def read_assumptions(specs: object, names: Collection[str]) -> list[Assumption]:
    """Read the value of `assumptions=`: None, one relation, or a list of them."""
    listed = specs if isinstance(specs, list | tuple) else [] if specs is None else [specs]
    return [assumption for spec in listed for assumption in _read_relation(spec, names)]


def read_range(name: str, spec: RelationSpec, names: Collection[str]) -> list[Assumption]:
    """Read a kind such as "0 < a < 1", for the symbol `name`."""
    assumptions = _read_relation(spec, names)
    for constraint in (c for assumption in assumptions for c in assumption.constraints):
        if not any(find_bounds(sp.Symbol(name), [constraint])):
            raise InputError(
                f"{name}={format_truncated(spec)} is not a range of {name}; write one such as "
                f'"0 < {name} <= 1", and give other relations as assumptions='
            )
    is_single = len(assumptions) == 1
    return [assumption._replace(range_of=name if is_single else None) for assumption in assumptions]


def find_bounds(symbol: sp.Symbol, constraints: Iterable[Constraint]) -> Iterator[SymbolBound]:
    """Yield the bounds on `symbol` among `constraints`. A bound holds no sum and no f or P.

    >>> a = sp.Symbol("a")
    >>> [*find_bounds(a, [Constraint(1 - 2 * a, ">")])]
    [SymbolBound(value=1/2, side=-1, is_strict=True)]
    """
    for constraint in constraints:
        rest, term = constraint.expr.as_independent(symbol, as_Add=True)
        slope = term / symbol
        is_bound = constraint.relation in (">", ">=") and slope.is_Rational and slope != 0
        if is_bound and not rest.has(Operator, *sp.symbols("f P")):
            value = wrap_constant(-rest / slope)
            yield SymbolBound(value, get_sign(slope), constraint.relation == ">")


def check_nonempty(symbol: sp.Symbol, constraints: Iterable[Constraint]) -> None:
    """Refuse bounds on `symbol` that no number satisfies."""
    bounds = [*find_bounds(symbol, constraints)]
    for lower, upper in ((a, b) for a in bounds for b in bounds if a.side > b.side):
        width = upper.value - lower.value
        if width.is_number and get_sign(width) < (lower.is_strict or upper.is_strict):
            raise InputError(
                f"the range of {symbol} is empty: its lower bound is {lower.value} and its upper "
                f"bound is {upper.value}; correct one of them"
            )


def format_relation(relation: sp.Rel, names: Collection[str]) -> str:
    """Return text with the meaning of `relation`: exact floats, and no ambiguous name."""
    for atom in relation.atoms(sp.Symbol, sp.NumberSymbol) - {sp.GoldenRatio}:
        if bool(resolve(format_source(atom), names).is_Symbol) != bool(atom.is_Symbol):
            raise InputError(f"{atom} is both a name and a constant here", "choose another name")
    return f"{format_source(relation.lhs)} {relation.rel_op} {format_source(relation.rhs)}"


def _read_relation(spec: object, names: Collection[str]) -> list[Assumption]:
    if isinstance(spec, sp.And):
        return read_assumptions(spec.args, names)
    if isinstance(spec, sp.Rel):
        spec = format_relation(spec, names)
    if not is_relation(spec):
        raise InputError(
            f"the assumption {format_truncated(spec)} is not a relation; write one with <, <=, >, "
            f">= or ==, "
            'such as "Expect(f) == 0"'
        )
    constraints = parse_relation(str(spec), names)
    return [Assumption(constraints[0].source, constraints)]
