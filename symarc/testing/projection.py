"""Moves drawn values onto constraints: first in floats, and then exactly for the equalities."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np
import sympy as sp
from sympy.solvers.solveset import invert_real
lazy from scipy import linalg, optimize

from symarc.precision import precision
from symarc.symbolic.constants import to_ball
from symarc.symbolic.constraints import Constraint
from symarc.symbolic.exact import to_exact_number
from symarc.symbolic.formula import Formula
from symarc.symbolic.functions import DEFINITIONS
from symarc.symbolic.magnitudes import substitute_constants
from symarc.symbolic.normal_form import is_pointwise
from symarc.testing.case import Exact, Values, get_vector
from symarc.testing.evaluation import evaluate_exactly, evaluate_floats
from symarc.testing.intervals import Interval

_MARGIN = 1e-7  # by which each inequality holds, so that rounding cannot violate it
_DIFFERENCE_STEP = 1e-7
_MAX_EVALUATION_COUNT = 80  # without a solution, each line search would take ten


class Projection:
    """Varies the names in `intervals`, flattened into one vector. The other `values` stay fixed."""

    def __init__(
        self, formula: Formula, values: Values, intervals: Mapping[str, list[Interval]]
    ) -> None:
        self.formula, self.values, self.n = formula, values, len(get_vector(values, "f"))
        self.intervals = [interval for name in intervals for interval in intervals[name]]
        self.start = [x for name in intervals for x in get_vector(values, name)]
        self.floats = {name: np.array(value, dtype=float) for name, value in values.items()}
        self.evaluation_count = 0
        ends = np.cumsum([len(entries) for entries in intervals.values()])
        self.slices = {
            name: slice(end - len(intervals[name]), end)
            for name, end in zip(intervals, ends, strict=True)
        }

    def solve(self, constraints: Sequence[Constraint]) -> Values | None:
        """Return nearby values that should satisfy `constraints`. The caller must check them."""
        equalities = tuple(c.expr for c in constraints if c.relation == "==")
        inequalities = tuple(
            c.expr - sp.Rational(str(_MARGIN)) for c in constraints if ">" in c.relation
        )
        start = np.array(self.start, dtype=float)
        limits = list(map(Interval.get_limits, self.intervals, self.start, strict=True))
        bounds = np.array(limits, dtype=float)
        if (bounds[:, 0] > bounds[:, 1]).any():
            return None
        result = optimize.minimize(
            lambda x: ((x - start) @ (x - start) / 2, x - start),
            start.clip(*bounds.T),
            method="SLSQP",
            jac=True,
            bounds=bounds,
            constraints=[
                {"type": kind, "fun": self._evaluate, "jac": self._differentiate, "args": [group]}
                for kind, group in (("eq", equalities), ("ineq", inequalities))
                if group
            ],
            callback=self._limit_evaluations,
            options={"ftol": 1e-11},
        )
        if not np.isfinite(x := result.x).all():
            return None
        entries = [
            min(max(old if abs(change) < 1e-13 else Fraction(f"{new:.12f}"), lower), upper)
            for old, new, change, (lower, upper) in zip(
                self.start, x, x - start, limits, strict=True
            )
        ]
        if not equalities:
            return self._unflatten(entries)
        slack = np.minimum(1, abs(bounds.T - x).min(0))
        jacobian = np.nan_to_num(self._differentiate(x, equalities)) * slack
        if not abs(self._evaluate(x, equalities)).max() < _MARGIN:
            return None
        pivots = linalg.qr(jacobian, mode="r", pivoting=True)[1][: len(jacobian)]
        return self._solve_for_pivots(equalities, entries, pivots)

    def _limit_evaluations(self, x: np.ndarray) -> None:
        if self.evaluation_count > _MAX_EVALUATION_COUNT:
            raise StopIteration

    def _solve_for_pivots(
        self, equalities: Sequence[sp.Expr], entries: list[Exact], pivots: Sequence[int]
    ) -> Values:
        unknowns = {index: sp.Dummy(real=True) for index in pivots}
        values = self._unflatten([unknowns.get(index, x) for index, x in enumerate(entries)])
        equations = dict.fromkeys(
            equation
            for expr in equalities
            for equation in evaluate_exactly(self.formula, expr, values, self.n)
        )
        estimates = {symbol: to_exact_number(entries[index]) for index, symbol in unknowns.items()}
        solution = _solve_equations(sorted(equations, key=_is_nonlinear), estimates)
        for index, symbol in unknowns.items():
            entries[index] = to_fraction(solution[symbol])
        return self._unflatten(entries)

    def _unflatten(self, entries: list[Exact]) -> Values:
        return self.values | {
            name: entries[part] if self.floats[name].ndim else entries[part.start]
            for name, part in self.slices.items()
        }

    def _evaluate(self, x: np.ndarray, expressions: tuple[sp.Expr, ...]) -> np.ndarray:
        """Return the entries of `expressions` along the last axis, for one `x` or a batch."""
        self.evaluation_count += 1
        batch = np.atleast_2d(x)
        inputs = self.floats | {name: batch[:, part] for name, part in self.slices.items()}
        results = evaluate_floats(self.formula, expressions, inputs, self.n)
        columns = [
            np.broadcast_to(result, (len(batch), self.n))[
                :, : self.n if is_pointwise(expr, self.formula.vectors) else 1
            ]
            for expr, result in zip(expressions, results, strict=True)
        ]
        return np.hstack(columns).reshape(*x.shape[:-1], -1)

    def _differentiate(self, x: np.ndarray, expressions: tuple[sp.Expr, ...]) -> np.ndarray:
        steps = _DIFFERENCE_STEP * np.maximum(abs(x), 1)
        results = self._evaluate(np.vstack([x, x + np.diag(steps)]), expressions)
        return (results[1:] - results[0]).T / steps


def to_fraction(value: sp.Expr) -> Exact:
    """Return a rational `value` as a Fraction, whose arithmetic is much faster."""
    return Fraction(value.p, value.q) if value.is_Rational else value


def _is_nonlinear(equation: sp.Expr) -> bool:
    return any(equation.diff(x).free_symbols for x in equation.free_symbols)


def _solve_equations(
    equations: list[sp.Expr], estimates: dict[sp.Symbol, sp.Expr]
) -> dict[sp.Symbol, sp.Expr]:
    """Eliminate one unknown with each equation. One with no closed form keeps its estimate."""
    solution = {symbol: symbol for symbol in estimates}
    for equation in equations:
        equation = _select_branches(equation.xreplace(solution), estimates)
        unknowns = [symbol for symbol in estimates if equation.has(symbol)]
        if not unknowns:
            continue
        x = max(unknowns, key=lambda x: _estimate_magnitude(equation.diff(x), estimates))
        root = min(
            _find_roots(equation, x),
            key=lambda root: _estimate_magnitude(root - x, estimates),
            default=estimates[x],
        )
        solution = {symbol: value.xreplace({x: root}) for symbol, value in solution.items()}
    return {symbol: value.xreplace(estimates) for symbol, value in solution.items()}


def _estimate_magnitude(expr: sp.Expr, estimates: dict[sp.Symbol, sp.Expr]) -> float:
    with precision(128):
        return abs(float(to_ball(expr, {x: to_ball(value) for x, value in estimates.items()})))


def _select_branches(expr: sp.Expr, estimates: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
    """Replace each piecewise function by its branch at `estimates`."""

    def select_branch(call: sp.Expr) -> sp.Expr:
        if (branches := DEFINITIONS[call.func].branches) is None:
            return call
        switch, below, above = branches(*call.args)
        return below if switch.xreplace(estimates).is_negative else above

    return expr.replace(lambda x: x.func in DEFINITIONS, select_branch)


def _find_roots(equation: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Solve a quadratic, or an invertible function of x. `sympy.solve` can run for minutes."""
    constant, term = equation.as_independent(x, as_Add=True)
    if term.is_polynomial(x) and not (curvature := term.diff(x).diff(x)).has(x):
        value, slope = (part.xreplace({x: sp.S.Zero}) for part in (equation, term.diff(x)))
        if curvature == 0:
            return [-value / slope] if slope != 0 else []
        discriminant = sp.expand(slope**2 - 2 * curvature * value)
        return [(sign * sp.sqrt(discriminant) - slope) / curvature for sign in (1, -1)]
    # SymPy expands exp(c*log(r)) to r**c, which never ends for a rational c with many digits.
    if constant.free_symbols or constant.has(sp.log):
        return []
    target = sp.Dummy(real=True)
    isolated, roots = invert_real(term, target, x)
    if isolated != x:
        return []
    candidates = (root for finite_set in roots.atoms(sp.FiniteSet) for root in finite_set)
    return [substitute_constants(root, {target: -constant}) for root in sorted(candidates, key=str)]
