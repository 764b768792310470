"""FLINT's working precision, and the loop that raises it until a result is accurate."""

import numbers
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import flint

from symarc.errors import InputError, format_truncated

PRECISION_LOCK = threading.RLock()  # held while a precision of the whole process is changed
MAX_GUARD_BITS = 2**17
_INITIAL_GUARD_BITS, _GROWTH_FACTOR = 32, 8


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Set FLINT's precision to `bits` in the block. It is process-wide, so this holds a lock.

    >>> with precision(200):
    ...     flint.arb.pi().rel_accuracy_bits() > 190
    True
    """
    if not isinstance(bits, (int, numbers.Real)) or not 2 <= float(bits) < 2**31:
        raise InputError(
            f"the precision is {format_truncated(bits)}; give a number of bits, such as 128"
        )
    with PRECISION_LOCK:
        saved = flint.ctx.prec, flint.ctx.cap
        flint.ctx.prec = bits
        try:
            yield
        finally:
            flint.ctx.prec, flint.ctx.cap = saved


def refine_precision[T](
    attempt: Callable[[int], T | None], bits: int, max_guard_bits: int = MAX_GUARD_BITS
) -> T | None:
    """Call `attempt(guard_bits)` at `bits` plus more and more guard bits, until it gives a result.

    Return None if the attempt with `max_guard_bits` gives none.

    >>> refine_precision(lambda guard_bits: guard_bits if guard_bits > 100 else None, 53)
    256
    """
    guard_bits = _INITIAL_GUARD_BITS
    while True:
        with precision(bits + guard_bits):
            result = attempt(guard_bits)
        if result is not None or guard_bits >= max_guard_bits:
            return result
        guard_bits = min(guard_bits * _GROWTH_FACTOR, max_guard_bits)
