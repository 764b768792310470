"""SymPy expressions as text for the verifier."""

import keyword
import unicodedata
from collections.abc import Iterable

import sympy as sp
from sympy.printing.str import StrPrinter

from symarc.checks.formal import FormalStatement
from symarc.errors import format_truncated
from symarc.symbolic.operators import Expect, P, Total, f
from symarc.verifier.context import Context
from symarc.verifier.errors import CertificateError
from symarc.verifier.facts import SideConditionError
from symarc.verifier.functions import CONSTANTS
from symarc.verifier.parser import parse_claims
from symarc.verifier.terms import Claim, Term, make_term

type Expression = sp.Expr | int


class SymbolTable(StrPrinter):
    """Prints expressions, and names their symbols. Each is a vector unless among `scalars`."""

    def __init__(self, scalars: Iterable[sp.Symbol] = ()) -> None:
        super().__init__()
        self.scalars = set(scalars) - {f, P}
        self.terms: dict[str, Term] = {}
        self._names: dict[sp.Symbol, str] = {}
        for symbol in f, P:
            self.format(symbol)

    @property
    def kinds(self) -> dict[str, str]:
        return {name: "vector" if x.is_pointwise else "real" for name, x in self.terms.items()}

    def format(self, value: Expression) -> str:
        expr = sp.sympify(value, strict=True)
        for atom in expr.atoms():
            is_constant = atom.is_Rational or atom is sp.E or str(atom) in CONSTANTS
            if not (is_constant or atom.is_Symbol):
                raise CertificateError(f"{format_truncated(atom)} is not an exact real number")
        return str(self.doprint(expr))

    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        if symbol not in self._names:
            # Distinct SymPy symbols can share a name, and a name need not be an identifier.
            name = unicodedata.normalize("NFKC", symbol.name)  # as Python's parser does
            name = name if name.isidentifier() else "x"
            while name in (*self.terms, *CONSTANTS, "E") or keyword.iskeyword(name):
                name += "_"
            self._names[symbol] = name
            self.terms[name] = make_term(
                "scalar" if symbol in self.scalars else "vector", name=name
            )
        return self._names[symbol]

    _print_Dummy = _print_Symbol


def state_identity(left: sp.Expr, right: sp.Expr) -> FormalStatement:
    """Return left == right, assuming the signs of the symbols and that both sides are defined.

    Raise CertificateError unless the normal forms of the sides are equal.
    """
    sides = sp.Tuple(left, right)
    symbols = sorted(sides.free_symbols, key=sp.default_sort_key)
    table = SymbolTable(() if sides.has(Total, Expect) else symbols)
    formula = f"{table.format(left)} == {table.format(right)}"
    (goal,) = parse_claims(formula, table.terms)
    context = Context(table.terms).assume(
        *(
            Claim(table.terms[table.format(x)], ">" if x.is_positive else ">=")
            for x in symbols
            if x.is_nonnegative
        )
    )
    while True:
        try:
            is_equal = context.holds(*goal)
            break
        except SideConditionError as error:
            # A strict side condition holds wherever the sides are defined.
            condition = Claim(error.polynomial.term, error.relation)
            if condition.relation == ">=" or condition in context.claims:
                raise
            context = context.assume(condition)
    if not is_equal:
        raise CertificateError(f"the sides of {format_truncated(formula)} differ")
    return FormalStatement("relation", formula, table.kinds, (*map(str, context.hypotheses),))
