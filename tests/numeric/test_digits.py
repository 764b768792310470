"""Formatting and rounding of the results that `digits=` returns."""

import decimal
import math

import mpmath
import numpy as np
import pytest

from symarc import Hamiltonian, InputError, State, minimum_free_energy


def evaluate(text, digits=30):
    return Hamiltonian("Total(f)")(State([text]), digits=digits)


def test_format_and_round_keep_every_digit():
    energy = minimum_free_energy()(State([2, 1]), digits=30)
    with mpmath.workdps(3), decimal.localcontext(prec=3, rounding=decimal.ROUND_UP):
        assert f"{energy:.20f}" == str(round(energy, 20)) == "-0.12011450695827752463"
    assert f"{energy}" == str(energy)


@pytest.mark.parametrize(
    "spec", [".3e", ".5f", "+012.2f", ">14.4g", ",.1f", ".2%", "E", "g", ".3", "*^20.3f"]
)
@pytest.mark.parametrize("text", ["0", "-0.0123456", "0.125", "98.7654321", "1e-20"])
def test_format_lays_out_numbers_as_float_does(text, spec):
    expected = format(float(text), spec + "g" * spec[-1].isdigit())
    assert format(evaluate(text), spec) == expected


def test_format_rounds_once_and_invents_no_digits():
    assert f"{evaluate('0.1234549', digits=5):.5f}" == "0.12345"
    assert f"{evaluate('1/3', digits=5):.25f}" == "0.333333" + 19 * "0"
    assert f"{evaluate('1/3', digits=5):>10}" == "  0.333333"


def test_format_handles_long_mantissas_and_exponents():
    assert f"{evaluate('1/3', digits=6_000):.5000f}" == "0." + 5_000 * "3"
    tiny, huge = (Hamiltonian("Total(exp(f))")(State([x]), digits=20) for x in (-(10**8), 10**8))
    assert f"{tiny:.3e} {tiny:.3f} {round(tiny, 5)}" == "6.452e-43429449 0.000 0.0"
    with pytest.raises(InputError, match="too large"):
        format(huge, ".2f")


def test_rounding_to_integers_is_exact():
    value = evaluate("10**20 + 2/3")
    assert (math.floor(value), math.ceil(value), round(value)) == (10**20, *[10**20 + 1] * 2)
    assert math.trunc(evaluate("-5/2")) == round(evaluate("-5/2")) == -2
    assert round(evaluate("1250"), -2) == 1200 and round(value, 10**9) == value


def test_negation_keeps_every_digit():
    third = evaluate("-1/3")
    assert f"{-third:.25f}" == f"{abs(third):.25f}" == "0." + 25 * "3"


def test_arrays_of_a_run_round_and_subtract_with_every_digit():
    run = Hamiltonian("-Expect(f)", P="positive").flow(State([1], [1]), 1, digits=30)
    for rounded in run.f.round(20), np.round(run.f, 20):
        assert str(rounded[-1][0]) == "2.71828182845904523536"
    assert np.log(run.f[-1]) == pytest.approx([1])
    (difference,) = run.f[-1] - np.array([math.e])
    assert float(difference) == pytest.approx(1.445646891729e-16, rel=1e-9, abs=0)
