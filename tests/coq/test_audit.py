"""Coq confirms each claim that the audit marks. The paper's main claims run by default, and all of
them with SYMARC_ALL_CASES=1."""

import os
import re

import pytest

from proofs_checks import CLAIMS, COQ_EXCLUSIONS
from symarc import InputError
from symarc.coq.export import export_proof

MARKED = {claim.id: claim for claim in CLAIMS if claim.is_confirmed_by_coq}
MAIN = [
    "theorem-5",
    "proposition-2",
    "proposition-3",
    "lemma-4-free-energy",
    "lemma-6",
    "lemma-7",
    "lemma-8",
]


@pytest.mark.coq
@pytest.mark.parametrize("claim_id", MARKED if os.environ.get("SYMARC_ALL_CASES") else MAIN)
def test_coq_confirms_marked_claim(claim_id, confirm):
    certificates = MARKED[claim_id].proof_certificates
    assert certificates
    for certificate in certificates:
        confirm(export_proof(certificate))


def test_main_claims_are_marked():
    assert MARKED.keys() >= {*MAIN}


@pytest.mark.parametrize("claim", [x for x in CLAIMS if x.id in COQ_EXCLUSIONS], ids=lambda x: x.id)
def test_unmarked_claim_is_refused_for_its_stated_reason(claim):
    with pytest.raises(InputError, match=re.escape(COQ_EXCLUSIONS[claim.id])):
        for certificate in claim.proof_certificates:
            export_proof(certificate)
