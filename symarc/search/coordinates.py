"""Random coordinates of every scale, their mutations, and their simplification."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np

from symarc.search.samples import Floats, Mask
from symarc.search.space import COUNTS, Coordinates, Space, select

_SIMPLE_VALUES = np.array([1, 1, 1, 2, 2, 3, 4, 0.5, 0.25, 10])
_PREFERRED_VALUES = [1, 0, np.inf, 2, -1, 3, -2, 4, 0.5, 5, 10, -3, 0.1, -5, -10, 100, 0.01]
_EXTREME_MAGNITUDES = 1e3, 1e4, 1e6, 1e12, 1e50, 1e300
_MAX_ROUNDED_ENTRIES = 60


def draw_coordinates(
    space: Space, random: np.random.Generator, count: int, counts: Floats, scales: Sequence[float]
) -> Coordinates:
    """Return states of every magnitude, with simple numbers and `scales` among their entries."""
    coordinates = {COUNTS: np.broadcast_to(counts, (count, space.size)).astype(float)}
    for symbol in space.symbols:
        shape = (count, *space.get_shape(symbol))
        broadcast_shape = (count, *[1] * (len(shape) - 1))
        magnitude = np.exp(
            random.normal(size=broadcast_shape) * random.choice([0, 1, 2, 6], broadcast_shape)
        )
        spread = random.choice([0.1, 0.7, 1.5, 4], broadcast_shape)
        values = magnitude * np.exp(random.normal(size=shape) * spread)
        near = 1 + random.normal(size=shape) * random.choice([0, 1e-6, 1e-3, 0.3], shape)
        values = np.where(random.random(shape) < 0.12, random.choice(scales, shape) * near, values)
        simple = random.choice(_SIMPLE_VALUES, shape)
        simple = np.where(random.random(shape) < 0.15, 0, simple)
        if len(space.bounds[symbol.name]) > 1:  # infinity stands for the upper end of a range
            simple = np.where(random.random(shape) < 0.2, np.inf, simple)
        values = np.where(np.arange(count).reshape(broadcast_shape) % 4 == 0, simple, values)
        is_negated = random.random(shape) < random.choice([0, 0.5, 0.5, 1], broadcast_shape)
        values = np.where(is_negated, -values, values)
        if symbol.name in space.weights:  # a large class need not hold all the mass
            values = values / coordinates[COUNTS] ** (random.random(broadcast_shape) < 0.6)
        coordinates[symbol.name] = values
    _copy_weights(space, random, coordinates)
    return coordinates


def _copy_weights(space: Space, random: np.random.Generator, coordinates: Coordinates) -> None:
    """Make probabilities nearly equal in some states, since divergences are compared there."""
    first, *others = sorted(space.weights) or [""]
    for name in others:
        values = coordinates[name]
        noise = random.normal(size=values.shape) * random.choice([0, 0.01, 0.3], (len(values), 1))
        is_copied = random.random((len(values), 1)) < 0.2
        coordinates[name] = np.where(is_copied, coordinates[first] * np.exp(noise), values)


def mutate_coordinates(
    space: Space, random: np.random.Generator, parents: Coordinates, crossover_states: Coordinates
) -> Coordinates:
    """Mutate each state by a random distance, and copy a few entries of `crossover_states`."""
    count = len(parents[COUNTS])
    step_size = 10 ** (0.7 - 6 * random.random(count) ** 2)
    share = random.choice([0.2, 0.5, 1], count)
    rows = random.integers(len(crossover_states[COUNTS]), size=count)
    children = {COUNTS: parents[COUNTS]}
    for symbol in space.symbols:
        old = parents[symbol.name]
        broadcast_shape = (count, *[1] * (old.ndim - 1))
        noise = random.normal(size=old.shape) * (
            random.random(old.shape) < share.reshape(broadcast_shape)
        )
        noise = np.where(
            random.random(broadcast_shape) < 0.15, random.normal(size=broadcast_shape), noise
        )
        noise = noise * step_size.reshape(broadcast_shape)
        new = np.where(random.random(broadcast_shape) < 0.7, old * np.exp(noise), old + noise)
        is_crossover = random.random(old.shape) < 0.03
        children[symbol.name] = np.where(is_crossover, crossover_states[symbol.name][rows], new)
    return children


def iterate_extreme_states(space: Space, counts: Floats) -> Iterator[Coordinates]:
    """Yield simple states with one entry, or one whole symbol, very large or very small."""
    simple = {x.name: np.ones((1, *space.get_shape(x))) for x in space.symbols}
    simple[COUNTS] = counts[None]
    for magnitude, symbol in product(_EXTREME_MAGNITUDES, space.symbols):
        old = simple[symbol.name]
        is_spread = old.size > 1 and symbol.name not in space.weights
        values = [magnitude, 1 / magnitude, *[-magnitude] * (not space.bounds[symbol.name])]
        for value, stop in product(values, (1, None)[: 1 + is_spread]):
            new = old.copy()
            new.flat[:stop] = value
            yield simple | {symbol.name: new}


def shrink_counterexample(
    space: Space, state: Coordinates, is_failing: Callable[[Coordinates], Mask]
) -> Coordinates:
    """Return a state with fewer points and rounder numbers that `is_failing`."""

    def replace_entry(name: str, index: tuple[int, ...], values: Floats) -> Coordinates:
        trials = select(state, np.zeros(len(values), dtype=int))
        np.moveaxis(trials[name], 0, -1)[index] = values
        rows = np.flatnonzero(is_failing(trials))
        return select(trials, rows[:1]) if len(rows) else state

    for _ in range(2):
        for k in [*range(space.size)] * 3:
            if (count := state[COUNTS][0, k]) > 1:
                steps = np.geomspace(1, count, 60)
                smaller_counts = np.unique(np.append(steps, count + 1 - steps).round())
                state = replace_entry(COUNTS, (k,), smaller_counts)
        for symbol in space.symbols:
            old = state[symbol.name][0]
            if old.size > _MAX_ROUNDED_ENTRIES:
                rounded = (np.vectorize(_round_digits)(old, k)[None] for k in (1, 2, 4))
                trials = (state | {symbol.name: values} for values in rounded)
                state = next((trial for trial in trials if is_failing(trial)[0]), state)
                continue
            for index in np.ndindex(old.shape):
                if old[index] not in _PREFERRED_VALUES[: 1 if symbol.name in space.weights else 3]:
                    roundings = [_round_digits(old[index], k) for k in range(1, 16)]
                    values = np.array(_PREFERRED_VALUES + roundings)
                    is_allowed = (values != 0) | (symbol.name not in space.weights)
                    state = replace_entry(symbol.name, index, values[is_allowed])
    return state


def _round_digits(value: float, digits: int) -> float:
    return float(f"{value:.{digits - 1}e}")
