"""Column names and row labels."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from itertools import takewhile

from symarc.io.cells import normalise_cell

INDEX_NAMES = ("", "index", "idx", "id", "i", "point", "row", "unnamed: 0")
_UNIT = re.compile(r" ?[(\[](?![0-9, ]+[)\]])[^()\[\]]*[)\]]$|[:*]$")
_GENERATED_LABEL = re.compile(r"[^0-9]*([0-9]{1,9})[,\]]*")  # such as 0, V1, K_1 or [,1]
_SUBSCRIPTS = re.compile(r"[0-9]{1,9}(?:\.[0-9]{1,9})*")
_INDEXED_NAME = re.compile(r"([^\W0-9_]+)[ _.(\[{-]*([0-9]{1,9}(?:[ _.,\[\]]+[0-9]{1,9})*)[)\]}]*")


def normalise_header(cell: str) -> str:
    """Return the canonical name of a column: lower case, with no unit and one index notation.

    >>> [normalise_header(cell) for cell in ("θ_1", "f[2]", "f (nats)", "# Time", "theta[2,1]")]
    ['theta1', 'f2', 'f', 'time', 'theta2.1']
    """
    if cell.isascii() and cell.isalnum():  # the fast path, since a wide table has many columns
        return cell.lower()
    name = unicodedata.normalize("NFKC", normalise_cell(cell[:200])).casefold()
    name = _UNIT.sub("", name.replace("θ", "theta").lstrip("#% "))
    if match := _INDEXED_NAME.fullmatch(name):
        return match[1] + re.sub(r"[^0-9]+", ".", match[2])
    return name


def parse_subscripts(name: str, prefix: str) -> tuple[int, ...] | None:
    """Return the indices that follow `prefix` in a canonical name, or None for another name.

    >>> [parse_subscripts(name, "theta") for name in ("theta2.1", "theta", "thetas")]
    [(2, 1), (), None]
    """
    if name == prefix:
        return ()
    match = name.startswith(prefix) and _SUBSCRIPTS.fullmatch(name, len(prefix))
    return tuple(map(int, match[0].split("."))) if match else None


def is_counter(labels: Collection[object], starts: Collection[int] = (0, 1)) -> bool:
    """Return whether `labels` are the consecutive integers from one of `starts`."""
    return len(labels) > 0 and any(
        all(str(label) == str(number) for number, label in enumerate(labels, start))
        for start in starts
    )


def parse_label_numbers(labels: Sequence[str]) -> list[int]:
    """Return the number in each label, or an empty list unless all have one."""
    matches = takewhile(bool, map(_GENERATED_LABEL.fullmatch, labels))
    numbers = [int(match[1]) for match in matches if match]
    return numbers if len(numbers) == len(labels) else []


def to_point_labels(labels: Sequence[str]) -> tuple[str, ...] | None:
    """Return `labels` if they identify the points, and None if they repeat or only count them."""
    if not all(labels) or len(set(labels)) < len(labels) or is_counter(parse_label_numbers(labels)):
        return None
    return tuple(labels) or None
