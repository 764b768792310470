"""Definitions, derivatives in a statement, and the premises of global_flow."""

import pytest

from symarc.checks import Notation, state_claim
from symarc.verifier.certificates import verify_certificate
from symarc.verifier.errors import CertificateError
from symarc.verifier.statements import Statement

DECLARATIONS = {"f": "vector", "P": "vector", "c": "real"}


def verify_evident(formula, **fields):
    statement = {"question": "relation", "formula": formula, "declarations": DECLARATIONS} | fields
    example = {"counts": [1], "values": {"f": ["1"], "P": ["1"], "c": "1"}}
    proof = {"example": example, "steps": [{} for _ in Statement(statement).obligations]}
    certificate = {"format": "symarc-certificate", "version": 1, "statement": statement}
    return verify_certificate(certificate | {"proof": proof}).status


@pytest.mark.parametrize(
    "formula",
    [
        "At(f - P, f=P, P=f) == P - f",
        "At(Expect(f), P=f) == Total(f**2)",
        "Derivative(Total(f**3), f=P) == 3*Total(f**2*P)",
        "Derivative(Gradient(Total(f**3), f), f=c) == 6*c*f",
        "Rate(f) == -2*P*f",
        "Rate(P) == P**2",
    ],
)
def test_operator_has_its_documented_value(formula):
    assert verify_evident(formula, definitions={"H": "Total(f*P**2)"}) == "proved"


@pytest.mark.parametrize(
    ("formula", "definitions", "message"),
    [
        ("Derivative(log(f), c=1) == 0", {}, "not established"),
        ("Derivative(Abs(f), f=0) == 0", {}, "not established"),
        ("Gradient(Total(log(f)), P) == 0", {}, "not established"),
        ("Derivative(Total(c), c=f) == Total(f)", {}, "cannot take a pointwise"),
        ("Gradient(f, f) == 1", {}, "no such gradient"),
        ("Gradient(c, c) == 1", {}, "no such gradient"),
        ("At(g, g=1) == f", {"g": "f"}, "not a distinct symbol"),
        ("At(f, f=1, f=2) == 2", {}, "not a distinct symbol"),
        ("f == 0", {"f": "0"}, "not a fresh name"),
        ("\uff46 == f", {"\uff46": "f + 1"}, "not a fresh name"),  # Python reads it as f
        ("Rate(f) == 0", {}, "definition of H"),
    ],
)
def test_invalid_notation_is_rejected(formula, definitions, message):
    with pytest.raises(CertificateError, match=message):
        verify_evident(formula, definitions=definitions)


def test_global_flow_is_proved_for_a_linear_field():
    theorem = Notation().state("-Expect(f)", question="global_flow", quantity="0", P="vector")
    assert verify_certificate(theorem.certificate).status == "proved"


@pytest.mark.parametrize(
    ("formula", "quantity"),
    [
        ("-Expect(f**2)", "0"),  # df/dt = f**2 blows up, and exceeds the bound on the growth
        ("-Total(P*f**3)", "4*f**2 + 4*P**2"),  # this bounds the growth, but increases
    ],
)
def test_global_flow_is_not_proved_for_a_blow_up(formula, quantity):
    theorem = Notation().state(formula, question="global_flow", quantity=quantity, P="vector")
    assert state_claim("blow-up", "", theorem).run().status == "undecided"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"assumptions": ["P > 0"]}, "weak linear"),
        ({"assumptions": ["f**2 >= 1"]}, "weak linear"),
        ({"assumptions": ["f >= P"]}, "weak linear"),
        ({"where": ["f >= 0"]}, "no where"),
        ({"declarations": DECLARATIONS | {"c": "time"}}, "no time"),
        ({"formula": "Total(P*(f**2)**(2/3))"}, "may not be smooth"),
        ({"quantity": "Abs(f)"}, "may not be smooth"),
    ],
)
def test_global_flow_checks_its_premises(fields, message):
    with pytest.raises(CertificateError, match=message):
        verify_evident(**{"formula": "0", "question": "global_flow", "quantity": "0"} | fields)
