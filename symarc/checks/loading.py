"""Loading a module of claims from its name or its file, in any process."""

import hashlib
import importlib
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType

from symarc.errors import InputError, format_truncated

_FILE_MODULE_PREFIX = "symarc_claims_"
type Source = ModuleType | str | os.PathLike[str]


def get_module_source(module: ModuleType) -> str:
    """Return the name or the file from which another process can load `module`."""
    return (
        str(module.__file__) if module.__name__.startswith(_FILE_MODULE_PREFIX) else module.__name__
    )


def load_attribute(source: str, name: str) -> object:
    return getattr(load_module(source), name)


def load_listed_claim(source: str, index: int) -> object:
    return load_module(source).CLAIMS[index]


def load_module(source: Source) -> ModuleType:
    if isinstance(source, ModuleType):
        return source
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"{format_truncated(source)} is not a module; give one, or its name or its file"
        )
    text = os.fspath(source)
    is_file = text.endswith(".py") or os.sep in text
    if is_file and not Path(text).is_file():
        raise InputError(f"there is no file {text}; give the path of a Python file with claims")
    try:
        return _load_file(Path(text).resolve()) if is_file else importlib.import_module(text)
    except Exception as error:
        raise InputError(
            f"cannot load {text}: {type(error).__name__}: {error}; "
            "give a Python file or a module's name, and see that it runs"
        ) from error


def _load_file(path: Path) -> ModuleType:
    name = (
        _FILE_MODULE_PREFIX + hashlib.sha256(os.fsencode(path) + path.read_bytes()).hexdigest()[:16]
    )
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        if spec is None or spec.loader is None:
            raise ImportError("its name does not end in .py")
        if str(path.parent) not in sys.path:  # so that it can import its siblings, as a script can
            sys.path.append(str(path.parent))
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
