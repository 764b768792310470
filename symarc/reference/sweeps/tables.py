"""A sweep as one table, and as one xarray Dataset."""

import csv
import json
from collections.abc import Iterable, Sequence
from typing import IO

import numpy as np
import sympy as sp
lazy import xarray

from symarc.errors import InputError
from symarc.io.runs.export import format_decimal, get_csv_header, iterate_csv_rows
from symarc.reference.sweeps.attempt import Attempt, to_json_value
from symarc.states.datasets import require_arviz_extra
from symarc.symbolic.exact import to_exact_number, to_float

_RUN_COLUMNS = "t", "point", "f", "P", "energy"
_OWN_NAMES = frozenset({"run", "state", "ok", "error", "f_radius", "P_radius", *_RUN_COLUMNS})
_SPREADSHEET_OPERATORS = "=", "+", "-", "@", "\t", "\r"


def write_table(attempts: Sequence[Attempt], file: IO[str]) -> None:
    headers = [get_csv_header(x.run) for x in attempts if x.run is not None] or [_RUN_COLUMNS]
    run_columns = [*dict.fromkeys(name for header in headers for name in header)]
    header_names = _get_parameter_names(attempts, run_columns)
    # Cells are keyed by position, since a coordinate may be named like another column.
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(
        ["run", "state", *map(_escape_text, header_names.values()), *run_columns, "error"]
    )
    for index, (attempt, state_index) in enumerate(
        zip(attempts, _index_states(attempts), strict=True)
    ):
        run, values = attempt.run, attempt.values
        digits = None if run is None else run.digits
        cells = (
            _format_value(values[name], digits) if name in values else "" for name in header_names
        )
        prefix = index, state_index, *cells
        if run is None:
            writer.writerow(
                [*prefix, *[""] * len(run_columns), _escape_text(_describe_attempt(attempt))]
            )
            continue
        header = get_csv_header(run)
        positions = [header.index(name) if name in header else None for name in run_columns]
        writer.writerows(
            (*prefix, *("" if k is None else row[k] for k in positions), "")
            for row in iterate_csv_rows(run)
        )


def build_dataset(attempts: Sequence[Attempt]) -> xarray.Dataset:
    require_arviz_extra("to_xarray")
    runs = {i: attempt.run for i, attempt in enumerate(attempts) if attempt.run is not None}
    times = [*dict.fromkeys(t for run in runs.values() for t in run.times)]
    rows = {t: k for k, t in enumerate(times)}
    shape = len(attempts), len(times), max((run.start.n for run in runs.values()), default=0)
    f, P, energy = np.full(shape, np.nan), np.full(shape, np.nan), np.full(shape[:2], np.nan)
    axes: dict[str, np.ndarray] = {}
    for i, run in runs.items():
        k, n, point_set = [rows[t] for t in run.times], run.start.n, run.start.point_set
        f[i, k, :n], P[i, k, :n], energy[i, k] = run.f, run.P, run.energy
        for name, column in () if point_set is None else point_set.coordinates.items():
            header_name = f"coordinate_{name}" if name in _OWN_NAMES else name
            if header_name not in axes:
                axes[header_name] = np.full(shape[::2], np.nan)
            axes[header_name][i, :n] = column.floats
    labels = {"state": np.array(_index_states(attempts), int)} | {
        header_name: _to_coordinate([attempt.values.get(name) for attempt in attempts])
        for name, header_name in _get_parameter_names(attempts, axes).items()
    }
    coordinates: dict[str, tuple[str | tuple[str, ...], np.ndarray]] = {
        "run": ("run", np.arange(shape[0])),
        "t": ("t", np.array([*map(to_float, times)])),
        "point": ("point", np.arange(shape[2])),
        **{name: ("run", values) for name, values in labels.items()},
    }
    for name, values in axes.items():
        first, *others = values[[*runs]]
        is_shared = all(np.array_equal(first, row) for row in others)
        coordinates[name] = ("point", first) if is_shared else (("run", "point"), values)
    variables = {
        "f": (("run", "t", "point"), f),
        "P": (("run", "t", "point"), P),
        "energy": (("run", "t"), energy),
        "ok": ("run", np.array([attempt.ok for attempt in attempts], bool)),
        "error": ("run", np.array([*map(_describe_attempt, attempts)], str)),
    }
    dataset = xarray.Dataset(variables, coordinates)
    for name in labels:
        dataset = dataset.set_xindex(name)
    return dataset


def _get_parameter_names(attempts: Iterable[Attempt], other_names: Iterable[str]) -> dict[str, str]:
    """Return the header_name of each parameter, which differs from every other header_name."""
    names = dict.fromkeys(name for attempt in attempts for name in attempt.values)
    reserved, header_names = _OWN_NAMES | set(other_names), {}
    for name in names:
        header_name = str(name)
        while header_name in reserved or (header_name != name and header_name in names):
            header_name = f"parameter_{header_name}"
        header_names[name] = header_name
    return header_names


def _index_states(attempts: Iterable[Attempt]) -> list[int]:
    indices: dict[int, int] = {}
    return [indices.setdefault(id(attempt.state), len(indices)) for attempt in attempts]


def _describe_attempt(attempt: Attempt) -> str:
    return "" if attempt.error is None else f"{type(attempt.error).__name__}: {attempt.error}"


def _to_number(value: object) -> sp.Expr | None:
    try:
        return to_exact_number(value)
    except InputError:
        return None


def _to_text(value: object) -> str:
    encoded = to_json_value(value)
    return encoded if isinstance(encoded, str) else json.dumps(encoded)


def _to_coordinate(values: list[object]) -> np.ndarray:
    """Return floats if each value is a number or absent, and else text."""
    numbers = [sp.nan if value is None else _to_number(value) for value in values]
    if None in numbers:
        return np.array(["" if value is None else _to_text(value) for value in values], str)
    return np.array([np.nan if x is sp.nan else to_float(x) for x in numbers])


def _format_value(value: object, digits: int | None) -> str:
    number = _to_number(value)
    return _escape_text(_to_text(value)) if number is None else format_decimal(number, digits)


def _escape_text(text: str) -> str:
    """Keep a spreadsheet from evaluating `text`."""
    return f"'{text}" if text.startswith(_SPREADSHEET_OPERATORS) else text
