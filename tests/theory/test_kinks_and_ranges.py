"""The theory's functions on formulas with kinks, special functions, ranges and assumptions."""

import math

import pytest
import sympy as sp

from symarc import Hamiltonian, InputError, State, Total, f, minimum_free_energy
from symarc.theory import (
    ArcHamiltonianSystem,
    derivative,
    directional_derivative,
    first_variation,
    least_shift_on_line,
    rate_along,
    variations_by_limit,
)

R = sp.Rational


@pytest.mark.parametrize(
    ("formula", "values", "expected"),
    [
        ("Total(Abs(f))", [-2, 3], [-1, 1]),
        ("Total(Max(f, 1) + 3*Min(f, 1))", [0, 2], [3, 1]),
        ("Total(Abs(f)**3 + Max(f, 0)**2)", [0, 1], [0, 5]),
        ("Total(softplus(f))", [0, "log(3)"], [0.5, 0.75]),
        ("Total(sigmoid(f))", [0, "log(3)"], [0.25, 3 / 16]),
        ("Total(erf(f))", [0, 1], [2 / math.sqrt(math.pi), 2 / math.sqrt(math.pi) / math.e]),
        ("Total(loggamma(f))", [1, 2], [-0.5772156649015329, 0.4227843350984671]),
        ("Total(Abs(softplus(f) - 1))", [0, "log(3)"], [-0.5, 0.75]),
        ("Var(f)", [1, 3], [-1, 1]),
        ("Cov(f, f**2)", [0, 2], [-1, 3]),
        ("KL(P, exp(-f))", [0, 2], [0.5, 0.5]),
    ],
)
def test_variation_by_limit_matches_the_closed_form(formula, values, expected):
    variation, _ = variations_by_limit(Hamiltonian(formula), State(values))
    assert variation.unique and [*map(float, variation.value)] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("formula", "declarations"),
    [
        ("Total(Abs(f))", {}),
        ("Total(Max(f, 0))", {"f": "-1 <= f <= 1"}),
        ("Total(sqrt(f)*softplus(f))", {"f": "nonnegative"}),
        # Every axis has slope 0, and the direction (1, -1) has slope 1.
        ("Max(0, Min(Total(a*f), -Total(b*f)))", {"a": [1, 0], "b": [0, 1]}),
        # Every axis has slope 0, and the feasible direction (1, 1) has slope 1.
        ("Min(Total(a*f), Total(b*f))", {"a": [1, 0], "b": [0, 1], "f": "nonnegative"}),
    ],
)
def test_a_kink_has_no_first_variation(formula, declarations):
    with pytest.raises(InputError, match="no first variation"):
        variations_by_limit(Hamiltonian(formula, **declarations), State([0, 0]))


def test_variations_by_limit_refuses_a_state_outside_the_natural_domain():
    with pytest.raises(InputError, match="not defined at this state"):
        variations_by_limit(Hamiltonian("Total(loggamma(f))"), State(["-1/2", 1]))


def test_first_variation_finds_a_kink_between_its_directions():
    with pytest.raises(InputError, match="kink"):
        first_variation(lambda x: abs(x[0]) + abs(x[1]) - abs(x[0] + x[1]), [0, 0])


def test_directional_derivative_takes_many_branches_and_piecewise():
    assert directional_derivative(lambda x: sp.Max(*x), [1, 1, 1], [1, 3, 2]) == 3
    ramp = lambda x: sp.Piecewise((2 * x[0] - 2, x[0] > 1), (0, True))  # noqa: E731
    assert [directional_derivative(ramp, [1], [v]) for v in (1, -1)] == [2, 0]


@pytest.mark.parametrize(
    "domain",
    [
        {"f": "0 <= f <= 1"},
        {"assumptions": ["f >= 0", "2*f <= 2"]},
        {"assumptions": "f*(1 - f) >= 0"},
    ],
)
def test_a_kink_at_the_end_of_a_range_has_a_one_sided_variation(domain):
    H = Hamiltonian("Total(Abs(f) + 3*Abs(f - 1))", **domain)
    assert variations_by_limit(H, State([0, 1, "1/2"]))[0].value == (-2, -2, -2)


def test_an_equality_assumption_adds_a_gauge():
    H = Hamiltonian("Total(f**2)", assumptions="Expect(f) == 0")
    in_f, in_P = variations_by_limit(H, State([-1, 1]))
    assert in_f.value == (-2, 2) and in_f.gauge == ((1, 1),) and len(in_P.gauge) == 2


def test_a_range_of_one_value_leaves_no_direction():
    H = Hamiltonian("Total(f**2)", f="1 <= f <= 1")
    assert len(variations_by_limit(H, State([1, 1]))[0].gauge) == 2


@pytest.mark.parametrize(
    "assumptions", ["Total(f**2) == 2", "Var(f) <= 0", ["f <= 1", "Total(f) <= 2"]]
)
def test_a_degenerate_cone_is_refused(assumptions):
    with pytest.raises(InputError, match=r"no direction|linearly dependent"):
        variations_by_limit(Hamiltonian("Total(f**3)", assumptions=assumptions), State([1, 1]))


def test_derivatives_use_sympys_functions():
    assert derivative("Total(Abs(f))", df=1) == Total(sp.sign(f))
    growth = Hamiltonian("-Expect(f)", P="positive")  # df/dt = f
    assert rate_along(growth, "Max(f, 1)").subs(f, 3) == 3
    assert rate_along(growth, "Abs(f)").subs(f, -3) == 3
    assert float(rate_along(growth, "loggamma(f)").subs(f, 1)) == pytest.approx(-0.5772156649)


@pytest.mark.parametrize("formula", ["Expect(Abs(f))", "Expect(log(f))", "Total(loggamma(f))"])
def test_the_system_refuses_a_state_without_a_field(formula):
    system = ArcHamiltonianSystem(Hamiltonian(formula))
    state, other = State([0 if "Abs" in formula else -1, 1]), State([2, 1])
    for compute in (
        lambda: system.speed(state),
        lambda: system.spread(other, state, R(1, 2)),
        lambda: system.defect(state, R(1, 2), R(1, 4)),
        lambda: system.residual(state, R(1, 2)),
    ):
        with pytest.raises(InputError, match=r"not defined|outside the domain"):
            compute()


def test_the_system_away_from_a_kink_and_at_the_ends_of_a_range():
    H = Hamiltonian("Expect(Abs(f))", f="-2 <= f < 4", P="positive")
    system, state = ArcHamiltonianSystem(H), State([-2], [1])
    assert state in system and State([4], [1]) not in system
    assert system.speed(state) == 3  # the field is (-|f|, P sign f)
    with pytest.raises(InputError, match="kink"):  # the first arc ends at f = 0
        ArcHamiltonianSystem(Hamiltonian("2*Expect(Abs(f))")).defect(State([1]), "1/2", "1/4")


def test_an_assumption_declares_the_weight():
    H = Hamiltonian(minimum_free_energy().expr, w=[1, 2], assumptions="f >= log(w)")
    assert ArcHamiltonianSystem(H).distance(State([1, 1]), State([1, 5])) == 2


def test_least_shift_on_line_takes_a_kink_only_at_zero():
    assert least_shift_on_line("theta**2 - Abs(theta)") == pytest.approx(0.25)
    with pytest.raises(InputError, match="least_shift"):
        least_shift_on_line("Abs(theta - 1)")
