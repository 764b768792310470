"""The general assumptions, on the system of the minimum free energy."""

from proofs_checks.arc_fields import DEFECT_ARGUMENT, TRIANGLE
from proofs_checks.duality import PAIRING_BOUND
from proofs_checks.lipschitz import FIELD_CHANGE, LEMMA_6, LEMMA_7, bound_density
from proofs_checks.notation import (
    BALL,
    IN_M,
    ON_ALL_OF_M,
    PAIR_IN_BALL,
    SECOND_STATE,
    format_norm,
    state,
)
from proofs_checks.pair import bound_partition_change
from proofs_checks.saddle import STEP_IN_M
from symarc.checks import Derivation, Nonnegative, state_claim


def _bound_spread(proof: Derivation) -> Nonnegative:
    in_field = proof.use(FIELD_CHANGE) * "t"
    triangle = proof.use(TRIANGLE, x="f - g", y="P - Q", u="-t*Delta2", v="t*Delta1")
    return triangle + in_field + "(a*w - Abs(f - g))/w"


def _bound_speed(proof: Derivation) -> Nonnegative:
    density = bound_density(proof)
    size = proof.bound("f0", "F*w") + proof.bound("f - f0", "a0*w") + density
    remainder = "(1 - a0 - gamma0)*w + gamma0*w + (w - 1)*W0"
    in_f = proof.bound("d2", "(1 + F + W0)*w", -size, remainder)
    in_P = proof.bound("d1", "(W0 + 1)*P", (density - proof.bound_above("1", "1")) * "P")
    moment = proof.use(LEMMA_6) * "W0 + 1"
    return in_f.bound_absolute() * "1/w" + (in_P.bound_absolute() * "w").total() + moment


def _bound_energy(proof: Derivation) -> Nonnegative:
    proof.use(LEMMA_7)
    proof.use(LEMMA_7, **SECOND_STATE)
    in_Z = bound_partition_change(proof)
    above = proof.tangent("log(Z/Z_g)") + (in_Z * proof.bound_above("1/Z_g", "W0")).above
    below = proof.tangent("log(Z_g/Z)") + (in_Z * proof.bound_above("1/Z", "W0")).below
    size = proof.bound("f0", "F*w") + proof.bound("g - f0", "b0*w")
    size = proof.bound("g", "(F + b0)*w", size)
    pairing = (proof.bound("f - g", "a*w") * "P" + size * proof.bound("P - Q")).total()
    change = proof.between("log(Z/Z_g)", "W0*d", above, below) + pairing
    remainder = proof.use(LEMMA_6) * "a" + proof.show("b0 <= 1") * "gamma" + "V0*gamma + (F + 1)*a"
    return proof.bound(
        "At(H, f=g, P=Q) - H", "(W0 + V0 + F + 1)*d", change, remainder
    ).bound_absolute()


_SPREAD = state(
    f"{format_norm('f - g - t*Delta2', 'P - Q + t*Delta1')} <= (1 + t*K0)*d",
    *PAIR_IN_BALL,
    hint=_bound_spread,
)
_SPEED = (
    state(f"{format_norm('(s - t)*d2', '(t - s)*d1')} == Abs(t - s)*({format_norm('d2', 'd1')})"),
    state(f"{format_norm('d2', 'd1')} <= 1 + F + W0 + (W0 + 1)*V0", IN_M, *BALL, hint=_bound_speed),
)

assumption_9 = state_claim(
    "assumption-9",
    "Locally, arcs move apart by a factor of at most 1 + tΛ, with Λ bounded.",
    _SPREAD,
    scope=ON_ALL_OF_M,
)
assumption_10 = state_claim(
    "assumption-10",
    "Locally, two arcs in turn end within tsΩ of one arc of length t + s, with Ω bounded.",
    FIELD_CHANGE,
    *_SPEED,
    scope=ON_ALL_OF_M,
    argument=DEFECT_ARGUMENT,
)
assumption_1 = state_claim(
    "assumption-1",
    "Both Λ and Ω are locally bounded.",
    _SPREAD,
    scope=ON_ALL_OF_M,
    argument="That bounds Λ. For Ω, see assumption-10.",
)
assumption_2 = state_claim(
    "assumption-2",
    "Locally, the speed ρ is at most C₁·distance + C₂.",
    *_SPEED,
    scope=ON_ALL_OF_M,
    remark="It holds with C₁ = 0. That is Definition 1 again, so it says nothing of global growth.",
)
assumption_11 = state_claim(
    "assumption-11",
    "Near each point a, the speed ρ(x) is at most C₁d(x, a) + C₂.",
    *_SPEED,
    scope=f"{ON_ALL_OF_M}, reading ρ(x) for ρ(a)",
    remark="For the assumption as printed, see lemma-1.",
)
assumption_4 = state_claim(
    "assumption-4",
    "H is locally Lipschitz, and its first variations are weakly continuous.",
    state("Abs(At(H, f=g, P=Q) - H) <= (W0 + V0 + F + 1)*d", *PAIR_IN_BALL, hint=_bound_energy),
    FIELD_CHANGE,
    PAIRING_BOUND,
    scope=f"{ON_ALL_OF_M}, pairing ∂₁H with functions and ∂₂H with measures",
    argument="Continuity in a norm that dominates the pairing implies weak continuity.",
    erratum="typo",
    remark="As printed, each variation is paired with an element of its own space.",
)
definition_1 = state_claim(
    "definition-1",
    "Φ is an arc field: its arcs stay in M, and their speed is locally bounded.",
    STEP_IN_M,
    *_SPEED,
    scope=ON_ALL_OF_M,
)
definition_5 = state_claim(
    "definition-5",
    "The Hamiltonian arc field maps M to M, and is Φₛ = ((1 + s)f + sf_*, (1 - s)P + sP_*).",
    STEP_IN_M,
    state("f - s*d2 == (1 + s)*f + s*f_star"),
    state("P + s*d1 == (1 - s)*P + s*P_star"),
    scope=ON_ALL_OF_M,
)
