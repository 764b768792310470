"""The first root of a polynomial on [0, 1], to the polynomial's own accuracy."""

from collections.abc import Sequence
from typing import NamedTuple

from flint import arb, arb_poly

_MAX_ITERATIONS = 20_000
_MAX_NEWTON_ITERATIONS = 40
_NEARBY = 0.125  # of a step


class Root(NamedTuple):
    """Unless `is_transversal`, the polynomial comes within its noise of 0, and may not cross."""

    fraction: arb
    error: arb  # of `fraction`
    is_transversal: bool
    is_simple: bool = True  # if not, it is at the start, where the polynomial turns negative


def is_flat(coefficients: Sequence[arb], noise: arb) -> bool:
    """Return whether the polynomial cannot be told from 0 anywhere."""
    return all(abs(c) <= 16 * noise for c in coefficients)


def find_first_root(
    coefficients: Sequence[arb], noise: arb, is_initial: bool, earliest: float
) -> Root | None:
    """Return where the polynomial, whose error is `noise`, first turns negative.

    It is known to be positive up to `earliest`, and else may start at 0 and rise. If `is_initial`,
    leading coefficients within the noise are taken to be 0. Call it inside `precision`.
    """
    polynomial, start = arb_poly(list(coefficients)), arb(max(earliest, 0))
    if not coefficients[0] > 2 * noise:
        orders = (k for k, c in enumerate(coefficients) if k and abs(c) > 16 * noise)
        order, curvature = next(orders, 0), _bound_curvature(coefficients, arb(1))
        is_steep = order == 1 and coefficients[1] ** 2 > 16 * curvature * noise
        if not (is_steep or (is_initial and order)):
            return Root(start, start, False)
        leading = coefficients[order]
        distance = ((4 * noise + 2 * abs(coefficients[0])) / abs(leading)).root(order).mid()
        if leading < 0:
            return Root(start, distance, True, is_steep)
        start = distance
    elif earliest > 0:  # a root is probably near, and then needs no shift of the polynomial
        value, slope = polynomial(start), polynomial.derivative()(start)
        curvature = _bound_curvature(coefficients, start + _NEARBY)
        if _is_newton_safe(value, slope, curvature, arb(_NEARBY)):
            return _refine_root(polynomial, (start - value / slope).mid(), noise, curvature)
    return _advance_to_root(polynomial, start, noise)


def _is_newton_safe(value: arb, slope: arb, curvature: arb, radius: arb) -> bool:
    """Return whether Newton's method converges to the one root within `radius`."""
    return 2 * abs(value) < -slope * radius and 4 * curvature * abs(value) < slope**2


def _advance_to_root(polynomial: arb_poly, fraction: arb, noise: arb) -> Root | None:
    """Advance by steps on which a lower parabola is positive, until Newton's method is safe."""
    radius = arb(1)
    for _ in range(_MAX_ITERATIONS):
        if fraction >= 1:
            return None
        local = [c.mid() for c in polynomial(arb_poly([fraction, 1])).coeffs()] + [arb(0)] * 2
        value, slope, curvature = local[0], local[1], _bound_curvature(local, radius)
        if _is_newton_safe(value, slope, curvature, radius):
            return _refine_root(polynomial, (fraction - value / slope).mid(), noise, curvature)
        if not value > noise:
            break
        height = value - noise / 2
        speed = (slope**2 + 2 * curvature * height).sqrt()
        step = 2 * height / (speed - slope) if slope < 0 else (speed + slope) / curvature
        step = step.mid() if step < radius else radius
        fraction, radius = (fraction + step).mid(), min(4 * step, arb(1))
    return Root(fraction, arb(0), False)


def _refine_root(polynomial: arb_poly, fraction: arb, noise: arb, curvature: arb) -> Root | None:
    derivative = polynomial.derivative()
    for _ in range(_MAX_NEWTON_ITERATIONS):
        value, slope = polynomial(fraction), derivative(fraction)
        fraction = (fraction - value / slope).mid()
        if abs(value) < noise:
            break
    error = (noise / abs(slope)).abs_upper()
    if fraction > 1 + 2 * error:
        return None
    return Root(max(fraction, arb(0)), error, slope**2 > 16 * curvature * noise)


def _bound_curvature(coefficients: Sequence[arb], radius: arb) -> arb:
    """Bound |p″| on [0, radius]."""
    return arb_poly([*map(abs, coefficients)]).derivative().derivative()(radius).abs_upper()
