"""Repeating a run, with more digits or from another state."""

from symarc.flow import schemes
from symarc.flow.integrate import integrate
from symarc.states.run import Run
from symarc.states.state import State


def repeat_run[R: Run](
    run: R, digits: int | None, start: State | None = None, certify: bool = False
) -> R:
    """Compute the states of `run` again, at its times and by its own method."""
    state = run.start if start is None else start
    if run.step is None:
        return integrate(
            type(run), run.formula, state, run.times, digits, certify, run.max_steps, None, None
        )
    scheme = schemes.splitting if run.method.startswith("splitting") else schemes.euler
    return scheme(type(run), run.formula, state, run.times, run.step, digits)


def repeat_query[R: Run](run: R, digits: int | None) -> R:
    """Compute `run` again, with its event, its sensitivities and any proof of its errors."""
    until, end_time, wrt = run.query
    if until is None and wrt is None:
        return repeat_run(run, digits, certify=run.certified)
    times = (*run.times[:-1], end_time) if run.event_occurred else run.times
    options = digits, run.certified, run.max_steps, None, None, until, wrt
    return integrate(type(run), run.formula, run.start, times, *options)
