"""symarc check: run the claims, and compare each with its recorded outcome."""

import gc
import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Annotated

import typer

from symarc.cli.options import Json
from symarc.cli.paths import validate_output_paths
from symarc.errors import InputError
lazy from proofs_checks import PAPER
lazy from symarc.checks import Claim, Result, claims_of, run_claims, select
lazy from symarc.cli.claims_table import print_details, print_summary
lazy from symarc.cli.workers import WorkerPool
lazy from symarc.io.files import open_atomic
lazy from symarc.report import write_report

_COLLECTION_THRESHOLD = 200_000  # allocations; the default is 2,000


def check(
    ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID]...", help="Claims to run, or patterns such as 'lemma-*'."),
    ] = None,
    as_json: Json = False,
    seed: Annotated[int, typer.Option(help="The seed of the sampled checks.")] = 0,
    examples: Annotated[int, typer.Option(help="Examples for each sampled check.")] = 100,
    module: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE", help="Run your own claims instead: a Python file or a module's name."
        ),
    ] = None,
    report: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also write an HTML report.")
    ] = None,
    certificate_directory: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write the certificates, for `symarc verify DIR`."),
    ] = None,
    jobs: Annotated[int, typer.Option(min=1, max=256, help="Processes to run claims in.")] = 1,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show every claim with its evidence, as ids do.")
    ] = False,
    list_only: Annotated[
        bool, typer.Option("--list", help="List the claims; run nothing.")
    ] = False,
) -> None:
    """Check the paper's statements, or claims of your own.

    The exit status is 0 only if every claim reaches its recorded outcome. A statement that is
    recorded as false passes by being refuted.

    \b
    Examples:
      symarc check
      symarc check theorem-4 theorem-4-corrected
      symarc check "lemma-*" --seed 7 --examples 5000 --jobs 4
      symarc check --module my_claims.py --json
      symarc check --report audit.html --certificate-directory certificates
    """
    # A claim's prints would corrupt the JSON.
    with _disable_bytecode() if module else nullcontext(), redirect_stdout(sys.stderr):
        if module and os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())
        claims = claims_of(*map(os.path.expanduser, module or ["proofs_checks"]))
        _validate_report_path(report)
        claims = select(claims, ids) if ids else claims
        if certificate_directory is not None and not list_only:
            _create_directory(certificate_directory)
        results = [] if list_only else _run_with_progress(claims, seed, examples, jobs)
    if list_only:
        rows = [{"id": c.id, "expected": c.expected, "statement": c.statement} for c in claims]
        lines = (f"{row['id']}: {row['statement']}" for row in rows)
        typer.echo(json.dumps(rows, indent=1) if as_json else "\n".join(lines))
        return
    if as_json:
        typer.echo(json.dumps([result.to_dict() for result in results], indent=1))
    elif verbose or ids:
        print_details(results)
    else:
        print_summary(results)
    if certificate_directory is not None:
        _write_certificates(results, certificate_directory)
    if report is not None:
        _validate_report_path(report)  # the checks may have imported more modules
        write_report(results, report, about=", ".join(module) if module else PAPER)
        typer.echo(f"The report is in {report}.", err=True)
    if not all(result.ok for result in results):
        raise typer.Exit(1)


def _create_directory(directory: Path) -> None:
    try:
        directory.expanduser().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot create the directory {directory}: {error.strerror}",
            "give --certificate-directory another path",
        ) from error


def _write_certificates(results: list[Result], directory: Path) -> None:
    """Write ID.json for the first certificate of each claim, and ID@K.json for certificate K."""
    for result in results:
        for index, certificate in enumerate(result.certificates, 1):
            stem = result.id if index == 1 else f"{result.id}@{index}"
            with open_atomic(directory / f"{stem}.json") as file:
                file.write(json.dumps(certificate, indent=1) + "\n")
    count = sum(len(result.certificates) for result in results)
    typer.echo(f"Certificates: {count}. `symarc verify {directory}` checks them.", err=True)


def _validate_report_path(report: str | None) -> None:
    """Refuse a report that would replace a claims module, or a module that it imports."""
    if report is not None:
        modules = [each for each in sys.modules.copy().values() if isinstance(each, ModuleType)]
        files = filter(None, (vars(each).get("__file__") for each in modules))
        validate_output_paths([("--report", report)], (("the module", file) for file in files))


@contextmanager
def _disable_bytecode() -> Iterator[None]:
    """Stop Python from creating a __pycache__ beside a user's claims."""
    previous, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = previous


def _run_with_progress(claims: list[Claim], seed: int, examples: int, jobs: int) -> list[Result]:
    with ExitStack() as stack:
        # Cached terms make up most of the heap, so frequent collections free almost nothing.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_COLLECTION_THRESHOLD)
        pool = stack.enter_context(WorkerPool(jobs)) if jobs > 1 else None
        bar = typer.progressbar(
            length=len(claims), label="Checking", file=sys.stderr, hidden=not sys.stderr.isatty()
        )
        stack.enter_context(bar)
        return run_claims(claims, seed, examples, pool, lambda _: bar.update(1))
