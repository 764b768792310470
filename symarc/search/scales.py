"""Magnitudes at which the numbers of a formula matter, which random states would miss."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

import numpy as np

from symarc.search.samples import to_float
from symarc.verifier.context import Context
from symarc.verifier.errors import CertificateError
from symarc.verifier.terms import Term, iterate_subterms

_MAX_DEGREE, _MAX_POLYNOMIAL_SIZE = 8, 60


@lru_cache(maxsize=64)
def find_characteristic_scales(term: Term) -> tuple[float, ...]:
    """Return the magnitudes of constants, and of the roots of polynomials and their derivatives."""
    numbers, context = [1.0], Context({})
    for node in iterate_subterms(term):
        is_constant = not node.names and node.operator in ("number", "power", "multiply")
        is_univariate = len(node.names) == 1 and node.operator == "add"
        if (is_constant or is_univariate) and node.size <= _MAX_POLYNOMIAL_SIZE:
            with suppress(CertificateError):
                rows = context.normalise(node).items
                numbers += [abs(to_float(c)) for _, c in rows[:is_constant]]
                powers = {
                    sum(e for _, e in m): to_float(c)
                    for m, c in rows
                    if all(a.operator == "symbol" for a, _ in m)
                }
                numbers += [*_find_root_magnitudes(powers)] * 3
    return tuple(sorted(y for x in numbers if 1e-150 < x < 1e150 for y in (x, x, 1 / x, x**0.5)))


def _find_root_magnitudes(powers: dict[int, float]) -> Iterator[float]:
    coefficients = [powers.get(degree, 0.0) for degree in range(_MAX_DEGREE, -1, -1)]
    if len(powers) > 1 and all(1e-100 < abs(c) < 1e100 for c in powers.values()):
        for order in range(4):
            yield from map(float, abs(np.roots(np.polyder(coefficients, order)).real))
