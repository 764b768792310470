"""Intervals with proofs. A bound is proved on demand, from the weakest premises that imply it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, reduce
from math import inf

from gmpy2 import mpq

from symarc.coq.lemmas import conclude
from symarc.coq.syntax import get_text, ungroup
from symarc.coq.theorems import (
    Code,
    Deferred,
    Source,
    Theorem,
    derive,
    make_predicate,
    state_claim,
    to_code,
)
from symarc.verifier.intervals import (
    NONNEGATIVE,
    NONZERO,
    POSITIVE,
    REALS,
    End,
    Interval,
    make_point,
)
from symarc.verifier.terms import Claim, Term, make_number

type Bound = Interval  # one end alone, NONZERO, or EMPTY
type Operation = Callable[[list[Interval]], Interval]

EMPTY = Interval(mpq(1), mpq(0))
_BITS_STEP, _MAX_BITS = 10, 200


class Enclosure:
    """`term` lies in `interval`, and `prove` gives a theorem for any bound that follows."""

    def __init__(self, term: Term, interval: Interval, prove: Callable[[Bound], Theorem]) -> None:
        self.term, self.interval, self.prove = term, interval, cache(prove)

    def prove_bounds(self, interval: Interval) -> list[Theorem]:
        value = ungroup(self.term).value
        bounds = list_bounds(interval)
        return [self.prove(x) for x in bounds if value is None or not implies(make_point(value), x)]

    def transfer(self, term: Term, prove_equation: Deferred) -> Enclosure:
        """Return the same interval for an equal term."""
        if get_text(term) == get_text(self.term):
            return self

        def prove(bound: Bound) -> Theorem:
            predicate = make_predicate(lambda x: state_bound(x, bound))
            proof = t"rule_rewrite {predicate} {prove_equation()} {self.prove(bound)}"
            return derive(state_bound(term, bound), proof)

        return Enclosure(term, self.interval, prove)


def list_bounds(interval: Interval) -> Iterator[Bound]:
    if interval.lower > -inf:
        yield Interval(lower=interval.lower, lower_open=interval.lower_open)
    if interval.upper < inf:
        yield Interval(upper=interval.upper, upper_open=interval.upper_open)
    if interval.excludes_zero:
        yield NONZERO


def implies(interval: Interval, bound: Bound) -> bool:
    if interval.is_empty or bound in (EMPTY, NONZERO):
        return interval.is_empty or (bound == NONZERO and interval.satisfies("!="))
    interval = interval.intersect(REALS)
    return interval.intersect(bound)[:4] == interval[:4]


def state_bound(term: Term, bound: Bound) -> Code:
    if bound in (EMPTY, NONZERO):
        return to_code("False") if bound == EMPTY else state_claim(Claim(term, "!="))
    sign = "<" if bound.lower_open or bound.upper_open else "<="
    if bound.lower > -inf:
        return to_code(t"{make_number(bound.lower):bare} {sign} {term:bare}")
    return to_code(t"{term:bare} {sign} {make_number(bound.upper):bare}")


def weaken(
    intervals: list[Interval], is_sufficient: Callable[[list[Interval]], bool]
) -> list[Interval]:
    """Drop each end, or move it to a short number, as long as the intervals stay sufficient."""
    intervals = [interval.intersect(REALS) for interval in intervals]
    anchors = [REALS, NONNEGATIVE, POSITIVE, Interval(mpq(1)), Interval(mpq(-1))]

    def update(index: int, candidates: Iterable[Interval]) -> None:
        for candidate in candidates:
            if is_sufficient([*intervals[:index], candidate, *intervals[index + 1 :]]):
                intervals[index] = candidate
                return

    for index in range(len(intervals)):
        if intervals[index].excludes_zero:
            update(index, [intervals[index]._replace(excludes_zero=False)])
        for flip in Interval.negate, lambda x: x:
            x = flip(intervals[index])
            ends = (
                y
                for y in [*anchors, *_round_down(x.lower)]
                if (y.lower, y.lower_open) <= (x.lower, x.lower_open)
            )
            update(index, (flip(x._replace(lower=y.lower, lower_open=y.lower_open)) for y in ends))
    return intervals


def _round_down(end: End) -> Iterator[Interval]:
    """Yield lower bounds with ever more bits, but fewer than `end` has."""
    if isinstance(end, float):
        return
    magnitude = end.numerator.bit_length() - end.denominator.bit_length()
    for bits in range(_BITS_STEP, min(end.numerator.bit_length(), _MAX_BITS), _BITS_STEP):
        unit = mpq(2) ** (magnitude - bits)
        yield Interval(end // unit * unit)


def combine(
    term: Term,
    operands: Sequence[Enclosure],
    operation: Operation,
    tactic: Source | Callable[[list[Interval], Bound], Source] = "lra",
    premises: Callable[[], list[Theorem]] = list,
) -> Enclosure:
    """Enclose `term` by `operation` on the operands' intervals, which `tactic` justifies."""
    intervals = [operand.interval for operand in operands]

    def prove(bound: Bound) -> Theorem:
        needed = weaken(intervals, lambda x: implies(operation(x), bound))
        bounds = [
            x for operand, y in zip(operands, needed, strict=True) for x in operand.prove_bounds(y)
        ]
        return conclude(
            state_bound(term, bound),
            [*premises(), *bounds],
            tactic(needed, bound) if callable(tactic) else tactic,
            [operand.term for operand in operands],
        )

    return Enclosure(term, operation(intervals), prove)


def enclose_by_theorem(term: Term, interval: Interval, prove: Deferred) -> Enclosure:
    """Return the enclosure that one theorem about `term` states."""

    def prove_bound(bound: Bound) -> Theorem:
        statement, theorem = state_bound(term, bound), prove()
        if theorem.statement.text == statement.text:
            return theorem
        return conclude(statement, [theorem], opaque=[term])

    return Enclosure(term, interval, prove_bound)


def enclose_number(term: Term) -> Enclosure:
    return combine(term, [], lambda _: make_point(term.value))


def intersect(term: Term, enclosures: Iterable[Enclosure]) -> Enclosure:
    """Intersect enclosures of `term`. A bound comes from the first that implies it."""
    parts = [x for x in enclosures if x.interval != REALS]
    if len(parts) == 1:
        return parts[0]
    joint = combine(term, parts, lambda x: reduce(Interval.intersect, x, REALS))

    def prove(bound: Bound) -> Theorem:
        return next((x for x in parts if implies(x.interval, bound)), joint).prove(bound)

    return Enclosure(term, joint.interval, prove)
