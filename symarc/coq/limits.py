"""Limits at the boundary of a domain, from its interior, with 0*log(0) = 0."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial, reduce
from itertools import product
from string.templatelib import Template
from typing import NamedTuple

from gmpy2 import mpq

from symarc.coq.derivatives import Motion, differentiate_head, prove_power_domain
from symarc.coq.errors import CoqExportError
from symarc.coq.facts import make_power
from symarc.coq.identities import Prover, prove_identity
from symarc.coq.lemmas import conclude
from symarc.coq.scope import Scope
from symarc.coq.segments import Substitution, assume_range, get_range
from symarc.coq.sum_bounds import COUNT
from symarc.coq.syntax import (
    get_degree,
    group,
    make_difference,
    make_negation,
    make_product,
    make_sum,
    replace,
    split,
    unfold,
    ungroup,
)
from symarc.coq.theorems import (
    Code,
    Theorem,
    assume,
    derive,
    discharge,
    state_claim,
)
from symarc.verifier.errors import CertificateError
from symarc.verifier.functions import DEFINITIONS
from symarc.verifier.polynomials import factorise
from symarc.verifier.rules import get_bound
from symarc.verifier.terms import ONE, Claim, Term, make_number, make_term


class Division(NamedTuple):
    """`equation` is weight**(degree + 1) = divisor*quotient."""

    degree: int
    quotient: Term
    equation: Theorem


class Approach:
    """`symbol` moves toward an interior point by the fraction t of the way, and t tends to 0.

    `inner` is `scope` with the weak bounds on `symbol` made strict. `prove` shows in `scope` what
    the domain of a term needs.
    """

    def __init__(self, scope: Scope, inner: Scope, symbol: Term, prove: Prover) -> None:
        self.scope, self.symbol, self.prove = scope, symbol, prove
        self.parameter = scope.create_symbol("t")
        hypotheses = [x for x in inner.context.hypotheses if symbol.name in x.term.names]
        self.bounds = {x: bound for x in hypotheses if (bound := _read_bound(x, symbol))}
        equations = [x for x in hypotheses if x.relation == "=="]
        self.open_conditions = [
            x for x in hypotheses if x not in self.bounds and x not in equations
        ]
        self.centre = group(COUNT) ** -1 if equations else _find_centre([*self.bounds.values()])
        motion = Motion(symbol, make_difference(self.centre, symbol))
        self.values = {symbol.name: motion.get_position(self.parameter)}
        proofs = {state_claim(x): cache(partial(self._prove_bound, x)) for x in self.bounds}
        proofs |= {state_claim(x): cache(partial(self._prove_equation, x)) for x in equations}
        self.substitution = Substitution().extend(self.values, proofs)
        self.prove_limit = cache(self._prove_limit)

    def prove_eventually(self, theorem: Theorem) -> Theorem:
        """Prove that a theorem about the moved symbol holds for all small t."""
        used = {hypothesis.text for hypothesis in theorem.hypotheses}
        conditions = [state_claim(x) for x in get_range(self.parameter, ">")]
        proof = t"eventually_range"
        for claim in self.open_conditions:
            if (moved := self.substitution.state(claim)).text in used:
                lemma = "eventually_positive" if claim.relation == ">" else "eventually_nonzero"
                near = self._state_eventually(
                    moved, t"{lemma} {self.prove_limit(claim.term)} {assume(claim)}"
                )
                near_proof = (
                    t"(eventually_everywhere {near:all})" if moved.is_pointwise else t"{near}"
                )
                conditions, proof = [moved, *conditions], t"(eventually_both {near_proof} {proof})"
        implication = discharge(theorem, conditions, self.parameter)
        return self._state_eventually(theorem.statement, t"eventually_weaken {proof} {implication}")

    def _state_eventually(self, statement: Code, proof: Template) -> Theorem:
        return derive(t"eventually (fun {self.parameter:bind} => {statement})", proof)

    def _prove_bound(self, claim: Claim) -> Theorem:
        """A bound is weak at the symbol and strict at the centre, so it is strict between them."""
        at_centre = Claim(replace(claim.term, {self.symbol.name: self.centre}), ">")
        inside = self.scope.try_to_prove(at_centre) or conclude(
            at_centre, [*self._prove_gaps()], "unfold Max, Min in *; split_absolute", []
        )
        weak = self.scope.prove(Claim(claim.term, ">="))
        premises = [*assume_range(self.parameter, ">"), weak, inside]
        return conclude(
            state_claim(Claim(replace(claim.term, self.values), claim.relation)), premises, "nra"
        )

    def _prove_gaps(self) -> Iterator[Theorem]:
        yield from (assume(x) for x in self.bounds if x in self.scope.context.hypotheses)
        for (sign, rest), (other_sign, other_rest) in product(self.bounds.values(), repeat=2):
            if sign > other_sign and (
                gap := self.scope.try_to_prove(Claim(rest + other_rest, ">"))
            ):
                yield gap

    def _prove_equation(self, claim: Claim) -> Theorem:
        return self.scope.prove(Claim(replace(claim.term, self.values), "=="))

    def _state_limit(self, term: Term, proof: Template) -> Theorem:
        return derive(
            t"tends (fun {self.parameter:bind} => {replace(term, self.values):bare}) {term}", proof
        )

    def _prove_limit(self, term: Term) -> Theorem:
        term = ungroup(term)
        if self.symbol.name not in term.names:
            return self._state_limit(term, t"tends_constant _")
        if term is self.symbol:
            return self._state_limit(term, t"tends_line _ _")
        head, operands = split(term)
        if head in DEFINITIONS:
            return self._state_limit(term, t"{self.prove_limit(unfold(term))}")
        if head != "Rplus" and any(logs for _, logs in expand_logarithms(term, self._is_singular)):
            return self._prove_weighted_limit(term)
        limits = [*map(self.prove_limit, operands)]
        return self._state_limit(term, prove_continuous(term, limits, self.prove))

    def _prove_weighted_limit(self, term: Term) -> Theorem:
        """Expand `term` in its unbounded logarithms, each of which its coefficient absorbs."""
        limits = [self._prove_product_limit(*x) for x in expand_logarithms(term, self._is_singular)]
        expansion = make_sum(limit.right for limit in limits)
        total = reduce(lambda a, b: t"(tends_Rplus {a} {b})", limits[1:], t"{limits[0]}")
        moved = prove_identity(replace(term, self.values), replace(expansion, self.values))
        return self._state_limit(
            term,
            t"tends_equal {total} (fun {self.parameter:bind} => {moved}) "
            t"{prove_identity(term, expansion)}",
        )

    def _prove_product_limit(self, weight: Term, logarithms: tuple[Term, ...]) -> Theorem:
        if not logarithms:
            return self.prove_limit(weight)
        if len(set(logarithms)) > 1:
            raise CoqExportError("a product has two different logarithms that are unbounded")
        argument = logarithms[0].arguments[0]
        degree, quotient, equation = divide_weight(weight, argument, self.scope)
        limits = [self.prove_limit(x) for x in (weight, argument, quotient)]
        return self._state_limit(
            make_product([weight, make_term("power", logarithms[0], make_number(len(logarithms)))]),
            t"tends_weighted_ln {degree} {len(logarithms) - 1} {self.prove(Claim(argument, '>='))} "
            t"{limits} {equation} {self.prove_eventually(self.substitution.apply(equation))}",
        )

    def _is_singular(self, argument: Term) -> bool:
        return not self.scope.try_to_prove(Claim(argument, ">"))


def prove_continuous(value: Term, limits: list[Theorem], prove: Prover) -> Template:
    """Prove that an operation tends to `value`, which is that operation at its operands' limits."""
    head, operands = split(value)
    match head:
        case "Rplus" | "Rmult":
            return t"tends_{head} {limits}"
        case "Total":
            return t"tends_Total {limits:all}"
        case "Apply":
            return t"tends_Apply {ungroup(value).arguments[0]:fun} i {limits:all}"
        case "power":
            return t"tends_power {prove_power_domain(operands[0], operands[1], prove)} {limits}"
        case "Rabs":
            return t"tends_continuous (Rcontinuity_abs _) {limits}"
        case "sqrt":
            sign = prove(Claim(operands[0], ">="))
            return t"tends_continuous (continuity_pt_sqrt _ {sign}) {limits}"
    return t"tends_chain {differentiate_head(value, prove)[1]} {limits}"


def expand_logarithms(
    term: Term, is_singular: Callable[[Term], bool]
) -> list[tuple[Term, tuple[Term, ...]]]:
    """Write `term` as a sum of coefficients, each times logarithms whose arguments may be 0."""
    if (node := ungroup(term)).operator == "log" and is_singular(node.arguments[0]):
        return [(ONE, (node,))]
    head, operands = split(term)
    if head not in ("Rplus", "Rmult", "Ropp", "pow"):
        return [(term, ())]
    parts = [expand_logarithms(x, is_singular) for x in operands]
    if not any(logs for part in parts for _, logs in part):
        return [(term, ())]
    if head == "Ropp":
        return [(make_negation(c), logs) for c, logs in parts[0]]
    if head == "Rplus":
        return parts[0] + parts[1]
    return [
        (make_product(c for c, _ in choice if c is not ONE), sum((logs for _, logs in choice), ()))
        for choice in product(*parts, repeat=get_degree(term) if head == "pow" else 1)
    ]


def divide_weight(weight: Term, divisor: Term, scope: Scope) -> Division:
    """Divide a power of `weight` by `divisor`, so that the quotient is defined where they are 0."""
    (a, weights), (b, factors) = (factorise(scope.context.normalise(x)) for x in (weight, divisor))
    exponents = dict(weights)
    ratios = [e / exponents[x] for x, e in factors if exponents.get(x, 0) > 0]
    power = int(math.ceil(max([mpq(1), *ratios])))
    quotients = {x: e * power for x, e in weights}
    for factor, exponent in factors if a else ():
        quotients[factor] = quotients.get(factor, 0) - exponent
    powers = (make_power(item) for item in quotients.items() if item[1])
    quotient = make_product([make_number(a**power / b), *powers])
    left = make_term("power", group(weight), make_number(power))
    return Division(power - 1, quotient, scope.prove_equal(left, make_product([divisor, quotient])))


def _read_bound(claim: Claim, symbol: Term) -> tuple[int, Term] | None:
    try:
        return get_bound(claim, symbol)
    except CertificateError:
        return None


def _find_centre(bounds: list[tuple[int, Term]]) -> Term:
    """Return a point strictly inside the bounds, each of which is `sign*symbol + rest`."""
    lowers = [make_negation(rest) for sign, rest in dict.fromkeys(bounds) if sign > 0]
    uppers = [rest for sign, rest in dict.fromkeys(bounds) if sign < 0]
    ends = [
        reduce(partial(make_term, function), terms)
        for function, terms in (("Max", lowers), ("Min", uppers))
        if terms
    ]
    if len(ends) == 2:
        return make_product([make_sum(ends), make_number(mpq(1, 2))])
    return make_sum([*ends, make_number(1 if lowers else -1)])
