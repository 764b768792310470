"""Hypothesis caches the literals of local modules in ./.hypothesis, even with no database."""

import threading
from contextlib import ExitStack
from tempfile import TemporaryDirectory

from hypothesis.configuration import set_hypothesis_home_dir, storage_directory


class _TemporaryHome:
    """Gives Hypothesis a temporary directory while any thread is inside, unless its own exists."""

    def __init__(self) -> None:
        self._lock, self._user_count, self._cleanup = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            home = storage_directory(intent_to_write=False).path
            if not self._user_count and not home.exists():
                set_hypothesis_home_dir(self._cleanup.enter_context(TemporaryDirectory()))
                self._cleanup.callback(set_hypothesis_home_dir, home)
            self._user_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._user_count -= 1
            if not self._user_count:
                self._cleanup.close()


temporary_home = _TemporaryHome()
