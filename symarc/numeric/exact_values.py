"""No ball shows that a value is exactly 0, so the entries that may be are written out."""

from collections.abc import Mapping

import sympy as sp

from symarc.errors import InputError
from symarc.numeric.columns import Column, NormalisedColumn
from symarc.symbolic.components import Components
from symarc.symbolic.magnitudes import substitute_constants
from symarc.symbolic.normal_form import normalise
from symarc.symbolic.operators import Total

_MAX_IRRATIONAL_ENTRIES = 200  # each may hold a sum of all of them


def compute_exact_values(
    expr: sp.Expr, columns: Mapping[str, Column], n: int, points: list[int]
) -> dict[int, sp.Expr]:
    """Return the exact value of `expr` at `points`; or nothing, if that is past the limits."""
    try:
        expr = _substitute_constant_columns(expr, columns)
        entries = {symbol: columns[symbol.name].to_exact() for symbol in expr.free_symbols}
        irrational = (sum(not x.is_Rational for x in values.flat) for values in entries.values())
        if max(irrational, default=0) > _MAX_IRRATIONAL_ENTRIES:
            return {}
        values = Components(n, entries).expand_vector(expr)
    except InputError:  # a constant too large for exact work, which balls may still resolve
        return {}
    return {i: values[i] for i in points}


def _substitute_constant_columns(expr: sp.Expr, columns: Mapping[str, Column]) -> sp.Expr:
    """Simplify `expr`, given that some columns are the same at every point and some sum to 1."""
    vectors = {sp.Symbol(name): c for name, c in columns.items() if c.floats.ndim == 1}
    expr = normalise(expr, frozenset(vectors))
    constant = {
        symbol: column.to_exact()[0]
        for symbol, column in vectors.items()
        if expr.has(symbol)
        and not isinstance(column, NormalisedColumn)
        and not column.find_duplicates().any()
    }
    masses = {
        Total(symbol): sp.S.One for symbol, c in vectors.items() if isinstance(c, NormalisedColumn)
    }
    return normalise(substitute_constants(expr, constant), frozenset(vectors)).xreplace(masses)
