"""The Typer application, which registers the commands."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from itertools import pairwise
from typing import Annotated

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption
lazy from typer._click import Context  # for annotations only

from symarc import __version__
from symarc.cli.analyse import equilibrium, lipschitz
from symarc.cli.check import check
from symarc.cli.compare import compare
from symarc.cli.derive import derive
from symarc.cli.figures import figures
from symarc.cli.flow import flow
from symarc.cli.options import OptionGroup
from symarc.cli.prove import prove
from symarc.cli.sweep import sweep
from symarc.cli.verify import verify

_EXAMPLES = """\b
Examples:
  symarc check
  symarc derive "-log(Expect(exp(-beta*f)))/beta - Expect(f)" --let beta=positive
  symarc flow --f 2,1,1/2 --t 1,3 --digits 30 --output run.json
  symarc compare run.json mine.csv --require 8
  symarc figures
"""


class _Command(TyperCommand):
    def parse_args(self, ctx: Context, args: list[str]) -> list[str]:
        """Protect a formula such as -Expect(f) from the option parser, with a leading space."""
        options = (p for p in self.params if isinstance(p, TyperOption) and not p.is_flag)
        takes_value = {name for option in options for name in option.opts}
        escaped = [
            f" {arg}" if previous not in takes_value and re.match(r"-[^-].*\(|-\(", arg) else arg
            for previous, arg in pairwise(["", *args])
        ]
        return super().parse_args(ctx, escaped)


class _Commands(TyperGroup):
    def invoke(self, ctx: Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            typer.echo("symarc: interrupted", err=True)
            raise typer.Exit(130) from None


def _expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each OptionGroup as parameters, and pass `command` the group."""
    groups = {}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        kind = parameter.annotation
        if isinstance(kind, type) and issubclass(kind, OptionGroup):
            fields = inspect.signature(kind).parameters
            groups[parameter.name] = kind, fields
            parameters += fields.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def run_command(**options: object) -> None:
        for name, (kind, fields) in groups.items():
            options[name] = kind(**{field: options.pop(field) for field in fields})
        command(**options)

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    run_command.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run_command.__annotations__ = {each.name: each.annotation for each in parameters}
    return run_command


app = typer.Typer(
    cls=_Commands,
    epilog=_EXAMPLES,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"symarc {__version__}")
        raise typer.Exit


@app.callback()
def _handle_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Derive, decide, integrate and audit arc Hamiltonian systems."""


for _command in check, derive, prove, verify, flow, sweep, lipschitz, equilibrium, compare, figures:
    app.command(cls=_Command)(_expand_option_groups(_command))
