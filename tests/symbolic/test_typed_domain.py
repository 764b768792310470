"""A formula has the domain of its text, and no more and no less."""

import math
import pickle

import numpy as np
import pytest

from symarc import FlowError, Hamiltonian, InputError, State, Trajectory

# A formula, a value of f outside its domain, and its value at f = 2.
SIMPLIFIED = [
    ("-Total(exp(3*log(f)))", -1, -8),
    ("-Total(sqrt(f)**4)", -1, -4),
    ("-Total(f**3/f)", 0, -4),
    ("-Total(f**2 + 0*log(f))", 0, -4),
    ("-Total(f**2 + sqrt(f - 1) - sqrt(f - 1))", 0, -4),
    ("-Total(sin(asin(f/3))**2)", 4, -4 / 9),
    ("-Total(cosh(acosh(f))**2)", 0, -4),
    ("-Total(f**2/(1/(f - 1))/(f - 1))", 1, -4),
    ("-Total(f**2*coth(f)*tanh(f))", 0, -4),
    ("-Total(f**2*2*sinh(f)/(exp(f) - exp(-f)))", 0, -4),
    ("-Total(exp(c*log(f)))", -1, -4),
]


@pytest.mark.parametrize("formula, outside, value", SIMPLIFIED)
def test_simplification_does_not_widen_the_domain(formula, outside, value):
    H = Hamiltonian(formula, c=2)
    for copy in H, pickle.loads(pickle.dumps(H)), eval(repr(H)):
        assert copy(State([2])) == pytest.approx(value)
        for call in copy, copy.field, lambda state, copy=copy: copy.flow(state, 1):
            with pytest.raises(InputError, match="domain"):
                call(State([outside]))
    assert H.concave_in_f().status == "undecided"
    assert Hamiltonian(formula, c=2, f="2 <= f <= 2.5").concave_in_f().status == "proved"


def test_saved_run_keeps_the_domain(tmp_path):
    H = Hamiltonian("-Total(sqrt(f)**4)", P="real")
    H.flow(State([1]), 1).save(tmp_path / "run.json")
    assert Trajectory.load(tmp_path / "run.json").formula.constraints == H.formula.constraints != ()


def test_expectation_needs_its_integrand_at_points_without_mass():
    with pytest.raises(InputError, match="P != 0"):
        Hamiltonian("Expect(f/P)")(State([1, 2], [1, 0]))
    assert Hamiltonian("Expect(log(P*exp(f)))")(State([1, 2], [1, 0])) == 1


def test_formula_that_is_defined_nowhere_is_refused():
    with pytest.raises(InputError, match="finite real number"):
        Hamiltonian("Total(f)*(c/c)", c=0)


@pytest.mark.parametrize("formula", ["Total(log(f))", "Total(atanh(f + 3))", "log(Total(f))"])
def test_field_needs_the_domain_of_the_energy(formula):
    with pytest.raises(InputError, match="not defined"):
        Hamiltonian(formula).field(State([-1]))


@pytest.mark.parametrize("formula", ["sqrt(Total(P) - 1)", "sqrt(Total((f - Expect(f))*P))"])
@pytest.mark.parametrize("n", [None, 2])
def test_scope_is_never_empty(formula, n):
    H = Hamiltonian(formula)
    assert H.compatible(n).status == H.conserves_energy(n).status == "undecided"


def test_acot_is_defined_at_zero():
    H = Hamiltonian("Total(acot(f))")
    assert H(State([0, 1])) == pytest.approx(3 * math.pi / 4, rel=1e-12)
    assert H(State([-1e-30, 1e30])) == pytest.approx(-math.pi / 2, rel=1e-12)
    assert Hamiltonian("Total(acot(f - 0.1))")(State([0.1])) == pytest.approx(math.pi / 2)
    with pytest.raises(InputError, match="no derivative"):
        H.field(State([0, 1]))


@pytest.mark.parametrize("digits", [None, 20])
@pytest.mark.parametrize(
    "q, f, expected",
    [([2, 2], [-1, -2], [-1.5, -3.5]), ([0, 3, -2, 1], [0, -1, -2, 0], [0.25, 3.25, 0.5, 1.25])],
)
def test_flow_with_integer_vector_exponents(q, f, expected, digits):
    run = Hamiltonian("Total(f**q)", q=q, P="real").flow(State(f), t=1, digits=digits)
    assert np.array(run.P[-1], dtype=float) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("digits", [None, 20])
@pytest.mark.parametrize("exponent", ["q", "3*r"])
@pytest.mark.parametrize("fraction", [0.5, 2 + 1e-12])
def test_flow_with_integer_and_fractional_exponents(fraction, exponent, digits):
    q, f = np.array([2, fraction, -1, 0]), np.array([-1, 4, -2, -3.0])
    values = {"q": q} if "q" in exponent else {"r": [f"{x}/3" for x in q]}
    run = Hamiltonian(f"Total(f**({exponent}))", P="real", **values).flow(State(f), 1, digits)
    assert np.array(run.P[-1], dtype=float) == pytest.approx(0.25 + q * f ** (q - 1), rel=1e-9)


def test_fractional_exponent_keeps_its_domain():
    H = Hamiltonian("Total(f**q + P)", q=[2, "1/2"], P="real")  # f′ = -1
    assert H.flow(State(["1/2", 4]), 3).P[-1] == pytest.approx([0.5 - 6, 0.5 + 1], rel=1e-9)
    with pytest.raises(FlowError) as caught:
        H.flow(State(["1/2", 4]), 5)
    assert caught.value.t == pytest.approx(4)
    with pytest.raises(InputError, match="point 1"):
        H(State([1, -1]))


@pytest.mark.parametrize(
    "k, expected",
    [([0, "3/2"], [0, 0]), (["5/2", "3/2"], [0, 0]), ([1, "pi"], [1, 0]), ([0.0, 1.5], [0, 0])],
)
def test_field_with_fractional_exponents_at_zero(k, expected):
    H = Hamiltonian("Total(P*f**k)", k=k, P="real")
    assert H.field(State([0, 0], [1, 1]))[1].tolist() == expected


def test_field_with_zero_exponent_at_zero():
    H = Hamiltonian("Total(P*f**k)", k=[0, 1, 2], P="real")
    assert [x.tolist() for x in H.field(State([0, 0, 0], [1, 1, 1]))] == [[-1, 0, 0], [0, 1, 0]]
    assert [*H.on(3).hessian_f.diagonal()] == [0, 0, 2 * H.on(3).P[2]]
    with pytest.raises(InputError, match="divides by zero"):
        Hamiltonian("Total(f**k)", k=[-1, 2])(State([0, 1]))


@pytest.mark.parametrize(
    "q, status",
    [([2, 2], "proved"), ([2] * 50, "proved"), ([2, 4, 0], "proved"), ([2, 3], "refuted")],
)
def test_verdict_with_integer_vector_exponents(q, status):
    assert Hamiltonian("-Total(f**q)", q=q).concave_in_f().status == status


@pytest.mark.parametrize("corner, status", [(1e14, "proved"), (1e200, "proved"), (0.2, "refuted")])
def test_kernel_with_badly_scaled_diagonal(corner, status):
    index = np.arange(160)
    K = 0.5 ** abs(index[:, None] - index)
    K[0, 0] = corner  # the Schur complement is corner - 1/4
    assert Hamiltonian("-Total(f*Apply(K, f))", K=K).concave_in_f().status == status


def test_long_product_is_answered_or_refused():
    H = Hamiltonian("Total(" + "*".join(f"(f + {k})" for k in range(1, 101)) + ")")
    assert H.convex_in_P().status == "proved"
    with pytest.raises(InputError, match="limit of 30,000"):
        H.second_variation("f")
