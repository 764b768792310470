"""A user's own NumPy code, compared with what symarc derives from the formula."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Unpack

import numpy as np
import sympy as sp
from flint import arb

from symarc.errors import InputError
from symarc.hamiltonian import Hamiltonian
from symarc.precision import precision
from symarc.settings import use_numpy_defaults
from symarc.testing.case import Case
from symarc.testing.compare import MAX_BITS, Skip, SuspectedViolation, Violation
from symarc.testing.evaluation import enclose_state, evaluate_case, is_finite
from symarc.testing.generators import CaseGenerator
from symarc.testing.outcome import Pass
from symarc.testing.properties import make_property
from symarc.testing.search import Property
from symarc.testing.tolerance import (
    BITS,
    FLOAT32,
    FLOAT64,
    FloatFormat,
    Tolerance,
    is_resolved,
    require_within,
)
from symarc.testing.user_code import FloatFunction, NonFiniteResult, UserCodeOptions, UserFunction
from symarc.validation import validate_flag

# compare(actual, expected, rounding) raises Violation if the floats contradict the enclosures.
type Comparison = Callable[[np.ndarray, list[np.ndarray], float], dict[str, float] | None]


@use_numpy_defaults
def energy_matches(
    H: Hamiltonian, energy: FloatFunction, **options: Unpack[UserCodeOptions]
) -> Property[Case]:
    """`energy(f, P)`, on float arrays, is H. Parameters arrive as keywords.

    `rounding` is the relative error allowed in each operation; by default it follows the precision
    of the result. |f| stays under 30 unless `largest` is given, which also makes overflow and
    underflow count as failures. The other `options` are those of `cases`.

    >>> energy_matches(Hamiltonian("Expect(f)"), lambda f, P: f.mean(), n=2).run().status
    'refuted'
    """
    test = partial(_check_energy, UserFunction.from_options(options, H, energy, "energy"))
    return make_property("the given energy is H", test, CaseGenerator(H, options))


@use_numpy_defaults
def field_matches(
    H: Hamiltonian,
    field: FloatFunction,
    up_to_constant: bool = False,
    **options: Unpack[UserCodeOptions],
) -> Property[Case]:
    """`field(f, P)` is the pair (-∂₂H, ∂₁H). `options` are those of `energy_matches`.

    On the simplex Definition 3 fixes ∂₂H only up to a constant; `up_to_constant` allows any.

    >>> field_matches(Hamiltonian("Expect(f)"), lambda f, P: (-f, P), n=2).run().status
    'supported'
    """
    function = UserFunction.from_options(options, H, field, "field")
    test = partial(check_field, function, partial(_compare_field, up_to_constant))
    if validate_flag(up_to_constant, "up_to_constant") and H.formula.declarations.P != "simplex":
        raise InputError("off the simplex ∂₂H is unique", "omit up_to_constant")
    return make_property("the given field is (-∂₂H, ∂₁H)", test, CaseGenerator(H, options))


def check_field(function: UserFunction, compare: Comparison, case: Case) -> Pass:
    """Compare the result of `function` with the enclosures of the rates of f and P."""
    formula = case.family.formula
    return _check_function(function, (-formula.d2, formula.d1), compare, case)


def _check_energy(function: UserFunction, case: Case) -> Pass:
    def compare(actual: np.ndarray, expected: list[np.ndarray], rounding: float) -> None:
        require_within(actual[None], expected[0][:1], "energy")

    return _check_function(function, (case.family.formula.normal,), compare, case)


def _compare_field(
    up_to_constant: bool, actual: np.ndarray, expected: list[np.ndarray], rounding: float
) -> None:
    f_rate, P_rate = expected
    require_within(actual[1], P_rate, "the rate of P")
    if not up_to_constant:
        require_within(actual[0], f_rate, "the rate of f")
        return
    index = min(range(len(f_rate)), key=lambda index: float(f_rate[index].rad()))
    shift = f_rate[index] - arb(actual[0, index]) * arb(1, rounding)
    require_within(actual[0], f_rate - shift, "the rate of f, up to a constant,")


def _check_function(
    function: UserFunction, expressions: tuple[sp.Expr, ...], compare: Comparison, case: Case
) -> Pass:
    """Call `function` on `case`, and `compare` its result with the enclosed `expressions`."""

    def enclose(tolerance: Tolerance) -> list[np.ndarray]:
        return tolerance.enclose(case, (formula.normal, *expressions), f, P)[1:]

    def is_consistent(tolerance: Tolerance) -> bool:
        with suppress(Violation):
            compare(result.values, enclose(tolerance), tolerance.rounding)
            return True
        return False

    formula = case.family.formula
    with precision(BITS):
        f, P = enclose_state(case.state)
        expected = enclose(Tolerance(function.rounding or FLOAT64.rounding))
        if not all(abs(value) < sys.float_info.max for part in expected for value in part):
            raise Skip("the value may be undefined there, or past the range of float64")
    try:
        result = function.call(case)
    except NonFiniteResult:
        if function.may_overflow:
            _skip_if_underflow_is_singular(function, expressions, case)
        raise
    float_format = function.infer_format(case, result)
    rounding, underflow = function.rounding or float_format.rounding, float_format.smallest_normal
    with precision(BITS):
        if float_format != FLOAT64:
            expected = enclose(Tolerance(rounding))
        expected = [part + arb(0, underflow) for part in expected]
        try:
            ratios = compare(result.values, expected, rounding) or {}
        except Violation as violation:
            # Underflow excuses a mismatch only if its error, propagated to the result, covers it.
            if function.may_overflow and any(
                is_consistent(Tolerance(rounding, underflow, shifts)) for shifts in (False, True)
            ):
                raise Skip(f"intermediate values leave the range of {float_format.name}") from None
            if rounding < FLOAT32.rounding and is_consistent(Tolerance(FLOAT32.rounding)):
                raise Violation(
                    f"{violation}\nthe gap is within float32 rounding; if {function.name} computes "
                    f"in float32, pass rounding={FLOAT32.rounding:.0e}"
                ) from None
            raise
        unresolved = tuple(
            expression
            for expression, part in zip(expressions, expected, strict=True)
            if expression != 0 and not is_resolved(part)
        )
    if result.modified_arguments:
        raise SuspectedViolation(
            f"the inputs were modified: {function.name} writes to "
            f"{' and '.join(result.modified_arguments)} in place; copy them first"
        )
    if unresolved and not is_zero(case, unresolved):
        raise Skip(f"the value is too small to resolve in {float_format.name}, at {rounding=:.2g}")
    return Pass(bool(unresolved), describe_format(float_format, rounding), ratios)


def _skip_if_underflow_is_singular(
    function: UserFunction, expressions: tuple[sp.Expr, ...], case: Case
) -> None:
    """Raise Skip if an underflow to 0 can make the formula undefined, as under a logarithm."""
    float_format = function.infer_format(case)
    with precision(BITS):
        f, P = enclose_state(case.state)
        for shifts in False, True:
            tolerance = Tolerance(float_format.rounding, float_format.smallest_normal, shifts)
            if not is_finite(*tolerance.enclose(case, expressions, f, P)):
                raise Skip(f"intermediate values leave the range of {float_format.name}")


def describe_format(float_format: FloatFormat, rounding: float) -> tuple[str, ...]:
    """Return the outcome's note on a result that has less precision than float64."""
    if float_format == FLOAT64:
        return ()
    return (f"compared at the precision of the {float_format.name} result: {rounding=:.2g}",)


def is_zero(case: Case, expressions: tuple[sp.Expr, ...]) -> bool:
    """Return whether every expression is indistinguishable from 0 at the case's state."""
    with precision(MAX_BITS):
        f, P = enclose_state(case.state)
        parts = evaluate_case(case, expressions, f, P)
        return is_finite(*parts) and all(value.contains(0) for part in parts for value in part)
