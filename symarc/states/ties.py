"""Which entries of a formula on a grid are provably equal."""

from collections.abc import Iterator, Mapping
from fractions import Fraction

import gmpy2
import numpy as np
import sympy as sp

from symarc.numeric.arithmetics.floats import ArrayArithmetic
from symarc.numeric.columns import Column, find_first_occurrences
from symarc.numeric.lowering import lower_expressions
from symarc.states.axes import UniformNodes
from symarc.states.grid import Coordinate


class _RationalArithmetic(ArrayArithmetic):
    def constant(self, value: int | Fraction | sp.Expr) -> gmpy2.mpq:
        return gmpy2.mpq(value.numerator, value.denominator)


def find_equal_entries(
    expr: sp.Expr, inputs: Mapping[str, Column], floats: np.ndarray, rounding: float
) -> np.ndarray:
    """Return, for each entry, the first index at which all polynomials in `expr` are equal."""
    if not inputs:
        return np.zeros(len(floats), dtype=int)
    first = np.arange(len(floats))
    candidates = _find_near_duplicates(floats, rounding)
    fractions = {name: _get_fractions(column, candidates) for name, column in inputs.items()}
    if len(candidates) and all(values is not None for values in fractions.values()):
        program = lower_expressions(
            set(_iterate_polynomials(expr)), expr.free_symbols, pointwise=True
        )
        keys = zip(*program.run(_RationalArithmetic(len(candidates)), fractions), strict=True)
        first[candidates] = candidates[find_first_occurrences(keys)]
    return first


def _find_near_duplicates(floats: np.ndarray, rounding: float) -> np.ndarray:
    order = np.argsort(floats, kind="stable")
    ordered = floats[order]
    with np.errstate(all="ignore"):
        close = np.diff(ordered) <= 3 * rounding * abs(ordered[1:])
    return np.union1d(order[:-1][close], order[1:][close])


def _get_fractions(column: Column, index: np.ndarray) -> np.ndarray | None:
    if isinstance(column, Coordinate) and isinstance(column.axis, UniformNodes):
        return column.axis.get_fractions_at(column.get_axis_indices(index))
    return None


def _iterate_polynomials(expr: sp.Expr) -> Iterator[sp.Expr]:
    """Yield the maximal subexpressions that are polynomials with rational coefficients."""
    if expr.is_number:
        return
    if _is_polynomial(expr):
        yield expr
        return
    parts = expr.args
    if expr.is_Add or expr.is_Mul:
        polynomials = [part for part in parts if _is_polynomial(part)]
        parts = (expr.func(*polynomials), *(part for part in parts if part not in polynomials))
    for part in parts:
        yield from _iterate_polynomials(part)


def _is_polynomial(expr: sp.Expr) -> bool:
    if expr.is_Pow:
        return bool(expr.exp.is_Integer and 0 < expr.exp <= 16) and _is_polynomial(expr.base)
    if expr.is_Add or expr.is_Mul:
        return all(map(_is_polynomial, expr.args))
    return bool(expr.is_Symbol or expr.is_Rational)
