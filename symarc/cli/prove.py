"""symarc prove: a verdict on a relation between sums, with its certificate."""

import json
from pathlib import Path
from typing import Annotated

import typer

from symarc.cli.options import Assume, Json, Let, list_parameter_files, parse_declarations
from symarc.cli.paths import validate_output_paths
from symarc.errors import InputError
from symarc.limits import DECISION_SECONDS
lazy from symarc.cli.messages import print_diagnostic
lazy from symarc.decide.questions import decide_relation


def prove(
    statement: Annotated[
        str,
        typer.Argument(metavar="STATEMENT", help="A relation with <=, <, >=, > or ==, in quotes."),
    ],
    let: Let = None,
    assume: Assume = None,
    n: Annotated[
        int | None, typer.Option("--n", "-n", help="Decide for this many points, not for every n.")
    ] = None,
    seconds: Annotated[float, typer.Option(help="The limit on processor time.")] = DECISION_SECONDS,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the certificate to this file."),
    ] = None,
    as_json: Json = False,
    as_latex: Annotated[
        bool, typer.Option("--latex", help="Print LaTeX, which needs amsmath and amssymb.")
    ] = False,
) -> None:
    """Prove or refute a relation between sums, for every number of points.

    The exit status is 0 only if it is proved. Unless declared, f is real and P is on the simplex.

    \b
    Examples:
      symarc prove "Expect(log(P/q)) >= 0" --let q=probability -o gibbs.json
      symarc prove "Var(f) <= 3/16" --let "f=0 <= f <= 1" --assume "Expect(f) == 1/4"
    """
    if as_json and as_latex:
        raise InputError("--json and --latex are both given", "keep one")
    if output is not None:
        validate_output_paths([("--output", output)], list_parameter_files(let))
    verdict = decide_relation(statement, parse_declarations(let, assume), n, seconds)
    if as_json:
        typer.echo(json.dumps(verdict.as_dict(), indent=2))
    else:
        typer.echo(verdict.latex() if as_latex else str(verdict))
    if output is not None and verdict.certificate is None:
        print_diagnostic(
            f"{output} was not written, since an undecided statement has no certificate"
        )
    elif output is not None:
        verdict.save_certificate(output)
    if verdict.status != "proved":
        raise typer.Exit(1)
