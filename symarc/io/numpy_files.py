"""NumPy's .npy and .npz files. Pickles are never loaded."""

import io
import zlib
from tokenize import TokenError
from zipfile import BadZipFile

import numpy as np

from symarc import limits
from symarc.errors import InputError, format_truncated
from symarc.io.files import PathLike, read_bytes, to_path

_LOAD_ERRORS = ValueError, OSError, EOFError, MemoryError, RuntimeError, SyntaxError, TokenError


def is_numpy_file(path: PathLike) -> bool:
    return to_path(path).suffix.lower() in (".npy", ".npz")


def load_arrays(path: PathLike) -> dict[str, np.ndarray]:
    """Return the arrays or record fields by name. A single unnamed array has the name ""."""
    stream = io.BytesIO(read_bytes(path))
    try:
        content = np.load(stream, allow_pickle=False)
        if not isinstance(content, np.ndarray):
            if sum(member.file_size for member in content.zip.infolist()) > limits.FILE_BYTES:
                raise ValueError(f"it expands past the limit of {limits.FILE_BYTES:,} bytes")
            if content.files != ["arr_0"]:
                return {name: np.asarray(content[name]) for name in content.files}
            content = np.asarray(content["arr_0"])
    except (*_LOAD_ERRORS, BadZipFile, zlib.error) as error:
        raise InputError(
            f"cannot read {path} as NumPy arrays ({format_truncated(error, 70)}); save arrays of "
            f"numbers with np.save or np.savez, since pickled objects are never loaded"
        ) from None
    return {name: content[name] for name in content.dtype.names or ()} or {"": content}
