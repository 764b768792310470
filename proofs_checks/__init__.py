"""The statements of arXiv:2310.07680 as claims, one module for each part.

`symarc check` runs them, and so does `pytest --pyargs proofs_checks`.
"""

from copy import replace

from symarc.checks import claims_of

PAPER = (
    "T. Matsubara, Hamiltonian Dynamics of Bayesian Inference Formalised by Arc Hamiltonian "
    "Systems, arXiv:2310.07680"
)
_PARTS = (
    "introduction",
    "duality",
    "saddle",
    "arc_fields",
    "uniqueness",
    "blow_up",
    "domain",
    "examples",
    "variations",
    "lipschitz",
    "assumptions",
    "flows",
    "figures",
    "structure",
    "long_times",
    "moments",
    "shift_free",
    "sharp",
    "schemes",
)
# The proved claims that cannot be exported to Coq. The tests run Coq on every other one.
COQ_EXCLUSIONS = frozendict(
    {
        "theorem-6": "Coq's libraries have no existence theorem for differential equations",
        "assumption-3-sharp": "a derivative of a gradient is not translated to Coq",
        "assumption-3-shift-free": "a derivative of a gradient is not translated to Coq",
    }
)
CLAIMS = [
    replace(
        claim,
        module=__name__,
        is_confirmed_by_coq=claim.expected == "proved" and claim.id not in COQ_EXCLUSIONS,
    )
    for claim in claims_of(*(f"{__name__}.{part}" for part in _PARTS))
]
