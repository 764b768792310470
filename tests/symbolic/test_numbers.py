"""Constants, long arrays and matrices keep their exact values."""

import pickle
from decimal import Decimal

import mpmath
import numpy as np
import pytest
import sympy as sp

from symarc import Hamiltonian, InputError, P, State, f
from symarc.symbolic.arrays import LAZY_ENTRY_COUNT, ExactArray
from symarc.symbolic.constants import get_sign
from symarc.symbolic.exact import to_exact_number, to_float
from symarc.symbolic.term_order import order_positive_first


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("acosh(1 + 1e-40)", 2**0.5 * 1e-20),
        ("acos(1 - 1e-30)", 2**0.5 * 1e-15),
        ("atanh(1 - 1e-30)", np.log(2e30) / 2),
        ("log(cosh(1e-20))", 5e-41),
        ("log(10**300) - log(10**300 + 2)", -2e-300),
        ("acot(-1/3) + atan(3) - 1", -1),
        ("log(4) - 2*log(2)", 0),
        ("sin(1)**2 + cos(1)**2 - 1", 0),
    ],
)
def test_constants_have_their_floats_and_signs(text, expected):
    assert to_float(to_exact_number(text)) == pytest.approx(expected, rel=1e-15, abs=0)
    assert get_sign(to_exact_number(text)) == np.sign(expected)
    assert Hamiltonian("Total(f)")(State([text])) == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("filler", "last"),
    [
        ("0.5", "0.1"),
        ("0.5", "1.000000000000000056e-01"),
        ("0.5", "-1e-400"),
        ("0.5", "1e400"),
        ("0.5", "-0.0"),
        ("0.5", "1/3"),
        (1, 2**53 + 1),
        (0.5, -(2**53) - 1),
        (1, 0.1),
        (0.5, Decimal("0.10000000000000001")),
    ],
)
def test_long_and_short_lists_parse_equally(filler, last):
    long, expected = ExactArray([filler] * LAZY_ENTRY_COUNT + [last], "f"), sp.Rational(str(last))
    for array in long, long[-2:], pickle.loads(pickle.dumps(long)):
        assert array.exact[-1] == to_exact_number(array.given[-1]) == expected
        assert (array.floats[-1], array.signs[-1]) == (to_float(expected), sp.sign(expected))


@pytest.mark.parametrize("last", [True, None, "x", "1e", float("nan"), "inf", mpmath.pi])
@pytest.mark.parametrize("filler", [1, 0.5, "0.5"])
def test_error_names_the_invalid_entry_of_a_long_list(filler, last):
    with pytest.raises(InputError, match=rf"f\[{LAZY_ENTRY_COUNT}\]"):
        State([filler] * LAZY_ENTRY_COUNT + [last])


def test_a_float_exponent_of_a_number():
    H = Hamiltonian("Total((f/2)**a)*10**a", a=1 / 3)
    assert H(State([3])) == pytest.approx(15 ** (1 / 3), rel=1e-14)
    with pytest.raises(InputError, match="fewer digits"):
        Hamiltonian("Total((12*f)**a)", a=1 / 3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sqrt((log1p(1e-30) - 1e-40)**2)", 1e-30 - 1e-40),
        ("sqrt((acosh(1 + 1e-40) - 1e-25)**2)", 2**0.5 * 1e-20 - 1e-25),
        ("sqrt(1/log1p(1e-30) - 1)", 1e15),
    ],
)
def test_constant_that_sympy_would_misjudge(text, expected):
    assert to_float(to_exact_number(text)) == pytest.approx(expected, rel=1e-14, abs=0)


def test_semidefinite_matrices():
    H, x = Hamiltonian("Expect(Apply(K, P))", K="psd matrix"), np.linspace(0, 1, 30)
    kernel = np.exp(-(np.subtract.outer(x, x) ** 2))
    for fine in np.ones((30, 30)), kernel + 1e-10 * np.eye(30), [[2, "sqrt(2)"], ["sqrt(2)", 1]]:
        assert H.subs(K=fine).formula.declarations.n == len(fine)
    for bad, cause in [
        (kernel, "just under 0.*add"),
        ([[1, 1], [1, "1 - 1e-30"]], "just under 0"),
        ([[1, 2], [2, 1]], "eigenvalue -1;"),
        ([[1, 0], [1, 1]], "not symmetric"),
    ]:
        with pytest.raises(InputError, match=cause):
            H.subs(K=bad)


def test_a_reordered_sum_differs_only_in_print():
    plain = f - P
    formatted = order_positive_first(plain)
    assert (str(formatted), sp.latex(formatted)) == ("f - P", "f - P")
    assert formatted == plain and plain == formatted and hash(formatted) == hash(plain)
    assert sp.exp(formatted) - sp.exp(plain) == 0 and pickle.loads(pickle.dumps(formatted)) == plain


@pytest.mark.parametrize(
    "summand",
    ["cot(sin((1 + P)*expm1(1e9)))", "cosh(f**(1e9*f))", "9**cos(f**(E/1e-30**P))"],
)
def test_oversized_values_raise_input_error(summand):
    for state in State([2, "1/2"], ["1/4", "3/4"]), State([2], [1]):
        with pytest.raises(InputError, match="cannot be distinguished|past the range"):
            Hamiltonian(f"Total({summand})")(state)


def test_large_values_still_cancel():
    H = Hamiltonian("Expect(exp(f)) - exp(Expect(f))")
    assert H(State([10**12, 10**12]), digits=10) == 0
