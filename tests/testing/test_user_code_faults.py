"""Faults in users' float code that a lenient tolerance or a skipped example would hide.

Each is refuted with the default settings, and the correct version passes. Set SYMARC_TEST_SEEDS=10
to run that many seeds with the default number of examples.
"""

import os

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.special import expit, logsumexp, xlogy

from symarc import Hamiltonian, minimum_free_energy
from symarc.testing import (
    conservation,
    energy_matches,
    field_matches,
    flow_conservation,
    flow_matches,
)

SEEDS = range(int(os.environ.get("SYMARC_TEST_SEEDS", 1)))
CORRECT_EXAMPLE_COUNT = 100 if len(SEEDS) > 1 else 20

BOLTZMANN = 1.38e-23
FREE = minimum_free_energy()
TEMPERED = Hamiltonian("-log(Expect(exp(-beta*f)))/beta - Expect(f)", beta="positive")
UNDERFLOWING = Hamiltonian("Expect(f) + Expect(exp(-f**4))")
OVERFLOWING = Hamiltonian("Expect(f) + Expect(1/(1 + exp(f**4)))")
TINY = Hamiltonian("1.38e-23*Expect(f**2)")
TINY_FREE = Hamiltonian("1e-200*(-log(Expect(exp(-f))) - Expect(f))")
VARIANCE = Hamiltonian("Expect((f - Expect(f))**2)")
ENTROPY = Hamiltonian("Total(f*log(f))", f="nonnegative")
LINEAR = Hamiltonian("Expect(f)", P="positive")
SLOW = Hamiltonian("1e-8*Expect(f)", P="positive")
REPLICATOR = Hamiltonian("(Expect(f**2) - Expect(f)**2)/2")


def compute_energy(f, P, beta=1):
    return -np.log(P @ np.exp(-beta * f)) / beta - f @ P


def compute_field(f, P, beta=1):
    ratio = np.exp(-beta * f) / (P @ np.exp(-beta * f))
    return np.array([f + ratio / beta, (ratio - 1) * P])


def compute_replicator_field(f, P):
    return np.array([f * (P @ f) - f**2 / 2, P * (f - P @ f)])


def freeze_masses(threshold, field=compute_field):
    return lambda f, P: field(f, P) * [np.ones(len(f)), threshold < P]


def to_float32(function):
    return lambda *args, **values: function(
        *map(np.float32, args), **{name: np.float32(value) for name, value in values.items()}
    )


def make_rk4(field, step_count=200, executed_count=None):
    def flow(f, P, t):
        y, h = np.array([f, P]), t / step_count
        for _ in range(executed_count or step_count):
            k1 = field(*y)
            k2 = field(*(y + h / 2 * k1))
            k3 = field(*(y + h / 2 * k2))
            y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + field(*(y + h * k3)))
        return y

    return flow


def make_solver(field, method="DOP853", **options):
    def flow(f, P, t):
        def compute_rates(_, y):
            return field(*y.reshape(2, -1)).ravel()

        run = solve_ivp(compute_rates, (0, t), [*f, *P], method, rtol=1e-10, atol=1e-12, **options)
        return run.y[:, -1].reshape(2, -1)

    return flow


def detect_large_f(_, y):
    return y[0] - 3


detect_large_f.terminal = True


def solve_linear(f, P, t):
    return f * np.exp(-t), P * np.exp(t)


FAULTS = {
    "clipping, with an underflow": energy_matches(
        UNDERFLOWING, lambda f, P: P @ np.clip(f, -6, 6) + P @ np.exp(-(f**4))
    ),
    "clipping, with an overflow": energy_matches(
        OVERFLOWING, lambda f, P: P @ np.clip(f, -8, 8) + P @ (1 / (1 + np.exp(f**4)))
    ),
    "clipping, in float32": energy_matches(
        UNDERFLOWING, to_float32(lambda f, P: P @ np.clip(f, -20, 20) + P @ np.exp(-(f**4)))
    ),
    "clipping, in a field with an underflow": field_matches(
        UNDERFLOWING,
        lambda f, P: (-np.minimum(f, 10) - np.exp(-(f**4)), P * (1 - 4 * f**3 * np.exp(-(f**4)))),
    ),
    "clipping of the masses in a field": field_matches(
        FREE, lambda f, P: (compute_field(f, P)[0], (compute_field(f, P)[0] - f - 1) * (P + 1e-20))
    ),
    "clipping of the masses after a flow": flow_matches(
        LINEAR, lambda f, P, t: solve_linear(f, np.maximum(P, 1e-15), t)
    ),
    "NaN for large f, with an underflow": energy_matches(
        UNDERFLOWING, lambda f, P: P @ np.where(f < 10, f, np.nan) + P @ np.exp(-(f**4))
    ),
    "NaN from a square root, with an underflow": energy_matches(
        UNDERFLOWING, lambda f, P: P @ (10 - np.sqrt(10 - f) ** 2) + P @ np.exp(-(f**4))
    ),
    "NaN on the boundary of f": energy_matches(ENTROPY, lambda f, P: f @ np.log(f)),
    "masked entries": field_matches(
        FREE, lambda f, P: tuple(np.ma.masked_where(P < 1e-9, x) for x in compute_field(f, P))
    ),
    "tiny scale: zero energy": energy_matches(TINY, lambda f, P: 0.0),
    "tiny scale: wrong constant": energy_matches(TINY, lambda f, P: 1.380649e-23 * P @ f**2),
    "tiny scale: zero field": field_matches(TINY, lambda f, P: (0 * f, 0 * P)),
    "tiny scale: flipped field": field_matches(
        TINY_FREE, lambda f, P: -1e-200 * compute_field(f, P)
    ),
    "tiny scale: field that does not conserve": conservation(
        TINY, lambda f, P: (BOLTZMANN * f**2, 2 * BOLTZMANN * f * P)
    ),
    "tiny scale: small f": energy_matches(
        Hamiltonian("Expect(f)"), lambda f, P: round(P @ f, 13), largest=1e-15
    ),
    "tiny scale: identity flow": flow_matches(SLOW, lambda f, P, t: (f, P)),
    "tiny scale: flow that gains energy": flow_conservation(
        Hamiltonian("1e-20*Expect(f)", P="positive"), lambda f, P, t: (f, 1.001 * P)
    ),
    "frozen masses under 1e-15": field_matches(FREE, freeze_masses(1e-15)),
    "frozen masses under 1e-25": field_matches(FREE, freeze_masses(1e-25)),
    "frozen masses, in float32": field_matches(
        FREE, lambda f, P: np.float32(freeze_masses(1e-12)(f, P))
    ),
    "frozen masses in a flow": flow_matches(FREE, make_solver(freeze_masses(1e-12))),
    "frozen masses in a replicator flow": flow_matches(
        REPLICATOR, make_rk4(freeze_masses(1e-20, compute_replicator_field), 50)
    ),
    "early termination: one step short": flow_matches(FREE, make_rk4(compute_field, 200, 199)),
    "early termination: at an event": flow_matches(
        FREE, make_solver(compute_field, events=detect_large_f)
    ),
    "early termination: last output time missing": flow_matches(
        FREE, make_solver(compute_field, t_eval=np.arange(0, 0.1, 0.01))
    ),
    "early termination: no result": flow_matches(
        LINEAR, lambda f, P, t: solve_linear(f, P, t) if P.min() > 1e-9 else None
    ),
    "early termination: after a decay": flow_matches(
        LINEAR, lambda f, P, t: (f * np.exp(-min(t, 4.9999)), P * np.exp(t)), t=5, n=2
    ),
    "early termination: a truncated series": energy_matches(
        Hamiltonian("1e-15*Expect(exp(f/30))"),
        lambda f, P: 1e-15 * P @ np.polyval([1 / 24, 1 / 6, 1 / 2, 1, 1], f / 30),
    ),
    "float32: off by 0.1%": energy_matches(
        FREE, to_float32(lambda f, P: 1.001 * compute_energy(f, P))
    ),
    "a constant that fits float32": energy_matches(
        Hamiltonian("1 + 1e-9*Expect(f)"), lambda f, P: 1.0
    ),
}

CORRECT = {
    "underflow": energy_matches(UNDERFLOWING, lambda f, P: P @ f + P @ np.exp(-(f**4))),
    "underflow in a field": field_matches(
        UNDERFLOWING, lambda f, P: (-f - np.exp(-(f**4)), P * (1 - 4 * f**3 * np.exp(-(f**4))))
    ),
    "overflow": energy_matches(OVERFLOWING, lambda f, P: P @ f + P @ (1 / (1 + np.exp(f**4)))),
    "underflow under a logarithm": energy_matches(
        Hamiltonian("log(Expect(exp(-f**4)))"), lambda f, P: np.log(P @ np.exp(-(f**4)))
    ),
    "no overflow": energy_matches(OVERFLOWING, lambda f, P: P @ (f + expit(-(f**4)))),
    "boundary of f": energy_matches(ENTROPY, lambda f, P: xlogy(f, f).sum()),
    "expanded variance": energy_matches(VARIANCE, lambda f, P: P @ f**2 - (P @ f) ** 2),
    "log-sum-exp": energy_matches(FREE, lambda f, P: -logsumexp(np.log(P) - f) - f @ P),
    "tiny energy": energy_matches(TINY, lambda f, P: BOLTZMANN * P @ f**2),
    "tiny field": field_matches(TINY, lambda f, P: (-BOLTZMANN * f**2, 2 * BOLTZMANN * f * P)),
    "tiny free field": field_matches(TINY_FREE, lambda f, P: 1e-200 * compute_field(f, P)),
    "tiny conservation": conservation(
        TINY, lambda f, P: (-BOLTZMANN * f**2, 2 * BOLTZMANN * f * P)
    ),
    "small f": energy_matches(Hamiltonian("Expect(f)"), lambda f, P: P @ f, largest=1e-15),
    "nearly constant": energy_matches(
        Hamiltonian("1 + 1e-9*Expect(f)"), lambda f, P: 1 + 1e-9 * P @ f
    ),
    "one point": energy_matches(FREE, compute_energy, n=1),
    "field": field_matches(FREE, compute_field),
    "slow flow": flow_matches(SLOW, lambda f, P, t: solve_linear(f, P, 1e-8 * t)),
    "long flow": flow_matches(LINEAR, solve_linear, t=5, n=2),
    "DOP853": flow_matches(FREE, make_solver(compute_field)),
    "RK45": flow_matches(REPLICATOR, make_solver(compute_replicator_field, "RK45")),
    "RK4": flow_matches(REPLICATOR, make_rk4(compute_replicator_field, 50)),
    "flow conservation": flow_conservation(FREE, make_solver(compute_field)),
    "float32 energy": energy_matches(FREE, to_float32(compute_energy)),
    "float32 underflow": energy_matches(
        UNDERFLOWING, to_float32(lambda f, P: P @ f + P @ np.exp(-(f**4)))
    ),
    "float32 as a Python float": energy_matches(
        FREE, lambda f, P: float(to_float32(compute_energy)(f, P))
    ),
    "float32 field": field_matches(FREE, to_float32(compute_field)),
    "float32 underflow in another order of factors": field_matches(
        FREE,
        to_float32(lambda f, P: (compute_field(f, P)[0], P * np.exp(-f) / (P @ np.exp(-f)) - P)),
        n=20,
    ),
    "float32 tempered field": field_matches(TEMPERED, to_float32(compute_field)),
    "float32 tiny energy": energy_matches(TINY, to_float32(lambda f, P: BOLTZMANN * (P @ f**2))),
    "float32 conservation": conservation(FREE, to_float32(compute_field)),
    "float32 flow": flow_matches(REPLICATOR, to_float32(make_rk4(compute_replicator_field, 20))),
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", FAULTS)
@pytest.mark.usefixtures("no_shrinking")
def test_fault_is_refuted(name, seed):
    assert FAULTS[name].run(seed).status == "refuted"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", CORRECT)
def test_correct_code_passes(name, seed):
    CORRECT[name].check(seed, CORRECT_EXAMPLE_COUNT)
