"""Vectors and matrices of exact numbers."""

import decimal
import math
from collections.abc import Callable, Sequence, Sized
from functools import cached_property
from itertools import starmap
from typing import cast

import numpy as np
import sympy as sp

from symarc import limits
from symarc.errors import InputError, format_truncated
from symarc.symbolic.constants import get_sign
from symarc.symbolic.exact import is_array, is_sparse, to_exact_number, to_float
from symarc.symbolic.labels import get_labels, require_equal_labels
from symarc.symbolic.literals import check_exponents, parse_floats
from symarc.symbolic.masses import to_shortest_decimals

LAZY_ENTRY_COUNT = 1_000  # with at least this many entries, fractions are created lazily
_FLOAT64 = np.dtype(np.float64)
_MAX_AXIS_COUNT = 3  # of draws: chain, draw and coordinate


class ExactArray:
    """A vector or matrix of exact numbers.

    Floats, and long lists of decimal strings, stay as they are until fractions are needed.

    >>> ExactArray([0.1, "1/3"], "f").exact.tolist()
    [1/10, 1/3]
    """

    def __init__(self, values: object, name: str) -> None:
        self._entries, self._nearest = _read_array(values, name)
        self._entries.setflags(write=False)

    @classmethod
    def from_decimals(cls, texts: np.ndarray) -> ExactArray | None:
        """Wrap an object array of decimal strings; return None unless all fit float64."""
        nearest = _parse_decimals(texts)
        return None if nearest is None else cls._from_entries(texts, nearest)

    @classmethod
    def _from_entries(cls, entries: np.ndarray, nearest: np.ndarray | None) -> ExactArray:
        array = cls.__new__(cls)
        array._entries, array._nearest = entries, nearest
        entries.flags.writeable = False
        return array

    @property
    def shape(self) -> tuple[int, ...]:
        return self._entries.shape

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(
        self, index: int | slice | list[int] | np.ndarray | tuple[slice, int]
    ) -> ExactArray:
        """Select rows or a column. The index must leave at least one axis."""
        return self._from_entries(
            self._entries[index], None if self._nearest is None else self._nearest[index]
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ExactArray):
            return NotImplemented
        if self.given.dtype == other.given.dtype:
            return np.array_equal(self.given, other.given)
        return np.array_equal(self.exact, other.exact)

    @property
    def holds_floats(self) -> bool:
        return self._entries.dtype != object

    @property
    def decimals(self) -> list[str] | None:
        """The entries as decimal strings, row by row, if they are kept as such or as floats."""
        if self._nearest is None:
            return None
        entries = self._entries.ravel().tolist()
        return [*map(repr, entries)] if self.holds_floats else entries

    @cached_property
    def given(self) -> np.ndarray:
        """Floats if each entry is the shortest decimal of one, and else SymPy constants."""
        if self._nearest is None or self.holds_floats:
            return self._entries
        pairs = zip(self._entries.flat, self._nearest.ravel().tolist(), strict=True)
        given = self._nearest if all(starmap(_is_shortest_decimal, pairs)) else self.exact
        given.flags.writeable = False
        return given

    @cached_property
    def exact(self) -> np.ndarray:
        """The entries as SymPy constants."""
        if self._nearest is None:
            return self._entries
        return np.frompyfunc(to_exact_number, 1, 1)(self._entries)

    @cached_property
    def floats(self) -> np.ndarray:
        if self._nearest is not None:
            return self._nearest
        return self._map_entries(to_float, np.float64)

    @cached_property
    def signs(self) -> np.ndarray:
        """-1, 0 or 1 for each entry, also where its float underflows."""
        if self._nearest is not None:
            return get_float_signs(self._nearest)
        return self._map_entries(get_sign, np.int8)

    def _map_entries(self, function: Callable[[sp.Expr], float], dtype: type) -> np.ndarray:
        entries = self._entries
        return np.fromiter(map(function, entries.flat), dtype, entries.size).reshape(entries.shape)


def to_exact_list(values: object, name: str) -> list[sp.Expr] | None:
    """Return the entries of a vector as SymPy constants, or None if `values` has more axes.

    >>> to_exact_list([0.1, "1/3"], "t"), to_exact_list(np.eye(2), "t")
    ([1/10, 1/3], None)
    """
    if isinstance(values, (list, tuple)) and values and not is_array(values[0]):
        return _convert_entries(values, (len(values),), name)
    exact = ExactArray(values, name).exact
    return exact.tolist() if exact.ndim == 1 else None


def get_float_signs(floats: np.ndarray) -> np.ndarray:
    return (floats > 0).astype(np.int8) - (floats < 0)


def get_shape(values: object) -> tuple[int, ...]:
    """Return the shape of an array, or of nested lists by their first entries; else ().

    It stops one level past the deepest nesting that is allowed, since a list may contain itself.
    """
    shape: tuple[int, ...] = ()
    while is_array(values) and len(shape) <= _MAX_AXIS_COUNT:
        if hasattr(values, "shape"):
            return (*shape, *values.shape)
        shape += (len(cast(Sized, values)),)
        values = values[0] if isinstance(values, list | tuple) and values else None
    return shape


def _read_array(values: object, name: str) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the entries, and their nearest floats unless they are SymPy constants."""
    array = _to_numpy_array(values, name)
    if array.dtype.char in "ef":
        array = to_shortest_decimals(array)
    if array.size >= LAZY_ENTRY_COUNT and array.dtype != _FLOAT64:
        if array.dtype.kind in "OU" and (nearest := _parse_decimals(array)) is not None:
            return array.astype(object), nearest
        array = _to_floats_if_exact(array)
    if array.dtype == _FLOAT64 and np.isfinite(array).all():
        return array, array
    # Iteration keeps NumPy's scalars, where `astype(object)` would turn a date into an integer.
    entries = _convert_entries([*array.flat], array.shape, name)
    return np.fromiter(entries, object, array.size).reshape(array.shape), None


def _convert_entries(entries: Sequence[object], shape: tuple[int, ...], name: str) -> list[sp.Expr]:
    check_exponents(entries)
    try:
        return [*map(to_exact_number, entries)]
    except InputError:  # repeat, so that the error has the entry's index
        for index, value in zip(np.ndindex(shape), entries, strict=True):
            if is_array(value):
                raise InputError(f"the rows of {name} differ in length; make them equal") from None
            to_exact_number(value, f"{name}{list(index)}")
        raise


def _to_numpy_array(values: object, name: str) -> np.ndarray:
    if not is_array(values):
        raise InputError(
            f"{name} is {format_truncated(values)}; give a list or an array of numbers"
        )
    shape = get_shape(values)
    if len(shape) > _MAX_AXIS_COUNT:
        raise InputError(
            f"{name} has more than {_MAX_AXIS_COUNT} axes or levels of nesting; flatten it"
        )
    if math.prod(shape) > limits.POINTS:
        raise InputError(f"{name} is past the limit of {limits.POINTS:,} entries; use fewer")
    _validate_rows(values, name, len(shape))
    if is_sparse(values):
        array = values.toarray()
    elif hasattr(values, "dtype") or hasattr(values, "to_numpy"):
        array = np.array(values)
    else:
        try:
            array = np.array(values.tolist() if hasattr(values, "tolist") else values, dtype=object)
        except ValueError:
            raise InputError(f"the rows of {name} differ in shape; make them equal") from None
    if array.size == 0 or array.ndim == 0:
        raise InputError(f"{name} is empty; give at least one number")
    return array


def _validate_rows(values: object, name: str, axis_count: int) -> None:
    """Refuse the masks and the conflicting labels that `np.array` would drop."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries; remove them or fill them in")
    if axis_count < 2 or not isinstance(values, list | tuple):
        return
    rows = {
        f"{name}[{index}]": row
        for index, row in enumerate(values)
        if axis_count > 2 or not isinstance(row, list | tuple)
    }
    for row_name, row in rows.items():
        _validate_rows(row, row_name, axis_count - 1)
    require_equal_labels({row_name: get_labels(row) for row_name, row in rows.items()})


def _parse_decimals(array: np.ndarray) -> np.ndarray | None:
    """Return None unless all are decimal strings whose floats neither overflow nor underflow."""
    texts = array.ravel().tolist()
    floats = parse_floats(texts)
    if floats is None or not np.isfinite(floats).all():
        return None
    zeros = set(array.ravel()[floats == 0])
    if max(map(len, texts)) > limits.VALUE_DIGITS or any(map(to_exact_number, zeros)):
        return None
    return floats.reshape(array.shape)


def _to_floats_if_exact(array: np.ndarray) -> np.ndarray:
    types = set(map(type, array.flat)) if array.dtype == object else {array.dtype.type}
    if types <= {float, np.float64}:
        return array.astype(float)
    are_integers = all(
        entry_type is int or np.dtype(entry_type).kind in "iu"
        for entry_type in types - {float, np.float64}
    )
    with np.errstate(invalid="ignore"):
        is_exact = (
            are_integers
            and array.min() > -(2**53)
            and array.max() < 2**53
            and (array == array).all()
        )
    return array.astype(float) if is_exact else array


def _is_shortest_decimal(text: str, value: float) -> bool:
    if len(text) <= 15 and not 0 < abs(value) < 1e-300:
        return True  # 15 digits round-trip through float64
    return repr(value) == text or decimal.Decimal(repr(value)) == decimal.Decimal(text)
