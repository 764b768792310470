"""Loads a problem into a workspace of limbs, and reads the results as balls."""

import math
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple, cast

import numpy as np
from flint import arb
from gmpy2 import mpq

from symarc.flow import stops
from symarc.flow.control import Stop
from symarc.flow.problem import BallArray, BallProblem, Coordinates
from symarc.flow.system import CLOCK, System, X, get_base_name
from symarc.flow.taylor import stepper
from symarc.flow.taylor.kernel import Kernel, Margins
from symarc.flow.taylor.kinks import load_branches
from symarc.flow.taylor.limb_arithmetic import LimbWorkspace
from symarc.flow.taylor.limb_callbacks import FunctionEvaluator
from symarc.flow.taylor.limb_encoding import (
    Blocks,
    encode_balls,
    get_blocks,
    read_coefficients,
    read_numbers,
    to_radius,
    write_numbers,
)
from symarc.flow.taylor.limb_functions import Registers, get_register_length
from symarc.flow.taylor.limbs import BASE, EXPONENT, LENGTHS, LIMB_BITS
from symarc.flow.taylor.tape import Tape
from symarc.flow.taylor.workspace import Node
from symarc.numeric.compiled.memory import ConstantFloats, External, Image, Integers, Magnitudes
from symarc.precision import precision
from symarc.symbolic.constants import to_ball

_ORDER_PER_BIT = 0.4
_MIN_ORDER = 14
_MIN_ROUNDING_BITS = 4  # by which the rounding of an operation stays below the tolerance
_TARGET_ROUNDING_BITS, _MAX_SLACK_BITS = 12, 8


class LimbSettings(NamedTuple):
    tolerance_bits: int
    floor_bits: int  # errors are controlled absolutely below 2**-floor_bits
    is_certified: bool

    @property
    def ball_bits(self) -> int:
        return LIMB_BITS * (_choose_format(self.tolerance_bits).limb_count + 2)


class _Format(NamedTuple):
    order: int
    limb_count: int
    slack_bits: int  # of the last limb, which products need not get right


class LimbKernel(Kernel[LimbWorkspace]):
    """Create it and read from it inside `precision(settings.ball_bits)`."""

    def __init__(self, balls: BallProblem, system: System, settings: LimbSettings) -> None:
        problem, series_format = balls.problem, _choose_format(settings.tolerance_bits)
        order, limb_count, _ = series_format
        tape, image = _build_image(system, series_format, problem.n)
        super().__init__(problem, tape, image, FunctionEvaluator())
        self.description, self._settings = f"{settings.tolerance_bits} bits", settings
        self._limb_count, self.ball_bits = limb_count, settings.ball_bits
        operation_cost = len(tape.nodes) * (20 + order * limb_count**2 / 100)
        self.step_cost = (
            order * problem.n * (operation_cost + 10 * limb_count * problem.n * len(tape.matrices))
        )
        self.set_tolerance(-settings.tolerance_bits)
        self.fields["log2_floor"] = -settings.floor_bits
        self.fields["is_certified"], self.fields["anchor"] = settings.is_certified, problem.anchor
        self.memory.get_floats(image.root.multiplicity)[:] = 0
        self._load_constants(balls)
        for name, values in balls.start.items():
            self._load_variable(name, values)
            if system.is_shifted and get_base_name(name) == X:
                self.memory.get_floats(self.variables[name].error_mask)[problem.anchor] = -np.inf

    def set_clock(self, origin: int) -> None:
        self._load_variable(CLOCK, [arb(origin)])

    def evaluate_step(self, fraction: mpq) -> None:
        with precision(self.ball_bits):
            write_numbers(self.memory, self.tape.fraction, [to_ball(fraction)])
        self.run_task(stepper.EVALUATE)

    def read_coordinates(self) -> Coordinates[BallArray]:
        """Return the evaluated variables, with their estimated or proved errors as radii."""
        coordinates, field = {}, "radius" if self._settings.is_certified else "estimate"
        for name, variable in self.variables.items():
            if name != CLOCK:
                errors = self.memory.get_floats(getattr(variable, field)).tolist()
                balls = map(
                    arb,
                    read_numbers(self.memory, variable.end),
                    map(to_radius, errors),
                    strict=True,
                )
                coordinates[name] = np.fromiter(balls, object, len(errors))
        return coordinates

    def to_number(self, value: arb) -> arb:
        return value.mid()

    def read_values(self, node: Node) -> BallArray:
        return np.fromiter(read_numbers(self.memory, node), object)

    def write_values(self, node: Node, values: BallArray) -> None:
        write_numbers(self.memory, node, values)

    def read_series(self, node: Node, point: int) -> list[arb]:
        return read_coefficients(self.memory, node, point)

    def read_bound(self, row: Magnitudes, point: int) -> arb:
        return arb(to_radius(float(self.memory.get_floats(row)[point])))

    def read_margins(self, constraint: Node) -> Margins:
        get_floats, count = self.memory.get_floats, self._limb_count
        points = np.flatnonzero(get_floats(constraint.rise) > -np.inf)
        blocks, log2_sizes = (
            get_blocks(self.memory, constraint)[points],
            get_floats(constraint.size)[points],
        )
        limbs = blocks[:, LENGTHS + count :].reshape(len(points), count, constraint.degree + 1)
        units = np.exp2(LIMB_BITS * blocks[:, EXPONENT] - log2_sizes)
        with np.errstate(all="ignore"):
            errors = np.exp2(get_floats(constraint.error)[points] - log2_sizes)
        return Margins(points.tolist(), (limbs[:, 0] + limbs[:, 1] / BASE).T * units, errors)

    def _load_variable(self, name: str, values: Iterable[arb]) -> None:
        variable, get_floats = self.variables[name], self.memory.get_floats
        errors = write_numbers(self.memory, variable.value, values)
        get_floats(variable.pending_error)[:] = get_floats(variable.radius)[:] = errors
        get_floats(variable.error_mask)[:] = 0

    def _load_constants(self, balls: BallProblem) -> None:
        tape, memory, count = self.tape, self.memory, self._limb_count
        for (name, is_transposed), node in tape.matrices.items():
            matrix = balls.matrices[name]
            blocks = encode_balls((matrix.T if is_transposed else matrix).flat, count).blocks
            memory.attach(node, "series", blocks)
        if not tape.initial_program.outputs:
            return
        outputs = iter(balls.run_program(tape.initial_program, balls.start))
        for node, values in zip(tape.constants.values(), outputs, strict=False):
            if not all(map(arb.is_finite, values)):
                self.problem.require_defined()
                raise Stop(0, stops.ZERO_IN_PARAMETER)
            memory.get_floats(node.rounding)[:] = write_numbers(memory, node, values)
        for (index, node), values in zip(tape.signs.items(), outputs, strict=True):
            load_branches(self, index, node, values)


@cache
def _choose_format(tolerance_bits: int) -> _Format:
    order = max(round(_ORDER_PER_BIT * tolerance_bits), _MIN_ORDER)
    limb_count = tolerance_bits // LIMB_BITS + 2
    while (excess := -_get_log2_epsilon(order, limb_count) - tolerance_bits) < _MIN_ROUNDING_BITS:
        limb_count += 1
    slack_bits = min(max(int(excess) - _TARGET_ROUNDING_BITS, 0), _MAX_SLACK_BITS)
    return _Format(order, limb_count, slack_bits)


def _get_log2_epsilon(order: int, limb_count: int) -> float:
    """Each of (order + 1)**2 products of coefficients drops under 2·limb_count units."""
    return math.log2(8 * (order + 2) ** 2 * limb_count) - LIMB_BITS * (limb_count - 1)


@lru_cache(maxsize=32)
def _build_image(
    system: System, series_format: _Format, n: int
) -> tuple[Tape, Image[LimbWorkspace]]:
    order, limb_count, slack_bits = series_format

    def get_layout(width: int, degree: int, _: bool) -> tuple[int, int]:
        stride = LENGTHS + limb_count * (degree + 2)
        return stride, stride * width

    tape = Tape(system, order)
    fields = tape.allocate(n, get_layout, has_radii=True)
    tape.zero.stride = 0
    names = ("sum", "product", "factor", "argument", "iterate", "result")
    registers = {name: Integers(get_register_length(limb_count) + order) for name in names}
    tape.zero.series = Integers(get_register_length(limb_count) + order)  # it is read at any order
    for number, node in tape.numbers.items():
        with precision(LIMB_BITS * (limb_count + 2)):
            (block,), log2_errors = encode_balls([to_ball(number)], limb_count)
        node.series = cast(Integers, ConstantFloats(block.view(np.float64)))
        node.rounding = cast(Magnitudes, ConstantFloats(log2_errors))
    reciprocals, inverse_factorials = map(External, _build_tables(limb_count))
    root = LimbWorkspace(
        **fields,
        point_count=n,
        limb_count=limb_count,
        registers=Registers(
            limb_count=limb_count,
            reciprocals=reciprocals,
            inverse_factorials=inverse_factorials,
            **registers,
        ),
        slack_bits=slack_bits,
        log2_epsilon=_get_log2_epsilon(order, limb_count) + slack_bits,
        log2_argument_epsilon=_get_log2_epsilon(order, limb_count),
    )
    return tape, Image(root)


@lru_cache(maxsize=16)
def _build_tables(limb_count: int) -> tuple[Blocks, Blocks]:
    """Return 1/k beyond any order, and 1/k! beyond the length of exp's series."""
    bits = LIMB_BITS * limb_count
    with precision(bits + 2 * LIMB_BITS):
        reciprocals = (1 / arb(k) for k in range(1, bits // 2))
        inverse_factorials = (1 / arb.fac_ui(k) for k in range(1, bits // 6))
        return (
            encode_balls(reciprocals, limb_count).blocks,
            encode_balls(inverse_factorials, limb_count).blocks,
        )
