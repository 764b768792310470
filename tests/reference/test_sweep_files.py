"""A sweep as one file, one table and one dataset, and its checkpoint."""

import csv
import json
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from fractions import Fraction

import numpy as np
import pytest

from symarc import FlowError, Hamiltonian, InputError, State, Sweep, sweep
from symarc.reference.sweeps import runner

# f' = c·f², so f = f₀/(1 - c·f₀·t).
H = Hamiltonian("-c*Expect(f**2)", P="positive", c="positive")
STATES = [State([1], [1]), State(["1/2", "1/4"], [1, 1], theta=[3, 4])]
PARAMETERS = {"c": [Fraction(1, 3), 1.5, -1]}


def run_sweep(**options):
    return sweep(H, STATES, 1, PARAMETERS, **options)


def summarise(result):
    return [(x.state, type(x.error), str(x.error), x.ok and str(x.run.f.tolist())) for x in result]


@pytest.mark.parametrize("digits", [None, 25])
def test_saved_sweep_round_trips(tmp_path, digits):
    path, result = tmp_path / "sweep.json", run_sweep(digits=digits)
    result.save(path)
    loaded = Sweep.load(path)
    assert summarise(loaded) == summarise(result)
    assert [x.values["c"] for x in loaded] == ["1/3", 1.5, -1] * 2
    assert isinstance(loaded[1].error, FlowError) and loaded[1].error.t == pytest.approx(2 / 3)
    assert len(loaded[1].error.trajectory) == len(result[1].error.trajectory)
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2), encoding="utf-16")
    assert summarise(Sweep.load(path)) == summarise(result)


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text[:100], "damaged"),
        (lambda text: text.replace('"c": 1.5', '"c": 2.5'), "damaged"),
        (lambda text: text.replace('"t": "1"', '"t": "2"'), "damaged"),
        (lambda text: text.replace('"version": 1', '"version": 2', 1), "upgrade symarc"),
        (lambda text: "f,P\n1,1\n", "not a saved sweep"),
    ],
)
def test_corrupt_file_is_refused_and_not_modified(tmp_path, damage, message):
    path = tmp_path / "sweep.json"
    run_sweep().save(path)
    path.write_text(text := damage(path.read_text()))
    for call in lambda: Sweep.load(path), lambda: run_sweep(checkpoint=path):
        with pytest.raises(InputError, match=message):
            call()
    assert path.read_text() == text


def test_table_has_parameters_and_failures(tmp_path):
    run_sweep().save(tmp_path / "sweep.csv")
    rows = [*csv.DictReader((tmp_path / "sweep.csv").read_text().splitlines())]
    assert [(row["run"], row["c"]) for row in rows if row["error"]] == [
        ("1", "1.5"),
        ("2", "-1"),
        ("5", "-1"),
    ]
    (row,) = (x for x in rows if (x["c"], x["t"], x["theta"]) == ("1.5", "1", "3"))
    assert float(row["f"]) == pytest.approx(2) and row["state"] == "1"


def test_table_escapes_text_and_has_unique_headers(tmp_path):
    scaled = Hamiltonian("energy*Expect(f)", P="positive", energy="real")
    sweep(scaled, STATES[0], 1, {"energy": ["=1+1"]}).to_csv(tmp_path / "sweep.csv")
    (row,) = csv.DictReader((tmp_path / "sweep.csv").read_text().splitlines())
    assert row["parameter_energy"] == "'=1+1"


def test_dataset_has_parameters_and_failures():
    dataset = run_sweep(digits=12).to_xarray()
    assert dataset.ok.values.tolist() == [True, False, False, True, True, False]
    selected = dataset.sel(c=1.5).sel(t=1)
    np.testing.assert_allclose(selected.f, [[np.nan, np.nan], [2, 0.4]])
    assert selected.error.values[0].startswith("FlowError")


@contextmanager
def open_dask_executor():
    distributed = pytest.importorskip("distributed")
    with distributed.Client(
        processes=False, dashboard_address=None, threads_per_worker=1
    ) as client:
        yield client.get_executor()


@pytest.mark.parametrize(
    "open_executor", [ThreadPoolExecutor, lambda: ProcessPoolExecutor(1), open_dask_executor]
)
def test_interrupted_sweep_resumes_without_repeating_runs(tmp_path, monkeypatch, open_executor):
    path, run_job, calls = tmp_path / "sweep.json", runner._run_job, []

    def interrupt_fifth_job(*arguments):
        calls.append(arguments)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return run_job(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(runner, "_run_job", interrupt_fifth_job)
        run_sweep(checkpoint=path)
    assert [type(x.error) for x in Sweep.load(path)[3:]] == [type(None), *[InterruptedError] * 2]
    path.write_text(path.read_text() + '\n,{"index": 4, "run": {"for')  # a torn line
    with open_executor() as executor:
        submit, submitted = executor.submit, []
        executor.submit = lambda *arguments: submitted.append(1) or submit(*arguments)
        result = run_sweep(checkpoint=path, executor=executor)
    assert len(submitted) == 2
    assert summarise(result) == summarise(Sweep.load(path)) == summarise(run_sweep())


def test_failure_of_the_executor_is_retried(tmp_path):
    with ThreadPoolExecutor() as executor:
        pass
    assert not any(x.ok for x in run_sweep(checkpoint=tmp_path / "sweep.json", executor=executor))
    assert summarise(run_sweep(checkpoint=tmp_path / "sweep.json")) == summarise(run_sweep())


def test_checkpoint_of_another_sweep_is_refused(tmp_path):
    run_sweep(checkpoint=tmp_path / "sweep.json")
    with pytest.raises(InputError, match="other arguments"):
        run_sweep(checkpoint=tmp_path / "sweep.json", digits=10)


def test_killed_command_keeps_finished_runs(tmp_path):
    path = tmp_path / "sweep.json"
    arguments = "sweep c*Expect(f**2) --let P=positive --vary c=0:1:0.001 --f 1 --t 1 --checkpoint"
    with subprocess.Popen([sys.executable, "-m", "symarc", *arguments.split(), path]) as process:
        while process.poll() is None and not (path.exists() and path.read_text().count("\n") > 3):
            time.sleep(0.02)
        process.kill()
    result = Sweep.load(path)
    assert [x.run.f[-1][0] for x in result[:3]] == pytest.approx([1, 1 / 1.001, 1 / 1.002])
    assert not result[-1].ok
