"""H and its field at a state, against closed forms and plain SymPy."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import flint
import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from symarc import Hamiltonian, InputError, State, minimum_free_energy
from symarc.numeric.arithmetics.balls import Balls
from symarc.numeric.arithmetics.multiprecision import Multiprecision
from symarc.numeric.lowering import lower_expressions
from symarc.precision import precision
from symarc.symbolic.functions import DEFINITIONS
from symarc.symbolic.operators import P, Total, f

MFE = "-log(Expect(exp(-f))) - Expect(f)"
TINY = sp.Rational(1, 10**9)


@pytest.mark.parametrize("digits", [None, 5, 50])
@pytest.mark.parametrize(
    ("text", "declare", "state", "expected"),
    [
        (MFE, {}, State([0, 1e-9]), -sp.log(sp.cosh(TINY / 2))),
        (MFE, {}, State([10**6, 10**6 + 2]), -sp.log(sp.cosh(1))),
        (MFE, {}, State(["1/3"] * 3), 0),
        ("-log(Expect(exp(-f)))", {}, State([0, 900], [0, 1]), 900),
        ("Expect(log(P))", {}, State([0, 0], [0, 1]), 0),
        ("Expect(f*(1 + log(P)**2))", {}, State([5, 2], [0, 1]), 2),
        ("Expect(log(P/q))", {"P": "positive", "q": [0.5, 0.5]}, State([0, 0], [1, 1]), sp.log(4)),
        ("Total(f) - 0.1*Expect(f)", {}, State([0.1]), sp.Rational(9, 100)),
        ("Total(log(1 + exp(f)))", {}, State([1000, -1]), 1000 + sp.log(1 + 1 / sp.E)),
        ("Total(sinh(f))", {}, State([1e-30]), sp.Rational(1, 10**30)),
        ("sqrt(Expect(f**2) - Expect(f)**2)", {}, State(["1/3"] * 3), 0),
        ("Total(f) - log(6)", {}, State(["log(2)", "log(3)"]), 0),
        ("Total(sqrt(P))", {}, State([0, 0], [0, 1]), 1),
        ("Total(P)", {}, State([0] * 3, [1 / 3] * 3), 1),
        ("Total(f*Apply(A, P))", {"A": [[1, 2], [3, 4]]}, State([1, 8]), sp.Rational(59, 2)),
    ],
)
def test_energy(text, declare, state, expected, digits, wide):
    value = Hamiltonian(text, **declare)(state, digits=digits)
    assert isinstance(value, mpmath.mpf if digits else np.float64)
    truth = wide.mpf(sp.N(expected, 120))
    for shown in value, str(value):
        assert abs(wide.mpf(shown) - truth) <= wide.mpf(10) ** -(digits or 9) * abs(truth)


FUNCTIONS = {d.op: d.head for d in DEFINITIONS.values() if hasattr(sp, d.op) and not d.sympy_head}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_in_every_arithmetic(name, wide):
    x = sp.Rational(3, 2) if name == "acosh" else sp.Rational(3 if name == "log" else -3, 5)
    H, state = Hamiltonian(f"Total({name}(f))"), State([x])
    truth = wide.mpf(FUNCTIONS[name](x).evalf(60))
    slope = wide.diff(getattr(wide, name), wide.mpf(x.p) / x.q)
    assert abs(H(state) / truth - 1) < 1e-9
    assert abs(wide.mpf(H(state, 40)) / truth - 1) < 1e-40
    assert abs(wide.mpf(H.field(state, 40)[1][0]) / slope - 1) < 1e-40
    inputs = {"f": np.array([wide.mpf(x.p) / x.q])}
    assert (
        abs(lower_expressions([H.expr], {f}).run(Multiprecision(wide, 1), inputs)[0] / truth - 1)
        < 1e-55
    )


NUMBERS = st.sampled_from([0.0, 1.0, 1e-9, 700.0, 1e6]) | st.floats(-40, 40)


@settings(max_examples=120)
@given(
    st.sampled_from(
        [
            MFE,
            "Expect(f*exp(-f))/Expect(exp(-f))",
            "Expect(f**2) - Expect(f)**2 + Expect(log(P))",
            "Total(tanh(f)*sqrt(P)) - Expect(sqrt(1 + f**2))",
        ]
    ),
    st.lists(
        st.tuples(NUMBERS, st.sampled_from([0, 1e-12, 1e-7, 1]), st.floats(1e-9, 1)),
        min_size=1,
        max_size=4,
    ),
)
def test_floats_have_nine_digits(text, rows):
    H = Hamiltonian(text, P="positive")
    values, masses = [rows[0][0] + row[0] * row[1] for row in rows], [row[2] for row in rows]
    state, finite = State(np.array(values), np.array(masses)), H.on(len(rows))
    exact = sp.lambdify([*finite.f, *finite.P], [finite.expr, *-finite.d2, *finite.d1], "mpmath")
    with mpmath.workdps(1500):
        truths = exact(*(mpmath.mpf(repr(x)) for x in values + masses))
        for value, truth in zip([H(state), *np.concatenate(H.field(state))], truths, strict=True):
            assert abs(value - truth) <= 1e-9 * abs(truth) + 2.3e-308


@pytest.mark.parametrize("digits", [None, 20])
@pytest.mark.parametrize(
    ("text", "value", "message"),
    [
        ("Total(log(f))", -1, "logarithm of a negative"),
        ("Total(log(f))", 0, "logarithm of 0"),
        ("Total(sqrt(f))", -1, "root"),
        ("Total(1/(3*f - 1))", "1/3", "divides by zero"),
        ("Total(asin(f))", 2, "not defined"),
    ],
)
def test_undefined_values_name_the_cause(text, value, message, digits):
    with pytest.raises(InputError, match=message):
        Hamiltonian(text)(State([value]), digits)


@pytest.mark.parametrize(
    ("H", "state", "message"),
    [
        (minimum_free_energy(), State([1, 2], [0.5, 0.6]), "sums to 1.1"),
        (minimum_free_energy(), State([1, 2], [-0.5, 1.5]), "negative"),
        (minimum_free_energy([1, 2]), State([0, "0.693147180559945309"]), r"f >= log\(w\)"),
        (minimum_free_energy([1, 2]), State([1]), "length"),
        (Hamiltonian("Total(f)", f="positive"), State([0]), "f > 0"),
        (Hamiltonian("c*Total(f)", c="real"), State([0]), "H.subs"),
        (Hamiltonian("Total(exp(f))"), State([1000]), "range of float64"),
        (minimum_free_energy(), [1, 2], "not a State"),
    ],
)
def test_states_outside_the_domain(H, state, message):
    with pytest.raises(InputError, match=message):
        H(state)


@pytest.mark.parametrize("digits", [0, -1, 1.5, "9", True, 10**9])
def test_bad_digits(digits):
    with pytest.raises(InputError, match="digits"):
        minimum_free_energy()(State([1]), digits)


def test_the_edge_of_the_domain_is_inside():
    assert minimum_free_energy([1, 2])(State([0, "log(2)"])) == pytest.approx(np.log(8 / 9) / 2)


def test_arc():
    end = Hamiltonian("-Expect(f)", P="positive").arc(State([2], [1]), "1/4")
    assert (end.f[0], end.P[0]) == (2.5, 0.75)
    with pytest.raises(InputError, match=r"\[0, 1\]"):
        minimum_free_energy().arc(State([1]), 2)


def test_balls_hold_the_truth():
    with precision(30):
        inputs = {"f": np.array([flint.arb(0, 1e-3)]), "P": np.array([flint.arb(0)])}
        square, third = lower_expressions([Total(f**2), Total(P + sp.Rational(1, 3))], {f, P}).run(
            Balls(1), inputs
        )
    assert square.is_finite()
    assert square.contains(0.99e-6)
    with precision(200):
        assert third.contains(flint.arb(1) / 3)


def test_the_callers_precision_neither_matters_nor_changes(monkeypatch):
    H, state = minimum_free_energy(), State([2, 1, Fraction(1, 2)])

    def results():
        runs = [H.flow(state, 1, 30), H.flow(state, 1, 30, True), H.euler(state, 1, 0.5, 30)]
        return [H(state, 30), H(state), H.flow(state, 1).f[1][0], *(run.P[1][0] for run in runs)]

    expected = results()
    monkeypatch.setattr(mpmath.mp, "dps", 5)
    monkeypatch.setattr(flint.ctx, "prec", 10)
    monkeypatch.setattr(flint.ctx, "cap", 2)
    assert results() == expected
    assert pickle.loads(pickle.dumps(expected)) == expected
    assert (mpmath.mp.dps, flint.ctx.prec, flint.ctx.cap) == (5, 10, 2)


def test_threads_get_right_digits(wide):
    H = Hamiltonian("-Expect(f)", P="positive")

    def error(digits):
        run = H.flow(State([1], [1]), 1, digits=digits, certify=digits % 20 == 0)
        return abs(wide.mpf(run.f[1][0]) / wide.e - 1) * wide.mpf(10) ** digits

    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(error, [10, 200, 20, 150, 40, 90] * 3)) < 1


@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-8, 1e-12])
def test_a_field_that_nearly_vanishes_at_one_of_many_points(gap, wide):
    values = np.random.default_rng(0).uniform(0, 5, 3000)
    values[0] = -np.log(np.exp(-values[1:]).mean()) + gap
    likelihoods = [wide.exp(-wide.mpf(repr(x))) for x in values.tolist()]
    total = wide.fsum(likelihoods)
    truth = np.array([float(x / total - wide.mpf(1) / 3000) for x in likelihoods])
    assert abs(minimum_free_energy().field(State(values))[1] / truth - 1).max() < 1e-9


def test_repeated_calls_do_not_share_arrays():
    H, state = Hamiltonian("Expect(f)"), State(np.array([1.0, 2.0]))
    H.field(state)[1][:] = 7
    assert H.field(state)[1].tolist() == [0.5, 0.5]
    assert [H(State([k, k])) for k in range(50)] == list(range(50))


def test_a_flat_likelihood_on_a_grid_has_no_energy():
    state = State.on_grid("1", "exp(-theta**2/2)", (-8, 8), 2000)
    assert minimum_free_energy()(state, digits=30) == 0
    assert not minimum_free_energy().field(state, digits=30)[1].any()


def test_a_vast_value_is_an_error_and_no_crash():
    H = Hamiltonian("exp(Expect(exp(f))) - log(Expect(exp(-f)))", P="positive")
    with pytest.raises(InputError, match="float64"):
        H(State([10000.17776382, 10000.52539495], [4.27319867e-26, 2.20709798e-09]))
