"""Messages for a terminal, with each argument hint spelt as its option."""

import sys
from collections.abc import Mapping

from symarc.errors import ArgumentHint, Message


def format_option(hint: ArgumentHint) -> str:
    """Return the command line's spelling of `hint`.

    >>> format_option(ArgumentHint("max_steps", 10)), format_option(ArgumentHint("truncate", True))
    ('--max-steps 10', '--truncate')
    """
    if hint.is_declaration:
        return f"--let {_quote(f'{hint.name}={"..." if hint.value is ... else hint.value}')}"
    if isinstance(hint.value, Mapping):
        selectors = (f"{role}={'' if name is None else name}" for role, name in hint.value.items())
        return " ".join(f"--column {_quote(selector)}" for selector in selectors)
    option = "--assume" if hint.name == "assumptions" else "--" + hint.name.replace("_", "-")
    has_value = hint.value is not ... and hint.value is not True
    return f"{option} {_quote(str(hint.value))}" if has_value else option


def render_message(message: object) -> str:
    """Return the text of an exception, a warning or a Message, with control characters escaped."""
    text = Message(t"{getattr(message, 'message', message)}").render(format_option)
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def print_diagnostic(message: object, prefix: str = "") -> None:
    print(f"symarc: {prefix}{render_message(message)}", file=sys.stderr)


def _quote(argument: str) -> str:
    """Quote for a shell, with double quotes since Windows has no others."""
    return argument if set(argument).isdisjoint(" <>()*") else f'"{argument}"'
