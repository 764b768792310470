"""Derivatives of index-free expressions, for every n."""

from collections.abc import Iterable, Set

import sympy as sp

from symarc.aliases import FormulaLike
from symarc.errors import InputError, format_truncated
from symarc.hamiltonian import Hamiltonian, validate_hamiltonian
from symarc.settings import use_numpy_defaults
from symarc.symbolic.declarations import TIME, read_expression
from symarc.symbolic.definition import to_public_form
from symarc.symbolic.formula import check_matrices
from symarc.symbolic.normal_form import normalise, to_display_form
from symarc.symbolic.operators import P, f
from symarc.symbolic.variations import differentiate_along
from symarc.validation import validate_iterable


@use_numpy_defaults
def derivative(
    expr: FormulaLike,
    df: FormulaLike | int = 0,
    dP: FormulaLike | int = 0,
    scalars: Iterable[sp.Symbol] = (),
) -> sp.Expr:
    """Return d/dλ of `expr` at (f + λ·df, P + λ·dP). Each is SymPy, or text in f and P.

    A symbol may have its own value at each point, unless it is among `scalars`.
    With Abs, Max or Min, the result holds away from their kinks, as `H.d1` does.

    >>> from symarc import Total
    >>> q, v = sp.symbols("q v")
    >>> derivative(Total(q * f**2), df=v), derivative("Expect(f**2)", df="f")
    (2*Total(f*q*v), 2*Expect(f**2))
    """
    scalars = validate_iterable(scalars, "scalars", "SymPy symbols")
    if not all(isinstance(symbol, sp.Symbol) for symbol in scalars):
        raise InputError(f"scalars is {format_truncated(scalars)}; give a list of SymPy symbols")
    inputs = expr, df, dP
    symbols = {s.name: s for x in inputs if isinstance(x, sp.Basic) for s in x.free_symbols}
    parsed = [read_expression(x, ["f", "P", *symbols]) for x in inputs]
    vectors = {sp.Symbol(name) for name, s in symbols.items() if s not in scalars}
    result = _differentiate(parsed[0], parsed[1], parsed[2], {f, P, *vectors})
    return to_public_form(result, {sp.Symbol(name): symbol for name, symbol in symbols.items()})


@use_numpy_defaults
def rate_along(H: Hamiltonian, expr: FormulaLike) -> sp.Expr:
    """Return the time derivative of a scalar or pointwise `expr` along the flows of `H`.

    `expr` is text or SymPy. The result holds away from the kinks of `expr` and `H`. It includes
    the partial derivative by an undeclared t.

    >>> rate_along(Hamiltonian("-Expect(f)", P="positive"), "Total(P**2)")
    -2*Total(P**2)
    """
    formula = validate_hamiltonian(H).formula
    quantity = read_expression(expr, formula.declarations.with_time().names)
    check_matrices(quantity, formula.declarations)
    quantity = quantity.xreplace(formula.declarations.scalar_values)
    rate = _differentiate(quantity, -formula.d2, formula.d1, formula.vectors)
    if quantity.has(TIME) and formula.declarations.with_time().has_time:
        rate += to_display_form(formula.normalise(formula.normalise(quantity).diff(TIME)))
    return to_public_form(rate, {})


def _differentiate(expr: sp.Expr, df: sp.Expr, dP: sp.Expr, vectors: Set[sp.Symbol]) -> sp.Expr:
    directions = {f: sp.Dummy("df"), P: sp.Dummy("dP")}
    normal = normalise(expr, vectors)
    change = sp.Add(*(differentiate_along(normal, x, v, vectors) for x, v in directions.items()))
    return to_display_form(
        normalise(change.xreplace({directions[f]: df, directions[P]: dP}), vectors)
    )
