"""Eliminate a sum from a goal that is monotone in it, by proving a bound on that sum."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from symarc.prover.calculus import prove_above_tangent, prove_monotone
from symarc.prover.engine import Attempt, Goal, prove_cases
from symarc.prover.proofs import Proof, group, rewrite
from symarc.prover.tangents import get_totals, get_weights
from symarc.search.algebra import (
    ONE,
    ZERO,
    Bound,
    differentiate_by_leaf,
    divide,
    get_bounds,
    get_leaves,
    get_symbol_atom,
    solve_for_leaf,
    split_linear,
    substitute_leaves,
)
from symarc.verifier import terms
from symarc.verifier.context import Context
from symarc.verifier.errors import CertificateError
from symarc.verifier.facts import POINT_COUNT
from symarc.verifier.polynomials import (
    Atom,
    Polynomial,
    add_polynomials,
    make_constant,
    to_polynomial,
)
from symarc.verifier.terms import Claim


class Combination(NamedTuple):
    """A linear combination of sums in which `pivot` has the coefficient 1."""

    pivot: Atom
    summand: Polynomial
    direction: int  # 1 if the goal increases with it


def isolate_total(goal: Goal) -> Iterator[Attempt]:
    """Solve for a sum that occurs inside a function, so that the goal becomes linear in it."""
    for total in sorted(get_totals(goal.polynomial), key=lambda x: -x.term.size):
        if total is not POINT_COUNT and not split_linear(goal.polynomial, total):
            for root in solve_for_leaf(goal.polynomial, total, goal.context):
                if direction := goal.get_sign(to_polynomial(total) - root):
                    yield partial(
                        _prove_with_bound, goal, total, Bound(root, direction, goal.is_strict), 0
                    )


def bound_total(goal: Goal) -> Iterator[Attempt]:
    """Replace a combination of sums by its value at a mean, on a chord, or at an end of a range."""
    combinations = list(_find_combinations(goal))
    for find_bounds in (
        _find_known_bounds,
        _find_bounds_at_means,
        _find_bounds_at_ends,
        _find_constant_bounds,
    ):
        for combination in combinations:
            pivot, summand, direction = combination
            others = goal.context.normaliser.take_sum(summand) - to_polynomial(pivot)
            for value in dict.fromkeys(
                find_bounds(goal, combination, combinations) if direction else ()
            ):
                bound = value - others
                if pivot in get_leaves(bound):
                    continue
                with suppress(CertificateError):
                    if goal.is_plausible((to_polynomial(pivot) - bound).scale(direction)):
                        rest = substitute_leaves(goal.polynomial, {pivot: bound}, goal.context)
                        if goal.is_plausible(rest):
                            yield partial(
                                _prove_with_bound, goal, pivot, Bound(bound, direction, False), 1
                            )


def replace_by_tangent(goal: Goal) -> Iterator[Attempt]:
    """Replace a goal that is convex in one sum by its tangent at a case of equality."""
    context, combinations = goal.context, list(_find_combinations(goal))
    for combination in combinations:
        total = combination.pivot
        if combination.summand != total.argument or split_linear(goal.polynomial, total):
            continue
        slope = differentiate_by_leaf(goal.polynomial, total, context)
        if not goal.is_plausible(differentiate_by_leaf(slope, total, context)):
            continue
        for anchor in dict.fromkeys(
            [ONE, ZERO, *_find_bounds_at_means(goal, combination, combinations)]
        ):
            with suppress(CertificateError):
                value, rate = (
                    substitute_leaves(x, {total: anchor}, context) for x in (goal.polynomial, slope)
                )
                if goal.is_plausible(value + rate * (to_polynomial(total) - anchor)):
                    yield partial(prove_above_tangent, goal, total, anchor)


def split_on_width(goal: Goal) -> Iterator[Attempt]:
    """Treat separately the case in which the symbolic range of a vector is a single value."""
    context = goal.context
    for name in sorted(goal.polynomial.term.names):
        vector = context.symbols[name]
        bounds = get_bounds(get_symbol_atom(vector), context) if vector.operator == "vector" else []
        lowers, uppers = ([x.value for x in bounds if x.direction == side][:1] for side in (1, -1))
        for lower, upper in zip(lowers, uppers, strict=False):
            width = upper - lower
            if not width.term.is_pointwise and not context.facts.holds(width, ">"):
                yield partial(_prove_by_width, goal, vector, lower.term, upper.term)
                return


def _prove_by_width(goal: Goal, vector: terms.Term, lower: terms.Term, upper: terms.Term) -> Proof:
    engine, width = goal.engine, upper - lower
    lemma = rewrite(Claim(width, ">="), group(upper - vector) + group(vector - lower))

    def prove_case(context: Context) -> Proof:
        lemmas = [Proof(Claim(vector - lower, "=="))] * context.holds(vector - lower, "==")
        context = engine.add_lemmas(context, lemmas)
        return goal.prove(goal.polynomial, goal.is_strict, context, cost=0).with_lemmas(lemmas)

    context = engine.add_lemmas(goal.context, [lemma])
    return prove_cases(goal.claim, width, engine, context, prove_case, True).with_lemmas([lemma])


def _find_combinations(goal: Goal) -> Iterator[Combination]:
    """Yield each sum alone, and first each group of sums that occur only in one combination."""
    context, slopes = goal.context, {}
    for total in sorted(get_totals(goal.polynomial), key=lambda x: -x.term.size):
        with suppress(CertificateError):
            slopes[total] = differentiate_by_leaf(goal.polynomial, total, context)
    groups: dict[Polynomial, list[Atom]] = {}
    for total, slope in slopes.items():
        if slope:
            groups.setdefault(slope.scale(1 / slope.items[0][1]), []).append(total)
    yield from _find_linear_part(goal, slopes)
    members = [totals for totals in groups.values() if len(totals) > 1]
    for totals in [*members, *([total] for total in slopes if slopes[total])]:
        scale = slopes[totals[0]].items[0][1]
        parts = (x.argument.scale(slopes[x].items[0][1] / scale) for x in totals)
        yield Combination(totals[0], add_polynomials(parts), goal.get_sign(slopes[totals[0]]))


def _find_linear_part(goal: Goal, slopes: dict[Atom, Polynomial]) -> Iterator[Combination]:
    """Yield the sums in which a pointwise goal is linear, if their slopes differ by scalars."""
    linear = [total for total in slopes if split_linear(goal.polynomial, total)]
    if goal.polynomial.term.is_pointwise and len(linear) > 1:
        pivot = min(linear, key=lambda total: slopes[total].term.size)
        with suppress(CertificateError):
            ratios = {x: divide(slopes[x], slopes[pivot], goal.context) for x in linear}
            if not any(ratio.term.is_pointwise for ratio in ratios.values()):
                summand = add_polynomials(ratio * x.argument for x, ratio in ratios.items())
                yield Combination(pivot, summand, goal.get_sign(slopes[pivot]))


def _find_known_bounds(
    goal: Goal, combination: Combination, _: list[Combination]
) -> Iterator[Polynomial]:
    if combination.summand == combination.pivot.argument:
        yield from (bound.value for bound in get_bounds(combination.pivot, goal.context))


def _list_weights(goal: Goal) -> list[Polynomial]:
    context = goal.context
    summands = [total.argument for total in get_totals(goal.polynomial)]
    known = [x.argument for x in context.facts.values if x.operator == "Total"]
    weights = [*get_weights(goal), *summands, *known, ONE]
    names = goal.polynomial.term.names
    holds, take_sum = context.facts.holds, context.normaliser.take_sum
    weights = [x for x in dict.fromkeys(weights) if x.term.names <= names]
    return [x for x in weights if holds(x, ">=") and holds(take_sum(x), ">")]


def _find_bounds_at_means(
    goal: Goal, combination: Combination, combinations: list[Combination]
) -> Iterator[Polynomial]:
    """Yield W*phi(Total(w*u)/W), if the summand is w*phi(u) and W is the total of w."""
    context, take_sum = goal.context, goal.context.normaliser.take_sum
    assumed = [x.argument for key in context.facts.bounds for x in get_totals(key)]
    known = [x.argument for x in context.facts.values if x.operator == "Total"]
    means = [x.summand for x in combinations if x.pivot is not combination.pivot] + assumed + known
    leaves = [leaf for leaf in get_leaves(combination.summand) if leaf.term.is_pointwise]
    for weight in _list_weights(goal):
        for other in dict.fromkeys(means):
            if weight in (other, combination.summand) or other == combination.summand:
                continue
            goal.engine.budget.add_work(3)
            with suppress(CertificateError):
                mean = divide(take_sum(other), take_sum(weight), context)
                argument, value = (divide(x, weight, context) for x in (other, combination.summand))
                for leaf in leaves:
                    for root in solve_for_leaf(argument - mean, leaf, context):
                        at_mean = substitute_leaves(value, {leaf: root}, context)
                        if not at_mean.term.is_pointwise:
                            yield take_sum(weight) * at_mean


def _find_bounds_at_ends(
    goal: Goal, combination: Combination, combinations: list[Combination]
) -> Iterator[Polynomial]:
    """Yield the totals with a vector at an end of its range, or interpolated between both ends."""
    context, take_sum = goal.context, goal.context.normaliser.take_sum
    for leaf in get_leaves(combination.summand):
        bounds = get_bounds(leaf, context) if leaf.term.is_pointwise else []
        ends = {}
        for bound in bounds:
            with suppress(CertificateError):
                ends[bound] = substitute_leaves(combination.summand, {leaf: bound.value}, context)
        for lower in (x for x in ends if x.direction > 0):
            for upper in (x for x in ends if x.direction < 0):
                with suppress(CertificateError):
                    fraction = divide(
                        to_polynomial(leaf) - lower.value, upper.value - lower.value, context
                    )
                    yield take_sum(ends[lower] + (ends[upper] - ends[lower]) * fraction)
        yield from map(take_sum, ends.values())
        for weight in get_weights(goal):
            for bound in bounds:
                with suppress(CertificateError):
                    value = divide(combination.summand, weight, context)
                    yield take_sum(weight * substitute_leaves(value, {leaf: bound.value}, context))


def _find_constant_bounds(
    goal: Goal, combination: Combination, _: list[Combination]
) -> Iterator[Polynomial]:
    """Yield the sampled extreme of a weighted summand, rounded outwards, if it is small."""
    for weight in get_weights(goal):
        names = combination.summand.term.names | weight.term.names
        samples = goal.engine.get_samples(goal.context, names)
        values = samples.evaluate(combination.summand.term) / samples.evaluate(weight.term)
        least = (combination.direction * values).min(initial=np.inf)
        if abs(least) < 4:
            yield make_constant(mpq(combination.direction * math.floor(4 * least), 4))


def _prove_with_bound(goal: Goal, total: Atom, bound: Bound, cost: int) -> Proof:
    gap = (to_polynomial(total) - bound.value).scale(bound.direction)
    if linear := split_linear(goal.polynomial, total):
        slope = linear[0].scale(bound.direction)
        rest = goal.prove(goal.polynomial - slope * gap, goal.is_strict)
        lemmas = [rest, goal.prove(gap), goal.prove(slope)]
        term = group(gap.term) * group(slope.term)
        return rewrite(goal.claim, group(term) + group(rest.claim.term), lemmas)
    lemma = goal.prove(gap, bound.is_strict, cost=cost)
    inner = goal._replace(context=goal.engine.add_lemmas(goal.context, [lemma]))
    return prove_monotone(inner, total, bound).with_lemmas([lemma])


def bound_means(goal: Goal) -> Iterator[Attempt]:
    """Add that the mean of a vector lies within the vector's symbolic bounds."""
    context, gaps = goal.context, []
    for total in get_totals(goal.polynomial):
        for weight in get_weights(goal):
            leaves = [x for x in total.argument.atoms if x not in weight.atoms]
            if len(leaves) == 1 and total.argument == weight * to_polynomial(leaves[0]):
                for value, direction, _ in get_bounds(leaves[0], context):
                    summand = (to_polynomial(leaves[0]) - value).scale(direction)
                    term = terms.make_total(weight.term * group(summand.term))
                    if not context.facts.holds(context.normalise(term), ">=") and context.holds(
                        term, ">="
                    ):
                        gaps.append(term)
    if gaps:
        yield partial(_prove_after, goal, gaps)


def _prove_after(goal: Goal, evident: list[terms.Term]) -> Proof:
    lemmas = [goal.engine.prove(x, goal.context.holds(x, ">"), goal.context, 0) for x in evident]
    context = goal.engine.add_lemmas(goal.context, lemmas)
    return goal.prove(goal.polynomial, goal.is_strict, context, cost=0).with_lemmas(lemmas)
