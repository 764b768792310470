"""The columns f and P of a statistical model."""

from collections.abc import Mapping

import numpy as np
import sympy as sp

from symarc.errors import InputError, format_truncated
from symarc.numeric.columns import ArrayColumn, Column, NormalisedColumn
from symarc.states.callables import VectorisedFunction
from symarc.states.formula_column import FormulaColumn
from symarc.states.functions import PointFunction, SampledColumn, get_log_density, tabulate
from symarc.states.grid import Grid, PointSet
from symarc.states.tails import extend_off_grid
from symarc.symbolic.arrays import ExactArray

_LOG, _SUPPORT = sp.symbols("_log _inside")


def tabulate_loss(
    source: PointFunction, point_set: PointSet | None, n: int, columns: Mapping[str, Column]
) -> Column:
    """Return f at every point. A distribution stands for its negative log-density."""
    if point_set is not None and (log_density := get_log_density(source, "f", point_set.names)):
        return SampledColumn(lambda theta: -log_density(theta), point_set.floats, "f")
    loss = tabulate(source, "f", point_set, n, columns)
    loss.require_defined()
    return loss


def tabulate_prior(
    source: PointFunction | None, grid: Grid
) -> tuple[Column, VectorisedFunction | None]:
    """Return the prior's density up to a factor, and its logarithm as a function, if known."""
    log_density = get_log_density(source, "the prior", grid.names)
    if log_density is None:
        density = tabulate(1 if source is None else source, "the prior", grid, len(grid), {})
        return density, extend_off_grid(density, grid, logarithm=True)

    # A density may underflow, so it is kept as its logarithm and the indicator of its support.
    with np.errstate(all="ignore"):
        grid_logs = log_density(grid.floats)

    def sample(transform: VectorisedFunction) -> Column:
        return SampledColumn(
            lambda theta: transform(grid_logs if theta is grid.floats else log_density(theta)),
            grid.floats,
            "the prior",
        )

    inputs = {
        _LOG.name: sample(lambda logs: np.where(logs == -np.inf, 0.0, logs)),
        _SUPPORT.name: sample(lambda logs: 1.0 * (logs > -np.inf)),
    }
    return FormulaColumn(_SUPPORT * sp.exp(_LOG), inputs, len(grid)), log_density


def compute_masses(density: Column, grid: Grid) -> NormalisedColumn:
    """Return the density times the rule's weights, divided by their sum."""
    if density.min_sign < 0:
        theta = format_truncated(grid.floats[density.signs.argmin()])
        raise InputError(
            f"the prior is negative at theta = {theta}; give a density, not its logarithm"
        )
    if not density.signs.any():
        raise InputError("the prior is 0 at every point of the grid; move the range, or add points")
    if grid.weights:
        inputs = {"_density": density, **grid.weights}
        density = FormulaColumn(sp.Symbol("_density") * grid.cell, inputs, len(grid), "the prior")
    return NormalisedColumn(density)


def exponentiate_weights(logs: ExactArray) -> NormalisedColumn:
    """Return exp(logs) divided by its sum. Subtracting the maximum avoids overflow."""
    (maximum,) = logs[[int(logs.floats.argmax())]].exact
    expr = sp.exp(_LOG - maximum, evaluate=False)
    return NormalisedColumn(FormulaColumn(expr, {_LOG.name: ArrayColumn(logs)}, len(logs), "P"))


def transfer_to_grid(column: Column, grid: Grid) -> Column:
    """Return the same function of theta on another grid."""
    if isinstance(column, NormalisedColumn):
        return NormalisedColumn(transfer_to_grid(column.weights, grid))
    if isinstance(column, SampledColumn):
        return SampledColumn(column.function, grid.floats, column.name)
    if isinstance(column, FormulaColumn):
        inputs = {
            name: grid.columns[name] if name in grid.columns else transfer_to_grid(values, grid)
            for name, values in column.inputs.items()
        }
        return FormulaColumn(column.expr, inputs, len(grid), column.name)
    raise InputError(
        "this state has values but no function to evaluate on another grid; start from "
        "State.on_grid with formulas, or with functions that were not saved or pickled since"
    )
