"""The Taylor coefficients of loggamma and its derivatives in float64, across points.

Each is a multiple of Hurwitz's ζ(s, x), the sum of (x + j)**-s over j ≥ 0. Ten terms are added, and
the Euler-Maclaurin formula gives the rest to under 2⁻⁵³ of the sum.
"""

import math

from gmpy2 import mpq
from mpmath import bernfrac

from symarc.numeric.compiled.compiler import compiled, compiled_inline
from symarc.numeric.compiled.logarithm import compute_log
from symarc.numeric.compiled.memory import Floats
from symarc.numeric.compiled.vectors import (
    LANE_COUNT,
    Vector,
    broadcast_vector,
    count_vectors,
    load_vector,
    store_vector,
)

_TERM_COUNT = 10
_CORRECTIONS = tuple(float(mpq(*bernfrac(k)) / math.factorial(k)) for k in range(2, 20, 2))


@compiled
def compute_polygamma_coefficients(
    out: Floats, x: Floats, count: int, derivative_order: int, k: int
) -> None:
    """Set `out` to coefficient k of polygamma(derivative_order, ·) at x, or NaN unless x > 0.

    The `derivative_order` -1 stands for loggamma.
    """
    s, factor = derivative_order + k + 1, 1.0
    if s == 0:
        for p in range(count):
            out[p] = math.lgamma(x[p]) if x[p] > 0 else math.nan
        return
    for j in range(2, max(s, k + 1)):  # (s - 1)!/k!
        factor *= (j if j < s else 1) / (j if j <= k else 1)
    for index in range(count_vectors(count)):
        p = index * LANE_COUNT
        store_vector(out, p, _sum_zeta_terms(load_vector(x, p), s))
    for p in range(count):
        total = out[p] - compute_log(x[p] + _TERM_COUNT) if s == 1 else out[p]
        out[p] = (-factor if s % 2 else factor) * total if x[p] > 0 else math.nan


@compiled_inline
def _sum_zeta_terms(x: Vector, s: int) -> Vector:
    """Return ζ(s, x). For s = 1, the integral over the tail is left out."""
    one = broadcast_vector(1.0)
    inverse = one / (x + broadcast_vector(float(_TERM_COUNT)))
    total, term = broadcast_vector(0.5), broadcast_vector(float(s)) * inverse
    for j, correction in enumerate(_CORRECTIONS):
        total = total + broadcast_vector(correction) * term
        term = term * (broadcast_vector((s + 2.0 * j + 1) * (s + 2 * j + 2)) * inverse * inverse)
    integral = broadcast_vector(1 / (s - 1) if s > 1 else 0.0)
    total = (total * inverse + integral) * _raise_to_power(inverse, s - 1)
    for j in range(_TERM_COUNT - 1, -1, -1):
        total = total + _raise_to_power(one / (x + broadcast_vector(float(j))), s)
    return total


@compiled_inline
def _raise_to_power(base: Vector, exponent: int) -> Vector:
    result = broadcast_vector(1.0)
    while exponent:
        result = result * base if exponent & 1 else result
        base, exponent = base * base, exponent >> 1
    return result
