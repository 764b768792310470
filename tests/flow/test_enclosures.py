"""The proved bounds, at an order so low that truncation is nearly all of the error."""

import pytest
import sympy as sp
from flint import arb

from symarc import FlowError, Hamiltonian, State
from symarc.flow.control import Control
from symarc.flow.problem import BallProblem, Problem
from symarc.flow.taylor import limb_solver
from symarc.flow.taylor.limb_kernel import LimbKernel, LimbSettings
from symarc.flow.taylor.path import TaylorPath
from symarc.precision import precision
from symarc.states.domain_checks import validate_inputs

E, X = sp.exp, sp.Symbol("x")
SETTINGS = LimbSettings(tolerance_bits=40, floor_bits=1000, is_certified=True)


def make_potential_case(potential):
    """With H = V(f) - P, f = 1/2 + t and P = 3 + V(f) - V(1/2)."""
    change = potential.subs(X, sp.Rational(5, 2)) - potential.subs(X, sp.S.Half)
    text = f"Total({potential.subs(X, sp.Symbol('f'))} - P)"
    return text, "real", (["1/2"], [3]), [None, 3 + change]


POTENTIALS = [
    *(g(X) for g in (sp.log, sp.atan, sp.sqrt, sp.loggamma)),
    *(g(5 * X) for g in (sp.sin, sp.cos, sp.erf, sp.exp)),
    *(X * g(X) for g in (sp.log, sp.atan, sp.loggamma)),
    X * sp.erf(5 * X),
    X**30,
]


@pytest.mark.parametrize(
    ("text", "kind", "start", "expected"),
    [
        ("Total(f**2 + P**2)/2", "real", ([1], [0]), [sp.cos(2), sp.sin(2)]),
        ("Total(P**4 - f**4)/32", "real", ([1], [-1]), [sp.sqrt(2), -sp.sqrt(2)]),
        (
            "-log(Expect(exp(-f))) - Expect(f)",
            "positive",
            ([1], [2]),
            [E(2) * (1 + sp.log(2 / (1 + E(-2)))), 1 + E(-2)],
        ),
        *map(make_potential_case, POTENTIALS),
    ],
)
def test_radius_contains_truncation_error(text, kind, start, expected):
    formula = Hamiltonian(text, P=kind).formula
    problem = Problem(formula, validate_inputs(formula, State(*start)), merge=False)
    with precision(300):
        balls = BallProblem(problem)
        path = TaylorPath(
            problem,
            lambda s: LimbKernel(balls, s, SETTINGS),
            problem.system,
            1,
            Control(10**4),
            300,
        )
        path.evaluate(sp.S(2), sp.S(2))
        values = balls.compute_state(path.kernel.read_coordinates())
        for value, exact in zip(values, expected, strict=True):
            if exact is not None:
                error = abs(value.mid() - arb(str(sp.N(exact, 80))))
                assert abs(value) * 2.0**-80 < error < value.rad() < abs(value) * 2.0**-20


def test_radius_stays_small_where_tanh_saturates(monkeypatch, wide):
    monkeypatch.setattr(limb_solver, "_MAX_EXTRA_BITS", 0)
    text = "Total(erf(2*f))/3 + Expect(tanh(4*f))*Expect(2*log(P)) - Expect(exp(-30*(f - 1)**2))"
    H, state = Hamiltonian(text, P="positive"), State([-1.146, -1.033, 1.925], [0.91, 1e-9, 0.66])
    certified, plain = H.flow(state, [4], 30, certify=True), H.flow(state, [4], 40)
    for value, radius, expected in zip(
        certified.f[0], certified.f_radius[0], plain.f[0], strict=True
    ):
        assert abs(wide.mpf(value) - wide.mpf(expected)) <= radius < 1e-30


def test_radius_out_of_reach_is_attributed_to_certify(monkeypatch):
    """Expect(erf(2*f)) is conserved, which bounds on absolute values cannot use."""
    monkeypatch.setattr(limb_solver, "_MAX_EXTRA_BITS", 500)
    H = Hamiltonian("Expect(2*erf(2*f))**2", P="positive")
    state = State([1.48, -0.852, 1.198], [0.5, 0.96, 0.77])
    assert H.flow(state, [4], 15).error < 1e-15
    with pytest.raises(FlowError, match="proved error bound grows .* omit certify=True"):
        H.flow(state, [4], 15, certify=True)


def test_long_steps_do_not_inflate_radius(wide):
    """f = -exp(30t) and P = exp(-30t), since Expect(f) is conserved. Both series are entire."""
    run = Hamiltonian("15*Expect(f)**2", P="real").flow(State([-1], [1]), [1], 60, certify=True)
    assert abs(wide.mpf(run.f[0][0]) + wide.exp(30)) <= run.f_radius[0][0] < 1e-46
