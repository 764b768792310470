import math

import mpmath
import numpy as np
import pytest
import sympy as sp

from symarc import Hamiltonian, InputError, State, minimum_free_energy, theory

NORMAL = "({} - theta)**2/2 + log(2*pi)/2"
CAUCHY = "log(1 + (5 - theta)**2) + log(pi)"


def test_the_posterior_does_not_underflow():
    state = State([10**6, 10**6 + 2000, 0], ["1/2", "1/2", 0])
    assert theory.posterior(state).tolist() == pytest.approx([1, 0, 0])
    with mpmath.workdps(40):
        assert abs(theory.posterior(state, 30)[1] / mpmath.exp(-2000) - 1) < 1e-30


def test_relative_entropy_matches_closed_forms():
    half, tiny = sp.Rational(1, 2), sp.Rational(1, 10**30)
    close = theory.relative_entropy([half + tiny, half - tiny], [half, half])
    assert close == pytest.approx(2e-60, rel=1e-12, abs=0)
    assert theory.relative_entropy([0.1, 0.9], ["1/10", "9/10"], digits=20) == 0
    assert theory.relative_entropy([half, half], [1, 0]) == math.inf
    assert theory.relative_entropy(["1e-400", 1], [half, half]) == pytest.approx(math.log(2))


def test_the_posterior_minimises_the_free_energy():
    state = State([0, "log(3)"])
    assert theory.gibbs_free_energy(state, ["3/4", "1/4"]) == pytest.approx(math.log(3 / 2))
    assert theory.gibbs_free_energy(state, [1, 0]) == pytest.approx(math.log(2))


@pytest.mark.parametrize(
    ("f", "weight", "expected"),
    [
        (NORMAL.format(1), "1 + theta**2", 0.206588),
        (NORMAL.format(5), "1 + theta**2", 2.408405),
        ("-log(exp(-(5 - theta)**2/2)/sqrt(2*pi))", "1 + theta**2", 2.408405),
        (NORMAL.format(0), "1 + sqrt(theta**2)**5", 0.622793),
        (CAUCHY, "1 + theta**2", math.log((27 + 5 * math.sqrt(29)) / (2 * math.pi))),
        (CAUCHY, "1 + theta**4", math.inf),
        ("log(2 + theta**2)", "1 + theta**2", 0),  # approached, and not attained
        ("sqrt(theta**2) + 1", 1, -1),
        ("theta", 1, math.inf),
        (3, 1, -3),
    ],
)
def test_the_least_shift_on_the_line(f, weight, expected):
    assert theory.least_shift_on_line(f, weight) == pytest.approx(expected, abs=1e-6)


def test_least_shift_is_minimal():
    w, state = [3, 5, 5], State([0.1, "1/3", "1/3 + 1e-60"])
    system = theory.ArcHamiltonianSystem(minimum_free_energy(w))
    shifted = theory.shifted_into_domain(state, w)
    assert theory.least_shift(state, w) == pytest.approx(math.log(5) - 1 / 3)
    assert state not in system and shifted in system
    assert theory.least_shift(shifted, w, digits=10) == 0
    assert theory.shifted_into_domain(shifted, w) is shifted


def test_a_grid_can_be_shifted():
    state = State.on_grid(f=NORMAL.format(5), prior="exp(-theta**2/2)", over=(-10, 10), points=200)
    w = 1 + state.theta**2
    expected = (np.log(w) - state.f).max()
    assert theory.least_shift(state, w) == pytest.approx(expected)
    assert theory.least_shift(state, "1 + theta**2") == pytest.approx(expected)
    shifted = theory.shifted_into_domain(state, w)
    assert shifted.f == pytest.approx(state.f + expected)
    assert minimum_free_energy(w)(shifted) == pytest.approx(minimum_free_energy()(state))


@pytest.mark.parametrize(
    ("f", "w", "radius", "paper", "sharp"),
    [
        ([0, 0], None, 1, (2, 7.39, 171, 522), (1, 3.49, 15.7, 30.4)),
        ([2, 1, 0.5], None, 0.1, (2, 403, 4.89e5, 1.47e6), (1, 3.71, 4.01, 4.01)),
        ([12, 11, 10.5], None, 1, (2, 1.96e11, 1.15e23, 3.45e23), (1, 1.48e10, 73.4, 90.6)),
        ([2, 1, 2], [1, 2, 5], 1, (3.67, 5.99e4, 1.67e10, 7.81e10), (3.33, 97.8, 9671, 1.96e4)),
    ],
)
def test_the_constants_match_a_separate_float_calculation(f, w, radius, paper, sharp):
    assert theory.paper_constants(State(f), w) == pytest.approx(paper, rel=4e-3)
    assert theory.sharp_constants(State(f), w, radius) == pytest.approx(sharp, rel=4e-3)


def test_constants_past_float64_need_digits():
    with pytest.raises(InputError, match="digits"):
        theory.paper_constants(State([1000, 0]))
    with mpmath.workdps(30):
        assert (
            abs(theory.paper_constants(State([1000, 0]), digits=20).W / mpmath.exp(2002) - 1)
            < 1e-20
        )


@pytest.mark.parametrize("P", [["1/4", "3/4"], [2, 1], ["1/10", "1/5"]])
def test_closed_forms_match_the_integrator(P):
    state = State([2, 2], P)
    run = Hamiltonian(minimum_free_energy().expr, P="positive").flow(state, 2)
    f, masses = np.array(theory.closed_form(state, 2), dtype=float)
    assert run.f[-1] == pytest.approx(f) and run.P[-1] == pytest.approx(masses)


def test_a_closed_form_reads_floats_as_the_simplex_does():
    f, P = theory.closed_form(State([2] * 3, [1 / 3] * 3), 1)
    assert (f[0], P[0]) == (3 * sp.E - 1, sp.Rational(1, 3))


def test_a_shift_that_cancels_is_exactly_0():
    assert theory.least_shift(State(["log(2) + log(3)"]), 6, digits=10) == 0


def test_long_time_limit_distinguishes_near_ties():
    state = State(["1 + 1e-40", 1, "log(4)/log(2) - 1", 0], ["1/2", "1/8", "3/8", 0])
    assert theory.long_time_limit(state).tolist() == [0, sp.Rational(1, 4), sp.Rational(3, 4), 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.paper_constants(State([0, 0]), [1, 2]), "shifted_into_domain"),
        (lambda: theory.sharp_constants(State([0]), radius=0), "radius"),
        (lambda: theory.posterior(State([0, 0], [1, 1])), "sums to 2"),
        (lambda: theory.relative_entropy([1], [0.5, 0.5]), "lengths"),
        (lambda: theory.relative_entropy([1, 1], [0.5, 0.5]), "Q sums to 2"),
        (lambda: theory.relative_entropy(None, None), "give a list"),
        (lambda: theory.closed_form(State([0, 1]), 1), "constant"),
        (lambda: theory.closed_form(State([0], ["1/2"]), -1), "mass of P is 0"),
        (lambda: theory.least_shift_on_line("cosh(theta)"), "on_grid"),
        (lambda: theory.least_shift_on_line("1/(theta - 1)**2"), "pole"),
        (lambda: theory.least_shift_on_line("atan(1/(theta - 1))"), "jump"),
        (lambda: theory.least_shift_on_line("theta**9000"), "limit of degree"),
        (lambda: theory.least_shift_on_line("log(theta**2)"), "theta = 0"),
    ],
)
def test_invalid_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_values_past_float64_are_compared_exactly():
    state = State(["2e400", "1e400", "-1e400"], ["1/2", "1/2", 0])
    assert theory.long_time_limit(state).tolist() == [0, 1, 0]
    assert str(theory.least_shift(state, digits=5)) == "1.0e+400"
