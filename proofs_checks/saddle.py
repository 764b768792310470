"""Saddle functions and compatibility (Section 3.2, Appendices B.3, C.2 and C.3)."""

from proofs_checks.notation import EVERY_N, IN_M, ON_ALL_OF_M, state
from proofs_checks.printed import H
from symarc import Hamiltonian, Verdict, testing
from symarc.checks import Derivation, Evidence, Nonnegative, Notation, claim, state_claim

STEP_IN_M = state("H", IN_M, question="stays_in_domain")
_LOWER_BOUND = "At(H, f=g, P=Q) - H >= Total((g - f)*At(d1, f=g, P=Q)) + Total(d2*(Q - P))"
# c is the centre of the square that f selects, and r the distance from (c, c).
_TWO_SQUARES = Notation(
    dict.fromkeys("PgQ", "vector"),
    {
        "c": "3/2 + (f - 3/2)/Abs(f - 3/2)",
        "r": "Max(Abs(f - c), Abs(P - c))",
        "H": "Total(1/2 - c)/2",
        "d1": "Gradient(H, f)",
        "d2": "Gradient(H, P)",
    },
)

lemma_5 = state_claim(
    "lemma-5",
    "G = -log Z is concave in f and convex in P.",
    state("G", question="saddle"),
    scope=EVERY_N,
)
proposition_2 = state_claim(
    "proposition-2",
    "H is concave in f and convex in P.",
    state("H", question="saddle"),
    scope=EVERY_N,
)
proposition_3 = state_claim(
    "proposition-3",
    "H is compatible: it is saddle, and each step Φₛ stays in M.",
    state("H", IN_M, question="compatible"),
    scope=ON_ALL_OF_M,
    remark="The printed proof checks the mass of P and the bound on f. The sign of P holds too.",
)
definition_4 = state_claim(
    "definition-4",
    "Each step Φₛ, for s in [0, 1], stays in M, from the faces of the simplex too.",
    STEP_IN_M,
    scope=ON_ALL_OF_M,
)
footnote_6 = state_claim(
    "footnote-6",
    "With the other sign convention, which the footnote allows, a full step from any state "
    "leaves M. So H is compatible nowhere.",
    state("f + d2 < log(w)"),
    scope=ON_ALL_OF_M,
)


@claim(
    "lemma-4",
    "For any saddle H, H(v, y) - H(x, z) lies between two linear estimates from ∂₁H and ∂₂H.",
    expect="refuted",
    scope="saddle functions on any domain",
    erratum="error",
    repair="Assume a product domain. The minimum free energy has one, and both bounds hold for it.",
    remark="The proof passes through the point (x, y), which need not lie in the domain. On a "
    "product domain, such as the paper's M, it is sound.",
    theorems=[
        _TWO_SQUARES.state(
            _LOWER_BOUND,
            *("r <= 1/2", "At(r, f=g, P=Q) <= 1/2"),
            n=1,
            witness={"f": ["1/2"], "P": ["1/2"], "g": ["5/2"], "Q": ["5/2"]},
        ),
        *(
            _TWO_SQUARES.state(
                "H", f"{a} <= f <= {b}", f"{a} <= P <= {b}", question="compatible", n=1
            )
            for a, b in [(0, 1), (2, 3)]
        ),
    ],
)
def lemma_4(evidence: Evidence) -> Verdict:
    evidence.note(
        "H is 0 on [0, 1]², -1 on [2, 3]², and infinite elsewhere. No line x = c or z = c meets "
        "both squares, so H is saddle and compatible on their union if it is on each."
    )
    return evidence.refuted(
        "H = 0 on [0, 1]² and -1 on [2, 3]²: (x, z) = (1/2, 1/2) and (v, y) = (5/2, 5/2) "
        "give -1 ≥ 0"
    )


@claim(
    "lemma-4-corrected",
    "Lemma 4 holds if (x, y) lies in the domain too, as it does in a product domain.",
    expect="supported",
    scope="samples of the tempered free energy",
)
def lemma_4_corrected(evidence: Evidence) -> None:
    evidence.argue(
        "Add the tangent bound (S8) from (x, z) to (x, y), and (S9) from there to (v, y)."
    )
    tempered = Hamiltonian("-log(Expect(exp(-beta*f)))/beta - Expect(f)", beta="positive")
    evidence.holds("The lower bound", testing.lemma_4_lower(tempered, n=(1, 8)))
    evidence.holds("The upper bound", testing.lemma_4_upper(tempered, n=(1, 8)))


def _use_tangents(proof: Derivation, start: str, end: str, in_P: str) -> Nonnegative:
    """Return the gaps of the tangents: in f from `start` to `end` at Q, and in P by `in_P`."""
    exponent = f"{start} - {end} + log(At(Z, f={start}, P=Q)/At(Z, f={end}, P=Q))"
    in_f = proof.tangent(exponent) * f"At(P_star, f={start}, P=Q)"
    return in_f.total() + proof.tangent(in_P)


@claim(
    "lemma-4-free-energy",
    "Both bounds of Lemma 4 hold for the minimum free energy.",
    expect="proved",
    scope=f"{EVERY_N} and every two states",
    theorems=[
        state(
            _LOWER_BOUND,
            hint=lambda proof: _use_tangents(proof, "g", "f", "log(At(Z, P=Q)/Z)"),
        ),
        state(
            "At(H, f=g, P=Q) - H <= Total((g - f)*At(d1, P=Q)) + Total(At(d2, P=Q)*(Q - P))",
            hint=lambda proof: _use_tangents(proof, "f", "g", "log(Z/At(Z, P=Q))"),
        ),
    ],
)
def lemma_4_free_energy(evidence: Evidence) -> Verdict:
    evidence.holds("The lower bound", testing.lemma_4_lower(H, n=(1, 8)))
    evidence.holds("The upper bound", testing.lemma_4_upper(H, n=(1, 8)))
    return evidence.proved()
