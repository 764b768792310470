"""Examples that draws seldom find: the witnesses of verdicts, and pairs around kinks."""

from collections.abc import Iterator, Sequence
from copy import replace
from functools import lru_cache

import numpy as np
import sympy as sp

from symarc.decide.witness import Witness
from symarc.hamiltonian import Hamiltonian
from symarc.states.state import State
from symarc.testing.case import Case
from symarc.testing.generators import CaseGenerator, NearbyPairGenerator
from symarc.testing.state_space import to_point

_TIMEOUT_SECONDS = 3
_MAX_WITNESS_POINT_COUNT = 200  # unless n is given: a witness is printed in full
_STEPS = [sign * sp.Rational(1, 10**k) for k in (0, 1, 2, 4, 8, 16, 32) for sign in (1, -1)]


def find_curvature_examples(generator: CaseGenerator) -> Iterator[Case]:
    """Yield pairs across each kink, and along a direction in which H is not a saddle."""
    for case in NearbyPairGenerator(generator.H, generator.options).make_kink_cases():
        assert case.other is not None
        start, end = (np.array([state.f, state.P]) for state in (case.state, case.other))
        for mask in [[1], [0]], [[0], [1]]:  # along f, and along P
            for step in _STEPS[4:12:2]:
                change = step * (end - start) * mask
                pair = replace(case, state=State(*(start - change)), other=State(*(start + change)))
                yield from _filter_cases(generator, [pair])
    for case, witness in _find_witness_cases("saddle", generator):
        if witness.direction is not None:
            start, direction = np.array([witness.f, witness.P]), np.zeros((2, case.n), dtype=object)
            direction[int(witness.condition == "convex in P")] = witness.direction
            pairs = [replace(case, other=State(*(start + step * direction))) for step in _STEPS]
            yield from _filter_cases(generator, pairs)


def find_step_examples(generator: CaseGenerator) -> Iterator[Case]:
    """Yield a state from which the step leaves the domain, if one is found."""
    cases = [case for case, _ in _find_witness_cases("stays_in_domain", generator)]
    return _filter_cases(generator, cases)


def _find_witness_cases(question: str, generator: CaseGenerator) -> Iterator[tuple[Case, Witness]]:
    H, max_n = generator.H, generator.max_n
    if generator.options.get("n") is None:
        max_n = H.formula.declarations.n or _MAX_WITNESS_POINT_COUNT
    witness = _find_witness(question, H, None)
    if witness is not None and not generator.min_n <= witness.n <= max_n:
        witness = _find_witness(question, H, max_n)
    if witness is not None:
        yield Case(H, witness.state, values=dict(witness.parameters)), witness


@lru_cache(maxsize=64)
def _find_witness(question: str, H: Hamiltonian, n: int | None) -> Witness | None:
    return getattr(H, question)(n, seconds=_TIMEOUT_SECONDS).witness


def _filter_cases(generator: CaseGenerator, cases: Sequence[Case]) -> Iterator[Case]:
    """Yield the cases whose states are in the domain, and within the generator's options."""
    for case in cases:
        space, states = generator.make_space(case.n), (case.state, case.other)
        if all(space.contains(to_point(x, case.values)) for x in states if x is not None):
            yield case
