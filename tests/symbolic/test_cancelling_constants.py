"""Constants whose digits cancel: SymPy must never act on a guess of their sign."""

import pickle

import mpmath
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from symarc import Hamiltonian, InputError, State
from symarc.symbolic.cancellation import find_rational_value

CONTEXT = mpmath.MPContext()
CONTEXT.dps = 400

# Each takes a small positive e, and is worked out by mpmath.
CONSTANTS = {
    "log(1 + {e})": lambda e: CONTEXT.log(1 + e),
    "acosh(1 + {e})": lambda e: CONTEXT.acosh(1 + e),
    "acos(1 - {e})": lambda e: CONTEXT.acos(1 - e),
    "(exp({e}) - 1)": lambda e: CONTEXT.exp(e) - 1,
    "log(cosh({e}))": lambda e: CONTEXT.log(CONTEXT.cosh(e)),
    "sinh(3 + {e})": lambda e: CONTEXT.sinh(3 + e),
    "(atan(2 + {e}) - atan(2))": lambda e: CONTEXT.atan(2 + e) - CONTEXT.atan(2),
    "loggamma(1 - {e})": lambda e: CONTEXT.loggamma(1 - e),
    "softplus(-100 + {e})": lambda e: CONTEXT.log1p(CONTEXT.exp(e - 100)),
}
# Each is a positive multiple of Total(f**2), or of its root: convex in f, and not concave.
MAGNITUDES = {
    "sqrt(Total(({c}*f)**2))": lambda c: 5 * abs(c),
    "Total(sqrt({c}**2*f**4))": lambda c: 25 * abs(c),
    "Total(Abs({c})*f**2)": lambda c: 25 * abs(c),
    "Total(Abs({c}*f)**2)": lambda c: 25 * c**2,
    "({c}**2)**(3/2)*Total(f**2)": lambda c: 25 * abs(c) ** 3,
    "Max({c}, -{c})*Total(f**2)": lambda c: 25 * abs(c),
}


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(
    constant=st.sampled_from([*CONSTANTS]),
    magnitude=st.sampled_from([*MAGNITUDES]),
    smallness=st.integers(1, 40),
    cancelled_digits=st.integers(1, 60),
    side=st.sampled_from([1, -1]),
    kind=st.sampled_from(["literal", "scalar", "vector"]),
)
def test_no_sign_or_verdict_is_wrong(constant, magnitude, smallness, cancelled_digits, side, kind):
    value = CONSTANTS[constant](CONTEXT.mpf(10) ** -smallness)
    nearby = CONTEXT.nstr(
        value * (1 + side * CONTEXT.mpf(10) ** -cancelled_digits), cancelled_digits + 3
    )
    difference = value - CONTEXT.mpf(nearby)
    small = f"1e-{smallness}"
    declarations = {
        "literal": {},
        "scalar": {"a": small, "b": nearby},
        "vector": {"a": [small] * 2, "b": nearby},
    }[kind]
    c = (
        f"({constant.format(e='a')} - b)"
        if declarations
        else f"({constant.format(e=small)} - {nearby})"
    )
    c = f"(Total({c})/2)" if kind == "vector" else c

    H = Hamiltonian(magnitude.format(c=c), **declarations)
    expected = MAGNITUDES[magnitude](difference)
    assert abs(CONTEXT.mpf(H(State([3, 4]), digits=20)) / expected - 1) < 1e-20
    assert H.concave_in_f(seconds=1).status != "proved"

    linear = Hamiltonian(f"{c}*Total(f**2)", **declarations).concave_in_f(seconds=1)
    assert linear.status != ("proved" if difference > 0 else "refuted")
    assert linear.status != "undecided" or kind == "vector"


def test_long_coefficient_of_a_logarithm_does_not_become_an_exponent():
    constant = 10**20 * sp.log(11) * (sp.sin(1) ** 2 + sp.cos(1) ** 2) - sp.log(3)
    assert find_rational_value(constant) is None


def test_norm_with_cancelling_coefficient_is_not_concave():
    H = Hamiltonian("sqrt(Total(((log(a) - b)*f)**2))", a="1.000000000001", b="1e-14")
    assert H.concave_in_f().status == "refuted"
    assert str(H(State([3, 4]), digits=20)) == "4.9499999999975e-12"
    for copy in pickle.loads(pickle.dumps(H)), Hamiltonian(H.expr), Hamiltonian(str(H.expr)):
        assert copy(State([3, 4])) == pytest.approx(4.9499999999975e-12, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    "formula, declarations",
    [
        ("Total(sqrt((log(1 + 1e-12) - 1e-14)**2*P))", {}),
        (
            "-Total(sqrt((log(w) - b)**2))*Total(P**2)",
            {"w": ["1.000000000000000001"] * 2, "b": "1e-20"},
        ),
    ],
)
def test_concave_function_with_cancelling_coefficient_is_refuted(formula, declarations):
    assert Hamiltonian(formula, **declarations).convex_in_P().status == "refuted"


def test_tiny_divisor_is_accepted():
    H = Hamiltonian("Total(f)/log1p(1e-30)")
    assert H(State([2])) == pytest.approx(2e30, rel=1e-9)
    assert "log" in repr(H) and "log" in sp.latex(H.d1)


@pytest.mark.parametrize(
    "constant",
    ["1/(log(6) - log(2) - log(3))", "sqrt(1e-14 - log(1 + 1e-12))", "asin(1 + log(1 + 1e-40))"],
)
def test_constant_outside_its_domain_is_refused(constant):
    with pytest.raises(InputError, match="not a finite real number"):
        Hamiltonian(f"{constant}*Total(f)")
