"""A run as a table, with one row for each time and point."""

import html
from collections.abc import Callable, Iterator
from itertools import chain, islice, repeat
from typing import IO

import numpy as np
import sympy as sp
from flint import arb

from symarc.aliases import Result
from symarc.io.runs.decimals import format_result
from symarc.numeric.columns import ArrayColumn, Column
from symarc.numeric.digits import Digits, to_accuracy_bits
from symarc.precision import precision
from symarc.states.run import Run
from symarc.states.summaries import round_column
from symarc.symbolic.constants import to_accurate_ball
from symarc.symbolic.literals import format_exact

_MAX_HTML_ROWS = 20


def write_csv(run: Run, file: IO[str], short: bool = False) -> None:
    """No cell needs quoting: each is a number, or a name that is an identifier."""
    rows = chain([get_csv_header(run)], iterate_csv_rows(run, short))
    file.writelines(f"{line}\n" for line in map(",".join, rows))


def format_html(run: Run) -> str:
    """Return the first rows of the table, for a notebook."""

    def format_row(tag: str, cells: tuple[str, ...]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    rows = islice(iterate_csv_rows(run, short=True), _MAX_HTML_ROWS)
    body = "".join(format_row("td", row) for row in rows)
    omitted_count = len(run) * run.start.n - _MAX_HTML_ROWS
    footer = f"<p>and {omitted_count:,} more rows</p>" if omitted_count > 0 else ""
    title = html.escape(repr(run).strip("<>"))
    header = format_row("th", get_csv_header(run))
    return f"<p>{title}</p><table>{header}{body}</table>{footer}"


def get_csv_header(run: Run) -> tuple[str, ...]:
    point_set = run.start.point_set
    radii = ["f_radius", "P_radius"] if run.certified else []
    axes, wrt = () if point_set is None else point_set.names, run.query.wrt
    inputs = [f"{wrt}0_{j}" for j in range(run.start.n)] if wrt in ("f", "P") else [wrt]
    derivatives = [f"d{output}_d{name}" for output in "fP" for name in inputs if name]
    return "t", "point", *axes, "f", "P", "energy", *radii, *derivatives


def iterate_csv_rows(run: Run, short: bool = False) -> Iterator[tuple[str, ...]]:
    """Every cell is a decimal, since a spreadsheet would take 1/3 for a date.

    `short` rounds floats to the nine digits that are guaranteed, and one more.
    """
    format_value: Callable[[Result], str] = (
        "{:z.10g}".format if short and run.digits is None else str
    )
    point_set = run.start.point_set
    axes = (
        []
        if point_set is None
        else [_format_coordinates(c, run.digits) for c in point_set.coordinates.values()]
    )
    numbers = [*map(str, range(run.start.n))]
    for t, point, energy in zip(run.times, run.points, run.energy.tolist(), strict=True):
        f, P = ([*map(format_value, values.tolist())] for values in (point.f, point.P))
        radii = []
        if point.f_radius is not None and point.P_radius is not None:
            radii = [
                _format_radii(f, point.f, point.f_radius),
                _format_radii(P, point.P, point.P_radius),
            ]
        time = repeat(format_decimal(t, run.digits))
        derivatives = [
            map(format_value, column)
            for matrix in (point.sensitivity or ())[:2]
            for column in matrix.reshape(run.start.n, -1).T.tolist()
        ]
        energies = repeat(format_value(energy))
        yield from zip(time, numbers, *axes, f, P, energies, *radii, *derivatives, strict=False)


def _format_coordinates(column: Column, digits: int | None) -> list[str]:
    if isinstance(column, ArrayColumn):
        return column.array.decimals or [format_decimal(value, digits) for value in column.values]
    return [*map(str, round_column(column, digits).tolist())]


def format_decimal(value: sp.Expr, digits: int | None) -> str:
    if value.is_Rational and "/" not in (text := format_exact(value)):
        return text
    digits = digits or 16
    return format_result(
        Digits.from_ball(to_accurate_ball(value, 2 * to_accuracy_bits(digits)), digits)
    )


def _format_radii(texts: list[str], values: np.ndarray, radii: np.ndarray) -> list[str]:
    """Return radii that hold about the printed decimals `texts`."""
    with precision(2 * to_accuracy_bits(values[0].digits)):
        return [
            str(
                Digits.from_upper_bound(
                    (arb(text) - value.to_ball()).abs_upper() + radius.to_ball()
                )
            )
            for text, value, radius in zip(texts, values, radii, strict=True)
        ]
