import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy as sp

from symarc import Hamiltonian, InputError, State, Total, f, minimum_free_energy
from symarc.theory import ArcField, ArcHamiltonianSystem, derivative, hausdorff, largest, rate_along

SQUARE = ArcField(lambda x, s: x + s * x * x, lambda x, y: abs(x - y), Fraction)
LINEAR = ArcHamiltonianSystem(Hamiltonian("-Expect(f)", P="positive"), weight=2)  # field (f, -P)


def test_the_quantities_of_assumption_1_are_exact():
    x, v, t, s = Fraction(3, 2), Fraction(1, 5), Fraction(1, 3), Fraction(1, 7)
    assert SQUARE.speed(x) == x**2
    assert SQUARE.spread(x, v, t) == x + v
    assert SQUARE.spread(x, x, t) == 0
    assert SQUARE.defect(x, t, s) == x**3 * (2 + t * x)
    assert SQUARE.speed_near(1, 2, [0, 2, 3]) == 4


def test_residual_vanishes_only_on_a_solution():
    s = Fraction(1, 10**6)
    assert SQUARE.residual(lambda t: 1 / (1 - t), 0, s) == s / (1 - s)
    assert SQUARE.residual(lambda t: 1 + 2 * t, 0, s) == 1


def test_the_speed_of_a_curved_arc_is_approached_from_below():
    field = ArcField(lambda x, s: x + s * s, lambda x, y: abs(x - y))
    assert field.speed(0, 4) == 1.75 < field.speed(0, 1000) < 2


def test_composed_arcs_follow_a_rotation():
    turn = ArcField(lambda p, s: p + s * np.array([-p[1], p[0]]), math.dist)
    assert turn.solve(np.array([1.0, 0]), "pi", 20_000)[-1] == pytest.approx([-1, 0], abs=1e-3)


def test_hausdorff_distance_of_finite_sets():
    assert hausdorff([0, 10], [0]) == hausdorff([0], [0, 10]) == 10
    assert hausdorff([(0, 0)], [(3, 4), (0, 1)]) == 5
    assert hausdorff([(0, 0)], [(3, 4)], lambda a, b: np.abs(np.subtract(a, b)).sum()) == 7


def test_the_system_of_a_linear_field():
    a, b = State([4], [1]), State([6], [4])
    assert LINEAR.speed(a) == LINEAR.defect(a, "1/3", "1e-40") == pytest.approx(4)
    assert LINEAR.spread(a, b, "1e-40") == pytest.approx((1 - 6) / 7)
    assert LINEAR.spread(a, a, 1, digits=5) == 0
    with mpmath.workdps(80):
        s = mpmath.mpf(10) ** -12
        expected = (2 * (mpmath.expm1(s) - s) + 2 * (mpmath.expm1(-s) + s)) / s
        assert abs(LINEAR.residual(a, "1e-12", digits=30) / expected - 1) < 1e-30


def test_a_field_that_vanishes_has_speed_0():
    system = ArcHamiltonianSystem(Hamiltonian("Total((P - 1/3)**2)", P="real"))
    assert system.speed(State([1], ["1/3"]), digits=10) == 0


def test_a_constant_field_has_no_defect():
    system = ArcHamiltonianSystem(Hamiltonian("Total(f)/3", P="real"))
    assert system.defect(State([1], [1]), "1/3", "1/7") == system.residual(State([1], [1]), 1) == 0


def test_the_weight_of_the_domain_is_that_of_the_metric():
    a, b = State([2, 2], [1, 0]), State([2, 2], [0, 1])
    assert ArcHamiltonianSystem(minimum_free_energy([2, 5])).distance(a, b) == 7
    assert ArcHamiltonianSystem(minimum_free_energy(3)).distance(a, b) == 6
    assert a not in ArcHamiltonianSystem(minimum_free_energy([2, 8]))


def test_a_symbol_stays_inside_a_sum_unless_it_is_a_scalar():
    q, v = sp.Symbol("q", positive=True), sp.Symbol("v")
    assert derivative(Total(q * f), df=v) == Total(q * v)
    assert derivative(Total(q * f), df=v, scalars=[q]) == q * Total(v)


def test_largest_accepts_numbers_that_are_not_balls():
    assert largest([1, Fraction(5, 2), "2"]) == 2.5


def test_rates_use_the_values_of_parameters():
    H = Hamiltonian("-c*Expect(f)", P="positive", c=3)
    assert str(rate_along(H, "c*f")) == "9*f"


@pytest.mark.parametrize(
    "call",
    [
        lambda: SQUARE(1, 2),
        lambda: SQUARE.spread(1, 2, 0),
        lambda: SQUARE.defect(1, "2/3", "2/3"),
        lambda: SQUARE.solve(1, 3, 2),
        lambda: SQUARE.solve(1, 1, 0.5),
        lambda: SQUARE.speed_near(1, -1, [2]),
        lambda: ArcField(1, 2),
        lambda: hausdorff([], [1]),
        lambda: hausdorff([0, math.nan], [1]),
        lambda: hausdorff([(0, 0)], [1]),
        lambda: largest([]),
        lambda: rate_along("Expect(f)", "f"),
        lambda: ArcHamiltonianSystem("Expect(f)"),
        lambda: LINEAR.speed(State([1], [-1])),
        lambda: rate_along(LINEAR.H, "x*f"),
    ],
)
def test_invalid_input_is_refused(call):
    with pytest.raises(InputError):
        call()
