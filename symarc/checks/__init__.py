"""Claims, the tools that check them, and their runner."""

lazy from symarc.checks.claims import ERRATA, Claim, claim, state_claim
lazy from symarc.checks.derivation import Derivation, Majorant, Nonnegative
lazy from symarc.checks.discovery import claims_of, select
lazy from symarc.checks.evidence import Evidence
lazy from symarc.checks.proof import Proof
lazy from symarc.checks.results import Result
lazy from symarc.checks.runner import run_claims
lazy from symarc.checks.theorems import Notation, Theorem

__all__ = [
    "Claim",
    "Derivation",
    "ERRATA",
    "Evidence",
    "Majorant",
    "Nonnegative",
    "Notation",
    "Proof",
    "Result",
    "Theorem",
    "claim",
    "claims_of",
    "run_claims",
    "select",
    "state_claim",
]
