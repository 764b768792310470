"""Validation of executors, and task submission that stops promptly on Ctrl-C."""

import concurrent.futures
import ctypes
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import NoReturn

from symarc.errors import InputError, format_truncated

_SUPPORTED_EXECUTORS = (
    "a concurrent.futures.ProcessPoolExecutor, a ThreadPoolExecutor or Dask's client.get_executor()"
)


def validate_executor(executor: Executor | None) -> Executor | None:
    """Return `executor` if it is None or can run symarc's tasks."""
    if executor is not None and not callable(getattr(executor, "submit", None)):
        raise InputError(
            f"executor is {format_truncated(executor)}, which has no `submit` method; "
            f"give {_SUPPORTED_EXECUTORS}"
        )
    # The class is absent from builds without subinterpreters.
    if isinstance(executor, getattr(concurrent.futures, "InterpreterPoolExecutor", ())):
        raise InputError(
            "executor is an InterpreterPoolExecutor, and NumPy cannot be imported in a "
            f"subinterpreter; give {_SUPPORTED_EXECUTORS}"
        )
    return executor


@contextmanager
def submit_tasks[T](
    executor: Executor, function: Callable[..., T], argument_tuples: Iterable[tuple[object, ...]]
) -> Iterator[list[Future[T]]]:
    """Yield a future of `function(*arguments)` for each tuple, and cancel pending ones on exit.

    An exception from `submit` is stored in that task's future, so that a broken pool keeps its
    finished results. KeyboardInterrupt also stops the running tasks, since the executor's shutdown
    would wait for them: a process pool is terminated, and a thread pool's tasks are interrupted.
    """
    thread_tasks = _ThreadTasks()
    if isinstance(executor, ProcessPoolExecutor):
        function = partial(_run_in_process, function)
    elif isinstance(executor, ThreadPoolExecutor):
        function = partial(thread_tasks.run_task, function)
    futures: list[Future[T]] = []
    try:
        for arguments in argument_tuples:
            futures.append(_submit_task(executor, function, arguments))
        yield futures
    except KeyboardInterrupt:
        if isinstance(executor, ProcessPoolExecutor):
            _terminate_pool(executor)
        thread_tasks.interrupt_tasks()
        raise
    finally:
        for future in futures:
            future.cancel()


def _submit_task[T](
    executor: Executor, function: Callable[..., T], arguments: tuple[object, ...]
) -> Future[T]:
    try:
        return executor.submit(function, *arguments)
    except Exception as error:
        failed_future: Future[T] = Future()
        failed_future.set_exception(error)
        return failed_future


def _terminate_pool(pool: ProcessPoolExecutor) -> None:
    result_queue = pool._result_queue
    pool.terminate_workers()
    # A worker may die halfway through sending a result. The pool then waits forever for the rest,
    # and blocks the interpreter's exit, unless the pipe's last writer is closed.
    if result_queue is not None:
        result_queue._writer.close()  # type: ignore[attr-defined]


class _WorkerInterrupt(KeyboardInterrupt, SystemExit):
    """A KeyboardInterrupt for which multiprocessing prints no traceback in an idle worker."""


def _raise_worker_interrupt(*_: object) -> NoReturn:
    raise _WorkerInterrupt


def _run_in_process[T](function: Callable[..., T], *arguments: object) -> T:
    # A terminal sends SIGINT to the workers too.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _raise_worker_interrupt)
    return function(*arguments)


class _ThreadTasks:
    """The running tasks of a thread pool. Python delivers SIGINT to the main thread only."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._thread_ids: set[int] = set()
        self._interrupted = False

    def run_task[T](self, function: Callable[..., T], *arguments: object) -> T:
        try:
            with self._lock:
                if self._interrupted:
                    raise KeyboardInterrupt
                self._thread_ids.add(threading.get_ident())
            return function(*arguments)
        finally:
            with self._lock:
                self._thread_ids.discard(threading.get_ident())

    def interrupt_tasks(self) -> None:
        with self._lock:
            self._interrupted = True
            for thread_id in self._thread_ids:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(thread_id), ctypes.py_object(KeyboardInterrupt)
                )
