"""Discrete schemes: equation (12), and a splitting of second order."""

from collections.abc import Callable

import sympy as sp

from proofs_checks.instances import show_order
from proofs_checks.notation import EVERY_N, state
from proofs_checks.printed import FIGURE_5, H
from symarc import State, Trajectory
from symarc.checks import Evidence, claim, state_claim
from symarc.theory import distance

_STARTS = {
    "Figure 5": FIGURE_5,
    "a tie and a zero mass": State([0, 3, 3, 1], ["1/10", "1/2", "2/5", 0]),
}


def _show_scheme(
    evidence: Evidence, scheme: Callable[[State, int, sp.Expr], Trajectory], order: int
) -> None:
    for name, start in _STARTS.items():
        reference = H.flow(start, 1, digits=20).state(-1)
        runs = [scheme(start, 1, sp.Rational(1, steps)) for steps in (64, 128, 256)]
        errors = [distance(run.state(-1), reference) for run in runs]
        show_order(evidence, f"The state at t = 1, from {name}", errors, order)
        drifts = [abs(run.energy[-1] - H(start)) for run in runs]
        show_order(evidence, f"H at t = 1, from {name}", drifts, order)


@claim(
    "equation-12",
    "The Euler scheme (12) converges to the flow at first order, and does not conserve H.",
    expect="supported",
    scope="two states",
    theorems=[
        state(
            "At(H, f=f - d2/10, P=P + d1/10) == H",
            witness={"f": ["2", "1", "1/2"], "P": ["1/3"] * 3},
        )
    ],
)
def equation_12(evidence: Evidence) -> None:
    _show_scheme(evidence, H.euler, 1)


splitting_parts = state_claim(
    "splitting-parts",
    "The equations of -⟨f, P⟩ have the solution (exp(t)f, exp(-t)P), and those of -log Z have "
    "(f + log u, uP) with u = 1 + tf_*.",
    *(
        state(formula, P="positive vector", u="positive vector")
        for formula in [
            "Derivative(exp(t)*f, t=1) == At(-Gradient(-Expect(f), P), f=exp(t)*f, P=exp(-t)*P)",
            "Derivative(exp(-t)*P, t=1) == At(Gradient(-Expect(f), f), f=exp(t)*f, P=exp(-t)*P)",
            "Derivative(f + log(u), u=f_star) == At(-Gradient(G, P), f=f + log(u), P=u*P)",
            "Derivative(u*P, u=f_star) == At(Gradient(G, f), f=f + log(u), P=u*P)",
        ]
    ),
    scope=f"{EVERY_N}, with P > 0 of any mass",
)
splitting_stays_in_domain = state_claim(
    "splitting-stays-in-domain",
    "A step of the splitting keeps the mass and the sign of P, and never lowers f, however long.",
    state("rho*P/mu**2 >= 0", "mu >= 1"),
    state("Total(rho*P/mu**2) == 1"),
    state("mu*(mu*f + log(rho)) >= f", "mu >= 1", "f >= 0"),
    scope=f"{EVERY_N}, with f ≥ 0",
    remark="A step of length δ has μ = exp(δ/2).",
)


@claim(
    "splitting-order",
    "Composing the flows of the two parts of H gives an explicit scheme of second order.",
    expect="supported",
    scope="two states",
)
def splitting_order(evidence: Evidence) -> None:
    _show_scheme(evidence, H.splitting, 2)
