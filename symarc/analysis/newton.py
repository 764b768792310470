"""A damped Newton iteration in floats, which gives the starting point of a proof."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from symarc.analysis.derivatives import FieldDerivatives
from symarc.analysis.reduction import Reduction, Symmetry, get_reduction
from symarc.numeric.arithmetics.bounded import bound_roundoff
from symarc.numeric.arithmetics.floats import Floats
from symarc.numeric.arithmetics.protocol import Array
from symarc.numeric.columns import Column

_MAX_ITERATIONS = 200
_MAX_HALVINGS = 30
_STEP_TOLERANCE = 1e-10
_RESIDUAL_TOLERANCE = 1e-6
_RANK_TOLERANCE = 1e-7
_PROBE_DISTANCE = 2.0**-6


class Strategy(Enum):
    LINEAR = auto()
    POSITIVE = auto()  # a mass decreases in log P, and so stays positive
    LOGARITHMIC = auto()  # also, its equation is the rate of log P, which resolves a tiny mass


class Iterate(NamedTuple):
    f: Array
    P: Array


class NewtonSolver:
    """Runs under `np.errstate(all="ignore")`."""

    def __init__(
        self,
        derivatives: FieldDerivatives,
        symmetry: Symmetry,
        columns: Mapping[str, Column],
        strategy: Strategy,
    ) -> None:
        self.derivatives, self.symmetry, self.strategy = derivatives, symmetry, strategy
        self.parameters = {name: column.floats for name, column in columns.items()}
        self.floats = Floats(len(columns["f"]), self.parameters)
        self._field = derivatives.field.program.bind(self.floats)
        self._product = derivatives.product.bind(self.floats)

    def get_reduction(self, point: Iterate) -> Reduction:
        """Eliminate the largest mass, which loses no digits."""
        return get_reduction(self.symmetry, len(point.P), int(point.P.argmax()))

    def solve(self, point: Iterate) -> Iterate:
        """Iterate until the step is negligible or the residual stops decreasing."""
        for _ in range(_MAX_ITERATIONS):
            reduction = self.get_reduction(point)
            residual, jacobian = (
                self._compute_equations(reduction, point),
                self._differentiate(point),
            )
            scales = self._get_scales(reduction, point)
            jacobian = jacobian * scales
            if self.strategy is Strategy.LOGARITHMIC:
                masses = _get_masses(reduction, point)
                jacobian /= np.where(masses > 0, masses, 1)[:, None]
                jacobian -= np.diag(residual * (masses > 0))
            if not (residual.any() and np.isfinite(residual).all() and np.isfinite(jacobian).all()):
                break
            # The step of minimum norm finds the nearest member of a family.
            step = np.linalg.lstsq(jacobian, -residual)[0]
            successor = self._search_line(reduction, point, step * scales, residual)
            point = successor or point
            if successor is None or abs(step).max() < _STEP_TOLERANCE:
                break
        return point

    def compute_residual(self, reduction: Reduction, point: Iterate) -> Array:
        return reduction.reduce(*self._field(self.parameters | point._asdict()))

    def has_converged(self, point: Iterate) -> bool:
        """Return whether each residual is what a negligible step, or rounding, accounts for."""
        reduction, inputs = self.get_reduction(point), self.parameters | point._asdict()
        f_error, P_error = bound_roundoff(self.derivatives.field.program, self.floats, inputs, {})
        is_P_rate = reduction.reduce(0 * point.f, np.ones_like(point.P)) > 0
        roundoff = np.where(is_P_rate, reduction.reduce(0 * point.f, P_error), 2 * f_error.max())
        scales = self._get_scales(reduction, point)
        allowed = _RESIDUAL_TOLERANCE * abs(self._differentiate(point)) @ scales
        residual = abs(self.compute_residual(reduction, point))
        return bool(np.all(residual <= allowed + 8 * np.nan_to_num(roundoff)))

    def is_in_family(self, point: Iterate) -> bool:
        """Return whether a small move, as along the null space, leads to another equilibrium."""
        reduction = self.get_reduction(point)
        _, singular_values, rows = np.linalg.svd(self._differentiate(point))
        null_space = rows[
            singular_values <= _RANK_TOLERANCE * singular_values[0] + singular_values[-1]
        ]
        direction = np.random.default_rng(0).normal(size=len(null_space)) @ null_space
        step = direction * (_PROBE_DISTANCE / abs(direction).max())
        inward = point._replace(P=point.P + _PROBE_DISTANCE * (point.P.mean() - point.P))
        for start in (
            self._apply_step(reduction, point, step),
            self._apply_step(reduction, point, -step),
            inward,
        ):
            end = start if self.has_converged(start) else self.solve(start)
            distance = np.abs(np.subtract(end, point)).max()
            if 1 / 8 < distance / _PROBE_DISTANCE < 8 and self.has_converged(end):
                return True
        return False

    def _compute_equations(self, reduction: Reduction, point: Iterate) -> Array:
        residual = self.compute_residual(reduction, point)
        if self.strategy is not Strategy.LOGARITHMIC:
            return residual
        masses = _get_masses(reduction, point)
        return residual / np.where(masses > 0, masses, 1)

    def _differentiate(self, point: Iterate) -> Array:
        inputs = self.parameters | point._asdict()
        return self.get_reduction(point).compute_jacobian(self._product, inputs)

    def _get_scales(self, reduction: Reduction, point: Iterate) -> Array:
        """Return the size against which each unknown's step is measured."""
        scales = np.full(reduction.size, abs(reduction.reduce(*point)).max(initial=1))
        if self.strategy is Strategy.LINEAR:
            return scales
        masses = _get_masses(reduction, point)
        return np.where(masses > 0, masses, scales)

    def _search_line(
        self, reduction: Reduction, point: Iterate, step: Array, residual: Array
    ) -> Iterate | None:
        # A longer step tends to pass the nearest equilibrium.
        step = step * min(1, abs(reduction.reduce(*point)).max(initial=1) / abs(step).max())
        scale = abs(residual).max()
        for halvings in range(_MAX_HALVINGS):
            trial = self._apply_step(reduction, point, step / 2**halvings)
            trial_norm = np.linalg.norm(self._compute_equations(reduction, trial) / scale)
            if trial_norm < np.linalg.norm(residual / scale):
                return trial
        return None

    def _apply_step(self, reduction: Reduction, point: Iterate, step: Array) -> Iterate:
        f_step, P_step = reduction.expand(step)
        masses = point.P + P_step
        if self.strategy is not Strategy.LINEAR:
            masses = np.where(P_step < 0, point.P * np.exp(P_step / point.P), masses)
            if self.symmetry is Symmetry.FIXED_MASS:
                masses *= point.P.sum() / masses.sum()
        return Iterate(point.f + f_step, masses)


def _get_masses(reduction: Reduction, point: Iterate) -> Array:
    """Return each unknown that is a mass, and 0 for the others."""
    return reduction.reduce(0 * point.f, point.P)
