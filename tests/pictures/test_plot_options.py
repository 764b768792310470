"""Plots of one quantity, on given axes, and of f without its common constant."""

import numpy as np
import pytest
from matplotlib import pyplot as plt

from symarc import Hamiltonian, InputError, State, minimum_free_energy


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_formula_is_drawn_on_the_given_axes():
    H = Hamiltonian("-Expect(f)", P="positive", q=[1, 2])  # P = exp(-t)·P₀
    figure, axes = plt.subplots()
    assert H.flow(State([1, 1], [1, 2]), 2).plot("KL(P, q) + t", ax=axes) is figure
    t, values = axes.lines[0].get_data()
    assert len(t) > 50
    np.testing.assert_allclose(values, t - 3 * t * np.exp(-t), atol=1e-8)


def test_marginal_starts_at_the_prior():
    model = State.on_grid("(5 - mu)**2/2", "exp(-(mu - 1)**2/2)", {"mu": (-9, 11)}, 400)
    _, medians = minimum_free_energy().flow(model, 2).plot("mu").axes[0].lines[0].get_data()
    assert medians[0] == pytest.approx(1, abs=0.06) and medians[-1] > 2


@pytest.mark.parametrize("t", [8, 45])
def test_common_constant_of_f_is_removed(t):
    H, state = minimum_free_energy(), State([2, 1, 0])
    f_axes = H.flow(state, t).plot(ax=plt.subplots(1, 3)[1]).axes[0]
    expected = H.flow(state, t, 40).f[-1]
    assert f_axes.get_ylabel() == "f − min f"
    assert f_axes.get_yscale() == "asinh"
    assert f_axes.lines[0].get_ydata()[-1] == pytest.approx(
        float(expected[0] - min(expected)), 1e-3
    )


def test_invalid_arguments_are_refused():
    run = minimum_free_energy().flow(State([2, 1]), 1)
    with pytest.raises(InputError, match="value at each point"):
        run.plot("f**2")
    with pytest.raises(InputError, match="3 Matplotlib Axes"):
        run.plot(ax=plt.subplots()[1])
