"""Remove a variable from a goal that is homogeneous under a scaling or a shift of two variables."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import permutations
from typing import NamedTuple

import numpy as np

from symarc.prover.engine import Goal
from symarc.prover.proofs import Proof
from symarc.prover.variables import collect_conditions, instantiate
from symarc.search.algebra import ZERO, divide, get_leaves, replace_subterms
from symarc.search.samples import Samples
from symarc.verifier import terms
from symarc.verifier.context import Context
from symarc.verifier.errors import CertificateError
from symarc.verifier.polynomials import Atom, Monomial, Polynomial, factorise, make_constant
from symarc.verifier.terms import Claim, Term, make_term

_MAX_VARIABLES = 8


class Change(NamedTuple):
    """The change of variable x = t*scale + shift, where both depend on `other`."""

    x: Atom
    other: Term
    scale: Term = terms.ONE
    shift: Term = terms.ZERO


class Reduction(NamedTuple):
    """The goal as a `polynomial` in `variable`, which stands for `value`."""

    context: Context
    polynomial: Polynomial
    variable: Term
    value: Term
    conditions: list[Claim]

    @property
    def has_simple_range(self) -> bool:
        return not any(name in str(self.conditions) for name in ("exp(", "log("))

    def prove(self, goal: Goal) -> Proof:
        lemma = goal.prove(self.polynomial, goal.is_strict, self.context, cost=0)
        values = {self.value: self.variable}
        return instantiate(goal.claim, lemma, self.polynomial.term, values, self.conditions)


def find_reduction(goal: Goal) -> Reduction | None:
    """Return a change of variable after which one variable occurs only in factors of its own."""
    leaves = get_leaves(goal.polynomial)
    if not 2 <= len(leaves) <= _MAX_VARIABLES:
        return None
    samples = goal.engine.get_samples(goal.context, goal.polynomial.term.names)
    samples = Samples({name: x[:8] for name, x in samples.values.items()}, samples.counts)
    reductions: list[tuple[Change, Reduction]] = []
    for x, y in permutations(leaves, 2):
        if reductions and {x.term, y.term} != {reductions[0][0].x.term, reductions[0][0].other}:
            continue
        for change in _list_changes(goal, x, y):
            if _is_symmetry(goal, samples, change):
                with suppress(CertificateError):
                    if reduction := _apply_change(goal, change):
                        reductions.append((change, reduction))
                        break
    return min((x for _, x in reductions), key=_measure_reduction, default=None)


def _measure_reduction(reduction: Reduction) -> int:
    factors = (factor.term for factor, _ in factorise(reduction.polynomial)[1])
    return sum(term.size for term in factors if reduction.variable.name in term.names)


def _list_changes(goal: Goal, x: Atom, y: Atom) -> Iterator[Change]:
    context, other = goal.context, y.term
    is_x_positive = context.holds(x.term, ">")
    if not is_x_positive:
        yield from (Change(x, other, shift=shift) for shift in (other, -other))
    if context.holds(other, ">"):
        yield from (Change(x, other, scale=scale) for scale in (other, other**-1))
        if not is_x_positive:
            logarithm = make_term("log", other)
            yield from (Change(x, other, shift=shift) for shift in (logarithm, -logarithm))
        elif (exponent := _find_exponent(goal, x, y)) is not None:
            yield Change(x, other, scale=other**exponent.term)


def _find_exponent(goal: Goal, x: Atom, y: Atom) -> Polynomial | None:
    """Return k such that x = t*y**k gives two of the terms the same degree in y."""
    first, *others = ([_get_degree(m, leaf) for leaf in (x, y)] for m, _ in goal.polynomial.items)
    for x_degree, y_degree in others:
        if x_degree != first[0] and y_degree != first[1]:
            with suppress(CertificateError):
                exponent = divide(first[1] - y_degree, x_degree - first[0], goal.context)
                is_new = exponent.constant not in (1, -1)
                return (
                    exponent
                    if is_new and exponent.term.names.isdisjoint((x.term + y.term).names)
                    else None
                )
    return None


def _get_degree(monomial: Monomial, leaf: Atom) -> Polynomial:
    degree = ZERO
    for atom, exponent in monomial:
        if atom is leaf:
            degree += make_constant(exponent)
        elif atom.operator == "exp":
            factors = atom.argument.items[0][0]
            rest = tuple(
                x for x in factors if x[0].operator != "log" or x[0].argument.atom is not leaf
            )
            degree += Polynomial({rest: exponent}) if rest != factors else ZERO
    return degree


def _is_symmetry(goal: Goal, samples: Samples, change: Change) -> bool:
    """Test on samples that moving `other`, at a fixed t, scales the goal independently of t."""
    goal.engine.budget.add_work(0.1 + len(goal.polynomial) / 20)
    term, name, other = goal.polynomial.term, change.x.term.name, change.other.name
    moved = samples.replace(other, samples.values[other] * 1.1)
    ratios = []
    for factor in 1.0, 0.9:
        x = samples.values[name] * factor
        t = (x - samples.evaluate(change.shift)) / samples.evaluate(change.scale)
        after = moved.replace(name, t * moved.evaluate(change.scale) + moved.evaluate(change.shift))
        ratios.append(
            after.evaluate(term)
            / (samples if factor == 1 else samples.replace(name, x)).evaluate(term)
        )
    is_equal = abs(ratios[0] / ratios[1] - 1) < 1e-7
    return bool(np.sum(is_equal) > 0.6 * np.sum(np.isfinite(ratios[0] / ratios[1])))


def _apply_change(goal: Goal, change: Change) -> Reduction | None:
    engine, (x, other, scale, shift) = goal.engine, change
    inner, variable = engine.declare(goal.context)
    values = {x.term: variable * scale + shift}

    def is_separated(polynomial: Polynomial) -> bool:
        names = {variable.name, other.name}
        return not any(names <= factor.term.names for factor, _ in factorise(polynomial)[1])

    conditions: list[Claim] = []
    for term, relation in collect_conditions([x], goal.context):
        with suppress(CertificateError):
            condition = replace_subterms(term, values)
            if is_separated(engine.assume(inner, *conditions).normalise(condition)):
                conditions.append(Claim(condition, relation))
    inner = engine.assume(inner, *conditions)
    polynomial = inner.normalise(replace_subterms(goal.polynomial.term, values))
    if not is_separated(polynomial) or -1 in engine.get_signs(polynomial, inner):
        return None
    return Reduction(inner, polynomial, variable, (x.term - shift) / scale, conditions)
