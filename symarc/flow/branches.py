"""Piecewise functions in a flow's program, as signs that are constant between kinks."""

from collections.abc import Iterable, Sequence
from fractions import Fraction

from symarc.numeric.algebra import Algebra, Monomial, Sum, add, from_node, from_number, scale
from symarc.numeric.program import Instruction


class BranchAlgebra(Algebra):
    """Writes each piecewise function by the sign of its argument, which the flow then tracks."""

    def call(self, op: str, *operands: Sum, data: tuple[object, ...] = ()) -> Sum:
        if op not in ("abs", "ramp", "sign", "heaviside") or self.is_constant(operands[0]):
            return super().call(op, *operands, data=data)
        (argument,) = operands
        orientation = 1 if argument[max(argument)] > 0 else -1  # x and -x share one kink
        margin = self._reduce_to_margin(scale(argument, orientation))
        sign = margin if margin == from_number(1) else super().call("sign", margin)
        factor = scale(sign, orientation)
        if op in ("heaviside", "ramp"):
            factor = from_node(self.emit_node(scale(add(factor, from_number(1)), Fraction(1, 2))))
        if op in ("sign", "heaviside"):
            return factor
        return self.multiply(factor, from_node(self.emit_node(argument)))

    def _reduce_to_margin(self, terms: Sum) -> Sum:
        """Drop the positive factors of a product, so that f³ has the simple root of f."""
        if len(terms) > 1:
            return terms
        (monomial,) = terms
        powers = (
            (i, k if self.builder.instructions[i].constant else k % 2) for i, k in monomial.factors
        )
        return {Monomial(tuple((i, k) for i, k in powers if k)): 1}


def can_jump(instructions: Sequence[Instruction], margin: int, outputs: Iterable[int]) -> bool:
    """Return whether an output may depend on the sign of `margin` where `margin` is 0."""
    zeros, dependents = set[int](), set[int]()
    for index, step in enumerate(instructions):
        is_zero = [i in zeros for i in step.args]
        if (
            index == margin
            or _are_proportional(step, instructions[margin])
            or (step.op == "mul" and any(is_zero))
            or (step.op == "linear" and all(is_zero) and not step.data[1])
        ):
            zeros.add(index)
        elif step.op == "sign":  # another sign changes at its own kink
            dependents.update([index] if step.args == (margin,) else [])
        elif not dependents.isdisjoint(step.args):
            dependents.add(index)
    return not dependents.isdisjoint(outputs)


def _are_proportional(a: Instruction, b: Instruction) -> bool:
    if not (a.op == b.op == "linear" and a.args == b.args):
        return False
    pairs = zip((*a.data[0], a.data[1]), (*b.data[0], b.data[1]), strict=True)
    return all(x * b.data[0][0] == y * a.data[0][0] for x, y in pairs)
