"""A point at which a statement fails."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import cast

import numpy as np
import sympy as sp

from symarc.decide.steps import Typeset
from symarc.decide.typesetting import typeset_expression
from symarc.errors import InputError, format_truncated
from symarc.states.state import State
from symarc.symbolic.exact import is_array, to_exact_number
from symarc.verifier.records import Json

type Value = sp.Expr | list[Value]


@dataclass(frozen=True, repr=False)
class Witness:
    """Exact values inside the declared domain. `H.subs(**w.parameters)` fails at `w.state`.

    `condition` names what broke: "concave in f", "convex in P", "mass", "sign of P" or
    "bound on f". A curvature fails along `direction`, and a step at the point `index`.

    >>> Witness(f=[0, "1/2"], P=["1/3", "2/3"], condition="mass")
    Witness(f=[0, '1/2'], P=['1/3', '2/3'], condition='mass')
    """

    f: list[sp.Expr]
    P: list[sp.Expr]
    parameters: Mapping[str, Value] = field(default_factory=dict)
    direction: list[sp.Expr] | None = None
    condition: str = ""
    index: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.parameters, Mapping):
            raise InputError(
                f"parameters is {format_truncated(self.parameters)}; give a dictionary of values"
            )
        for name in ("f", "P", "direction"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, _to_exact(getattr(self, name)))
        values = {name: _to_exact(value) for name, value in self.parameters.items()}
        object.__setattr__(self, "parameters", values)

    @property
    def n(self) -> int:
        return len(self.f)

    @property
    def state(self) -> State:
        return State(self.f, self.P)

    def as_dict(self) -> dict[str, Json]:
        """The fields in integers and strings: valid JSON, and the keywords of a Witness."""
        fields: dict[str, Json] = {
            "f": _to_json(self.f),
            "P": _to_json(self.P),
            "parameters": {name: _to_json(value) for name, value in self.parameters.items()},
            "direction": _to_json(self.direction or []),
            "condition": self.condition,
            "index": self.index,
        }
        return {name: value for name, value in fields.items() if value or value == 0}

    def list_assignments(self, vectors: Sequence[str] | None = None) -> list[Typeset]:
        """Return Python statements that set up the witness, given the Hamiltonian H.

        With `vectors`, assign those of f and P, and each parameter, to their own names.
        """
        state = {"f": self.f, "P": self.P}
        if vectors is not None:
            values = {name: state[name] for name in vectors} | dict(self.parameters)
            return [
                Typeset(
                    f"{name} = {_format_source(_to_json(value))}", _typeset_values({name: value})
                )
                for name, value in values.items()
            ]
        f, P = (_format_source(_to_json(value)) for value in state.values())
        lines = [Typeset(f"state = State({f}, {P})", _typeset_values(state))]
        if self.parameters:
            keywords = _format_keywords({name: _to_json(x) for name, x in self.parameters.items()})
            lines.append(Typeset(f"H = H.subs({keywords})", _typeset_values(self.parameters)))
        if self.direction is not None:
            text = f"direction = {_format_source(_to_json(self.direction))}"
            lines.append(Typeset(text, r"\text{direction} = " + _typeset_value(self.direction)))
        return lines

    def __repr__(self) -> str:
        return f"Witness({_format_keywords(self.as_dict())})"


def _to_exact(value: object) -> Value:
    if isinstance(value, sp.Rational):
        return value
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not is_array(value):
        return to_exact_number(value)
    return [_to_exact(entry) for entry in cast(Iterable[object], value)]


def _to_json(value: Value) -> Json:
    if isinstance(value, list):
        return [x for entry, run in groupby(value) for x in [_to_json(entry)] * len([*run])]
    return int(value) if isinstance(value, sp.Integer) else str(value)


def _format_source(value: Json) -> str:
    """Python for `value`, with long runs of equal entries as products."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name!r}: {_format_source(x)}" for name, x in value.items()) + "}"
    if not isinstance(value, list):
        return repr(value)
    runs = [(entry, len([*run])) for entry, run in groupby(value)]
    if len(value) <= 10 or 2 * len(runs) > len(value):
        return repr(value)
    return " + ".join(f"[{entry!r}]" + f" * {count}" * (count > 1) for entry, count in runs)


def _format_keywords(values: Mapping[str, Json]) -> str:
    return ", ".join(f"{name}={_format_source(value)}" for name, value in values.items())


def _typeset_values(values: Mapping[str, Value]) -> str:
    equations = (f"{sp.latex(sp.Symbol(name))} = {_typeset_value(x)}" for name, x in values.items())
    return r",\allowbreak\ ".join(equations)


def _typeset_value(value: Value) -> str:
    """Return LaTeX for a number or a tuple, with each long run of equal entries written once."""
    if not isinstance(value, list):
        return typeset_expression(value)
    entries = []
    for entry, run in groupby(value):
        text, count = _typeset_value(entry), len([*run])
        entries += [text] * count if count <= 4 else [rf"{text} \text{{ ({count} times)}}"]
    return "(" + r",\allowbreak ".join(entries) + ")"
