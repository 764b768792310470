"""The steps of a long run, kept in a file as it goes, so that it resumes to the same digits."""

import base64
import json
import os
import time
import zlib
from collections import defaultdict

from gmpy2 import mpq

from symarc import __version__
from symarc.errors import InputError
from symarc.flow.control import Knot
from symarc.io.files import PathLike, check_writable, make_write_error, open_atomic, to_path
from symarc.io.runs.schema import compute_checksum
from symarc.io.runs.writer import encode_problem
from symarc.states.state import State
from symarc.symbolic.formula import Formula

_FORMAT = "symarc-checkpoint"
_KNOT_VERSION = 3  # of the kernel's state, and of the rule for its steps
_SECONDS_BETWEEN_WRITES = 0.5


def compute_fingerprint(formula: Formula, state: State, until: str | None, wrt: str | None) -> str:
    """Steps carry over only to the same problem, in the same version of the integrator."""
    return compute_checksum(
        [__version__, _KNOT_VERSION, encode_problem(formula, state), until, wrt]
    )


class Checkpoint:
    """A `CheckpointStore` in a file of JSON lines: a header, then appended batches of knots.

    Each batch has a checksum. One that a kill has torn is dropped, with any after it.
    """

    def __init__(
        self, path: PathLike, formula: Formula, state: State, until: str | None, wrt: str | None
    ) -> None:
        check_writable(path)
        self.path = to_path(path)
        self._header = _encode_line(
            {"format": _FORMAT, "problem": compute_fingerprint(formula, state, until, wrt)}
        )
        self._stored: dict[str, list[Knot]] = defaultdict(list)
        self._unwritten: list[tuple[str, Knot]] = []
        self._size = 0  # of the intact part of the file
        self._written_at = time.monotonic()
        try:
            if self.path.exists() and self.path.stat().st_size:
                self._read()
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}; name another") from None

    def load_knots(self, key: str) -> list[Knot]:
        return list(self._stored[key])

    def record_knot(self, key: str, knot: Knot) -> None:
        self._stored[key].append(knot)
        self._unwritten.append((key, knot))
        if time.monotonic() > self._written_at + _SECONDS_BETWEEN_WRITES:
            self.flush()

    def flush(self) -> None:
        if batch := [[key, *_encode_knot(knot)] for key, knot in self._unwritten]:
            self._append(_encode_line([compute_checksum(batch), batch]))
        self._unwritten, self._written_at = [], time.monotonic()

    def _append(self, line: bytes) -> None:
        if not self._size:
            with open_atomic(self.path, "wb") as file:
                file.write(self._header)
            self._size = len(self._header)
        try:
            with open(self.path, "r+b") as file:
                file.truncate(self._size)
                file.seek(self._size)
                file.write(line)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise make_write_error(self.path, error) from None
        self._size += len(line)

    def _read(self) -> None:
        with open(self.path, "rb") as file:
            header = file.readline(1_000)
            if header != self._header:
                is_checkpoint = _FORMAT.encode() in header
                cause = (
                    "is the checkpoint of another run or version"
                    if is_checkpoint
                    else "is no checkpoint"
                )
                raise InputError(f"{self.path} {cause}; delete it, or name another file")
            self._size = len(header)
            for line in file:
                if not self._read_batch(line):
                    break
                self._size += len(line)

    def _read_batch(self, line: bytes) -> bool:
        """Store the knots of one line, and return whether the line is intact."""
        try:
            digest, batch = json.loads(line)
            if digest != compute_checksum(batch) or line[-1:] != b"\n":
                return False
            for key, position, state in batch:
                knot = Knot(mpq(position), zlib.decompress(base64.b64decode(state)))
                self._stored[key].append(knot)
        except ValueError, TypeError, ZeroDivisionError, RecursionError, zlib.error:
            return False
        return True


def _encode_knot(knot: Knot) -> tuple[str, str]:
    return str(knot.position), base64.b64encode(zlib.compress(knot.state, 1)).decode()


def _encode_line(record: object) -> bytes:
    return json.dumps(record).encode() + b"\n"
