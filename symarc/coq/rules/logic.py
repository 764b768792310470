"""The rules that rearrange a goal or its hypotheses."""

from collections.abc import Callable
from functools import partial

from symarc.coq.curvature import prove_chord
from symarc.coq.lemmas import conclude
from symarc.coq.rules.step import Step
from symarc.coq.segments import Segment, Substitution
from symarc.coq.sum_bounds import COUNT
from symarc.coq.syntax import make_difference, replace
from symarc.coq.theorems import (
    Code,
    Source,
    Theorem,
    apply_theorem,
    assume,
    derive,
    derive_by_tactic,
    discharge,
    instantiate,
    state_claim,
)
from symarc.verifier.terms import ONE, Claim, Term, make_total


class Evident(Step):
    def prove_relation(self) -> Theorem:
        return self.scope.prove(self.goal)

    def prove_along(self, segment: Segment) -> Theorem:
        return prove_chord(self.goal.term, 1, self.scope, segment)


class Rewrite(Step):
    def prove_relation(self) -> Theorem:
        return self.rewrite_goal(self.get_term("term"), self.subproofs[0].prove_goal())

    def prove_along(self, segment: Segment) -> Theorem:
        equation = self.scope.prove_equal(self.goal.term, self.get_term("term"))
        theorem = self.subproofs[0].prove_along(segment)
        return segment.transfer(segment.state(self.goal), equation, theorem)


class Contradiction(Step):
    def prove_relation(self) -> Theorem:
        return self.prove_condition(self.goal)

    def prove_condition(self, claim: Claim) -> Theorem:
        return derive(claim, t"rule_contradiction {self.subproofs[0].prove_goal()}")

    def prove_along(self, segment: Segment) -> Theorem:
        absurdity = segment.start.apply(self.subproofs[0].prove_goal())
        return derive(segment.state(self.goal), t"rule_contradiction {absurdity}")


class Cases(Step):
    def prove_relation(self) -> Theorem:
        return self.prove_condition(self.goal)

    def prove_condition(self, claim: Claim) -> Theorem:
        return self._join(lambda case: case.prove(claim), Substitution())

    def prove_along(self, segment: Segment) -> Theorem:
        return self._join(lambda case: case.prove_along(segment), segment.start)

    def _join(self, prove: Callable[[Step], Theorem], point: Substitution) -> Theorem:
        theorems = [prove(case) for case in self.subproofs]
        implications = [
            discharge(theorem, [point.state(x) for x in self.get_new_hypotheses(case)])
            for case, theorem in zip(self.subproofs, theorems, strict=True)
        ]
        lemma = "rule_cases" if len(theorems) == 2 else "rule_cases_strict"
        return derive(theorems[0].statement, t"{lemma} {implications}")


class Instance(Step):
    def prove_relation(self) -> Theorem:
        (general,), record = self.subproofs, self.record.get_record("values")
        values = {name: record.get_term(name, self.scope.context) for name in record.fields}
        proofs = {
            state_claim(x): partial(self.scope.prove, Claim(replace(x.term, values), x.relation))
            for x in self.get_new_hypotheses(general)
        }
        theorem = instantiate(general.prove_goal(), values, proofs)
        return self.rewrite_goal(replace(general.goal.term, values), theorem)


class Summand(Step):
    def prove_relation(self) -> Theorem:
        summand, sign = self.get_term("term"), self.subproofs[0].prove_goal()
        total = make_total(summand)
        if self.goal.relation == ">":
            count = conclude(t"1 < {COUNT}", [self.scope.prove(Claim(COUNT - ONE, ">"))])
            proof = t"rule_summand_strict {summand:fun} {sign:all} {count} Hi"
            bound = derive(t"{summand} < {total}", proof)
        else:
            bound = derive(t"{summand} <= {total}", t"rule_summand {summand:fun} {sign:all} Hi")
        gap = make_difference(total, summand)
        return self.rewrite_goal(gap, conclude(Claim(gap, self.goal.relation), [bound]))


class Support(Step):
    """The subproof is applied to the m points at which the weight is positive."""

    def prove_relation(self) -> Theorem:
        weight, (inner,) = self.get_term("weight"), self.subproofs
        positive = state_claim(Claim(weight, ">")).text

        def restrict_symbol(symbol: Term) -> Source:
            if symbol.operator == "matrix":
                return t"(fun a b => {symbol:fun} (index a) (index b))"
            return t"(fun j => {symbol:fun} (index j))" if symbol.is_pointwise else t"{symbol}"

        def restrict_hypothesis(hypothesis: Code) -> Source:
            if hypothesis.text == positive:
                proof: Source = "(proj2 (A j Hj))"
            else:
                proof = t"({assume(hypothesis):all} (index j) (proj1 (A j Hj)))"
            return t"ltac:(intros j Hj; generalize {proof}; restrict_sums n B; exact (fun X => X))"

        signs = (
            self.scope.prove(Claim(weight, ">=")),
            self.scope.prove(Claim(make_total(weight), ">")),
        )
        application = apply_theorem(inner.prove_goal(), restrict_symbol, restrict_hypothesis, "m")
        return derive_by_tactic(
            self.goal,
            t"destruct (rule_support n {weight:fun} {signs[0]:all} {signs[1]}) as (m & index & M & "
            t"A & B); restrict_sums n B; exact ({application} O M)",
        )
