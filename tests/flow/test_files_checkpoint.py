import subprocess
import sys
import time

import numpy as np
import pytest

from symarc import FlowError, InputError, State, Trajectory, minimum_free_energy
from symarc.cli import main
from symarc.flow.taylor import path as taylor_path
from symarc.flow.taylor.path import TaylorPath

H, START = minimum_free_energy(), State([2, 1, "1/2"])
# The child writes after every step, and waits to be killed after the fourth.
CHILD = """
import pathlib, sys, time
from symarc.cli import main
from symarc.flow import checkpoint
from symarc.flow.taylor import path

checkpoint._SECONDS_BETWEEN_WRITES = -1
path.NANOSECONDS_PER_CALL = 0
record_knot = checkpoint.Checkpoint.record_knot

def record_and_pause(self, key, knot):
    record_knot(self, key, knot)
    if len(self.load_knots(key)) > 3:
        pathlib.Path("midway").touch()
        time.sleep(600)

checkpoint.Checkpoint.record_knot = record_and_pause
main(sys.argv[1:])
"""


@pytest.fixture
def steps(monkeypatch):
    """The steps that are computed, as opposed to recalled."""
    taken, advance = [], TaylorPath._advance
    monkeypatch.setattr(taylor_path, "NANOSECONDS_PER_CALL", 0)  # one step in each call
    monkeypatch.setattr(TaylorPath, "_advance", lambda *args: taken.append(1) or advance(*args))
    return taken


def test_a_killed_run_resumes_to_the_same_digits(tmp_path, monkeypatch, steps):
    monkeypatch.chdir(tmp_path)
    command = ["flow", "--f", "2,1,1/2", "--t", "1,3", "--digits", "100", "-o", "run.json"]
    with subprocess.Popen([sys.executable, "-c", CHILD, *command]) as child:
        while not (tmp_path / "midway").exists() and child.poll() is None:
            time.sleep(0.02)
        child.kill()
    assert not (tmp_path / "run.json").exists() and len(list(tmp_path.glob("*.checkpoint"))) == 1
    with pytest.raises(SystemExit, match="0"):
        main(command)
    resumed, count = Trajectory.load("run.json"), len(steps)
    whole = H.flow(START, [1, 3], digits=100)
    assert np.array_equal(resumed.f, whole.f) and np.array_equal(resumed.P, whole.P)
    assert 0 < count < len(steps) - count and not list(tmp_path.glob("*.checkpoint"))


@pytest.mark.parametrize("certify", [False, True])
def test_ctrl_c_keeps_every_step(tmp_path, monkeypatch, steps, certify):
    whole, total = H.flow(START, 3, 30, certify), len(steps)
    advance, path = TaylorPath._advance, tmp_path / "steps"

    def interrupted(*args):
        if len(steps) == 2 * total - 3:
            raise KeyboardInterrupt
        advance(*args)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(TaylorPath, "_advance", interrupted)
        H.flow(START, 3, 30, certify, checkpoint=path)
    resumed = H.flow(START, 3, 30, certify, checkpoint=path)
    assert len(steps) == 2 * total
    assert np.array_equal(resumed.f, whole.f) and np.array_equal(resumed.f_radius, whole.f_radius)


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-40], lambda data: data[:-9] + b"77" + data[-7:], lambda d: d + b"[1"],
)
def test_a_torn_checkpoint_costs_time_and_no_digit(tmp_path, damage):
    path = tmp_path / "steps"
    H.flow(START, 1, digits=30, checkpoint=path)
    path.write_bytes(damage(path.read_bytes()))
    for _ in range(2):
        assert np.array_equal(H.flow(START, 3, 30, checkpoint=path).f, H.flow(START, 3, 30).f)


def test_a_resumed_run_stops_where_a_whole_one_does(tmp_path):
    stops = []
    for path in None, tmp_path / "steps", tmp_path / "steps":
        with pytest.raises(FlowError) as stop:
            H.flow(START, -2, digits=15, checkpoint=path)
        stops.append(str(stop.value))
    assert len(set(stops)) == 1


def test_other_files_are_neither_used_nor_replaced(tmp_path):
    path = tmp_path / "steps"
    H.flow(START, 1, digits=20, checkpoint=path)
    with pytest.raises(InputError, match="checkpoint of another run"):
        H.flow(State([2, 1, "1/3"]), 1, digits=20, checkpoint=path)
    path.write_text("my notes")
    with pytest.raises(InputError, match="is no checkpoint"):
        H.flow(START, 1, digits=20, checkpoint=path)
    assert path.read_text() == "my notes"
    with pytest.raises(InputError, match="pass digits"):
        H.flow(START, 1, checkpoint=tmp_path / "other")
