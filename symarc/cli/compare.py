"""symarc compare: grade a solver's output, or confirm a saved run."""

import json
import math
from collections.abc import Sequence
from typing import Annotated

import typer

from symarc import limits
from symarc.cli.messages import print_diagnostic, render_message
from symarc.cli.options import (
    Assume,
    Json,
    Let,
    build_hamiltonian,
    make_text_option,
    parse_times,
    split_list,
)
from symarc.cli.state_options import ValueOptions
from symarc.errors import InputError, Message
lazy from symarc.flow.trajectory import Trajectory
lazy from symarc.hamiltonian import Hamiltonian
lazy from symarc.reference import comparison
lazy from symarc.reference.comparison import Comparison
lazy from symarc.reference.confirmation import confirm
lazy from symarc.reference.outputs import is_saved_run

_ORDER_TOLERANCE = 0.1


def compare(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...",
            help="Tables with columns t,point,f,P or t,f1,f2,...,P1,P2,...; saved runs.",
        ),
    ],
    reference: Annotated[
        str | None,
        make_text_option(
            "--reference",
            "RUN",
            "A saved run to grade against. [default: the first file, if it is a saved flow]",
        ),
    ] = None,
    formula: Annotated[
        str | None,
        make_text_option(
            "--formula",
            "FORMULA",
            "The Hamiltonian of a new reference. [default: the minimum free energy]",
        ),
    ] = None,
    let: Let = None,
    assume: Assume = None,
    *,
    state_options: ValueOptions,
    header: Annotated[
        str | None,
        make_text_option(
            "--header", "NAMES", "The outputs' columns in order, as in t,f1,P1,f2,P2."
        ),
    ] = None,
    steps: Annotated[
        str | None, make_text_option("--steps", "SIZES", "The step of each file, as in 0.1,0.05.")
    ] = None,
    times: Annotated[
        str | None,
        make_text_option(
            "--times", "TIMES", "Grade only these times: a list, or FIRST:LAST:SPACING."
        ),
    ] = None,
    weight: Annotated[
        str | None, make_text_option("--weight", "VALUES", "The metric's weight w at each point.")
    ] = None,
    up_to_constant: Annotated[
        bool,
        typer.Option("--up-to-constant", help="Grade f modulo a constant at each time."),
    ] = False,
    digits: Annotated[
        int | None, typer.Option(help="The reference's minimum number of digits.")
    ] = None,
    require: Annotated[
        float | None,
        typer.Option(metavar="DIGITS", help="Exit with 1 unless every value has these digits."),
    ] = None,
    order: Annotated[
        float | None, typer.Option(help="Exit with 1 if the observed order is over 0.1 below this.")
    ] = None,
    confirm: Annotated[
        bool,
        typer.Option(
            "--confirm",
            help="Recompute saved runs; exit with 1 unless they hold. "
            "It is the default for a saved flow alone.",
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Grade another solver's output against the exact flow, or confirm a saved run.

    With no saved run, the reference flows from --state, --f or the output's rows for t = 0.
    An output that lacks times exits with 1, unless --times selects those to grade.

    \b
    Examples:
      symarc compare run.json mine.csv --require 8
      symarc compare coarse.csv fine.csv --steps 0.1,0.05 --state state.csv --order 2
      symarc compare run.json
    """

    if not all(0 <= x < limits.FLOW_DIGITS for x in (require or 0, order or 0)):
        raise InputError(f"--require and --order take numbers from 0 to {limits.FLOW_DIGITS - 1:,}")
    state = state_options.read_state()
    has_hamiltonian = formula is not None or let or assume
    if reference is not None and (has_hamiltonian or state is not None):
        raise InputError("a saved reference has its own Hamiltonian and state; leave those out")
    reference_source: str | Trajectory | Hamiltonian | None = reference
    saved_runs = [name for name in files if is_saved_run(name)]
    if not confirm and reference is None and not has_hamiltonian and state is None and saved_runs:
        first = Trajectory.load(saved_runs[0])
        if first.step is None:
            reference_source, files = first, [name for name in files if name is not saved_runs[0]]
    if confirm or not files:
        grading_options = (
            reference,
            formula,
            let,
            assume,
            state,
            steps,
            times,
            digits,
            weight,
            require,
            order,
        )
        if up_to_constant or any(option is not None for option in grading_options):
            raise InputError(
                "a saved run is confirmed whole, against its own problem; --require, --order, "
                "--steps, --times, --digits, --weight, --up-to-constant and a reference grade an "
                "output, so add one or leave them out"
            )
        _confirm_runs(files or saved_runs, as_json)
        return
    is_assumed = False
    if reference_source is None and (
        has_hamiltonian or not saved_runs or saved_runs[0] != files[0]
    ):
        reference_source, is_assumed = (
            build_hamiltonian(formula, let, assume, state_options.decimal),
            formula is None,
        )
    w = None if weight is None else split_list(weight, "--weight")
    result = comparison.compare(
        files,
        reference_source,
        state=state,
        steps=None if steps is None else split_list(steps, "--steps"),
        times=None if times is None else parse_times(times, "--times"),
        digits=max(digits or 0, math.ceil(require) + 1) if require and digits != 0 else digits,
        weight=w[0] if w and len(w) == 1 else w,
        decimal=state_options.decimal,
        header=None if header is None else [name.strip() for name in header.split(",")],
        up_to_constant=up_to_constant,
    )
    failures = _list_failures(result, require, order)
    if as_json:
        summary = {
            "hamiltonian": result.reference.formula.text,
            "hamiltonian_assumed": is_assumed,
            "passed": not failures,
        }
        typer.echo(json.dumps(result.to_dict() | summary, indent=1))
    else:
        typer.echo(render_message(result.format_summary()))
        if is_assumed:
            typer.echo(
                "the minimum free energy was assumed; give --formula for another Hamiltonian"
            )
    for failure in failures:
        print_diagnostic(failure)
    if failures:
        raise typer.Exit(1)


def _list_failures(
    result: Comparison, require: float | None, order: float | None
) -> Sequence[str | Message]:
    if order is not None and not result.orders:
        raise InputError("--order needs two outputs or more, and their --steps; add them")
    if result.fault_messages:
        return result.fault_messages
    failures = []
    if require is not None and result.digits < require:
        digit_count = math.floor(100 * result.digits) / 100
        failures.append(f"{digit_count} correct digits are fewer than the {require:g} required")
    if order is not None and result.order is None:
        failures.append(f"no order is observed ({'; '.join(result.order_notes)})")
    elif order is not None and result.order is not None and result.order < order - _ORDER_TOLERANCE:
        failures.append(f"the order {result.order:.2f} is below the {order:g} required")
    return failures


def _confirm_runs(files: list[str], as_json: bool) -> None:
    results = {name: confirm(name) for name in files}
    if as_json:
        rows = [{"file": k, "confirmed": bool(r), "faults": r.faults} for k, r in results.items()]
        typer.echo(json.dumps(rows, indent=1))
    else:
        typer.echo("\n".join(f"{name}: {result}" for name, result in results.items()))
    if not all(results.values()):
        raise typer.Exit(1)
