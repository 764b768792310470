"""Flows and the conservation of energy (Theorems 3 and 6)."""

import sympy as sp

from proofs_checks.instances import show_order
from proofs_checks.introduction import CONSERVATION
from proofs_checks.notation import EVERY_N, IN_M, ON_ALL_OF_M, state
from proofs_checks.printed import FIGURE_5, ON_M, H
from proofs_checks.structure import DENSITY_DECREASES
from symarc import Verdict, testing
from symarc.checks import Derivation, Evidence, claim, state_claim
from symarc.theory import ArcHamiltonianSystem


def _bound_growth(proof: Derivation) -> None:
    proof.use(DENSITY_DECREASES)
    proof.show(
        "d1**2 + d2**2 <= (1 + f_star)**2*(1 + f**2 + P**2)",
        by="(1 - f*f_star)**2 + 2*f_star*(1 + f**2) + 4*f_star*P**2",
    )


GLOBAL_FLOW = state("H", IN_M, question="global_flow", quantity="f_star", hint=_bound_growth)


@claim(
    "definition-6",
    "(H, M, d) is an arc Hamiltonian system, and its flow is tangent to the arcs: equation (11).",
    expect="supported",
    scope="the state of Figure 5, under two weights",
)
def definition_6(evidence: Evidence) -> None:
    for weight in [1, 1, 1], [5, 2, "3/2"]:
        system = ArcHamiltonianSystem(ON_M.subs(w=weight))
        residuals = [system.residual(FIGURE_5, sp.Rational(1, 2**k)) for k in (10, 11, 12)]
        show_order(evidence, f"The quotient (11) for w = {weight}", residuals, 1)


theorem_3 = state_claim(
    "theorem-3",
    "Under Assumption 4, H is constant along every flow.",
    CONSERVATION,
    scope=f"certified for the minimum free energy on {EVERY_N}; the theorem covers every H",
    argument="For a differentiable H, the two terms of dH/dt cancel in the same way.",
    erratum="wording",
    remark="The proof uses Lemma 4 and moves one argument at a time, so it needs a product "
    "domain. We know no counterexample to the statement itself.",
)


@claim(
    "theorem-6",
    "The system of the minimum free energy has a unique flow on all of [0, ∞), which conserves H.",
    expect="proved",
    scope=f"{ON_ALL_OF_M}, with the ∂₂H of Theorem 5",
    erratum="error",
    repair="The statement holds, but its proof cites Theorem 4. Use instead that f_* never rises.",
    remark="The statement stands. Its printed proof rests on Theorem 4, which is false. The proof "
    "here uses the theorems of Picard-Lindelöf, Nagumo and Gronwall, whose premises the verifier "
    "checks. (x, z) stands for (f, P).",
    theorems=[GLOBAL_FLOW],
)
def theorem_6(evidence: Evidence) -> Verdict:
    conservation = testing.flow_conservation(H, t=1)
    evidence.holds("H along computed flows to t = 1", conservation)
    return evidence.proved()


theorem_6_corrected = state_claim(
    "theorem-6-corrected",
    "f_* never rises, and where f_* ≤ R, f ≤ df/dt ≤ f + R and -P ≤ dP/dt ≤ (R - 1)P.",
    DENSITY_DECREASES,
    state("f <= Rate(f) <= f + R", "f_star <= R"),
    state("-P <= Rate(P) <= (R - 1)*P", "f_star <= R"),
    scope=EVERY_N,
    remark="This bound on the growth replaces Theorem 4 in the proof of theorem-6.",
)


@claim(
    "theorem-6-conservation",
    "dH/dt = 0 along every flow.",
    expect="proved",
    scope=EVERY_N,
    theorems=[CONSERVATION],
)
def theorem_6_conservation(evidence: Evidence) -> Verdict:
    evidence.holds("dH/dt = 0 on M", testing.conservation(H, n=(1, 8)))
    return evidence.proved()
