"""What the paper requires of a Hamiltonian, as properties."""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Unpack

import numpy as np
import sympy as sp
from flint import arb

from symarc.hamiltonian import Hamiltonian
from symarc.settings import use_numpy_defaults
from symarc.symbolic import operators
from symarc.symbolic.assumptions import find_bounds
from symarc.symbolic.constraints import Constraint
from symarc.symbolic.formula import Formula
from symarc.symbolic.normal_form import to_display_form
from symarc.testing.case import Case
from symarc.testing.compare import Skip, at_most, equal
from symarc.testing.evaluation import (
    enclose_pair,
    enclose_state,
    evaluate_case,
    evaluate_energy,
    evaluate_variations,
    find_kinks,
    is_finite,
)
from symarc.testing.generators import CaseGenerator, Options, PairGenerator
from symarc.testing.search import Property, Test
from symarc.testing.seed_examples import find_curvature_examples, find_step_examples

_STATE_SYMBOLS = operators.f, operators.P
_SYMBOLS = frozendict({"==": "=", ">": "<", ">=": "≤"})  # with 0 on the left
_PARTIAL_STEPS = (2, 1_024)  # 1/s, tested where the domain may not be convex

type Ratios = dict[str, float | None]


@use_numpy_defaults
def lemma_4_lower(H: Hamiltonian, **options: Unpack[Options]) -> Property[Case]:
    """H(g, Q) - H(f, P) ≥ ⟨g - f, ∂₁H(g, Q)⟩ + ⟨∂₂H(f, P), Q - P⟩, the first half of Lemma 4.

    `options` are those of `cases`.

    >>> lemma_4_lower(Hamiltonian("Total(f**2)"), n=1).run(examples=20).status
    'refuted'
    """
    statement = "H(g, Q) - H(f, P) ≥ ⟨g - f, ∂₁H(g, Q)⟩ + ⟨∂₂H(f, P), Q - P⟩"
    return _make_pair_property(statement, _check_lower_bound, H, options)


@use_numpy_defaults
def lemma_4_upper(H: Hamiltonian, **options: Unpack[Options]) -> Property[Case]:
    """H(g, Q) - H(f, P) ≤ ⟨g - f, ∂₁H(f, Q)⟩ + ⟨∂₂H(f, Q), Q - P⟩, the second half of Lemma 4.

    `options` are those of `cases`.

    >>> lemma_4_upper(Hamiltonian("-Total(f**2)"), n=1).run(examples=20).status
    'supported'
    """
    statement = "H(g, Q) - H(f, P) ≤ ⟨g - f, ∂₁H(f, Q)⟩ + ⟨∂₂H(f, Q), Q - P⟩"
    return _make_pair_property(statement, _check_upper_bound, H, options)


@use_numpy_defaults
def saddle(H: Hamiltonian, **options: Unpack[Options]) -> Property[Case]:
    """The second variation of `H` is ≤ 0 in f and ≥ 0 in P, in the direction of another state.

    If `H` has kinks, its midpoints are compared too. `options` are those of `cases`.

    >>> saddle(Hamiltonian("-Total(P**2)"), n=2).run(examples=20).status
    'refuted'
    """
    return _make_pair_property("H is concave in f and convex in P", _check_saddle, H, options)


@use_numpy_defaults
def compatibility(H: Hamiltonian, **options: Unpack[Options]) -> Property[Case]:
    """Each Φₛ lies in the domain of `H`: the step condition of Definition 4.

    `options` are those of `cases`.

    >>> compatibility(Hamiltonian("-log(Expect(exp(-f)))")).run().witness.state
    State([0], [1])
    """
    generator = CaseGenerator(H, options)
    seed_examples = partial(find_step_examples, generator)
    return make_property("each step Φₛ stays in the domain", _check_step, generator, seed_examples)


def make_property(
    statement: str,
    test: Test[Case],
    generator: CaseGenerator,
    seed_examples: Callable[[], Iterable[Case]] = tuple,
) -> Property[Case]:
    return Property(
        statement, generator.make_strategy, test, seed_examples, generator.make_edge_cases
    )


def _make_pair_property(
    statement: str, test: Test[Case], H: Hamiltonian, options: Options
) -> Property[Case]:
    generator = PairGenerator(H, options)
    return make_property(statement, test, generator, partial(find_curvature_examples, generator))


def _check_lower_bound(case: Case) -> Ratios:
    def compute_sides() -> tuple[arb, arb]:
        f, P, g, Q = enclose_pair(case)
        start_energy, _, start_d2 = evaluate_variations(case, f, P)
        end_energy, end_d1, _ = evaluate_variations(case, g, Q)
        evaluate_energy(case, f, Q)  # the lemma needs H to be defined there too
        return (g - f) @ end_d1 + start_d2 @ (Q - P), end_energy[0] - start_energy[0]

    return _compare_signed(compute_sides, "bound ≤ change in H")


def _check_upper_bound(case: Case) -> Ratios:
    def compute_sides() -> tuple[arb, arb]:
        f, P, g, Q = enclose_pair(case)
        _, d1, d2 = evaluate_variations(case, f, Q)
        return evaluate_energy(case, g, Q) - evaluate_energy(case, f, P), (g - f) @ d1 + d2 @ (
            Q - P
        )

    return _compare_signed(compute_sides, "change in H ≤ bound")


def _compare_signed(compute_sides: Callable[[], tuple[arb, arb]], description: str) -> Ratios:
    """Check lhs ≤ rhs, and return the quotient of the sides that is 1 if the bound is attained."""
    sides = []

    def record_sides() -> tuple[arb, arb]:
        sides.append(compute_sides())
        return sides[-1]

    ratio, (lhs, rhs) = at_most(record_sides, description), sides[-1]
    if rhs < 0 and (quotient := rhs / lhs).rad() < 1e-6:
        ratio = float(quotient)
    return {description: ratio}


def _check_saddle(case: Case) -> None:
    formula = case.family.formula
    # If a constraint couples f and P, then (g, P) may be outside the domain, and (f, Q) is not.
    is_coupled = any(all(map(c.expr.has, _STATE_SYMBOLS)) for c in formula.constraints)

    def get_segment(name: str) -> tuple[np.ndarray, np.ndarray]:
        f, P, g, Q = enclose_pair(case)
        if name == "P":
            return np.array([f, P]), np.array([f, Q])
        return np.array([f, Q if is_coupled else P]), np.array([g, Q if is_coupled else P])

    def compute_variation(name: str) -> arb:
        start, end = get_segment(name)
        expressions = formula.normal, _get_second_variation(formula, name)
        return evaluate_case(
            case, expressions, start[0], start[1], (end - start)["fP".index(name)]
        )[1][0]

    def compute_difference(name: str) -> arb:
        start, end = get_segment(name)
        middle = (start + end) / 2
        for constraint in formula.constraints:
            (values,) = evaluate_case(case, (constraint.expr,), *middle)
            if any(map(constraint.is_violated_by, values)):
                return arb(0)  # the domain is not convex, so nothing is required of this segment
        energies = [evaluate_energy(case, *point) for point in (start, middle, end)]
        return energies[0] - 2 * energies[1] + energies[2]

    if find_kinks(formula):  # they do not show in the second variation
        at_most(lambda: (compute_difference("f"), 0), "second difference in f ≤ 0")
        at_most(lambda: (0, compute_difference("P")), "0 ≤ second difference in P")
    at_most(lambda: (compute_variation("f"), 0), "second variation in f ≤ 0")
    at_most(lambda: (0, compute_variation("P")), "0 ≤ second variation in P")


@lru_cache(maxsize=64)
def _get_second_variation(formula: Formula, name: str) -> sp.Expr:
    return formula.second_variation(sp.Symbol(name))


def _check_step(case: Case) -> None:
    formula = case.family.formula

    def evaluate_step(expr: sp.Expr) -> np.ndarray:
        expressions = formula.normal, formula.d1, formula.d2, expr
        *variations, result = evaluate_case(case, expressions, *enclose_state(case.state))
        if not is_finite(*variations):
            raise Skip("the field may be undefined there")
        return result

    for description, constraint in _get_step_conditions(formula):
        if constraint.relation == "==":
            equal(lambda: (evaluate_step(constraint.expr), 0), description)  # noqa: B023
        else:
            at_most(lambda: (0, evaluate_step(constraint.expr)), description, constraint.is_strict)  # noqa: B023


@lru_cache(maxsize=64)
def _get_step_conditions(formula: Formula) -> list[tuple[str, Constraint]]:
    """Return each constraint at the end of the step, with its description.

    The step is substituted before evaluation, so that P + ∂₁H cancels exactly where it can.
    """
    f, P = _STATE_SYMBOLS
    d1, d2 = sp.symbols("∂₁H ∂₂H")
    measure_constraints, conditions = formula.declarations.measure_constraints, []
    for constraint in *measure_constraints, *formula.declarations.constraints:
        expr, relation = constraint.expr, constraint.relation
        if not expr.has(f, P):
            continue
        ends = {1: formula.apply_step(expr)}
        is_bound = any(any(find_bounds(symbol, [constraint])) for symbol in (f, P))
        if not is_bound and constraint not in measure_constraints:
            for divisor in _PARTIAL_STEPS:
                step = {f: f - formula.d2 / divisor, P: P + formula.d1 / divisor}
                ends[divisor] = formula.normalise(expr.xreplace(step))
        for divisor, end in ends.items():
            step = {f: f - d2 / divisor, P: P + d1 / divisor}
            label = to_display_form(expr).xreplace(step)
            if relation == "!=":  # by continuity, it must keep its sign
                conditions.append((f"0 < ({expr})·({label})", Constraint(expr * end, ">")))
            else:
                conditions.append((f"0 {_SYMBOLS[relation]} {label}", Constraint(end, relation)))
    return conditions or [("the field exists", Constraint(sp.S.Zero, ">="))]
