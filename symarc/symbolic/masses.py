"""Whether masses sum to 1, up to the rounding of the arithmetic that produced them."""

import math

import numpy as np

from symarc.settings import use_numpy_defaults

# The relative error that a float64 flow may leave in each mass, and so in their sum.
_FLOAT64_TOLERANCE = 1e-9
_FLOAT32_EPSILON = float(np.finfo(np.float32).eps)


def is_normalised(masses: np.ndarray, total: float | None = None) -> bool:
    """Return whether nonnegative float64 `masses` sum to 1, up to rounding.

    `total` is their sum, if it is known.

    >>> [is_normalised(np.full(3, mass)) for mass in (1 / 3, 0.33333334, 0.333333)]
    [True, True, False]
    """
    error = abs((masses.sum() if total is None else total) - 1)
    if error <= _FLOAT64_TOLERANCE:
        return True
    # A pairwise sum rounds log2(n) times, and dividing by it and printing round once each.
    float32_tolerance = (2 + math.log2(len(masses))) * _FLOAT32_EPSILON
    return bool(error <= float32_tolerance) and _are_float32_values(masses)


@use_numpy_defaults
def to_shortest_decimals(values: np.ndarray) -> np.ndarray:
    """Convert float16 or float32 `values` to the float64 values with the same digits."""
    return values.astype(str).astype(float)


def _are_float32_values(masses: np.ndarray) -> bool:
    """Return whether each mass is a float32, as its shortest decimal or to 8 digits or more."""
    positive = masses[masses > 0]
    nearest = positive.astype(np.float32)
    eighth_digit = 10 ** (np.floor(np.log10(positive)) - 7)
    is_short = abs(positive - nearest) > eighth_digit / 2
    return np.array_equal(to_shortest_decimals(nearest[is_short]), positive[is_short])
