"""A program's outputs at many points in float64, by the compiled kernel."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import cast

import numpy as np
from flint import arb

from symarc.numeric.arithmetics.balls import Balls
from symarc.numeric.arithmetics.protocol import Array
from symarc.numeric.columns import Column
from symarc.numeric.compiled import value_kernel as codes
from symarc.numeric.compiled.memory import Image, Memory
from symarc.numeric.compiled.value_arithmetics import DoubleDoubleSchedule, FloatSchedule
from symarc.numeric.compiled.value_kernel import Schedule, Step
from symarc.numeric.compiled.value_steps import StepBuilder
from symarc.numeric.digits import FLOAT_TOLERANCE
from symarc.numeric.program import Program
from symarc.precision import precision

type Columns = Mapping[str, Column]

_BALL_BITS = 256
_POINTS_PER_BALL = 2_000  # at one point, balls cost as much as double-double at so many


class CompiledProgram:
    """It evaluates in float64, and then repeats what is inaccurate in double-double.

    After each, it tries balls at the few points that are left, with the sums that it has.
    """

    def __init__(self, program: Program) -> None:
        self._program = program
        self._floats, self._doubles = _FloatRunner(program), _DoubleDoubleRunner(program)

    def evaluate(
        self, columns: Columns, n: int, estimates: list[Array] | None = None
    ) -> list[Array] | None:
        """Return the outputs, or None if the error bound of one of their values is too large.

        A program with matrices needs `estimates`, which are its outputs or NaN, from BLAS.
        """
        is_pointwise = [self._program.instructions[i].pointwise for i in self._program.outputs]
        if estimates:
            outputs = [np.array(estimate, ndmin=1) for estimate in estimates]
            is_accurate = self._doubles.fill_outputs(columns, n, outputs, 0)
        else:
            outputs = [np.empty(n if flag else 1) for flag in is_pointwise]
            is_accurate = self._floats.fill_outputs(columns, n, outputs, 4 + n // _POINTS_PER_BALL)
            is_accurate = is_accurate or self._doubles.fill_outputs(columns, n, outputs, n // 2)
        if not is_accurate:
            return None
        return [x if flag else x[0] for x, flag in zip(outputs, is_pointwise, strict=True)]

    def compute_residuals(self, columns: Columns, target: Column) -> np.ndarray:
        """Return the one pointwise output minus target.floats, or NaN where it is inaccurate."""
        return self._doubles.compute_residuals(columns, target)


class _Runner(ABC):
    """Runs a program in one of the kernel's arithmetics."""

    schedule_class: type[Schedule]

    def __init__(self, program: Program) -> None:
        self._program, self._builder = program, StepBuilder(program)
        self._image = Image(self.schedule_class(**self._builder.build_schedule_fields()))
        self._idle_frames: list[_Frame] = []

    def fill_outputs(
        self, columns: Columns, n: int, outputs: list[np.ndarray], max_ball_count: int
    ) -> bool:
        """Run the kernel, and balls for a few entries. Return whether all are accurate."""
        frame = self._load(columns, n, outputs)
        count = frame.run()
        is_accurate = not count or (
            count <= max_ball_count and self._evaluate_missing_entries(frame, columns, outputs)
        )
        frame.arrays.clear()
        self._idle_frames.append(frame)
        return is_accurate

    @abstractmethod
    def _load_column(self, frame: _Frame, step: Step, column: Column) -> None: ...

    def _load(self, columns: Columns, n: int, outputs: list[np.ndarray]) -> _Frame:
        try:
            frame = self._idle_frames.pop()
        except IndexError:  # at the first call, or while another thread has the frame
            frame = _Frame(self._image, self._builder.steps)
        frame.memory.fields["point_count"] = n
        for name, step in self._builder.sources:
            frame.attach(step, "array", columns[name].floats)
            self._load_column(frame, step, columns[name])
        for step, output in zip(self._builder.outputs, outputs, strict=True):
            frame.attach(step, "array", output)
        return frame

    def _evaluate_missing_entries(
        self, frame: _Frame, columns: Columns, outputs: list[np.ndarray]
    ) -> bool:
        """Evaluate in balls the entries that are NaN, which among many points are nearly 0."""
        missing = [np.flatnonzero(np.isnan(output)) for output in outputs]
        points = np.unique(np.concatenate(missing))
        known = [*map(frame.read_scalar, self._builder.global_steps)]
        if not np.isfinite(known).all():
            return False
        with precision(_BALL_BITS), np.errstate(all="ignore"):
            sums = (arb(high, 1.001 * error) + low for high, low, error in known)
            inputs = {name: columns[name].get_balls_at(points) for name in self._program.inputs}
            results = self._program.run(_BallsWithKnownSums(len(points), sums), inputs)
            for output, indices, result in zip(outputs, missing, results, strict=True):
                balls = np.array(result, dtype=object, ndmin=1)[points.searchsorted(indices)]
                output[indices] = [*map(_round_ball, balls)]
        return not any(
            np.isnan(x[indices]).any() for x, indices in zip(outputs, missing, strict=True)
        )


class _FloatRunner(_Runner):
    schedule_class = FloatSchedule

    def _load_column(self, frame: _Frame, step: Step, column: Column) -> None:
        fields, errors = frame.fields[step.index], column.errors
        fields["has_array_errors"] = errors is not None
        if errors is None:
            fields["rounding"], fields["underflow"] = column.rounding, column.underflow
        else:
            frame.attach(step, "array_errors", errors)


class _DoubleDoubleRunner(_Runner):
    schedule_class = DoubleDoubleSchedule

    def compute_residuals(self, columns: Columns, target: Column) -> np.ndarray:
        residuals, (output,) = np.full(len(target), np.nan), self._builder.outputs
        frame = self._load(columns, len(target), [residuals])
        frame.attach(output, "residuals", target.floats)
        frame.fields[output.index]["rounding"] = target.residual_rounding
        frame.memory.fields["writes_residuals"] = True
        frame.run()
        return residuals

    def _load_column(self, frame: _Frame, step: Step, column: Column) -> None:
        frame.attach(step, "residuals", column.residuals)
        fields = frame.fields[step.index]
        fields["rounding"], fields["underflow"] = column.residual_rounding, column.underflow
        if step.operation == codes.APPLY:
            for field in "operand", "product", "is_multiplied":
                frame.attach(step, field, np.zeros(3 * len(column)))


class _Frame:
    """The memory of a schedule, for one call at a time. `arrays` keeps its arguments alive."""

    def __init__(self, image: Image[Schedule], steps: list[Step]) -> None:
        self.memory = Memory(image)
        self.fields = {x.index: self.memory.get_fields(x) for x in steps if id(x) in image.offsets}
        self.arrays: list[np.ndarray] = []

    def attach(self, step: Step, field: str, values: np.ndarray) -> None:
        self.arrays.append(values := np.ascontiguousarray(values, np.float64))
        self.fields[step.index][field] = values.ctypes.data

    def run(self) -> int:
        """Return the number of entries that are left as NaN."""
        self.memory.fields["inaccurate_count"] = 0
        codes.run_schedule(cast(Schedule, self.memory))
        return int(self.memory.fields["inaccurate_count"])

    def read_scalar(self, step: Step) -> list[float]:
        return [self.memory.get_floats(row)[0] for row in (step.values, step.lows, step.errors)]


class _BallsWithKnownSums(Balls):
    """Runs a program at some of the points. `results` are those of its `global_steps`."""

    def __init__(self, n: int, results: Iterable[arb]) -> None:
        super().__init__(n)
        self._results = iter(results)

    def total(self, x: Array) -> Array:
        return next(self._results)

    def reduce_max(self, x: Array, support: Array | None = None) -> Array:
        return next(self._results)

    def maximum(self, a: Array, b: Array) -> Array:
        return super().maximum(a, b) if np.ndim(a) or np.ndim(b) else next(self._results)


def _round_ball(ball: arb) -> float:
    """Return NaN unless `ball` underflows, or gives a float of the promised accuracy."""
    if ball.abs_upper() < sys.float_info.min:
        return 0.0
    is_in_range = sys.float_info.min <= abs(value := float(ball)) <= sys.float_info.max
    return value if is_in_range and ball.rad() < 0.99 * FLOAT_TOLERANCE * abs(ball) else np.nan
