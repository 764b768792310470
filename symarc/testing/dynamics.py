"""Conservation of energy (Theorem 3), and a user's integrator against symarc's."""

import math
from copy import replace
from functools import lru_cache, partial
from typing import Unpack

import numpy as np
import sympy as sp
from flint import arb

from symarc.aliases import NumberLike
from symarc.errors import FlowError, InputError
from symarc.flow.trajectory import Trajectory
from symarc.hamiltonian import Hamiltonian, validate_hamiltonian
from symarc.numeric.digits import FLOAT_TOLERANCE
from symarc.precision import precision
from symarc.settings import use_numpy_defaults
from symarc.symbolic.formula import Formula
from symarc.symbolic.operators import P, f
from symarc.symbolic.variations import differentiate_along
from symarc.testing.case import Case, Exact
from symarc.testing.compare import Skip, Violation, equal, format_ball
from symarc.testing.evaluation import (
    enclose_state,
    evaluate_case,
    evaluate_energy,
    evaluate_variations,
    is_finite,
    to_balls,
    to_floats,
)
from symarc.testing.generators import CaseGenerator, validate_positive_number
from symarc.testing.implementations import check_field, describe_format, is_zero
from symarc.testing.outcome import Pass
from symarc.testing.properties import make_property
from symarc.testing.search import Property, Test
from symarc.testing.tolerance import (
    BITS,
    FLOAT64,
    FloatFormat,
    Tolerance,
    enclose_floats,
    require_within,
)
from symarc.testing.user_code import CallResult, FloatFunction, UserCodeOptions, UserFunction
from symarc.theory.enclosure import convert_to_ball, largest

_ACCURACY = 1e-6  # expected of a user's integrator
_FLOAT32_ACCURACY = 1e-4  # rounding accumulates over the steps
_MAX_STEPS_PER_UNIT_TIME = 60  # a stiff or singular flow would take up the whole search
_MAX_DISPLACEMENT_ERROR = 0.1  # relative to the displacement, in an example that counts


@use_numpy_defaults
def conservation(
    H: Hamiltonian, field: FloatFunction | None = None, **options: Unpack[UserCodeOptions]
) -> Property[Case]:
    """The rate of H is 0 along the derived field, or along `field(f, P)`.

    `options` are those of `energy_matches`.

    >>> conservation(Hamiltonian("Expect(f)"), lambda f, P: (f, P), n=2).run().status
    'refuted'
    """
    _require_autonomous(H)
    test: Test[Case] = _check_exact_rate
    if field is not None:
        function = UserFunction.from_options(options, H, field, "field")
        test = partial(check_field, function, _require_zero_rate)
    return make_property("⟨∂₁H, ḟ⟩ + ⟨∂₂H, Ṗ⟩ = 0", test, CaseGenerator(H, options))


@use_numpy_defaults
def flow_conservation(
    H: Hamiltonian,
    flow: FloatFunction | None = None,
    t: NumberLike = "1/10",
    **options: Unpack[UserCodeOptions],
) -> Property[Case]:
    """H is the same after time t of `H.flow`, or of `flow(f, P, t)`, which gives the pair (f, P).

    `rounding` is the relative error allowed in that pair: 1e-6, or 1e-4 if it is float32.
    States have |f| ≤ 3 unless `largest` is given. The other `options` are those of `cases`.

    >>> def euler(f, P, t):
    ...     return f - t * f, P + t * P
    >>> flow_conservation(Hamiltonian("Expect(f)", P="real"), euler, n=1).run().status
    'refuted'
    """
    t, options = validate_positive_number(t, "t"), _add_flow_defaults(H, options)
    test: Test[Case] = partial(_check_reference_energy, t)
    if flow is not None:
        function = UserFunction.from_options(options, H, flow, "flow", float(t))
        test = partial(_check_end_energy, function, t)
    return make_property("H is constant along the flow", test, CaseGenerator(H, options))


@use_numpy_defaults
def flow_matches(
    H: Hamiltonian, flow: FloatFunction, t: NumberLike = "1/10", **options: Unpack[UserCodeOptions]
) -> Property[Case]:
    """`flow(f, P, t)` ends where the true flow does. A certified run confirms any mismatch.

    `t` and `options` are those of `flow_conservation`.

    >>> frozen = lambda f, P, t: (f, P)
    >>> flow_matches(Hamiltonian("Expect(f)", P="real"), frozen, n=1).run().status
    'refuted'
    """
    t, options = validate_positive_number(t, "t"), _add_flow_defaults(H, options)
    function = UserFunction.from_options(options, H, flow, "flow", float(t))
    test = partial(_check_end_state, function, t)
    matches = make_property("the given flow is that of H", test, CaseGenerator(H, options))
    return replace(matches, shrink_test=partial(test, certify=False))


def _require_autonomous(H: Hamiltonian) -> None:
    """Refuse an H with the time in it, which the generators would replace by a constant."""
    if validate_hamiltonian(H).formula.declarations.has_time:
        raise InputError(
            "H depends on the time t, and this property needs a Hamiltonian that does not",
            "fix the time with H.subs(t=...)",
        )


def _add_flow_defaults(H: Hamiltonian, options: UserCodeOptions) -> UserCodeOptions:
    _require_autonomous(H)
    n = validate_hamiltonian(H).formula.declarations.n or (1, 8)
    return {"largest": 3, "n": n, **options}


def _check_exact_rate(case: Case) -> None:
    formula = case.family.formula

    def compute_sides() -> tuple[arb, arb]:
        point = enclose_state(case.state)
        _, d1, d2 = evaluate_variations(case, *point)
        in_f, in_P = (
            evaluate_case(case, (rate,), *point, direction)[0][0]
            for rate, direction in zip(_get_energy_rates(formula), (-d2, d1), strict=True)
        )
        return in_f, -in_P

    equal(compute_sides, "the change of H from f = minus that from P")


@lru_cache(maxsize=64)
def _get_energy_rates(formula: Formula) -> tuple[sp.Expr, ...]:
    """Differentiate H by equation (8), independently of the gradient that is being tested."""
    v = formula.get_direction_symbol()
    return tuple(
        differentiate_along(formula.normal, variable, v, formula.vectors) for variable in (f, P)
    )


def _require_zero_rate(
    actual: np.ndarray, expected: list[np.ndarray], rounding: float
) -> dict[str, float]:
    errors = np.array([part - [value.mid() for value in part] for part in expected])
    f_rate, P_rate = enclose_floats(actual) * arb(1, rounding) + errors
    rate = expected[1] @ f_rate - expected[0] @ P_rate
    if not rate.contains(0):
        raise Violation(f"along the given field, H changes at the rate {format_ball(rate, 6)}")
    if not actual.any() and not all(value.contains(0) for part in expected for value in part):
        raise Skip("the given field is 0, which conserves every function")
    ratio = abs(rate.mid()) / rate.rad()
    return {"rate of H ≤ tolerance": float(ratio)} if ratio.is_finite() else {}


def _run_reference_flow(case: Case, t: Exact, certify: bool = False) -> Trajectory:
    try:
        return case.H.flow(
            case.state, t, certify=certify, max_steps=_MAX_STEPS_PER_UNIT_TIME * math.ceil(t)
        )
    except FlowError as error:
        raise Skip(f"the flow stops early: {error.cause}") from None
    except InputError as error:
        raise Skip(f"there is no flow: {error}") from None


def _check_reference_energy(t: Exact, case: Case) -> dict[str, float]:
    run = _run_reference_flow(case, t)
    end = np.array([run.f[-1], run.P[-1]])
    return _require_same_energy(case, t, run, end, FLOAT_TOLERANCE, FLOAT64)


def _check_end_energy(function: UserFunction, t: Exact, case: Case) -> Pass:
    run = _run_reference_flow(case, t)  # skips a state from which no flow exists
    result = function.call(case)
    float_format, accuracy = _infer_accuracy(function, case, result)
    ratios = _require_same_energy(case, t, run, result.values, accuracy, float_format)
    is_equilibrium = _is_equilibrium(case)
    if _is_initial_state(case, result.values, float_format) and not is_equilibrium:
        raise Skip("flow returns the initial state, which conserves every function")
    return Pass(is_equilibrium, _describe_result(result, float_format, accuracy), ratios)


def _require_same_energy(
    case: Case,
    t: Exact,
    run: Trajectory,
    end: np.ndarray,
    accuracy: float,
    float_format: FloatFormat,
) -> dict[str, float]:
    """Raise Violation unless H is the same at `end`. Return its drift over the allowed drift."""
    with precision(BITS):
        initial_energy = evaluate_variations(case, *enclose_state(case.state))[0][0]
        errors = _bound_errors(case, t, _enclose_end(run), accuracy, float_format)
        try:
            energy = evaluate_energy(case, *(enclose_floats(end) + errors))
        except Skip:
            raise Violation(f"H is undefined at the state that flow returns for t = {t}") from None
        if not (energy.is_finite() and initial_energy.is_finite()):
            raise Skip("H may be undefined within the tolerance of the final state")
        if not energy.overlaps(initial_energy):
            raise Violation(
                f"H moves from {format_ball(initial_energy)} to {format_ball(energy)} by "
                f"t = {t}; errors of {accuracy:.2g} in the state can explain "
                f"{format_ball(energy.rad(), 2)}"
            )
        ratio = abs(energy.mid() - initial_energy.mid()) / (energy.rad() + initial_energy.rad())
        return {"drift in H ≤ tolerance": float(ratio)} if ratio.is_finite() else {}


def _check_end_state(function: UserFunction, t: Exact, case: Case, certify: bool = True) -> Pass:
    def compare(run: Trajectory) -> bool:
        """Raise on a mismatch. Return whether the error is small relative to the displacement."""
        with precision(BITS):
            end = _enclose_end(run)
            expected = end + _bound_errors(case, t, end, accuracy, float_format)
            for name, actual, part in zip("fP", result.values, expected, strict=True):
                require_within(actual, part, f"{name} at t = {t}")
            start = np.array(enclose_state(case.state))
            displacement = _measure_distance(start, end)
            if displacement > 100 * float_format.rounding and is_initial_state:
                raise Violation(
                    f"flow returns the initial state, which moves by a relative "
                    f"{format_ball(displacement, 3)} by t = {t}"
                )
            error = _measure_distance(enclose_floats(result.values), end) + float_format.rounding
            return bool(error < _MAX_DISPLACEMENT_ERROR * displacement)

    run = _run_reference_flow(case, t)
    result = function.call(case)
    float_format, accuracy = _infer_accuracy(function, case, result)
    is_initial_state = _is_initial_state(case, result.values, float_format)
    try:
        is_resolved = compare(run)
    except Violation:
        if not certify:
            raise
        is_resolved = compare(_run_reference_flow(case, t, certify=True))
    if not is_resolved and not _is_equilibrium(case):
        raise Skip(f"the state moves too little by t = {t} to resolve; increase t")
    return Pass(not is_resolved, _describe_result(result, float_format, accuracy))


def _enclose_end(run: Trajectory) -> np.ndarray:
    """Return the final (f, P) of `run` as balls, with their radii if it is certified."""
    end = np.array([to_balls(run.f[-1]), to_balls(run.P[-1])])
    if run.f_radius is None or run.P_radius is None:
        return end
    return end + np.array([to_balls(run.f_radius[-1]), to_balls(run.P_radius[-1])]) * arb(0, 1)


def _bound_errors(
    case: Case, t: Exact, end: np.ndarray, accuracy: float, float_format: FloatFormat
) -> np.ndarray:
    """Return balls around 0 with the error allowed in each entry of the final state `end`.

    The size of an entry is |value| + t·|rate| at time t, which stays positive at a sign change.
    """
    formula, duration = case.family.formula, convert_to_ball(t)
    rates = Tolerance(float_format.rounding).enclose(case, (formula.d2, formula.d1), *end)
    if not is_finite(*rates):
        raise Skip("the field may be undefined at the final state")
    f_sizes, P_sizes = abs(end) + duration * abs(np.array(rates))
    f_error, P_error = accuracy * largest(f_sizes), accuracy * largest(P_sizes)
    # Solvers control the error in a norm, so a small mass needs only half the digits of its own.
    errors = [[f_error] * case.n, [P_error.min(accuracy**0.5 * size) for size in P_sizes]]
    rounding_errors = duration * np.frompyfunc(arb.rad, 1, 1)(np.array(rates))
    return (np.array(errors) + rounding_errors + float_format.smallest_normal) * arb(0, 1)


def _measure_distance(a: np.ndarray, b: np.ndarray) -> arb:
    """Return the larger of the relative distances in f and in P, in the maximum norm."""
    distances = [arb(0)]
    for x, y in zip(a, b, strict=True):
        if (size := largest([*abs(x), *abs(y)])) > 0:
            distances.append(largest(abs(x - y)) / size)
    return largest(distances)


def _infer_accuracy(
    function: UserFunction, case: Case, result: CallResult
) -> tuple[FloatFormat, float]:
    float_format = function.infer_format(case, result)
    default = _ACCURACY if float_format == FLOAT64 else _FLOAT32_ACCURACY
    return float_format, function.rounding or default


def _is_initial_state(case: Case, end: np.ndarray, float_format: FloatFormat) -> bool:
    with np.errstate(all="ignore"):
        return np.array_equal(to_floats(case.state).astype(float_format.name), end)


def _is_equilibrium(case: Case) -> bool:
    return is_zero(case, (case.family.formula.d1, case.family.formula.d2))


def _describe_result(
    result: CallResult, float_format: FloatFormat, accuracy: float
) -> tuple[str, ...]:
    notes = describe_format(float_format, accuracy)
    if result.modified_arguments:  # usual for an integrator, so it is not a failure
        return (*notes, "the inputs were modified: flow writes to its arguments in place")
    return notes
