"""A step of a certificate, which gives theorems on demand."""

from collections.abc import Callable
from functools import cache, cached_property

from symarc.coq.equations import equate
from symarc.coq.scope import Scope
from symarc.coq.segments import Segment
from symarc.coq.syntax import make_difference
from symarc.coq.theorems import Theorem, derive, make_predicate, state_claim
from symarc.verifier.records import Record
from symarc.verifier.rules import RULES
from symarc.verifier.terms import Claim, Term

type StepReader = Callable[[Claim, Scope, Record], Step]


class Step:
    """A rule applied to `goal`, in a scope that has the step's lemmas."""

    def __init__(self, goal: Claim, scope: Scope, record: Record, read_step: StepReader) -> None:
        self.goal, self.scope, self.record, self.read_step = goal, scope, record, read_step
        self.prove = cache(self._prove)

    def prove_relation(self) -> Theorem:
        """Prove a goal that is a relation."""
        raise NotImplementedError

    def prove_along(self, segment: Segment) -> Theorem:
        """Prove a goal that is a convexity or a monotonicity, along one segment."""
        raise NotImplementedError

    def prove_condition(self, claim: Claim) -> Theorem:
        """Prove a claim that is evident in the subproofs where the goal's term is normalised."""
        return self.scope.prove(claim)

    @cached_property
    def subproofs(self) -> list[Step]:
        rule, _ = RULES[self.record.get("rule", str, "evident")]
        subgoals = rule(self.goal, self.scope.context, self.record)
        return [
            self.read_step(goal, self.scope.enter(context), self.get_subrecord(index))
            for index, (goal, context) in enumerate(subgoals)
        ]

    def get_subrecord(self, index: int) -> Record:
        records = self.record.get_records("subproofs")
        return records[index] if index < len(records) else Record({})

    def get_new_hypotheses(self, subproof: Step) -> tuple[Claim, ...]:
        return subproof.scope.context.hypotheses[len(self.scope.context.hypotheses) :]

    def get_term(self, key: str, subproof: Step | None = None) -> Term:
        return self.record.get_term(key, (subproof or self).scope.context)

    def prove_goal(self) -> Theorem:
        return self.prove(self.goal)

    def prove_equal(self, left: Term, right: Term) -> Theorem:
        """Prove an identity between terms that are defined wherever the goal's term is."""
        difference = self.prove(Claim(make_difference(left, right), "=="))
        return equate(left, right, t"Rminus_diag_uniq _ _ {difference}")

    def rewrite_goal(self, term: Term, theorem: Theorem) -> Theorem:
        """Prove the goal from its relation for an equal term."""
        predicate = make_predicate(lambda x: state_claim(Claim(x, self.goal.relation)))
        equation = self.scope.prove_equal(self.goal.term, term)
        return derive(self.goal, t"rule_rewrite {predicate} {equation} {theorem}")

    def _prove(self, claim: Claim) -> Theorem:
        """Prove the goal, or what must hold for its term to be defined."""
        if claim == self.goal:
            return self.prove_relation()
        return self.scope.try_to_prove(claim) or self.prove_condition(claim)
