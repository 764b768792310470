"""Symmetric elimination: a quadratic form as a combination of squares."""

from collections.abc import Mapping
from typing import NamedTuple

from symarc.prover.engine import Goal, NoProofError
from symarc.search.algebra import ONE, ZERO, cancel
from symarc.verifier.polynomials import Polynomial, is_zero

type Form = Mapping[tuple[Polynomial, Polynomial], Polynomial]  # both orders of each pair


class Square(NamedTuple):
    """`coefficient` times the square of a linear function of `vector`."""

    coefficient: Polynomial
    vector: Polynomial


def diagonalise(goal: Goal, form: Form) -> list[Square]:
    """Eliminate with pivots of constant sign, evident ones first. Raise if none is left."""
    context, squares = goal.context, []
    entries = {pair: c for pair, c in form.items() if not is_zero(c)}
    while entries:
        pivots = [a for a, b in entries if a == b]
        if not pivots:
            raise NoProofError
        pivot = min(pivots, key=lambda x: _rank_pivot(goal, entries[x, x]))
        row = {b: c for (a, b), c in entries.items() if a == pivot}
        coefficient = row.pop(pivot)
        inverse = context.normaliser.raise_to(coefficient, -ONE) if row else ZERO
        vector = pivot
        entries = {pair: c for pair, c in entries.items() if pivot not in pair}
        for a, left in row.items():
            vector += cancel(left * inverse, context) * a
            for b, right in row.items():
                entries[a, b] = cancel(entries.get((a, b), ZERO) - left * right * inverse, context)
        entries = {pair: c for pair, c in entries.items() if not is_zero(c)}
        squares.append(Square(coefficient, vector))
        goal.engine.budget.add_work(sum(map(len, entries.values())))
    return squares


def _rank_pivot(goal: Goal, coefficient: Polynomial) -> tuple[bool, bool, int]:
    facts = goal.context.facts
    return not facts.holds(coefficient, "!="), not facts.holds(coefficient, ">"), len(coefficient)
