"""Arc fields of Lipschitz variations (Sections 2.3 and 3.3, Appendices A.2 and B.2)."""

import sympy as sp

from proofs_checks.notation import EVERY_N, format_norm, state
from symarc import Verdict
from symarc.checks import Derivation, Evidence, Nonnegative, claim, state_claim

ANY_FIELD = f"any field that satisfies (13) in the metric (16), on {EVERY_N}"
DEFECT_ARGUMENT = (
    "ΦₛΦₜp - Φₜ₊ₛp = s(∂H(Φₜp) - ∂H(p)), and d(p, Φₜp) = t‖∂H(p)‖. On the ball of half the radius "
    "‖∂H‖ ≤ N, so a short arc stays in the whole ball, and Ω ≤ K₀N."
)


def use_triangle(proof: Derivation, first: tuple[str, str], second: tuple[str, str]) -> Nonnegative:
    """Return the gap of the triangle inequality for two elements (function, measure)."""
    in_f, in_P = (
        (proof.bound(x) + proof.bound(y)).bound_absolute()
        for x, y in zip(first, second, strict=True)
    )
    return in_f * "1/w" + (in_P * "w").total()


TRIANGLE = state(
    f"{format_norm('x + u', 'y + v')} <= {format_norm('x', 'y')} + {format_norm('u', 'v')}",
    hint=lambda proof: use_triangle(proof, ("x", "y"), ("u", "v")),
)
HOMOGENEITY = state(f"{format_norm('c*x', 'c*y')} == Abs(c)*({format_norm('x', 'y')})")


@claim(
    "lemma-1",
    "A map that meets Assumption 11 as printed, ρ(a) ≤ C₁d(x, a) + C₂, is an arc field.",
    expect="refuted",
    scope="M = ℝ",
    erratum="typo",
    theorems=[state("Abs((mu + s/mu) - mu) > s*K", "s > 0", "K*mu < 1")],
    remark="One letter is wrong, so the assumption says only that ρ(a) is finite. With ρ(x), "
    "which the proof uses, the lemma holds: see lemma-1-corrected.",
)
def lemma_1(evidence: Evidence) -> Verdict:
    x, s, t = sp.symbols("x s t", positive=True)
    evidence.note("Let Φₛ(x) = x + s/x, and Φₛ(0) = 0.")
    speed = sp.cancel(((x + t / x) - (x + s / x)) / (t - s))
    evidence.confirm(f"ρ(±x) = {speed} and ρ(0) = 0 are finite.", bool(speed.is_finite))
    evidence.confirm("ρ is unbounded on each ball about 0.", sp.limit(speed, x, 0) == sp.oo)
    return evidence.refuted("Φₛ(x) = x + s/x at a = 0")


lemma_1_corrected = state_claim(
    "lemma-1-corrected",
    "A map whose speed is locally at most C₁·distance + C₂ is an arc field.",
    state("V <= K*R + N", "V <= K*a + N", "a <= R"),
    scope="any metric space, reading ρ(x) for the ρ(a) of Assumption 11",
    argument="With the speed V at the distance a, this bounds the speed on the ball of radius R.",
)
lemma_3 = state_claim(
    "lemma-3",
    "d(p, Φₛp) = s‖∂H(p)‖, and ‖∂H(p)‖ ≤ K₀d(p, p₀) + ‖∂H(p₀)‖ near p₀.",
    state(f"{format_norm('(f + s*u) - f', '(P + s*v) - P')} == s*({format_norm('u', 'v')})"),
    state(
        f"{format_norm('u', 'v')} <= K*a + N",
        f"{format_norm('x', 'y')} <= N",
        f"{format_norm('u - x', 'v - y')} <= K*a",
        hint=lambda proof: (
            proof.use(TRIANGLE, u="u - x", v="v - y")
            + proof.show(f"{format_norm('x', 'y')} <= N")
            + proof.show(f"{format_norm('u - x', 'v - y')} <= K*a")
        ),
    ),
    scope=ANY_FIELD,
    remark="Here ∂H(p) = (u, v), ∂H(p₀) = (x, y) and d(p, p₀) = a.",
)
theorem_2 = state_claim(
    "theorem-2",
    "A locally Lipschitz symplectic variation (Assumption 3) gives Assumptions 1 and 2.",
    TRIANGLE,
    HOMOGENEITY,
    scope=f"certified for the norm (16) on {EVERY_N}; the theorem covers every norm",
    argument="These two laws give Λ ≤ K₀, and Lemma 3 gives Assumption 2. " + DEFECT_ARGUMENT,
    remark="The printed length of time depends on the point. The one here serves the whole ball.",
)
definition_8 = state_claim(
    "definition-8",
    "Linear speed growth, ρ ≤ C₁·distance + C₂ on the whole space, holds for the part -⟨f, P⟩ "
    "of H.",
    state("-Gradient(-Expect(f), P) == f"),
    state("Gradient(-Expect(f), f) == -P"),
    scope=f"that one field, on {EVERY_N}",
    argument="The field is (f, -P), so ρ is the norm of the state.",
    remark="The whole of H lacks it: see definition-8-free-energy.",
)


@claim(
    "definition-8-free-energy",
    "The arc field of the minimum free energy has linear speed growth.",
    expect="refuted",
    scope="two points and w = 1",
    remark="The paper does not assert this, so it is no erratum. It shows that Theorem 7 cannot "
    "replace Theorem 4 in the proof of Theorem 6.",
    theorems=[state("Rate(f) == f + exp(R - f)", "Z == exp(-R)")],
)
def definition_8_free_energy(evidence: Evidence) -> Verdict:
    R = sp.Symbol("R", positive=True)
    evidence.confirm(
        "At f = (0, R) and P = (0, 1), Z = exp(-R), so f₁ moves at the rate exp(R). That state is "
        "within R + constant of any base point, and exp(R)/R is unbounded.",
        sp.limit(sp.exp(R) / R, R, sp.oo) == sp.oo,
    )
    return evidence.refuted("f = (0, R), P = (0, 1), as R grows")
