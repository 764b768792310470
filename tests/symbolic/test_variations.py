"""Derived variations against SymPy's own differentiation of the formula written out."""

import json
import pickle
import random
from pathlib import Path

import pytest
import sympy as sp

from symarc import Apply, Expect, Hamiltonian, InputError, P, Total, f, minimum_free_energy

DATA = Path(__file__).parents[1] / "data"
CASES = [
    (case["H"], case["declare"])
    for name in ("hamiltonians", "kernels")
    for case in json.loads((DATA / f"{name}.json").read_text())
] + [
    ("Total(sin(f*Expect(cosh(f - Total(P*f**2))))) + Total(1)*Expect(f)**2", {}),
    ("Total(P**f + 2**(f*P) + tan(f) + asin(P) + atanh(f/2) + acosh(2 + f) + sech(P))", {}),
    ("Total(Apply(A, exp(Apply(A.T, f*P)))*f)/Total(Apply(A, 1))", {"A": "matrix"}),
    ("Expect((f - Expect(f))**3)**2 + Expect(P**a)", {"a": "positive"}),
]


def expand_components(expr, i=None):
    """The formula for n = 3, by a route that shares nothing with the package."""
    if isinstance(expr, Total | Expect):
        weight = P if isinstance(expr, Expect) else 1
        return sum(expand_components(weight * expr.args[0], j) for j in (1, 2, 3))
    if isinstance(expr, Apply):
        name, flipped = str(expr.args[0]).removesuffix(".T"), str(expr.args[0]).endswith(".T")
        entry = "{0}{2}_{1}" if flipped else "{0}{1}_{2}"
        return sum(
            sp.Symbol(entry.format(name, i, j)) * expand_components(expr.args[1], j)
            for j in (1, 2, 3)
        )
    if expr.is_Symbol and expr.name in ("f", "P", "q", "v", "u"):
        return sp.Symbol(f"{expr.name}{i}")
    return expr.func(*(expand_components(arg, i) for arg in expr.args)) if expr.args else expr


def assert_equal_at_a_point(left, right, H):
    draw = random.Random(1)
    symbols = sorted(sp.Tuple(*left, *right).free_symbols, key=str)
    point = {s: sp.Float(draw.uniform(0.1, 0.3), 40) for s in symbols}
    matrix = H.formula.declarations.parameters.get("K")
    for i in (1, 2, 3):
        for j in (1, 2, 3):
            if matrix is not None and matrix.value is not None:
                point[sp.Symbol(f"K{i}_{j}")] = matrix.value.exact[i - 1][j - 1]
            elif matrix is not None and matrix.kind == "psd matrix":
                point[sp.Symbol(f"K{i}_{j}")] = sp.Float(1, 40) / (i + j)
    for a, b in zip(left, right, strict=True):
        assert abs((a - b).xreplace(point).evalf(30)) < 1e-25


@pytest.mark.parametrize(("text", "declare"), CASES)
def test_variations_match_direct_differentiation(text, declare):
    H = Hamiltonian(text, **declare)
    energy, finite = expand_components(H.expr), H.on(3)
    v = sp.symbols("v1:4")
    for name, derived, listed, hessian in [
        ("f", H.d1, finite.d1, finite.hessian_f),
        ("P", H.d2, finite.d2, finite.hessian_P),
    ]:
        variables = sp.symbols(f"{name}1:4")
        direct = [energy.diff(x) for x in variables]
        assert_equal_at_a_point([expand_components(derived, i) for i in (1, 2, 3)], direct, H)
        assert_equal_at_a_point(list(listed), direct, H)
        row = [direct[0].diff(x) for x in variables]
        assert_equal_at_a_point(list(hessian[0, :]), row, H)
        quadratic = (sp.Matrix(v).T * hessian * sp.Matrix(v))[0]
        assert_equal_at_a_point([expand_components(H.second_variation(name))], [quadratic], H)


def test_mixed_second_variation():
    H = Hamiltonian("Expect(f**3)")
    u, v = sp.symbols("u v")
    assert H.second_variation("f", "P") == 3 * Total(f**2 * u * v)
    assert H.on(2).hessian_mixed == sp.diag(*(3 * x**2 for x in sp.symbols("f1 f2")))


def test_free_energy_reads_as_theorem_5():
    H, ratio = minimum_free_energy(), sp.exp(-f) / Expect(sp.exp(-f))
    assert (-H.d2, H.d1) == (f + ratio, ratio * P - P)


def test_sympy_does_not_differentiate_a_sum_wrongly():
    assert Hamiltonian("Expect(f**2)").d1 == 2 * P * f
    assert isinstance(Expect(f).diff(P), sp.Derivative)


def test_results_use_the_callers_symbols():
    beta = sp.Symbol("beta", positive=True)
    H = Hamiltonian(beta * Expect(f), beta="real")
    assert H.d1 == beta * P
    assert pickle.loads(pickle.dumps(H)).d1 == beta * P
    assert H.subs(beta=-2).d1 == -2 * P


def test_conditions_on_a_finite_set():
    finite = Hamiltonian("Total(P**2 - f**2)", f="nonnegative").on(2)
    (f1, f2), (P1, P2), (v1, v2) = finite.f, finite.P, finite.v
    assert finite.saddle_conditions == [-2 * v1**2 - 2 * v2**2 <= 0, 4 * v1**2 >= 0]
    assert [(c.rel_op, c.lhs) for c in finite.compatibility_conditions] == [
        ("==", -2 * f1 - 2 * f2),
        (">=", P1 - 2 * f1),
        (">=", P2 - 2 * f2),
        (">=", f1 - 2 * P1),
        (">=", f2 - 2 * P2),
    ]


def test_latex_output_matches():
    assert sp.latex(Hamiltonian("Expect(f)**2").expr) == r"{\mathbb{E}_P\left[f\right]}^{2}"


@pytest.mark.parametrize("n", [0, -1, 2.5, "3", 10**6, 3])
def test_bad_sizes_are_refused(n):
    with pytest.raises(InputError, match="n is"):
        Hamiltonian("Total(q*f)", q=[1, 2]).on(n)
