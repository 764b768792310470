"""Newton's method in balls, and Krawczyk's test that a box holds exactly one zero."""

from collections.abc import Callable

import flint
import numpy as np
from flint import arb, arb_mat

from symarc.numeric.arithmetics.protocol import Array

_CHORD_STEPS = 5  # with one approximate inverse
_MAX_INVERSE_COUNT = 8
_MAX_INFLATIONS = 5
_NOISE_BITS = 12

_get_midpoints = np.frompyfunc(arb.mid, 1, 1)
_get_magnitudes = np.frompyfunc(arb.abs_upper, 1, 1)
_make_balls = np.frompyfunc(arb, 2, 1)


def enclose_zero(
    compute_residual: Callable[[Array], Array],
    compute_jacobian: Callable[[Array], arb_mat],
    guess: Array,
) -> tuple[Array, arb_mat] | None:
    """Enclose a zero near `guess`, proved to be isolated, and its Jacobian, inside `precision`."""
    if not len(guess):
        return guess, arb_mat(0, 0)
    point = _get_midpoints(guess)
    identity = arb_mat(np.eye(len(point), dtype=int).tolist())
    noise = arb(2) ** (_NOISE_BITS - flint.ctx.prec)
    for _ in range(_MAX_INVERSE_COUNT):
        inverse = compute_jacobian(point).mid().solve(identity, nonstop=True, algorithm="approx")
        for _ in range(_CHORD_STEPS):
            step = -_multiply(inverse, compute_residual(point))
            if not all(x.is_finite() for x in step):
                return None
            floor = noise * (max(_get_magnitudes(point)) + noise)
            if all(abs(x.mid()) <= floor + 4 * x.rad() for x in step):
                return _test_inclusion(compute_jacobian, identity, inverse, point, step, noise)
            point = _get_midpoints(point + step)
    return None


def _test_inclusion(
    compute_jacobian: Callable[[Array], arb_mat],
    identity: arb_mat,
    inverse: arb_mat,
    point: Array,
    step: Array,
    noise: arb,
) -> tuple[Array, arb_mat] | None:
    """Inflate a box about `point` until Krawczyk's operator maps it into its interior."""
    image = step
    for _ in range(_MAX_INFLATIONS):
        radii = 4 * _get_magnitudes(image) + noise * (abs(point) + noise)
        offsets = _make_balls(0, _get_magnitudes(radii))
        jacobian = compute_jacobian(point + offsets)
        image = step + _multiply(identity - inverse * jacobian, offsets)
        if not all(x.is_finite() for x in image):
            return None
        if all(outer.contains_interior(x) for outer, x in zip(offsets, image, strict=True)):
            return point + image, jacobian
    return None


def _multiply(matrix: arb_mat, vector: Array) -> Array:
    return np.array((matrix * arb_mat(len(vector), 1, list(vector))).entries())
