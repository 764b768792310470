"""symarc flow: integrate a Hamiltonian from a state."""

import re
from copy import replace
from typing import Annotated

import typer

from symarc import limits
from symarc.cli.options import (
    Assume,
    Formula,
    Let,
    Times,
    build_hamiltonian,
    list_parameter_files,
    make_text_option,
    parse_flow_times,
)
from symarc.cli.paths import LabelledPath, get_default_checkpoint, validate_output_paths
from symarc.cli.run_output import get_partial_path, write_outputs
from symarc.cli.state_options import StateOptions
from symarc.errors import FlowError, InputError
from symarc.io.files import get_run_format
lazy from symarc.flow.checkpoint import compute_fingerprint


def flow(
    t: Times,
    formula: Formula = None,
    let: Let = None,
    assume: Assume = None,
    *,
    state_options: StateOptions,
    digits: Annotated[
        int | None, typer.Option(help="Correct digits of every value. [default: float64]")
    ] = None,
    certify: Annotated[bool, typer.Option("--certify", help="Prove bounds on the errors.")] = False,
    until: Annotated[
        str | None,
        make_text_option("--until", "RELATION", "End at the first time at which this holds."),
    ] = None,
    wrt: Annotated[
        str | None,
        make_text_option("--wrt", "NAME", "Add derivatives by a scalar, or by the initial f or P."),
    ] = None,
    scheme: Annotated[
        str | None,
        make_text_option("--scheme", "NAME", "Run euler or splitting in place of the flow."),
    ] = None,
    step: Annotated[
        str | None, make_text_option("--step", "SIZE", "The step of that scheme.")
    ] = None,
    max_steps: Annotated[int, typer.Option(help="The maximum number of steps.")] = limits.STEPS,
    output: Annotated[
        list[str] | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Save the run as .json or .csv; may be repeated. With - the CSV is printed.",
        ),
    ] = None,
    checkpoint: Annotated[
        str | None,
        make_text_option(
            "--checkpoint",
            "FILE",
            "Save the steps to this file, and resume from it. "
            "[default: beside --output, until the run is saved]",
        ),
    ] = None,
) -> None:
    """Integrate a Hamiltonian from a state, in float64 or to any number of digits.

    After Ctrl-C or a kill, the same command resumes a run that has --digits and --output.

    \b
    Examples:
      symarc flow --f 2,1,1/2 --t 1,3 --digits 50
      symarc flow --f 2,1,1/2 --t 10 --until "Total(P**2) >= 1/2" --wrt f
      symarc flow --state state.csv --t 0:3:0.5 --digits 30 --certify -o run.json
      symarc flow "-c*Expect(f)" --let P=positive --let c=2 --f 1 --P 1/2 --t 40
      symarc flow --f "(5-theta)^2/2" --prior "exp(-theta^2/2)" --over -10,10 \\
          --points 2000 --t 1,2,3 -o run.csv
    """
    if state_options.table is None and re.search(r"(?i)\.(csv|tsv|txt)$", formula or ""):
        formula, state_options = None, replace(state_options, table=formula)
    files = [name for name in output or () if name != "-"]
    inputs = list_parameter_files(let) + state_options.list_files()
    outputs: list[LabelledPath] = [("--output", name) for name in files]
    outputs += [("the partial output", get_partial_path(name)) for name in files]
    outputs += [] if checkpoint is None else [("--checkpoint", checkpoint)]
    validate_output_paths(outputs, inputs)
    for name in files:
        get_run_format(name)
    state = state_options.require_state()
    H, times = build_hamiltonian(formula, let, assume, state_options.decimal), parse_flow_times(t)
    default_checkpoint = None
    if checkpoint is None and files and (digits or certify) and scheme is None:
        default_checkpoint = get_default_checkpoint(
            files[0], compute_fingerprint(H.formula, state, until, wrt)
        )
    if default_checkpoint is not None:
        validate_output_paths([*outputs, ("the checkpoint", default_checkpoint)], inputs)
    try:
        if scheme is None and step is None:
            checkpoint_path = checkpoint or default_checkpoint
            run = H.flow(
                state,
                times,
                digits,
                certify,
                until=until,
                wrt=wrt,
                max_steps=max_steps,
                checkpoint=checkpoint_path,
            )
        elif (
            scheme in ("euler", "splitting")
            and step
            and not (certify or checkpoint or until or wrt)
        ):
            run = getattr(H, scheme)(state, times, step, digits)
        else:
            raise InputError(
                "give --scheme euler or --scheme splitting together with --step, and with none "
                "of --certify, --checkpoint, --until and --wrt"
            )
    except FlowError as error:
        if error.trajectory is not None:
            write_outputs(error.trajectory, [*map(get_partial_path, output or ())])
        raise
    write_outputs(run, output or [])
    if default_checkpoint is not None:
        default_checkpoint.unlink(missing_ok=True)
