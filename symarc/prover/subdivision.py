"""Interval subdivision, for a goal in one variable that is not tight."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np
from gmpy2 import mpq

from symarc.prover.calculus import prove_above_tangent, prove_monotone
from symarc.prover.engine import Attempt, Goal, NoProofError, prove_cases
from symarc.prover.proofs import Proof
from symarc.search.algebra import Bound, differentiate_by_leaf, get_leaves
from symarc.search.samples import Samples, to_float
from symarc.verifier.context import Context
from symarc.verifier.errors import CertificateError
from symarc.verifier.polynomials import Atom, make_constant, to_polynomial
from symarc.verifier.terms import make_number

_MAX_BISECTIONS = 16
_WORK = 6000


def subdivide(goal: Goal) -> Iterator[Attempt]:
    """Bisect a bounded range, or cut off the tails beyond the stationary points."""
    leaves = get_leaves(goal.polynomial)
    if len(leaves) != 1:
        return
    (leaf,) = leaves
    lower, upper = map(to_float, goal.context.facts.enclose(to_polynomial(leaf))[:2])
    points = _make_grid(lower, upper)
    samples = Samples({leaf.term.name: points[:, None]}, np.ones((1, 1)))
    values, scales = (x[:, 0] for x in samples.measure(goal.polynomial))
    if (values < -1e-9 * scales).any():
        return
    is_tight = ~(values > 1e-7 * scales)
    if max(-lower, upper) < 1e300 and not is_tight.any():
        yield partial(_bisect_within_limit, goal, leaf)
        return
    slopes, scales = samples.measure(differentiate_by_leaf(goal.polynomial, leaf, goal.context))
    is_significant = (abs(slopes) > 1e-9 * scales)[:, 0] & np.ones(len(points), dtype=bool)
    points, signs = points[is_significant], np.sign(slopes[:, 0] + 0 * values)[is_significant]
    turning_points = points[1:][signs[1:] != signs[:-1]]
    if len(turning_points) and upper > 1e300:
        cuts = [turning_points[-1] + (1 + abs(turning_points[-1])) / 2]
    elif len(turning_points) and lower < -1e300:
        cuts = [turning_points[0] - (1 + abs(turning_points[0])) / 2]
    elif len(turning_points):
        cuts = [
            (lower + turning_points[0]) / 2 if is_tight[0] else (upper + turning_points[-1]) / 2
        ]
    else:
        cuts = [x for x in (1.0, -1.0, 8.0, -8.0) if lower < x < upper][:1]
    for cut in cuts:
        for scale in 1, 8, 1000, 10**9:
            point = mpq(round(cut * scale), scale)
            if abs(point - cut) < min(cut - lower, upper - cut, 1 + abs(cut)) / 3:
                yield partial(_split_at, goal, leaf, point)
                break


def _make_grid(lower: float, upper: float) -> np.ndarray:
    steps = np.linspace(-9, 9, 721)
    if lower < -1e300 and upper > 1e300:
        return np.sinh(steps)
    if lower < -1e300 or upper > 1e300:
        return lower + np.exp(steps) if upper > 1e300 else upper - np.exp(-steps)
    return np.linspace(lower, upper, 721)


def _split_at(goal: Goal, leaf: Atom, point: mpq) -> Proof:
    def prove_side(context: Context) -> Proof:
        values = context.facts.enclose(to_polynomial(leaf))
        is_bounded = not any(isinstance(end, float) for end in values[:2])
        return goal.prove(
            goal.polynomial,
            goal.is_strict,
            context,
            cost=0 if is_bounded and _is_unbounded(goal, leaf) else 1,
        )

    return prove_cases(
        goal.claim, leaf.term - make_number(point), goal.engine, goal.context, prove_side
    )


def _is_unbounded(goal: Goal, leaf: Atom) -> bool:
    return any(
        isinstance(end, float) for end in goal.context.facts.enclose(to_polynomial(leaf))[:2]
    )


def _bisect_within_limit(goal: Goal, leaf: Atom) -> Proof:
    with goal.engine.budget.limit_work(_WORK):
        return _bisect(goal._replace(depth=0), leaf, _MAX_BISECTIONS, goal.context)
    raise NoProofError


def _bisect(goal: Goal, leaf: Atom, remaining: int, context: Context) -> Proof:
    """On each cell, use the enclosure of the goal, or of its first or second derivative."""
    goal = goal._replace(context=context, polynomial=context.normalise(goal.polynomial.term))
    holds, polynomial = context.facts.holds, goal.polynomial
    goal.engine.budget.add_work(len(polynomial))
    if holds(polynomial, goal.relation):
        return Proof(goal.claim)
    lower, upper = context.facts.enclose(to_polynomial(leaf))[:2]
    middle = (lower + upper) / 2
    with suppress(CertificateError, NoProofError):
        slope = differentiate_by_leaf(polynomial, leaf, context)
        for end, direction in (lower, 1), (upper, -1):
            if holds(slope.scale(direction), ">="):
                return prove_monotone(goal, leaf, Bound(make_constant(end), direction, False))
        if holds(differentiate_by_leaf(slope, leaf, context), ">="):
            return prove_above_tangent(goal, leaf, make_constant(middle))
    if not remaining:
        raise NoProofError
    prove_half = partial(_bisect, goal, leaf, remaining - 1)
    proof = prove_cases(
        goal.claim, leaf.term - make_number(middle), goal.engine, context, prove_half
    )
    return Proof(goal.claim, "cases", proof.arguments, (), proof.subproofs, "interval arithmetic")
