"""The limb arithmetic's own functions, against FLINT, and the kernel's cache."""

import numpy as np
import pytest
import sympy as sp
from flint import arb
from numba.core import caching

from symarc import Hamiltonian, State
from symarc.flow.control import Control
from symarc.flow.problem import BallProblem, Problem
from symarc.flow.system import Y
from symarc.flow.taylor.limb_kernel import LimbKernel, LimbSettings
from symarc.flow.taylor.path import TaylorPath
from symarc.numeric.compiled.compiler import entry_point
from symarc.precision import precision
from symarc.states.domain_checks import validate_inputs


@pytest.mark.parametrize("tolerance_bits", [60, 120, 180, 700])
@pytest.mark.parametrize(
    ("text", "compute_rate", "max_exponent"),
    [
        ("exp(f)", arb.exp, 1),
        ("exp(-f)", lambda x: -(-x).exp(), 3),
        ("log(f)", lambda x: 1 / x, 1),
        ("f*log(f) - f", arb.log, 200),
        ("f**7/3", lambda x: 7 * x**6 / 3, 0),
    ],
)
def test_rounding_is_within_proved_radius(text, compute_rate, max_exponent, tolerance_bits):
    """f is constant, so P(1) is the field at f, and its only error is rounding."""
    generator = np.random.default_rng(tolerance_bits)
    f = 10 ** generator.uniform(-2 if max_exponent < 100 else -200, max_exponent, 40)
    formula = Hamiltonian(f"Total({text})", P="real").formula
    problem = Problem(formula, validate_inputs(formula, State(f, 0 * f)), merge=False)
    settings = LimbSettings(tolerance_bits, floor_bits=5000, is_certified=True)
    with precision(2000):
        balls = BallProblem(problem)
        path = TaylorPath(
            problem, lambda s: LimbKernel(balls, s, settings), problem.system, 1, Control(999), 2000
        )
        path.evaluate(sp.S.One, sp.S.One)
        for x, value in zip(f.tolist(), path.kernel.read_coordinates()[Y], strict=True):
            assert value.contains(compute_rate(arb(repr(x))))
            assert value.rel_accuracy_bits() > tolerance_bits - 20


def test_kernel_runs_without_cache_directory(monkeypatch):
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])

    def add_one(x):
        return x + 1

    assert entry_point(add_one)(1) == 2
