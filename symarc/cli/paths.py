"""The check that a command overwrites none of its inputs, and writes no file twice."""

import os
import stat
from collections.abc import Hashable, Iterable
from pathlib import Path

from symarc.errors import InputError
from symarc.io.files import PathLike, check_writable, to_path

type LabelledPath = tuple[str, PathLike]  # the path's role in the command, and the path


def validate_output_paths(
    outputs: Iterable[LabelledPath], inputs: Iterable[LabelledPath] = ()
) -> None:
    """Raise InputError unless each output is writable, and distinct from every other file."""
    descriptions = {_identify_file(path): f"{label} {path}" for label, path in inputs}
    for label, path in outputs:
        if os.path.basename(path) in ("", ".", ".."):
            raise InputError(f"cannot write {path}: it names a directory; give {label} a file name")
        check_writable(path)
        identity = _identify_file(path)
        if identity is not None and identity in descriptions:
            raise InputError(
                f"{label} {path} would replace {descriptions[identity]}; name another file"
            )
        descriptions[identity] = f"{label} {path}"


def get_default_checkpoint(name: str, fingerprint: str) -> Path | None:
    """Return a path beside the output `name`, or None if that is a pipe or a device."""
    output = to_path(name)
    if output.exists() and not output.is_file():
        return None
    # Runs that share a directory, or reuse an output name, must not share a checkpoint.
    return output.with_name(f"{output.name[:100]}.{fingerprint[:8]}.checkpoint")


def _identify_file(path: PathLike) -> Hashable | None:
    """Return a key that all names of one file share, or None for a pipe or a device."""
    resolved = os.path.realpath(to_path(path))
    try:
        # "missing/../name" has no status of its own, but it is written as `resolved`.
        status = os.stat(to_path(path) if to_path(path).exists() else resolved)
    except OSError:
        return os.path.normcase(resolved)
    if not stat.S_ISREG(status.st_mode):
        return None
    # Some network file systems have no inode numbers.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(resolved)
