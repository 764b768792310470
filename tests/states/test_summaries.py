"""Expectations, posteriors and grid errors where they magnify the error of f and P."""

import pytest

from symarc import Hamiltonian, State, minimum_free_energy

# Its flow is (eᵗf, e⁻ᵗP).
SCALING = Hamiltonian("-Expect(f)", P="positive")


def agree(wide, value, expected, digits):
    return abs(wide.mpf(value) / expected - 1) < wide.mpf(10) ** -(digits or 9)


@pytest.mark.parametrize("digits", [None, 20])
@pytest.mark.parametrize("gap", [12, 38, 200])
def test_an_expectation_keeps_its_digits_when_terms_cancel(wide, gap, digits):
    value = State([1, f"-1 + 1e-{gap}"]).expect("f", digits)
    assert agree(wide, value, wide.mpf(10) ** -gap / 2, digits)


@pytest.mark.parametrize("digits", [None, 20])
def test_symmetry_gives_exactly_zero(digits):
    state = State.on_grid("theta**2", "exp(-theta**2/2)", (-10, 10), 20, "midpoint")
    assert state.expect("theta", digits) == 0
    assert list(SCALING.flow(state, 1, digits).expect("theta")) == [0, 0]


@pytest.mark.parametrize("digits", [None, 20])
def test_expectation_is_accurate_for_large_f(wide, digits):
    run = SCALING.flow(State([1, 2], [1, 1]), [30], digits)
    expected = (wide.sin(wide.exp(30)) + wide.sin(2 * wide.exp(30))) * wide.exp(-30)
    assert agree(wide, run.expect("sin(f)")[0], expected, digits)


def test_run_expectation_is_accurate_under_cancellation(wide):
    run = SCALING.flow(State([1, 2], [1, 1]), [1], digits=20)
    assert agree(wide, run.expect([1, "-1 + 1e-15"])[0], wide.exp(-1) / 10**15, 20)


def test_underflowed_masses_contribute_to_expectations(wide):
    run = SCALING.flow(State([2000, 0], [1, "1e-400"], theta=[0, 1000]), ["1/10"])
    assert run.P[0][1] == 0
    assert run.posterior(0).P[1] == pytest.approx(1, abs=1e-9)
    assert run.expect("theta", posterior=True)[0] == pytest.approx(1000, rel=1e-9)
    expected = (1 + wide.exp(1000) / wide.mpf(10) ** 400) * wide.exp(wide.mpf(-1) / 10)
    assert agree(wide, run.expect("exp(theta)")[0], expected, 9)


def test_density_is_accurate_where_mass_underflows(wide):
    state = State.on_grid(0, "exp(-1.6e103*theta)", (0, "1e-100"), 2, truncate=True)
    assert state.P[1] == 0 and agree(wide, state.density[1], 2 * wide.exp(-800) * 10**100, 9)


def test_discretisation_error_detects_concentration_on_one_node():
    # The best node is 0.5 on this grid, and on one with twice the points.
    def run(points):
        state = State.on_grid("1e4*(theta - 0.52)**2", over=(0, 1), points=points)
        return minimum_free_energy().flow(state, [5])

    error = abs(run(10).expect("theta") - run(2_000).expect("theta"))[0]
    assert error > 0.015 and error / 2 < run(10).discretisation_error().expectation[0] < 3 * error
