"""symarc verify: check certificates. It loads neither SymPy nor the prover."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from symarc.cli.paths import validate_output_paths
from symarc.coq.errors import CoqExportError
from symarc.errors import InputError
lazy from symarc.coq.export import export_proof
lazy from symarc.io.files import open_atomic
lazy from symarc.verifier.certificates import Verification, load_certificate, verify_certificate
lazy from symarc.verifier.terms import Claim

_MAX_PRINTED_ENTRIES = 100
_MODULE_NAME = re.compile(r"[A-Za-z]\w*", re.ASCII)


def verify(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...", help="Certificates, or directories of .json certificates."
        ),
    ],
    coq_directory: Annotated[
        Path | None,
        typer.Option(metavar="DIRECTORY", help="Also write NAME.v there for each proof NAME.json."),
    ] = None,
) -> None:
    """Check certificates, and print each statement as it was parsed.

    The exit status is 1 if one is rejected, or if a proof cannot be exported to Coq. A valid
    refutation is accepted, and says "refuted".

    \b
    Example:
      symarc verify gibbs.json certificates/ --coq-directory coq
    """
    files = [pair for given in paths for pair in _list_files(given)]
    if coq_directory:
        _require_distinct_names(files)
        # The other exports may be in directories that are not yet there, and replace nothing.
        existing = {path for _, name in files if (path := coq_directory / name).exists()}
        validate_output_paths(
            [("the export", path) for path in sorted(existing)],
            [("the certificate", path) for path, _ in files],
        )
    outcomes = [_verify_file(path, coq_directory and coq_directory / name) for path, name in files]
    if not all(outcomes):
        raise typer.Exit(1)


def _list_files(path: Path) -> list[tuple[Path, Path]]:
    """Return each certificate, with the name of its export relative to the Coq directory."""
    files = sorted(path.rglob("*.json")) if path.is_dir() else [path]
    if not files:
        raise InputError(
            f"the directory {path} has no .json file", "give the path of a certificate"
        )
    root = path if path.is_dir() else path.parent
    return [(file, file.relative_to(root).with_suffix(".v")) for file in files]


def _require_distinct_names(files: list[tuple[Path, Path]]) -> None:
    sources: dict[Path, Path] = {}
    for path, name in files:
        if sources.setdefault(name, path).resolve() != path.resolve():
            raise InputError(
                f"{sources[name]} and {path} would both be exported to {name}",
                "rename one, or export them to different directories",
            )


def _verify_file(path: Path, coq_path: Path | None) -> bool:
    """Print the outcome for one certificate, and return whether all that was asked succeeded."""
    try:
        certificate = load_certificate(path)
        verification = verify_certificate(certificate)
    except (InputError, OSError) as error:
        typer.echo(f"{path}: rejected: {error.strerror if isinstance(error, OSError) else error}")
        return False
    typer.echo("\n  ".join([f"{path}: {verification.status}", *_describe(verification)]))
    if coq_path and verification.status == "proved":
        try:
            text = export_proof(certificate)
        except CoqExportError as error:
            typer.echo(f"  not exported to Coq: {error.cause}")
            return False
        coq_path.parent.mkdir(parents=True, exist_ok=True)
        with open_atomic(coq_path) as file:
            file.write(text)
        # coqc takes the name of the file for that of a module.
        command = "coqc" if _MODULE_NAME.fullmatch(coq_path.stem) else "coqtop -batch -l"
        typer.echo(f"  exported to Coq: {command} {shlex.quote(str(coq_path))}")
    return True


def _describe(verification: Verification) -> Iterator[str]:
    statement = verification.statement
    record, symbols = statement.record, statement.base.symbols
    if statement.question == "relation":
        yield "statement: " + _join(statement.parse_claims(record.get("formula", str)))
    else:
        yield f"statement: {statement.question}, for H = {statement.hamiltonian}"
    if "quantity" in record.fields:
        yield f"quantity: {statement.quantity}"
    yield f"points: {statement.n or 'every n >= 1'}"
    for name, symbol in symbols.items():
        if entries := statement.base.arrays.get(name):
            shown = ", ".join(map(str, entries[:_MAX_PRINTED_ENTRIES]))
            yield f"{name}: the {symbol.operator} {shown}" + ", ..." * (
                len(entries) > _MAX_PRINTED_ENTRIES
            )
        elif name in statement.kinds:
            is_named = symbol.operator == "matrix" or statement.kinds[name] == "time"
            yield f"{name}: any {statement.kinds[name] if is_named else symbol.operator}"
        else:
            yield f"{name}: {symbol}"
    if statement.constraints:
        yield "assuming: " + _join(statement.constraints)
    if statement.conditions:
        yield "where: " + _join(statement.conditions)


def _join(claims: list[Claim]) -> str:
    return ", ".join(map(str, claims))
