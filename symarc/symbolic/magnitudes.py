"""Substitution of exact values, with limits on the size of the constants that result.

To find the sign of sin(exp(1e9)) it computes π to 400 million digits, and it writes 2**1e9 out.
"""

from collections.abc import Mapping

import sympy as sp
from flint import arb

from symarc import limits
from symarc.errors import InputError
from symarc.precision import precision
from symarc.symbolic.cancellation import count_literal_bits
from symarc.symbolic.constants import NOT_REAL, apply_head, to_ball
from symarc.symbolic.guards import check_root
from symarc.symbolic.operators import Operator


def apply_within_limits(head: type[sp.Expr], *args: sp.Expr) -> sp.Expr:
    """Return head(*args). Refuse it if a constant argument or power is past the digit limits.

    >>> apply_within_limits(sp.sin, sp.exp(10**9))
    Traceback (most recent call last):
    symarc.errors.InputError: with these values, an argument or exponent has over 4,000 digits...
    """
    if head is sp.Mul and sp.S.Zero in set(args) and set(args).isdisjoint(NOT_REAL):
        return sp.S.Zero  # SymPy would ask whether each term of each factor is finite
    if head not in (sp.Add, sp.Mul, sp.log) and not issubclass(head, Operator):
        _check_argument(args[-1])
    if head is sp.Pow:
        _check_power(*args)
    elif head is sp.exp:  # SymPy turns exp(c*log(x)) into x**c
        for term in sp.Add.make_args(args[0]):
            for factor in sp.Mul.make_args(term):
                if isinstance(factor, sp.log):
                    _check_power(factor.args[0], term.as_coeff_Mul()[0])
    return apply_head(head, *args)


def substitute_constants(expr: sp.Expr, values: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    """Return `expr.xreplace(values)`, with each node that changes made by `apply_within_limits`."""
    if not expr.args:
        return values.get(expr, expr)
    args = tuple(substitute_constants(argument, values) for argument in expr.args)
    return expr if args == expr.args else apply_within_limits(expr.func, *args)


def _check_argument(value: sp.Expr) -> None:
    if not value.is_number:
        return
    with precision(256):  # the ball of an iterated power is wide, or infinite; NaN means undefined
        size = to_ball(value)
        too_large = not size.is_nan() and not abs(size) < arb(10) ** limits.LITERAL_DIGITS
    if too_large:
        raise _make_limit_error("an argument or exponent", limits.LITERAL_DIGITS)


def _check_power(base: sp.Expr, exponent: sp.Expr) -> None:
    check_root(base, exponent)
    growth = abs(exponent.as_coeff_Add()[0])
    if growth.is_Rational and growth > 1:
        bits = count_literal_bits(base if base.is_number else base.as_coeff_Mul()[0]) - 1
        if 3 * bits * growth > 10 * limits.POWER_DIGITS:
            raise _make_limit_error("a power", limits.POWER_DIGITS)


def _make_limit_error(subject: str, digits: int) -> InputError:
    return InputError(
        f"with these values, {subject} has over {digits:,} digits, which is the limit for exact "
        "work; rescale the formula"
    )
