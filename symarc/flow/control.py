"""What monitors a flow as it runs: the step limit, the progress bar and the checkpoint."""

import sys
import time
from typing import NamedTuple, Protocol

from gmpy2 import mpq
lazy from rich.console import Console
lazy from rich.progress import Progress

from symarc.errors import ArgumentHint, Message, Text

_QUIET_SECONDS = 1.5
_STOP_TOLERANCE = 1e-8


class Stop(Exception):
    """The flow cannot go past time `t`."""

    def __init__(self, t: mpq | int, cause: Text) -> None:
        super().__init__(t, str(Message(cause)))
        self.t, self.cause = t, cause

    def agrees_with(self, other: Stop | None) -> bool:
        """Return whether a pass of another accuracy has found the same stop."""
        return other is not None and abs(self.t - other.t) <= _STOP_TOLERANCE * abs(self.t)


class AccuracyStop(Stop):
    """The flow may exist past `t`, but the promised accuracy cannot be reached there."""


class InitialEventStop(Stop):
    """A strict relation is an equality at t = 0, and holds immediately after."""

    def __init__(self) -> None:
        super().__init__(0, "the event occurs at t = 0")


class StepLimitStop(Stop):
    def __init__(self, t: mpq, max_steps: int) -> None:
        reached, option = ArgumentHint("max_steps", max_steps), ArgumentHint("max_steps")
        super().__init__(t, t"{reached} was reached; increase {option} or reduce t")


class Knot(NamedTuple):
    """The state between two Taylor steps, from which a run continues to the same digits."""

    position: mpq  # the value of the independent variable
    state: bytes


class CheckpointStore(Protocol):
    """Keeps the knots of each pass of one run. `key` names the pass."""

    def load_knots(self, key: str) -> list[Knot]: ...

    def record_knot(self, key: str, knot: Knot) -> None: ...


class Control:
    """With `progress` None, a bar appears once a run in a terminal has taken a moment."""

    def __init__(self, max_steps: int, progress: bool | None = None) -> None:
        self.max_steps = max_steps
        self.checkpoint: CheckpointStore | None = None
        self._shows_bar = progress
        self._quiet_until = time.monotonic() + (0 if progress else _QUIET_SECONDS)
        self._bar: Progress | None = None

    def report_progress(self, label: str, t: float, end: float) -> None:
        if self._bar is None:
            self._bar = Progress(console=Console(stderr=True), transient=True)
            self._bar.add_task(label, total=1)
            self._bar.start()
        description = f"{label}, t = {t:.4g}"
        completed = min(t / end, 1) if end else 1
        self._bar.update(self._bar.task_ids[0], completed=completed, description=description)

    @property
    def shows_progress(self) -> bool:
        if time.monotonic() < self._quiet_until:
            return False
        if self._shows_bar is None:
            self._shows_bar = bool(sys.stderr and sys.stderr.isatty())
        return self._shows_bar

    def close(self) -> None:
        """Clear the bar. Later work, such as dense output, is silent and keeps no checkpoint."""
        if self._bar is not None:
            self._bar.stop()
        self._bar, self._shows_bar, self.checkpoint = None, False, None
