"""Proofs of convexity: by sums, by composition, piece by piece, or by the second derivative."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from symarc.prover.boundary import prove_in_interior
from symarc.prover.engine import Attempt, Engine, NoProofError, prove_cases
from symarc.prover.proofs import Arguments, Proof, group
from symarc.search.algebra import (
    get_interval_bounds,
    get_symbol_atom,
    iterate_atoms,
    replace_subterms,
    solve_for_leaf,
)
from symarc.verifier import terms
from symarc.verifier.context import Context
from symarc.verifier.curvature import AFFINE, get_curvature
from symarc.verifier.derivatives import differentiate
from symarc.verifier.rules import guard
from symarc.verifier.terms import SUMS, Claim, Term, iterate_subterms, make_number, make_term

_MAX_GROUPED_TERMS = 6


class ConvexGoal(NamedTuple):
    """To prove that `term`, which is defined, is convex in the variable of `context`."""

    engine: Engine
    context: Context
    term: Term
    depth: int

    @property
    def claim(self) -> Claim:
        return Claim(self.term, "convex")

    @property
    def variable(self) -> Term:
        assert self.context.variable
        return self.context.variable

    def is_varying(self, term: Term) -> bool:
        return self.variable.name in term.names

    def prove(self, term: Term, context: Context | None = None) -> Proof:
        return prove_convex(self.engine, term, context or self.context, self.depth)

    def is_plausible(self, term: Term) -> bool:
        """Test the midpoint inequality on chords between samples."""
        self.engine.budget.add_work(2)
        name = self.variable.name
        samples = self.engine.get_samples(self.context, term.names | {name})
        start = samples.values[name]
        hypotheses = [x for x in self.context.hypotheses if x.term.names <= samples.values.keys()]
        step = (np.roll(start, 1, axis=0) - start) * np.resize([0.5, 0.1, 0.02], (len(start), 1))
        points = [samples.replace(name, start + k * step) for k in (1, 2)]
        a, b, c = (x.evaluate(term) for x in (samples, *points))
        is_violated = a + c - 2 * b < -1e-7 * (abs(a) + abs(c)) - 1e-9
        return not (is_violated.any(axis=1) & points[1].check_claims(hypotheses)).any()


def prove_convex(engine: Engine, term: Term, context: Context, depth: int) -> Proof:
    """Prove that `term` is defined and convex, or raise NoProofError."""
    key = ("convex", term, context)
    if depth <= engine.failed_depths.get(key, -1):
        raise NoProofError
    if key not in engine.proofs:
        with engine.exclude(key, depth):
            inner, lemmas = engine.define(term, context, depth)
            goal = ConvexGoal(engine, inner, term, depth)
            if 1 in get_curvature(term, inner):
                proof = Proof(goal.claim)
            else:
                proof = engine.run_attempts(_find_attempts(goal) if goal.is_plausible(term) else ())
            engine.proofs[key] = proof.with_lemmas(lemmas)
    return engine.proofs[key]


def _find_attempts(goal: ConvexGoal) -> Iterator[Attempt]:
    context = goal.context
    polynomial = context.normalise(goal.term)
    if 1 in get_curvature(polynomial.term, context):
        yield partial(_prove_by_rewriting, goal, polynomial.term)
    parts = _split_sum(goal.term)
    if len(parts) > 1:
        yield partial(_prove_sum, goal, parts)
        yield from _find_compositions(goal) if _has_kink(goal.term) else ()
    else:
        yield from _find_structural_attempts(goal)
    yield partial(_prove_by_derivative, goal)
    yield from _find_compositions(goal) if len(parts) > 1 else ()
    yield from _find_compositions(goal, uses_logarithm=True)
    yield from _find_breakpoints(goal)
    if len(parts) > 2:
        yield partial(_prove_groups, goal, parts)
    if polynomial.term is not goal.term and polynomial.term.size < 4 * goal.term.size:
        yield partial(_prove_by_rewriting, goal, polynomial.term)


def _prove_by_rewriting(goal: ConvexGoal, term: Term) -> Proof:
    return Proof(goal.claim, "rewrite", {"term": term}, subproofs=[goal.prove(term)])


def _split_sum(term: Term) -> list[Term]:
    """Distribute numbers and Total over sums, which keeps the domain."""
    if term.operator == "add":
        return [part for argument in term.arguments for part in _split_sum(argument)]
    factors = term.arguments if term.operator == "multiply" else (term,)
    numbers = [x for x in factors if x.operator == "number"]
    others = [x for x in factors if x.operator != "number"]
    if len(others) == 1 and others[0].operator == "add":
        return [terms.multiply(*numbers, part) for part in _split_sum(others[0])]
    return [term]


def _prove_sum(goal: ConvexGoal, parts: list[Term]) -> Proof:
    curved = [part for part in parts if 1 not in get_curvature(part, goal.context)]
    if not all(map(goal.is_plausible, curved)):
        if len(curved) == len(parts):
            raise NoProofError
        curved = [terms.add(*curved)]
        parts = [*curved, *(x for x in parts if 1 in get_curvature(x, goal.context))]
    return _combine_parts(goal, parts, [goal.prove(part) for part in curved])


def _combine_parts(goal: ConvexGoal, parts: list[Term], lemmas: list[Proof]) -> Proof:
    # A power of 1 keeps each lemma's term whole, and the lemma gives its curvature.
    proved = [lemma.claim.term for lemma in lemmas]
    term = terms.add(*(group(x) if x in proved and x.operator == "add" else x for x in parts))
    return Proof(goal.claim, "rewrite", {"term": term}, lemmas)


def _prove_groups(goal: ConvexGoal, parts: list[Term]) -> Proof:
    """Split a sum in two convex groups, where its terms are not all convex."""
    varying = [part for part in parts if get_curvature(part, goal.context) != AFFINE]
    for count in range(1, len(varying) // 2 + 1 if len(varying) <= _MAX_GROUPED_TERMS else 0):
        for chosen in combinations(range(len(varying)), count):
            first = terms.add(*(varying[k] for k in chosen))
            second = terms.add(*(x for k, x in enumerate(varying) if k not in chosen))
            if goal.is_plausible(first) and goal.is_plausible(second):
                with suppress(NoProofError):
                    affine = [part for part in parts if part not in varying]
                    lemmas = [goal.prove(first), goal.prove(second)]
                    return _combine_parts(goal, [first, second, *affine], lemmas)
    raise NoProofError


def _find_structural_attempts(goal: ConvexGoal) -> Iterator[Attempt]:
    term = goal.term
    factors = term.arguments if term.operator == "multiply" else (term,)
    varying = [x for x in factors if goal.is_varying(x)]
    scale = terms.multiply(*(x for x in factors if not goal.is_varying(x)))
    if len(varying) == 1 and scale not in (terms.ONE, terms.MINUS_ONE):
        yield partial(_prove_multiple, goal, scale, varying[0])
        return
    if len(varying) == 1:
        core = varying[0]
        if core.operator in SUMS or core.operator == ("Max" if scale is terms.ONE else "Min"):
            operands = [scale * x for x in core.arguments if goal.is_varying(x)]
            is_signed = core.operator != "Apply" or goal.context.facts.enclose_entries(
                core.arguments[0].names
            ).satisfies(">=")
            if is_signed and all(map(goal.is_plausible, operands)):
                yield lambda: Proof(goal.claim, lemmas=[goal.prove(x) for x in operands])
    yield from _find_compositions(goal)
    if term.operator == "power" and not term.is_pointwise:
        yield partial(_prove_off_zero_set, goal)


def _prove_multiple(goal: ConvexGoal, scale: Term, core: Term) -> Proof:
    engine, context = goal.engine, goal.context
    signs = engine.get_signs(context.normalise(scale), context)
    if len(signs) > 1:
        if scale.is_pointwise:
            raise NoProofError
        return prove_cases(
            goal.claim,
            scale,
            engine,
            context,
            lambda case: _prove_multiple(goal._replace(context=case), scale, core),
        )
    sign = terms.MINUS_ONE if signs == {-1} else terms.ONE
    lemmas = [engine.prove(sign * scale, False, context, goal.depth), goal.prove(sign * core)]
    return Proof(goal.claim, lemmas=[lemma for lemma in lemmas if not lemma.is_evident])


def _prove_off_zero_set(goal: ConvexGoal) -> Proof:
    base, exponent = goal.term.arguments
    if goal.context.holds(base, ">") or not goal.context.holds(exponent, ">"):
        raise NoProofError
    lemma = goal.engine.prove(base, False, goal.context, goal.depth)
    context = goal.engine.assume(goal.engine.add_lemmas(goal.context, [lemma]), Claim(base, ">"))
    proof = _prove_by_derivative(goal._replace(context=context))
    return Proof(goal.claim, "zero_set", {"base": base, "exponent": exponent}, [lemma], [proof])


def _prove_by_derivative(goal: ConvexGoal) -> Proof:
    return prove_shape_by_derivative(goal.engine, goal.claim, goal.context, goal.depth)


def prove_shape_by_derivative(engine: Engine, claim: Claim, context: Context, depth: int) -> Proof:
    """Prove that a term is convex or increasing, from the sign of a directional derivative."""
    variable = context.variable
    assert variable
    inner, direction = engine.declare(context, variable.operator, "vuw")
    directions = {variable.name: direction}
    inner = engine.vary(inner, None)
    for term, relation in context.hypotheses:
        if relation == "==" and variable.name in term.names:
            inner = engine.assume(inner, Claim(differentiate(term, directions), "=="))
    slope = differentiate(claim.term, directions)
    if claim.relation == "increasing":
        inner, term = engine.assume(inner, Claim(direction, ">=")), guard(slope, claim.term)
    else:
        engine.budget.add_work(slope.size / 20)
        term = guard(differentiate(slope, directions), slope, claim.term)
    proof = engine.prove(term, False, inner, depth)
    return Proof(claim, "derivative", {"direction": direction.name}, (), [proof], variable=variable)


def _find_dominators(term: Term, variable: Term) -> list[tuple[Term, bool]]:
    """Return the subterms that hold every occurrence of `variable`, outermost first.

    Each comes with whether it occurs inside a sum.
    """
    children = [x for x in term.arguments if variable.name in x.names]
    if not children:
        return []
    first, *others = (dict([(x, False), *_find_dominators(x, variable)]) for x in children)
    return [
        (node, term.operator in SUMS or is_inside or any(x[node] for x in others))
        for node, is_inside in first.items()
        if all(node in x for x in others)
    ]


def _find_compositions(goal: ConvexGoal, uses_logarithm: bool = False) -> Iterator[Attempt]:
    """Yield term = function(argument), or with `uses_logarithm` as a function of log(argument)."""
    context = goal.context
    dominators = [
        (x, is_inside and x.is_pointwise)
        for x, is_inside in _find_dominators(goal.term, goal.variable)
    ]
    # Functions of one number come first, and then the simplest function of a vector.
    scalar, vector = ([x for x in dominators if x[1] == flag] for flag in (False, True))
    for argument, is_vector in [*scalar, *reversed(vector)]:
        factors = argument.arguments if argument.operator == "multiply" else ()
        if is_vector and goal.variable in factors and not _has_kink(goal.term):
            continue
        is_affine = get_curvature(argument, context) == AFFINE
        if argument is goal.variable and (is_vector or not argument.is_pointwise or uses_logarithm):
            continue
        if not uses_logarithm:
            is_trivial = goal.term in (-argument, argument) or (
                argument is goal.variable and not _has_kink(goal.term)
            )
            if not is_trivial:
                yield partial(_prove_composition, goal, argument, argument, is_vector, None)
        elif argument.operator in SUMS and not is_affine and context.holds(argument, ">"):
            logarithm = make_term("log", argument)
            if logarithm not in iterate_subterms(goal.term):
                yield partial(_prove_composition, goal, argument, logarithm, is_vector, terms.ZERO)
            for degree in _find_degrees(argument, goal):
                root = argument ** (terms.ONE / degree)
                if not _is_root_of(goal.term, argument, degree, context):
                    yield partial(_prove_composition, goal, argument, root, is_vector, degree)


def _is_root_of(term: Term, base: Term, degree: Term, context: Context) -> bool:
    core = term.arguments[-1] if term.operator == "multiply" else term
    return (
        core.operator == "power"
        and core.arguments[0] is base
        and context.holds(core.arguments[1] * degree - terms.ONE, "==")
    )


def _has_kink(term: Term) -> bool:
    return any(x.operator in ("Abs", "Max", "Min") for x in iterate_subterms(term))


def _find_degrees(term: Term, goal: ConvexGoal) -> list[Term]:
    """Return the exponent of the outermost power that varies."""
    varying = [x for x in term.arguments if goal.is_varying(x)]
    if term.operator == "power":
        return [] if goal.is_varying(term.arguments[1]) else [term.arguments[1]]
    return _find_degrees(varying[0], goal) if len(varying) == 1 else []


def _prove_composition(
    goal: ConvexGoal, subterm: Term, argument: Term, is_vector: bool, degree: Term | None
) -> Proof:
    """`subterm` is `argument`, or its exponential if `degree` is 0, or else its power `degree`."""
    engine = goal.engine
    context, lemmas = engine.define(argument, goal.context, goal.depth)
    inner, variable = engine.declare(context, "vector" if is_vector else "scalar")
    value = (
        variable
        if degree is None
        else make_term("exp", variable)
        if degree is terms.ZERO
        else variable**degree
    )
    function = replace_subterms(goal.term, {subterm: value}, inside_sums=True)
    conditions = _collect_range(argument, variable, context)
    if not conditions and engine.get_signs(context.normalise(argument), context) == {1}:
        with suppress(NoProofError):
            lemmas.append(engine.prove(argument, False, context, min(goal.depth, 2)))
            context, conditions = engine.add_lemmas(context, lemmas[-1:]), [Claim(variable, ">=")]
            inner = engine.declare(context, variable.operator)[0]
    inner = engine.vary(engine.assume(inner, *conditions), variable)
    outer = ConvexGoal(engine, inner, function, goal.depth)
    if not outer.is_plausible(function):
        raise NoProofError
    direction = 0
    if get_curvature(argument, context) != AFFINE:
        samples = engine.get_samples(inner, function.names)
        moved = samples.replace(variable.name, samples.values[variable.name] + 1e-3)
        changes = moved.evaluate(function) - samples.evaluate(function)
        direction = -1 if (changes < -1e-11).any() else 1
        if (direction * changes < -1e-11).any() or not goal.is_plausible(
            make_number(direction) * argument
        ):
            raise NoProofError
    sign = make_number(direction)
    subproofs = [_prove_near_ends(outer, Claim(function, "convex"))]
    if direction:
        subproofs.append(_prove_near_ends(outer, Claim(sign * function, "increasing")))
        subproofs.append(goal.prove(sign * argument, context))
    arguments: Arguments = {
        "variable": variable.name,
        "vector": is_vector,
        "conditions": conditions,
    }
    arguments |= {"function": function, "argument": argument, "monotonicity": direction}
    return Proof(goal.claim, "composition", arguments, lemmas, subproofs)


def _collect_range(argument: Term, variable: Term, context: Context) -> list[Claim]:
    values, conditions = context.enclose(argument), []
    for bound in get_interval_bounds(values):
        term = variable - bound.value.term if bound.direction > 0 else bound.value.term - variable
        conditions.append(Claim(term, ">" if bound.is_strict else ">="))
    return conditions


def _prove_near_ends(goal: ConvexGoal, claim: Claim) -> Proof:
    """Prove a claim on the outer function, inside its range if it is not smooth at the ends."""

    def prove(context: Context) -> Proof:
        if claim.relation == "convex":
            return goal.prove(claim.term, context)
        return prove_shape_by_derivative(goal.engine, claim, context, goal.depth)

    return prove_in_interior(
        goal.engine, claim, goal.context, [goal.variable.name], prove, goal.depth
    )


def _find_breakpoints(goal: ConvexGoal) -> Iterator[Attempt]:
    if goal.variable.is_pointwise:
        return
    leaf = get_symbol_atom(goal.variable)
    for atom in iterate_atoms(goal.context.normalise(goal.term)):
        if atom.operator == "Abs" and goal.is_varying(atom.term):
            for root in solve_for_leaf(atom.argument, leaf, goal.context):
                if not root.term.is_pointwise:
                    yield partial(_prove_piecewise, goal, root.term)
                    return


def _prove_piecewise(goal: ConvexGoal, point: Term) -> Proof:
    engine, variable = goal.engine, goal.variable
    arguments, subproofs, jump = {"point": point}, [], terms.ZERO
    for key, sign in ("left", terms.MINUS_ONE), ("right", terms.ONE):
        side = engine.assume(goal.context, Claim(sign * (variable - point), ">="))
        piece = arguments[key] = side.normalise(goal.term).term
        subproofs.append(goal.prove(piece, side))
        slope = guard(differentiate(piece, {variable.name: terms.ONE}), piece)
        jump += sign * terms.substitute(slope, {variable.name: point})
    subproofs.append(engine.prove(jump, False, goal.context, goal.depth))
    return Proof(goal.claim, "piecewise", arguments, subproofs=subproofs)
