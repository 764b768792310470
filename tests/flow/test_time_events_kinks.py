"""Flows with time, events, kinks and sensitivities, against reference values and closed forms."""

import json
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from symarc import FlowError, Hamiltonian, InputError, State, minimum_free_energy
from symarc.theory import rate_along

CASES = json.loads((Path(__file__).parents[1] / "data" / "extended_flows.json").read_text())
both_number_types = pytest.mark.parametrize("digits", [None, 35], ids=["float", "digits"])

OSCILLATOR = Hamiltonian("Total(P**2 + f**2)/2", P="real")  # f = cos t and P = sin t from AT_REST
WELL = Hamiltonian("Total(P**2/2 + a*Abs(f))", P="real", a=1)
AT_REST = State([1], [0])
FALLING = State([1], ["1/2"])  # in WELL it crosses 0 at t = 1, 4, 7, ..., with period 6


@both_number_types
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_reference_flows(case, digits, assert_close):
    H, state = Hamiltonian(case["H"], **case["declare"]), State(case["f"], case["P"])
    t, until, wrt = case.get("t") or case["t_max"], case.get("until"), case.get("wrt")
    run = H.flow(state, t, digits, until=until, wrt=wrt)
    assert run.event_occurred == (until is not None)
    assert_close(run.t[-1], case.get("t_event", t), digits)
    if wrt:
        assert_close(
            [run.f_sensitivity[-1], run.P_sensitivity[-1]], [case["df"], case["dP"]], digits
        )
    else:
        assert_close([run.f[-1], run.P[-1]], [case["f_end"], case["P_end"]], digits)


@both_number_types
def test_energy_is_h_at_each_time(digits, assert_close):
    H = Hamiltonian("Total(P*sin(t))", P="real")
    run = H.flow(State([3], [2]), [-1, 0, 1, "pi"], digits)
    assert_close(run.energy, ["-2*sin(1)", 0, "2*sin(1)", 0], digits)
    assert_close(run.f, ["2 + cos(1)", 3, "2 + cos(1)", 1], digits)
    assert_close(H(State([3], [2]), digits, t=1), "2*sin(1)", digits)
    assert_close(H.field(State([3], [2]), digits, t=1), ["-sin(1)", 0], digits)


def test_declared_t_is_a_parameter():
    H = Hamiltonian("t*Total(P)", P="real", t=2)
    assert H.flow(AT_REST, 3).f[-1] == pytest.approx([-5])
    with pytest.raises(InputError, match="declared as a parameter"):
        H(AT_REST, t=1)


def test_calls_without_a_time_are_refused():
    H, state = Hamiltonian("t*Expect(f**2)", P="positive"), State([1], [1])
    for call in (
        H,
        H.field,
        H.find_equilibrium,
        H.bound_lipschitz_constant,
        lambda x: H.euler(x, 1, 1),
    ):
        with pytest.raises(InputError, match="depends on the time"):
            call(state)


def test_rate_includes_the_partial_derivative_by_time():
    text = "Total(P**2/2 - f*cos(t))"
    assert str(sp.expand(rate_along(Hamiltonian(text, P="real"), text))) == "sin(t)*Total(f)"


def test_certified_radii_hold_for_time_and_sensitivities(wide):
    H = Hamiltonian("-c*t*Expect(f)", P="positive", c=3)  # f = exp(c·t²/2)
    run = H.flow(State([1], [1]), 2, 30, certify=True, wrt="c")
    assert abs(wide.mpf(run.f[-1][0]) - wide.exp(6)) <= run.f_radius[-1][0] < 1e-27
    error = abs(wide.mpf(run.f_sensitivity[-1][0]) - 2 * wide.exp(6))
    assert error <= run.f_sensitivity_radius[-1][0] < 1e-27


@both_number_types
@pytest.mark.parametrize(
    ("until", "t", "expected"),
    [
        ("Total(f) <= 0", 9, "pi/2"),
        ("Total(f) == 0", [0, -1, -9], "-pi/2"),
        ("Total(f) <= -1 + 1e-22", 9, "acos(-1 + 10**-22)"),
        ("Total(f**4) <= 1e-20", 9, "acos(10**-5)"),
        ("Total(P) >= 1e-30", 9, "asin(10**-30)"),
        ("Total(P) < 0", 9, "pi"),
        ("Total(Abs(f - 1/2)) >= 1", 9, "2*pi/3"),
        ("Total(f) <= 1", 9, 0),
        ("Total(f) < 1", 9, 0),
        ("t >= 1", 1, 1),
    ],
)
def test_event_time(until, t, expected, digits, assert_close):
    run = OSCILLATOR.flow(AT_REST, t, digits, until=until)
    assert run.event_occurred
    assert_close(run.t[-1], expected, digits)
    assert_close(run.f[-1], f"cos({expected})", digits)


@both_number_types
def test_event_is_found_where_its_terms_cancel(digits, assert_close):
    run = minimum_free_energy().flow(
        State([2, 1, 3]), 3, digits, until="Total(P) + 1e-20*t >= 1 + 1e-20"
    )
    assert_close(run.t[-1], 1, digits)
    with pytest.raises(FlowError, match="cannot be decided"):
        minimum_free_energy().flow(State([2, 1, 3]), 3, digits, until="Total(P) + 1e-200*t > 1")


@both_number_types
def test_narrow_event_is_not_excluded_by_its_enclosure(digits, assert_close):
    run = OSCILLATOR.flow(AT_REST, 3, digits, until="exp(-1e8*(t - 1)**2) >= 1/2")
    assert_close(run.t[-1], "1 - sqrt(log(2))/10**4", digits)


@both_number_types
def test_event_keeps_earlier_times_and_dense_output(digits, assert_close):
    run = OSCILLATOR.flow(AT_REST, [0, 1, 2, 3], digits, until="Total(f) <= 0")
    assert_close(run.t, [0, 1, "pi/2"], digits)
    assert_close(run.at("3/2").f, "cos(3/2)", digits)
    missed = OSCILLATOR.flow(AT_REST, 5, digits, until="Total(f) <= -1 - 1e-22")
    assert not missed.event_occurred and missed.t[-1] == 5


@both_number_types
def test_flow_crosses_many_kinks(digits, assert_close):
    run = WELL.flow(FALLING, [-7, 1, 65], digits)
    assert_close([run.f, run.P], [[1, 0, 1], ["-1/2", "3/2", "-1/2"]], digits)


@both_number_types
def test_max_and_min_share_their_kinks(digits, assert_close):
    H = Hamiltonian("Total(P**2/2 + Max(f, 0) - Min(f, 0))", P="real")
    assert_close(H.flow(State([1, 1], ["1/2", "1/2"]), 5, digits).P[-1], ["-1/2"] * 2, digits)


def test_error_estimate_holds_across_kinks():
    H = Hamiltonian("Total(P**2/2 + Abs(f)) + Abs(Total(f) - 1/3)/2 + Total(f**3)**2/9", P="real")
    state = State([1, -0.4, 0.7], [0.3, 0.2, -0.5])
    run, expected = H.flow(state, 12, wrt="f"), H.flow(state, 12, 25, wrt="f")
    for name in "f", "P", "f_sensitivity", "P_sensitivity":
        actual, truth = getattr(run, name), getattr(expected, name).astype(float)
        np.testing.assert_allclose(actual, truth, rtol=1e-9)


@pytest.mark.parametrize(
    ("H", "options", "t", "cause"),
    [
        (OSCILLATOR, {"until": "Total(f) <= -1"}, np.pi, "tangent to the boundary of until"),
        (OSCILLATOR, {"until": "Total(f) <= -1", "digits": 30}, np.pi, "cannot be decided"),
        (WELL, {"certify": True}, 2**0.5, "certify=True does not cover"),
        (Hamiltonian("Total((P**2 + f**2)/2 + Max(-f - 1, 0))", P="real"), {}, np.pi, "may slide"),
        (Hamiltonian("Total(P*Abs(sin(1e-5/(1 - t) + 1)))", P="real"), {}, 1, "accumulate"),
    ],
)
def test_stop_names_its_cause_and_keeps_the_path(H, options, t, cause):
    with pytest.raises(FlowError, match=cause) as stop:
        H.flow(AT_REST, 5, **options)
    assert stop.value.t == pytest.approx(t, abs=1e-4)
    assert 0.9 * t < stop.value.trajectory.t[-1] < t


@both_number_types
def test_sensitivity_across_a_kink(digits, assert_close):
    a = sp.Symbol("a")
    speed = sp.sqrt(sp.Rational(1, 4) + 2 * a)
    elapsed = 2 - (speed - sp.S.Half) / a  # since the crossing
    state = [-speed * elapsed + a * elapsed**2 / 2, speed - a * elapsed]
    run = WELL.flow(FALLING, 2, digits, wrt="a")
    expected = [x.diff(a).subs(a, 1) for x in state]
    assert_close([run.f_sensitivity[-1], run.P_sensitivity[-1]], expected, digits)
    with pytest.raises(FlowError, match="no derivative"):
        WELL.flow(FALLING, 1, digits, wrt="a")
    with pytest.raises(FlowError, match="no derivative"):
        Hamiltonian("Total(f)*Abs(c)", P="real", c=0).flow(FALLING, 1, digits, wrt="c")


@both_number_types
def test_sensitivity_at_an_event_includes_its_time(digits, assert_close):
    run = WELL.flow(FALLING, 9, digits, until="Total(f) <= 0", wrt="a")  # P = sqrt(1/4 + 2a) there
    assert_close([run.f_sensitivity[-1], run.P_sensitivity[-1]], [0, "2/3"], digits)
    assert_close(run.event_time_sensitivity, "-1/3", digits)


@both_number_types
def test_sensitivities_that_cancel_are_zero(digits, assert_close):
    H = Hamiltonian("Total(P**2/2 + f)", P="real")
    run = H.flow(State([1, 2], [1, 3]), 2, digits, wrt="P")
    assert run.f_sensitivity.tolist() == [[[0, 0], [0, 0]], [[-2, 0], [0, -2]]]
    assert_close(run.P_sensitivity, [np.eye(2, dtype=int)] * 2, digits)


TERMS = [
    "Expect(f**2)",
    "log(Expect(exp(-f)))",
    "Expect(log(P))",
    "Expect(sin(f + t))",
    "Expect(atan(f))*Total(P**2)",
    "Expect(erf(f))**2",
    "Expect(Abs(f - 1/7))",
    "Total(P**2*Max(f, Expect(f) + 1/9))",
    "Total(sqrt(1 + f**2))/4",
]
HUNDREDTHS = st.integers(10, 90).map(lambda k: sp.Rational(k, 100))


@settings(max_examples=25)
@given(
    terms=st.dictionaries(
        st.sampled_from(TERMS), st.sampled_from([-1, 1, 2]), min_size=2, max_size=3
    ),
    entries=st.lists(HUNDREDTHS, min_size=4, max_size=4, unique=True),
)
def test_jacobian_is_symplectic(terms, entries):
    H = Hamiltonian(" + ".join(f"({c})*{term}/2" for term, c in terms.items()), P="positive")
    state, digits = State(entries[:2], entries[2:]), 30
    runs = [H.flow(state, "1/3", digits, wrt=name) for name in "fP"]
    blocks = [[getattr(run, f"{x}_sensitivity")[-1] for run in runs] for x in "fP"]
    jacobian = sp.Matrix(np.vectorize(lambda x: sp.Rational(str(x)))(np.block(blocks)))
    form = sp.Matrix(np.kron([[0, -1], [1, 0]], np.eye(2, dtype=int)))
    size = max(jacobian.applyfunc(abs))
    assert max((jacobian.T * form * jacobian - form).applyfunc(abs)) < 8 * size**2 / 10**digits


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"until": "Total(f)"}, "not a relation"),
        ({"until": "f >= 3"}, "value at each point"),
        ({"until": "0 < Total(f) < 1"}, "one comparison"),
        ({"until": "Total(f) >= 9", "certify": True}, "does not cover"),
        ({"until": "Total(f) >= 9", "t": [-1, 1]}, "lead away from 0"),
        ({"wrt": "beta"}, "one of f, P"),
        ({"wrt": "P", "state": State([1, 2], [0, 1])}, r"P\[0\] is 0"),
        ({"wrt": "f", "state": State(np.arange(201))}, "past the limit"),
    ],
)
def test_invalid_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        minimum_free_energy().flow(**{"state": State([1, 2]), "t": 1, **options})


def test_verdicts_account_for_time():
    assert Hamiltonian("t*Expect(f)").conserves_energy().status == "refuted"
    assert Hamiltonian("Total(P)", P="real").prove_conserved("f + t").status == "proved"
    assert Hamiltonian("Total(P)", P="real").prove_conserved("f - t").status == "refuted"
