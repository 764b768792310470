"""Sums over pairs of points: a product of two totals, or a matrix with nonnegative entries."""

import copy
from collections.abc import Iterator
from functools import partial

from gmpy2 import mpq

from symarc.prover.engine import Attempt, Goal, NoProofError
from symarc.prover.proofs import Proof, group, rewrite
from symarc.prover.tangents import get_weights
from symarc.prover.variables import abstract_leaves, instantiate
from symarc.search.algebra import (
    ONE,
    collect_monomials,
    differentiate_by_leaf,
    get_leaves,
    replace_subterms,
    split_linear,
)
from symarc.verifier.polynomials import Atom, Polynomial, add_polynomials, to_polynomial
from symarc.verifier.terms import Claim, Term, make_term, make_total


def sum_over_pairs(goal: Goal) -> Iterator[Attempt]:
    """Write a goal that is quadratic in the sums as a double sum, and symmetrise its summand."""
    totals = [atom for atom in goal.polynomial.atoms if atom.operator == "Total"]
    rows = collect_monomials(goal.polynomial, totals)
    if any(e not in (1, 2) for monomial in rows for _, e in monomial):
        return
    summands = [[atom.argument for atom, e in m for _ in range(int(e))] for m in rows]
    if max(map(len, summands)) != 2:
        return
    weights = get_weights(goal)
    paddings = [(a, b) for a in weights for b in weights] if min(map(len, summands)) < 2 else [()]
    for padding in paddings[:4]:
        products = [
            (c, *[*pair, *padding][:2]) for pair, c in zip(summands, rows.values(), strict=True)
        ]
        yield partial(_prove_double_sum, goal, products)


def _prove_double_sum(goal: Goal, products: list[tuple[Polynomial, ...]]) -> Proof:
    parts = (summand for _, *pair in products for summand in pair)
    leaves = list({leaf: None for x in parts for leaf in get_leaves(x) if leaf.term.is_pointwise})
    inner, variables, conditions = abstract_leaves(goal, leaves, goal.context)

    def move(summand: Polynomial) -> Polynomial:
        return inner.normalise(replace_subterms(summand.term, variables))

    kernel = add_polynomials(c * (a * move(b) + b * move(a)) for c, a, b in products)
    kernel = kernel.scale(mpq(1, 2))
    lemma = goal.prove(kernel, goal.is_strict, inner)
    row = inner.normaliser.take_sum(kernel).term
    row_sum = rewrite(Claim(row, goal.relation), make_total(group(kernel.term)), [lemma])
    summand = replace_subterms(row, {variable: leaf for leaf, variable in variables.items()})
    each_row = instantiate(Claim(summand, goal.relation), row_sum, row, variables, conditions)
    each_row = copy.replace(each_row, method="row")
    return rewrite(goal.claim, make_total(group(summand)), [each_row], "pairs")


def sum_along_rows(goal: Goal) -> Iterator[Attempt]:
    """Linearise a pointwise goal in the applications of a nonnegative matrix."""
    context = goal.context
    applications = [leaf for leaf in get_leaves(goal.polynomial) if leaf.operator == "Apply"]
    for matrix in dict.fromkeys(leaf.head for leaf in applications):
        if matrix and context.facts.enclose_entries(matrix.names).satisfies(">="):
            leaves = [leaf for leaf in applications if leaf.head is matrix]
            slopes = [x[0] for leaf in leaves if (x := split_linear(goal.polynomial, leaf))]
            positive = [slope for slope in slopes if context.facts.holds(slope, ">")]
            for divisor in dict.fromkeys([*positive[:2], ONE]):
                yield partial(_prove_row_sum, goal, matrix, leaves, divisor)


def _prove_row_sum(
    goal: Goal, matrix: Term, applications: list[Atom], divisor: Polynomial
) -> Proof:
    context = goal.context
    quotient = goal.polynomial * context.normaliser.raise_to(divisor, -ONE)
    slopes = {leaf: differentiate_by_leaf(quotient, leaf, context) for leaf in applications}
    remainder = quotient - add_polynomials(c * to_polynomial(leaf) for leaf, c in slopes.items())
    if remainder:
        positive = [x for x in applications if context.facts.holds(to_polynomial(x), ">")]
        if not positive:
            raise NoProofError
        weight = min(positive, key=lambda leaf: leaf.term.size)
        slopes[weight] += remainder * to_polynomial(weight, -1)
    leaves = list({x: None for c in slopes.values() for x in get_leaves(c) if x.term.is_pointwise})
    inner, variables, conditions = abstract_leaves(goal, leaves, context)
    moved = {x: inner.normalise(replace_subterms(c.term, variables)) for x, c in slopes.items()}
    gap = add_polynomials(c * leaf.argument for leaf, c in moved.items())
    row = inner.normaliser.take_sum(gap, matrix).term
    total = make_term("Apply", matrix, group(gap.term))
    row_sum = rewrite(Claim(row, ">="), total, [goal.prove(gap, False, inner)], "sum")
    lemma = instantiate(Claim(quotient.term, ">="), row_sum, row, variables, conditions)
    if goal.is_strict:
        raise NoProofError
    return rewrite(goal.claim, group(divisor.term) * group(quotient.term), [lemma])
