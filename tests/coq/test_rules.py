"""Coq accepts the export of each rule and each law, and rejects a false statement."""

import re
from functools import cache

import pytest

from symarc import Hamiltonian, prove_statement
from symarc.coq.export import export_proof
from symarc.coq.library import format_library, load_declarations
from symarc.verifier.rules import RULES

KERNEL = "Total(f*(q - P)) + Total((P - q)*Apply(K, P - q))"
GAUSSIAN = [[f"exp(-{(a - b) ** 2}/2)" for a in range(3)] for b in range(3)]
RELATIONS = {
    "gibbs": ("KL(P, q) >= 0", {"q": "probability"}),
    "powers": ("Expect(f)**p <= Expect(f**p)", {"f": "positive", "p": "p >= 1"}),
    "support": (
        "Expect(f*log(f)) <= log(Expect(f**2))",
        {"f": "positive", "assumptions": "Expect(f) == 1"},
    ),
    "summand": ("log(Total(exp(f))) >= f", {}),
    "absolute": ("Expect(Abs(f - Expect(f))) <= sqrt(Var(f))", {}),
    "limit": ("atan(f) >= pi/2 - 1/f", {"f": "positive"}),
    "erf": ("1 - erf(f) <= exp(-f**2)/(f*sqrt(pi))", {"f": "positive"}),
    "angles": ("sin(f)**2 + cos(f + pi/2)**2 <= 2", {}),
    "constants": ("exp(pi) > pi**E", {}),
    "components": ("Total(P**2) >= 1/2", {"n": 2}),
    "given_vector": ("Total(P*w)**2 <= 14*Total(P**2)", {"w": [1, 2, 3]}),
    "transpose": (
        "2*Total(f*Apply(K, P)) <= Total(f*Apply(K, f) + P*Apply(K, P))",
        {"K": "psd matrix"},
    ),
    "reserved_names": (
        "exp(fun*λ) > -Total(at**2)*i",
        {"fun": "real", "λ": "real", "at": "vector", "i": "positive"},
    ),
}
QUESTIONS = {
    "composition": ("-log(Expect(exp(Expect(f) - f)))", {}, "concave_in_f"),
    "entropy": ("Expect(f) + KL(P, q)", {"q": "probability"}, "convex_in_P"),
    "zero_set": ("-sqrt(Total(f**2))", {}, "concave_in_f"),
    "literal_exponent": ("-Expect(f**(a + 1))", {"a": 1}, "concave_in_f"),
    "gaussian_kernel": (KERNEL, {"q": "probability", "K": GAUSSIAN}, "convex_in_P"),
    "singular_kernel": (KERNEL, {"q": "probability", "K": [[0, -1], [-1, 0]]}, "convex_in_P"),
    "constant_gradient": (
        "Total(f) - Total(P)",
        {"f": "positive", "P": "positive"},
        "stays_in_domain",
    ),
    "partial_step": (
        "Total(f*P)/2",
        {"P": "real", "assumptions": "Total(f**2) <= 1"},
        "stays_in_domain",
    ),
}


def write_certificate(question, formula, step):
    statement = {
        "question": question,
        "formula": formula,
        "declarations": {"f": "real", "P": "real"},
    }
    proof = {"example": {"counts": [1], "values": {"f": ["1"], "P": ["1"]}}, "steps": [step]}
    return {"format": "symarc-certificate", "version": 1, "statement": statement, "proof": proof}


def compose(function, argument, monotonicity, *subproofs):
    arguments = {"function": function, "argument": argument, "monotonicity": monotonicity}
    return {"rule": "composition", "variable": "x", **arguments, "subproofs": [*subproofs]}


DERIVATIVE = {"rule": "derivative", "direction": "v"}
PIECES = {
    "rule": "piecewise",
    "point": "0",
    "left": "-x",
    "right": "x**2",
    "subproofs": [{}, DERIVATIVE],
}
ABSURD = {"rule": "contradiction", "subproofs": [{}]}
DECAYING = ["exp(-u)", "1/sqrt(u)", "u**(-1/3)", "1/(u + u**2)", "1/Abs(-1 - u)", "1/log(2 + u)"]
DECAYING += ["atan(-u) + pi/2", "1 + erf(-u)", "-1/(-2*u)", "1/(u*exp(u))"]
WRITTEN = {
    "piecewise": write_certificate(
        "concave_in_f",
        "-Max(Total(f), 0)**2 + Min(Total(f), 0)",
        compose("Max(x, 0)**2 - Min(x, 0)", "Total(f)", 0, PIECES),
    ),
    "monotone_composition": write_certificate(
        "concave_in_f",
        "-exp(Total(Abs(f)))",
        compose("exp(x)", "Total(Abs(f))", 1, DERIVATIVE, DERIVATIVE),
    ),
    "limits": write_certificate(
        "relation",
        f"{' + '.join(DECAYING)} >= 0".replace("u", "exp(f)"),
        {
            "rule": "limit",
            "variable": "u",
            "conditions": ["u > 0"],
            "function": " + ".join(DECAYING),
            "start": "exp(f)",
        },
    ),
    "extrema": write_certificate("concave_in_f", "Total(Min(f, 1) - Max(Abs(f), 2*f))", {}),
    "contradiction": write_certificate(
        "relation",
        "Total(exp(f)) > 0",
        {"rule": "cases", "term": "Total(1)", "subproofs": [{}, ABSURD]},
    ),
}
NAMES = [*RELATIONS, *QUESTIONS, *WRITTEN, "rate"]


@cache
def get_certificate(name):
    if name in RELATIONS:
        return prove_statement(RELATIONS[name][0], seconds=60, **RELATIONS[name][1]).certificate
    if name in QUESTIONS:
        formula, declarations, question = QUESTIONS[name]
        return getattr(Hamiltonian(formula, **declarations), question)(seconds=60).certificate
    return WRITTEN.get(name) or Hamiltonian("Expect(f)").prove_conserved("f*exp(t)").certificate


def list_rules(step):
    yield step.get("rule", "evident")
    for inner in step.get("lemmas", []) + step.get("subproofs", []):
        yield from list_rules(inner)


def test_cases_use_every_rule():
    steps = [step for name in NAMES for step in get_certificate(name)["proof"]["steps"]]
    assert {rule for step in steps for rule in list_rules(step)} == RULES.keys()


@pytest.mark.parametrize("name", NAMES)
def test_export_assumes_nothing(name):
    text = export_proof(get_certificate(name))
    assert not re.search(r"Axiom|Parameter|Admit|admit|Hypothes|Variable|Conjecture|Context", text)


@pytest.mark.coq
@pytest.mark.parametrize("name", NAMES)
def test_coq_accepts_export(name, confirm):
    confirm(export_proof(get_certificate(name)))


@pytest.mark.coq
def test_coq_accepts_whole_library(confirm):
    confirm(format_library(" ".join(load_declarations())))


@pytest.mark.coq
@pytest.mark.parametrize("name", ["gibbs", "erf", "constants"])
def test_axioms_are_those_of_the_standard_library(name, confirm):
    text = export_proof(get_certificate(name))
    output = confirm(text + "Print Assumptions claim.")
    axioms = re.findall(r"^(?!Axioms:)([\w.']+)", output, re.MULTILINE)
    locations = confirm(text + "".join(f"Locate {axiom}.\n" for axiom in axioms))
    modules = re.findall(r"^Constant\s+(\w+)\.", locations, re.MULTILINE)
    assert len(modules) >= len(axioms) > 0
    assert set(modules) == {"Coq"}


@pytest.mark.coq
@pytest.mark.parametrize(
    ("name", "true", "false"),
    [
        ("gibbs", "KL n P q >= 0", "KL n P q > 0"),
        ("gibbs", "Total n q = 1", "Total n q = 2"),
        ("gibbs", "weighted_ln_defined (P i) (P i / q i)", "0 < P i / q i"),
        ("components", "n = 2%nat", "n = 3%nat"),
        ("zero_set", ">= (1 - t) * H", "<= (1 - t) * H"),
        ("partial_step", "f i - gradient_P i", "f i + gradient_P i"),
    ],
)
def test_coq_rejects_false_statement(name, true, false, run_coq):
    start, theorem = export_proof(get_certificate(name)).split("Theorem claim")
    assert true in theorem
    result = run_coq(f"{start}Theorem claim{theorem.replace(true, false)}")
    assert result.returncode != 0
    assert "expected to have type" in " ".join(result.stderr.split())
