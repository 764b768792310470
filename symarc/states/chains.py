"""Draws that a sampler arranged by chain."""

from collections.abc import Mapping

import numpy as np

from symarc.errors import InputError
from symarc.states.functions import PointFunction
from symarc.states.grid import Coordinates
from symarc.symbolic.arrays import ExactArray, get_shape
from symarc.symbolic.exact import is_array
from symarc.symbolic.labels import get_labels, is_column_mapping


def merge_chains(
    draws: Coordinates, f: PointFunction, weights: PointFunction
) -> tuple[Coordinates, PointFunction, PointFunction]:
    """Flatten the leading axes (chain, draw), if any, in the arguments of `State.from_draws`."""
    shape = _find_chain_shape(draws, f)
    if shape is None:
        return draws, f, weights

    def merge[T](values: T, name: str) -> T | np.ndarray:
        if not is_array(values):
            return values
        if (actual := get_shape(values))[:2] != shape or get_labels(values) is not None:
            raise InputError(
                f"draws has {shape[0]} chains of {shape[1]} draws, and {name} has shape {actual}; "
                f"give an unlabelled array of shape {shape}, or flatten every argument"
            )
        return ExactArray(values, name).given.reshape(-1, *actual[2:])

    if isinstance(draws, Mapping) and not is_array(draws):
        draws = {name: merge(values, str(name)) for name, values in draws.items()}
    else:
        draws = merge(draws, "draws")
    return draws, merge(f, "f"), merge(weights, "weights")


def _find_chain_shape(draws: object, f: object) -> tuple[int, ...] | None:
    """Return (chains, draws), or None if the second axis may index the components of a vector."""
    if is_column_mapping(draws):
        shapes = set(map(get_shape, draws.values()))
        shape = shapes.pop() if len(shapes) == 1 else ()
        treats_columns_as_scalars = isinstance(f, str) or hasattr(f, "free_symbols")
        is_chained = len(shape) == 2 and (treats_columns_as_scalars or get_shape(f) == shape)
    else:
        shape = get_shape(draws)
        is_chained = len(shape) == 3 or (len(shape) == 2 and get_shape(f) == shape)
    return shape[:2] if is_chained else None
