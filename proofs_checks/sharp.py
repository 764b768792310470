"""Beyond the paper: sharper constants."""

import math

from proofs_checks.printed import FIGURE_5, H
from proofs_checks.sampling import sample_constants
from symarc import testing
from symarc.checks import Evidence, claim
from symarc.theory import paper_constants, sharp_constants

SAMPLED_BALLS = "samples of balls with radii from 1e-9 to 1"


@claim(
    "sharp-constants",
    "V₁, W₁, L₁ and K₁, as symarc.theory computes them, are bounds on a ball.",
    expect="supported",
    scope=SAMPLED_BALLS,
)
def moment_constants(evidence: Evidence) -> None:
    sample_constants(evidence, "V₁", "W₁", "L₁", "K₁")


@claim(
    "sharp-constants-shift-free",
    "R ≥ f_*, L₂ and K₂, which do not change when f₀ gains a constant, are bounds on a ball.",
    expect="supported",
    scope=SAMPLED_BALLS,
)
def shift_free_constants(evidence: Evidence) -> None:
    sample_constants(evidence, "R", "L₂", "K₂")


@claim(
    "sharp-constants-figure-5",
    "On the unit ball about the state of Figure 5, K₀ is 1.47e6 and K₂ is 90.6. "
    "The least Lipschitz constant is between 18 and 20.",
    expect="supported",
    scope="that ball, with w = 1",
)
def at_figure_5(evidence: Evidence) -> None:
    loose, sharp = paper_constants(FIGURE_5).K, sharp_constants(FIGURE_5).K
    evidence.observe(
        f"K₀ = {loose:.4g}, and the sharper constant is {sharp:.4g}.",
        round(loose, -4) == 1.47e6 and round(sharp, 1) == 90.6,
    )
    bound = H.bound_lipschitz_constant(FIGURE_5, radius=1)
    lower, upper = math.floor(10 * bound.lower) / 10, math.ceil(10 * bound.upper) / 10
    evidence.confirm(
        f"Subdivision in interval arithmetic bounds the least constant by {upper}, and two exact "
        f"states attain {lower}. That bound has no certificate.",
        lower >= 18 and upper <= 20,
    )
    evidence.holds("change in ∂H ≤ 20d", testing.lipschitz(H, 20, centre=FIGURE_5))
