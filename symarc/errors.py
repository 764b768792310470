"""The exceptions that symarc raises. Each carries its cause as attributes."""

import json
from collections.abc import Callable
from string.templatelib import Template, convert
from typing import Any, NamedTuple

type Text = str | Template | Message


class ArgumentHint(NamedTuple):
    """An argument that a message names. The command line shows it as the matching option.

    `python` replaces the spelling name=value, where the API has another way to say it.
    """

    name: str
    value: object = ...
    is_declaration: bool = False  # a keyword of Hamiltonian
    python: str = ""

    def __str__(self) -> str:
        shown = self.name if self.value is ... else f"{self.name}={_format_literal(self.value)}"
        return self.python or shown


def _format_literal(value: object) -> str:
    """Return `repr(value)`, with the double quotes that the manual uses."""
    if isinstance(value, dict):
        items = (f"{_format_literal(key)}: {_format_literal(x)}" for key, x in value.items())
        return f"{{{', '.join(items)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_format_literal, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


class Message:
    """Text in which argument hints stay objects, so that each interface spells them its own way.

    >>> message = Message(t"pass {ArgumentHint('digits', 15)}")
    >>> str(message), message.render(lambda hint: f"--{hint.name} {hint.value}")
    ('pass digits=15', 'pass --digits 15')
    """

    def __init__(self, text: Text) -> None:
        self.parts: list[str | ArgumentHint] = []
        for item in text if isinstance(text, Template) else t"{text}":
            if isinstance(item, str):
                self.parts.append(item)
            elif isinstance(item.value, ArgumentHint):
                self.parts.append(item.value)
            elif isinstance(item.value, Message):
                self.parts += item.value.parts
            elif isinstance(item.value, Template):
                self.parts += Message(item.value).parts
            else:
                self.parts.append(format(convert(item.value, item.conversion), item.format_spec))

    def render(self, format_hint: Callable[[ArgumentHint], str]) -> str:
        return "".join(part if isinstance(part, str) else format_hint(part) for part in self.parts)

    def __str__(self) -> str:
        return self.render(str)

    def __repr__(self) -> str:
        return repr(str(self))


class InputError(ValueError):
    """Bad input, or input past a limit. Its text is the `cause`, and then any `remedy`.

    >>> print(InputError("n is 0", "give a positive integer"))
    n is 0; give a positive integer
    """

    def __init__(self, cause: Text, remedy: Text = "") -> None:
        self.cause, self.remedy = str(Message(cause)), str(Message(remedy))
        self.message = Message(t"{cause}; {remedy}" if remedy else cause)
        super().__init__(str(self.message))


class UndefinedError(InputError):
    """A formula has no real value at a state. It meets `fault`, perhaps at the point `index`."""

    def __init__(
        self, cause: Text, remedy: Text = "", fault: str = "", index: int | None = None
    ) -> None:
        super().__init__(cause, remedy)
        self.fault, self.index = fault, index


class UndeclaredNameError(InputError):
    """A formula uses a name that has no kind and no value."""


class PrecisionError(InputError):
    """The requested digits of a value cannot be reached."""


class DerivativeSizeError(InputError):
    """A variation is too large to write out."""


class EquilibriumError(InputError):
    """No isolated equilibrium was proved. `reason` says why.

    It is "no_convergence", "family", "degenerate" or "outside_domain".

    >>> EquilibriumError("the equilibria form a family", reason="family").reason
    'family'
    """

    def __init__(self, cause: Text, remedy: Text = "", reason: str = "") -> None:
        super().__init__(cause, remedy)
        self.reason = reason


class FlowError(RuntimeError):
    """A flow that cannot go on: it stops at time `t` for `cause`, after the path `trajectory`.

    >>> print(FlowError("f[0] blows up", 1.5))
    the flow stops at t = 1.5: f[0] blows up
    """

    def __init__(self, cause: Text, t: float, trajectory: Any = None) -> None:
        super().__init__(Message(cause), t, trajectory)
        self.cause, self.t, self.trajectory = str(Message(cause)), t, trajectory
        self.message = Message(t"the flow stops at t = {t:.9g}: {cause}")

    def __str__(self) -> str:
        return str(self.message)


def format_truncated(value: object, width: int = 60) -> str:
    """Format a user's value in at most `width` characters."""
    try:
        text = repr(value) if isinstance(value, str) else str(value)
    except ValueError, RecursionError:  # Python refuses to print very long integers
        return "a very long value"
    return text if len(text) <= width else text[: width - 3] + "..."
