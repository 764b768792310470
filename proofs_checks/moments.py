"""Beyond the paper: sharper constants."""

from proofs_checks.lipschitz import DENSITY_CHANGE
from proofs_checks.notation import IN_M, NEAR_CENTRE, ON_ALL_OF_M, PAIR, format_norm, state
from proofs_checks.pair import bound_likelihood, bound_partition_change
from symarc.checks import Derivation, Nonnegative, state_claim


def _bound_moment(proof: Derivation) -> Nonnegative:
    above, below = "(omega - w)*2*m/(omega + m)", "(w - m)*2*omega/(omega + m)"
    centred = proof.between("w - 2*m*omega/(omega + m)", "w*(omega - m)/(omega + m)", above, below)
    width = proof.show("omega - w >= 0") + "w - m"
    remainder = width * "(epsilon - gamma0)/(omega + m)"
    return (centred * proof.bound("P - P0")).total().above + remainder


def _bound_free_energy(proof: Derivation) -> Nonnegative:
    centre, in_P = proof.bound("f0", "F*w"), proof.bound("P - P0")
    in_f = proof.bound("f - f0", "a0*w")
    slack = proof.show("a0 + gamma0 <= epsilon")
    product = slack * "(epsilon + a0 + gamma0)/4" + "(a0 - gamma0)**2/4"
    remainder = proof.show("a0*gamma0 <= epsilon**2/4", product) + slack * "N"
    expansion = (in_f * "P0" + centre * in_P + in_f * in_P).total().above
    jensen = (proof.tangent("-f - log(Z)") * "P").total()
    return jensen + expansion + remainder + "a0*(N - Total(w*P0)) + gamma0*(N - F)"


def _bound_derivative(proof: Derivation) -> Nonnegative:
    h, q = proof.bound("u", "w") * "a", proof.bound("v")
    weighted = proof.show("w*f_star <= W", bound_likelihood(proof, "f")[0] * "1/Z" + "W - 1/Z")
    density = proof.bound_above("f_star", "W", weighted + "(w - 1)*f_star")
    excess = proof.between("f_star - 1", "N", density.above + "N - W + 1", "N - 1 + f_star")
    remainder = (weighted * "a*P" + "(w - 1)*W*Abs(v)").total()
    common = (h * "P_star" - density * q).total()
    common = proof.bound("Total(a*u*P_star - f_star*v)", "W*nu", common, remainder)
    change = excess * h - density * common
    in_f = proof.bound("delta2", "(N*a + W**2*nu)*w", change, "(w - 1)*W**2*nu")
    in_P = proof.bound("delta1", by=excess * q + (common - h) * "P_star")
    remainder = (weighted * "P*(W*nu + a*w)").total() + "(V - Total(w*P))*a*W + W*V*Total(w*Abs(v))"
    return in_f.bound_absolute() * "1/w" + (in_P.bound_absolute() * "w").total() + remainder


lemma_6_sharp = state_claim(
    "lemma-6-sharp",
    "Within ε of (f₀, P₀), ∫w dP ≤ V₁ = ‖P₀‖ + ε(ω - m)/(ω + m), where m ≤ w ≤ ω.",
    state(
        "Total(w*P) <= Total(w*P0) + epsilon*(omega - m)/(omega + m)",
        "m <= w <= omega",
        "gamma0 <= epsilon",
        hint=_bound_moment,
    ),
    scope=ON_ALL_OF_M,
)
lemma_7_sharp = state_claim(
    "lemma-7-sharp",
    "Within ε of (f₀, P₀), both Z ≥ Z₀ - ε and -log Z ≤ ⟨f₀, P₀⟩ + ε·max(‖f₀‖, ‖P₀‖) + ε²/4.",
    state(
        "Z >= Z_g - epsilon",
        *PAIR,
        "d <= epsilon",
        hint=lambda proof: bound_partition_change(proof).below + "epsilon - d",
    ),
    state(
        "-log(Z) <= Total(f0*P0) + epsilon*N + epsilon**2/4",
        *NEAR_CENTRE,
        "a0 + gamma0 <= epsilon",
        "F <= N",
        "Total(w*P0) <= N",
        hint=_bound_free_energy,
    ),
    scope=ON_ALL_OF_M,
    remark="W₁ is the lesser of the two bounds on 1/Z that these give.",
)
lemma_8_sharp = state_claim(
    "lemma-8-sharp",
    "Where 1/Z ≤ W₁, f_* is Lipschitz in the uniform norm with L₁ = W₁ + W₁².",
    DENSITY_CHANGE,
    scope=ON_ALL_OF_M,
)
assumption_3_sharp = state_claim(
    "assumption-3-sharp",
    "Where 1/Z ≤ W₁ and ∫w dP ≤ V₁, the derivative of ∂H has a norm of at most "
    "K₁ = max(1, W₁ - 1) + 2W₁² + W₁V₁.",
    state(
        f"{format_norm('delta2', 'delta1')} <= (N + 2*W**2 + W*V)*nu",
        *(IN_M, "Abs(u) <= w", "1/Z <= W", "Total(w*P) <= V", "N >= 1", "N >= W - 1"),
        hint=_bound_derivative,
    ),
    scope=ON_ALL_OF_M,
    remark="A ball is convex, so K₁ is a Lipschitz constant on it.",
)
