"""A search in floats for the state and direction at which the Jacobian is largest."""

from typing import NamedTuple

import numpy as np

from symarc.analysis.ball import MetricBall
from symarc.analysis.derivatives import COVECTOR, DIRECTION, FieldDerivatives
from symarc.numeric.arithmetics.protocol import Array

_POPULATION_ENTRIES = 1_024  # states × points
_MIN_POPULATION_SIZE = 6
_SELECTION_PERIOD = 8
_RATIO_ITERATIONS = 4


class Candidates(NamedTuple):
    """For each candidate: |J·v| at an offset, for a unit direction v that is itself an offset."""

    norm: Array
    offset: Array
    direction: Array
    covector: Array

    def select(self, index: Array | int) -> Candidates:
        return Candidates(*(part[index] for part in self))


class NormAscent:
    """Maximises u·J(x)·v in turn over u, v and x, by the Frank-Wolfe method in x."""

    def __init__(self, ball: MetricBall, derivatives: FieldDerivatives) -> None:
        self.ball = ball
        self.size = max(_POPULATION_ENTRIES // ball.n, _MIN_POPULATION_SIZE)
        self._random = np.random.default_rng(0)
        self._product = derivatives.product.bind(ball.floats)
        self._adjoint = derivatives.adjoint.bind(ball.floats)
        self._gradient = derivatives.gradient.bind(ball.floats)
        self._scale, self._weight = ball.scale.midpoint, ball.weight.midpoint
        self._step_count = 0
        offsets = self._maximise_linear(self._draw_gradients(self.size))
        offsets[::4] *= self._random.random((len(offsets[::4]), 1)) ** 4
        self._population = self._create_candidates(offsets)

    def get_best(self) -> Candidates:
        return self._population.select(int(self._population.norm.argmax()))

    def restart_from(self, offsets: Array) -> None:
        """Replace the worst candidates by `offsets`, moved into the ball."""
        ball, n = self.ball, self.ball.n
        offsets = offsets[: self.size // 2].copy()
        if ball.is_simplex:
            gains, losses = np.maximum(offsets[:, n:], 0), np.maximum(-offsets[:, n:], 0)
            gain, loss = ((x / self._weight).sum(-1, keepdims=True) for x in (gains, losses))
            offsets[:, n:] = gains * np.fmin(loss / gain, 1) - losses * np.fmin(gain / loss, 1)
        offsets *= np.fmin(ball.radius / compute_offset_norm(offsets), 1)[:, None]
        self._assign_candidates(
            self._population.norm.argsort()[: len(offsets)], self._create_candidates(offsets)
        )

    def step(self) -> None:
        """Move each candidate towards the maximiser of its linearisation, if that improves it."""
        current, scale = self._population, self._scale
        inputs = self.ball.get_float_inputs(current.offset)
        inputs |= _to_inputs(DIRECTION, current.direction * scale)
        inputs |= _to_inputs(COVECTOR, current.covector / scale)
        gradient = _join_parts(self._gradient(inputs), len(current.norm)) * scale
        is_random = ~np.isfinite(gradient) | (self._random.random((self.size, 1)) < 1 / 8)
        gradient = np.where(is_random, self._draw_gradients(self.size), gradient)
        fractions = np.minimum(2.0 ** self._random.uniform(-7, 4, (self.size, 1)), 1)
        offsets = current.offset + fractions * (self._maximise_linear(gradient) - current.offset)
        trial = self._evaluate_offsets(offsets, current.covector)
        improved = np.flatnonzero(trial.norm >= current.norm)
        self._assign_candidates(improved, trial.select(improved))
        self._step_count += 1
        if self._step_count % _SELECTION_PERIOD == 0:
            order, count = current.norm.argsort(), self.size // 3
            self._assign_candidates(order[:count], current.select(order[-count:]))

    def _assign_candidates(self, index: Array, candidates: Candidates) -> None:
        for target, source in zip(self._population, candidates, strict=True):
            target[index] = source

    def _draw_gradients(self, count: int) -> Array:
        """Return random slopes, half of them with a common trend in f."""
        gradients = self._random.standard_cauchy((count, 2 * self.ball.n))
        gradients[::2, : self.ball.n] += self._random.normal(0, 100, (len(gradients[::2]), 1))
        return gradients

    def _create_candidates(self, offsets: Array) -> Candidates:
        covectors = self._find_covectors(self._draw_gradients(len(offsets)))
        return self._evaluate_offsets(offsets, self._evaluate_offsets(offsets, covectors).covector)

    def _evaluate_offsets(self, offsets: Array, covectors: Array) -> Candidates:
        """Choose the best direction for each covector, and then the best covector for that."""
        inputs, scale = self.ball.get_float_inputs(offsets), self._scale
        adjoint = self._adjoint(inputs | _to_inputs(COVECTOR, covectors / scale))
        transposed = _join_parts(adjoint, len(offsets)) * scale
        n, choice = self.ball.n, self._random.random((len(offsets), 1))
        f_directions = np.where(transposed[:, :n] < 0, -1.0, 1.0)
        P_directions = self._find_P_directions(transposed[:, n:])
        f_gain, P_gain = (
            (x * transposed[:, part]).sum(-1, keepdims=True)
            for x, part in ((f_directions, slice(n)), (P_directions, slice(n, None)))
        )
        uses_f = (f_gain >= P_gain) ^ (choice < 1 / 8) | ~P_directions.any(-1, keepdims=True)
        directions = np.concatenate([f_directions * uses_f, P_directions * ~uses_f], -1)
        products = self._product(inputs | _to_inputs(DIRECTION, directions * scale))
        changes = _join_parts(products, len(offsets)) / scale
        norms = compute_offset_norm(changes)
        is_valid = np.isfinite(norms) & self.ball.satisfies_constraints(inputs)
        return Candidates(
            np.where(is_valid, norms, -1), offsets, directions, self._find_covectors(changes)
        )

    def _find_covectors(self, products: Array) -> Array:
        n = self.ball.n
        covectors = np.where(products < 0, -1.0, 1.0)
        covectors[:, :n] *= abs(products[:, :n]).argmax(-1, keepdims=True) == np.arange(n)
        return covectors

    def _find_P_directions(self, gradient: Array) -> Array:
        """Return the unit offsets of P that maximise the product with `gradient`."""
        points, weight = np.arange(self.ball.n), self._weight
        if not self.ball.is_simplex:
            is_best = abs(gradient).argmax(-1, keepdims=True) == points
            return is_best * np.where(gradient < 0, -1.0, 1.0)
        slopes, ratio = gradient * weight, np.zeros((len(gradient), 1))
        for _ in range(_RATIO_ITERATIONS):  # Dinkelbach's method, for (sᵢ - sⱼ)/(wᵢ + wⱼ)
            i, j = ((x - ratio * weight).argmax(-1, keepdims=True) for x in (slopes, -slopes))
            transfer = ((i == points) * 1.0 - (j == points)) / (weight[i] + weight[j])
            ratio = (transfer * slopes).sum(-1, keepdims=True)
        return transfer * weight

    def _maximise_linear(self, gradient: Array) -> Array:
        """Maximise gradient·offset greedily, for a random split of the radius between f and P."""
        ball, n, weight = self.ball, self.ball.n, self._weight
        box, P_gradient = ball.bounding_box, gradient[:, n:]
        budgets = ball.radius * np.clip(self._random.uniform(-1, 2, (len(gradient), 1)), 0, 1)
        if ball.is_simplex:
            receiver = self._find_P_directions(P_gradient).argmax(-1, keepdims=True)
            slopes, costs = P_gradient * weight, weight + weight[receiver]
            gains = (np.take_along_axis(slopes, receiver, -1) - slopes) / costs
            capacities = np.maximum(-box.low[n:], 0) / weight * costs
            losses = _fill_knapsack(gains, capacities, budgets) / costs
            gain = losses.sum(-1, keepdims=True)
            limit = np.maximum(box.high[n:] / weight, 0)[receiver]
            P_offsets = ((receiver == np.arange(n)) * gain - losses) * weight
            P_offsets *= np.fmin(limit / gain, 1)
        else:
            capacities = np.maximum(np.where(P_gradient < 0, -box.low[n:], box.high[n:]), 0)
            P_offsets = np.sign(P_gradient) * _fill_knapsack(abs(P_gradient), capacities, budgets)
        f_radii = np.maximum(ball.radius - abs(P_offsets).sum(-1, keepdims=True), 0)
        f_offsets = np.clip(np.sign(gradient[:, :n]) * f_radii, box.low[:n], box.high[:n])
        return np.concatenate([f_offsets, P_offsets], -1)


def compute_offset_norm(offsets: Array) -> Array:
    """Return max |ξ| + Σ |η| along the last axis."""
    f_part, P_part = np.split(abs(offsets), 2, -1)
    return f_part.max(-1) + P_part.sum(-1)


def _fill_knapsack(gains: Array, capacities: Array, budgets: Array) -> Array:
    """Spend each row's budget on the items with the largest positive gains."""
    order = np.argsort(-gains, -1)
    sizes = np.take_along_axis(capacities * (gains > 0), order, -1)
    amounts = np.empty_like(sizes)
    np.put_along_axis(amounts, order, np.clip(budgets - sizes.cumsum(-1) + sizes, 0, sizes), -1)
    return amounts


def _to_inputs(names: tuple[str, str], vectors: Array) -> dict[str, Array]:
    return dict(zip(names, np.split(vectors, 2, -1), strict=True))


def _join_parts(parts: list[Array], row_count: int) -> Array:
    return np.concatenate([np.broadcast_to(x, (row_count, x.shape[-1])) for x in parts], -1)
