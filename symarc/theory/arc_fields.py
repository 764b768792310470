"""Arc fields on any metric space (Section 2.3 and Appendix A)."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import sympy as sp
from flint import arb

from symarc import limits
from symarc.aliases import NumberLike
from symarc.errors import InputError, format_truncated
from symarc.settings import use_numpy_defaults, use_numpy_defaults_in_methods
from symarc.symbolic.constants import get_sign
from symarc.symbolic.exact import is_array, to_exact_number, validate_positive
from symarc.validation import validate_callable, validate_integer, validate_iterable

_MAX_SUBDIVISIONS = 100 * limits.STEPS

type Scalar = float | Fraction | sp.Expr | arb


@use_numpy_defaults_in_methods
@dataclass(frozen=True)
class ArcField[X]:
    """Φₛ(x) = arc(x, s), for s in [0, 1], on the metric space with `distance` (Definition 1).

    Points have any type that `arc` and `distance` take. `arc` gets each time as
    `number(time)`, so with `fractions.Fraction` and exact functions every result is exact.

    >>> growth = ArcField(lambda x, s: x + s * x, lambda x, y: abs(x - y), Fraction)
    >>> growth.solve(1, t=1, steps=4)[-1]
    Fraction(625, 256)
    """

    arc: Callable[[X, Scalar], X]
    distance: Callable[[X, X], Scalar]
    number: Callable[[sp.Expr], Scalar] = float

    def __post_init__(self) -> None:
        validate_callable(self.arc, "arc", "a point and a time", 2)
        validate_callable(self.distance, "distance", "two points", 2)
        validate_callable(self.number, "number", "a time, such as float or Fraction", 1)

    def __call__(self, x: X, s: NumberLike) -> X:
        """Return Φₛ(x).

        >>> growth = ArcField(lambda x, s: x + s * x, lambda x, y: abs(x - y))
        >>> growth(2, "1/2")
        3.0
        """
        return self.arc(x, self.number(validate_arc_length(s, "s", allow_zero=True)))

    def speed(self, x: X, pieces: int = 64) -> Scalar:
        """Return the maximum speed of the arc from `x` over `pieces` equal parts of [0, 1].

        It is a lower bound on ρ(x) of (7). It tends to ρ(x), and is ρ(x) if the speed is constant.

        >>> growth = ArcField(lambda x, s: x + s * x, lambda x, y: abs(x - y))
        >>> growth.speed(2)
        2.0
        """
        interval_count = validate_integer(pieces, "pieces", 1, _MAX_SUBDIVISIONS)
        points = [self(x, to_exact_number(k) / interval_count) for k in range(interval_count + 1)]
        return max(self.distance(a, b) for a, b in pairwise(points)) * interval_count

    def speed_near(self, x: X, radius: NumberLike, points: Iterable[X], pieces: int = 64) -> Scalar:
        """Return the maximum `speed` at `x` and at `points` within `radius`: at most ρ̄(x, r).

        >>> growth = ArcField(lambda x, s: x + s * x, lambda x, y: abs(x - y))
        >>> growth.speed_near(2, radius=2, points=[3, 9])
        3.0
        """
        max_distance = self.number(validate_positive(radius, "the radius"))
        inside = (
            v
            for v in validate_iterable(points, "points", "points")
            if self.distance(x, v) < max_distance
        )
        return max(self.speed(v, pieces) for v in (x, *inside))

    def spread(self, x: X, v: X, t: NumberLike) -> Scalar:
        """Return the least Λ with d(Φₜx, Φₜv) ≤ d(x, v)(1 + tΛ) (Assumptions 1, 9); 0 if x = v.

        >>> growth = ArcField(lambda x, s: x + s * x, lambda x, y: abs(x - y))
        >>> growth.spread(1, 2, "1/2")
        1.0
        """
        time, separation = self.number(validate_arc_length(t, "t")), self.distance(x, v)
        if separation == 0:
            return separation
        return (self.distance(self(x, t), self(v, t)) - separation) / (separation * time)

    def defect(self, x: X, t: NumberLike, s: NumberLike) -> Scalar:
        """Return the least Ω with d(Φₜ₊ₛx, ΦₛΦₜx) ≤ tsΩ (Assumptions 1 and 10).

        >>> growth = ArcField(lambda x, s: x + s * x, lambda x, y: abs(x - y))
        >>> growth.defect(2, "1/2", "1/4")
        2.0
        """
        first, second = validate_arc_length(t, "t"), validate_arc_length(s, "s")
        direct = self(x, validate_arc_length(first + second, "t + s"))
        return self.distance(direct, self(self(x, t), s)) / self.number(first * second)

    def residual(self, curve: Callable[[Scalar], X], t: NumberLike, s: NumberLike) -> Scalar:
        """Return d(curve(t + s), Φₛ(curve(t)))/s, which tends to 0 on a solution: (6) and (11).

        >>> growth = ArcField(lambda x, s: x + s * x, lambda x, y: abs(x - y))
        >>> growth.residual(lambda t: 1 + t, 0, 1)
        0.0
        """
        start_time, length = to_exact_number(t, "t"), validate_arc_length(s, "s")
        validate_callable(curve, "curve", "a time", 1)
        current, subsequent = (
            curve(self.number(start_time)),
            curve(self.number(start_time + length)),
        )
        return self.distance(subsequent, self(current, length)) / self.number(length)

    def solve(self, x: X, t: NumberLike, steps: int) -> list[X]:
        """Return the points at times 0, t/steps, ..., t from `x`, by arcs of length t/steps.

        Under Assumptions 9 and 10 the error is of first order in t/steps, while a solution exists.

        >>> growth = ArcField(lambda x, s: x + s * x, lambda x, y: abs(x - y))
        >>> growth.solve(1, t=1, steps=2)
        [1, 1.5, 2.25]
        """
        interval_count = validate_integer(steps, "steps", 1, _MAX_SUBDIVISIONS)
        length = self.number(
            validate_arc_length(
                to_exact_number(t, "t") / interval_count, "t/steps", allow_zero=True
            )
        )
        path = [x]
        for _ in range(interval_count):
            path.append(self.arc(path[-1], length))
        return path


@use_numpy_defaults
def hausdorff[X](
    A: Iterable[X], B: Iterable[X], distance: Callable[[X, X], Scalar] | None = None
) -> Scalar:
    """Return the Hausdorff distance of finite sets `A` and `B` (default `distance`: Euclidean).

    >>> hausdorff({0, 1}, {0, 1, 4}), hausdorff([(0, 0)], [(3, 4)])
    (3, 5.0)
    """
    points_a, points_b = validate_iterable(A, "A", "points"), validate_iterable(B, "B", "points")
    if not points_a or not points_b:
        raise InputError("the Hausdorff distance needs two sets; give at least one point in each")
    metric = validate_callable(distance or _compute_euclidean_distance, "distance", "two points", 2)
    distances = [[metric(a, b) for b in points_b] for a in points_a]
    if any(separation != separation for row in distances for separation in row):
        raise InputError("a distance between two of the points is nan; give finite points")
    return max(map(min, [*distances, *zip(*distances, strict=True)]))


def validate_arc_length(value: NumberLike, name: str, allow_zero: bool = False) -> sp.Expr:
    """Return `value` as an exact number in (0, 1], or with `allow_zero` in [0, 1]."""
    length = to_exact_number(value, name)
    if get_sign(length) < (0 if allow_zero else 1) or get_sign(length - 1) > 0:
        interval = "[0, 1]" if allow_zero else "(0, 1]"
        raise InputError(
            f"{name} is {format_truncated(value)}; it is the length of an arc, so keep it in "
            f"{interval}"
        )
    return length


def _compute_euclidean_distance(a: object, b: object) -> Scalar:
    try:
        return math.dist(a, b) if is_array(a) or is_array(b) else abs(a - b)  # type: ignore[arg-type,operator]
    except TypeError, ValueError:
        raise InputError(
            f"{format_truncated(a)} and {format_truncated(b)} differ in dimension, or are not "
            f"numbers; give points of one space, or a `distance`"
        ) from None
