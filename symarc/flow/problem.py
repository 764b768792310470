"""An initial value problem: a state in a System's coordinates, and those coordinates as a state."""

from collections.abc import Mapping
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp
from flint import arb
from numpy.typing import NDArray

from symarc.errors import InputError
from symarc.flow.query import release_parameter
from symarc.flow.system import (
    ELAPSED,
    HAS_MASS,
    IS_MOVING,
    PARAMETER,
    SHIFT,
    Extension,
    System,
    X,
    Y,
    build_system,
    get_base_name,
    get_tangent_name,
    is_mean_field,
)
from symarc.numeric.arithmetics.balls import Balls
from symarc.numeric.columns import Column
from symarc.numeric.evaluator import Evaluator
from symarc.numeric.program import Program
from symarc.symbolic.constants import to_ball
from symarc.symbolic.constraints import Constraint
from symarc.symbolic.declarations import TIME
from symarc.symbolic.formula import Formula
from symarc.symbolic.grammar import substitute

type FloatArray = NDArray[np.float64]
type BallArray = NDArray[np.object_]
type Indices = slice | NDArray[np.intp]
# The entries of each variable by its name. A scalar has one entry.
type Coordinates[A] = dict[str, A]


class Problem:
    """`columns` are validated. With `merge`, equal points of a mean-field H become one of `n`.

    `until` and `wrt` are results of `read_until` and `read_wrt`. Without `may_shift`, f is its
    own coordinate.
    """

    def __init__(
        self,
        formula: Formula,
        columns: Mapping[str, Column],
        merge: bool,
        until: Constraint | None = None,
        wrt: str | None = None,
        may_shift: bool = True,
    ) -> None:
        self._may_shift = may_shift
        self.formula, self.columns, self.until, self.wrt = formula, columns, until, wrt
        self.representatives: Indices = slice(None)  # a point of the state for each of the `n`
        self.groups: Indices = slice(None)  # the index below `n` of each point of the state
        is_plain = not (until or wrt or formula.declarations.has_time)
        self.is_mean_field = is_plain and is_mean_field(formula)
        self.n = len(columns["f"])
        if merge and self.is_mean_field:
            ties = columns["f"].find_duplicates()
            if (ties != np.arange(self.n)).any():
                self.representatives, self.groups = np.unique(ties, return_inverse=True)
                self.n = len(self.representatives)
        self.system = self.build_system(0)
        if wrt == "P" and self.system.is_weighted:
            raise InputError(
                f"wrt='P' needs positive masses, and P[{self.has_mass.argmin()}] is 0",
                "give that point a mass, or remove it",
            )

    def build_system(self, clock_direction: int) -> System:
        formula, parameter, margin = self.formula, None, None
        if self.wrt not in (None, "f", "P"):
            formula, parameter = release_parameter(formula, self.wrt), sp.Symbol(self.wrt)
        if self.until is not None:
            margin = _build_margin(formula, self.until.expr, self.initial_until_sign > 0)
        direction_count = self.n if self.wrt in ("f", "P") else int(parameter is not None)
        is_weighted = self.columns["P"].min_sign <= 0 and not self.has_mass.all()
        extension = Extension(margin, parameter, direction_count)
        return build_system(formula, is_weighted, clock_direction, extension, self._may_shift)

    @cached_property
    def initial_until_sign(self) -> int:
        """The exact sign of `until.expr` at t = 0."""
        assert self.until is not None
        evaluator = _build_until_evaluator(self.formula.initial, self.until.expr)
        if missing := sorted(evaluator.program.inputs - self.columns.keys()):
            raise InputError(f"until uses {missing[0]}, which has no value", "give it one")
        return int(evaluator.compute_signs(self.columns, len(self.columns["f"]))[0])

    @property
    def initial_scalars(self) -> dict[str, sp.Expr]:
        """The time and the parameter, where they are variables."""
        values = {ELAPSED: sp.S.Zero} if ELAPSED in self.system.variables else {}
        if PARAMETER in self.system.variables:
            values[PARAMETER] = self.formula.declarations.scalar_values[sp.Symbol(self.wrt)]
        return values

    @property
    def initial_tangents(self) -> Coordinates[FloatArray]:
        """Direction j moves entry j of f, or of the variable Y, by 1."""
        tangents: Coordinates[FloatArray] = {}
        for j in range(self.system.direction_count):
            unit = (np.arange(self.n) == j).astype(float)
            values = {X: unit * (self.wrt == "f"), Y: unit * (self.wrt == "P")}
            if self.system.is_shifted:
                shift = values[X][[self.anchor]]
                values |= {X: values[X] - shift, SHIFT: shift}
            tangents |= {get_tangent_name(name, j): entries for name, entries in values.items()}
        return tangents

    def compute_sensitivities[A: (FloatArray, BallArray)](
        self, coordinates: Coordinates[A], P: A, initial_P: A
    ) -> list[A]:
        """Return the derivatives of f and then P along each direction."""
        rows, system = [], self.system
        for j in range(system.direction_count):
            tangent = {x: coordinates[get_tangent_name(x, j)] for x in system.state_variables}
            P_row = P * tangent[Y] if system.is_logarithmic else tangent[Y]
            row = np.concatenate([compute_f(tangent), P_row])
            rows.append(row / initial_P[j] if self.wrt == "P" and system.is_logarithmic else row)
        return rows

    @cached_property
    def has_mass(self) -> NDArray[np.bool_]:
        return self.sum_groups(self.columns["P"].signs != 0)

    @cached_property
    def anchor(self) -> int:
        """The point with the least f among those with mass, if f is shifted; else 0."""
        if not self.system.is_shifted:
            return 0
        f = self.columns["f"].floats[self.representatives]
        return int((np.where(self.has_mass, f, np.inf) if self.system.is_weighted else f).argmin())

    @property
    def energy_evaluator(self) -> Evaluator:
        return _build_evaluators(self.formula.initial)[0]

    def require_defined(self) -> None:
        """Raise an error that names the cause if H or its field has no value at the start."""
        evaluator = _build_evaluators(self.formula.initial)[1]
        evaluator.require_defined(self.columns, len(self.columns["f"]))

    def get_state_index(self, index: int) -> int:
        return (
            index if isinstance(self.representatives, slice) else int(self.representatives[index])
        )

    def sum_groups[T: np.generic](self, values: NDArray[T]) -> NDArray[T]:
        if isinstance(self.groups, slice):
            return values
        sums = np.zeros(self.n, dtype=values.dtype)
        np.add.at(sums, self.groups, values)
        return sums


@lru_cache(maxsize=32)
def _build_margin(formula: Formula, expr: sp.Expr, is_positive: bool) -> sp.Expr:
    expr = substitute(expr, formula.declarations.scalar_values)
    return formula.normalise(expr if is_positive else -expr)


@lru_cache(maxsize=32)
def _build_until_evaluator(initial_formula: Formula, expr: sp.Expr) -> Evaluator:
    declarations = initial_formula.declarations
    time = {} if TIME.name in declarations.parameters else {TIME: sp.S.Zero}
    initial = initial_formula.normalise(substitute(expr, declarations.scalar_values | time))
    return Evaluator([initial], declarations.vectors, "until")


@lru_cache(maxsize=32)
def _build_evaluators(formula: Formula) -> tuple[Evaluator, Evaluator]:
    with_field = [formula.normal, formula.d1, formula.d2]
    return (
        Evaluator([formula.normal], formula.vectors, "H"),
        Evaluator(with_field, formula.vectors, "H or its field"),
    )


def to_program_inputs[A: (FloatArray, BallArray)](coordinates: Coordinates[A]) -> dict[str, A]:
    """Return `coordinates` as the inputs of a program, in which a scalar is no array."""
    return {name: v if get_base_name(name) in (X, Y) else v[0] for name, v in coordinates.items()}


def compute_f[A: (FloatArray, BallArray)](coordinates: Coordinates[A]) -> A:
    return coordinates[X] + coordinates[SHIFT] if SHIFT in coordinates else coordinates[X]


class BallProblem:
    """A Problem's numbers as balls. Create it and call it inside `precision`."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        system, columns = problem.system, problem.columns
        names = system.program.inputs & columns.keys()
        self._constants = {name: columns[name].to_balls() for name in names}
        if system.is_weighted:
            flags = np.array([arb(int(flag)) for flag in problem.has_mass])
            self._constants |= {HAS_MASS: flags, IS_MOVING: flags}
        self.matrices = {name: columns[name].to_balls() for name in system.program.matrices}
        self._arithmetic = Balls(problem.n, self.matrices)
        self._arithmetic.anchor = problem.anchor
        self._run_energy = system.energy.bind(self._arithmetic)

        f, P = columns["f"].to_balls()[problem.representatives], columns["P"].to_balls()
        y = problem.sum_groups(P)
        self._shares: BallArray | None = None  # of each point in the mass of its group
        if system.is_logarithmic:
            masses = np.where(problem.has_mass, y, arb(1)) if system.is_weighted else y
            if system.is_weighted or not isinstance(problem.groups, slice):
                self._shares = P / masses[problem.groups]
            y = np.log(masses)
        self.start: Coordinates[BallArray] = {X: f, Y: y}
        if system.is_shifted:
            shift = f[problem.anchor : problem.anchor + 1]
            self.start |= {X: f - shift, SHIFT: shift}
            self.start[X][problem.anchor] = arb(0)
        self._initial_P = P
        self.start |= {name: np.array([to_ball(x)]) for name, x in problem.initial_scalars.items()}
        for name, values in problem.initial_tangents.items():
            self.start[name] = np.array([*map(arb, values.tolist())])

    def run_program(self, program: Program, coordinates: Coordinates[BallArray]) -> list[BallArray]:
        outputs = program.run(self._arithmetic, self._constants | to_program_inputs(coordinates))
        return [np.array(output, dtype=object, ndmin=1) for output in outputs]

    def compute_state(self, coordinates: Coordinates[BallArray]) -> BallArray:
        """Return f and then P at the points of the original state, and then their sensitivities."""
        problem, y = self.problem, coordinates[Y]
        P = (np.exp(y) if problem.system.is_logarithmic else y)[problem.groups]
        P = P if self._shares is None else P * self._shares
        sensitivities = problem.compute_sensitivities(coordinates, P, self._initial_P)
        return np.concatenate([compute_f(coordinates)[problem.groups], P, *sensitivities])

    def compute_energy(self, coordinates: Coordinates[BallArray]) -> arb:
        return self._run_energy(self._constants | to_program_inputs(coordinates))[0]

    @cached_property
    def initial_energy(self) -> arb:
        return self.compute_energy(self.start)
