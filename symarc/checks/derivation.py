"""Builds the lemmas of a certificate. Nothing here is trusted: the verifier checks the result."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Protocol

from symarc.checks.expressions import Expression
from symarc.prover.boundary import prove_in_interior
from symarc.prover.engine import NoProofError
from symarc.prover.proofs import Arguments, Proof, group, rewrite
from symarc.prover.strategy import create_engine, prove_obligation
from symarc.search.budget import Budget, DecisionTimeoutError
from symarc.verifier.context import Context
from symarc.verifier.errors import CertificateError
from symarc.verifier.notation import NotationParser
from symarc.verifier.parser import parse_claims, parse_term
from symarc.verifier.terms import (
    ZERO,
    Claim,
    Term,
    make_term,
    make_total,
    rebuild,
    substitute,
)

_DEPTHS, _WORK_LIMIT = range(2, 9), 20_000

type Formula = str | Expression
type Hint = Callable[[Derivation], Nonnegative | None]
type Gap = Nonnegative | Formula


class Lemma(Protocol):
    """The part of a Theorem that a derivation can cite."""

    @property
    def formula(self) -> str: ...

    @property
    def hint(self) -> Hint | None: ...


@dataclass(frozen=True)
class Nonnegative:
    """A `term` that is evidently nonnegative, given the lemmas. Other operands must be so too.

    >>> from symarc.checks import Notation
    >>> hint = lambda proof: (proof.show("f >= 1") * "P").total()
    >>> Notation().state("Expect(f) >= 1", "f >= 1", hint=hint).certificate["version"]
    1
    """

    term: Term
    derivation: Derivation

    def __add__(self, other: Gap) -> Nonnegative:
        return Nonnegative(self.term + self.derivation.to_term(other), self.derivation)

    def __mul__(self, other: Gap) -> Nonnegative:
        return Nonnegative(self.term * self.derivation.to_term(other), self.derivation)

    __radd__, __rmul__ = __add__, __mul__

    def total(self) -> Nonnegative:
        return Nonnegative(make_total(self.term), self.derivation)


@dataclass(frozen=True)
class Majorant:
    """|value| ≤ limit, because `above` is limit - value and `below` is limit + value.

    >>> from symarc.checks import Notation
    >>> hint = lambda proof: (proof.bound("f", "2") * "P").total().bound_absolute()
    >>> Notation().state("Abs(Expect(f)) <= 2", "Abs(f) <= 2", hint=hint).certificate["version"]
    1
    """

    value: Term
    limit: Term
    above: Nonnegative
    below: Nonnegative

    def __add__(self, other: Majorant | Gap) -> Majorant:
        addend = self.above.derivation.to_majorant(other)
        gaps = self.above + addend.above, self.below + addend.below
        return Majorant(self.value + addend.value, self.limit + addend.limit, *gaps)

    def __neg__(self) -> Majorant:
        return Majorant(-self.value, self.limit, self.below, self.above)

    def __sub__(self, other: Majorant | Gap) -> Majorant:
        return self + -self.above.derivation.to_majorant(other)

    def __mul__(self, other: Majorant | Gap) -> Majorant:
        if not isinstance(other, Majorant):
            factor = self.above.derivation.to_majorant(other).value
            gaps = self.above * other, self.below * other
            return Majorant(self.value * factor, self.limit * factor, *gaps)
        above = (self.above * other.below + self.below * other.above) * "1/2"
        below = (self.above * other.above + self.below * other.below) * "1/2"
        return Majorant(self.value * other.value, self.limit * other.limit, above, below)

    __radd__, __rmul__ = __add__, __mul__

    def total(self) -> Majorant:
        gaps = self.above.total(), self.below.total()
        return Majorant(make_total(self.value), make_total(self.limit), *gaps)

    def bound_absolute(self) -> Nonnegative:
        """Return limit - Abs(value)."""
        derivation = self.above.derivation
        derivation.add_lemma(Claim(self.limit - self.value, ">="), self.above)
        derivation.add_lemma(Claim(self.limit + self.value, ">="), self.below)
        return derivation.apply("Abs(x) <= y", "-y <= x <= y", x=self.value, y=self.limit)


class Derivation:
    """The lemmas of one proof in `context`. Formulas are text in the notation of `names`.

    `format_formula` gives the text of a formula that is a SymPy expression or an integer.
    Without `checks_steps`, only the verifier checks a step that has `by`, which halves the work.

    An inequality is shown `by` sums and products of earlier ones that add up to the gap between
    its sides. Without `by` it must be known already, or the prover must find it.

    >>> from symarc.checks import Notation
    >>> def use_tangent(proof):
    ...     return (proof.tangent("f - Expect(f)") * "P*exp(Expect(f))").total()
    >>> Notation().state("exp(Expect(f)) <= Expect(exp(f))", hint=use_tangent).outline
    ['exp(x) >= 1 + x, at x = f - Expect(f)']
    """

    def __init__(
        self,
        context: Context,
        names: Mapping[str, Term],
        format_formula: Callable[[Formula], str] = str,
        checks_steps: bool = True,
    ) -> None:
        self._context, self.names, self._format_formula = context, names, format_formula
        self._checks_steps = checks_steps
        self._pending_claims: list[Claim] = []  # of the lemmas that are not in `_context` yet
        self.outline: list[str] = []
        self._lemmas: list[Proof] = []
        self._renaming: dict[str, Term] = {}
        self._is_citing = False

    @property
    def context(self) -> Context:
        """The hypotheses and every lemma so far."""
        while self._pending_claims:
            self._context = self._context.add_lemma(self._pending_claims.pop(0))
        return self._context

    def parse(self, formula: Formula) -> Term:
        text = self._format_formula(formula)
        return self._rename(parse_term(text, self.names, NotationParser))

    def to_term(self, operand: Gap) -> Term:
        return operand.term if isinstance(operand, Nonnegative) else group(self.parse(operand))

    def to_majorant(self, operand: Majorant | Gap) -> Majorant:
        """Return `operand`, or the bound of a nonnegative term by itself."""
        if isinstance(operand, Majorant):
            return operand
        term = operand.term if isinstance(operand, Nonnegative) else self.parse(operand)
        zero = Nonnegative(ZERO, self)
        return Majorant(term, term, zero, zero + operand + operand)

    def assume(self, relation: str) -> None:
        """Add a hypothesis, which the statement of the certificate must have too."""
        self._context = self.context.assume(*parse_claims(relation, self.names, NotationParser))

    def include(self, other: Derivation) -> None:
        """Add every lemma of `other`."""
        for lemma in other._lemmas:
            self._append(lemma)

    def show(self, inequality: str, by: Gap | None = None) -> Nonnegative:
        """Prove `inequality`, and return its gap."""
        (claim,) = parse_claims(inequality, self.names, NotationParser)
        return self.add_lemma(Claim(self._rename(claim.term), claim.relation), by, inequality)

    def bound(
        self,
        value: str,
        limit: str = "",
        by: Majorant | None = None,
        remainder: Gap = "0",
    ) -> Majorant:
        """Prove Abs(`value`) <= `limit`, which exceeds the limit of `by` by `remainder`.

        The default limit is Abs(value) itself, or the limit of `by`.
        """
        term = self.parse(value)
        if by is None:
            gaps = (self.apply(x, x=term) for x in ("x <= Abs(x)", "-x <= Abs(x)"))
            by = Majorant(term, make_term("Abs", term), *gaps)
            remainder = self.show(f"Abs({value}) <= {limit}") if limit else remainder
        elif limit:
            self._record(f"Abs({value}) <= {limit}")
        bound = self.parse(limit) if limit else by.limit
        above = self.add_lemma(Claim(bound - term, ">="), by.above + remainder)
        below = self.add_lemma(Claim(bound + term, ">="), by.below + remainder)
        return Majorant(term, bound, above, below)

    def between(self, value: str, limit: str, above: Gap, below: Gap) -> Majorant:
        """Prove Abs(`value`) <= `limit`, by the gap `above` the value and the gap `below` it."""
        gaps = self.show(f"{value} <= {limit}", above), self.show(f"-({limit}) <= {value}", below)
        return Majorant(self.parse(value), self.parse(limit), *gaps)

    def bound_above(self, value: str, limit: str, by: Nonnegative | None = None) -> Majorant:
        """Prove `value` <= `limit`, for a value that is evidently nonnegative."""
        above = self.show(f"{value} <= {limit}", by)
        return Majorant(self.parse(value), self.parse(limit), above, above + value + value)

    def apply(self, inequality: str, *conditions: str, **values: str | Term) -> Nonnegative:
        """Return the gap of an `inequality` on scalars, which the prover finds, at `values`."""
        terms = {f"{k}_": self.parse(x) if isinstance(x, str) else x for k, x in values.items()}
        subproof, claim, premises = _prove_scalar_inequality(
            inequality, conditions, tuple(values), frozenset(self._context.symbols)
        )
        instance = Claim(substitute(claim.term, terms), claim.relation)
        if texts := [f"{name} = {x}" for name, x in values.items() if isinstance(x, str)]:
            self._record(f"{inequality}, at {', '.join(texts)}")
        if not self._is_known(instance):
            arguments: Arguments = {"values": terms, "conditions": premises, "term": claim.term}
            self._append(Proof(instance, "instance", arguments, subproofs=[subproof]))
        return Nonnegative(group(instance.term), self)

    def tangent(self, value: str) -> Nonnegative:
        """Return exp(x) - 1 - x at `value`. Its mean is the gap in Jensen's inequality."""
        return self.apply("exp(x) >= 1 + x", x=value)

    def apply_taylor(
        self, name: str, function: Formula, end: Formula, curvature: Gap
    ) -> Nonnegative:
        """Return `function` of the scalar `name` at `end`, if it vanishes to first order at 0.

        `curvature` is its second derivative.
        """
        term, end_term, second = self.parse(function), self.parse(end), self.to_term(curvature)
        goal = Claim(substitute(term, {name: end_term}), ">=")
        arguments: Arguments = {"variable": name, "function": term, "order": 2}
        arguments |= {"start": ZERO, "end": end_term}
        self._append(
            Proof(goal, "taylor", arguments, subproofs=[rewrite(Claim(second, ">="), second)])
        )
        return Nonnegative(group(goal.term), self)

    def use(self, theorem: Lemma, **values: str) -> Nonnegative:
        """Prove an earlier `theorem` here, with `values` for its symbols, and return its gap.

        Its proof becomes part of this certificate, so its assumptions are checked too.
        """
        self._record(
            ", ".join([f"Lemma: {theorem.formula}", *(f"{k} := {x}" for k, x in values.items())])
        )
        outer = self._renaming, self._is_citing
        self._renaming = self._renaming | {name: self.parse(x) for name, x in values.items()}
        self._is_citing = True
        try:
            return self.show(theorem.formula, theorem.hint(self) if theorem.hint else None)
        finally:
            self._renaming, self._is_citing = outer

    def add_lemma(self, claim: Claim, by: Gap | None, text: str = "") -> Nonnegative:
        if not self._is_known(claim):
            try:
                proof = self._prove(claim, by)
            except CertificateError as error:
                raise CertificateError(
                    f"the step {text or str(claim)[:200]} fails: {error}"
                ) from error
            if not proof.is_evident:
                self._append(proof)
                self._record(text)
        return Nonnegative(group(claim.term), self)

    def conclude(self, claim: Claim, by: Nonnegative | None) -> Proof:
        """Return a proof of `claim` that contains every lemma."""
        proof = self._prove(Claim(_remove_guards(claim.term), claim.relation), by)
        if claim.term is not proof.claim.term and (
            _is_defined(claim.term, self._context) or _is_defined(claim.term, self.context)
        ):
            proof = Proof(claim, "rewrite", {"term": proof.claim.term}, subproofs=[proof])
        return proof.with_lemmas(self._lemmas)

    def _prove(self, claim: Claim, by: Gap | None) -> Proof:
        if by is None:
            return _search_proof(claim, self.context)
        term = self.to_term(by)
        if self._checks_steps:
            self.context.require_equal(claim.term, term)
        return Proof(claim, "rewrite", {"term": term})

    def _append(self, lemma: Proof) -> None:
        self._lemmas.append(lemma)
        self._pending_claims.append(lemma.claim)

    def _is_known(self, claim: Claim) -> bool:
        return claim in self._context.claims or claim in self._pending_claims

    def _record(self, text: str) -> None:
        if text and not self._is_citing:
            self.outline.append(text)

    def _rename(self, term: Term) -> Term:
        return substitute(_remove_guards(term), self._renaming)


def derive_proof(
    claim: Claim, context: Context, names: Mapping[str, Term], hint: Hint | None, checks_steps: bool
) -> tuple[Proof, list[str]]:
    """Return a proof of `claim`, and the lemmas that `hint` contributes to it.

    If a term is defined on a face only by continuity, as Q*log(Q) is, the hint may assume Q > 0.
    """
    outline: list[str] = []

    def prove(inner: Context) -> Proof:
        derivation = Derivation(inner, names, checks_steps=checks_steps)
        proof = derivation.conclude(claim, hint(derivation) if hint else None)
        outline.extend(derivation.outline)
        return proof

    if not hint or _is_defined(claim.term, context):
        return prove(context), outline
    engine, symbols = create_engine(Budget()), sorted(claim.term.names)
    try:
        return prove_in_interior(engine, claim, context, symbols, prove, _DEPTHS[0]), outline
    except NoProofError as error:
        raise CertificateError("the statement may be undefined") from error


def _is_defined(term: Term, context: Context) -> bool:
    with suppress(CertificateError):
        context.normalise(term)
        return True
    return False


def _search_proof(claim: Claim, context: Context) -> Proof:
    engine = create_engine(Budget())
    with suppress(DecisionTimeoutError), engine.budget.limit_work(_WORK_LIMIT):
        for depth in _DEPTHS:
            with suppress(NoProofError):
                return prove_obligation(engine, claim, context, depth)
    raise CertificateError("the prover found no proof")


@cache
def _prove_scalar_inequality(
    inequality: str, conditions: tuple[str, ...], names: tuple[str, ...], reserved: frozenset[str]
) -> tuple[Proof, Claim, list[Claim]]:
    """Return a proof that declares no name of `reserved`, its claim, and its conditions."""
    scalars = {name: make_term("scalar", name=f"{name}_") for name in names}
    symbols = {x: make_term("scalar", name=x) for x in (*reserved, *(f"{x}_" for x in names))}
    premises = [claim for text in conditions for claim in parse_claims(text, scalars)]
    (claim,) = parse_claims(inequality, scalars)
    context = Context(symbols).assume(*premises)
    return _search_proof(claim, context), claim, premises


@cache
def _remove_guards(term: Term) -> Term:
    """Return `term` without the records of what was differentiated, which have no text."""
    if term.operator == "guard":
        return _remove_guards(term.arguments[0])
    return rebuild(term, map(_remove_guards, term.arguments)) if term.arguments else term
