"""The bounds on polynomials that hypotheses and lemmas give, with proofs."""

import math
from functools import cache, lru_cache, partial

from gmpy2 import mpq

from symarc.coq.arrays import Arrays
from symarc.coq.enclosures import EMPTY, Enclosure, combine, enclose_by_theorem, intersect
from symarc.coq.equations import generalise_power
from symarc.coq.identities import prove_identity
from symarc.coq.lemmas import conclude
from symarc.coq.signs import Signs
from symarc.coq.syntax import get_exponent, get_text, group, make_product, make_sum, ungroup
from symarc.coq.theorems import Deferred, Theorem, derive
from symarc.verifier.facts import split_affine
from symarc.verifier.intervals import RELATIONS, Interval, make_point
from symarc.verifier.normal_form import raise_factor
from symarc.verifier.polynomials import (
    Polynomial,
    add_polynomials,
    factorise,
    make_atom,
    make_constant,
    to_polynomial,
)
from symarc.verifier.terms import Claim, Term, make_number


class Facts(Signs):
    """An immutable set of bounds. It encloses terms whose atoms are in normal form."""

    def __init__(
        self,
        arrays: Arrays,
        bounds: frozendict[Polynomial, tuple[Enclosure, ...]] = frozendict(),
        prove_false: Deferred | None = None,
    ) -> None:
        super().__init__(arrays)
        self.bounds, self.prove_false = bounds, prove_false

    def look_up(self, term: Term) -> list[Enclosure]:
        if (polynomial := read_polynomial(term)).constant is not None:
            return []
        return [self._rescale(x, term) for x in self.bounds.get(split_affine(polynomial)[0], ())]

    def enclose_factors(self, term: Term) -> Enclosure:
        coefficient, factors = factorise(read_polynomial(term))
        product = make_product([make_number(coefficient), *map(make_power, factors)])
        return self.enclose(product).transfer(
            term, lambda: prove_identity(term, product, self.prove)
        )

    def add(self, polynomial: Polynomial, relation: str, prove: Deferred) -> Facts:
        """Record a relation to 0, and what it implies for the factors of `polynomial`."""
        facts = self._add_bound(polynomial, relation, prove)
        coefficient, factors = factorise(polynomial)
        if len(factors) == 1 and factors[0][1] == 1 and not _is_absolute(factors[0][0]):
            is_proportional = factors[0][0].scale(coefficient) == polynomial
            if is_proportional:
                return facts
        unsigned, sign = [], make_point(coefficient)
        for index, (factor, exponent) in enumerate(factors):
            parts = _Factorisation(polynomial, index, self, prove)
            if relation in (">", "!=") and exponent > 0:
                facts = facts._add_bound(factor, "!=", parts.prove_nonzero)
            values = facts.enclose(factor.term).interval.raise_to(exponent)
            if values.satisfies(">") or values.negate().satisfies(">"):
                sign = sign.multiply(values)
            else:
                unsigned.append(index)
        if len(unsigned) != 1 or relation == "!=":
            return facts
        factor, exponent = factors[unsigned[0]]
        if relation != "==" and exponent % 2 != 1:
            return facts
        signed = factor if sign.satisfies(">") else -factor
        if relation == "==" and _is_absolute(factor):
            signed = factor.atoms[0].argument
        parts = _Factorisation(polynomial, unsigned[0], facts, prove)
        return facts._add_bound(
            signed, relation, partial(parts.prove_sign, Claim(signed.term, relation))
        )

    def _add_bound(self, polynomial: Polynomial, relation: str, prove: Deferred) -> Facts:
        term = polynomial.term
        bound = enclose_by_theorem(term, RELATIONS[relation], cache(prove))
        prove_false, joint = self.prove_false, intersect(term, [self.enclose(term), bound])
        if not prove_false and joint.interval.is_empty:
            prove_false = partial(joint.prove, EMPTY)
        if polynomial.constant is not None:
            return Facts(self.arrays, self.bounds, prove_false)
        key = split_affine(polynomial)[0]
        bounds = self.bounds | {key: (*self.bounds.get(key, ()), bound)}
        return Facts(self.arrays, bounds, prove_false)

    def _rescale(self, bound: Enclosure, term: Term) -> Enclosure:
        """Enclose `term`, which is an affine function of the term of `bound`."""
        if get_text(term) == get_text(bound.term):
            return bound
        (_, a, b), (_, c, d) = (split_affine(read_polynomial(x)) for x in (term, bound.term))
        scale, shift = a / c, b - a / c * d
        affine = make_sum([make_product([make_number(scale), bound.term]), make_number(shift)])

        def map_interval(intervals: list[Interval]) -> Interval:
            scaled = intervals[0].multiply(make_point(scale))
            return scaled.add(make_point(shift)) if shift else scaled

        scaled = combine(affine, [bound], map_interval)
        return scaled.transfer(term, lambda: prove_identity(term, affine, self.prove))


class _Factorisation:
    """A polynomial, which a theorem is about, as the power of one factor times the rest."""

    def __init__(self, polynomial: Polynomial, index: int, facts: Facts, prove: Deferred) -> None:
        coefficient, factors = factorise(polynomial)
        others = factors[:index] + factors[index + 1 :]
        self.term, self.facts, self.prove = polynomial.term, facts, prove
        self.factor, self.exponent = factors[index][0].term, factors[index][1]
        self.power = make_power(factors[index])
        self.rest = make_product([make_number(coefficient), *map(make_power, others)])

    def prove_nonzero(self) -> Theorem:
        nonzero = conclude(Claim(self.term, "!="), [self.prove()], opaque=[self.term])
        return derive(
            Claim(self.factor, "!="),
            t"factor_nonzero {nonzero} {self._prove_product()} {self._prove_power()} ltac:(lra)",
        )

    def prove_sign(self, claim: Claim) -> Theorem:
        rest = self.facts.enclose(self.rest)
        sign = RELATIONS[">"] if rest.interval.satisfies(">") else RELATIONS[">"].negate()
        relation = claim.relation
        signed_power = self.power if relation == "==" or sign.satisfies(">") else -group(self.power)
        power = conclude(
            Claim(signed_power, relation),
            [self._prove_product(), self.prove(), *rest.prove_bounds(sign)],
            "nra",
            [self.term, self.power, self.rest],
        )
        if relation == "==":
            zero = derive(
                Claim(self.factor, "=="),
                t"power_zero {self._prove_power()} {power} {self._prove_root()}",
            )
            return conclude(claim, [zero], "split_absolute", [claim.term])
        odd = derive(
            t"same_sign {self.factor} {self.power}",
            t"odd_power_sign ({(self.exponent - 1) // 2})%Z {self._prove_power()}",
        )
        signed = self.factor if sign.satisfies(">") else -group(self.factor)
        return conclude(
            claim,
            [odd, power, prove_identity(claim.term, signed)],
            "unfold same_sign in *; lra",
        )

    def _prove_product(self) -> Theorem:
        return prove_identity(self.term, make_product([self.power, self.rest]), self.facts.prove)

    def _prove_power(self) -> Theorem:
        return generalise_power(self.factor, self.exponent)

    def _prove_root(self) -> Theorem:
        statement = t"0 <= {self.factor} \\/ exists k, {make_number(self.exponent)} = IZR k"
        if self.exponent.denominator == 1:
            return derive(statement, t"or_intror (ex_intro _ ({self.exponent})%Z eq_refl)")
        return derive(statement, t"or_introl {self.facts.prove(Claim(self.factor, '>='))}")


def make_power(factor: tuple[Polynomial, mpq]) -> Term:
    return group(factor[0].term) ** factor[1]


def _is_absolute(polynomial: Polynomial) -> bool:
    return bool(polynomial.atom and polynomial.atom.operator == "Abs")


@lru_cache(maxsize=20_000)
def read_polynomial(term: Term) -> Polynomial:
    """Return the polynomial that `term` spells out, by no law but those of a ring."""
    term = ungroup(term)
    if term.operator == "number":
        return make_constant(term.value)
    if term.name:
        return to_polynomial(make_atom("symbol", head=term))
    if term.operator == "Apply":
        matrix, operand = term.arguments
        return to_polynomial(make_atom("Apply", read_polynomial(operand), head=matrix))
    arguments = [read_polynomial(argument) for argument in term.arguments]
    if term.operator == "add":
        return add_polynomials(arguments)
    if term.operator == "multiply":
        return math.prod(arguments, start=make_constant(1))
    if (exponent := get_exponent(term)) is not None:
        is_natural = exponent >= 0 and exponent.denominator == 1
        return arguments[0] ** int(exponent) if is_natural else raise_factor(arguments[0], exponent)
    return to_polynomial(make_atom(term.operator, *arguments))
