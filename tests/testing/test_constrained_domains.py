"""Strategies and properties with ranges, assumptions, typed domains and special functions."""

import numpy as np
import pytest
import sympy as sp
from scipy import special

from symarc import Hamiltonian, InputError, State, testing


def draw_examples(strategy, count=15):
    examples = []
    testing.search(strategy, examples.append, examples=count).require()
    return examples


def is_zero(value):
    return abs(sp.N(value, 60, maxn=80)) < 1e-50


DOMAINS = [
    ({"f": "-1 < f <= log(2)"}, lambda f, P: min(f) > -1 and max(f) <= sp.log(2)),
    ({"f": "f <= -50"}, lambda f, P: max(f) <= -50),
    (
        {"f": "a <= f <= b", "a": "real", "b": "b < 0"},
        lambda f, P, a, b: a <= min(f) <= max(f) <= b < 0,
    ),
    ({"a": "0 < a < b", "b": "b <= 1e-3"}, lambda f, P, a, b: 0 < a < b <= sp.S("1/1000")),
    (
        {"p": "p > 1", "q": "q > 1", "assumptions": "1/p + 1/q == 1"},
        lambda f, P, p, q: p + q == p * q,
    ),
    ({"assumptions": "Expect(f) == 0"}, lambda f, P: f @ P == 0),
    (
        {"f": "0 <= f <= 1", "assumptions": "Expect(f) == 1/3"},
        lambda f, P: 3 * f @ P == 1 and 0 <= min(f) <= max(f) <= 1,
    ),
    (
        {"assumptions": ["Expect(f) == 0", "Var(f) == 1"]},
        lambda f, P: is_zero(f @ P) and is_zero(f**2 @ P - 1),
    ),
    (
        {"assumptions": "Expect(exp(-f)) == 1"},
        lambda f, P: is_zero(P @ [sp.exp(-x) for x in f] - 1),
    ),
    ({"assumptions": "Total(Abs(f)) == 1"}, lambda f, P: sum(abs(f)) == 1),
    ({"assumptions": "f == 2*P"}, lambda f, P: all(f == 2 * P)),
    (
        {"assumptions": ["P >= 0.1", "Total(f**2) <= 0.01"]},
        lambda f, P: 10 * min(P) >= 1 and 100 * f @ f <= 1,
    ),
    ({"P": "positive", "assumptions": "Total(P) == 3"}, lambda f, P: sum(P) == 3 and min(P) > 0),
    (
        {"q": "probability", "assumptions": "q <= 2*P"},
        lambda f, P, q: all(2 * P - q >= 0) and sum(q) == 1,
    ),
    ({"q": [1, 2, 7], "assumptions": "Expect(q) == 5"}, lambda f, P: P @ [1, 2, 7] == 5),
]


@pytest.mark.parametrize(("declarations", "holds"), DOMAINS, ids=[str(d) for d, _ in DOMAINS])
def test_pairs_and_balls_lie_in_the_domain(declarations, holds):
    H = Hamiltonian("Expect(f)", **declarations)
    n = H.formula.declarations.n or (2, 3)
    pairs, balls = draw_examples(testing.pairs(H, n=n), 10), draw_examples(testing.balls(H, n=n), 6)
    for case in pairs + balls:
        for state in filter(None, [case.state, case.other, case.centre]):
            assert holds(state.f, state.P, **case.values)
            assert H.formula.declarations.P != "simplex" or is_zero(sum(state.P) - 1)
    for case in pairs:
        assert holds(case.state.f, case.other.P, **case.values)
    for case in balls:
        df, dP = case.other.f - case.centre.f, case.other.P - case.centre.P
        assert max(abs(df)) + sum(abs(dP)) <= case.radius
    assert any(case.state != case.other for case in balls)


def test_draws_reach_both_ends_of_a_range():
    H = Hamiltonian("a*Expect(f)", f="-2 <= f <= 5", a="1/3 <= a <= 1/2")
    cases = draw_examples(testing.cases(H, n=3), 40)
    entries, scalars = [x for case in cases for x in case.state.f], [c.values["a"] for c in cases]
    assert (min(entries), max(entries), 3 * min(scalars), 2 * max(scalars)) == (-2, 5, 1, 1)
    assert len(set(entries)) > 20 and len(set(scalars)) > 5


def test_draws_keep_the_domain_of_the_text():
    H = Hamiltonian("-Total(sqrt(f)**6)")
    assert min(min(state.f) for state in draw_examples(testing.states(H))) == 0
    testing.saddle(H, n=2).check(examples=10)
    assert testing.saddle(Hamiltonian("-Total(f**3)"), n=2).run().status == "refuted"


def test_states_avoid_kinks():
    H = Hamiltonian("Total(Abs(f - 0.1))", f="0.1 <= f <= 1")
    for state in draw_examples(testing.states(H, n=2)):
        assert list(H.field(state)[1]) == [1, 1]


def test_empty_domain_is_undecided_with_its_cause():
    H = Hamiltonian("Expect(f)", f="0 <= f <= 1", assumptions="Expect(f) == 2")
    outcome = testing.conservation(H, n=1).run(examples=5)
    assert outcome.status == "undecided" and "satisfies Expect(f) == 2" in repr(outcome)


def test_equality_with_logarithms_is_solved_without_expanding_powers():
    H = Hamiltonian("Var(f)", f="positive", assumptions="Expect(log(f)) == 0")
    for state in draw_examples(testing.states(H, n=3), 3):
        assert is_zero(state.P @ [sp.log(x) for x in state.f])


def test_centre_must_satisfy_the_assumptions():
    with pytest.raises(InputError, match="must satisfy Expect"):
        testing.balls(Hamiltonian("Var(f)", assumptions="Expect(f) == 0"), State([1, 2]))


@pytest.mark.usefixtures("no_shrinking")
@pytest.mark.parametrize(
    ("make", "formula", "declarations", "expected"),
    [
        (testing.saddle, "Total(P**a)", {"a": "1 <= a <= 3", "P": "positive"}, "supported"),
        (testing.saddle, "Total(P**a)", {"a": "0.99 <= a <= 3", "P": "positive"}, "refuted"),
        (testing.saddle, "Total(sin(f))", {"f": "0 <= f <= pi"}, "supported"),
        (testing.saddle, "Total(sin(f))", {"f": "0 <= f <= 3.15"}, "refuted"),
        (testing.saddle, "Total(Abs(f - 0.123)/1000 - f**2)", {}, "refuted"),
        (testing.saddle, "Expect(Min(f, 1)) + Total(Abs(P - 0.3))", {}, "supported"),
        (testing.saddle, "Expect(f)**2", {"assumptions": "Expect(f) == 0"}, "supported"),
        (testing.lemma_4_lower, "-Expect(f)**2", {"assumptions": "Expect(f) == 0"}, "supported"),
        (testing.lemma_4_lower, "Total(Max(f, 7.77)/1000 - f**2)", {}, "refuted"),
        (testing.lemma_4_upper, "Var(f)", {"assumptions": "Expect(f) == 0"}, "refuted"),
        (
            testing.lemma_4_upper,
            "KL(P, q) - Expect(softplus(f))",
            {"q": "probability"},
            "supported",
        ),
        (testing.compatibility, "Expect(f)/2", {"f": "0 <= f <= 1", "P": "real"}, "supported"),
        (testing.compatibility, "-Expect(f)/99", {"f": "0 <= f <= 1", "P": "real"}, "refuted"),
        (
            testing.compatibility,
            "Expect(f)/2",
            {"P": "real", "assumptions": "Expect(f) == 0"},
            "supported",
        ),
        (testing.compatibility, "Total(P)", {"assumptions": "Expect(f) == 0"}, "refuted"),
        (
            testing.compatibility,
            "2*Expect(f)",
            {"P": "real", "assumptions": "f**2 >= 1"},
            "refuted",
        ),
        (testing.conservation, "Cov(erf(f), sigmoid(f)) + Expect(Abs(f))", {}, "supported"),
    ],
)
def test_property_has_the_known_status(make, formula, declarations, expected):
    assert make(Hamiltonian(formula, **declarations), n=(2, 3)).run(examples=20).status == expected


@pytest.mark.parametrize(
    ("formula", "function", "derivative"),
    [
        ("Abs(f - 1)", lambda f: abs(f - 1), lambda f: np.sign(f - 1)),
        ("Max(f, 1)", lambda f: np.maximum(f, 1), lambda f: f > 1),
        ("Min(f, 1)", lambda f: np.minimum(f, 1), lambda f: f < 1),
        ("softplus(f)", lambda f: np.logaddexp(0, f), special.expit),
        ("sigmoid(f)", special.expit, lambda f: special.expit(f) * special.expit(-f)),
        ("erf(f)", special.erf, lambda f: 2 * np.exp(-(f**2)) / np.sqrt(np.pi)),
        ("loggamma(f)", special.gammaln, special.digamma),
        ("sin(f)", np.sin, np.cos),
    ],
)
@pytest.mark.usefixtures("no_shrinking")
def test_float_code_is_compared_with_each_function(formula, function, derivative):
    H = Hamiltonian(f"Expect({formula})", f="positive")
    for factor, expected in (1, "supported"), (1 + 1e-7, "refuted"):
        tested = testing.field_matches(
            H, lambda f, P, c=factor: (-function(f), c * P * derivative(f)), n=2
        )
        assert tested.run(examples=15).status == expected
