"""Conversion between FLINT's balls and the limbs in a kernel's memory."""

import math
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import repeat
from typing import NamedTuple

import numpy as np
from flint import arb
from numpy.typing import NDArray

from symarc.flow.control import Stop
from symarc.flow.taylor.limb_arithmetic import LimbWorkspace
from symarc.flow.taylor.limbs import BASE, CAPACITY, EXPONENT, HALF, LENGTHS, LIMB_BITS
from symarc.flow.taylor.workspace import Node
from symarc.numeric.compiled.memory import Memory

type Blocks = NDArray[np.int64]  # one series in each row

_MAX_EXPONENT = 2**50


class Encoding(NamedTuple):
    blocks: Blocks  # series of one coefficient
    log2_errors: list[float]  # bounds on their distances from every number in the balls


def encode_balls(values: Iterable[arb], limb_count: int) -> Encoding:
    words: list[int] = []
    log2_errors, bias = [], _get_bias(limb_count)
    shifts = range(LIMB_BITS * (limb_count - 1), -1, -LIMB_BITS)
    for value in values:
        mantissa, exponent = value.mid().man_exp()
        mantissa, exponent = int(mantissa), int(exponent)
        # The leading limb is then between 1/2 and 2**55 in size, before rounding.
        limb_exponent = (mantissa.bit_length() + exponent) // LIMB_BITS
        if abs(limb_exponent) > _MAX_EXPONENT:
            raise Stop(0, "a constant or an initial value is out of reach; rescale the problem")
        shift = exponent - (log2_unit := LIMB_BITS * limb_exponent - shifts[0])
        biased = bias + (mantissa << shift if shift >= 0 else mantissa >> -shift)
        limbs = [(biased >> i & BASE - 1) - HALF for i in shifts]
        limbs[0] += biased >> LIMB_BITS * limb_count << LIMB_BITS
        if mantissa and not limbs[0]:
            limb_exponent, limbs = limb_exponent - 1, [*limbs[1:], 0]
        words += limb_exponent, 1, *map(bool, limbs), *limbs
        log2_error = max(bound_log2(value.rad()), log2_unit if shift < 0 else -math.inf)
        log2_errors.append(log2_error + 1)
    blocks = np.array(words, dtype=np.int64).reshape(len(log2_errors), -1)
    return Encoding(blocks, log2_errors)


def get_blocks(memory: Memory[LimbWorkspace], node: Node) -> Blocks:
    return memory.get_integers(node.series).reshape(-1, node.stride)


def write_numbers(memory: Memory[LimbWorkspace], node: Node, values: Iterable[arb]) -> list[float]:
    """Start the node's series with the coefficients `values`, and return their `log2_errors`."""
    count, blocks = memory.image.root.limb_count, get_blocks(memory, node)
    encoded, log2_errors = encode_balls(values, count)
    if node.degree == 0:
        blocks[:] = encoded
    else:
        blocks[:, : LENGTHS + count] = encoded[:, : LENGTHS + count]
        blocks[:, CAPACITY] = node.degree + 1
        blocks[:, LENGTHS + count :: node.degree + 1] = encoded[:, LENGTHS + count :]
    return log2_errors


def read_numbers(memory: Memory[LimbWorkspace], node: Node) -> list[arb]:
    """Return coefficient 0 at each point: exactly, if the precision holds the limbs."""
    count, blocks = memory.image.root.limb_count, get_blocks(memory, node)
    limbs = blocks[:, LENGTHS + count :: node.degree + 1].tolist()
    return [*map(_decode_limbs, blocks[:, EXPONENT].tolist(), limbs, strict=True)]


def read_coefficients(memory: Memory[LimbWorkspace], node: Node, point: int) -> list[arb]:
    count, block = memory.image.root.limb_count, get_blocks(memory, node)[point]
    rows = block[LENGTHS + count :].reshape(count, -1).T.tolist()
    return [*map(_decode_limbs, repeat(block.item(EXPONENT)), rows)]


def bound_log2(value: arb) -> float:
    """Return an integer above log2 of the exact `value`, by at most 1; or -inf for 0."""
    mantissa, exponent = value.man_exp()
    if not mantissa:
        return -math.inf
    return max(min(mantissa.bit_length() + int(exponent), 2**62), -(2**62))


def to_radius(log2_error: float) -> tuple[int, int] | float:
    """Return at least 2**log2_error, in a form that `arb` takes."""
    if not math.isfinite(log2_error):
        return 0 if log2_error < 0 else math.inf
    exponent = math.floor(log2_error)
    return math.ceil(2 ** (log2_error - exponent + 16)) + 1, exponent - 16


@cache
def _get_bias(limb_count: int) -> int:
    """Return the integer whose addition turns balanced limbs into nonnegative ones."""
    return sum(HALF << LIMB_BITS * i for i in range(limb_count))


def _decode_limbs(limb_exponent: int, limbs: list[int]) -> arb:
    integer = 0
    for limb in limbs:
        integer = (integer << LIMB_BITS) + limb
    return arb(integer) * _get_limb_unit(limb_exponent + 1 - len(limbs))


@lru_cache(maxsize=64)
def _get_limb_unit(limb_exponent: int) -> arb:
    return arb((1, LIMB_BITS * limb_exponent))
