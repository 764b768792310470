"""The search is steered toward the largest ratio, and a failure is cheap to shrink."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import strategies as st

from symarc import Hamiltonian, InputError, State, minimum_free_energy, testing
from symarc.testing import dynamics, properties
from symarc.theory import distance

FREE = minimum_free_energy()


@pytest.mark.parametrize("make_property", [testing.lemma_4_lower, testing.lemma_4_upper])
def test_lemma_4_fails_when_tightened_by_a_millionth(monkeypatch, make_property):
    (ratio,) = make_property(FREE).run().slack.values()
    assert 1 - 1e-6 < ratio <= 1
    compare = properties._compare_signed

    def compare_tightened(compute_sides, description):
        def compute_tightened():
            lhs, rhs = compute_sides()
            return lhs, rhs - abs(rhs) / 10**6

        return compare(compute_tightened, description)

    monkeypatch.setattr(properties, "_compare_signed", compare_tightened)
    assert make_property(FREE).run().status == "refuted"


# The largest norms of the Jacobian that a separate global search found in each ball.
ATTAINED_CONSTANTS = [
    (FREE, State([2, 1, "1/2"]), "1/10", 1.819),
    (FREE, State([2, 1, "1/2"]), 1, 18.188),
    (
        Hamiltonian("-log(Expect(exp(-f))) - Expect(f) + Expect(log(P))/4"),
        State([1, 0], ["2/5", "3/5"]),
        "1/5",
        1.4748,
    ),
]


@pytest.mark.usefixtures("no_shrinking")
@pytest.mark.parametrize(("H", "centre", "radius", "constant"), ATTAINED_CONSTANTS)
def test_lipschitz_fails_just_below_the_true_constant(H, centre, radius, constant):
    def run(factor):
        return testing.lipschitz(H, factor * constant, centre=centre, radius=radius).run().status

    assert (run(0.998), run(1.002)) == ("refuted", "supported")


@pytest.mark.usefixtures("no_shrinking")
@pytest.mark.parametrize(
    ("make_property", "constant"),
    [
        # Each derivative is largest where every |sin f| or |cos f| is 1.
        (testing.lipschitz, 3),
        (testing.energy_lipschitz, 3),
        (lambda H, K, n: testing.quantity_lipschitz(H, "a*sin(f)*P", K, n=n), 1),
    ],
)
def test_bounds_on_drawn_balls_fail_just_below_the_true_constant(make_property, constant):
    H = Hamiltonian("a*Total(sin(f))", a="positive")

    def run(factor):
        bound = make_property(H, lambda case: factor * constant * case.values["a"], n=3)
        return bound.run().status

    assert (run(Fraction(99, 100)), run(1)) == ("refuted", "supported")


def test_a_refined_witness_is_in_the_ball_and_satisfies_the_assumptions():
    H = Hamiltonian("Total(f**3)", f="0 <= f <= 1", assumptions="Total(f) <= 3/2")
    centre = State(["1/2", "1/2"])
    # The norm of the Jacobian is 6*Total(f), which the assumption limits to 9.
    witness = testing.lipschitz(H, 8.95, centre=centre, radius="1/2").run().witness
    for state in witness.state, witness.other:
        assert sum(state.f) <= 1.5 and distance(state, centre) <= 0.5
    assert testing.lipschitz(H, 9, centre=centre, radius="1/2").run().status == "supported"


@pytest.mark.usefixtures("no_shrinking")
def test_flow_conservation_fails_just_past_its_tolerance():
    def run(drift):
        def flow(f, P, t):
            return f * np.exp(-t) * (1 + drift), P * np.exp(t)

        return testing.flow_conservation(Hamiltonian("Expect(f)", P="real"), flow).run().status

    # On one point H = fP, and each factor may be off by a relative 1e-6*(1 + t), with t = 1/10.
    assert (run(1.01 * 2.2e-6), run(0.99 * 2.2e-6)) == ("refuted", "supported")


@pytest.mark.usefixtures("no_shrinking")
def test_conservation_fails_just_past_the_reported_ratio():
    def run(drift):
        H = Hamiltonian("Expect(f)", P="real")
        return testing.conservation(H, lambda f, P: (-f * (1 + drift), P), rounding=1e-6).run()

    (ratio,) = run(1e-7).slack.values()
    statuses = [run(factor * 1e-7 / ratio).status for factor in (1.01, 0.99)]
    assert statuses == ["refuted", "supported"]


def test_shrinking_certifies_only_the_first_and_the_last_failure(monkeypatch):
    calls, run_flow = [], dynamics._run_reference_flow

    def record_call(case, t, certify=False):
        calls.append(certify)
        return run_flow(case, t, certify)

    monkeypatch.setattr(dynamics, "_run_reference_flow", record_call)
    H = Hamiltonian("Expect(f)", P="real")
    outcome = testing.flow_matches(H, lambda f, P, t: (f - t * f, P + t * P), n=2).run()
    assert outcome.status == "refuted" and sum(calls) == 2 and len(calls) < 120


def test_an_unconfirmed_shrunk_example_is_not_the_witness():
    def require_small(k):
        assert k < 10

    def fail(k):
        raise AssertionError

    prop = testing.Property("", lambda: st.integers(0, 99), require_small, shrink_test=fail)
    assert prop.run().witness >= 10


@pytest.mark.parametrize("make_property", [testing.conservation, testing.flow_conservation])
def test_conservation_refuses_a_time_dependent_hamiltonian(make_property):
    with pytest.raises(InputError, match="depends on the time"):
        make_property(Hamiltonian("t*Expect(f)"))
