"""The figures (Sections 2.2 and 4.4)."""

import numpy as np

from proofs_checks.examples import CAUCHY, NORMAL
from proofs_checks.instances import show_order
from proofs_checks.notation import state
from proofs_checks.printed import FIGURE_5, H
from symarc import State, Verdict
from symarc.checks import Evidence, Notation, claim, state_claim
from symarc.theory import least_shift_on_line, posterior

ON_GRID = "the paper's grid of 2,000 points, to t = 3"


_PENDULUM = Notation({"P": "vector", "g": "positive"}, {"H": "Total(P**2/2 - g**2*cos(f))"})

figure_2 = state_claim(
    "figure-2",
    "The pendulum's field (z, -g² sin x) is Hamiltonian, and conserves z²/2 - g² cos x.",
    _PENDULUM.state("Gradient(H, P) == P"),
    _PENDULUM.state("-Gradient(H, f) == -g**2*sin(f)"),
    _PENDULUM.state("Derivative(H, f=P, P=-g**2*sin(f)) == 0"),
    scope="every state (x, z) = (f, P), in the usual sign convention (footnote 6)",
    erratum="typo",
    remark="For a pendulum of unit length the constant is g, and not g².",
)
figure_2_sign = state_claim(
    "figure-2-sign",
    "The pendulum's printed field is the one that equation (5) gives.",
    _PENDULUM.state("Rate(f) == P", witness={"f": ["0"], "P": ["1"], "g": "1"}),
    scope="the pendulum",
    erratum="typo",
    remark="Equation (5) gives its negative. The orbits are the same, with time reversed.",
)
figure_4 = state_claim(
    "figure-4",
    "On one point, with P > 0, flows follow the contours of H, and dP/dt = 1 - P is 0 on the "
    "line P = 1.",
    *(
        state(formula, n=1, P="positive vector")
        for formula in ["H == f - log(P) - f*P", "Rate(H) == 0", "Rate(Total(P)) == 1 - Total(P)"]
    ),
    scope="every state of the extended domain",
)


@claim(
    "figure-5",
    "On three points, ∂₁H lies along the simplex and points from the prior to the posterior.",
    expect="supported",
    scope="f = (2, 1, 1/2), with P on a lattice of the simplex; and uniform P with f on it",
    remark="An f that ranges over the whole simplex lies in M only for w = 1. The arrows of "
    "panel (a) depend on the constant in ∂₂H.",
)
def figure_5(evidence: Evidence) -> None:
    lattice = [np.array([i, j, 4 - i - j]) / 4 for i in range(5) for j in range(5 - i)]
    in_P = [State(FIGURE_5.f, masses) for masses in lattice]
    evidence.observe(
        "At 15 priors, P + ∂₁H is the posterior.",
        all(
            np.allclose(H.field(start)[1] + masses, posterior(start), rtol=1e-8, atol=0)
            for start, masses in zip(in_P, lattice, strict=True)
        ),
    )
    evidence.observe(
        "At 15 functions, -∂₂H = f + f_*.",
        all(
            np.allclose(H.field(State(f))[0], f + np.exp(-f) / np.exp(-f).mean(), rtol=1e-8, atol=0)
            for f in lattice
        ),
    )


def _show_approximation(evidence: Evidence, likelihood: str) -> None:
    start = State.on_grid(f=likelihood, prior="exp(-theta**2/2)", over=(-10, 10), points=2000)
    times = ["1/2", 3]
    exact, euler = H.flow(start, times), H.euler(start, times, "1/1000")
    early_error, error = (abs(euler.P[k] - exact.P[k]).sum() for k in (-2, -1))
    drift = euler.energy[-1] - exact.energy[0]
    evidence.observe(
        f"With δ = 0.001, P is off by {error:.2g} in L¹, and H = "
        f"{exact.energy[0]:.6f} drifts by {drift:.2g}, which is under 1% of it.",
        error < 0.05 and abs(drift) < 0.01 * abs(exact.energy[0]),
    )
    finer_error = abs(H.euler(start, times[0], "1/2000").P[-1] - exact.P[-2]).sum()
    show_order(evidence, "P against the true flow at t = 1/2", [early_error, finer_error], 1)


@claim(
    "figure-6",
    "The scheme (12) with δ = 0.001 approximates the flow from the normal model.",
    expect="supported",
    scope=ON_GRID,
    remark="For this state and the domain M, see section-4.2-example.",
)
def figure_6(evidence: Evidence) -> None:
    _show_approximation(evidence, NORMAL)


@claim(
    "figure-7",
    "The scheme (12) with δ = 0.001 approximates the flow from the Cauchy model.",
    expect="supported",
    scope=ON_GRID,
)
def figure_7(evidence: Evidence) -> None:
    _show_approximation(evidence, CAUCHY)


@claim(
    "figure-7-domain",
    "The Cauchy model's f lies in M for the weights 1 + |θ|ᵖ of Section 4.2.",
    expect="refuted",
    scope="Θ = ℝ and p ≥ 2",
    erratum="wording",
    remark="The paper names no weight for this figure. The weight 1 + (θ - 5)² serves.",
    theorems=[state(f"At({CAUCHY}, theta=5) < log(1 + 5**mu)", "mu >= 2")],
)
def figure_7_domain(evidence: Evidence) -> Verdict:
    shifts = [least_shift_on_line(CAUCHY, f"1 + theta**{p}", digits=7) for p in (2, 4)]
    evidence.confirm(
        f"The least shift into M is {shifts[0]} for p = 2. For p = 4 no shift is enough.",
        0 < shifts[0] < shifts[1] == float("inf"),
    )
    recentred = least_shift_on_line(CAUCHY, "1 + (theta - 5)**2")
    evidence.confirm(f"For w = 1 + (θ - 5)², f is above log w by {-recentred:.4f}.", recentred < 0)
    return evidence.refuted("θ = 5")
