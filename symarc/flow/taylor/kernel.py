"""The Python side of a workspace: what a path needs from any number type."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Final, NamedTuple, cast

import numpy as np
from flint import arb
from gmpy2 import mpq

from symarc.flow.problem import Coordinates, FloatArray, Problem
from symarc.flow.taylor import stepper
from symarc.flow.taylor.tape import Tape
from symarc.flow.taylor.workspace import POLL_SIGNALS, Node, Variable, Workspace
from symarc.numeric.compiled.memory import Image, Magnitudes, Memory, Struct, bind_entry_point

_LOG2_BOUNDARY_TOLERANCE = -36.0


class Margins(NamedTuple):
    """A constraint's polynomials at some points, each divided by its size."""

    points: list[int]
    coefficients: FloatArray  # by order and point
    errors: FloatArray


class Kernel[W: Struct = Struct](ABC):
    """A problem loaded into memory for `stepper.run_task`.

    `step_cost` is a rough count of nanoseconds for a step. `description` determines the steps.
    """

    description: str
    step_cost: float
    ball_bits: int  # balls of this precision hold its numbers exactly
    may_slide = False  # whether it starts on a kink, so that each step must be examined

    def __init__(
        self,
        problem: Problem,
        tape: Tape,
        image: Image[W],
        evaluate: Callable[[Memory[W], Node], None] | None = None,
    ) -> None:
        self.problem, self.tape = problem, tape
        memory = Memory(image)
        self.memory: Final = memory
        self._workspace = workspace = cast(Workspace, image.root)
        self.fields, self.control = memory.fields, memory.get_scalars(workspace.control)
        self._run_task = bind_entry_point(stepper.run_task, cast(type, type(workspace)))

        def call_back(index: int) -> None:  # entering it raises a pending KeyboardInterrupt
            if evaluate and index != POLL_SIGNALS:
                evaluate(memory, tape.nodes[index])

        self._callback = call_back
        self.fields["callback"] = id(call_back)

    @cached_property
    def variables(self) -> dict[str, Variable]:
        return dict(zip(self.tape.system.variables, self.tape.variables, strict=True))

    def set_tolerance(self, log2_tolerance: float) -> None:
        """Kinks and events are located on their polynomials, which then need the same accuracy."""
        self.fields["log2_tolerance"] = log2_tolerance
        self.fields["log2_constraint_tolerance"] = (
            log2_tolerance if self.tape.system.has_switches else _LOG2_BOUNDARY_TOLERANCE
        )

    def run_task(self, task: int) -> int:
        self.fields["task"] = task
        return self._run_task(self.memory)

    def read_slopes(self) -> Coordinates[np.ndarray]:
        """Return each variable's derivative by s, where the latest step was evaluated."""
        self.run_task(stepper.DIFFERENTIATE)
        return {name: self.read_values(v.slope) for name, v in self.variables.items()}

    def list_zeros(self, row: Magnitudes) -> list[int]:
        get_floats = self.memory.get_floats
        return np.flatnonzero(get_floats(row) == get_floats(self.tape.zero.size)[0]).tolist()

    def get_step_sizes(self) -> list[float]:
        """Return the steps of the latest task."""
        return self.memory.get_floats(
            self._workspace.step_sizes, self.fields["step_count"]
        ).tolist()

    def save_state(self) -> bytes:
        return self.memory.get_persistent_words().tobytes()

    def restore_state(self, state: bytes) -> None:
        memoryview(self.memory.get_persistent_words()).cast("B")[:] = state

    def is_overflowing(self) -> bool:
        """Return whether the state is at the end of the number type's range."""
        return False

    def refine_nodes(self) -> None:
        """Add interpolation nodes after a step that they do not resolve."""
        raise NotImplementedError

    @abstractmethod
    def set_clock(self, origin: int) -> None:
        """Set the initial value of the variable CLOCK."""

    @abstractmethod
    def evaluate_step(self, fraction: mpq) -> None:
        """Evaluate the latest step at s = `fraction`, into each variable's `end`."""

    @abstractmethod
    def to_number(self, value: arb) -> float | arb:
        """Return the midpoint of `value`, as an entry of the arrays of `read_values`."""

    @abstractmethod
    def read_values(self, node: Node) -> np.ndarray:
        """Return a copy of coefficient 0 of `node` at each point."""

    @abstractmethod
    def write_values(self, node: Node, values: np.ndarray) -> None: ...

    @abstractmethod
    def read_series(self, node: Node, point: int) -> list[arb]:
        """Return the coefficients of `node` at `point`, exactly."""

    @abstractmethod
    def read_bound(self, row: Magnitudes, point: int) -> arb: ...

    @abstractmethod
    def read_margins(self, constraint: Node) -> Margins:
        """Return `constraint` over the latest step, where it may be negative."""
