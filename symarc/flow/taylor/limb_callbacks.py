"""The functions for which the limb kernel calls FLINT."""

import math

import flint
from flint import arb, arb_series

from symarc.flow.taylor import workspace as codes
from symarc.flow.taylor.limb_arithmetic import LimbWorkspace
from symarc.flow.taylor.limb_encoding import bound_log2, read_numbers, write_numbers
from symarc.flow.taylor.limbs import LIMB_BITS
from symarc.flow.taylor.workspace import Node
from symarc.numeric.compiled.memory import Memory
from symarc.precision import precision, refine_precision

_FUNCTIONS = {codes.SIN: arb.sin, codes.COS: arb.cos, codes.ATAN: arb.atan, codes.ERF: arb.erf}


class FunctionEvaluator:
    """Sets coefficient 0 of a node to its function's value."""

    def __init__(self) -> None:
        self._loggamma_series: list[list[arb]] = []  # at each point of the latest LAGRANGE

    def __call__(self, memory: Memory[LimbWorkspace], node: Node) -> None:
        bits = LIMB_BITS * memory.image.root.limb_count
        with precision(bits + 2 * LIMB_BITS):
            if node.function == codes.POLYGAMMA:
                values = self._evaluate_polygamma(memory, node, bits)
            else:
                values = [*map(_FUNCTIONS[node.function], read_numbers(memory, node.left))]
            # The bounds allow for an absolute error next to a root of these functions.
            has_roots = node.function in (codes.SIN, codes.COS) or (
                node.function == codes.POLYGAMMA and node.derivative_order + node.parameter <= 0
            )
            if all(
                x.rel_accuracy_bits() >= bits or has_roots and x.rad() * 2**bits < 1 for x in values
            ):
                write_numbers(memory, node, values)
            else:
                memory.fields["is_undefined"] = 1

    def _evaluate_polygamma(
        self, memory: Memory[LimbWorkspace], node: Node, bits: int
    ) -> list[arb]:
        """Return a Taylor coefficient. The LAGRANGE node of each series comes before the others."""
        order = node.derivative_order + 1 + node.parameter  # in the series of loggamma
        if node.operation == codes.LAGRANGE:
            arguments = read_numbers(memory, node.left)
            self._loggamma_series = [_expand_loggamma(x, order + 1, bits + 4) for x in arguments]
        factor = math.perm(order, order - node.parameter)
        return [factor * series[order] for series in self._loggamma_series]


def _expand_loggamma(x: arb, length: int, bits: int) -> list[arb]:
    """Return Taylor coefficients. From the third on, they are accurate to `bits`."""
    if not x > 0:
        return [arb.nan()] * length
    # FLINT's errors are absolute unless x is large, and coefficient k is about x**-k.
    guard_bits = int(length * (1 + min(max(bound_log2(x), 1), math.log2(bits))))

    def try_expansion(extra_bits: int) -> list[arb] | None:
        flint.ctx.cap = length  # `precision` restores it
        series = arb_series([x, 1], prec=length).lgamma().coeffs()
        return series if all(c.rel_accuracy_bits() >= bits for c in series[2:]) else None

    return refine_precision(try_expansion, bits + guard_bits, 8 * bits) or [arb.nan()] * length
