"""From float coordinates to exact points, in the form that a certificate stores."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from symarc.search.algebra import cancel, get_symbol_atom, solve_for_leaf
from symarc.search.samples import Floats
from symarc.search.space import COUNTS, Coordinates, Equation, Space, get_spread_weight
from symarc.verifier.components import decide_claim, write_out
from symarc.verifier.context import Context, Entries
from symarc.verifier.errors import CertificateError
from symarc.verifier.records import Json
from symarc.verifier.statements import Statement
from symarc.verifier.terms import ONE, Claim, Term, add, make_number, make_term, substitute

_UNKNOWN = make_term("scalar", name="#")


class Point(NamedTuple):
    """Constants for the symbols. Entry k of a vector stands for `counts[k]` equal points."""

    entries: dict[str, Entries]
    counts: list[int]

    def to_json(self, statement: Statement) -> dict[str, Json]:
        values: dict[str, Json] = {}
        size = len(self.counts)
        for name in statement.kinds:
            texts: list[Json] = [entry.text for entry in self.entries[name]]
            rows: list[Json] = [texts[k : k + size] for k in range(0, len(texts), size)]
            rank = statement.base.symbols[name].operator
            values[name] = texts[0] if rank == "scalar" else texts if rank == "vector" else rows
        return {"counts": [*self.counts], "values": values}


def iterate_exact_points(space: Space, state: Coordinates) -> Iterator[Point]:
    """Yield exact points near the first state: with few digits if placing it added many."""
    floats = space.to_samples(state).values
    if not all(np.isfinite(x).all() for x in floats.values()):
        return
    counts, seen = [int(count) for count in state[COUNTS][0]], []
    for digits in 1, 2, 4, 8, 17:
        entries = dict(space.context.arrays)
        with suppress(CertificateError):
            for symbol in space.symbols:
                name = symbol.name
                numbers = _to_rationals(
                    space, symbol, state[name][0], floats[name][0], counts, digits
                )
                entries[name] = tuple(map(make_number, numbers.flat))
                for equation in space.equations[name]:
                    entries[name] = _solve_exactly(equation, name, entries, counts)
            if entries not in seen:
                seen.append(entries)
                yield Point(entries, counts)


def _to_rationals(
    space: Space, symbol: Term, raw: Floats, values: Floats, counts: list[int], digits: int
) -> np.ndarray:
    to_decimals = np.frompyfunc(lambda x: mpq(repr(float(x))), 1, 1)
    if symbol.name in space.weights:
        masses = to_decimals(abs(raw))
        return masses / (masses * counts).sum()
    if symbol.name in space.context.semidefinite_matrices:
        return to_decimals(raw) @ to_decimals(raw).T
    if np.array_equal(abs(raw), abs(values)):
        return to_decimals(values)
    return np.frompyfunc(lambda x: _round_to_rational(x, digits), 1, 1)(values)


def _round_to_rational(value: float, digits: int) -> mpq:
    """Return the simple fraction that `value` stands for, or else round it to `digits`."""
    simple = Fraction(value).limit_denominator(10**5)
    is_simple = simple.denominator <= 10**digits and abs(simple - value) <= 1e-15 * abs(value)
    return mpq(simple if is_simple else f"{value:.{digits - 1}e}")


def _solve_exactly(
    equation: Equation, name: str, entries: dict[str, Entries], counts: Sequence[int]
) -> Entries:
    """Adjust the entries of `name` so that the equation holds, by a root in closed form."""
    old, claim = entries[name], Claim(equation.term, "==")
    if decide_claim(claim, entries, counts):
        return old
    weights = entries.get(get_spread_weight(equation, name) or "", [ONE] * len(old))
    masses = [make_number(count) * w for count, w in zip(counts, weights, strict=False)]
    mean = add(*(m * x for m, x in zip(masses, old, strict=True))) / add(*masses)
    adjusted = tuple(
        {"shift": x + _UNKNOWN, "scale": x * _UNKNOWN}.get(equation.adjustment)
        or mean + (x - mean) * _UNKNOWN
        for x in old
    )
    context = Context({}).assume(*[Claim(_UNKNOWN, ">")] * (equation.adjustment != "shift"))
    residual = context.normalise(write_out(equation.term, entries | {name: adjusted}, counts)[0])
    for root in solve_for_leaf(residual, get_symbol_atom(_UNKNOWN), context):
        values = (context.normalise(substitute(x, {_UNKNOWN.name: root.term})) for x in adjusted)
        return tuple(cancel(value, context).term for value in values)
    raise CertificateError("the equation has no root in closed form")
