"""Quadratic forms in a vector: a diagonal plus a matrix of low rank, as second variations are."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from gmpy2 import mpq

from symarc.prover.engine import Attempt, Goal, NoProofError
from symarc.prover.proofs import Proof, group, rewrite
from symarc.prover.squares import Square, diagonalise
from symarc.prover.tangents import get_totals, get_weights, prove_total
from symarc.prover.variables import instantiate
from symarc.search.algebra import (
    ONE,
    ZERO,
    cancel,
    collect_monomials,
    collect_powers,
    divide,
    get_symbol_atom,
)
from symarc.verifier import terms
from symarc.verifier.polynomials import (
    Atom,
    Polynomial,
    add_polynomials,
    to_polynomial,
)
from symarc.verifier.terms import Claim, make_total


class QuadraticForm(NamedTuple):
    """Total(diagonal*vector**2), plus c*Total(u*vector)**2 for each square (c, u)."""

    vector: Polynomial
    diagonal: Polynomial
    squares: list[Square]
    is_centred: bool


def use_quadratic_form(goal: Goal) -> Iterator[Attempt]:
    if goal.is_strict:
        return
    for name in sorted(goal.polynomial.term.names):
        symbol = goal.context.symbols[name]
        if symbol.operator == "vector" and (form := _read_form(goal, get_symbol_atom(symbol))):
            yield from _find_attempts(goal, form)


def _read_form(goal: Goal, vector: Atom) -> QuadraticForm | None:
    name, diagonal = vector.term.name, ZERO
    if goal.context.facts.holds(to_polynomial(vector), ">="):
        return None
    entries: dict[tuple[Polynomial, Polynomial], Polynomial] = {}
    varying = [atom for atom in goal.polynomial.atoms if name in atom.term.names]
    for monomial, c in collect_monomials(goal.polynomial, varying).items():
        factors = []
        for atom, exponent in monomial:
            if atom.operator != "Total" or exponent not in (1, 2):
                return None
            ((degree, weight),) = collect_powers(atom.argument, vector).items()
            if name in weight.term.names:
                return None
            factors += [(degree, weight)] * int(exponent)
        match factors:
            case [(2, weight)]:
                diagonal += c * weight
            case [(1, a), (1, b)]:
                for pair in (a, b), (b, a):
                    entries[pair] = entries.get(pair, ZERO) + c.scale(mpq(1, 2))
            case _:
                return None
    is_centred = goal.context.holds(make_total(vector.term), "==")
    return QuadraticForm(to_polynomial(vector), diagonal, diagonalise(goal, entries), is_centred)


def _find_attempts(goal: Goal, form: QuadraticForm) -> Iterator[Attempt]:
    positive = [x for x in form.squares if goal.is_plausible(x.coefficient)]
    others = [x for x in form.squares if x not in positive]
    if goal.is_plausible(form.diagonal):
        if not others:
            yield partial(_prove_sum_of_squares, goal, form)
        elif len(others) == 1:
            for shifts in dict.fromkeys([0, len(positive)]):
                for is_centred in dict.fromkeys([False, form.is_centred]):
                    yield partial(
                        _complete_square, goal, form, others[0], positive, shifts, is_centred
                    )
    if goal.depth > 2 and (form.is_centred or positive):
        yield from _find_entry_bounds(goal, form, positive, others)


def _write_square(goal: Goal, form: QuadraticForm, square: Square) -> terms.Term:
    value = goal.context.normaliser.take_sum(square.vector * form.vector)
    return group(group(square.coefficient.term) * value.term**2)


def _prove_sum_of_squares(goal: Goal, form: QuadraticForm) -> Proof:
    lemmas = [goal.prove(x) for x in (form.diagonal, *(x.coefficient for x in form.squares))]
    diagonal = make_total(group(form.diagonal.term) * form.vector.term**2)
    squares = [_write_square(goal, form, square) for square in form.squares]
    return rewrite(goal.claim, terms.add(diagonal, *squares), lemmas, "squares")


def _complete_square(
    goal: Goal,
    form: QuadraticForm,
    negative: Square,
    positive: list[Square],
    shift_count: int,
    is_centred: bool,
) -> Proof:
    """Absorb one negative square in the diagonal, after projecting other directions out of it."""
    lemmas = [goal.prove(form.diagonal, True)]
    lemmas += [goal.prove(x.coefficient, k < shift_count) for k, x in enumerate(positive)]
    context = goal.engine.add_lemmas(goal.context, lemmas)
    context, defined = goal.engine.define(terms.ONE / form.diagonal.term, context, goal.depth - 1)
    lemmas += defined
    goal, take_sum = goal._replace(context=context), context.normaliser.take_sum
    inverse = context.normaliser.raise_to(form.diagonal, -ONE)

    def pair(a: Polynomial, b: Polynomial) -> Polynomial:
        return cancel(a * b * inverse, context)

    directions = [(ONE, ZERO)] * is_centred
    directions += [(x.vector, divide(ONE, x.coefficient, context)) for x in positive[:shift_count]]
    # Gram-Schmidt, on a vector extended by its components along the positive squares.
    rows = [
        [vector, *(ONE if j == k else ZERO for j in range(len(directions)))]
        for k, (vector, _) in enumerate([*directions, (negative.vector, ZERO)])
    ]

    def get_product(a: list[Polynomial], b: list[Polynomial]) -> Polynomial:
        extended = (x * y * c for x, y, (_, c) in zip(a[1:], b[1:], directions, strict=True))
        return add_polynomials([take_sum(pair(a[0], b[0])), *extended])

    for index in range(len(directions)):
        norm = get_product(rows[index], rows[index])
        context, defined = goal.engine.define(terms.ONE / norm.term, context, goal.depth - 1)
        lemmas += defined
        for later in rows[index + 1 :]:
            ratio = divide(get_product(rows[index], later), norm, context)
            later[:] = [x - ratio * y for x, y in zip(later, rows[index], strict=True)]
    residual, *components = rows[-1]
    coefficient_magnitude = -negative.coefficient
    margin = cancel(ONE - coefficient_magnitude * get_product(rows[-1], rows[-1]), context)
    if not goal.is_plausible(margin):
        raise NoProofError
    linear = take_sum(negative.vector * form.vector)
    scale, vector = coefficient_magnitude * linear, form.vector
    gap = form.diagonal * vector * vector - (scale * residual * vector).scale(2)
    gap += scale * scale * pair(residual, residual)
    root = form.diagonal * vector - scale * residual
    lemmas += [goal.prove(x, context=context) for x in (coefficient_magnitude, margin)]
    lemmas.append(rewrite(Claim(gap.term, ">="), root.term**2 / group(form.diagonal.term)))
    parts = [make_total(group(gap.term))]
    parts.append(group(group(coefficient_magnitude.term) * group(margin.term) * linear.term**2))
    for index, square in enumerate(positive):
        value = take_sum(square.vector * vector)
        if index < shift_count:
            value += scale * components[is_centred + index] * directions[is_centred + index][1]
        parts.append(group(group(square.coefficient.term) * value.term**2))
    return rewrite(goal.claim, terms.add(*parts), lemmas, "Cauchy-Schwarz")


def _find_entry_bounds(
    goal: Goal, form: QuadraticForm, positive: list[Square], others: list[Square]
) -> Iterator[Attempt]:
    """Yield attempts that bound single entries of the vector, where the diagonal has both signs."""
    context, vector = goal.context, form.vector
    take_sum = context.normaliser.take_sum
    for square in positive if not others else ():
        if context.facts.holds(square.vector, ">="):
            yield partial(_prove_by_off_diagonal, goal, vector, square)
    if form.is_centred:
        for weight in get_weights(goal):
            if context.facts.holds(weight, ">"):
                yield partial(_prove_by_entry_bound, goal, form, weight)
                if take_sum(vector * vector).atom in get_totals(goal.polynomial):
                    yield partial(_prove_by_l1_norm, goal, vector, weight)


def _prove_after_subtracting(goal: Goal, lemmas: list[Proof], part: terms.Term) -> Proof:
    """Prove the goal from the rest that remains after `part`, which `lemmas` make evident."""
    rest = goal.polynomial - goal.context.normalise(part)
    return rewrite(goal.claim, group(part) + group(rest.term), [*lemmas, goal.prove(rest)])


def _bound_entry(goal: Goal, weight: Polynomial, vector: Polynomial, shift: Polynomial) -> Proof:
    """Prove that one entry of weight*(vector + x)**2 is at most its total, at x = `shift`."""
    inner, variable = goal.engine.declare(goal.context)
    summand = weight.term * (vector.term + variable) ** 2
    gap = inner.normalise(make_total(summand) - summand).term
    lemma = Proof(Claim(gap, ">="), "summand", {"term": summand})
    instance = goal.context.normalise(terms.substitute(gap, {variable.name: shift.term}))
    return instantiate(Claim(instance.term, ">="), lemma, gap, {shift.term: variable}, [])


def _prove_by_off_diagonal(goal: Goal, vector: Polynomial, square: Square) -> Proof:
    """Use that the sum of w[i]*w[j]*(v[i] + v[j])**2 over distinct points is nonnegative."""
    lemma = _bound_entry(goal, square.vector, vector, vector)
    total = make_total(square.vector.term * group(lemma.claim.term))
    part = square.coefficient.scale(mpq(1, 2))
    return _prove_after_subtracting(goal, [lemma, goal.prove(part)], group(part.term) * total)


def _prove_by_entry_bound(goal: Goal, form: QuadraticForm, weight: Polynomial) -> Proof:
    """For Total(v) = 0 and a probability w, use v**2 <= w*(1 - w)*Total(v**2/w) at each point."""
    context, vector = goal.context, form.vector
    negative = Polynomial({m: -c for m, c in form.diagonal.coefficients.items() if c < 0})
    lemmas = [goal.prove(ONE - weight, True), goal.prove(negative)]
    goal = goal._replace(context=goal.engine.add_lemmas(context, lemmas))
    context = goal.context
    ratio, shift = divide(vector, weight, context), divide(vector, ONE - weight, context)
    entry = _bound_entry(goal, weight, ratio, shift)
    norm = context.normaliser.take_sum(vector * ratio)
    gap = weight * (ONE - weight) * norm - vector * vector
    scaled = weight.term * group((ONE - weight).term) * group(entry.claim.term)
    lemmas.append(rewrite(Claim(gap.term, ">="), scaled, [entry]))
    return _prove_after_subtracting(
        goal, lemmas, make_total(group(negative.term) * group(gap.term))
    )


def _prove_by_l1_norm(goal: Goal, vector: Polynomial, weight: Polynomial) -> Proof:
    """For Total(v) = 0, use 2*Total(v**2) <= Total(Abs(v))**2 <= Total(v**2/w)."""
    context, take_sum = goal.context, goal.context.normaliser.take_sum
    absolute = context.normaliser.take_absolute(vector)
    norm, lemmas = take_sum(absolute), []
    for summand in absolute + vector, absolute - vector:
        claim = Claim((take_sum(summand) - summand).term, ">=")
        lemmas.append(Proof(claim, "summand", {"term": summand.term}, (), [goal.prove(summand)]))
    inner = goal._replace(context=goal.engine.add_lemmas(context, lemmas))
    squares = take_sum(vector * vector)
    first = inner._replace(polynomial=norm * norm - squares.scale(2))
    lemmas.append(prove_total(first, absolute * (norm - absolute.scale(2))))
    weighted = take_sum(divide(vector * vector, weight, context))
    lemmas.append(goal.prove(weighted - norm * norm))
    scale = collect_powers(goal.polynomial, squares.atoms[0]).get(1, ZERO).scale(mpq(-1, 2))
    gaps = terms.add(*(group(lemma.claim.term) for lemma in lemmas[-2:]))
    return _prove_after_subtracting(goal, [*lemmas, goal.prove(scale)], group(scale.term) * gaps)
