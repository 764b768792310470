"""Values that are refined in ball arithmetic until every digit is right."""

import sys
from collections.abc import Callable

import mpmath
import numpy as np
from flint import arb

from symarc import limits
from symarc.aliases import Result
from symarc.errors import ArgumentHint, InputError, PrecisionError
from symarc.numeric.columns import ArrayColumn, Column, NormalisedColumn
from symarc.numeric.digits import Digits, to_accuracy_bits
from symarc.numeric.evaluator import flush_subnormals
from symarc.precision import refine_precision
from symarc.symbolic.constants import get_sign
from symarc.validation import validate_digits

_MAX_GUARD_BITS = 2**16


def evaluate_to_precision(
    compute: Callable[[], arb | np.ndarray],
    digits: int | None,
    subject: str,
    max_guard_bits: int = _MAX_GUARD_BITS,
) -> Result | np.ndarray:
    """Return the ball or array of balls from `compute`, as float64 or to `digits`.

    >>> evaluate_to_precision(lambda: (1 + arb(10) ** -30).log(), 5, "the logarithm")
    mpf('1.0e-30')
    """
    digits = validate_digits(digits, limits.DIGITS)
    bits = 56 if digits is None else to_accuracy_bits(digits)
    negligible = sys.float_info.min if digits is None else 0

    def compute_results(guard_bits: int) -> np.ndarray | None:
        balls = np.asarray(compute(), dtype=object)
        checks = (x.rel_accuracy_bits() >= bits or x.abs_upper() < negligible for x in balls.flat)
        return balls if all(checks) else None

    if (balls := refine_precision(compute_results, bits, max_guard_bits)) is None:
        raise PrecisionError(
            f"{subject} is indistinguishable from 0, or undefined (as at a kink), with "
            f"{bits + max_guard_bits} bits",
            t"move the state, or omit {ArgumentHint('digits')}" if digits else "move the state",
        )
    if digits is not None:
        return np.frompyfunc(lambda x: Digits.from_ball(x, digits), 1, 1)(balls)
    values = balls.astype(float)
    if not np.isfinite(values).all():
        raise InputError(
            f"{subject} is past the range of float64", t"pass {ArgumentHint('digits', 15)}"
        )
    return flush_subnormals(values)


def get_infinity(digits: int | None) -> Result:
    return np.float64("inf") if validate_digits(digits, limits.DIGITS) is None else mpmath.inf


def are_identical(a: Column, b: Column) -> bool:
    """Return whether two columns are equal by construction."""
    if isinstance(a, NormalisedColumn) and isinstance(b, NormalisedColumn):
        return are_identical(a.weights, b.weights)
    return a is b or (
        isinstance(a, ArrayColumn) and isinstance(b, ArrayColumn) and a.array == b.array
    )


def subtract_columns(a: Column, b: Column) -> np.ndarray:
    """Return a - b in balls, with an exact 0 wherever the entries are equal."""
    if are_identical(a, b):
        return np.full(len(a), arb(0))
    differences = a.to_balls() - b.to_balls()
    undecided = np.flatnonzero([x.contains(0) and not x.is_exact() for x in differences])
    if len(undecided):
        for i, x, y in zip(
            undecided, a.get_exact_at(undecided), b.get_exact_at(undecided), strict=True
        ):
            if x == y or get_sign(x - y) == 0:
                differences[i] = arb(0)
    return differences
