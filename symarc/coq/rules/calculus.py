"""The rules of calculus in one variable."""

import copy
from functools import cached_property, partial
from string.templatelib import Template

from symarc.coq.derivatives import format_function, prove_slope
from symarc.coq.infinity import prove_limit_at_infinity
from symarc.coq.lemmas import conclude
from symarc.coq.limits import Approach
from symarc.coq.rules.step import Step
from symarc.coq.scope import Scope
from symarc.coq.segments import Segment, assume_range
from symarc.coq.syntax import make_difference, make_negation, make_product, make_sum, replace
from symarc.coq.theorems import (
    Theorem,
    derive,
    discharge,
    pair_proofs,
    state_claim,
    state_conjunction,
)
from symarc.verifier.derivatives import differentiate
from symarc.verifier.rules import get_variable, get_weak_bounds
from symarc.verifier.terms import ONE, Claim, Term


class RangeStep(Step):
    """A step whose first subproof is about a derivative of a function, within bounds."""

    @cached_property
    def variable(self) -> Term:
        return self.subproofs[0].scope.context.symbols[self.record.get("variable", str)]

    @cached_property
    def bounds(self) -> tuple[Claim, ...]:
        return self.get_new_hypotheses(self.subproofs[0])

    def list_derivatives(self, order: int) -> list[Term]:
        derivatives = [self.get_term("function", self.subproofs[0])]
        for _ in range(order):
            derivatives.append(differentiate(derivatives[-1], {self.variable.name: ONE}))
        return derivatives

    def format_functions(self, derivatives: list[Term]) -> Template:
        """Return the domain and the functions, as the first arguments of a lemma."""
        domain = state_conjunction([*map(state_claim, self.bounds)])
        functions = [format_function(x, self.variable) for x in derivatives]
        return t"(fun {self.variable:bind} => {domain}){functions}"

    def prove_derivatives(self, derivatives: list[Term]) -> list[Theorem]:
        return [
            self.generalise(prove_slope(x, self.variable, self.variable, self.subproofs[0].prove))
            for x in derivatives[:-1]
        ]

    def prove_member(self, point: Term) -> Template:
        proofs = [self.scope.prove(Claim(self.evaluate(x, point), r)) for x, r in self.bounds]
        return t"{pair_proofs(proofs)}"

    def generalise(self, theorem: Theorem) -> Theorem:
        return discharge(theorem, [*map(state_claim, self.bounds)], self.variable)

    def evaluate(self, term: Term, point: Term) -> Term:
        return replace(term, {self.variable.name: point})


class Taylor(RangeStep):
    def prove_relation(self) -> Theorem:
        (inner, rest), order = self.subproofs, self.record.get("order", int)
        start, end = self.get_term("start"), self.get_term("end")
        derivatives, step = self.list_derivatives(order), make_difference(end, start)
        premises = [self.prove_member(start), self.prove_member(end)]
        parts = [
            self.evaluate(derivatives[0], end),
            make_negation(self.evaluate(derivatives[0], start)),
        ]
        if order == 1:
            premises.append(t"{self.scope.prove(Claim(step, '>='))}")
        else:
            parts.append(make_negation(make_product([self.evaluate(derivatives[1], start), step])))
        signs = (
            t"(taylor_{order}_sign {self.format_functions(derivatives)} {start} {end} "
            t"ltac:(unfold is_interval; intros; repeat split; lra)"
            t"{self.prove_derivatives(derivatives)}{premises})"
        )
        sign = self.generalise(inner.prove_goal())
        proof = t"proj1 {signs} {sign}"
        if inner.goal.relation == ">":
            proof = t"proj2 {signs} {sign} {self.scope.prove(Claim(step, '!='))}"
        remainder = derive(Claim(make_sum(parts), inner.goal.relation), proof)
        difference = rest.prove_equal(
            make_difference(self.goal.term, remainder.right), rest.goal.term
        )
        return conclude(self.goal, [remainder, rest.prove_goal(), difference])

    def prove_condition(self, claim: Claim) -> Theorem:
        return self.subproofs[1].prove(claim)


class Limit(RangeStep):
    def prove_relation(self) -> Theorem:
        (inner, final), start = self.subproofs, self.get_term("start")
        function, slope = derivatives = self.list_derivatives(1)
        limit = prove_limit_at_infinity(function, self.variable, start, self.scope)
        equation = self.scope.prove_equal(limit.right, final.goal.term)
        falling = make_negation(slope)
        sign = conclude(
            Claim(falling, self.goal.relation),
            [inner.prove_goal(), inner.prove_equal(falling, inner.goal.term)],
        )
        value = self.evaluate(function, start)
        proof = (
            t"{'proj2' if self.goal.relation == '>' else 'proj1'} "
            t"(rule_limit {self.format_functions(derivatives)} {start} _ ltac:(cbv beta; intros; "
            t"repeat split; lra){self.prove_derivatives(derivatives)} {self.prove_member(start)} "
            t"{limit} (rule_rewrite (Rle 0) {equation} {final.prove_goal()})) "
            t"{self.generalise(sign)}"
        )
        return self.rewrite_goal(value, derive(Claim(value, self.goal.relation), proof))


class Interior(Step):
    """The bounds become strict for one symbol after another."""

    def prove_relation(self) -> Theorem:
        return self._prove_closed(0, self.goal)

    def prove_condition(self, claim: Claim) -> Theorem:
        return self._prove_closed(0, claim)

    def prove_along(self, segment: Segment) -> Theorem:
        return self._prove_closed_along(0, segment)

    @cached_property
    def _approaches(self) -> list[Approach]:
        approaches: list[Approach] = []
        scope = self.scope
        hypotheses = list(scope.context.hypotheses)
        for name in self.record.get_list("symbols", str):
            symbol, inner = scope.context.symbols[name], scope
            bounds = get_weak_bounds(symbol, hypotheses, scope.context)
            hypotheses = [x for x in hypotheses if x not in bounds] + [
                Claim(x.term, ">") for x in bounds
            ]
            for bound in bounds:
                inner = inner.assume(Claim(bound.term, ">"))
            approaches.append(
                Approach(scope, inner, symbol, partial(self._prove_needed, len(approaches), scope))
            )
            scope = inner
        return approaches

    def _prove_needed(self, index: int, scope: Scope, claim: Claim) -> Theorem:
        return scope.try_to_prove(claim) or self._prove_closed(index, claim)

    def _prove_closed(self, index: int, claim: Claim) -> Theorem:
        """Prove `claim` where the bounds are strict for the symbols before `index`."""
        if index == len(self._approaches):
            return self.subproofs[0].prove(claim)
        approach = self._approaches[index]
        if claim.relation not in (">=", "=="):
            return approach.scope.prove(claim)
        moved = approach.substitution.apply(self._prove_closed(index + 1, claim))
        lemma = "rule_interior" if claim.relation == ">=" else "rule_interior_zero"
        return derive(
            claim, t"{lemma} {approach.prove_limit(claim.term)} {approach.prove_eventually(moved)}"
        )

    def _prove_closed_along(self, index: int, segment: Segment) -> Theorem:
        if index == len(self._approaches):
            return self.subproofs[0].prove_along(segment)
        approach = self._approaches[index]

        def prove_increase() -> Theorem:
            assert segment.prove_increase
            statement = moved.state(Claim(get_variable(self.scope.context), "increasing"))
            return conclude(
                statement, [segment.prove_increase(), *assume_range(approach.parameter, ">")], "nra"
            )

        moved = segment.prepend(approach.substitution)
        moved = copy.replace(moved, prove_increase=segment.prove_increase and prove_increase)
        eventually = approach.prove_eventually(self._prove_closed_along(index + 1, moved))
        limits = segment.apply(approach.prove_limit(self.goal.term))
        if self.goal.relation == "convex":
            return derive(segment.state(self.goal), t"rule_interior_convex {limits} {eventually}")
        return derive(
            segment.state(self.goal), t"rule_interior_increasing {limits[:2]} {eventually}"
        )
