"""The example and the weaker metrics of Section 4.2."""

import sympy as sp

from proofs_checks.notation import EVERY_N, state
from proofs_checks.printed import H
from symarc import State, Verdict
from symarc.checks import Evidence, claim, state_claim
from symarc.theory import ArcHamiltonianSystem, enclose

NORMAL = "(5 - theta)**2/2 + log(2*pi)/2"
CAUCHY = "log(1 + (5 - theta)**2) + log(pi)"
TWO_POINTS = State([0, "log(3)"])


_ANY_NORMAL = "(c - theta)**2/2 + log(2*pi)/2"
section_4_2_example = state_claim(
    "section-4.2-example",
    "The normal model's f lies in M for w = 1 + |θ|ᵖ, any datum and any p ≥ 2.",
    state(
        f"{_ANY_NORMAL} >= log(1 + Abs(theta)**mu)",
        "mu >= 2",
        witness={"c": "5", "theta": "5", "mu": "2", "f": ["0"], "P": ["1"]},
    ),
    scope="Θ = ℝ",
    erratum="error",
    repair="Centre the weight on the datum, or add a constant to f.",
    remark="At the datum 5 of Figure 6, f = 0.919 and log w = 3.258. No theorem is affected, since "
    "a constant in f changes neither H nor the path of P.",
)
section_4_2_example_corrected = state_claim(
    "section-4.2-example-corrected",
    "The normal f lies in M for w = 1 + (θ - x)². For w = 1 + θ² and x = 5, f + 2.40841 does.",
    state(f"log(1 + (c - theta)**2) <= {_ANY_NORMAL} <= 1 + (c - theta)**2"),
    state(f"log(1 + theta**2) <= {NORMAL} + 2.40841 <= 20*(1 + theta**2)"),
    scope="Θ = ℝ; every datum x for the first weight",
)


# On two points, the second derivative of P is not 0, as (11) for W₂ would need.
_NO_ACCELERATION = state("Rate(d1) == 0", witness={"f": ["0", "log(3)"], "P": ["1/2", "1/2"]})


@claim(
    "section-4.2-weaker-metrics",
    "A flow for d is a flow for every weaker metric.",
    expect="refuted",
    scope="Θ = {0, 1}, with the Wasserstein distance W₂ for P",
    erratum="error",
    repair="Require the metric to be at most a constant times d.",
    theorems=[_NO_ACCELERATION],
    remark="Equation (11) is a rate of convergence, and a weaker topology does not keep rates.",
)
def section_4_2_weaker_metrics(evidence: Evidence) -> Verdict:
    finite = H.on(2)
    variables = [*finite.f, *finite.P]
    field = sp.Matrix([*-finite.d2, *finite.d1])
    state = dict(zip(variables, [*TWO_POINTS.f, *TWO_POINTS.P], strict=True))
    coefficient = (field[2:3, :].jacobian(variables) * field)[0].subs(state) / 2
    evidence.note("Here W₂(P, Q) = sqrt(|P₁ - Q₁|) ≤ sqrt(γ(P, Q)), so W₂ is weaker than γ.")
    evidence.identity(
        "At time s the flow's P₁ is the arc's plus c·s² + o(s²), with c = (3 log 3 - 4)/32.",
        coefficient,
        (3 * sp.log(3) - 4) / 32,
    )
    evidence.in_balls(
        "So in W₂ the quotient (11) tends to sqrt(|c|) = 0.1483, and not to 0.",
        lambda: abs(abs(enclose(coefficient.expand())).sqrt() - enclose("0.1483")) < 1e-4,
    )
    return evidence.refuted("f = (0, log 3), P = (1/2, 1/2)")


@claim(
    "section-4.2-weaker-metrics-corrected",
    "A flow for d satisfies (11) for every metric that is at most a constant times d.",
    expect="supported",
    scope=f"the plain total variation, on {EVERY_N}",
    theorems=[state("Total(Abs(P - Q)) <= gamma")],
)
def section_4_2_weaker_metrics_corrected(evidence: Evidence) -> None:
    evidence.argue("The quotient (11) for that metric is at most a constant times the one for d.")
    plain = ArcHamiltonianSystem(H)
    coarse, fine = (plain.residual(TWO_POINTS, s) for s in ("1e-3", "1e-6"))
    evidence.observe(
        f"At that witness, (11) with w = 1 is {coarse:.3g} at s = 1e-3, and {fine:.3g} at 1e-6.",
        fine < coarse / 900,
    )
