"""What each name of a formula stands for, and the domain of f and P."""

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp

from symarc.errors import ArgumentHint, InputError, format_truncated
from symarc.symbolic.arrays import ExactArray
from symarc.symbolic.assumptions import (
    Assumption,
    check_nonempty,
    find_bounds,
    is_relation,
    read_assumptions,
    read_range,
)
from symarc.symbolic.constants import get_sign
from symarc.symbolic.constraints import Constraint, Relation
from symarc.symbolic.coordinate_formulas import CoordinateFormula
from symarc.symbolic.exact import is_array, to_exact_number
from symarc.symbolic.grammar import ExpressionBuilder, substitute
from symarc.symbolic.labels import require_equal_labels
from symarc.symbolic.operators import Operator, P, Total, f
from symarc.symbolic.parameters import KINDS, Parameter, declare_parameter
from symarc.symbolic.parser import ParsedFormula, is_free_name, parse_formula, resolve
from symarc.symbolic.signs import ANY_SIGN, NONNEGATIVE, POSITIVE, Signs
from symarc.symbolic.source_text import format_source
from symarc.symbolic.spelling import to_canonical_name

F_KINDS = ("real", "nonnegative", "positive")
P_KINDS = ("simplex", "positive", "real")
TIME = sp.Symbol("t")


@dataclass(frozen=True, eq=False)
class Declarations:
    """The domain and the parameters of a formula.

    `f` is one of F_KINDS, or a pointwise expression in the parameters that bounds f below.
    A range is one of the `assumptions`, and gives its symbol the narrowest kind that holds it.
    With `has_time`, the real parameter t was not declared, and stands for the time.
    """

    f: str | sp.Expr
    P: str
    parameters: Mapping[str, Parameter]
    assumptions: tuple[Assumption, ...] = ()
    has_time: bool = False

    def __post_init__(self) -> None:
        self.n  # noqa: B018 (raises if the lengths differ)
        for name, formula in self.coordinate_formulas.items():
            declared = [self.parameters[x] for x in formula.names if x in self.parameters]
            if len(declared) == len(formula.names) or any(p.rank for p in declared):
                raise InputError(
                    f"{name}={format_truncated(formula.text)} is neither a number nor a formula in "
                    "coordinates and scalars",
                    "write it in the Hamiltonian itself",
                )
        if not self.assumptions:
            return
        for constraint in self.constraints:
            if (
                constraint.expr.is_number
                and get_sign(constraint.expr) not in constraint.allowed_signs
            ):
                values = "".join(f", {x} = {value}" for x, value in self.scalar_values.items())
                raise InputError(f"{constraint.source} is false{values}; change it, or the values")
        for name in self.names:
            check_nonempty(sp.Symbol(name), [*self.constraints, *self.kind_constraints])

    @classmethod
    def read(cls, keywords: Mapping[str, object]) -> Declarations:
        given = dict(keywords)
        P_kind, relations = given.pop("P", "simplex"), given.pop("assumptions", None)
        if not isinstance(P_kind, str) or P_kind not in P_KINDS:
            raise InputError(
                f"P={format_truncated(P_kind)} is not a domain; use one of {P_KINDS}, and narrow "
                f"it with assumptions="
            )
        names = list(dict.fromkeys(["f", "P", *map(_validate_name, given), TIME.name]))
        ranges = _extract_ranges(given, names)
        f_kind = given.pop("f", "real")
        parameters = {name: declare_parameter(name, spec) for name, spec in given.items()}
        if not (isinstance(f_kind, str) and f_kind in F_KINDS):
            f_kind = _read_lower_bound(f_kind, parameters)
        assumptions = (*ranges, *read_assumptions(relations, names))
        used = [c.expr for assumption in assumptions for c in assumption.constraints]
        declarations = cls(f_kind, P_kind, parameters, assumptions)
        return declarations.with_time() if sp.Tuple(*used).has(TIME) else declarations

    def with_time(self) -> Declarations:
        """Return these declarations with t as the time, unless t is declared."""
        if TIME.name in self.parameters:
            return self
        parameters = {**self.parameters, TIME.name: Parameter(TIME.name, "real")}
        return replace(self, parameters=parameters, has_time=True)

    def with_values(self, values: Mapping[str, object]) -> Declarations:
        """Return these declarations with values, or narrower kinds, for some parameters."""
        parameters, given = dict(self.parameters), dict(values)
        if unknown := [name for name in given if name not in parameters]:
            known = ", ".join(parameters) or "none"
            raise InputError(f"{unknown[0]} is not a parameter; this formula's are: {known}")
        ranges = _extract_ranges(given, self.names)
        for name, value in given.items():
            narrowed = parameters[name].with_value(value)
            if not (
                is_relation(values[name]) and KINDS[parameters[name].kind] > KINDS[narrowed.kind]
            ):
                parameters[name] = narrowed
        assumptions, has_time = (*self.assumptions, *ranges), TIME.name not in values
        has_time &= self.has_time
        return replace(self, parameters=parameters, assumptions=assumptions, has_time=has_time)

    def to_keywords(self) -> dict[str, str | list[str] | list[list[str]]]:
        """Return strings and lists of strings that `read` turns back into these declarations."""
        specs = {name: parameter.to_spec() for name, parameter in self.parameters.items()}
        # Without parentheses, a lower bound that is a parameter named like a kind is that kind.
        is_ambiguous = not isinstance(self.f, str) and str(self.f) in F_KINDS
        specs = {"f": f"({self.f})" if is_ambiguous else str(self.f), "P": self.P, **specs}
        if self.has_time:
            del specs[TIME.name]
        others = []
        for text, constraints, name in self.assumptions:
            if name and specs[name] == str(_get_enclosing_kind(name, constraints)):
                specs[name] = text
            else:
                others.append(text)
        return specs | ({"assumptions": others} if others else {})

    @cached_property
    def measure_constraints(self) -> tuple[Constraint, ...]:
        """The constraints that the kind of P stands for."""
        return {
            "simplex": (Constraint(Total(P) - 1, "=="), Constraint(P, ">=")),
            "positive": (Constraint(P, ">"),),
            "real": (),
        }[self.P]

    @cached_property
    def kind_constraints(self) -> tuple[Constraint, ...]:
        """`measure_constraints`, and the signs that the parameters' kinds stand for."""
        signs = {p.symbol: KINDS[p.kind][1] for p in self.parameters.values()}
        signed = (Constraint(x, ">" if sign else ">=") for x, sign in signs.items() if sign >= 0)
        return *self.measure_constraints, *signed

    @cached_property
    def constraints(self) -> tuple[Constraint, ...]:
        """The lower bound of f, the ranges and the assumptions, at the scalars' values."""
        constraints = [
            replace(constraint, expr=substitute(constraint.expr, self.scalar_values))
            for assumption in self.assumptions
            for constraint in assumption.constraints
        ]
        return tuple(dict.fromkeys(filter(None, [*constraints, self.lower_bound_constraint])))

    @cached_property
    def lower_bound_constraint(self) -> Constraint | None:
        if self.f_bound is None:
            return None
        relation: Relation = ">" if self.f == "positive" else ">="
        return Constraint(f - self.f_bound, relation, f"f {relation} {self.f_bound}")

    @cached_property
    def symbol_signs(self) -> dict[sp.Expr, Signs]:
        """The signs that each symbol can have in a state. A positive P may have zeros there."""
        signs = {c.expr: c.allowed_signs for c in (*self.kind_constraints, *self.constraints)}
        for name, array in self.arrays.items():
            signs[sp.Symbol(name)] = {1: POSITIVE, 0: NONNEGATIVE}.get(array.signs.min(), ANY_SIGN)
        return signs | {P: ANY_SIGN if self.P == "real" else NONNEGATIVE}

    @property
    def names(self) -> list[str]:
        return ["f", "P", *self.parameters]

    @cached_property
    def n(self) -> int | None:
        """The number of points, if the value of a vector or matrix fixes it."""
        sizes = {name: len(array) for name, array in self.arrays.items()}
        if len(set(sizes.values())) > 1:
            listed = ", ".join(f"{name} has {size}" for name, size in sizes.items())
            raise InputError(f"the parameters differ in length ({listed}); give each n entries")
        require_equal_labels({name: each.labels for name, each in self.parameters.items()})
        return next(iter(sizes.values()), None)

    @cached_property
    def arrays(self) -> dict[str, ExactArray]:
        """The ExactArray of each vector and matrix that has a value."""
        return {
            name: p.value for name, p in self.parameters.items() if p.rank and p.value is not None
        }

    @cached_property
    def coordinate_formulas(self) -> dict[str, CoordinateFormula]:
        """The vectors and matrices that are formulas in the coordinates of a state."""
        return {name: p.formula for name, p in self.parameters.items() if p.formula}

    def reject_coordinate_formulas(self, purpose: str) -> None:
        """Raise if a parameter has values only at a state, where `purpose` has no state."""
        for name in self.coordinate_formulas:
            kind = self.parameters[name].kind
            hint = ArgumentHint(name, kind, is_declaration=True, python=f'H.subs({name}="{kind}")')
            raise InputError(
                f"{name} is a formula in the coordinates of a state, and {purpose} has none",
                t"give {name} a list of values, or a kind, as in {hint}",
            )

    @cached_property
    def scalar_values(self) -> dict[sp.Symbol, sp.Expr]:
        return {
            p.symbol: p.value
            for p in self.parameters.values()
            if not p.rank and p.value is not None
        }

    @cached_property
    def vectors(self) -> frozenset[sp.Symbol]:
        """Every pointwise symbol, f and P included."""
        names = [name for name, p in self.parameters.items() if p.rank == 1]
        return frozenset(map(sp.Symbol, ["f", "P", *names]))

    @cached_property
    def symmetric(self) -> frozenset[sp.Symbol]:
        """The matrices that equal their transposes."""
        return frozenset(
            p.symbol
            for p in self.parameters.values()
            if p.kind == "psd matrix"
            or (p.rank == 2 and p.formula and p.formula.is_symmetric)
            or (p.rank == 2 and p.value is not None and np.array_equal(p.given, p.given.T))
        )

    @cached_property
    def f_bound(self) -> sp.Expr | None:
        """The lower bound of f, strict only if f is "positive"; None if f is real."""
        if isinstance(self.f, str):
            return None if self.f == "real" else sp.S.Zero
        return substitute(self.f, self.scalar_values)


def read_expression(source: object, names: list[str], role: str = "the formula") -> sp.Expr:
    """Check text or a SymPy expression, and return it in the plain symbols `names`."""
    return read_formula(source, names, role).expr


def read_formula(source: object, names: list[str], role: str = "the formula") -> ParsedFormula:
    if source is None or (callable(source) and not isinstance(source, sp.Basic)):
        raise InputError(f"{role} is {format_truncated(source)}; give text or a SymPy expression")
    if isinstance(source, str):
        parsed = parse_formula(source, names)
    else:
        builder = ExpressionBuilder()
        given = source if isinstance(source, sp.Basic) else to_exact_number(source, role)
        expr = builder.rebuild(
            given, lambda x: to_exact_number(x) if x.is_Float else resolve(x.name, names)
        )
        parsed = ParsedFormula(expr, format_source(given), tuple(builder.operations))
    built_in = {*map(str, parsed.expr.atoms(sp.NumberSymbol))}
    built_in |= {type(call).__name__ for call in parsed.expr.atoms(sp.Function)}
    for name in names:  # the two names would be identical when printed or saved
        if not built_in.isdisjoint({name, to_canonical_name(name)}):
            raise InputError(f"{name} is both declared and built in here; choose another name")
    return parsed


def _extract_ranges(given: dict[str, object], names: list[str]) -> list[Assumption]:
    """Return the ranges among the keywords `given`, and replace each by its enclosing kind."""
    ranges = []
    for name in [name for name, spec in given.items() if is_relation(spec)]:
        own = read_range(name, given[name], names)
        given[name] = _get_enclosing_kind(name, [c for a in own for c in a.constraints])
        ranges += own
    return ranges


def _get_enclosing_kind(name: str, constraints: Iterable[Constraint]) -> str | sp.Expr:
    for value, side, is_strict in find_bounds(sp.Symbol(name), constraints):
        if side > 0 and name == "f" and value != 0:
            return value
        if side > 0 and value.is_number and (sign := get_sign(value)) >= 0:
            return "positive" if sign or is_strict else "nonnegative"
    return "real"


def _validate_name(name: str) -> str:
    if not is_free_name(name):
        raise InputError(
            f"{format_truncated(name)} cannot name a parameter; choose a plain name such as c"
        )
    return name


def _read_lower_bound(spec: object, parameters: Mapping[str, Parameter]) -> sp.Expr:
    if is_array(spec):
        raise InputError(
            f'f={format_truncated(spec)} could be a range or a bound at each point; write f="0 <= '
            f'f <= 1" for a range, or f="b", b=[...] for the bounds'
        )
    if isinstance(spec, str) and re.fullmatch(r"[A-Za-z][A-Za-z -]*", spec):
        close = difflib.get_close_matches(spec.lower(), [*F_KINDS, *KINDS, "simplex"], n=1)
        if close and spec not in parameters:
            raise InputError(
                f"f={spec!r} is not a domain; use one of {F_KINDS}, a lower bound such as 1, or "
                'a range such as "0 <= f <= 1"'
            )
    bound = read_expression(spec, ["f", "P", *parameters], "the domain of f")
    matrices = [p.symbol for p in parameters.values() if p.rank == 2]
    if bound.has(Operator, f, P, *matrices):
        raise InputError(
            f"the lower bound of f is {format_truncated(bound)}; write it in numbers, scalars and "
            f"vectors alone, as in log(w)"
        )
    return bound
