"""Limits as a scalar tends to infinity. It takes the values start + 1/t, and t tends to 0."""

from functools import cache
from string.templatelib import Template
from typing import NamedTuple

from symarc.coq.equations import generalise_power
from symarc.coq.identities import prove_identity
from symarc.coq.limits import prove_continuous
from symarc.coq.scope import Scope
from symarc.coq.syntax import (
    get_exponent,
    join,
    make_negation,
    make_product,
    make_sum,
    replace,
    split,
    unfold,
    ungroup,
)
from symarc.coq.theorems import Theorem, derive, instantiate
from symarc.verifier.functions import DEFINITIONS, PRIMITIVES
from symarc.verifier.parser import expand_template
from symarc.verifier.terms import ZERO, Claim, Term, make_number, make_term


class _Limit(NamedTuple):
    """A finite limit if `sign` is 0. Otherwise `theorem` says that sign*term diverges."""

    sign: int
    theorem: Theorem


def prove_limit_at_infinity(term: Term, variable: Term, start: Term, scope: Scope) -> Theorem:
    return _Limits(variable, start, scope).visit(term).theorem


class _Limits:
    def __init__(self, variable: Term, start: Term, scope: Scope) -> None:
        self.variable, self.scope, self.parameter = variable, scope, scope.create_symbol("t")
        self.values = {variable.name: make_sum([start, self.parameter**-1])}
        self.visit = cache(self._visit)

    def _visit(self, term: Term) -> _Limit:
        term = ungroup(term)
        if self.variable.name not in term.names:
            return self._converge(term, term, t"tends_constant _")
        if term is self.variable:
            return self._diverge(term, 1, term, t"diverges_variable _")
        head, operands = split(term)
        if head in DEFINITIONS:
            return self.visit(unfold(term))
        limits = [*map(self.visit, operands)]
        if not any(x.sign for x in limits):
            theorems = [x.theorem for x in limits]
            value = join(term, [x.right for x in theorems])
            return self._converge(term, value, prove_continuous(value, theorems, self.scope.prove))
        if head in ("Rplus", "Rmult"):
            first, second = sorted(zip(operands, limits, strict=True), key=lambda x: not x[1].sign)
            return self._combine(term, head == "Rplus", *first, *second)
        return self._apply(term, operands[0], *limits[0])

    def _combine(
        self, term: Term, is_sum: bool, a: Term, first: _Limit, b: Term, second: _Limit
    ) -> _Limit:
        """Add or multiply an operand `a` that diverges, and another."""
        sign, other, proof = first.sign, second.sign, t"{second.theorem}"
        if not other:
            value = second.theorem.right
            is_positive = sign > 0 if is_sum else self.scope.try_to_prove(Claim(value, ">"))
            other = 1 if is_positive else -1
            proof = t"(tends_Rmult (tends_constant {make_number(other)}) {proof})"
            if not is_sum:
                proof = t"{proof} {self.scope.prove(Claim(_scale(other, value), '>'))}"
        lemma = [["scale", "mult"], ["shift", "plus"]][is_sum][bool(second.sign)]
        combined = (make_sum if is_sum else make_product)([_scale(sign, a), _scale(other, b)])
        proof = t"diverges_{lemma} {first.theorem} {proof}"
        return self._diverge(term, sign if is_sum else sign * other, combined, proof)

    def _apply(self, term: Term, operand: Term, sign: int, theorem: Theorem) -> _Limit:
        """Apply a function of one operand, which diverges."""
        head, signed, exponent = split(term).head, _scale(sign, operand), get_exponent(term) or 0
        if head == "Ropp":
            return self._diverge(term, -sign, signed, t"{theorem}")
        if head == "pow":
            power, proof = (
                make_term("power", signed, make_number(exponent)),
                t"diverges_pow {exponent - 1} {theorem}",
            )
            return self._diverge(term, sign ** int(exponent), power, proof)
        plain = self._restate(operand if sign > 0 else make_negation(operand), signed, t"{theorem}")
        if head in ("sqrt", "power"):
            general = self._move(generalise_power(operand, exponent))
            if exponent < 0:
                return self._converge(
                    term,
                    ZERO,
                    t"tends_negative_power (e := {make_number(exponent)}) ltac:(lra) {plain}",
                )
            growth = t"(diverges_power (e := {make_number(exponent)}) ltac:(lra) {plain})"
            proof = t"diverges_equal {growth} {general}"
            return self._diverge(term, 1, term, proof)
        if head in ("ln", "Rabs") or (head == "exp" and sign > 0):
            proof = t"diverges_{head} {plain}"
            proof = (
                proof if sign > 0 else t"diverges_equal ({proof}) (fun _ => eq_sym (Rabs_Ropp _))"
            )
            return self._diverge(term, 1, term, proof)
        if head == "exp":
            inverse = t"(tends_inverse (diverges_exp {plain}))"
            proof = t"tends_equal {inverse} (fun _ => exp_reflect _) eq_refl"
            return self._converge(term, ZERO, proof)
        value = (
            ZERO if head == "Rinv" else expand_template(PRIMITIVES[term.operator].limits[1] or "")
        )
        proof = t"tends_{'inverse' if head == 'Rinv' else head} {plain}"
        if sign > 0:
            return self._converge(term, value, proof)
        opposite = {"Rinv": "Rinv_opp", "atan": "atan_opp", "erf": "erf_opp"}[head]
        return self._converge(term, make_negation(value), t"tends_odd {head} {opposite} ({proof})")

    def _move(self, equation: Theorem) -> Template:
        return t"(fun {self.parameter:bind} => {instantiate(equation, self.values, {})})"

    def _converge(self, term: Term, value: Term, proof: Template) -> _Limit:
        return _Limit(0, derive(t"tends {self._format_function(term)} {value}", proof))

    def _diverge(self, term: Term, sign: int, proved: Term, proof: Template) -> _Limit:
        return _Limit(sign, self._restate(_scale(sign, term), proved, proof))

    def _restate(self, term: Term, proved: Term, proof: Template) -> Theorem:
        """Prove that `term` diverges, from the proof that the equal term `proved` does."""
        original = derive(t"diverges {self._format_function(proved)}", proof)
        equation = self._move(prove_identity(term, proved))
        return derive(
            t"diverges {self._format_function(term)}", t"diverges_equal {original} {equation}"
        )

    def _format_function(self, term: Term) -> Template:
        return t"(fun {self.parameter:bind} => {replace(term, self.values):bare})"


def _scale(sign: int, term: Term) -> Term:
    return make_product([make_number(sign), term])
