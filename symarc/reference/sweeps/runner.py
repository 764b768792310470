"""Many flows, in this process or on an executor."""

import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor, Future
from queue import SimpleQueue
from typing import TypedDict, Unpack

from symarc import limits
from symarc.errors import InputError, format_truncated
from symarc.executors import submit_tasks, validate_executor
from symarc.flow.trajectory import Trajectory
from symarc.hamiltonian import Declaration, Hamiltonian, Times, validate_hamiltonian
from symarc.io.files import PathLike
from symarc.reference.sweeps.attempt import Attempt, Values
from symarc.reference.sweeps.files import Checkpoint, encode_call
from symarc.reference.sweeps.result import Sweep
from symarc.settings import use_numpy_defaults
from symarc.states.state import State
from symarc.symbolic.exact import is_array

type Parameters = Mapping[str, Iterable[Declaration]] | Iterable[Values] | None
type Outcome = tuple[Trajectory | None, BaseException | None]


class SweepOptions(TypedDict, total=False):
    digits: int | None
    certify: bool
    until: str | None
    wrt: str | None
    max_steps: int
    progress: bool | None


@use_numpy_defaults
def sweep(
    H: Hamiltonian,
    states: State | Iterable[State],
    t: Times,
    parameters: Parameters = None,
    executor: Executor | None = None,
    *,
    checkpoint: PathLike | None = None,
    **options: Unpack[SweepOptions],
) -> Sweep:
    """Run `H.subs(**values).flow(state, t, **options)` for each state and each `values`.

    A run that fails stores its error and does not stop the others.

    Args:
        states: One initial state, or several. They form the outer loop.
        parameters: A list of values for each name, whose combinations are all run; or a list of
            the combinations.
        executor: A thread pool, a process pool or a Dask executor. By default runs are sequential.
        checkpoint: A file that records each run as it finishes, and from which the same call
            resumes. At the end it is the saved sweep.

    >>> H = Hamiltonian("-c*Expect(f)", P="positive", c="positive")
    >>> [attempt.ok for attempt in sweep(H, State([1], [1]), 1, {"c": [1, 2, -1]})]
    [True, True, False]
    """
    validate_hamiltonian(H)
    if not isinstance(states, State | Iterable):
        raise InputError(f"states is {format_truncated(states)}; give a State or a list of them")
    allowed = [*inspect.signature(H.flow).parameters][2:]
    for name in options.keys() - set(allowed):
        raise InputError(f"a sweep takes no option {name}; use digits, certify or max_steps")
    validate_executor(executor)
    jobs = _list_jobs([states] if isinstance(states, State) else states, parameters)
    call = encode_call(H, t, options)
    store = None if checkpoint is None else Checkpoint(checkpoint, call, jobs)
    outcomes = {i: (x.run, x.error) for i, x in store.attempts.items()} if store else {}

    def record(index: int, outcome: Outcome) -> None:
        if store:
            store.append(index, Attempt(*jobs[index], *outcome))
        outcomes[index] = outcome

    pending = {i: (H, *job, t) for i, job in enumerate(jobs) if i not in outcomes}
    if executor is None:
        for index, arguments in pending.items():
            record(index, _run_job(*arguments, options))
    else:
        _run_on_executor(executor, pending, {"progress": False, **options}, record)
    if store:
        store.finish()
    return Sweep((Attempt(*job, *outcomes[i]) for i, job in enumerate(jobs)), call)


def _run_on_executor(
    executor: Executor,
    pending: Mapping[int, tuple[Hamiltonian, State, Values, Times]],
    options: SweepOptions,
    record: Callable[[int, Outcome], None],
) -> None:
    indices: dict[Future[Outcome], int] = {}
    try:
        with submit_tasks(executor, _run_job, ((*x, options) for x in pending.values())) as futures:
            indices = dict(zip(futures, pending, strict=True))
            # Unlike as_completed, a callback also reports a future that its pool has cancelled.
            finished: SimpleQueue[Future[Outcome]] = SimpleQueue()
            for future in futures:
                future.add_done_callback(finished.put)
            while indices:
                future = finished.get()
                record(indices[future], _get_outcome(future))
                del indices[future]
    except KeyboardInterrupt:
        for future, index in indices.items():
            if future.done() and not future.cancelled() and future.exception() is None:
                record(index, future.result())
        raise


def _list_jobs(states: Iterable[State], parameters: Parameters) -> list[tuple[State, Values]]:
    if isinstance(parameters, Mapping) and all(map(is_array, parameters.values())):
        rows = _compute_product(states, parameters.values())
        return [(state, dict(zip(parameters, row, strict=True))) for state, row in rows]
    combinations = [{}] if parameters is None else parameters
    if isinstance(combinations, Iterable):
        pairs = [*_compute_product(states, [combinations])]
        jobs = [(state, values) for state, (values,) in pairs if isinstance(values, Mapping)]
        if len(jobs) == len(pairs):
            return jobs
    raise InputError(
        f"parameters is {format_truncated(parameters)}; give a list for each name, as in "
        '{"beta": [1, 2]}, or a list of such settings as {"beta": 1}'
    )


def _compute_product[T](
    states: Iterable[State], factors: Iterable[Iterable[T]]
) -> Iterator[tuple[State, tuple[T, ...]]]:
    """Return each state with each row of the Cartesian product of `factors`."""
    run_count = 1

    def read_factor[V](factor: Iterable[V]) -> list[V]:
        """Read no item past the limit, since `factor` may be infinite."""
        nonlocal run_count
        items = list(itertools.islice(factor, limits.SWEEP_RUNS // max(run_count, 1) + 1))
        run_count *= len(items)
        if run_count > limits.SWEEP_RUNS:
            raise InputError(
                f"states × parameter combinations is past the limit of {limits.SWEEP_RUNS:,} "
                "runs; use fewer values, or split the sweep"
            )
        return items

    state_list, lists = read_factor(states), [read_factor(factor) for factor in factors]
    return ((state, row) for state in state_list for row in itertools.product(*lists))


def _run_job(
    H: Hamiltonian, state: State, values: Values, t: Times, options: SweepOptions
) -> Outcome:
    try:
        return (H.subs(**values) if values else H).flow(state, t, **options), None
    except Exception as error:
        return None, error


def _get_outcome(future: Future[Outcome]) -> Outcome:
    try:
        return future.result()
    except Exception as error:
        return None, error
