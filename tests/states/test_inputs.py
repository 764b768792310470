"""The containers and number types that a state accepts, and the arrays that it returns."""

import copy
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse
import sympy as sp
from scipy import special, stats

from symarc import CutOffWarning, Hamiltonian, InputError, State, Trajectory, minimum_free_energy

H = minimum_free_energy()


def compute_energy(f, P):
    return -np.log(np.exp(-np.array(f, dtype=float)) @ P) - np.array(f, dtype=float) @ P


@pytest.mark.parametrize("depth", [4, 40, 100, 5_000])
def test_deeply_nested_list_is_refused(depth):
    nested = 1.0
    for _ in range(depth):
        nested = [nested]
    for arguments in (nested,), ([1], nested), ([1], [1], nested), ([1, nested],):
        with pytest.raises(InputError):
            State(*arguments)
    with pytest.raises(InputError, match="nesting"):
        Hamiltonian("Total(q*f)", q=nested)


def test_cyclic_list_and_array_with_many_axes_are_refused():
    cyclic = []
    cyclic += [cyclic, cyclic]
    for values in cyclic, np.ones((1,) * 40, dtype=int):
        with pytest.raises(InputError, match="more than 3 axes"):
            State(values)


@pytest.mark.parametrize("name", ["csr_array", "csc_matrix", "coo_array", "dok_array", "lil_array"])
def test_sparse_matrix_is_read(name):
    matrix = getattr(scipy.sparse, name)(np.array([[2.0, 1], [1, 2]]))
    assert Hamiltonian("Total(f*Apply(K, f))", K=matrix)(State([1, 2])) == 14
    assert State.from_draws(matrix, "theta1").f.tolist() == [2, 1]


def test_sparse_vector_is_read():
    vector = scipy.sparse.coo_array(np.array([0.0, 3.0]))
    assert State(vector).expect(vector) == 1.5
    assert State.from_draws([1, 2], vector).f.tolist() == [0, 3]


def test_sparse_matrix_past_the_limit_is_not_densified():
    with pytest.raises(InputError, match="past the limit"):
        Hamiltonian("Total(Apply(K, f))", K=scipy.sparse.eye_array(10**6))


@pytest.mark.parametrize("text", ["1e-400", "-2.5e400", "1.2345e-320", "0.1", "0"])
def test_sympy_float_is_its_decimal_at_any_exponent(text):
    assert State([sp.Float(text, 15)]).f[0] == Fraction(text)


def test_tiny_sympy_float_keeps_its_mass():
    energy = H(State([0, 1000], [sp.Float("1e-400"), 1]))
    assert energy == pytest.approx(400 * np.log(10) - 1000)


def test_sympy_float_past_the_limit_is_refused():
    with pytest.raises(InputError, match="past the limit"):
        State([sp.Float(2) ** -(10**12)])


def test_list_of_floats_gives_float64():
    state = State([2.0, 1.0, 0.5])
    assert state.f.dtype == state.P.dtype == float
    assert np.exp(-state.f) == pytest.approx(np.exp([-2, -1, -0.5]))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.exp(-x),
        lambda x: np.sqrt(x / x.sum()),
        lambda x: np.log(np.concatenate([x, x[1:]])),
        lambda x: np.log(x.astype(float)),
        lambda x: (x / 3).round(2),
        lambda x: np.round(x / 3, 2),
        lambda x: np.isclose(x, [2, 1, 0.6]),
        lambda x: np.interp(1, [0, 2, 3], x),
        np.isfinite,
        np.std,
        lambda x: x.std(),
        np.linalg.norm,
        special.expit,
    ],
)
def test_numpy_functions_accept_exact_entries(function):
    expected = function(np.array([2, 1, 0.5]))
    for state in State([2, 1, "1/2"]), H.flow(State([2, 1, 0.5]), 1, digits=20).state(0):
        actual = np.asarray(function(state.f), dtype=float)
        assert np.allclose(actual, expected, rtol=1e-14, atol=0)


def test_exact_entries_combine_with_floats_as_floats():
    state = State([2, 1, "1/2"])
    assert np.log(np.exp(-state.f) @ state.P) == pytest.approx(
        np.log(np.exp([-2, -1, -0.5]).mean())
    )


def test_exact_entries_stay_exact_in_arithmetic():
    state = State([1, "log(5)"], ["1e-400", 1])
    assert repr(state.f - 1) == "array([0, -1 + log(5)], dtype=object)"
    assert (state.P > 0.0).all()
    assert np.sum(state.f) == 1 + sp.log(5)
    assert State(pickle.loads(pickle.dumps(state.f)), state.P) == state
    copy = state.f.copy()
    copy *= 2
    assert copy[0] == 2 and state.f[0] == 1


@pytest.mark.parametrize("digits", [None, 3, 30])
def test_computed_masses_are_accepted_as_initial_masses(digits, tmp_path):
    end = H.flow(State([2, 1, 0.5]), t=1, digits=digits).state(-1)
    f = end.f + [0.1, 0.2, 0.3]
    for masses in end.P, list(end.P), [*map(repr, end.P.astype(float).tolist())]:
        run = H.flow(State(f, masses), t=1)
        assert run.energy == pytest.approx(compute_energy(f, end.P.astype(float)))
    run.save(tmp_path / "run.json")
    assert Trajectory.load(tmp_path / "run.json").start == run.start


def test_float32_masses_are_normalised(tmp_path):
    (tmp_path / "s.csv").write_text("f,P\n2,0.33333334\n1,0.33333334\n0.5,0.33333334\n")
    third = np.full(3, 1 / 3, dtype=np.float32)
    expected = compute_energy([2, 1, 0.5], np.full(3, 1 / 3))
    for state in State([2, 1, 0.5], third), State.read(tmp_path / "s.csv"):
        assert H(state) == pytest.approx(expected, rel=1e-12)
        assert state.expect("f") == pytest.approx(3.5 / 3, rel=1e-12)
    weighted = Hamiltonian("Total(q*f)", q="probability").subs(q=third)
    assert weighted(State([1, 2, 3])) == pytest.approx(2, rel=1e-12)


@pytest.mark.parametrize("n", [7, 100, 10_000])
@pytest.mark.parametrize("spec", [None, ".8g", ".9g", ".18e"])
def test_float32_softmax_is_accepted_in_any_format(n, spec):
    masses = special.softmax(np.random.default_rng(n).normal(0, 3, n).astype(np.float32))
    given = masses if spec is None else [format(float(mass), spec) for mass in masses]
    assert Hamiltonian("Total(P)")(State(np.zeros(n), given)) == pytest.approx(1, rel=1e-12)


@pytest.mark.parametrize(
    "masses", [[0.333] * 3, ["0.333333"] * 3, np.float32([0.333] * 3), [0.5, 0.25, 0.25000001]]
)
def test_unnormalised_masses_are_refused(masses):
    with pytest.raises(InputError, match="P sums to"):
        H(State([2, 1, 0.5], masses))


def test_expectation_keeps_a_mass_near_one_in_a_result_with_digits():
    decay = Hamiltonian("Total(f) - Expect(f)", P="positive")  # dP/dt = 1 - P
    end = decay.flow(State([1], [2]), 25, digits=30).state(-1)
    assert end.expect(1) - 1 == pytest.approx(np.exp(-25), rel=1e-3, abs=0)


def test_chains_are_merged():
    mu = np.arange(6).reshape(2, 3)
    assert State.from_draws({"mu": mu.tolist()}, "mu**2").f.tolist() == [0, 1, 4, 9, 16, 25]
    named = State.from_draws({"mu": mu, "tau": 2 * mu}, f=mu**2, weights=mu)
    unnamed = State.from_draws(np.stack([mu, 2 * mu], axis=-1), f=mu**2, weights=mu)
    assert named.expect("tau*f") == unnamed.expect("theta2*f") == pytest.approx(2 * 979 / 15)


@pytest.mark.parametrize(
    "arguments", [(lambda mu: mu.sum(axis=-1),), ([0, 0],), ("mu", np.ones((3, 2)))]
)
def test_ambiguous_chains_are_refused_with_their_shape(arguments):
    with pytest.raises(InputError, match=r"shape \(2, 3\).*flatten"):
        State.from_draws({"mu": np.ones((2, 3))}, *arguments)


@pytest.mark.parametrize(
    ("prior", "expected_prior_share"),
    [
        ("exp(-theta**2/2e12)", 1 - 8e-6),
        (lambda x: np.exp(-(x**2) / 2e60), 1),
        (stats.cauchy(0, 1e7), 1),
        (stats.uniform(-1e9, 2e9), 1),
    ],
)
def test_vague_prior_is_cut_off_with_a_warning(prior, expected_prior_share):
    with pytest.warns(CutOffWarning, match="100% of the prior and 98% of the posterior") as caught:
        state = State.on_grid("(theta - 12)**2/2", prior, (-10, 10), 200)
    assert state.cut_off.prior == pytest.approx(expected_prior_share, abs=1e-6)
    assert state.cut_off.posterior == pytest.approx(stats.norm.cdf(2), abs=0.005)
    assert caught[0].filename == __file__


def test_heavy_tail_is_cut_off_with_a_warning():
    with pytest.warns(CutOffWarning):
        state = State.on_grid(0, "(theta - 1)**(1/100)/theta**(111/100)", (1, 101), 400, "gauss")
    assert state.cut_off.prior == pytest.approx(101**-0.1, rel=0.02)


def test_replace_keeps_the_other_columns_exact():
    model = State.on_grid("theta", "1 + theta", (0, 1), 3, truncate=True)
    state = copy.replace(model, f=[0, 1, "log(2)"])
    assert state.P_column.to_exact().tolist() == [sp.Rational(k, 12) for k in (3, 4, 5)]
    assert state.f[2] == sp.log(2) and state.density.tolist() == model.density.tolist()
    state = copy.replace(model, P=["1/2", "1/2", 0])
    assert state.f_column.to_exact().tolist() == [0, sp.Rational(1, 3), sp.Rational(2, 3)]
    assert copy.replace(state, P=None) == State([0, "1/3", "2/3"])
    assert copy.replace(model) == model != state


def test_replace_accepts_formulas_that_survive_refining_and_saving(tmp_path):
    model = State.on_grid("theta", over=(0, 1), points=3)
    state = copy.replace(model, f="2*f + theta", P="P*(1 + theta)").normalised()
    assert state == State([0, 1, 2], ["3/12", "4/12", "5/12"])
    assert state.refined() == State.on_grid("3*theta", "1 + theta", (0, 1), 6, truncate=True)
    minimum_free_energy().flow(state, 1).save(tmp_path / "run.json")
    assert Trajectory.load(tmp_path / "run.json").start == state
    assert copy.replace(model, f=np.negative).f.tolist() == [0, -1 / 3, -2 / 3]


def test_replace_keeps_the_precision_limit_of_a_computed_f():
    late = minimum_free_energy().flow(State([2, 1]), 30).state(-1)
    for change in {"P": None}, {"f": "f + 1"}:
        with pytest.raises(InputError, match="do not resolve the differences"):
            copy.replace(late, **change).posterior()
    assert copy.replace(late, f=[0, 0], P=None).posterior().P.tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"f": [1]}, "f has 1 entries for 2 points"),
        ({"P": [0.5, np.nan]}, "must be finite"),
        ({"P": "log(f)"}, "P is not defined at f = 0"),
        ({"f": None}, "None"),
    ],
)
def test_replace_refuses_invalid_columns(change, message):
    with pytest.raises(InputError, match=message):
        copy.replace(State([0, 1]), **change)


@pytest.mark.parametrize(
    ("prior", "over"),
    [
        (lambda x: math.exp(-x), (0, 40)),
        (lambda x: math.exp(-x), (0, 700)),
        ("(1 + theta**4)/(2 + theta**4)", (-10, 10)),
        (lambda x: np.exp(x**2) / (1 + np.exp(x**2)), (-10, 10)),
    ],
)
@pytest.mark.filterwarnings("error")
def test_improper_prior_that_overflows_is_accepted(prior, over):
    assert State.on_grid("theta**2", prior, over, 50).cut_off.prior < 1e-9


def test_proper_prior_that_overflows_keeps_its_tail_mass():
    with pytest.warns(CutOffWarning):
        state = State.on_grid(0, lambda x: 1 / math.cosh(x), (-5, 5), 400)
    assert state.cut_off.prior == pytest.approx(4 / math.pi * math.atan(math.exp(-5)), rel=0.02)


def test_durations_and_text_flags_are_refused():
    with pytest.raises(InputError, match="not a number"):
        State(np.array([1, 2], dtype="timedelta64[s]"))
    with pytest.raises(InputError, match="truncate is 'no'"):
        State.on_grid(0, "exp(-theta**2)", (0, 1), 4, truncate="no")
    with pytest.raises(InputError, match="posterior is 'no'"):
        minimum_free_energy().flow(State([2, 1]), 1).expect("f", posterior="no")
