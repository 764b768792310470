"""The times of a run, kept exact."""

from collections.abc import Sequence, Sized
from itertools import pairwise
from typing import cast

import sympy as sp
from flint import arb
from gmpy2 import mpq

from symarc import limits
from symarc.errors import InputError, format_truncated
from symarc.symbolic.arrays import to_exact_list
from symarc.symbolic.constants import get_sign, to_accurate_ball
from symarc.symbolic.exact import is_array, to_exact_number, to_float


def read_times(t: object, n: int, digits: int | None = None) -> tuple[sp.Expr, ...]:
    """Return a list of times in increasing or decreasing order, or one time, which means [0, t]."""
    if is_array(t):
        validate_output_size(len(cast(Sized, t)), n, digits)
        if (entries := to_exact_list(t, "t")) is None:
            raise InputError("t is a table; give one time, or a flat list of times")
        times = tuple(entries)
    else:
        validate_output_size(2, n, digits)
        times = sp.S.Zero, to_exact_number(t, "t")
    floats = [*map(to_float, times)]
    if not max(map(abs, floats)) <= limits.TIME:
        raise InputError(f"t is past the limit of {limits.TIME:,} in size", "reduce t")
    if len(times) > 2 and not _is_monotone(times, floats):
        raise InputError(
            f"the times {format_truncated(list(times[:20]))} are not in order; sort them"
        )
    return times


def _is_monotone(times: Sequence[sp.Expr], floats: Sequence[float]) -> bool:
    directions = {
        (later > earlier) - (later < earlier) or get_sign(times[k + 1] - times[k])
        for k, (earlier, later) in enumerate(pairwise(floats))
    }
    return not {1, -1} <= directions


def validate_output_size(time_count: int, n: int, digits: int | None) -> None:
    max_value_count = (
        limits.OUTPUT_VALUES if digits is None else limits.OUTPUT_DIGITS // (digits + 100)
    )
    if time_count > limits.TIMES or time_count * n > max_value_count:
        raise InputError(
            f"{time_count:,} times on {n:,} points are past the limit of {limits.TIMES:,} times "
            f"and {max_value_count:,} values{f' of {digits:,} digits' if digits else ''}; ask for "
            f"fewer, and use run.at(s) between them"
        )
    if digits and n > (max_point_count := limits.FLOW_SIZE // ((digits + 10) * (digits + 100))):
        raise InputError(
            f"a flow to {digits:,} digits is past the limit of {max_point_count:,} points; "
            "use fewer digits or fewer points"
        )


def to_fraction(t: sp.Expr, bits: int) -> mpq:
    """Return `t` itself if it is rational, and else `t` to `bits`."""
    if t.is_Rational:
        return mpq(t.p, t.q)
    return round_to_fraction(to_accurate_ball(t, 2 * bits))


def round_to_fraction(value: arb) -> mpq:
    """Return the midpoint of `value`."""
    mantissa, exponent = value.mid().man_exp()
    return int(mantissa) * mpq(2) ** int(exponent)
