"""From the record of a step to its translation."""

from symarc.coq.rules.calculus import Interior, Limit, Taylor
from symarc.coq.rules.convexity import Composition, Derivative, Piecewise, ZeroSet
from symarc.coq.rules.finite import Components, Evaluate, Semidefinite
from symarc.coq.rules.logic import (
    Cases,
    Contradiction,
    Evident,
    Instance,
    Rewrite,
    Summand,
    Support,
)
from symarc.coq.rules.step import Step
from symarc.coq.scope import Scope
from symarc.verifier.parser import parse_claims
from symarc.verifier.records import Record
from symarc.verifier.terms import Claim

STEPS: dict[str, type[Step]] = {
    "evident": Evident,
    "rewrite": Rewrite,
    "contradiction": Contradiction,
    "cases": Cases,
    "instance": Instance,
    "summand": Summand,
    "taylor": Taylor,
    "interior": Interior,
    "support": Support,
    "derivative": Derivative,
    "composition": Composition,
    "zero_set": ZeroSet,
    "piecewise": Piecewise,
    "limit": Limit,
    "components": Components,
    "evaluate": Evaluate,
    "semidefinite": Semidefinite,
}


def read_step(goal: Claim, scope: Scope, record: Record) -> Step:
    for lemma in record.get_records("lemmas"):
        (claim,) = parse_claims(lemma.get("claim", str), scope.context.symbols)
        step = read_step(claim, scope, lemma)
        if claim.relation == "convex":
            scope = scope.add_convex_lemma(claim, step.prove_along)
        else:
            scope = scope.add_lemma(claim, step.prove_goal)
    return STEPS[record.get("rule", str, "evident")](goal, scope, record, read_step)
