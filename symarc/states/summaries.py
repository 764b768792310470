"""The posterior, density and expectations of a state."""

import math
from functools import cache

import numpy as np
import sympy as sp

from symarc.aliases import Result
from symarc.errors import InputError
from symarc.numeric.columns import Column, MultiprecisionColumn, NormalisedColumn
from symarc.numeric.digits import Digits, to_accuracy_bits
from symarc.numeric.evaluator import Evaluator, flush_subnormals
from symarc.precision import precision
from symarc.states.formula_column import FormulaColumn
from symarc.states.grid import Grid
from symarc.symbolic.operators import Total


def compute_posterior(f: Column, P: Column) -> NormalisedColumn:
    """Return P·exp(-f), divided by its sum."""
    weights = normalise(P, "P").weights
    with np.errstate(all="ignore"):
        mode = np.nan_to_num(
            weights.compute_logs() - f.floats, nan=-np.inf, neginf=-np.inf
        ).argmax()
    if not abs(f.floats[mode]) < 1e300:
        raise InputError("f is past the range of float64 where P has mass; subtract a constant")
    with precision(1_100):
        index = np.array([mode])
        (log_weight,) = np.log(weights.get_balls_at(index)) - f.get_balls_at(index)
        shift = int(log_weight.mid().floor().unique_fmpz())
    # Any shift cancels in the quotient; this one keeps the largest weight near 1.
    expr = sp.Symbol("_P") * sp.exp(-sp.Symbol("_f") - shift)
    return NormalisedColumn(FormulaColumn(expr, {"_P": weights, "_f": f}, len(f), "the posterior"))


def count_integer_digits(value: Result) -> int:
    """Return an upper bound on the number of digits before the decimal point."""
    if isinstance(value, Digits):
        return max(0, math.ceil(value.magnitude_bits * math.log10(2)))
    return math.ceil(math.log10(1 + abs(value)))


def round_column(column: Column, digits: int | None) -> np.ndarray:
    """Round `column` like the results of a run with `digits`."""
    if digits is None:
        return flush_subnormals(column.floats)
    with precision(to_accuracy_bits(digits) + 40):
        return np.array([Digits.from_ball(x, digits) for x in column.to_balls()])


def compute_density(P: Column, grid: Grid) -> np.ndarray:
    """Return each mass divided by the size of its cell, to the digits of the masses."""
    if not isinstance(P, MultiprecisionColumn):
        cells = FormulaColumn(grid.cell, grid.weights, len(grid)).floats
        values = P.floats / cells
        if (
            underflowed := (P.floats < 1e-300) & (P.signs > 0)
        ).any():  # the quotient may be in range
            values[underflowed] = np.exp(P.compute_logs()[underflowed] - np.log(cells[underflowed]))
        return flush_subnormals(values)
    expr = sp.Symbol("_P") / grid.cell
    return round_column(
        FormulaColumn(expr, {"_P": P, **grid.weights}, len(grid)), P.values[0].digits
    )


def compute_expectation(g: Column, P: Column, digits: int | None) -> Result:
    """Return Σ gᵢPᵢ, with a small relative error also under cancellation."""
    (value,) = _make_expectation_evaluator().evaluate({"f": g, "P": P}, len(g), digits)
    return value if digits else float(value)


@cache
def _make_expectation_evaluator() -> Evaluator:
    g, P = sp.symbols("f P")
    return Evaluator([Total(g * P)], {g, P}, "the expectation")


def normalise(weights: Column, name: str) -> NormalisedColumn:
    """Return `weights` divided by their exact sum."""
    if isinstance(weights, NormalisedColumn):
        return weights
    if weights.min_sign < 0 or (weights.min_sign == 0 and not weights.signs.any()):
        raise InputError(f"{name} must be nonnegative and not all 0; change the masses")
    return NormalisedColumn(weights)
