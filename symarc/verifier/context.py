"""The symbols, hypotheses and lemmas under which a claim is checked."""

import copy
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import reduce

from symarc.verifier.errors import CertificateError, require
from symarc.verifier.facts import Facts, SideConditionError
from symarc.verifier.functions import DEFINITIONS, PRIMITIVES
from symarc.verifier.intervals import REALS, RELATIONS, Interval
from symarc.verifier.normal_form import Normaliser
from symarc.verifier.parser import expand_definition
from symarc.verifier.polynomials import Polynomial, is_zero, to_polynomial
from symarc.verifier.terms import Claim, Term, make_term, make_total, multiply

type Entries = tuple[Term, ...]  # of a vector, or of a matrix by rows
_KINK = re.compile(r"(Abs|Max|Min)\(")


class Context:
    """An immutable set of states: those at which the `hypotheses` are defined and true.

    `claims` are the hypotheses and the lemmas proved from them. Convexity and monotonicity refer
    to `variable`, along every segment inside the set.
    """

    def __init__(
        self,
        symbols: Mapping[str, Term],
        arrays: Mapping[str, Entries] = frozendict(),
        entry_ranges: Mapping[str, Interval] = frozendict(),
        semidefinite_matrices: frozenset[str] = frozenset(),
        symmetric_matrices: frozenset[str] = frozenset(),
    ) -> None:
        self.symbols, self.arrays = symbols, arrays
        self.semidefinite_matrices = semidefinite_matrices
        self.symmetric_matrices = symmetric_matrices
        self.hypotheses: tuple[Claim, ...] = ()
        self.claims: tuple[Claim, ...] = ()
        self.unused_claims: tuple[Claim, ...] = ()  # those whose terms are not evidently defined
        self._forms: dict[Claim, Polynomial] = {}  # of the claims, when they were last recorded
        self.variable: Term | None = None
        self.convex_terms: tuple[Term, ...] = ()
        self.facts = Facts()
        self.facts.entry_ranges.update(entry_ranges)
        self._reset_caches()

    def declare(self, name: str, kind: str = "scalar") -> Context:
        require(name.isidentifier() and name not in self.symbols, f"{name!r} is not a fresh name")
        context = copy.copy(self)
        context.symbols = {**self.symbols, name: make_term(kind, name=name)}
        return context

    def vary(self, variable: Term | None) -> Context:
        context = copy.copy(self)
        context.variable, context.convex_terms = variable, ()
        return context

    def assume(self, *hypotheses: Claim) -> Context:
        require(all(x.relation in RELATIONS for x in hypotheses), "a hypothesis must be a relation")
        if not hypotheses:
            return self
        context = self._add_relations(hypotheses)
        context.hypotheses += hypotheses
        return context

    def add_lemma(self, claim: Claim) -> Context:
        if claim.relation in RELATIONS:
            return self._add_relations((claim,))
        context = copy.copy(self)
        context.convex_terms += (claim.term,)
        return context

    def normalise(self, term: Term) -> Polynomial:
        return self.normaliser.normalise(term)

    def require_equal(self, left: Term, right: Term) -> None:
        if not is_zero(difference := self.normalise(left) - self.normalise(right)):
            raise SideConditionError(difference, "==")

    def holds(self, term: Term, relation: str) -> bool:
        """Return whether the relation to 0 is evident. Raise if `term` may be undefined."""
        polynomial = self.normalise(term)
        return (
            self.facts.is_contradictory
            or self.facts.holds(polynomial, relation)
            or self.enclose(term).satisfies(relation)
            or (relation in ("==", ">=") and is_zero(polynomial))
        )

    def require(self, term: Term, relation: str) -> None:
        if not self.holds(term, relation):
            raise SideConditionError(self.normalise(term), relation)

    def enclose(self, term: Term) -> Interval:
        """Enclose `term` both by its normal form and by its structure as written."""
        if (values := self._enclosures.get(term)) is None:
            values = self.facts.enclose(self.normalise(term))
            values = self._enclosures[term] = values.intersect(self._enclose_structure(term))
        return values

    def _enclose_structure(self, term: Term) -> Interval:
        operator, arguments = term.operator, term.arguments
        if operator in ("add", "multiply"):
            operation = Interval.add if operator == "add" else Interval.multiply
            return reduce(operation, map(self.enclose, arguments))
        if operator == "guard":
            return self.enclose(arguments[0])
        if operator == "power" and (exponent := self.normalise(arguments[1]).constant) is not None:
            return self.enclose(arguments[0]).raise_to(exponent)
        if operator == "Total":
            return self._enclose_total(arguments[0])
        if operator == "Apply":
            entries = self.facts.enclose_entries(arguments[0].names)
            return self.facts.enclose_total(entries.multiply(self.enclose(arguments[1])))
        if operator in ("Max", "Min"):
            choose = max if operator == "Max" else min
            left, right = map(self.enclose, arguments)
            return Interval(choose(left.lower, right.lower), choose(left.upper, right.upper))
        if operator in DEFINITIONS:
            return self.enclose(expand_definition(term))
        return self.enclose(arguments[0]).apply(operator) if operator in PRIMITIVES else REALS

    def _enclose_total(self, summand: Term) -> Interval:
        """Use that a weighted sum is in the range of its values times the sum of its weights."""
        values = self.facts.enclose_total(self.enclose(summand))
        factors = summand.arguments if summand.operator == "multiply" else ()
        for index, weight in enumerate(factors):
            if weight.operator == "vector" and self.enclose(weight).satisfies(">="):
                rest = self.enclose(multiply(*factors[:index], *factors[index + 1 :]))
                mass = self.enclose(make_total(weight))
                values = values.intersect(rest.take_hull().multiply(mass))
        return values

    def _reset_caches(self) -> None:
        self.normaliser = Normaliser(self.facts, self.symmetric_matrices)
        self._enclosures: dict[Term, Interval] = {}

    def _add_relations(self, claims: tuple[Claim, ...]) -> Context:
        context = copy.copy(self)
        context.facts, context.unused_claims = Facts(self.facts), ()
        context.claims += claims
        # A new sign can remove an absolute value from the normal form of an earlier claim.
        kinked = [x for x in self.claims if x.relation != "==" and _KINK.search(x.term.text)]
        context._record(dict.fromkeys([*claims, *self.unused_claims]))
        context._reset_caches()
        context._record([x for x in kinked if context._has_new_form(x)])
        context._reset_caches()
        return context

    def _has_new_form(self, claim: Claim) -> bool:
        with suppress(CertificateError):
            return self.normalise(claim.term) != self._forms.get(claim)
        return False

    def _record(self, claims: Iterable[Claim]) -> None:
        for claim in claims:
            self._reset_caches()
            try:
                polynomial = self.normalise(claim.term)
            except CertificateError:
                self.unused_claims += (claim,)
                continue
            self.facts.add(polynomial, claim.relation)
            self._forms = self._forms | {claim: polynomial}
            if claim.relation == "==":
                self._eliminate_atom(polynomial)

    def _eliminate_atom(self, polynomial: Polynomial) -> None:
        """Solve polynomial == 0 for a sum or a symbol, which is then replaced in normal forms."""
        for atom in sorted(
            polynomial.atoms, key=lambda x: (x.operator == "Total", x.key), reverse=True
        ):
            if (
                atom.operator in ("Total", "Apply", "symbol")
                and atom.term.is_pointwise == polynomial.term.is_pointwise
                and (c := polynomial.coefficients.get(((atom, 1),)))
                and atom not in (value := to_polynomial(atom) - polynomial.scale(1 / c)).atoms
            ):
                earlier = list(self.facts.values.items())
                self.facts.values[atom] = value
                self._reset_caches()
                for other, other_value in earlier:
                    with suppress(CertificateError):
                        self.facts.values[other] = self.normalise(other_value.term)
                for claim in self.claims:
                    with suppress(CertificateError):
                        self.facts.add(self.normalise(claim.term), claim.relation)
                return
