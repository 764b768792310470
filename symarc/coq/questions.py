"""Each question of a certificate as propositions about its typed terms, with their proofs."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

from symarc.coq.arrays import Arrays
from symarc.coq.domain import prove_defined
from symarc.coq.errors import CoqExportError
from symarc.coq.facts import Facts
from symarc.coq.identities import prove_rearranged
from symarc.coq.lemmas import conclude
from symarc.coq.notation import Comparison, Notation
from symarc.coq.rules.reading import read_step
from symarc.coq.rules.step import Step
from symarc.coq.scope import Scope
from symarc.coq.segments import Segment, Substitution, get_range, interpolate, prove_between
from symarc.coq.syntax import flatten, group, make_product, make_sum
from symarc.coq.theorems import (
    Code,
    Deferred,
    Theorem,
    assume,
    conjoin,
    derive,
    discharge,
    instantiate,
    state_claim,
    to_code,
)
from symarc.verifier.parser import Symbols, parse_term
from symarc.verifier.records import Record
from symarc.verifier.statements import KINDS, QUESTIONS, Obligation, Statement
from symarc.verifier.terms import ONE, ZERO, Claim, Term, iterate_subterms

_RATE_OPERATORS = {"nonincreasing": "<=", "nondecreasing": ">="}


class Question:
    """Translates a statement and its steps.

    The verifier's claims have each comparison as a difference, so a typed comparison is proved from
    its claim, and the claim of a typed hypothesis from that.
    """

    def __init__(self, statement: Statement, steps: list[Record]) -> None:
        if statement.question == "global_flow":
            raise CoqExportError(
                "Coq's libraries have no existence theorem for differential equations"
            )
        if statement.question != "relation" and _has_given_exponent(statement):
            raise CoqExportError("a given vector as an exponent in H is not translated to Coq")
        self.statement, self.symbols, record = statement, statement.base.symbols, statement.record
        definitions = record.get_record("definitions")
        self.notation = Notation(
            self.symbols, {x: definitions.get(x, str) for x in definitions.fields}
        )
        self.arrays = Arrays(statement)
        self._root = Scope(statement.base, Facts(self.arrays))
        self._assume = cache(self._assume_all)
        self._pending = iter(zip(statement.obligations, steps, strict=True))
        self._hamiltonian = self.notation.define("H", record.get("formula", str))
        self._claims = [*statement.constraints, *statement.conditions]
        self._typed = self._read_hypotheses(self.symbols)
        if self.notation.witnesses:
            raise CoqExportError("a derivative in an assumption is not translated to Coq")
        self.hypotheses = [*self.arrays.hypotheses, *(x.statement for x in self._typed)]
        self.derivatives: dict[Term, Theorem] = {}
        self._conditions: dict[str, Theorem] = {}

    def prove_conclusions(self) -> tuple[list[Theorem], list[Theorem], list[Theorem]]:
        """Return what the derivatives are, that the terms are defined, and the answer."""
        answers = [x for part in QUESTIONS[self.statement.question] for x in self._prove_part(part)]
        proofs = self._derive_claims(Substitution())
        if self.statement.n:
            size = self.statement.hypotheses[0]
            proofs[state_claim(size)] = lambda: self.arrays.compute(
                state_claim(size), "cbv [Total]; lra"
            )
        derivatives, conditions, answers = (
            [instantiate(theorem, {}, proofs) for theorem in theorems]
            for theorems in (self.derivatives.values(), self._conditions.values(), answers)
        )
        return derivatives, conditions, answers

    def _prove_part(self, part: str) -> Iterator[Theorem]:
        notation, symbols, record = self.notation, self.symbols, self.statement.record
        if part == "relation":
            for comparison in notation.read_comparisons(record.get("formula", str), symbols):
                yield self._prove_comparison(comparison, self._read_next_step()[1])
        elif part == "step":
            yield from self._prove_step()
        elif part in ("energy", "rate"):
            quantity = (
                self._hamiltonian
                if part == "energy"
                else notation.define("G", record.get("quantity", str))
            )
            clock = {name: ONE for name, kind in self.statement.kinds.items() if kind == "time"}
            field = notation.get_field(self._hamiltonian, symbols)
            rate = notation.take_derivative(quantity, {**field, **clock}, symbols)
            operator = _RATE_OPERATORS.get(self.statement.question, "=")
            yield self._prove_comparison(
                Comparison(rate, operator, ZERO), self._read_next_step()[1]
            )
        else:
            yield self._prove_curvature(symbols["f" if part == "concave_in_f" else "P"])

    def _prove_step(self) -> Iterator[Theorem]:
        field = self.notation.get_field(self._hamiltonian, self.symbols)
        for _ in range(sum(x.part in ("step", "partial_step") for x in self.statement.obligations)):
            obligation, step = self._read_next_step()
            if obligation.constraint is None:
                self._prove_domain(make_sum(field.values()), step)
                continue
            lengths = [
                x for name, x in step.scope.context.symbols.items() if name not in self.symbols
            ]
            moved = {
                name: group(
                    self.symbols[name] + (make_product([*lengths, rate]) if lengths else rate)
                )
                for name, rate in field.items()
            }
            index = self._claims.index(obligation.constraint)
            comparison = self._read_hypotheses({**self.symbols, **moved})[index]
            if not lengths:
                yield self._prove_comparison(comparison, step)
                continue
            conditions = [*self._list_conditions(comparison.claim.term, step)]
            theorem = conjoin([*conditions, self._transfer(comparison, step)])
            yield _quantify_fraction(theorem, lengths[0], step.scope.context.hypotheses[-2:], [])

    def _prove_curvature(self, variable: Term) -> Theorem:
        """Prove that the domain contains each segment, along which H has the chord inequality."""
        other, fraction = (
            self._root.create_symbol(*x) for x in ((variable.name, "vector"), ("t", "scalar"))
        )
        mixture = interpolate(variable, other, fraction)
        states = [{**self.symbols, variable.name: group(x)} for x in (other, mixture)]
        indices = [k for k, x in enumerate(self._claims) if variable.name in x.term.names]
        values = {variable.name: other}
        end = Substitution().extend(values, self._derive_claims(Substitution().extend(values, {})))
        between: dict[Code, Deferred] = {}
        segment = Segment(
            fraction, Substitution(), end, Substitution().extend({variable.name: mixture}, between)
        )
        conclusions = []
        for index in indices:
            claim, comparison = self._claims[index], self._read_hypotheses(states[1])[index]
            between[state_claim(claim)] = cache(partial(self._prove_constraint, claim, segment))
            theorem = between[state_claim(claim)]()
            equation = prove_rearranged(comparison.claim.term, theorem.left)
            conclusions.append(conclude(comparison.statement, [theorem, equation]))
        step = self._read_next_step()[1]
        hamiltonian, is_concave = self._hamiltonian(self.symbols), variable.name == "f"
        self._prove_domain(hamiltonian, step)
        signed = -hamiltonian if is_concave else hamiltonian
        equation = prove_rearranged(signed, step.goal.term)
        chord = segment.transfer(
            segment.state_chord(signed, 1), equation, step.prove_along(segment)
        )
        at_end, at_middle = map(self._hamiltonian, states)
        inequality = Comparison(
            at_middle, ">=" if is_concave else "<=", interpolate(hamiltonian, at_end, fraction)
        )
        conclusions.append(conclude(inequality.statement, [chord], "unfold chord in *; lra"))
        memberships = [self._read_hypotheses(states[0])[index].statement for index in indices]
        return _quantify_fraction(
            conjoin(conclusions, "\n      "), fraction, get_range(fraction), memberships, other
        )

    def _prove_constraint(self, claim: Claim, segment: Segment) -> Theorem:
        """Prove a constraint along the segment, from its concavity."""
        chords = [
            self._read_next_step()[1].prove_along(segment)
            for _ in range(1 + (claim.relation == "=="))
        ]
        concave = conclude(
            segment.state_chord(claim.term, -1), chords[:1], "unfold chord in *; lra"
        )
        ends = [point.apply(assume(claim)) for point in (segment.start, segment.end)]
        if claim.relation == "==":
            return derive(
                Claim(concave.right, "=="),
                t"chord_zero (chord_affine {chords[1]} {concave}) {ends}",
            )
        return prove_between(claim.relation, segment.parameter, concave, ends)

    def _prove_comparison(self, comparison: Comparison, step: Step) -> Theorem:
        self._prove_domain(comparison.claim.term, step)
        return self._transfer(comparison, step)

    def _transfer(self, comparison: Comparison, step: Step) -> Theorem:
        term = comparison.claim.term
        # A derivative may be derived in another order, but unlike 0*log(0) it has a normal form.
        prove_equal = step.prove_equal if self.notation.has_witness(term) else prove_rearranged
        return conclude(
            comparison.statement, [step.prove_goal(), prove_equal(term, step.goal.term)]
        )

    def _prove_domain(self, term: Term, step: Step) -> None:
        for theorem in self._list_conditions(term, step):
            self._conditions.setdefault(theorem.statement.text, theorem)

    def _list_conditions(self, term: Term, step: Step) -> Iterator[Theorem]:
        """Yield the conditions of `term`, and record what its derivatives need."""
        for node in reversed([*iterate_subterms(term)]):
            if (witness := self.notation.witnesses.get(node)) and node not in self.derivatives:
                for subject in witness.subjects:
                    self._prove_domain(subject, step)
                self.derivatives[node] = witness.prove(step.prove)
        return (
            x for x in prove_defined(term, step, self.notation.witnesses) if x.statement.symbols
        )

    def _read_hypotheses(self, symbols: Symbols) -> list[Comparison]:
        """Return the constraints and the conditions as typed, at values for the symbols."""
        record, read, comparisons = self.statement.record, self.notation.read_comparisons, []
        for name, kind in self.statement.kinds.items():
            if kind in KINDS:
                comparisons += [y for x in KINDS[kind][1] for y in read(x, {"x": symbols[name]})]
            else:
                comparisons += read(kind, symbols)
        texts = [*record.get_list("assumptions", str), *record.get_list("where", str)]
        return comparisons + [x for text in texts for x in read(text, symbols)]

    def _derive_claims(self, point: Substitution) -> dict[Code, Deferred]:
        """Return proofs of the verifier's hypotheses at `point`, from the typed ones there."""

        def prove(claim: Claim, typed: Comparison) -> Theorem:
            equation = prove_rearranged(typed.claim.term, claim.term)
            return point.apply(conclude(claim, [assume(typed.statement), equation]))

        pairs = zip(self._claims, self._typed, strict=True)
        return {state_claim(claim): cache(partial(prove, claim, typed)) for claim, typed in pairs}

    def _read_next_step(self) -> tuple[Obligation, Step]:
        obligation, record = next(self._pending)
        scope = self._assume(obligation.context.hypotheses).enter(obligation.context)
        return obligation, read_step(obligation.claim, scope, record)

    def _assume_all(self, claims: tuple[Claim, ...]) -> Scope:
        return self._assume(claims[:-1]).assume(claims[-1]) if claims else self._root


def _has_given_exponent(statement: Statement) -> bool:
    """Return whether the verifier has expanded such a power."""
    typed = parse_term(statement.record.get("formula", str), statement.names)
    return flatten(statement.hamiltonian) is not flatten(typed)


def _quantify_fraction(
    theorem: Theorem, fraction: Term, limits: Sequence[Claim], conditions: list[Code], *others: Term
) -> Theorem:
    """State `theorem` for each `fraction` from 0 to 1, in place of the hypotheses `limits`."""
    bounds = to_code(t"0 <= {fraction} <= 1")
    proofs = {state_claim(x): partial(conclude, x, [assume(bounds)]) for x in limits}
    return discharge(instantiate(theorem, {}, proofs), [*conditions, bounds], *others, fraction)
