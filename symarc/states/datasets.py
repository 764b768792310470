"""Draws from and to xarray, whose variables may have dimensions beside (chain, draw)."""

import math
from collections.abc import Hashable, Mapping
from importlib.util import find_spec
from typing import TypeIs

import numpy as np
lazy import xarray

from symarc.errors import InputError
from symarc.states.grid import ParameterLayout, PointSet, ScatteredPoints
from symarc.symbolic.arrays import ExactArray, get_shape
from symarc.symbolic.labels import has_named_columns, is_pandas

type Draws = xarray.Dataset | xarray.DataTree

_SAMPLE_DIMENSIONS = ("chain", "draw")


def require_arviz_extra(purpose: str, module: str = "xarray") -> None:
    if find_spec(module) is None:
        raise InputError(f"{purpose} needs {module}", 'pip install "symarc[arviz]"')


def is_dataset(values: object) -> TypeIs[Draws]:
    return hasattr(values, "data_vars")


def read_draws(draws: Draws) -> ScatteredPoints:
    """Return a point for each draw. Entry i of the variable x is the coordinate x_i."""
    columns: dict[str, np.ndarray] = {}
    layouts: dict[str, ParameterLayout] = {}
    for name, variable in _get_variables(draws, "draws").items():
        values = _put_samples_first(variable, draws, str(name))
        dimensions = [x for x in values.dims if x not in _SAMPLE_DIMENSIONS]
        layout = {str(x): [*map(_to_label, values[x].values.tolist())] for x in dimensions}
        names = list_entry_names(str(name), layout)
        if repeated := columns.keys() & names:
            raise InputError(f"two variables of draws give the name {min(repeated)}", "rename one")
        columns |= zip(names, values.values.reshape(-1, len(names)).T, strict=True)
        layouts |= {str(name): layout} if layout else {}
    return ScatteredPoints(columns, layouts)


def flatten_samples[T](values: T, draws: Draws, name: str) -> T | np.ndarray:
    """Return an array over (chain, draw) in the order of `read_draws`, and anything else as is."""
    shape = tuple(draws.sizes[x] for x in _SAMPLE_DIMENSIONS if x in draws.sizes)
    if isinstance(values, xarray.DataArray):
        if others := [x for x in values.dims if x not in _SAMPLE_DIMENSIONS]:
            raise InputError(
                f"{name} has the dimension {others[0]!r} beside chain and draw",
                "sum over it, or give pointwise values as log_likelihood=",
            )
        return _put_samples_first(values, draws, name).values.ravel()
    return ExactArray(values, name).given.ravel() if get_shape(values) == shape else values


def sum_log_likelihood(values: object, draws: object) -> np.ndarray | xarray.DataArray:
    """Return f: minus the sum of `values` over all but the axes that index `draws`."""
    if is_dataset(values):
        variables = _get_variables(values, "log_likelihood").values()
        terms = [_sum_observations(variable) for variable in variables]
        return -sum(terms[1:], start=terms[0])
    if hasattr(values, "dims") and isinstance(values, xarray.DataArray):
        return -_sum_observations(values)
    if is_pandas(values):  # the result keeps its labels
        return -(values.sum(axis=1, skipna=False) if values.ndim == 2 else values)
    array = ExactArray(values, "log_likelihood").floats
    shape = _get_sample_shape(draws, array.shape)
    if array.shape[: len(shape)] != shape:
        raise InputError(
            f"log_likelihood has shape {array.shape}, and the draws have the leading axes {shape}",
            "put those axes first",
        )
    return -array.reshape(*shape, -1).sum(axis=-1)


def list_entry_names(name: str, layout: ParameterLayout) -> list[str]:
    shape = [len(labels) for labels in layout.values()]
    return ["_".join([name, *map(str, index)]) for index in np.ndindex(*shape)]


def build_parameter_dataset(point_set: PointSet | None, purpose: str) -> xarray.Dataset:
    """Return each parameter over `point` and its own dimensions."""
    require_arviz_extra(purpose)
    if point_set is None:
        raise InputError(
            f"{purpose} needs a state with coordinates", "use State.from_draws or State.on_grid"
        )
    layouts = point_set.layouts if isinstance(point_set, ScatteredPoints) else {}
    owners = {x: name for name in layouts for x in list_entry_names(name, layouts[name])}
    variables = {}
    for name in dict.fromkeys(owners.get(x, x) for x in point_set.names):
        layout = layouts.get(name, {})
        columns = [point_set.coordinates[x].floats for x in list_entry_names(name, layout)]
        values = np.stack(columns, axis=-1).reshape(-1, *map(len, layout.values()))
        variables[name] = xarray.DataArray(values, layout, ("point", *layout))
    return xarray.Dataset(variables)


def resample_draws(
    point_set: PointSet | None, masses: np.ndarray, draw_count: int, seed: int | None
) -> xarray.DataTree:
    parameters = build_parameter_dataset(point_set, "to_datatree")
    indices = np.random.default_rng(seed).choice(len(masses), (1, draw_count), p=masses)
    selection = xarray.DataArray(indices, {"chain": [0], "draw": np.arange(draw_count)})
    return xarray.DataTree.from_dict({"posterior": parameters.isel(point=selection)})


def _get_variables(group: Draws, name: str) -> Mapping[Hashable, xarray.DataArray]:
    if not group.data_vars:
        raise InputError(
            f"{name} has no variables", "give one group of a DataTree, such as tree['prior']"
        )
    return dict(group.data_vars)


def _put_samples_first(values: xarray.DataArray, draws: Draws, name: str) -> xarray.DataArray:
    """Transpose `values`, and order its chains and draws by the labels of `draws`."""
    dimensions = [x for x in _SAMPLE_DIMENSIONS if x in draws.sizes]
    if "draw" not in dimensions or any(values.sizes.get(x) != draws.sizes[x] for x in dimensions):
        raise InputError(
            f"{name} has the sizes {dict(values.sizes)}, and draws has {dict(draws.sizes)}",
            "give both the same dimensions chain and draw",
        )
    for dimension in dimensions:
        actual, expected = values.indexes.get(dimension), draws.indexes.get(dimension)
        if actual is None or expected is None or actual.equals(expected):
            continue
        if not expected.is_unique or set(actual) != set(expected):
            raise InputError(
                f"the labels of {dimension} differ between {name} and draws",
                "give values that were computed for these draws",
            )
        values = values.sel({dimension: expected})
    return values.transpose(*dimensions, ...)


def _sum_observations(values: xarray.DataArray) -> xarray.DataArray:
    dimensions = [x for x in values.dims if x not in _SAMPLE_DIMENSIONS]
    return values.astype(float).sum(dimensions, skipna=False)


def _get_sample_shape(draws: object, values_shape: tuple[int, ...]) -> tuple[int, ...]:
    if is_dataset(draws):
        shape = tuple(draws.sizes[x] for x in _SAMPLE_DIMENSIONS if x in draws.sizes)
        return shape if values_shape[: len(shape)] == shape else (math.prod(shape),)
    if has_named_columns(draws):
        return get_shape(draws[next(iter(draws))])[:2]
    shape = get_shape(draws)
    is_chained = len(shape) == 3 or (len(values_shape) == 3 and values_shape[:2] == shape)
    return shape[: 1 + is_chained]


def _to_label(value: object) -> str | int | float:
    """Return a label that a saved run can hold."""
    return value if type(value) is int or type(value) is float else str(value)
