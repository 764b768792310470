"""An isolated equilibrium of the field, with proved digits and spectrum."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cmp_to_key
from typing import NamedTuple

import numpy as np
from flint import acb, arb, arb_mat

from symarc import limits
from symarc.aliases import Result
from symarc.analysis.derivatives import get_field_derivatives
from symarc.analysis.krawczyk import enclose_zero
from symarc.analysis.newton import Iterate, NewtonSolver, Strategy
from symarc.analysis.reduction import Reduction, Symmetry, find_symmetry
from symarc.analysis.spectrum import (
    Cluster,
    Stability,
    classify_spectrum,
    count_imaginary_eigenvalues,
    enclose_eigenvalues,
)
from symarc.errors import ArgumentHint, EquilibriumError, InputError, PrecisionError
from symarc.numeric.arithmetics.balls import Balls
from symarc.numeric.arithmetics.protocol import Array
from symarc.numeric.columns import Column, to_column
from symarc.numeric.digits import ComplexDigits, Digits, to_accuracy_bits
from symarc.numeric.evaluator import flush_subnormals, get_evaluator
from symarc.precision import refine_precision
from symarc.states.domain_checks import validate_field_inputs
from symarc.states.state import State
from symarc.symbolic.constraints import Constraint
from symarc.symbolic.formula import Formula
from symarc.symbolic.natural_domain import collect_constraints
from symarc.symbolic.operators import P, Total

_FLOAT_BITS = 56
_FLOAT_SPECTRUM_BITS = 34  # 1e-9, with a margin
_EXTRA_BITS = 32
_CONCLUSIVE_GUARD_BITS = 256
_MAX_GUARD_BITS = 2**14


@dataclass(frozen=True, eq=False)
class Equilibrium:
    """A zero of the field that is proved to exist and to be isolated.

    Errors are relative to the largest entry of the state, or to the largest eigenvalue. A number
    that cannot be distinguished from 0 at that accuracy is 0.

    Attributes:
        f: The values of f.
        P: The values of P.
        state: Both, on the points of the initial state.
        f_drift: The common rate of f, where a constant in f does not matter; else 0.
        eigenvalues: Those of the reduced Jacobian, repeated by multiplicity, in the order of their
            real and then their imaginary parts.
        stability: The type of the linearisation: "centre", "saddle", "saddle-centre", "sink" or
            "source". It is "unstable" if only some eigenvalue is proved to have a positive real
            part, and "undecided" if not even that is.

    >>> from symarc import Hamiltonian, State
    >>> Hamiltonian("Total(P**2 + (f - 1)**2)", P="real").find_equilibrium(State([0])).eigenvalues
    array([0.-2.j, 0.+2.j])
    """

    f: np.ndarray
    P: np.ndarray
    state: State
    f_drift: Result
    eigenvalues: np.ndarray
    stability: Stability

    def __repr__(self) -> str:
        return f"<Equilibrium ({self.stability}) at {self.state!r}>"


class _Enclosure(NamedTuple):
    f: Array
    P: Array
    f_drift: arb
    clusters: list[Cluster]
    stability: Stability


def find_equilibrium(formula: Formula, initial_state: State, digits: int | None) -> Equilibrium:
    columns = validate_field_inputs(formula, initial_state)
    if initial_state.n > limits.EQUILIBRIUM_POINTS:
        raise InputError(
            f"the state has {initial_state.n:,} points, past the limit of "
            f"{limits.EQUILIBRIUM_POINTS:,} for an equilibrium",
            "use a coarser grid",
        )
    with np.errstate(all="ignore"):
        return _round_enclosure(
            _search_equilibrium(formula, columns, digits), initial_state, digits
        )


def _search_equilibrium(
    formula: Formula, columns: Mapping[str, Column], digits: int | None
) -> _Enclosure:
    """Try each strategy, and raise the most specific failure if none gives a proof."""
    derivatives, n = get_field_derivatives(formula), len(columns["f"])
    symmetry = find_symmetry(formula, derivatives, columns)
    start = Iterate(columns["f"].floats, columns["P"].floats)
    strategies = [Strategy.POSITIVE, Strategy.LOGARITHMIC] * (formula.declarations.P != "real")
    failures: list[EquilibriumError] = []
    visited: list[Iterate] = []
    for strategy in (*strategies, Strategy.LINEAR):
        solver = NewtonSolver(derivatives, symmetry, columns, strategy)
        point = solver.solve(start)
        if any(np.allclose(point, other, rtol=1e-9, atol=0) for other in visited):
            continue
        visited.append(point)
        try:
            if enclosure := _Proof(formula, columns, solver.get_reduction(point), digits).run(
                point
            ):
                return enclosure
        except EquilibriumError as error:
            failures.append(error)
        else:
            failures.append(_diagnose_failure(solver, point))
    derivatives.field.require_defined(columns, n)  # the clearer error, if it applies
    reasons = "family", "outside_domain", "degenerate", "no_convergence"
    raise min(failures, key=lambda failure: reasons.index(failure.reason))


def _diagnose_failure(solver: NewtonSolver, point: Iterate) -> EquilibriumError:
    location = _format_point(*point)
    if not solver.has_converged(point):
        residual = abs(solver.compute_residual(solver.get_reduction(point), point)).max()
        return EquilibriumError(
            f"Newton's method did not converge: it ended at {location}, where the field is "
            f"{residual:.3g}",
            "start from another state, or check that H has an equilibrium",
            "no_convergence",
        )
    if solver.is_in_family(point):
        return EquilibriumError(
            f"the equilibrium near {location} is not isolated: numerically, it belongs to a "
            "family of equilibria",
            "add a term that selects one, such as an entropy",
            "family",
        )
    return EquilibriumError(
        f"the Jacobian is singular or undefined near {location}, so that a degenerate "
        "equilibrium there cannot be proved",
        "perturb the formula or its parameters",
        "degenerate",
    )


class _Proof:
    """Encloses the equilibrium near a point, at a precision that rises until it is accurate."""

    def __init__(
        self,
        formula: Formula,
        columns: Mapping[str, Column],
        reduction: Reduction,
        digits: int | None,
    ) -> None:
        self.formula, self.columns, self.reduction = formula, columns, reduction
        self.derivatives = get_field_derivatives(formula)
        self.bits = _FLOAT_BITS if digits is None else to_accuracy_bits(digits)
        self.spectrum_bits = _FLOAT_SPECTRUM_BITS if digits is None else self.bits

    def run(self, point: Iterate) -> _Enclosure | None:
        """Return None if Krawczyk's test fails."""
        guess = np.frompyfunc(arb, 1, 1)(self.reduction.reduce(*point))

        def enclose_at_precision(guard_bits: int) -> list[_Enclosure] | None:
            nonlocal guess
            is_conclusive = guard_bits >= _CONCLUSIVE_GUARD_BITS
            self._load_parameters()
            zero = enclose_zero(self._compute_residual, self._compute_jacobian, guess)
            if zero is None:
                return [] if is_conclusive else None
            guess, enclosure = zero[0], self._enclose_results(*zero, is_conclusive)
            return enclosure and [enclosure]

        # A box must be far narrower than the smallest mass, where H has its logarithm.
        masses = point.P[point.P > 0] if self.formula.declarations.P != "real" else 1.0
        bits = self.bits + _EXTRA_BITS - 2 * int(np.log2(np.min(masses, initial=1)))
        max_guard_bits = max(_MAX_GUARD_BITS, 8 * self.bits)
        if (results := refine_precision(enclose_at_precision, bits, max_guard_bits)) is None:
            raise PrecisionError(
                f"the equilibrium near {_format_point(*point)} exists, but its entries or "
                f"eigenvalues are not resolved with {bits + max_guard_bits} bits",
                t"reduce {ArgumentHint('digits')}",
            )
        return next(iter(results), None)

    def _load_parameters(self) -> None:
        self._inputs = {name: column.to_balls() for name, column in self.columns.items()}
        matrices = {name: x for name, x in self._inputs.items() if x.ndim == 2}
        self._balls = Balls(self.reduction.n, matrices)
        self._field = self.derivatives.field.program.bind(self._balls)
        self._product = self.derivatives.product.bind(self._balls)
        is_simplex = self.formula.declarations.P == "simplex"
        self._anchors = self._inputs["f"][0], arb(1) if is_simplex else self._inputs["P"].sum()

    def _get_inputs(self, coordinates: Array) -> dict[str, Array]:
        parts = self.reduction.expand(coordinates, *self._anchors)
        return self._inputs | dict(zip("fP", parts, strict=True))

    def _compute_rates(self, coordinates: Array) -> list[Array]:
        return self._field(self._get_inputs(coordinates))

    def _compute_residual(self, coordinates: Array) -> Array:
        return self.reduction.reduce(*self._compute_rates(coordinates))

    def _compute_jacobian(self, coordinates: Array) -> arb_mat:
        inputs, size = self._get_inputs(coordinates), self.reduction.size
        rows = self.reduction.compute_jacobian(self._product, inputs, object)
        return arb_mat(size, size, list(rows.flat))

    def _enclose_results(
        self, box: Array, jacobian: arb_mat, is_conclusive: bool
    ) -> _Enclosure | None:
        """Return None if more precision is needed."""
        inputs, is_reduced = self._get_inputs(box), self.reduction.symmetry is not Symmetry.NONE
        f_drift = self._compute_rates(box)[0][self.reduction.reference] if is_reduced else arb(0)
        entries = [*inputs["f"], *inputs["P"]]
        size = max(x.abs_lower() for x in entries)
        if size == 0 and self._is_origin_an_equilibrium():
            size = arb(1)
        for x in *entries, f_drift:
            if not (
                x.rad() <= size / 2**self.bits
                if x.contains(0)
                else x.rel_accuracy_bits() >= self.bits
            ):
                return None
        if not self._check_domain(inputs, is_conclusive):
            return None
        # The rate of a free mass depends on the mass alone, so its row has one entry.
        count = jacobian.nrows() // 2 * 2
        block = arb_mat([row[:count] for row in jacobian.tolist()[:count]])
        if (clusters := enclose_eigenvalues(block, self.spectrum_bits)) is None:
            return None
        imaginary_count = count_imaginary_eigenvalues(block, clusters)
        if count < jacobian.nrows():
            if jacobian[count, count].rel_accuracy_bits() < self.spectrum_bits:
                return None
            clusters.append(Cluster(acb(jacobian[count, count]), 1))
        stability = classify_spectrum(clusters, imaginary_count)
        return _Enclosure(inputs["f"], inputs["P"], f_drift, clusters, stability)

    def _is_origin_an_equilibrium(self) -> bool:
        n = self.reduction.n
        columns = {**self.columns, **dict.fromkeys("fP", to_column(np.zeros(n), "the origin"))}
        return not self.reduction.reduce(*self.derivatives.field.compute_signs(columns, n)).any()

    def _check_domain(self, inputs: Mapping[str, Array], is_conclusive: bool) -> bool:
        """Raise if the equilibrium is outside the domain. Return False if that is undecided.

        No precision shows that it is on a closed boundary, so there it may be within its error.
        """
        formula, kind = self.formula, self.formula.declarations.P
        constraints = [*formula.constraints, *collect_constraints(formula.normal)]
        constraints += [Constraint(P, ">=", "P >= 0")] * (kind != "real")
        if kind == "simplex" and self.reduction.symmetry is Symmetry.NONE:
            constraints.append(Constraint(Total(P) - 1, "==", "Total(P) == 1"))
        is_decided = True
        for constraint in dict.fromkeys(constraints):
            evaluator = get_evaluator((constraint.expr,), formula.vectors, "the domain", True)
            (values,) = evaluator.program.run(self._balls, inputs)
            if all(map(constraint.is_satisfied_by, values)):
                continue
            if any(map(constraint.is_violated_by, values)) or (
                is_conclusive and constraint.is_strict
            ):
                raise EquilibriumError(
                    f"Newton's method converged to {_format_point(inputs['f'], inputs['P'])}, "
                    f"outside the domain, which needs {constraint.source or constraint}",
                    "start from another state, or declare a wider domain",
                    "outside_domain",
                )
            is_decided = is_conclusive
        return is_decided


def _round_enclosure(
    enclosure: _Enclosure, initial_state: State, digits: int | None
) -> Equilibrium:
    def round_ball(ball: arb) -> Result:
        value = arb(0) if ball.contains(0) else ball
        if digits is not None:
            return Digits.from_ball(value, digits)
        if not np.isfinite(nearest := float(value)):
            raise InputError(
                "the equilibrium is past the range of float64", t"pass {ArgumentHint('digits', 15)}"
            )
        return flush_subnormals(np.float64(nearest))

    f_values, P_values = (np.array([*map(round_ball, x)]) for x in (enclosure.f, enclosure.P))
    parts = [(x.real, x.imag) for x, count in enclosure.clusters for _ in range(count)]
    parts.sort(key=cmp_to_key(_compare_parts))
    make_complex: Callable[..., object] = complex if digits is None else ComplexDigits.from_parts
    eigenvalues = [make_complex(*map(round_ball, pair)) for pair in parts]
    return Equilibrium(
        f_values,
        P_values,
        initial_state.with_columns(f_values, P_values),
        round_ball(enclosure.f_drift),
        np.array(eigenvalues, complex if digits is None else object),
        enclosure.stability,
    )


def _compare_parts(a: tuple[arb, arb], b: tuple[arb, arb]) -> int:
    """Order by the real part, where enclosures that overlap are equal, and then the imaginary."""
    signs = ((x > y) - (x < y) for x, y in zip(a, b, strict=True))
    return next(filter(None, signs), 0)


def _format_point(f_values: Array, P_values: Array) -> str:
    f_text, P_text = (
        np.array2string(
            x.astype(float), precision=6, separator=", ", threshold=6, suppress_small=True
        )
        for x in (f_values, P_values)
    )
    return f"f = {f_text}, P = {P_text}"
