"""Walls, bumps and poles of random width and position, which no step may pass through.

SYMARC_WALL_CASES sets the number of cases of each test.
"""

import os

import mpmath
import numpy as np
import pytest
from scipy.optimize import brentq

from symarc import Hamiltonian, State

CASE_COUNT = int(os.environ.get("SYMARC_WALL_CASES", "18"))
MODES = [{}, {"digits": 20}, {"digits": 15, "certify": True}]
# Each is negligible at x = 0 from 100 widths away, and exceeds the kinetic energy 1/2 near x = 0.
BARRIERS = {
    "2/(1 + exp(X))": lambda mp, x: 2 / (1 + mp.exp(x)),
    "2*exp(-X**2)": lambda mp, x: 2 * mp.exp(-(x**2)),
    "1/X**16": lambda mp, x: x**-16,
    "1/(1/3 + X**2)**8": lambda mp, x: (mp.mpf(1) / 3 + x**2) ** -8,
    "1 - erf(X)": lambda mp, x: mp.erfc(x),
    "1/cosh(X)**2": lambda mp, x: mp.sech(x) ** 2,
}


def draw_case(seed, max_log_width=5):
    generator = np.random.default_rng(seed)
    width, distance = 10 ** -generator.uniform(0, max_log_width), 10 ** generator.uniform(2, 3)
    return f"{width:.3g}", f"{distance:.4g}", generator


def compute_delay(mp, barrier):
    """Return the extra time, in widths, of a bounce over a free flight to x = 0 and back."""
    turn = mp.findroot(lambda x: barrier(mp, x) - 0.5, (0.01, 3), solver="bisect", maxsteps=200)

    def integrand(u):  # x = turn + u**2
        return 2 * u * (1 / mp.sqrt(1 - 2 * barrier(mp, turn + u * u)) - 1)

    return 2 * (
        mp.quad(integrand, [0, 0.25, 0.5, 1, 2, 4, 8, 16, 64], method="gauss-legendre") - turn
    )


@pytest.fixture(scope="module")
def delays():
    mp = mpmath.MPContext()
    mp.dps = 35
    return {text: compute_delay(mp, barrier) for text, barrier in BARRIERS.items()}


@pytest.mark.parametrize("seed", range(CASE_COUNT))
def test_particle_bounces_off_barrier(seed, delays, wide):
    width, distance, _ = draw_case(seed)
    text, mode = [*BARRIERS][seed % len(BARRIERS)], MODES[seed // len(BARRIERS) % len(MODES)]
    H = Hamiltonian(f"Total(P**2/2 + {text.replace('X', f'((f + {distance})/{width})')})", P="real")
    run = H.flow(State([0], [1]), [f"3*{distance}"], **mode)
    expected = wide.mpf(distance) - wide.mpf(width) * delays[text]
    tolerance = 10.0 ** -mode.get("digits", 9)
    assert abs(wide.mpf(run.P[0][0]) + 1) < tolerance
    assert abs(wide.mpf(run.f[0][0]) / expected - 1) < tolerance


@pytest.mark.parametrize("seed", range(CASE_COUNT // 2))
def test_narrow_bump_adds_its_area(seed, wide):
    """f = t, and P gains the integral of a Gaussian."""
    width, distance, _ = draw_case(seed, max_log_width=9)
    mode = MODES[seed % len(MODES)]
    H = Hamiltonian(f"Total(erf((f - {distance})/{width}) - P)", P="real")
    run = H.flow(State([0], [1]), [2000], **mode)
    assert abs(wide.mpf(run.P[0][0]) - 3) < 3 * 10.0 ** -mode.get("digits", 9)


@pytest.mark.parametrize("seed", range(CASE_COUNT // 3))
def test_nodes_resolve_narrow_feature(seed):
    """f′ = w/(1 + x**2) with x = (f - c)/w, so x + x**3/3 grows at the rate 1; or a Gaussian."""
    generator = np.random.default_rng(seed)
    width, centre = (
        float(f"{x:.3g}") for x in (10 ** -generator.uniform(1, 3), generator.uniform(2, 9))
    )
    start = generator.uniform(1, 10, 3000)
    x = (start - centre) / width
    if seed % 2:
        shape, target = f"1/(1 + ((f - {centre})/{width})**2)", x + x**3 / 3 + 1
        expected = 2 * np.sinh(np.arcsinh(1.5 * target) / 3)
    else:  # f′ = w·sech(x), so sinh(x) grows at the rate 1
        shape, near = f"1/cosh((f - {centre})/{width})", np.clip(x, -100, 100)
        expected = x + np.arcsinh(np.sinh(near) + 1) - near
    run = Hamiltonian(f"-{width}*Expect({shape})", P="positive").flow(State(start), [1])
    np.testing.assert_allclose(run.f[0], centre + width * expected, rtol=1e-9)


def test_nodes_resolve_pole_that_none_of_them_sees():
    """With x = (f - 1.23)/w and g = (1 + x**2)**4, x′ = 1/g, and P/g is constant."""
    width, start = 1e-5, np.linspace(1, 2, 1_500)
    start[1] = 1.23001
    H = Hamiltonian(f"-{width}*Expect(1/(1 + ((f - 1.23)/{width})**2)**4)", P="positive")
    run = H.flow(State(start, np.ones(len(start))), [1])
    g = np.polynomial.Polynomial([1, 0, 1]) ** 4
    x = brentq(g.integ(lbnd=1) - 1, 1, 2, xtol=1e-15)
    assert run.P[0][1] == pytest.approx(g(x) / g(1), rel=1e-9)
