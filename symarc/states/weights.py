"""The weight w of the metric (16) at the points of a state."""

from collections.abc import Callable
from typing import cast

import numpy as np

from symarc.aliases import NumberLike, VectorLike
from symarc.errors import InputError, format_truncated
from symarc.numeric.columns import Column, to_column
from symarc.states.functions import tabulate
from symarc.states.state import State, validate_state
from symarc.symbolic.constants import get_sign
from symarc.symbolic.exact import is_array, to_exact_number
from symarc.symbolic.labels import align_rows

type WeightLike = NumberLike | VectorLike | Column | Callable[..., np.ndarray] | None


def get_weight_column(state: State, weight: WeightLike) -> Column:
    """Return w ≥ 1 at each point of `state`, from a list, a number, a function, or None for 1."""
    weight = align_rows(weight, validate_state(state).labels, "the weight", "the state")
    n, point_set = state.n, state.point_set
    if weight is None:
        return to_column(np.ones(n), "the weight")
    if isinstance(weight, Column) or is_array(weight):
        w = to_column(cast("VectorLike | Column", weight), "the weight")
    else:
        source = to_exact_number(weight, "the weight") if point_set is None else weight
        w = tabulate(source, "the weight", point_set, n, {})
    if len(w) != n:
        raise InputError(f"the state has {n} points and the weight has {len(w)}; make them equal")
    near_one = drop_duplicate_points(np.flatnonzero(w.floats < 1 + 1e-9), w)
    for i, value in zip(near_one, w.get_exact_at(near_one) if len(near_one) else (), strict=True):
        if get_sign(value - 1) < 0:
            raise InputError(
                f"the weight is {format_truncated(w.values[i])} at point {i}; Definition 7 needs w "
                f"≥ 1, so rescale it"
            )
    return w


def drop_duplicate_points(indices: np.ndarray, *columns: Column) -> np.ndarray:
    """Return `indices` without the points that repeat an earlier point in every column."""
    if len(indices) < 100:  # finding ties reads whole columns
        return indices
    keys = np.stack([column.find_duplicates()[indices] for column in columns])
    return indices[np.unique(keys, axis=1, return_index=True)[1]]
