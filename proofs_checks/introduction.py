"""The posterior and the Gibbs principle (Section 1, Remarks 4 and 5)."""

from proofs_checks.notation import EVERY_N, state
from symarc.checks import state_claim

_FULL_SUPPORT = f"{EVERY_N}, with P > 0"

equation_1 = state_claim(
    "equation-1",
    "The posterior P_* = f_*·P is a probability, and does not change when f gains a constant.",
    state("P_star >= 0"),
    state("Total(P_star) == 1"),
    state("At(P_star, f=f + c) == P_star"),
    scope=EVERY_N,
)
equation_2 = state_claim(
    "equation-2",
    "The Gibbs principle: P_* alone minimises F(Q) = ∫f dQ + KL(Q‖P), and the minimum is -log Z.",
    state("Total(f*P_star) + KL(P_star, P) == -log(Z)", P="probability"),
    state(
        "Total(f*Q) + KL(Q, P) >= -log(Z) + Total((sqrt(Q) - sqrt(P_star))**2)",
        P="probability",
        hint=lambda proof: proof.apply(
            "x*log(x/y) >= 2*x - 2*sqrt(x)*sqrt(y)", "x > 0", "y > 0", x="Q", y="P_star"
        ).total(),
    ),
    scope=_FULL_SUPPORT,
    remark="The sum of squares is 0 only at Q = P_*.",
)
equation_3 = state_claim(
    "equation-3",
    "P_* - P is the variation of H in f, and H is the least free energy of the centred f.",
    state("Derivative(H, f=v) == Total(v*(P_star - P))"),
    state("H == Total((f - Expect(f))*P_star) + KL(P_star, P)", P="probability"),
    state("H <= Total((f - Expect(f))*Q) + KL(Q, P)", P="probability"),
    scope=_FULL_SUPPORT,
)
remark_4 = state_claim(
    "remark-4",
    "The P part of the arc is the mixture (1 - s)P + sP_* from the prior to the posterior.",
    state("P + s*d1 == (1 - s)*P + s*P_star"),
    scope=EVERY_N,
    remark="f moves as well, so this differs from applying Bayes' rule to one f repeatedly.",
)
CONSERVATION = state("Rate(H) == 0")
remark_5 = state_claim(
    "remark-5",
    "The least free energy of the centred f, H, is conserved. That of f itself, -log Z, is not.",
    CONSERVATION,
    state("Rate(-log(Z)) >= 1", "f >= 0"),
    scope=f"{EVERY_N}, with f ≥ 0",
)
