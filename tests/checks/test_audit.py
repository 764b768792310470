"""The audit is complete, its page is current, and it notices a fault."""

import importlib
import math
import shutil
import sys
from copy import replace
from pathlib import Path

import pytest

import proofs_checks
from proofs_checks import CLAIMS, lipschitz, manual, sampling
from symarc.checks import Claim, select
from symarc.verifier.certificates import verify_certificate
from symarc.verifier.errors import CertificateError

NUMBERED = {
    "definition": range(1, 9),
    "assumption": range(1, 12),
    "theorem": range(1, 9),
    "proposition": range(1, 5),
    "corollary": [1],
    "lemma": range(1, 11),
    "remark": range(1, 6),
    "figure": [2, 4, 5, 6, 7],
    "equation": [1, 2, 3, 12],
}


def test_every_numbered_statement_has_a_claim():
    expected = {f"{kind}-{k}" for kind, numbers in NUMBERED.items() for k in numbers}
    assert expected <= {claim.id for claim in CLAIMS}
    assert all(claim.statement and claim.scope and claim.part for claim in CLAIMS)


def test_every_error_has_a_corrected_statement():
    outcomes = {claim.id: claim.expected for claim in CLAIMS}
    for claim in CLAIMS:
        printed = claim.id.rpartition("-")[2].isdigit() and not claim.id.startswith("equation")
        if claim.erratum == "error" or (printed and claim.expected == "refuted"):
            assert outcomes[f"{claim.id}-corrected"] in ("proved", "supported")


def test_audit_page_is_current():
    page = Path(__file__).parents[2] / "docs" / "audit.md"
    assert page.read_text("utf-8") == manual.render_page(), "run python -m proofs_checks.manual"


@pytest.fixture
def run_modified(tmp_path, monkeypatch):
    """Runs one claim from a copy of the package, in which some text has been replaced."""
    copy = tmp_path / "proofs_checks"
    shutil.copytree(
        Path(proofs_checks.__file__).parent, copy, ignore=shutil.ignore_patterns("*.pyc")
    )
    loaded = {name: module for name, module in sys.modules.items() if name.startswith(copy.name)}
    monkeypatch.syspath_prepend(tmp_path)

    def run(id, module="printed", old="", new=""):
        path = copy / f"{module}.py"
        source = path.read_text("utf-8")
        assert old in source
        path.write_text(source.replace(old, new), "utf-8")
        for name in loaded:
            del sys.modules[name]
        (claim,) = select(importlib.import_module(copy.name).CLAIMS, [id])
        return claim.run()

    yield run
    sys.modules.update(loaded)


@pytest.mark.parametrize(
    ("id", "module", "old", "new"),
    [
        ("theorem-5", "notation", '"exp(-f)/Z"', '"exp(-f)"'),
        ("theorem-5", "printed", "ratio + point.f,", "ratio - point.f,"),
        ("equation-1", "notation", '"Z": "Expect(', '"Z": "Total('),
        ("lemma-5", "notation", '"G": "-log(Z)"', '"G": "log(Z)"'),
        ("lemma-4", "saddle", "Total(1/2 - c)/2", "Total(c - 1/2)/2"),
        ("lemma-4", "saddle", "(0, 1), (2, 3)", "(0, 1), (1, 3)"),
        ("corollary-1", "uniqueness", '"t": "2", "T": "1"', '"t": "1", "T": "2"'),
        ("lemma-6", "notation", "Total(w*P0) + 1", "Total(w*P0) + 1/2"),
        ("lemma-7", "notation", "exp((1 + F)*V0)", "exp(F*V0)"),
        ("lemma-8", "notation", "W0 + W0**2*(V0 + 1)", "(W0 + W0**2*(V0 + 1))/1000"),
        ("assumption-3", "notation", "1 + L0 + W0 + V0*L0", "(1 + L0 + W0 + V0*L0)/1000"),
        ("theorem-1", "blow_up", '"H": "Total(P**4 - f', '"H": "Total(P**4 + f'),
        ("theorem-4", "blow_up", "1/sqrt(1 - 2*t)", "1/sqrt(1 - t)"),
        ("theorem-8", "blow_up", "(1 - t), sp.S.One", "(1 - t), sp.S.Half"),
        ("theorem-6", "notation", "f >= log(w)", "f >= -log(w)"),
        ("section-4.2-example", "examples", '"c": "5", "theta": "5"', '"c": "1", "theta": "1"'),
        ("posterior-density-bound", "shift_free", "exp(2*a0*omega)", "exp(a0*omega)"),
        ("lemma-8-shift-free", "shift_free", "2*R*omega", "R*omega"),
        ("splitting-order", "schemes", "H.splitting, 2", "H.euler, 2"),
    ],
)
def test_planted_fault_is_detected(run_modified, id, module, old, new):
    result = run_modified(id, module, old, new)
    assert not result.ok and not result.error


# The supremum of value/bound over all balls. The paper's bounds are tightest about f = 0 with
# w = 1, at f = (0, 1) and P = (0, 1): there 1/Z = f_* = e, which changes at the rate 2e.
L0 = math.e**2 + 3 * math.e**4
LARGEST_RATIOS = {
    "W₀": 1 / math.e,
    "L₀": 2 * math.e / L0,
    "K₀": (2 * math.e - 1) / (1 + 3 * L0 + math.e**2),
    **dict.fromkeys(["V₀", "V₁", "W₁", "L₁", "K₁", "R", "L₂", "K₂"], 1),
}


@pytest.mark.parametrize("name", LARGEST_RATIOS)
def test_samples_refute_a_constant_just_below_the_true_one(monkeypatch, name):
    compute, factor = sampling.compute_constant, 0.998 * LARGEST_RATIOS[name]
    monkeypatch.setattr(sampling, "compute_constant", lambda *x: factor * compute(*x))
    monkeypatch.setattr(importlib.import_module("symarc.testing.search"), "_MAX_SHRINK_ATTEMPTS", 0)
    Claim("x", "", lambda x: sampling.sample_constants(x, name), "refuted").verify()


PROVED = [claim for claim in CLAIMS if claim.expected == "proved"]


def test_each_proved_claim_has_only_proofs():
    for claim in PROVED:
        assert claim.theorems and all(theorem.witness is None for theorem in claim.theorems)


def test_only_proved_claims_outside_the_exclusions_are_marked_for_coq():
    marked = {claim.id for claim in CLAIMS if claim.is_confirmed_by_coq}
    assert marked ^ {claim.id for claim in PROVED} == set(proofs_checks.COQ_EXCLUSIONS)
    (claim,) = select(CLAIMS, "lemma-9")
    assert claim.run().to_dict()["is_confirmed_by_coq"] is True
    assert not replace(claim, theorems=()).run().is_confirmed_by_coq


def test_each_error_has_a_repair():
    assert all(claim.repair for claim in CLAIMS if claim.erratum == "error")


THEOREMS = {
    theorem: f"{claim.id}-{index}"
    for claim in CLAIMS
    for index, theorem in enumerate(claim.theorems, 1)
    if theorem.witness is None
    and (theorem.statement.question != "relation" or {"<", ">"} & set(theorem.formula))
}


def reverse_statement(statement):
    if statement.question == "relation":
        return replace(statement, formula=statement.formula.translate(str.maketrans("<>", "><")))
    # The flow of -H runs backwards, and blows up. The term in f makes a constant H not concave.
    return replace(statement, formula=f"Total(f**2) - {statement.formula}")


@pytest.mark.parametrize("theorem", THEOREMS, ids=THEOREMS.get)
def test_reversed_inequality_is_not_proved(theorem):
    statement = reverse_statement(theorem.statement)
    with pytest.raises(CertificateError):
        verify_certificate(theorem.certificate | {"statement": statement.to_json()})
    with pytest.raises(CertificateError):
        replace(theorem, statement=statement).certificate  # noqa: B018


@pytest.mark.parametrize(
    ("theorem", "assumption"),
    [
        (lipschitz.LEMMA_6, "a0 + gamma0 <= 1"),
        (lipschitz.LEMMA_7, "Abs(f0) <= F*w"),
        (lipschitz.LEMMA_8, "Abs(f - g) <= a*w"),
        (lipschitz.DENSITY_CHANGE, "f >= log(w)"),
        (lipschitz.FIELD_CHANGE, "a0 + gamma0 <= 1"),
    ],
)
def test_a_cited_lemma_needs_its_assumptions(theorem, assumption):
    remaining = tuple(x for x in theorem.statement.assumptions if x != assumption)
    assert len(remaining) < len(theorem.statement.assumptions)
    statement = theorem.certificate["statement"] | {"assumptions": list(remaining)}
    with pytest.raises(CertificateError, match="not established"):
        verify_certificate(theorem.certificate | {"statement": statement})
