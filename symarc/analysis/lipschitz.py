"""Two-sided bounds on the Lipschitz constant of the field: the K of inequality (13)."""

import decimal
import math
import time
from dataclasses import dataclass
from itertools import product

import numpy as np
lazy import sympy as sp

from symarc.aliases import NumberLike
from symarc.analysis.ascent import NormAscent
from symarc.analysis.ball import MetricBall
from symarc.analysis.branch_and_bound import MAX_POINT_COUNT, BranchAndBound
from symarc.analysis.derivatives import get_field_derivatives
from symarc.analysis.relaxation import Relaxation
from symarc.analysis.singularity import Singularity
from symarc.analysis.witness import Quotient, certify_quotient
from symarc.errors import ArgumentHint, InputError, format_truncated
from symarc.states.state import State
from symarc.states.weights import WeightLike, get_weight_column
from symarc.symbolic.constants import get_sign
from symarc.symbolic.exact import to_exact_number
from symarc.symbolic.formula import Formula

_MIN_MAGNITUDE, _MAX_MAGNITUDE = 1e-100, 1e100
_INITIAL_ASCENT_STEPS, _RESTART_ASCENT_STEPS = 32, 8
_RESTART_PERIOD = 16
_MIN_MARGIN, _MAX_MARGIN = 1e-13, 1e-4
_MIN_RELAXATION_POINT_COUNT = 4  # below it, branch and bound alone is faster
_MAX_WALL_TIME_FACTOR = 3


@dataclass(frozen=True)
class LipschitzBound:
    """Proved bounds on the best Lipschitz constant of the field in a ball.

    Attributes:
        lower: At most the difference quotient of the two states in `witness`.
        upper: At least the quotient of every two states in the ball and the domain.
        witness: Two exact states in the ball and the domain. If none were found, it is None and
            `lower` is 0.
        converged: Whether upper ≤ (1 + tolerance)·lower.
        singularity: Why `upper` is infinite, or None.

    >>> from symarc import Hamiltonian, State
    >>> Hamiltonian("Total(f**3)").bound_lipschitz_constant(State([1, 2]), tolerance=1e-3)
    29.99... <= K <= 30.0...
    """

    lower: float
    upper: float
    witness: tuple[State, State] | None
    converged: bool
    singularity: Singularity | None

    def __repr__(self) -> str:
        lower = _format_bound(self.lower, decimal.ROUND_FLOOR)
        text = f"{lower} <= K <= {_format_bound(self.upper, decimal.ROUND_CEILING)}"
        if self.singularity:
            return f"{text}: {self.singularity}"
        return text if self.converged else f"{text} (not converged)"


def bound_lipschitz_constant(
    formula: Formula,
    centre: State,
    radius: NumberLike,
    weight: WeightLike,
    tolerance: NumberLike,
    seconds: NumberLike,
) -> LipschitzBound:
    exact_radius = _validate_positive(radius, "radius")
    relative_gap = float(_validate_positive(tolerance, "tolerance"))
    timeout = float(_validate_positive(seconds, "seconds"))
    weight_column = get_weight_column(centre, weight)
    with np.errstate(all="ignore"):
        ball = MetricBall(formula, centre, exact_radius, weight_column)
        if not (ball.origin.is_finite & ball.scale.is_finite).all():
            raise InputError("centre or weight is past the range of float64", "rescale it")
        return _Refinement(ball, relative_gap, timeout).run()


class _Refinement:
    """Raises the lower bound and lowers the upper one, until they meet or the timeout passes."""

    def __init__(self, ball: MetricBall, tolerance: float, timeout: float) -> None:
        self._processor_deadline = time.thread_time() + timeout
        self._wall_deadline = time.monotonic() + _MAX_WALL_TIME_FACTOR * timeout
        self.ball, self.tolerance = ball, tolerance
        self.derivatives = get_field_derivatives(ball.formula)
        self.ascent = NormAscent(ball, self.derivatives)
        self.quotient: Quotient | None = None
        self.upper = math.inf if any(x != 0 for x in self.derivatives.block_expressions) else 0.0
        self._certified_norm = -1.0

    @property
    def lower(self) -> float:
        return self.quotient.lower if self.quotient else 0.0

    @property
    def target(self) -> float:
        return self.lower * (1 + self.tolerance) * (1 - 2.0**-50)

    def run(self) -> LipschitzBound:
        self._raise_lower(_INITIAL_ASCENT_STEPS)
        relaxation, singularity = Relaxation(self.ball, self.derivatives), None
        if self.ball.n >= _MIN_RELAXATION_POINT_COUNT:
            self._run_relaxation(relaxation)
        if self.ball.n <= MAX_POINT_COUNT and not self._is_finished():
            singularity = self._run_branch_and_bound()
        elif not self._is_finished():
            self._raise_lower(_INITIAL_ASCENT_STEPS)
        if math.isinf(self.upper) and not singularity:
            self._run_relaxation(relaxation)
            singularity = relaxation.identify_singularity() if math.isinf(self.upper) else None
        witness = self.quotient.states if self.quotient else None
        converged = self.upper <= self.target
        return LipschitzBound(self.lower, self.upper, witness, converged, singularity)

    def _run_relaxation(self, relaxation: Relaxation) -> None:
        for bound in relaxation.iterate_bounds():
            self.upper = min(self.upper, bound)
            if self._is_finished():
                return

    def _run_branch_and_bound(self) -> Singularity | None:
        search = BranchAndBound(self.ball, self.derivatives)
        round_count = 0
        while not self._is_timed_out() and self.upper > self.target and search.refine(self.target):
            round_count += 1
            if round_count % _RESTART_PERIOD == 0 and math.isfinite(search.upper):
                self.ascent.restart_from(search.get_best_offsets(self.ascent.size // 2))
                self._raise_lower(_RESTART_ASCENT_STEPS)
        self.upper = min(self.upper, search.upper)
        return search.singularity if math.isinf(self.upper) else None

    def _raise_lower(self, step_count: int) -> None:
        for _ in range(step_count):
            if self._is_timed_out():
                break
            self.ascent.step()
        best, slack = self.ascent.get_best(), min(self.tolerance, 1) / 50
        if not best.norm > self._certified_norm * (1 + slack) or best.norm < 0:
            return
        self._certified_norm = float(best.norm)
        # The wider the margin, the shorter the witness's decimals; a steep norm needs a narrow one.
        for margin, sign in product((slack / 10, slack / 1e5, _MIN_MARGIN), (1, -1)):
            margin = min(max(margin, _MIN_MARGIN), _MAX_MARGIN)
            quotient = certify_quotient(self.ball, best.offset, sign * best.direction, margin)
            if quotient and quotient.lower >= self.lower:
                self.quotient = quotient
            if self.quotient and (self.lower >= best.norm * (1 - slack) or self._is_timed_out()):
                return

    def _is_timed_out(self) -> bool:
        return (
            time.thread_time() > self._processor_deadline or time.monotonic() > self._wall_deadline
        )

    def _is_finished(self) -> bool:
        return self.upper <= self.target or self._is_timed_out()


def _validate_positive(value: NumberLike, name: str) -> sp.Expr:
    number = to_exact_number(value, name)
    if get_sign(number) <= 0 or not _MIN_MAGNITUDE <= float(number) <= _MAX_MAGNITUDE:
        raise InputError(
            t"{ArgumentHint(name)} is {format_truncated(value)}",
            f"give a positive number from {_MIN_MAGNITUDE} to {_MAX_MAGNITUDE}",
        )
    return number


def _format_bound(value: float, rounding: str) -> str:
    rounded = decimal.Context(prec=6, rounding=rounding).create_decimal_from_float(value)
    return f"{float(rounded):.6g}"
