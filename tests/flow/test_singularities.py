"""The cause that a singular stop names, and regular flows that only come near a singularity."""

import math

import mpmath
import numpy as np
import pytest

from symarc import FlowError, Hamiltonian, State

BLOW_UP = r"blow-up: f\[0\] grows without bound"


@pytest.mark.parametrize(("n", "digits"), [(1, None), (1, 60), (101, None)])
@pytest.mark.parametrize(
    ("text", "f", "expected_t", "cause"),
    [
        ("-Expect(exp(f - 10000))", 10_000, 1, BLOW_UP),
        ("-Expect(exp(f + 100))", -100, 1, BLOW_UP),
        ("-Expect(f**1001)", 1, 1e-3, BLOW_UP),
        ("-Expect(exp(f**20))", 0, math.gamma(1.05), BLOW_UP),
        ("-Expect(1/(1 - f)**20)", 0, 1 / 21, "1 - f reaches 0 at point 0"),
        ("Expect(1/f**60)", 1, 1 / 61, "f reaches 0 at point 0"),
        ("-Expect(1/(1 - t))", 1, 1, BLOW_UP),
        ("Total(P**2 + f**2)/(1 - t)", 1, 1, "1 - t reaches 0"),
        ("Total(abs(f - 1)**(3/2) + P)", 2, 1, "f - 1 reaches 0 at point 0, a kink"),
    ],
)
def test_cause_is_named(text, f, expected_t, cause, n, digits):
    with pytest.raises(FlowError, match=cause) as stop:
        Hamiltonian(text, P="real").flow(State([f] * n, [1] * n), 2, digits)
    assert stop.value.t == pytest.approx(expected_t, rel=1e-8)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Total(P**(1/50) - f)", r"= 1: P\[0\] reaches 0"),  # f converges like (1 - t)**(1/50)
        ("Total(log(P) - f)", BLOW_UP + r" as P\[0\] reaches 0"),
    ],
)
def test_vanishing_mass_is_a_blow_up_only_if_f_diverges(text, cause):
    with pytest.raises(FlowError, match=cause):
        Hamiltonian(text, P="positive").flow(State([500], [1]), 2)


@pytest.mark.parametrize("digits", [None, 20])
@pytest.mark.parametrize(
    ("text", "f", "is_divergent"),
    [
        ("Total(log(P) + f**2)", -1, True),
        ("Total(log(P) + f**4/18)", -1, True),
        ("Total(log(P) + exp(-f))", -1, True),
        ("Total(log(P) + 1/(f + 2))", -1, False),
        ("Total(P**(1/100) - f)", -1, False),
    ],
)
def test_slow_divergence_differs_from_slow_convergence(text, f, is_divergent, digits):
    """By the conservation of H, f is like a root, the logarithm or the reciprocal of -log(P)."""
    with pytest.raises(FlowError, match=r"P\[0\] reaches 0") as stop:
        Hamiltonian(text, P="positive").flow(State([f], [1]), 50, digits)
    assert ("blow-up: f[0]" in str(stop.value)) == is_divergent


def test_pole_in_time_is_named_where_rounding_absorbs_the_steps():
    """The state rotates by -2·log(1 - t), so it still moves after t has stopped."""
    H = Hamiltonian("Total(P**2 + f**2)/(1 - t)", P="real")
    with pytest.raises(FlowError, match="= 1: 1 - t reaches 0"):
        H.flow(State([1], [1]), 2, digits=20, max_steps=5000)


def test_slow_approach_is_named_at_the_step_limit():
    """f = exp(1/(1/log(3) - t))."""
    H = Hamiltonian("-Expect(f*log(f)**2)", P="real")
    with pytest.raises(FlowError, match=f"by extrapolation, {BLOW_UP}; max_steps") as stop:
        H.flow(State([3], [1]), 2, digits=10, max_steps=15_000)
    assert 0 < 1 / math.log(3) - stop.value.t < 1e-3


def test_growth_without_a_singularity_ends_at_the_step_limit():
    """f = 3**exp(t)."""
    H = Hamiltonian("-Expect(f*log(f))", P="real")
    with pytest.raises(FlowError, match=r"\d: max_steps=5000 was reached"):
        H.flow(State([3], [1]), 100, digits=10, max_steps=5000)


@pytest.mark.parametrize("digits", [None, 60])
def test_growth_that_saturates_is_no_blow_up(digits):
    """f/c - 1/f = t - 1 + 1/c, with c = 10**60."""
    H = Hamiltonian("-Expect(f**2/(1 + f**2/10**60))", P="real")
    assert float(H.flow(State([1], [1]), 2, digits).f[-1][0]) == pytest.approx(1e60, rel=1e-9)


def test_peak_narrower_than_float64_is_passed_or_named_as_unresolved():
    H = Hamiltonian("-Expect(1e-25/(1e-50 + (t - 1)**2))", P="real")
    assert H.flow(State([1], [1]), 2).f[-1][0] == pytest.approx(1 + math.pi, rel=1e-9)
    with pytest.raises(FlowError, match="as far as float64 resolves"):
        H.flow(State([1] * 101, [1] * 101), 2)


def test_narrow_wall_reflects():
    """The particle returns to 0 at t = 2 - log(4)/10**30."""
    H = Hamiltonian("Total(P**2/2 + exp(10**30*(f - 1)))", P="real")
    run = H.flow(State([0], [-1]), 2)
    np.testing.assert_allclose([*run.f[-1], *run.P[-1]], [math.log(4) / 1e30, 1], rtol=1e-9)


def test_wall_past_the_limit_is_not_called_a_singularity():
    H = Hamiltonian("Total(P**2/2 + exp(10**100*(f - 1)))", P="real")
    with pytest.raises(FlowError, match="no singularity explains it"):
        H.flow(State([0], [-1]), 2)


def test_mass_that_dips_to_1e_26_recovers():
    """P = exp(30*(cos(f) - 1)) and f′ = 1/P, so f gains 2π in each period."""
    period = 2 * mpmath.pi * mpmath.besseli(0, 30) * mpmath.exp(-30)
    H = Hamiltonian("30*Total(cos(f)) - log(Total(P))", P="positive")
    run = H.flow(State([0], [1]), float(period))
    np.testing.assert_allclose([*run.f[-1], *run.P[-1]], [2 * math.pi, 1], rtol=1e-9)
