"""Forward differentiation of a flow's program, which gives its variational equations."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

import sympy as sp

from symarc.numeric.program import Instruction, ProgramBuilder

type Tangent = int | None  # an instruction's index, or None for 0

# No output depends on the value of a peak or a larger, and a sign is constant between kinks.
_CONSTANT_OPS = frozenset({"input", "reduce_max", "maximum", "sign"})
_LINEAR_MAPS = frozenset({"total", "apply", "select_anchor", "broadcast_scalar"})


class Differentiator:
    """Emits derivatives along one direction. `seeds` maps inputs to their own derivatives."""

    def __init__(self, builder: ProgramBuilder, seeds: Mapping[int, int]) -> None:
        self._builder = builder
        self._tangents: dict[int, Tangent] = dict(seeds)

    def emit_tangent(self, index: int) -> int:
        """Return the derivative of an instruction, pointwise if the instruction is."""
        tangent = self._get_tangent(index)
        if tangent is None:
            tangent = self._builder.emit("constant", data=(0,))
        return self._widen(tangent, self._builder.instructions[index].pointwise)

    def _get_tangent(self, index: int) -> Tangent:
        if index not in self._tangents:
            self._tangents[index] = self._differentiate(index, self._builder.instructions[index])
        return self._tangents[index]

    def _differentiate(self, index: int, instruction: Instruction) -> Tangent:
        op, args, data, _, is_constant = instruction
        if is_constant or op in _CONSTANT_OPS:
            return None
        tangents = [*map(self._get_tangent, args)]
        if op == "linear":
            return self._combine(data[0], tangents)
        if op == "mul" and args[0] == args[1]:
            return self._combine([2], [self._multiply(args[0], tangents[0])])
        if op == "mul":
            return self._combine(
                [1, 1], [*map(self._multiply, reversed(args), tangents, strict=True)]
            )
        if (tangent := tangents[0]) is None:
            return None
        if op in _LINEAR_MAPS:
            return self._builder.emit(op, self._widen(tangent, op != "broadcast_scalar"), data=data)
        return self._multiply(self._emit_slope(index, instruction), tangent)

    def _emit_slope(self, index: int, instruction: Instruction) -> int:
        """Return the derivative of a function of one argument."""
        emit, (x,) = self._builder.emit, instruction.args

        def negate(operand: int) -> int:
            return emit("linear", operand, data=((-1,), 0))

        match instruction.op:
            case "exp":
                return index
            case "inv":
                return negate(emit("mul", index, index))
            case "log":
                return emit("inv", x)
            case "sin":
                return emit("cos", x)
            case "cos":
                return negate(emit("sin", x))
            case "atan":
                return emit("inv", emit("linear", emit("mul", x, x), data=((1,), 1)))
            case "erf":
                factor = emit("constant", data=(2 / sp.sqrt(sp.pi),))
                return emit("mul", factor, emit("exp", negate(emit("mul", x, x))))
            case "loggamma":
                return emit("polygamma", x, data=(0,))
            case "polygamma":
                return emit("polygamma", x, data=(instruction.data[0] + 1,))
            case "branch":  # a sign in `invariants`, where its derivatives stand for the jumps
                kink, order = instruction.data
                return emit("branch", x, data=(kink, order + 1))
        raise NotImplementedError(f"there is no derivative rule for {instruction.op}")

    def _multiply(self, factor: int, tangent: Tangent) -> Tangent:
        if tangent is None:
            return None
        op, _, data, _, _ = self._builder.instructions[tangent]
        is_one = op == "constant" and data == (1,)
        return factor if is_one else self._builder.emit("mul", factor, tangent)

    def _combine(self, weights: Sequence[int | Fraction], tangents: Sequence[Tangent]) -> Tangent:
        terms: dict[int, int | Fraction] = {}
        for weight, tangent in zip(weights, tangents, strict=True):
            if tangent is not None:
                terms[tangent] = terms.get(tangent, 0) + weight
        terms = {tangent: weight for tangent, weight in terms.items() if weight}
        if [*terms.values()] in ([], [1]):
            return next(iter(terms), None)
        return self._builder.emit("linear", *terms, data=(tuple(terms.values()), 0))

    def _widen(self, index: int, is_pointwise: bool) -> int:
        needs_spread = is_pointwise and not self._builder.instructions[index].pointwise
        return self._builder.emit("broadcast_scalar", index) if needs_spread else index
