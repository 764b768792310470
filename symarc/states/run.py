"""The states of a run at its output times, apart from the solver that computed them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import NamedTuple, Protocol

import numpy as np
import sympy as sp

from symarc import limits
from symarc.aliases import Result
from symarc.errors import InputError, format_truncated
from symarc.numeric.digits import Digits, to_accuracy_bits
from symarc.settings import use_numpy_defaults_in_methods
from symarc.states.state import State
from symarc.states.views import view_entries
from symarc.symbolic.constants import to_accurate_ball
from symarc.symbolic.exact import to_float
from symarc.symbolic.formula import Formula

_FLOAT_DIGITS = 15


class Query(NamedTuple):
    """The options `until` and `wrt` of a flow. `end_time` is the last time requested."""

    until: str | None = None
    end_time: sp.Expr | None = None
    wrt: str | None = None


class Sensitivity(NamedTuple):
    """Derivatives at one time. `event_time` has that of an event's time along each direction."""

    f: np.ndarray
    P: np.ndarray
    f_radius: np.ndarray | None = None
    P_radius: np.ndarray | None = None
    event_time: np.ndarray | None = None


class RunPoint(Protocol):
    """A solver's result at one time."""

    @property
    def f(self) -> np.ndarray: ...
    @property
    def P(self) -> np.ndarray: ...
    @property
    def energy(self) -> Result: ...
    @property
    def error(self) -> Result: ...
    @property
    def f_radius(self) -> np.ndarray | None: ...
    @property
    def P_radius(self) -> np.ndarray | None: ...
    @property
    def sensitivity(self) -> Sensitivity | None: ...
    @property
    def event_time(self) -> sp.Expr | None: ...


@use_numpy_defaults_in_methods
@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """The data of a `Trajectory`, which its files and statistics read."""

    formula: Formula
    start: State
    times: Sequence[sp.Expr]
    points: Sequence[RunPoint]
    digits: int | None
    method: str
    steps: int
    certified: bool = False
    step: sp.Expr | None = None
    max_steps: int = limits.STEPS
    query: Query = Query()

    @cached_property
    def t(self) -> np.ndarray:
        """The output times."""
        if self.digits is None:
            return np.array([to_float(t) for t in self.times])
        balls = (to_accurate_ball(t, 2 * to_accuracy_bits(self.digits)) for t in self.times)
        return view_entries(np.array([Digits.from_ball(ball, self.digits) for ball in balls]))

    @cached_property
    def f(self) -> np.ndarray:
        """f, with a row for each time and a column for each point."""
        return view_entries(np.array([point.f for point in self.points]))

    @cached_property
    def P(self) -> np.ndarray:
        """P, with a row for each time and a column for each point."""
        return view_entries(np.array([point.P for point in self.points]))

    @cached_property
    def energy(self) -> np.ndarray:
        return view_entries(np.array([point.energy for point in self.points]))

    @cached_property
    def error(self) -> Result:
        """The largest relative error of f and P: estimated, or proved if certified."""
        return max(point.error for point in self.points)

    @cached_property
    def f_radius(self) -> np.ndarray | None:
        """Proved bounds on the absolute errors of `f`; None unless certified."""
        return np.array([point.f_radius for point in self.points]) if self.certified else None

    @cached_property
    def P_radius(self) -> np.ndarray | None:
        """Proved bounds on the absolute errors of `P`; None unless certified."""
        return np.array([point.P_radius for point in self.points]) if self.certified else None

    @property
    def event_occurred(self) -> bool:
        """Whether the relation `until` came to hold. If so, it first did at `t[-1]`."""
        return self.points[-1].event_time is not None

    @cached_property
    def f_sensitivity(self) -> np.ndarray | None:
        """The derivative of `f` by `wrt`; None without it.

        The indices are the time, the point and, for wrt="f" or "P", the entry of the initial
        state. At an event, it includes the change in the event's time.
        """
        return self._stack_sensitivities("f")

    @cached_property
    def P_sensitivity(self) -> np.ndarray | None:
        """The derivative of `P` by `wrt`, indexed like `f_sensitivity`."""
        return self._stack_sensitivities("P")

    @cached_property
    def f_sensitivity_radius(self) -> np.ndarray | None:
        """Proved bounds on the absolute errors of `f_sensitivity`; None unless certified."""
        return self._stack_sensitivities("f_radius")

    @cached_property
    def P_sensitivity_radius(self) -> np.ndarray | None:
        """Proved bounds on the absolute errors of `P_sensitivity`; None unless certified."""
        return self._stack_sensitivities("P_radius")

    @property
    def event_time_sensitivity(self) -> np.ndarray | Result | None:
        """The derivative of the event's time by `wrt`; None without both."""
        sensitivity = self.points[-1].sensitivity
        if sensitivity is None or (values := sensitivity.event_time) is None:
            return None
        return view_entries(values) if self.query.wrt in ("f", "P") else values[0]

    def _stack_sensitivities(self, field: str) -> np.ndarray | None:
        rows = [getattr(point.sensitivity, field, None) for point in self.points]
        return None if rows[0] is None else view_entries(np.array(rows))

    def __len__(self) -> int:
        return len(self.times)

    def state(self, k: int) -> State:
        """Return the state at the output time with index `k`.

        >>> from symarc import minimum_free_energy
        >>> run = minimum_free_energy().flow(State([2, 1]), t=1)
        >>> run.state(0)
        State([2.0, 1.0], [0.5, 0.5])
        """
        if not isinstance(k, Integral) or not -len(self) <= k < len(self):
            raise InputError(
                f"k is {format_truncated(k)}, and must be an index into {len(self)} times; "
                "for the state at a time s, use run.at(s)"
            )
        return self._to_state(self.points[k])

    def _to_state(self, point: RunPoint) -> State:
        state = self.start.with_columns(point.f, point.P)
        state.f_digits = max(self.digits or 0, _FLOAT_DIGITS)
        return state
