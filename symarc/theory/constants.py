"""Constants of the minimum free energy on a ball of (M, d): the paper's, and sharper ones."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from flint import arb

from symarc.aliases import NumberLike, Result
from symarc.errors import InputError
from symarc.settings import use_numpy_defaults
from symarc.states.state import State
from symarc.states.weights import WeightLike, get_weight_column
from symarc.symbolic.constants import to_ball
from symarc.symbolic.exact import validate_positive
from symarc.theory.enclosure import (
    Enclosure,
    broadcast_weights,
    convert_to_ball,
    function_norm,
    largest,
    measure_norm,
    smallest,
    validate_enclosure,
)
from symarc.theory.gibbs import get_simplex_columns
from symarc.theory.refinement import evaluate_to_precision
from symarc.theory.shifts import least_shift


class Constants(NamedTuple):
    """On the ball: ∫w dP ≤ V, 1/Z ≤ W, f_* is L-Lipschitz (uniform norm), ∂H is K-Lipschitz.

    >>> print(paper_constants(State([2, 1])).V)
    2.0
    """

    V: Result | arb
    W: Result | arb
    L: Result | arb
    K: Result | arb


@use_numpy_defaults
def paper_constants(
    centre: State, weight: WeightLike = None, digits: int | None = None
) -> Constants:
    """Return V₀, W₀, L₀ and K₀ of Lemmas 6-8 and Appendix C.4, for radii up to 1 about `centre`.

    `weight` is the w of `distance`. The values are float64, or have `digits` correct digits.

    V₀ = ‖P₀‖ + 1, W₀ = exp((1 + ‖f₀‖)V₀), L₀ = W₀ + W₀²(V₀ + 1), K₀ = 1 + L₀ + W₀ + V₀L₀.

    >>> paper_constants(State([2, 1, "1/2"]), digits=2)
    Constants(V=mpf('2.0'), W=mpf('403.0'), L=mpf('4.89e+5'), K=mpf('1.47e+6'))
    """
    return _evaluate_constants(enclose_paper_constants, centre, weight, digits)


@use_numpy_defaults
def sharp_constants(
    centre: State, weight: WeightLike = None, radius: NumberLike = 1, digits: int | None = None
) -> Constants:
    """Return the minimum of two families of bounds, on the ball of `radius` about `centre`.

    `weight` and `digits` are as for `paper_constants`.

    >>> sharp_constants(State([2, 1, "1/2"]), digits=2)
    Constants(V=mpf('1.0'), W=mpf('30.5'), L=mpf('73.4'), K=mpf('90.6'))
    """
    exact_radius = validate_positive(radius, "the radius")

    def enclose_minimum(point: Enclosure, w: np.ndarray) -> Constants:
        V, W, L, K = enclose_moment_constants(point, w, to_ball(exact_radius))
        _, other_L, other_K = enclose_shift_free_constants(point, w, to_ball(exact_radius))
        return Constants(V, W, L.min(other_L), K.min(other_K))

    return _evaluate_constants(enclose_minimum, centre, weight, digits)


@use_numpy_defaults
def enclose_paper_constants(centre: Enclosure, w: np.ndarray) -> Constants:
    """Return `paper_constants` as balls, for `centre` and the weights `w`, inside `precision`.

    >>> enclose_paper_constants(Enclosure.of(State([2, 1])), np.ones(2)).V == 2
    True
    """
    _, w = broadcast_weights(validate_enclosure(centre).f, w)
    V = measure_norm(centre.P, w) + 1
    W = ((1 + function_norm(centre.f, w)) * V).exp()
    L = W + W * W * (V + 1)
    return Constants(V, W, L, 1 + L + W + V * L)


@use_numpy_defaults
def enclose_moment_constants(centre: Enclosure, w: np.ndarray, radius: arb) -> Constants:
    """Return V₁, W₁, L₁, K₁ about `centre` as balls. With m = min w, ω = max w and ε = `radius`:

    V₁ = ‖P₀‖ + ε(ω - m)/(ω + m),
    W₁ = min(exp(⟨f₀, P₀⟩ + ε·max(‖f₀‖, ‖P₀‖) + ε²/4), 1/(Z₀ - ε) if ε < Z₀),
    L₁ = W₁ + W₁², K₁ = max(1, W₁ - 1) + 2W₁² + W₁V₁.

    >>> enclose_moment_constants(Enclosure.of(State([2, 1])), np.ones(2), arb(1)).V == 1
    True
    """
    (_, w), radius = broadcast_weights(validate_enclosure(centre).f, w), convert_to_ball(radius)
    min_w, max_w, moment = smallest(w), largest(w), measure_norm(centre.P, w)
    V = moment + radius * (max_w - min_w) / (max_w + min_w)
    first_order_change = radius * function_norm(centre.f, w).max(moment)
    jensen = (-(centre.f @ centre.P + first_order_change + radius * radius / 4)).exp()
    W = 1 / jensen.max(np.exp(-centre.f) @ centre.P - radius)
    return Constants(V, W, W + W * W, (W - 1).max(arb(1)) + 2 * W * W + W * V)


@use_numpy_defaults
def enclose_shift_free_constants(
    centre: Enclosure, w: np.ndarray, radius: arb
) -> tuple[arb, arb, arb]:
    """Return R ≥ f_*, L₂ and K₂ about `centre` as balls. A constant in f₀ does not change them.

    With m = min w, ω = max w, ε = `radius`,
    ℓ = exp(min f₀ - f₀), z = ⟨ℓ, P₀⟩ and c = (1 - min ℓ)/(2m),
    R = max over b in [0, ε] of exp(2ω(ε - b))/max(z - bc, min ℓ),
    L₂ = max(2Rω, R²/(2m)), K₂ = max(1, R - 1) + max(Rω/m + ω², R(R/m + ω)/(2m)).

    >>> R, L, K = enclose_shift_free_constants(Enclosure.of(State([2, 2])), np.ones(2), arb(1))
    >>> round(float(R), 3)
    7.389
    """
    (_, w), radius = broadcast_weights(validate_enclosure(centre).f, w), convert_to_ball(radius)
    min_w, max_w = smallest(w), largest(w)
    likelihood = np.exp(-(centre.f - smallest(centre.f)))
    min_likelihood, z = smallest(likelihood), likelihood @ centre.P
    c = (1 - min_likelihood) / (2 * min_w)
    # The quotient is log-convex up to its kink and decreases after it. The kink is at most 2m.
    kink = (z - min_likelihood) / c if c > 0 else arb(0).union(2 * min_w)
    b = kink.min(radius).max(arb(0))
    at_kink = (2 * max_w * (radius - b)).exp() / (z - b * c).max(min_likelihood)
    at_zero = (2 * max_w * radius).exp() / z
    # While 2ω·min ℓ ≥ c the quotient only decreases, so the kink's position does not matter.
    R = at_zero if 2 * max_w * min_likelihood > c else at_zero.max(at_kink)
    in_f, in_P = R * max_w / min_w + max_w * max_w, R * (R / min_w + max_w) / (2 * min_w)
    return R, (2 * R * max_w).max(R * R / (2 * min_w)), (R - 1).max(arb(1)) + in_f.max(in_P)


def _evaluate_constants(
    enclose: Callable[[Enclosure, np.ndarray], Constants],
    centre: State,
    weight: WeightLike,
    digits: int | None,
) -> Constants:
    columns, w = get_simplex_columns(centre), get_weight_column(centre, weight)
    if (shift := least_shift(centre, w, digits=6)) > 0:
        raise InputError(
            f"the centre is outside M: f is {shift} below log w; "
            "use shifted_into_domain(state, weight)"
        )

    def compute() -> np.ndarray:
        point = Enclosure(columns["f"].to_balls(), columns["P"].to_balls())
        return np.array(enclose(point, w.to_balls()), dtype=object)

    return Constants(*np.asarray(evaluate_to_precision(compute, digits, "a constant")))
