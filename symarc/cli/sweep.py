"""symarc sweep: flows for every combination of some parameters' values."""

import sys
from contextlib import nullcontext
from typing import Annotated

import typer
lazy from sympy import Expr

from symarc import limits
from symarc.cli.messages import print_diagnostic
from symarc.cli.options import (
    Assume,
    Formula,
    Let,
    Times,
    build_hamiltonian,
    list_parameter_files,
    make_text_option,
    parse_flow_times,
    parse_times,
)
from symarc.cli.paths import LabelledPath, get_default_checkpoint, validate_output_paths
from symarc.cli.state_options import StateOptions
from symarc.errors import InputError, format_truncated
from symarc.io.files import get_run_format
lazy from symarc.cli.workers import WorkerPool
lazy from symarc.io.runs.schema import compute_checksum
lazy from symarc.io.runs.writer import encode_problem
lazy from symarc.reference.sweeps import runner
lazy from symarc.reference.sweeps.tables import write_table
lazy from symarc.symbolic.parameters import declare_parameter


def sweep(
    t: Times,
    vary: Annotated[
        list[str],
        make_text_option(
            "--vary",
            "NAME=VALUES",
            "A parameter's values: a list, or FIRST:LAST:SPACING. Repeat for each parameter.",
        ),
    ],
    formula: Formula = None,
    let: Let = None,
    assume: Assume = None,
    *,
    state_options: StateOptions,
    digits: Annotated[
        int | None, typer.Option(help="Correct digits of every value. [default: float64]")
    ] = None,
    certify: Annotated[bool, typer.Option("--certify", help="Prove bounds on the errors.")] = False,
    max_steps: Annotated[int, typer.Option(help="The maximum steps of one run.")] = limits.STEPS,
    jobs: Annotated[int, typer.Option("--jobs", "-j", min=1, help="The number of processes.")] = 1,
    output: Annotated[
        list[str] | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Save the sweep as .json or .csv; may be repeated. [default: print the CSV]",
        ),
    ] = None,
    checkpoint: Annotated[
        str | None,
        make_text_option(
            "--checkpoint",
            "FILE",
            "Save each run to this file, and resume from it. "
            "[default: beside --output, until the sweep is saved]",
        ),
    ] = None,
) -> None:
    """Run a flow for every combination of some parameters' values.

    After Ctrl-C or a kill, the same command resumes a sweep that has --output or --checkpoint.
    A failed run is kept with its error, and the exit status is then 1.

    \b
    Examples:
      symarc sweep "-log(Expect(exp(-beta*f)))/beta - Expect(f)" --vary beta=1/2,1,2 \\
          --f 2,1,1/2 --t 1 -o sweep.json -o sweep.csv
    """
    files = [name for name in output or () if name != "-"]
    inputs = list_parameter_files(let) + state_options.list_files()
    outputs: list[LabelledPath] = [("--output", name) for name in files]
    outputs += [] if checkpoint is None else [("--checkpoint", checkpoint)]
    validate_output_paths(outputs, inputs)
    for name in files:
        get_run_format(name)
    state = state_options.require_state()
    parameters, times = _parse_variations(vary), parse_flow_times(t)
    declared = {item.partition("=")[0].strip() for item in let or ()}
    implied = [
        f"{name}={declare_parameter(name, values[0]).kind}"
        for name, values in parameters.items()
        if name not in declared
    ]
    H = build_hamiltonian(formula, [*(let or ()), *implied], assume, state_options.decimal)
    default_checkpoint = None
    if checkpoint is None and files:
        key = compute_checksum(
            [encode_problem(H.formula, state), vary, t, digits, certify, max_steps]
        )
        default_checkpoint = get_default_checkpoint(files[0], key)
    with WorkerPool(jobs) if jobs > 1 else nullcontext() as executor:
        result = runner.sweep(
            H,
            state,
            times,
            parameters,
            executor,
            checkpoint=checkpoint or default_checkpoint,
            digits=digits,
            certify=certify,
            max_steps=max_steps,
        )
    for name in files:
        result.save(name)
        typer.echo(f"wrote {name}", err=True)
    if not output or "-" in output:
        write_table(result, sys.stdout)
    if default_checkpoint is not None:
        default_checkpoint.unlink(missing_ok=True)
    failures = [attempt for attempt in result if not attempt.ok]
    for attempt in failures:
        values = ", ".join(f"{name}={value}" for name, value in attempt.values.items())
        print_diagnostic(attempt.error, f"at {values}: ")
    if failures:
        raise typer.Exit(1)


def _parse_variations(items: list[str]) -> dict[str, list[str] | list[Expr]]:
    parameters: dict[str, list[str] | list[Expr]] = {}
    for item in items:
        name, _, values = (part.strip() for part in item.partition("="))
        if not name.isidentifier() or not values or name in ("f", "P", *parameters):
            raise InputError(
                f"cannot read --vary {format_truncated(item)}",
                "write NAME=VALUES once for each parameter, as in beta=1,2,4 or beta=0:1:0.25",
            )
        parameters[name] = parse_times(values, f"--vary {name}")
    return parameters
