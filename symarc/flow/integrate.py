"""From a user's request to a Trajectory."""

import numbers
from collections.abc import Callable, Sequence

import numpy as np
import sympy as sp

from symarc import limits
from symarc.errors import ArgumentHint, InputError, format_truncated
from symarc.flow.checkpoint import Checkpoint
from symarc.flow.control import Control
from symarc.flow.query import read_until, read_wrt
from symarc.flow.solution import Point
from symarc.flow.solve import Flow, FlowStoppedError
from symarc.flow.times import read_times
from symarc.io.files import PathLike
from symarc.states.run import Query
from symarc.states.state import State
from symarc.symbolic.constants import get_sign
from symarc.symbolic.formula import Formula
from symarc.validation import validate_digits, validate_integer

_CERTIFIED_DIGITS = 15
_FLAG_TYPES = int, numbers.Integral, np.bool_, type(None)


def integrate[R](
    make_run: Callable[..., R],
    formula: Formula,
    state: State,
    t: object,
    digits: int | None,
    certify: bool,
    max_steps: int,
    progress: bool | None,
    checkpoint: PathLike | None,
    until: object = None,
    wrt: object = None,
) -> R:
    digits = validate_digits(digits, limits.FLOW_DIGITS)
    if certify and digits is None:
        digits = _CERTIFIED_DIGITS
    if not isinstance(certify, _FLAG_TYPES):
        raise InputError(f"certify is {format_truncated(certify)}; give True or False")
    max_steps = validate_integer(max_steps, "max_steps", 1)
    times = read_times(t, n := getattr(state, "n", 1), digits)
    if checkpoint is not None and digits is None:
        raise InputError(
            "only a run with digits keeps a checkpoint",
            t"pass {ArgumentHint('digits')}, or omit the checkpoint",
        )
    relation = None if until is None else read_until(until, formula)
    name = None if wrt is None else read_wrt(wrt, formula, n, digits)
    if relation is not None:
        _check_event_options(times, bool(certify))
    query = Query(None if relation is None else relation.source, times[-1], name)
    control = Control(max_steps, progress)
    flow = Flow(formula, state, digits, bool(certify), control, relation, name)
    store = control.checkpoint = (
        None if checkpoint is None else Checkpoint(checkpoint, formula, state, query.until, name)
    )

    def build_run(times: Sequence[sp.Expr], points: Sequence[Point]) -> R:
        return make_run(
            formula,
            state,
            tuple(times),
            points,
            digits,
            flow.method,
            flow.step_count,
            certified=bool(certify),
            max_steps=max_steps,
            query=query,
            flow=flow,
        )

    try:
        return build_run(*flow.compute_points(times))
    except FlowStoppedError as stopped:
        raise stopped.to_flow_error(build_run(stopped.times, stopped.points)) from None
    finally:
        control.close()
        if store is not None:
            store.flush()


def _check_event_options(times: Sequence[sp.Expr], certify: bool) -> None:
    until = ArgumentHint("until")
    if certify:
        raise InputError(
            t"{ArgumentHint('certify', True)} does not cover the time of an event",
            t"omit it; or find the time with {until}, and certify a run to that time",
        )
    first, last = times[0], times[-1]
    if len(times) > 1 and get_sign(first) and get_sign(first) * get_sign(last - first) < 0:
        raise InputError(
            t"with {until}, the times must lead away from 0, and they go from {first} to {last}",
            "give times of one sign, in order of size",
        )
