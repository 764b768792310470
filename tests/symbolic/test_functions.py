"""Special functions, kinks and the shorthands for sums, from text to values and verdicts."""

import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp

from symarc import (
    KL,
    Cov,
    Expect,
    Hamiltonian,
    InputError,
    P,
    State,
    Total,
    Var,
    f,
    sigmoid,
    softplus,
)

CONTEXT = mpmath.MPContext()
CONTEXT.dps = 300

# The text, the SymPy expression, the function in mpmath, and values of f.
FUNCTIONS = [
    ("softplus(f)", softplus(f), lambda x: CONTEXT.log1p(CONTEXT.exp(x)), [-90, 0, 0.3, 800]),
    ("sigmoid(f)", sigmoid(f), CONTEXT.sigmoid, [-300, 0, 0.3, 60]),
    ("loggamma(f)", sp.loggamma(f), CONTEXT.loggamma, [1e-30, 1.0000001, 1.46163214, 1e8]),
    ("erf(f)", sp.erf(f), CONTEXT.erf, [-14, 1e-30, 0.3, 5]),
    ("Abs(f - 1)", sp.Abs(f - 1), lambda x: abs(x - 1), [-2, 0.9999999999, 3]),
    ("Max(f, 0)", sp.Max(f, 0), lambda x: max(x, 0), [-0.1, 1e-30, 3]),
    ("Min(f, f**2)", sp.Min(f, f**2), lambda x: min(x, x**2), [-1e20, 1e-20, 3]),
]


@pytest.mark.parametrize("digits, tolerance", [(None, 1e-9), (40, 1e-40)])
@pytest.mark.parametrize("text, expr, function, values", FUNCTIONS, ids=[x[0] for x in FUNCTIONS])
def test_value_and_field(text, expr, function, values, digits, tolerance):
    H = Hamiltonian(f"Total({text})")
    for value in values:
        x = CONTEXT.mpf(repr(value))
        expected = function(x), CONTEXT.diff(function, x, h=CONTEXT.mpf("1e-90"))
        actual = H(State([value]), digits), H.field(State([value]), digits)[1][0]
        for a, b in zip(actual, expected, strict=True):
            assert abs(CONTEXT.mpf(a) - b) <= tolerance * abs(b)


@pytest.mark.parametrize("text, expr, function, values", FUNCTIONS, ids=[x[0] for x in FUNCTIONS])
def test_text_and_sympy_agree_and_print(text, expr, function, values):
    H = Hamiltonian(f"Expect({text.lower()})")
    assert H == Hamiltonian(Expect(expr)) == eval(repr(H)) == pickle.loads(pickle.dumps(H))
    assert H.expr == Expect(expr) and H.d2 == expr
    assert sp.latex(H.second_variation("f"))
    x, finite = 2.5, H.on(1)
    slope = finite.d1[0].subs({finite.f[0]: x, finite.P[0]: 1})
    assert float(slope) == pytest.approx(float(CONTEXT.diff(function, x)))
    assert sp.lambdify(f, H.d2)(x) == pytest.approx(float(function(CONTEXT.mpf(x))))


@pytest.mark.parametrize("digits", [None, 20])
@pytest.mark.parametrize(
    "formula, value",
    [
        ("Total(Abs(f))", 0),
        ("Total(Abs(f - 0.1))", 0.1),
        ("Total(Max(f, 1/3))", "1/3"),
        ("Min(Expect(f), 3)", 1),
        ("Total(Abs(f) + Abs(f**2 - f))", 0),
        ("Total(Abs(f - 0.1) + Abs(f**2 - 1.2*f + 0.11))", 0.1),
    ],
)
def test_field_at_a_kink_is_an_error(formula, value, digits):
    H, state = Hamiltonian(formula), State([value, 5])
    assert H(state, digits) > 0
    with pytest.raises(InputError, match="kink"):
        H.field(state, digits)


@pytest.mark.parametrize("formula", ["Max(f - 0.1, 0)**2", "(f - 0.1)*Abs(f - 0.1)"])
def test_field_exists_where_a_kink_is_smoothed(formula):
    rate = Hamiltonian(f"Total({formula})").field(State([0.1, 1.1]))[1]
    assert rate.tolist() == pytest.approx([0, 2], abs=0)


@pytest.mark.parametrize("value", [0, -1, -0.5])
def test_loggamma_needs_a_positive_argument(value):
    with pytest.raises(InputError, match="loggamma"):
        Hamiltonian("Total(loggamma(f))")(State([value]))


def test_shorthands_for_sums():
    state, q = State([1e12, 1e12 + 3], ["1/3", "2/3"]), sp.Symbol("q")
    for formula, expected in [
        ("Var(f)", 2),
        (Var(f), 2),
        ("Cov(f, P)", 2 / 9),
        (Cov(f, P), 2 / 9),
        ("KL(P, q)", np.log(2 / 3) / 3 + 2 * np.log(4 / 3) / 3),
        (KL(P, q), np.log(2 / 3) / 3 + 2 * np.log(4 / 3) / 3),
    ]:
        assert Hamiltonian(formula, q=[0.5, 0.5])(state) == pytest.approx(expected, rel=1e-9)
    assert Hamiltonian("KL(P, 1/2)")(State([0, 0], [1, 0])) == pytest.approx(np.log(2))


def test_declared_name_shadows_a_function():
    assert Hamiltonian("KL*max*Total(f)", KL=2, max=3)(State([1, 2])) == 18
    with pytest.raises(InputError, match="sigmoid is not a function"):
        Hamiltonian("Total(sigmoid(f))", sigmoid=2)


def test_sympy_spellings_of_kinks():
    H = Hamiltonian(Total(sp.Abs(sp.exp(f)) + sp.Max(f, -f, 1)))
    assert H(State([-2])) == pytest.approx(np.exp(-2) + 2)


@pytest.mark.parametrize(
    "formula, kind, expected",
    [
        ("-Expect(Abs(f))", "real", {"proved"}),
        ("Expect(Min(f, 1))", "real", {"proved"}),
        ("Expect(Max(f, 0))", "real", {"refuted", "undecided"}),
        ("Total(Abs(f) - f**2)", "real", {"refuted", "undecided"}),
        ("-Expect(softplus(f))", "real", {"proved"}),
        ("Expect(sigmoid(f))", "nonnegative", {"proved"}),
        ("Expect(sigmoid(f))", "real", {"refuted"}),
        ("-Expect(loggamma(f))", "positive", {"proved"}),
        ("-Expect(loggamma(f))", "real", {"undecided"}),
        ("Expect(loggamma(f))", "positive", {"refuted"}),
        ("Expect(erf(f))", "nonnegative", {"proved"}),
        ("Expect(erf(f))", "real", {"refuted"}),
        ("-Var(f)", "real", {"proved"}),
    ],
)
def test_concavity_of_each_function(formula, kind, expected):
    assert Hamiltonian(formula, f=kind).concave_in_f().status in expected
