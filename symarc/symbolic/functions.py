"""The pointwise functions of the formula language: one definition for each."""

import math

import numpy as np
import sympy as sp
from flint import arb
lazy from scipy import special

from symarc.symbolic.constraints import Constraint
from symarc.symbolic.definition import (
    Branches,
    FloatArray,
    FunctionDefinition,
    Primitive,
    RealFunction,
)


class softplus(RealFunction):
    """softplus(x) = log(1 + exp(x)), for a SymPy expression `x`.

    >>> softplus(sp.Symbol("x")).diff()
    sigmoid(x)
    """

    nargs = 1


class sigmoid(RealFunction):
    """sigmoid(x) = 1/(1 + exp(-x)), for a SymPy expression `x`.

    >>> sigmoid(0)
    1/2
    """

    nargs = 1

    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return sp.S.Half if x == 0 else None


class loggamma(RealFunction):
    """SymPy's would compute the factorial of an integer, however large."""

    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return sp.loggamma(x) if x.is_Integer and 0 < x <= 100 else None


class polygamma(RealFunction):
    """polygamma(k, x) is the derivative of order k + 1 of loggamma(x)."""


class Abs(RealFunction):
    pass


class _Extremum(RealFunction):
    def __new__(cls, *args: sp.Expr, **options: bool) -> sp.Expr:
        # With a constant first, the rewrite is exact where that constant is the result.
        return super().__new__(
            cls, *sorted(map(sp.sympify, args), key=sp.default_sort_key), **options
        )


class Max(_Extremum):
    pass


class Min(_Extremum):
    pass


class Ramp(RealFunction):
    """Max(x, 0), which is exactly 0 for every negative x, however inexact."""


class sign(RealFunction):
    pass


class Heaviside(RealFunction):
    @property
    def pargs(self) -> tuple[sp.Basic, ...]:  # SymPy's printers read it, by the class name
        return self.args


class DiracDelta(RealFunction):
    pass


def _require_positive(x: sp.Expr) -> list[Constraint]:
    return [Constraint(x, ">")]


def _require_nonzero(x: sp.Expr) -> list[Constraint]:
    return [Constraint(x, "!=")]


def _get_min_magnitude(low: FloatArray, high: FloatArray) -> FloatArray:
    return np.maximum(np.maximum(low, -high), 0)


def _exclude_zero(low: FloatArray, high: FloatArray, slope: FloatArray | float) -> FloatArray:
    return np.where((low > 0) | (high < 0), slope, np.nan)


def _bound_atan_slope(low: FloatArray, high: FloatArray) -> FloatArray:
    return 1 / (1 + _get_min_magnitude(low, high) ** 2)


def _rewrite_asin(x: sp.Expr) -> sp.Expr:
    return 2 * sp.atan(x / (1 + sp.sqrt(1 - x**2)))


def _rewrite_sinh(x: sp.Expr) -> sp.Expr:
    return (sp.exp(x) - sp.exp(-x)) / 2


def _rewrite_cosh(x: sp.Expr) -> sp.Expr:
    return (sp.exp(x) + sp.exp(-x)) / 2


def _enclose_branches(x: arb, below: arb, above: arb) -> arb:
    if x.is_nan():
        return x
    return below if x < 0 else above if x > 0 else below.union(above)


def _evaluate_polygamma(order: int, x: FloatArray) -> FloatArray:
    # SciPy's time grows with the size of a negative argument, which is outside the domain.
    return special.polygamma(order, np.where(x > 0, x, np.nan))[()]


def _enclose_polygamma(order: int, x: arb) -> arb:
    if not x > 0:
        return arb.nan()
    if order == 0:
        return x.digamma()
    return (-1) ** (order + 1) * math.factorial(order) * arb(order + 1).zeta(x)


def _bound_polygamma(order: int, low: FloatArray, high: FloatArray) -> FloatArray:
    """Bound its magnitude on an interval, on which it is monotonic."""
    ends = (abs(_evaluate_polygamma(order, end)) for end in (low, high))
    return np.where(low > 0, np.maximum(*ends), np.nan)


def _enclose_acot(x: arb) -> arb:
    return arb.pi() / 2 if x == 0 else (1 / x).atan()


_DEFINITIONS = [
    FunctionDefinition(
        sp.exp,
        range=lambda x: (0, math.inf),
        is_increasing=True,
        primitive=Primitive(np.exp, arb.exp, lambda low, high: np.exp(high)),
    ),
    FunctionDefinition(
        sp.log,
        aliases=("ln",),
        domain=_require_positive,
        is_increasing=True,
        primitive=Primitive(np.log, arb.log, lambda low, high: np.where(low > 0, 1 / low, np.nan)),
    ),
    FunctionDefinition(sp.sin, primitive=Primitive(np.sin, arb.sin, lambda low, high: 1.0)),
    FunctionDefinition(sp.cos, primitive=Primitive(np.cos, arb.cos, lambda low, high: 1.0)),
    FunctionDefinition(
        sp.tan,
        domain=lambda x: _require_nonzero(sp.cos(x)),
        rewrite=lambda x: sp.sin(x) / sp.cos(x),
    ),
    FunctionDefinition(
        sp.cot,
        domain=lambda x: _require_nonzero(sp.sin(x)),
        rewrite=lambda x: sp.cos(x) / sp.sin(x),
    ),
    FunctionDefinition(
        sp.sec, domain=lambda x: _require_nonzero(sp.cos(x)), rewrite=lambda x: 1 / sp.cos(x)
    ),
    FunctionDefinition(
        sp.csc, domain=lambda x: _require_nonzero(sp.sin(x)), rewrite=lambda x: 1 / sp.sin(x)
    ),
    FunctionDefinition(
        sp.asin,
        aliases=("arcsin",),
        domain=lambda x: [Constraint(1 - x**2, ">=")],
        rewrite=_rewrite_asin,
    ),
    FunctionDefinition(
        sp.acos,
        aliases=("arccos",),
        domain=lambda x: [Constraint(1 - x**2, ">=")],
        rewrite=lambda x: sp.pi / 2 - _rewrite_asin(x),
    ),
    FunctionDefinition(
        sp.atan,
        aliases=("arctan",),
        is_increasing=True,
        primitive=Primitive(np.arctan, arb.atan, _bound_atan_slope),
    ),
    FunctionDefinition(
        sp.acot,
        aliases=("arccot",),
        smooth_domain=_require_nonzero,
        rewrite=lambda x: sp.atan(1 / x),
        primitive=Primitive(
            lambda x: np.arctan(1 / x),
            _enclose_acot,
            lambda low, high: _exclude_zero(low, high, _bound_atan_slope(low, high)),
            roundoff_units=10,
        ),
    ),
    FunctionDefinition(sp.sinh, rewrite=_rewrite_sinh),
    FunctionDefinition(sp.cosh, range=lambda x: (0, math.inf), rewrite=_rewrite_cosh),
    FunctionDefinition(sp.tanh, rewrite=lambda x: _rewrite_sinh(x) / _rewrite_cosh(x)),
    FunctionDefinition(
        sp.coth, domain=_require_nonzero, rewrite=lambda x: _rewrite_cosh(x) / _rewrite_sinh(x)
    ),
    FunctionDefinition(
        sp.sech, range=lambda x: (0, math.inf), rewrite=lambda x: 1 / _rewrite_cosh(x)
    ),
    FunctionDefinition(sp.csch, domain=_require_nonzero, rewrite=lambda x: 1 / _rewrite_sinh(x)),
    FunctionDefinition(
        sp.asinh, aliases=("arcsinh",), rewrite=lambda x: sp.log(x + sp.sqrt(x**2 + 1))
    ),
    FunctionDefinition(
        sp.acosh,
        aliases=("arccosh",),
        domain=lambda x: [Constraint(x - 1, ">=")],
        derivatives=lambda x: [
            1 / sp.sqrt(x**2 - 1)
        ],  # SymPy's two roots are each complex below -1
        rewrite=lambda x: sp.log(x + sp.sqrt(x**2 - 1)),
    ),
    FunctionDefinition(
        sp.atanh,
        aliases=("arctanh",),
        domain=lambda x: [Constraint(1 - x**2, ">")],
        rewrite=lambda x: (sp.log(1 + x) - sp.log(1 - x)) / 2,
    ),
    FunctionDefinition(
        softplus,
        derivatives=lambda x: [sigmoid(x)],
        range=lambda x: (0, math.inf),
        is_increasing=True,
        rewrite=lambda x: sp.log(1 + sp.exp(x)),
        primitive=Primitive(
            lambda x: np.logaddexp(0, x),
            lambda x: x + (-x).exp().log1p() if x > 0 else x.exp().log1p(),
            lambda low, high: np.exp(np.minimum(high, 0)),
            roundoff_units=24,
        ),
    ),
    FunctionDefinition(
        sigmoid,
        aliases=("expit",),
        derivatives=lambda x: [sigmoid(x) * sigmoid(-x)],
        range=lambda x: (0, 1),
        is_increasing=True,
        rewrite=lambda x: sp.exp(x) / (1 + sp.exp(x)),
        primitive=Primitive(
            lambda x: np.exp(np.minimum(x, 0)) / (1 + np.exp(-abs(x))),
            lambda x: 1 / (1 + (-x).exp()),
            lambda low, high: np.exp(-_get_min_magnitude(low, high)),
            roundoff_units=24,
        ),
    ),
    FunctionDefinition(
        sp.erf,
        range=lambda x: (-1, 1),
        is_increasing=True,
        primitive=Primitive(
            lambda x: special.erf(x),
            arb.erf,
            lambda low, high: 1.13 * np.exp(-(_get_min_magnitude(low, high) ** 2)),
            roundoff_units=16,
        ),
    ),
    FunctionDefinition(
        loggamma,
        aliases=("lgamma", "gammaln"),
        domain=_require_positive,
        derivatives=lambda x: [polygamma(0, x)],
        range=lambda x: (-0.125, math.inf),
        primitive=Primitive(
            lambda x: special.gammaln(np.where(x > 0, x, np.nan)),
            lambda x: x.lgamma() if x > 0 else arb.nan(),
            lambda low, high: _bound_polygamma(0, low, high),
            roundoff_units=64,
            roundoff_offset=1,
        ),
        sympy_head=sp.loggamma,
    ),
    FunctionDefinition(
        polygamma,
        arity=2,
        domain=lambda order, x: _require_positive(x),
        derivatives=lambda order, x: [0, polygamma(order + 1, x)],
        range=lambda order, x: (
            0 if order % 2 else -math.inf,
            math.inf if order % 2 or not order else 0,
        ),
        primitive=Primitive(
            _evaluate_polygamma,
            _enclose_polygamma,
            lambda order, low, high: _bound_polygamma(order + 1, low, high),
            roundoff_units=64,
            roundoff_offset=1,
        ),
        sympy_head=sp.polygamma,
        is_internal=True,
    ),
    FunctionDefinition(
        Abs,
        aliases=("abs",),
        smooth_domain=_require_nonzero,
        derivatives=lambda x: [sign(x)],
        rewrite=lambda x: sp.sqrt(x**2),
        primitive=Primitive(np.abs, abs, lambda low, high: 1.0, roundoff_units=0),
        branches=lambda x: Branches(x, -x, x),
        sympy_head=sp.Abs,
    ),
    FunctionDefinition(
        Max,
        aliases=("max",),
        arity=2,
        smooth_domain=lambda a, b: _require_nonzero(a - b),
        derivatives=lambda a, b: [Heaviside(a - b), Heaviside(b - a)],
        rewrite=lambda a, b: a + Ramp(b - a),
        branches=lambda a, b: Branches(a - b, b, a),
        sympy_head=sp.Max,
    ),
    FunctionDefinition(
        Min,
        aliases=("min",),
        arity=2,
        smooth_domain=lambda a, b: _require_nonzero(a - b),
        derivatives=lambda a, b: [Heaviside(b - a), Heaviside(a - b)],
        rewrite=lambda a, b: a - Ramp(a - b),
        branches=lambda a, b: Branches(a - b, a, b),
        sympy_head=sp.Min,
    ),
    FunctionDefinition(
        Ramp,
        smooth_domain=_require_nonzero,
        derivatives=lambda x: [Heaviside(x)],
        rewrite=lambda x: (x + Abs(x)) / 2,
        primitive=Primitive(
            lambda x: np.maximum(x, 0),
            lambda x: _enclose_branches(x, arb(0), x),
            lambda low, high: np.where(high < 0, 0.0, 1.0),
            roundoff_units=0,
        ),
        branches=lambda x: Branches(x, sp.S.Zero, x),
        is_internal=True,
    ),
    FunctionDefinition(
        sign,
        smooth_domain=_require_nonzero,
        derivatives=lambda x: [2 * DiracDelta(x)],
        rewrite=lambda x: x / Abs(x),
        primitive=Primitive(
            np.sign,
            lambda x: _enclose_branches(x, arb(-1), arb(1)),
            lambda low, high: _exclude_zero(low, high, 0.0),
            roundoff_units=0,
        ),
        branches=lambda x: Branches(x, sp.S.NegativeOne, sp.S.One),
        has_jump=True,
        sympy_head=sp.sign,
        is_internal=True,
    ),
    FunctionDefinition(
        Heaviside,
        smooth_domain=_require_nonzero,
        derivatives=lambda x: [DiracDelta(x)],
        rewrite=lambda x: (1 + sign(x)) / 2,
        primitive=Primitive(
            lambda x: np.heaviside(x, 0.5),
            lambda x: _enclose_branches(x, arb(0), arb(1)),
            lambda low, high: _exclude_zero(low, high, 0.0),
            roundoff_units=0,
        ),
        branches=lambda x: Branches(x, sp.S.Zero, sp.S.One),
        has_jump=True,
        sympy_head=sp.Heaviside,
        is_internal=True,
    ),
    FunctionDefinition(
        DiracDelta,
        domain=_require_nonzero,
        derivatives=lambda x: [DiracDelta(x)],  # both are 0 on its domain
        primitive=Primitive(
            np.zeros_like,
            lambda x: arb(0) if x < 0 or x > 0 else arb.nan(),
            lambda low, high: _exclude_zero(low, high, 0.0),
        ),
        sympy_head=sp.DiracDelta,
        is_internal=True,
    ),
]
DEFINITIONS = frozendict(
    {head: d for d in _DEFINITIONS for head in (d.head, d.sympy_head) if head is not None}
)
SPELLINGS = frozendict(
    {name: definition for definition in _DEFINITIONS for name in definition.spellings}
)
PRIMITIVES = frozendict({d.op: d for d in _DEFINITIONS if d.primitive})
