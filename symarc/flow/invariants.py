"""Exact proofs that a sensitivity, the energy or an entry of the state is 0 along a flow.

The variables are partitioned into classes. Each is its initial value plus a rational multiple of
one unknown function of time, which its class shares. Classes are split until the rates obey the
same relations. The flow is unique, so it then stays in that subspace.
"""

from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import sympy as sp
from gmpy2 import mpq

from symarc.flow.polynomials import (
    ONE,
    ZERO,
    Polynomial,
    PolynomialRing,
    combine,
    split_coefficient,
    subtract_multiples,
)
from symarc.flow.problem import Problem
from symarc.flow.system import (
    CLOCK,
    ELAPSED,
    HAS_MASS,
    IS_MOVING,
    PARAMETER,
    SHIFT,
    BoundaryKind,
    System,
    X,
    Y,
    get_tangent_name,
    ignores_shift,
)
from symarc.flow.tangents import Differentiator
from symarc.numeric.arithmetics.protocol import Coefficient
from symarc.numeric.columns import Column, NormalisedColumn
from symarc.numeric.program import Program, ProgramBuilder
from symarc.symbolic.definition import FunctionDefinition
from symarc.symbolic.formula import Formula

type Vector = list[Polynomial]  # a scalar has one entry
type Signs = frozendict[int, tuple[int, ...]]
type Entry = tuple[str, int]  # a variable and a point

ENERGY, EVENT_TIME = "(energy)", "(event time)"
_MAX_OPERATION_COUNT = 20_000_000  # for one direction; more precision would take far longer


class PathSummary(NamedTuple):
    """What a proof may use of the path up to the evaluated time.

    Signs are listed by instruction and point. In `kept_signs`, one that has changed is 0.
    """

    system: System
    signs: Signs
    kept_signs: Signs
    is_at_event: bool


class _Arithmetic:
    """Runs a program on polynomials. `relation` is known to be 0, and shortens the totals."""

    def __init__(
        self, ring: PolynomialRing, n: int, matrices: Mapping[str, np.ndarray], signs: Signs
    ) -> None:
        self._ring, self._n, self._matrices, self._signs = ring, n, matrices, signs
        self.relation = ZERO
        self.mul, self.exp, self.log = (
            partial(_map_points, function) for function in (ring.multiply, ring.exp, ring.log)
        )
        self.inv = partial(_map_points, partial(ring.raise_to_power, exponent=-1))
        self.pow = partial(_map_points, partial(ring.make_atom, "pow"))

    def constant(self, value: Coefficient | sp.Expr) -> Vector:
        return [self._ring.read_constant(sp.sympify(value))]

    def linear(self, weights: tuple[Coefficient, ...], offset: Coefficient, *xs: Vector) -> Vector:
        factors = [*map(mpq, map(Fraction, (offset, *weights)))]
        return _map_points(lambda *x: combine(zip(factors, (ONE, *x), strict=True)), *xs)

    def xlog(self, power: int, a: Vector, b: Vector) -> Vector:
        raise_to_power = partial(self._ring.raise_to_power, exponent=power)
        return self.mul(a, _map_points(raise_to_power, self.log(b)))

    def call(self, function: FunctionDefinition, parameters: tuple[int, ...], x: Vector) -> Vector:
        return _map_points(partial(self._ring.call, function.op, parameters), x)

    def branch(self, kink: int, order: int, x: Vector) -> Vector:
        """Return the derivative of that `order` of the sign of `x`."""
        return [
            combine([(0 if order else sign, ONE)]) if sign else self._ring.call("sign", (order,), y)
            for sign, y in zip(self._signs[kink], x, strict=True)
        ]

    def broadcast_scalar(self, x: Vector) -> Vector:
        return x * self._n

    def total(self, x: Vector) -> Vector:
        return [subtract_multiples(combine((1, term) for term in x), self.relation)]

    def apply(self, name: str, transposed: bool, x: Vector) -> Vector:
        matrix = self._matrices[name].T if transposed else self._matrices[name]
        return [self.total(self.mul([*row], x))[0] for row in matrix]

    def select_anchor(self, x: Vector) -> Vector:
        """The rates of X and SHIFT are only added, and this term cancels from their sum."""
        return [ZERO]

    def reduce_max(self, *operands: Vector) -> Vector:
        return [ZERO]

    def maximum(self, a: Vector, b: Vector) -> Vector:
        return [ZERO] * max(len(a), len(b))


def _map_points[T](function: Callable[..., T], *operands: Vector) -> list[T]:
    width = max(map(len, operands))
    return [*map(function, *(x * (width // len(x)) for x in operands), strict=True)]


class _Equations(NamedTuple):
    """A system in which X is f itself, with one direction.

    Each of `quantities` yields a value that is 0 where the named one is, and then its rate.
    """

    variables: tuple[str, ...]
    rates: Program
    quantities: dict[tuple[str, bool], Program]  # by name, and whether it is taken at the event
    margin: Program | None


def _build_equations(system: System) -> _Equations:
    builder = ProgramBuilder(
        step._replace(op="branch", data=(*step.args, 0))
        if step.op == "sign" and not step.constant
        else step
        for step in system.program.instructions
    )
    rates = dict(zip(system.variables, system.rate_indices, strict=True))
    if system.is_shifted:
        rates[X] = builder.emit("linear", rates[X], rates[SHIFT], data=((1, 1), 0))
    rates = {x: rates[x] for x in (X, Y, CLOCK, ELAPSED, PARAMETER) if x in rates}
    tangents = {x: get_tangent_name(x, 0) for x in (X, Y) if system.direction_count}
    inputs = {x: builder.input(x, x in (X, Y), False) for x in rates}
    inputs |= {name: builder.input(name, True, False) for name in tangents.values()}
    seeds = {inputs[x]: inputs[name] for x, name in tangents.items()}
    seeds[builder.input(PARAMETER, False, False)] = builder.emit("constant", data=(1,))
    along_direction = Differentiator(builder, seeds)
    rates |= {name: along_direction.emit_tangent(rates[x]) for x, name in tangents.items()}
    along_flow = Differentiator(builder, {inputs[x]: rates[x] for x in rates})

    quantities = {(x, False): index for x, index in inputs.items()}
    quantities[ENERGY, False] = system.program.outputs[len(system.variables)]
    margin = next((b.instruction for b in system.boundaries if b.kind is BoundaryKind.EVENT), None)
    if margin is not None and tangents:
        change, slope = (d.emit_tangent(margin) for d in (along_direction, along_flow))
        quantities[EVENT_TIME, True] = change
        for x, name in tangents.items():  # the derivative at the event, times the slope
            terms = builder.emit("mul", inputs[name], slope), builder.emit("mul", rates[x], change)
            quantities[name, True] = builder.emit("linear", *terms, data=((1, -1), 0))
    return _Equations(
        tuple(rates),
        builder.finish(rates.values()),
        {key: builder.finish([i, along_flow.emit_tangent(i)]) for key, i in quantities.items()},
        None if margin is None else builder.finish([margin]),
    )


def keeps_unit_mass(formula: Formula, masses: Column) -> bool:
    """Return whether Total(P) is exactly 1 at the start, and provably stays 1."""
    return ignores_shift(formula) and (
        isinstance(masses, NormalisedColumn) or sp.Add(*masses.to_exact()) == 1
    )


class _Partition(NamedTuple):
    """`classes` gives each entry that moves the index of its unknown, and its multiple of that."""

    classes: dict[Entry, tuple[int, mpq]]
    unknowns: Vector

    def eliminate_unknown(self, margin: Polynomial) -> _Partition:
        """Describe the states where `margin` is 0, so that a multiple of it may be added."""
        unknowns = [*self.unknowns]
        for index, unknown in enumerate(unknowns):
            if coefficient := margin.get(*unknown):
                unknowns[index] = combine([(1, unknown), (-1 / coefficient, margin)])
                break
        return self._replace(unknowns=unknowns)


class InvariantSubspace:
    """The relations among the state and its tangent along `direction` that hold at every time."""

    def __init__(self, problem: Problem, direction: int, path: PathSummary) -> None:
        self._problem, self._direction, self._n = problem, direction, len(problem.columns["f"])
        self._equations, self._ring = _build_equations(path.system), PolynomialRing()
        self._path = path
        self._keeps_mass = keeps_unit_mass(problem.formula, problem.columns["P"])
        self._zero_masks: dict[str, list[bool]] = {}

    def is_zero(self, name: str, point: int) -> bool:
        """Return whether a variable, ENERGY or EVENT_TIME is proved to be 0."""
        if self._partition is None:
            return False
        if name not in self._zero_masks:
            self._zero_masks[name] = self._find_zeros(self._partition, name)
        return self._zero_masks[name][point]

    def find_initial_zeros(self, program: Program) -> list[bool]:
        """Return where the one output of `program` is proved to be 0 at the start."""
        (values,) = self._run(program, _Partition({}, []))
        return [not x for x in values]

    def _find_zeros(self, partition: _Partition, name: str) -> list[bool]:
        """A quantity is 0 if it vanishes on the subspace, or if it starts at 0 and is conserved."""
        quantities, margin_program = self._equations.quantities, self._equations.margin
        is_at_event = self._path.is_at_event
        program = quantities.get((name, is_at_event)) or quantities[name, False]
        initial, _ = self._run(program, _Partition({}, []))
        _, rates = self._run(program, partition)
        candidates = [_map_points(lambda x, rate: x or rate, initial, rates)]
        candidates.append(self._run(program, partition, self._path.signs)[0])
        if is_at_event and margin_program is not None:
            ((margin,),) = self._run(margin_program, partition, self._path.signs)
            on_surface = partition.eliminate_unknown(margin)
            candidates.append(self._run(program, on_surface, self._path.signs)[0])
        return [not all(row) for row in zip(*candidates, strict=True)]

    @cached_property
    def _partition(self) -> _Partition | None:
        """The coarsest partition that the flow keeps; or None, past the limit on operations."""
        variables, program = self._equations.variables, self._equations.rates
        cost = self._n * (len(program.instructions) + self._n * len(program.matrices))
        partition = _Partition({}, [])
        for _ in range(_MAX_OPERATION_COUNT // cost):
            keys: dict[tuple[int, Polynomial, mpq], int] = {}
            classes = {}
            for name, rates in zip(variables, self._run(program, partition), strict=True):
                for point, rate in enumerate(rates):
                    if rate or (name, point) in partition.classes:
                        coefficient, unit = split_coefficient(rate)
                        index, multiple = partition.classes.get((name, point), (-1, coefficient))
                        key = index, unit, coefficient / multiple * bool(rate)
                        classes[name, point] = keys.setdefault(key, len(keys)), multiple
            if len(keys) == len(partition.unknowns):
                return partition
            unknowns = [self._ring.make_atom("unknown", index) for index in range(len(keys))]
            partition = _Partition(classes, unknowns)
        return None

    def _run(
        self, program: Program, partition: _Partition, signs: Signs | None = None
    ) -> list[Vector]:
        """Without `signs`, the outputs hold at every time so far."""
        inputs = {name: [*values] for name, values in self._start.items()}
        for (name, point), (index, multiple) in partition.classes.items():
            change = multiple, partition.unknowns[index]
            inputs[name][point] = combine([(1, inputs[name][point]), change])
        arithmetic = _Arithmetic(
            self._ring, self._n, self._matrices, signs or self._path.kept_signs
        )
        if self._keeps_mass:
            system = self._problem.system
            masses = arithmetic.exp(inputs[Y]) if system.is_logarithmic else inputs[Y]
            masses = arithmetic.mul(masses, inputs[HAS_MASS]) if system.is_weighted else masses
            arithmetic.relation = combine([(-1, ONE), *((1, mass) for mass in masses)])
        return program.run(arithmetic, inputs)

    @cached_property
    def _start(self) -> dict[str, Vector]:
        problem, ring, n = self._problem, self._ring, self._n
        names = {"f", "P"} | (self._path.system.program.inputs & problem.columns.keys())
        start = {name: [*self._read_column(name)] for name in names}
        start |= {name: [ring.read_constant(x)] for name, x in problem.initial_scalars.items()}
        start |= {X: start["f"], Y: start["P"], SHIFT: [ZERO], CLOCK: [ring.make_atom(CLOCK)]}
        start[HAS_MASS] = start[IS_MOVING] = [ONE if mass else ZERO for mass in start["P"]]
        if problem.system.is_logarithmic:
            start[Y] = [ring.log(mass or ONE) for mass in start["P"]]
        for name, symbol in (X, "f"), (Y, "P"):
            start[get_tangent_name(name, 0)] = [
                ONE if (symbol, point) == (problem.wrt, self._direction) else ZERO
                for point in range(n)
            ]
        return start

    @cached_property
    def _matrices(self) -> dict[str, np.ndarray]:
        return {name: self._read_column(name) for name in self._problem.system.program.matrices}

    def _read_column(self, name: str) -> np.ndarray:
        return np.frompyfunc(self._ring.read_constant, 1, 1)(self._problem.columns[name].to_exact())
