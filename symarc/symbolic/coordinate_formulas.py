"""A vector or a matrix that is declared as a formula in the coordinates of a state."""

import re
from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from symarc.errors import InputError, format_truncated
from symarc.symbolic.operators import Operator, Total
from symarc.symbolic.parser import is_free_name, parse_formula

ROW_PREFIX, COLUMN_PREFIX = "row_", "column_"
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*+(?!\s*\()")
_BARE_COORDINATE = re.compile(r"(?:row_|column_)\w+|(?:theta|θ)\d*")


@dataclass(frozen=True)
class CoordinateFormula:
    """`text` in coordinates and scalars. It is `expr`, or if `is_normalised`, expr/Total(expr)."""

    text: str
    expr: sp.Expr
    is_normalised: bool = False

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(symbol.name for symbol in self.expr.free_symbols)

    @property
    def rank(self) -> int:
        return 2 if any(name.startswith((ROW_PREFIX, COLUMN_PREFIX)) for name in self.names) else 1

    @cached_property
    def is_symmetric(self) -> bool:
        """Whether a matrix is proved to equal its transpose."""
        swaps = {
            sp.Symbol(name): sp.Symbol(other + name.removeprefix(prefix))
            for prefix, other in ((ROW_PREFIX, COLUMN_PREFIX), (COLUMN_PREFIX, ROW_PREFIX))
            for name in self.names
            if name.startswith(prefix)
        }
        return _to_even_form(self.expr.xreplace(swaps)) == _to_even_form(self.expr)

    def normalise(self) -> CoordinateFormula:
        if self.is_normalised:
            return self
        return CoordinateFormula(f"({self.text})/Total({self.text})", self.expr, True)


def read_coordinate_formula(name: str, spec: object) -> CoordinateFormula | None:
    """Return None if `spec` has no variable, or is one word that may be a misspelt kind.

    >>> read_coordinate_formula("K", "exp(-(row_theta - column_theta)**2)").rank
    2
    """
    text = str(spec).strip() if isinstance(spec, str | sp.Expr) else ""
    if re.fullmatch(r"[^\W\d][\w ]*", text) and not _BARE_COORDINATE.fullmatch(text):
        return None
    if not (names := [*filter(_is_variable, dict.fromkeys(_NAME.findall(text)))]):
        return None
    if not {"f", "P"}.isdisjoint(names):
        raise InputError(
            f"{name}={format_truncated(text)} depends on f or P",
            "write that part in the Hamiltonian itself",
        )
    try:
        expr = parse_formula(text, names).expr
    except InputError as error:
        raise InputError(t"in {name}, {error.message}") from None
    formula = CoordinateFormula(text, expr)
    for total in expr.atoms(Total):
        if expr == total.args[0] / total:
            formula = CoordinateFormula(text, total.args[0], True)
    if formula.expr.has(Operator) or (formula.is_normalised and formula.rank == 2):
        raise InputError(
            f"{name}={format_truncated(text)} has a sum",
            "leave out Total, Expect and Apply, or write a vector as g/Total(g)",
        )
    return formula


def _is_variable(name: str) -> bool:
    if name.lower() in ("nan", "inf", "infinity") or not (name in "fP" or is_free_name(name)):
        return False
    try:
        parse_formula(name, [])
    except InputError:  # it is not a constant such as pi
        return True
    return False


def _to_even_form(expr: sp.Expr) -> sp.Expr:
    """Give one sign to the argument of each even power and of each Abs."""

    def is_even(node: sp.Expr) -> bool:
        return (node.is_Pow and node.exp.is_even) or node.func.__name__ == "Abs"

    def choose_sign(node: sp.Expr) -> sp.Expr:
        argument, *rest = node.args
        return node.func(min(argument, -argument, key=sp.default_sort_key), *rest)

    return expr.replace(lambda node: bool(is_even(node)), choose_sign)
