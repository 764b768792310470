"""The space (M, d) and the energy on it (Sections 2.2, 4.2 and 4.3)."""

import sympy as sp

from proofs_checks.arc_fields import TRIANGLE
from proofs_checks.duality import PAIRING_BOUND
from proofs_checks.notation import EVERY_N, IN_M, format_norm, state
from proofs_checks.printed import ON_M
from symarc import State, Verdict
from symarc.checks import Derivation, Evidence, Nonnegative, claim, state_claim
from symarc.theory import ArcHamiltonianSystem, distance

_EVERY_WEIGHT = f"{EVERY_N} and every weight"
_DISTANCE = format_norm("f - g", "P - Q")

assumption_5 = state_claim(
    "assumption-5",
    "The norms dominate the pairing.",
    PAIRING_BOUND,
    scope=f"{EVERY_N}, reading ‖x - v‖ + ‖z - y‖ for d_* as Appendix B.4 does",
    remark="The rest of the assumption, that d_* is the sum of the two distances, is (16).",
)
assumption_5_literal = state_claim(
    "assumption-5-literal",
    "‖x - z‖ + ‖v - y‖, as printed, is a distance between (x, z) and (v, y).",
    state(
        "At(Abs(f - P) + Abs(v - y), v=f, y=P) == 0",
        n=1,
        P="vector",
        witness={"f": ["1"], "P": ["0"], "v": ["1"], "y": ["0"]},
    ),
    scope="ℝ × ℝ",
    erratum="typo",
    remark="Two letters are exchanged, which puts (1, 0) at the distance 2 from itself. In "
    "general x and z do not even lie in one space.",
)
assumption_6 = state_claim(
    "assumption-6",
    "M, where f ≥ log w and P is a probability, is a product of two convex sets.",
    state("(1 - s)*f + s*g >= log(w)", IN_M, "g >= log(w)", "s <= 1"),
    state("(1 - s)*P + s*Q >= 0", "s <= 1"),
    state("Total((1 - s)*P + s*Q) == 1"),
    scope=_EVERY_WEIGHT,
)
assumption_7 = state_claim(
    "assumption-7",
    "Equation (16), the weighted uniform distance plus the weighted total variation, is a metric.",
    state(f"{_DISTANCE} == {format_norm('g - f', 'Q - P')}"),
    state(f"At({_DISTANCE}, g=f, Q=P) == 0"),
    state(f"{_DISTANCE} >= Abs(f - g)/w + w*Abs(P - Q)"),
    state(
        f"{format_norm('f - h', 'P - S')} <= {_DISTANCE} + {format_norm('g - h', 'Q - S')}",
        hint=lambda proof: proof.use(TRIANGLE, x="f - g", y="P - Q", u="g - h", v="Q - S"),
    ),
    scope=_EVERY_WEIGHT,
    remark="The distance is the largest of these pointwise values.",
)
assumption_8 = state_claim(
    "assumption-8",
    "Equation (17) is finite on M, equals -log Z - ⟨f, P⟩, and ignores a constant in f.",
    state("H == -log(Z) - Expect(f)"),
    state("At(H, f=f + c) == H"),
    scope=EVERY_N,
)


@claim(
    "proposition-1",
    "(M, d) is complete.",
    expect="supported",
    scope=f"{EVERY_N}; one Cauchy sequence",
    erratum="typo",
    remark="In the proof, n → 0 stands for n → ∞.",
)
def proposition_1(evidence: Evidence) -> None:
    evidence.argue("M is defined by weak linear constraints, so it is closed in the complete ℝ²ⁿ.")
    system, limit = ArcHamiltonianSystem(ON_M.subs(w=[1, 2])), State([0, "log(2)"], [1, 0])
    steps = [sp.Rational(1, 10**k) for k in (1, 5, 25)]
    terms = [State([e, sp.log(2) + e], [1 - e, e]) for e in steps]
    evidence.confirm(
        "A sequence that tends to a corner of M has its limit in M, and a point past it is not.",
        all(term in system for term in (*terms, limit))
        and distance(terms[-1], limit, [1, 2]) < 1e-24
        and State([0, sp.log(2) - steps[-1]], [1, 0]) not in system,
    )


@claim(
    "remark-3",
    "Section 4 holds on every Polish space Θ.",
    expect="undecided",
    scope="infinite Θ",
)
def remark_3(evidence: Evidence) -> Verdict:
    reason = (
        "The proofs here are for every finite Θ. None of their constants depends on the number "
        "of points, but limits of integrals on an infinite Θ are beyond these checks."
    )
    return Verdict("undecided", steps=[reason])


def _bound_entry(proof: Derivation) -> Nonnegative:
    entry = proof.show("Abs(v - 1) <= Total(Abs(v - 1))")
    return proof.bound("v - 1").below + entry + "1/2 - Total(Abs(v - 1))"


@claim(
    "section-2.2-interior",
    "The nonnegative measures have no interior point in total variation.",
    expect="refuted",
    scope=EVERY_N,
    erratum="wording",
    theorems=[state("v >= 1/2", "Total(Abs(v - 1)) <= 1/2", hint=_bound_entry)],
    remark="The sentence is meant for an infinite Θ, where it is true.",
)
def section_2_2_interior(evidence: Evidence) -> Verdict:
    return evidence.refuted("the ball of radius 1/2 about P = (1, ..., 1)")


@claim(
    "section-2.2-interior-corrected",
    "The nonnegative measures have no interior point if Θ is infinite.",
    expect="supported",
    scope="Θ = ℕ, at the measure with masses 2⁻ᵏ",
)
def section_2_2_interior_corrected(evidence: Evidence) -> None:
    k = sp.Symbol("k", positive=True)
    evidence.confirm(
        "Changing the sign of the k-th mass moves the measure by 2·2⁻ᵏ, which tends to 0.",
        sp.limit(2 * 2**-k, k, sp.oo) == 0,
    )
