"""The search for a counterexample: draw, climb towards a violation, and make it small and exact."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from symarc.search.budget import Budget
from symarc.search.coordinates import (
    draw_coordinates,
    iterate_extreme_states,
    mutate_coordinates,
    shrink_counterexample,
)
from symarc.search.points import Point, iterate_exact_points
from symarc.search.samples import Floats, Mask, Samples
from symarc.search.scales import find_characteristic_scales
from symarc.search.space import COUNTS, Coordinates, Space, list_counts, select
from symarc.search.targets import VIOLATION, Counterexample, Target
from symarc.verifier.errors import CertificateError
from symarc.verifier.facts import POINT_COUNT
from symarc.verifier.records import Record
from symarc.verifier.statements import Statement
from symarc.verifier.witnesses import check_point

MAX_POINT_COUNT = 10**6
_STATES, _START_COUNT, _CHILDREN, _GENERATIONS = 1500, 48, 8, 24
_MAX_EXTREME_SIZE = 8


class CounterexampleSearch:
    """The search for one target. It is seeded, so each run finds the same counterexample."""

    def __init__(self, target: Target, budget: Budget) -> None:
        self.target, self.budget, self.context = target, budget, target.context
        self.state_count = 0
        self._random = np.random.default_rng(0)
        self._scales = find_characteristic_scales(target.obligation.claim.term)
        self._spaces: dict[int, Space] = {}

    def search_briefly(self) -> Counterexample | None:
        """Try a few hundred states with two or three points."""
        for counts in dict.fromkeys(tuple(list_counts(self.context, size)) for size in (2, 3)):
            if found := self._search(np.array(counts), 300, 0):
                return found
        return None

    def search_thoroughly(self) -> Counterexample | None:
        """Climb from many states, for small n and then for large n."""
        fixed = self.context.facts.values.get(POINT_COUNT)
        n = int(fixed.constant or 0) if fixed else 0
        for size in (5,) if n else (2, 3, 1, 4, 6):
            if found := self._search(list_counts(self.context, size), _STATES, _GENERATIONS):
                return found
        if (found := self._search_extremes()) or self.context.arrays or 0 < n <= 5:
            return found
        has_matrix = any(symbol.operator == "matrix" for symbol in self._get_space(1).symbols)
        found = self._search_classes(n or (40 if has_matrix else MAX_POINT_COUNT), bool(n))
        while not n and found and (count := sum(found.point.counts)) > 8:
            if not (smaller := self._search_classes(count // 2, False)):
                break
            found = smaller
        return found

    def find_failures(
        self, constrain: Callable[[Samples, Floats], Samples], values: Floats
    ) -> Mask:
        """Return, for each of `values`, whether a state fails once `constrain` has imposed it."""
        counts = list_counts(self.context, 3)
        space, each = self._get_space(len(counts)), _limit_states(100, 4 * len(counts))
        coordinates = draw_coordinates(space, self._random, each, counts, self._scales)
        coordinates = select(coordinates, np.tile(np.arange(each), len(values)))
        samples = constrain(space.to_samples(coordinates), np.repeat(values, each)[:, None])
        return (self._score_samples(space, samples)[0] < VIOLATION).reshape(-1, each).any(axis=1)

    def _get_space(self, size: int) -> Space:
        if size not in self._spaces:
            context = self.context
            self._spaces[size] = Space(context, context.symbols, context.hypotheses, size)
        return self._spaces[size]

    def _score_coordinates(self, space: Space, coordinates: Coordinates) -> tuple[Floats, Floats]:
        return self._score_samples(space, space.to_samples(coordinates))

    def _score_samples(self, space: Space, samples: Samples) -> tuple[Floats, Floats]:
        self.budget.add_work(0)
        self.state_count += len(samples.counts)
        is_inside = space.contains(samples) & np.ones(len(samples.counts), dtype=bool)
        margins, objectives = (
            np.where(is_inside & ~np.isnan(x), x, np.inf)
            for x in self.target.compute_scores(space, samples)
        )
        return margins, objectives

    def _search_extremes(self) -> Counterexample | None:
        """Confirm in balls alone, since floats would overflow."""
        counts = list_counts(self.context, 2)
        space = self._get_space(len(counts))
        for state in (
            iterate_extreme_states(space, counts) if len(counts) <= _MAX_EXTREME_SIZE else ()
        ):
            margin = self._score_coordinates(space, state)[0][0]
            if not -VIOLATION < margin < 1e18 and (found := self._confirm(space, state)):
                return found
        return None

    def _search_classes(self, limit: int, is_exact: bool) -> Counterexample | None:
        """Try states of up to `limit` points, which fall into a few classes of equal points."""
        for size in 2, 4:
            shape = _STATES, size
            counts = np.floor((limit / size + 1) ** self._random.random(shape)).clip(
                1, limit // size
            )
            counts = np.where(self._random.random(shape) < 0.4, 1, counts)
            is_filled = self._random.random(_STATES) < (1 if is_exact else 0.2)
            counts[:, -1] += (limit - counts.sum(-1)) * is_filled
            if found := self._search(counts, _STATES, _GENERATIONS):
                return found
        return None

    def _search(self, counts: Floats, state_count: int, generations: int) -> Counterexample | None:
        space = self._get_space(counts.shape[-1])
        state_count = _limit_states(state_count, space.size)
        drawn = draw_coordinates(space, self._random, state_count, counts, self._scales)
        margins, objectives = self._score_coordinates(space, drawn)
        found = self._confirm_violations(space, drawn, margins) or self._confirm_ties(
            space, drawn, margins
        )
        if found or not generations:
            return found
        # The population starts from the best states of each objective, and from arbitrary states.
        share = max(1, min(_START_COUNT, state_count // _CHILDREN) // 4)
        arbitrary = np.argsort(~np.isfinite(margins), kind="stable")
        rankings = [
            np.argsort(_ignore_noise(x, margins), kind="stable") for x in (margins, objectives)
        ]
        starts = np.concatenate(
            [x[:share] for x in (rankings[0], arbitrary, rankings[1], arbitrary[share:])]
        )
        population, count = select(drawn, starts), len(starts)
        uses_margin = np.tile(np.arange(count) < 2 * share, _CHILDREN + 1)
        for _ in range(generations):
            parents = select(population, np.tile(np.arange(count), _CHILDREN))
            children = mutate_coordinates(space, self._random, parents, drawn)
            generation = {
                name: np.concatenate([x, children[name]]) for name, x in population.items()
            }
            margins, objectives = self._score_coordinates(space, generation)
            if found := self._confirm_violations(space, generation, margins):
                return found
            scores = _ignore_noise(np.where(uses_margin, margins, objectives), margins)
            population = select(
                generation, scores.reshape(-1, count).argmin(axis=0) * count + np.arange(count)
            )
        return None

    def _confirm_violations(
        self, space: Space, states: Coordinates, margins: Floats
    ) -> Counterexample | None:
        rows = np.flatnonzero(margins < VIOLATION)
        # A clear violation comes first, and then one with no probability of 0.
        has_zero = sum((states[name][rows] == 0).any(axis=1) for name in space.weights)
        rows = rows[np.argsort(2 * (margins[rows] > -1e6) + (has_zero > 0), kind="stable")]
        return self._confirm_first(space, states, rows[:3], lambda scores: scores < VIOLATION)

    def _confirm_ties(
        self, space: Space, states: Coordinates, margins: Floats
    ) -> Counterexample | None:
        """A strict inequality also fails where its sides are equal."""
        if self.target.obligation.claim.relation not in (">", "!="):
            return None
        rows = np.flatnonzero(abs(margins) <= 1)
        logarithms = (np.log(abs(x[rows]) + 2 * (x[rows] == 0)) for x in states.values())
        complexity = sum(abs(x).sum(axis=tuple(range(1, x.ndim))) for x in logarithms)
        return self._confirm_first(
            space, states, rows[np.argsort(complexity)][:3], lambda x: abs(x) <= 1
        )

    def _confirm_first(
        self,
        space: Space,
        states: Coordinates,
        rows: np.ndarray,
        is_failing: Callable[[Floats], Mask],
    ) -> Counterexample | None:
        for row in rows:
            state = select(states, [row])
            simple = shrink_counterexample(
                space, state, lambda x: is_failing(self._score_coordinates(space, x)[0])
            )
            if found := self._confirm(space, simple) or self._confirm(space, state):
                return found
        return None

    def _confirm(self, space: Space, state: Coordinates) -> Counterexample | None:
        for point in iterate_exact_points(space, state):
            self.budget.add_work(0)
            with suppress(CertificateError):
                if found := self.target.confirm(space, state, point):
                    return found
        return None


def find_example(statement: Statement, budget: Budget) -> Point | None:
    """Return a point that the verifier accepts as inside the scope of `statement`."""
    for space, state in _iterate_feasible_states(statement):
        for point in iterate_exact_points(space, state):
            budget.add_work(0)
            with suppress(CertificateError):
                check_point(statement, Record(point.to_json(statement)))
                return point
    return None


def _iterate_feasible_states(statement: Statement) -> Iterator[tuple[Space, Coordinates]]:
    context, random = statement.context, np.random.default_rng(0)
    scales = [x for claim in context.hypotheses for x in find_characteristic_scales(claim.term)]
    for size, state_count in (1, 1), (2, 40), (1, 400), (3, 2000), (2, 4000), (6, 4000), (40, 400):
        counts = list_counts(context, size)
        space = Space(context, context.symbols, context.hypotheses, len(counts))
        states = {x.name: np.ones((1, *space.get_shape(x))) for x in space.symbols}
        states[COUNTS] = counts[None]
        if state_count > 1:
            count = _limit_states(state_count, len(counts))
            states = draw_coordinates(space, random, count, counts, scales or [1.0])
        rows = np.flatnonzero(space.contains(space.to_samples(states)))
        for row in sorted(rows.tolist(), key=lambda row: row % 4)[:4]:
            yield space, select(states, [row])


def _limit_states(state_count: int, size: int) -> int:
    return max(2, min(state_count, 150_000 // (size * min(size, 120))))


def _ignore_noise(scores: Floats, margins: Floats) -> Floats:
    """Keep climbers away from cases of equality, and from violations that were not confirmed."""
    return np.where(margins < 1000, np.inf, scores)
