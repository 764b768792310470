"""Kinks that are met together, at the start or without end, against closed forms."""

import numpy as np
import pytest
import sympy as sp

from symarc import FlowError, Hamiltonian, State

both_number_types = pytest.mark.parametrize("digits", [None, 25], ids=["float", "digits"])

WELL = "Total(P**2/2 + a*Abs(f))"
CORNER = "Total(Abs(f)/4 + Abs(P)/4 + f + P)"  # from (3/4, -5/4) it meets both kinks at t = 1
a, x = sp.symbols("a x")


def run_flow(text, f, P, t, digits, **options):
    return Hamiltonian(text, P="real", a=1).flow(State(f, P), t, digits, **options)


def solve_well(height, speed, t):
    """Return f and P in WELL between the first two crossings, from a positive `height`."""
    impact = sp.sqrt(speed**2 + 2 * a * height)
    elapsed = t - (impact - speed) / a
    return sp.Matrix([-impact * elapsed + a * elapsed**2 / 2, impact - a * elapsed])


@both_number_types
@pytest.mark.parametrize("gap", ["0", "1e-12", "1e-40"])
def test_points_cross_at_one_time(gap, digits, assert_close):
    starts = [(1, sp.S.Half), (2, sp.Rational(3, 2)), (1 + sp.Rational(gap), sp.S.Half)]
    solutions = [solve_well(x, speed, 2) for _, speed in starts]
    f, P = zip(*starts, strict=True)

    def evaluate(expressions):
        return np.hstack([y.subs({a: 1, x: h}) for y, h in zip(expressions, f, strict=True)])

    run = run_flow(WELL, f, P, 2, digits, wrt="a")
    assert_close([run.f[-1], run.P[-1]], evaluate(solutions), digits)
    expected = evaluate([y.diff(a) for y in solutions])
    assert_close([run.f_sensitivity[-1], run.P_sensitivity[-1]], expected, digits)
    run = run_flow(WELL, f, P, 2, digits, wrt="f")
    expected = [*map(np.diag, evaluate([y.diff(x) for y in solutions]))]
    assert_close([run.f_sensitivity[-1], run.P_sensitivity[-1]], expected, digits)


@both_number_types
def test_two_margins_with_one_root(digits, assert_close):
    text = "Total(P**2/2 + a*(Abs(3*f - 1) + Max(1 - 3*f, 0) + Max(f - 1/3, 0)*3)/6)"
    run = run_flow(text, ["4/3"], ["1/2"], 2, digits, wrt="a")
    expected = solve_well(1, sp.S.Half, 2).diff(a).subs(a, 1)
    assert_close([run.f_sensitivity[-1], run.P_sensitivity[-1]], expected, digits)


@both_number_types
@pytest.mark.parametrize(
    ("text", "f", "P", "t", "state", "derivative"),
    [
        (
            "Total(P**2 + a*Max(f, 0)**2)/2",
            0,
            -1,
            1,
            ["sin(1)", "-cos(1)"],
            ["(cos(1) - sin(1))/2", "sin(1)/2"],
        ),
        ("Total(P**2 + a*Max(1/3 - f, 0)**2)/2", "1/3", -1, 1, ["4/3", -1], [0, 0]),
        (
            "Total(P**2 + a*f*Abs(f))/2",
            0,
            1,
            1,
            ["-sinh(1)", "cosh(1)"],
            ["-exp(-1)/2", "sinh(1)/2"],
        ),
        ("Total(P**2/2 + a*Max(f, 0)**2/2 + f)", 0, 0, 1, ["-1/2", 1], [0, 0]),
        ("Total(P**2 + a*Max(f, 0)**2)/2", 0, 0, 1, [0, 0], [0, 0]),
        ("Total(a*Max(t, 0)*P + Min(t, 1)*f)", 0, 1, -1, [0, "3/2"], [0, 0]),
        ("Total(a*Min(t, 1)*P)", 0, 1, 1, ["-1/2", 1], ["-1/2", 0]),
        ("Total(a*Max(f - 1, 0) + P)", "1 + 1e-60", 0, 2, [-1, "1e-60"], [0, "1e-60"]),
        ("Total(a*Max(1 - f, 0) - P)", "1 - 1e-200", 0, 2, [3, "-1e-200"], [0, "-1e-200"]),
        ("Total(a*Abs(f**3) + P)", 1, 0, 3, [-2, -7], [0, -7]),
        ("Total(a*Abs(f**2) + P)", 1, 0, 3, [-2, -3], [0, -3]),
    ],
)
def test_path_starts_or_ends_on_a_kink(text, f, P, t, state, derivative, digits, assert_close):
    run = run_flow(text, [f], [P], t, digits)
    assert_close([run.f[-1], run.P[-1]], state, digits)
    run = run_flow(text, [f], [P], t, digits, wrt="a")
    assert_close([run.f_sensitivity[-1], run.P_sensitivity[-1]], derivative, digits)


@both_number_types
@pytest.mark.parametrize("t", [1, -1])
def test_path_leaves_a_kink_at_which_the_field_jumps(t, digits, assert_close):
    run = run_flow(WELL, [0, 0], [2, -3], t, digits)
    assert_close([run.f[-1], run.P[-1]], [[-1.5 * t, 2.5 * t], [1, -2]], digits)


@both_number_types
def test_point_without_mass_may_stay_on_a_kink(digits, assert_close):
    H = Hamiltonian("a*Expect(Abs(f))", a=1, P="positive")
    run = H.flow(State([0, 1], [0, 1]), 2, digits, wrt="a")
    assert_close([run.f[-1], run.P_sensitivity[-1]], [[0, "exp(-2)"], [0, "2*exp(2)"]], digits)


@both_number_types
@pytest.mark.parametrize(
    ("text", "f", "P", "t", "cause"),
    [
        ("Total(P**2/2 - Abs(f))", 2, 2, 2, "tangent to a kink at point 0"),
        ("Total(P**2/2 + t*Abs(f))", 0, 0, 0, "may slide"),
        ("Total(P**2/2 - t*Abs(f))", 0, 0, 0, "may slide"),
        ("t*Total(Abs(f))", 0, 0, 0, "slides along a kink at point 0"),
        ("Max(t - 1/2, 0)*Total(Abs(f))", 0, 0, 0.5, "slides along a kink at point 0"),
        ("Total(Abs(f) - Abs(P))/9", 0, 0, 0, "may not be unique"),
        (WELL, 0, 0, 0, "may slide"),
        ("Total(Abs(f) - Abs(P))", 1, -1, 1, "may not be unique"),
        ("Total(P**2/2 + Abs(f)/(1 - t)**2)", 1, 0, 1, "crossings of a kink at point 0 accumulate"),
    ],
)
def test_flow_without_one_continuation_stops(text, f, P, t, cause, digits):
    with pytest.raises(FlowError, match=cause) as stop:
        run_flow(text, [f], [P], 3, digits)
    assert stop.value.t == pytest.approx(t, abs=1e-3)
    assert 0.9 * t <= stop.value.trajectory.t[-1] <= t


@both_number_types
@pytest.mark.parametrize(
    ("text", "f", "P", "options"),
    [
        (WELL, [1], ["1/2"], {"wrt": "a", "until": "t >= 1"}),
        ("Total(P**2 + Max(f, 0)**2)/2", [0], [0], {"wrt": "f"}),
        ("Total(P**2/2 + Abs(f - a/3)/9)", ["1/3"], [1], {"wrt": "a"}),
        (CORNER, ["3/4"], ["-5/4"], {"wrt": "f"}),
    ],
    ids=["event on a kink", "stays on a kink", "starts on a kink", "order matters"],
)
def test_one_sided_derivative_is_refused(text, f, P, options, digits):
    with pytest.raises(FlowError, match="no derivative"):
        run_flow(text, f, P, 2, digits, **options)


@both_number_types
def test_state_passes_a_corner_that_both_orders_cross(digits, assert_close):
    run = run_flow(CORNER, ["3/4"], ["-5/4"], 2, digits)
    assert_close([run.f[-1], run.P[-1]], ["-5/4", "3/4"], digits)


@both_number_types
def test_kink_of_the_relation_alone_allows_derivatives(digits, assert_close):
    text, until = "Total(P**2 + f**2)/2", "Total(Abs(P)) >= 1/2"
    run = run_flow(text, [1], [0], 2, digits, until=until, wrt="f")
    assert_close([run.f_sensitivity[-1], run.P_sensitivity[-1]], ["2/sqrt(3)", 0], digits)
