"""Bounds on totals, on applications of a matrix, and on the entries of a vector."""

from collections.abc import Callable, Iterator
from string.templatelib import Template
from typing import Protocol

from gmpy2 import mpq

from symarc.coq.arrays import Arrays
from symarc.coq.enclosures import (
    Bound,
    Enclosure,
    combine,
    enclose_by_theorem,
    implies,
    intersect,
    list_bounds,
    state_bound,
    weaken,
)
from symarc.coq.equations import generalise_power
from symarc.coq.identities import prove_identity
from symarc.coq.lemmas import conclude
from symarc.coq.syntax import make_product, ungroup
from symarc.coq.theorems import Code, Theorem, derive, join_code, make_predicate
from symarc.verifier.intervals import (
    NONNEGATIVE,
    POSITIVE,
    Interval,
)
from symarc.verifier.terms import ONE, Claim, Term, make_term, make_total, multiply

COUNT = make_total(ONE)


class Encloser(Protocol):
    """What these bounds need from the enclosures of other terms."""

    arrays: Arrays

    def look_up(self, term: Term) -> list[Enclosure]: ...
    def enclose(self, term: Term) -> Enclosure: ...
    def prove(self, claim: Claim) -> Theorem: ...


def enclose_entry(signs: Encloser, vector: Term) -> Iterator[Enclosure]:
    """Bound an entry of a nonnegative vector by its total."""
    values, total = intersect(vector, signs.look_up(vector)), make_total(vector)
    if not values.interval.satisfies(">="):
        return
    count = signs.enclose(COUNT)
    many = Interval(mpq(1), lower_open=True)
    is_strict = values.interval.satisfies(">") and implies(count.interval, many)

    def prove_summand() -> list[Theorem]:
        if is_strict:
            proof = t"rule_summand_strict _ {values.prove(POSITIVE):all} {count.prove(many)} Hi"
            return [derive(t"{vector} < {total}", proof)]
        return [
            derive(t"{vector} <= {total}", t"rule_summand _ {values.prove(NONNEGATIVE):all} Hi")
        ]

    yield combine(
        vector,
        [intersect(total, signs.look_up(total))],
        lambda x: Interval(upper=x[0].upper, upper_open=is_strict or x[0].upper_open),
        premises=prove_summand,
    )


def enclose_total(signs: Encloser, term: Term, summand: Term) -> Iterator[Enclosure]:
    if (summand := ungroup(summand)) is ONE:
        yield enclose_by_theorem(
            term, Interval(mpq(1)), lambda: derive(t"1 <= {term}", "Total_one Hi")
        )
        return
    yield _enclose_weighted(signs, term, ONE, summand)
    factors = summand.arguments if summand.operator == "multiply" else (summand,)
    for index, factor in enumerate(factors):
        rest = multiply(*factors[:index], *factors[index + 1 :])
        weight = ungroup(factor)
        while weight.operator == "power":
            weight = ungroup(weight.arguments[0])
        if weight.operator != "vector" or weight is summand:
            continue
        if not signs.enclose(weight).interval.satisfies(">="):
            continue
        if weight is ungroup(factor):
            yield _enclose_weighted(signs, term, weight, rest)
        elif all(signs.enclose(x).interval.satisfies(">") for x in (rest, make_total(weight))):
            yield _enclose_weighted_power(signs, term, weight, factor, rest)


def _enclose_weighted(signs: Encloser, total: Term, weight: Term, rest: Term) -> Enclosure:
    summand, values = total.arguments[0], signs.enclose(rest)

    def prove_average(predicate: Code, interval: Interval) -> Template:
        return (
            t"Total_average {predicate} {weight:fun} {rest:fun} {summand:fun} Hi "
            t"{signs.prove(Claim(weight, '>=')):all} "
            t"{prove_identity(summand, make_product([weight, rest])):all} "
            t"{_prove_membership(values, interval):all}"
        )

    return _enclose_average(
        total, values.interval, signs.enclose(make_total(weight)), prove_average
    )


def _enclose_weighted_power(
    signs: Encloser, total: Term, weight: Term, power: Term, rest: Term
) -> Enclosure:
    """A total of positive multiples of a power of `weight` is positive if that of `weight` is."""
    summand = total.arguments[0]

    def prove_positive(node: Term) -> Template:
        if (node := ungroup(node)) is weight:
            return t"W"
        base, exponent = node.arguments
        return t"(power_positive {generalise_power(base, exponent)} {prove_positive(base)})"

    def prove() -> Theorem:
        step = conclude(
            t"0 < {power} -> 0 < {summand}",
            [
                prove_identity(summand, make_product([power, rest])),
                signs.prove(Claim(rest, ">")),
            ],
            "nra",
        )
        return derive(
            Claim(total, ">"),
            t"Total_positive {weight:fun} {summand:fun} "
            t"{signs.prove(Claim(make_total(weight), '>'))} "
            t"{signs.prove(Claim(summand, '>=')):all} (fun i Hi W => {step} "
            t"{prove_positive(power)})",
        )

    return enclose_by_theorem(total, POSITIVE, prove)


def enclose_application(signs: Encloser, term: Term, operand: Enclosure) -> Iterator[Enclosure]:
    matrix, vector = term.arguments
    entries = signs.arrays.get_entry_range(matrix)
    if operand.interval.satisfies(">="):
        yield _enclose_average(
            term,
            entries,
            signs.enclose(make_total(vector)),
            lambda predicate, _: (
                t"Apply_average_entries {vector:fun} Hi "
                t"{operand.prove(NONNEGATIVE):all} {signs.arrays.prove_entries(matrix, predicate)}"
            ),
        )
    if entries.satisfies(">=") and ungroup(vector).operator != "number":
        yield _enclose_average(
            term,
            operand.interval,
            signs.enclose(make_term("Apply", matrix, ONE)),
            lambda predicate, interval: (
                t"Apply_average_operand {predicate} {vector:fun} Hi "
                t"{signs.arrays.prove_entries(matrix, t'(fun x => 0 <= x)')} "
                t"{_prove_membership(operand, interval):all}"
            ),
        )


def _state_membership(term: Term, interval: Interval) -> Code:
    return join_code(" /\\ ", [*(state_bound(term, x) for x in list_bounds(interval)), "True"])


def _prove_membership(values: Enclosure, interval: Interval) -> Theorem:
    statement = _state_membership(values.term, interval)
    return conclude(statement, values.prove_bounds(interval), opaque=[values.term])


def _enclose_average(
    total: Term,
    values: Interval,
    mass: Enclosure,
    prove_average: Callable[[Code, Interval], Template],
) -> Enclosure:
    """Enclose a sum that is `mass` times an average of `values`."""
    intervals = [values.take_hull(), mass.interval]

    def prove(bound: Bound) -> Theorem:
        interval, masses = weaken(intervals, lambda x: implies(x[0].multiply(x[1]), bound))
        predicate = make_predicate(lambda x: _state_membership(x, interval))
        average = derive(
            t"average {predicate} {total} {mass.term}", prove_average(predicate, interval)
        )
        return conclude(
            state_bound(total, bound),
            [average, *mass.prove_bounds(masses)],
            t"destruct p0 as (a & b & A & B & C); multiply_bounds {mass.term} a",
        )

    return Enclosure(total, intervals[0].multiply(intervals[1]), prove)
