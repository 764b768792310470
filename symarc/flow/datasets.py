"""A run, and the statistics of its parameters, as xarray Datasets."""

import warnings
from collections.abc import Sequence

import numpy as np
lazy import xarray
lazy from arviz_stats.base import array_stats

from symarc.states.datasets import build_parameter_dataset, require_arviz_extra
from symarc.states.grid import Grid
from symarc.states.run import Run
from symarc.states.state import State

_QUANTILES = frozendict({"5%": 0.05, "50%": 0.5, "95%": 0.95})


def build_run_dataset(run: Run) -> xarray.Dataset:
    require_arviz_extra("to_xarray")
    axes, (until, _, wrt) = ("t", "point"), run.query
    variables = {"f": (axes, run.f), "P": (axes, run.P), "energy": (axes[:1], run.energy)}
    for name in ("f_sensitivity", "P_sensitivity") if wrt else ():
        values = getattr(run, name)
        variables[name] = (*axes, "initial_point")[: values.ndim], values
    if wrt and run.event_occurred:
        values = np.asarray(run.event_time_sensitivity)
        variables["event_time_sensitivity"] = ("initial_point",)[: values.ndim], values
    labels = np.arange(run.start.n) if run.start.labels is None else [*map(str, run.start.labels)]
    dataset = xarray.Dataset(
        {
            name: (dimensions, values.astype(float))
            for name, (dimensions, values) in variables.items()
        },
        {"t": run.t.astype(float), "point": labels},
        {"hamiltonian": run.formula.text, "method": run.method},
    )
    if wrt in ("f", "P"):
        dataset.coords["initial_point"] = labels
    dataset.attrs |= {"wrt": wrt} if wrt else {}
    dataset.attrs |= {"until": until, "event_occurred": int(run.event_occurred)} if until else {}
    if run.start.point_set is None:
        return dataset
    return dataset.assign_coords(
        build_parameter_dataset(run.start.point_set, "to_xarray").data_vars
    )


def summarise_states(times: np.ndarray, states: Sequence[State]) -> xarray.Dataset:
    """Return the statistics of each parameter under the P of each state."""
    parameters = build_parameter_dataset(states[0].point_set, "summarise_parameters")
    require_arviz_extra("summarise_parameters", "arviz_stats")
    rows = [_summarise_state(parameters, state) for state in states]
    return xarray.concat(rows, "t", data_vars="all").assign_coords(t=times.astype(float))


def _summarise_state(parameters: xarray.Dataset, state: State) -> xarray.Dataset:
    masses = state.normalised_P.floats
    weighted = parameters.weighted(xarray.DataArray(masses, dims="point"))
    quantiles = weighted.quantile([*_QUANTILES.values()], dim="point")
    statistics = [weighted.mean("point"), weighted.std("point")]
    statistics += [quantiles.sel(quantile=level, drop=True) for level in _QUANTILES.values()]
    summary = xarray.concat(statistics, "statistic", data_vars="all").transpose(..., "statistic")
    pareto_k = np.nan if isinstance(state.point_set, Grid) else _estimate_pareto_k(masses)
    summary = summary.assign(ess=state.effective_sample_size, pareto_k=pareto_k)
    return summary.assign_coords(statistic=["mean", "sd", *_QUANTILES])


def _estimate_pareto_k(masses: np.ndarray) -> float:
    """ArviZ gives NaN, with a warning, where the largest weights are equal or too few."""
    with warnings.catch_warnings(action="ignore"):
        return float(array_stats.psislw(-np.log(masses[masses > 0]))[1])  # it negates its input
