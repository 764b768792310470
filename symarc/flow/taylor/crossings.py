"""The first zero crossing of polynomials on [0, 1]."""

from functools import lru_cache
from typing import SupportsFloat

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev, polynomial
lazy from scipy.optimize import brentq

from symarc.flow.problem import FloatArray
from symarc.flow.taylor.kernel import Margins

_RESOLUTION = 1e-12  # relative to a polynomial's size
_MAX_DEGREE = 60
_SAMPLE_COUNT = 65


def find_first_crossing(margins: Margins) -> tuple[float, int] | None:
    """Return the least s at which a margin turns negative by more than its error, and its point."""
    (series, samples, sag), noise = _sample_margins(margins), margins.errors + _RESOLUTION
    is_negative = (samples < -noise).any(1)
    last = is_negative.argmax() if is_negative.any() else _SAMPLE_COUNT
    candidates = np.flatnonzero(samples[: last + 1].min(0) - sag < -noise)
    first: tuple[float, int] | None = None
    for i in candidates[np.argsort(samples[min(last, _SAMPLE_COUNT - 1), candidates], stable=True)]:
        crossing = _find_crossing(Chebyshev(series[:, i], domain=(0, 1)), noise[i])
        if crossing is not None and (first is None or crossing < first[0]):
            first = crossing, margins.points[i]
    return first


def list_earliest_contacts(margins: Margins) -> list[tuple[float, int]]:
    """Return the points whose margin may reach 0, each after an s before which it does not."""
    if not margins.points:
        return []
    _, samples, sag = _sample_margins(margins)
    is_near = ~(samples - sag > 2 * margins.errors + _RESOLUTION)
    earliest = (is_near.argmax(0) - 1) / (_SAMPLE_COUNT - 1)
    return [(float(earliest[i]), margins.points[i]) for i in np.flatnonzero(is_near.any(0))]


def _sample_margins(margins: Margins) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return Chebyshev series, their samples, and how far each may fall between two samples."""
    to_chebyshev, to_samples, to_curvature = _build_matrices(len(margins.coefficients))
    series = to_chebyshev @ margins.coefficients
    return series, to_samples @ series, to_curvature @ abs(series) / (2 * (_SAMPLE_COUNT - 1) ** 2)


def is_near_zero(margins: Margins, fraction: SupportsFloat) -> bool:
    values = polynomial.polyval(float(fraction), margins.coefficients)
    return bool((values <= margins.errors + _RESOLUTION).any())


def _find_crossing(margin: Chebyshev, noise: float) -> float | None:
    """Return the last zero of `margin` before it first falls below -noise."""
    margin = margin.trim(1e-16)
    turns = margin.deriv().roots().real
    extrema = np.sort([0.0, 1.0, *turns[(turns > 0) & (turns < 1)]])
    below = np.flatnonzero(margin(extrema) < -noise)
    if not len(below):
        return None
    low, high = extrema[max(below[0] - 1, 0)], extrema[below[0]]
    if margin(low) <= _RESOLUTION:
        return float(low)
    return float(brentq(margin, low, high, xtol=1e-300, rtol=1e-15, disp=False))


@lru_cache(maxsize=8)
def _build_matrices(coefficient_count: int) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the maps to Chebyshev series, and from those to samples and to a bound on |p″|."""
    degree = min(coefficient_count - 1, _MAX_DEGREE)
    nodes, orders = chebyshev.chebpts1(degree + 1), np.arange(degree + 1.0)
    powers = polynomial.polyvander((nodes + 1) / 2, coefficient_count - 1)
    return (
        np.linalg.solve(chebyshev.chebvander(nodes, degree), powers).astype(np.float64),
        chebyshev.chebvander(np.linspace(-1, 1, _SAMPLE_COUNT), degree).astype(np.float64),
        orders**2 * (orders**2 - 1) / 3,
    )
