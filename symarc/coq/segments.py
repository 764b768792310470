"""Substitutions, and the segments along which curvature and monotonicity are stated."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from symarc.coq.identities import prove_identity
from symarc.coq.lemmas import conclude
from symarc.coq.syntax import make_difference, make_product, make_sum, replace
from symarc.coq.theorems import (
    Code,
    Deferred,
    Proofs,
    Theorem,
    assume,
    derive,
    instantiate,
    state_claim,
    to_code,
)
from symarc.verifier.terms import ONE, Claim, Term, make_number

type Point = tuple[Term, Callable[[Claim], Theorem]]  # a value, and proofs of the bounds at it


class Substitution(NamedTuple):
    """Values for symbols, with proofs of the hypotheses at them. The stages apply in order."""

    stages: tuple[tuple[Mapping[str, Term], Proofs], ...] = ()

    def extend(self, values: Mapping[str, Term], proofs: Proofs) -> Substitution:
        return Substitution((*self.stages, (values, proofs)))

    def prepend(self, first: Substitution) -> Substitution:
        return Substitution(first.stages + self.stages)

    def substitute(self, term: Term) -> Term:
        for values, _ in self.stages:
            term = replace(term, values)
        return term

    def state(self, claim: Claim) -> Code:
        return state_claim(Claim(self.substitute(claim.term), claim.relation))

    def apply(self, theorem: Theorem) -> Theorem:
        for values, proofs in self.stages:
            theorem = instantiate(theorem, values, proofs)
        return theorem


@dataclass(frozen=True)
class Segment:
    """The current variable at the two ends, and at the fraction `parameter` of the way.

    For a monotonicity, `prove_increase` shows that no entry of the variable falls along it.
    """

    parameter: Term
    start: Substitution
    end: Substitution
    middle: Substitution
    prove_increase: Deferred | None = None

    @property
    def points(self) -> tuple[Substitution, Substitution, Substitution]:
        return self.start, self.end, self.middle

    def prepend(self, first: Substitution) -> Segment:
        start, end, middle = (point.prepend(first) for point in self.points)
        return Segment(self.parameter, start, end, middle, self.prove_increase)

    def substitute(self, term: Term) -> list[Term]:
        return [point.substitute(term) for point in self.points]

    def apply(self, theorem: Theorem) -> list[Theorem]:
        return [point.apply(theorem) for point in self.points]

    def state(self, claim: Claim) -> Code:
        """State that a term is convex or increasing along the segment."""
        if claim.relation == "convex":
            return self.state_chord(claim.term, 1)
        start, end, _ = self.substitute(claim.term)
        return state_claim(Claim(make_difference(end, start), ">="))

    def state_chord(self, term: Term, sign: int) -> Code:
        return state_chord(sign, self.parameter, self.substitute(term))

    def transfer(self, statement: Code, equation: Theorem, theorem: Theorem) -> Theorem:
        """Prove a chord inequality or a monotonicity from that of an equal term."""
        if not self.prove_increase:
            return derive(statement, t"chord_equal {self.apply(equation)} {theorem}")
        return conclude(statement, [self.start.apply(equation), self.end.apply(equation), theorem])


def state_chord(sign: int, parameter: Term, values: list[Term]) -> Code:
    return to_code(t"chord {make_number(sign)} {parameter}{values}")


def get_range(parameter: Term, relation: str = ">=") -> list[Claim]:
    """Return the claims that put `parameter` between 0 and 1."""
    return [Claim(parameter, relation), Claim(make_difference(ONE, parameter), relation)]


def assume_range(parameter: Term, relation: str = ">=") -> list[Theorem]:
    return [assume(claim) for claim in get_range(parameter, relation)]


def interpolate(start: Term, end: Term, parameter: Term) -> Term:
    rest = make_difference(ONE, parameter)
    return make_sum([make_product([rest, start]), make_product([parameter, end])])


def prove_exact_chord(sign: int, parameter: Term, values: list[Term]) -> Theorem:
    """Prove the chord inequality for values that interpolate by the laws of a ring."""
    start, end, middle = values
    identity = prove_identity(middle, interpolate(start, end, parameter))
    return derive(state_chord(sign, parameter, values), t"chord_exact _ {identity}")


def prove_between(relation: str, parameter: Term, concave: Theorem, ends: list[Theorem]) -> Theorem:
    """Prove a sign at the middle from the signs at the ends, for a term that is concave."""
    lemma = "chord_positive" if relation == ">" else "chord_nonnegative"
    statement = Claim(concave.right, relation)
    return derive(statement, t"{lemma} {assume_range(parameter)} {concave} {ends}")


def make_segment(
    base: Substitution,
    variable: Term,
    bounds: Sequence[Claim],
    parameter: Term,
    start: Point,
    end: Point,
    prove_increase: Deferred | None = None,
) -> tuple[Segment, Point]:
    """Return the segment of `variable` between two points within `bounds`, and its middle."""

    def prove_middle(claim: Claim) -> Theorem:
        concave = prove_exact_chord(-1, parameter, segment.substitute(claim.term))
        return prove_between(claim.relation, parameter, concave, [start[1](claim), end[1](claim)])

    middle = interpolate(start[0], end[0], parameter), cache(prove_middle)
    first, last, between = (
        base.extend({variable.name: value}, {base.state(x): partial(prove, x) for x in bounds})
        for value, prove in (start, end, middle)
    )
    segment = Segment(parameter, first, last, between, prove_increase)
    return segment, middle
