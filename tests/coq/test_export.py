"""The theorem that an export states, and what is refused. These tests need no Coq."""

import pytest

from symarc import Hamiltonian, InputError, prove_statement


def get_statement(verdict):
    text = verdict.to_coq()
    return " ".join(text[text.index("Theorem claim") : text.rindex("Proof.")].split())


@pytest.mark.parametrize(
    ("statement", "options", "expected"),
    [
        ("Var(f) <= 1/4", {"f": "0 <= f <= 1"}, "Var n P f <= 1 / 4."),
        ("Var(f) <= 1/4", {"f": "0 <= f <= 1"}, "(forall i, (i < n)%nat -> f i <= 1) ->"),
        ("Expect(exp(f)) >= 1", {"assumptions": "Expect(f) == 0"}, "Expect n P f = 0 ->"),
        ("KL(q, P) >= 0", {"q": "probability"}, "(forall i, (i < n)%nat -> P i > 0) ->"),
        ("sqrt(Var(f)) >= 0", {}, "defined. *) 0 <= Var n P f /\\"),
        ("1/f > 0", {"f": "positive"}, "(forall i, (i < n)%nat -> f i <> 0) /\\"),
        ("Expect(w) <= 3", {"w": [1, 2, 3]}, "n = 3%nat -> w = vector [1; 2; 3] ->"),
        ("Apply(K, P) > 0", {"K": "positive matrix"}, "entries n K (fun x => 0 < x) ->"),
        ("exp(R*i) > 0", {"R": "real", "i": "real"}, "exp (R' * i') > 0."),
    ],
)
def test_theorem_states_the_relation_as_typed(statement, options, expected):
    assert expected in get_statement(prove_statement(statement, **options))


def test_curvature_is_the_chord_inequality():
    expected = "H n (fun i : nat => (1 - t) * P i + t * P' i) <= (1 - t) * H n P + t * H n P'"
    assert expected in get_statement(Hamiltonian("Total(P**2)").convex_in_P())


def test_step_is_stated_with_the_true_gradient():
    statement = get_statement(Hamiltonian("-Total(f*P)", f="positive", P="real").stays_in_domain())
    assert "is_gradient n (fun P' => H n P' f) P gradient_P" in statement
    assert "f i - gradient_P i > 0" in statement


def test_export_is_reproducible():
    first, second = (prove_statement("Var(f) >= 0").to_coq() for _ in range(2))
    assert first == second


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda: prove_statement("loggamma(f)**2 >= 0", f="positive"), "have no loggamma"),
        (lambda: prove_statement("EulerGamma > 0"), "have no EulerGamma"),
        (lambda: prove_statement("f > 0"), "is refuted"),
        (lambda: Hamiltonian("-Total(f**q)", q=[2, 4]).concave_in_f(), "vector as an exponent"),
    ],
)
def test_refusal_names_its_cause(ask, cause):
    with pytest.raises(InputError, match=cause):
        ask().to_coq()


def test_altered_certificate_is_not_exported():
    verdict = prove_statement("Total(f**2) >= 0")
    verdict.certificate["statement"]["formula"] = "Total(f**2) > 0"
    with pytest.raises(InputError, match="not established"):
        verdict.to_coq()
