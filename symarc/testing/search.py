"""Seeded searches for a counterexample, in this process or spread over an executor."""

import math
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import SupportsFloat, cast

import hypothesis
import numpy as np
from hypothesis import HealthCheck, Phase
from hypothesis.errors import Flaky, Unsatisfiable, UnsatisfiedAssumption
from hypothesis.strategies import DrawFn, SearchStrategy, composite
lazy import pytest

from symarc.errors import InputError, format_truncated
from symarc.executors import submit_tasks, validate_executor
from symarc.settings import use_numpy_defaults, use_numpy_defaults_in_methods
from symarc.testing.compare import SingularFaceSkip, Skip, SuspectedViolation
from symarc.testing.outcome import Outcome, Pass, Tally
from symarc.testing.state_space import InfeasibleDrawError
from symarc.testing.storage import temporary_home
from symarc.validation import validate_callable, validate_integer

MAX_EXAMPLE_COUNT = 10_000_000
_BATCH_SIZE = 250
_MAX_SHRINK_ATTEMPTS = 100  # as many as the default examples, so that failing costs like passing
_MAX_SKIPS_PER_EXAMPLE = 10

type Test[T] = Callable[[T], object]


class _StopSearch(BaseException):
    """Ends a search. Hypothesis would take an Exception for one more failure."""


@use_numpy_defaults
def search[T](
    strategy: SearchStrategy[T], test: Test[T], seed: int = 0, examples: int = 100
) -> Outcome:
    """Run `test` on `examples` draws of `strategy`, fixed by `seed`, and shrink a failure.

    `test` fails by `assert` or `pytest.fail`, and skips an example by Skip, `assume` or
    `pytest.skip`. It may return a ratio value/bound, or a dictionary of them; the search then
    maximises it, and reports the largest as `slack`. A ratio of NaN is "undecided".

    >>> from hypothesis import strategies as st
    >>> def is_small(k):
    ...     assert k < 10
    >>> search(st.integers(0, 99), is_small).witness
    10
    """
    return Property("", lambda: strategy, test).run(seed, examples)


@use_numpy_defaults_in_methods
@dataclass(frozen=True)
class Property[T]:
    """A `statement`, with a `test` of it for each example of the strategy that `draw()` makes.

    If none of those fails, the examples of `edge_cases(limit)` are tested too, and then those of
    `seed_examples()`. Last, the drawn examples go to `refine`, largest ratio first, and it
    returns nearby examples with larger ones. A failure is shrunk with `shrink_test` if there is
    one, which is a cheaper version of `test`; `test` must then confirm the shrunk example.

    >>> from symarc.testing import weights
    >>> Property("w ≥ 1", lambda: weights(2), lambda w: 1 / min(w)).run(examples=10).slack
    {'ratio': 1.0}
    """

    statement: str
    draw: Callable[[], SearchStrategy[T]] = field(repr=False)
    test: Test[T] = field(repr=False)
    seed_examples: Callable[[], Iterable[T]] = field(default=tuple, repr=False)
    edge_cases: Callable[[int], Iterable[T]] | None = field(default=None, repr=False)
    shrink_test: Test[T] | None = field(default=None, repr=False)
    refine: Callable[[list[T]], Iterable[T]] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        validate_callable(self.test, "the test", "one example", 1)
        validate_callable(self.draw, "draw", "nothing that returns a strategy", 0)
        validate_callable(self.seed_examples, "seed_examples", "nothing that returns examples", 0)
        if self.edge_cases is not None:
            validate_callable(self.edge_cases, "edge_cases", "a count that returns examples", 1)
        # Drawing refuses bad options now, and not in a worker.
        if not isinstance(strategy := self.draw(), SearchStrategy):
            raise InputError(
                f"{format_truncated(strategy)} is not a strategy; give one such as states(H)"
            )

    def run(self, seed: int = 0, examples: int = 100, executor: Executor | None = None) -> Outcome:
        """Test `examples` examples drawn from `seed`. The outcome does not depend on `executor`.

        Like `check`, it also works inside a `@given` test.

        >>> from symarc.testing import weights
        >>> Property("w ≥ 1", lambda: weights(2), lambda w: None).run(examples=5).checked
        5
        """
        seed, examples = validate_budget(seed, examples)
        starts = range(0, examples, _BATCH_SIZE)
        seeds = [seed + (start << 64) for start in starts]
        sizes = [min(_BATCH_SIZE, examples - start) for start in starts]
        validate_executor(executor)
        if executor is None:
            return self._make_outcome(
                map(self._run_batch, seeds, sizes, strict=True), seed, examples
            )
        with submit_tasks(executor, self._run_batch, zip(seeds, sizes, strict=True)) as futures:
            return self._make_outcome((future.result() for future in futures), seed, examples)

    def check(self, seed: int = 0, examples: int = 100, executor: Executor | None = None) -> None:
        """Call `run`, and raise AssertionError unless the outcome is "supported".

        >>> from symarc.testing import weights
        >>> Property("w ≥ 1", lambda: weights(2), lambda w: None).check(examples=5)
        """
        __tracebackhide__ = True
        self.run(seed, examples, executor).require()

    def _make_outcome(self, tallies: Iterable[Tally], seed: int, examples: int) -> Outcome:
        total = Tally()
        for tally in tallies:
            total.merge(tally)
            if total.failure:
                break
        if self.edge_cases and not total.failure:
            total.edge_case_count = self._test_fixed_examples(self.edge_cases(examples), total)
        if not total.failure:
            self._test_fixed_examples(self.seed_examples(), total)
        if self.refine and not total.failure:
            best_examples = [cast(T, example) for _, example in total.candidates]
            self._test_fixed_examples(self.refine(best_examples), total)
        return total.make_outcome(self.statement, seed, examples)

    def _test_fixed_examples(self, examples: Iterable[T], tally: Tally) -> int:
        """Return how many of `examples` pass before one fails."""
        passed = 0
        for example in examples:
            with suppress(Skip):
                if (result := self._run_test(example, tally)) is None:
                    break
                tally.record_ratios(result.ratios)
                passed += 1
        return passed

    def _run_batch(self, seed: int, examples: int) -> Tally:
        tally = Tally()
        shrink_attempts = iter(range(_MAX_SHRINK_ATTEMPTS))

        max_skip_count = _MAX_SKIPS_PER_EXAMPLE * max(examples, 10)
        strategy = self.draw()
        shrinker = replace(self, test=self.shrink_test) if self.shrink_test else self

        @composite
        def draw_counted(draw: DrawFn) -> T:
            tally.discarded += 1  # stays counted if the draw is rejected, which raises
            try:
                example = draw(strategy)
            except InfeasibleDrawError as error:
                tally.discarded -= 1
                tally.skipped[str(error.reason)] += not tally.failure
                if tally.skipped.total() >= max_skip_count:
                    raise _StopSearch from None
                raise
            tally.discarded -= 1
            return example

        @hypothesis.seed(seed)
        @hypothesis.settings(  # all that matter, so that the user's profile changes nothing
            backend="hypothesis",
            max_examples=examples,
            database=None,
            deadline=None,
            derandomize=False,
            phases=[Phase.generate, Phase.target, Phase.shrink],
            print_blob=False,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
            verbosity=hypothesis.Verbosity.quiet,
        )
        @_create_given(draw_counted())
        def run_example(example: T) -> None:
            if tally.failure and next(shrink_attempts, None) is None:
                raise _StopSearch
            if not tally.failure and tally.skipped.total() + tally.discarded >= max_skip_count:
                raise _StopSearch
            (shrinker if tally.failure else self)._test_drawn_example(example, tally)

        try:
            with temporary_home, suppress(_StopSearch, _TestFailure, Unsatisfiable):
                run_example()
        except Flaky:  # code that fails only sometimes has still failed
            if not tally.failure:
                raise
        if tally.failure and self.shrink_test:
            shrunk, tally.failure = tally.failure[0], tally.first_failure
            with suppress(Skip):
                self._run_test(cast(T, shrunk), tally)
        return tally

    def _test_drawn_example(self, example: T, tally: Tally) -> None:
        try:
            result = self._run_test(example, tally)
        except Skip as reason:
            if not tally.failure:
                tally.skipped[str(reason)] += 1
            hypothesis.reject()
        if result is None:
            raise _TestFailure
        if not tally.failure:
            tally.record_pass(example, result)
            if self.refine and result.ratios:
                tally.record_candidates((max(result.ratios.values()), example))
            for name, ratio in result.ratios.items():
                hypothesis.target(max(-1e300, min(1e300, ratio)), label=name)

    def _run_test(self, example: T, tally: Tally) -> Pass | None:
        """Return the result of the test; or None, with its failure put in `tally`."""
        try:
            returned = self.test(example)
            return returned if isinstance(returned, Pass) else Pass(ratios=_read_ratios(returned))
        except SingularFaceSkip as skip:
            tally.singular_faces.add(skip.conditions)
            raise
        except UnsatisfiedAssumption:
            raise Skip("the test's assume() was false") from None
        except pytest.skip.Exception as reason:
            raise Skip(str(reason) or "the test called pytest.skip") from None
        except (AssertionError, pytest.fail.Exception) as error:
            message = str(error) or "an assertion fails"
            tally.failure = example, message, not isinstance(error, SuspectedViolation)
            tally.first_failure = tally.first_failure or tally.failure
            return None


def _read_ratios(returned: object) -> dict[str, float]:
    """Validate what a test returned, and convert it to named ratios."""
    named: Mapping[str, SupportsFloat | None]
    named = returned if isinstance(returned, Mapping) else {"ratio": cast(SupportsFloat, returned)}
    for name, ratio in named.items():
        if isinstance(ratio, bool | np.bool_) or not isinstance(ratio, SupportsFloat | None):
            raise InputError(
                f"the test returned {format_truncated(ratio)}; to fail it must raise, as `assert` "
                f"does, and it may return only ratios value/bound"
            )
        if ratio is not None and math.isnan(ratio):
            raise SuspectedViolation(
                f"the test returned NaN for {name!r}; return a number, or raise Skip"
            )
    return {name: float(ratio) for name, ratio in named.items() if ratio is not None}


def _create_given[T](strategy: SearchStrategy[T]) -> Callable[..., Callable[[], None]]:
    """Return `hypothesis.given(strategy)`, also inside a caller's own `@given` test.

    Hypothesis rejects nesting when the decorator is created, and tracks running tests per thread.
    """
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(hypothesis.given, strategy).result()


class _TestFailure(Exception):
    """One exception from one line, so that Hypothesis shrinks every failure as the same one."""


def validate_budget(seed: object, examples: object) -> tuple[int, int]:
    seed = validate_integer(seed, "seed", 0, 2**64 - 1)
    return seed, validate_integer(examples, "examples", 1, MAX_EXAMPLE_COUNT)
