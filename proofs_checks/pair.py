"""Lemmas on two states (f, P) and (g, Q) of M, which the Lipschitz bounds share."""

from symarc.checks import Derivation, Majorant, Nonnegative


def bound_likelihood(proof: Derivation, x: str) -> tuple[Nonnegative, Majorant]:
    """Prove w*exp(-x) <= 1 and exp(-x) <= 1."""
    gap = (proof.tangent(f"{x} - log(w)") + f"{x} - log(w)") * f"w*exp(-{x})"
    weighted = proof.show(f"w*exp(-{x}) <= 1", gap)
    return weighted, proof.bound_above(f"exp(-{x})", "1", weighted + f"(w - 1)*exp(-{x})")


def bound_likelihood_change(proof: Derivation) -> Majorant:
    in_f = proof.bound("f - g", "a*w")
    above, below = (
        (proof.tangent(f"{x} - {y}") + gap) * f"exp(-{x})" + bound_likelihood(proof, x)[0] * "a"
        for x, y, gap in [("f", "g", in_f.below), ("g", "f", in_f.above)]
    )
    return proof.between("exp(-f) - exp(-g)", "a", above, below)


def bound_partition_change(proof: Derivation) -> Majorant:
    in_P = bound_likelihood(proof, "g")[1] * proof.bound("P - Q")
    change = (bound_likelihood_change(proof) * "P" + in_P).total()
    return proof.bound("Z - Z_g", "d", change, remainder="Total((w - 1)*Abs(P - Q))")


def bound_density_change(proof: Derivation) -> Nonnegative:
    in_Z = (
        bound_likelihood(proof, "g")[1]
        * bound_partition_change(proof)
        * proof.bound_above("1/Z_g", "W")
    )
    change = proof.bound_above("1/Z", "W") * (bound_likelihood_change(proof) - in_Z)
    return proof.bound("f_star - g_star", "(W + W**2)*d", change, "W*gamma").bound_absolute()
