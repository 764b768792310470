"""A table of exact numbers, from delimited text or from NumPy arrays."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import sympy as sp

from symarc.errors import ArgumentHint, InputError, format_truncated
from symarc.io.cells import infer_decimal_separator, parse_number, standardise_number
from symarc.io.delimited import NamePredicate, detect_layout, split_body
from symarc.io.files import PathLike, read_text
from symarc.io.labels import is_counter, normalise_header, parse_subscripts
from symarc.io.numpy_files import is_numpy_file, load_arrays
from symarc.symbolic.arrays import LAZY_ENTRY_COUNT, ExactArray
from symarc.symbolic.exact import to_exact_number
from symarc.symbolic.literals import check_exponents


@dataclass(frozen=True)
class Table:
    """Columns of equal length. Cells are parsed on demand, so a column may hold labels."""

    path: PathLike
    header: list[str]  # empty if the file has none
    columns: list[np.ndarray]  # of str objects, or of numbers
    line_numbers: Sequence[int]
    decimal: str | None  # None until it is inferred
    delimiter: str | None = None

    @cached_property
    def names(self) -> list[str]:
        return [*map(normalise_header, self.header)] or [""] * len(self.columns)

    def describe_column(self, index: int) -> str:
        return (self.header and self.header[index]) or f"column {index}"

    def find_column(self, *names: str) -> int | None:
        """Return the index of the column that has the first of `names` that occurs."""
        name = next((name for name in names if name in self.names), None)
        if name is not None and self.names.count(name) > 1:
            raise InputError(f"{self.path} has two columns named {name}; rename or remove one")
        return None if name is None else self.names.index(name)

    def find_subscripted_columns(self, prefix: str) -> dict[tuple[int, ...], int]:
        """Return the indices of the columns such as prefix1 or prefix[1,2], sorted by subscript."""
        indices: dict[tuple[int, ...], int] = {}
        for index, name in enumerate(self.names):
            subscripts = parse_subscripts(name, prefix)
            if subscripts is not None and indices.setdefault(subscripts, index) != index:
                raise InputError(f"{self.path} has two columns named {name}; rename or remove one")
        return dict(sorted(indices.items()))

    def find_exported_coordinates(self) -> range:
        """Return the coordinate columns of a table from `to_csv`, which may have any names."""
        if "point" in self.header and "f" in self.header:
            point, f = self.header.index("point"), self.header.index("f")
            if self.header[point - 1] == "t" and self.header[f : f + 3] == ["f", "P", "energy"]:
                return range(point + 1, f)
        return range(0)

    def check_first_row(self, indices: Iterable[int]) -> None:
        """Refuse a first row of 0, 1, ... in `indices`, which may be pandas' default header."""
        cells = [self.columns[index][0] for index in indices]
        if self.delimiter and not self.header and is_counter(cells, starts=[0]):
            raise InputError(
                f"{self.path}: line {self.line_numbers[0]} is ambiguous: "
                f"{format_truncated(','.join(cells))} may be data, or the header that pandas "
                f"writes for unnamed columns; if it is a header, remove it or name the columns, "
                f"and if it is data, write 0 as 0.0"
            )

    def infer_decimal(self, indices: Iterable[int]) -> Table:
        """Return this table with the decimal separator that fits all the columns at `indices`."""
        if self.decimal:
            return self
        columns = [self.columns[index] for index in indices]
        point_may_group = self.delimiter == ";" and len(self.columns) > 1
        try:
            decimal = infer_decimal_separator(self.line_numbers, columns, point_may_group)
        except InputError as error:
            raise InputError(t"{self.path}: {error.message}") from None
        return copy.replace(self, decimal=decimal)

    def parse_column(self, index: int) -> ExactArray:
        return self.parse_columns([index])[:, 0]

    def parse_columns(self, indices: Sequence[int]) -> ExactArray:
        """Return a matrix with one column for each of `indices`."""
        columns = [self.columns[index] for index in indices]
        if len({column.dtype for column in columns}) > 1 or columns[0].dtype.kind == "U":
            columns = [column.astype(str).astype(object) for column in columns]
        cells = np.stack(columns, axis=1)
        if cells.dtype != object:
            return ExactArray(cells, f"{self.path}: {self.describe_column(indices[0])}")
        decimal = self.infer_decimal(indices).decimal or "."
        if (
            cells.size >= LAZY_ENTRY_COUNT
            and (numbers := _parse_decimals(cells, decimal)) is not None
        ):
            return numbers
        check_exponents(standardise_number(cell, decimal) for cell in cells.flat)
        rows = [[self._parse_cell(row, k, decimal) for k in indices] for row in range(len(cells))]
        return ExactArray(rows, str(self.path))

    def factorise_column(self, index: int) -> tuple[list[sp.Expr], np.ndarray]:
        """Return a column's distinct numbers in order of appearance, and each row's code."""
        cells = self.columns[index].tolist()
        decimal = self.infer_decimal([index]).decimal or "."
        values: dict[sp.Expr, int] = {}
        codes = {
            cell: values.setdefault(self._parse_cell(row, index, decimal), len(values))
            for cell, row in dict(zip(cells, range(len(cells)), strict=True)).items()
        }
        return list(values), np.fromiter(map(codes.get, cells), int, len(cells))

    def _parse_cell(self, row: int, index: int, decimal: str) -> sp.Expr:
        cell, name = self.columns[index][row], self.describe_column(index)
        try:
            return (
                parse_number(cell, name, decimal)
                if isinstance(cell, str)
                else to_exact_number(cell, name)
            )
        except InputError as error:
            raise InputError(
                t"{self.path}: line {self.line_numbers[row]}: {error.message}"
            ) from None


def read_table(path: PathLike, is_known: NamePredicate, decimal: str | None = None) -> Table:
    """Read a table. `is_known` tests a canonical column name, and serves to locate the header."""
    if decimal not in (None, ".", ","):
        raise InputError(
            t"{ArgumentHint('decimal')} must be '.' or ',', got {format_truncated(decimal)}"
        )
    if is_numpy_file(path):
        return _tabulate_arrays(path, load_arrays(path), is_known)
    text = read_text(path, "a table; save it as CSV")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.rstrip("\n\x1a").split("\n")
    try:
        layout = detect_layout(lines, is_known, decimal)
        header, line_numbers, cells = split_body(lines, layout)
    except InputError as error:
        raise InputError(t"{path}: {error.message}") from None
    return Table(path, header, list(cells.T), line_numbers, decimal, layout.delimiter)


def _tabulate_arrays(
    path: PathLike, arrays: dict[str, np.ndarray], is_known: NamePredicate
) -> Table:
    """Expand a matrix `f` to the columns f1, f2, ..., and repeat a scalar in every row."""
    required = {k: a for k, a in arrays.items() if is_known(normalise_header(k))} or arrays
    row_counts = {len(array) for array in required.values() if array.ndim}
    if len(row_counts) != 1 or not all(array.size for array in required.values()):
        shapes = ", ".join(f"{name} {array.shape}".strip() for name, array in required.items())
        raise InputError(
            f"{path} has arrays of the shapes {format_truncated(shapes, 200)}; they must have the "
            f"same nonzero number of rows (transpose a solution from SciPy)"
        )
    (row_count,) = row_counts
    header, columns = [], []
    for name, array in arrays.items():
        if not array.ndim:
            array = np.broadcast_to(array, row_count)
        if len(array) == row_count and array.size:
            matrix = array.reshape(row_count, -1)
            columns += list(matrix.T)
            width = matrix.shape[1]
            header += [name] if width == 1 else [f"{name}[{k + 1}]" for k in range(width)]
    return Table(path, [] if "" in arrays else header, columns, range(1, row_count + 1), ".")


def _parse_decimals(cells: np.ndarray, decimal: str) -> ExactArray | None:
    """The fast path, which creates no fractions: return None unless all cells are decimals."""
    if decimal == ".":
        numbers = ExactArray.from_decimals(cells)
    else:
        text = "\t".join(cells.ravel().tolist())
        texts = np.array(text.replace(",", ".").split("\t"), dtype=object).reshape(cells.shape)
        numbers = None if "." in text else ExactArray.from_decimals(texts)
    if numbers is not None:
        return numbers
    standardise = cache(lambda cell: standardise_number(cell, decimal))
    return ExactArray.from_decimals(np.vectorize(standardise, otypes=[object])(cells))
