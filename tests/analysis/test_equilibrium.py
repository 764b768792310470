"""Equilibria and their spectra, against closed forms and SymPy's nsolve."""

import json
import pickle
from pathlib import Path

import mpmath
import numpy as np
import pytest

from symarc import EquilibriumError, Hamiltonian, InputError, State

CASES = json.loads((Path(__file__).parents[1] / "data" / "analysis.json").read_text())
FREE_ENERGY = "-log(Expect(exp(-f))) - Expect(f)"
PENDULUMS = Hamiltonian("Total(P**2/2 - cos(f))", P="real")


@pytest.mark.parametrize("digits", [None, 38])
@pytest.mark.parametrize("case", CASES["equilibria"], ids=lambda case: case["name"])
def test_equilibrium_and_spectrum_have_their_digits(case, digits, wide):
    H = Hamiltonian(case["H"], **case["declare"])
    result = H.find_equilibrium(State(case["f"], case["P"]), digits)
    spectrum = sorted((wide.mpc(*x) for x in case["eigenvalues"]), key=lambda x: (x.real, x.imag))
    actual = [*result.f, *result.P, result.f_drift, *result.eigenvalues]
    expected = [
        *map(wide.mpf, [*case["f_expected"], *case["P_expected"], case["f_drift"]]),
        *spectrum,
    ]
    errors = [abs(x - y) for x, y in zip(expected, actual, strict=True)]
    assert max(errors) < 10.0 ** -(digits or 14)
    assert result.state == State(result.f, result.P)


@pytest.mark.parametrize(
    "f, stability, eigenvalues",
    [
        ([0.1, 0.2], "centre", [-1j, -1j, 1j, 1j]),
        ([3, 3.2], "saddle", [-1, -1, 1, 1]),
        ([0.1, 3], "saddle-centre", [-1, -1j, 1j, 1]),
    ],
)
def test_stability_names_the_type(f, stability, eigenvalues):
    result = PENDULUMS.find_equilibrium(State(f))
    assert result.stability == stability
    assert result.eigenvalues == pytest.approx(eigenvalues, abs=1e-15)


def test_real_part_below_the_resolution_is_not_called_a_centre():
    K = [["1e-200", 1], [-1, "1e-200"]]
    H = Hamiltonian("Total(f*Apply(K, P))", P="real", K=K)
    assert H.find_equilibrium(State([1, 2])).stability == "undecided"
    assert H.find_equilibrium(State([1, 2]), digits=210).stability == "saddle"


def test_defective_eigenvalues():
    H = Hamiltonian("Total(f*Apply(K, P))/3", P="real", K=[[1, 1, 0], [0, 1, 1], [0, 0, 1]])
    result = H.find_equilibrium(State([1, 2, 3]), digits=30)
    assert [*map(str, result.eigenvalues)] == [
        f"({sign}0.{'3' * 31} + 0.0j)" for sign in ["-"] * 3 + [""] * 3
    ]


def test_tiny_masses_keep_their_digits(wide):
    H = Hamiltonian(f"{FREE_ENERGY} + Expect(log(P))/100 + Expect(c)", c=[0, 1, 3])
    result = H.find_equilibrium(State(["pi", 1, 2]), digits=20)
    weights = [wide.exp(-100 * c) for c in (0, 1, 3)]
    assert all(
        abs(w / sum(weights) / x - 1) < 1e-20 for x, w in zip(result.P, weights, strict=True)
    )
    assert all(abs(wide.pi - x) < 1e-20 for x in result.f)


def test_mass_is_an_unknown_off_the_simplex():
    H = Hamiltonian(f"{FREE_ENERGY} + Expect(log(P))/4", P="positive")
    result = H.find_equilibrium(State([2, 1], [1, 1]))
    assert result.P.tolist() == [0.5, 0.5]
    assert result.eigenvalues == pytest.approx([-1, -0.5, 0.5])


def test_symmetry_that_depends_on_the_values_of_a_matrix():
    H = Hamiltonian(
        "Total(P**2/2 + f*Apply(K, f) + c*f)", P="real", K=[[1, -1], [-1, 1]], c=[1, -1]
    )
    result = H.find_equilibrium(State([5, 0], [1, 3]))
    assert (result.f.tolist(), result.P.tolist(), result.f_drift) == ([5, 5.5], [2, 2], -2)
    assert result.eigenvalues == pytest.approx([-2j, 2j])


def test_nearly_symmetric_formula_is_not_reduced():
    H = Hamiltonian("Total(P**2/2 + (f - Total(f)/2)**2 + (f - 1)**2/10**12)", P="real")
    result = H.find_equilibrium(State([5, 0]))
    assert result.f.tolist() == [1, 1] and len(result.eigenvalues) == 4


def test_equilibrium_on_the_boundary_of_the_simplex():
    result = Hamiltonian("Expect(c) - Var(f)", c=[0, 1]).find_equilibrium(State([0, 1], [0.9, 0.1]))
    assert (result.f.tolist(), result.P.tolist()) == ([0, 1], [1, 0])


@pytest.mark.parametrize(
    "formula, P, f, reason",
    [
        (FREE_ENERGY, "simplex", [2, 1, 0.5], "family"),
        (FREE_ENERGY, "simplex", [1, 1], "family"),
        ("Total(P**2) + (Total(f**2) - 1)**2", "real", [1, 0.5], "family"),
        ("Total(P**2 + f**4)", "real", [1], "degenerate"),
        ("Total(P**2 + exp(f))", "real", [1], "no_convergence"),
        ("Total(P**2 + f**3/3 + f/10**30)", "real", [1], "degenerate"),
        ("Total(P**2 + f**3/3 + f)", "real", [1], "no_convergence"),
        ("Expect(f)", "simplex", [1, 2], "no_convergence"),
        ("Total(P**2 + f**2)", "simplex", [1, 2], "outside_domain"),
        ("Total((P + 1)**2 + f**2)", "positive", [1], "outside_domain"),
    ],
)
def test_failure_names_its_reason(formula, P, f, reason):
    with pytest.raises(EquilibriumError) as failure:
        Hamiltonian(formula, P=P).find_equilibrium(State(f))
    assert failure.value.reason == pickle.loads(pickle.dumps(failure.value)).reason == reason


def test_too_many_points_are_refused():
    with pytest.raises(InputError, match="limit of 200"):
        PENDULUMS.find_equilibrium(State(np.zeros(201)))


def test_result_pickles_and_prints_at_any_mpmath_precision():
    result = Hamiltonian("Total(P**2/2 + f**2)", P="real").find_equilibrium(State([1]), digits=25)
    with mpmath.workdps(5):
        assert (
            str(pickle.loads(pickle.dumps(result)).eigenvalues[0])
            == "(0.0 - 1.4142135623730950488016887j)"
        )
