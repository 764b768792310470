"""The states of a context, as functions of unconstrained coordinates."""

from collections.abc import Collection, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from symarc.search.samples import Floats, Mask, Samples, evaluate_constant
from symarc.verifier.context import Context, Entries
from symarc.verifier.terms import ONE, Claim, Term, make_total

type Coordinates = dict[str, Floats]  # by name; COUNTS holds the multiplicities of the points

COUNTS = "#"
_SAMPLE_COUNT, _MIN_SAMPLE_COUNT = 200, 40


class Equation(NamedTuple):
    """`term` is made 0 by a "shift" or a "scale" of one symbol, or its "spread" about its mean."""

    term: Term
    adjustment: str


class Space:
    """States with `size` listed points. Each symbol is placed within the bounds that earlier
    symbols give it, and then adjusted to its equations. Other constraints are only tested."""

    def __init__(
        self, context: Context, names: Collection[str], hypotheses: Sequence[Claim], size: int
    ) -> None:
        self.context, self.hypotheses, self.size = context, hypotheses, size
        symbols = [symbol for name, symbol in context.symbols.items() if name in names]
        self.symbols = [symbol for symbol in symbols if symbol.name not in context.arrays]
        self.fixed = {
            x.name: _to_floats(context.arrays[x.name]).reshape(1, *self.get_shape(x))
            for x in symbols
            if x.name in context.arrays
        }
        masses = {claim.term for claim in hypotheses if claim.relation == "=="}
        self.weights = {
            x.name for x in self.symbols if make_total(x) - ONE in masses and context.holds(x, ">=")
        }
        self.bounds: dict[str, list[Claim]] = {}
        self.equations: dict[str, list[Equation]] = {}
        known = set(self.fixed)
        for symbol in self.symbols:
            known.add(symbol.name)
            claims = [
                x for x in hypotheses if symbol.name in x.term.names and x.term.names <= known
            ]
            self._classify_claims(symbol, claims)

    def get_shape(self, symbol: Term) -> tuple[int, ...]:
        return {"scalar": (1,), "vector": (self.size,)}.get(symbol.operator, (self.size, self.size))

    def to_samples(self, coordinates: Coordinates) -> Samples:
        samples = Samples(self.fixed, coordinates[COUNTS])
        for symbol in self.symbols:
            name = symbol.name
            values = self._map_symbol_to_range(symbol, coordinates[name], samples)
            equations = self.equations[name]
            for equation in equations * (1 if len(equations) < 2 else 2):
                values = _solve_equation(partial(samples.replace, name), equation, values)
            samples = samples.replace(name, values)
        return samples

    def contains(self, samples: Samples) -> Mask:
        is_inside = samples.check_claims(self.hypotheses)
        for symbol in self.symbols:
            values = samples.values[symbol.name]
            is_inside = is_inside & np.isfinite(values).reshape(len(values), -1).all(axis=1)
        return is_inside

    def _classify_claims(self, symbol: Term, claims: list[Claim]) -> None:
        name = symbol.name
        bounds, equations = self.bounds[name], self.equations[name] = [], list[Equation]()
        for claim in claims:
            is_local = claim.term.is_pointwise or not symbol.is_pointwise
            if is_local and claim.relation != "!=" and _is_affine(claim.term, symbol, False):
                bounds.append(claim)
        for term, relation in claims:
            is_mass = name in self.weights and term is make_total(symbol) - ONE
            if relation == "==" and (term, relation) not in bounds and not is_mass:
                if equations or name in self.weights:
                    adjustment = "spread"
                else:
                    is_shift = not bounds and (
                        _is_affine(term, symbol, True) or "exp(" in term.text
                    )
                    adjustment = "shift" if is_shift else "scale"
                equations.append(Equation(term, adjustment))

    def _map_symbol_to_range(self, symbol: Term, raw: Floats, samples: Samples) -> Floats:
        name = symbol.name
        if symbol.operator == "matrix":
            if name in self.context.semidefinite_matrices:
                return raw @ raw.swapaxes(-1, -2)
            return abs(raw) if name in self.context.facts.entry_ranges else raw
        if name in self.weights:
            return abs(raw) / ((abs(raw) * samples.counts) @ np.ones((self.size, 1)))
        if not self.bounds[name]:
            return raw
        lower, upper = self._find_range(symbol, samples)
        between = lower + (upper - lower) / (1 + 1 / abs(raw))
        one_sided = np.where(np.isfinite(lower), lower + abs(raw), upper - abs(raw))
        return np.choose(np.isfinite(lower) + 1 * np.isfinite(upper), [raw, one_sided, between])

    def _find_range(self, symbol: Term, samples: Samples) -> tuple[Floats, Floats]:
        lower, upper = np.full((1, 1), -np.inf), np.full((1, 1), np.inf)
        at_zero, at_one = (samples.replace(symbol.name, np.full((1, 1), x)) for x in (0.0, 1.0))
        for term, relation in self.bounds[symbol.name]:
            offset = at_zero.evaluate(term)
            slope = at_one.evaluate(term) - offset
            above = np.where((slope > 0) | (relation == "=="), -offset / slope, -np.inf)
            below = np.where((slope < 0) | (relation == "=="), -offset / slope, np.inf)
            if not symbol.is_pointwise:
                above, below = above.max(-1, keepdims=True), below.min(-1, keepdims=True)
            lower, upper = np.fmax(lower, above), np.fmin(upper, below)
        return lower, upper


def select(coordinates: Coordinates, rows: Sequence[int] | np.ndarray) -> Coordinates:
    return {name: values[rows] for name, values in coordinates.items()}


def list_counts(context: Context, size: int) -> Floats:
    """Return the counts of a state with `size` listed points, or as near as the context allows."""
    count = context.enclose(make_total(ONE))
    point_count = int(min(max(size, count.lower + count.lower_open), count.upper))
    if context.arrays or point_count <= size:
        return np.ones(max(point_count, 1))
    return np.array([1.0] * (size - 1) + [point_count - size + 1])


def draw_samples(context: Context, names: frozenset[str], hypotheses: Sequence[Claim]) -> Samples:
    """Return states of moderate size that satisfy `hypotheses`. There may be none."""
    counts = list_counts(context, 3)
    space, random = Space(context, names, hypotheses, len(counts)), np.random.default_rng(0)
    target = max(4, min(_SAMPLE_COUNT, 4000 // len(counts)))
    for sample_count in target, 12 * target:
        coordinates = {COUNTS: counts[None]}
        for symbol in space.symbols:
            shape = (sample_count, *space.get_shape(symbol))
            spread = random.choice([0.3, 1.0, 1.0, 2.5], (sample_count, *[1] * (len(shape) - 1)))
            normal = spread * random.normal(size=shape)
            is_bounded = space.bounds[symbol.name]
            coordinates[symbol.name] = np.exp(1.3 * normal) if is_bounded else 1.5 * normal
        samples = space.to_samples(coordinates)
        rows = np.flatnonzero(space.contains(samples) & np.ones(sample_count, dtype=bool))
        if len(rows) >= min(_MIN_SAMPLE_COUNT, target):
            break
    values = {name: x[rows[:target]] if len(x) > 1 else x for name, x in samples.values.items()}
    return Samples(values, samples.counts)


def draw_degenerate_samples(
    context: Context, names: frozenset[str], hypotheses: Sequence[Claim]
) -> Samples:
    """Return valid states whose vectors are constant or 0, where inequalities tend to be tight."""
    counts = list_counts(context, 3)
    space, coordinates = Space(context, names, hypotheses, len(counts)), {COUNTS: counts[None]}
    for symbol in space.symbols:
        shape = space.get_shape(symbol)
        second = np.ones(shape) if space.bounds[symbol.name] else np.zeros(shape)
        coordinates[symbol.name] = np.stack([np.ones(shape), second])
    samples = space.to_samples(coordinates)
    rows = np.flatnonzero(space.contains(samples) & np.ones(2, dtype=bool))
    values = {name: x[rows] if len(x) > 1 else x for name, x in samples.values.items()}
    return Samples(values, samples.counts)


@lru_cache(maxsize=8)
def _to_floats(entries: Entries) -> Floats:
    return np.array([evaluate_constant(entry) for entry in entries])


def _is_affine(term: Term, symbol: Term, within_sums: bool) -> bool:
    varying = [x for x in term.arguments if symbol.name in x.names]
    is_linear = (
        term.operator == "add"
        or (term.operator == "multiply" and len(varying) == 1)
        or (term.operator in ("Total", "Apply") and within_sums)
    )
    return term is symbol or is_linear and all(_is_affine(x, symbol, within_sums) for x in varying)


def get_spread_weight(equation: Equation, symbol_name: str) -> str | None:
    """Return "P" if a spread keeps the mean under P, or None for the plain mean."""
    return "P" if "P" in equation.term.names and symbol_name != "P" else None


def _solve_equation(bind: partial[Samples], equation: Equation, values: Floats) -> Floats:
    """Adjust `values` by Newton's method, with finite differences."""
    samples = bind(values)
    weights = (
        samples.values.get(get_spread_weight(equation, bind.args[0]) or "", 1) * samples.counts
    )
    for _ in range(12):
        samples = bind(values)
        residual = samples.evaluate(equation.term)[:, :1]
        if not (abs(residual) > samples.estimate_error(equation.term)[:, :1]).any():
            break
        mean = (values * weights).sum(-1, keepdims=True) / weights.sum(-1, keepdims=True)
        directions = {"shift": np.ones((1, 1)), "scale": values, "spread": values - mean}
        direction = directions[equation.adjustment]
        change = bind(values + 1e-4 * direction).evaluate(equation.term)[:, :1] - residual
        moved = values - np.where(residual == 0, 0, 1e-4 * residual / change) * direction
        values = np.where(abs(moved) < 1e-11 * abs(values), 0, moved)
    return values
