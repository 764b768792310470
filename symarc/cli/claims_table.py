"""The results of `symarc check`, for a terminal."""

import re
import sys
from collections.abc import Sequence
from itertools import groupby

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from symarc.checks import ERRATA, Result

_COLOURS = {"proved": "green", "refuted": "red", "supported": "cyan", "undecided": "yellow"}
_SOURCES = re.compile(r" \([^()]*\)$")  # such as "(Sections 3.1 and 4.1)", after a title
_MAX_LISTED_CLAIMS = 20  # with more, the summary has a line for each part and not for each claim


def print_summary(results: list[Result]) -> None:
    """Print the errors with their repairs, a line for each part, and each unexpected outcome."""
    console = _create_console()
    errors = [result for result in results if result.ok and result.erratum == "error"]
    if errors:
        console.print(Text(ERRATA["error"], "bold"))
        for result in errors:
            console.print(_format_heading(result) + ": " + result.statement)
            if result.repair:
                _print_indented(console, Text(f"Repair: {result.repair}", "dim"))
        console.print()
    if len(results) > _MAX_LISTED_CLAIMS:
        console.print(_tabulate_parts(results), "", sep="\n")
    for result in results:
        if not result.ok or (len(results) <= _MAX_LISTED_CLAIMS and result not in errors):
            _print_result(console, result, is_detailed=not result.ok)
    _print_totals(console, results)
    example = (errors or results)[0].id
    console.print(f"More: `symarc check {example}`, --verbose, --json, or --report audit.html.")


def print_details(results: list[Result]) -> None:
    """Print each claim with its formal statements and its evidence."""
    console = _create_console()
    for part, group in groupby(results, lambda result: result.part):
        console.print(Text(part, "bold"), "", sep="\n")
        for result in group:
            _print_result(console, result, is_detailed=True)
    _print_totals(console, results)


def _create_console() -> Console:
    return Console(width=None if sys.stdout.isatty() else 120, markup=False, highlight=False)


def _format_heading(result: Result) -> Text:
    return Text.assemble((result.id, "bold"), " ", (result.status, _COLOURS[result.status]))


def _count_statuses(results: Sequence[Result]) -> dict[str, int]:
    return {status: sum(result.status == status for result in results) for status in _COLOURS}


def _tabulate_parts(results: list[Result]) -> Table:
    counts = (
        Column(x, justify="right", style=colour, min_width=len(x)) for x, colour in _COLOURS.items()
    )
    table = Table("", *counts, box=None, pad_edge=False, collapse_padding=True)
    for part, group in groupby(results, lambda result: result.part):
        title = Text(_SOURCES.sub("", part), no_wrap=True, overflow="ellipsis")
        table.add_row(title, *(str(count or "") for count in _count_statuses([*group]).values()))
    return table


def _print_result(console: Console, result: Result, is_detailed: bool) -> None:
    # A status holds only within its scope, so the scope is always shown.
    scope = Text(result.scope and f" [{result.scope}]", "dim")
    console.print(_format_heading(result) + ": " + result.statement + scope)
    lines = [] if result.ok else [Text(f"FAILED: recorded as {result.expected}", "bold red")]
    if is_detailed:
        lines += [Text(f"Formal statement {k}: {x}") for k, x in enumerate(result.formal, 1)]
        lines += [Text(result.evidence), Text(result.remark and f"Remark: {result.remark}")]
        lines.append(Text(result.repair and f"Repair: {result.repair}"))
    if result.slack:
        ratios = "; ".join(f"{name}: {ratio:.3g}" for name, ratio in result.slack.items())
        lines.append(Text(f"Largest value/bound: {ratios}"))
    for line in filter(None, lines):
        _print_indented(console, line)
    if is_detailed:
        console.print()


def _print_indented(console: Console, text: Text) -> None:
    for line in text.wrap(console, console.width - 2):
        line.rstrip()
        console.print(Text("  ") + line)


def _print_totals(console: Console, results: list[Result]) -> None:
    counts = ", ".join(f"{count} {status}" for status, count in _count_statuses(results).items())
    failed = ", ".join(result.id for result in results if not result.ok)
    outcome = f"Not as recorded: {failed}." if failed else "Each has its recorded outcome."
    console.print(Text(f"{counts}. {outcome}", "bold red" if failed else "bold"))
