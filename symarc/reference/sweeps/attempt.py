"""One run of a sweep."""

import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from symarc.errors import InputError
from symarc.flow.trajectory import Trajectory
from symarc.hamiltonian import Declaration
from symarc.states.state import State
from symarc.symbolic.exact import is_array, is_sparse, to_exact_number
from symarc.symbolic.literals import format_exact

type Values = Mapping[str, Declaration]
type JsonValue = int | float | str | list[JsonValue]


@dataclass(frozen=True)
class Attempt:
    """One run of a sweep.

    Attributes:
        state, values: Its initial state, and its parameters' values.
        run: The flow, or None if it failed.
        error: The exception that stopped it, or None.
    """

    state: State
    values: Values
    run: Trajectory | None = None
    error: BaseException | None = None

    @property
    def ok(self) -> bool:
        """Whether the run succeeded."""
        return self.error is None


def to_json_value(value: object) -> JsonValue:
    """Return a parameter's value with its meaning, or its text if it has none.

    >>> from fractions import Fraction
    >>> to_json_value([1, 0.1, Fraction(1, 3), "positive"])
    [1, 0.1, '1/3', 'positive']
    """
    if is_array(value):
        return [*map(to_json_value, _get_entries(value))]
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return int(value)
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    try:
        return value if isinstance(value, str) else format_exact(to_exact_number(value))
    except InputError:
        return str(value)


def _get_entries(array: object) -> Iterable[object]:
    if isinstance(array, list | tuple):
        return array
    return np.asarray(array.toarray() if is_sparse(array) else array)  # type: ignore[attr-defined]
