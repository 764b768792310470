"""States as balls, and the norms of equation (16)."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import overload

import numpy as np
from flint import arb
from numpy.typing import NDArray

from symarc.aliases import NumberLike, VectorLike
from symarc.errors import InputError, format_truncated
from symarc.states.state import State, validate_state
from symarc.symbolic.constants import to_ball
from symarc.symbolic.exact import is_array, to_exact_number
from symarc.validation import validate_instance, validate_iterable

type BallLike = arb | NumberLike
type Weights = BallLike | VectorLike


@dataclass(frozen=True, eq=False)
class Enclosure:
    """A point or a direction as two arrays of balls, `f` and `P`. Use it inside `precision`.

    >>> Enclosure.of(State([2, -3])).norm() == 4
    True
    """

    f: np.ndarray
    P: np.ndarray

    def __post_init__(self) -> None:
        if not all(isinstance(part, np.ndarray) for part in (self.f, self.P)):
            raise InputError("an Enclosure holds two arrays of balls; use Enclosure.of(state)")

    @classmethod
    def of(cls, state: State) -> Enclosure:
        """Return `state` as balls at the current precision.

        >>> Enclosure.of(State([2, 1])).f[0] == 2
        True
        """
        return cls(validate_state(state).f_column.to_balls(), state.P_column.to_balls())

    def __add__(self, other: Enclosure) -> Enclosure:
        return Enclosure(self.f + other.f, self.P + other.P)

    def __sub__(self, other: Enclosure) -> Enclosure:
        return Enclosure(self.f - other.f, self.P - other.P)

    def __mul__(self, factor: arb | float) -> Enclosure:
        return Enclosure(self.f * factor, self.P * factor)

    def norm(self, w: Weights = 1) -> arb:
        """Return max |f|/w + Σ w|P|, the norm of equation (16).

        >>> Enclosure.of(State([2, -4])).norm(w=2) == 4
        True
        """
        return function_norm(self.f, w) + measure_norm(self.P, w)


def validate_enclosure(point: object) -> Enclosure:
    return validate_instance(point, Enclosure, "Enclosure.of(state)")


@overload
def enclose(values: BallLike) -> arb: ...
@overload
def enclose(values: VectorLike) -> np.ndarray: ...
def enclose(values: BallLike | VectorLike) -> arb | np.ndarray:
    """Return a number as a ball, or a list of `values` as an array of balls, inside `precision`.

    >>> (3 * enclose("1/3")).contains(1)
    True
    """
    return np.frompyfunc(convert_to_ball, 1, 1)(np.array(values, dtype=object))


def largest(balls: Iterable[BallLike]) -> arb:
    """Return a ball that contains the maximum of `balls`. Python's `max` would drop the radii.

    >>> largest([1, "5/2"]) == 2.5
    True
    """
    return reduce(arb.max, _to_ball_list(balls))


def smallest(balls: Iterable[BallLike]) -> arb:
    """Return a ball that contains the minimum of `balls`.

    >>> smallest([1, "5/2"]) == 1
    True
    """
    return reduce(arb.min, _to_ball_list(balls))


def function_norm[T: (arb, np.float64)](f: NDArray[T], w: Weights = 1) -> T:
    """Return max |f|/w, for `f` of balls or floats. `w` is one weight, or one for each entry.

    >>> print(function_norm(np.array([1.0, -6.0]), 2))
    3.0
    """
    f, w = broadcast_weights(f, w)
    magnitudes = np.abs(f) / w
    return largest(magnitudes) if magnitudes.dtype == object else magnitudes.max()


def measure_norm[T: (arb, np.float64)](P: NDArray[T], w: Weights = 1) -> T:
    """Return Σ w|P|, for `P` of balls or floats. `w` is one weight, or one for each entry.

    >>> print(measure_norm(np.array([1.0, -6.0]), 2))
    14.0
    """
    P, w = broadcast_weights(P, w)
    return (np.abs(P) * w).sum()


def broadcast_weights(vector: np.ndarray, w: Weights) -> tuple[np.ndarray, np.ndarray]:
    """Return `vector` and `w` as arrays of one length: floats if both are, and otherwise balls."""
    weights = w if isinstance(w, np.ndarray) else np.array(w, dtype=object)
    if not is_array(vector) or not len(vector) or weights.shape not in ((), (len(vector),)):
        raise InputError(
            f"cannot weight {format_truncated(vector)} by {format_truncated(w)}; give a vector, "
            f"and one weight or one for each entry"
        )
    is_float = getattr(vector, "dtype", None) == np.float64
    if is_float and (isinstance(w, int | float) or getattr(w, "dtype", None) == np.float64):
        return vector, np.broadcast_to(weights.astype(float, copy=False), len(vector))
    return enclose(vector), np.broadcast_to(enclose(w), len(vector))


def convert_to_ball(value: BallLike) -> arb:
    """Return a ball, or any number that symarc reads exactly, as a ball, inside `precision`."""
    if isinstance(value, arb):
        return value
    return to_ball(value if hasattr(value, "denominator") else to_exact_number(value))


def _to_ball_list(values: Iterable[BallLike]) -> list[arb]:
    # arb.max and arb.min crash the interpreter if their first argument is not a ball.
    if balls := list(map(convert_to_ball, validate_iterable(values, "the balls", "numbers"))):
        return balls
    raise InputError("the list of balls is empty; give at least one")
