import pytest
import sympy as sp

from symarc import Hamiltonian, InputError, State


@pytest.mark.parametrize("name", ["real", "nonnegative", "positive"])
def test_keywords_keep_a_lower_bound_that_is_named_like_a_kind(name):
    original = Hamiltonian("Total(f)", f=sp.Symbol(name), **{name: 2})
    copy = Hamiltonian("Total(f)", **original.formula.declarations.to_keywords())
    assert copy(State([3, 4])) == 7
    with pytest.raises(InputError):
        copy(State([1, 4]))
