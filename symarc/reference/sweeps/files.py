"""The file of a sweep, which docs/files.md describes: a header line, and a line for each run.

A checkpoint is the same file before its closing brackets, so that a run is added by appending.
"""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import starmap
from typing import Annotated, Literal, NotRequired, TypedDict, cast

import msgspec

from symarc import __version__, errors, limits
from symarc.errors import FlowError, InputError, format_truncated
from symarc.flow.trajectory import Trajectory
from symarc.hamiltonian import Hamiltonian, Times
from symarc.io.files import (
    PathLike,
    check_writable,
    get_run_format,
    make_write_error,
    open_atomic,
    read_text,
    to_path,
)
from symarc.io.runs.columns import decode_start, encode_start
from symarc.io.runs.reader import decode_run
from symarc.io.runs.schema import RunRecord, StartRecord, compute_checksum
from symarc.io.runs.writer import encode_run
from symarc.reference.sweeps.attempt import Attempt, Values, to_json_value
from symarc.states.state import State, validate_state

type Job = tuple[State, Values]
type Record = dict[str, object]

FORMAT, VERSION = "symarc-sweep", 1
_CLOSING = "\n]}\n"
_INPUT_ERRORS = frozendict(
    {k: x for k, x in vars(errors).items() if isinstance(x, type) and issubclass(x, InputError)}
)


class _StateRecord(TypedDict):
    n: Annotated[int, msgspec.Meta(ge=1, le=limits.POINTS)]
    start: StartRecord


class _JobRecord(TypedDict):
    state: Annotated[int, msgspec.Meta(ge=0)]
    values: dict[str, object]


class _PlanRecord(TypedDict):
    call: dict[str, object]
    states: list[_StateRecord]
    jobs: list[_JobRecord]


class _ErrorRecord(TypedDict):
    type: str
    cause: str
    remedy: NotRequired[str]
    t: NotRequired[float]
    trajectory: NotRequired[RunRecord | None]


class _AttemptRecord(TypedDict):
    index: Annotated[int, msgspec.Meta(ge=0)]
    run: RunRecord | None
    error: _ErrorRecord | None


class _SweepRecord(TypedDict):
    version: Literal[1]
    is_complete: bool
    plan: dict[str, object]
    attempts: list[dict[str, object]]


def encode_call(H: Hamiltonian, t: Times, options: Mapping[str, object]) -> Record:
    """Encode what the runs share."""
    defaults = {"digits": None, "certify": False, "max_steps": limits.STEPS}
    settings = defaults | {name: value for name, value in options.items() if name != "progress"}
    return {
        "hamiltonian": {"formula": H.formula.text, "names": H.formula.declarations.to_keywords()},
        "t": to_json_value(t),
        **{k: x if isinstance(x, bool | None) else to_json_value(x) for k, x in settings.items()},
    }


def write_sweep(path: PathLike, call: Record, attempts: Sequence[Attempt]) -> None:
    plan = _encode_plan(call, [(attempt.state, attempt.values) for attempt in attempts])
    _write_file(path, plan, starmap(_encode_attempt, enumerate(attempts)), is_complete=True)


def read_sweep(path: PathLike) -> tuple[list[Attempt], Record]:
    with _open_records(path) as (plan_record, records):
        plan = msgspec.convert(plan_record, _PlanRecord)
        states = [decode_start(each["start"], each["n"]) for each in plan["states"]]
        if any(job["state"] >= len(states) for job in plan["jobs"]):
            raise InputError("an index in plan.jobs is past the end of plan.states")
        unfinished = InterruptedError("the sweep was stopped before this run finished")
        attempts = []
        for index, job in enumerate(plan["jobs"]):
            outcome = _decode_outcome(records[index]) if index in records else (None, unfinished)
            attempts.append(Attempt(states[job["state"]], cast(Values, job["values"]), *outcome))
        return attempts, plan["call"]


class Checkpoint:
    """The file of a sweep in progress. `attempts` are those that an earlier call finished."""

    def __init__(self, path: PathLike, call: Record, jobs: Sequence[Job]) -> None:
        check_writable(path)
        self.path, self._plan = to_path(path), _encode_plan(call, jobs)
        if get_run_format(path) != "json" or (self.path.exists() and not self.path.is_file()):
            raise InputError(f"the checkpoint {path} is not a JSON file", "end its name with .json")
        self._records: dict[int, Record] = {}
        self.attempts: dict[int, Attempt] = {}
        if self.path.exists() and self.path.stat().st_size:
            self._resume(jobs)
        _write_file(path, self._plan, self._records.values(), is_complete=False)

    def append(self, index: int, attempt: Attempt) -> None:
        """Add a run, and return once it is on the disk."""
        record = _encode_attempt(index, attempt)
        try:
            with self.path.open("a", encoding="utf-8", newline="") as file:
                file.write(f"\n{',' * bool(self._records)}{json.dumps(record)}")
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise make_write_error(self.path, error) from None
        self._records[index] = record

    def finish(self) -> None:
        records = (record for _, record in sorted(self._records.items()))
        _write_file(self.path, self._plan, records, is_complete=True)

    def _resume(self, jobs: Sequence[Job]) -> None:
        with _open_records(self.path) as (plan, records):
            is_same_sweep = compute_checksum(plan) == compute_checksum(self._plan)
            for index, record in records.items() if is_same_sweep else ():
                run, error = _decode_outcome(record)
                # Any other failure, such as a killed worker, may not happen again.
                if error is None or isinstance(error, InputError | FlowError):
                    self._records[index] = record
                    self.attempts[index] = Attempt(*jobs[index], run, error)
        if not is_same_sweep:
            raise InputError(
                f"the checkpoint {self.path} belongs to a sweep with other arguments",
                "repeat that call, or name another file",
            )


def _encode_plan(call: Record, jobs: Sequence[Job]) -> Record:
    states = {id(state): validate_state(state) for state, _ in jobs}
    indices = {key: index for index, key in enumerate(states)}
    return {
        "call": call,
        "states": [{"n": state.n, "start": encode_start(state)} for state in states.values()],
        "jobs": [
            {
                "state": indices[id(state)],
                "values": {str(k): to_json_value(x) for k, x in values.items()},
            }
            for state, values in jobs
        ],
    }


def _encode_attempt(index: int, attempt: Attempt) -> Record:
    def encode(run: Trajectory | None) -> Record | None:
        return None if run is None else encode_run(run)

    details: Record | None = None
    if (error := attempt.error) is not None:
        details = {"type": type(error).__name__, "cause": str(error)}
    if details and isinstance(error, FlowError):
        details |= {
            "cause": error.cause,
            "t": float(error.t),
            "trajectory": encode(error.trajectory),
        }
    elif details and isinstance(error, InputError):
        details |= {"cause": error.cause, "remedy": error.remedy}
    record: Record = {"index": index, "run": encode(attempt.run), "error": details}
    return record | {"checksum": compute_checksum(record)}


def _decode_outcome(record: Record) -> tuple[Trajectory | None, BaseException | None]:
    def decode(run: RunRecord | None) -> Trajectory | None:
        return None if run is None else Trajectory._from_saved(decode_run(run))

    attempt = msgspec.convert(record, _AttemptRecord)
    if (error := attempt["error"]) is None:
        if attempt["run"] is None:
            raise InputError(f"attempt {attempt['index']} has neither a run nor an error")
        return decode(attempt["run"]), None
    if "t" in error:
        return None, FlowError(error["cause"], error["t"], decode(error.get("trajectory")))
    if "remedy" in error:
        return None, _INPUT_ERRORS.get(error["type"], InputError)(error["cause"], error["remedy"])
    prefix = "" if error["type"] == "RuntimeError" else f"{error['type']}: "
    return None, RuntimeError(prefix + error["cause"])


def _write_file(path: PathLike, plan: Record, records: Iterable[Record], is_complete: bool) -> None:
    header = {"format": FORMAT, "version": VERSION, "is_complete": is_complete, "plan": plan}
    with open_atomic(path) as file:
        text = json.dumps(header | {"checksum": compute_checksum(plan), "attempts": []})
        file.write(text.removesuffix("]}"))
        for count, record in enumerate(records):
            file.write(f"\n{',' * bool(count)}{json.dumps(record)}")
        file.write(_CLOSING * is_complete)


@contextmanager
def _open_records(path: PathLike) -> Iterator[tuple[Record, dict[int, Record]]]:
    """Yield the plan, and the runs by index. An InputError in the block is reported as damage."""
    document = _read_document(path)
    try:
        sweep = msgspec.convert(document, _SweepRecord)
        plan, records = sweep["plan"], [*filter(_is_intact, sweep["attempts"])]
        if document.get("checksum") != compute_checksum(plan):
            raise InputError("the checksum of its plan does not match")
        expected = set(range(len(msgspec.convert(plan.get("jobs"), list[_JobRecord]))))
        by_index = {msgspec.convert(x.get("index"), int): x for x in records}
        if by_index.keys() - expected or (sweep["is_complete"] and by_index.keys() != expected):
            raise InputError("a run is missing, or its checksum does not match")
        yield plan, by_index
    except (InputError, msgspec.ValidationError, RecursionError) as error:
        cause = error.cause if isinstance(error, InputError) else format_truncated(error, 200)
        raise InputError(
            f"{path} is damaged: {cause}", "restore it from a copy, or rerun the sweep"
        ) from None


def _read_document(path: PathLike) -> Record:
    text = read_text(path, "a saved sweep")
    document = _parse_object(text)
    if document is None:  # a checkpoint, whose last line may be truncated by a killed process
        header, *lines = text.splitlines() or [""]
        if (document := _parse_object(header + _CLOSING)) is not None:
            document["attempts"] = [*filter(None, (_parse_object(x.lstrip(",")) for x in lines))]
        elif FORMAT in text[:200]:
            document = {"format": FORMAT}
    if document is None or document.get("format") != FORMAT:
        raise InputError(
            f"{path} is not a saved sweep", "give a file that a Sweep or a checkpoint wrote"
        )
    if type(version := document.get("version")) is int and version > VERSION:
        raise InputError(
            f"{path} has version {format_truncated(version)} of the format, which is newer than "
            f"the version {VERSION} that symarc {__version__} reads",
            "upgrade symarc",
        )
    return document


def _parse_object(text: str) -> Record | None:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict):
            return value
    return None


def _is_intact(record: Record) -> bool:
    return record.get("checksum") == compute_checksum(
        {k: x for k, x in record.items() if k != "checksum"}
    )
