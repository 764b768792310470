"""Fixed-step schemes, each written as the expressions of one step."""

import sys
from collections.abc import Callable

import numpy as np
import sympy as sp

from symarc import limits
from symarc.errors import FlowError, InputError, format_truncated
from symarc.flow.iteration import Iteration
from symarc.flow.times import read_times, to_fraction
from symarc.states.domain_checks import validate_inputs
from symarc.states.state import State
from symarc.symbolic.constants import get_sign
from symarc.symbolic.exact import to_exact_number, to_float
from symarc.symbolic.formula import Formula
from symarc.symbolic.operators import P, Total, f
from symarc.validation import validate_digits

_MAX_MISALIGNMENT = 0.01  # in steps, for a float32 clock


def euler[R](
    make_run: Callable[..., R],
    formula: Formula,
    state: State,
    t: object,
    step: object,
    digits: int | None,
) -> R:
    def build_step(delta: sp.Expr) -> list[sp.Expr]:
        return [f - delta * formula.d2, P + delta * formula.d1]

    return _run_scheme(make_run, "Euler (first order)", build_step, formula, state, t, step, digits)


def splitting[R](
    make_run: Callable[..., R],
    formula: Formula,
    state: State,
    t: object,
    step: object,
    digits: int | None,
) -> R:
    """-⟨f, P⟩ flows as (eᵗf, e⁻ᵗP), and -log Z as (f + log(1 + t·r), (1 + t·r)P), r = e⁻ᶠ/Z."""
    ratio = sp.exp(-f) / Total(P * sp.exp(-f))
    if any(sp.expand(gap) != 0 for gap in (formula.d1 - P * ratio + P, formula.d2 + f + ratio)):
        raise InputError(
            "the splitting scheme solves the two parts of the minimum free energy exactly, and "
            "this Hamiltonian has another field; use H.euler or H.flow"
        )

    def build_step(delta: sp.Expr) -> list[sp.Expr]:
        half = sp.exp(delta / 2)
        likelihood = sp.exp(-half * f)
        growth = 1 + (half**2 - 1) * likelihood / Total(P * likelihood)
        return [half * (half * f + sp.log(growth)), growth * P / half**2]

    return _run_scheme(
        make_run, "splitting (second order)", build_step, formula, state, t, step, digits
    )


def _run_scheme[R](
    make_run: Callable[..., R],
    method: str,
    build_step: Callable[[sp.Expr], list[sp.Expr]],
    formula: Formula,
    state: State,
    t: object,
    step: object,
    digits: int | None,
) -> R:
    digits = validate_digits(digits, limits.FLOW_DIGITS)
    columns = validate_inputs(formula, state)
    times, size = read_times(t, state.n, digits), to_exact_number(step, "step")
    if get_sign(size) <= 0:
        raise InputError(f"step is {format_truncated(step)}; give a positive step")
    counts, size, times = _align_times(times, size, max(map(_get_epsilon, (t, step))))
    delta = size if get_sign(times[-1]) >= 0 else -size
    points, stop = Iteration(formula, columns, build_step(delta)).compute_points(counts, digits)
    steps = int(counts[-1] if stop is None else stop.t)
    run = make_run(formula, state, times[: len(points)], points, digits, method, steps, step=size)
    if stop is not None:
        raise FlowError(stop.cause, float(stop.t * delta), run if points else None)
    return run


def _align_times(
    times: tuple[sp.Expr, ...], step: sp.Expr, epsilon: float
) -> tuple[list[int], sp.Expr, tuple[sp.Expr, ...]]:
    """Return the step count of each time, the step and the times, up to rounding by `epsilon`."""
    signed_step = step if get_sign(times[-1]) >= 0 else -step
    ratios = [to_fraction(time / signed_step, 64) for time in times]
    counts = [int(round(ratio)) for ratio in ratios]
    if max(counts) > limits.SCHEME_STEPS:
        raise InputError(
            f"t/step is past the limit of {limits.SCHEME_STEPS:,} steps; take a longer step"
        )
    for time, ratio, count in zip(times, ratios, counts, strict=True):
        # A clock `t += step` rounds once in each step.
        if count < 0 or abs(ratio - count) > min(count * (count + 4) * epsilon, _MAX_MISALIGNMENT):
            raise InputError(
                f"the times must be whole multiples of the step {to_float(step):.16g}, leading "
                f"away from 0, and t = {to_float(time):.16g} is not; change the times or the step"
            )
    if counts != sorted(counts):
        raise InputError(
            f"the times {format_truncated(list(times))} must lead away from 0; reverse them"
        )
    if counts[-1] and step.is_Rational and times[-1].is_Rational:
        # The float 1/3 stands for a third of t = 1, and t = 0.9999999999999999 for ten times 0.1.
        signed_step = min(signed_step, times[-1] / counts[-1], key=lambda size: size.q)
        step = abs(signed_step)
    if epsilon > sys.float_info.epsilon:  # float32 times are too coarse to label the iterates
        times = tuple(count * signed_step for count in counts)
    return counts, step, times


def _get_epsilon(value: object) -> float:
    """Return the machine epsilon of a number or an array, and at least that of float64."""
    dtype = np.asarray(value).dtype
    return max(float(np.finfo(dtype).eps) if dtype.kind == "f" else 0, sys.float_info.epsilon)
