"""The fast path for mean-field Hamiltonians, against SciPy on the points themselves."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm

from symarc import FlowError, Hamiltonian, State, minimum_free_energy
from symarc.flow.mean_field import solver
from symarc.flow.system import is_mean_field

N = 3000
DRAW = np.random.default_rng(5)
SPREADS = {
    "uniform": DRAW.uniform(0, 5, N),
    "heavy tail": DRAW.standard_cauchy(N) ** 2,
    "ties": DRAW.integers(0, 4, N).astype(float),
    "crossing zero": DRAW.normal(0, 1, N),
    "constant": np.full(N, 2.0),
}


def solve_with_scipy(f, P, beta, times):
    n, best = len(f), f.argmin()

    def field(t, y):  # of f - f[best], log(P/P₀) and f[best]
        ratio = np.exp(-beta * y[:n])
        ratio /= ratio @ (P * np.exp(y[n:-1]))
        return np.r_[y[:n] + (ratio - ratio[best]) / beta, ratio - 1, y[-1] + ratio[best] / beta]

    start = np.r_[f - f[best], np.zeros(n), f[best]]
    atol = np.r_[np.full(n, 1e-18), np.full(n + 1, 1e-14)]
    run = solve_ivp(field, (0, times[-1]), start, "DOP853", times, rtol=3e-14, atol=atol)
    return (run.y[:n] + run.y[-1]).T, P * np.exp(run.y[n:-1].T)


@pytest.mark.parametrize("beta", [1, 0.25])
@pytest.mark.parametrize("name", SPREADS)
def test_nodes_agree_with_the_points(name, beta):
    f, P = SPREADS[name], np.random.default_rng(1).dirichlet(np.full(N, 0.3))
    P[f == f.max()] *= name != "uniform"
    P /= P.sum()
    H = Hamiltonian("-log(Expect(exp(-beta*f)))/beta - Expect(f)", beta=beta)
    run = H.flow(State(f, P), [0.5, 2])
    true_f, true_P = solve_with_scipy(f, P, beta, [0.5, 2])
    assert "Chebyshev" in run.method
    assert run.f == pytest.approx(true_f, rel=1e-9, abs=1e-11 * (name == "crossing zero"))
    np.testing.assert_allclose(run.P, true_P, rtol=1e-9)


@pytest.mark.parametrize(("spread", "first_mass"), [(1.5, 1 / N), (60, 1e-30)])
def test_growing_the_workspace_changes_no_result(spread, first_mass, monkeypatch):
    f, P = np.linspace(0.5, 0.5 + spread, N), np.full(N, 1 / N)
    P[: N // 2] = first_mass  # a small one makes the independent variable log t

    def compute_results():
        run = minimum_free_energy().flow(State(f, P / P.sum()), [1, 10])
        assert "Chebyshev" in run.method
        return [*run.f, *run.P, run.at(0.5).P, run.at(9).P, [run.error, run.steps]]

    monkeypatch.setattr(solver, "_CAPACITIES", range(24, 6_001, 24))
    grown = compute_results()
    monkeypatch.setattr(solver, "_CAPACITIES", [6_000])
    np.testing.assert_allclose(np.concatenate(grown), np.concatenate(compute_results()), 1e-12)


def test_large_log_likelihoods_keep_their_decimals():
    offsets = np.round(SPREADS["uniform"], 6)
    run = minimum_free_energy().flow(
        State(np.array([float(f"{1e9 + x:.6f}") for x in offsets])), [2]
    )
    assert (
        pytest.approx(solve_with_scipy(offsets, np.full(N, 1 / N), 1, [2])[1], rel=1e-9, abs=0)
        == run.P
    )


def test_without_a_shift_the_nodes_agree_with_taylor():
    H = Hamiltonian("Expect((1 + f)**(-2))**(-1/2) - Expect(f)", P="positive", f="nonnegative")
    state = State(np.round(SPREADS["uniform"], 1))
    run, reference = H.flow(state, [1]), H.flow(state, [1], digits=12)
    assert "Chebyshev" in run.method
    assert run.f == pytest.approx(reference.f.astype(float), rel=1e-9, abs=0)
    assert pytest.approx(reference.P.astype(float), rel=1e-9, abs=0) == run.P


def test_stops_are_still_found():
    with pytest.raises(FlowError, match="lower bound") as caught:
        Hamiltonian("Expect(1)", f="nonnegative").flow(State(np.linspace(1, 2, N)), 3)
    assert caught.value.t == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Expect(f**2) - Expect(f)**2/Total(P)", True),
        ("Expect((f - Expect(f))**4)", True),
        ("Expect(f) + Total(f**2)", False),
        ("Expect(f*P)", False),
        ("Expect(f + log(P))", False),
        ("Expect(q*f)", False),
        ("Expect(f)/Total(1)", False),
    ],
)
def test_the_path_is_chosen_from_the_formula(text, expected):
    assert is_mean_field(Hamiltonian(text, q="vector").formula) is expected


@pytest.mark.parametrize("t", [2, 400])  # by then f is too wide for limbs
def test_many_points_with_digits(t, wide):
    values = [wide.mpf(k - 20) / 8 for k in range(60)]
    run = Hamiltonian("-Expect(f) + Total(P*q)", P="positive", q=list(range(60))).flow(
        State([str(x) for x in values]), [t], digits=40
    )
    for k, x in enumerate(values):
        truth = k + (x - k) * wide.exp(t)
        assert abs(wide.mpf(run.f[0][k]) / truth - 1) < 1e-40
        assert abs(wide.mpf(run.P[0][k]) * 60 * wide.exp(t) - 1) < 1e-40


def test_many_points_with_digits_agree_with_scipy():
    f, P = SPREADS["heavy tail"][:200], np.full(200, 1 / 200)
    run = minimum_free_energy().flow(State(f), [0.5], digits=14)
    true_f, true_P = solve_with_scipy(f, P, 1, [0.5])
    assert abs(run.f.astype(float) / true_f - 1).max() < 1e-12
    assert abs(run.P.astype(float) / true_P - 1).max() < 1e-12


def test_a_long_flow_stays_on_the_nodes():
    f = SPREADS["uniform"] + 1
    run = minimum_free_energy().flow(State(f), [40])
    assert "Chebyshev" in run.method
    np.testing.assert_allclose(
        [run.f, run.P], solve_with_scipy(f, np.full(N, 1 / N), 1, [40]), rtol=1e-9
    )


def test_the_nodes_do_not_leap_over_a_narrow_bump():
    H = Hamiltonian("Expect(exp(-4*(f - 777)**2) - 1)", P="positive")  # f′ = 1 far from the bump
    assert H.flow(State(np.zeros(N)), [1000]).f.max() < 777  # where f′ = 0


def test_the_nodes_notice_a_rate_that_floats_round_to_zero():
    H = Hamiltonian("10**20*Expect(exp(f/10**20) - 1)", P="positive")  # f′ = -f, to 20 digits
    f = SPREADS["ties"] + 1
    np.testing.assert_allclose(H.flow(State(f), [1]).f[0], f / np.e, rtol=1e-9)


def test_posterior_keeps_differences_of_large_f():
    f = SPREADS["uniform"]
    start = np.r_[f - f.min(), np.zeros(N)]

    def field(t, y):  # of f - min(f) and log(P/P₀)
        ratio = np.exp(-y[:N]) / np.exp(y[N:] - y[:N]).mean()
        return np.r_[y[:N] + ratio - ratio[f.argmin()], ratio - 1]

    end = solve_ivp(field, (0, 14), start, "DOP853", [14], rtol=3e-14, atol=1e-16).y[:, 0]
    weights = np.exp(end[N:] - end[:N])
    run = minimum_free_energy().flow(State(f), 14)
    expected = [np.average(f, weights=w) for w in (np.exp(-f), weights)]
    assert run.expect(f, posterior=True) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("is_symmetric", [False, True])
@pytest.mark.parametrize("n", [1, 3, 8, 70, 101])
def test_linear_flow_with_a_matrix_is_its_exponential(n, is_symmetric):
    random = np.random.default_rng(n)
    K, f, P = random.normal(0, 1 / n, (n, n)), *random.uniform(1, 2, (2, n))
    K = K + K.T if is_symmetric else K
    run = Hamiltonian("Total(P*Apply(K, f))", K=K, P="real").flow(State(f, P), [1])
    assert run.method == "Taylor"
    np.testing.assert_allclose([run.f[0], run.P[0]], [expm(-K) @ f, expm(K.T) @ P], rtol=1e-10)


def test_earlier_times_are_found_again_after_panels_split():
    f = SPREADS["heavy tail"] % 40 + 1
    run = minimum_free_energy().flow(State(f), [6])
    true_f, true_P = solve_with_scipy(f, np.full(N, 1 / N), 1, [0.01, 2, 5])
    for k in 2, 0, 1:
        state = run.at([0.01, 2, 5][k])
        np.testing.assert_allclose([state.f, state.P], [true_f[k], true_P[k]], rtol=1e-9)


def test_initial_layer_with_a_zero_mass():
    f, P = SPREADS["uniform"] + 20, np.full(N, 1 / (N - 2))
    f[0], P[0], P[1] = 0, 1e-7, 0  # the rate at the first point is near 1e7
    P /= P.sum()
    run = minimum_free_energy().flow(State(f, P), [0.5])
    np.testing.assert_allclose([run.f, run.P], solve_with_scipy(f, P, 1, [0.5]), rtol=1e-9)


def test_constant_rate_on_nodes():
    f = np.linspace(2, 1, N)
    run = Hamiltonian("Total(P)/2", P="positive").flow(State(f), [1])
    assert run.method == solver.MeanFieldSolver.method
    np.testing.assert_allclose(run.f[0], f - 0.5, rtol=1e-9)


def test_stop_on_many_points_needs_no_run_on_limbs(monkeypatch):
    monkeypatch.setattr("symarc.flow.solve.RoundedLimbSolver", None)
    # Each f obeys f′ = 100 + (f - 1000)², so f[-1] = 1000 + 10·tan(10t + π/4).
    H = Hamiltonian("-Expect(100 + (f - 1000)**2)", P="positive")
    with pytest.raises(FlowError, match="blow-up") as caught:
        H.flow(State(1000 + np.linspace(0, 10, 150)), 1)
    assert caught.value.t == pytest.approx(np.pi / 40)
    run = caught.value.trajectory
    assert run.t[-1] > 0.4 * caught.value.t
    assert run.f[-1][-1] == pytest.approx(1000 + 10 * np.tan(10 * run.t[-1] + np.pi / 4), rel=1e-9)
