"""The iterates of a map, to the promised digits: two passes with different rounding must agree."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

import mpmath
import numpy as np
import sympy as sp
from flint import arb

from symarc.errors import ArgumentHint, PrecisionError, Text, UndefinedError
from symarc.flow import stops
from symarc.flow.control import Stop
from symarc.flow.solution import Point
from symarc.flow.system import BoundaryKind, classify_constraint
from symarc.numeric.arithmetics.bounded import bound_roundoff
from symarc.numeric.arithmetics.floats import ArrayArithmetic, Floats
from symarc.numeric.arithmetics.multiprecision import Multiprecision
from symarc.numeric.columns import Column
from symarc.numeric.digits import FLOAT_TOLERANCE, Digits, to_accuracy_bits
from symarc.numeric.evaluator import Evaluator, flush_subnormals
from symarc.numeric.lowering import lower_expressions
from symarc.precision import precision
from symarc.symbolic.formula import Formula

_EXTRA_BITS = (32, 96, 400, 1600)
_TYPICAL_ROUNDOFF = 1e-14  # this much differs between the passes, and so shows in their gap
_IS_SATISFIED = {
    ">": lambda margin: margin > 0,
    ">=": lambda margin: margin >= 0,
    "!=": lambda margin: margin != 0,
    "==": lambda margin: abs(margin) < FLOAT_TOLERANCE,
}


class Iteration:
    def __init__(
        self, formula: Formula, columns: Mapping[str, Column], step: Sequence[sp.Expr]
    ) -> None:
        self.declarations, self.columns = formula.declarations, columns
        self.n = len(columns["f"])
        self._exact_step = Evaluator(step, formula.vectors, "the field", pointwise=True)
        self._step = self._exact_step.program
        self._formula = formula
        self._margins = lower_expressions([c.expr for c in formula.constraints], formula.vectors)
        energy = Evaluator([formula.normal], formula.vectors, "H")
        energy.require_defined(columns, self.n)
        self._energy = energy.program

    def compute_points(
        self, counts: list[int], digits: int | None
    ) -> tuple[list[Point], Stop | None]:
        """Return the state after each number of steps, as far as the stop, if there is one."""
        if digits is None and (points := self._iterate_floats(counts)):
            return points, None
        bits, lost_bits = to_accuracy_bits(digits or 12), self._measure_cancellation_bits()
        coarse, coarse_stop = self._iterate_multiprecision(counts, bits + lost_bits)
        for extra in _EXTRA_BITS:
            fine, stop = self._iterate_multiprecision(counts, bits + lost_bits + extra)
            if len(coarse) == len(fine) and str(coarse_stop) == str(stop):
                # Values that stay at the level of rounding at every precision are zeros.
                accepts_zeros = extra == _EXTRA_BITS[-1]
                converged = [
                    _select_converged(a, b, bits - 6, accepts_zeros)
                    for a, b in zip(coarse, fine, strict=True)
                ]
                accepted = [values for values in converged if values is not None]
                if len(accepted) == len(fine):
                    return [self._round_point(values, digits) for values in accepted], stop
            coarse, coarse_stop = fine, stop
        raise PrecisionError("the scheme magnifies rounding too much; take a shorter step")

    def _measure_cancellation_bits(self) -> int:
        """Two passes may agree only because a small term has vanished from both."""
        bits = _EXTRA_BITS[-1]
        with suppress(UndefinedError), precision(bits):
            values = np.concatenate(self._exact_step.compute_balls(self.columns, self.n))
            return bits - min([bits, *(x.rel_accuracy_bits() for x in values if abs(x) > 0)])
        return 0  # the first step reports the cause

    def _iterate_floats(self, counts: list[int]) -> list[Point] | None:
        inputs = {name: column.floats for name, column in self.columns.items()}
        signs = np.random.default_rng(0).choice([-4.0, 4.0], (2, self.n))
        perturbed = {
            name: inputs[name] * (1 + self.columns[name].rounding * sign)
            for name, sign in zip("fP", signs, strict=True)
        }
        arithmetic = Floats(self.n, inputs)
        with np.errstate(all="ignore"):
            (coarse, _), (fine, _) = (
                self._run_pass(arithmetic, inputs | s, counts) for s in (perturbed, {})
            )
            if not len(coarse) == len(fine) == len(counts):
                return None
            errors = [
                (abs(a - b) / np.maximum(abs(b), 1e-300)).max()
                for a, b in zip(coarse, fine, strict=True)
            ]
            start, end = np.concatenate([inputs["f"], inputs["P"]]), fine[-1][:-1]
            sizes = np.maximum(abs(start), abs(end)), abs(end)
            step_errors = map(
                partial(self._bound_step_error, arithmetic, inputs),
                (start, end),
                sizes,
                strict=True,
            )
            has_cancellation = not counts[-1] * np.max([*step_errors]) < FLOAT_TOLERANCE / 2
        if has_cancellation or not all(error < FLOAT_TOLERANCE / 100 for error in errors):
            return None
        n = self.n
        return [
            Point(v[:n], flush_subnormals(v[n:-1]), v[-1], e)
            for v, e in zip(fine, errors, strict=True)
        ]

    def _bound_step_error(
        self,
        arithmetic: Floats,
        inputs: dict[str, np.ndarray],
        state: np.ndarray,
        sizes: np.ndarray,
    ) -> float:
        """Return the relative error that cancelling terms could add in one step from `state`."""
        errors = {name: self.columns[name].bounded.error for name in self._step.inputs - {"f", "P"}}
        inputs = inputs | {"f": state[: self.n], "P": state[self.n :]}
        bounds = np.concatenate(bound_roundoff(self._step, arithmetic, inputs, errors))
        return (bounds / np.maximum(sizes, 1e-300)).max() - _TYPICAL_ROUNDOFF

    def _iterate_multiprecision(
        self, counts: list[int], bits: int
    ) -> tuple[list[np.ndarray], Stop | None]:
        context = mpmath.MPContext()
        context.prec = bits
        convert = np.frompyfunc(lambda x: context.mpf(tuple(map(int, x.mid().man_exp()))), 1, 1)
        with precision(2 * bits):
            inputs = {name: convert(column.to_balls()) for name, column in self.columns.items()}
        return self._run_pass(Multiprecision(context, self.n, inputs), inputs, counts)

    def _run_pass(
        self, arithmetic: ArrayArithmetic, inputs: dict[str, np.ndarray], counts: list[int]
    ) -> tuple[list[np.ndarray], Stop | None]:
        """Return f, P and H in one array at each count."""
        results: list[np.ndarray] = []
        step_count = 0
        try:
            for count in counts:
                while step_count < count:
                    inputs["f"], inputs["P"] = self._step.run(arithmetic, inputs)
                    if cause := self._find_exit(arithmetic, inputs):
                        return results, Stop(step_count, cause)
                    step_count += 1
                energy = self._energy.run(arithmetic, inputs)
                results.append(np.concatenate([inputs["f"], inputs["P"], energy]))
        except UndefinedError as error:
            return results, Stop(step_count, f"{error}; take a shorter step")
        return results, None

    def _find_exit(self, arithmetic: ArrayArithmetic, inputs: dict[str, np.ndarray]) -> Text | None:
        P, kind = inputs["P"], self.declarations.P
        if kind == "simplex" and not abs(P.sum() - 1) < FLOAT_TOLERANCE:
            return stops.MASS_LOST
        if kind != "real" and not P.min() >= 0:
            return stops.describe_exit(self._formula, BoundaryKind.MASS, None, int(P.argmin()))
        margins = self._margins.run(arithmetic, inputs)
        for constraint, margin in zip(self._formula.constraints, margins, strict=True):
            if (is_outside := np.logical_not(_IS_SATISFIED[constraint.relation](margin))).any():
                boundary = classify_constraint(self._formula, constraint)
                point = int(is_outside.argmax()) if np.ndim(margin) else None
                return stops.describe_exit(self._formula, boundary, constraint, point)
        return None

    def _round_point(self, values: np.ndarray, digits: int | None) -> Point:
        with precision(64):
            error: Digits | float = Digits.from_upper_bound(
                arb(2) ** (7 - to_accuracy_bits(digits or 12))
            )
        if digits is None:
            error = float(error)
            values = flush_subnormals(values.astype(float))
            if not np.isfinite(values).all():
                raise PrecisionError(
                    "the iterates are past the range of float64",
                    t"pass {ArgumentHint('digits', 15)}",
                )
        else:
            signed = ((-m if sign else m, e) for sign, m, e, _ in (v._mpf_ for v in values))
            values = np.array([Digits.from_binary(*parts, digits) for parts in signed], object)
        return Point(values[: self.n], values[self.n : -1], values[-1], error)


def _select_converged(
    coarse: np.ndarray, fine: np.ndarray, bits: int, accepts_zeros: bool
) -> np.ndarray | None:
    gaps = abs(fine - coarse)
    has_converged = gaps * 2**bits <= abs(fine)
    if accepts_zeros:
        is_noise = abs(fine) * 2**bits <= gaps
        fine, has_converged = np.where(is_noise, fine * 0, fine), has_converged | is_noise
    return fine if has_converged.all() else None
