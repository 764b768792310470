"""The process pool of the option --jobs."""

import signal
import sys
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from multiprocessing import get_context

_MAX_WINDOWS_WORKERS = 61  # ProcessPoolExecutor refuses more


class WorkerPool(ProcessPoolExecutor):
    """A pool whose workers ignore Ctrl-C, since `submit_tasks` terminates them."""

    def __init__(self, worker_count: int) -> None:
        if sys.platform == "win32":
            worker_count = min(worker_count, _MAX_WINDOWS_WORKERS)
        super().__init__(worker_count, get_context("spawn"), _initialise_worker)

    def submit[**P, T](
        self, function: Callable[P, T], /, *arguments: P.args, **keywords: P.kwargs
    ) -> Future[T]:
        if sys.platform == "win32":
            return super().submit(function, *arguments, **keywords)
        # Workers start here and inherit the signal mask, which covers their start-up.
        previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            return super().submit(function, *arguments, **keywords)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _initialise_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.dont_write_bytecode = True
    sys.stdout = sys.stderr
