"""Beyond the paper: long times."""

import numpy as np

from proofs_checks.blow_up import find_stopping_time
from proofs_checks.notation import EVERY_N, state
from proofs_checks.printed import FIGURE_5, H
from symarc import State
from symarc.checks import Evidence, claim, state_claim
from symarc.theory import likelihood_ratio, long_time_limit

_STARTS = {
    "Figure 5": FIGURE_5,
    "a tie for the least f": State([1, 1, 2], ["1/8", "3/8", "1/2"]),
    "no mass at the least f": State([0, 1, 3], [0, "1/100", "99/100"]),
}


@claim(
    "long-time-limit",
    "Pₜ tends to the prior conditioned on the minimisers of f₀ among the points with mass.",
    expect="supported",
    scope="three states, at t = 15 and 30",
)
def limit_of_the_prior(evidence: Evidence) -> None:
    for name, start in _STARTS.items():
        run, limit = H.flow(start, [15, 30]), long_time_limit(start).astype(float)
        lost = [masses[limit == 0].sum() for masses in run.P[-2:]]
        evidence.observe(
            f"With {name}, the mass elsewhere falls like exp(-t), from {lost[0]:.3g} to "
            f"{lost[1]:.3g}, and the rest is shared as at the start.",
            abs(lost[1] / lost[0] * np.exp(15) - 1) < 0.01 and abs(run.P[-1] - limit).max() < 1e-8,
        )


@claim(
    "backward-blow-up",
    "Backwards, a state with H < 0 blows up within the time 2/max(log f_*). It is a semiflow.",
    expect="supported",
    scope="two states",
)
def backward_blow_up(evidence: Evidence) -> None:
    for name, start in list(_STARTS.items())[:2]:
        bound = 2 / np.log(likelihood_ratio(start).max())
        stop = find_stopping_time(H, start, -2 * bound)
        evidence.observe(
            f"With {name}, the flow stops at t = {stop:.4f}; the bound is {-bound:.4f}.",
            -bound < stop < 0,
        )


total_variation_decreases = state_claim(
    "total-variation-decreases",
    "The total variation between the prior and the posterior never rises.",
    state(
        "Rate(Total(Abs(P_star - P))) <= 0", witness={"f": ["0", "log(4)"], "P": ["1/10", "9/10"]}
    ),
    scope="two points",
    remark="The paper does not assert this. It is here because divergence-decays suggests it.",
)
chi_squared_decreases = state_claim(
    "chi-squared-decreases",
    "χ²(P_*‖P) never rises.",
    state("Rate(Expect((f_star - 1)**2)) <= 0"),
    scope=EVERY_N,
)
