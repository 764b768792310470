"""Draws from xarray, and runs, summaries and resampled draws to it."""

import sys

import numpy as np
import pytest
import xarray as xr
from scipy import stats

from symarc import Hamiltonian, InputError, State, Trajectory, minimum_free_energy

GENERATOR = np.random.default_rng(0)
PRIOR = xr.Dataset(
    {
        "mu": (("chain", "draw"), GENERATOR.normal(size=(2, 2000))),
        "x": (("side", "draw", "chain"), GENERATOR.normal(size=(2, 2000, 2))),
    },
    {"chain": [0, 1], "draw": np.arange(2000), "side": ["left", "right"]},
)
DATA = xr.DataArray([-1.0, 2.0], {"side": ["left", "right"]})
LOG_LIKELIHOOD = -((PRIOR["x"] - DATA) ** 2) / 2  # so the posterior of x is N(DATA/2, 1/2)
STATE = State.from_draws(PRIOR, log_likelihood=LOG_LIKELIHOOD)


def test_log_likelihood_is_summed_and_aligned_by_labels():
    expected = State.from_draws(PRIOR, f="((x_0 + 1)**2 + (x_1 - 2)**2)/2").f
    reversed_draws = LOG_LIKELIHOOD.isel(draw=slice(None, None, -1))
    plain = LOG_LIKELIHOOD.transpose("chain", "draw", "side").values
    for values in reversed_draws, LOG_LIKELIHOOD.to_dataset("side"), plain:
        state = State.from_draws(xr.DataTree(PRIOR), log_likelihood=values)
        np.testing.assert_allclose(state.f, expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "exactly one"),
        ({"f": -LOG_LIKELIHOOD}, "dimension 'side'"),
        ({"log_likelihood": LOG_LIKELIHOOD.isel(chain=[0])}, "same dimensions"),
        ({"log_likelihood": LOG_LIKELIHOOD.assign_coords(chain=[1, 2])}, "labels of chain"),
        ({"log_likelihood": LOG_LIKELIHOOD.where(PRIOR["mu"] < 2)}, "(?i)nan"),
        ({"draws": xr.DataTree.from_dict({"prior": PRIOR}), "f": 0}, "one group"),
    ],
)
def test_mismatched_input_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        State.from_draws(**{"draws": PRIOR, **arguments})


def test_summary_matches_the_conjugate_posterior_after_loading(tmp_path):
    minimum_free_energy().flow(STATE, 1).save(tmp_path / "run.json")
    run = Trajectory.load(tmp_path / "run.json")
    summary = run.summarise_parameters(posterior=True)
    assert summary["x"].dims == ("t", "side", "statistic")
    posterior = stats.norm(1, 0.5**0.5)
    expected = [1, 0.5**0.5, *posterior.ppf([0.05, 0.5, 0.95])]
    np.testing.assert_allclose(summary["x"].sel(t=0, side="right"), expected, atol=0.1)
    plain = run.summarise_parameters()
    assert plain["ess"][0] == pytest.approx(4000) and np.isnan(plain["pareto_k"][0])
    np.testing.assert_allclose(plain["mu"].sel(statistic="mean"), run.expect("mu"), atol=1e-12)
    assert run.to_xarray()["x"].dims == ("point", "side")


def test_pareto_k_recovers_a_known_tail():
    weights = stats.pareto(1 / 0.8).ppf((np.arange(4000) + 0.5) / 4000)
    run = minimum_free_energy().flow(State.from_draws(PRIOR, f=0, weights=weights), [0])
    assert float(run.summarise_parameters()["pareto_k"][0]) == pytest.approx(0.8, abs=0.05)


def test_run_dataset_has_the_sensitivities():
    run = minimum_free_energy().flow(State([2, 1]), 1, 20, wrt="f")
    dataset = run.to_xarray()
    assert dataset["P_sensitivity"].dims == ("t", "point", "initial_point")
    assert np.array_equal(dataset["f"].sel(t=1), run.f[-1].astype(float))


def test_run_dataset_has_the_sensitivity_of_the_event_time():
    H = Hamiltonian("Total(P**2)/2", P="real")  # the time is Total(f)/Total(P)
    run = H.flow(State([1, 2], [1, 3]), 1, until="Total(f) <= 0", wrt="f")
    assert float(run.to_xarray()["event_time_sensitivity"].sel(initial_point=1)) == pytest.approx(
        0.25
    )


def test_resampled_draws_follow_the_masses():
    draws = STATE.posterior().to_datatree(5000, seed=1)["posterior"]
    assert draws["x"].dims == ("chain", "draw", "side")
    np.testing.assert_allclose(draws["x"].mean(["chain", "draw"]), DATA / 2, atol=0.08)


def test_missing_extra_is_named(monkeypatch):
    run = minimum_free_energy().flow(State.from_draws([1, 2], f=[0, 1]), [0])
    monkeypatch.setitem(sys.modules, "xarray", None)
    for call in run.to_xarray, run.summarise_parameters, run.start.to_datatree:
        with pytest.raises(InputError, match=r"symarc\[arviz\]"):
            call()
