"""Float64 flows on more points than one block of the kernel holds, with a partial last block."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from symarc import Hamiltonian, State

POINT_COUNT = 2_087


def compute_entropy_field(f, P):
    ratio = np.exp(-f) / (P @ np.exp(-f))
    return f + ratio - (np.log(P) + 1) / 2, P * (ratio - 1)


def compute_pendulum_field(f, P):
    return -P * (1 + np.cos(f) / 2), np.sin(f) * (1 - P**2 / 4) + 1 / (3 + f) ** 2


@pytest.mark.parametrize(
    ("text", "domain", "compute_field"),
    [
        (
            "-log(Expect(exp(-f))) - Expect(f) + Expect(log(P))/2",
            "positive",
            compute_entropy_field,
        ),
        ("Total(P**2*(2 + cos(f))/4 - cos(f) - 1/(3 + f))", "real", compute_pendulum_field),
    ],
)
def test_every_point_agrees_with_scipy(text, domain, compute_field):
    f, P = np.random.default_rng(3).uniform(1, 2, (2, POINT_COUNT))
    P /= P.sum()
    run = Hamiltonian(text, P=domain).flow(State(f, P), [0.5])
    expected = solve_ivp(
        lambda _, y: np.concatenate(compute_field(*y.reshape(2, -1))),
        (0, 0.5),
        np.r_[f, P],
        "DOP853",
        rtol=3e-14,
        atol=1e-20,
    ).y[:, -1]
    assert run.f.dtype == float
    np.testing.assert_allclose(np.r_[run.f[0], run.P[0]], expected, rtol=1e-9)


@pytest.mark.parametrize("index", [0, 1_023, 1_024, POINT_COUNT - 1])
def test_narrow_barrier_reflects_a_point_in_any_block(index):
    f, P = np.full(POINT_COUNT, 5.0), np.full(POINT_COUNT, -1.0)
    f[index], P[index] = 1, 1
    H = Hamiltonian("Total(P**2/2 + exp(-10000*f**2))", P="real")
    run = H.flow(State(f, P), [2])
    assert run.P[0, index] == pytest.approx(-1, rel=1e-9)
    np.testing.assert_allclose(np.delete(run.f[0], index), 7, rtol=1e-9)
