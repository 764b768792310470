"""A validated formula with its declarations, which is the input of every other layer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import count

import sympy as sp

from symarc import limits
from symarc.errors import ArgumentHint, DerivativeSizeError, InputError, format_truncated
from symarc.symbolic.constants import NOT_REAL
from symarc.symbolic.constraints import Constraint
from symarc.symbolic.declarations import TIME, Declarations, read_formula
from symarc.symbolic.exact import to_exact_number
from symarc.symbolic.exponent_range import ExponentRange, find_exponent_range
from symarc.symbolic.functions import DEFINITIONS
from symarc.symbolic.grammar import Operation, substitute
from symarc.symbolic.guards import build
from symarc.symbolic.natural_domain import collect_constraints, get_node_constraints
from symarc.symbolic.normal_form import is_pointwise, normalise
from symarc.symbolic.operators import Apply, Operator, P, Transposed, f, get_applied_matrix
from symarc.symbolic.parser import ParsedFormula
from symarc.symbolic.signs import POSITIVE, infer_signs
from symarc.symbolic.variations import (
    compute_gradient,
    count_derivative_factors,
    differentiate_along,
)
from symarc.symbolic.vector_power import VectorPower


class Formula:
    """A scalar expression in f, P and declared parameters, all as symbols with no assumptions.

    `source` is as SymPy simplifies the text, `expr` has the scalars' values put in, and `normal`
    and the variations are in normal form. The domain is that of the text.

    >>> Formula.read("c*Expect(f**2)", {"c": "1/2"}).d1
    P*f
    >>> [*map(str, Formula.read("Total(sqrt(f)**4)", {}).constraints)]
    ['f >= 0']
    """

    def __init__(self, parsed: ParsedFormula, declarations: Declarations) -> None:
        source = parsed.expr
        for expr in source, *(constraint.expr for constraint in declarations.constraints):
            check_matrices(expr, declarations)
        if is_pointwise(source, declarations.vectors):
            raise InputError(
                f"{format_truncated(source)} has a value at each point, and a Hamiltonian is a "
                f"scalar; put every f, P and vector inside Total(...) or Expect(...)"
            )
        for name, formula in declarations.coordinate_formulas.items():
            if declarations.has_time and TIME.name in formula.names:
                raise InputError(
                    f"t is the time in H, and the formula of {name} cannot use it",
                    "rename that coordinate, or write the dependence on time in H itself",
                )
        self.parsed, self.source, self.declarations = parsed, source, declarations
        self.expr = substitute(source, declarations.scalar_values)
        self.normal = self.normalise(self.expr)
        if self.normal.has(*NOT_REAL) or not all(
            map(self._is_satisfiable, self.hidden_constraints)
        ):
            raise InputError(
                f"{format_truncated(parsed.text)} is nowhere a finite real number; look for a "
                f"division by zero, or a logarithm or root of a negative number"
            )

    @classmethod
    def read(cls, source: object, keywords: Mapping[str, object]) -> Formula:
        """Read text or SymPy. `Formula.read(F.text, F.declarations.to_keywords())` is F."""
        declarations = Declarations.read(keywords)
        parsed = read_formula(source, declarations.with_time().names)
        formula = cls(
            parsed, declarations.with_time() if parsed.uses_symbol(TIME) else declarations
        )
        declared = [c.expr for a in declarations.assumptions for c in a.constraints]
        used = sp.Tuple(
            formula.source, *declared, *[declarations.f] * isinstance(declarations.f, sp.Expr)
        )
        for name in {"F", "p"} & declarations.parameters.keys() - set(map(str, used.free_symbols)):
            raise InputError(
                f"{name} is declared and never used; for the domain, write {name.swapcase()}"
            )
        return formula

    def with_values(self, values: Mapping[str, object]) -> Formula:
        return Formula(self.parsed, self.declarations.with_values(values))

    def fix_time(self, t: object) -> Formula:
        """Return the formula at the time `t`. It is this one if `t` is None or is not used."""
        if t is None:
            return self
        time = to_exact_number(t, "t")
        if self.declarations.has_time:
            return _fix_time(self, time)
        if TIME.name in self.declarations.parameters:
            raise InputError(
                "t is declared as a parameter, so it is not the time", "set it with H.subs(t=...)"
            )
        return self

    @property
    def initial(self) -> Formula:
        """The formula at time 0."""
        return _fix_time(self, sp.S.Zero) if self.declarations.has_time else self

    def substitute(self, replacements: Mapping[sp.Symbol, sp.Expr]) -> Formula:
        """Return the formula with expressions in place of some symbols."""
        operations = tuple(
            Operation(head, tuple(substitute(argument, replacements) for argument in args))
            for head, args in self.parsed.operations
        )
        source = substitute(self.source, replacements)
        return Formula(ParsedFormula(source, str(source), operations), self.declarations)

    def normalise(self, expr: sp.Expr) -> sp.Expr:
        """Return the normal form of an expression in these declarations."""
        expr = normalise(expr, self.vectors)
        if not self.declarations.arrays:
            return expr
        return expr.replace(
            lambda node: node.is_Pow, lambda node: self._mark_power(*node.args) or node
        )

    @cached_property
    def text(self) -> str:
        """Text with this meaning and this domain: as SymPy prints it, if that loses nothing."""
        is_widened = self._find_hidden(self.source, {})
        return self.parsed.text if is_widened else str(self.source)

    @cached_property
    def hidden_constraints(self) -> tuple[Constraint, ...]:
        """The constraints that simplification removes, such as f > 0 for exp(3*log(f))."""
        hidden = self._find_hidden(self.normal, self.declarations.scalar_values)
        return tuple(dict.fromkeys([*hidden, *self._find_cancellable()]))

    @cached_property
    def constraints(self) -> tuple[Constraint, ...]:
        """The constraints on a state, other than the kind of P and the domain of `normal`."""
        declared = (c for c in self.declarations.constraints if not c.expr.is_number)
        normalised = (replace(c, expr=self.normalise(c.expr)) for c in declared)
        return *normalised, *self.hidden_constraints

    @cached_property
    def field_hides_domain(self) -> bool:
        """Whether the variations can have a value where H has none, as for Total(log(f))."""
        enforced = self._simplify_constraints(collect_constraints(sp.Tuple(self.d1, self.d2)))
        return (
            not self._simplify_constraints(collect_constraints(self.normal)).keys()
            <= enforced.keys()
        )

    @cached_property
    def jump_constraints(self) -> tuple[Constraint, ...]:
        """The constraints that exclude jumps absent from the variations, as of acot at 0."""
        return tuple(
            constraint
            for call in self.normal.atoms(sp.Function)
            if (definition := DEFINITIONS.get(call.func))
            and not definition.branches
            and call.has(f, P)
            for constraint in definition.smooth_domain(*call.args)
        )

    def _find_hidden(
        self, simplified: sp.Expr, values: Mapping[sp.Symbol, sp.Expr]
    ) -> tuple[Constraint, ...]:
        typed: list[Constraint] = []
        for head, given in dict.fromkeys(self.parsed.operations):
            args = [self.normalise(substitute(argument, values)) for argument in given]
            if head is sp.Pow and (power := self._mark_power(*args)) is not None:
                typed += collect_constraints(power)
            else:
                typed += get_node_constraints(head, args)
        enforced = self._simplify_constraints(collect_constraints(self.normalise(simplified)))
        return tuple(c for c in self._simplify_constraints(typed) if c not in enforced)

    def _find_cancellable(self) -> dict[Constraint, None]:
        """Return what rewriting functions could cancel, such as cos(f) != 0 in tan(f)*cos(f)."""
        calls = [
            call
            for call in sp.preorder_traversal(self.normal)
            if call.func in DEFINITIONS and DEFINITIONS[call.func].rewrite
        ]
        own = [c for call in calls for c in get_node_constraints(call.func, call.args)]
        divisors = [c for c in collect_constraints(self.normal) if calls and c.relation == "!="]
        return self._simplify_constraints([*own, *divisors])

    def _simplify_constraints(self, constraints: Sequence[Constraint]) -> dict[Constraint, None]:
        """Drop the factors and the constraints that the declared signs determine."""
        parts = (part for constraint in constraints for part in self._split_constraint(constraint))
        return dict.fromkeys(c for c in parts if not self._infer_signs(c.expr) <= c.allowed_signs)

    def _split_constraint(self, constraint: Constraint) -> Iterator[Constraint]:
        factors = [g for g in sp.Mul.make_args(constraint.expr) if self._infer_signs(g) != POSITIVE]
        if constraint.relation != "!=":
            yield Constraint(sp.Mul(*factors), constraint.relation)
            return
        for factor in factors:
            is_power = factor.is_Pow and factor.exp.is_Rational
            yield Constraint(factor.base if is_power else factor, "!=")

    def _infer_signs(self, expr: sp.Expr) -> frozenset[int]:
        masses = {P} if self.declarations.P == "simplex" else set()
        return infer_signs(expr, self.declarations.symbol_signs, masses)

    def _is_satisfiable(self, constraint: Constraint) -> bool:
        return not self._infer_signs(constraint.expr).isdisjoint(constraint.allowed_signs)

    def _mark_power(self, base: sp.Expr, exponent: sp.Expr) -> sp.Expr | None:
        """Return base**exponent for any sign of `base` where a vector `exponent` is an integer."""
        arrays, symbols = self.declarations.arrays, exponent.free_symbols
        if not symbols or exponent.has(Operator) or any(x.name not in arrays for x in symbols):
            return None
        if exponent not in self._exponent_ranges:
            self._exponent_ranges[exponent] = find_exponent_range(exponent, arrays)
        match self._exponent_ranges[exponent]:
            case low, high, 0 if low == high:
                return build(sp.Pow, base, low)
            case low, high, gap if not gap or base.has(P) or self._infer_signs(base) != POSITIVE:
                return VectorPower(base, exponent, 0, low, high, gap)
        return None

    @cached_property
    def _exponent_ranges(self) -> dict[sp.Expr, ExponentRange | None]:
        return {}

    def __repr__(self) -> str:
        return f"<Formula {self.expr}>"

    def __reduce__(self) -> tuple[type, tuple[ParsedFormula, Declarations]]:
        return Formula, (self.parsed, self.declarations)

    @property
    def vectors(self) -> frozenset[sp.Symbol]:
        return self.declarations.vectors

    @cached_property
    def d1(self) -> sp.Expr:
        return compute_gradient(
            check_derivative_size(self.normal, f), f, self.vectors, self.declarations.symmetric
        )

    @cached_property
    def d2(self) -> sp.Expr:
        return compute_gradient(
            check_derivative_size(self.normal, P), P, self.vectors, self.declarations.symmetric
        )

    def get_direction_symbol(self, stem: str = "v") -> sp.Symbol:
        """Return a symbol for a direction that no parameter uses."""
        names = (stem + "_" * extra for extra in count())
        return sp.Symbol(next(name for name in names if name not in self.declarations.names))

    def apply_step(self, expr: sp.Expr) -> sp.Expr:
        """Return `expr` at the end of the step, (f - ∂₂H, P + ∂₁H), in normal form."""
        return self.normalise(expr.xreplace({f: f - self.d2, P: P + self.d1}))

    def second_variation(self, first: sp.Symbol, second: sp.Symbol | None = None) -> sp.Expr:
        """Differentiate twice along the direction symbol; if mixed, `second` moves along "u"."""
        v = self.get_direction_symbol()
        first_variation = differentiate_along(
            check_derivative_size(self.normal, first), first, v, self.vectors
        )
        check_derivative_size(first_variation, second or first)
        if second in (None, first):
            return differentiate_along(first_variation, first, v, self.vectors)
        return differentiate_along(
            first_variation, second, self.get_direction_symbol("u"), self.vectors | {v}
        )

    @cached_property
    def _names_without_values(self) -> list[str]:
        used = sp.Tuple(self.expr, *(c.expr for c in self.constraints)).free_symbols
        parameters = self.declarations.parameters.values()
        used = used.union(*(p.formula.expr.free_symbols for p in parameters if p.formula))
        return [
            p.name for p in parameters if p.value is None and not p.formula and p.symbol in used
        ]

    def require_values(self) -> None:
        """Refuse to compute while a parameter that is used has a kind and no value."""
        if self.declarations.has_time:
            raise InputError(
                "H depends on the time t, and this call has no time",
                "pass t= to H or H.field, fix it with H.subs(t=...), or use H.flow",
            )
        if missing := self._names_without_values:
            call = f"H.subs({', '.join(f'{name}=...' for name in missing)})"
            hint = ArgumentHint(missing[0], "...", is_declaration=True, python=call)
            raise InputError(
                f"{' and '.join(missing)} must have a value before anything is computed",
                t"use {hint}",
            )


def check_derivative_size(expr: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    if (factor_count := count_derivative_factors(expr, variable)) > limits.DERIVATIVE_FACTORS:
        raise DerivativeSizeError(
            f"the variation in {variable} would have {factor_count:,} factors, past the limit of "
            f"{limits.DERIVATIVE_FACTORS:,}; expand long products, or write them as exp of a sum"
        )
    return expr


@lru_cache(maxsize=32)
def _fix_time(formula: Formula, time: sp.Expr) -> Formula:
    return formula.with_values({TIME.name: time})


def check_matrices(expr: sp.Basic, declarations: Declarations) -> None:
    """Require that the first argument of Apply is a matrix, and that no other is."""
    matrices = {p.symbol for p in declarations.parameters.values() if p.rank == 2}

    def visit(node: sp.Basic) -> None:
        if isinstance(node, Apply):
            if get_applied_matrix(node)[0] not in matrices:
                raise InputError(
                    f"Apply takes a matrix first, and {format_truncated(node.args[0])} is not one",
                    t"declare it, as in {ArgumentHint('K', 'matrix', is_declaration=True)}",
                )
            visit(node.args[1])
        elif node in matrices or isinstance(node, Transposed):
            raise InputError(f"{node} is used outside Apply; write Apply({node}, g) for a matrix")
        else:
            for argument in node.args:
                visit(argument)

    visit(expr)
