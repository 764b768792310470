"""Lipschitz bounds in the metric (16): Assumptions 3 and 4."""

from collections.abc import Callable
from contextlib import suppress
from copy import replace
from functools import lru_cache, partial
from itertools import pairwise
from typing import Unpack

import numpy as np
import sympy as sp
from flint import arb

from symarc.aliases import FormulaLike, NumberLike
from symarc.errors import InputError
from symarc.hamiltonian import Hamiltonian, validate_hamiltonian
from symarc.precision import precision
from symarc.settings import use_numpy_defaults
from symarc.symbolic import operators
from symarc.symbolic.assumptions import find_bounds
from symarc.symbolic.constants import get_sign
from symarc.symbolic.constraints import Constraint
from symarc.symbolic.declarations import read_expression
from symarc.symbolic.exact import to_exact_number
from symarc.symbolic.formula import Formula, check_matrices
from symarc.symbolic.variations import differentiate_along
from symarc.testing.case import Case, get_vector
from symarc.testing.compare import SingularFaceSkip, Skip, SuspectedViolation, at_most, format_ball
from symarc.testing.evaluation import (
    Expressions,
    enclose_pair,
    evaluate_case,
    evaluate_energy,
    evaluate_variations,
    is_finite,
    is_smooth,
    to_balls,
)
from symarc.testing.generators import (
    BallGenerator,
    BallOptions,
    NearbyPairGenerator,
    Options,
    Weight,
)
from symarc.testing.properties import make_property
from symarc.testing.search import Property
from symarc.testing.state_space import StateSpace, to_point
from symarc.testing.steepest_pairs import find_steepest_pairs
from symarc.theory.enclosure import Enclosure, convert_to_ball, largest
from symarc.validation import validate_callable

_STEP_EXPONENTS = (1_000, 4_000)  # a step is 2**-exponent
_DIVERGENCE_EXPONENTS = (1_500, 3_000, 6_000)

type Constant = NumberLike | Callable[[Case], NumberLike | arb]


@use_numpy_defaults
def lipschitz(H: Hamiltonian, K: Constant, **options: Unpack[BallOptions]) -> Property[Case]:
    """d(∂H(a), ∂H(b)) ≤ K·d(a, b) for a and b in a ball: inequality (13).

    `K` is a number, or a function that returns it for each drawn Case. `options` are the keywords
    of `balls`. The outcome's slack is the largest fraction of K that was needed.

    >>> lipschitz(Hamiltonian("-Expect(f)"), 1, n=2).run(examples=20).slack
    {'share of the constant': 1.0}
    """
    statement = "d(∂H(a), ∂H(b)) ≤ K·d(a, b) in the ball"
    return _make_lipschitz_property(statement, H, None, K, options)


@use_numpy_defaults
def energy_lipschitz(H: Hamiltonian, K: Constant, **options: Unpack[BallOptions]) -> Property[Case]:
    """|H(a) - H(b)| ≤ K·d(a, b) in a ball: inequality (14).

    `K` and `options` are those of `lipschitz`.

    >>> energy_lipschitz(Hamiltonian("Total(f)"), 2, n=3).run().status
    'refuted'
    """
    statement, energy = (
        "|H(a) - H(b)| ≤ K·d(a, b) in the ball",
        validate_hamiltonian(H).formula.normal,
    )
    return _make_lipschitz_property(statement, H, energy, K, options)


@use_numpy_defaults
def quantity_lipschitz(
    H: Hamiltonian, G: FormulaLike, K: Constant, **options: Unpack[BallOptions]
) -> Property[Case]:
    """|G(a) - G(b)| ≤ K·d(a, b) in a ball of the domain of `H`, as in Lemma 8.

    A pointwise `G` is bounded at each point. `K` and `options` are those of `lipschitz`.

    >>> quantity_lipschitz(Hamiltonian("0"), "P", "0.499", n=2).run(examples=20).status
    'refuted'
    """
    formula = validate_hamiltonian(H).formula
    quantity = read_expression(G, formula.declarations.names)
    check_matrices(quantity, formula.declarations)
    quantity = formula.normalise(quantity.xreplace(formula.declarations.scalar_values))
    statement = f"the change in {G} is at most K·d(a, b) in the ball"
    return _make_lipschitz_property(statement, H, quantity, K, options)


@use_numpy_defaults
def locally_lipschitz(
    H: Hamiltonian, *, radius: NumberLike = 1, weight: Weight = None, **options: Unpack[Options]
) -> Property[Case]:
    """Inequality (13) holds with some constant near each state where `H` is defined.

    A state passes if the field has a finite derivative. Otherwise, growing difference quotients
    make the outcome "undecided", with that state as its witness. A face on which the field is
    infinite is excluded, and the scope says so. The keywords are those of `nearby_pairs`.

    >>> locally_lipschitz(Hamiltonian("Total(P**(3/2))"), n=2).run().witness.state.P.min()
    0
    >>> locally_lipschitz(Hamiltonian("Total(P*log(P))"), n=2).run(examples=20).scope
    '20 examples (n = 2, seed 0), where P > 0'
    """
    generator = NearbyPairGenerator(H, options, radius, weight)
    statement = "the field is locally Lipschitz"
    return make_property(statement, _check_regularity, generator, generator.make_kink_cases)


def _make_lipschitz_property(
    statement: str, H: Hamiltonian, quantity: sp.Expr | None, K: Constant, options: BallOptions
) -> Property[Case]:
    """Return the bound on the change in `quantity`, or in the field if it is None."""
    generator = BallGenerator(H, options)
    measure = _measure_field_change if quantity is None else partial(_measure_change, quantity)
    test = partial(_check_constant, measure, _validate_constant(K))
    refine = partial(find_steepest_pairs, generator, quantity)
    return replace(make_property(statement, test, generator), refine=refine)


def _validate_constant(K: Constant) -> Constant:
    if callable(K):
        return validate_callable(K, "K", "a Case", 1)
    if get_sign(to_exact_number(K, "K")) < 0:
        raise InputError(f"K is {K}", "give a number from 0 up, or a function")
    return K


def _check_constant(
    measure: Callable[..., arb], K: Constant, case: Case
) -> dict[str, float | None]:
    def compute_sides() -> tuple[arb, arb]:
        f, P, g, Q = enclose_pair(case)
        distance = Enclosure(g - f, Q - P).norm(to_balls(case.weight))
        return measure(case, f, P, g, Q), convert_to_ball(K(case) if callable(K) else K) * distance

    return {"share of the constant": at_most(compute_sides, "change ≤ K·distance")}


def _measure_field_change(case: Case, *points: np.ndarray) -> arb:
    _, d1, d2 = np.subtract(
        evaluate_variations(case, *points[:2]), evaluate_variations(case, *points[2:])
    )
    return Enclosure(d2, d1).norm(to_balls(case.weight))


def _measure_change(quantity: sp.Expr, case: Case, *points: np.ndarray) -> arb:
    (start,), (end,) = (evaluate_case(case, (quantity,), *x) for x in (points[:2], points[2:]))
    return largest(abs(end - start))


def _check_regularity(case: Case) -> None:
    with precision(256):
        f, P, _, _ = enclose_pair(case)
        evaluate_energy(case, f, P)  # skips a state at which H is certainly undefined
        with suppress(Skip):
            derivatives = _get_derivatives(case.family.formula)
            results = evaluate_case(case, derivatives, f, P, np.full(case.n, arb(0, 1)))
            if is_finite(*results) and is_smooth(case, f, P):
                return
    if (faces := _find_faces(case)) and _is_field_unbounded(case):
        raise SingularFaceSkip(faces)
    longer, shorter = (_bound_quotient(case, exponent) for exponent in _STEP_EXPONENTS)
    if not shorter > 2 * longer:
        return
    try:
        case.H(case.state, digits=3)
    except InputError:
        raise Skip("the formula is undefined there") from None
    raise SuspectedViolation(
        f"the field has no finite derivative at `state`; on the line to `other`, its difference "
        f"quotient grows from {format_ball(longer, 3)} to {format_ball(shorter, 3)} as the step "
        f"shrinks from 2^-{_STEP_EXPONENTS[0]} to 2^-{_STEP_EXPONENTS[1]}"
    )


def _find_faces(case: Case) -> frozenset[str]:
    """Return the strict form of each inequality that is an equality at `case.state`."""
    formula, conditions = case.family.formula, set()
    space, point = StateSpace(formula, case.n), to_point(case.state, case.values)
    for constraint in *formula.declarations.measure_constraints, *formula.constraints:
        strict = Constraint(constraint.expr, ">")
        if constraint.relation != ">=" or not strict.expr.has(operators.f, operators.P):
            continue
        if not space.satisfies(point, strict):
            bounds = find_bounds(operators.f, [strict])
            texts = (f"f {'>' if bound.side > 0 else '<'} {bound.value}" for bound in bounds)
            conditions.add(next(texts, str(strict)))
    return frozenset(conditions)


def _is_field_unbounded(case: Case) -> bool:
    """Return whether the field diverges as `case.state` is approached from `case.other`.

    Each step is the square of the last, so the changes of a bounded power law vanish quickly.
    """
    with precision(_DIVERGENCE_EXPONENTS[-1] + 512), suppress(Skip):
        f, P, g, Q = enclose_pair(case)
        steps = (arb(2) ** -exponent for exponent in _DIVERGENCE_EXPONENTS)
        points = [(f + (g - f) * step, P + (Q - P) * step) for step in steps]
        first, second = (_measure_field_change(case, *a, *b) for a, b in pairwise(points))
        return bool(second > first / 2)
    return False


def _bound_quotient(case: Case, exponent: int) -> arb:
    """Return the largest difference quotient of the field within 2^-exponent of `case.state`.

    The field need not be defined at the state itself. A pole shows between two points on one side
    of it, and a jump between points on opposite sides.
    """
    formula = case.family.formula
    point = to_point(case.state, case.values)
    intervals = StateSpace(formula, case.n).get_intervals("f", point)
    is_interior = [
        x.lower < value < x.upper
        for x, value in zip(intervals, get_vector(point, "f"), strict=True)
    ]
    with precision(4 * exponent):
        f, P, g, Q = enclose_pair(case)
        step = Enclosure(g - f, Q - P) * arb(2) ** -exponent
        can_reverse_P = formula.declarations.P == "real" or not any((P == 0) & (Q != 0))
        reversed_step = Enclosure(
            np.where(is_interior, -step.f, step.f), -step.P if can_reverse_P else step.P
        )
        quotients = []
        for offset in step * 0, step * 2, reversed_step:
            with suppress(Skip):
                points = f + step.f, P + step.P, f + offset.f, P + offset.P
                distance = (step - offset).norm(to_balls(case.weight))
                quotients.append(_measure_field_change(case, *points) / distance)
        if finite := [quotient for quotient in quotients if quotient.is_finite()]:
            return largest(finite)
    raise Skip("the field may be undefined near the state")


@lru_cache(maxsize=64)
def _get_derivatives(formula: Formula) -> Expressions:
    """Return H, its variations, and their derivatives along `formula.get_direction_symbol()`."""
    second_derivatives = (
        differentiate_along(variation, variable, formula.get_direction_symbol(), formula.vectors)
        for variation in (formula.d1, formula.d2)
        for variable in (operators.f, operators.P)
    )
    return formula.normal, formula.d1, formula.d2, *second_derivatives
