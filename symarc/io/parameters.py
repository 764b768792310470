"""A vector or a square matrix from a file, with or without labels."""

import copy
from collections.abc import Sequence

import numpy as np

from symarc.errors import InputError, format_truncated
from symarc.io.cells import DECIMAL_COMMA, DECIMAL_REMEDY, is_number
from symarc.io.files import PathLike
from symarc.io.labels import INDEX_NAMES, is_counter, parse_label_numbers, to_point_labels
from symarc.io.numpy_files import is_numpy_file, load_arrays
from symarc.io.table import Table, read_table
from symarc.symbolic.arrays import ExactArray


class LabelledArray(np.ndarray):
    """A parameter's values, with the labels of its points for comparison with other inputs."""

    row_labels: tuple[str, ...] | None = None


def read_parameter(path: PathLike, decimal: str | None = None, name: str = "") -> LabelledArray:
    """Return a vector or a square matrix. `name` selects an array from an .npz file."""
    if is_numpy_file(path):
        values, labels = _select_array(path, name), None
    else:
        values, labels = _parse_table(read_table(path, lambda _: False, decimal))
    shape = values.shape
    if len(shape) > 2 or (1 not in shape and len(set(shape)) > 1):
        raise InputError(
            f"{path} has shape {shape}",
            t"give one row, one column or a square matrix, with {DECIMAL_COMMA} for a column with "
            t"decimal commas",
        )
    array = (values.given.ravel() if 1 in shape else values.given).view(LabelledArray)
    array.row_labels = labels
    return array


def _select_array(path: PathLike, name: str) -> ExactArray:
    arrays = load_arrays(path)
    if name not in arrays and len(arrays) != 1:
        raise InputError(
            f"{path} has the arrays {format_truncated(', '.join(arrays))}; save one dense array, "
            f"or name one after the parameter"
        )
    return ExactArray(np.atleast_1d(arrays.get(name, next(iter(arrays.values())))), str(path))


def _parse_table(table: Table) -> tuple[ExactArray, tuple[str, ...] | None]:
    indices = [k for k, column in enumerate(table.columns) if any(column) or table.names[k]]
    row_labels = []
    if len(indices) > 1 and _is_label_column(table, indices[0], len(indices)):
        row_labels = table.columns[indices.pop(0)].tolist()
    table = _split_default_header(table, indices)
    row_labels = row_labels[-len(table.line_numbers) :]
    column_labels = [table.header[k] for k in indices] if table.header else []
    if len(row_labels) == len(column_labels) > 1:
        indices = [indices[k] for k in _align_columns(table.path, row_labels, column_labels)]
    else:
        _check_order(table.path, column_labels)
    _check_order(table.path, row_labels)
    if len(indices) == 1:
        column_labels = []  # the name of the vector
    elif len(table.line_numbers) == 1:
        row_labels = []
    labels = to_point_labels(row_labels) or to_point_labels(column_labels)
    return table.parse_columns(indices), labels


def _is_label_column(table: Table, index: int, width: int) -> bool:
    column = table.columns[index]
    if all(column) and not any(map(is_number, column)):
        return len(column) > 1 or bool(table.header)
    if not table.header:
        return width == 2 and _is_series_index(table, index)
    fits_without_it = width != len(column) > 1 and width - 1 in (1, len(column))
    if table.names[index] in INDEX_NAMES or fits_without_it:
        return not table.names[index] or is_counter(sorted(parse_label_numbers([*column])))
    return False


def _is_series_index(table: Table, index: int) -> bool:
    """Return whether a column counts from 0, as in a pandas Series saved without a header."""
    column = table.columns[index]
    if len(column) < 2 or not is_counter(column, starts=[0]) or table.columns[-1][0] == "1":
        return False  # a first row of 0,1 is a header, or begins a symmetric matrix
    if len(column) == 2:
        raise InputError(
            f"{table.path} may be a 2×2 matrix, or two values after the index 0, 1",
            "remove the index or add a header line such as ,q; for a matrix, write 0 as 0.0",
        )
    return not _can_have_decimal_commas(table)


def _can_have_decimal_commas(table: Table) -> bool:
    lines = map(",".join, zip(*table.columns, strict=True))
    return (table.delimiter, table.decimal) == (",", None) and all(map(is_number, lines))


def _split_default_header(table: Table, indices: list[int]) -> Table:
    """Decide from the shape whether a first row of 0, 1, ... is pandas' default header."""
    width, row_count = len(indices), len(table.line_numbers)
    first_row = [table.columns[k][0] for k in indices]
    if table.header or not is_counter(first_row, starts=[0]):
        return table
    if width == 1 and row_count > 1:
        table.check_first_row(indices)
    if width == 1 or row_count != width + 1:
        return table
    if _can_have_decimal_commas(table):
        raise InputError(
            f"{table.path} may be a column with decimal commas, or a matrix under the header 0,1",
            DECIMAL_REMEDY,
        )
    return copy.replace(
        table,
        header=[column[0] for column in table.columns],
        columns=[column[1:] for column in table.columns],
        line_numbers=table.line_numbers[1:],
    )


def _align_columns(path: PathLike, rows: list[str], columns: list[str]) -> Sequence[int]:
    """Return the index of the column that belongs to each row of a square matrix."""
    for get_key in str, str.casefold:
        index_by_key = {get_key(label): index for index, label in enumerate(columns)}
        if len(index_by_key) == len(rows) and index_by_key.keys() == set(map(get_key, rows)):
            return [index_by_key[get_key(label)] for label in rows]
    generated = [is_counter(parse_label_numbers(labels)) for labels in (rows, columns)]
    both_numeric = all(map(is_number, rows + columns))
    if all(generated) or (any(generated) and not both_numeric):
        _check_order(path, columns)
        return range(len(columns))
    raise InputError(
        f"{path} has the row labels {format_truncated(', '.join(rows))} and the column labels "
        f"{format_truncated(', '.join(columns))}; give both axes the same distinct labels, or "
        f"remove them"
    )


def _check_order(path: PathLike, labels: list[str]) -> None:
    """Refuse point indices that are out of order: either they or the positions may be meant."""
    numbers = parse_label_numbers(labels)
    if numbers != sorted(numbers) and is_counter(sorted(numbers)):
        raise InputError(
            f"{path} has the labels {format_truncated(', '.join(labels))}, which number the points "
            f"out of order; sort by them, or remove them to use the order of the file"
        )
