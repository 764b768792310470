"""A status comes from the check, and never from the recorded outcome."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import sympy as sp
from flint import arb

from symarc import Hamiltonian, InputError, Verdict, prove_statement, testing
from symarc.checks import Claim, Notation, claims_of, run_claims, select, state_claim
from symarc.verifier.certificates import verify_certificate

x = sp.Symbol("x")
VARIANCE = Notation().state("Var(f) >= 0")
COUNTEREXAMPLE = Notation().state("f >= 0", witness={"f": ["-1"], "P": ["1"]})


def make_sampled_check(formula):
    return lambda e: e.holds("saddle", testing.saddle(Hamiltonian(formula), n=2))


def make_check(step, verdict):
    return lambda e: (step(e), getattr(e, verdict)(*["here"] * (verdict == "refuted")))[1]


@pytest.mark.parametrize(
    ("check", "status"),
    [
        (make_check(lambda e: e.identity("", (x + 1) ** 2, x**2 + 2 * x + 1), "proved"), "proved"),
        (make_check(lambda e: e.identity("", (x + 1) ** 2, x**2 + 1), "proved"), "undecided"),
        (make_check(lambda e: e.confirm("", x > 0), "proved"), "undecided"),
        (
            make_check(lambda e: e.in_balls("", lambda: arb(3).log().exp() >= 3), "proved"),
            "undecided",
        ),
        (
            make_check(lambda e: e.in_balls("", lambda: 1 + arb(10) ** -99 > 1), "refuted"),
            "refuted",
        ),
        (make_check(lambda e: e.observe("", True), "refuted"), "undecided"),
        (make_check(make_sampled_check("-Expect(f**2)"), "proved"), "undecided"),
        (make_sampled_check("-Expect(f**2)"), "supported"),
        (make_sampled_check("Expect(f**2)"), "refuted"),
        (lambda e: e.decided(Verdict("refuted", witness=1)), "refuted"),
        (
            lambda e: e.uses(Claim("other", "", lambda e: e.observe("", True), "proved")),
            "undecided",
        ),
        (lambda e: e.note("only words"), "undecided"),
        (make_check(lambda e: e.confirm("", True), "proved"), "supported"),
        (make_check(lambda e: e.identity("", sp.integrate(2 * x), x**2), "proved"), "supported"),
        (
            make_check(lambda e: e.identity("", sp.gamma(x + 1), x * sp.gamma(x)), "proved"),
            "supported",
        ),
        (make_check(lambda e: e.identity("", (x**2 - 1) / (x - 1), x + 1), "proved"), "proved"),
        (make_check(lambda e: e.certify(VARIANCE), "proved"), "proved"),
        (make_check(lambda e: [e.certify(VARIANCE), e.confirm("", True)], "proved"), "supported"),
        (make_check(lambda e: [e.certify(VARIANCE), e.argue("so")], "proved"), "supported"),
        (lambda e: [e.certify(VARIANCE), e.argue("so"), Verdict("proved")][-1], "supported"),
        (make_check(lambda e: e.certify(COUNTEREXAMPLE), "proved"), "supported"),
        (make_check(lambda e: e.uses(state_claim("b", "", VARIANCE)), "proved"), "proved"),
        (make_check(lambda e: e.decided(Verdict("proved")), "proved"), "undecided"),
        (make_check(lambda e: e.decided(prove_statement("f**2 >= 0")), "proved"), "proved"),
        (lambda e: Hamiltonian("-a*Expect(f**2)", a=2).saddle(), "proved"),
        (lambda e: prove_statement("f >= 0"), "refuted"),
        (lambda e: Verdict("proved"), "undecided"),
        (lambda e: Verdict("proved", certificate={"format": "symarc-certificate"}), "undecided"),
    ],
)
def test_status_follows_from_the_recorded_steps(check, status):
    result = Claim("a", "", check, "proved").run(examples=20)
    assert (result.status, result.ok, result.error) == (status, status == "proved", "")
    assert len(result.formal) == len(result.certificates)
    if status == "proved":
        assert {verify_certificate(x).status for x in result.certificates} == {"proved"}
        assert [x.to_json() for x in result.formal] == [x["statement"] for x in result.certificates]


@pytest.mark.parametrize(
    "check",
    [
        lambda e: 1 / 0,
        lambda e: True,
        lambda e: e.confirm("", "no"),
        lambda e: e.in_balls("", lambda: (arb(3), arb(2))),
        lambda e: e.decided(True),
    ],
)
def test_raising_check_fails_even_if_recorded_as_undecided(check):
    claim = Claim("a", "", check, "undecided")
    assert claim.run().error and not claim.run().ok
    with pytest.raises(AssertionError, match="Error"):
        claim.verify()


def test_wrong_step_of_a_hint_is_named():
    theorem = Notation().state("f**2 >= -1", hint=lambda x: x.show("f**2 >= 1", by="f**2") + "2")
    result = state_claim("a", "", theorem).run()
    assert result.status == "undecided" and "the step f**2 >= 1 fails" in result.evidence


def test_sampled_witness_is_python_source():
    witness = Claim("a", "", make_sampled_check("Expect(f**2)"), "refuted").run().witness
    assert "H = Hamiltonian(" in witness and "state = State(" in witness


def test_an_executor_gives_the_same_results_in_the_same_order():
    claims = select(claims_of("proofs_checks"), ["LEMMA-[67]", "equation-1"])
    with ThreadPoolExecutor(2) as pool:
        spread = run_claims(pickle.loads(pickle.dumps(claims)), 3, 10, pool)
    alone = run_claims(claims, 3, 10)
    assert [r.id for r in spread] == ["equation-1", "lemma-6", "lemma-7"]
    assert [(r.status, r.steps) for r in spread] == [(r.status, r.steps) for r in alone]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Claim("two words", "", print, "proved"), "cannot be an id"),
        (lambda: Claim("a", "", print, "true"), "use one of"),
        (lambda: run_claims([], examples=0), "examples"),
        (lambda: run_claims([], seed=-1), "seed"),
        (lambda: run_claims([], executor=4), "submit"),
        (lambda: select(claims_of("proofs_checks"), ["theorem4"]), "theorem-4"),
        (lambda: run_claims(["lemma-6"]), "not a Claim"),
        (lambda: claims_of(3), "not a module"),
        (lambda: claims_of("json"), "no claims"),
        (lambda: claims_of("absent.py"), "no file"),
    ],
)
def test_invalid_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
