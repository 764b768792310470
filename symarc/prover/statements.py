"""The search for a proof of a whole statement, and for the scope on which it is defined."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from symarc.prover.boundary import open_bounds
from symarc.prover.engine import Engine, NoProofError, UndefinedTermError
from symarc.prover.proofs import Proof, group, rewrite
from symarc.prover.strategy import create_engine, prove_obligation, use_hypotheses
from symarc.search.algebra import (
    get_bounds,
    get_constant_bounds,
    get_interval_bounds,
    get_symbol_atom,
)
from symarc.search.budget import Budget
from symarc.verifier.components import decide_claim, write_out
from symarc.verifier.context import Context
from symarc.verifier.continuity import require_continuous
from symarc.verifier.errors import CertificateError
from symarc.verifier.facts import POINT_COUNT
from symarc.verifier.records import Json, Record
from symarc.verifier.rules import check_proof, get_point_count
from symarc.verifier.statements import Obligation, Statement, enclose_entries
from symarc.verifier.terms import (
    ONE,
    Claim,
    Term,
    iterate_subterms,
    make_number,
    make_term,
    make_total,
    transpose,
)

_DEFINITION_DEPTH, _DEFINITION_WORK = 5, 3000
_MAX_CONDITIONS = 6
_NEGATIONS = {">=": ">", ">": ">=", "==": "!=", "!=": "=="}  # of the negated term
SEVERAL_POINTS = Claim(make_total(ONE) - make_number(2), ">=")


class StatementProver:
    """Proves the obligations of a statement, and adds to its "where" what definedness needs.

    `undefined` is a side condition that could be neither proved nor made a condition.
    """

    def __init__(self, fields: dict[str, Json], budget: Budget) -> None:
        self.engine, self.fields = create_engine(budget), dict(fields)
        self.statement = Statement(self.fields)
        self.proofs: dict[int, Proof] = {}
        self.undefined: Claim | None = None
        self._is_scope_fixed = False

    @property
    def unproved(self) -> list[Obligation]:
        return [x for k, x in enumerate(self.statement.obligations) if k not in self.proofs]

    def prove(self, depths: range, work: float) -> bool:
        """Search each open obligation at increasing `depths`, within `work` for each."""
        with np.errstate(all="ignore"):
            if not self._is_scope_fixed:
                self._narrow_scope()
                self._is_scope_fixed = True
            self.engine.clear_failures()
            for index, obligation in enumerate(self.statement.obligations):
                if index not in self.proofs and not self.undefined:
                    with self.engine.budget.limit_work(work):
                        self._prove_obligation(index, obligation, depths)
        return not self.unproved

    def add_condition(self, claim: Claim) -> None:
        conditions = self.statement.record.get_list("where", str)
        self.fields["where"] = [*conditions, str(claim)]
        self.statement, self.proofs = Statement(self.fields), {}

    def exclude_boundary(self) -> bool:
        """Add P > 0 or the like, if assumptions stop a weak claim from extending by continuity.

        Otherwise add n >= 2 for a curvature. Return whether a condition was added.
        """
        if any(x.claim.relation in (">", "!=") for x in self.unproved):
            return False
        names = frozenset().union(*(x.claim.term.names for x in self.unproved))
        for bound in self._list_boundaries(names):
            is_open = bound.term.names <= {
                *open_bounds(self.engine, self.statement.context, ["P", "f"])[1]
            }
            if not is_open:
                self.add_condition(bound)
                return True
        facts = self.statement.context.facts
        is_curvature = all(x.claim.relation == "convex" for x in self.unproved)
        if is_curvature and POINT_COUNT not in facts.values and not facts.has_two_points():
            self.add_condition(SEVERAL_POINTS)
            return True
        return False

    def _prove_obligation(self, index: int, obligation: Obligation, depths: range) -> None:
        context, lemmas = self._prepare(obligation)
        for depth in depths:
            with suppress(NoProofError):
                proof = prove_obligation(self.engine, obligation.claim, context, depth)
                self.proofs[index] = proof.with_lemmas(lemmas)
                return

    def _prepare(self, obligation: Obligation) -> tuple[Context, list[Proof]]:
        lemmas = self.engine.memoise(
            obligation.context,
            ("lemmas", obligation.claim),
            lambda x: [*_evaluate_arrays(obligation.claim.term, x), *_derive_constant_bounds(x)],
        )
        return self.engine.add_lemmas(obligation.context, lemmas), lemmas

    def _list_boundaries(self, names: frozenset[str]) -> list[Claim]:
        """Return the strict versions of the weak pointwise bounds on P and f."""
        context = self.statement.context
        return [
            Claim(claim.term, ">")
            for name in ("P", "f")
            for claim in self.statement.constraints
            if claim.relation == ">="
            and claim.term.is_pointwise
            and name in claim.term.names & names
            if claim not in context.unused_claims and not context.holds(claim.term, ">")
        ]

    def _narrow_scope(self) -> None:
        for _ in range(_MAX_CONDITIONS):
            self.undefined = self._find_undefined(self.statement.obligations)
            if not self.undefined or not (condition := self._choose_condition(self.undefined)):
                return
            self.add_condition(condition)

    def _find_undefined(self, obligations: list[Obligation], *assumed: Claim) -> Claim | None:
        """Return a side condition of the obligations that is not proved."""
        for obligation in obligations:
            claim, context = obligation.claim, self._prepare(obligation)[0]
            context = use_hypotheses(self.engine, self.engine.assume(context, *assumed), 3)[0]
            try:
                with self.engine.budget.limit_work(_DEFINITION_WORK):
                    self._define(claim, context)
            except UndefinedTermError as error:
                return error.claim
            except CertificateError:
                return Claim(claim.term, "!=")
        return None

    def _define(self, claim: Claim, context: Context) -> None:
        engine, depth = self.engine, _DEFINITION_DEPTH
        names = [name for name in reversed(list(context.symbols)) if name in claim.term.names]
        if claim.relation in (">", "!="):
            engine.define(claim.term, context, depth)
            return
        engine.define(claim.term, open_bounds(engine, context, names)[0], depth)
        engine.prove_side_conditions(claim.term, require_continuous, context, depth)
        # The scope of a curvature omits the faces on which a logarithm is infinite.
        for node in iterate_subterms(claim.term) if claim.relation == "convex" else ():
            if node.operator == "log" and node.is_pointwise:
                engine.define(node, context, depth)

    def _choose_condition(self, missing: Claim) -> Claim | None:
        """Exclude a face, a pole or a kink, but never a region where the formula is undefined."""
        engine, context = self.engine, self.statement.context
        obligations = self.statement.obligations
        boundaries = self._list_boundaries(missing.term.names)
        for assumed in [*([x] for x in boundaries), *[boundaries] * (len(boundaries) > 1)]:
            if self._find_undefined(obligations, *assumed) != missing:
                return assumed[0]
        if POINT_COUNT not in context.facts.values and SEVERAL_POINTS not in context.hypotheses:
            for assumed in [SEVERAL_POINTS], [SEVERAL_POINTS, *boundaries]:
                if self._find_undefined(obligations, *assumed) != missing:
                    return SEVERAL_POINTS
        with suppress(CertificateError):
            polynomial = context.normalise(missing.term)
            if polynomial.atom and polynomial.atom.operator == "Abs":
                polynomial = polynomial.atom.argument
                missing = Claim(polynomial.term, "!=")
            signs = engine.get_signs(polynomial, context)
            if missing.relation == "!=" and signs:
                if len(signs) == 1:
                    with suppress(NoProofError):
                        term = polynomial.scale(signs.pop()).term
                        prove_obligation(engine, Claim(term, ">="), context, _DEFINITION_DEPTH)
                        return Claim(term, ">")
                variables = {x.context.variable for x in obligations}
                is_convex = all(x is None or x.name not in missing.term.names for x in variables)
                return missing if is_convex else None
            if missing.relation == ">" and signs == {1}:
                with suppress(NoProofError):
                    prove_obligation(engine, Claim(missing.term, ">="), context, _DEFINITION_DEPTH)
                    return missing
        return None


def find_contradiction(statement: Statement, engine: Engine) -> Claim | None:
    """Return a constraint whose negation the verifier accepts as a consequence of the others."""
    for claim in reversed(statement.constraints):
        context = statement.base.assume(*(x for x in statement.hypotheses if x != claim))
        terms = [
            claim.term,
            *[make_total(claim.term)] * (claim.term.is_pointwise and claim.relation != "!="),
        ]
        lemmas = [*_evaluate_arrays(claim.term, context)]
        for negation in (Claim(-term, _NEGATIONS[claim.relation]) for term in terms):
            with (
                suppress(NoProofError, CertificateError),
                engine.budget.limit_work(_DEFINITION_WORK),
            ):
                proof = prove_obligation(engine, negation, engine.add_lemmas(context, lemmas), 4)
                check_proof(negation, context, Record(proof.with_lemmas(lemmas).to_json()))
                return claim
    return None


def _evaluate_arrays(term: Term, context: Context) -> Iterator[Proof]:
    """Yield the ranges of the vectors with entries, and the rational totals of those vectors."""
    size = get_point_count(context) if context.arrays else 0
    for name in sorted(context.arrays.keys() & _get_related_names(term, context)):
        symbol, entries = context.symbols[name], context.arrays[name]
        if symbol.operator == "matrix":
            if context.facts.enclose_entries([name]).lower == 0:
                for matrix in symbol, transpose(symbol):
                    yield from _evaluate(Claim(make_term("Apply", matrix, ONE), ">"), context)
            continue
        if len(set(entries)) == 1:
            yield from _evaluate(Claim(symbol - entries[0], "=="), context)
        for bound in get_interval_bounds(enclose_entries(entries)):
            gap = make_number(bound.direction) * (symbol - bound.value.term)
            yield from _evaluate(Claim(gap, ">="), context)
        yield from _evaluate(Claim(symbol, "!="), context)
        with suppress(CertificateError):
            total = Context({}).normalise(
                write_out(make_total(symbol), context.arrays, [1] * size)[0]
            )
            if total.constant is not None:
                yield from _evaluate(Claim(make_total(symbol) - total.term, "=="), context)


def _derive_constant_bounds(context: Context) -> Iterator[Proof]:
    """Yield the constant bounds that symbolic ones imply, such as f > 0 from f >= a > 0."""
    for symbol in context.symbols.values():
        is_free = symbol.operator in ("scalar", "vector")
        for value, direction, _ in get_bounds(get_symbol_atom(symbol), context) if is_free else ():
            sign = make_number(direction)
            for end, _, is_strict in get_constant_bounds(value.scale(direction), context)[:1]:
                claim = Claim(sign * symbol - end.term, ">" if is_strict else ">=")
                parts = sign * (symbol - value.term), sign * value.term - end.term
                term = group(parts[0]) + group(parts[1])
                with suppress(CertificateError):
                    if not context.holds(*claim) and context.holds(term, claim.relation):
                        context = context.add_lemma(claim)
                        yield rewrite(claim, term)


def _get_related_names(term: Term, context: Context) -> frozenset[str]:
    return term.names.union(*(claim.term.names for claim in context.hypotheses))


def _evaluate(claim: Claim, context: Context) -> Iterator[Proof]:
    if decide_claim(claim, context.arrays, [1] * get_point_count(context)):
        yield Proof(claim, "evaluate")
