"""Everything that the verifier assumes about the elementary functions."""

from collections.abc import Callable
from math import factorial, inf
from typing import NamedTuple

from flint import arb


class Primitive(NamedTuple):
    """A function of x. Its `domain` is a list of relations, and its values are in `bounds`.

    `direction` is 1 or -1 if it is strictly monotone, and `parity` if it is even or odd.
    `limits` are its limits at -infinity and infinity, where they exist.
    """

    evaluate: Callable[[arb], arb]
    derivative: str | None
    domain: tuple[str, ...] = ()
    bounds: tuple[float, float] = (-inf, inf)
    direction: int = 0
    parity: int = 0
    limits: tuple[str | None, str | None] = (None, None)


def _define_polygamma(order: int) -> Primitive:
    sign = (-1) ** (order + 1)
    return Primitive(
        lambda x: sign * factorial(order) * arb(order + 1).zeta(x),
        f"polygamma{order + 1}(x)" if order < _MAX_POLYGAMMA_ORDER else None,
        ("x > 0",),
        (0, inf) if sign > 0 else (-inf, 0),
        direction=-sign,
        limits=(None, "0"),
    )


_MAX_POLYGAMMA_ORDER = 4

# A monotone function with an open domain does not attain its bounds.
PRIMITIVES = {
    "exp": Primitive(arb.exp, "exp(x)", (), (0, inf), direction=1, limits=("0", "inf")),
    "log": Primitive(arb.log, "1/x", ("x > 0",), direction=1, limits=(None, "inf")),
    "Abs": Primitive(abs, "x/Abs(x)", (), (0, inf), parity=1, limits=("inf", "inf")),
    "sin": Primitive(arb.sin, "cos(x)", (), (-1, 1), parity=-1),
    "cos": Primitive(arb.cos, "-sin(x)", (), (-1, 1), parity=1),
    "asin": Primitive(arb.asin, "(1 - x**2)**(-1/2)", ("x >= -1", "x <= 1"), (-2, 2), 1, -1),
    "atan": Primitive(arb.atan, "1/(1 + x**2)", (), (-2, 2), 1, -1, ("-pi/2", "pi/2")),
    "erf": Primitive(arb.erf, "2*exp(-x**2)/sqrt(pi)", (), (-1, 1), 1, -1, ("-1", "1")),
    "loggamma": Primitive(arb.lgamma, "polygamma0(x)", ("x > 0",)),
    "polygamma0": Primitive(arb.digamma, "polygamma1(x)", ("x > 0",), direction=1),
    **{f"polygamma{k}": _define_polygamma(k) for k in range(1, _MAX_POLYGAMMA_ORDER + 1)},
}

CONSTANTS = {"pi": arb.pi, "EulerGamma": arb.const_euler, "Catalan": arb.const_catalan}

# Functions of x, or of x and y. Each has the domain of its definition.
DEFINITIONS = {
    "Max": "(x + y + Abs(x - y))/2",
    "Min": "(x + y - Abs(x - y))/2",
    "softplus": "log(1 + exp(x))",
    "sigmoid": "1/(1 + exp(-x))",
    "sinh": "(exp(x) - exp(-x))/2",
    "cosh": "(exp(x) + exp(-x))/2",
    "tanh": "1 - 2/(exp(2*x) + 1)",
    "coth": "1 + 2/(exp(2*x) - 1)",
    "sech": "1/cosh(x)",
    "csch": "1/sinh(x)",
    "tan": "sin(x)/cos(x)",
    "cot": "cos(x)/sin(x)",
    "sec": "1/cos(x)",
    "csc": "1/sin(x)",
    "acos": "pi/2 - asin(x)",
    "acot": "atan(1/x)",
    "asinh": "log(x + sqrt(x**2 + 1))",
    "acosh": "log(x + sqrt(x**2 - 1))",
    "atanh": "log((1 + x)/(1 - x))/2",
}

# The parser expands these, so that a term shows its dependence on P.
ABBREVIATIONS = {
    "sqrt": "x**(1/2)",
    "Expect": "Total(P*x)",
    "Var": "Expect(x**2) - Expect(x)**2",
    "Cov": "Expect(x*y) - Expect(x)*Expect(y)",
    "KL": "Total(x*log(x/y))",
}

BINARY_FUNCTIONS = ("Max", "Min", "Cov", "KL")
