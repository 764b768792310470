"""Isolation of public calls from the caller's NumPy error state and print options."""

import contextvars
import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import cached_property, wraps

import numpy as np

# NumPy keeps both settings in context variables, so an empty context has the defaults.
_DEFAULT_CONTEXT = contextvars.Context()
_DEFAULT_CONTEXT.run(np.seterr)
_DEFAULT_CONTEXT.run(np.set_printoptions)
_DEFAULTS = tuple(_DEFAULT_CONTEXT.items())
_QUIET_CONTEXT = contextvars.Context()
_QUIET_CONTEXT.run(np.seterr, all="ignore")
((_ERROR_STATE, _IGNORE_ERRORS),) = _QUIET_CONTEXT.items()
_SPECIAL_METHODS = frozenset(
    ("__init__", "__post_init__", "__call__", "__eq__", "__contains__", "__reduce__")
    + ("__replace__", "__repr__", "__str__", "_repr_html_", "_repr_latex_")
)


def use_numpy_defaults[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Run `function` under NumPy's default settings, and restore the caller's afterwards.

    >>> with np.errstate(all="raise"):
    ...     float(use_numpy_defaults(np.exp)(-1000.0))
    0.0
    """

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        tokens = [key.set(value) for key, value in _DEFAULTS if key.get(value) is not value]
        try:
            return function(*args, **kwargs)
        finally:
            for token in tokens:
                token.var.reset(token)

    return call


def ignore_float_errors[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Run `function` as under `np.errstate(all="ignore")`, which builds that state on each call.

    >>> float(ignore_float_errors(np.log)(0.0))
    -inf
    """

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with _ERROR_STATE.set(_IGNORE_ERRORS):
            return function(*args, **kwargs)

    return call


def use_numpy_defaults_in_methods[Class: type](cls: Class) -> Class:
    """Apply `use_numpy_defaults` to the public methods and properties that `cls` defines."""
    for name, member in list(vars(cls).items()):
        if name.startswith("_") and name not in _SPECIAL_METHODS:
            continue
        if name == "__init__" and is_dataclass(cls):  # it only assigns the fields
            continue
        if isinstance(member, cached_property):
            member.func = use_numpy_defaults(member.func)
        elif isinstance(member, property) and member.fget is not None:
            setattr(cls, name, member.getter(use_numpy_defaults(member.fget)))
        elif isinstance(member, classmethod | staticmethod):
            setattr(cls, name, type(member)(use_numpy_defaults(member.__func__)))
        elif inspect.isfunction(member):
            setattr(cls, name, use_numpy_defaults(member))
    return cls
