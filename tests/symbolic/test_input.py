"""Formulas, declarations and numbers, as people type them and mistype them."""

import decimal
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from symarc import Expect, Hamiltonian, InputError, State, Total, f
from symarc.symbolic.exact import to_exact_number
from symarc.symbolic.formula import Formula
from symarc.symbolic.literals import format_exact


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Total(f^2 − ln(P))", "Total(f**2 - log(P))"),
        ("Total(2·f² × P⁻¹)", "Total(2*f**2/P)"),
        ("-Total(-f^2*2^3^2)", "-Total(-512*f**2)"),
        ("β*λ*Total(f)*π", "beta*lam*Total(f)*pi"),
        ("lambda*Total(f)", "lam*Total(f)"),
        ("\n Total(f)\n - 0.1*Expect(f)", "Total(f) - Expect(f)/10"),
        ("Total(log(f, 2) + arctan(f) + √(P))", "Total(log(f)/log(2) + atan(f) + P**(1/2))"),
    ],
)
def test_alternative_spellings_parse_equally(typed, meant):
    names = {"beta": "real", "lam": "real"}
    assert Hamiltonian(typed, **names).expr == Hamiltonian(meant, **names).expr


@pytest.mark.parametrize("name", ["beta", "gamma", "lam", "N", "S", "E", "I", "n", "formula", "v"])
def test_any_name_can_be_a_parameter(name):
    H = Hamiltonian(f"{name}*Total(f**2)", **{name: "positive"})
    assert H.d1 == 2 * sp.Symbol(name) * f
    assert H.subs(**{name: 3})(State([2])) == 12


@pytest.mark.parametrize(
    ("text", "declare", "message"),
    [
        ("S(P**2)", {}, "Total"),
        ("E(f)", {}, "Expect"),
        ("Total(gamma(f))", {}, "gamma is not supported"),
        (Total(sp.besseli(0, f)), {}, "besseli is not supported"),
        ("Total(bta*f)", {"beta": 1}, "did you mean beta"),
        ("Total(p)", {}, "did you mean P"),
        ("f*P", {}, "scalar"),
        ("Total(2f)", {}, r"write \*"),
        ("Total(f", {}, "parentheses"),
        ("Total(f) # - Total(P)", {}, "cannot read"),
        ("__import__('os').getcwd()", {}, "cannot read"),
        ("", {}, "empty"),
        ("Total(f)/0", {}, "not a finite real"),
        ("log(-1)*Total(f)", {}, "not a finite real"),
        ("Total(f)/c", {"c": 0}, "not a finite real"),
        ("Total(K*f)", {"K": "matrix"}, "outside Apply"),
        ("Total(Apply(q, f))", {"q": "vector"}, "matrix first"),
        ("Total(f)", {"c": "postive"}, "did you mean 'positive'"),
        ("Total(f)", {"P": "Simplex"}, "not a domain"),
        ("Total(f)", {"f": "nonneg"}, "not a domain"),
        ("Total(f)", {"q": [1, 2], "r": [1]}, "differ in length"),
        ("Total(f)", {"K": [[1, 2], [3]]}, "rows"),
        ("Total(f)", {"c": float("nan")}, "finite"),
        ("9**9**9", {}, "limit"),
        ("1e999999999", {}, "limit"),
        ("Total(((2*f)**9999)**9999)", {}, "limit"),
        ("exp(999999999*log(2))", {}, "limit"),
        ("exp(exp(exp(100)))", {}, "limit"),
        ("2**c", {"c": 10**9}, "limit"),
        ("Total(" + "sin(" * 100 + "f" + ")" * 101, {}, "limit"),
        ("(" * 1000 + "1" + ")" * 1000, {}, "limit"),
        ("+".join(["Total(f)"] * 5000), {}, "limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_invalid_formulas_are_refused(text, declare, message):
    with pytest.raises(InputError, match=message):
        Hamiltonian(text, **declare)


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("positive", 0),
        ("probability", [0.5, 0.6]),
        ("probability", [0, 1]),
        ("positive matrix", [[1, 0], [1, 1]]),
        ("psd matrix", [[1, 1], [1, "0.99999999999999999999"]]),
        ("weight", [1, "0.99999999999999999999"]),
        ("vector", 1),
    ],
)
def test_a_value_must_be_of_its_kind(kind, value):
    with pytest.raises(InputError, match="declared"):
        Hamiltonian("Total(f)", c=kind).subs(c=value)


def test_text_is_not_given_to_sympy():
    with pytest.raises(InputError, match="not the text"):
        Expect("f")


@pytest.mark.parametrize(
    "value",
    [0.1, "0.1", "1/10", " 1e-1 ", Fraction(1, 10), decimal.Decimal("0.1"), np.float32(0.1)]
    + [sp.Float(0.1), sp.Float("0.1", 50)],
    ids=repr,
)
def test_a_tenth_is_exact(value):
    assert to_exact_number(value) == sp.Rational(1, 10)


def test_an_mpf_is_its_binary_value():
    assert to_exact_number(mpmath.mpf(3) / 8) == sp.Rational(3, 8)


@given(st.fractions() | st.floats(allow_nan=False, allow_infinity=False))
def test_numbers_round_trip_through_text(value):
    assert to_exact_number(format_exact(to_exact_number(value))) == sp.Rational(
        Fraction(str(value))
    )


TOKENS = (
    "f P c q K K.T Total( Expect( Apply(K, exp( log( sqrt( sin( atanh( ( ( ) ) ) ) + - * / ** ^ , "
    "0 1 2 0.5 9999 1e400 pi E . _ [ ] ' : = lambda if λ − ² \\ \x00 \ud800"
)
FORMULAS = st.recursive(
    st.sampled_from(["f", "P", "c", "q", "0", "1", "-1", "2", "0.5", "9999", "1e400", "pi"]),
    lambda parts: (
        st.builds("({}){}({})".format, parts, st.sampled_from([*"+-*/^"]), parts)
        | st.builds(
            "{}({})".format,
            st.sampled_from(["Total", "Expect", "exp", "log", "sqrt", "tan", "acos", "coth"]),
            parts,
        )
    ),
    max_leaves=8,
)


@settings(max_examples=1500)
@given(
    st.text(max_size=30)
    | st.lists(st.sampled_from(TOKENS.split(" ")), max_size=14).map("".join)
    | FORMULAS.map("Total({})".format)
)
def test_any_text_is_read_back_or_refused(text):
    try:
        formula = Hamiltonian(text, c="real", q="vector", K="matrix").formula
    except InputError as error:
        assert str(error)
    else:
        again = Formula.read(str(formula.source), formula.declarations.to_keywords())
        assert again.source.free_symbols == formula.source.free_symbols


@pytest.mark.parametrize(
    ("text", "declare", "advice"),
    [
        ("H = Expect(f)", {}, "right-hand side"),
        ("0,5*Expect(f)", {}, "with a point"),
        ("∑(f)", {}, "write Total"),
        ("Expect(√f)", {}, "write sqrt"),
        ("Expect(log f)", {}, "in parentheses"),
        ("Expect(f) +", {}, "lacks"),
        ("Expect(f)", {"p": "positive"}, "for the domain, write P"),
        ("Expect(f)", {"in": 2}, "cannot name"),
        ("E*exp(1)*Expect(f)", {"E": 2}, "both declared and built in"),
        ("Total(f)/Total(f - f)", {}, "not a finite real"),
        (lambda f, P: f, {}, "give text or a SymPy expression"),
    ],
)
def test_error_suggests_the_valid_syntax(text, declare, advice):
    with pytest.raises(InputError, match=advice):
        Hamiltonian(text, **declare)
