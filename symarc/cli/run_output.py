"""The outputs of `symarc flow`: files, or a table on the standard output."""

import sys

import typer
lazy import numpy as np
lazy from rich.console import Console
lazy from rich.table import Table

from symarc.io.files import to_path
lazy from symarc.flow.trajectory import Trajectory
lazy from symarc.io.runs.export import get_csv_header, iterate_csv_rows, write_csv

_MAX_ALIGNED_ROWS = 400


def write_outputs(run: Trajectory, output: list[str]) -> None:
    for name in output:
        if name == "-":
            write_csv(run, sys.stdout)
        else:
            run.save(name)
            typer.echo(f"wrote {name}", err=True)
    if not output:
        _print_table(run)
    if run.digits is None:
        accuracy = f"estimated relative error {run.error:.1e}"
    else:
        accuracy = f"{run.digits} correct digits, {'proved' if run.certified else 'by estimate'}"
    qualifier = "" if run.step is None else " (of the scheme's iterates, not of the flow)"
    steps = f"{run.steps} step{'s' * (run.steps != 1)}"
    typer.echo(f"{run.method}, {steps}; {accuracy}{qualifier}", err=True)
    if (until := run.query.until) is not None:
        format_number = str if run.digits else "{:z.10g}".format
        outcome = "first holds at" if run.event_occurred else "does not hold up to"
        typer.echo(f"{until} {outcome} t = {format_number(run.t[-1])}", err=True)
        if (shifts := run.event_time_sensitivity) is not None:
            values = ", ".join(map(format_number, np.ravel(shifts)))
            typer.echo(f"the derivative of that time by {run.query.wrt} is {values}", err=True)


def get_partial_path(name: str) -> str:
    """Return the path for an incomplete run, which must not replace a complete one."""
    path = to_path(name)
    is_stream = name == "-" or not path.name or (path.exists() and not path.is_file())
    return name if is_stream else str(path.with_suffix(".partial" + path.suffix))


def _print_table(run: Trajectory) -> None:
    """Print a table that `symarc compare` reads, with only the correct digits of floats."""
    if len(run) * run.start.n > _MAX_ALIGNED_ROWS:
        write_csv(run, sys.stdout, short=True)
        return
    table = Table(*get_csv_header(run), box=None, pad_edge=False)
    for row in iterate_csv_rows(run, short=True):
        table.add_row(*row)
    Console(width=sys.maxsize, markup=False, emoji=False).print(table)  # never wrap a number
