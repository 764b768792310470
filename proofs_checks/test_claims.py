"""Every claim, as a test."""

import pytest

from proofs_checks import CLAIMS
from symarc.checks import Claim


@pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim.id)
def test_claim_has_its_recorded_outcome(claim: Claim) -> None:
    claim.verify()
