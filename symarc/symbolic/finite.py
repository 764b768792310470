"""A Hamiltonian on a finite Θ, as plain SymPy."""

from functools import cached_property

import sympy as sp

from symarc import limits
from symarc.errors import InputError
from symarc.settings import use_numpy_defaults_in_methods
from symarc.symbolic.components import Components, Entries
from symarc.symbolic.constraints import Constraint
from symarc.symbolic.definition import RealFunction, to_public_form
from symarc.symbolic.formula import Formula
from symarc.symbolic.operators import P, f
from symarc.symbolic.parameters import Parameter
from symarc.symbolic.variations import differentiate_along
from symarc.validation import validate_integer


@use_numpy_defaults_in_methods
class FiniteHamiltonian:
    """H and its derivatives in f1..fn and P1..Pn. A vector q becomes q1..qn, a matrix K1_1..Kn_n.

    Attributes:
        f, P, v: The symbols of f, of P, and of the direction in `saddle_conditions`.

    >>> finite = FiniteHamiltonian(Formula.read("Expect(f**2)", {}), 2)
    >>> finite.expr, list(finite.d1)
    (P1*f1**2 + P2*f2**2, [2*P1*f1, 2*P2*f2])
    """

    def __init__(
        self, formula: Formula, n: int, symbols: dict[sp.Symbol, sp.Symbol] | None = None
    ) -> None:
        self.n = n = validate_point_count(formula, n, limits.SYMBOLIC_POINTS)
        self._formula = formula
        self._symbols = symbols or {}
        self._entries: dict[sp.Symbol, Entries] = {
            symbol: self._make_symbols(symbol.name)
            for symbol in (f, P, formula.get_direction_symbol())
        }
        for parameter in formula.declarations.parameters.values():
            if parameter.rank:
                self._entries[parameter.symbol] = self._make_parameter_entries(parameter)
        self._components = Components(n, self._entries)
        self.f, self.P = self._entries[f], self._entries[P]
        self.v = self._entries[formula.get_direction_symbol()]

    def __repr__(self) -> str:
        return f"H = {self.expr}"

    def _repr_latex_(self) -> str:
        return f"$H = {sp.latex(self.expr)}$"

    @cached_property
    def expr(self) -> sp.Expr:
        """H itself."""
        return self._convert(self._components.expand_scalar(self._formula.expr))

    @cached_property
    def d1(self) -> sp.Matrix:
        """The gradient in f, as a column."""
        return self._make_column(self._formula.d1)

    @cached_property
    def d2(self) -> sp.Matrix:
        """The gradient in P, as a column."""
        return self._make_column(self._formula.d2)

    @cached_property
    def hessian_f(self) -> sp.Matrix:
        """Entry (i, j) is ∂²H/∂fᵢ∂fⱼ."""
        return self._compute_jacobian(self._formula.d1, f)

    @cached_property
    def hessian_P(self) -> sp.Matrix:
        """Entry (i, j) is ∂²H/∂Pᵢ∂Pⱼ."""
        return self._compute_jacobian(self._formula.d2, P)

    @cached_property
    def hessian_mixed(self) -> sp.Matrix:
        """Entry (i, j) is ∂²H/∂fᵢ∂Pⱼ."""
        return self._compute_jacobian(self._formula.d1, P)

    @cached_property
    def saddle_conditions(self) -> list[sp.Basic]:
        """H is saddle if both hold for all v1..vn. On the simplex, the second has Σv = 0."""
        formula, v = self._formula, self.v
        tangent = [*v[:-1], -sp.Add(*v[:-1])] if formula.declarations.P == "simplex" else v
        along_P = Components(self.n, {**self._entries, formula.get_direction_symbol(): tangent})
        in_f = self._convert(self._components.expand_scalar(formula.second_variation(f)))
        in_P = self._convert(along_P.expand_scalar(formula.second_variation(P)))
        return [sp.Le(in_f, 0, evaluate=False), sp.Ge(in_P, 0, evaluate=False)]

    @cached_property
    def compatibility_conditions(self) -> list[sp.Basic]:
        """Definition 4: the end of the step, and so all of it, lies in the convex domain."""
        declarations = self._formula.declarations
        conditions = []
        if declarations.P == "simplex":
            conditions.append(sp.Eq(sp.Add(*self.d1), 0, evaluate=False))
        if declarations.P != "real":
            above = sp.Ge if declarations.P == "simplex" else sp.Gt
            steps = self._make_column(P + self._formula.d1)
            conditions += [above(step, 0, evaluate=False) for step in steps]
        for constraint in declarations.constraints:
            if constraint.expr.has(f, P):
                ends = dict.fromkeys(self._make_column(self._formula.apply_step(constraint.expr)))
                conditions += [Constraint(end, constraint.relation).to_sympy() for end in ends]
        return conditions

    def _make_symbols(self, stem: str) -> tuple[sp.Symbol, ...]:
        used_names = self._formula.declarations.names
        while stem[-1].isdigit() or any(f"{stem}{i + 1}" in used_names for i in range(self.n)):
            stem += "_"
        return tuple(sp.Symbol(f"{stem}{i + 1}") for i in range(self.n))

    def _make_parameter_entries(self, parameter: Parameter) -> Entries:
        if parameter.value is not None:
            return parameter.value.exact.tolist()
        if parameter.rank == 1:
            return self._make_symbols(parameter.name)
        rows = [self._make_symbols(row.name) for row in self._make_symbols(parameter.name)]
        if parameter.kind != "psd matrix":
            return rows
        return [[rows[min(i, j)][max(i, j)] for j in range(self.n)] for i in range(self.n)]

    def _convert(self, expr: sp.Expr) -> sp.Expr:
        return self._convert_entries([expr])[0]

    def _convert_entries(self, entries: list[sp.Expr]) -> list[sp.Expr]:
        if not (self._symbols or self._formula.normal.has(RealFunction)):
            return entries
        return list(to_public_form(sp.Tuple(*entries), self._symbols))

    def _make_column(self, expr: sp.Expr) -> sp.Matrix:
        return sp.Matrix(self._convert_entries(self._components.expand_vector(expr)))

    def _compute_jacobian(self, expr: sp.Expr, variable: sp.Symbol) -> sp.Matrix:
        v = self._formula.get_direction_symbol()
        change = differentiate_along(expr, variable, v, self._formula.vectors)
        entries = []
        for j in range(self.n):
            unit = [sp.S.One if i == j else sp.S.Zero for i in range(self.n)]
            entries += self._components.with_entries(v, unit).expand_vector(change)
        return sp.Matrix(self.n, self.n, self._convert_entries(entries)).T


def validate_point_count(formula: Formula, n: int, limit: int) -> int:
    """Return `n` as a number of points that the formula's vectors and matrices allow."""
    n = validate_integer(n, "n", 1, limit)
    if formula.declarations.n not in (None, n):
        names = ", ".join(formula.declarations.arrays)
        raise InputError(
            f"n is {n}, and the length of {names} is {formula.declarations.n}; make them equal"
        )
    return n
