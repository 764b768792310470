"""Conditions on the parameters under which a statement that is not proved does hold."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import groupby, permutations
from typing import NamedTuple

import numpy as np
import sympy as sp

from symarc.decide.procedure import FIRST_ROUND, DecisionProcedure
from symarc.decide.translation import to_sympy
from symarc.search.samples import Floats, Samples
from symarc.verifier.errors import CertificateError
from symarc.verifier.intervals import Interval, make_point
from symarc.verifier.statements import Statement
from symarc.verifier.terms import ONE, ZERO, Claim, Term, iterate_subterms, make_number

_SIMPLE_VALUES = "0 1 2 1/2 3 4 1/4 1/3 2/3 3/2 1/6 1/8 8 100 1/100"
_MAX_SCALARS, _MAX_CELLS = 4, 6

type End = (
    tuple[Fraction, bool] | None
)  # a value and whether it is open; None keeps the declared end


class Condition(NamedTuple):
    """A SymPy relation, and the statements that are proved on its intervals."""

    relation: sp.Basic
    statements: list[Statement]


class Coordinate(NamedTuple):
    """The quantity c for which symbol = c*scale + shift."""

    symbol: Term
    scale: Term = ONE
    shift: Term = ZERO

    @property
    def term(self) -> Term:
        return (self.symbol - self.shift) / self.scale

    def constrain(self, samples: Samples, values: Floats) -> Samples:
        moved = values * samples.evaluate(self.scale) + samples.evaluate(self.shift)
        return samples.replace(self.symbol.name, moved)

    def get_gap(self, value: Fraction) -> Term:
        return self.symbol - (make_number(value) * self.scale + self.shift)


def find_condition(procedure: DecisionProcedure) -> Condition | None:
    """Return a sufficient condition on a scalar, or on a ratio, product or difference of two."""
    statement = procedure.statement
    context = statement.context
    names = {name for x in statement.obligations for name in x.claim.term.names}
    scalars = [x for x in context.symbols.values() if x.operator == "scalar" and x.name in names]
    coordinates = [Coordinate(x) for x in scalars[:_MAX_SCALARS]]
    for x, y in permutations(sorted(scalars[:_MAX_SCALARS], key=str), 2):
        if context.holds(y, ">"):
            coordinates += [Coordinate(x, scale=y), Coordinate(x, scale=y**-1)]
        if context.enclose(x) == Interval():
            coordinates.append(Coordinate(x, shift=y))
    with np.errstate(all="ignore"):
        return next(filter(None, (_find_intervals(procedure, x) for x in coordinates)), None)


def _find_intervals(procedure: DecisionProcedure, coordinate: Coordinate) -> Condition | None:
    """Sample to find the runs of values that pass, and then prove the statement on each."""
    statement = procedure.statement
    declared = statement.context.enclose(coordinate.term)
    grid = [c for c in sorted(_list_candidates(statement)) if _contains(declared, c)]
    passes = np.ones(len(grid), dtype=bool)
    for search in procedure.searches:
        if passes.any():
            values = np.array(grid, dtype=float)[passes]
            passes[passes] = ~search.find_failures(coordinate.constrain, values)
    relations, statements = [], []
    for is_passing, run in groupby(range(len(grid)), passes.__getitem__):
        for lower, upper in _iterate_cells(list(run), grid) if is_passing else ():
            bounds = _to_claims(coordinate, lower, upper)
            if bounds and (proved := _prove_assuming(procedure, bounds)):
                relations.append(_to_relation(to_sympy(coordinate.term), lower, upper))
                statements.append(proved)
                break
    return Condition(sp.Or(*relations), statements) if relations else None


def _prove_assuming(procedure: DecisionProcedure, bounds: list[Claim]) -> Statement | None:
    assumptions = [*procedure.statement.record.get_list("assumptions", str), *map(str, bounds)]
    with suppress(CertificateError):
        narrowed = DecisionProcedure(
            procedure.fields | {"assumptions": [*assumptions]}, procedure.budget
        )
        if narrowed.prove(*FIRST_ROUND):
            proved, ends = narrowed.decision.statement, {bound.term.names for bound in bounds}
            # A pole at an end of the interval calls for an open end.
            if not any(x.relation == ">" and x.term.names in ends for x in proved.conditions):
                return proved
    return None


def _iterate_cells(run: list[int], grid: list[Fraction]) -> Iterator[tuple[End, End]]:
    """Yield intervals about a run of the grid, the widest first."""

    def list_ends(indices: list[int], beyond: int) -> list[End]:
        outer: list[End] = [None]
        if 0 <= beyond < len(grid):
            outer = [(grid[beyond], True)] if grid[beyond] in (0, 1, 2) else []
        simple = [k for k in indices if grid[k].denominator <= 2][:1]
        inner = [(grid[k], False) for k in indices[: 2 - len(outer)] + simple]
        return list(dict.fromkeys([*outer, *inner, *((x, True) for x, _ in inner[:1])]))

    lowers, uppers = list_ends(run, run[0] - 1), list_ends(run[::-1], run[-1] + 1)
    for i, j in sorted(np.ndindex(len(lowers), len(uppers)), key=sum)[:_MAX_CELLS]:
        lower, upper = lowers[i], uppers[j]
        if not lower or not upper or lower[0] < upper[0] or lower == upper == (lower[0], False):
            yield lower, upper


def _to_claims(coordinate: Coordinate, lower: End, upper: End) -> list[Claim]:
    if lower and lower == upper:
        return [Claim(coordinate.get_gap(lower[0]), "==")]
    gaps = [
        (sign * coordinate.get_gap(end[0]), end[1])
        for sign, end in ((ONE, lower), (-ONE, upper))
        if end
    ]
    return [Claim(gap, ">" if is_open else ">=") for gap, is_open in gaps]


def _to_relation(expr: sp.Expr, lower: End, upper: End) -> sp.Basic:
    if lower and lower == upper:
        return sp.Eq(expr, lower[0])
    ends = [(end, operator) for end, operator in ((lower, ">"), (upper, "<")) if end]
    return sp.And(
        *(sp.Rel(expr, sp.Rational(x), op + "=" * (not is_open)) for (x, is_open), op in ends)
    )


def _contains(values: Interval, number: Fraction) -> bool:
    difference = values.add(make_point(-number))
    return not difference.satisfies(">") and not difference.negate().satisfies(">")


def _list_candidates(statement: Statement) -> set[Fraction]:
    """Return simple values, and ratios of the numbers in the formula."""
    is_relation = statement.question == "relation"
    term = statement.obligations[0].claim.term if is_relation else statement.hamiltonian
    magnitudes = {abs(Fraction(str(x.value))) for x in iterate_subterms(term) if x.value}
    numbers = [*sorted(magnitudes)[-4:], Fraction(1)]
    ratios = {a / b * k for a in numbers for b in numbers for k in (Fraction(1, 2), 1, 2)}
    sizes = {*map(Fraction, _SIMPLE_VALUES.split()), *(x for x in ratios if 1e-100 < x < 1e100)}
    return sizes | {-size for size in sizes}
