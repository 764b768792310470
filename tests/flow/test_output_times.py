"""The order of a run's times, its energies, and what one flow prepares for the next."""

import numpy as np
import pytest
import sympy as sp

from symarc import FlowError, Hamiltonian, InputError, State, minimum_free_energy

OSCILLATOR = Hamiltonian("Total(f**2 + P**2)/2", P="real")  # from (1, 0): f = cos t, P = sin t
START = State([1], [0])


@pytest.mark.parametrize("digits", [None, 20])
@pytest.mark.parametrize(
    "times",
    [[-2, -1, 0, 1], [1, 0.5, 0, 0, -1], [2, 1], [-1, -2], [-2, -1], [1, 1, 2, 2], [-1, 1], [0, 0]],
    ids=str,
)
def test_rows_follow_the_requested_times(times, digits):
    run = OSCILLATOR.flow(START, times, digits)
    assert run.t.astype(float).tolist() == times
    assert run.f[:, 0].astype(float) == pytest.approx(np.cos(times), rel=1e-9)
    assert run.P[:, 0].astype(float) == pytest.approx(np.sin(times), rel=1e-9)
    assert run.energy.astype(float) == pytest.approx(0.5, rel=1e-9)


@pytest.mark.parametrize("order", [1, -1])
def test_stopped_run_keeps_the_order_of_its_times(order):
    H = Hamiltonian("-Total(f**2*P)", P="real")  # f = 1/(1 - t)
    with pytest.raises(FlowError) as caught:
        H.flow(State([1], [1]), [-1, 0, 0.5, 2, 2][::order])
    run = caught.value.trajectory
    assert run.t[::order] == pytest.approx([-1, 0, 0.5, 1], rel=1e-3)
    assert run.f[:, 0] == pytest.approx(1 / (1 - run.t), rel=1e-9)


@pytest.mark.parametrize("container", [list, tuple, np.array])
def test_float_times_are_their_shortest_decimals(container):
    run = OSCILLATOR.flow(START, container([5e-324, 1e-7, 0.1, 1 / 3]))
    assert [*run.times] == [*map(sp.Rational, ["5e-324", "1e-7", "0.1", "0." + "3" * 16])]


@pytest.mark.parametrize(
    ("times", "message"),
    [([1, np.nan], r"t\[1\] is nan"), ([1, [2]], "rows of t"), ([[1]], "table"), ([], "empty")],
)
def test_invalid_times_name_the_cause(times, message):
    with pytest.raises(InputError, match=message):
        OSCILLATOR.flow(START, times)


@pytest.mark.parametrize("n", [3, 1_500])
def test_energy_is_accurate_after_f_loses_its_differences(n):
    f, times = np.linspace(0.5, 2, n), np.linspace(0, 30, 31)
    run = minimum_free_energy().flow(State(f), times)
    assert run.f[-1].min() > 1e12
    assert run.energy == pytest.approx(-np.log(np.exp(-f).mean()) - f.mean(), rel=1e-9)


def test_constants_follow_the_coordinates_of_each_state():
    H = Hamiltonian("Total(P**2/2 + exp(2*w)*f**2/2)", P="real", w="theta")
    for theta in np.array([[0, 0.5], [0.25, -1], [0, 0.5]]):
        run = H.flow(State([1, 1], [0, 0], theta), [1])
        assert run.f[0] == pytest.approx(np.cos(np.exp(theta)), rel=1e-9)
