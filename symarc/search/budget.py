"""Limits on the work and the processor time of one question."""

import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from symarc.limits import DECISION_SECONDS


class WorkLimitError(Exception):
    """An attempt has used its share of counted work."""


class DecisionTimeoutError(Exception):
    """The question has used its processor time."""


class Budget:
    """Attempts are limited by counted work, so that a busy machine gives the same verdicts.

    The timeout counts this thread's processor time, and ten times as much wall time.
    """

    def __init__(self, seconds: float = DECISION_SECONDS) -> None:
        self.seconds = seconds
        self.work = 0.0
        self._processor_deadline = time.thread_time() + seconds
        self._wall_deadline = time.monotonic() + 10 * seconds
        self._work_limit = math.inf

    def add_work(self, work: float = 1) -> None:
        self.work += work
        if time.thread_time() > self._processor_deadline or time.monotonic() > self._wall_deadline:
            raise DecisionTimeoutError
        if self.work > self._work_limit:
            raise WorkLimitError

    def limit_work(self, work: float) -> AbstractContextManager[None]:
        """Leave the block once it has spent `work`, or more if the timeout is above the default."""
        return self._limit(work * max(1, self.seconds / DECISION_SECONDS))

    def limit_share(self, share: float) -> AbstractContextManager[None]:
        """Leave the block once it has spent a `share` of the work that is left."""
        return self._limit(share * (self._work_limit - self.work))

    @contextmanager
    def _limit(self, work: float) -> Iterator[None]:
        outer_limit = self._work_limit
        self._work_limit = min(self.work + work, outer_limit)
        try:
            yield
        except WorkLimitError:
            if self.work > outer_limit:
                raise
        finally:
            self._work_limit = outer_limit
