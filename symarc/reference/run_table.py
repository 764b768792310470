"""A table of states at several times: long, with a row for each point, or wide."""

import copy
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import sympy as sp

from symarc.errors import InputError, format_truncated
from symarc.io.files import PathLike
from symarc.io.labels import is_counter, parse_subscripts
from symarc.io.state_table import find_coordinates
from symarc.io.table import Table, read_table
from symarc.numeric.columns import ArrayColumn
from symarc.states.state import State
from symarc.symbolic.arrays import ExactArray
from symarc.symbolic.exact import to_float

_TIME_NAMES = ("t", "time")
_STEP_NAMES = ("step size", "step_size", "dt", "delta", "δ", "step")
_INDEX_NAMES = ("i", "index", "idx")
_EXPECTED_COLUMNS = "t,point,f,P or t,f1,f2,...,P1,P2,..."


class Run(NamedTuple):
    times: list[sp.Expr]
    states: list[State]
    step: sp.Expr | None


@dataclass(frozen=True)
class _StateRows:
    """The values in each row of a table. In the wide form, f and P are matrices."""

    path: PathLike
    f: ExactArray
    P: ExactArray
    theta: ExactArray | None
    point_numbers: np.ndarray | None

    def build_state(self, t: sp.Expr, rows: np.ndarray, usual_row_count: int) -> State:
        """Return the state in `rows`, which may contain it several times."""
        if len(self.f.shape) == 2:
            if not self._are_equal(rows, rows[:1].repeat(len(rows))):
                raise InputError(
                    f"{self.path} has {len(rows)} rows for t = {to_float(t):g}, with different "
                    "values; keep one, or distinguish the runs by a column step_size"
                )
            return State(ArrayColumn(self.f[rows[0]]), ArrayColumn(self.P[rows[0]]))
        if self.point_numbers is not None:
            numbers, first, inverse = np.unique(
                self.point_numbers[rows], return_index=True, return_inverse=True
            )
            is_complete = numbers[0] in (0, 1) and (np.diff(numbers) == 1).all()
            if not is_complete or not self._are_equal(rows, rows[first][inverse]):
                raise InputError(
                    f"{self.path} misses or repeats a point at t = {to_float(t):g}; number the "
                    "points from 0 or from 1, with one value each"
                )
            rows = rows[first]
        elif len(rows) % usual_row_count == 0:
            block = rows[:usual_row_count]
            rows = block if self._are_equal(rows, np.resize(block, len(rows))) else rows
        theta = None if self.theta is None else self.theta[rows]
        return State(ArrayColumn(self.f[rows]), ArrayColumn(self.P[rows]), theta)

    def _are_equal(self, rows: np.ndarray, other_rows: np.ndarray) -> bool:
        differ = rows != other_rows
        arrays = (array for array in (self.f, self.P, self.theta) if array is not None)
        return not differ.any() or all(a[rows[differ]] == a[other_rows[differ]] for a in arrays)


def read_runs(
    path: PathLike, decimal: str | None, header: Sequence[str] | None = None
) -> Iterator[Run]:
    """Yield one run for each step size in the table. `header` names its columns, in order."""
    table = _assign_header(read_table(path, _is_known, decimal), header)
    theta = find_coordinates(table)
    # A coordinate may have the name of another role, such as dt.
    names = [f"theta{k}" if k in theta else name for k, name in enumerate(table.header)]
    table = copy.replace(table, header=names) if table.find_exported_coordinates() else table
    time, step = table.find_column(*_TIME_NAMES), table.find_column(*_STEP_NAMES)
    if step is not None and len(table.line_numbers) > 2 and is_counter(table.columns[step]):
        step = None
    f, P = _find_value_columns(table, "f"), _find_value_columns(table, "p")
    if time is None or not f or f.keys() != P.keys():
        raise InputError(
            f"{path} has the columns {format_truncated(', '.join(table.header))}; expected "
            f"{_EXPECTED_COLUMNS}"
        )
    table = table.infer_decimal(
        [time, *f.values(), *P.values(), *theta, *([] if step is None else [step])]
    )
    times, time_codes = table.factorise_column(time)
    single_run = [None], np.zeros_like(time_codes)
    steps, step_codes = single_run if step is None else table.factorise_column(step)
    state_rows = _parse_state_rows(table, f, P, theta, time_codes)
    if len(steps) > 1:
        groups = sorted(_group_rows(step_codes * len(times) + time_codes), key=lambda rows: rows[0])
        if _is_adaptive([times[time_codes[rows[0]]] for rows in groups], groups, state_rows.f):
            steps, step_codes = single_run
    for size, rows in zip(steps, _group_rows(step_codes), strict=True):
        groups = [rows[group] for group in _group_rows(time_codes[rows])]
        run_times = [times[time_codes[group[0]]] for group in groups]
        ((usual_row_count, _),) = Counter(map(len, groups)).most_common(1)
        pairs = zip(run_times, groups, strict=True)
        yield Run(run_times, [state_rows.build_state(*p, usual_row_count) for p in pairs], size)


def _is_known(name: str) -> bool:
    subscripted = (parse_subscripts(name, prefix) is not None for prefix in ("f", "p", "theta"))
    return name in _TIME_NAMES or name in _STEP_NAMES or any(subscripted)


def _assign_header(table: Table, header: Sequence[str] | None) -> Table:
    """Use `header`, or else the file's own, or else the default for the number of columns."""
    width = len(table.columns)
    table.check_first_row(range(width))
    if header is None:
        if table.header:
            return table
        numbers = range(1, width // 2 + 1)
        wide = ["t", *(f"{prefix}{k}" for prefix in "fP" for k in numbers)]
        header = {3: ["t", "f", "P"], 4: ["t", "point", "f", "P"]}.get(width, wide)
        if len(header) != width or width == 1:
            raise InputError(
                f"{table.path} has no header, and its {width} columns do not fit "
                f"{_EXPECTED_COLUMNS}; add a header"
            )
    if isinstance(header, str) or len(header) != width:
        raise InputError(
            f"header must name the {width} columns of {table.path}, got {format_truncated(header)}"
        )
    return copy.replace(table, header=[*map(str, header)])


def _find_value_columns(table: Table, prefix: str) -> dict[tuple[int, ...], int]:
    """Return the column of each subscript. The long form has only the empty subscript."""
    columns = table.find_subscripted_columns(prefix)
    if {"f", "p"} <= set(table.names):
        return {(): columns[()]}
    return {subscripts: index for subscripts, index in columns.items() if subscripts}


def _parse_state_rows(
    table: Table,
    f: dict[tuple[int, ...], int],
    P: dict[tuple[int, ...], int],
    theta: list[int],
    time_codes: np.ndarray,
) -> _StateRows:
    f_values, P_values = (table.parse_columns([*columns.values()]) for columns in (f, P))
    if () not in f:
        return _StateRows(table.path, f_values, P_values, None, None)
    coordinates = table.parse_columns(theta) if theta else None
    if coordinates is not None and len(theta) == 1:
        coordinates = coordinates[:, 0]
    point_numbers = _parse_point_numbers(table, time_codes)
    return _StateRows(table.path, f_values[:, 0], P_values[:, 0], coordinates, point_numbers)


def _parse_point_numbers(table: Table, time_codes: np.ndarray) -> np.ndarray | None:
    """Return None if no column numbers the points. An index may count rows or times instead."""
    if (index := table.find_column("point")) is not None:
        return table.parse_column(index).floats
    for index in (k for k, name in enumerate(table.names) if name in _INDEX_NAMES):
        numbers = table.parse_column(index).floats
        distinct_count, time_count = len(np.unique(numbers)), time_codes.max() + 1
        counts_rows = distinct_count == len(numbers) and time_count > 1
        counts_times = all(np.ptp(numbers[rows]) == 0 for rows in _group_rows(time_codes))
        if not counts_rows and not counts_times:
            return numbers
    return None


def _is_adaptive(times: list[sp.Expr], groups: list[np.ndarray], f: ExactArray) -> bool:
    """Return whether no time recurs with another step size, except in a repeated row.

    Times are compared to 12 digits, since fixed-step runs accumulate different rounding errors.
    """
    keys = (
        (f"{to_float(t):.11e}", f[rows].floats.tobytes())
        for t, rows in zip(times, groups, strict=True)
    )
    rounded_times = [t for (t, _), _ in groupby(keys)]
    return len(set(rounded_times)) == len(rounded_times) > 1


def _group_rows(codes: np.ndarray) -> list[np.ndarray]:
    """Return the row indices of each code that occurs, in the order of the codes."""
    order = codes.argsort(kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
