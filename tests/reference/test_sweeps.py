import math
import multiprocessing
import os
import pickle
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

from symarc import FlowError, Hamiltonian, InputError, State, minimum_free_energy, sweep
from symarc.testing import conservation, saddle

# It flows as (eᶜᵗf, e⁻ᶜᵗP), and a negative f is outside its domain.
H = Hamiltonian("-c*Expect(f)", f="nonnegative", P="positive", c="positive")
STATES = [State([1], [1]), State([-1], [1]), State.on_grid("1 + theta", over=(0, 1), points=3)]
SPAWN = multiprocessing.get_context("spawn")


@pytest.fixture(scope="module", params=["none", "threads", "processes", "dask"])
def executor(request):
    if request.param == "none":
        yield None
    elif request.param == "dask":
        distributed = pytest.importorskip("distributed")
        cluster = distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its status port; no dashboard
        )
        with cluster, distributed.Client(cluster) as client:
            yield client.get_executor()
    else:
        threads = request.param == "threads"
        with ThreadPoolExecutor(3) if threads else ProcessPoolExecutor(2, SPAWN) as pool:
            yield pool


def test_a_failed_run_does_not_stop_the_sweep(executor):
    attempts = sweep(H, STATES, 1, {"c": [2, "1/2", -1]}, executor, digits=40, certify=True)
    assert [a.ok for a in attempts] == [True, True, False] + [False] * 3 + [True, True, False]
    assert all(isinstance(a.error, InputError) for a in attempts if not a.ok)
    assert str(attempts[0].run.f[1][0]) == "7.3890560989306502272304274605750078131803"
    for attempt in (a for a in attempts if a.ok):
        here = H.subs(**attempt.values).flow(attempt.state, 1, digits=40, certify=True)
        assert np.array_equal(attempt.run.P, here.P)
        assert np.array_equal(attempt.run.P_radius, here.P_radius)


def test_a_blow_up_returns_its_partial_trajectory(executor):
    states = [State([2, 1, "1/2"]), State([1, 1])]
    stopped, whole = sweep(minimum_free_energy(), states, -2, executor=executor)
    assert isinstance(stopped.error, FlowError) and stopped.error.t == pytest.approx(-1.7038, 1e-4)
    assert stopped.error.trajectory.t[-1] < -1.7
    assert whole.run.f[1][0] == pytest.approx(2 * math.exp(-2) - 1, rel=1e-9)


def test_properties_run_on_an_executor(executor):
    held = conservation(minimum_free_energy()).run(examples=20, executor=executor)
    failed = saddle(Hamiltonian("Expect(f**2)")).run(examples=20, executor=executor)
    assert (held.status, failed.status) == ("supported", "refuted")


class Fatal:
    """Ends the worker that unpickles it."""

    def __reduce__(self):
        return os._exit, (1,)


def test_a_worker_crash_preserves_finished_runs():
    with ProcessPoolExecutor(1, SPAWN) as pool:
        first, second = sweep(H, STATES[0], 1, [{"c": 1}, {"c": Fatal()}], pool)
    assert first.run.f[1][0] == pytest.approx(math.e) and isinstance(second.error, BrokenExecutor)


def test_hamiltonians_states_and_verdicts_pickle():
    for thing in H, H.subs(c="1/3"), *STATES, STATES[2].posterior():
        assert pickle.loads(pickle.dumps(thing)) == thing
    for verdict in minimum_free_energy().saddle(), Hamiltonian("Expect(f**2)").saddle():
        copy = pickle.loads(pickle.dumps(verdict))
        assert (copy.status, str(copy)) == (verdict.status, str(verdict))


@pytest.mark.parametrize(
    "options", [{"parameters": {"c": 1}}, {"digit": 5}, {"checkpoint": 1}, {"executor": 4}]
)
def test_invalid_sweep_arguments_are_refused(options):
    with pytest.raises(InputError):
        sweep(H, STATES, 1, **options)
