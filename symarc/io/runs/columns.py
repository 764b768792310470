"""A state as JSON values. A formula or a grid is stored as such, and stays exact."""

import math
from collections.abc import Mapping, Sized

from symarc.errors import InputError, format_truncated
from symarc.io.runs.decimals import format_result, parse_results
from symarc.io.runs.schema import ColumnRecord, PointSetRecord, StartRecord
from symarc.numeric.columns import ArrayColumn, Column, MultiprecisionColumn, NormalisedColumn
from symarc.states.datasets import list_entry_names
from symarc.states.formula_column import FormulaColumn
from symarc.states.functions import parse_function
from symarc.states.grid import Grid, PointSet, ScatteredPoints
from symarc.states.state import State
from symarc.states.summaries import normalise
from symarc.symbolic.arrays import ExactArray
from symarc.symbolic.literals import format_exact


def encode_start(state: State) -> StartRecord:
    point_set = state.point_set
    implicit = {} if point_set is None else point_set.columns
    record: StartRecord = {
        "theta": None if point_set is None else _encode_point_set(point_set),
        "f": _encode_column(state.f_column, implicit),
        "P": _encode_column(state.P_column, implicit),
        "mass_error": "0.0",
    }
    if state.labels is not None:
        record["labels"] = [*map(str, state.labels)]
    return record


def decode_start(record: StartRecord, n: int) -> State:
    point_set = None if record["theta"] is None else _decode_point_set(record["theta"], n)
    implicit = {} if point_set is None else point_set.columns
    f = _decode_column(record["f"], "start.f", n, implicit)
    state = State(f, _decode_column(record["P"], "start.P", n, implicit), point_set)
    state.f_column.require_defined()
    state.P_column.require_defined()
    if "labels" in record:
        state.labels = tuple(require_length(record["labels"], "start.labels", n))
    return state


def require_length[T: Sized](values: T, name: str, n: int) -> T:
    if len(values) != n:
        raise InputError(f"{name} has {len(values)} entries, and the run has {n} points")
    return values


def _encode_column(column: Column, implicit: Mapping[str, Column]) -> ColumnRecord:
    """A formula's inputs are stored with it, except for the point set's `implicit` columns."""
    if isinstance(column, NormalisedColumn):
        return {"normalised": _encode_column(column.weights, implicit)}
    if isinstance(column, MultiprecisionColumn):
        digits, *other_digits = {value.digits for value in column.values}
        if not other_digits:
            return {"results": [*map(format_result, column.values)], "digits": digits}
    if isinstance(column, FormulaColumn):
        inputs = {
            name: _encode_column(values, implicit)
            for name, values in column.inputs.items()
            if values is not implicit.get(name)
        }
        record: ColumnRecord = {"formula": format_exact(column.expr)}
        return record | {"inputs": inputs} if inputs else record
    if isinstance(column, ArrayColumn) and (decimals := column.array.decimals) is not None:
        return {"floats": decimals} if column.array.holds_floats else {"values": decimals}
    return {"values": [*map(format_exact, column.to_exact())]}


def _decode_column(
    record: ColumnRecord, name: str, n: int, implicit: Mapping[str, Column]
) -> Column:
    column: Column
    if "normalised" in record:
        column = normalise(_decode_column(record["normalised"], name, n, implicit), name)
    elif "results" in record and "digits" in record:
        column = MultiprecisionColumn(parse_results(record["results"], name, record["digits"]))
    elif "formula" in record:
        inputs = dict(implicit) | {
            key: _decode_column(values, name, n, implicit)
            for key, values in record.get("inputs", {}).items()
            if key.isidentifier()
        }
        expr = parse_function(record["formula"], name, tuple(inputs))
        column = FormulaColumn(expr, inputs, n, name)
    elif "floats" in record:
        column = ArrayColumn(ExactArray(parse_results(record["floats"], name, None), name))
    elif "values" in record:
        column = ArrayColumn(ExactArray(record["values"], name))
    else:
        raise InputError(f"{name} must be a column, got {format_truncated(record)}")
    return require_length(column, name, n)


def _encode_point_set(point_set: PointSet) -> PointSetRecord:
    if isinstance(point_set, Grid):
        over = [(name, format_exact(a), format_exact(b)) for name, (a, b) in point_set.over.items()]
        return {"over": over, "points": list(point_set.shape), "rule": point_set.rule}
    columns = point_set.coordinates.items()
    record: PointSetRecord = {
        "coordinates": [(x, _encode_column(column, {})) for x, column in columns]
    }
    layouts = {name: [*layout.items()] for name, layout in point_set.layouts.items()}
    return record | {"layouts": layouts} if layouts else record


def _decode_point_set(record: PointSetRecord, n: int) -> PointSet:
    if "coordinates" in record:
        columns = {name: _decode_column(x, name, n, {}).values for name, x in record["coordinates"]}
        layouts = {name: dict(pairs) for name, pairs in record.get("layouts", {}).items()}
        for name, layout in layouts.items():
            is_too_large = math.prod(map(len, layout.values())) > len(columns)
            if is_too_large or not columns.keys() >= {*list_entry_names(name, layout)}:
                raise InputError(
                    f"start.theta has no columns for the layout of {format_truncated(name)}"
                )
        return ScatteredPoints(columns, layouts)
    ranges = {name: bounds for name, *bounds in record.get("over", [])}
    grid = Grid(ranges, record.get("points", []), record.get("rule", ""))
    return require_length(grid, "start.theta", n)
