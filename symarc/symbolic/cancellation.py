"""Finds the rational value of a constant whose terms cancel, in bounded time.

`sympy.cancel` and `simplify` read exp(p/q) as a polynomial of degree p, and can abort the process.
"""

import math

import sympy as sp

_MAX_OPERATION_COUNT = 400
_MAX_BITS = 200
_MAX_BITS_TO_FACTOR = 64
_MAX_TERM_COUNT = 5_000
_MAX_OPERATIONS_TO_SIMPLIFY, _MAX_DEGREE_BITS = 50, 8


def find_rational_value(value: sp.Expr) -> sp.Rational | None:
    """Return a rational number equal to the constant `value`, if one is found.

    >>> find_rational_value(sp.cosh(1)**2 - sp.sinh(1)**2 - 1), find_rational_value(sp.pi)
    (0, None)
    """
    operation_count = sp.count_ops(value)
    if operation_count > _MAX_OPERATION_COUNT or count_literal_bits(value) > _MAX_BITS:
        return None
    logarithms = {
        x: sp.expand_log(x, factor=count_literal_bits(x) <= _MAX_BITS_TO_FACTOR)
        for x in value.atoms(sp.log)
    }
    split = value.xreplace(logarithms)
    is_expandable = _bound_term_count(split) <= _MAX_TERM_COUNT
    if is_expandable and (expanded := sp.expand(split)).is_Rational:
        return expanded
    numerator, _ = split.rewrite(sp.exp).as_numer_denom()
    if _bound_term_count(numerator) <= _MAX_TERM_COUNT and sp.expand(numerator) == 0:
        return sp.S.Zero
    degree = max((count_literal_bits(x) for x in value.atoms(sp.Function)), default=0)
    if operation_count > _MAX_OPERATIONS_TO_SIMPLIFY or degree > _MAX_DEGREE_BITS:
        return None
    # `simplify` rewrites c*log(x) as log(x**c), so it must not see a logarithm if c may be large.
    if not is_expandable or count_literal_bits(expanded) > _MAX_DEGREE_BITS:
        split = split.xreplace({x: sp.Dummy(real=True) for x in split.atoms(sp.log)})
    simplified = sp.simplify(split)
    return simplified if simplified.is_Rational else None


def count_literal_bits(expr: sp.Expr) -> int:
    """Return the length of the longest integer in `expr`."""
    return max((max(abs(r.p), r.q).bit_length() for r in expr.atoms(sp.Rational)), default=0)


def _bound_term_count(value: sp.Expr) -> int:
    """Bound the number of terms of `value`, or of a part of it, once it is expanded."""
    counts = [*map(_bound_term_count, value.args)]
    if value.is_Add:
        return sum(counts)
    if value.is_Pow and value.exp.is_Rational:
        return min(counts[0], _MAX_TERM_COUNT + 1) ** min(max(int(abs(value.exp)), 1), 64)
    total = math.prod(counts)
    return total if value.is_Mul or total > _MAX_TERM_COUNT else 1
