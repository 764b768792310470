"""Dual pairs and first variations (Sections 3.1 and 4.1)."""

from proofs_checks.notation import EVERY_N, state
from proofs_checks.printed import FIGURE_5, H
from symarc import Hamiltonian, State, Verdict
from symarc.checks import Derivation, Evidence, Nonnegative, claim, state_claim
from symarc.theory import variations_by_limit


def _bound_pairing(proof: Derivation) -> Nonnegative:
    return (proof.bound("f", "a*w") * proof.bound("P")).total().bound_absolute()


_DUAL_PAIR = (
    state("Total((c*f + g)*P) == c*Total(f*P) + Total(g*P)", P="vector"),
    state("Total(f*(c*P + v)) == c*Total(f*P) + Total(f*v)", P="vector"),
    state("v**2 <= At(Total(f*P), f=v, P=v)", P="vector"),
)
PAIRING_BOUND = state(
    "Abs(Total(f*P)) <= a*Total(w*Abs(P))", "Abs(f) <= a*w", P="vector", hint=_bound_pairing
)

definition_2 = state_claim(
    "definition-2",
    "Functions and signed measures form a dual pair under ⟨f, P⟩ = ∫f dP.",
    *_DUAL_PAIR,
    scope=EVERY_N,
    remark="The pairing separates points, since each v ≠ 0 pairs with itself to a positive number.",
)
definition_7 = state_claim(
    "definition-7",
    "The weighted spaces are in duality, with |⟨f, P⟩| ≤ ‖f‖‖P‖.",
    *_DUAL_PAIR,
    PAIRING_BOUND,
    scope=f"{EVERY_N} and every weight",
)


@claim(
    "definition-3",
    "On M, just one element represents the derivatives of H in P, as a first variation must.",
    expect="refuted",
    scope="the minimum free energy on every finite Θ",
    erratum="error",
    repair="Let the mass of P vary in (8). That selects the constant that Theorem 5 prints.",
    remark="A feasible direction has mass 0, so any constant can be added. Appendix D finds one "
    "element and does not show that it is the only one. The constant changes the path of f, and "
    "neither that of P nor H. We read Theorems 5 and 6 and Proposition 3 with the constant that "
    "Theorem 5 prints.",
    theorems=[state("Derivative(H, P=Q - P) == Total((c - f - f_star)*(Q - P))")],
)
def definition_3(evidence: Evidence) -> Verdict:
    in_f, in_P = variations_by_limit(H, FIGURE_5)
    evidence.confirm(
        "At the state of Figure 5, the limits (8) fix ∂₁H, and fix ∂₂H only up to c·(1, 1, 1).",
        in_f.unique and in_P.gauge == ((1, 1, 1),),
    )
    return evidence.refuted("-f - f_* and 1 - f - f_* both satisfy (10), at every state")


definition_3_corrected = state_claim(
    "definition-3-corrected",
    "If the mass of P may vary too, both first variations are unique, and are those of Theorem 5.",
    *(
        theorem
        for x, variation in [("f", "(P_star - P)"), ("P", "(-f - f_star)")]
        for theorem in [
            state(f"Derivative(H, {x}=v) == Total(v*{variation})", P="positive vector"),
            state(
                f"Total(v*u) - Derivative(H, {x}=v) == Total(v**2)",
                f"u == {variation} + v",
                P="positive vector",
            ),
        ]
    ),
    scope=f"{EVERY_N}, with P > 0",
    remark="Any other element u gives a wrong derivative along its offset v from the variation.",
)


@claim(
    "remark-1",
    "The first variation is defined in the same way on either space of the pair.",
    expect="supported",
    scope="one saddle function on ℝ² × ℝ²",
)
def remark_1(evidence: Evidence) -> None:
    saddle = Hamiltonian("Total(P**4 + f*P - f**2)", P="real")
    in_f, in_P = variations_by_limit(saddle, State([1, 2], [3, -1]))
    evidence.confirm(
        "For Total(P⁴ + fP - f²), the limits (8) give P - 2f in f, and 4P³ + f in P.",
        (in_f.value, in_P.value) == ((1, -5), (109, -2)) and in_f.unique and in_P.unique,
    )
