"""The order of the tactics, and the search for a proof of one obligation."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from symarc import limits
from symarc.prover import (
    calculus,
    elimination,
    forms,
    pairs,
    signs,
    subdivision,
    tangents,
    variables,
)
from symarc.prover.boundary import prove_in_interior, prove_on_support
from symarc.prover.convexity import prove_convex
from symarc.prover.engine import Attempt, Engine, Goal, NoProofError, Tactic, prove_goal_by_cases
from symarc.prover.proofs import Proof, group, rewrite
from symarc.prover.symmetry import find_reduction
from symarc.search.algebra import (
    get_leaves,
    is_elementary,
    iterate_atoms,
    split_linear,
)
from symarc.search.budget import Budget
from symarc.verifier.components import write_out
from symarc.verifier.context import Context
from symarc.verifier.errors import CertificateError
from symarc.verifier.facts import POINT_COUNT
from symarc.verifier.polynomials import Atom, factorise
from symarc.verifier.records import Record
from symarc.verifier.rules import apply_evaluate, write_out_context
from symarc.verifier.terms import ONE, Claim

_WORK_SHARE = 0.6


def create_engine(budget: Budget) -> Engine:
    return Engine(select_tactics, budget)


def select_tactics(goal: Goal) -> list[Tactic]:
    polynomial = goal.polynomial
    if polynomial.term.names <= goal.context.arrays.keys() and (
        goal.context.arrays or not get_leaves(polynomial)
    ):
        return [evaluate_constant]
    count = goal.context.facts.values.get(POINT_COUNT)
    if count and count.constant == 1 and not is_elementary(polynomial):
        return [prove_by_components]
    if signs.is_reducible(goal):
        return [signs.use_factors]
    if is_elementary(polynomial):
        if any(atom.operator == "Abs" for atom in iterate_atoms(polynomial)):
            return [signs.split_on_kink, signs.expand_about_bounds]
        if any(atom.operator == "power" for atom in iterate_atoms(polynomial)):
            return [signs.split_on_base]
        reduction = goal.engine.memoise(goal.context, polynomial, lambda _: find_reduction(goal))
        if reduction and reduction.has_simple_range:
            return [signs.expand_about_bounds, lambda _: [partial(reduction.prove, goal)]]
        if goal.depth == 0:
            return [signs.expand_about_bounds, signs.complete_square]
        return [
            signs.expand_about_bounds,
            signs.complete_square,
            signs.subtract_fact,
            signs.split_on_factor,
            calculus.use_calculus,
            signs.remove_root,
            signs.apply_monotone_map,
            subdivision.subdivide,
            split_on_parameter,
        ]
    if polynomial.term.is_pointwise:
        return [
            variables.generalise,
            elimination.bound_means,
            pairs.sum_along_rows,
            variables.generalise_with_summands,
            elimination.bound_total,
            variables.generalise_vectors,
            signs.subtract_fact,
            prove_by_components,
        ]
    if goal.depth == 0:
        return [variables.generalise, tangents.sum_pointwise_bound]
    tactics: list[Tactic] = [
        partial(prove_by_components, max_point_count=2),
        elimination.bound_means,
        variables.generalise,
        tangents.sum_pointwise_bound,
        forms.use_quadratic_form,
        elimination.isolate_total,
        pairs.sum_over_pairs,
        signs.remove_root,
        elimination.split_on_width,
        elimination.bound_total,
        elimination.replace_by_tangent,
        signs.split_on_kink,
        signs.subtract_fact,
        signs.complete_square,
        signs.split_on_factor,
        signs.apply_monotone_map,
        signs.drop_term,
        split_on_parameter,
        prove_by_components,
        split_on_point_count,
    ]
    return [partial(_limit_attempt_work, tactic) for tactic in tactics]


def _limit_attempt_work(tactic: Tactic, goal: Goal) -> Iterator[Attempt]:
    """Stop an attempt that takes most of the remaining work, so that later attempts can run."""
    budget = goal.engine.budget

    def run_limited(attempt: Attempt) -> Proof:
        with budget.limit_share(_WORK_SHARE):
            return attempt()
        raise NoProofError

    return (partial(run_limited, attempt) for attempt in tactic(goal))


def evaluate_constant(goal: Goal) -> Iterator[Attempt]:
    apply_evaluate(goal.claim, goal.context, Record({}))
    yield partial(Proof, goal.claim, "evaluate")


def split_on_parameter(goal: Goal) -> Iterator[Attempt]:
    """Split an exponent's range at 0 or 1, where a power changes its monotonicity or curvature."""
    exponents = (atom.argument for atom in iterate_atoms(goal.polynomial) if atom.operator == "exp")
    totals = (leaf.argument for leaf in get_leaves(goal.polynomial) if leaf.operator == "Total")
    inner = (x.argument for total in totals for x in iterate_atoms(total) if x.operator == "exp")
    products = [x for x in (*exponents, *inner) if len(x.atoms) > 1]
    names = {atom.term for x in products for atom in x.atoms if atom.term.operator == "scalar"}
    for symbol in sorted(names, key=lambda x: x.name):
        for term in symbol, symbol - ONE:
            if not goal.get_sign(goal.context.normalise(term)):
                yield partial(prove_goal_by_cases, goal, term, True)
                return


def split_on_point_count(goal: Goal) -> Iterator[Attempt]:
    """Treat a single point separately, since with more each probability is below 1."""
    facts = goal.context.facts
    if goal.depth > 3 and POINT_COUNT not in facts.values and not facts.has_two_points():
        yield partial(prove_goal_by_cases, goal, POINT_COUNT.term - ONE, True)


def prove_by_components(
    goal: Goal, max_point_count: int = limits.CERTIFICATE_COMPONENTS
) -> Iterator[Attempt]:
    count = goal.context.facts.values.get(POINT_COUNT)
    if count and count.constant and count.constant <= max_point_count:
        yield partial(_prove_components, goal)


def _prove_components(goal: Goal) -> Proof:
    inner, entries, counts = goal.engine.memoise(goal.context, "components", write_out_context)
    components = write_out(goal.polynomial.term, entries, counts)
    subproofs = [goal.engine.prove(x, goal.is_strict, inner, goal.depth) for x in components]
    proof = Proof(goal.claim, "components", subproofs=subproofs)
    return Proof(goal.claim, "rewrite", {"term": goal.polynomial.term}, subproofs=[proof])


def prove_obligation(engine: Engine, claim: Claim, context: Context, depth: int) -> Proof:
    """Prove `claim` with at most `depth` levels of search, or raise NoProofError."""

    def prove(inner: Context) -> Proof:
        inner, lemmas = use_hypotheses(engine, inner, depth)
        if claim.relation == "convex":
            return prove_convex(engine, claim.term, inner, depth).with_lemmas(lemmas)
        return engine.prove_claim(claim, inner, depth).with_lemmas(lemmas)

    with suppress(CertificateError, NoProofError):
        if claim.relation != "convex" and context.facts.holds(
            context.normalise(claim.term), claim.relation
        ):
            return Proof(claim)
    names = [name for name in reversed(list(context.symbols)) if name in claim.term.names]
    try:
        inside = partial(prove_in_interior, engine, claim, names=names, prove=prove, depth=depth)
        return prove_on_support(engine, claim, context, inside, depth)
    except CertificateError as error:
        raise NoProofError from error


def use_hypotheses(engine: Engine, context: Context, depth: int) -> tuple[Context, list[Proof]]:
    """Show that hypotheses are defined, and solve nonlinear equations between scalars."""
    lemmas = []
    for claim in context.unused_claims:
        with suppress(NoProofError, CertificateError):
            context, defined = engine.define(claim.term, context, depth)
            lemmas += defined
    for claim in context.hypotheses:
        if claim.relation == "==" and claim not in context.unused_claims:
            equation = context.normalise(claim.term)
            for leaf in reversed(get_leaves(equation)) if is_elementary(equation) else ():
                with suppress(NoProofError, CertificateError):
                    context, solved = _solve_equation(engine, claim, leaf, context, depth)
                    lemmas += solved
                    break
    return context, lemmas


def _solve_equation(
    engine: Engine, claim: Claim, leaf: Atom, context: Context, depth: int
) -> tuple[Context, list[Proof]]:
    for factor, exponent in factorise(context.normalise(claim.term))[1]:
        if exponent > 0 and (linear := split_linear(factor, leaf)):
            term = leaf.term + linear[1].term / linear[0].term
            context, lemmas = engine.define(term, context, depth)
            quotient = group(factor.term) / linear[0].term
            context.require(quotient, "==")
            lemmas.append(rewrite(Claim(term, "=="), quotient))
            return engine.add_lemmas(context, lemmas[-1:]), lemmas
    raise NoProofError
