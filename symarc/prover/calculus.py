"""Tactics from calculus in one variable: monotonicity, tangents, chords and limits."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from gmpy2 import mpq

from symarc.prover.engine import Attempt, Goal, NoProofError, prove_cases
from symarc.prover.proofs import Arguments, Proof, group, rewrite
from symarc.search.algebra import (
    ONE,
    ZERO,
    Bound,
    cancel_coefficients,
    collect_monomials,
    differentiate_by_leaf,
    divide,
    get_atom_leaves,
    get_bounds,
    get_leaves,
    get_symbol_atom,
    iterate_atoms,
    replace_subterms,
    solve_for_leaf,
    substitute_leaves,
)
from symarc.verifier import terms
from symarc.verifier.context import Context
from symarc.verifier.continuity import compute_limit
from symarc.verifier.derivatives import differentiate
from symarc.verifier.errors import CertificateError
from symarc.verifier.polynomials import Atom, Polynomial, is_zero, make_constant, to_polynomial
from symarc.verifier.rules import guard
from symarc.verifier.terms import Claim, Term


def use_calculus(goal: Goal) -> Iterator[Attempt]:
    """Try each variable, on the goal and on quotients that differentiate to something simpler."""
    leaves = sorted(get_leaves(goal.polynomial), key=lambda x: _rank_variable(goal.polynomial, x))
    for leaf in leaves:
        for divisor in _find_divisors(goal, leaf):
            yield partial(_prove_quotient, goal, leaf, divisor)


def _rank_variable(polynomial: Polynomial, leaf: Atom) -> tuple[bool, int]:
    """Put exponents last, since a derivative by one introduces logarithms."""
    exponents = [atom.argument for atom in iterate_atoms(polynomial) if atom.operator == "exp"]
    is_exponent = any(
        leaf in get_atom_leaves(atom) and atom.operator != "log"
        for argument in exponents
        if any(x.operator == "log" for x in argument.atoms)
        for atom in argument.atoms
    )
    return is_exponent, -sum(leaf in get_atom_leaves(x) for x in iterate_atoms(polynomial))


def _find_divisors(goal: Goal, leaf: Atom) -> list[Polynomial]:
    """Return positive coefficients of transcendental parts: a derivative then removes that part."""
    polynomial = goal.polynomial
    varying = [x for x in polynomial.atoms if x is not leaf and leaf in get_atom_leaves(x)]
    first, last = list[Polynomial](), list[Polynomial]()
    for monomial, coefficient in collect_monomials(polynomial, varying).items():
        multiplicative = tuple(x for x in monomial if x[0].operator in ("exp", "base"))
        divisor = coefficient * Polynomial({multiplicative: mpq(1)})
        if varying and leaf in get_leaves(divisor) and (sign := goal.get_sign(divisor)):
            divisor = divisor.scale(sign / abs(divisor.items[0][1]))
            (first if multiplicative != monomial else last).append(divisor)
    return list(dict.fromkeys([*first[:2], ONE, *last[:3]]))


def _prove_quotient(goal: Goal, leaf: Atom, divisor: Polynomial) -> Proof:
    engine = goal.engine
    if divisor == ONE:
        return engine.run_attempts(_find_arguments(goal, leaf))
    context, lemmas = engine.define(terms.ONE / divisor.term, goal.context, goal.depth - 1)
    quotient = goal.polynomial * context.normaliser.raise_to(divisor, -ONE)
    quotient = cancel_coefficients(quotient, context)
    subgoal = goal._replace(context=context, polynomial=quotient)
    lemmas.append(engine.run_attempts(_find_arguments(subgoal, leaf)))
    lemmas.insert(-1, goal.prove(divisor, True, context))
    return rewrite(goal.claim, group(divisor.term) * group(quotient.term), lemmas)


def _find_arguments(goal: Goal, leaf: Atom) -> Iterator[Attempt]:
    context, function = goal.context, goal.polynomial
    slope = differentiate_by_leaf(function, leaf, context)
    bounds = get_bounds(leaf, context)
    if direction := goal.get_sign(slope):
        ends = [bound for bound in bounds if bound.direction == direction]
        for bound in ends:
            yield partial(prove_monotone, goal, leaf, bound)
        if not ends:
            yield partial(_prove_by_limit, goal, leaf, direction)
        elif ends[-1].is_strict and not ends[-1].value:
            yield partial(_prove_by_limit, goal, leaf, direction, is_reciprocal=True)
        return
    curvature = goal.get_sign(differentiate_by_leaf(slope, leaf, context))
    for anchor in _find_anchors(goal, leaf, slope, bounds):
        with suppress(CertificateError):
            value = substitute_leaves(function, {leaf: anchor}, context)
            distance = to_polynomial(leaf) - anchor
            if not goal.is_plausible(value):
                continue
            if curvature > 0:
                tangent = value + substitute_leaves(slope, {leaf: anchor}, context) * distance
                if goal.is_plausible(tangent):
                    yield partial(prove_above_tangent, goal, leaf, anchor)
            if not goal.get_sign(distance):
                if goal.is_plausible(distance * slope):
                    yield partial(_prove_minimum, goal, leaf, anchor)
                elif is_zero(value):
                    yield partial(_prove_minimum, goal, leaf, anchor, is_monotone=False)
    if curvature < 0:
        for lower in (bound for bound in bounds if bound.direction > 0):
            for upper in (bound for bound in bounds if bound.direction < 0):
                yield partial(_prove_above_chord, goal, leaf, lower, upper)


def _find_anchors(
    goal: Goal, leaf: Atom, slope: Polynomial, bounds: Sequence[Bound]
) -> Iterator[Polynomial]:
    """Yield candidates for the point at which the goal is least."""
    others = [to_polynomial(x) for x in get_leaves(goal.polynomial) if x is not leaf]
    simple = [ONE, ZERO, *others, make_constant(mpq(1, 2)), -ONE, *(x.value for x in bounds)]
    samples = goal.engine.get_samples(goal.context, goal.polynomial.term.names)
    stationary = []
    for anchor in dict.fromkeys(simple):
        if anchor.term.names <= samples.values.keys():
            moved = samples.replace(leaf.term.name, samples.evaluate(anchor.term))
            is_defined = (abs(moved.evaluate(goal.polynomial.term)) < float("inf")).any()
            if is_defined and not moved.get_signs(slope):
                stationary.append(anchor)
    yield from stationary
    roots = solve_for_leaf(slope, leaf, goal.context)
    yield from (root for root in roots if root not in stationary)
    if not others and not stationary and not roots:
        values = samples.evaluate(goal.polynomial.term)
        if (values == values).any():
            least = float(
                samples.values[leaf.term.name].flat[(values + (values != values)).argmin()]
            )
            yield make_constant(mpq(round(least * 4), 4))


def declare_range(
    goal: Goal, leaf: Atom, members: Sequence[Polynomial], bounds: Sequence[Bound]
) -> tuple[Context, Term, list[Claim]]:
    """Declare a variable with those `bounds` on `leaf` that evidently hold at all `members`."""
    context, variable = goal.engine.declare(goal.context)
    conditions = []
    for bound in bounds:
        gaps = [(member - bound.value).scale(bound.direction) for member in members]
        for relation in ">", ">=":
            if all(goal.context.holds(gap.term, relation) for gap in gaps):
                term = variable - bound.value.term
                if bound.direction < 0:
                    term = bound.value.term - variable
                conditions.append(Claim(term, relation))
                break
    conditions = list(dict.fromkeys(conditions))
    return goal.engine.assume(context, *conditions), variable, conditions


def _add_bound_lemmas(
    goal: Goal, leaf: Atom, anchor: Polynomial, bounds: Sequence[Bound]
) -> tuple[Goal, list[Proof]]:
    """Make it evident that `leaf` and `anchor` are within `bounds`, where that is easy to prove."""
    lemmas = []
    for bound in bounds:
        for member in to_polynomial(leaf), anchor:
            gap = (member - bound.value).scale(bound.direction)
            for is_strict in [True, False][not bound.is_strict :]:
                with suppress(NoProofError):
                    lemma = goal.engine.prove(
                        gap.term, is_strict, goal.context, min(goal.depth - 1, 1)
                    )
                    lemmas += [lemma] * (not lemma.is_evident)
                    break
    return goal._replace(context=goal.engine.add_lemmas(goal.context, lemmas)), lemmas


def prove_monotone(goal: Goal, leaf: Atom, bound: Bound, cost: int = 1) -> Proof:
    """Prove the goal at `bound`, and that it increases as the scalar `leaf` leaves it."""
    engine, leaf_value = goal.engine, to_polynomial(leaf)
    at_bound = replace_subterms(goal.polynomial.term, {leaf.term: bound.value.term})
    context, lemmas = engine.define(at_bound, goal.context, goal.depth - 1)
    if not goal.is_plausible(context.normalise(at_bound)):
        raise NoProofError
    bounds = [bound, *get_bounds(leaf, context)]
    goal, within = _add_bound_lemmas(goal._replace(context=context), leaf, bound.value, bounds)
    distance = (leaf_value - bound.value).scale(bound.direction)
    goal.context.require(distance.term, ">=")
    inner, variable, conditions = declare_range(goal, leaf, [leaf_value, bound.value], bounds)
    function = replace_subterms(goal.polynomial.term, {leaf.term: variable})
    function = function if bound.direction > 0 else -function
    start, end = (bound.value, leaf_value)[:: bound.direction]
    is_strict = goal.is_strict and is_zero(goal.context.normalise(at_bound))
    if is_strict:
        goal.context.require(distance.term, ">")
    rest = engine.prove(at_bound, goal.is_strict and not is_strict, goal.context, goal.depth - cost)
    slope = guard(differentiate(function, {variable.name: terms.ONE}), function)
    subproofs = [_prove_on_range(goal, slope, is_strict, inner, cost), rest]
    arguments: Arguments = {
        "variable": variable.name,
        "function": function,
        "conditions": conditions,
    }
    arguments |= {"start": start.term, "end": end.term, "order": 1, "strict": is_strict}
    return Proof(goal.claim, "taylor", arguments, [*lemmas, *within], subproofs, variable=leaf.term)


def _prove_on_range(goal: Goal, term: Term, is_strict: bool, context: Context, cost: int) -> Proof:
    return goal.engine.prove(term, is_strict, context, goal.depth - cost)


def prove_above_tangent(goal: Goal, leaf: Atom, anchor: Polynomial, cost: int = 1) -> Proof:
    """Prove that the goal is convex in `leaf`, and that its tangent at `anchor` is nonnegative."""
    return _prove_convex_bound(goal, leaf, goal.polynomial, anchor, to_polynomial(leaf), cost)


def _prove_convex_bound(
    goal: Goal, leaf: Atom, convex: Polynomial, start: Polynomial, end: Polynomial, cost: int = 1
) -> Proof:
    """Prove the goal from the bound on `convex` at `end` by its tangent at `start`."""
    engine, bounds = goal.engine, get_bounds(leaf, goal.context)
    anchor = end if start.atom is leaf else start
    goal, lemmas = _add_bound_lemmas(goal, leaf, anchor, bounds)
    inner, variable, conditions = declare_range(goal, leaf, [start, end], bounds)
    function = replace_subterms(convex.term, {leaf.term: variable})
    slope = differentiate(function, {variable.name: terms.ONE})
    at_start, at_end = ({variable.name: x.term} for x in (start, end))
    remainder = terms.substitute(function, at_end) - terms.substitute(function, at_start)
    remainder -= terms.substitute(slope, at_start) * (end.term - start.term)
    rest = engine.prove(
        goal.polynomial.term - remainder, goal.is_strict, goal.context, goal.depth - cost
    )
    second = guard(differentiate(slope, {variable.name: terms.ONE}), slope, function)
    subproofs = [_prove_on_range(goal, second, False, inner, cost), rest]
    arguments: Arguments = {
        "variable": variable.name,
        "function": function,
        "conditions": conditions,
    }
    arguments |= {"start": start.term, "end": end.term, "order": 2}
    return Proof(goal.claim, "taylor", arguments, lemmas, subproofs, variable=leaf.term)


def _prove_minimum(goal: Goal, leaf: Atom, anchor: Polynomial, is_monotone: bool = True) -> Proof:
    """Split at `anchor`, and prove that the goal increases away from it on each side."""
    distance = to_polynomial(leaf) - anchor

    def prove_side(context: Context) -> Proof:
        if not is_monotone:
            return goal.prove(goal.polynomial, goal.is_strict, context)
        side = goal._replace(context=context, polynomial=context.normalise(goal.polynomial.term))
        direction = 1 if context.holds(distance.term, ">=") else -1
        return prove_monotone(side, leaf, Bound(anchor, direction, False))

    return prove_cases(goal.claim, distance.term, goal.engine, goal.context, prove_side)


def _prove_above_chord(goal: Goal, leaf: Atom, lower: Bound, upper: Bound) -> Proof:
    """Prove a concave goal from its two ends, each of which lies below the tangent at `leaf`."""
    context, leaf_value, function = goal.context, to_polynomial(leaf), goal.polynomial
    ends = [substitute_leaves(function, {leaf: x.value}, context) for x in (lower, upper)]
    if not goal.is_plausible(*ends):
        raise NoProofError
    slope = differentiate_by_leaf(function, leaf, context)
    lemmas, total = [goal.prove(width := upper.value - lower.value, True)], terms.ZERO
    for bound, weight in (lower, upper.value - leaf_value), (upper, leaf_value - lower.value):
        tangent = goal._replace(
            polynomial=function + slope * (bound.value - leaf_value), is_strict=False
        )
        lemmas += [
            _prove_convex_bound(tangent, leaf, -function, leaf_value, bound.value),
            goal.prove(weight),
        ]
        total += group(group(weight.term) * group(tangent.polynomial.term))
    if goal.is_strict:
        raise NoProofError
    proof = rewrite(goal.claim, group(total) / group(width.term), lemmas, "concavity")
    return copy.replace(proof, variable=leaf.term)


def _prove_by_limit(goal: Goal, leaf: Atom, direction: int, is_reciprocal: bool = False) -> Proof:
    """Prove that the goal decreases to a nonnegative limit, as `leaf` tends to infinity or to 0."""
    engine, context, leaf_value = goal.engine, goal.context, to_polynomial(leaf)
    start = (
        divide(ONE, leaf_value, context).scale(direction)
        if is_reciprocal
        else leaf_value.scale(-direction)
    )
    values = context.facts.enclose(start)
    bounds = (
        [] if isinstance(values.lower, float) else [Bound(make_constant(values.lower), 1, False)]
    )
    inner, variable, conditions = declare_range(goal, leaf, [start], bounds)
    inverse = to_polynomial(get_symbol_atom(variable), -1 if is_reciprocal else 1)
    inverse = inverse.scale(direction if is_reciprocal else -direction)
    term = replace_subterms(goal.polynomial.term, {leaf.term: inverse.term})
    for function in term, _combine_logarithms(inner.normalise(term), variable, inner):
        with suppress(CertificateError):
            if isinstance(limit := compute_limit(function, variable, context), Term):
                rest = engine.prove(limit, False, context, goal.depth - 1)
                slope = guard(-differentiate(function, {variable.name: terms.ONE}), function)
                subproofs = [_prove_on_range(goal, slope, goal.is_strict, inner, 1), rest]
                arguments: Arguments = {
                    "variable": variable.name,
                    "function": function,
                    "start": start.term,
                }
                proof = Proof(goal.claim, "limit", arguments | {"conditions": conditions})
                return copy.replace(proof, subproofs=subproofs)
    raise NoProofError


def _combine_logarithms(polynomial: Polynomial, variable: Term, context: Context) -> Term:
    """Write log(g) as k*log(variable) + log(g/variable**k), where g has the degree k."""
    leaf, parts = get_symbol_atom(variable), {}
    for atom in polynomial.atoms:
        if atom.operator == "log" and len(atom.argument) > 1 and leaf in atom.argument.atoms:
            degree = max(dict(monomial).get(leaf, 0) for monomial in atom.argument.coefficients)
            bounded = terms.make_term("log", (atom.argument * to_polynomial(leaf, -degree)).term)
            coefficient = collect_monomials(polynomial, [atom]).get(((atom, 1),), ZERO)
            parts[coefficient.term * bounded] = coefficient * context.normalise(bounded)
    for part in parts.values():
        polynomial -= part
    return terms.add(polynomial.term, *parts)
