"""Euler's scheme (12) and the splitting scheme."""

import numpy as np
import pytest

from symarc import FlowError, Hamiltonian, InputError, State, minimum_free_energy

THREE = State([2, 1, "1/2"])
P_AT_ONE = [0.16075139079276139, 0.31070742025206649, 0.52854118895517212]  # data/flows.json


@pytest.mark.parametrize(("scheme", "order"), [("euler", 1), ("splitting", 2)])
def test_measured_order(scheme, order):
    runs = [getattr(minimum_free_energy(), scheme)(THREE, 1, step) for step in (0.01, 0.005)]
    coarse, fine = (abs(run.P[-1] - P_AT_ONE).sum() for run in runs)
    assert np.log2(coarse / fine) == pytest.approx(order, abs=0.02)


@pytest.mark.parametrize("digits", [None, 40])
def test_euler_iterates_are_exact(digits, wide):
    run = Hamiltonian("-Expect(f)", P="positive").euler(State([1], [1]), 3, 0.1, digits)
    truths = wide.mpf("1.1") ** 30, wide.mpf("0.9") ** 30
    for value, truth in zip((run.f[1][0], run.P[1][0]), truths, strict=True):
        assert abs(wide.mpf(value) / truth - 1) < 10.0 ** -(digits or 9)
    assert "first order" in run.method


def test_splitting_keeps_the_simplex_at_a_step_where_euler_leaves_it():
    H = minimum_free_energy()
    P = H.splitting(THREE, 6, 2).P[-1]
    assert P.min() > 0
    assert P.sum() == pytest.approx(1, abs=1e-12)
    with pytest.raises(FlowError, match="leaves the domain"):
        H.euler(THREE, 6, 2)


def test_bad_requests():
    with pytest.raises(InputError, match="multiples"):
        minimum_free_energy().euler(THREE, 1, 0.3)
    with pytest.raises(InputError, match="positive step"):
        minimum_free_energy().euler(THREE, 1, 0)
    with pytest.raises(InputError, match="another field"):
        Hamiltonian("-Expect(f)").splitting(THREE, 1, 0.5)


@pytest.mark.parametrize("digits", [None, 15])
@pytest.mark.parametrize("size", [1e-20, 1e-70])
def test_euler_on_a_rate_whose_terms_cancel(size, digits):
    run = Hamiltonian("Expect(exp(f) - 1)", P="positive").euler(State([size]), 1, "1/2", digits)
    assert float(run.f[-1][0]) == pytest.approx(size / 4, rel=1e-14, abs=0)
