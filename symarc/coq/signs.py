"""Interval arithmetic on the structure of a term, as the verifier does it, with proofs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cache, reduce
from math import inf
from string.templatelib import Template

from gmpy2 import mpq

from symarc.coq.arrays import Arrays
from symarc.coq.enclosures import (
    Bound,
    Enclosure,
    combine,
    enclose_by_theorem,
    enclose_number,
    implies,
    intersect,
    list_bounds,
    state_bound,
)
from symarc.coq.equations import equate
from symarc.coq.errors import CoqExportError
from symarc.coq.identities import prove_identity
from symarc.coq.lemmas import conclude
from symarc.coq.sum_bounds import enclose_application, enclose_entry, enclose_total
from symarc.coq.syntax import get_exponent, group, join, split, unfold, ungroup
from symarc.coq.theorems import Code, Theorem, derive, join_code, state_conjunction
from symarc.verifier.functions import CONSTANTS, DEFINITIONS, PRIMITIVES
from symarc.verifier.intervals import (
    NONNEGATIVE,
    POSITIVE,
    REALS,
    RELATIONS,
    Interval,
    enclose_ball,
    make_point,
)
from symarc.verifier.parser import get_domain
from symarc.verifier.terms import Claim, Term, make_number, make_term

_RANGES = {
    "exp": "exp_pos",
    "sin": "SIN_bound",
    "cos": "COS_bound",
    "asin": "asin_range",
    "atan": "atan_range",
    "erf": "erf_range",
}


class Signs(ABC):
    """Encloses terms by their structure, and by what a subclass knows about them."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self._enclosures, self._theorems = cache(self._enclose), cache(self._prove)

    def enclose(self, term: Term) -> Enclosure:
        return self._enclosures(term)

    def prove(self, claim: Claim) -> Theorem:
        """Prove a relation that is evident, or raise CoqExportError."""
        return self._theorems(claim)

    @abstractmethod
    def look_up(self, term: Term) -> list[Enclosure]:
        """Return what is known about `term` as a whole."""

    @abstractmethod
    def enclose_factors(self, term: Term) -> Enclosure:
        """Enclose `term` as the product of its irreducible factors."""

    def _prove(self, claim: Claim) -> Theorem:
        term, bounds = claim.term, list(list_bounds(RELATIONS[claim.relation]))
        enclosure = self.enclose(term)
        if not all(implies(enclosure.interval, bound) for bound in bounds):
            enclosure = intersect(term, [enclosure, self.enclose_factors(term)])
        if not all(implies(enclosure.interval, bound) for bound in bounds):
            raise CoqExportError(f"{str(claim)[:200]} is not evident")
        first, *rest = map(enclosure.prove, bounds)
        return conclude(claim, [first, *rest], opaque=[term]) if rest else first

    def _enclose(self, term: Term) -> Enclosure:
        if (term := ungroup(term)).operator == "number":
            return enclose_number(term)
        return intersect(term, [*self.look_up(term), *self._enclose_structure(term)])

    def _enclose_structure(self, term: Term) -> Iterator[Enclosure]:
        if term.operator == "add":
            yield combine(
                term, [*map(self.enclose, term.arguments)], lambda x: reduce(Interval.add, x)
            )
            return
        head, operands = split(term)
        enclosures = [*map(self.enclose, operands)]
        match head:
            case "scalar":
                return
            case "vector":
                yield from enclose_entry(self, term)
            case "PI":
                yield enclose_by_theorem(
                    term, POSITIVE, lambda: derive(Claim(term, ">"), "PI_RGT_0")
                )
                yield combine(
                    term,
                    [],
                    lambda _: enclose_ball(lambda _: CONSTANTS["pi"]()),
                    "evaluate_interval",
                )
            case "Ropp":
                yield combine(term, enclosures, lambda x: x[0].negate())
            case "Rmult":
                yield combine(
                    term,
                    enclosures,
                    lambda x: x[0].multiply(x[1]),
                    t"multiply_bounds {[*operands]}",
                )
            case "Rinv":
                yield combine(
                    term,
                    enclosures,
                    lambda x: x[0].raise_to(mpq(-1)),
                    "pose proof (Rinv_r _ p0); nra",
                    lambda: [self.prove(Claim(operands[0], "!="))],
                )
            case "Rabs":
                yield combine(term, enclosures, lambda x: x[0].take_absolute(), "split_absolute")
            case "pow" | "sqrt" | "power":
                yield from self._enclose_power(term, enclosures[0])
            case "Total":
                yield from enclose_total(self, term, operands[0])
            case "Apply":
                yield from enclose_application(self, term, enclosures[0])
            case "Max" | "Min":
                choose = max if head == "Max" else min
                yield combine(
                    term,
                    enclosures,
                    lambda x: Interval(choose(y.lower for y in x), choose(y.upper for y in x)),
                    f"unfold {head}; split_absolute",
                )
            case _ if head in DEFINITIONS:
                yield self.enclose(unfold(term)).transfer(term, lambda: equate(term, unfold(term)))
            case _:
                yield from self._enclose_function(term, enclosures[0])

    def _enclose_function(self, term: Term, argument: Enclosure) -> Iterator[Enclosure]:
        function, head = term.operator, split(term).head
        if head in _RANGES:
            tactic = t"pose proof ({_RANGES[head]} {argument.term}); lra"
            yield combine(term, [argument], lambda _: REALS.apply(function), tactic)
        if not PRIMITIVES[function].direction:
            yield combine(term, [argument], lambda x: x[0].apply(function), "evaluate_interval")
            return
        domain = {"log": POSITIVE, "asin": Interval(mpq(-1), mpq(1))}.get(function, REALS)
        yield self._enclose_increasing(
            term,
            argument,
            lambda x: x.apply(function),
            t"{head}_increasing_on",
            domain,
            get_domain(function, argument.term),
        )

    def _enclose_power(self, term: Term, base: Enclosure) -> Iterator[Enclosure]:
        exponent, is_nonnegative = get_exponent(term), Claim(base.term, ">=")
        if exponent is None:
            if base.interval.satisfies(">="):
                yield enclose_by_theorem(
                    term,
                    NONNEGATIVE,
                    lambda: derive(
                        Claim(term, ">="), t"power_nonnegative _ {self.prove(is_nonnegative)}"
                    ),
                )
        elif exponent in (0, 1):
            yield combine(term, [base], lambda x: x[0].raise_to(exponent))
        elif exponent < 0:
            inverse = group(group(base.term) ** -exponent) ** -1
            yield self.enclose(inverse).transfer(
                term, lambda: prove_identity(term, inverse, self.prove)
            )
        elif exponent.denominator > 1:
            lemma = t"(power_increasing_on {make_number(exponent)} ltac:(lra))"
            yield self._enclose_increasing(
                term,
                base,
                lambda x: x.raise_to(exponent),
                t"sqrt_increasing_on" if exponent == 0.5 else lemma,
                NONNEGATIVE,
                [is_nonnegative],
            )
        elif exponent % 2:
            lemma = t"(odd_pow_increasing_on {exponent // 2})"
            yield self._enclose_increasing(
                term, base, lambda x: x.raise_to(exponent), lemma, REALS, []
            )
        else:
            yield from self._enclose_even_power(term, base, exponent)

    def _enclose_even_power(
        self, term: Term, base: Enclosure, exponent: mpq
    ) -> Iterator[Enclosure]:
        yield combine(
            term,
            [base],
            lambda x: POSITIVE if x[0].satisfies("!=") else NONNEGATIVE,
            t"destruct (even_pow_sign {exponent // 2} {base.term}) as [A B]; "
            t"cbn [Nat.mul Nat.add] in A, B; lra",
        )
        absolute = make_term("Abs", base.term)
        magnitude = combine(absolute, [base], lambda x: x[0].take_absolute(), "split_absolute")
        yield self._enclose_increasing(
            absolute**exponent,
            magnitude,
            lambda x: x.raise_to(exponent) if x.satisfies(">=") else REALS,
            t"(pow_increasing_on {exponent - 1})",
            NONNEGATIVE,
            [],
        ).transfer(
            term,
            lambda: equate(
                term, absolute**exponent, t"eq_sym (even_pow_abs {exponent // 2} {base.term})"
            ),
        )

    def _enclose_increasing(
        self,
        term: Term,
        argument: Enclosure,
        function: Callable[[Interval], Interval],
        lemma: Template,
        domain: Interval,
        conditions: list[Claim],
    ) -> Enclosure:
        """Compare an increasing function with its values at the ends of the argument's interval."""

        def build_tactic(intervals: list[Interval], bound: Bound) -> Code:
            ends = {*intervals[0][:2], mpq(0)} if term.operator == "power" else {*intervals[0][:2]}
            steps = []
            for end in sorted(x for x in ends if abs(x) < inf):
                if domain.intersect(make_point(end)).is_empty:
                    continue
                point, values = make_number(end), function(make_point(end))
                steps.append(
                    t"pose proof (compare_values {lemma} {point} {argument.term} "
                    t"ltac:(cbv beta; lra) ltac:(cbv beta; lra))"
                )
                if split(term).head != "pow":
                    value = join(term, [point, *split(term).operands[1:]])
                    steps.append(_assert_value(value, values, bound, end in (0, 1)))
            return join_code("; ", [*steps, "cbn [Nat.mul Nat.add] in *; lra"])

        return combine(
            term,
            [argument],
            lambda x: function(x[0]),
            build_tactic,
            lambda: [*map(self.prove, conditions)],
        )


def _assert_value(value: Term, values: Interval, bound: Bound, is_special: bool) -> Template:
    """Return the tactic that bounds a function at a constant, no tighter than `bound` needs."""
    is_exact = is_special and values.lower == values.upper
    if not is_exact:
        closed = bound._replace(lower_open=False, upper_open=False)
        goal = next((x for x in (bound, closed) if implies(values, x)), REALS)
        is_signed = bound.excludes_zero or bound.is_empty
        values = values if is_signed else goal
    statement = state_conjunction([state_bound(value, x) for x in list_bounds(values)])
    tactic = "evaluate_exactly" if is_exact else "evaluate_interval"
    if value.operator == "erf":
        tactic = "(rewrite erf_0; lra)" if is_exact else "evaluate_erf"
    return t"assert ({statement}) by {tactic}"
