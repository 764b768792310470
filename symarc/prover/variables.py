"""Tactics that prove a lemma about fresh scalars, and instantiate it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

from symarc.prover.engine import Attempt, Goal
from symarc.prover.proofs import Arguments, Proof
from symarc.search.algebra import (
    get_constant_bounds,
    get_leaves,
    replace_subterms,
)
from symarc.verifier.context import Context
from symarc.verifier.errors import CertificateError
from symarc.verifier.polynomials import Atom, Polynomial, to_polynomial
from symarc.verifier.terms import Claim, Term, make_total


def collect_conditions(leaves: Sequence[Atom], context: Context) -> list[Claim]:
    """Return the evident facts that involve some of `leaves`, and otherwise only scalar symbols."""

    def is_relevant(polynomial: Polynomial) -> bool:
        own = get_leaves(polynomial)
        others = [leaf for leaf in own if leaf not in leaves]
        return len(others) < len(own) and all(leaf.term.operator == "scalar" for leaf in others)

    keys = [*map(to_polynomial, leaves), *filter(is_relevant, context.facts.bounds)]
    claims = [
        Claim((key - bound.value).scale(bound.direction).term, ">" if bound.is_strict else ">=")
        for key in dict.fromkeys(keys)
        for bound in get_constant_bounds(key, context)
    ]
    nonzero = sorted(filter(is_relevant, context.facts.nonzero), key=lambda x: x.term.text)
    holds = context.facts.holds
    claims += [Claim(x.term, "!=") for x in nonzero if not (holds(x, ">=") or holds(-x, ">="))]
    return [claim for claim in claims if _is_evident(claim, context)]


def abstract_leaves(
    goal: Goal, leaves: Sequence[Atom], context: Context
) -> tuple[Context, dict[Term, Term], list[Claim]]:
    """Return a context with a scalar for each leaf, those scalars, and what is known of them."""
    inner, variables = context, {}
    for leaf in leaves:
        inner, variables[leaf.term] = goal.engine.declare(inner)
    conditions = [
        Claim(replace_subterms(term, variables), relation)
        for term, relation in collect_conditions(leaves, context)
    ]
    return goal.engine.assume(inner, *conditions), variables, conditions


def instantiate(
    claim: Claim, lemma: Proof, term: Term, values: Mapping[Term, Term], conditions: list[Claim]
) -> Proof:
    """Prove `claim` from `lemma`, which is about `term` in the variables that replace `values`."""
    names = {variable.name: value for value, variable in values.items()}
    arguments: Arguments = {"values": names, "conditions": conditions, "term": term}
    return Proof(claim, "instance", arguments, subproofs=[lemma])


def generalise(goal: Goal) -> Iterator[Attempt]:
    """Treat each vector and each sum as an unknown scalar."""
    leaves = [x for x in get_leaves(goal.polynomial) if x.term.operator != "scalar"]
    yield partial(_prove_generalised, goal, leaves, [])


def generalise_vectors(goal: Goal) -> Iterator[Attempt]:
    """Treat the entries at one point as unknown scalars, which leaves a goal about sums."""
    leaves = get_leaves(goal.polynomial)
    if goal.depth >= 3 and any(leaf.operator == "Total" for leaf in leaves):
        vectors = [leaf for leaf in leaves if leaf.term.is_pointwise]
        yield partial(_prove_generalised, goal._replace(depth=goal.depth - 1), vectors, [])


def generalise_with_summands(goal: Goal) -> Iterator[Attempt]:
    """Generalise, knowing that a nonnegative summand is at most its total."""
    leaves, context = get_leaves(goal.polynomial), goal.context
    summands = [leaf.argument for leaf in leaves if leaf.operator == "Total"]
    lemmas = [
        prove_summand_bound(summand, context)
        for summand in summands
        if get_leaves(summand) and set(get_leaves(summand)) <= set(leaves)
        if context.facts.holds(summand, ">=")
    ]
    if lemmas:
        yield partial(
            _prove_generalised, goal, [x for x in leaves if x.term.operator != "scalar"], lemmas
        )


def prove_summand_bound(summand: Polynomial, context: Context) -> Proof:
    """Return the proof that an evidently nonnegative `summand` is at most its total."""
    relation = ">" if context.facts.has_two_points() and context.facts.holds(summand, ">") else ">="
    claim = Claim(make_total(summand.term) - summand.term, relation)
    return Proof(claim, "summand", {"term": summand.term})


def _prove_generalised(goal: Goal, leaves: list[Atom], lemmas: list[Proof]) -> Proof:
    context = goal.engine.add_lemmas(goal.context, lemmas)
    inner, variables, conditions = abstract_leaves(goal, leaves, context)
    term = replace_subterms(goal.polynomial.term, variables)
    lemma = goal.engine.prove(term, goal.is_strict, inner, goal.depth)
    return instantiate(goal.claim, lemma, term, variables, conditions).with_lemmas(lemmas)


def _is_evident(claim: Claim, context: Context) -> bool:
    with suppress(CertificateError):
        return context.holds(*claim)
    return False
