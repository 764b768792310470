"""What defines a pointwise function. `symarc.symbolic.functions` has the definitions."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import sympy as sp
from flint import arb
from numpy.typing import NDArray

from symarc.precision import precision
from symarc.symbolic.constraints import Constraint

type FloatArray = NDArray[np.float64]
type DomainRule = Callable[..., Sequence[Constraint]]


class Primitive(NamedTuple):
    """How arithmetics evaluate a function of one real argument, after any integer parameters.

    `bound_slope(low, high)` bounds |derivative| on an interval. It is NaN across a singularity.
    The error of `evaluate` is at most `roundoff_units` of 2⁻⁵³·(|value| + `roundoff_offset`).
    """

    evaluate: Callable[..., FloatArray]
    enclose: Callable[..., arb]
    bound_slope: Callable[..., FloatArray | float]
    roundoff_units: int = 8  # NumPy's functions are within 4 units in the last place
    roundoff_offset: float = 0.0


class Branches(NamedTuple):
    """A piecewise function: `below` where `switch` < 0, and `above` where it is > 0."""

    switch: sp.Expr
    below: sp.Expr
    above: sp.Expr


class RealFunction(sp.Function):
    """A function that SymPy lacks, or would simplify as a function of a complex variable."""

    definition: ClassVar[FunctionDefinition]

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self.definition.differentiate(self.args, argindex - 1)

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        primitive, argument = self.definition.primitive, self.args[-1].evalf(prec // 3 + 30)
        if primitive is None or not argument.is_Number:
            return None
        with precision(2 * prec + 100):
            value = primitive.enclose(*map(int, self.args[:-1]), arb(str(argument)))
        return to_sympy_float(value, prec) if value.rel_accuracy_bits() >= prec else None


@dataclass(frozen=True, eq=False)
class FunctionDefinition:
    """The definition of one function. Each rule takes the function's arguments.

    A function has a `primitive`, or a `rewrite` in terms of other functions, or both.
    """

    head: type[sp.Function]
    aliases: tuple[str, ...] = ()
    arity: int = 1
    domain: DomainRule = lambda *_: ()
    smooth_domain: DomainRule = lambda *_: ()  # excludes its kinks and jumps
    derivatives: Callable[..., Sequence[sp.Expr]] | None = None  # by each argument; else SymPy's
    range: Callable[..., tuple[float, float]] = lambda *_: (-math.inf, math.inf)  # ends excluded
    is_increasing: bool = False
    rewrite: Callable[..., sp.Expr] | None = None
    primitive: Primitive | None = None
    branches: Callable[..., Branches] | None = None
    has_jump: bool = False  # the branches differ where they meet, so it has no value there
    sympy_head: type[sp.Function] | None = None  # the public replacement of a RealFunction
    is_internal: bool = False  # it arises in derivatives and rewrites, and cannot be typed

    def __post_init__(self) -> None:
        if issubclass(self.head, RealFunction):
            self.head.definition = self
            if self.primitive:  # for `lambdify`
                self.head._imp_ = staticmethod(self.primitive.evaluate)

    @property
    def spellings(self) -> tuple[str, ...]:
        return () if self.is_internal else (self.head.__name__, *self.aliases)

    @cached_property
    def op(self) -> str:
        """The name of its instruction in a program."""
        return self.head.__name__.lower()

    @cached_property
    def placeholders(self) -> tuple[sp.Dummy, ...]:
        return tuple(sp.Dummy() for _ in range(self.arity))

    @cached_property
    def template(self) -> sp.Expr:
        """The rewrite in `placeholders`, which SymPy cannot simplify against the arguments."""
        assert self.rewrite is not None
        return self.rewrite(*self.placeholders)

    def get_primitive(self) -> Primitive:
        assert self.primitive is not None
        return self.primitive

    def differentiate(self, args: Sequence[sp.Expr], index: int) -> sp.Expr:
        if self.derivatives is None:
            return self.head(*args).fdiff(index + 1)
        return self.derivatives(*args)[index]


def to_sympy_float(value: arb, bits: int) -> sp.Float:
    mantissa, exponent = value.mid().man_exp()
    return sp.Float((int(mantissa < 0), abs(int(mantissa)), int(exponent)), precision=bits)


def to_public_form(expr: sp.Basic, symbols: Mapping[sp.Symbol, sp.Symbol]) -> sp.Basic:
    """Return `expr` in the user's own `symbols`, and in SymPy's functions where it has them."""

    @cache  # the entries of a Hessian share their sums
    def convert(node: sp.Basic) -> sp.Basic:
        args = tuple(map(convert, node.args))
        if isinstance(node, RealFunction) and node.definition.sympy_head:
            return node.definition.sympy_head(*args, evaluate=False)
        return symbols.get(node, node) if args == node.args else node.func(*args)

    return convert(expr)
