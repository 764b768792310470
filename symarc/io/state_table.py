"""The columns f, P and theta of a table."""

import re
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np

from symarc.errors import ArgumentHint, InputError, format_truncated
from symarc.io.cells import is_number
from symarc.io.files import PathLike
from symarc.io.labels import INDEX_NAMES, normalise_header, parse_subscripts, to_point_labels
from symarc.io.table import Table, read_table
from symarc.symbolic.arrays import ExactArray

type ColumnSelector = str | int | Sequence[str | int] | None

_MASS_NAME = re.compile(
    r"(?:[pqw]|wts?|wgts?)[0-9]?$|[pw][ _.]|pr$|pi$|π|.*(prob|prior|weight|mass|density|pmf)"
)
# These two match the words of a header cell, joined by underscores.
_MASS_WORD = r"(p|q|w|wts?|wgts?|pr|pi|π|iw|ratios?|(\w*_)?(prob|prior|weight|mass|dens|pmf)\w*)"
_LOG_MASS_NAME = re.compile(
    rf"(\w*_)?(log|ln)_?{_MASS_WORD}(_\w+|[0-9])?|{_MASS_WORD}_(log|ln)|l_?(w|wts?|p)|lprior"
)
_SCALED_LOG_MASS_NAME = re.compile(rf"((neg\w*?|minus_?|n)(log|ln)|log_?(2|10))_?{_MASS_WORD}")


class StateTable(NamedTuple):
    """The columns of a state file, with None for those that it lacks."""

    f: ExactArray
    P: ExactArray | None
    is_log_P: bool
    theta: ExactArray | dict[str, np.ndarray] | None
    labels: tuple[str, ...] | None


def read_state(
    path: PathLike, columns: Mapping[str, ColumnSelector], decimal: str | None
) -> StateTable:
    selectors = _validate_selectors(columns)
    # A short number is an index; as a name it would match a row of data.
    names = {"f", "p"} | {
        normalise_header(item)
        for items in selectors.values()
        for item in items
        if not re.fullmatch(r"[0-9]{1,2}", item)
    }
    table = read_table(
        path, lambda name: name in names or parse_subscripts(name, "theta") is not None, decimal
    )
    indices = _select_columns(table, selectors)
    table.check_first_row(range(len(table.columns)))
    _check_unused_columns(table, indices, selectors)
    table = table.infer_decimal(index for group in indices.values() for index in group)
    f, (P, is_log_P) = table.parse_column(*indices["f"]), _parse_masses(table, indices)
    theta = _parse_coordinates(table, indices["theta"])
    return StateTable(f, P, is_log_P, theta, _get_row_labels(table, indices))


def find_coordinates(table: Table) -> list[int]:
    return [
        *(table.find_exported_coordinates() or table.find_subscripted_columns("theta").values())
    ]


def _parse_coordinates(
    table: Table, indices: list[int]
) -> ExactArray | dict[str, np.ndarray] | None:
    if not indices:
        return None
    values = table.parse_columns(indices)
    if indices == [*table.find_exported_coordinates()]:
        return {table.header[i]: values[:, k].given for k, i in enumerate(indices)}
    return values if len(indices) > 1 else values[:, 0]


def _validate_selectors(columns: Mapping[str, ColumnSelector]) -> dict[str, list[str]]:
    if not isinstance(columns, Mapping) or not set(columns) <= {"f", "P", "log_P", "theta"}:
        raise InputError(
            f"columns must map f, P, log_P or theta to a column name or index, got "
            f"{format_truncated(columns)}"
        )
    selectors = {}
    for key, value in columns.items():
        items = value if key == "theta" and isinstance(value, list | tuple) else [value]
        if value is not None and not all(isinstance(item, str | Integral) for item in items):
            raise InputError(
                f"columns[{key!r}] must be a column name or index, got {format_truncated(value)}"
            )
        selectors[key] = [] if value is None else [*map(str, items)]
    if selectors.get("P") and selectors.get("log_P"):
        raise InputError("columns has both P and log_P; keep one")
    return selectors


def _select_columns(table: Table, selectors: dict[str, list[str]]) -> dict[str, list[int]]:
    if not selectors.get("f") and not table.header:
        raise InputError(
            f"{table.path} has no header",
            t"add a first line such as f,P, or select columns by index, as in "
            t"{ArgumentHint('columns', {'f': 0, 'P': 1})}",
        )
    indices = {
        key: [index for item in items for index in _resolve_selector(table, key, item)]
        for key, items in (selectors | {"f": selectors.get("f") or ["f"]}).items()
    }
    if "theta" not in indices:
        indices["theta"] = find_coordinates(table)
    if not indices.keys() & {"P", "log_P"} and (index := table.find_column("p")) is not None:
        indices["P"] = [index]
    return indices


def _resolve_selector(table: Table, key: str, selector: str) -> list[int]:
    """Match a name first, and otherwise an index. For theta, a name selects all its subscripts."""
    name = normalise_header(selector)
    if table.header.count(selector) == 1 and name not in ("f", "p"):
        return [table.header.index(selector)]
    if (index := table.find_column(name)) is not None:
        return [index]
    if key == "theta" and (subscripted := table.find_subscripted_columns(name)):
        return [*subscripted.values()]
    if re.fullmatch(r"[0-9]{1,9}", name) and int(name) < len(table.columns):
        return [int(name)]
    available = (
        format_truncated(", ".join(table.header))
        if table.header
        else f"0 to {len(table.columns) - 1}"
    )
    raise InputError(
        f"{table.path} has no column {selector}, only {available}",
        t"rename one, or select it with {ArgumentHint('columns', {key: 'NAME'})}",
    )


def _get_row_labels(table: Table, indices: dict[str, list[int]]) -> tuple[str, ...] | None:
    """Return the first column, if it is an unused column of text or an index."""
    if not table.delimiter or any(0 in group for group in indices.values()):
        return None
    cells = table.columns[0].tolist()
    is_index = bool(table.header) and table.names[0] in INDEX_NAMES
    return to_point_labels(cells) if is_index or not is_number(cells[0]) else None


def _parse_masses(table: Table, indices: dict[str, list[int]]) -> tuple[ExactArray | None, bool]:
    """Return the column of masses, and whether it holds their logarithms."""
    if not (selected := indices.get("P") or indices.get("log_P")):
        return None, False
    words = _get_header_words(table, selected[0])
    if _SCALED_LOG_MASS_NAME.fullmatch(words):
        raise InputError(
            f"{table.path}: {format_truncated(table.header[selected[0]])} is named like a negated "
            f"or non-natural logarithm; convert it to masses, and name that column P"
        )
    return table.parse_column(*selected), bool(
        indices.get("log_P") or _LOG_MASS_NAME.fullmatch(words)
    )


def _check_unused_columns(
    table: Table, indices: dict[str, list[int]], selectors: dict[str, list[str]]
) -> None:
    """Refuse to default P or theta if a column seems to hold it, or to merge several times."""
    time = table.find_column("t") if "point" in table.names else None
    if time is not None and len(set(table.columns[time])) > 1:
        raise InputError(f"{table.path} is a run, with several times; keep the rows of one time")
    used = {index for group in indices.values() for index in group}
    for index in sorted(set(range(len(table.columns))) - used):
        key = None if indices.keys() & {"P", "log_P"} else _classify_masses(table, index)
        if "theta" not in selectors and not indices["theta"] and "theta" in table.names[index]:
            key = key or "theta"
        if key:
            role = key.removeprefix("log_")
            selector = table.header[index] if table.names[index] else index
            content = "logarithms of P, whose exponentials are the masses" if key != role else role
            raise InputError(
                f"{table.path} has no column {role}, but "
                f"{format_truncated(table.describe_column(index))} "
                f"seems to hold {content}",
                t"pass {ArgumentHint('columns', {key: selector})} to use it, or "
                t"{ArgumentHint('columns', {role: None})} to ignore it",
            )


def _classify_masses(table: Table, index: int) -> str | None:
    """Return "P" or "log_P" if the column's name or sum suggests it, and otherwise None."""
    words = _get_header_words(table, index)
    if _LOG_MASS_NAME.fullmatch(words) or _SCALED_LOG_MASS_NAME.fullmatch(words):
        return "log_P"
    if _MASS_NAME.match(table.names[index]):
        return "P"
    try:
        cells = (str(cell).replace(",", ".").replace("%", "/100") for cell in table.columns[index])
        fractions = ([*map(float, cell.split("/")), 1.0] for cell in cells)
        values = np.array([fraction[0] / fraction[1] for fraction in fractions])
    except ValueError, ZeroDivisionError:
        return None
    with np.errstate(all="ignore"):
        key, masses = ("log_P", np.exp(values)) if values.max() < 0 else ("P", values)
        is_normalised = 0 <= masses.min() <= masses.max() < 1 and abs(masses.sum() - 1) < 0.02
    return key if is_normalised else None


def _get_header_words(table: Table, index: int) -> str:
    """Return the header cell with its unit, since log(w) and P (log) differ from log and P."""
    cell = table.header[index][:200] if table.header else ""
    if cell.endswith("__") and not cell.startswith("log_"):  # Stan's lp__ is no weight
        return ""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"^- ?", "minus ", cell.casefold())))
