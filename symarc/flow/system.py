"""Hamilton's equations in the coordinates that keep their digits.

P is carried as y = log P when its rate has the factor P. f is carried as c + x, with x = 0 at an
anchor, when c cancels from the rates of x and y. Both are read off the algebra, never assumed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import NamedTuple

import sympy as sp

from symarc.flow.branches import BranchAlgebra, can_jump
from symarc.flow.tangents import Differentiator
from symarc.numeric.algebra import Algebra, Sum, add, from_node, from_number, scale
from symarc.numeric.lowering import Lowering
from symarc.numeric.program import Program, ProgramBuilder, prune_program
from symarc.symbolic.constraints import Constraint
from symarc.symbolic.declarations import TIME
from symarc.symbolic.formula import Formula
from symarc.symbolic.operators import Apply, Expect, P, Total, f

# No parameter can have these names.
X, Y, SHIFT, CLOCK, HAS_MASS, IS_MOVING = "f-c", "(P)", "(c)", "(log t)", "(w)", "(moving)"
ELAPSED, PARAMETER = "(t)", "(parameter)"
_TANGENT_SEPARATOR = "/"


def get_tangent_name(name: str, direction: int) -> str:
    return f"{name}{_TANGENT_SEPARATOR}{direction}"


def get_base_name(name: str) -> str:
    """Return the variable of which `name` is a tangent, or else `name`."""
    return name.partition(_TANGENT_SEPARATOR)[0]


class Extension(NamedTuple):
    """What a system computes beside the flow: an event, and derivatives along some directions.

    The event occurs where `margin` turns negative. With `parameter`, the one direction is its own.
    """

    margin: sp.Expr | None = None
    parameter: sp.Symbol | None = None
    direction_count: int = 0


NO_EXTENSION = Extension()


class BoundaryKind(Enum):
    F_BOUND = auto()
    MASS = auto()
    DOMAIN = auto()
    EQUALITY = auto()
    KINK = auto()
    JUMP = auto()
    EVENT = auto()


class Boundary(NamedTuple):
    """It is reached where `instruction` turns negative or, with `keeps_sign`, changes sign."""

    instruction: int
    kind: BoundaryKind
    is_strict: bool
    keeps_sign: bool = False
    constraint: Constraint | None = None
    tangents: tuple[int, ...] = ()  # of `instruction` along each direction, for a switch
    has_jump: bool = False  # whether the field may be discontinuous there, for a kink

    @property
    def is_switch(self) -> bool:
        """Whether it is located to every digit. At any other boundary the flow is an error."""
        return self.kind in (BoundaryKind.KINK, BoundaryKind.EVENT)


@dataclass(frozen=True, eq=False)
class System:
    """The outputs of `program` are the rates of `variables`, the energy and the `boundaries`.

    With `is_weighted`, P = HAS_MASS·exp(y), and y is constant where the input IS_MOVING is 0.
    With a CLOCK, the independent variable is log|t|, and the rates are multiplied by exp(CLOCK).
    """

    program: Program
    variables: tuple[str, ...]
    boundaries: tuple[Boundary, ...]
    is_logarithmic: bool
    is_weighted: bool
    direction_count: int

    @property
    def state_variables(self) -> tuple[str, ...]:
        """The variables that make up f and P."""
        return (X, Y, SHIFT) if self.is_shifted else (X, Y)

    @cached_property
    def has_switches(self) -> bool:
        return any(boundary.is_switch for boundary in self.boundaries)

    @property
    def is_shifted(self) -> bool:
        return SHIFT in self.variables

    @property
    def rate_indices(self) -> tuple[int, ...]:
        return self.program.outputs[: len(self.variables)]

    @cached_property
    def energy(self) -> Program:
        return self.program.select(len(self.variables))

    @cached_property
    def margins(self) -> Program:
        return prune_program(
            self.program.instructions, [boundary.instruction for boundary in self.boundaries]
        )


@lru_cache(maxsize=64)
def build_system(
    formula: Formula,
    is_weighted: bool,
    clock_direction: int = 0,
    extension: Extension = NO_EXTENSION,
    may_shift: bool = True,
) -> System:
    """Return the system in t, or in log|t| if `clock_direction` is the sign of t."""
    growth = None if formula.declarations.P == "real" else _divide_by_P(formula.d1)
    is_weighted = is_weighted and growth is not None
    if clock_direction or extension != NO_EXTENSION or not may_shift:
        is_shifted = may_shift and build_system(formula, is_weighted).is_shifted
        return _lower_system(formula, growth, is_weighted, is_shifted, clock_direction, extension)
    shifted = _lower_system(formula, growth, is_weighted, True, 0, extension)
    if SHIFT not in shifted.program.select(0, 1).inputs:
        return shifted
    return _lower_system(formula, growth, is_weighted, False, 0, extension)


@lru_cache(maxsize=64)
def is_mean_field(formula: Formula) -> bool:
    """Whether H is a function of terms Expect(g(f)), so that only the law of f under P matters.

    Then every point obeys one scalar equation, and points with equal f can be merged.
    """

    def find_other_terms(node: sp.Basic) -> Iterator[sp.Basic]:
        if isinstance(node, Total) and P in sp.Mul.make_args(node.args[0]):
            yield from find_other_terms(node.args[0] / P)
        elif isinstance(node, Total | Apply) or (node != f and node in formula.vectors):
            yield node
        else:
            for argument in node.args:
                yield from find_other_terms(argument)

    expressions = sp.Tuple(formula.normal, *(constraint.expr for constraint in formula.constraints))
    return formula.declarations.P != "real" and next(find_other_terms(expressions), None) is None


def _divide_by_P(rate: sp.Expr) -> sp.Expr | None:
    """rate/P, if each term has a power of P of at least 1 as a factor."""
    if rate == 0:
        return rate
    if rate.is_Add:
        terms = [_divide_by_P(term) for term in rate.args]
        return None if None in terms else sp.Add(*terms)
    factors = sp.Mul.make_args(rate)
    for index, factor in enumerate(factors):
        base, power = factor.as_base_exp()
        if base == P and power.is_number and power >= 1:
            return sp.Mul(*factors[:index], P ** (power - 1), *factors[index + 1 :])
        if factor.is_Add and (quotient := _divide_by_P(factor)) is not None:
            return sp.Mul(*factors[:index], quotient, *factors[index + 1 :])
    return None


def _lower_system(
    formula: Formula,
    growth: sp.Expr | None,
    is_weighted: bool,
    is_shifted: bool,
    clock_direction: int,
    extension: Extension,
) -> System:
    algebra = BranchAlgebra(for_flow=True)
    builder = algebra.builder
    x, y = (from_node(builder.input(name, True, False)) for name in (X, Y))
    known: dict[sp.Expr, Sum] = {f: x, P: y if growth is None else algebra.exp(y)}
    is_timed = formula.declarations.has_time or (
        extension.margin is not None
        and extension.margin.has(TIME)
        and TIME.name not in formula.declarations.parameters
    )
    if is_timed:
        known[TIME] = from_node(builder.input(ELAPSED, False, False))
    if extension.parameter is not None:  # as a variable, it needs only the kernel's operations
        known[extension.parameter] = from_node(builder.input(PARAMETER, False, False))
    if is_weighted:
        algebra.support = builder.input(HAS_MASS, True, True)
        known[P] = algebra.multiply(known[P], from_node(algebra.support))
    for name, array in formula.declarations.arrays.items():
        if array.given.ndim == 1 and array.signs.min() > 0:  # it can join an exponent
            known[sp.Symbol(name)] = algebra.exp(
                algebra.log(from_node(builder.input(name, True, True)))
            )
    unshifted = lowering = Lowering(algebra, formula.vectors, dict(known))
    if is_shifted:
        shift = builder.input(SHIFT, False, False)
        algebra.distributed.add(shift)
        lowering = Lowering(algebra, formula.vectors, known | {f: add(x, from_node(shift))})
    speed = (
        algebra.exp(from_node(builder.input(CLOCK, False, False)))
        if clock_direction
        else from_number(1)
    )

    def read_rate(expr: sp.Expr) -> Sum:  # term by term, so that exponentials merge
        return add(*(algebra.multiply(speed, {m: c}) for m, c in lowering.read(expr).items()))

    f_rate, y_rate = (
        scale(read_rate(formula.d2), -1),
        read_rate(formula.d1 if growth is None else growth),
    )
    if is_weighted:
        is_moving = builder.input(IS_MOVING, True, True)
        y_rate = from_node(builder.emit("mul", is_moving, algebra.emit_node(y_rate)))
    x_rate, shift_rate = _split_f_rate(algebra, f_rate) if is_shifted else (f_rate, {})
    rates = {X: algebra.emit_vector(x_rate), Y: algebra.emit_vector(y_rate)}
    if clock_direction:
        rates[CLOCK] = algebra.emit_node(from_number(clock_direction))
    if is_timed:
        rates[ELAPSED] = algebra.emit_node(speed)
    if extension.parameter is not None:
        rates[PARAMETER] = algebra.emit_node({})
    if is_shifted:
        rates[SHIFT] = algebra.emit_node(shift_rate)
    energy_lowering = unshifted if is_shifted and ignores_shift(formula) else lowering
    energy = algebra.emit_node(energy_lowering.read(formula.normal))
    boundaries = [*_lower_constraints(formula, lowering, growth is not None, extension.parameter)]
    margin = {} if extension.margin is None else lowering.read(extension.margin)
    if not algebra.is_constant(margin):
        boundaries.append(Boundary(algebra.emit_node(margin), BoundaryKind.EVENT, False))
    margins = [boundary.instruction for boundary in boundaries]
    boundaries += _find_singularities(algebra, [*rates.values()], energy, margins)
    rates, boundaries = _add_tangents(builder, rates, boundaries, extension)
    monitored = [i for boundary in boundaries for i in (boundary.instruction, *boundary.tangents)]
    program = builder.finish([*rates.values(), energy, *monitored])
    indices = dict(zip(monitored, program.outputs[len(rates) + 1 :], strict=True))
    renumbered = tuple(
        b._replace(
            instruction=indices[b.instruction], tangents=tuple(indices[i] for i in b.tangents)
        )
        for b in boundaries
    )
    is_logarithmic = growth is not None
    return System(
        program, tuple(rates), renumbered, is_logarithmic, is_weighted, extension.direction_count
    )


def _add_tangents(
    builder: ProgramBuilder, rates: dict[str, int], boundaries: list[Boundary], extension: Extension
) -> tuple[dict[str, int], list[Boundary]]:
    """Add the variational equations, and the derivatives of the switches."""
    inputs = {x: builder.input(x, x != SHIFT, False) for x in (X, Y, SHIFT) if x in rates}
    extended, differentiators = dict(rates), []
    for direction in range(extension.direction_count):
        seeds = {
            index: builder.input(get_tangent_name(name, direction), name != SHIFT, False)
            for name, index in inputs.items()
        }
        seeds[builder.input(PARAMETER, False, False)] = builder.emit("constant", data=(1,))
        differentiators.append(differentiator := Differentiator(builder, seeds))
        for name in inputs:
            extended[get_tangent_name(name, direction)] = differentiator.emit_tangent(rates[name])
    if SHIFT in extended:  # the kernel expects it last
        extended[SHIFT] = extended.pop(SHIFT)
    return extended, [
        b._replace(tangents=tuple(d.emit_tangent(b.instruction) for d in differentiators))
        if b.is_switch
        else b
        for b in boundaries
    ]


def ignores_shift(formula: Formula) -> bool:
    """Return whether a constant in f cancels from H on the simplex, so the mass stays 1."""
    growth = _divide_by_P(formula.d1)
    total = Total(formula.d1) if growth is None else Expect(growth)
    mass_rate = formula.normalise(total).xreplace({Total(P): sp.S.One})
    return formula.declarations.P == "simplex" and sp.expand(mass_rate, deep=False) == 0


def _split_f_rate(algebra: Algebra, f_rate: Sum) -> tuple[Sum, Sum]:
    """Return the rates of x and c."""
    varying = {m: c for m, c in f_rate.items() if any(algebra.split(m)[1])}
    common = {m: c for m, c in f_rate.items() if m not in varying}
    node = algebra.emit_vector(varying)
    at_anchor = from_node(algebra.builder.emit("select_anchor", node))
    return add(from_node(node), scale(at_anchor, -1)), add(common, at_anchor)


def _lower_constraints(
    formula: Formula, lowering: Lowering, is_logarithmic: bool, parameter: sp.Symbol | None
) -> Iterator[Boundary]:
    declarations, algebra = formula.declarations, lowering.algebra
    if declarations.P != "real" and not is_logarithmic:
        is_strict = declarations.P == "positive"
        yield Boundary(algebra.emit_node(lowering.read(P)), BoundaryKind.MASS, is_strict)
    for constraint in formula.constraints:
        margin = lowering.read(constraint.expr)
        if algebra.is_constant(margin) or constraint.expr.free_symbols == {parameter}:
            continue
        is_strict, kind = constraint.is_strict, classify_constraint(formula, constraint)
        for sign in (1, -1) if kind is BoundaryKind.EQUALITY else (1,):
            index = algebra.emit_node(scale(margin, sign))
            yield Boundary(index, kind, is_strict, constraint.relation == "!=", constraint)


def classify_constraint(formula: Formula, constraint: Constraint) -> BoundaryKind:
    bound = formula.declarations.lower_bound_constraint
    if bound is not None and (constraint.source == bound.source or constraint == bound):
        return BoundaryKind.F_BOUND
    return BoundaryKind.EQUALITY if constraint.relation == "==" else BoundaryKind.DOMAIN


def _find_singularities(
    algebra: Algebra, rates: list[int], energy: int, margins: list[int]
) -> list[Boundary]:
    """Return the kinks, and the points where only H is singular.

    Steps cannot cross any other singularity, since no bound on their error holds there.
    """
    instructions = algebra.builder.instructions

    def find_operands(outputs: list[int]) -> set[int]:
        needed = set(outputs)
        for index in reversed(range(len(instructions))):
            needed.update(instructions[index].args if index in needed else ())
        return {index for index in needed if not instructions[index].constant}

    in_rates, in_energy = find_operands(rates), find_operands([energy])
    bounded = {instructions[i].args[0] for i in in_rates if instructions[i].op in ("inv", "log")}
    kinds: dict[int, BoundaryKind] = {}
    for index in sorted(in_rates | in_energy | find_operands(margins)):
        op, args = instructions[index][:2]
        if index in in_energy and op == "inv" and args[0] not in bounded:
            kinds[args[0]] = BoundaryKind.JUMP
        elif op == "sign":
            kinds.setdefault(args[0], BoundaryKind.KINK)
    return [
        Boundary(
            i, kind, kind is BoundaryKind.JUMP, True, has_jump=can_jump(instructions, i, rates)
        )
        for i, kind in kinds.items()
    ]
