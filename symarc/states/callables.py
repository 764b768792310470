"""A user's Python function, evaluated at many points with its parameters bound to coordinates."""

import inspect
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from inspect import Parameter

import numpy as np

from symarc.errors import InputError, format_truncated

type VectorisedFunction = Callable[[np.ndarray], np.ndarray]
# A function of one point, or of an array with a row for each point.
type BoundFunction = Callable[[np.ndarray], object]


def bind_function(
    function: Callable[..., object], name: str, coordinates: Sequence[str], theta: np.ndarray
) -> VectorisedFunction:
    """Vectorise `function` over points with these `coordinates`, of which `theta` is a sample.

    A parameter that is named like a coordinate receives that coordinate. If none is, a single
    parameter receives the whole point, and several receive the coordinates in order.
    """
    parameters = _get_parameters(function)
    required = [
        key for key, parameter in parameters.items() if parameter.default is Parameter.empty
    ]
    if "f" in required:
        raise InputError(
            f"{name} has a parameter f, but a function receives only {', '.join(coordinates)}; "
            "give a formula in f, or an array computed from state.f"
        )
    matched = [key for key in parameters if key in coordinates]
    if matched and set(required) <= set(matched):
        by_name = vectorise(_bind_by_name(function, parameters, coordinates), name)
        if len(matched) > 1 or len(coordinates) == 1 or matched[0] != next(iter(parameters)):
            return by_name
        return _disambiguate(by_name, vectorise(function, name), theta, name, matched[0])
    if len(required) <= 1 and not _has_keyword_only(parameters, required):
        return vectorise(function, name)
    if _has_keyword_only(parameters, required) or not _match_by_position(required, coordinates):
        raise InputError(
            f"{name} takes ({', '.join(required)}), and the coordinates are "
            f"({', '.join(coordinates)}); name its parameters after the coordinates"
        )
    return vectorise(lambda points: function(*points.T), name)


def vectorise(function: BoundFunction, name: str) -> VectorisedFunction:
    """Wrap `function`, which accepts either one point or an array of points, to accept an array."""

    def call(theta: np.ndarray) -> np.ndarray:
        result = function(theta)
        values = np.asarray(result)
        if values.dtype.kind not in "biufO" or values[(0,) * values.ndim] is None:
            raise InputError(
                f"{name} returns {format_truncated(values)}; make it return real numbers"
            )
        values = values.astype(float)
        if isinstance(result, np.ma.MaskedArray):
            values[np.ma.getmaskarray(result)] = np.nan
        return values

    def evaluate(theta: np.ndarray) -> np.ndarray:
        with suppress(TypeError, ValueError, IndexError):
            values = call(theta.copy())
            if values.shape == theta.shape[:1] and not _is_spurious_result(call, theta, values):
                return values
        return np.array([_evaluate_point(call, point, name) for point in theta.copy()])

    return evaluate


def _get_parameters(function: Callable[..., object]) -> dict[str, Parameter]:
    """Return the named parameters, except those that `functools.partial` has fixed."""
    if isinstance(function, np.vectorize):
        function = function.pyfunc
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # some compiled functions have no signature
        return {}
    fixed = function.keywords if isinstance(function, partial) else ()
    variadic = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD
    return {
        key: parameter
        for key, parameter in parameters.items()
        if parameter.kind not in variadic and key not in fixed
    }


def _has_keyword_only(parameters: dict[str, Parameter], keys: Collection[str]) -> bool:
    return any(parameters[key].kind is Parameter.KEYWORD_ONLY for key in keys)


def _bind_by_name(
    function: Callable[..., object], parameters: dict[str, Parameter], coordinates: Sequence[str]
) -> BoundFunction:
    positional = []  # leading parameters may be positional-only
    for key, parameter in parameters.items():
        if key not in coordinates or parameter.kind is Parameter.KEYWORD_ONLY:
            break
        positional.append(key)

    def call(theta: np.ndarray) -> object:
        columns = dict(zip(coordinates, theta.T if len(coordinates) > 1 else [theta], strict=True))
        arguments = [columns.pop(key) for key in positional]
        return function(*arguments, **{key: columns[key] for key in columns if key in parameters})

    return call


def _match_by_position(required: Sequence[str], coordinates: Sequence[str]) -> bool:
    """Return whether each coordinate has a parameter, and none is named like another one."""
    parameter_stems, coordinate_stems = (
        [key.strip("_").casefold() for key in keys] for keys in (required, coordinates)
    )
    return len(required) == len(coordinates) and all(
        parameter == coordinate or parameter not in coordinate_stems
        for parameter, coordinate in zip(parameter_stems, coordinate_stems, strict=True)
    )


def _disambiguate(
    by_name: VectorisedFunction,
    by_point: VectorisedFunction,
    theta: np.ndarray,
    name: str,
    parameter: str,
) -> VectorisedFunction:
    """Choose whether one parameter x is the coordinate x, or the point, as in np.linalg.norm(x)."""
    # More points than coordinates, so that no result has the right length by coincidence.
    sample = theta[np.linspace(0, len(theta) - 1, theta.shape[1] + 1).astype(int)]
    if not _can_evaluate(by_point, sample):
        return by_name
    if not _can_evaluate(by_name, sample):
        return by_point
    raise InputError(
        f"the parameter {parameter} of {name} may be the coordinate {parameter} or the whole "
        "point; list every coordinate as a parameter, or wrap it in `lambda point: ...`"
    )


def _can_evaluate(function: VectorisedFunction, theta: np.ndarray) -> bool:
    try:
        with np.errstate(all="ignore"):
            function(theta)
    except Exception:  # the wrong binding may fail in any way
        return False
    return True


def _evaluate_point(call: VectorisedFunction, point: np.ndarray, name: str) -> float:
    try:
        value = call(point)
    except InputError:
        raise
    except (ArithmeticError, TypeError, ValueError) as error:
        raise InputError(
            f"{name} fails at theta = {format_truncated(point)} ({error})",
            "correct the function, or change the points",
        ) from error
    if value.size != 1:
        raise InputError(f"{name} returns {value.size} numbers at one point; make it return one")
    return value.item()


def _is_spurious_result(call: VectorisedFunction, theta: np.ndarray, values: np.ndarray) -> bool:
    """Return whether `values` have length n only through broadcasting or swapped axes."""
    try:
        single = call(theta[-1].copy())
    except TypeError, ValueError, IndexError, AttributeError:
        return False  # it accepts only arrays
    square = theta.shape == (len(theta),) * 2
    return single.size != 1 or (square and not np.allclose(single, values[-1]))
