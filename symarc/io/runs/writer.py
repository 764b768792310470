"""Writing a run as JSON."""

import json
import platform
from functools import cache
from importlib import metadata

import sympy as sp

from symarc import __version__, limits
from symarc.aliases import Result
from symarc.errors import InputError
from symarc.io.files import PathLike, open_atomic
from symarc.io.runs.columns import encode_start
from symarc.io.runs.decimals import format_result
from symarc.io.runs.schema import FORMAT, PLAIN_VERSION, VERSION, compute_checksum
from symarc.states.run import Run, RunPoint, Sensitivity
from symarc.states.state import State
from symarc.symbolic.formula import Formula
from symarc.symbolic.literals import format_exact

_LIBRARIES = ("sympy", "mpmath", "numpy", "scipy", "gmpy2", "python-flint")


def write_run(run: Run, path: PathLike) -> None:
    record = encode_run(run)
    record["checksum"] = compute_checksum(record)
    with open_atomic(path) as file:
        for index, (key, value) in enumerate(record.items()):
            file.write(f'{"," if index else "{"}\n"{key}": ')
            if isinstance(value, list):  # one line for each state
                file.write("[\n" + ",\n".join(map(json.dumps, value)) + "\n]")
            else:
                file.write(json.dumps(value))
        file.write("\n}\n")


def encode_run(run: Run) -> dict[str, object]:
    sensitivity, query = run.points[0].sensitivity, _encode_query(run)
    count = 2 * len(run) * (run.start.n + (0 if sensitivity is None else sensitivity.f.size))
    if count * ((run.digits or 0) + (60 if run.certified else 30)) > limits.FILE_BYTES:
        raise InputError(
            f"the run's {count:,} values are past the limit of {limits.FILE_BYTES:,} bytes for a "
            "file; save fewer times in each"
        )
    return {
        "format": FORMAT,
        "version": VERSION if query or run.formula.declarations.has_time else PLAIN_VERSION,
        "libraries": _get_library_versions(),
        **encode_problem(run.formula, run.start),
        "settings": {
            "method": run.method,
            "digits": run.digits,
            "certified": run.certified,
            "step": None if run.step is None else format_exact(run.step),
            "steps": int(run.steps),
            "max_steps": int(run.max_steps),
            **query,
        },
        "states": [*map(_encode_point, run.times, run.points, run.energy, strict=True)],
    }


@cache
def _get_library_versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in _LIBRARIES}
    return {"symarc": __version__, "python": platform.python_version(), **libraries}


def encode_problem(formula: Formula, start: State) -> dict[str, object]:
    """Encode everything that determines a flow."""
    hamiltonian = {"formula": formula.text, "names": formula.declarations.to_keywords()}
    return {"hamiltonian": hamiltonian, "start": encode_start(start)}


def _encode_point(t: sp.Expr, point: RunPoint, energy: Result) -> dict[str, object]:
    record: dict[str, object] = {
        "t": format_exact(t),
        "energy": format_result(energy),
        "error": format_result(point.error),
    }
    record |= _encode_values(point)
    if (sensitivity := point.sensitivity) is not None:
        derivatives = _encode_values(sensitivity)
        if sensitivity.event_time is not None:
            derivatives["event_time"] = [*map(format_result, sensitivity.event_time)]
        record["sensitivity"] = derivatives
    return record


def _encode_values(source: RunPoint | Sensitivity) -> dict[str, list[str]]:
    """Encode f and P with any radii. A matrix is listed row by row."""
    record = {}
    for name, values, radii in ("f", source.f, source.f_radius), ("P", source.P, source.P_radius):
        if radii is not None:
            record[name] = [*map(format_result, values.flat, radii.flat, strict=True)]
            record[f"{name}_radius"] = [*map(format_result, radii.flat)]
        else:
            format_value = format_result if values.dtype == object else repr
            record[name] = [*map(format_value, values.ravel().tolist())]
    return record


def _encode_query(run: Run) -> dict[str, object]:
    until, end_time, wrt = run.query
    record: dict[str, object] = {} if wrt is None else {"wrt": wrt}
    if until is not None:
        record |= {
            "until": until,
            "end_time": format_exact(end_time),
            "event_occurred": run.event_occurred,
        }
    return record
