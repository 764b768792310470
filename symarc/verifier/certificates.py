"""The certificate format, and the entry points of the verifier."""

import json
from pathlib import Path
from typing import NamedTuple

from symarc import limits
from symarc.verifier.errors import CertificateError, require
from symarc.verifier.records import Json, Record
from symarc.verifier.rules import check_proof
from symarc.verifier.statements import Statement
from symarc.verifier.witnesses import check_point, check_witness

FORMAT, VERSION = "symarc-certificate", 1

type Certificate = dict[str, Json]


class Verification(NamedTuple):
    """An accepted certificate: its `status` is "proved" or "refuted"."""

    status: str
    statement: Statement


def verify_certificate(certificate: Json) -> Verification:
    """Check a certificate, and raise CertificateError unless it is valid."""
    record = Record(certificate)
    require(record.fields.get("format") == FORMAT, f"the format must be {FORMAT!r}")
    version = record.get("version", int)
    require(version <= VERSION, f"version {version} is newer than {VERSION}; upgrade symarc")
    require(version >= 1, "the version must be positive")
    evidence = record.fields.keys() & {"proof", "witness"}
    require(len(evidence) == 1, "a certificate must have either a proof or a witness")
    _require_shallow(record.fields)
    try:
        statement = Statement(record.fields.get("statement"))
        if "witness" in evidence:
            check_witness(statement, record.get_record("witness"))
            return Verification("refuted", statement)
        proof = record.get_record("proof")
        check_point(statement, proof.get_record("example"))
        steps = proof.get_records("steps")
        require(len(steps) == len(statement.obligations), "each obligation needs one step")
        for obligation, step in zip(statement.obligations, steps, strict=True):
            check_proof(obligation.claim, obligation.context, step)
        return Verification("proved", statement)
    except RecursionError as error:
        raise CertificateError("a term is nested too deeply") from error


def load_certificate(path: Path) -> Json:
    """Read a JSON file of at most limits.CERTIFICATE_BYTES bytes."""
    with path.open("rb") as file:
        content = file.read(limits.CERTIFICATE_BYTES + 1)
    size_limit = limits.CERTIFICATE_BYTES
    require(len(content) <= size_limit, f"the file exceeds the limit of {size_limit:,} bytes")
    try:
        certificate: Json = json.loads(content, object_pairs_hook=_build_object)
    except RecursionError as error:
        raise CertificateError("the file is nested too deeply") from error
    except ValueError as error:
        raise CertificateError(f"the file is not valid JSON: {error}") from error
    return certificate


def _build_object(pairs: list[tuple[str, Json]]) -> Json:
    """Reject a repeated key, which would let a reader and the verifier see different values."""
    require(len(fields := dict(pairs)) == len(pairs), "an object repeats a key")
    return fields


def _require_shallow(certificate: Certificate) -> None:
    level: list[Certificate | list[Json]] = [certificate]
    for _ in range(limits.CERTIFICATE_DEPTH):
        containers = (x.values() if isinstance(x, dict) else x for x in level)
        level = [x for items in containers for x in items if isinstance(x, dict | list)]
    require(not level, f"the certificate is nested deeper than {limits.CERTIFICATE_DEPTH} levels")
