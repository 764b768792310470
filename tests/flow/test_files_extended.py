"""Runs with time, events, kinks and sensitivities, through files, `confirm` and checkpoints."""

import json
import pickle
from copy import replace

import numpy as np
import pytest

from symarc import FlowError, Hamiltonian, InputError, State, Trajectory, compare, confirm

DRIVEN = Hamiltonian("Total(P**2/2 + a*Abs(f) - f*cos(t)/4)", P="real", a=1)
START = State([1, "-1/3"], ["1/2", "1/5"])
UNTIL = "Total(f) <= -0.1"
OPTIONS = [
    {},
    {"until": UNTIL, "wrt": "a"},
    {"until": "Total(f) >= 99", "wrt": "P"},
    {"until": "Total(f) <= 0", "wrt": "f", "digits": 25},
    {"until": "Total(f) <= 0"},
    {"wrt": "f", "certify": True, "t": "1/4"},
]


@pytest.mark.parametrize("options", OPTIONS)
def test_saved_run_loads_whole_and_is_confirmed(options, tmp_path):
    run = DRIVEN.flow(START, **{"t": [0, "1/5", 6], **options})
    run.save(path := tmp_path / "run.json")
    assert json.loads(path.read_text())["version"] == 2
    for loaded in Trajectory.load(path), pickle.loads(pickle.dumps(run)):
        names = "t f P energy event_occurred f_sensitivity P_sensitivity event_time_sensitivity"
        for name in names.split():
            assert np.array_equal(getattr(loaded, name), getattr(run, name))
        assert np.allclose(*(np.array(x.at("1/7").f, dtype=float) for x in (loaded, run)))
    assert confirm(path)


def test_confirm_finds_a_wrong_sensitivity_and_a_wrong_event():
    run = DRIVEN.flow(START, 6, 20, until=UNTIL, wrt="a")
    first, last = run.points
    wrong = replace(last, sensitivity=last.sensitivity._replace(P=last.sensitivity.f))
    assert "P_sensitivity is wrong" in repr(confirm(replace(run, points=[first, wrong])))
    for until, fault in (
        ("Total(f) <= -0.100001", "time of the event"),
        ("t >= 7", "not occurred"),
    ):
        assert fault in repr(confirm(replace(run, query=run.query._replace(until=until))))


def test_compare_measures_the_energy_at_each_time():
    run = DRIVEN.flow(START, [0, 1, 2])
    (grade,) = compare(run, DRIVEN.flow(START, [0, 1, 2], 25)).grades
    assert max(map(abs, grade.energy_drift)) < 1e-9 < abs(run.energy[-1] - run.energy[0])


def test_checkpoint_resumes_across_kinks(tmp_path):
    options = {"digits": 30, "until": "t*Total(f) >= 12", "wrt": "a"}
    expected, path = DRIVEN.flow(START, 30, **options), tmp_path / "run.checkpoint"
    with pytest.raises(FlowError, match="max_steps"):
        DRIVEN.flow(START, 30, max_steps=expected.steps // 2, checkpoint=path, **options)
    resumed = DRIVEN.flow(START, 30, checkpoint=path, **options)
    assert expected.event_occurred and resumed.times == expected.times
    assert np.array_equal(resumed.f_sensitivity, expected.f_sensitivity)
    with pytest.raises(InputError, match="another run"):
        DRIVEN.flow(START, 30, 30, checkpoint=path)
