"""Beyond the paper: the structure of the flow."""

from proofs_checks.introduction import CONSERVATION
from proofs_checks.notation import EVERY_N, state
from symarc.checks import Derivation, Nonnegative, state_claim


def _bound_density_rate(proof: Derivation) -> Nonnegative:
    divergence = proof.show("kappa >= 0", (proof.tangent("-log(f_star)") * "P_star").total())
    return (proof.tangent("log(f_star)") + divergence) * "f_star"


def _bound_divergence_rate(proof: Derivation) -> Nonnegative:
    return (proof.apply("exp(x) + exp(-x) >= 2 + x**2", x="log(f_star)") * "P_star").total()


DENSITY_DECREASES = state("Rate(f_star) <= 0", hint=_bound_density_rate)

energy_is_a_divergence = state_claim(
    "energy-is-a-divergence",
    "H = -KL(P‖P_*) ≤ 0, so the flow keeps that divergence constant.",
    state("H == Expect(log(f_star)) <= 0"),
    CONSERVATION,
    scope=EVERY_N,
)
posterior_density_decreases = state_claim(
    "posterior-density-decreases",
    "f_* never rises at any θ: with g = log f_* and κ = KL(P_*‖P), dg/dt = 1 + g - exp(g) - κ.",
    DENSITY_DECREASES,
    state("Rate(log(f_star)) == 1 + log(f_star) - f_star - kappa"),
    scope=EVERY_N,
)
divergence_decays = state_claim(
    "divergence-decays",
    "κ = KL(P_*‖P) obeys dκ/dt ≤ -κ².",
    state("Rate(kappa) <= -kappa**2", hint=_bound_divergence_rate),
    scope=EVERY_N,
    remark="Integrated, that is κₜ ≤ κ₀/(1 + κ₀t), so the prior and the posterior merge.",
)
replicator_form = state_claim(
    "replicator-form",
    "The posterior obeys the replicator equation with fitness -f, and dP/dt = P_* - P.",
    state("Rate(P_star) == -(f - Total(f*P_star))*P_star"),
    state("Rate(P) == P_star - P"),
    scope=EVERY_N,
    remark="So P is a moving average of past posteriors.",
)
order_and_ties = state_claim(
    "order-and-ties",
    "The flow keeps the order of the values of f, and tied points keep the ratio of their masses.",
    state("Rate(f) == f + exp(-f)/Z"),
    state("Rate(P) == (exp(-f)/Z - 1)*P"),
    scope=EVERY_N,
    argument="Every value of f obeys the same scalar equation, whose solutions cannot cross.",
    remark="Points with one value of f therefore move as one, and may be merged.",
)
shift_and_mass = state_claim(
    "shift-and-mass",
    "Adding c to f adds c to df/dt and does not change dP/dt. A mass μ obeys dμ/dt = 1 - μ.",
    state("At(Rate(f), f=f + c) == Rate(f) + c", P="positive vector"),
    state("At(Rate(P), f=f + c) == Rate(P)", P="positive vector"),
    state("Rate(Total(P)) == 1 - Total(P)", P="positive vector"),
    scope=f"{EVERY_N}, with P > 0 of any mass",
    remark="So adding c to f₀ adds c·exp(t) to fₜ, and does not change Pₜ.",
)
_CONSTANT_F = "(c + 1)*exp(t) - 1"
closed_forms = state_claim(
    "closed-forms",
    "For a constant f₀, Pₜ = P₀ and fₜ = (f₀ + 1)exp(t) - 1 solve the equations. On one point, "
    "as in Figure 4, so do Pₜ = 1 + (μ - 1)exp(-t) and fₜ = exp(t)(f₀ + log(μ/Pₜ)/(μ - 1)).",
    state(f"At(Rate(P), f={_CONSTANT_F}) == 0"),
    state(f"At(Rate(f), f={_CONSTANT_F}) == Derivative({_CONSTANT_F}, t=1)"),
    state("At(Rate(f), f=f_t, P=P_t) == Derivative(f_t, t=1)", "mu != 1", n=1),
    state("At(Rate(P), f=f_t, P=P_t) == Derivative(P_t, t=1)", "mu != 1", n=1),
    scope=f"{EVERY_N} for a constant f; one point for a mass μ other than 1",
)
