"""Inequalities between sums, as the total of one inequality at a point.

Each sum is an unknown scalar. The goal is linearised in the sums, so that it equals the total of
a pointwise gap, and multipliers for the constraints make that gap nonnegative.
"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq
lazy from scipy.optimize import linprog

from symarc.prover.engine import Attempt, Goal, NoProofError, prove_cases
from symarc.prover.kernels import has_quadratic_form, prove_kernel_form
from symarc.prover.proofs import Proof, group, rewrite
from symarc.search.algebra import (
    ONE,
    ZERO,
    cancel,
    collect_powers,
    differentiate_by_leaf,
    divide,
    get_constant_bounds,
    get_leaves,
    solve_for_leaf,
    split_linear,
    substitute_leaves,
)
from symarc.verifier.context import Context
from symarc.verifier.errors import CertificateError
from symarc.verifier.facts import POINT_COUNT, SideConditionError
from symarc.verifier.polynomials import (
    Atom,
    Polynomial,
    add_polynomials,
    factorise,
    is_zero,
    to_polynomial,
)
from symarc.verifier.terms import Claim, make_total

_MAX_PIVOTS = 6
_MIXTURES = (mpq(1, 2), mpq(1, 3), mpq(2, 3))


class Constraint(NamedTuple):
    """The total of `summand` is 0, or is nonnegative."""

    summand: Polynomial
    is_equality: bool


def get_totals(polynomial: Polynomial) -> list[Atom]:
    return [leaf for leaf in get_leaves(polynomial) if leaf.operator == "Total"]


def get_weights(goal: Goal) -> list[Polynomial]:
    """Return the vectors of known mass that the goal involves, each scaled to the mass 1."""
    return [
        atom.argument.scale(1 / value.constant)
        for atom, value in reversed(goal.context.facts.values.items())
        if atom.operator == "Total" and value.constant and atom.argument.atom
        if atom.argument.term.names <= goal.polynomial.term.names
        if goal.context.facts.holds(atom.argument, ">=")
    ]


def sum_pointwise_bound(goal: Goal) -> Iterator[Attempt]:
    """Divide the goal by the coefficient of a sum in which it is linear, and linearise it."""
    seen: set[Polynomial] = set()
    for divisor in _find_pivot_coefficients(goal):
        if (key := divisor.scale(1 / abs(divisor.items[0][1]))) not in seen and len(
            seen
        ) < _MAX_PIVOTS:
            seen.add(key)
            yield partial(_prove_with_pivot, goal, key)


def _find_pivot_coefficients(goal: Goal) -> Iterator[Polynomial]:
    totals = get_totals(goal.polynomial)
    linear = [(total, x[0]) for total in totals if (x := split_linear(goal.polynomial, total))]
    holds = goal.context.facts.holds
    for _, coefficient in sorted(linear, key=lambda x: (not holds(x[1], "!="), -x[0].term.size)):
        if sign := goal.get_sign(coefficient):
            yield coefficient.scale(sign)
    yield ONE


def _prove_with_pivot(goal: Goal, divisor: Polynomial) -> Proof:
    engine, context = goal.engine, goal.context
    try:
        quotient = goal.polynomial * context.normaliser.raise_to(divisor, -ONE)
        totals = get_totals(quotient)
        slopes = {x: cancel(differentiate_by_leaf(quotient, x, context), context) for x in totals}
    except SideConditionError as error:
        return prove_where_nonzero(goal, error.polynomial, partial(_retry_pivot, divisor))
    subgoal = goal._replace(polynomial=quotient)
    proof = engine.run_attempts(_find_gaps(subgoal, slopes))
    if divisor == ONE:
        return proof
    lemmas = [goal.prove(divisor, True), proof]
    return rewrite(goal.claim, group(divisor.term) * group(quotient.term), lemmas)


def _retry_pivot(divisor: Polynomial, goal: Goal) -> Proof:
    return _prove_with_pivot(goal, goal.context.normalise(divisor.term))


def _find_gaps(goal: Goal, slopes: dict[Atom, Polynomial]) -> Iterator[Attempt]:
    """Linearise in all sums and then in fewer, and spread the remainder over each weight."""
    context = goal.context
    nonlinear = [
        total for total, slope in slopes.items() if get_totals(slope) or total is POINT_COUNT
    ]
    frozen_sets = [(), tuple(nonlinear)]
    if goal.depth > 2 and len(nonlinear) <= 4:
        frozen_sets += [x for k in range(1, len(nonlinear)) for x in combinations(nonlinear, k)]
    weights, constraints = get_weights(goal), _get_constraints(goal)
    for frozen in dict.fromkeys(frozen_sets):
        used = {total: slope for total, slope in slopes.items() if total not in frozen}
        linear = add_polynomials(slope * total.argument for total, slope in used.items())
        remainder = goal.polynomial - context.normaliser.take_sum(linear)
        if not used:
            continue
        if is_zero(remainder):
            gaps = [linear]
        else:
            gaps = [linear + remainder * x for x in _list_densities(goal, weights, list(slopes))]
        for gap in gaps:
            if has_quadratic_form(gap, context):
                yield partial(prove_kernel_form, goal, gap)
            if goal.is_plausible(gap):
                yield partial(prove_total, goal, gap)
        if remainder and goal.is_plausible(remainder) and goal.is_plausible(linear):
            yield partial(prove_total, goal, linear, remainder)
        for gap in gaps[: 2 if len(weights) < 2 else 5] if constraints else ():
            for adjusted, slack in _add_multipliers(goal, gap, linear, constraints):
                if goal.is_plausible(adjusted):
                    yield partial(prove_total, goal, adjusted, slack)


def _list_densities(goal: Goal, weights: list[Polynomial], totals: list[Atom]) -> list[Polynomial]:
    """Return pointwise terms whose total is 1."""
    context, densities = goal.context, list(weights)
    if len(weights) == 2:
        densities += [weights[0].scale(c) + weights[1].scale(1 - c) for c in _MIXTURES]
    known = [
        x
        for x in context.facts.values
        if x.operator == "Total" and x.term.names <= goal.polynomial.term.names
    ]
    for summand in [*(total.argument for total in (*known, *totals)), ONE]:
        total = context.normaliser.take_sum(summand)
        if context.facts.holds(total, ">"):
            densities.append(summand * context.normaliser.raise_to(total, -ONE))
    return list(dict.fromkeys(densities))


def prove_total(goal: Goal, gap: Polynomial, slack: Polynomial = ZERO) -> Proof:
    """Prove the goal, which is Total(gap) + slack, from the sign of each part."""
    lemmas, summand = [goal.prove(slack)] if slack else [], gap
    weight = ONE
    for candidate in get_weights(goal) if goal.is_strict else ():
        powers = collect_powers(gap, candidate.atoms[0])
        if powers.keys() == {1} and not goal.context.facts.holds(candidate, ">"):
            weight, summand = to_polynomial(candidate.atoms[0]), powers[1]
    lemmas.append(goal.prove(summand, goal.is_strict))
    total = make_total(weight.term * group(summand.term))
    proof = rewrite(
        goal.claim, total + group(slack.term), lemmas, _get_method_name(goal.polynomial)
    )
    return proof if slack else copy.replace(proof, summand=gap.term)


def _get_method_name(polynomial: Polynomial) -> str:
    """Name the argument for readers, by how the sums occur in the goal."""
    linear = {x: split_linear(polynomial, x) for x in get_totals(polynomial)}
    nonlinear = [x for x, parts in linear.items() if not parts or get_totals(parts[0])]
    has_logarithm = any(atom.operator == "log" for atom in polynomial.atoms)
    is_product = len(nonlinear) > 1 and len(polynomial) == 2 and not has_logarithm
    return "Hölder" if is_product else "tangent" if nonlinear else "sum"


def _get_constraints(goal: Goal) -> list[Constraint]:
    """Return the known linear relations among sums, with their constants spread over a weight."""
    context, names = goal.context, goal.polynomial.term.names
    relations = [
        (to_polynomial(atom) - value, True)
        for atom, value in context.facts.values.items()
        if atom.operator == "Total"
    ]
    for key in context.facts.bounds:
        if get_totals(key) and not key.term.is_pointwise and key.atom not in context.facts.values:
            bounds = get_constant_bounds(key, context) if _is_assumed(key, context) else []
            relations += [((key - x.value).scale(x.direction), False) for x in bounds]
    weights = get_weights(goal)
    density = weights[0] if weights else _list_densities(goal, [], [])[-1]
    constraints = []
    for relation, is_equality in relations:
        totals = get_totals(relation)
        if all(total.term.names <= names and total is not POINT_COUNT for total in totals):
            slopes = {total: differentiate_by_leaf(relation, total, context) for total in totals}
            rest = relation - add_polynomials(c * to_polynomial(x) for x, c in slopes.items())
            summand = add_polynomials(c * x.argument for x, c in slopes.items()) + rest * density
            constraints += [Constraint(summand, is_equality)] * bool(summand)
    return constraints


def _is_assumed(key: Polynomial, context: Context) -> bool:
    names = key.term.names
    return any(
        x.term.names == names and not x.term.is_pointwise and x.relation != "=="
        for x in context.hypotheses
    )


def _add_multipliers(
    goal: Goal, gap: Polynomial, linear: Polynomial, constraints: Sequence[Constraint]
) -> Iterator[tuple[Polynomial, Polynomial]]:
    """Yield the gap less multiples of constraints, and the total of what was subtracted."""
    context = goal.context
    for summand, is_equality in constraints:
        for source in dict.fromkeys([gap, _drop_kinks(linear)]):
            for multiplier in _find_stationary_multipliers(goal, source, summand):
                if is_equality or goal.is_plausible(multiplier):
                    part = multiplier * summand
                    yield gap - part, context.normaliser.take_sum(part)
        for multiplier in _find_square_multipliers(gap, summand, context) if is_equality else ():
            yield gap - multiplier * summand, ZERO
    if goal.depth > 2:
        for multipliers in _fit_multipliers(goal, gap, constraints):
            part = add_polynomials(
                x.summand.scale(c) for x, c in zip(constraints, multipliers, strict=True)
            )
            yield gap - part, context.normaliser.take_sum(part)


def _drop_kinks(polynomial: Polynomial) -> Polynomial:
    rows = polynomial.coefficients.items()
    return Polynomial({m: c for m, c in rows if all(atom.operator != "Abs" for atom, _ in m)})


def _find_stationary_multipliers(
    goal: Goal, gap: Polynomial, summand: Polynomial
) -> Iterator[Polynomial]:
    """Yield each multiplier that makes the gap stationary where the constraint's summand is 0.

    One that depends on the point is averaged.
    """
    context = goal.context
    for leaf in get_leaves(summand):
        for root in solve_for_leaf(summand, leaf, context) if leaf.term.is_pointwise else ():
            with suppress(CertificateError):
                a, b = (
                    substitute_leaves(
                        differentiate_by_leaf(x, leaf, context), {leaf: root}, context
                    )
                    for x in (gap, summand)
                )
                multiplier = a * context.normaliser.raise_to(b, -ONE)
                if multiplier and not multiplier.term.is_pointwise:
                    yield multiplier
                    return
                if multiplier and all(
                    x.operator == "symbol" for x in multiplier.atoms if x.term.is_pointwise
                ):
                    yield from (
                        context.normaliser.take_sum(multiplier * x) for x in get_weights(goal)
                    )
                    return


def _find_square_multipliers(
    gap: Polynomial, summand: Polynomial, context: Context
) -> Iterator[Polynomial]:
    """Yield the multiplier that completes a quartic gap to a square, as far as its linear term."""
    for leaf in get_leaves(summand):
        powers = collect_powers(gap, leaf)
        if (linear := split_linear(summand, leaf)) and max(powers, default=0) == 4:
            with suppress(CertificateError):
                c1, c2, c3, c4 = (
                    divide(powers.get(k, ZERO), linear[0], context) for k in (1, 2, 3, 4)
                )
                half = divide(c3, c4, context).scale(mpq(1, 2))
                if not (multiplier := c1 - half * (c2 - c4 * half * half)).term.is_pointwise:
                    yield multiplier


def _fit_multipliers(
    goal: Goal, gap: Polynomial, constraints: Sequence[Constraint]
) -> Iterator[list[mpq]]:
    """Yield roundings of the constant multipliers that maximise the least sampled margin."""
    names = gap.term.names.union(*(x.summand.term.names for x in constraints))
    samples = goal.engine.get_samples(goal.context, names)
    measures = [samples.measure(x) for x in (gap, *(x.summand for x in constraints))]
    scales = sum(scale for _, scale in measures)
    rows = np.stack([(values / scales).ravel() for values, _ in measures], axis=1)
    rows = rows[np.isfinite(rows).all(axis=1)][:600]
    if len(rows) == 0:
        return
    goal.engine.budget.add_work(20)
    bounds = [(-1e4 if x.is_equality else 0, 1e4) for x in constraints] + [(-1, 1)]
    matrix = np.column_stack([rows[:, 1:], np.ones(len(rows))])
    result = linprog([0] * len(constraints) + [-1], matrix, rows[:, 0], bounds=bounds)
    if result.success and result.x[-1] > -1e-7:
        for limit in 1, 4, 12, 100:
            yield [mpq(Fraction(x).limit_denominator(limit)) for x in result.x[:-1]]


def prove_where_nonzero(goal: Goal, value: Polynomial, prove: partial[Proof]) -> Proof:
    """Call `prove` where the scalar `value` is nonzero, and treat its zeros separately."""
    engine, sign = goal.engine, goal.get_sign(value)
    if (
        value.term.is_pointwise
        or not sign
        or Claim(value.scale(sign).term, ">") in goal.context.claims
    ):
        raise NoProofError
    value = value.scale(sign)

    def renormalise_goal(context: Context) -> Goal:
        return goal._replace(context=context, polynomial=context.normalise(goal.polynomial.term))

    with suppress(NoProofError):
        lemma = goal.prove(value, True)
        return prove(renormalise_goal(engine.add_lemmas(goal.context, [lemma]))).with_lemmas(
            [lemma]
        )
    lemma = goal.prove(value)

    def prove_case(context: Context) -> Proof:
        if context.holds(value.term, "==") and (zeros := _derive_zeros(goal, value, context)):
            context = engine.add_lemmas(context, zeros)
            return goal.prove(goal.polynomial, goal.is_strict, context, cost=0).with_lemmas(zeros)
        if context.holds(value.term, ">"):
            return prove(renormalise_goal(context))
        return goal.prove(goal.polynomial, goal.is_strict, context)

    context = engine.add_lemmas(goal.context, [lemma])
    proof = prove_cases(goal.claim, value.term, engine, context, prove_case, is_strict=True)
    return proof.with_lemmas([lemma])


def _derive_zeros(goal: Goal, value: Polynomial, context: Context) -> list[Proof]:
    """Return lemmas that the summand of `value` is 0 at every point, since its total is."""
    subgoal = goal._replace(polynomial=value, is_strict=False)
    total = goal.engine.run_attempts(sum_pointwise_bound(subgoal))
    if total.summand is None:
        return []
    gap = goal.context.normalise(total.summand)
    lower = goal.prove(gap, context=context)
    upper = Proof(Claim((-gap).term, ">="), "summand", {"term": gap.term}, subproofs=[lower])
    lemmas = [lower, upper, Proof(Claim(gap.term, "=="), method="zero summand")]
    inner = goal.engine.add_lemmas(context, lemmas)
    for factor, _ in factorise(gap)[1]:
        root = factor.atom.argument if factor.atom and factor.atom.operator == "Abs" else factor
        if root != gap and root.term.is_pointwise and inner.holds(root.term, "=="):
            lemmas.append(Proof(Claim(root.term, "=="), method="zero summand"))
    return lemmas
