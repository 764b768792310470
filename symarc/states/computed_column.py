"""Columns that compute their entries on demand."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from symarc.numeric.columns import Column, Index
from symarc.symbolic.arrays import get_float_signs


class ComputedColumn(Column):
    """A column that a rule defines. Its public values are floats, but it has any precision."""

    @abstractmethod
    def get_balls_at(self, index: Index) -> np.ndarray: ...

    @abstractmethod
    def get_exact_at(self, index: Index) -> np.ndarray: ...

    @property
    def values(self) -> np.ndarray:
        view = self.floats.view()
        view.flags.writeable = False
        return view

    @cached_property
    def signs(self) -> np.ndarray:
        return get_float_signs(self.floats)

    def to_balls(self) -> np.ndarray:
        return self.get_balls_at(slice(None))

    def to_exact(self) -> np.ndarray:
        return self.get_exact_at(slice(None))

    def expand_index(self, index: Index) -> np.ndarray:
        return np.arange(*index.indices(len(self))) if isinstance(index, slice) else index


class SubsetColumn(ComputedColumn):
    """The entries of `source` at `index`."""

    def __init__(self, source: Column, index: Index) -> None:
        self.source, self.index = source, index

    def __len__(self) -> int:
        return len(self.floats)

    @cached_property
    def floats(self) -> np.ndarray:
        return self.source.get_floats_at(self.index)

    @property
    def rounding(self) -> float:
        return self.source.rounding

    def get_balls_at(self, index: Index) -> np.ndarray:
        return self.source.get_balls_at(self.index)[index]

    def get_exact_at(self, index: Index) -> np.ndarray:
        return self.source.get_exact_at(self.index)[index]
