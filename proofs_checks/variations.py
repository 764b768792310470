"""The symplectic variation (Theorem 5 and Appendix D)."""

import numpy as np

from proofs_checks.notation import EVERY_N, state
from proofs_checks.printed import SYSTEM, H, enclose_printed_field
from symarc import Verdict
from symarc.checks import Evidence, claim, state_claim
from symarc.testing import Case, cases, equal
from symarc.theory import Enclosure

lemma_9 = state_claim(
    "lemma-9",
    "The derivatives of Z are -∫v·exp(-f)dP along v in f, and ∫exp(-f)dv along v in P.",
    state("Derivative(Z, f=v) == -Total(v*exp(-f)*P)"),
    state("Derivative(Z, P=v) == Total(exp(-f)*v)"),
    scope=EVERY_N,
    erratum="scan",
    remark="The proof's log w > 0 stands for log w ≥ 0.",
)
lemma_10 = state_claim(
    "lemma-10",
    "The derivatives of G = -log Z are ⟨v, P_*⟩ in f, and -⟨f_*, v⟩ in P.",
    state("Derivative(G, f=v) == Total(v*P_star)"),
    state("Derivative(G, P=v) == -Total(f_star*v)"),
    scope=EVERY_N,
    erratum="wording",
    remark="The proof divides by a change in Z that may be 0. The chain rule avoids that.",
)


@claim(
    "theorem-5",
    "The symplectic variation (-∂₂H, ∂₁H) is (f_* + f, P_* - P).",
    expect="proved",
    scope=f"{EVERY_N}, with ∂₂H the gradient of (17) as written",
    remark="The formulas are right. On the simplex, ∂₂H is one of many elements that give the "
    "same derivatives: see definition-3.",
    theorems=[state("-Gradient(H, P) == f_star + f"), state("Gradient(H, f) == P_star - P")],
)
def theorem_5(evidence: Evidence) -> Verdict:
    evidence.sample(
        "symarc's field is the printed one", cases(H, defined=False, n=(1, 8)), _check_field
    )
    return evidence.proved()


def _check_field(case: Case) -> None:
    def compute_sides() -> tuple[np.ndarray, np.ndarray]:
        point = Enclosure.of(case.state)
        derived, printed = SYSTEM.field(point), enclose_printed_field(point)
        return np.append(derived.f, derived.P), np.append(printed.f, printed.P)

    equal(compute_sides, "the derived field = the printed one")


section_4_4_normaliser = state_claim(
    "section-4.4-normaliser",
    "The integral in f_* is that of exp(f), as Section 4.4 writes it once.",
    state("f_star == exp(-f)/Expect(exp(f))", witness={"f": ["1"], "P": ["1"]}),
    scope="one point",
    erratum="scan",
    remark="A minus sign is missing in that one place.",
)
