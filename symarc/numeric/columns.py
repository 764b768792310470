"""Exact vectors that convert to any arithmetic."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import cast

import numpy as np
import sympy as sp
from flint import arb

from symarc import limits
from symarc.aliases import VectorLike
from symarc.errors import InputError
from symarc.numeric.arithmetics.bounded import (
    UNDERFLOW,
    UNIT_ROUNDOFF,
    Bounded,
    count_sum_roundings,
)
from symarc.numeric.digits import Digits
from symarc.precision import precision
from symarc.settings import ignore_float_errors
from symarc.symbolic.arrays import ExactArray, get_float_signs, get_shape
from symarc.symbolic.constants import to_ball
from symarc.symbolic.masses import is_normalised
lazy from symarc.numeric.compiled.decimals import compute_decimal_residuals

type Index = slice | np.ndarray

RESIDUAL_UNDERFLOW = 1e-318  # the absolute error of a float plus its residual


class Column(ABC):
    """An exact vector (or matrix). Subclasses are immutable and pickle without loss."""

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def values(self) -> np.ndarray:
        """The public entries: exact if they were given so, else floats or mpmath numbers."""

    @property
    @abstractmethod
    def floats(self) -> np.ndarray:
        """Each entry to within `rounding`, or 0 or infinity where it is out of range."""

    @property
    def rounding(self) -> float:
        """A bound on the relative error of `floats`."""
        return UNIT_ROUNDOFF

    @property
    def errors(self) -> np.ndarray | None:
        """A bound on the error of each float, if that says more than `rounding`."""
        return None

    @cached_property
    def underflow(self) -> float:
        """A bound on the entries whose float is 0."""
        count = np.count_nonzero(self.floats)
        has_underflow = count < self.floats.size and count < np.count_nonzero(self.signs)
        return UNDERFLOW if has_underflow else 0.0

    @property
    @abstractmethod
    def signs(self) -> np.ndarray:
        """The exact sign of each entry."""

    @abstractmethod
    def to_balls(self) -> np.ndarray:
        """Return the entries as balls, inside `precision`. A zero is exact."""

    @abstractmethod
    def to_exact(self) -> np.ndarray:
        """Return the entries as SymPy constants."""

    def get_floats_at(self, index: Index) -> np.ndarray:
        return self.floats[index]

    def get_balls_at(self, index: Index) -> np.ndarray:
        return self.to_balls()[index]

    def get_exact_at(self, index: Index) -> np.ndarray:
        return self.to_exact()[index]

    def require_defined(self) -> None:
        """Raise an UndefinedError if an entry has no real value."""
        self.floats  # noqa: B018

    @cached_property
    def bounded(self) -> Bounded:
        if self.errors is None:
            return Bounded.from_rounded(self.floats, self.rounding)
        return Bounded(self.floats, self.errors + UNDERFLOW)

    @cached_property
    def magnitudes(self) -> np.ndarray:
        return self.floats if self.float_minimum >= 0 else abs(self.floats)

    @cached_property
    def residuals(self) -> np.ndarray:
        """Each entry minus its float, or NaN where that is not known accurately."""
        residuals = self.estimate_residuals()
        is_unknown = np.isnan(residuals)
        index = np.flatnonzero(is_unknown if residuals.ndim == 1 else is_unknown.any(1))
        if len(index):
            with precision(128), np.errstate(all="ignore"):
                subtract = np.frompyfunc(_compute_residual, 2, 1)
                residuals[index] = subtract(self.get_balls_at(index), self.floats[index])
        return residuals

    @property
    def residual_rounding(self) -> float:
        """A bound on the relative error of `floats` plus `residuals`."""
        return 2.0**-95 + 2.0**-50 * self.rounding

    def estimate_residuals(self) -> np.ndarray:
        """Return a new array of `residuals`, with NaN for those that need balls."""
        return np.full(self.floats.shape, np.nan)

    @cached_property
    @ignore_float_errors
    def float_sum(self) -> float:
        return float(np.add.reduce(self.floats, None))

    @cached_property
    def float_minimum(self) -> float:
        return (floats := self.floats).item(floats.argmin())

    @cached_property
    def min_sign(self) -> int:
        return 1 if self.float_minimum > 0 else int(self.signs.min())

    @property
    def is_moderate(self) -> bool:
        """Whether the entries are positive, and far from underflow and overflow."""
        return self.float_minimum > 1e-150 and self.float_sum < 1e150

    @cached_property
    def is_probability(self) -> bool:
        """Whether the entries are nonnegative and sum to 1, up to rounding."""
        return self.min_sign >= 0 and is_normalised(self.floats, self.float_sum)

    def compute_logs(self) -> np.ndarray:
        """Return float64 logarithms of nonnegative entries, also of those that underflow."""
        if self.is_moderate:
            return np.log(self.floats)
        with np.errstate(divide="ignore"):
            logs = np.log(self.floats)
        out_of_range = np.flatnonzero((np.abs(logs) > 700) & (self.signs > 0))
        if len(out_of_range):
            with precision(128):
                logs[out_of_range] = [
                    float(entry.log()) for entry in self.get_balls_at(out_of_range)
                ]
        return logs

    def find_duplicates(self) -> np.ndarray:
        """Return, for each entry, the index of the first one that is known to equal it."""
        return find_first_occurrences(self.to_exact())


class ArrayColumn(Column):
    """Entries as they were given."""

    def __init__(self, array: ExactArray) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    @property
    def values(self) -> np.ndarray:
        return self.array.given

    @property
    def floats(self) -> np.ndarray:
        return self.array.floats

    @property
    def signs(self) -> np.ndarray:
        return self.array.signs

    @cached_property
    def underflow(self) -> float:
        return 0.0 if self.array.holds_floats else super().underflow

    def estimate_residuals(self) -> np.ndarray:
        if self.array.holds_floats:
            return compute_decimal_residuals(self.floats)
        return super().estimate_residuals()

    def to_balls(self) -> np.ndarray:
        if (decimals := self.array.decimals) is None:
            return np.frompyfunc(to_ball, 1, 1)(self.values)
        return np.fromiter(map(arb, decimals), object, len(decimals)).reshape(self.array.shape)

    def to_exact(self) -> np.ndarray:
        return self.array.exact

    def get_balls_at(self, index: Index) -> np.ndarray:
        return ArrayColumn(self.array[index]).to_balls()

    def get_exact_at(self, index: Index) -> np.ndarray:
        return self.array[index].exact

    def find_duplicates(self) -> np.ndarray:
        if self.values.dtype == object:
            return super().find_duplicates()
        return find_first_occurrences(self.values.tolist())


class MultiprecisionColumn(Column):
    """Results of a run with `digits=`. Their exponents may be too large for a fraction."""

    def __init__(self, numbers: Iterable[Digits]) -> None:
        self._numbers = np.array(list(numbers), dtype=object)
        self._numbers.flags.writeable = False

    def __len__(self) -> int:
        return len(self._numbers)

    @property
    def values(self) -> np.ndarray:
        return self._numbers

    @cached_property
    def floats(self) -> np.ndarray:
        return self._numbers.astype(float)

    @property
    def rounding(self) -> float:
        return 2 * UNIT_ROUNDOFF

    @cached_property
    def signs(self) -> np.ndarray:
        return get_float_signs(self._numbers)

    def to_balls(self) -> np.ndarray:
        return self.get_balls_at(slice(None))

    def to_exact(self) -> np.ndarray:
        return self.get_exact_at(slice(None))

    def get_balls_at(self, index: Index) -> np.ndarray:
        return np.frompyfunc(Digits.to_ball, 1, 1)(self._numbers[index])

    def get_exact_at(self, index: Index) -> np.ndarray:
        return ExactArray(self._numbers[index], "the state").exact

    def find_duplicates(self) -> np.ndarray:
        return find_first_occurrences(number._mpf_ for number in self._numbers)


class NormalisedColumn(Column):
    """Nonnegative weights, not all 0, divided by their exact sum."""

    def __init__(self, weights: Column) -> None:
        self.weights = weights

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def values(self) -> np.ndarray:
        values = self.to_exact() if self.weights.values.dtype == object else self.floats
        values.flags.writeable = False
        return values

    @cached_property
    def floats(self) -> np.ndarray:
        weights, total = self.weights, self.weights.float_sum
        if 0.5 < total < 1e300 or (1e-300 < total < 1e300 and weights.float_minimum > 1e-300):
            return weights.floats / total
        with precision(128):  # dividing would magnify an underflow
            return self.to_balls().astype(float)

    @property
    def rounding(self) -> float:
        return 2 * self.weights.rounding + (count_sum_roundings(len(self)) + 1) * UNIT_ROUNDOFF

    @property
    def signs(self) -> np.ndarray:
        return self.weights.signs

    @cached_property
    def min_sign(self) -> int:
        return self.weights.min_sign

    def to_balls(self) -> np.ndarray:
        weights = self.weights.to_balls()
        return weights / weights.sum()

    def to_exact(self) -> np.ndarray:
        weights = self.weights.to_exact()
        return weights / sp.Add(*weights)

    def compute_logs(self) -> np.ndarray:
        if self.weights.is_moderate:
            return np.log(self.floats)
        logs = self.weights.compute_logs()
        logs -= logs.max()
        return logs - np.log(np.exp(logs).sum())


def _compute_residual(entry: arb, nearest: float) -> float:
    is_accurate = entry.rad() < 2.0**-96 * abs(nearest) + RESIDUAL_UNDERFLOW / 2
    return float(entry - nearest) if is_accurate else np.nan


def find_first_occurrences(keys: Iterable[Hashable]) -> np.ndarray:
    """Return, for each key, the index of the first key that equals it."""
    first: dict[Hashable, int] = {}
    return np.array([first.setdefault(key, index) for index, key in enumerate(keys)], dtype=int)


def to_column(values: VectorLike | Column, name: str) -> Column:
    """Convert a user's list or array of numbers to a Column."""
    if isinstance(values, Column):
        return values
    shape = get_shape(values)
    if len(shape) == 1 and 0 < shape[0] <= limits.POINTS:
        if all(isinstance(entry, Digits) for entry in values):
            return MultiprecisionColumn(cast(Iterable[Digits], values))
        if isinstance(values, list | tuple) and all(isinstance(entry, float) for entry in values):
            values = np.array(values)
    array = ExactArray(values, name)
    if len(array.shape) != 1:
        raise InputError(f"{name} has shape {array.shape}; give a flat list of numbers")
    return ArrayColumn(array)
