"""Ranges as kinds, and `assumptions=`."""

import pickle

import pytest
import sympy as sp

from symarc import Expect, Hamiltonian, InputError, State, f


@pytest.mark.parametrize(
    "declarations, inside, outside",
    [
        ({"f": "0 <= f <= 1"}, [0, 1], [0, "1 + 1e-30"]),
        ({"f": "1 ≥ f > -1"}, [1, 0], [-1, 0]),
        ({"f": "f < log(2)"}, [-5, "0.693147180559945309"], [0, "log(2)"]),
        ({"f": "a <= f <= 2*a", "a": 0.1}, [0.1, 0.2], [0.1, 0.3]),
        ({"assumptions": "Expect(f) == 0"}, [-0.1, 0.1], [-0.1, 0.2]),
        ({"assumptions": sp.Le(Expect(f**2), 1)}, [1, -1], [1, 1.1]),
        ({"assumptions": ["f != 1", "f*q <= 2*P"], "q": [1, 2]}, [0, 0.5], [0, 0.6]),
    ],
)
def test_states_are_checked_against_the_domain(declarations, inside, outside):
    H = Hamiltonian("Total(f)", **declarations)
    for copy in H, eval(repr(H)), pickle.loads(pickle.dumps(H)):
        assert copy == H
        assert copy.field(State(inside))[1].tolist() == [1, 1]
        with pytest.raises(InputError, match="outside the domain"):
            copy(State(outside))


@pytest.mark.parametrize(
    "declarations, message",
    [
        ({"f": (0, 1)}, "could be a range"),
        ({"f": [0, 1]}, "could be a range"),
        ({"f": "1 <= f <= 0"}, "empty"),
        ({"a": "0 < a < 0"}, "empty"),
        ({"a": "positive", "assumptions": "a <= 0"}, "empty"),
        ({"a": "b > 0", "b": "real"}, "not a range of a"),
        ({"a": 2, "assumptions": "a < 1"}, "is false"),
        ({"assumptions": "Expect(f) = 0"}, "not a relation"),
        ({"assumptions": "f > 0 and f < 1"}, "give several as a list"),
        ({"assumptions": "c > 0"}, "not declared"),
        ({"P": "0 < P < 1"}, "assumptions="),
    ],
)
def test_bad_domains_are_refused(declarations, message):
    with pytest.raises(InputError, match=message):
        Hamiltonian("Total(f)", **declarations)


def test_values_must_lie_in_their_range():
    H = Hamiltonian("Total(P**a)", a="0 < a < b", b="b <= 1")
    assert H.subs(a="1/2", b=1)(State([0] * 4)) == 2
    for values in {"a": 0}, {"b": 2}, {"a": 0.5, "b": 0.5}:
        with pytest.raises(InputError):
            H.subs(**values)


@pytest.mark.parametrize(
    "formula, declarations, question, expected",
    [
        ("Total(f**3) - 3*Total(f**2)", {"f": "0 <= f <= 1"}, "concave_in_f", "proved"),
        ("Total(f**3) - 3*Total(f**2)", {"f": "0 <= f <= 1.001"}, "concave_in_f", "refuted"),
        ("Total(f**3)", {"assumptions": "f <= 0"}, "concave_in_f", "proved"),
        ("Total(sqrt(1 - f))", {"f": "f <= 1"}, "concave_in_f", "proved"),
        ("-Total(P**a)", {"a": "0 < a < 1"}, "convex_in_P", "proved"),
        ("Total(P**a)", {"a": "a >= 1"}, "convex_in_P", "proved"),
        ("Total(P**a)", {"a": "0.99 <= a <= 2"}, "convex_in_P", "refuted"),
        ("Expect(f)/2", {"f": "0 <= f <= 1", "P": "real"}, "stays_in_domain", "proved"),
        ("-Expect(f)/2", {"f": "0 <= f <= 1", "P": "real"}, "stays_in_domain", "refuted"),
    ],
)
def test_verdicts_on_ranges(formula, declarations, question, expected):
    H = Hamiltonian(formula, **declarations)
    verdict = getattr(H, question)()
    assert verdict.status == expected
    if expected == "refuted":
        H.subs(**verdict.witness.parameters)(verdict.witness.state)  # raises outside the domain
    else:
        assert any(text in verdict.scope for text in declarations.values())


@pytest.mark.parametrize(
    "formula, assumptions, question, wrong",
    [
        ("Total(f)**2", "Total(f) == 0", "concave_in_f", "refuted"),
        ("Total(f)**3", "Total(f) <= 0", "concave_in_f", "refuted"),
        ("-Total(f**2)", ["Total(f) > 1", "Total(f) < 0"], "concave_in_f", "proved"),
        ("2*Expect(f)", "f**2 >= 1", "stays_in_domain", "proved"),  # f ends at -f, by way of 0
    ],
)
def test_assumptions_cause_no_wrong_verdict(formula, assumptions, question, wrong):
    try:
        status = getattr(Hamiltonian(formula, P="real", assumptions=assumptions), question)().status
    except InputError:
        status = "contradictory"
    assert status != wrong
