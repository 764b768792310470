"""symarc lipschitz and symarc equilibrium."""

import json
import math
from typing import Annotated

import typer

from symarc.cli.options import (
    Assume,
    Formula,
    Json,
    Let,
    build_hamiltonian,
    make_text_option,
    split_list,
)
from symarc.cli.state_options import StateOptions
lazy from symarc.symbolic.literals import format_exact


def lipschitz(
    formula: Formula = None,
    let: Let = None,
    assume: Assume = None,
    *,
    state_options: StateOptions,
    radius: Annotated[
        str, make_text_option("--radius", "NUMBER", "The radius of the ball. [default: 1]")
    ] = "1",
    weight: Annotated[
        str | None,
        make_text_option("--weight", "VALUES", "The metric's w: at each point, or as a formula."),
    ] = None,
    tolerance: Annotated[
        float, typer.Option(help="Refine until upper <= (1 + tolerance)*lower.")
    ] = 0.05,
    seconds: Annotated[float, typer.Option(help="The limit on processor time.")] = 8,
    as_json: Json = False,
) -> None:
    """Prove bounds on the Lipschitz constant of the field, in a ball about a state.

    Exits with 1 if there is no finite upper bound.

    \b
    Examples:
      symarc lipschitz --f 2,1,1/2 --radius 1
      symarc lipschitz "Total(P**4 - f**4)/4" --let P=real --f 1,0 --weight 1,2 --json
    """
    state = state_options.require_state()
    H = build_hamiltonian(formula, let, assume, state_options.decimal)
    w = None if weight is None else split_list(weight, "--weight")
    bound = H.bound_lipschitz_constant(
        state, radius, w[0] if w and len(w) == 1 else w, tolerance, seconds
    )
    if as_json:
        witness = bound.witness and [
            {
                "f": [*map(format_exact, x.f_column.to_exact())],
                "P": [*map(format_exact, x.P_column.to_exact())],
            }
            for x in bound.witness
        ]
        record = {
            "lower": bound.lower,
            "upper": bound.upper if math.isfinite(bound.upper) else None,
            "converged": bound.converged,
            "singularity": bound.singularity and str(bound.singularity),
            "witness": witness,
        }
        typer.echo(json.dumps(record, indent=1))
    else:
        typer.echo(bound)
    if math.isinf(bound.upper):
        raise typer.Exit(1)


def equilibrium(
    formula: Formula = None,
    let: Let = None,
    assume: Assume = None,
    *,
    state_options: StateOptions,
    digits: Annotated[
        int | None, typer.Option(help="Correct digits of the result. [default: float64]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Find an equilibrium near a state, and prove its digits and its eigenvalues.

    \b
    Examples:
      symarc equilibrium "Total(P**2/2 - cos(f))" --let P=real --f 3 --P 0 --digits 30
    """
    state = state_options.require_state()
    H = build_hamiltonian(formula, let, assume, state_options.decimal)
    result = H.find_equilibrium(state, digits)
    format_number = str if digits else "{:z.10g}".format  # the guaranteed digits, and one more
    f_texts, P_texts = ([*map(format_number, values)] for values in (result.f, result.P))
    eigenvalues = [(format_number(x.real), format_number(x.imag)) for x in result.eigenvalues]
    record = {
        "f": f_texts,
        "P": P_texts,
        "f_drift": format_number(result.f_drift),
        "stability": result.stability,
        "eigenvalues": eigenvalues,
    }
    if as_json:
        typer.echo(json.dumps(record, indent=1))
        return
    typer.echo(f"f = {', '.join(f_texts)}\nP = {', '.join(P_texts)}")
    typer.echo(f"f_drift = {record['f_drift']}\nstability: {result.stability}\neigenvalues:")
    for real, imaginary in eigenvalues:
        sign = "-" if imaginary.startswith("-") else "+"
        typer.echo(f"  {real} {sign} {imaginary.removeprefix('-')}i")
