"""A user's SymPy expression as text of the formula language, with the same meaning."""

from functools import reduce

import sympy as sp
from sympy.printing.str import StrPrinter

from symarc.symbolic.exact import to_exact_number


class _SourcePrinter(StrPrinter):
    """Prints the nodes that `ExpressionBuilder.rebuild` translates, as it translates them."""

    def _print_Dummy(self, expr: sp.Symbol) -> str:
        return str(expr.name)

    def _print_GoldenRatio(self, expr: sp.Expr) -> str:
        return "((1 + sqrt(5))/2)"

    def _print_re(self, expr: sp.Expr) -> str:
        return f"({self._print(expr.args[0])})"

    def _print_Max(self, expr: sp.Expr) -> str:
        arguments = map(self._print, sorted(expr.args, key=sp.default_sort_key))
        return str(reduce(lambda a, b: f"{type(expr).__name__}({a}, {b})", arguments))

    _print_Wild, _print_Min = _print_Dummy, _print_Max


def format_source(expr: sp.Basic) -> str:
    """Return text for `expr`. A float is exact, where SymPy would print 15 digits.

    >>> format_source(sp.Max(0.5, sp.Symbol("a"), sp.Symbol("b")))
    'Max(Max(1/2, a), b)'
    """
    exact = {x: to_exact_number(x) for x in expr.atoms(sp.Float)}
    return str(_SourcePrinter().doprint(expr.xreplace(exact)))
