"""1/x, exp and log on limbs. They are in most programs, so they avoid a call into Python.

The relative error of 1/x is a few units in the last limb. That of exp is under 2**9·max(|x|, 1)
such units, and log has the same absolute error. `log2_epsilon` exceeds all of them.
"""

import math

from symarc.flow.taylor.limbs import (
    GUARD_LIMBS,
    LENGTHS,
    LIMB_BITS,
    add_coefficient,
    clear,
    get_exponent,
    load_float,
    multiply_number,
    propagate_carries,
    read_float,
    specialised,
    store,
    to_saturated_float,
)
from symarc.numeric.compiled.compiler import compiled, shift_pointer
from symarc.numeric.compiled.magnitudes import bound_log2
from symarc.numeric.compiled.memory import Integers, Struct

MAX_EXP_ARGUMENT = 2.0**40  # exp is 0 below the negative of this, and undefined above it
_REDUCTION_BITS = 6
_FLOAT_BITS = 48


class Registers(Struct):
    """Two accumulators and some numbers."""

    limb_count: int
    sum: Integers
    product: Integers
    reciprocals: Integers  # the numbers 1/k, from k = 1
    inverse_factorials: Integers  # the numbers 1/k!, from k = 1
    factor: Integers
    argument: Integers
    iterate: Integers
    result: Integers


def get_register_length(limb_count: int) -> int:
    return 2 * limb_count + LENGTHS + GUARD_LIMBS


@compiled
def set_number(r: Registers, out: Integers, value: float, binary_exponent: int) -> None:
    _set_number(r.limb_count, (r, out, value, binary_exponent))


@specialised
def _set_number(
    limb_count: int, r: Registers, out: Integers, value: float, binary_exponent: int
) -> None:
    exponent = load_float(r.product, value, binary_exponent, limb_count)
    store(out, 1, 0, r.product, exponent, limb_count)


@compiled
def get_table_entry(r: Registers, table: Integers, k: int) -> Integers:
    return shift_pointer(table, (k - 1) * (LENGTHS + 2 * r.limb_count))


@compiled
def multiply(r: Registers, out: Integers, a: Integers, b: Integers) -> None:
    _multiply(r.limb_count, (r, out, a, b))


@specialised
def _multiply(limb_count: int, r: Registers, out: Integers, a: Integers, b: Integers) -> None:
    store(out, 1, 0, r.product, multiply_number(r.product, a, 0, b, limb_count), limb_count)


@compiled
def add(r: Registers, out: Integers, a: Integers, b: Integers, b_sign: int) -> None:
    _add(r.limb_count, (r, out, a, b, b_sign))


@specialised
def _add(limb_count: int, r: Registers, out: Integers, a: Integers, b: Integers, sign: int) -> None:
    total, exponent = r.sum, max(get_exponent(a), get_exponent(b)) + 1
    clear(total, limb_count)
    add_coefficient(total, exponent, a, 0, 1, limb_count)
    add_coefficient(total, exponent, b, 0, sign, limb_count)
    propagate_carries(total, limb_count)
    store(out, 1, 0, total, exponent, limb_count)


@compiled
def compute_reciprocal(r: Registers, x: Integers) -> bool:
    """Set r.result to 1/x by Newton's method, and return whether x is in the domain."""
    mantissa, exponent = read_float(x, 0, r.limb_count)
    if mantissa == 0:
        return False
    set_number(r, r.result, 1 / mantissa, -exponent)
    bits, one = _FLOAT_BITS, r.reciprocals
    while bits < LIMB_BITS * r.limb_count:
        multiply(r, r.factor, x, r.result)
        add(r, r.factor, one, r.factor, -1)
        multiply(r, r.factor, r.result, r.factor)
        add(r, r.result, r.result, r.factor, 1)
        bits *= 2
    return True


@compiled
def compute_exp(r: Registers, x: Integers, sign: float) -> bool:
    """Set r.result to exp(sign·x): the Taylor series at x/2**m, squared m times."""
    mantissa, exponent = read_float(x, 0, r.limb_count)
    value = sign * to_saturated_float(mantissa, exponent)
    set_number(r, r.result, 1.0 if abs(value) < MAX_EXP_ARGUMENT else 0.0, 0)
    if not abs(value) < MAX_EXP_ARGUMENT or mantissa == 0:
        return value < MAX_EXP_ARGUMENT
    log2_size = math.log2(abs(mantissa)) + exponent
    squaring_count = max(int(math.ceil(log2_size)) + _REDUCTION_BITS, 0)
    set_number(r, r.factor, sign, -squaring_count)
    multiply(r, r.argument, x, r.factor)
    term_count, log2_term = 0, 0.0
    while log2_term > -LIMB_BITS * (r.limb_count - 1) - 2:
        term_count += 1
        log2_term += log2_size - squaring_count - bound_log2(term_count) + 0.09
    set_number(r, r.result, 0.0, 0)
    for k in range(term_count - 1, 0, -1):
        add(r, r.result, r.result, get_table_entry(r, r.inverse_factorials, k), 1)
        multiply(r, r.result, r.result, r.argument)
    add(r, r.result, r.result, r.reciprocals, 1)
    for _ in range(squaring_count):
        multiply(r, r.result, r.result, r.result)
    return True


@compiled
def compute_log(r: Registers, x: Integers) -> bool:
    """Set r.result to log(x) by Newton's method on exp."""
    mantissa, exponent = read_float(x, 0, r.limb_count)
    guess = math.log(mantissa) + exponent * math.log(2.0)
    if not abs(guess) < MAX_EXP_ARGUMENT / 2:
        return False
    set_number(r, r.iterate, guess, 0)
    bits, one = _FLOAT_BITS - math.log2(abs(guess) + 32), r.reciprocals
    while bits < LIMB_BITS * (r.limb_count - 1):
        compute_exp(r, r.iterate, -1.0)
        multiply(r, r.result, x, r.result)
        add(r, r.result, r.result, one, -1)
        add(r, r.iterate, r.iterate, r.result, 1)
        bits *= 2
    multiply(r, r.result, r.iterate, one)
    return True
