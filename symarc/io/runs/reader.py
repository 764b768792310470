"""Reading a run from its JSON file, which may be damaged, newer or untrusted."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final, NamedTuple

import msgspec
import numpy as np
import sympy as sp

from symarc import __version__
from symarc.aliases import Result
from symarc.errors import InputError, format_truncated
from symarc.io.files import PathLike, read_text
from symarc.io.runs.columns import decode_start, require_length
from symarc.io.runs.decimals import parse_results
from symarc.io.runs.schema import (
    FORMAT,
    VERSION,
    RunRecord,
    SensitivityRecord,
    SettingsRecord,
    StateRecord,
    ValuesRecord,
    compute_checksum,
)
from symarc.numeric.digits import BOUND_DIGITS
from symarc.states.domain_checks import validate_inputs
from symarc.states.run import Query, Sensitivity
from symarc.states.state import State
from symarc.symbolic.exact import to_exact_number, validate_positive
from symarc.symbolic.formula import Formula

type Radii = np.ndarray | None
# f, P, energy, error, the radii of f and P, their derivatives, and the time of an event
type PointValues = tuple[
    np.ndarray, np.ndarray, Result, Result, Radii, Radii, Sensitivity | None, sp.Expr | None
]

_VALUE_KEYS: Final = ("f", "P")


class SavedRun(NamedTuple):
    formula: Formula
    start: State
    times: list[str]
    points: Iterator[PointValues]  # lazy, so that the caller can check size limits first
    digits: int | None
    settings: tuple[str, int, bool, sp.Expr | None, int, Query]  # the remaining fields of `Run`


@contextmanager
def open_run(path: PathLike) -> Iterator[SavedRun]:
    """Yield the run in a file. An InputError in the block is reported as damage to the file."""
    record = _read_json(path)
    try:
        if "checksum" in record and record.pop("checksum") != compute_checksum(record):
            raise InputError("its checksum does not match, so it was changed after it was saved")
        yield decode_run(msgspec.convert(record, RunRecord))
    except InputError as error:
        raise _make_damage_error(path, error.cause) from None
    except (msgspec.ValidationError, RecursionError) as error:
        raise _make_damage_error(path, format_truncated(error, 200)) from None


def _read_json(path: PathLike) -> dict[str, object]:
    text = read_text(path, "a saved run")
    try:
        record = json.loads(text)
    except (ValueError, RecursionError) as error:
        if FORMAT in text[:200]:
            cause = f"it is truncated or is not JSON ({format_truncated(error)})"
            raise _make_damage_error(path, cause) from None
        record = None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError(f"{path} is not a saved run; give a JSON file that run.save wrote")
    version = record.get("version")
    if type(version) is int and version > VERSION:
        raise InputError(
            f"{path} has version {format_truncated(version)} of the format, which is newer than "
            f"the version {VERSION} that symarc {__version__} reads; upgrade symarc"
        )
    return record


def decode_run(record: RunRecord) -> SavedRun:
    settings, states = record["settings"], record["states"]
    digits, certified, step = settings["digits"], settings["certified"], settings["step"]
    if certified and digits is None:
        raise InputError("settings.certified is true, and settings.digits is null")
    formula = Formula.read(record["hamiltonian"]["formula"], record["hamiltonian"]["names"])
    start = decode_start(record["start"], len(states[0]["f"]))
    validate_inputs(formula.initial, start)
    method = "".join(filter(str.isprintable, settings["method"][:100]))
    step = None if step is None else validate_positive(step, "settings.step")
    points = (
        _decode_point(state, f"states[{k}]", start.n, settings, k == len(states) - 1)
        for k, state in enumerate(states)
    )
    end_time = to_exact_number(settings.get("end_time", states[-1]["t"]), "settings.end_time")
    query = Query(settings.get("until"), end_time, wrt := settings.get("wrt"))
    if wrt not in (None, *formula.declarations.names):
        raise InputError(f"settings.wrt is {format_truncated(wrt)}, which H does not declare")
    options = method, settings["steps"], certified, step, max(settings["max_steps"], 1), query
    return SavedRun(formula, start, [state["t"] for state in states], points, digits, options)


def _decode_point(
    record: StateRecord, name: str, n: int, settings: SettingsRecord, is_last: bool
) -> PointValues:
    digits, certified, wrt = settings["digits"], settings["certified"], settings.get("wrt")
    bound_digits = None if digits is None else BOUND_DIGITS

    def parse_array(
        texts: list[str], key: str, shape: tuple[int, ...], digits: int | None
    ) -> np.ndarray:
        require_length(texts, f"{name}.{key}", math.prod(shape))
        return parse_results(texts, f"{name}.{key}", digits).reshape(shape)

    def parse_values(values: ValuesRecord, prefix: str, shape: tuple[int, ...]) -> Sensitivity:
        f, P = (parse_array(values[key], prefix + key, shape, digits) for key in _VALUE_KEYS)
        if not certified:
            return Sensitivity(f, P)
        f_radius = parse_array(values.get("f_radius", []), f"{prefix}f_radius", shape, bound_digits)
        P_radius = parse_array(values.get("P_radius", []), f"{prefix}P_radius", shape, bound_digits)
        return Sensitivity(f, P, f_radius, P_radius)

    (energy,) = parse_results([record["energy"]], f"{name}.energy", digits)
    (error,) = parse_results([record["error"]], f"{name}.error", bound_digits)
    f, P, f_radius, P_radius, _ = parse_values(record, "", (n,))
    is_event = is_last and "until" in settings and settings.get("event_occurred", False)
    sensitivity = None
    if wrt is not None:
        derivatives, is_matrix = (
            record.get("sensitivity", SensitivityRecord(f=[], P=[])),
            wrt in _VALUE_KEYS,
        )
        sensitivity = parse_values(derivatives, "sensitivity.", (n, n) if is_matrix else (n,))
        if is_event:
            texts, shape = derivatives.get("event_time", []), (n if is_matrix else 1,)
            shifts = parse_array(texts, "sensitivity.event_time", shape, digits)
            sensitivity = sensitivity._replace(event_time=shifts)
    event_time = to_exact_number(record["t"], f"{name}.t") if is_event else None
    return f, P, energy, error, f_radius, P_radius, sensitivity, event_time


def _make_damage_error(path: PathLike, cause: str) -> InputError:
    return InputError(f"{path} is damaged: {cause}", "restore it from a copy, or rerun the flow")
