"""Which entries of a vector exponent are integers: the last arguments of a `VectorPower`."""

import math
from collections.abc import Iterable, Mapping

import numpy as np
import sympy as sp

from symarc import limits
from symarc.precision import precision
from symarc.symbolic.arrays import ExactArray
from symarc.symbolic.constants import to_ball
from symarc.symbolic.exact import to_exact_number
from symarc.symbolic.magnitudes import substitute_constants

type ExponentRange = tuple[sp.Integer, sp.Integer, sp.Rational]


def find_exponent_range(
    exponent: sp.Expr, arrays: Mapping[str, ExactArray]
) -> ExponentRange | None:
    """Return (low, high, gap) for an exponent in the vectors `arrays`, if it has an integer."""
    values = _list_values(exponent, arrays)
    integers = {x for x in values if x.is_Integer}
    if not integers or max(map(abs, integers)) > limits.EXPONENT:
        return None
    with precision(256):
        sines = [float(to_ball(x).sin_pi().abs_lower()) for x in values - integers]
    if not all(sine > 0 for sine in sines):
        return None
    gap = sp.Integer(2) ** (math.frexp(min(sines))[1] - 2) if sines else sp.S.Zero
    return min(integers), max(integers), gap


def _list_values(exponent: sp.Expr, arrays: Mapping[str, ExactArray]) -> set[sp.Expr]:
    """Return the entries of `exponent`, or at least those that determine its range."""
    symbols = sorted(exponent.free_symbols, key=str)
    columns = [arrays[x.name].given for x in symbols]
    if exponent.is_Symbol and columns[0].dtype != object:
        return {*map(to_exact_number, _select_extremes(columns[0]))}
    rows = set(zip(*(column.tolist() for column in columns), strict=True))
    bindings = (dict(zip(symbols, map(to_exact_number, row), strict=True)) for row in rows)
    return {substitute_constants(exponent, values) for values in bindings}


def _select_extremes(values: np.ndarray) -> Iterable[float]:
    """Select the integers, and the entries that may be nearest to an integer without being one."""
    distances = abs(values - np.rint(values))
    nearest = distances.min(initial=1, where=distances > 0)
    return np.unique(values[distances <= nearest + 2 * np.spacing(abs(values).max())]).tolist()
