"""Comparisons in ball arithmetic: a violation is reported only when it is certain."""

from collections.abc import Callable, Iterable

import numpy as np
from flint import arb

from symarc.errors import InputError, format_truncated
from symarc.precision import precision, refine_precision
from symarc.settings import use_numpy_defaults
from symarc.theory.enclosure import convert_to_ball
from symarc.validation import validate_callable, validate_flag, validate_iterable

MAX_BITS = 4_096
BASE_BITS = 96  # and guard bits
_TIE_BITS = 1_000  # sides that agree this far are a tie: no ball can show that they are equal

type Sides = Callable[[], Iterable[arb | np.ndarray]]
type _BallPairs = list[tuple[arb, arb]]


class Violation(AssertionError):
    """An example that certainly violates a property. The argument is the outcome's message.

    >>> from symarc.testing import search, weights
    >>> def test(w):
    ...     raise Violation("always fails")
    >>> search(weights(1), test).status
    'refuted'
    """


class SuspectedViolation(Violation):
    """An apparent violation that no finite computation can confirm."""


class Skip(Exception):
    """An inconclusive example. It is counted under its argument, and another is drawn.

    >>> from symarc.testing import search, weights
    >>> def test(w):
    ...     raise Skip("not applicable")
    >>> search(weights(1), test, examples=1).status
    'undecided'
    """


class SingularFaceSkip(Skip):
    """The field is infinite on a face of the domain. Any of `conditions` excludes the example."""

    def __init__(self, conditions: frozenset[str]) -> None:
        super().__init__("the field is infinite on a face of the domain")
        self.conditions = conditions


@use_numpy_defaults
def at_most(sides: Sides, what: str, strict: bool = False) -> float | None:
    """Check lhs ≤ rhs, or lhs < rhs if `strict`, and return the largest lhs/rhs where rhs > 0.

    `sides()` returns (lhs, rhs) as balls, exact numbers or arrays of them. It runs again at a
    higher precision if the balls overlap. `what` names the inequality in a Violation.

    >>> at_most(lambda: (arb(1).exp(), 4), "e ≤ 4")
    0.679...
    >>> at_most(lambda: (1 + arb(10) ** -300, 1), "1 + 1e-300 ≤ 1")
    Traceback (most recent call last):
    symarc.testing.compare.Violation: 1 + 1e-300 ≤ 1 fails: ... off by 1.00e-300
    """
    validate_flag(strict, "strict")

    def compute_ratios(guard_bits: int) -> list[float] | None:
        pairs, overlapping = _evaluate_sides(sides), []
        for index, (lhs, rhs) in enumerate(pairs):
            if lhs >= rhs if strict else lhs > rhs:
                raise _make_violation(what, pairs, index)
            if not (lhs < rhs if strict else lhs <= rhs):
                overlapping.append((lhs, rhs))
        allows_tie = not strict and BASE_BITS + guard_bits == MAX_BITS
        if overlapping and not (allows_tie and _is_tie(overlapping)):
            return None
        ratios = (lhs / rhs for lhs, rhs in pairs if rhs > 0)
        return [float(ratio) for ratio in ratios if ratio.rad() < 1e-6]

    if (ratios := refine_precision(compute_ratios, BASE_BITS, MAX_BITS - BASE_BITS)) is None:
        raise Skip("the balls were too wide to compare")
    return max(ratios, default=None)


@use_numpy_defaults
def equal(sides: Sides, what: str) -> None:
    """Check lhs = rhs: the balls must overlap, and be accurate to 1,000 bits.

    `sides` and `what` are those of `at_most`.

    >>> equal(lambda: (arb(3).log().exp(), 3), "exp(log 3) = 3")
    """
    with precision(MAX_BITS):
        pairs = _evaluate_sides(sides)
        for index, (lhs, rhs) in enumerate(pairs):
            if lhs < rhs or lhs > rhs:
                raise _make_violation(what, pairs, index)
        if not _is_tie(pairs):
            raise Skip("the balls were too wide to compare")


def format_ball(value: arb, digits: int = 12) -> str:
    return value.mid().str(digits, radius=False)


def _evaluate_sides(sides: Sides) -> _BallPairs:
    validate_callable(sides, "sides", "nothing that returns both sides, as in lambda: (a, b)", 0)
    given = validate_iterable(sides(), "the result of sides()", "two sides")
    try:
        lhs, rhs = np.broadcast_arrays(*(np.asarray(side, dtype=object) for side in given))
    except ValueError:
        raise InputError(
            f"sides() gives {format_truncated(given)}", "give two sides of one length"
        ) from None
    return [
        (convert_to_ball(a), convert_to_ball(b)) for a, b in zip(lhs.flat, rhs.flat, strict=True)
    ]


def _is_tie(pairs: _BallPairs) -> bool:
    tolerance = arb(2) ** -_TIE_BITS
    return all((lhs - rhs).rad() < tolerance * (1 + rhs.abs_lower()) for lhs, rhs in pairs)


def _make_violation(what: str, pairs: _BallPairs, index: int) -> Violation:
    lhs, rhs = pairs[index]
    location = f" at point {index}" if len(pairs) > 1 else ""
    return Violation(
        f"{what} fails{location}: {format_ball(lhs)} against {format_ball(rhs)}, "
        f"off by {format_ball((lhs - rhs).abs_lower(), 3)}"
    )
