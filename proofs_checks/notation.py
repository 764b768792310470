"""The symbols, definitions and assumptions of the formal statements.

A supremum norm is stated by a bound, such as Abs(f - g) <= a*w. A statement holds for every such
a, so it holds for the least, which is the norm.
"""

from symarc.checks import Notation

EVERY_N = "every finite Θ"
ON_ALL_OF_M = "every finite Θ, every weight and every state of M"

_KINDS = {
    **dict.fromkeys(["g", "h", "f0", "u", "v", "x", "y"], "vector"),
    **dict.fromkeys(["Q", "S", "P0"], "simplex"),
    "w": "weight",
    **dict.fromkeys(["a", "b", "a0", "b0", "s", "t", "epsilon"], "nonnegative"),
    **dict.fromkeys(["F", "K", "L", "N", "R", "V", "W"], "nonnegative"),
    **dict.fromkeys(["m", "omega", "mu"], "positive"),
    **dict.fromkeys(["c", "theta"], "real"),
}
_DEFINITIONS = {
    "Z": "Expect(exp(-f))",
    "f_star": "exp(-f)/Z",
    "P_star": "f_star*P",
    "G": "-log(Z)",
    "H": "-log(Expect(exp(Expect(f) - f)))",
    "d1": "Gradient(H, f)",
    "d2": "Gradient(H, P)",
    "kappa": "Total(P_star*log(f_star))",
    # A second state (g, Q), and its distance d from (f, P).
    "Z_g": "At(Z, f=g, P=Q)",
    "g_star": "exp(-g)/Z_g",
    "Delta1": "d1 - At(d1, f=g, P=Q)",
    "Delta2": "d2 - At(d2, f=g, P=Q)",
    "gamma": "Total(w*Abs(P - Q))",
    "d": "a + gamma",
    # The centre (f0, P0) of a ball, and the paper's constants on it.
    "gamma0": "Total(w*Abs(P - P0))",
    "V0": "Total(w*P0) + 1",
    "W0": "exp((1 + F)*V0)",
    "L0": "W0 + W0**2*(V0 + 1)",
    "K0": "1 + L0 + W0 + V0*L0",
    "ell": "exp(c - f0)",
    # Derivatives along (a*u, v), whose norm is at most nu.
    "nu": "a + Total(w*Abs(v))",
    "delta1": "Derivative(d1, f=a*u, P=v)",
    "delta2": "Derivative(d2, f=a*u, P=v)",
    # The flow on one point from (c, mu).
    "P_t": "1 - exp(-t) + mu*exp(-t)",
    "f_t": "exp(t)*(c + log(mu/P_t)/(mu - 1))",
    # With mu = exp(δ/2), half a step gives (mu*f, P/mu), and the flow of G runs for mu - 1/mu.
    "rho": "1 + (mu - 1/mu)*mu*At(f_star, f=mu*f)",
}
state = Notation(_KINDS, _DEFINITIONS).state

IN_M = "f >= log(w)"
PAIR = IN_M, "g >= log(w)", "Abs(f - g) <= a*w"
NEAR_CENTRE = "Abs(f0) <= F*w", "Abs(f - f0) <= a0*w"
BALL = *NEAR_CENTRE, "a0 + gamma0 <= 1"
PAIR_IN_BALL = *PAIR, *BALL, "Abs(g - f0) <= b0*w", "b0 + Total(w*Abs(Q - P0)) <= 1"
SECOND_STATE = frozendict(f="g", P="Q", a0="b0")


def format_norm(function: str, measure: str) -> str:
    """Return the pointwise formula whose maximum is the norm (16) of (`function`, `measure`)."""
    return f"Abs({function})/w + Total(w*Abs({measure}))"
