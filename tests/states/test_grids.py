import json
import math
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import flint
import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import stats

from symarc import Hamiltonian, InputError, State, minimum_free_energy
from symarc.precision import precision
from symarc.states.tails import CutOffWarning

GRIDS = json.loads((Path(__file__).parents[1] / "data" / "grids.json").read_text())
NORMAL = {"f": "(5 - theta)**2/2", "prior": "exp(-theta**2/2)", "over": (-12, 12)}
MP = mpmath.MPContext()
MP.dps = 80


def close(value, expected, digits):
    return abs(MP.mpf(value) - MP.mpf(expected)) <= abs(MP.mpf(expected)) * MP.mpf(10) ** -digits


@pytest.mark.parametrize(
    ("case", "digits"), [(case, digits) for case in GRIDS for digits in (None, 24)]
)
def test_grid_flows_match_reference_values(case, digits):
    start = State.on_grid(**{key: case[key] for key in ("f", "prior", "over", "points", "rule")})
    run = minimum_free_energy().flow(start, [state["t"] for state in case["states"]], digits)
    assert close(minimum_free_energy()(start, digits=24), case["energy"], 24)
    digits, means = digits or 9, run.expect("theta")
    for k, state in enumerate(case["states"]):
        assert close(run.energy[k], case["energy"], digits)
        assert close(means[k], state["mean_theta"], digits)
        for i, f, P in zip(state["index"], state["f"], state["P"], strict=True):
            assert close(run.f[k][i], f, digits) and close(run.P[k][i], P, digits)


@pytest.mark.parametrize("rule", ["left", "midpoint", "gauss"])
@pytest.mark.parametrize("over", [(-3, 7), ("-pi", "sqrt(2)"), (-0.1234567890123456, 1e3 / 7)])
@pytest.mark.parametrize(
    "formula",
    [
        "(theta - 2)**2",
        "log(1 + exp(-9*theta))",
        "sin(theta) - theta",
        "exp(-40*theta**2)/1e5",
        "0",
    ],
)
def test_floats_are_within_their_stated_rounding(formula, over, rule):
    state = State.on_grid(formula, over=over, points=50, rule=rule)
    function = sp.lambdify("theta", sp.sympify(formula, rational=True), "mpmath")
    column = state.f_column
    with mpmath.workdps(700):
        theta = state.point_set.coordinates["theta"]
        nodes = [mpmath.mpf(x.evalf(700)) for x in theta.to_exact()]
        true = [mpmath.mpf(function(x)) for x in nodes]
        for given, exact in (theta, nodes), (column, true):
            for value, x in zip(given.floats, exact, strict=True):
                assert abs(value - x) <= given.rounding * abs(x) + 2e-323
        assert column.rounding < 2e-12
        assert column.signs.tolist() == [mpmath.sign(x) for x in true]
        with precision(200):
            for ball, x in zip(column.to_balls(), true, strict=True):
                assert abs(mpmath.mpf(ball.mid().str(70, radius=False)) - x) <= abs(x) / 2**199


def test_zeros_are_exact():
    state = State.on_grid("(theta - 0.3)**2", "sin(theta*pi/0.7)**2", (0, 1), 10, truncate=True)
    assert state.theta[3] == 0.3 and state.f[3] == 0 and state.P[7] == 0
    with precision(100):
        assert state.f_column.to_balls()[3].is_zero() and state.P_column.to_balls()[7].is_zero()


@pytest.mark.parametrize("prior", ["exp(-theta**2/2)", stats.norm(), "exp(-1e6 - theta**2/2)"])
def test_logs_are_accurate_under_underflow(prior):
    state = State.on_grid(0, prior, (-100, 100), 400)
    assert state.P[0] == 0 and state.P_column.min_sign == 1
    expected = -(state.theta**2) / 2 + math.log(0.5 / math.sqrt(2 * math.pi))
    assert np.allclose(state.P_column.compute_logs(), expected, rtol=1e-9)


def test_only_provably_equal_entries_are_duplicates():
    ties = State.on_grid(
        "log(pi + (theta - 3)**2)", over=(0, 8), points=8
    ).f_column.find_duplicates()
    assert ties.tolist() == [0, 1, 2, 3, 2, 1, 0, 7]
    nearly = State.on_grid("(theta - 3)**2 + sin(theta)/1e40", over=(0, 8), points=8)
    assert nearly.f_column.find_duplicates().tolist() == list(range(8))
    plane = State.on_grid("exp(a + b)", over={"a": (0, 2), "b": (0, 2)}, points=2)
    assert plane.f_column.find_duplicates().tolist() == [0, 1, 1, 3]


def test_gauss_rules_are_exact_for_polynomials_at_any_precision():
    state = State.on_grid(0, "a**2*b", {"a": (0, 1), "b": (0, 2)}, (4, 3), "gauss")
    assert close(state.expect("a**5*b**4", digits=70), MP.mpf(3) / 8 * 16 / 3, 70)
    assert np.allclose(state.density, 1.5 * state.theta[:, 0] ** 2 * state.theta[:, 1])


def test_conjugate_posterior_matches_closed_form():
    posterior = State.on_grid(**NORMAL, points=160, rule="gauss").posterior()
    assert close(posterior.expect("theta", digits=30), "2.5", 30)
    assert close(posterior.expect("(theta - 2.5)**2", digits=30), "0.5", 30)
    assert np.allclose(posterior.density, stats.norm(2.5, 0.5**0.5).pdf(posterior.theta))
    assert State.on_grid(**NORMAL, points=41, rule="gauss").expect("theta", digits=20) == 0


def test_posterior_is_accurate_for_large_likelihood():
    f = "-60000*log(theta) - 40000*log(1 - theta) + 1e12*log(2)"
    posterior = State.on_grid(f, over=("0.58", "0.62"), points=100, rule="gauss").posterior()
    assert posterior.expect("theta") == pytest.approx(60001 / 100002, rel=1e-9)


@pytest.mark.parametrize(
    ("f", "prior"),
    [
        (lambda x: (5 - x) ** 2 / 2, lambda x: np.exp(-(x**2) / 2)),
        (lambda x: math.pow(5 - x, 2) / 2, lambda x: math.exp(-(x**2) / 2)),
        (lambda x: np.sum((np.full(100, 5) - x) ** 2) / 200, stats.norm()),
        (stats.norm(5), lambda x: np.exp(-(x**2) / 2) / np.exp(-(x**2) / 2).sum()),
        ((5 - sp.Symbol("theta", real=True)) ** 2 / 2, "exp(−θ²/2)"),
    ],
)
def test_callables_and_distributions_match_formulas(f, prior):
    with warnings.catch_warnings(action="error"):
        state = State.on_grid(f, prior, NORMAL["over"], 100)
    expected = State.on_grid(**NORMAL, points=100)
    assert np.allclose(state.P, expected.P, rtol=1e-12, atol=0)
    assert np.allclose(state.posterior().P, expected.posterior().P, rtol=1e-11, atol=0)
    assert pickle.loads(pickle.dumps(state)) == state


@pytest.mark.parametrize(
    "f",
    ["theta1 + 2*theta2", lambda a, b: a + 2 * b, lambda x: x[0] + 2 * x[1], lambda x: x @ [1, 2]],
)
@pytest.mark.parametrize("points", [(2, 1), (30, 20)])
def test_on_grid_supports_several_dimensions(f, points):
    prior = [stats.uniform(0, 1), stats.uniform(3, 2)]
    state = State.on_grid(f, prior, [(0, 1), (3, 5)], points)
    assert state.theta.shape == (math.prod(points), 2)
    assert np.allclose(state.f, state.theta @ [1, 2]) and np.allclose(state.density, 0.5)


def test_cut_off_mass_warns_or_raises():
    with pytest.warns(CutOffWarning, match="of the prior"):
        state = State.on_grid("(1 - theta)**2/2", stats.norm(), (-4, 3), 500, "midpoint")
    after = stats.norm(0.5, 0.5**0.5)
    expected = stats.norm.cdf(-4) + stats.norm.sf(3), after.cdf(-4) + after.sf(3)
    assert state.cut_off == pytest.approx(expected, rel=0.02)
    with pytest.raises(InputError, match="100% of the posterior; widen"):
        State.on_grid("(theta - 40)**2", NORMAL["prior"], (-10, 10), 100)
    with pytest.raises(InputError, match="50% of the prior"):
        State.on_grid(0, "exp(-theta**2) + exp(-(theta - 25)**2)", (-10, 10), 100)
    with pytest.raises(InputError, match="50% of the prior"):
        State.on_grid(0, "exp(-a**2 - b**2)", {"a": (-6, 6), "b": (0, 6)}, 120, "midpoint")
    assert State.on_grid(0, NORMAL["prior"], (0, 10), 100, truncate=True).n == 100


@pytest.mark.parametrize(
    ("prior", "over"),
    [
        (None, (0, 1)),
        ("theta*(1 - theta)", (0, 1)),
        ("exp(-theta)", (0, 40)),
        ("theta**2*exp(-theta**2)", (0, 9)),
        ("exp(cos(theta))", (0, "2*pi")),
        (stats.beta(2, 3), (0, 1)),
        (lambda x: math.sqrt(x) * math.exp(-x), (0, 40)),
    ],
)
def test_bounded_support_has_no_cut_off_mass(prior, over):
    assert max(State.on_grid("theta**2", prior, over, 50).cut_off) < 1e-12


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"f": "log(theta + 12)"}, "f is not defined at theta = -12: it takes the logarithm of 0"),
        ({"f": "1/(theta - 2.4)"}, "theta = 2.4: it divides by zero"),
        ({"f": math.log}, "f fails at theta = -12"),
        ({"f": np.log}, "f is nan at theta = -12"),
        ({"f": lambda x: None}, "return real numbers"),
        ({"f": lambda x: [x, x]}, "2 numbers at one point"),
        ({"f": "x**2"}, "the name x is not declared; use only numbers and theta"),
        ({"f": "Total(theta)"}, "leave out Total"),
        ({"f": [1, 2]}, "2 entries for 10 points"),
        ({"prior": "-theta**2/2"}, "not its logarithm"),
        ({"prior": stats.uniform(50, 1)}, "0 at every point"),
        ({"prior": stats.poisson(3)}, "discrete"),
        ({"over": (1, 1)}, "put the lower bound first"),
        ({"over": (0, math.inf)}, "must be finite"),
        ({"over": None}, "give .low, high."),
        ({"over": {"f": (0, 1)}}, "cannot name a coordinate"),
        ({"points": 0}, "points is"),
        ({"points": 2.5}, "points is"),
        ({"points": 10**12}, "past the limit"),
        ({"points": 10**6, "rule": "gauss"}, "past the limit"),
        ({"prior": stats.multivariate_normal([0, 0])}, "2 dimensions and theta has 1"),
        ({"rule": "simpson"}, "rule must be one of"),
    ],
)
def test_invalid_models_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        State.on_grid(**NORMAL | {"points": 10} | change)


def test_digits_ignore_the_callers_precision_and_threads():
    def compute_mean(digits):
        return State.on_grid(**NORMAL, points=160, rule="gauss").posterior().expect("theta", digits)

    with mpmath.workdps(5), flint.ctx.workprec(10), ThreadPoolExecutor(4) as pool:
        means = list(pool.map(compute_mean, [10, 20, 25, 30]))
        assert (mpmath.mp.dps, flint.ctx.prec) == (5, 10)
    assert all(close(value, "2.5", value.digits) for value in means)


def test_expectations_and_posteriors_along_a_run_match_a_closed_form():
    # -Expect(f) flows as (eᵗf, e⁻ᵗP), so the posterior is normal with precision 1 + eᵗ.
    H, start = Hamiltonian("-Expect(f)", P="positive"), State.on_grid(**NORMAL, points=240)
    for digits in None, 20:
        run = H.flow(start, [0, 1], digits)
        assert close(run.expect("theta**2")[1], MP.exp(-1), digits or 9)
        assert close(run.expect("theta", posterior=True)[1], 5 * MP.e / (1 + MP.e), digits or 9)
        assert close(run.density[1][120], MP.exp(-1) / MP.sqrt(2 * MP.pi), digits or 9)


def test_posterior_is_accurate_at_large_times():
    H, start = minimum_free_energy(), State([2, 1, "1/2"])
    precise = H.flow(start, 40, digits=70)
    weights = [
        MP.mpf(P) * MP.exp(-MP.mpf(f)) for f, P in zip(precise.f[1], precise.P[1], strict=True)
    ]
    for digits in None, 20:
        run = H.flow(start, 40, digits)
        with pytest.raises(InputError, match=r"run.posterior\(k\)"):
            run.state(1).posterior()
        assert close(run.posterior(1).P[2], weights[2] / sum(weights), digits or 9)


@pytest.mark.parametrize("rule", ["left", "midpoint"])
def test_discretisation_error_is_separate_from_stepping_error(rule):
    H, model = minimum_free_energy(), {"f": "2*theta", "prior": "1 + theta", "over": (0, 1)}
    run = H.flow(State.on_grid(**model, points=20, rule=rule, truncate=True), [0, 1])
    limit = H.flow(State.on_grid(**model, points=40, rule="gauss", truncate=True), [0, 1])
    estimate = run.discretisation_error()
    ratios = estimate.expectation / abs(run.expect("theta") - limit.expect("theta"))
    assert (ratios > 0.9).all() and (ratios < 2).all()
    assert 0.9 < estimate.energy / abs(run.energy[0] - limit.energy[0]) < 2
    assert estimate.stepping < 1e-9 < 1e-5 < estimate.expectation.min()


def test_effective_sample_size_of_draws():
    draws = np.random.default_rng(0).normal(size=(50_000, 5))
    state = State.from_draws(draws, lambda x: ((x - 1) ** 2).sum(axis=-1) / 2)
    posterior = state.posterior()
    # E[L]²/E[L²] for each coordinate, with L = exp(-(x - 1)²/2).
    share = (math.exp(-1 / 2) / 2 / (math.exp(-1 / 3) / math.sqrt(3))) ** 5
    assert state.effective_sample_size == pytest.approx(50_000)
    assert posterior.effective_sample_size == pytest.approx(50_000 * share, rel=0.03)
    assert posterior.expect("theta3") == pytest.approx(0.5, abs=0.03)


def test_from_draws_accepts_names_and_weights():
    state = State.from_draws({"mu": [1, 2], "tau": ["1/3", 4]}, "mu*tau", weights=[1, 3])
    assert list(state.P) == [Fraction(1, 4), Fraction(3, 4)]
    assert close(state.expect("f", digits=40), MP.mpf(73) / 12, 40)
    for arguments, message in [
        (([1, 2], [0]), "1 entries for 2 points"),
        (([1, 2], [0, math.inf]), "finite"),
        (([1, 2], [0, 0], [1, -1]), "nonnegative"),
        (({"a": [1, 2], "b": [1]}, 0), "differ in shape"),
        (({}, 0), "differ in shape"),
    ]:
        with pytest.raises(InputError, match=message):
            State.from_draws(*arguments)
    with pytest.raises(InputError, match="needs a grid"):
        state.refined()
