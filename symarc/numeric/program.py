"""A straight-line program of pointwise operations and reductions. Its length is free of n."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

from symarc.numeric.arithmetics.protocol import Arithmetic
from symarc.symbolic.functions import PRIMITIVES

REDUCTIONS = frozenset({"total", "reduce_max", "select_anchor"})


class Instruction(NamedTuple):
    """One operation on the results of earlier ones. `Arithmetic` describes each `op`.

    There are also input(name), and for flows select_anchor(x), the value at the point `anchor`.
    In a flow, `reduce_max` may have a mask of points as a second operand.
    """

    op: str
    args: tuple[int, ...]
    data: tuple[Any, ...]
    pointwise: bool
    constant: bool


@dataclass(frozen=True)
class Program:
    instructions: tuple[Instruction, ...]
    outputs: tuple[int, ...]

    def run(self, arithmetic: Any, inputs: Mapping[str, Any]) -> list[Any]:
        """Return the outputs, given a value in `arithmetic` for each input."""
        return self.bind(arithmetic)(inputs)

    def bind[T](self, arithmetic: Arithmetic[T]) -> Callable[[Mapping[str, T]], list[T]]:
        """Return `run` with the operations looked up once, for calling many times."""
        names = [
            (index, step.data[0])
            for index, step in enumerate(self.instructions)
            if step.op == "input"
        ]
        steps = [
            (index, *bind_instruction(arithmetic, instruction), last_uses)
            for index, (instruction, last_uses) in enumerate(
                zip(self.instructions, self._last_uses, strict=True)
            )
            if instruction.op != "input"
        ]
        size, outputs = len(self.instructions), self.outputs

        def run(inputs: Mapping[str, T]) -> list[T]:
            values: list[Any] = [None] * size
            for index, name in names:
                values[index] = inputs[name]
            value_of = values.__getitem__
            for index, operation, args, last_uses in steps:
                values[index] = operation(*map(value_of, args))
                for operand in last_uses:  # free the arrays, which may hold millions of points
                    values[operand] = None
            return [values[i] for i in outputs]

        return run

    def trace(self, arithmetic: Any, inputs: Mapping[str, Any]) -> list[Any]:
        """Return the value of every instruction."""
        return self._with_all_outputs.run(arithmetic, inputs)

    def select(self, *output_indices: int) -> Program:
        """Return the program of some of the outputs."""
        return prune_program(self.instructions, [self.outputs[i] for i in output_indices])

    @cached_property
    def inputs(self) -> frozenset[str]:
        return frozenset(i.data[0] for i in self.instructions if i.op == "input")

    @cached_property
    def matrices(self) -> frozenset[str]:
        return frozenset(i.data[0] for i in self.instructions if i.op == "apply")

    @cached_property
    def _with_all_outputs(self) -> Program:
        return Program(self.instructions, tuple(range(len(self.instructions))))

    @cached_property
    def _last_uses(self) -> list[list[int]]:
        last_use = {arg: index for index, step in enumerate(self.instructions) for arg in step.args}
        last_uses: list[list[int]] = [[] for _ in self.instructions]
        for index in last_use.keys() - set(self.outputs):
            last_uses[last_use[index]].append(index)
        return last_uses


def bind_instruction[T](
    arithmetic: Arithmetic[T], instruction: Instruction
) -> tuple[Callable[..., T], tuple[int, ...]]:
    """Return the callable for an instruction, and the indices of its operands."""
    op, args, data, _, _ = instruction
    if shortcut := getattr(arithmetic, "shortcuts", {}).get((op, data)):
        return shortcut, args
    if hasattr(arithmetic, op):
        return partial(getattr(arithmetic, op), *data), args
    return partial(arithmetic.call, PRIMITIVES[op], data), args[:1]


class ProgramBuilder:
    """Collects instructions, each distinct one once, after those of an existing program."""

    def __init__(self, instructions: Iterable[Instruction] = ()) -> None:
        self.instructions = [*instructions]
        self._index = {step[:3]: index for index, step in enumerate(self.instructions)}

    def input(self, name: str, pointwise: bool, constant: bool) -> int:
        return self._add(Instruction("input", (), (name,), pointwise, constant))

    def emit(self, op: str, *args: int, data: tuple[object, ...] = ()) -> int:
        operands = [self.instructions[i] for i in args]
        pointwise = op in ("broadcast_scalar", "apply") or (
            op not in REDUCTIONS and any(operand.pointwise for operand in operands)
        )
        constant = all(operand.constant for operand in operands)
        return self._add(Instruction(op, args, data, pointwise, constant))

    def finish(self, outputs: Iterable[int]) -> Program:
        return prune_program(self.instructions, list(outputs))

    def _add(self, instruction: Instruction) -> int:
        index = self._index.setdefault(instruction[:3], len(self.instructions))
        if index == len(self.instructions):
            self.instructions.append(instruction)
        return index


def prune_program(instructions: Sequence[Instruction], outputs: Sequence[int]) -> Program:
    """Return the program that computes `outputs` and nothing else."""
    needed = set(outputs)
    for index in reversed(range(len(instructions))):
        if index in needed:
            needed.update(instructions[index].args)
    position = {old: new for new, old in enumerate(sorted(needed))}
    kept = (
        instructions[old]._replace(args=tuple(position[i] for i in instructions[old].args))
        for old in position
    )
    return Program(tuple(kept), tuple(position[i] for i in outputs))
