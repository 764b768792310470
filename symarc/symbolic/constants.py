"""Real constants in ball arithmetic.

SymPy's evalf does not track errors through functions: it gives 0 for log(1 + 1e-12) at low
precision, and its automatic simplification acts on signs that it finds in that way.
"""

import math
from collections.abc import Mapping
from functools import lru_cache

import flint
import sympy as sp
from flint import arb, fmpq
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.printer import Printer

from symarc.errors import InputError, format_truncated
from symarc.precision import precision, refine_precision
from symarc.symbolic.cancellation import find_rational_value
from symarc.symbolic.definition import to_sympy_float
from symarc.symbolic.functions import DEFINITIONS

NOT_REAL = sp.I, sp.zoo, sp.nan, sp.oo, -sp.oo, sp.AccumBounds
_NAMED_CONSTANTS = {
    sp.pi: arb.pi,
    sp.E: arb.const_e,
    sp.EulerGamma: arb.const_euler,
    sp.Catalan: arb.const_catalan,
}
_GUARD_BITS_BEFORE_SIMPLIFYING = 2_048
_TEST_BITS = 64
# SymPy decides a sign at 14 bits with at least 5 guard bits, so it tolerates a loss of fewer.
_MAX_BITS_LOST = 12


class OpaqueConstant(sp.AtomicExpr):
    """A nonzero constant whose digits cancel. SymPy sees its sign and value, but not its parts."""

    __slots__ = ("expr",)
    expr: sp.Expr
    is_number = is_NumberSymbol = is_commutative = is_real = is_nonzero = True

    def __new__(cls, expr: sp.Expr) -> OpaqueConstant:
        constant = super().__new__(cls)
        constant.expr = expr
        return constant

    def __reduce_ex__(self, protocol: object) -> tuple[type, tuple[sp.Expr]]:
        return OpaqueConstant, (self.expr,)

    def _hashable_content(self) -> tuple[sp.Expr]:
        return (self.expr,)

    def enclose(self) -> arb:
        return to_accurate_ball(self.expr, flint.ctx.prec)

    def _eval_is_positive(self) -> bool:
        return get_sign(self.expr) > 0

    _eval_is_extended_positive = _eval_is_positive

    def _eval_is_extended_negative(self) -> bool:
        return get_sign(self.expr) < 0

    def _eval_evalf(self, prec: int) -> sp.Float:
        return to_sympy_float(to_accurate_ball(self.expr, prec + 4), prec)

    def _sympystr(self, printer: Printer) -> str:
        return printer.parenthesize(self.expr, PRECEDENCE["Pow"])

    def _latex(self, printer: Printer) -> str:
        return printer.parenthesize(self.expr, PRECEDENCE["Pow"])

    def _numpycode(self, printer: Printer) -> str:
        return f"({self.evalf(17)})"

    _pythoncode = _numpycode


def to_ball(value: sp.Expr, bindings: Mapping[sp.Expr, arb] = frozendict()) -> arb:
    """Enclose an integer, a fraction or a SymPy constant, inside `precision`.

    `bindings` gives the values of any symbols. The ball is NaN if the value may be undefined.

    >>> with precision(64):
    ...     (3 * to_ball(sp.Rational(1, 3))).contains(1)
    True
    """
    if hasattr(value, "denominator"):
        return arb(fmpq(int(value.numerator), int(value.denominator)))
    if hasattr(value, "enclose"):  # a symarc constant, such as a Gauss node
        return value.enclose()
    if value in _NAMED_CONSTANTS:
        return _NAMED_CONSTANTS[value]()
    if not value.args:
        return bindings.get(value, arb.nan())
    first, *others = args = [to_ball(argument, bindings) for argument in value.args]
    if value.is_Add:
        return sum(others, first)
    if value.is_Mul:
        return math.prod(others, start=first)
    if value.is_Pow:
        if value.exp.is_Integer and value.exp > 0 and first.contains(0):
            return arb(0, (first.abs_upper() ** others[0]).abs_upper())  # FLINT gives NaN
        return first ** others[0]
    if (definition := DEFINITIONS.get(value.func)) is None:
        return arb.nan()
    if definition.primitive:
        return definition.primitive.enclose(*map(int, value.args[:-1]), args[-1])
    if hasattr(arb, definition.op):  # tighter than the rewrite
        return getattr(first, definition.op)()
    return to_ball(definition.template, dict(zip(definition.placeholders, args, strict=True)))


@lru_cache(maxsize=4096)
def to_accurate_ball(value: sp.Expr, bits: int) -> arb:
    """Enclose a constant to a relative accuracy of `bits`, however much cancels; or return 0.

    >>> float(to_accurate_ball(sp.log(sp.cosh(sp.Rational(1, 10**20))), 60))
    5e-41
    """

    def enclose_accurately(guard_bits: int) -> arb | None:
        result = to_ball(value)
        if result.is_finite() and result.rel_accuracy_bits() >= bits:
            return result
        if guard_bits == _GUARD_BITS_BEFORE_SIMPLIFYING:
            rational = find_rational_value(unwrap_constants(value))
            if rational is not None and result.overlaps(to_ball(rational)):
                return to_ball(rational)
        return None

    if (result := refine_precision(enclose_accurately, bits)) is None:
        raise InputError(
            f"cannot distinguish {format_truncated(value)} from 0, or from a value that is not "
            f"real; write it more simply"
        )
    return result


def get_sign(value: sp.Expr) -> int:
    """Return the sign of a constant: -1, 0 or 1."""
    if value.is_Rational:
        return (value.p > 0) - (value.p < 0)
    enclosure = to_accurate_ball(value, 80)
    return int(enclosure > 0) - int(enclosure < 0)


def wrap_constant(expr: sp.Expr) -> sp.Expr:
    """Return `expr`; or, if it is a constant whose sign SymPy could misjudge, 0 or an atom.

    >>> c = wrap_constant(sp.log(sp.Rational("1.000000000001")) - sp.Rational("1e-14"))
    >>> c.is_positive, wrap_constant(sp.log(6) - sp.log(2) - sp.log(3))
    (True, 0)
    """
    if not expr.args or not expr.is_number or expr.has(*NOT_REAL):
        return expr
    with precision(_TEST_BITS):
        estimate = to_ball(expr)
    if estimate.rel_accuracy_bits() >= _TEST_BITS - _MAX_BITS_LOST:
        return expr
    return OpaqueConstant(expr) if get_sign(expr) else sp.S.Zero


def apply_head(head: type[sp.Expr], *args: sp.Expr) -> sp.Expr:
    """Return head(*args), with the sign of every constant decided in ball arithmetic."""
    definition = DEFINITIONS.get(head)
    if definition and definition.branches:
        switch, below, above = definition.branches(*args)
        if switch.is_number and not switch.has(*NOT_REAL):
            sign = get_sign(wrap_constant(switch))
            if sign or not definition.has_jump:
                return above if sign > 0 else below
            return sp.Dummy()  # each jump has a value of its own, so that two never cancel
    return wrap_constant(head(*args))


def unwrap_constants(expr: sp.Expr) -> sp.Expr:
    """Replace each OpaqueConstant by its parts."""
    return expr.xreplace({c: unwrap_constants(c.expr) for c in expr.atoms(OpaqueConstant)})
