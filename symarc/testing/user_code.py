"""Calling a user's float function, and determining the precision of its results."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from symarc.aliases import NumberLike
from symarc.errors import InputError, format_truncated
from symarc.hamiltonian import Hamiltonian, validate_hamiltonian
from symarc.states.state import State
from symarc.testing.case import Case
from symarc.testing.compare import Skip, Violation
from symarc.testing.decoding import CODE_COUNT, EncodedVector
from symarc.testing.generators import Options, validate_positive_number
from symarc.testing.state_space import StateSpace, get_open_parameters, to_state
from symarc.testing.tolerance import FLOAT32, FLOAT64, FloatFormat
from symarc.validation import validate_callable

_DEFAULT_LARGEST = 30  # a bound on |f| under which a plain exp(-f) is in range
_PROBE_CODES = (37, 211, 463)


type FloatFunction = Callable[..., ArrayLike]


class UserCodeOptions(Options, total=False):
    rounding: NumberLike


class NonFiniteResult(Violation):
    """A function returned inf, NaN or a masked entry."""


class CallResult(NamedTuple):
    """The finite `values` that a function returned, and the arguments that it modified."""

    values: np.ndarray
    has_float32_dtype: bool
    modified_arguments: tuple[str, ...]


@dataclass(frozen=True)
class UserFunction:
    """A user's function of float arrays, with the parameters that it takes as `keywords`.

    `rounding` is None unless the user gave it. `arguments` follow f and P in each call.
    """

    function: FloatFunction
    name: str
    keywords: tuple[str, ...]
    rounding: float | None
    may_overflow: bool
    arguments: tuple[float, ...]

    @classmethod
    def from_options(
        cls,
        options: UserCodeOptions,
        H: Hamiltonian,
        function: FloatFunction,
        name: str,
        *arguments: float,
    ) -> UserFunction:
        """Validate `function`, and leave in `options` only those of the strategies."""
        names = ["f", "P", "t"] if name == "flow" else ["f", "P"]
        validate_callable(function, name, ", ".join(names))
        keywords = _select_keywords(validate_hamiltonian(H), function, name, names)
        rounding = None
        if "rounding" in options:
            rounding = float(validate_positive_number(options.pop("rounding"), "rounding"))
        may_overflow = "largest" not in options
        options.setdefault("largest", _DEFAULT_LARGEST)
        return cls(function, name, keywords, rounding, may_overflow, arguments)

    def call(self, case: Case, state: State | None = None) -> CallResult:
        """Call the function at `state`, or the case's. Raise Violation unless it returns floats."""
        state = case.state if state is None else state
        originals = {"f": state.f_column.floats, "P": state.P_column.floats}
        originals |= {name: _get_parameter_floats(case, name) for name in self.keywords}
        inputs = {name: value.copy() for name, value in originals.items()}
        keywords = {name: inputs[name] for name in self.keywords}
        float_errors: set[str] = set()
        error_state = np.errstate(all="call", call=lambda kind, _: float_errors.add(kind))
        try:
            with error_state:
                returned = self.function(inputs["f"], inputs["P"], *self.arguments, **keywords)
            parts = returned if isinstance(returned, tuple | list) else [returned]
            has_float32_dtype = any(np.asarray(part).dtype == np.float32 for part in parts)
            array = np.ma.array(returned)
            values = np.ma.array(array.real, dtype=float, copy=True).filled(np.nan)
        except Exception as error:
            if isinstance(error, OverflowError) and self.may_overflow:
                raise Skip(f"{self.name} overflows") from None
            raise Violation(f"{self.name} raises {type(error).__name__}: {error}") from error
        shape = () if self.name == "energy" else (2, case.n)
        if values.shape != shape:
            expected = f"a pair of arrays of length {case.n}" if shape else "one number"
            raise Violation(f"{self.name} gives shape {values.shape}, and {expected} is needed")
        if not np.isfinite(values).all():
            # A NaN that no operation produced is not the result of an overflow.
            is_computed = "invalid value" in float_errors or not np.isnan(values).any()
            if self.may_overflow and "overflow" in float_errors and is_computed:
                raise Skip(f"{self.name} overflows")
            raise NonFiniteResult(f"{self.name} gives {format_truncated(array.tolist(), 300)}")
        if np.iscomplex(array).any():
            raise Violation(f"{self.name} gives {format_truncated(array.tolist(), 300)}")
        modified = [name for name in inputs if not np.array_equal(inputs[name], originals[name])]
        return CallResult(np.asarray(values), has_float32_dtype, tuple(modified))

    def infer_format(self, case: Case, result: CallResult | None = None) -> FloatFormat:
        """Return FLOAT32 if the function returns float32 values, even as Python floats."""
        if result is not None:
            if result.has_float32_dtype:
                return FLOAT32
            if not any(_is_representable(x, np.float32) for x in np.atleast_2d(result.values)):
                return FLOAT64
        # A short number such as 0.5 fits any format, so evaluate at states with long results.
        space = StateSpace(case.family.formula, case.n, largest=Fraction(1))
        samples = []
        for code in _PROBE_CODES:
            encoded = EncodedVector(1, [code * (index + 1) % CODE_COUNT for index in range(case.n)])
            state = to_state(space.decode_point(case.values, encoded, encoded))
            try:
                samples.append(np.atleast_2d(self.call(case, state).values))
            except Skip, Violation:
                continue
        for part in zip(*samples, strict=True):
            distinct = np.unique(part)
            long_count = sum(not _is_representable(value, np.float16) for value in distinct)
            if long_count > 1 and _is_representable(distinct, np.float32):
                return FLOAT32
        return FLOAT64


def _is_representable(values: np.ndarray, dtype: type) -> bool:
    with np.errstate(all="ignore"):
        return bool((values.astype(dtype) == values).all())


def _select_keywords(
    H: Hamiltonian, function: FloatFunction, name: str, arguments: list[str]
) -> tuple[str, ...]:
    """Return the open parameters of the formula, and any others that `function` requires."""
    used = {symbol.name for symbol in H.expr.free_symbols}
    keywords = [p.name for p in get_open_parameters(H.formula) if p.name in used]
    try:
        signature = inspect.signature(function)
    except ValueError:  # compiled functions may have none
        return tuple(keywords)
    keyword_parameters = list(signature.parameters.values())[len(arguments) :]
    declared = H.formula.declarations.parameters.keys() - keywords
    keywords += [p.name for p in keyword_parameters if p.default is p.empty and p.name in declared]
    try:
        signature.bind(*arguments, **dict.fromkeys(keywords))
    except TypeError as error:
        call = f"{name}({', '.join([*arguments, *(f'{key}=...' for key in keywords)])})"
        raise InputError(
            f"symarc must call {call}, which fails: {error}; give the function those arguments, "
            "or give the parameters values with H.subs"
        ) from None
    return tuple(keywords)


def _get_parameter_floats(case: Case, name: str) -> np.ndarray:
    value = case.values.get(name, case.family.formula.declarations.parameters[name].value)
    return np.array(getattr(value, "floats", value), dtype=float)[()]
