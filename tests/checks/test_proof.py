"""The proof rules accept nothing false."""

import pytest
import sympy as sp

from symarc import Expect, P, Total, f
from symarc.checks import Evidence, Proof
from symarc.checks.evidence import Unconfirmed
from symarc.verifier.certificates import verify_certificate

c, Q = sp.symbols("c Q")
Z = Expect(sp.exp(-f))


@pytest.mark.parametrize(
    "expr",
    [
        Total(f**2) - Total(f) ** 2,
        Total(f * P) - Total(f) * Total(P),
        Total(c) - c,
        Total(Q * f) - Q * Total(f),
        Total(P**2) - 1,
        Total(Q) - 1,
        Total(P * sp.log(sp.exp(f) + 1)) - Expect(f),
        sp.log(f * c) - sp.log(f) - sp.log(c),
        sp.log(Z) + Expect(f),
        sp.sqrt(f**2) - f,
        Total(P / (1 + f)) - 1 / (1 + Expect(f)),
    ],
)
def test_false_identities_are_not_accepted(expr):
    with pytest.raises(Unconfirmed):
        Proof(Evidence(), scalars=[c]).equal("", expr, 0)


@pytest.mark.parametrize(
    "expr", [f, P - 1, Total(f**3), sp.log(P + sp.S.Half), -(f**2), c * P, 1 / P]
)
def test_known_rejects_signs_that_are_not_evident(expr):
    with pytest.raises(Unconfirmed):
        Proof(Evidence()).known(expr)


@pytest.mark.parametrize("expr", [P, Total(P * Q), Expect(P - P**2), Expect(f**2), Expect(Q)])
def test_masses_may_be_zero(expr):
    with pytest.raises(Unconfirmed):
        Proof(Evidence(), probabilities=[P, Q]).positive("", expr)


@pytest.mark.parametrize(
    "step",
    [
        lambda proof: proof.at_most("", Expect(f**2), Expect(f) ** 2, Expect((f - Expect(f)) ** 2)),
        lambda proof: proof.at_most("", 0, 1, by=2),
        lambda proof: proof.at_most("", 0, 1 + f - sp.exp(f), by=-1 * proof.tangent(f)),
        lambda proof: proof.equal("", sp.log(f), sp.log(f)),
        lambda proof: proof.equal("", sp.Float(0.1) * 10, 1),
        lambda proof: proof.known((sp.I * f + 1) ** 2),
        lambda proof: proof.convex("", lambda x: sp.exp(x) - 1, f, sp.exp),
        lambda proof: proof.convex("", lambda x: sp.exp(x) - 2 - x, f, sp.exp),
        lambda proof: proof.convex("", lambda x: x**3, f, lambda x: 6 * x),
        lambda proof: proof.positive("", P),
        # For a number x this h is 0. With f in its place, it is minus a variance.
        lambda proof: proof.convex("", lambda x: Expect(x * Expect(f) - x * f), f, lambda x: 0),
        lambda proof: proof.within("", 2 * f, 1, by=proof.assume_within("", f, 1)),
        lambda proof: proof.between("", f, 1, proof.assume("", f, 1), proof.assume("", f, 1)),
        lambda proof: proof.at_most("", 1, 0, by=Proof(Evidence()).assume("", 1, 0)),
    ],
)
def test_wrong_steps_are_refused(step):
    with pytest.raises(Unconfirmed):
        step(Proof(Evidence()))


def test_the_bound_of_a_difference_is_the_sum_of_the_bounds():
    proof = Proof(Evidence())
    gap = proof.assume_within("", f, 2) - proof.assume_within("", Q, 3)
    proof.within("", (f - Q) ** 2, 25, by=gap * gap)
    proof.within("", 2 * (f - Q) + P, 11 + P, by=2 * gap + P, spare=1)
    proof.at_most("", Q - f, 5, by=gap.below)
    with pytest.raises(Unconfirmed):
        proof.within("", f - Q, 4, by=gap)


@pytest.mark.parametrize("name", ["x", "x_", "lambda", "E", "exp", "f", "a b", "ℓ"])
def test_each_step_has_a_certificate_whatever_its_symbols_are_named(name):
    proof, x = Proof(evidence := Evidence()), sp.Symbol(name, real=True)
    tangent = proof.tangent(f)
    hypothesis = proof.assume("", x, f)
    proof.at_most("", 1 + x, sp.exp(f), by=tangent + hypothesis)
    proof.convex("", lambda y: y**4, x, lambda y: 12 * y**2)
    proof.positive("", Z)
    proof.equal("", Expect(x + 1), Expect(x) + 1)
    assert [verify_certificate(x).status for x in evidence.certificates] == ["proved"] * 4


def test_contradictory_hypotheses_prove_nothing():
    proof = Proof(Evidence())
    gap = proof.assume("", f, 0) + proof.assume("", 1, f)
    with pytest.raises(Unconfirmed, match="no state"):
        proof.at_most("", 1, 0, by=gap)
