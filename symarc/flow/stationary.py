"""Exact proofs that a value of a flow is 0. No precision shows that numerically.

The rules here read the formula, so they suit any number of points. What they leave, and every
sensitivity, goes to `invariants`, which writes out each point.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cache, cached_property, partial

import numpy as np
import sympy as sp

from symarc.errors import InputError
from symarc.flow.invariants import (
    ENERGY,
    EVENT_TIME,
    InvariantSubspace,
    PathSummary,
    keeps_unit_mass,
)
from symarc.flow.problem import Problem
from symarc.flow.query import release_parameter
from symarc.flow.system import X, Y, get_tangent_name
from symarc.numeric.evaluator import Evaluator
from symarc.symbolic.declarations import TIME
from symarc.symbolic.normal_form import normalise
from symarc.symbolic.operators import Apply, P, Total, f

type Reflection = dict[sp.Symbol, int]  # the sign that f and P are multiplied by


class StationaryZeros:
    """An entry is an index into the values of `split_values`."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._formula, self._columns = problem, problem.formula, problem.columns
        self._n = len(problem.columns["f"])
        self._rates = {f: -problem.formula.d2, P: problem.formula.d1}
        self._results: dict[tuple[sp.Symbol, tuple[sp.Expr, ...]], bool] = {}
        self._get_subspace = cache(partial(InvariantSubspace, problem))

    def contains_all(self, entries: Iterable[int], path: PathSummary) -> bool:
        """Return whether each of `entries` is proved to be 0 at the end of `path`."""
        return all(self._contains(entry, path) for entry in entries)

    def contains_energy(self, path: PathSummary) -> bool:
        return self._has_zero_factor or self._get_subspace(0, path).is_zero(ENERGY, 0)

    def _contains(self, entry: int, path: PathSummary) -> bool:
        system, (row, index) = self._problem.system, divmod(entry, 2 * self._n)
        if row > system.direction_count:
            direction = entry - 2 * self._n * (system.direction_count + 1)
            return self._get_subspace(direction, path).is_zero(EVENT_TIME, 0)
        symbol, name = ((f, X), (P, Y))[index // self._n]
        point = index % self._n
        if row:
            if path.is_at_event and symbol in self._fixed_at_event:
                return True
            tangent = get_tangent_name(name, 0)
            return self._get_subspace(row - 1, path).is_zero(tangent, point)
        if self._columns[symbol.name].signs[point] != 0:
            return False
        key = symbol, tuple(values[point] for values in self._vectors.values())
        if key not in self._results:
            self._results[key] = self._is_invariant(symbol, point)
        if self._results[key] or self._is_equilibrium or self._is_mirrored(symbol, point):
            return True
        is_logarithm = name == Y and system.is_logarithmic
        return not is_logarithm and self._get_subspace(0, path).is_zero(name, point)

    @cached_property
    def _fixed_at_event(self) -> set[sp.Symbol]:
        """Those of f and P whose values at the event cannot depend on `wrt`."""
        problem, formula = self._problem, self._formula
        assert problem.until is not None and problem.wrt is not None
        relation, variable = problem.until.expr, sp.Symbol(problem.wrt)
        if relation.has(TIME, variable):
            return set()
        if variable not in (f, P):
            formula = release_parameter(formula, problem.wrt)
            _, factor = sp.factor_terms(formula.normal).as_independent(variable, as_Add=False)
            if not (factor.has(f, P) or formula.declarations.has_time):  # it only rescales time
                return {f, P}
        # The relation and the total mass then determine both masses.
        is_determined = self._n == 2 and not relation.has(f) and variable != P
        return {P} if is_determined and keeps_unit_mass(formula, self._columns["P"]) else set()

    @cached_property
    def _has_zero_factor(self) -> bool:
        """Whether H = G·K, where K is free of t and starts at 0. Then K′ = {K, G}·K keeps it 0."""
        factor, _ = sp.factor_terms(self._formula.normal).as_independent(TIME, as_Add=False)
        return self._are_initially_zero([factor])

    @cached_property
    def _vectors(self) -> dict[sp.Symbol, np.ndarray]:
        columns = self._columns.items()
        return {sp.Symbol(name): c.to_exact() for name, c in columns if c.floats.ndim == 1}

    def _is_invariant(self, symbol: sp.Symbol, point: int) -> bool:
        """Return whether the rate vanishes at the point's own values, whatever the others do."""
        rates = self._rates
        if not self._columns[symbol.name].signs.any() and self._is_zero(
            rates[symbol].subs(symbol, 0)
        ):
            return True
        sums = {node: sp.Dummy() for node in sp.Tuple(*rates.values()).atoms(Total, Apply)}
        values = {vector: entries[point] for vector, entries in self._vectors.items()}
        other = P if symbol == f else f
        own_rate, other_rate = (rates[x].xreplace(sums) for x in (symbol, other))
        if self._is_zero(own_rate.subs({x: v for x, v in values.items() if x != other})):
            return True
        return all(self._is_zero(rate.subs(values)) for rate in (own_rate, other_rate))

    @cached_property
    def _is_equilibrium(self) -> bool:
        has_time = self._formula.declarations.has_time
        return not has_time and self._are_initially_zero([*self._rates.values()])

    def _are_initially_zero(self, expressions: list[sp.Expr]) -> bool:
        evaluator = Evaluator(expressions, self._formula.vectors, pointwise=True)
        try:
            return all(x == 0 for row in evaluator.enclose(self._columns, self._n, 2) for x in row)
        except InputError:  # a value is not known to be 0
            return False

    def _is_mirrored(self, symbol: sp.Symbol, point: int) -> bool:
        """Return whether a symmetry of the problem maps the entry to its own negative."""
        if self._formula.expr.has(Apply) and 2 * point != self._n - 1:
            return False
        return any(
            signs[symbol] < 0
            and all(s > 0 or self._vectors[x][point] == 0 for x, s in signs.items())
            for signs in self._reflections
        )

    @cached_property
    def _reflections(self) -> list[Reflection]:
        """Changes of sign that commute with the field, and only permute the initial points."""
        matrices = [c.to_exact() for c in self._columns.values() if c.floats.ndim == 2]
        if not all(np.array_equal(matrix, matrix[::-1, ::-1]) for matrix in matrices):
            return []
        rows, reflections = [*zip(*self._vectors.values(), strict=True)], []
        for signs in {f: -1, P: -1}, {f: -1, P: 1}, {f: 1, P: -1}:
            columns = (signs.get(x, 1) * values for x, values in self._vectors.items())
            images = [*zip(*columns, strict=True)]
            if images[::-1] == rows if matrices else Counter(images) == Counter(rows):
                reflected = {x: sign * x for x, sign in signs.items()}
                gaps = (
                    rate.xreplace(reflected) - signs[x] * rate for x, rate in self._rates.items()
                )
                reflections += [signs] * all(map(self._is_zero, gaps))
        return reflections

    def _is_zero(self, expr: sp.Expr) -> bool:
        return sp.expand(normalise(expr, self._formula.vectors)) == 0
