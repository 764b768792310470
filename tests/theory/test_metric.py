from fractions import Fraction

import flint
import mpmath
import numpy as np
import pytest

from symarc import InputError, State
from symarc.theory import distance, function_distance, measure_distance


def test_the_metric_is_equation_16():
    a, b = State([1, -2, "1/3"], ["1/2", "1/2", 0]), State([0, 4, 1], ["1/4", "1/4", "1/2"])
    w = [1, 4, 3]
    assert function_distance(a, b, w) == pytest.approx(1.5)
    assert measure_distance(a, b, w) == pytest.approx(2.75)
    assert distance(a, b, w) == distance(b, a, w) == pytest.approx(4.25)
    assert distance(a, b, 2) == pytest.approx(3 + 2)


def test_distance_between_close_states_is_accurate():
    a = State(["1/3", 10**9])
    b = State([Fraction(1, 3), 10**9 + Fraction(1, 7 * 10**40)])
    assert distance(a, b) == pytest.approx(1 / 7e40, rel=1e-12, abs=0)
    assert str(distance(a, b, digits=12)) == "1.428571428571e-41"


def test_a_float_is_its_shortest_decimal():
    assert distance(State(np.array([0.1 + 1e-16])), State(["0.1"])) == pytest.approx(1e-16, abs=0)


@pytest.mark.parametrize("digits", [None, 30])
def test_equal_states_have_distance_0(digits):
    assert (
        distance(State(["log(4)", "1/3", 0.1]), State(["2*log(2)", "1/3", "1/10"]), 3, digits) == 0
    )


def test_distance_on_large_states():
    rng = np.random.default_rng(0)
    f, g = rng.normal(size=(2, 200_000))
    assert distance(State(f), State(g)) == pytest.approx(abs(f - g).max())


def test_the_callers_precision_is_neither_used_nor_changed(monkeypatch):
    monkeypatch.setattr(flint.ctx, "prec", 10)
    with mpmath.workdps(5):
        text = str(distance(State([0]), State(["1/3"]), digits=30))
    assert (text, flint.ctx.prec) == ("0." + "3" * 31, 10)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((State([0]), State([0, 1])), "same Θ"),
        ((State([0], theta=[1]), State([0], theta=[2])), "values of theta"),
        ((State([0], theta=[0.5]), State([1]), "theta"), "w ≥ 1"),
        ((State([0]), [0]), "not a State"),
        ((State([0]), State([1]), [1, 2]), "make them equal"),
        ((State([0]), State([1]), "0.99999999999999999999"), "w ≥ 1"),
        ((State([0]), State([1]), None, 0), "digits"),
    ],
)
def test_invalid_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        distance(*arguments)
