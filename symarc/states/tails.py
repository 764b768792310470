"""How much of the prior and of the posterior lies outside the range of a grid."""

import math
import os
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from symarc.errors import ArgumentHint, InputError, Message, Text
from symarc.numeric.arithmetics.floats import Floats
from symarc.numeric.columns import Column
from symarc.states.callables import VectorisedFunction
from symarc.states.formula_column import FormulaColumn, get_evaluator
from symarc.states.functions import SampledColumn
from symarc.states.grid import Grid, stack_columns
from symarc.symbolic.exact import to_float

_PACKAGE_DIRECTORY = f"{Path(__file__).parents[1]}{os.sep}"
_WARNING_THRESHOLD, _ERROR_THRESHOLD = 1e-6, 0.05
_MAX_RAYS_PER_FACE = 100
_NEAR_EXTENT, _MAX_EXTENT = 5, 100  # lengths of a ray, as log10 of widths of the range
_POINTS_PER_DECADE = 30
_logsumexp = partial(np.logaddexp.reduce, axis=None)  # SciPy's has 20 times the overhead


class CutOffWarning(UserWarning):
    """The range of a grid leaves out a small part of the prior or of the posterior.

    >>> import warnings
    >>> from symarc import State
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     state = State.on_grid(0, "exp(-theta**2/2)", (-4, 4), 100)
    >>> caught[0].category.__name__
    'CutOffWarning'
    """

    def __init__(self, message: Text) -> None:
        self.message = Message(message)
        super().__init__(str(self.message))


class CutOff(NamedTuple):
    """Estimates of the shares of the prior and of the posterior that lie outside a grid."""

    prior: float
    posterior: float


class _Face(NamedTuple):
    """Rays that leave one face of a grid along `axis`, and the log-area that each represents."""

    starts: list[np.ndarray]
    log_sizes: np.ndarray
    axis: int
    end: float
    signed_width: float

    def get_points(self, offsets: np.ndarray) -> np.ndarray:
        """Return points by offset and ray, for `offsets` in widths of the range."""
        coordinates = self.starts.copy()
        coordinates[self.axis] = (self.end + self.signed_width * offsets)[:, None]
        shape = len(offsets), len(self.log_sizes)
        return stack_columns([np.broadcast_to(coordinate, shape) for coordinate in coordinates])


def extend_off_grid(
    column: Column, grid: Grid, logarithm: bool = False
) -> VectorisedFunction | None:
    """Return the function that defines `column`, which gives NaN where it is undefined."""
    if isinstance(column, SampledColumn):
        return _extend_sampled(column, grid, logarithm)
    if not isinstance(column, FormulaColumn):
        return None

    def evaluate(theta: np.ndarray) -> np.ndarray:
        inputs = dict(zip(grid.names, theta.reshape(len(theta), -1).T, strict=True))
        # Evaluator.run would suppress the floating-point errors that `_overflows` tests for.
        return get_evaluator(column.expr, logarithm).program.run(Floats(len(theta)), inputs)[0]

    return evaluate


def _extend_sampled(column: SampledColumn, grid: Grid, logarithm: bool) -> VectorisedFunction:
    """Include a grid point in each call, since the function may normalise over its arguments."""
    scale: VectorisedFunction = np.log if logarithm else np.asarray
    i = column.floats.argmax() if logarithm else column.floats.argmin()

    def evaluate(theta: np.ndarray) -> np.ndarray:
        values = scale(column.function(np.concatenate([grid.floats[[i]], theta])))
        return values[1:] + (scale(column.floats[i]) - values[0])

    return evaluate


def check_cut_off(
    grid: Grid, f: Column, density: Column, log_prior: VectorisedFunction | None
) -> CutOff:
    """Estimate the shares outside the grid; warn of a small one, and refuse a large one.

    A vague prior, which extends past `_NEAR_EXTENT`, stands in for a constant one. Its user means
    the range to cut it off, so its share is never refused.
    """
    if log_prior is None:
        return CutOff(math.nan, math.nan)
    loss = extend_off_grid(f, grid)
    outside, refusable = np.full((2, 2), -np.inf)
    with np.errstate(all="ignore"):
        for face in _iterate_faces(grid):
            masses = _integrate_beyond(face, _NEAR_EXTENT, log_prior, loss)
            if masses is not None:
                refusable = np.logaddexp(refusable, masses)
            elif (extent := _find_extent(face, log_prior)) is not None:
                masses = _integrate_beyond(face, extent, log_prior, loss)
            if masses is not None:
                outside = np.logaddexp(outside, masses)
        inside = _integrate_inside(grid, f, density)
        prior, posterior = 1 / (1 + np.exp(inside - outside))
        is_refused = (1 / (1 + np.exp(inside - refusable)) > _ERROR_THRESHOLD).any()
    shares = CutOff(float(prior), math.nan if loss is None else float(posterior))
    _report_shares(shares, is_refused)
    return shares


def _integrate_beyond(
    face: _Face, extent: int, log_prior: VectorisedFunction, loss: VectorisedFunction | None
) -> tuple[float, float] | None:
    """Return the log-masses of prior and prior·exp(-f) up to 10**extent widths beyond `face`.

    None if the prior's mass has not converged by then.
    """
    offsets = np.append(0, np.logspace(-5, extent, _POINTS_PER_DECADE * (extent + 5)))
    prior = _evaluate_log_masses(face, offsets, log_prior)
    total = _logsumexp(prior)
    if not _logsumexp(prior[-5:]) < total - 6:
        return None
    if loss is None:
        return total, -np.inf
    losses = _evaluate_rays(loss, face.get_points(offsets))
    defined = np.logical_and.accumulate(losses > -np.inf)
    return total, _logsumexp((prior - losses)[defined])


def _find_extent(face: _Face, log_prior: VectorisedFunction) -> int | None:
    """Return the power of ten, in widths beyond `face`, at which the prior's mass ends, if any.

    If it has no finite mass there, as exp(-theta) has none below 0, or none at all, the face is
    the end of its support.
    """
    offsets = np.append(0, np.logspace(0, _MAX_EXTENT, _MAX_EXTENT + 1))
    masses = _evaluate_log_masses(face, offsets, log_prior)[1:].max(axis=1)
    if not masses[-1] < masses.max() - 6 < np.inf:
        return None
    last_significant = np.flatnonzero(masses > masses.max() - 20)[-1]
    return min(int(last_significant) + 2, _MAX_EXTENT)


def _evaluate_log_masses(
    face: _Face, offsets: np.ndarray, log_prior: VectorisedFunction
) -> np.ndarray:
    """Return the prior's log-mass by offset and ray. A ray ends where it is 0 or undefined."""
    points = face.get_points(offsets)
    prior = _evaluate_rays(log_prior, points)
    is_defined = np.logical_and.accumulate(prior > -np.inf)
    steps = np.gradient(offsets) * (offsets > 0)  # a support may end on the face itself
    masses = np.where(is_defined, prior + np.log(steps)[:, None] + face.log_sizes, -np.inf)
    # An overflow is not the end of the support, so it is no evidence that the mass converges.
    lengths = is_defined.sum(axis=0)
    last = masses[lengths - 1, np.arange(len(lengths))]
    (rays,) = np.nonzero((lengths < len(offsets)) & (last > masses.max() - 20))
    if len(rays) and _overflows(log_prior, points[lengths[rays], rays]):
        return np.where(is_defined, masses, last)
    return masses


def _overflows(function: VectorisedFunction, points: np.ndarray) -> bool:
    try:
        with np.errstate(over="raise"):
            function(points)
    except Exception as error:
        return isinstance(error.__cause__ or error, FloatingPointError | OverflowError)
    return False


def _report_shares(shares: CutOff, is_refused: bool) -> None:
    significant = {
        name: share for name, share in shares._asdict().items() if share > _WARNING_THRESHOLD
    }
    if not significant:
        return
    parts = " and ".join(f"{100 * share:.2g}% of the {name}" for name, share in significant.items())
    error = InputError(
        f"the range cuts off about {parts.replace('1e+02', '100')}",
        t"widen it, or pass {ArgumentHint('truncate', True)} if the prior is meant to end there",
    )
    if is_refused:
        raise error
    warnings.warn(CutOffWarning(error.message), skip_file_prefixes=(_PACKAGE_DIRECTORY,))


def _integrate_inside(grid: Grid, f: Column, density: Column) -> np.ndarray:
    """Return the log-masses of prior and prior·exp(-f) on the grid."""
    cells = FormulaColumn(grid.cell, grid.weights, len(grid) if grid.weights else 1).compute_logs()
    if not grid.weights:  # the usual case needs no logarithm at each point
        minimum = f.floats.min()
        likelihoods = minimum - f.floats
        np.exp(likelihoods, out=likelihoods)
        likelihoods *= density.floats
        masses = np.log([density.floats.sum(), likelihoods.sum()])
        if (abs(masses) < 600).all():
            return masses + cells - [0, minimum]
    logs = density.compute_logs() + cells
    return np.array([_logsumexp(logs), _logsumexp(logs - f.floats)])


def _iterate_faces(grid: Grid) -> Iterator[_Face]:
    for k, ends in enumerate(grid.over.values()):
        low, high = map(to_float, ends)
        face = (*grid.shape[:k], 1, *grid.shape[k + 1 :])
        count = math.prod(face)
        chosen = np.arange(count)
        if count > _MAX_RAYS_PER_FACE:  # multiples of the golden ratio have low discrepancy
            chosen = (np.arange(_MAX_RAYS_PER_FACE) * 0.6180339887498949 % 1 * count).astype(int)
        index = np.ravel_multi_index(np.unravel_index(chosen, face), grid.shape)
        sizes = np.ones(len(index))
        for j, weights in enumerate(grid.weights.values()):
            sizes *= weights.get_floats_at(index) if j != k else 1
        area = math.prod(to_float(b - a) for a, b in grid.over.values())
        log_sizes = np.log(sizes / sizes.sum()) + np.log(area)
        starts = [axis.get_floats_at(index) for axis in grid.coordinates.values()]
        for end, width in (low, low - high), (high, high - low):
            yield _Face(starts, log_sizes, k, end, width)


def _evaluate_rays(function: VectorisedFunction, rays: np.ndarray) -> np.ndarray:
    """Evaluate `function` on the rays, with NaN from the first offset at which it raises."""
    try:
        return np.array(function(rays.reshape(-1, *rays.shape[2:]))).reshape(rays.shape[:2])
    except Exception:
        values = np.full(rays.shape[:2], np.nan)
        if len(rays) > 1:
            half = len(rays) // 2
            values[:half] = _evaluate_rays(function, rays[:half])
            if not np.isnan(values[half - 1]).all():
                values[half:] = _evaluate_rays(function, rays[half:])
        return values
