"""A program as steps and passes of the kernel for values. This computes nothing."""

from collections.abc import Iterator
from fractions import Fraction
from functools import reduce

import sympy as sp

from symarc.numeric.arithmetics.bounded import ComposedOperations
from symarc.numeric.arithmetics.protocol import Coefficient
from symarc.numeric.compiled import value_kernel as codes
from symarc.numeric.compiled.double_double import split_ball
from symarc.numeric.compiled.memory import ConstantFloats, Field, Floats
from symarc.numeric.compiled.value_kernel import Pass, Step
from symarc.numeric.compiled.value_tables import get_table
from symarc.numeric.program import Program
from symarc.precision import precision
from symarc.symbolic.constants import to_ball
from symarc.symbolic.definition import FunctionDefinition

type Term = tuple[Step, Step]  # a scalar weight and an operand

_CHUNK_LENGTH = 256  # the rows of several steps stay in the first-level cache
_MATRIX_CHUNK_LENGTH = 32  # one inaccurate entry costs so many rows of each product
_REDUCTIONS = (codes.APPLY, codes.DOT, codes.TOTAL, codes.REDUCE_MAX)
_SHARED_OPERATIONS = (codes.SQRT, codes.EXP, codes.LOG, codes.RAMPS, codes.JUMP, codes.MASK)
_PIECEWISE = frozendict(  # the operation, and its weights below and above 0
    abs=(codes.RAMPS, -1, 1),
    ramp=(codes.RAMPS, 0, 1),
    sign=(codes.JUMP, -1, 1),
    heaviside=(codes.JUMP, 0, 1),
    diracdelta=(codes.JUMP, 0, 0),
)


class StepBuilder(ComposedOperations[Step]):
    """An arithmetic that records each operation as a step."""

    def __init__(self, program: Program) -> None:
        self.steps: list[Step] = []
        self.sources: list[tuple[str, Step]] = []  # the steps that read each column
        self.global_steps: list[Step] = []  # the scalars that some of the points cannot reproduce
        self._operands: list[tuple[Step, ...]] = []
        self._is_pointwise: list[bool] = []
        self._levels: list[int] = []  # the number of passes over the points that precede a step
        self._constants: dict[Coefficient | sp.Expr, Step] = {}
        self._shared: dict[tuple[int | None, ...], Step] = {}  # by operation and operands
        inputs = {
            name: self._add(codes.INPUT, is_pointwise=True) for name in sorted(program.inputs)
        }
        self.sources += inputs.items()
        self.outputs = [
            self._add(codes.OUTPUT, step, is_pointwise=program.instructions[index].pointwise)
            for index, step in zip(program.outputs, program.run(self, inputs), strict=True)
        ]

    def build_schedule_fields(self) -> dict[str, Field]:
        passes = [current for current in self._list_passes() if current.step_count]
        self._allocate_rows({step.index for current in passes for step in current.steps})
        has_matrix = any(step.operation == codes.APPLY for step in self.steps)
        length = _MATRIX_CHUNK_LENGTH if has_matrix else _CHUNK_LENGTH
        return {"passes": passes, "pass_count": len(passes), "max_chunk_length": length}

    def constant(self, value: Coefficient | sp.Expr) -> Step:
        if value not in self._constants:
            self._constants[value] = step = self._add(codes.CONSTANT)
            with precision(256):
                step.constant = ConstantFloats(split_ball(to_ball(value)))
        return self._constants[value]

    def linear(self, weights: tuple[Coefficient, ...], offset: Coefficient, *xs: Step) -> Step:
        terms = [*map(self._make_term, weights, xs, strict=True)]
        if offset:
            terms.append((self.constant(1), self.constant(offset)))
        return self._scale(*terms[0]) if len(terms) == 1 else reduce(self._add_terms, terms)[1]

    def mul(self, a: Step, b: Step) -> Step:
        if self._is_pointwise[b.index] and not self._is_pointwise[a.index]:
            return self._scale(a, b)
        return self._add(codes.MULTIPLY, a, b)

    def inv(self, x: Step) -> Step:
        return self._add(codes.INVERT, x)

    def exp(self, x: Step) -> Step:
        return self._add(codes.EXP, x)

    def log(self, x: Step) -> Step:
        return self._add(codes.LOG, x)

    def pow(self, base: Step, exponent: Step) -> Step:
        if exponent is self.constant(Fraction(-1, 2)):
            return self.inv(self._add(codes.SQRT, base))
        if exponent is self.constant(Fraction(3, 2)):
            return self.mul(base, self.pow(base, self.constant(Fraction(1, 2))))
        is_root = exponent is self.constant(Fraction(1, 2))
        power = self._add(codes.SQRT, base) if is_root else super().pow(base, exponent)
        is_negative = self._select(codes.JUMP, 1, 0, exponent)
        return self._add(codes.MASK, power, weights=(base, is_negative))

    def xlog(self, power: int, a: Step, b: Step) -> Step:
        return self._add(codes.MASK, super().xlog(power, a, b), weights=(a, b))

    def call(self, function: FunctionDefinition, parameters: tuple[int, ...], x: Step) -> Step:
        match function.op:
            case "sin" | "cos":
                return self._add(codes.SIN if function.op == "sin" else codes.COS, x)
            case "acot":
                return self._tabulate("atan", 0, self.inv(x))
            case "polygamma":
                return self._tabulate("loggamma", parameters[0] + 1, x)
            case "softplus":
                excess = self._tabulate("log1p", 0, self.exp(self._select(codes.RAMPS, 1, -1, x)))
                return self.linear((1, 1), 0, self._select(codes.RAMPS, 0, 1, x), excess)
            case "sigmoid":
                denominator = self.linear((1,), 1, self.exp(self._select(codes.RAMPS, 1, -1, x)))
                return self.mul(self.exp(self._select(codes.RAMPS, 1, 0, x)), self.inv(denominator))
            case name if name in _PIECEWISE:
                return self._select(*_PIECEWISE[name], x)
        return self._tabulate(function.op, 0, x)

    def broadcast_scalar(self, x: Step) -> Step:
        return self._add(codes.SCALE, x, weights=(self.constant(1),), is_pointwise=True)

    def total(self, x: Step) -> Step:
        if x.operation == codes.MULTIPLY:
            step = self._add(codes.DOT, x.left, x.right, is_pointwise=False)
        else:
            step = self._add(codes.TOTAL, x, is_pointwise=False)
        self.global_steps.append(step)
        return step

    def apply(self, name: str, transposed: bool, x: Step) -> Step:
        self.sources.append((name, step := self._add(codes.APPLY, x, is_pointwise=False)))
        step.is_transposed = int(transposed)
        return self._add(codes.LOAD, step, is_pointwise=True)

    def reduce_max(self, x: Step) -> Step:
        self.global_steps.append(step := self._add(codes.REDUCE_MAX, x, is_pointwise=False))
        return step

    def maximum(self, a: Step, b: Step) -> Step:
        step = self._add(codes.MAXIMUM, a, b)
        if not self._is_pointwise[step.index]:
            self.global_steps.append(step)
        return step

    def _add(
        self,
        operation: int,
        *operands: Step,
        weights: tuple[Step, ...] = (),
        is_pointwise: bool | None = None,
    ) -> Step:
        key = operation, is_pointwise, *(x.index for x in (*operands, *weights))
        if key in self._shared:
            return self._shared[key]
        step = Step(operation=operation, index=len(self.steps))
        if operation in _SHARED_OPERATIONS:
            self._shared[key] = step
        step.left, step.right = (*operands, step, step)[:2]
        step.left_weight, step.right_weight = (*weights, step, step)[:2]
        operands += weights
        if is_pointwise is None:
            is_pointwise = any(self._is_pointwise[operand.index] for operand in operands)
        level = max((self._levels[operand.index] for operand in operands), default=0)
        self._levels.append(level + (operation in _REDUCTIONS))
        self.steps.append(step)
        self._operands.append(operands)
        self._is_pointwise.append(is_pointwise)
        return step

    def _make_term(self, weight: Coefficient, x: Step) -> Term:
        """Return weight·x. A sum absorbs a scaling by any scalar, which saves a pointwise step."""
        if x.operation == codes.SCALE and self._is_pointwise[x.left.index] and abs(weight) == 1:
            return self._scale(self.constant(weight), x.left_weight), x.left
        return self.constant(weight), x

    def _add_terms(self, left: Term, right: Term) -> Term:
        step = self._add(codes.LINEAR, left[1], right[1], weights=(left[0], right[0]))
        return self.constant(1), step

    def _scale(self, weight: Step, x: Step) -> Step:
        return self._add(codes.SCALE, x, weights=(weight,))

    def _select(self, operation: int, below: int, above: int, x: Step) -> Step:
        return self._add(operation, x, weights=(self.constant(below), self.constant(above)))

    def _tabulate(self, name: str, order: int, x: Step) -> Step:
        step = self._add(codes.TABULATED, x)
        step.table = get_table(name, order)
        return step

    def _allocate_rows(self, used: set[int]) -> None:
        """Pointwise steps reuse rows that no later step reads, which keeps them in the cache."""
        last_uses = {x.index: index for index in sorted(used) for x in self._operands[index]}
        free_rows: list[codes.Rows] = []
        for step in (self.steps[index] for index in sorted(used)):
            if free_rows and self._is_pointwise[step.index]:
                step.values, step.lows, step.errors = free_rows.pop()
            else:
                step.values, step.lows, step.errors = (Floats(_CHUNK_LENGTH + 8) for _ in range(3))
            for x in dict.fromkeys(self._operands[step.index]):
                if last_uses[x.index] == step.index and self._is_pointwise[x.index]:
                    free_rows.append((x.values, x.lows, x.errors))

    def _list_passes(self) -> Iterator[Pass]:
        """At each level the scalars come first. Pointwise values are recomputed, not stored."""
        last_level = max(self._levels)
        for level in range(last_level + 1):
            scalars, needed = [], set()
            for step, own_level in zip(self.steps, self._levels, strict=True):
                if step.operation in _REDUCTIONS:
                    if own_level == level + 1:
                        needed.add(step.index)
                elif self._is_pointwise[step.index]:
                    if step.operation == codes.OUTPUT and level == last_level:
                        needed.add(step.index)
                elif own_level == level:
                    scalars.append(step)
            for index in reversed(range(len(self.steps))):
                operands = (step.index for step in self._operands[index] if index in needed)
                needed.update(i for i in operands if self._is_pointwise[i])
            yield Pass(steps=scalars, step_count=len(scalars), is_pointwise=0)
            steps = [self.steps[index] for index in sorted(needed)]
            yield Pass(steps=steps, step_count=len(steps), is_pointwise=1)
