"""Proof trees, as the prover builds them and as a certificate stores them."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from symarc.verifier.records import Json
from symarc.verifier.terms import ONE, Claim, Term, make_term

type Argument = Term | Claim | str | int | Sequence[Argument] | Mapping[str, Argument]
type Arguments = dict[str, Argument]


@dataclass(frozen=True, eq=False)
class Proof:
    """A step that proves `claim` by a rule of the verifier.

    `summand` is set if the claim is its nonnegative total. For readers, `method` names the
    argument, `variable` is what a derivative is taken by, and `assumed` is what an interior adds.
    """

    claim: Claim
    rule: str = "evident"
    arguments: Mapping[str, Argument] = frozendict()
    lemmas: Sequence[Proof] = ()
    subproofs: Sequence[Proof] = ()
    method: str = ""
    summand: Term | None = None
    variable: Term | None = None
    assumed: Sequence[Claim] = ()

    @property
    def is_evident(self) -> bool:
        return self.rule == "evident" and not self.lemmas

    def with_lemmas(self, lemmas: Iterable[Proof]) -> Proof:
        return copy.replace(self, lemmas=(*lemmas, *self.lemmas))

    def to_json(self) -> dict[str, Json]:
        step: dict[str, Json] = {"rule": self.rule}
        step |= {key: _to_json(x) for key, x in self.arguments.items()}
        if self.lemmas:
            step["lemmas"] = [{"claim": str(x.claim), **x.to_json()} for x in self.lemmas]
        if self.subproofs:
            step["subproofs"] = [subproof.to_subproof_json() for subproof in self.subproofs]
        return step

    def to_subproof_json(self) -> dict[str, Json]:
        """The verifier spells a subgoal in its own way, so restate it where its form matters."""
        if self.rule not in ("evident", "cases", "evaluate") or self.claim.term.operator == "guard":
            return self.to_json()
        if self.rule != "evident":
            step = copy.replace(self, lemmas=()).to_json()
            return copy.replace(
                self, rule="evident", arguments={}, subproofs=()
            ).to_subproof_json() | {"subproofs": [step]}
        return copy.replace(self, rule="rewrite", arguments={"term": self.claim.term}).to_json()


def rewrite(claim: Claim, term: Term, lemmas: Iterable[Proof] = (), method: str = "") -> Proof:
    """Prove `claim` by an equal `term`, whose sign is evident after `lemmas`."""
    needed = [lemma for lemma in lemmas if not lemma.is_evident]
    return Proof(claim, "rewrite", {"term": term}, needed, method=method)


def group(term: Term) -> Term:
    """Keep a sum or product whole inside another, so that the verifier finds its lemma."""
    return make_term("power", term, ONE) if term.operator in ("add", "multiply") else term


def _to_json(argument: Argument) -> Json:
    if isinstance(argument, Term | Claim | str):
        return str(argument)
    if isinstance(argument, Mapping):
        return {key: _to_json(value) for key, value in argument.items()}
    return argument if isinstance(argument, int) else [_to_json(item) for item in argument]
