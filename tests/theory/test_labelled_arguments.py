"""Labelled arguments of the theory's functions bind by name, or are refused."""

import pandas as pd
import pytest

from symarc import Hamiltonian, InputError, State, theory

F, P = pd.Series({"a": 1, "b": 2}), pd.Series({"b": 0.75, "a": 0.25})


def test_masses_and_weights_are_aligned():
    assert theory.relative_entropy(P, P.sort_index()) == 0
    assert theory.gibbs_free_energy(State(F, P), P) == 1.75
    assert theory.function_distance(State(F), State([1, 0]), weight=4 * P) == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    "call",
    [
        lambda: theory.distance(State(F), State(P)),
        lambda: theory.relative_entropy(State(F), State(P)),
        lambda: Hamiltonian("Total(q*r*f)", q=P, r=F),
    ],
)
def test_conflicting_labels_are_refused(call):
    with pytest.raises(InputError, match="disagree"):
        call()
