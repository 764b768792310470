"""pandas labels bind by name, or are refused."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from symarc import Hamiltonian, InputError, State, Trajectory, minimum_free_energy

F = pd.Series([1.0, 2.0], index=["a", "b"])
P = pd.Series([0.9, 0.1], index=["b", "a"])


def test_state_aligns_masses_and_theta_with_f():
    state = State(F, P, theta=pd.Series([20, 10], index=["b", "a"]))
    assert state.expect("f") == pytest.approx(1.9)
    assert state.expect("theta") == pytest.approx(19)


def test_state_aligns_a_sorted_table_by_its_default_index():
    table = pd.DataFrame({"f": [3.0, 1.0, 2.0], "P": [0.5, 0.2, 0.3]})
    assert State(table.f.sort_values(), table.P).expect("f") == pytest.approx(2.3)


def test_from_draws_aligns_columns_losses_and_weights():
    draws = {"mu": F, "sigma": pd.Series([7, 5], index=["b", "a"])}
    state = State.from_draws(draws, f=10 * P, weights=3 * P)
    assert state.theta.tolist() == [[1, 5], [2, 7]]
    assert state.f.tolist() == [1, 9]
    assert state.expect("sigma") == pytest.approx(6.8)
    from_table = State.from_draws(pd.DataFrame(draws), "0", weights=P)
    assert from_table.expect("mu") == pytest.approx(1.9)


def test_identical_repeated_labels_are_accepted():
    chains = pd.concat([pd.DataFrame({"mu": [1.0, 2.0]}), pd.DataFrame({"mu": [3.0, 6.0]})])
    assert State.from_draws(chains, chains.mu).expect("f") == 3


def test_labels_follow_a_state_through_runs_files_and_pickles(tmp_path):
    run = minimum_free_energy().flow(State(F, P), 1)
    run.save(tmp_path / "run.json")
    indicator = pd.Series([1, 0], index=["b", "a"])
    for each in run, Trajectory.load(tmp_path / "run.json"), pickle.loads(pickle.dumps(run)):
        assert each.expect(indicator) == pytest.approx(run.P[:, 1])
    expected = 0.9 / (0.9 + 0.1 * np.e)
    assert run.start.posterior().expect(indicator) == pytest.approx(expected)


def test_matrix_columns_are_aligned_with_its_rows():
    K = pd.DataFrame([[0, 2], [3, 0]], index=["a", "b"], columns=["b", "a"])
    assert Hamiltonian("Total(f*Apply(K, f))", K=K)(State(F)) == 2 * 1**2 + 3 * 2**2


def test_parameter_with_the_state_labels_is_accepted():
    assert Hamiltonian("Total(q*f)", q=P.sort_index())(State(F)) == pytest.approx(1.9)


@pytest.mark.parametrize(
    "call",
    [
        lambda: State(F, pd.Series([0.5, 0.5], index=["a", "c"])),
        lambda: State(F, pd.Series([0.5, 0.5])),
        lambda: State(pd.Series([1, 2, 3], [*"aab"]), pd.Series([1, 0, 0], [*"aba"])),
        lambda: State([1, 2], P, theta=F),
        lambda: State.on_grid(F, P, (0, 1), 2),
        lambda: State(F).expect(pd.Series([1, 2], index=["x", "y"])),
        lambda: State.from_draws([F, P], [0, 0]),
        lambda: State.from_draws({"mu": F, "sigma": P.iloc[:1]}, "0"),
        lambda: Hamiltonian("Total(q*f)", q=P)(State(F)),
        lambda: Hamiltonian("Total(q*f)", q="probability").subs(q=P).flow(State(F), 1),
        lambda: Hamiltonian("Total(q*r*f)", q=P, r=F)(State([1, 2])),
        lambda: Hamiltonian("Total(Apply(K, f))", K=pd.DataFrame(np.eye(2), index=["a", "b"])),
        lambda: Hamiltonian("Total(Apply(K, f))", K=pd.DataFrame({"b": P, "a": P}))(State(F)),
    ],
)
def test_conflicting_labels_are_refused(call):
    with pytest.raises(InputError, match="the labels of .* disagree"):
        call()


def test_on_grid_aligns_arguments_with_its_axes():
    priors = pd.Series({"b": stats.norm(1), "a": stats.norm()})
    state = State.on_grid(0, priors, {"a": (-9, 9), "b": (-9, 9)}, pd.Series({"b": 50, "a": 40}))
    assert state.point_set.shape == (40, 50)
    assert state.expect("b") == pytest.approx(1)
