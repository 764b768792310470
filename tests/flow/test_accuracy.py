"""Flows against reference values and closed forms, in each of the three modes."""

import json
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from scipy.integrate import solve_ivp

from symarc import Hamiltonian, State, minimum_free_energy

CASES = json.loads((Path(__file__).parents[1] / "data" / "flows.json").read_text())
MODES = [{}, {"digits": 30}, {"digits": 30, "certify": True}]
every_mode = pytest.mark.parametrize("mode", MODES, ids=["float", "digits", "certified"])


def assert_right(run, k, truths, wide, known_digits=300):
    for i, (value, truth) in enumerate(zip([*run.f[k], *run.P[k]], truths, strict=True)):
        truth = wide.mpf(truth if isinstance(truth, str) else sp.N(truth, 310))
        gap, slack = abs(wide.mpf(value) - truth), wide.mpf(10) ** -known_digits * abs(truth)
        assert gap <= wide.mpf(10) ** -(run.digits or 9) * abs(truth)
        if run.certified:
            assert gap <= wide.mpf([*run.f_radius[k], *run.P_radius[k]][i]) + slack


@pytest.mark.parametrize("mode", [*MODES, "stated"], ids=["float", "digits", "certified", "stated"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_reference_flows(case, mode, wide):
    options = {"digits": case["digits"]} if mode == "stated" else mode
    H, state = Hamiltonian(case["H"]), State(case["f"], case["P"])
    run = H.flow(state, [point["t"] for point in case["states"]], **options)
    for k, point in enumerate(case["states"]):
        assert_right(run, k, point["f"] + point["P"], wide, case["digits"])
        assert abs(wide.mpf(run.energy[k]) / H(state, 320) - 1) < wide.mpf(10) ** -(run.digits or 9)


def test_three_points_certified_to_100_digits(wide):
    case = CASES[0]
    run = Hamiltonian(case["H"]).flow(State(case["f"]), [1, 3], digits=100, certify=True)
    for k, point in enumerate(case["states"]):
        assert_right(run, k, point["f"] + point["P"], wide)
        assert max(run.P_radius[k] / run.P[k]) < 1e-100


R, E = sp.Rational, sp.exp


@every_mode
@pytest.mark.parametrize(
    ("text", "declare", "start", "t", "truths"),
    [
        ("-Expect(f)", {"P": "positive"}, ([1], [0.5]), 40, [E(40), E(-40) / 2]),
        ("-Expect(f)", {"P": "real"}, ([1], [-0.5]), 80, [E(80), -E(-80) / 2]),
        ("-Expect(f)", {"P": "real"}, (["1e-80"], ["1e90"]), -2, [E(-2) / 10**80, E(2) * 10**90]),
        ("Total(f**2 + P**2)/2", {"P": "real"}, ([1], [0]), 25, [sp.cos(25), sp.sin(25)]),
        ("Total(P**4 - f**4)/4", {"P": "real"}, ([1], [-1]), "0.495", [10, -10]),
        (
            "Expect(log(P)) - Total(f)",
            {"P": "positive"},
            ([0], [1]),
            0.5,
            [sp.log(R(1, 2)) / 2, 0.5],
        ),
        (
            "-log(Expect(exp(-f))) - Expect(f)",
            {"P": "positive"},
            ([1], [2]),
            3,
            [E(3) * (1 + sp.log(2 / (1 + E(-3)))), 1 + E(-3)],
        ),
        # The first 59 Taylor coefficients of f vanish.
        ("Total(f - P**60)", {"P": "real"}, ([1], [0]), 1, [2, 1]),
        # exp underflows at both ends, and f gains only while P passes 300.
        ("Total(f - exp(-(P - 300)**2))", {"P": "real"}, ([1], [0]), 300, [2, 300]),
        ("Total(f + exp(-P))", {"P": "real"}, ([0], [200]), 1, [E(-200) - E(-201), 201]),
        (
            "Total(f*(q - P))",
            {"q": [0.5, 0.5]},
            ([1, 2], [0, 1]),
            1,
            [E(1), 2 * E(1), (1 - E(-1)) / 2, (1 + E(-1)) / 2],
        ),
        (
            "Total(f*Apply(A, P))",
            {"A": [[0, 1], [0, 0]], "P": "real"},
            ([1, 5], [3, 7]),
            2,
            [1, 3, 17, 7],
        ),
    ],
)
def test_closed_forms(text, declare, start, t, truths, mode, wide):
    assert_right(Hamiltonian(text, **declare).flow(State(*start), t, **mode), 1, truths, wide)


@every_mode
def test_a_narrow_bump_is_not_stepped_over(mode):
    H = Hamiltonian("Total(f - exp(-(P - 300)**2)*f**2/2)", P="real")
    run = H.flow(State(["1e-3"], [0]), 600, **mode)

    def field(t, y):
        bump = np.exp(-((y[1] - 300) ** 2))
        return [-(y[1] - 300) * bump * y[0] ** 2, 1 - bump * y[0]]

    slow = solve_ivp(field, (290, 310), [1e-3, 290], "DOP853", rtol=1e-13, atol=1e-18, max_step=0.1)
    assert float(run.P[1][0]) == pytest.approx(slow.y[1, -1] + 290, rel=1e-11)


@every_mode
@pytest.mark.parametrize(
    ("text", "declare"),
    [
        ("Total(tanh(f) + asin(P/9) + atan(f*P) + sqrt(1 + P**2) + cos(f))", {"P": "real"}),
        ("Expect((1 + f)**(-2))**(-1/2) - Expect(f)", {"P": "positive", "f": "nonnegative"}),
        ("Total(f*(q - P)) + Expect(log(P/q))", {"q": [0.2, 0.3, 0.5]}),
        (
            "Total(q*f) - Expect(log(Apply(K, q*exp(f))))/9",
            {"P": "positive", "q": [1, 2, 3], "K": [[2, 1, 1], [1, 2, 3], [1, 1, 2]]},
        ),
        ("Expect(f)**2 - Expect(f**2)", {}),
    ],
)
def test_other_hamiltonians_against_sympy_and_scipy(text, declare, mode):
    H = Hamiltonian(text, **declare)
    finite, start = H.on(3), [2, 1, 0.5, 0.25, 0.25, 0.5]
    rates = [-finite.expr.diff(x) for x in finite.P] + [finite.expr.diff(x) for x in finite.f]
    field = sp.lambdify([sp.Symbol("t"), [*finite.f, *finite.P]], rates)
    truth = solve_ivp(field, (0, 0.5), start, "DOP853", rtol=1e-13, atol=1e-15).y[:, -1]
    run = H.flow(State(start[:3], start[3:]), 0.5, **mode)
    assert [*map(float, [*run.f[1], *run.P[1]])] == pytest.approx(truth, rel=1e-10)


@every_mode
def test_dense_output_and_both_directions(mode, wide):
    run = Hamiltonian("-Expect(f)", P="positive").flow(State([1], [1]), [-2, 0, "pi"], **mode)
    for k, t in enumerate([-2, 0, sp.pi]):
        assert_right(run, k, [E(t), E(-t)], wide)
    for s in "2.5", "-1/3", "0.001":
        value = wide.mpf(run.at(s).f[0])
        assert abs(value / wide.exp(wide.mpf(s)) - 1) < 10.0 ** -mode.get("digits", 9)


@every_mode
def test_zeros_and_cancelling_energies(mode):
    circle = Hamiltonian("Total(f**2 + P**2)/2", P="real").flow(
        State([1, 0], [0, 0]), "pi/2", **mode
    )
    assert abs(circle.f[1][0]) < 10.0 ** -mode.get("digits", 9)
    assert circle.f[1][1] == circle.P[1][1] == 0
    H = minimum_free_energy()
    assert list(H.flow(State([1, 1, 1]), 3, **mode).energy) == [0, 0]
    assert float(H.flow(State([0, 1e-9]), 3, **mode).energy[1]) == pytest.approx(-1.25e-19, 1e-9, 0)


def test_a_flow_that_magnifies_errors_gets_more_precision(wide):
    """On the stable line of a saddle, any rounding grows by e^(2t) beside the solution."""
    H = Hamiltonian("Total(P**2 - 2*f**2)/2", P="real")
    decay = E(-40 * sp.sqrt(2))
    for mode in MODES:
        run = H.flow(State([1], ["sqrt(2)"]), 40, **mode)
        assert_right(run, 1, [decay, sp.sqrt(2) * decay], wide)


@pytest.mark.parametrize("digits", [None, 25])
def test_tanh_of_a_large_value(digits, wide):
    run = Hamiltonian("Total(P - log(cosh(f)))", P="real").flow(State([800], [0]), [900], digits)
    truth = wide.log(wide.cosh(100) / wide.cosh(800))  # f = 800 - t, and P′ = -tanh(f)
    assert abs(wide.mpf(run.P[0][0]) / truth - 1) < wide.mpf(10) ** -(digits or 9)


@pytest.mark.parametrize("n", [1, 300])
@pytest.mark.parametrize("mass", ["1e-7", "1e-195", "1e-440"])
def test_initial_layer_in_float64(mass, n, wide):
    H = Hamiltonian("-log(Expect(exp(-f))) - Expect(f)", P="positive")
    times = [1e-19, 1e-3, 2] if n == 1 else [2]
    run = H.flow(State([0] * n, [mass] * n), times)
    for t, f, P in zip(times, run.f[:, 0], run.P[:, 0], strict=True):
        first = n * wide.mpf(mass)  # equal points act as one, which has a closed form
        total = 1 + (first - 1) * wide.exp(-wide.mpf(repr(t)))
        assert abs(P * n / total - 1) < 1e-9
        assert abs(f * (first - 1) / (wide.exp(t) * wide.log(first / total)) - 1) < 1e-9


@pytest.mark.parametrize("n", [1, 1200])
@pytest.mark.parametrize("size", [1e-9, 1e-20])
def test_a_rate_whose_terms_cancel_in_floats(size, n):
    H = Hamiltonian("Expect(exp(f) - 1)", P="positive")  # f′ = 1 - exp(f)
    run = H.flow(State(np.full(n, size)), [1])
    assert run.f[0] == pytest.approx(-np.log1p(np.expm1(-size) / np.e), rel=1e-9, abs=0)


def test_a_parameter_that_nearly_cancels_in_floats():
    run = Hamiltonian("Total(P*(q - 1))", q=["1.000000000001"], P="real").flow(State([0], [1]), [1])
    assert run.f[0][0] == pytest.approx(-1e-12, rel=1e-9, abs=0)


@every_mode
@pytest.mark.parametrize(("text", "at_four"), [("sqrt(q)", 2), ("q*log(q)", 4 * np.log(4))])
def test_a_vector_with_a_zero_under_a_root_or_logarithm(text, at_four, mode):
    H = Hamiltonian(f"Expect({text} - f)", q=[0, 4], P="positive")  # f′ = f - g(q)
    run = H.flow(State([1, 1]), [1], **mode)
    expected = [np.e, at_four + (1 - at_four) * np.e]
    assert run.f[0].astype(float) == pytest.approx(expected, rel=1e-9)
    assert float(run.energy[0]) == pytest.approx(at_four / 2 - 1, rel=1e-9, abs=0)
