"""The options that specify a command's initial state."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Annotated

import typer

from symarc.cli.options import OptionGroup, make_text_option, split_list
from symarc.cli.paths import LabelledPath
from symarc.errors import InputError, format_truncated
lazy from symarc.states.state import State


@dataclass(frozen=True)
class ValueOptions(OptionGroup):
    """A state from a table or from values."""

    table: Annotated[
        str | None,
        make_text_option(
            "--state", "TABLE", "A table with columns f and, optionally, P and theta."
        ),
    ] = None
    columns: Annotated[
        list[str] | None,
        make_text_option(
            "--column",
            "NAME=HEADING",
            "A column of that table by heading or index, as in P=prior, f=0 or log_P=lw. "
            "Repeat theta=... for several coordinates.",
        ),
    ] = None
    decimal: Annotated[
        str | None,
        make_text_option(
            "--decimal", "MARK", "The decimal mark of tables, . or , where it is ambiguous."
        ),
    ] = None
    f: Annotated[
        str | None,
        make_text_option(
            "--f", "VALUES", "f at each point, as in 2,1,1/2; with --over, a formula in theta."
        ),
    ] = None
    P: Annotated[
        str | None, make_text_option("--P", "VALUES", "P at each point. [default: uniform]")
    ] = None
    normalise: Annotated[bool, typer.Option("--normalise", help="Divide P by its sum.")] = False

    def read_state(self) -> State | None:
        f, P = self.f, self.P
        if self.table is not None and (f is not None or P is not None):
            raise InputError("--state and --f or --P both give the state; keep one")
        if self.table is not None:
            state = State.read(self.table, _parse_columns(self.columns or []), self.decimal)
        elif self.columns or (f is None and (P is not None or self.normalise)):
            raise InputError(
                "--column needs --state, --P needs --f, and --normalise one of the two; add it"
            )
        elif f is None:
            return None
        else:
            state = State(split_list(f, "--f"), None if P is None else split_list(P, "--P"))
        return state.normalised() if self.normalise else state

    def list_files(self) -> list[LabelledPath]:
        return [] if self.table is None else [("the table", self.table)]


@dataclass(frozen=True)
class StateOptions(ValueOptions):
    """A state from a table, from values or from a grid."""

    over: Annotated[
        list[str] | None,
        make_text_option("--over", "[NAME=]LOW,HIGH", "The range of a grid; repeat for each axis."),
    ] = None
    prior: Annotated[
        str | None, make_text_option("--prior", "FORMULA", "The prior's density on the grid.")
    ] = None
    points: Annotated[
        str | None, make_text_option("--points", "COUNTS", "The grid's points along each axis.")
    ] = None
    rule: Annotated[
        str | None, make_text_option("--rule", "NAME", "left, midpoint or gauss. [default: left]")
    ] = None
    truncate: Annotated[
        bool, typer.Option("--truncate", help="The prior is meant to end with the range.")
    ] = False

    def require_state(self) -> State:
        f, over, points = self.f, self.over, self.points
        if over and points and f is not None and self.table is None and self.P is None:
            return build_grid_state(f, self.prior, over, points, self.rule, self.truncate)
        if any((over, self.prior, points, self.rule, self.truncate)):
            raise InputError("a grid takes --f, --over and --points, and neither --state nor --P")
        if (state := self.read_state()) is None:
            raise InputError("there is no state; give --state TABLE, or values such as --f 2,1,1/2")
        return state


def _parse_columns(items: list[str]) -> dict[str, str | list[str] | None]:
    headings: dict[str, list[str]] = defaultdict(list)
    for item in items:
        name, separator, heading = item.partition("=")
        if not separator:
            raise InputError("--column takes NAME=HEADING, as in P=prior")
        if headings[name] and name != "theta":
            raise InputError(f"--column gives {name} twice; keep one")
        headings[name].append(heading)
    return {name: each if len(each) > 1 else each[0] or None for name, each in headings.items()}


def build_grid_state(
    f: str, prior: str | None, over: list[str], points: str, rule: str | None, truncate: bool
) -> State:
    names, _, ranges = zip(*(item.rpartition("=") for item in over), strict=True)
    bounds = [split_list(text, "--over") for text in ranges]
    if any(names) and len(set(names)) < len(names):
        raise InputError("--over repeats or omits a name; name each axis once, or none")
    axes = dict(zip(map(str.strip, names), bounds, strict=True)) if any(names) else bounds
    counts = [_parse_integer(text, "--points") for text in split_list(points, "--points")]
    shape = counts if len(counts) > 1 else counts[0]
    return State.on_grid(f, prior, axes, shape, rule or "left", truncate)


def _parse_integer(text: str, option: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise InputError(f"{option} is {format_truncated(text)}; give an integer") from None
