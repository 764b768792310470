"""The system (H, M, d) of Definition 6."""

from functools import cached_property
from typing import TypedDict, Unpack

import flint
import numpy as np
import sympy as sp
from flint import arb

from symarc.aliases import NumberLike, Result, VectorLike
from symarc.errors import InputError, format_truncated
from symarc.flow.trajectory import Trajectory
from symarc.hamiltonian import Hamiltonian, validate_hamiltonian
from symarc.io.files import PathLike
from symarc.numeric.arithmetics.balls import Balls
from symarc.numeric.evaluator import Evaluator
from symarc.settings import use_numpy_defaults_in_methods
from symarc.states.domain_checks import (
    validate_field_inputs,
    validate_inputs,
)
from symarc.states.parameter_columns import get_parameter_columns
from symarc.states.state import State, validate_state
from symarc.states.weights import WeightLike, get_weight_column
from symarc.symbolic.constants import to_ball
from symarc.symbolic.formula import Formula
from symarc.theory.arc_fields import ArcField, validate_arc_length
from symarc.theory.enclosure import Enclosure, validate_enclosure
from symarc.theory.metric import distance, find_weight_expression
from symarc.theory.one_sided import is_piecewise
from symarc.theory.refinement import evaluate_to_precision


class FlowOptions(TypedDict, total=False):
    """The keywords of `Hamiltonian.flow`."""

    digits: int | None
    certify: bool
    max_steps: int
    progress: bool | None
    checkpoint: PathLike | None


@use_numpy_defaults_in_methods
class ArcHamiltonianSystem:
    """H on its declared domain M, with the metric (16) for `weight`.

    Without a weight, w is the one in a bound f ≥ log w, or else 1. `state in system` tests for M,
    and `H.compatible()` decides whether the arcs stay in M. Each quantity is a float64, or has
    `digits` correct digits.

    >>> system = ArcHamiltonianSystem(Hamiltonian("-Expect(f)", P="positive"))
    >>> print(system.speed(State([2], [1])), system.defect(State([2], [1]), "1/2", "1/4"))
    3.0 3.0
    """

    def __init__(self, H: Hamiltonian, weight: WeightLike = None) -> None:
        self.H = validate_hamiltonian(H)
        self.weight = _get_declared_weight(H.formula) if weight is None else weight

    def __repr__(self) -> str:
        weight = "" if self.weight is None else f", weight={format_truncated(self.weight, 200)}"
        return f"ArcHamiltonianSystem({self.H!r}{weight})"

    def __contains__(self, state: State) -> bool:
        """Whether `state` lies in M."""
        self.H.formula.require_values()
        validate_state(state)
        try:
            validate_inputs(self.H.formula, state)
        except InputError:
            return False
        return True

    def distance(self, a: State, b: State, digits: int | None = None) -> Result:
        """Return d(`a`, `b`), equation (16).

        >>> system = ArcHamiltonianSystem(Hamiltonian("Expect(f)", P="positive"))
        >>> print(system.distance(State([2], [1]), State([0], [2])))
        3.0
        """
        return distance(a, b, self.weight, digits)

    def speed(self, state: State, digits: int | None = None) -> Result:
        """Return ρ(`state`) of (7), which is the norm of the symplectic variation (Lemma 3).

        >>> system = ArcHamiltonianSystem(Hamiltonian("Expect(f)", P="positive"))
        >>> print(system.speed(State([2], [1])))
        3.0
        """
        columns = validate_field_inputs(self.H.formula, state)
        field, w = self.H._field, get_weight_column(state, self.weight)
        return evaluate_to_precision(
            lambda: Enclosure(*field.enclose(columns, state.n, flint.ctx.prec)).norm(w.to_balls()),
            digits,
            "the speed",
        )

    def spread(self, a: State, b: State, t: NumberLike, digits: int | None = None) -> Result:
        """Return the least Λ with d(Φₜa, Φₜb) ≤ d(a, b)(1 + tΛ) (Assumption 1); 0 if a = b.

        >>> system = ArcHamiltonianSystem(Hamiltonian("Expect(f)", P="positive"))
        >>> print(system.spread(State([2], [1]), State([0], [1]), "1/2"))
        -1.0
        """
        time = validate_arc_length(t, "t")
        if self.distance(a, b, 1) == 0:
            return self.distance(a, b, digits)
        field = self._get_arc_field(a, b)
        return evaluate_to_precision(
            lambda: field.spread(self.enclose(a), self.enclose(b), time), digits, "Λ"
        )

    def defect(
        self, state: State, t: NumberLike, s: NumberLike, digits: int | None = None
    ) -> Result:
        """Return the least Ω with d(Φₜ₊ₛ(state), ΦₛΦₜ(state)) ≤ tsΩ (Assumption 1).

        >>> system = ArcHamiltonianSystem(Hamiltonian("Expect(f)", P="positive"))
        >>> print(system.defect(State([2], [1]), "1/2", "1/4"))
        3.0
        """
        field = self._get_arc_field(state)
        return evaluate_to_precision(lambda: field.defect(self.enclose(state), t, s), digits, "Ω")

    def residual(self, state: State, s: NumberLike, digits: int | None = None) -> Result:
        """Return d(the flow from `state` at time `s`, Φₛ(state))/s, whose limit is 0 by (11).

        >>> system = ArcHamiltonianSystem(Hamiltonian("Expect(f)", P="positive"))
        >>> print(system.residual(State([0], [1]), 1).round(3))
        0.718
        """
        length, field = validate_arc_length(s, "s"), self._get_arc_field(state)

        def compute_quotient() -> arb:
            end = self.enclose_run(self.H.flow(state, length, digits=flint.ctx.prec * 3 // 10))[-1]
            return field.distance(end, field(self.enclose(state), length)) / to_ball(length)

        return evaluate_to_precision(compute_quotient, digits, "the residual", max_guard_bits=2_048)

    def flow(
        self, state: State, t: NumberLike | VectorLike, **options: Unpack[FlowOptions]
    ) -> Trajectory:
        """Return the solution of (11) from `state` at the times `t`; see `Hamiltonian.flow`.

        >>> system = ArcHamiltonianSystem(Hamiltonian("Expect(f)", P="positive"))
        >>> print(system.flow(State([0], [1]), 1).P[-1].round(3))
        [2.718]
        """
        return self.H.flow(state, t, **options)

    # The remaining methods use ball arithmetic: call them inside `precision`.

    def enclose(self, state: State) -> Enclosure:
        """Return `state`, which must lie in M, as balls."""
        columns = validate_inputs(self.H.formula, state)
        return Enclosure(columns["f"].to_balls(), columns["P"].to_balls())

    def enclose_run(self, run: Trajectory) -> list[Enclosure]:
        """Return the states of `run`, which needs `digits`, widened by their allowed error.

        They rely on the integrator's error control, and are not proved enclosures.
        """
        if not isinstance(run, Trajectory) or run.digits is None:
            raise InputError(
                f"{format_truncated(run)} is not a run with digits; use H.flow(..., digits=20)"
            )
        points = [Enclosure.of(run.state(k)) for k in range(len(run.t))]
        relative_error = arb(0, 1) * arb(10) ** -run.digits
        f_scale = np.sum([abs(point.f) for point in points], axis=0)
        P_scale = np.sum([abs(point.P) for point in points], axis=0)
        is_signed = self.H.formula.declarations.P == "real"
        return [
            p + Enclosure(f_scale, P_scale if is_signed else abs(p.P)) * relative_error
            for p in points
        ]

    def energy(self, point: Enclosure) -> arb:
        """Return H at `point`."""
        return self._evaluate(self.H._energy, point)[0]

    def field(self, point: Enclosure) -> Enclosure:
        """Return (-∂₂H, ∂₁H) at `point`. Across a kink, the balls contain every branch."""
        return Enclosure(*self._evaluate(self.H._field, point))

    def arc_field(self, like: State) -> ArcField[Enclosure]:
        """Return the Hamiltonian arc field (Definition 5) on the points of the state `like`."""
        w = get_weight_column(like, self.weight)
        return ArcField(
            lambda point, s: point + self.field(point) * s,
            lambda a, b: (a - b).norm(w.to_balls()),
            to_ball,
        )

    def _get_arc_field(self, *states: State) -> ArcField[Enclosure]:
        """Return the arc field, or raise UndefinedError if it does not exist at one of `states`."""
        formula = self.H.formula
        if formula.field_hides_domain or formula.jump_constraints or self._has_branches:
            for state in states:
                self.H.field(state, digits=1)
        return self.arc_field(states[0])

    @cached_property
    def _has_branches(self) -> bool:
        return any(map(is_piecewise, self.H.formula.normal.atoms(sp.Function)))

    def _evaluate(self, evaluator: Evaluator, point: Enclosure) -> list[arb | np.ndarray]:
        n, program = len(validate_enclosure(point).f), evaluator.program
        columns = get_parameter_columns(self.H.formula)
        arithmetic = Balls(n, {name: columns[name].to_balls() for name in program.matrices})
        vectors = {name: columns[name].to_balls() for name in program.inputs if name in columns}
        return evaluator.run(arithmetic, {**vectors, "f": point.f, "P": point.P})


def _get_declared_weight(formula: Formula) -> WeightLike:
    weight = find_weight_expression(formula.declarations)
    if weight is None or not weight.is_Symbol:
        return None
    value = formula.declarations.parameters[weight.name].value
    source = formula.declarations.coordinate_formulas.get(weight.name)
    return source.expr if source else getattr(value, "given", value)
