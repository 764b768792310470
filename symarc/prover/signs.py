"""Algebraic tactics: factors, squares, expansions about a bound, hypotheses and monotone maps."""

import math
from collections.abc import Iterator
from functools import partial

from gmpy2 import mpq

from symarc.prover.engine import (
    Attempt,
    Goal,
    NoProofError,
    prove_cases,
    prove_goal_by_cases,
    prove_sum_of_products,
)
from symarc.prover.proofs import Arguments, Proof, group, rewrite
from symarc.search.algebra import (
    ONE,
    ZERO,
    Bound,
    collect_monomials,
    collect_powers,
    divide,
    get_bounds,
    get_constant_bounds,
    get_leaves,
    is_elementary,
    iterate_atoms,
)
from symarc.verifier import terms
from symarc.verifier.context import Context
from symarc.verifier.polynomials import (
    Atom,
    Polynomial,
    add_polynomials,
    factorise,
    find_exponent_unit,
    to_polynomial,
)
from symarc.verifier.terms import Claim, Term, make_number, make_term

_MAX_EXPANSION_DEGREE = 24


def is_reducible(goal: Goal) -> bool:
    """Return whether the goal has a factor of constant sign, which `use_factors` removes."""
    factors = factorise(goal.polynomial)[1]
    if len(factors) == 1 and factors[0][1] == 1:
        return len(factors[0][0]) < len(goal.polynomial)
    return any(exponent % 2 != 1 or goal.get_sign(factor) for factor, exponent in factors)


def use_factors(goal: Goal) -> Iterator[Attempt]:
    yield partial(_prove_factors, goal)


def _prove_factors(goal: Goal) -> Proof:
    coefficient, factors = factorise(goal.polynomial)
    powers, subgoals, core = [make_number(abs(coefficient))], [], ONE
    orientation = 1 if coefficient > 0 else -1
    for factor, exponent in factors:
        sign = 1 if exponent.denominator > 1 else goal.get_sign(factor)
        if exponent % 2 == 1 and not sign:
            core *= factor
            exponent -= 1
        elif exponent % 2 == 1 or (goal.is_strict and exponent > 0):
            factor, orientation = (
                factor.scale(sign or 1),
                orientation * (sign if exponent % 2 == 1 else 1),
            )
            subgoals.append(factor)
        powers += [group(factor.term) ** exponent] * (exponent != 0)
    if core != ONE:
        subgoals.append(core := core.scale(orientation))
        powers.append(group(core.term))
    elif orientation < 0:
        raise NoProofError
    lemmas = [goal.prove(x, goal.is_strict, cost=0) for x in sorted(subgoals, key=len)]
    return rewrite(goal.claim, terms.multiply(*powers), lemmas)


def split_on_factor(goal: Goal) -> Iterator[Attempt]:
    """Split on the sign of the shortest factor, in a product of factors that change sign."""
    factors = [factor for factor, _ in factorise(goal.polynomial)[1]]
    if len(factors) > 1:
        factor = min(factors, key=lambda x: x.term.size)
        if factor.atom and factor.atom.operator == "log":
            factor = factor.atom.argument - ONE
        if not goal.get_sign(factor):
            yield partial(prove_goal_by_cases, goal, factor.term)


def split_on_kink(goal: Goal) -> Iterator[Attempt]:
    for atom in iterate_atoms(goal.polynomial):
        if atom.operator == "Abs" and not atom.term.is_pointwise:
            yield partial(prove_goal_by_cases, goal, atom.argument.term, cost=0)
            return


def split_on_base(goal: Goal) -> Iterator[Attempt]:
    """Treat separately the zero of a base with a symbolic exponent, where it has no logarithm."""
    for atom in iterate_atoms(goal.polynomial):
        if atom.operator == "power":
            yield partial(prove_goal_by_cases, goal, atom.argument.term, True, 0)
            return


def drop_term(goal: Goal) -> Iterator[Attempt]:
    """Leave out a term that is evidently nonnegative."""
    for monomial, c in goal.polynomial.items if goal.depth > 2 else ():
        part = Polynomial({monomial: c})
        rest = goal.polynomial - part
        if goal.context.facts.holds(part, ">=") and goal.is_plausible(rest):
            yield partial(prove_sum_of_products, goal, [(terms.ONE, rest), (terms.ONE, part)])


def complete_square(goal: Goal) -> Iterator[Attempt]:
    """Write a*x**2 + b*x + c as a square and a remainder, for an atom x."""
    for atom in goal.polynomial.atoms:
        powers = collect_powers(goal.polynomial, atom)
        degree = max(powers)
        if degree > 0 and powers.keys() <= {0, degree / 2, degree} and degree / 2 in powers:
            a, b, c = powers[degree], powers[degree / 2], powers.get(0, ZERO)
            if goal.is_plausible(a) and goal.is_plausible(rest := (a * c).scale(4) - b * b):
                root = (a * to_polynomial(atom, degree / 2)).scale(2) + b
                yield partial(_prove_quadratic, goal, a, root, rest)


def _prove_quadratic(goal: Goal, leading: Polynomial, root: Polynomial, rest: Polynomial) -> Proof:
    lemmas = [goal.prove(leading, True), goal.prove(rest, goal.is_strict)]
    term = (root.term**2 + group(rest.term)) / (make_number(4) * group(leading.term))
    return rewrite(goal.claim, term, lemmas)


def expand_about_bounds(goal: Goal) -> Iterator[Attempt]:
    """Expand in powers of the distance of an atom from one bound, or from two (Bernstein)."""
    for atom in goal.polynomial.atoms:
        powers = collect_powers(goal.polynomial, atom)
        step = find_exponent_unit(powers)
        if min(powers) < 0 or max(powers) / step > _MAX_EXPANSION_DEGREE:
            continue
        coefficients = [powers.get(k * step, ZERO) for k in range(int(max(powers) / step) + 1)]
        unit = to_polynomial(atom, step)
        bounds = _get_atom_bounds(atom, step, goal.context)
        lowers, uppers = ([x for x in bounds if x.direction == side] for side in (1, -1))
        expansions = [
            *(partial(_expand_one_sided, coefficients, unit, bound) for bound in bounds),
            *(
                partial(_expand_two_sided, coefficients, unit, lower, upper, goal.context)
                for lower in lowers
                for upper in uppers
            ),
        ]
        for expand in expansions:
            products = [(term, c) for term, c in expand() if c]
            if products and all(c != goal.polynomial and goal.is_plausible(c) for _, c in products):
                yield partial(prove_sum_of_products, goal, products)


def _get_atom_bounds(atom: Atom, exponent: mpq, context: Context) -> list[Bound]:
    unit = to_polynomial(atom, exponent)
    if exponent != 1:
        return get_constant_bounds(unit, context)
    bounds = get_bounds(atom, context)
    if atom.operator == "Abs":
        bounds += [Bound(atom.argument.scale(sign), 1, False) for sign in (1, -1)]
    gaps = ((x, (unit - x.value).scale(x.direction)) for x in bounds)
    return [bound for bound, gap in gaps if context.facts.holds(gap, ">=")]


def _expand_one_sided(
    coefficients: list[Polynomial], unit: Polynomial, bound: Bound
) -> list[tuple[Term, Polynomial]]:
    shifted = list(coefficients)
    for start in range(len(shifted) if bound.value else 0):
        for index in range(len(shifted) - 2, start - 1, -1):
            shifted[index] += shifted[index + 1] * bound.value
    distance = group((unit - bound.value).scale(bound.direction).term)
    return [
        (distance**k if k else terms.ONE, c.scale(bound.direction**k))
        for k, c in enumerate(shifted)
    ]


def _expand_two_sided(
    coefficients: list[Polynomial], unit: Polynomial, lower: Bound, upper: Bound, context: Context
) -> list[tuple[Term, Polynomial]]:
    """Substitute unit = (lower*b + upper*a)/(a + b), for its distances a and b from the bounds."""
    width, degree = upper.value - lower.value, len(coefficients) - 1
    if not context.facts.holds(width, ">") or len(width) > 1 and degree > 4:
        return []
    a, b = group((unit - lower.value).term), group((upper.value - unit).term)
    result = [coefficients[-1]]
    for k, coefficient in enumerate(reversed(coefficients[:-1]), start=1):
        pairs = zip([*result, ZERO], [ZERO, *result], strict=True)
        result = [
            x * lower.value + y * upper.value + coefficient.scale(math.comb(k, index))
            for index, (x, y) in enumerate(pairs)
        ]
    return [
        (terms.multiply(*[a] * k, *[b] * (degree - k), group(width.term) ** -degree), c)
        for k, c in enumerate(result)
    ]


def subtract_fact(goal: Goal) -> Iterator[Attempt]:
    """Subtract a multiple of a known inequality, so that one of its monomials cancels."""
    leaves = set(get_leaves(goal.polynomial))
    for key in goal.context.facts.bounds:
        if key.atom and key.atom.operator == "symbol" or leaves.isdisjoint(get_leaves(key)):
            continue
        if key.term.is_pointwise and not goal.polynomial.term.is_pointwise:
            continue
        for bound in get_constant_bounds(key, goal.context):
            fact = (key - bound.value).scale(bound.direction)
            for multiplier in _find_multipliers(goal.polynomial, fact):
                rest = goal.polynomial - multiplier * fact
                is_simpler = len(rest) <= len(goal.polynomial) + 1
                if (
                    is_simpler
                    and goal.context.facts.holds(multiplier, ">=")
                    and goal.is_plausible(rest)
                ):
                    products = [(group(fact.term), multiplier), (terms.ONE, rest)]
                    yield partial(prove_sum_of_products, goal, products)


def _find_multipliers(polynomial: Polynomial, fact: Polynomial) -> list[Polynomial]:
    rows = collect_monomials(polynomial, fact.atoms)
    return list(dict.fromkeys(rows[m].scale(1 / c) for m, c in fact.items if m and m in rows))


def remove_root(goal: Goal) -> Iterator[Attempt]:
    """Compare powers of the two sides, to remove a fractional power that only one side has."""
    if goal.polynomial.term.is_pointwise:
        return
    for atom in goal.polynomial.atoms:
        powers = collect_powers(goal.polynomial, atom)
        fractional = {exponent % 1 for exponent in powers} - {0}
        if len(fractional) != 1 or (degree := int(fractional.pop().denominator)) > 6:
            continue
        if (
            atom.operator in ("symbol", "exp")
            and is_elementary(goal.polynomial)
            and len(powers) > 2
        ):
            continue
        radical = add_polynomials(c * to_polynomial(atom, e) for e, c in powers.items() if e % 1)
        rest = goal.polynomial - radical
        left, right = (radical, -rest) if goal.is_plausible(radical) else (rest, -radical)
        if rest and goal.is_plausible(left) and goal.is_plausible(left**degree - right**degree):
            yield partial(_prove_by_powers, goal, left, right, degree)
        elif rest and goal.is_plausible(left) and not goal.get_sign(right):
            yield partial(prove_goal_by_cases, goal, right.term)


def _prove_by_powers(goal: Goal, left: Polynomial, right: Polynomial, degree: int) -> Proof:
    """Prove left >= right from left >= 0 and left**degree >= right**degree."""
    difference = left**degree - right**degree
    lemmas = [goal.prove(left), goal.prove(difference, goal.is_strict)]
    a, b, gap = group(left.term), group(right.term), goal.polynomial.term
    powers = (terms.multiply(*[a] * k, *[b] * (degree - 1 - k)) for k in range(degree))
    divisor = terms.add(*map(group, powers))
    is_positive = goal.context.facts.holds

    if is_positive(right, ">") or (is_positive(left, ">") and is_positive(right, ">=")):
        quotient = group(difference.term) / divisor
        positive = rewrite(Claim(divisor, ">"), divisor)
        return rewrite(goal.claim, quotient, [*lemmas, positive], f"power {degree}")
    if goal.is_strict:
        raise NoProofError

    def prove_case(context: Context) -> Proof:
        if context.holds(gap, ">="):
            return Proof(goal.claim)
        positive = rewrite(Claim(right.term, ">"), group(-gap) + a)
        product = group(difference.term) + group(-gap) * group(divisor)
        contradiction = rewrite(Claim(terms.ZERO, ">"), product)
        return Proof(goal.claim, "contradiction", {}, [positive], [contradiction])

    proof = prove_cases(goal.claim, gap, goal.engine, goal.context, prove_case, is_strict=True)
    return Proof(goal.claim, "cases", proof.arguments, lemmas, proof.subproofs, f"power {degree}")


def apply_monotone_map(goal: Goal) -> Iterator[Attempt]:
    """Compare the logarithms of two positive sides, or the exponentials of a sum of logarithms."""
    polynomial, context = goal.polynomial, goal.context
    logarithms = [atom for atom in polynomial.atoms if atom.operator == "log"]
    if logarithms and not polynomial.term.is_pointwise:
        rows = collect_monomials(polynomial, logarithms)
        rest = rows.pop((), ZERO)
        scale = next(iter(rows.values()))
        scale = scale.scale(goal.get_sign(scale))
        if scale and (rest.constant is not None) and context.facts.holds(scale, ">"):
            yield partial(_prove_by_exponentials, goal, scale)
    for atom in polynomial.atoms:
        if atom.operator == "exp" and get_leaves(atom.argument):
            powers = collect_powers(polynomial, atom)
            if len(powers) == 2:
                exponent, coefficient = next(iter(powers.items()))
                part = coefficient * to_polynomial(atom, exponent)
                sides = (
                    (part, part - polynomial)
                    if goal.is_plausible(part)
                    else (polynomial - part, -part)
                )
                if goal.is_plausible(*sides):
                    yield partial(_prove_by_logarithms, goal, *sides)
                return


def _prove_by_exponentials(goal: Goal, scale: Polynomial) -> Proof:
    reduced = divide(goal.polynomial, scale, goal.context)
    if any(len(monomial) > 1 for monomial in reduced.coefficients):
        raise NoProofError
    value = goal.context.normaliser.take_exp(reduced)
    lemma = goal.prove(value - ONE, goal.is_strict)
    return _apply_increasing(goal, "log", ONE, value, [lemma], scale.term)


def _prove_by_logarithms(goal: Goal, left: Polynomial, right: Polynomial) -> Proof:
    lemmas = [goal.prove(left, True), goal.prove(right, True)]
    logarithms = [make_term("log", side.term) for side in (left, right)]
    context = goal.engine.add_lemmas(goal.context, lemmas)
    context, defined = goal.engine.define(terms.add(*logarithms), context, goal.depth - 1)
    end, start = map(context.normalise, logarithms)
    lemmas += [*defined, goal.prove(end - start, goal.is_strict, context)]
    return _apply_increasing(goal, "exp", start, end, lemmas, terms.ONE)


def _apply_increasing(
    goal: Goal, function: str, start: Polynomial, end: Polynomial, lemmas: list[Proof], scale: Term
) -> Proof:
    _, variable = goal.engine.declare(goal.context)
    arguments: Arguments = {
        "variable": variable.name,
        "function": scale * make_term(function, variable),
        "conditions": [Claim(variable, ">")] * (function == "log"),
        "start": start.term,
        "end": end.term,
        "order": 1,
        "strict": goal.is_strict,
    }
    needed = [lemma for lemma in lemmas if not lemma.is_evident]
    return Proof(goal.claim, "taylor", arguments, needed, method=f"{function} is increasing")
