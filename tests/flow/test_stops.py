"""Flows that cannot go on, and requests that make no sense."""

import math
import pickle

import numpy as np
import pytest

from symarc import FlowError, Hamiltonian, InputError, State, minimum_free_energy

THREE = State([2, 1, "1/2"])
MODES = [{}, {"digits": 20}, {"digits": 20, "certify": True}]


@pytest.mark.parametrize("mode", MODES, ids=["float", "digits", "certified"])
@pytest.mark.parametrize(
    ("text", "declare", "state", "t", "stop", "cause"),
    [
        ("Expect(log(P)) - Total(f)", {"P": "positive"}, State([0], [0.5]), 1, 0.5, "reaches 0"),
        ("Total(P**4 - f**4)/4", {"P": "real"}, State([1], [-1]), 1, 0.5, "blow-up"),
        ("Total(P**4 - f**4)/4", {"P": "real"}, State([1], [-1]), 0.5, 0.5, "blow-up"),
        ("-log(Expect(exp(-f))) - Expect(f)", {}, THREE, -2, -1.703766, "blow-up"),
        ("-log(Expect(exp(-f)))", {}, THREE, 1, 0, "simplex"),
        ("Total(P)", {"f": "nonnegative"}, THREE, 1, 0.5, r"f\[2\] reaches"),
        ("Total(P)", {"f": "positive"}, THREE, 0.5, 0.5, r"f\[2\] reaches"),
        ("Total(P)", {"f": "nonnegative"}, State([0]), 1, 0, r"f\[0\] reaches"),
        ("Total(q*f)", {"q": [1, -1]}, State([0, 0]), 1, 0.5, r"P\[1\] reaches 0"),
        # f = cos t dips under its bound for a moment, between the times asked for.
        (
            "Total(f**2 + P**2)/2",
            {"f": "-0.999999", "P": "real"},
            State([1], [0]),
            6,
            3.140178,
            "bound",
        ),
        # P = (1 - t/2)² touches 0, where its root has a kink.
        ("-Total(f*sqrt(P))", {"P": "positive"}, State([1], [1]), 3, 2, "reaches 0"),
    ],
)
def test_a_stop_gives_the_time_the_cause_and_the_path(text, declare, state, t, stop, cause, mode):
    with pytest.raises(FlowError, match=cause) as caught:
        Hamiltonian(text, **declare).flow(state, t, **mode)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.t == pytest.approx(stop, abs=1e-6)
    assert error.trajectory.t[0] == 0
    assert float(error.trajectory.t[-1]) == pytest.approx(stop, rel=0.02)


@pytest.mark.parametrize("n", [1, 300])
def test_the_path_before_a_blow_up_is_right(n):
    with pytest.raises(FlowError) as caught:
        Hamiltonian("Total(P**4 - f**4)/4", P="real").flow(State([1] * n, [-1] * n), [0.25, 0.4, 1])
    run = caught.value.trajectory
    assert list(run.t[:2]) == [0.25, 0.4]
    assert run.f[:, 0] == pytest.approx((1 - 2 * run.t) ** -0.5, rel=1e-9)


@pytest.mark.parametrize("mode", MODES)
def test_closed_boundary_may_be_reached(mode):
    assert Hamiltonian("Total(P)", f="nonnegative").flow(THREE, 0.5, **mode).f[1][2] == 0


@pytest.mark.parametrize("mode", MODES)
def test_max_steps_stops_flow(mode):
    with pytest.raises(FlowError, match="max_steps") as caught:
        minimum_free_energy().flow(THREE, 30, max_steps=8, **mode)
    assert 0 < caught.value.trajectory.t[-1] <= caught.value.t < 30


def test_overflow_asks_for_digits():
    with pytest.raises(FlowError, match="digits="):
        Hamiltonian("-Expect(f)", P="positive").flow(State([1e300], [1]), 50)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"t": [1, 3, 2]}, "sort"),
        ({"t": []}, "empty"),
        ({"t": np.nan}, "finite"),
        ({"t": 1e300}, "limit"),
        ({"t": "soon"}, "not a number"),
        ({"t": 1, "digits": 0}, "digits"),
        ({"t": 1, "digits": 10**6}, "limit"),
        ({"t": 1, "max_steps": 0}, "max_steps"),
    ],
)
def test_invalid_arguments_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        minimum_free_energy().flow(THREE, **options)


@pytest.mark.parametrize("t", [0, 1])
@pytest.mark.parametrize("n", [1, 1500])
@pytest.mark.parametrize("digits", [None, 10])
def test_an_undefined_start_is_bad_input(t, n, digits):
    with pytest.raises(InputError, match="logarithm of a negative"):
        Hamiltonian("Expect(log(f))", P="positive").flow(State(-np.ones(n)), t, digits)


def test_progress_bar(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    minimum_free_energy().flow(THREE, 1, digits=10)
    assert capsys.readouterr().err == ""
    minimum_free_energy().flow(THREE, 1, digits=10, progress=True)
    assert "Taylor" in capsys.readouterr().err


@pytest.mark.parametrize("digits", [None, 20])
def test_a_collision_is_found_where_rounding_would_slow_the_steps(digits):
    H = Hamiltonian("Total(P**2)/2 - 1/sqrt(Total(f**2))", P="real")
    with pytest.raises(FlowError, match="blow-up") as stop:
        H.flow(State(["1.9"], [0]), 15, digits, max_steps=1000)
    assert stop.value.t == pytest.approx(math.pi * (1.9**3 / 8) ** 0.5, rel=1e-7)  # free fall


@pytest.mark.parametrize("mode", MODES)
def test_unrepresentable_initial_rate_is_an_error(mode):
    H = Hamiltonian("Expect(exp(exp(f)))", P="positive")
    with pytest.raises((FlowError, InputError), match="out of reach|range of float64"):
        H.flow(State([30]), "1/100", **mode)


@pytest.mark.parametrize(("n", "digits"), [(1, 200), (50, 20), (50, 180)])
def test_an_exit_is_found_with_every_kind_of_row(n, digits):
    start = State([0] * n, [*range(n + 1, 1, -1)])  # P′ = -1
    with pytest.raises(FlowError, match=rf"P\[{n - 1}\] reaches 0") as stop:
        Hamiltonian("-Total(f)", P="positive").flow(start, "2.000000000000000000001", digits)
    assert stop.value.t == pytest.approx(2, rel=1e-9)


def test_a_logarithm_of_zero_that_cannot_be_split_off_is_named():
    H = Hamiltonian("Expect(q*(f + log(q)))", q=[0, 4], P="positive")
    with pytest.raises(FlowError, match="term of its own"):
        H.flow(State([1, 1]), 1)


def test_step_limit_in_float64_does_not_repeat_the_steps_on_limbs():
    """The two pendulums are chaotic, so float64 has lost its digits well before the limit."""
    H = Hamiltonian("Total(P**2/2 - cos(f)) + Total(sin(f))**2", P="real")
    with pytest.raises(FlowError, match="max_steps") as caught:
        H.flow(State([3, 1], [0.5, 1]), 10_000, max_steps=1500)
    run = caught.value.trajectory
    assert run.method == "Taylor" and run.t[-1] < 0.95 * caught.value.t
