"""A user's function of theta: a formula, a Python callable or a SciPy distribution."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, cast

import numpy as np
import sympy as sp

from symarc.aliases import MatrixLike, NumberLike, VectorLike
from symarc.errors import InputError, UndeclaredNameError, format_truncated
from symarc.numeric.columns import ArrayColumn, Column, to_column
from symarc.states.callables import VectorisedFunction, bind_function, vectorise
from symarc.states.formula_column import OPEN_RULES_HINT, FormulaColumn
from symarc.states.grid import PointSet
from symarc.symbolic.arrays import ExactArray, get_shape
from symarc.symbolic.declarations import read_expression
from symarc.symbolic.exact import is_array
from symarc.symbolic.labels import align_rows
from symarc.symbolic.operators import Operator

type Distribution = Any  # from scipy.stats, whose distributions have no common base class
type PointFunction = NumberLike | VectorLike | MatrixLike | Callable[..., object] | Distribution


class SampledColumn(ArrayColumn):
    """The floats that `function` gives at `theta`. A pickle keeps them, and drops the function."""

    def __init__(self, function: VectorisedFunction, theta: np.ndarray, name: str) -> None:
        with np.errstate(all="ignore"):
            values = function(theta)
        for i in np.flatnonzero(~np.isfinite(values))[:1]:
            raise InputError(
                f"{name} is {values[i]} at theta = {format_truncated(theta[i])}",
                t"keep the points where it is finite and not masked ({OPEN_RULES_HINT})",
            )
        super().__init__(ExactArray(values, name))
        self.function, self.name = function, name

    def __reduce__(self) -> tuple[object, ...]:
        return ArrayColumn, (self.array,)


def tabulate(
    source: PointFunction,
    name: str,
    point_set: PointSet | None,
    n: int,
    columns: Mapping[str, Column],
) -> Column:
    """Return `source` at every point. A formula may use the coordinates and `columns`."""
    if is_array(source):
        values = to_column(cast(VectorLike, source), name)
        if len(values) != n:
            raise InputError(f"{name} has {len(values)} entries for {n} points; give one for each")
        return values
    if callable(source) and not isinstance(source, sp.Basic):
        if point_set is None:
            raise InputError(f"{name} is a function of theta, and the state has none; give theta=")
        theta = point_set.floats
        return SampledColumn(bind_function(source, name, point_set.names, theta), theta, name)
    inputs = {**({} if point_set is None else point_set.coordinates), **columns}
    read = _read_function_cached if isinstance(source, str) else parse_function
    return FormulaColumn(read(source, name, tuple(inputs)), inputs, n, name)


def get_log_density(
    source: Distribution, name: str, coordinates: tuple[str, ...]
) -> VectorisedFunction | None:
    """Return the log-density, if `source` is a distribution or has one for each axis."""
    is_per_axis = len(get_shape(source)) == 1
    first = next(iter(source), None) if is_per_axis else source
    if not (hasattr(first, "logpdf") or hasattr(first, "logpmf")):
        return None
    if any(map(_is_discrete, source if is_per_axis else [source])):
        raise InputError(
            f"{name} is a discrete distribution, which has no density; give its masses at its "
            "values k with State(f, distribution.pmf(k), theta=k)"
        )
    if not is_per_axis:
        return _make_joint_log_density(source, name)
    source = align_rows(source, coordinates, name, "the coordinates")

    def evaluate_product(theta: np.ndarray) -> np.ndarray:
        axes = theta.reshape(len(theta), -1).T
        if len(axes) != len(source) or not all(hasattr(each, "logpdf") for each in source):
            raise InputError(f"{name} needs one distribution for each of the {len(axes)} axes")
        return np.sum([each.logpdf(axis) for each, axis in zip(source, axes, strict=True)], axis=0)

    return evaluate_product


def _is_discrete(distribution: Distribution) -> bool:
    if not hasattr(distribution, "logpmf") or isinstance(distribution, type):
        return False
    # Classes such as scipy.stats.Normal and Binomial all have both a logpdf and a logpmf.
    return not hasattr(distribution, "logpdf") or bool(
        np.any(distribution.logpmf(distribution.median()) > -np.inf)
    )


def _make_joint_log_density(distribution: Distribution, name: str) -> VectorisedFunction:
    logs = vectorise(distribution.logpdf, name)

    def evaluate(theta: np.ndarray) -> np.ndarray:
        axes = theta[0].size
        dimensions = getattr(distribution, "dim", axes)
        if dimensions != axes:  # SciPy would broadcast a point
            raise InputError(
                f"{name} has {dimensions} dimensions and theta has {axes}; make them equal"
            )
        return logs(theta)

    return evaluate


def parse_function(source: object, name: str, names: tuple[str, ...]) -> sp.Expr:
    try:
        expr = read_expression(source, list(names))
    except UndeclaredNameError as error:
        raise UndeclaredNameError(
            f"in {name}, {error.cause}", f"use only numbers and {', '.join(names)}"
        ) from None
    except InputError as error:
        raise InputError(t"in {name}, {error.message}") from None
    if expr.has(Operator):
        raise InputError(f"{name} is a function of one point; leave out Total, Expect and Apply")
    return expr


_read_function_cached = lru_cache(maxsize=128)(parse_function)
