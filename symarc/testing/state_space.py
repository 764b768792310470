"""Decodes drawn vectors into exact points of a Hamiltonian's domain, and moves within it."""

import math
from collections.abc import Collection, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from typing import cast

import numpy as np
import sympy as sp
from hypothesis.errors import UnsatisfiedAssumption

from symarc.errors import InputError
from symarc.precision import precision
from symarc.states.state import State
from symarc.symbolic.assumptions import SymbolBound, find_bounds
from symarc.symbolic.constants import get_sign
from symarc.symbolic.constraints import Constraint
from symarc.symbolic.formula import Formula
from symarc.symbolic.operators import Total
from symarc.symbolic.parameters import KINDS, Parameter
from symarc.testing import decoding
from symarc.testing.case import Exact, Values, get_vector
from symarc.testing.compare import Skip
from symarc.testing.decoding import EncodedVector
from symarc.testing.evaluation import Inputs, evaluate_balls, evaluate_exactly
from symarc.testing.intervals import Interval, collect_bounds, map_into_intervals
from symarc.testing.projection import Projection, to_fraction

# The fraction of a move's length that P may use, and the fraction of the remainder that f uses.
_HALF = Fraction(1, 2)
_RADIUS_FRACTIONS = ((0, 1), (1, 0), (_HALF, 1), (1, 1), (_HALF / 2, _HALF), (1 - _HALF / 2, 1))


class InfeasibleDrawError(UnsatisfiedAssumption):
    """A draw could not be projected onto a constraint. Hypothesis draws another."""


@dataclass(frozen=True)
class StateSpace:
    """The domain of `formula` on n points. `faces` and `largest` are the strategies' options.

    A point is a dictionary of f, P and the open parameters.
    """

    formula: Formula
    n: int
    faces: bool = True
    largest: Fraction | None = None

    def decode_parameters(self, vectors: Sequence[EncodedVector]) -> Values:
        values: Values = {}
        for parameter, encoded in zip(get_open_parameters(self.formula), vectors, strict=True):
            name, kind = parameter.name, parameter.kind
            values[name] = decoding.decode_parameter(kind, *encoded)
            kind_bounds = set(find_bounds(parameter.symbol, _get_kind_constraints(parameter)))
            has_range = not kind_bounds.issuperset(_get_bounds(self.formula, self.faces)[name])
            if has_range and parameter.rank < 2 and kind != "probability":
                entries = get_vector(values, name)
                entries = map_into_intervals(
                    encoded.style, entries, self.get_intervals(name, values)
                )
                values[name] = entries if parameter.rank else entries[0]
        return values

    def decode_point(
        self, parameters: Values, for_f: EncodedVector, for_P: EncodedVector
    ) -> Values:
        """Return a point within the bounds of f and the kind of P, not yet projected."""
        f = decoding.decode_reals(*for_f, self.largest)
        intervals = self.get_intervals("f", parameters)
        if intervals[0].upper - intervals[0].lower != math.inf:
            intervals = [interval.truncate(self.largest) for interval in intervals]
        f = map_into_intervals(for_P.style, f, intervals)
        return parameters | {"f": f, "P": self._decode_measure(for_P)}

    def move_point(
        self,
        start: Values,
        radius: Exact,
        w: list[Exact],
        vectors: Sequence[EncodedVector],
        is_extreme: bool = False,
    ) -> Values:
        """Return a point whose distance (16) from `start` is at most `radius`, and often equal.

        An extreme move changes only f, or only two masses. A linear map attains its norm on one.
        """
        for_f, for_P = vectors
        P_share, f_share = _RADIUS_FRACTIONS[
            for_f.style // 4 % (2 if is_extreme else len(_RADIUS_FRACTIONS))
        ]
        change = self._decode_change(
            get_vector(start, "P"), for_P, is_extreme or for_P.style % 3 == 2
        )
        length = sum(scale * abs(dP) for scale, dP in zip(w, change, strict=True))
        P_step = min(1, P_share * radius / length) if length else 0
        f_step = f_share * (radius - P_step * length) if length else radius
        steps, f = decoding.decode_unit_steps(*for_f), []
        for x, step, scale, interval in zip(
            get_vector(start, "f"), steps, w, self.get_intervals("f", start), strict=True
        ):
            lower, upper = interval.get_limits(x)  # x may be between a bound and its rounded value
            f.append(min(max(x + f_step * step * scale, min(lower, x)), max(upper, x)))
        P = [mass + P_step * dP for mass, dP in zip(get_vector(start, "P"), change, strict=True)]
        return self._project_move(start, start | {"f": f, "P": P}, radius, w)

    def project_point(
        self, point: Values, *name_groups: Collection[str], extra: Sequence[Constraint] = ()
    ) -> Values:
        """Return `point` if it is in the domain, or else a nearby point that is.

        It varies each of `name_groups` in turn, until one succeeds. `extra` narrows the domain.
        """
        if not (extra or self.formula.declarations.assumptions or self.formula.hidden_constraints):
            return point  # decoding satisfies the kinds
        if (violated := self.find_violated(point, [*self.formula.constraints, *extra])) is None:
            return point
        constraints = [*_get_constraints(self.formula, self.faces), *extra]
        for names in name_groups:
            symbols = [sp.Symbol(name) for name in names]
            if not violated.expr.has(*symbols):
                continue
            fixed = {name: value for name, value in point.items() if name not in names}
            intervals = {name: self._get_truncated_intervals(name, fixed) for name in names}
            coupled = [c for c in constraints if c.expr.has(*symbols) and not _is_bound(c, symbols)]
            with suppress(InputError), np.errstate(all="ignore"):  # a root is past a size limit
                projected = Projection(self.formula, point, intervals).solve(coupled)
                if projected and self.find_violated(projected, constraints) is None:
                    return projected
        raise InfeasibleDrawError(
            f"no example was found that satisfies {violated.source or violated}"
        )

    def contains(self, point: Values) -> bool:
        """Return whether `point` is in the domain, and within the options."""
        if self.find_violated(point, _get_constraints(self.formula, self.faces)):
            return False
        return all(
            (x >= limited.lower or limited.lower == full.lower)
            and (x <= limited.upper or limited.upper == full.upper)
            for name in ("f", "P")
            for x, full, limited in zip(
                get_vector(point, name),
                self.get_intervals(name, point),
                self._get_truncated_intervals(name, point),
                strict=True,
            )
        )

    def find_violated(self, point: Values, constraints: Sequence[Constraint]) -> Constraint | None:
        return next((c for c in constraints if not self.satisfies(point, c)), None)

    def satisfies(self, point: Values, constraint: Constraint) -> bool:
        """Return whether `constraint` certainly holds at `point`."""
        with suppress(Skip, InputError), precision(128):
            (balls,) = evaluate_balls(self.formula, (constraint.expr,), point, self.n)
            if all(map(constraint.is_satisfied_by, balls)):
                return True
            if not any(map(constraint.is_violated_by, balls)):
                entries = set(evaluate_exactly(self.formula, constraint.expr, point, self.n))
                return all(get_sign(sp.expand(x)) in constraint.allowed_signs for x in entries)
        return False

    def get_intervals(self, name: str, values: Values) -> list[Interval]:
        """Return the interval of each entry of `name`, from the bounds that `values` determine."""
        bounds = _get_bounds(self.formula, self.faces)[name]
        used = {symbol.name for bound in bounds for symbol in bound.value.free_symbols}
        inputs = frozendict({key: _freeze_value(x) for key, x in values.items() if key in used})
        return [*_compute_intervals(self, name, inputs)]

    def get_default_weight(self, values: Values) -> list[Exact]:
        """Return the w of a domain f ≥ log w, and else 1 at each point."""
        declarations = self.formula.declarations
        if not isinstance(declarations.f, sp.log):
            return [Fraction(1)] * self.n
        w = declarations.f.args[0].xreplace(declarations.scalar_values)
        return list(map(to_fraction, evaluate_exactly(self.formula, w, values, self.n)))

    def _get_truncated_intervals(self, name: str, values: Values) -> list[Interval]:
        is_limited = name == "f" or (name == "P" and self.formula.declarations.P == "real")
        largest = self.largest if is_limited else None
        return [interval.truncate(largest) for interval in self.get_intervals(name, values)]

    def _project_move(self, start: Values, end: Values, radius: Exact, w: list[Exact]) -> Values:
        """Project `end`, and shorten the move while that takes it beyond `radius`."""
        for _ in range(3):
            with suppress(InfeasibleDrawError):
                projected = replace(self, largest=None).project_point(end, ["f", "P"])
                if projected is end:
                    return end
                df, dP = (abs(np.array(projected[x]) - np.array(start[x])) for x in "fP")
                if max(df / w) + dP @ w <= radius:
                    return projected
            end = end | {
                x: [
                    (a + b) / 2
                    for a, b in zip(get_vector(start, x), get_vector(end, x), strict=True)
                ]
                for x in "fP"
            }
        return start

    def _decode_measure(self, encoded: EncodedVector) -> list[Fraction]:
        if self.formula.declarations.P == "simplex":
            return decoding.decode_probabilities(*encoded, self.faces)
        if self.formula.declarations.P == "positive":
            return decoding.decode_positives(*encoded)
        return decoding.decode_reals(*encoded, self.largest)

    def _decode_change(
        self, P: list[Exact], encoded: EncodedVector, is_transfer: bool
    ) -> list[Exact]:
        """Return a step that keeps the kind of P: to another measure, or between two points."""
        source, sink = (encoded.codes.index(select(encoded.codes)) for select in (min, max))
        if not is_transfer or source == sink:
            return [new - old for old, new in zip(P, self._decode_measure(encoded), strict=True)]
        may_vanish = self.faces and self.formula.declarations.P == "simplex"
        mass = P[source] if may_vanish else P[source] * Fraction(9, 10)
        return [mass * ((i == sink) - (i == source)) for i in range(self.n)]


def to_state(point: Values) -> State:
    return State(get_vector(point, "f"), get_vector(point, "P"))


def to_point(state: State, parameters: Values) -> Values:
    columns = {"f": state.f_column, "P": state.P_column}
    return parameters | {name: [*map(to_fraction, x.to_exact())] for name, x in columns.items()}


def get_open_parameters(formula: Formula) -> list[Parameter]:
    """Return the parameters that have a kind and no value."""
    formula.declarations.reject_coordinate_formulas("a generated example")
    return [p for p in formula.declarations.parameters.values() if p.value is None]


def _freeze_value(value: object) -> Hashable:
    is_sequence = isinstance(value, list | tuple | np.ndarray)
    return tuple(map(_freeze_value, cast(Sequence[object], value))) if is_sequence else value


@lru_cache(maxsize=256)
def _compute_intervals(space: StateSpace, name: str, values: Inputs) -> list[Interval]:
    formula = space.formula
    known = values.keys() | formula.declarations.arrays.keys()
    size = space.n if sp.Symbol(name) in formula.vectors else 1
    intervals = [Interval()] * size
    for bound in _get_bounds(formula, space.faces)[name]:
        if all(symbol.name in known for symbol in bound.value.free_symbols):
            ends = evaluate_exactly(formula, bound.value, values, space.n)
            for index, end in enumerate(ends):  # a scalar is bounded by every entry
                end_bound = bound._replace(value=end)
                intervals[index % size] = intervals[index % size].intersect(end_bound)
    return intervals


@lru_cache(maxsize=64)
def _get_constraints(formula: Formula, faces: bool) -> tuple[Constraint, ...]:
    """Return `formula.constraints`, and those that the kinds of P and the parameters imply."""
    declarations = formula.declarations
    constraints = [*formula.constraints, *declarations.measure_constraints]
    if not faces and declarations.P == "simplex":
        constraints.append(Constraint(sp.Symbol("P"), ">"))
    for parameter in get_open_parameters(formula):
        constraints += _get_kind_constraints(parameter)
    return tuple(constraints)


def _get_kind_constraints(parameter: Parameter) -> list[Constraint]:
    symbol, min_sign = parameter.symbol, KINDS[parameter.kind][1]
    if parameter.rank == 2 or min_sign < 0:
        return []
    if parameter.kind == "weight":
        return [Constraint(symbol - 1, ">=")]
    total = [Constraint(Total(symbol) - 1, "==")] if parameter.kind == "probability" else []
    return [Constraint(symbol, ">" if min_sign else ">="), *total]


@lru_cache(maxsize=64)
def _get_bounds(formula: Formula, faces: bool) -> dict[str, list[SymbolBound]]:
    names = [parameter.name for parameter in get_open_parameters(formula)]
    return collect_bounds([*names, "f", "P"], _get_constraints(formula, faces))


def _is_bound(constraint: Constraint, symbols: Sequence[sp.Symbol]) -> bool:
    """Return whether `constraint` bounds one of `symbols` independently of the others."""
    bounds = (bound for symbol in symbols for bound in find_bounds(symbol, [constraint]))
    return any(not bound.value.has(*symbols) for bound in bounds)
