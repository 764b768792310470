"""The constants of the minimum free energy (Lemmas 6-8 and Appendix C.4)."""

from proofs_checks.notation import (
    BALL,
    ON_ALL_OF_M,
    PAIR,
    PAIR_IN_BALL,
    SECOND_STATE,
    format_norm,
    state,
)
from proofs_checks.pair import bound_density_change, bound_likelihood
from proofs_checks.sampling import sample_constants
from symarc import Verdict
from symarc.checks import Derivation, Evidence, Majorant, Nonnegative, claim, state_claim


def _bound_moment(proof: Derivation) -> Nonnegative:
    return (proof.bound("P - P0").above * "w").total() + "1 - a0 - gamma0" + "a0"


def _bound_inverse(proof: Derivation) -> Nonnegative:
    size = proof.bound("f0", "F*w") + proof.bound("f - f0", "a0*w")
    growth = proof.show("f <= (1 + F)*w", size.above + "(1 - a0 - gamma0)*w" + "gamma0*w")
    moment = proof.use(LEMMA_6)
    mean = proof.show("Expect(f) <= (1 + F)*V0", (growth * "P").total() + moment * "1 + F")
    jensen = (proof.tangent("(1 + F)*V0 - f") * "P").total()
    return proof.show("W0*Z >= 1", jensen + mean) * "1/Z"


def _apply_lemma_7(proof: Derivation) -> Nonnegative:
    proof.use(LEMMA_7)
    proof.use(LEMMA_7, **SECOND_STATE)
    return proof.use(DENSITY_CHANGE, W="W0") + "W0**2*V0*d"


def bound_density(proof: Derivation) -> Majorant:
    """Prove f_* <= W₀ on the unit ball."""
    gap = proof.use(LEMMA_7) + bound_likelihood(proof, "f")[1].above * "1/Z"
    return proof.bound_above("f_star", "W0", gap)


def _bound_field(proof: Derivation) -> Nonnegative:
    proof.use(LEMMA_8)
    density, mass = proof.bound("f_star - g_star", "L0*d"), proof.bound("P - Q")
    change = -proof.bound("f - g", "a*w") - density
    in_f = proof.bound("Delta2", "(a + L0*d)*w", change, remainder="(w - 1)*L0*d")
    change = bound_density(proof) * mass + density * "Q" - mass
    in_P = proof.bound("Delta1", "(W0 + 1)*Abs(P - Q) + L0*d*Q", change)
    remainder = proof.use(LEMMA_6, **SECOND_STATE) * "L0*d" + "W0*a"
    return in_f.bound_absolute() * "1/w" + (in_P.bound_absolute() * "w").total() + remainder


DENSITY_CHANGE = state(
    "Abs(f_star - g_star) <= (W + W**2)*d",
    *PAIR,
    "1/Z <= W",
    "1/Z_g <= W",
    hint=bound_density_change,
)
LEMMA_6 = state("Total(w*P) <= V0", "a0 + gamma0 <= 1", hint=_bound_moment)
LEMMA_7 = state("1/Z <= W0", *BALL, hint=_bound_inverse)
LEMMA_8 = state("Abs(f_star - g_star) <= L0*d", *PAIR_IN_BALL, hint=_apply_lemma_7)
FIELD_CHANGE = state(f"{format_norm('Delta2', 'Delta1')} <= K0*d", *PAIR_IN_BALL, hint=_bound_field)


@claim(
    "lemma-6",
    "On the unit ball about (f₀, P₀), ∫w dP ≤ V₀ = ‖P₀‖ + 1.",
    expect="proved",
    scope=ON_ALL_OF_M,
    erratum="typo",
    remark="The title of Appendix E, which proves Lemmas 6-8, names Theorem 4 for Theorem 6.",
    theorems=[LEMMA_6],
)
def lemma_6(evidence: Evidence) -> Verdict:
    sample_constants(evidence, "V₀")
    return evidence.proved()


@claim(
    "lemma-7",
    "On the unit ball about (f₀, P₀), 1/Z ≤ W₀ = exp((1 + ‖f₀‖)(1 + ‖P₀‖)).",
    expect="proved",
    scope=ON_ALL_OF_M,
    theorems=[LEMMA_7],
)
def lemma_7(evidence: Evidence) -> Verdict:
    sample_constants(evidence, "W₀")
    return evidence.proved()


@claim(
    "lemma-8",
    "On each unit ball, f_* is Lipschitz in the uniform norm, with L₀ = W₀ + W₀²(V₀ + 1).",
    expect="proved",
    scope=ON_ALL_OF_M,
    erratum="scan",
    remark="In the proof, one exp(g) stands for exp(-g).",
    theorems=[LEMMA_8],
)
def lemma_8(evidence: Evidence) -> Verdict:
    sample_constants(evidence, "L₀")
    return evidence.proved()


@claim(
    "assumption-3",
    "On each unit ball, ∂H is Lipschitz for the norm behind d, with K₀ = 1 + L₀ + W₀ + V₀L₀.",
    expect="proved",
    scope=ON_ALL_OF_M,
    remark="K₀ is 1.5e6 at the state of Figure 5, where far less suffices: see "
    "sharp-constants-figure-5.",
    theorems=[FIELD_CHANGE],
)
def assumption_3(evidence: Evidence) -> Verdict:
    sample_constants(evidence, "K₀")
    return evidence.proved()


equation_s18 = state_claim(
    "equation-s18",
    "The change in ∂H equals the change in (f_*, P_*), as (S18) writes.",
    state(
        f"{format_norm('Delta2', 'Delta1')} == "
        + format_norm("f_star - g_star", "P_star - g_star*Q"),
        witness={"f": ["0"], "g": ["1"], "P": ["1"], "Q": ["1"], "w": ["1"]},
    ),
    scope="one point",
    erratum="typo",
    remark="The left side should be the change in (f_*, P_*). The constant K₀ allows for both.",
)
