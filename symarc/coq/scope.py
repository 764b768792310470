"""A context of the verifier, with a theorem for everything that it knows."""

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

from symarc.coq.enclosures import Enclosure
from symarc.coq.equations import chain
from symarc.coq.errors import CoqExportError
from symarc.coq.facts import Facts
from symarc.coq.lemmas import conclude
from symarc.coq.normal_form import NormalForms
from symarc.coq.segments import Segment
from symarc.coq.signs import Signs
from symarc.coq.theorems import (
    Deferred,
    Theorem,
    assume,
    derive,
    make_predicate,
    state_claim,
    state_equation,
)
from symarc.verifier.context import Context
from symarc.verifier.errors import CertificateError
from symarc.verifier.polynomials import Atom, Polynomial, is_zero, to_polynomial
from symarc.verifier.terms import ZERO, Claim, Term, make_term


class Known(NamedTuple):
    """A hypothesis or a lemma. `form` is the normal form under which it was last recorded."""

    claim: Claim
    prove: Deferred
    form: Polynomial | None = None


@dataclass(eq=False)
class Scope(Signs):
    """An immutable set of hypotheses and lemmas. It proves what is evident from them."""

    context: Context
    facts: Facts
    serial_numbers: Iterator[int] = field(default_factory=itertools.count)
    values: frozendict[Atom, Deferred] = frozendict()  # the equations of eliminated atoms
    known: tuple[Known, ...] = ()
    convex_lemmas: tuple[tuple[Term, Callable[[Segment], Theorem]], ...] = ()

    def __post_init__(self) -> None:
        super().__init__(self.facts.arrays)
        self.forms = NormalForms(self.context.normaliser, self.facts, lambda x: self.values[x]())

    def restart(self, context: Context) -> Scope:
        """Return a scope that knows nothing, for a context without hypotheses."""
        return Scope(context, Facts(self.arrays), self.serial_numbers)

    def create_symbol(self, stem: str, kind: str = "scalar") -> Term:
        """Return a symbol that no certificate can name."""
        return make_term(kind, name=f"{stem}'{next(self.serial_numbers)}")

    def enter(self, inner: Context) -> Scope:
        """Return the scope of a context that extends this one."""
        context = copy.copy(self.context)
        context.symbols, context.variable = inner.symbols, inner.variable
        context.convex_terms = inner.convex_terms
        scope = copy.replace(
            self, context=context, convex_lemmas=self.convex_lemmas * bool(inner.convex_terms)
        )
        for claim in inner.hypotheses[len(self.context.hypotheses) :]:
            scope = scope.assume(claim)
        return scope

    def assume(self, claim: Claim) -> Scope:
        return self._add(self.context.assume(claim), Known(claim, partial(assume, claim)))

    def add_lemma(self, claim: Claim, prove: Deferred) -> Scope:
        return self._add(self.context.add_lemma(claim), Known(claim, cache(prove)))

    def add_convex_lemma(self, claim: Claim, prove: Callable[[Segment], Theorem]) -> Scope:
        lemmas = (*self.convex_lemmas, (claim.term, prove))
        return copy.replace(self, context=self.context.add_lemma(claim), convex_lemmas=lemmas)

    def look_up(self, term: Term) -> list[Enclosure]:
        return [self._transfer(self.facts.enclose, term)]

    def enclose_factors(self, term: Term) -> Enclosure:
        return self._transfer(self.facts.enclose_factors, term)

    def prove_equal(self, left: Term, right: Term) -> Theorem:
        return self.forms.prove_equal(left, right)

    def try_to_prove(self, claim: Claim) -> Theorem | None:
        with suppress(CertificateError, CoqExportError):
            return self.prove(claim)
        return None

    def _prove(self, claim: Claim) -> Theorem:
        if self.facts.prove_false:
            return derive(claim, t"False_ind _ {self.facts.prove_false()}")
        if claim.relation in ("==", ">=") and is_zero(self.context.normalise(claim.term)):
            equation = self.prove_equal(claim.term, ZERO)
            return (
                equation if claim.relation == "==" else derive(claim, t"Req_le_sym _ _ {equation}")
            )
        return super()._prove(claim)

    def _transfer(self, enclose: Callable[[Term], Enclosure], term: Term) -> Enclosure:
        enclosure = enclose(self.context.normalise(term).term)
        return enclosure.transfer(term, lambda: self.forms.prove_form(term))

    def _add(self, context: Context, new: Known) -> Scope:
        """Record a claim under this context, and then any that `context` normalises differently."""
        scope = copy.replace(self, known=(*self.known, new))._record([len(self.known)])
        scope = scope._update_values(context)
        return scope._record(range(len(scope.known)))

    def _record(self, indices: Iterable[int]) -> Scope:
        facts, known = self.facts, list(self.known)
        for index in indices:
            with suppress(CertificateError):
                form = self.context.normalise(known[index].claim.term)
                if form != known[index].form:
                    known[index] = known[index]._replace(form=form)
                    prove = cache(partial(self._prove_form_of, known[index]))
                    facts = facts.add(form, known[index].claim.relation, prove)
        return copy.replace(self, facts=facts, known=tuple(known))

    def _prove_form_of(self, known: Known) -> Theorem:
        equation = self.forms.prove_form(known.claim.term)
        predicate = make_predicate(lambda x: state_claim(Claim(x, known.claim.relation)))
        return derive(
            Claim(equation.right, known.claim.relation),
            t"rule_rewrite {predicate} (eq_sym {equation}) {known.prove()}",
        )

    def _update_values(self, context: Context) -> Scope:
        values, old_values = dict(self.values), self.context.facts.values

        def prove_new_value(atom: Atom) -> Theorem:
            """The value solves a claim, which is 0 in the normal form of this scope."""
            value = context.facts.values[atom]
            zero = self.facts.prove(Claim((to_polynomial(atom) - value).term, "=="))
            return conclude(state_equation(atom.term, value.term), [zero])

        def prove_changed_value(atom: Atom) -> Theorem:
            old = self.values[atom]()
            return chain(old, scope.forms.prove_form(old.right))

        for atom, value in context.facts.values.items():
            if value != old_values.get(atom):
                prove = prove_changed_value if atom in old_values else prove_new_value
                values[atom] = cache(partial(prove, atom))
        scope = copy.replace(self, context=context, values=frozendict(values))
        return scope
