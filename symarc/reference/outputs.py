"""Another solver's output, from arrays, a table or a saved run."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike

import sympy as sp

from symarc.aliases import MatrixLike, VectorLike
from symarc.errors import InputError, format_truncated
from symarc.flow.trajectory import Trajectory
from symarc.io.files import to_path
from symarc.reference.run_table import read_runs
from symarc.states.state import State
from symarc.symbolic.arrays import ExactArray
from symarc.symbolic.exact import is_array, to_exact_number

type OutputArrays = tuple[VectorLike, MatrixLike, MatrixLike]  # (t, f, P)
type OutputSource = str | PathLike[str] | Trajectory | OutputArrays | Mapping[str, object]


@dataclass(frozen=True)
class Output:
    """States at exact times. `run` is set if symarc made them."""

    name: str
    times: Sequence[sp.Expr]
    states: Sequence[State]
    step: sp.Expr | None = None
    run: Trajectory | None = None


def read_outputs(
    source: object, decimal: str | None = None, header: Sequence[str] | None = None
) -> list[Output]:
    """Return one output for each step size in `source`. `header` names a table's columns."""
    if isinstance(source, str | PathLike):
        if not is_saved_run(source):
            return [Output(str(source), *run) for run in read_runs(source, decimal, header)]
        return [_convert_trajectory(str(source), Trajectory.load(source))]
    if isinstance(source, Trajectory):
        return [_convert_trajectory(source.method, source)]
    if isinstance(source, Mapping) and {"t", "f", "P"} <= set(source):
        step = None if source.get("step") is None else to_exact_number(source["step"], "step")
        return [_convert_arrays(source["t"], source["f"], source["P"], step)]
    if isinstance(source, tuple) and len(source) == 3 and all(map(is_array, source)):
        return [_convert_arrays(source[0], source[1], source[2], None)]
    raise InputError(
        f"cannot grade {format_truncated(source)}; give a table's path, a Trajectory, a tuple (t, "
        f"f, P) with a row of f and of P for each time, or a list of these"
    )


def is_saved_run(path: str | PathLike[str]) -> bool:
    file = to_path(path)
    if file.suffix.lower() == ".json":
        return True
    with suppress(OSError):  # reading it as a table will name the cause
        if file.is_file():  # a pipe can be read only once
            with file.open("rb") as stream:
                return stream.read(1) == b"{"
    return False


def _convert_trajectory(name: str, run: Trajectory) -> Output:
    return Output(name, run.times, [run.state(k) for k in range(len(run))], run.step, run)


def _convert_arrays(t: VectorLike, f: MatrixLike, P: MatrixLike, step: sp.Expr | None) -> Output:
    times = ExactArray(t, "t")
    if not (is_array(f) and is_array(P) and times.shape == (len(f),) == (len(P),)):
        raise InputError(
            f"the output has {len(times)} times; give one row of f and one of P for each (SciPy's "
            "solutions have a column for each time, so transpose them)"
        )
    states = [State(*pair) for pair in zip(f, P, strict=True)]
    return Output("output", list(times.exact), states, step)
