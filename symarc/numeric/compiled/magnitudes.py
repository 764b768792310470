"""Nonnegative numbers for error bounds, as float64 or as an upper bound on their logarithm.

Kernels use `+`, `*`, `/` and comparisons on both. The logarithmic type has no underflow, and each
of its operations rounds upwards.
"""

import math
import operator
from collections.abc import Callable

from numba import types
from numba.extending import intrinsic, models, overload, register_model

from symarc.numeric.compiled.compiler import (
    CALLEE_OPTIONS,
    Intrinsic,
    bits_to_float,
    compiled,
    float_to_bits,
)

type Magnitude = float

_SLACK = 2.0**-40
_MAX_FLOAT_EXPONENT = 1023.0


class _LogMagnitudeType(types.Type):
    def __init__(self) -> None:
        super().__init__("LogMagnitude")


@register_model(_LogMagnitudeType)
class _LogMagnitudeModel(models.PrimitiveModel):
    def __init__(self, manager: models.DataModel, numba_type: types.Type) -> None:
        super().__init__(manager, numba_type, manager.lookup(types.float64).get_value_type())


LOG_MAGNITUDE = _LogMagnitudeType()


@intrinsic
def from_log2(_: object, logarithm: types.Float) -> Intrinsic:
    """Return the logarithmic magnitude 2**logarithm."""
    return LOG_MAGNITUDE(types.float64), lambda _, __, ___, args: args[0]


@intrinsic
def get_log2(_: object, magnitude: types.Type) -> Intrinsic:
    return types.float64(LOG_MAGNITUDE), lambda _, __, ___, args: args[0]


@compiled
def bound_exp2(x: float) -> float:
    """Return an upper bound of 2**x, at most 7% too large in the range of normal floats.

    The chord 2**floor(x)·(1 + frac(x)) is read from the bits of a fixed-point sum, which
    vectorises.
    """
    clamped = -1022.0 if x < -1022.0 else x
    chord = bits_to_float(float_to_bits(clamped + (2.0**32 + 1023.0 + 2.0**-19)) << 32)
    return chord if x < _MAX_FLOAT_EXPONENT else math.inf


@compiled
def bound_log2(x: float) -> float:
    """Return an upper bound of log2(x) for a normal float x > 0, at most 0.09 too large."""
    return float_to_bits(x) * 2.0**-52 - 1022.9139


@compiled
def round_up(logarithm: float) -> Magnitude:
    """Return 2**logarithm, increased by more than the rounding error of `logarithm`."""
    return from_log2(logarithm * (1 + math.copysign(2.0**-50, logarithm)) + _SLACK)


def _add(a: Magnitude, b: Magnitude) -> Magnitude:
    x, y = get_log2(a), get_log2(b)
    if x == -math.inf or y == -math.inf:
        return b if x == -math.inf else a
    if not x + y < math.inf:  # NaN too
        return from_log2(math.inf)
    larger, ratio = x if x > y else y, bound_exp2(-abs(x - y))
    return round_up(larger + ratio * (1.4427 - 0.44 * ratio))  # at least log2(1 + ratio)


def _register_operator(operation: object, function: Callable[[float, float], object]) -> None:
    @overload(operation, jit_options=CALLEE_OPTIONS, strict=False)
    def select_function(a: types.Type, b: types.Type) -> Callable[[float, float], object] | None:
        return function if a == b == LOG_MAGNITUDE else None


_register_operator(operator.add, _add)
_register_operator(operator.mul, lambda a, b: round_up(get_log2(a) + get_log2(b)))
_register_operator(operator.truediv, lambda a, b: round_up(get_log2(a) - get_log2(b)))
_register_operator(operator.lt, lambda a, b: get_log2(a) < get_log2(b))
_register_operator(operator.le, lambda a, b: get_log2(a) <= get_log2(b))


@compiled
def get_smaller(a: Magnitude, b: Magnitude) -> Magnitude:
    """Return the smaller magnitude, or `b` if either is NaN."""
    return a if a < b else b


@compiled
def get_larger(a: Magnitude, b: Magnitude) -> Magnitude:
    """Return the larger magnitude, or `b` if either is NaN."""
    return a if b < a else b
