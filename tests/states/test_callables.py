"""Users' functions and distributions: parameter binding, masks and discreteness."""

import math
from functools import partial

import numpy as np
import pytest
from scipy import stats

from symarc import InputError, State

DRAWS = {"mu": [1, 3, 2], "sigma": [5, 5, 8]}  # with means 2 and 6
STATE = State.from_draws(DRAWS, [0, 0, 0])


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda sigma, mu: mu, 2),
        (lambda sigma, mu, /: mu, 2),
        (lambda *, sigma, mu: sigma - mu, 4),
        (lambda sigma: sigma, 6),
        (lambda sigma: math.fsum([sigma]), 6),
        (lambda mu, scale=2, sigma=0: scale * sigma, 12),
        (partial(lambda mu, sigma: mu * sigma, sigma=10), 20),
        (np.vectorize(lambda sigma, mu: mu), 2),
        (lambda mu, s: s, 6),
        (lambda a, b: a, 2),
        (lambda point: point[1], 6),
        (lambda mu: mu[0] + mu[1], 8),
    ],
)
def test_parameters_bind_by_name(function, expected):
    assert STATE.expect(function) == pytest.approx(expected)
    assert State.from_draws(DRAWS, function).expect("f") == pytest.approx(expected)


def test_on_grid_binds_loss_and_prior_by_name():
    over = {"x": (0, 1), "y": (0, 2)}
    state = State.on_grid(lambda y, x: x, lambda y: y, over, 3, "gauss", truncate=True)
    for each in state, state.refined():
        assert (each.expect("f"), each.expect("y")) == pytest.approx((1 / 2, 4 / 3))


def test_default_coordinate_names_bind_by_name():
    state = State.from_draws([[1, 5], [3, 7]], lambda theta2, theta1: theta1)
    assert state.f.tolist() == [1, 3]


@pytest.mark.parametrize(
    "function",
    [lambda sigma, m: m, lambda Sigma, Mu: Mu, lambda mu, sigma, tau: mu, lambda *, x: x],
)
def test_conflicting_parameter_names_are_refused(function):
    with pytest.raises(InputError, match=r"the coordinates are \(mu, sigma\)"):
        STATE.expect(function)


def test_ambiguous_parameter_is_refused():
    state = State.from_draws({"x": [3, 0], "y": [4, 1]}, [0, 0])
    with pytest.raises(InputError, match="the coordinate x or the whole point"):
        state.expect(np.linalg.norm)
    assert state.expect(lambda point: np.linalg.norm(point)) == 3


def test_parameter_named_f_does_not_receive_theta():
    with pytest.raises(InputError, match="give a formula in f"):
        State([1, 2], theta=[10, 20]).expect(lambda f: f)


@pytest.mark.parametrize(
    "call",
    [
        lambda: State.from_draws([-1.0, 2.0, 3.0], np.ma.log),
        lambda: State.from_draws([-1.0, 2.0], [0, 0], weights=np.ma.sqrt),
        lambda: State.on_grid(np.ma.log, over=(-1, 1), points=4),
        lambda: State.on_grid(0, lambda x: np.ma.masked_less(x**2, 0.1), (-1, 1), 4),
        lambda: State([0, 0], theta=[-1, 1]).expect(np.ma.log),
        lambda: State([0, 0], theta=[-1, 1]).expect(lambda x: x if x > 0 else np.ma.masked),
        lambda: State.from_draws([np.ma.log([-1.0, 2.0]), np.ones(2)], [0, 0]),
        lambda: State.from_draws({"mu": np.ma.log([[-1.0, 2.0], [1, 1]])}, "mu"),
    ],
)
def test_masked_values_are_refused(call):
    with pytest.raises(InputError, match="masked"):
        call()


def test_masked_array_without_masked_entries_is_accepted():
    assert State.from_draws([1.0, math.e], np.ma.log).f == pytest.approx([0, 1])


@pytest.mark.parametrize("distribution", [stats.Binomial(n=4, p=0.3), stats.poisson(2)])
def test_discrete_distribution_is_refused_as_discrete(distribution):
    for arguments in (
        ("0*theta", distribution, (0, 5)),
        (distribution, None, (0, 5)),
        (0, [stats.norm(), distribution], [(-9, 9), (0, 5)]),
        (0, [distribution, stats.norm()], [(0, 5), (-9, 9)]),
    ):
        with pytest.raises(InputError, match=r"discrete.*distribution\.pmf\(k\)"):
            State.on_grid(*arguments, 5)


def test_advice_for_discrete_distribution_works():
    k = np.arange(5)
    state = State(0 * k, stats.Binomial(n=4, p=0.3).pmf(k), theta=k)
    assert state.expect("theta") == pytest.approx(1.2)


def test_continuous_distribution_with_logpmf_is_accepted():
    state = State.on_grid(0, stats.Normal(mu=1, sigma=1), (-9, 11), 100)
    assert state.expect("theta") == pytest.approx(1)
