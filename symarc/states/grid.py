"""The coordinates of a state: a product grid, or scattered points."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import cast

import numpy as np
import sympy as sp

from symarc import limits
from symarc.aliases import MatrixLike, VectorLike
from symarc.errors import ArgumentHint, InputError, format_truncated
from symarc.numeric.columns import ArrayColumn, Column, Index
from symarc.states.axes import GaussColumn, UniformNodes
from symarc.states.computed_column import ComputedColumn
from symarc.symbolic.arrays import ExactArray
from symarc.symbolic.constants import get_sign
from symarc.symbolic.exact import is_array, to_exact_number, to_float
from symarc.symbolic.labels import align_rows, has_named_columns
from symarc.symbolic.parser import is_free_name
from symarc.validation import validate_integer

type Ranges = VectorLike | MatrixLike | Mapping[str, VectorLike]
type PointCounts = int | Sequence[int] | np.ndarray
type Coordinates = VectorLike | MatrixLike | ExactArray | Mapping[str, VectorLike | MatrixLike]
type ParameterLayout = dict[str, list[str | int | float]]  # the labels along each dimension

RULES = ("left", "midpoint", "gauss")
_RESERVED_NAMES = ("f", "p", "t", "point", "energy", "f_radius", "p_radius")  # the columns of a run


class Grid:
    """The product of one rule on each axis. The last axis varies fastest."""

    def __init__(self, over: Ranges, points: PointCounts, rule: str) -> None:
        if not isinstance(rule, str) or rule not in RULES:
            raise InputError(
                t"{ArgumentHint('rule')} must be one of {RULES}, got {format_truncated(rule)}"
            )
        self.rule = rule
        self.over = _validate_ranges(over)
        self.names = tuple(self.over)
        points = align_rows(points, self.names, "points", "over")
        self.shape = _validate_shape(points, len(self.over), rule)
        self.coordinates: dict[str, Column] = {}
        self.weights: dict[str, Column] = {}
        self.cell: sp.Expr = sp.S.One  # the size of a point's cell, in the symbols of `weights`
        for k, (name, (low, high)) in enumerate(self.over.items()):
            count, half = self.shape[k], (high - low) / 2
            if rule == "gauss":
                nodes: ComputedColumn = GaussColumn(low + half, half, count, is_weights=False)
                weights = GaussColumn(sp.S.Zero, half, count, is_weights=True)
                self.weights[f"_weight{k + 1}"] = Coordinate(self.shape, k, weights)
                self.cell *= sp.Symbol(f"_weight{k + 1}")
            else:
                width = (high - low) / count
                nodes = UniformNodes(low + width / 2 if rule == "midpoint" else low, width, count)
                self.cell *= width
            self.coordinates[name] = Coordinate(self.shape, k, nodes)
        self.columns = self.coordinates | self.weights

    def __len__(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def floats(self) -> np.ndarray:
        floats = stack_columns([axis.floats for axis in self.coordinates.values()])
        floats.flags.writeable = False
        return floats

    @property
    def values(self) -> np.ndarray:
        return self.floats


class Coordinate(ComputedColumn):
    """The nodes or the weights of one axis, at every point of a grid."""

    def __init__(self, shape: tuple[int, ...], axis_index: int, axis: ComputedColumn) -> None:
        self.shape, self.axis_index, self.axis = shape, axis_index, axis

    def __len__(self) -> int:
        return math.prod(self.shape)

    @property
    def floats(self) -> np.ndarray:
        if len(self.shape) == 1:
            return self.axis.floats
        reshaped = self.axis.floats.reshape(-1, *[1] * (len(self.shape) - self.axis_index - 1))
        return np.broadcast_to(reshaped, self.shape).ravel()

    @property
    def rounding(self) -> float:
        return self.axis.rounding

    @property
    def residual_rounding(self) -> float:
        return self.axis.residual_rounding

    def estimate_residuals(self) -> np.ndarray:
        if len(self.shape) == 1:
            return self.axis.estimate_residuals()
        return self.axis.residuals[self.get_axis_indices(slice(None))]

    def get_floats_at(self, index: Index) -> np.ndarray:
        return self.axis.floats[index if len(self.shape) == 1 else self.get_axis_indices(index)]

    def get_balls_at(self, index: Index) -> np.ndarray:
        distinct, inverse = np.unique(self.get_axis_indices(index), return_inverse=True)
        return self.axis.get_balls_at(distinct)[inverse]

    def get_exact_at(self, index: Index) -> np.ndarray:
        return self.axis.get_exact_at(self.get_axis_indices(index))

    def get_axis_indices(self, index: Index) -> np.ndarray:
        stride = math.prod(self.shape[self.axis_index + 1 :])
        return self.expand_index(index) // stride % len(self.axis)


class ScatteredPoints(ArrayColumn):
    """Points as they were given: one number or one row for each, or a mapping of named columns.

    `layouts` has the dimensions of each parameter whose entries are several of those columns.
    """

    def __init__(
        self, theta: Coordinates, layouts: Mapping[str, ParameterLayout] = frozendict()
    ) -> None:
        names, self.layouts = None, layouts
        if has_named_columns(theta):
            theta, names = _stack_named_columns(theta), _validate_names(theta)
        super().__init__(theta if isinstance(theta, ExactArray) else ExactArray(theta, "theta"))
        if len(self.array.shape) > 2:
            raise InputError(
                f"theta has shape {self.array.shape}; give one number or row for each point"
            )
        self.names = names or get_default_names(math.prod(self.array.shape[1:]))

    @cached_property
    def coordinates(self) -> dict[str, Column]:
        if len(self.array.shape) == 1:
            return {self.names[0]: ArrayColumn(self.array)}
        return {name: ArrayColumn(self.array[:, k]) for k, name in enumerate(self.names)}

    @property
    def columns(self) -> dict[str, Column]:
        return self.coordinates


PointSet = Grid | ScatteredPoints  # no `type` statement, since isinstance uses it


def stack_columns(columns: list[np.ndarray]) -> np.ndarray:
    return columns[0] if len(columns) == 1 else np.stack(columns, axis=-1)


def get_default_names(dimensions: int) -> tuple[str, ...]:
    return ("theta",) if dimensions == 1 else tuple(f"theta{k + 1}" for k in range(dimensions))


def _stack_named_columns(named: Mapping[str, VectorLike]) -> np.ndarray:
    columns = [ExactArray(named[name], str(name)) for name in named]
    for name, column in zip(named, columns, strict=True):
        if len(column.shape) != 1:
            raise InputError(
                f"the column {name} of theta has shape {column.shape}; flatten chains with "
                "np.ravel, or give each component of a vector its own column"
            )
    if len(shapes := sorted({column.shape for column in columns})) != 1:
        raise InputError(f"the columns of theta differ in shape: {shapes}; give each n numbers")
    return stack_columns([column.given for column in columns])


def _validate_names(names: Iterable[str]) -> tuple[str, ...]:
    for name in names:
        if not is_free_name(name) or name[0] == "_" or name.lower() in _RESERVED_NAMES:
            raise InputError(
                f"{format_truncated(name)} cannot name a coordinate; choose a name such as mu"
            )
    return tuple(names)


def _validate_ranges(over: Ranges) -> dict[str, tuple[sp.Expr, sp.Expr]]:
    if has_named_columns(over):
        names, pairs = _validate_names(over), [over[name] for name in over]
    else:
        is_nested = is_array(over) and any(map(is_array, over))
        pairs = cast(list[VectorLike], [*over] if is_nested else [over])
        names = get_default_names(len(pairs))
    if len(pairs) > limits.AXES:
        raise InputError(f"the grid is past the limit of {limits.AXES} axes; use State.from_draws")
    if not pairs or not all(is_array(p) and len(p) == 2 for p in pairs):
        raise InputError(
            f"over is {format_truncated(over)}; give (low, high), or one such pair for each axis"
        )
    ranges = {}
    for name, pair in zip(names, pairs, strict=True):
        low, high = (to_exact_number(end, f"an end of the range of {name}") for end in pair)
        if get_sign(high - low) <= 0:
            raise InputError(
                f"the range of {name} is ({format_truncated(low)}, {format_truncated(high)}); "
                "put the lower bound first"
            )
        sizes = [abs(to_float(x)) for x in (low, high, high - low) if x != 0]
        if not 1e-200 < min(sizes) <= max(sizes) < 1e200:
            raise InputError(f"the range of {name} is past the limits of 1e±200; rescale {name}")
        ranges[name] = low, high
    return ranges


def _validate_shape(points: PointCounts, dimensions: int, rule: str) -> tuple[int, ...]:
    counts = [*cast(Iterable[int], points)] if is_array(points) else [points] * dimensions
    if len(counts) != dimensions:
        raise InputError(
            f"points is {format_truncated(points)}; give a positive integer, or one for each of "
            f"the {dimensions} axes"
        )
    shape = tuple(validate_integer(count, "points", 1) for count in counts)
    if math.prod(shape) > limits.POINTS:
        raise InputError(f"the grid is past the limit of {limits.POINTS:,} points; use fewer")
    if rule == "gauss" and max(shape) > limits.GAUSS_POINTS:
        raise InputError(
            f"a Gauss rule is past the limit of {limits.GAUSS_POINTS:,} points on an axis",
            t"use fewer, or {ArgumentHint('rule', 'midpoint')}",
        )
    return shape
