"""The JSON format of a run, which docs/files.md describes. Every real number is a string."""

import hashlib
import json
from typing import Annotated, Literal, NotRequired, TypedDict

from msgspec import Meta

from symarc import limits

FORMAT, VERSION = "symarc-run", 2
PLAIN_VERSION = 1  # of a run without time, `until` and `wrt`, which older releases can read


class ColumnRecord(TypedDict, total=False):
    values: list[str]
    floats: list[str]
    results: list[str]
    digits: Annotated[int, Meta(ge=1, le=limits.DIGITS)]
    formula: str
    inputs: dict[str, ColumnRecord]
    normalised: ColumnRecord


class PointSetRecord(TypedDict, total=False):
    coordinates: list[tuple[str, ColumnRecord]]
    layouts: dict[str, list[tuple[str, list[str | int | float]]]]
    over: list[tuple[str, str, str]]
    points: list[int]
    rule: str


class StartRecord(TypedDict):
    theta: PointSetRecord | None
    f: ColumnRecord
    P: ColumnRecord
    mass_error: NotRequired[object]  # written for version 1, and ignored
    labels: NotRequired[list[str]]


class HamiltonianRecord(TypedDict):
    formula: str
    names: dict[str, object]


class SettingsRecord(TypedDict):
    method: str
    digits: Annotated[int, Meta(ge=1, le=limits.FLOW_DIGITS)] | None
    certified: bool
    step: str | None
    steps: int
    max_steps: int
    until: NotRequired[str]
    end_time: NotRequired[str]
    event_occurred: NotRequired[bool]
    wrt: NotRequired[str]


class ValuesRecord(TypedDict):
    f: Annotated[list[str], Meta(min_length=1)]
    P: list[str]
    f_radius: NotRequired[list[str]]
    P_radius: NotRequired[list[str]]


class SensitivityRecord(ValuesRecord):
    event_time: NotRequired[list[str]]


class StateRecord(ValuesRecord):
    t: str
    energy: str
    error: str
    sensitivity: NotRequired[SensitivityRecord]


class RunRecord(TypedDict):
    version: Literal[1, 2]
    hamiltonian: HamiltonianRecord
    start: StartRecord
    settings: SettingsRecord
    states: Annotated[list[StateRecord], Meta(min_length=1)]


def compute_checksum(record: object) -> str:
    canonical = json.dumps(record, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()
