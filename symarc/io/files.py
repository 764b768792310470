"""Reading a file, and writing one atomically."""

import errno
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import webencodings

from symarc import limits
from symarc.errors import InputError, format_truncated

type PathLike = str | os.PathLike[str]
_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".tsv", ".npy", ".npz", ".h5", ".mat", ".png", ".pdf")


def to_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f"{format_truncated(path)} is not a path; give a string or a Path")
    return Path(os.path.expanduser(path))


def read_bytes(path: PathLike) -> bytes:
    file = to_path(path)
    try:
        if file.stat().st_size > limits.FILE_BYTES:
            raise InputError(
                f"{path} is past the limit of {limits.FILE_BYTES:,} bytes; split it into parts"
            )
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None


def read_text(path: PathLike, expected_format: str) -> str:
    """Decode a file as its byte-order mark specifies, and otherwise as UTF-8."""
    text, _ = webencodings.decode(read_bytes(path), webencodings.UTF8)
    if "\0" in text:
        raise InputError(f"{path} contains null bytes, so it cannot be read as {expected_format}")
    return text


def get_run_format(path: PathLike) -> str:
    """Return the format in which a run is saved to `path`: csv or json."""
    suffix = to_path(path).suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise InputError(f"a run cannot be saved as {suffix}; end the name with .json or .csv")
    return "csv" if suffix == ".csv" else "json"


@contextmanager
def open_atomic(path: PathLike, mode: str = "w") -> Iterator[IO]:
    """Yield a temporary file that replaces `path` if the block ends without an error."""
    encoding, newline = (None, None) if "b" in mode else ("utf-8", "")
    given = to_path(path)
    try:
        if given.exists() and not given.is_file():  # a pipe or a device must not be replaced
            with open(given, mode, encoding=encoding, newline=newline) as file:
                yield file
            return
        with _create_temporary_file(path) as (temporary, target):
            with open(temporary, mode, encoding=encoding, newline=newline) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(temporary, target)
            _sync_directory(target.parent)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise make_write_error(path, error) from None


def check_writable(path: PathLike) -> None:
    """Refuse now, before a long job, a path that `open_atomic` would refuse after it."""
    given = to_path(path)
    try:
        if given.is_dir():
            raise IsADirectoryError(0, "Is a directory")
        if given.is_file() or not given.exists():
            with _create_temporary_file(path):
                pass
    except OSError as error:
        raise make_write_error(path, error) from None


@contextmanager
def _create_temporary_file(path: PathLike) -> Iterator[tuple[Path, Path]]:
    """Yield an empty file with the target's permissions, in its directory, and the target."""
    target = Path(os.path.realpath(to_path(path)))  # a symbolic link keeps pointing at the new file
    status = target.stat() if target.exists() else None
    if status and not os.access(target, os.W_OK):
        raise PermissionError(0, "The file is read-only")
    temporary = target.with_name(f".symarc-{secrets.token_hex(6)}.part")
    # Private at first, since a descriptor opened before chmod would keep its access.
    temporary.touch(0o600 if status else 0o666, exist_ok=False)
    try:
        if status:
            if os.name == "posix":
                with suppress(OSError):  # the user may not be a member of the group
                    os.chown(temporary, -1, status.st_gid)
            temporary.chmod(stat.S_IMODE(status.st_mode))
        yield temporary, target
    finally:
        temporary.unlink(missing_ok=True)


def _sync_directory(directory: Path) -> None:
    """Make a rename durable, except where directories cannot be opened (Windows) or synced."""
    try:
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP, errno.EBADF):
            raise


def make_write_error(path: PathLike, error: OSError) -> InputError:
    return InputError(
        f"cannot write {path}: {error.strerror or error}; "
        "give the path of a file in an existing, writable directory"
    )
