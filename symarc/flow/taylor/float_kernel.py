"""Loads a problem into a float64 workspace, and reads the results."""

import math
from functools import lru_cache
from typing import NamedTuple, cast

import numpy as np
from flint import arb
from gmpy2 import mpq

from symarc.flow.mean_field.panels import POSITIONS, TO_SERIES
from symarc.flow.mean_field.resolution import NODES_PER_PANEL, Panels
from symarc.flow.problem import (
    BallArray,
    BallProblem,
    Coordinates,
    FloatArray,
    Problem,
    to_program_inputs,
)
from symarc.flow.system import CLOCK, HAS_MASS, IS_MOVING, SHIFT, System, X, get_base_name
from symarc.flow.taylor import stepper
from symarc.flow.taylor.float_arithmetic import FloatWorkspace
from symarc.flow.taylor.float_state import evaluate_state, load_variable
from symarc.flow.taylor.kernel import Kernel, Margins
from symarc.flow.taylor.tape import Number, Tape
from symarc.flow.taylor.workspace import Node
from symarc.numeric.arithmetics.bounded import UNDERFLOW, UNIT_ROUNDOFF, Bounded, BoundedFloats
from symarc.numeric.arithmetics.floats import Floats as FloatArithmetic
from symarc.numeric.columns import Column
from symarc.numeric.compiled.memory import (
    ConstantFloats,
    Floats,
    Image,
    Integers,
    Magnitudes,
    bind_entry_point,
)
from symarc.numeric.compiled.vectors import LANE_COUNT
from symarc.numeric.program import Program
from symarc.precision import precision
from symarc.symbolic.constants import to_ball

MAX_VALUE = 1e305  # sums of larger values may overflow
_LOG2_FLOOR = -980.0
_LOG2_EPSILON = -52.0
_NANOSECONDS_PER_ENTRY = 0.4


class FloatSettings(NamedTuple):
    order: int
    log2_tolerance: float
    has_exact_start: bool  # differences of f are taken before rounding, which is slow


# (absolute, relative): the error of a value is at most absolute + relative·|value|.
type Rounding = tuple[float, float]


class UnrepresentableError(Exception):
    """The problem cannot be put into this float64 workspace."""


class FloatKernel(Kernel[FloatWorkspace]):
    """A kernel for up to `capacity` points. `load_points` gives it its state."""

    ball_bits = 128

    def __init__(
        self, problem: Problem, system: System, settings: FloatSettings, capacity: int
    ) -> None:
        tape, image = _build_image(system, settings.order, capacity)
        super().__init__(problem, tape, image)
        self.description, self.point_count = "float64", capacity
        self._views: dict[tuple[Node, int], FloatArray] = {}
        row_count = len(tape.nodes) + capacity * len(tape.matrices)
        self.step_cost = settings.order * capacity * row_count * _NANOSECONDS_PER_ENTRY
        self.set_tolerance(settings.log2_tolerance)
        for (name, is_transposed), node in tape.matrices.items():
            matrix = problem.columns[name].floats
            symmetric = {symbol.name for symbol in problem.formula.declarations.symmetric}
            self.memory.get_fields(node)["parameter"] = name in symmetric
            self.memory.attach(
                node, "series", np.ascontiguousarray(matrix.T if is_transposed else matrix)
            )

    def load_points(
        self, values: Coordinates[FloatArray], errors: Coordinates[Rounding], anchor: int
    ) -> None:
        """Set the state and bounds on its errors. Every point has the weight 1."""
        self.fields["point_count"] = self.point_count = len(values[X])
        self.fields["anchor"], load = anchor, bind_entry_point(load_variable)
        for index, name in enumerate(self.tape.system.variables):
            if name != CLOCK:
                is_anchored = SHIFT in values and get_base_name(name) == X
                load(self.memory, index, values[name], *errors[name], is_anchored)

    def load_constants(self) -> None:
        """Evaluate what is constant in time, and the signs of kinks, at the loaded state."""
        tape, program = self.tape, self.tape.initial_program
        if not program.outputs:
            return
        columns = [*map(self.problem.columns.get, program.inputs | program.matrices)]
        # Without the state among its inputs, it has the same outputs in every flow of this layout.
        layout = self.point_count, self.fields["anchor"]
        cache = [] if None in columns else _get_constant_cache(tape, layout, *columns)
        if not cache:
            cache[:] = self._run_initial_program()
        outputs = iter(cache)
        for node, (value, error) in zip(tape.constants.values(), outputs, strict=False):
            self._get_values(node)[:] = value
            self.memory.get_floats(node.rounding, self.point_count)[:] = error
        for node, (value, error) in zip(tape.signs.values(), outputs, strict=True):
            if not np.all(abs(value) > error):
                raise UnrepresentableError
            self._get_values(node)[:] = np.sign(value)

    def run_bounded(
        self,
        program: Program,
        coordinates: Coordinates[FloatArray],
        errors: Coordinates[FloatArray],
    ) -> list[Bounded]:
        """Return the outputs of `program`, with bounds on what `errors` and rounding add."""
        arithmetic, columns = BoundedFloats(self.point_count), self.problem.columns
        arithmetic.floats = self._make_arithmetic()
        values, bounds = self._get_inputs(coordinates), to_program_inputs(errors)
        inputs = {
            name: columns[name].bounded
            if name in columns
            else Bounded(values[name], bounds.get(name, 0.0))
            for name in program.inputs
        }
        return program.run(arithmetic, inputs)

    def set_clock(self, origin: int) -> None:
        self._get_values(self.variables[CLOCK].value)[0] = origin  # its steps add exactly

    def evaluate_step(self, fraction: mpq) -> None:
        self._get_values(self.tape.fraction)[0] = float(fraction)
        self.run_task(stepper.EVALUATE)

    def evaluate_state(
        self, fraction: mpq, fraction_error: float = 0.0
    ) -> tuple[FloatArray, FloatArray, float]:
        """Evaluate the step. Return f and then P, their errors, and the largest relative error."""
        if fraction_error:
            self.evaluate_step(fraction)
            self.run_task(stepper.DIFFERENTIATE)
        values, errors = np.empty(2 * self.point_count), np.empty(2 * self.point_count)
        evaluate = bind_entry_point(evaluate_state)
        error = evaluate(self.memory, float(fraction), fraction_error, values, errors)
        return values, errors, error

    def get_coordinates(self, field: str = "end") -> Coordinates[FloatArray]:
        """Return views of the node `field` of each variable."""
        return {
            name: self._get_values(getattr(variable, field))
            for name, variable in self.variables.items()
            if name != CLOCK
        }

    def get_errors(self, field: str = "estimate") -> Coordinates[FloatArray]:
        return {
            name: self.memory.get_floats(getattr(variable, field), self.point_count)
            for name, variable in self.variables.items()
            if name != CLOCK
        }

    def compute_energy(self, coordinates: Coordinates[FloatArray]) -> np.float64:
        """Return H at coordinates that have an entry for each point of the problem."""
        arithmetic = self._make_arithmetic()
        arithmetic.n = self.problem.n
        return self.tape.system.energy.run(arithmetic, self._get_inputs(coordinates))[0]

    def to_number(self, value: arb) -> float:
        return float(value)

    def read_values(self, node: Node) -> FloatArray:
        return self._get_values(node).copy()

    def write_values(self, node: Node, values: FloatArray) -> None:
        self._get_values(node)[:] = values

    def read_series(self, node: Node, point: int) -> list[arb]:
        return [*map(arb, self._get_series(node)[:, point].tolist())]

    def read_bound(self, row: Magnitudes, point: int) -> arb:
        return arb(self.memory.get_floats(row)[point])

    def read_margins(self, constraint: Node) -> Margins:
        count, get_floats = (
            self.point_count if constraint.is_pointwise else 1,
            self.memory.get_floats,
        )
        points = np.flatnonzero(get_floats(constraint.rise)[:count])
        sizes = get_floats(constraint.size)[points]
        series = self._get_series(constraint)
        return Margins(
            points.tolist(), series[:, points] / sizes, get_floats(constraint.error)[points] / sizes
        )

    def is_overflowing(self) -> bool:
        rows = [self._get_values(variable.value) for variable in self.tape.variables]
        sizes = abs(np.concatenate(rows))
        return sizes.item(sizes.argmax()) > MAX_VALUE

    def _run_initial_program(self) -> list[Bounded]:
        program = self.tape.initial_program
        start, errors = self.get_coordinates("value"), self.get_errors("pending_error")
        results = self.run_bounded(program, start, errors)
        if all(np.isfinite(error).all() for _, error in results):
            return results
        with precision(128):  # as for a root of 0
            balls = BallProblem(self.problem)
            return [*map(_round_balls, balls.run_program(program, balls.start))]

    def _get_values(self, node: Node) -> FloatArray:
        key = node, self.point_count if node.is_pointwise else 1
        if (view := self._views.get(key)) is None:
            view = self._views[key] = self.memory.get_floats(node.series, key[1])
        return view

    def _get_series(self, node: Node) -> FloatArray:
        series = self.memory.get_floats(node.series).reshape(node.degree + 1, -1)
        return series[:, : self.point_count if node.is_pointwise else 1]

    def _make_arithmetic(self) -> FloatArithmetic:
        columns, program = self.problem.columns, self.tape.system.program
        arithmetic = FloatArithmetic(
            self.point_count, {x: columns[x].floats for x in program.matrices}
        )
        arithmetic.anchor = self.fields["anchor"]
        return arithmetic

    def _get_inputs(self, coordinates: Coordinates[FloatArray]) -> dict[str, FloatArray]:
        problem, system = self.problem, self.tape.system
        inputs = {
            x: problem.columns[x].floats for x in system.program.inputs & problem.columns.keys()
        }
        if system.is_weighted:
            inputs |= dict.fromkeys([HAS_MASS, IS_MOVING], problem.has_mass.astype(float))
        return inputs | to_program_inputs(coordinates)


def round_initial_f(
    problem: Problem, anchor: int, is_exact: bool
) -> tuple[Coordinates[FloatArray], Coordinates[Rounding]]:
    """Return x and any shift at time 0, and their errors."""
    f = problem.columns["f"]
    rounding = (f.underflow, f.rounding)
    if not problem.system.is_shifted:
        return {X: f.floats}, {X: rounding}
    shift = f.floats[anchor : anchor + 1]
    size = abs(shift.item())
    if is_exact:
        with precision(256):
            balls = f.to_balls()
            x = (balls - balls[anchor : anchor + 1]).astype(float)
        x_rounding = (2.0**-200 * size + UNDERFLOW, 2 * UNIT_ROUNDOFF)
    else:
        x = f.floats - shift
        x_rounding = (2 * (f.rounding * size + f.underflow), f.rounding + UNIT_ROUNDOFF)
    return {X: x, SHIFT: shift}, {X: x_rounding, SHIFT: rounding}


@lru_cache(maxsize=32)
def _build_image(system: System, order: int, capacity: int) -> tuple[Tape, Image[FloatWorkspace]]:
    def get_layout(width: int, degree: int, is_stored: bool) -> tuple[int, int]:
        stride = LANE_COUNT if width <= LANE_COUNT else (width + 7) // 16 * 16 + 8  # no whole pages
        return stride, stride * (degree + 1 if is_stored else 2)

    tape = Tape(system, order)
    panels = Panels(
        positions=ConstantFloats(POSITIONS),
        tail_weights=ConstantFloats(TO_SERIES[:, -2:].T.ravel()),
        deviations=Floats(NODES_PER_PANEL),
        excess=Floats(capacity // NODES_PER_PANEL),
    )
    root = FloatWorkspace(
        **tape.allocate(capacity, get_layout, has_radii=False),
        weights=Floats(capacity),
        panels=panels,
        log2_floor=_LOG2_FLOOR,
        log2_epsilon=_LOG2_EPSILON,
        log2_argument_epsilon=-math.inf,
    )
    for value, node in tape.numbers.items():
        nearest, error = round_number(value)
        node.series = cast(Integers, ConstantFloats([nearest]))
        node.rounding = cast(Magnitudes, ConstantFloats([error]))
    return tape, Image(root)


@lru_cache(maxsize=8)
def _get_constant_cache(tape: Tape, layout: tuple[int, int], *parameters: Column) -> list[Bounded]:
    """Return the outputs of `tape.initial_program`, which the first caller stores in the list."""
    return []


@lru_cache(maxsize=1024)
def round_number(value: Number) -> tuple[float, float]:
    with precision(128):
        nearest = float(exact := to_ball(value))
        return nearest, 0.0 if exact == nearest else UNIT_ROUNDOFF * abs(nearest) + UNDERFLOW


def _round_balls(balls: BallArray) -> Bounded:
    values = balls.astype(float)
    return Bounded(values, 2 * np.array([float(gap.abs_upper()) for gap in balls - values]))
