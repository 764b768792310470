import io

import matplotlib
import mpmath
import numpy as np
import pytest
from matplotlib import pyplot as plt

from symarc import Hamiltonian, State, minimum_free_energy

H = minimum_free_energy()
START = State([2, 1, "1/2"])


@pytest.fixture(autouse=True)
def headless():
    matplotlib.use("agg")
    yield
    plt.close("all")


def panels(run):
    figure = run.plot()
    figure.savefig(io.BytesIO(), dpi=30)
    return figure.axes


@pytest.mark.parametrize("digits", [None, 25])
def test_few_points_are_curves_over_time(digits):
    of_f, of_P, _ = panels(H.flow(State([1, 1], ["1/4", "3/4"]), 2, digits=digits))
    t, f = of_f.lines[0].get_data()
    assert len(t) > 50 and np.allclose(f, 2 * np.exp(t) - 1)  # f is constant over the points
    assert np.allclose([line.get_ydata() for line in of_P.lines], [[0.25], [0.75]])


@pytest.mark.parametrize("t", [100, -100])
def test_an_oscillation_is_followed_in_either_direction(t):
    spring = Hamiltonian("Total(P**2 + f**2)/2", P="real")
    times, f = panels(spring.flow(State([1], [0]), t))[0].lines[0].get_data()
    assert np.allclose(f, np.cos(times), atol=1e-7) and 0 < abs(np.diff(times)).max() < 0.5


def test_a_grid_on_a_plane_is_drawn_as_maps():
    start = State.on_grid("theta1**2", "exp(-theta2**2)", [(0, 1), (-8, 8)], [4, 32], truncate=True)
    of_f = panels(H.flow(start, 1))[0]
    assert of_f.get_xlim() == (0, 0.75) and of_f.get_ylim() == (-8, 7.5) and of_f.collections


def test_the_energy_error_is_that_of_the_run():
    run = H.euler(START, [0, 1, 2], "0.1")
    t, powers = panels(run)[2].lines[0].get_data()
    errors = [abs(H(run.state(k)) - H(START)) for k in (1, 2)]
    assert list(t) == [1, 2] and np.allclose(10**powers, errors)


def test_a_grid_shows_densities_over_theta():
    start = State.on_grid("theta**2", "exp(-theta**2/2)", over=(-8, 8), points=80)
    _, of_P, _ = panels(H.flow(start, np.linspace(0, 1, 30)))
    theta, density = of_P.lines[0].get_data()
    assert len(of_P.lines) == 6
    assert np.allclose(density, np.exp(-(theta**2) / 2) / np.sqrt(2 * np.pi))


def test_draws_are_plotted_against_their_initial_f():
    random = np.random.default_rng(0)
    start = State.from_draws(random.normal(size=(30, 2)), f=random.random(30))
    x, f = panels(H.flow(start, 1))[0].lines[0].get_data()
    assert np.allclose(x, sorted(start.f)) and np.allclose(f, x - x.min())


def test_values_past_float64_are_plotted_as_logarithms():
    with mpmath.workdps(3):
        of_f = panels(H.flow(State([0]), 720, digits=15))[0]
    assert "log" in of_f.get_ylabel()
    assert of_f.lines[0].get_ydata()[-1] == pytest.approx(720 / np.log(10))


def test_plot_accepts_a_single_time():
    assert panels(H.flow(START, [1]))[2].texts[0].get_text() == "the run has one time"
