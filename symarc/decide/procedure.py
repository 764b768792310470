"""The order of attempts on one statement. Only an accepted certificate decides it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from symarc.errors import InputError
from symarc.prover.proofs import Proof
from symarc.prover.statements import StatementProver, find_contradiction
from symarc.search.budget import Budget, DecisionTimeoutError
from symarc.search.counterexamples import CounterexampleSearch, find_example
from symarc.search.points import Point
from symarc.search.targets import Counterexample, create_targets
from symarc.verifier.certificates import FORMAT, VERSION, Certificate, verify_certificate
from symarc.verifier.errors import CertificateError
from symarc.verifier.records import Json
from symarc.verifier.statements import Obligation, Statement
from symarc.verifier.terms import Claim

# Each round of proof search has a range of depths, and a limit of work for each obligation.
FIRST_ROUND = range(2, 5), 3_000
_SECOND_ROUND = range(4, 9), 16_000
_NARROWED_ROUND = range(3, 8), 5_000


@dataclass
class Decision:
    """What is known of `statement`. There is a `certificate` only if the verifier accepted it."""

    statement: Statement
    certificate: Certificate | None = None
    proofs: dict[int, Proof] = field(default_factory=dict)
    counterexample: Counterexample | None = None
    undefined: Claim | None = None
    tried: list[str] = field(default_factory=list)

    @property
    def status(self) -> str:
        if self.certificate is None:
            return "undecided"
        return "refuted" if self.counterexample else "proved"

    @property
    def unproved(self) -> list[Obligation]:
        return [x for k, x in enumerate(self.statement.obligations) if k not in self.proofs]


class DecisionProcedure:
    """A brief search, a proof, a thorough search, and deeper proofs, until one succeeds."""

    def __init__(self, fields: dict[str, Json], budget: Budget) -> None:
        self.fields, self.budget = fields, budget
        self.prover = StatementProver(fields, budget)
        self.statement = self.prover.statement
        self.decision = Decision(self.statement)
        self.searches: list[CounterexampleSearch] = []
        self._example: Point | None = None

    def run(self) -> Decision:
        try:
            with np.errstate(all="ignore"):
                self._decide()
        except DecisionTimeoutError:
            self.decision.tried.append(
                f"the time ran out; allow more than seconds={self.budget.seconds:g}"
            )
        except CertificateError as error:
            self.decision.tried.append(f"the verifier, which stopped: {error}")
        except RecursionError:
            self.decision.tried.append(
                "the verifier, which stopped: a derivative is nested too deeply"
            )
        return self.decision

    def prove(self, depths: range, work: float) -> bool:
        """Search for proofs, and return whether the verifier accepts their certificate."""
        prover, decision = self.prover, self.decision
        try:
            is_complete = prover.prove(depths, work)
        finally:
            decision.statement, decision.proofs = prover.statement, prover.proofs
            decision.undefined = prover.undefined
        if not is_complete:
            return False
        is_unchanged = prover.statement is self.statement
        example = is_unchanged and self._example or find_example(prover.statement, self.budget)
        if not example:
            decision.tried.append("a search for a state in the scope, which found none")
            return False
        steps: list[Json] = [prover.proofs[k].to_subproof_json() for k in range(len(prover.proofs))]
        proof: Json = {"example": example.to_json(prover.statement), "steps": steps}
        return self._certify(prover.fields, "proof", proof)

    def _decide(self) -> None:
        self._example = find_example(self.statement, self.budget)
        if self._example is None:
            self._require_consistent()
        self.searches = [
            CounterexampleSearch(target, self.budget)
            for obligation in self.statement.obligations
            for target in create_targets(self.statement, obligation)
        ]
        if self._refute(CounterexampleSearch.search_briefly) or self.prove(*FIRST_ROUND):
            return
        self.decision.tried.append("tangents, squares, bounds on sums and calculus in one variable")
        if self._refute(CounterexampleSearch.search_thoroughly):
            return
        count = sum(search.state_count for search in self.searches)
        self.decision.tried.append(f"a search of {count:,} states, which found no witness")
        if self.prover.undefined or not self.prover.unproved or self.prove(*_SECOND_ROUND):
            return
        before = self.prover.statement, self.prover.proofs
        try:
            if self.prover.exclude_boundary():
                self.prove(*_NARROWED_ROUND)
        finally:
            if self.decision.certificate is None:
                self.decision.statement, self.decision.proofs = before

    def _refute(self, search: Callable[[CounterexampleSearch], Counterexample | None]) -> bool:
        proved = {self.prover.statement.obligations[k].claim for k in self.prover.proofs}
        for candidate in self.searches:
            found = None if candidate.target.obligation.claim in proved else search(candidate)
            if found and self._certify(self.fields, "witness", found.witness):
                self.decision.statement, self.decision.counterexample = self.statement, found
                return True
        return False

    def _certify(self, fields: dict[str, Json], key: str, evidence: Json) -> bool:
        certificate: Certificate = {"format": FORMAT, "version": VERSION, "statement": fields}
        certificate[key] = evidence
        try:
            verify_certificate(certificate)
        except CertificateError as error:
            self.decision.tried.append(f"a {key}, which the verifier rejected: {error}")
            return False
        self.decision.certificate = certificate
        return True

    def _require_consistent(self) -> None:
        with suppress(CertificateError):
            if claim := find_contradiction(self.statement, self.prover.engine):
                size = f" for n = {self.statement.n}" if self.statement.n else ""
                raise InputError(
                    f"the assumptions are contradictory{size}: the others exclude {claim}",
                    "correct or remove an assumption",
                )
