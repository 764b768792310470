"""Validation of the plain arguments of public functions. Each raises an InputError or converts."""

import inspect
import numbers
from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np

from symarc.errors import InputError, format_truncated


def validate_integer(value: object, name: str, minimum: int, maximum: int | None = None) -> int:
    if not isinstance(value, bool) and isinstance(value, (int, numbers.Integral)):
        integer = int(value)
        if integer >= minimum and (maximum is None or integer <= maximum):
            return integer
    upper = "up" if maximum is None else f"to the limit of {maximum:,}"
    raise InputError(
        f"{name} is {format_truncated(value)}; give a whole number from {minimum} {upper}"
    )


def validate_digits(digits: object, limit: int) -> int | None:
    """Return `digits`, where None stands for float64."""
    return None if digits is None else validate_integer(digits, "digits", 1, limit)


def validate_flag(flag: object, name: str) -> bool:
    if not isinstance(flag, bool | np.bool_):
        raise InputError(f"{name} is {format_truncated(flag)}; give True or False")
    return bool(flag)


def validate_instance[T](value: object, expected_type: type[T], constructor: str) -> T:
    if not isinstance(value, expected_type):
        raise InputError(
            f"{format_truncated(value)} is not a {expected_type.__name__}; make one with "
            f"{constructor}"
        )
    return value


def validate_iterable[T](items: Iterable[T], name: str, item_description: str) -> list[T]:
    if not isinstance(items, Iterable) or isinstance(items, str | bytes):
        raise InputError(f"{name} is {format_truncated(items)}; give a list of {item_description}")
    return list(items)


def validate_callable[Function: Callable[..., object]](
    function: Function, name: str, arguments: str, argument_count: int | None = None
) -> Function:
    """Return `function`, which must accept `argument_count` arguments if that is given."""
    try:
        if argument_count is not None:
            with suppress(ValueError):  # compiled functions may have no signature
                inspect.signature(function).bind(*range(argument_count))
        if callable(function):
            return function
    except TypeError:
        pass
    raise InputError(f"{name} is {format_truncated(function)}; give a function of {arguments}")
