"""Vectors and matrices that are formulas in a state's coordinates."""

import numpy as np
import pytest
import sympy as sp

from symarc import Hamiltonian, InputError, State, Trajectory, confirm

KERNEL = "exp(-(row_theta - column_theta)**2/width)"
H = Hamiltonian(
    "Expect(Apply(K, P))/2 + Expect(c) - log(Expect(exp(-f))) - Expect(f)",
    K=KERNEL,
    c="sin(theta)",
    width="positive",
).subs(width=2)


def make_state(n, rule="midpoint"):
    return State.on_grid("theta**2", 1, (0, 1), n, rule, truncate=True)


def test_formulas_equal_their_exact_entries():
    theta = [sp.Rational(k, 6) for k in (1, 3, 5)]
    explicit = Hamiltonian(
        H.formula.text,
        K=[[sp.exp(-((a - b) ** 2) / 2) for b in theta] for a in theta],
        c=[*map(sp.sin, theta)],
    )
    state = make_state(3)
    assert str(H(state, 50)) == str(explicit(state, 50))
    assert str(H.flow(state, 1, 30).P) == str(explicit.flow(state, 1, 30).P)
    assert pytest.approx(explicit.euler(state, 1, 0.5).P, rel=1e-12) == H.euler(state, 1, 0.5).P


def test_rows_and_columns_of_named_coordinates():
    state = State.from_draws({"mu": [1, 2], "sigma": [3, 5]}, f=[0, 0])
    linear = Hamiltonian("Total(f*Apply(K, g))", K="row_mu*column_sigma**2", g="(sigma)")
    assert linear.field(state)[1].tolist() == [27 + 125, 2 * (27 + 125)]


def test_saved_run_keeps_the_formulas(tmp_path):
    H.flow(make_state(4), 1, 20).save(tmp_path / "run.json")
    run = Trajectory.load(tmp_path / "run.json")
    assert Hamiltonian.of(run.formula) == H and KERNEL in repr(H)
    assert confirm(run)


def test_discretisation_error_refines_the_formulas():
    run, exact = H.flow(make_state(8), 1), H.flow(make_state(24, "gauss"), 1)
    error = abs(run.expect("theta")[-1] - exact.expect("theta")[-1])
    assert error <= run.discretisation_error("theta").expectation[-1] <= 2 * error
    with pytest.raises(InputError, match="c is a list of values"):
        H.subs(c=np.ones(8)).flow(make_state(8), 1).discretisation_error()


def test_probability_is_normalised_on_each_grid():
    entropy = Hamiltonian("KL(P, q)", q="probability").subs(q="exp(-theta)")
    copy = Hamiltonian(entropy.formula.text, **entropy.formula.declarations.to_keywords())
    for n in 2, 5:
        state = State.on_grid(0, "exp(-theta)", (0, 1), n, truncate=True)
        assert entropy(state) == copy(state) == 0


@pytest.mark.parametrize(
    "kind, formula, message",
    [
        ("positive vector", "theta - 1/2", "not of that kind"),
        ("weight", "1 - theta/10**30", "not of that kind"),
        ("probability", "theta - 1/2", "negative entry"),
        ("vector", "1/(theta - 1/2)", "not defined at theta"),
        ("vector", "exp(-mu)", "use only numbers and theta"),
        ("vector", "theta*f", "depends on f or P"),
        ("vector", "Total(theta)", "has a sum"),
        ("vector", "row_theta", "give a list of numbers"),
        ("psd matrix", "row_theta", "not of that kind"),
        ("psd matrix", "Abs(row_theta - column_theta)", "not of that kind"),
    ],
)
def test_bad_formula_is_refused(kind, formula, message):
    text = "Expect(Apply(x, P))" if "matrix" in kind else "Expect(x)"
    with pytest.raises(InputError, match=message):
        Hamiltonian(text, x=kind).subs(x=formula)(make_state(3))


def test_calls_without_coordinates_are_refused():
    with pytest.raises(InputError, match="needs a state with coordinates"):
        H(State([1, 2]))
    with pytest.raises(InputError, match="width must have a value"):
        H.subs(width="positive")(make_state(2))
    # An arbitrary vector c would refute it, though exp(theta) does not.
    with pytest.raises(InputError, match="a verdict has none"):
        Hamiltonian("Total(c*P**2)", c="exp(theta)").convex_in_P()
