"""Depth-limited search over tactics, with memoisation and numerical screening of subgoals."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple, cast

from symarc.prover.proofs import Proof, group, rewrite
from symarc.search.budget import Budget
from symarc.search.samples import Samples
from symarc.search.space import draw_degenerate_samples, draw_samples
from symarc.verifier.context import Context
from symarc.verifier.errors import CertificateError
from symarc.verifier.facts import SideConditionError
from symarc.verifier.polynomials import Polynomial, is_zero
from symarc.verifier.terms import ZERO, Claim, Term, iterate_subterms

_MAX_TERM_COUNT = 600
_MAX_SIDE_CONDITIONS = 30
_MAX_NESTING = 32  # of subgoals, including those that cost no depth


class NoProofError(Exception):
    """A subgoal was not proved, so the tactic that needs it fails."""


class UndefinedTermError(NoProofError):
    """The side condition `claim` of a term was not proved."""

    def __init__(self, claim: Claim) -> None:
        super().__init__(claim)
        self.claim = claim


class Goal(NamedTuple):
    """To prove that `polynomial` is nonnegative, or positive, within `depth` more levels."""

    engine: Engine
    context: Context
    polynomial: Polynomial
    is_strict: bool
    depth: int

    @property
    def relation(self) -> str:
        return ">" if self.is_strict else ">="

    @property
    def claim(self) -> Claim:
        return Claim(self.polynomial.term, self.relation)

    def prove(
        self,
        polynomial: Polynomial,
        is_strict: bool = False,
        context: Context | None = None,
        cost: int = 1,
    ) -> Proof:
        """Prove a subgoal with `cost` fewer levels, or raise NoProofError."""
        context = context or self.context
        return self.engine.prove(polynomial.term, is_strict, context, self.depth - cost)

    def get_signs(self, polynomial: Polynomial) -> set[int]:
        return self.engine.get_signs(polynomial, self.context)

    def get_sign(self, polynomial: Polynomial) -> int:
        """Return the sign that `polynomial` seems to keep, or 0 if it changes sign."""
        signs = self.get_signs(polynomial)
        return 0 if len(signs) > 1 else signs.pop() if signs else 1

    def is_plausible(self, *polynomials: Polynomial) -> bool:
        return all(-1 not in self.get_signs(polynomial) for polynomial in polynomials)


type Sampler = Callable[[Context, frozenset[str], Sequence[Claim]], Samples]
type Attempt = Callable[[], Proof]
type Tactic = Callable[[Goal], Iterable[Attempt]]


class Engine:
    """`select_tactics` gives the tactics for a goal, each of which yields attempts to prove it."""

    def __init__(self, select_tactics: Callable[[Goal], Iterable[Tactic]], budget: Budget) -> None:
        self.select_tactics, self.budget = select_tactics, budget
        self.proofs: dict[object, Proof] = {}
        self.failed_depths: dict[object, float] = {}
        self._nesting = 0
        self._derived: dict[tuple[Context, object], object] = {}
        self._samples: dict[object, Samples] = {}
        self._context_samples: dict[tuple[Context, frozenset[str], Sampler], Samples] = {}

    def prove(self, term: Term, is_strict: bool, context: Context, depth: int) -> Proof:
        """Prove that `term` is defined and nonnegative or positive, or raise NoProofError."""
        self.budget.add_work(min(term.size, 2000) / 40)
        context, lemmas = self.define(term, context, depth)
        goal = Goal(self, context, context.normalise(term), is_strict, depth)
        if context.facts.holds(goal.polynomial, goal.relation):
            return Proof(goal.claim, lemmas=lemmas)
        if context.holds(term, goal.relation):
            value = term.arguments[0] if term.operator == "guard" else term
            return rewrite(goal.claim, ZERO if is_zero(goal.polynomial) else value, lemmas)
        proof = self._search(goal)
        return proof.with_lemmas(lemmas) if lemmas else proof

    def prove_claim(self, claim: Claim, context: Context, depth: int) -> Proof:
        """Prove a claim with any of the relations >=, >, == and !=."""
        if claim.relation in (">=", ">"):
            return self.prove(claim.term, claim.relation == ">", context, depth)
        context, lemmas = self.define(claim.term, context, depth)
        polynomial = context.normalise(claim.term)
        if not context.holds(claim.term, claim.relation):
            is_strict = claim.relation == "!="
            sides = self.get_signs(polynomial, context) if is_strict else (1, -1)
            if is_strict and len(sides) != 1:
                raise NoProofError
            lemmas += [
                self.prove(polynomial.scale(x).term, is_strict, context, depth) for x in sides
            ]
        return Proof(Claim(polynomial.term, claim.relation), lemmas=lemmas)

    def define(self, term: Term, context: Context, depth: int) -> tuple[Context, list[Proof]]:
        """Prove the side conditions of `term`. Return the context with them, and their proofs."""
        return self.prove_side_conditions(term, Context.normalise, context, depth)

    def prove_side_conditions(
        self, term: Term, check: Callable[[Context, Term], object], context: Context, depth: int
    ) -> tuple[Context, list[Proof]]:
        """Add lemmas to `context` until `check` raises no SideConditionError."""
        lemmas: list[Proof] = []
        for _ in range(_MAX_SIDE_CONDITIONS):
            try:
                check(context, term)
                return context, lemmas
            except SideConditionError as error:
                claim = Claim(error.polynomial.term, error.relation)
            if lemma := _find_evident_argument(term, context):
                lemmas.append(lemma)
                context = self.add_lemmas(context, [lemma])
                continue
            if claim in context.claims:
                break
            try:
                lemmas.append(self.prove_claim(claim, context, depth))
            except UndefinedTermError:
                raise
            except NoProofError:
                break
            context = self.add_lemmas(context, lemmas[-1:])
        raise UndefinedTermError(claim)

    def run_attempts(self, attempts: Iterable[Attempt]) -> Proof:
        """Return the first proof. An operation that is undefined ends one attempt, or the rest."""
        with suppress(CertificateError, NoProofError):
            for attempt in attempts:
                self.budget.add_work()
                with suppress(CertificateError, NoProofError):
                    return attempt()
        raise NoProofError

    def assume(self, context: Context, *claims: Claim) -> Context:
        return self.memoise(context, ("assume", claims), lambda x: x.assume(*claims))

    def add_lemmas(self, context: Context, lemmas: Iterable[Proof]) -> Context:
        for claim in (lemma.claim for lemma in lemmas):
            context = self.memoise(context, claim, partial(Context.add_lemma, claim=claim))
        return context

    def declare(
        self, context: Context, kind: str = "scalar", letters: str = "xyzuw"
    ) -> tuple[Context, Term]:
        """Return a context with a fresh symbol, and the symbol."""
        names = (f"{letter}{suffix or ''}" for suffix in itertools.count() for letter in letters)
        name = next(name for name in names if name not in context.symbols)
        inner = self.memoise(context, (name, kind), lambda x: x.declare(name, kind))
        return inner, inner.symbols[name]

    def vary(self, context: Context, variable: Term | None) -> Context:
        return self.memoise(context, variable, lambda x: x.vary(variable))

    def get_samples(
        self, context: Context, names: frozenset[str], draw: Sampler = draw_samples
    ) -> Samples:
        """Return samples of `names`, and of the symbols that hypotheses relate them to."""
        if (samples := self._context_samples.get((context, names, draw))) is None:
            related, groups = names, [claim.term.names for claim in context.hypotheses]
            while (larger := related.union(*(x for x in groups if x & related))) != related:
                related = larger
            hypotheses = tuple(x for x in context.hypotheses if x.term.names <= related)
            key = (frozenset(context.symbols[name] for name in related), hypotheses, draw)
            if key not in self._samples:
                self.budget.add_work(3)
                self._samples[key] = draw(context, related, hypotheses)
            samples = self._context_samples[context, names, draw] = self._samples[key]
        return samples

    def _is_tight(self, goal: Goal) -> bool:
        """Return whether the goal seems to be 0 at a degenerate state, and so is not strict."""
        if (names := goal.polynomial.term.names) <= goal.context.arrays.keys():
            return False
        samples = self.get_samples(goal.context, names, draw_degenerate_samples)
        values, scales = samples.measure(goal.polynomial)
        return bool((abs(values) <= 1e-15 * scales).any())

    def get_signs(self, polynomial: Polynomial, context: Context) -> set[int]:
        self.budget.add_work(0.2 + len(polynomial) / 20)
        return self.get_samples(context, polynomial.term.names).get_signs(polynomial)

    def clear_failures(self) -> None:
        """Clear the goals that more work may prove from `failed_depths`, and keep false ones."""
        self.failed_depths = {key: x for key, x in self.failed_depths.items() if x == math.inf}

    def memoise[T](self, context: Context, key: object, build: Callable[[Context], T]) -> T:
        """Return `build(context)`, once: derived contexts keep their identity and caches."""
        if (context, key) not in self._derived:
            self.budget.add_work()
            self._derived[context, key] = build(context)
        return cast(T, self._derived[context, key])

    @contextmanager
    def exclude(self, key: object, depth: int) -> Iterator[None]:
        """Mark a goal as failed during its own search, and afterwards if that finds no proof."""
        previous_depth = self.failed_depths.get(key, -1)
        if self._nesting >= _MAX_NESTING:
            raise NoProofError
        self.failed_depths[key] = depth
        self._nesting += 1
        try:
            yield
        except UndefinedTermError:
            raise
        except NoProofError:
            previous_depth = depth
            raise
        finally:
            self.failed_depths[key] = previous_depth
            self._nesting -= 1

    def _search(self, goal: Goal) -> Proof:
        key = goal.polynomial, goal.is_strict, goal.context
        if key in self.proofs:
            return self.proofs[key]
        if goal.depth <= self.failed_depths.get(key, -1):
            raise NoProofError
        self.budget.add_work(1 + len(goal.polynomial) / 4)
        atom = goal.polynomial.atom
        is_trivial = goal.polynomial.constant is not None or (atom and atom.operator == "symbol")
        is_pruned = is_trivial or len(goal.polynomial) > _MAX_TERM_COUNT
        is_pruned = is_pruned or (goal.is_strict and self._is_tight(goal))
        if is_pruned or not goal.is_plausible(goal.polynomial):
            self.failed_depths[key] = math.inf
            raise NoProofError
        with self.exclude(key, goal.depth):
            for tactic in self.select_tactics(goal):
                with suppress(NoProofError):
                    self.proofs[key] = self.run_attempts(_call_lazily(tactic, goal))
                    return self.proofs[key]
            raise NoProofError


def _find_evident_argument(term: Term, context: Context) -> Proof | None:
    """Return the sign of a base or of the argument of a log, if only its spelling shows it."""
    for node in reversed(list(iterate_subterms(term))):
        if node.operator == "log" or (
            node.operator == "power" and not node.arguments[1].text.isdigit()
        ):
            with suppress(CertificateError):
                polynomial = context.normalise(argument := node.arguments[0])
                for relation in ">", ">=":
                    claim = Claim(polynomial.term, relation)
                    if context.facts.holds(polynomial, relation) or claim in context.claims:
                        break
                    if context.holds(argument, relation):
                        return rewrite(claim, argument)
    return None


def _call_lazily(tactic: Tactic, goal: Goal) -> Iterator[Attempt]:
    yield from tactic(goal)


def prove_cases(
    claim: Claim,
    term: Term,
    engine: Engine,
    context: Context,
    prove_case: Callable[[Context], Proof],
    is_strict: bool = False,
) -> Proof:
    """Split on the sign of the scalar `term`. A case that contradicts the context is dismissed."""
    cases = [Claim(term, ">="), Claim(-term, ">=")]
    if is_strict:
        cases = [Claim(term, ">"), Claim(-term, ">"), Claim(term, "==")]
    subproofs = []
    for case in cases:
        inner = engine.assume(context, case)
        is_impossible = inner.facts.is_contradictory
        subproofs.append(Proof(claim, "contradiction") if is_impossible else prove_case(inner))
    return Proof(claim, "cases", {"term": term, "strict": is_strict}, subproofs=subproofs)


def prove_goal_by_cases(goal: Goal, term: Term, is_strict: bool = False, cost: int = 1) -> Proof:
    def prove_case(context: Context) -> Proof:
        return goal.prove(goal.polynomial, goal.is_strict, context, cost)

    return prove_cases(goal.claim, term, goal.engine, goal.context, prove_case, is_strict)


def prove_sum_of_products(
    goal: Goal, products: Sequence[tuple[Term, Polynomial]], cost: int = 1
) -> Proof:
    """Prove a sum of evidently nonnegative terms, each times a polynomial that is a subgoal."""
    context, total, lemmas = goal.context, ZERO, []
    needs_strict = goal.is_strict
    for term, polynomial in products:
        lemma = None
        if needs_strict and context.holds(term, ">"):
            with suppress(NoProofError):
                lemma, needs_strict = goal.prove(polynomial, True, cost=cost), False
        lemmas.append(lemma or goal.prove(polynomial, cost=cost))
        total += group(term * group(polynomial.term))
    if needs_strict:
        raise NoProofError
    return rewrite(goal.claim, total, lemmas)
