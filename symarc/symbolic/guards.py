"""Construction of one node, within limits that keep SymPy's simplification finite and correct."""

from collections.abc import Sequence

import sympy as sp
from sympy.functions.elementary.hyperbolic import HyperbolicFunction

from symarc import limits
from symarc.errors import InputError, format_truncated
from symarc.precision import PRECISION_LOCK, precision
from symarc.symbolic.cancellation import count_literal_bits
from symarc.symbolic.constants import NOT_REAL, OpaqueConstant, apply_head, get_sign, to_ball
from symarc.symbolic.functions import DEFINITIONS
from symarc.symbolic.natural_domain import get_node_constraints
from symarc.symbolic.operators import Operator

_LITERAL_BITS = int(limits.LITERAL_DIGITS * 3.33)


def build(head: type[sp.Expr], *args: sp.Expr) -> sp.Expr:
    """Return head(*args). Refuse it if SymPy would not terminate, or if it is not real."""
    _check_arguments(head, args)
    with PRECISION_LOCK:  # to decide about a constant, SymPy sets mpmath's precision
        if head in (sp.Add, sp.Mul) or not all(argument.is_number for argument in args):
            result = apply_head(head, *args)
        else:
            result = _build_constant(head, args)
    if result.func in (sp.Pow, sp.exp) and result.args != args:
        _check_arguments(result.func, result.args)  # or its text could not be read back
    if count_literal_bits(result) > _LITERAL_BITS:
        raise _make_length_error()
    if result.has(*NOT_REAL):
        raise _make_domain_error(head, args)
    return result


def _build_constant(head: type[sp.Expr], args: Sequence[sp.Expr]) -> sp.Expr:
    for constraint in get_node_constraints(head, args):
        if get_sign(constraint.expr) not in constraint.allowed_signs:
            raise _make_domain_error(head, args)
    unevaluated = head(*args, evaluate=False)
    try:
        result = apply_head(head, *args)
    except ArithmeticError, AttributeError, TypeError:  # SymPy could not decide a comparison
        return OpaqueConstant(unevaluated) if get_sign(unevaluated) else sp.S.Zero
    # To reduce an angle, SymPy introduces functions such as floor.
    is_supported = all(
        call.func in DEFINITIONS or isinstance(call, Operator) for call in result.atoms(sp.Function)
    )
    return result if is_supported else OpaqueConstant(unevaluated)


def _check_arguments(head: type[sp.Expr], args: tuple[sp.Expr, ...]) -> None:
    if head is sp.Pow:
        _check_power(*args)
    elif head is sp.exp:
        # SymPy turns exp(c*log(x)) into x**c.
        for term in sp.Add.make_args(args[0]):
            for logarithm in term.atoms(sp.log):
                _check_power(logarithm.args[0], term.as_coeff_Mul()[0])
    if head is not sp.log and head in DEFINITIONS and not DEFINITIONS[head].branches:
        _check_size(args[-1], limits.CONSTANT_ARGUMENT, f"the argument of {head.__name__}")
        _check_nesting(head, args[-1])


def _check_nesting(head: type[sp.Expr], argument: sp.Expr) -> None:
    """SymPy evaluates a constant again at each level, and splits what stands under a hyperbolic
    function into its real and imaginary parts.
    """
    hyperbolic = issubclass(head, HyperbolicFunction)
    if not argument.is_number and not hyperbolic:
        return
    kind = sp.Function if argument.is_number else HyperbolicFunction
    if _count_nested_calls(argument, kind) >= limits.CALL_DEPTH:
        raise InputError(f"functions nest past the limit of {limits.CALL_DEPTH}; flatten them")
    for power in argument.atoms(sp.Pow, sp.exp) if hyperbolic else ():
        role = f"an exponent under {head.__name__}"
        degree = power.exp
        if power.is_Pow:
            degree = degree if degree.is_number else degree.as_coeff_Add()[0]
            _check_size(degree, limits.HYPERBOLIC_EXPONENT, role)
        for number in degree.atoms(sp.Rational):
            if abs(number.p) > limits.HYPERBOLIC_NUMERATOR:
                raise InputError(
                    f"{role} holds {format_truncated(number, 30)}, whose numerator is past the "
                    f"limit of {limits.HYPERBOLIC_NUMERATOR:,}; round it, or write {head.__name__} "
                    f"with exp"
                )


def _count_nested_calls(expr: sp.Expr, kind: type) -> int:
    return isinstance(expr, kind) + max(
        (_count_nested_calls(arg, kind) for arg in expr.args), default=0
    )


def _check_power(base: sp.Expr, exponent: sp.Expr) -> None:
    _check_size(exponent, limits.EXPONENT, "an exponent")
    growth = abs(exponent.as_coeff_Add()[0])
    if growth > 1 and (count_literal_bits(base) - 1) * growth > _LITERAL_BITS:
        raise _make_length_error()
    check_root(base, exponent)


def check_root(base: sp.Expr, exponent: sp.Expr) -> None:
    """Refuse a fractional power of a number that SymPy would not finish simplifying."""
    if exponent.is_Rational and exponent.q > 1 and base.as_coeff_Mul()[0] != 1:
        # SymPy factorises a number to take its root.
        size = count_literal_bits(number := base.as_coeff_Mul()[0])
        if size > 1000 or (exponent.q > limits.EXPONENT and not _has_equal_multiplicities(number)):
            raise InputError(
                f"the power {format_truncated(exponent, 20)} of {format_truncated(number, 20)} is "
                f"past the limit for exact roots; write both with fewer digits, as in 1/3 for "
                f"0.333333"
            )


def _has_equal_multiplicities(number: sp.Rational) -> bool:
    """Return whether its primes have equal exponents. If not, SymPy's roots grow huge."""
    parts = abs(number.p), number.q
    return max(parts) < 2**64 and all(len({*sp.factorint(k).values()}) < 2 for k in parts)


def _make_domain_error(head: type[sp.Expr], args: Sequence[sp.Expr]) -> InputError:
    return InputError(
        f"{format_truncated(head(*args, evaluate=False))} is not a finite real number; look for a "
        f"division by zero, or a logarithm or root of a negative number"
    )


def _check_size(value: sp.Expr, limit: int, role: str) -> None:
    if not value.is_number:
        return
    with precision(256):
        too_large = abs(to_ball(value)) > limit
    if too_large:
        raise InputError(f"{role} is past the limit of {limit:,} in size; rescale the formula")


def _make_length_error() -> InputError:
    return InputError(
        f"a number in the formula is past the limit of {limits.LITERAL_DIGITS:,} digits; "
        "rescale the formula"
    )
