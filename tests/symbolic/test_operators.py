"""Total, Expect and Apply under SymPy's own operations."""

import numpy as np
import pytest
import sympy as sp

from symarc import Apply, Expect, Hamiltonian, InputError, P, State, Total, f, minimum_free_energy

b, q, K = sp.symbols("b q K")


def test_substitution_reaches_the_measure():
    H = minimum_free_energy()
    assert H.d1.subs(P, q) == q * sp.exp(-f) / Total(q * sp.exp(-f)) - q
    assert Expect(f * P).xreplace({P: q}) == Total(f * q**2)
    doubled = Hamiltonian(H.expr.subs(P, 2 * P), P="positive")
    assert doubled(State([0, 1], [1, 1])) == pytest.approx(-np.log(2 + 2 / np.e) - 2)


@pytest.mark.parametrize(
    "expr",
    [Expect(sp.sin(b * f)) / b, -sp.log(Expect(sp.exp(-b * f))) / b, (Total(P ** (1 + b)) - 1) / b],
)
def test_limit_under_a_sum_stays_unevaluated(expr):
    assert isinstance(sp.limit(expr, b, 0), sp.Limit)


def test_derivative_by_a_scalar_passes_under_sums():
    assert sp.diff(Expect(sp.exp(-b * f)), b) == -Expect(f * sp.exp(-b * f))
    assert sp.diff(Total(f * Apply(K, b**2 * f)), b) == 2 * Total(f * Apply(K, b * f))
    for variable in f, P, K:
        assert sp.diff(Expect(Apply(K, f)), variable).has(sp.Derivative)


def test_lambdify_sums_arrays():
    values, masses = np.array([1.0, 2.0]), np.array([0.5, 0.5])
    assert sp.lambdify((f, P), Expect(f))(values, masses) == 1.5
    assert sp.lambdify((f, P), Expect(f), dummify=True)(values, masses) == 1.5
    assert sp.lambdify((f, K), Total(f * Apply(K, f)))(values, [[2, 1], [1, 2]]) == 14
    slope = sp.lambdify((f, K), Hamiltonian("Total(f*Apply(K, f))", K="matrix").d1)
    assert slope(values, np.array([[0, 1], [0, 0]])).tolist() == [2, 1]
    with pytest.raises(InputError, match="depends on n"):
        sp.lambdify(b, Total(b))(2.0)
