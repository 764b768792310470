"""Sums that print a positive term first: a - b, where SymPy would print -b + a."""

import sympy as sp
from sympy.printing.printer import Printer


class Add(sp.Add):
    """A sum that differs from SymPy's only in printing. SymPy hashes it by its name."""

    __slots__ = ()
    __hash__ = sp.Add.__hash__

    @property
    def func(self) -> type:
        return sp.Add

    def __eq__(self, other: object) -> bool:
        return isinstance(other, sp.Add) and self.args == other.args

    def __reduce_ex__(self, protocol: object) -> tuple[type, tuple[sp.Expr, ...]]:
        return sp.Add, self.args

    def _sympystr(self, printer: Printer) -> str:
        terms = sorted(self.as_ordered_terms(), key=lambda term: term.could_extract_minus_sign())
        return printer._print_Add(sp.Add(*terms, evaluate=False), order="none")

    _latex = _pretty = _sympystr


def order_positive_first(expr: sp.Expr) -> sp.Expr:
    """Return an expression equal to `expr` that prints a positive term first, if it has one.

    >>> from symarc.symbolic.operators import P, f
    >>> f - P, order_positive_first(f - P), order_positive_first(f - P) == f - P
    (-P + f, f - P, True)
    """
    if expr.is_Add and expr.as_ordered_terms()[0].could_extract_minus_sign():
        return Add(*expr.args, evaluate=False)
    return expr
