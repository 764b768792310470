"""One drawn example: values for a Hamiltonian's open parameters, and states to go with them."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import cast

import numpy as np
import sympy as sp

from symarc.hamiltonian import Hamiltonian
from symarc.settings import use_numpy_defaults_in_methods
from symarc.states.state import State
from symarc.symbolic.exact import to_exact_number
from symarc.symbolic.literals import format_exact

type Exact = Fraction | sp.Expr
type Value = Exact | list[Exact] | list[list[Exact]]
type Values = dict[str, Value]  # by the name of a parameter, f or P


@use_numpy_defaults_in_methods
@dataclass(frozen=True, repr=False)
class Case:
    """`state` and `other` lie in the domain of `H`, which is `family` with `values` put in.

    From `balls`, both lie within `radius` of `centre` in the metric (16) with `weight`.
    A case prints as lines of Python.

    >>> Case(Hamiltonian("Expect(f)"), State([1, 2]))
    H = Hamiltonian('Expect(f)', f='real', P='simplex')
    state = State([1, 2], ['0.5', '0.5'])
    """

    family: Hamiltonian
    state: State
    other: State | None = None
    values: Values = field(default_factory=dict)
    centre: State | None = None
    radius: Exact | None = None
    weight: list[Exact] | None = None

    @cached_property
    def H(self) -> Hamiltonian:
        return self.family.subs(**self.values) if self.values else self.family

    @property
    def n(self) -> int:
        return self.state.n

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={_format_value(value)}" for name, value in self.values.items())
        lines = [f"H = {self.family!r}" + (f".subs({given})" if given else "")]
        for name in "state", "other", "centre", "radius", "weight":
            if (value := getattr(self, name)) is not None:
                lines.append(f"{name} = {_format_value(value)}")
        return "\n".join(lines)


def get_vector(values: Values, name: str) -> list[Exact]:
    """Return the entries of a vector, or the one entry of a scalar."""
    value = values[name]
    return cast(list[Exact], value) if isinstance(value, list) else [value]


def _format_value(value: Value | State) -> str:
    """Return Python source for `value`, in which every number is exact."""
    if isinstance(value, State):  # its own repr omits the numbers of a large state
        return f"State({_format_value(value.f)}, {_format_value(value.P)})"
    if isinstance(value, list | tuple | np.ndarray):
        return f"[{', '.join(map(_format_value, value))}]"
    number = to_exact_number(value)
    return str(number) if number.is_Integer else repr(format_exact(number))
