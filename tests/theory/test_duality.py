import numpy as np
import pytest
import sympy as sp

from symarc import Hamiltonian, InputError, State, minimum_free_energy
from symarc.theory import DualPair, directional_derivative, first_variation, variations_by_limit


@pytest.mark.parametrize(
    ("function", "x", "v", "expected"),
    [
        (lambda x: abs(x[0]), [0], [-2], 2),
        (lambda x: abs(x[0] ** 2 - 1), [1], [-1], 2),
        (lambda x: sp.Max(*x), [1, 1], [2, 3], 3),
        (lambda x: sp.sqrt(x[0] ** 2 + x[1] ** 2), [0, 0], [3, 4], 5),
        (lambda x: sp.sqrt(x[0]), [0], [1], sp.oo),
        (lambda x: x[0] ** sp.Rational(3, 2), [0], [1], 0),
        (lambda x: sp.tan(x[0]), [0], [2], 2),
        (lambda x: sp.Piecewise((0, x[0] <= 0), (1, True)), [0], [1], sp.oo),
        (lambda x: x[0] ** 2, [0.1], [1], sp.Rational(1, 5)),
        # SymPy's limit of this quotient is infinite: it does not see the constants cancel.
        (lambda x: sp.log(sp.exp(-1 - x[0]) / 2 + sp.exp(x[0]) / 2), [0], [1], sp.tanh(sp.S.Half)),
    ],
)
def test_directional_derivative_matches_closed_forms(function, x, v, expected):
    found = directional_derivative(function, x, v)
    assert found == expected or abs(found - expected).evalf(40) < 1e-35


def test_a_kink_has_no_first_variation():
    with pytest.raises(InputError, match="no first variation"):
        first_variation(lambda x: abs(x[0]), [0])
    assert first_variation(lambda x: abs(x[0]), [0], directions=[[1]]).value == (1,)


def test_the_variation_depends_on_the_pairing():
    pair = DualPair([[0, 1], [2, 0]])
    found = first_variation(lambda x: 3 * x[0] + 4 * x[1], [0, 0], pair=pair)
    assert found.value == (2, 3) and found.unique


def test_the_gauge_of_the_free_energy():
    in_f, in_P = variations_by_limit(minimum_free_energy(), State([0, "log(3)"]))
    assert in_f.value == (sp.Rational(1, 4), sp.Rational(-1, 4)) and in_f.unique
    assert sp.expand(in_P.value[1] - in_P.value[0]) == 1 - sp.log(3)
    assert in_P.gauge == ((1, 1),)


def test_on_one_point_every_number_is_a_variation_in_P():
    assert variations_by_limit(minimum_free_energy(), State([2]))[1].gauge == ((1,),)


def test_directions_stay_in_the_domain():
    H = Hamiltonian("Total(f**(3/2) + P**(3/2))", f="nonnegative", P="positive")
    in_f, in_P = variations_by_limit(H, State([0, 4], [9, 0]))
    assert (in_f.value, in_P.value) == ((0, 3), (sp.Rational(9, 2), 0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DualPair([[1, 2], [2, 4]]), "no dual pair"),
        (lambda: DualPair([[1, 0, 0], [0, 1, 0]]), "no dual pair"),
        (lambda: DualPair(2)([1], [1, 2]), "give 2 numbers"),
        (lambda: directional_derivative(lambda x: sp.log(x[0]), [0], [1]), "its domain"),
        (lambda: directional_derivative(lambda x: sp.sqrt(x[0]), [0], [-1]), "its domain"),
        # Rounded at x and not at x + λ, this function would seem to jump.
        (lambda: directional_derivative(lambda x: 0.07 * x[0] ** 2 + 0.3, [3], [1]), "not exact"),
        (lambda: directional_derivative(lambda x: np.exp(x[0]), [0], [1]), "SymPy's functions"),
        (lambda: first_variation(lambda x: sp.Max(0, sp.Min(*x)), [0, 0]), "no first variation"),
        (lambda: variations_by_limit(minimum_free_energy(), State([0] * 21)), "limit of 20"),
        (lambda: variations_by_limit("Expect(f)", State([0])), "not a Hamiltonian"),
        (lambda: variations_by_limit(minimum_free_energy(), 3), "not a State"),
    ],
)
def test_invalid_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
