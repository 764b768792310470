"""Beyond the paper: sharper constants."""

from proofs_checks.notation import ON_ALL_OF_M, format_norm, state
from symarc.checks import Derivation, Majorant, Nonnegative, state_claim

_SCOPE = f"{ON_ALL_OF_M}, with m ≤ w ≤ ω"
_DIRECTION = "m <= w <= omega", "Abs(u) <= w", "Total(v) == 0", "f_star <= R"


def _bound_integral(proof: Derivation, x: str, lower: str, upper: str, measure: str) -> Majorant:
    """Bound the integral of `x`, which is in [`lower`, `upper`], under a `measure` of mass 0."""
    above, below = proof.show(f"{x} <= {upper}"), proof.show(f"{x} >= {lower}")
    radius = f"({upper} - {lower})/2"
    centred = proof.between(f"{x} - {lower} - {radius}", radius, above, below)
    remainder = ((above + below) * f"(w - m)*Abs({measure})/(2*m)").total()
    limit = f"{radius}*Total(w*Abs({measure}))/m"
    return proof.bound(
        f"Total({x}*({measure}))", limit, (centred * proof.bound(measure)).total(), remainder
    )


def _compare_exponentials(proof: Derivation, x: str, y: str, gap: Nonnegative) -> Nonnegative:
    return proof.show(f"exp({x}) <= exp({y})", (proof.tangent(f"{y} - ({x})") + gap) * f"exp({x})")


def _bound_density(proof: Derivation) -> Nonnegative:
    change = proof.bound("f - f0", "a0*omega", proof.bound("f - f0", "a0*w"), "a0*(omega - w)")
    numerator = _compare_exponentials(proof, "-f", "a0*omega - c", change.below + "f0 - c")
    denominator = (_compare_exponentials(proof, "-f0 - a0*omega", "-f", change.above) * "P").total()
    return numerator * "1/Z" + denominator * "exp(2*a0*omega)/(Z*Expect(ell))"


def _bound_mean(proof: Derivation) -> Nonnegative:
    _compare_exponentials(proof, "c - f0", "0", proof.show("c <= f0"))
    return _bound_integral(proof, "ell", "b", "1", "P - P0").below


def _bound_direction(proof: Derivation) -> tuple[Majorant, Majorant, Majorant]:
    """Return bounds on u, on its mean under P_*, and on the integral of f_* under v."""
    size = proof.bound("u", "omega", proof.bound("u", "w"), "omega - w")
    mean = proof.bound("Total(u*P_star)", "omega", (size * "P_star").total())
    return size, mean, _bound_integral(proof, "f_star", "0", "R", "v")


def _bound_density_derivative(proof: Derivation) -> Nonnegative:
    size, mean, integral = _bound_direction(proof)
    change = proof.bound_above("f_star", "R") * ((mean - size) * "a" - integral)
    remainder = "a*(L - 2*R*omega) + Total(w*Abs(v))*(L - R**2/(2*m))"
    return proof.bound("Derivative(f_star, f=a*u, P=v)", "L*nu", change, remainder).bound_absolute()


def _bound_field_derivative(proof: Derivation) -> Nonnegative:
    size, mean, integral = _bound_direction(proof)
    density, integral_limit = proof.bound_above("f_star", "R"), "R*Total(w*Abs(v))/(2*m)"
    excess = proof.between("f_star - 1", "N", density.above + "N - R + 1", "N - 1 + f_star")
    change = excess * proof.bound("u", "w") * "a" - density * (mean * "a" - integral)
    common = f"R*(a*omega + {integral_limit})/m"
    in_f = proof.bound("delta2", f"(N*a + {common})*w", change, f"(w - m)*{common}")
    # Abs(x) <= (x**2 + omega**2)/(2*omega), whose mean is at most omega, as Var(u) <= omega**2.
    x = "(Total(u*P_star) - u)"
    limit = f"({x}**2 + omega**2)/(2*omega)"
    deviation = proof.between(x, limit, *(f"(omega {sign} {x})**2/(2*omega)" for sign in "-+"))
    variance = (size.above * size.below * "P_star").total() + "Total(u*P_star)**2"
    variance = proof.show(f"Total(P_star*{limit}) <= omega", variance * "1/(2*omega)")
    change = excess * proof.bound("v") + (deviation * "a" - integral) * "P_star"
    in_P = proof.bound("delta1", by=change)
    remainder = (
        variance * "a*omega"
        + f"Total((omega - w)*P_star*(a*{limit} + {integral_limit}))"
        + "a*(L - R*omega/m - omega**2) + Total(w*Abs(v))*(L - R*(R/m + omega)/(2*m))"
    )
    return in_f.bound_absolute() * "1/w" + (in_P.bound_absolute() * "w").total() + remainder


posterior_density_bound = state_claim(
    "posterior-density-bound",
    "With ℓ = exp(min f₀ - f₀) and a = ϱ(f, f₀), f_* ≤ exp(2ωa)/⟨ℓ, P⟩. That mean is at least "
    "min ℓ, and at least ⟨ℓ, P₀⟩ - γ(1 - min ℓ)/(2m).",
    state(
        "f_star <= exp(2*a0*omega)/Expect(ell)",
        *("w <= omega", "c <= f0", "Abs(f - f0) <= a0*w"),
        hint=_bound_density,
    ),
    state("Expect(ell) >= b", "b <= ell"),
    state(
        "Expect(ell) >= Total(ell*P0) - gamma0*(1 - b)/(2*m)",
        *("m <= w", "c <= f0", "b <= ell"),
        hint=_bound_mean,
    ),
    scope=_SCOPE,
    remark="R is the largest such bound with a + γ ≤ ε. A constant in f₀ does not change it.",
)
lemma_8_shift_free = state_claim(
    "lemma-8-shift-free",
    "Where f_* ≤ R, its derivative has a uniform norm of at most L₂ = max(2Rω, R²/(2m)).",
    state(
        "Abs(Derivative(f_star, f=a*u, P=v)) <= L*nu",
        *(*_DIRECTION, "L >= 2*R*omega", "L >= R**2/(2*m)"),
        hint=_bound_density_derivative,
    ),
    scope=_SCOPE,
)
assumption_3_shift_free = state_claim(
    "assumption-3-shift-free",
    "Where f_* ≤ R, the derivative of ∂H has a norm of at most "
    "K₂ = max(1, R - 1) + max(Rω/m + ω², R(R/m + ω)/(2m)).",
    state(
        f"{format_norm('delta2', 'delta1')} <= (N + L)*nu",
        *(*_DIRECTION, "N >= 1", "N >= R - 1"),
        *("L >= R*omega/m + omega**2", "L >= R*(R/m + omega)/(2*m)"),
        hint=_bound_field_derivative,
    ),
    scope=_SCOPE,
)
