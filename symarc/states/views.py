"""Exact entries as an array that NumPy's functions accept."""

from collections.abc import Callable, Mapping
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from symarc.symbolic.exact import to_float

type NumpyValue = Any  # passed through to or from overloaded NumPy methods

_COMPARISONS = np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal


class ExactView(np.ndarray):
    """An array of SymPy or mpmath numbers that becomes float64 where it cannot stay exact.

    That is in functions such as exp and, for SymPy numbers, in arithmetic with floats.

    >>> thirds = view_entries(np.array([sp.Rational(1, 3), sp.Rational(2, 3)]))
    >>> 1 - thirds, np.sqrt(12 * thirds[:1])
    (array([2/3, 1/3], dtype=object), array([2.]))
    """

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: object, **options: NumpyValue
    ) -> NumpyValue:
        function = getattr(ufunc, method)
        writes_objects = any(array.dtype == object for array in options.get("out", ()))
        # SymPy would return 53-bit objects, where mpmath keeps the caller's precision.
        is_rounded = any(map(_is_floating, inputs)) and not self._holds_mpmath_numbers
        if is_rounded and ufunc not in _COMPARISONS and not writes_objects:
            return _apply(function, inputs, options, _convert_to_floats)
        return _apply_with_fallback(function, inputs, options)

    def __array_function__(
        self, function: Callable[..., object], types: object, args: NumpyValue, kwargs: NumpyValue
    ) -> NumpyValue:
        if function in (np.round, np.around) and args:
            return self.round(*args[1:], **kwargs)
        return _apply_with_fallback(function, args, kwargs)

    def astype(self, dtype: NumpyValue, *args: NumpyValue, **kwargs: NumpyValue) -> NumpyValue:
        is_float64 = np.dtype(dtype) == np.float64
        entries = _convert_to_floats(self) if is_float64 else np.asarray(self)
        return view_entries(entries.astype(dtype, *args, **kwargs))

    def round(self, decimals: NumpyValue = 0, out: NumpyValue = None) -> NumpyValue:
        if self._holds_mpmath_numbers:
            return np.frompyfunc(round, 2, 1)(self, decimals, out=out)
        return _convert_to_floats(self).round(decimals, out)

    def std(self, *args: NumpyValue, **kwargs: NumpyValue) -> NumpyValue:
        return _convert_to_floats(self).std(*args, **kwargs)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    @property
    def _holds_mpmath_numbers(self) -> bool:
        return self.size > 0 and isinstance(self.flat[0], mpmath.mpf)


def view_entries[Value](values: Value) -> Value | ExactView:
    """Return an array of objects as an ExactView, and any other value unchanged."""
    is_exact = isinstance(values, np.ndarray) and values.dtype == object
    return np.asarray(values).view(ExactView) if is_exact else values


def _apply_with_fallback(
    function: Callable[..., object], args: tuple[object, ...], kwargs: Mapping[str, object]
) -> object:
    try:
        return _apply(function, args, kwargs, np.asarray)
    except TypeError, AttributeError:  # NumPy has no implementation for objects
        return _apply(function, args, kwargs, _convert_to_floats)


def _apply(
    function: Callable[..., object],
    args: tuple[object, ...],
    kwargs: Mapping[str, object],
    convert: Callable[[ExactView], np.ndarray],
) -> object:
    def unwrap(value: object, convert: Callable[[ExactView], np.ndarray] = convert) -> object:
        if isinstance(value, list | tuple):
            entries = [unwrap(entry, convert) for entry in value]
            return entries if isinstance(value, list) else tuple(entries)
        return convert(value) if isinstance(value, ExactView) else value

    # An output must stay the caller's array, not a converted copy.
    options = {
        key: unwrap(value, np.asarray if key == "out" else convert) for key, value in kwargs.items()
    }
    return view_entries(function(*map(unwrap, args), **options))


def _is_floating(value: object) -> bool:
    return np.asarray(value).dtype.kind == "f"


def _convert_to_floats(values: ExactView) -> np.ndarray:
    floats = map(_convert_to_float, np.asarray(values).flat)
    return np.fromiter(floats, float, values.size).reshape(values.shape)


def _convert_to_float(entry: sp.Expr | mpmath.mpf) -> float:
    """SymPy's own conversion loses the digits of a constant that cancels."""
    is_exact = isinstance(entry, sp.Expr) and not entry.is_Number and not entry.has(sp.Float)
    return to_float(entry) if is_exact else float(entry)
