"""What a solver returns."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple, Protocol

import numpy as np
import sympy as sp
from flint import arb

from symarc.aliases import Result
from symarc.flow.control import Stop
from symarc.numeric.digits import Digits
from symarc.states.run import Sensitivity


class Point(NamedTuple):
    """The flow at one time: float64, or mpmath numbers."""

    f: np.ndarray
    P: np.ndarray
    energy: Result
    error: Result  # the largest relative error: estimated, or proved if there are radii
    f_radius: np.ndarray | None = None
    P_radius: np.ndarray | None = None
    sensitivity: Sensitivity | None = None
    event_time: sp.Expr | None = None  # if the flow ends here, at its event


class Status(Enum):
    SOLVED = auto()
    DECLINED = auto()  # this solver cannot reach the promised accuracy; another one may
    STOPPED = auto()


class Outcome(NamedTuple):
    """`points` are given if solved. `stop` is given if stopped, and may be if declined."""

    status: Status
    points: Sequence[Point] = ()
    stop: Stop | None = None


class Solver(Protocol):
    """Integrates one problem in one direction, and keeps its steps for later calls."""

    method: str

    @property
    def step_count(self) -> int: ...

    def solve(self, times: Sequence[sp.Expr]) -> Outcome:
        """Return the flow at nonzero `times`, which lead away from 0, up to any event."""

    def compute_energy(self, t: sp.Expr) -> float:
        """Return H at the computed coordinates at `t`, which a float64 `solve` leaves for later."""


def split_values(
    values: np.ndarray, n: int, wrt: str | None, error: Result, radii: np.ndarray | None = None
) -> Point:
    """Return the point that `values` lists, without its energy.

    The order is f, P, their derivatives along each direction, and those of an event's time.
    """
    f_radius, P_radius = (None, None) if radii is None else (radii[:n], radii[n : 2 * n])
    sensitivity = None if wrt is None else _split_derivatives(values, n, wrt, radii)
    return Point(values[:n], values[n : 2 * n], np.nan, error, f_radius, P_radius, sensitivity)


def _split_derivatives(
    values: np.ndarray, n: int, wrt: str, radii: np.ndarray | None
) -> Sensitivity:
    is_jacobian = wrt in ("f", "P")
    size = 2 * n * (1 + (n if is_jacobian else 1))

    def split(entries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = entries[2 * n : size].reshape(-1, 2, n)
        return (rows[:, 0].T, rows[:, 1].T) if is_jacobian else (rows[0, 0], rows[0, 1])

    event_time = values[size:] if len(values) > size else None
    f_radius, P_radius = (None, None) if radii is None else split(radii)
    return Sensitivity(*split(values), f_radius, P_radius, event_time)


def format_entry(index: int, n: int, wrt: str | None) -> str:
    """Return the name of an entry of the values of `split_values`."""
    row, column = divmod(index, 2 * n)
    if row > (n if wrt in ("f", "P") else 1):
        return "the sensitivity of the event's time"
    name = f"{'fP'[column // n]}[{column % n}]"
    variable = f"the initial {wrt}[{row - 1}]" if wrt in ("f", "P") else wrt
    return f"the derivative of {name} by {variable}" if row else name


def round_to_point(
    values: np.ndarray, n: int, wrt: str | None, energy: arb, digits: int, has_radii: bool
) -> Point:
    """Round the balls of `split_values` to `digits`, inside `precision`. One that holds 0 is 0."""

    def bound_error(value: arb, number: Digits) -> Digits:
        return Digits.from_upper_bound((value - number.to_ball()).abs_upper())

    zero = arb(0)
    balls = [zero if value.contains(zero) else value for value in (*values.tolist(), energy)]
    *rounded, rounded_energy = [Digits.from_ball(ball, digits) for ball in balls]
    numbers = np.fromiter(rounded, object, len(rounded))
    accuracy = min(map(arb.rel_accuracy_bits, balls[:-1]))
    # The second term covers the rounding above.
    error = Digits.from_upper_bound(
        arb(2) ** -min(accuracy, 10**9) + arb(2) ** -Digits.count_stored_bits(digits)
    )
    radii = np.frompyfunc(bound_error, 2, 1)(values, numbers) if has_radii else None
    return split_values(numbers, n, wrt, error, radii)._replace(energy=rounded_energy)
