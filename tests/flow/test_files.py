import csv
import json
import os
import pickle
from fractions import Fraction
from pathlib import Path

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from symarc import FlowError, Hamiltonian, InputError, State, Trajectory, minimum_free_energy
from symarc.io.files import open_atomic

DATA = Path(__file__).parents[1] / "data"
SAMPLE = DATA / "run-version-1.json"
H, START = minimum_free_energy(), State([2, 1, "1/2"])
MODEL = {"f": "(1 - theta)**2/2 + log(2*pi)/2", "prior": "exp(-theta**2/2)", "over": (-8, "3*pi")}
KERNEL = Hamiltonian(
    "β*Expect(Apply(K, P)) - Total(q*f**2)", P="real", β="1/3", q=[0.1, 2], K=[[2, 1], [0, "pi"]]
)


def make_stopped_run():
    with pytest.raises(FlowError) as stop:
        H.flow(START, -2, digits=15)
    return stop.value.trajectory


RUNS = {
    "float": lambda: H.flow(State(np.array([0.1, 1e6, 3]), [0, 1e-12, 1 - 1e-12]), [0, "1/3", 2]),
    "certified": lambda: H.flow(START, [-1, 0, "log(2)"], digits=40, certify=True),
    "huge exponents": lambda: H.flow(
        State.on_grid("theta", "exp(-1e8*theta*(theta - 1))", (0, 3), 3, truncate=True), 1, 9
    ),
    "kernel": lambda: KERNEL.flow(State([1, "sqrt(2)"], [-1, 0]), 0.25, digits=20),
    "weight": lambda: minimum_free_energy([1, 2, 1]).flow(START, 1),
    "grid": lambda: H.flow(State.on_grid(**MODEL, points=12), 1, digits=25),
    "posterior": lambda: H.flow(State.on_grid(**MODEL, points=9, rule="gauss").posterior(), 1, 20),
    "distribution": lambda: H.flow(State.on_grid(np.cos, stats.beta(2, 2), (0, 1), 9), 1),
    "draws": lambda: H.flow(State.from_draws({"b": [1, 2], "a": [0.5, "1/3"]}, "a*b"), 1, 20),
    "continued": lambda: H.flow(H.flow(START, 1, digits=30).state(1), 1, digits=30),
    "continued in floats": lambda: H.flow(H.flow(START, 1).state(1), 1),
    "euler": lambda: H.euler(START, 1, "1/8", digits=20),
    "splitting": lambda: H.splitting(START, 1, 0.125),
    "stopped": make_stopped_run,
}


@pytest.mark.parametrize("name", RUNS)
def test_save_and_pickle_round_trip(name, tmp_path):
    run = RUNS[name]()
    run.save(tmp_path / "run.json")
    with mpmath.workdps(5):
        copies = Trajectory.load(tmp_path / "run.json"), pickle.loads(pickle.dumps(run))
    for copy in copies:
        for key in "t", "f", "P", "energy", "error", "f_radius", "P_radius", "times", "step":
            assert np.array_equal(getattr(copy, key), getattr(run, key)), key
        assert repr(copy) == repr(run) and copy.start == run.start
        assert np.array_equal(copy.start.theta, run.start.theta)
        assert Hamiltonian.of(copy.formula) == Hamiltonian.of(run.formula)
        copy.save(tmp_path / "again.json")
        assert (tmp_path / "again.json").read_text() == (tmp_path / "run.json").read_text()


def test_loaded_grid_run_is_exact_and_has_dense_output(tmp_path):
    run = RUNS["grid"]()
    run.save(tmp_path / "run.json")
    copy = Trajectory.load(tmp_path / "run.json")
    assert H(copy.start, digits=200) == H(run.start, digits=200)
    assert list(map(str, copy.at(0.5).f)) == list(map(str, run.at(0.5).f))
    assert copy.start.refined() == State.on_grid(**MODEL, points=24)


def test_save_exceeds_integer_string_limit(tmp_path):
    run = H.flow(START, [0], digits=6_000)
    run.save(tmp_path / "run.json")
    run.save(tmp_path / "run.csv")
    assert np.array_equal(Trajectory.load(tmp_path / "run.json").P, run.P)
    assert "0." + "3" * 6_000 in (tmp_path / "run.csv").read_text()


def test_version_1_files_load():
    run, (case, *_) = Trajectory.load(SAMPLE), json.loads((DATA / "flows.json").read_text())
    assert run.certified and run.digits == 30 and run.start == START
    assert abs(Fraction(str(run.f[1][0])) - Fraction(case["states"][0]["f"][0])) < 1e-29
    grid = Trajectory.load(DATA / "run-version-1-grid.json")
    assert grid.start == State.on_grid(**MODEL, points=3, rule="gauss").posterior()


def test_saved_decimals_are_within_their_radii(tmp_path):
    case, *_ = json.loads((DATA / "flows.json").read_text())
    states = [{"t": "0", "f": case["f"], "P": case["P"]}, *case["states"]]
    run = H.flow(START, [state["t"] for state in states], digits=50, certify=True)
    run.save(tmp_path / "run.json")
    run.save(tmp_path / "run.csv")
    saved = json.loads((tmp_path / "run.json").read_text())["states"]
    rows = list(csv.DictReader((tmp_path / "run.csv").read_text().splitlines()))
    for k, state in enumerate(states):
        for name in "fP":
            for i, true in enumerate(map(Fraction, state[name])):
                row, key = rows[3 * k + i], f"{name}_radius"
                for text, radius in (row[name], row[key]), (saved[k][name][i], saved[k][key][i]):
                    assert abs(Fraction(text) - true) <= Fraction(radius) < true / 10**50


def test_failed_write_preserves_existing_file(tmp_path):
    path = tmp_path / "original.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), open_atomic(path) as file:
        file.write("new")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and os.listdir(tmp_path) == ["original.txt"]
    for bad in tmp_path, tmp_path / "no" / "run.json", path / "run.json":
        with pytest.raises(InputError, match="cannot write"):
            H.flow(START, 1).save(bad)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged: it is truncated"),
        (lambda text: text.replace("5.928", "5.927"), "checksum does not match"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "newer .* upgrade symarc"),
        (lambda text: "", "not a saved run"),
        (lambda text: "[" * 100_000, "not a saved run"),
        (lambda text: '{"t": [0, 1]}', "not a saved run"),
    ],
)
def test_damaged_and_newer_files_are_refused(tmp_path, damage, message):
    (tmp_path / "run.json").write_text(damage(SAMPLE.read_text()))
    with pytest.raises(InputError, match=message):
        Trajectory.load(tmp_path / "run.json")


def iterate_slots(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from iterate_slots(node[key])


def load_without_checksum(path):
    record = json.loads(path.read_text())
    del record["checksum"]  # so that the damage reaches the checks behind it
    return record


@pytest.mark.parametrize("sample", [SAMPLE, DATA / "run-version-1-grid.json"], ids=["list", "grid"])
def test_no_text_in_a_file_is_executed(tmp_path, sample):
    marker, record = tmp_path / "marker", load_without_checksum(sample)
    refused = 0
    for node, key in iterate_slots(record):
        original, node[key] = node[key], f"open({str(marker)!r}, 'w')"
        (tmp_path / "run.json").write_text(json.dumps(record))
        try:
            Trajectory.load(tmp_path / "run.json")
        except InputError:
            refused += 1
        node[key] = original
    assert refused > 40 and not marker.exists()


TEXTS = [
    "",
    "0",
    "-1",
    "nan",
    "1e999999999",
    "9**9**9",
    "1/0",
    "theta",
    "_P",
    "log(0)",
    "P",
    "left",
]
KEYS = ["formula", "inputs", "values", "floats", "results", "digits", "normalised", "coordinates"]
JSON_VALUES = st.recursive(
    st.sampled_from([None, True, 0, -1, 3, 10**30, 0.5, float("nan"), *TEXTS])
    | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=5,
)


@settings(max_examples=600, derandomize=True, database=None, deadline=None)
@given(st.booleans(), st.lists(st.tuples(st.integers(0, 999), JSON_VALUES), min_size=1, max_size=2))
def test_fuzzed_file_loads_or_raises_input_error(tmp_path_factory, grid, changes):
    record = load_without_checksum(DATA / "run-version-1-grid.json" if grid else SAMPLE)
    for position, value in changes:
        all_slots = list(iterate_slots(record))
        node, key = all_slots[position % len(all_slots)]
        if position % 7:
            node[key] = json.loads(json.dumps(value))
        else:
            del node[key]
    path = tmp_path_factory.getbasetemp() / "fuzzed.json"
    path.write_text(json.dumps(record))
    try:
        run = Trajectory.load(path)
    except InputError as error:
        assert "fuzzed.json" in str(error)
    else:
        assert (
            run.f.shape == run.P.shape == (len(run.t), run.start.n) == (len(run), len(run.start.f))
        )
        assert repr(run) and repr(run.start)


def test_html_repr_shows_rows_and_escapes_markup(tmp_path):
    record = load_without_checksum(SAMPLE)
    record["settings"]["method"] = "<script>"
    (tmp_path / "run.json").write_text(json.dumps(record))
    run = Trajectory.load(tmp_path / "run.json")
    page = run._repr_html_()
    assert f"<td>{run.f[0][0]}</td>" in page and "&lt;script&gt;" in page and "<script" not in page
