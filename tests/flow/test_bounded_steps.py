"""Flows on which an error estimate alone goes wrong: tiny values, zeros, kinks and jumps."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import sympy as sp

from symarc import FlowError, Hamiltonian, State, minimum_free_energy

SPECIAL = json.loads((Path(__file__).parents[1] / "data" / "special_flows.json").read_text())
REAL = {"P": "real"}
R = sp.Rational
both_number_types = pytest.mark.parametrize("digits", [None, 20])


def assert_close(value, expected, digits, wide):
    expected = wide.mpf(expected if isinstance(expected, str) else sp.N(expected, 60, maxn=2000))
    assert abs(wide.mpf(value) - expected) <= abs(expected) * wide.mpf(10) ** -(digits or 9)


@pytest.mark.parametrize("digits", [None, 35])
@pytest.mark.parametrize("case", SPECIAL, ids=lambda case: case["name"])
def test_special_functions(case, digits, wide):
    H = Hamiltonian(case["H"], **case["declare"])
    run = H.flow(State(case["f"], case["P"]), [case["t"]], digits)
    for value, expected in zip([*run.f[0], *run.P[0]], case["f_end"] + case["P_end"], strict=True):
        assert_close(value, expected, digits, wide)


@both_number_types
@pytest.mark.parametrize(
    ("text", "f", "t", "expected_P"),
    [
        ("Total(cos(f) + f**2/2)", "1e-20", 1, R(1, 10**20) - sp.sin(R(1, 10**20))),
        ("Total(sin(f)**20 - P)", 0, "1/100", sp.sin(R(1, 100)) ** 20),
        ("Total(exp(-f**2) - P)", -30, 10, sp.exp(-400) - sp.exp(-900)),
        ("Total(log(cosh(f)) + f - P)", -300, 100, sp.exp(-400)),
        ("Total(f**2 + P**2)/2", 1, "1e-30", sp.sin(R(1, 10**30))),
    ],
)
def test_tiny_value_that_starts_at_zero_keeps_its_digits(text, f, t, expected_P, digits, wide):
    run = Hamiltonian(text, **REAL).flow(State([f], [0]), [t], digits)
    assert_close(run.P[0][0], expected_P, digits, wide)


def test_value_below_float_range_underflows():
    run = Hamiltonian("Total(softplus(f) - P)", **REAL).flow(State([-3000], [0]), [2000])
    assert run.P[0][0] == 0 and run.f[0][0] == pytest.approx(-1000, rel=1e-9)


@both_number_types
def test_decay_does_not_reach_open_boundary(digits, wide):
    run = Hamiltonian("Expect(f)", f="positive", P="positive").flow(State([1, 2]), [200], digits)
    assert_close(run.f[0][0], sp.exp(-200), digits, wide)


@both_number_types
@pytest.mark.parametrize(
    ("text", "declare", "state", "entry"),
    [
        ("Expect(exp(f) - 1)", {"P": "positive"}, State([0, 1]), ("f", 0)),
        ("Total((f**2 - 1)**2 + P**2/2)", REAL, State([1, 2], [0, 0]), ("P", 0)),
        ("Total(f**2 + P**2)/2 + Total(f)**2", REAL, State([-1, 0, 1], [0, 0, 0]), ("f", 1)),
        ("Total(P**2)/2 + (Total(f) - 1)**2", REAL, State([0.1, 0.9], [0, 0]), ("P", 1)),
    ],
)
def test_stationary_zero_is_exact(text, declare, state, entry, digits):
    run = Hamiltonian(text, **declare).flow(state, [2], digits)
    assert getattr(run, entry[0])[0][entry[1]] == 0


def test_nearly_symmetric_state_has_no_zero(wide):
    H = Hamiltonian("Total(f**2 + P**2)/2 + Total(f)**2/2", **REAL)
    run = H.flow(State([-1, 0, 1 + R(1, 10**80)], [0, 0, 0]), [1], 20)
    assert_close(run.f[0][1], (sp.cos(2) - sp.cos(1)) / 3 / 10**80, 20, wide)


def test_certified_radius_covers_irrational_time():
    H = Hamiltonian("Total(f**2 + P**2)/2", **REAL)
    run = H.flow(State([1], [0]), [sp.pi, 20 * sp.pi], certify=True)
    assert (abs(run.P) <= run.P_radius).all() and (run.P_radius < 1e-15).all()


@both_number_types
@pytest.mark.parametrize(
    ("text", "declare", "f", "expected_t", "cause"),
    [
        ("Total(sqrt((f - 37)**2) + P**2/2)", {}, 38, 2**0.5, "kink"),
        ("Total(acot(f) - P)", {}, -1, 1, "jump"),
        ("Total(asin(f) - P)", {}, 0, 1, r"1 - f\*\*2 reaches 0 at point 0, the boundary"),
        ("Total((f - 1)**(3/2) + P)", {}, 2, 1, "f - 1 reaches 0 at point 0, the boundary"),
        ("Total(abs(f) + f**(5/2) + P)", {}, 1, 1, "f reaches 0 at point 0, the boundary"),
        ("Total(P) + (Total(f) - 1)**(3/2)", {}, 2, 1, r"Total\(f\) - 1 reaches 0, the boundary"),
        ("Total(f)*(1 - t)**(3/2)", {}, 1, 1, "1 - t reaches 0, the boundary of the domain of H"),
        ("Total(abs(f)**(3/2) + P)", {}, 1, 1, "f reaches 0 at point 0, a kink"),
        ("Total((f**2)**(1/4) + P)", {}, 1, 1, "where the field is singular"),
        ("Total(log(f) + P)", {}, 1, 1, "blow-up: P"),
        ("Total(exp(3*log(f)) + P)", {}, 1, 1, "boundary of f > 0"),
        ("Total(-P)", {"f": "-2 <= f <= 1/2"}, 0, 0.5, "boundary of -2 <= f <= 1/2"),
        ("Total(-P)", {"assumptions": "Total(f) == 0"}, 0, 0, "does not keep"),
    ],
)
def test_stop_names_its_cause(text, declare, f, expected_t, cause, digits):
    with pytest.raises(FlowError, match=cause) as stop:
        Hamiltonian(text, **REAL, **declare).flow(State([f], [0]), 2, digits)
    assert stop.value.t == pytest.approx(expected_t, abs=1e-9)


@both_number_types
@pytest.mark.parametrize(
    "declare", [{"f": "-1 <= f <= 1"}, {"assumptions": "Total(f**2 + P**2) == 1"}]
)
def test_flow_may_touch_closed_boundary(declare, digits, wide):
    run = Hamiltonian("Total(f**2 + P**2)/2", **REAL, **declare).flow(State([0], [-1]), [8], digits)
    assert_close(run.f[0][0], sp.sin(8), digits, wide)


@both_number_types
@pytest.mark.parametrize("function", ["log", "sqrt"])
def test_stop_at_boundary_of_event_domain(function, digits):
    until = f"{function}(Total(f)) >= 5"
    with pytest.raises(FlowError, match=f"boundary of the domain of {function}") as stop:
        Hamiltonian("Total(P)", **REAL).flow(State([1], [1]), 3, digits, until=until)
    assert stop.value.t == pytest.approx(1, abs=1e-9)


def test_fast_exponential_growth_is_not_a_blow_up():
    """P saturates near 1e11 at t = 1.164884969, and the equation of f is linear from there on."""
    text = "Expect(sigmoid(6*f))*Expect(f) - log(Expect(exp(1e-6*sqrt(P))))"
    H = Hamiltonian(text + " - Expect(1e-6*softplus(3*f))*Expect(sqrt(P))", P="positive")
    with pytest.raises(FlowError, match=r"\d: max_steps") as caught:
        H.flow(State(["1e-12", "-0.39", "1e-12"], [0.22, 0.52, 0.61]), 4, 12, max_steps=700)
    assert caught.value.t > 1.16488497


def test_saturated_function_adds_no_error_of_its_argument(wide, monkeypatch):
    """f = 100·exp(t) to 40 digits. Its rounding error is far above 1, and P = exp(-t)."""
    monkeypatch.setattr("symarc.flow.solve._MAX_POINTS_FOR_LIMBS", 0)
    H = Hamiltonian("-Total(P*softplus(f))", **REAL)
    run = H.flow(State([100], [1]), [300])
    assert_close(run.f[0][0], 100 * sp.exp(300), None, wide)
    assert_close(run.P[0][0], sp.exp(-300), None, wide)


def test_scheme_stops_at_assumption():
    with pytest.raises(FlowError, match="f <= 1/2"):
        Hamiltonian("Total(-P)", **REAL, assumptions="f <= 1/2").euler(State([0], [0]), 1, "1/4")


def test_initial_layer_takes_few_steps(wide):
    H = Hamiltonian("-log(Expect(exp(-f))) - Expect(f)", P="positive")
    run = H.flow(State([0], ["1e-400"]), [2], digits=60)
    assert run.steps < 500
    assert_close(run.P[0][0], 1 + (R(1, 10**400) - 1) * sp.exp(-2), 60, wide)


@both_number_types
def test_threads_read_one_run(digits):
    run = Hamiltonian("Total(f**2 + P**2)/2", **REAL).flow(State([1], [0]), 10, digits)
    times, interval = np.linspace(0.1, 9.9, 64).round(3), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            values = [*pool.map(lambda s: float(run.at(s).f[0]), times)]
    finally:
        sys.setswitchinterval(interval)
    assert values == pytest.approx(np.cos(times), rel=1e-9)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
def test_signal_interrupts_long_step():
    H = minimum_free_energy()
    H.flow(State([1, 2]), 1, 15)
    handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        began = os.times().user
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.7)
            H.flow(State(np.linspace(1, 2, 30)), 3, digits=1500)  # one step takes over 20 s
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, handler)
    assert os.times().user < began + 5


def test_verdict_does_not_load_numba():
    code = "import sys, symarc\nsymarc.minimum_free_energy().saddle()\n"
    code += "sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_distant_anchor_needs_no_run_on_limbs(monkeypatch):
    monkeypatch.setattr("symarc.flow.solve._MAX_POINTS_FOR_LIMBS", 0)
    run = Hamiltonian("Total(P**2)/2", **REAL).flow(State([0, 1], [1e9, 1e-3]), [2])
    assert run.f[0] == pytest.approx([-2e9, 0.998], rel=1e-9)


def test_float_loggamma_is_accurate_at_every_scale(wide, monkeypatch):
    monkeypatch.setattr("symarc.flow.solve._MAX_POINTS_FOR_LIMBS", 0)
    f = np.geomspace(1e-6, 1e6, 37)
    # f grows like exp(t), and each point conserves its own term of H.
    H = Hamiltonian("Total(loggamma(f) - f*P)", **REAL)
    run = H.flow(State(f, np.full(len(f), 20.0)), [1])
    for start, P_end in zip(map(wide.mpf, f), run.P[0], strict=True):
        end = start * wide.e
        expected = (wide.loggamma(end) - wide.loggamma(start) + 20 * start) / end
        assert abs(P_end / expected - 1) < 1e-12


@both_number_types
@pytest.mark.parametrize("f", [-600, -3, 40, 1000, 10**9])
def test_sigmoids_of_opposite_arguments_keep_their_digits(f, digits, wide, monkeypatch):
    monkeypatch.setattr("symarc.flow.solve._MAX_POINTS_FOR_LIMBS", 0)
    H = Hamiltonian("Total(sigmoid(f) - 2*sigmoid(-f) + softplus(f) - P)", **REAL)
    run = H.flow(State([f], [0]), [2], digits)
    with wide.workdps(400):
        start, end = (3 / (1 + wide.exp(-x)) + wide.log1p(wide.exp(x)) for x in (f, f + 2))
        assert_close(run.P[0][0], str(end - start), digits, wide)
