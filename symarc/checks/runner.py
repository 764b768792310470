"""Running many claims, in this process or on an executor."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future

from symarc.checks.claims import Claim
from symarc.checks.evidence import DEFAULT_EXAMPLE_COUNT
from symarc.checks.results import Result
from symarc.errors import InputError, format_truncated
from symarc.executors import submit_tasks, validate_executor
from symarc.testing.search import validate_budget


def run_claims(
    claims: Iterable[Claim],
    seed: int = 0,
    examples: int = DEFAULT_EXAMPLE_COUNT,
    executor: Executor | None = None,
    done: Callable[[Result], object] | None = None,
) -> list[Result]:
    """Return the result of each of `claims`, in order. `done` is called with each as it arrives.

    `seed` and `examples` are those of `Claim.run`. `executor` is a process pool, a thread pool or
    a Dask client.

    >>> run_claims([Claim("empty", "", lambda evidence: None, "undecided")])[0].ok
    True
    """
    claims, budget = list(claims), validate_budget(seed, examples)
    validate_executor(executor)
    for claim in claims:
        if not isinstance(claim, Claim):
            raise InputError(
                f"{format_truncated(claim)} is not a Claim; give what claims_of(module) returns"
            )
    if executor is None:
        return _collect_results((claim.run(*budget) for claim in claims), done)
    with submit_tasks(executor, Claim.run, ((claim, *budget) for claim in claims)) as futures:
        return _collect_results(map(_get_result, futures, claims, strict=True), done)


def _collect_results(
    results: Iterable[Result], callback: Callable[[Result], object] | None
) -> list[Result]:
    collected = []
    for result in results:
        collected.append(result)
        if callback is not None:
            callback(result)
    return collected


def _get_result(future: Future[Result], claim: Claim) -> Result:
    try:
        return future.result()
    except Exception as error:  # `Claim.run` raises nothing, so the executor failed
        raise InputError(
            f"{claim.id} could not run in another process ({type(error).__name__}: {error}); "
            "define its check at the top level of a module, or run it in this process"
        ) from error
