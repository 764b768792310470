"""The kernel for values at many points, against ball arithmetic and mpmath."""

import operator
from concurrent.futures import ThreadPoolExecutor

import mpmath
import numpy as np
import pytest
from flint import arb

from symarc import Hamiltonian, InputError, State, minimum_free_energy
from symarc.numeric.columns import RESIDUAL_UNDERFLOW, to_column
from symarc.numeric.compiled import double_double, value_tables
from symarc.numeric.compiled.compiler import entry_point
from symarc.numeric.compiled.double_double import split_ball
from symarc.numeric.compiled.exponential import compute_exp
from symarc.numeric.compiled.logarithm import LOG_ROUNDOFF, compute_log
from symarc.numeric.compiled.memory import Image, Memory
from symarc.numeric.evaluator import Evaluator
from symarc.precision import precision
from symarc.states.domain_checks import validate_inputs

N = 1300  # over two chunks, and no multiple of one
FREE_ENERGY = "-log(Expect(exp(-f))) - Expect(f)"


def evaluate_both(text, f, **declarations):
    formula = Hamiltonian(text, **declarations).formula
    P = np.random.default_rng(1).dirichlet(np.ones(len(f)))
    columns = validate_inputs(formula, State(f, P))
    for expressions, is_pointwise in ([formula.normal], False), ([formula.d1, formula.d2], True):
        evaluator = Evaluator(expressions, formula.vectors, pointwise=is_pointwise)
        balls = evaluator.enclose(columns, len(f), 60)
        program, inputs = evaluator._compile(columns)
        estimates = [np.full(np.shape(x), np.nan) for x in balls] if "K" in text else None
        yield program.evaluate(inputs, len(f), estimates), np.array(balls, float)


@pytest.mark.parametrize(
    "text",
    [
        FREE_ENERGY,
        FREE_ENERGY + " + Expect(log(P))/3",
        "Expect((1 + f)**(-2))**(-1/2) - Expect(f)",
        "Total(tanh(f - Expect(f))*P**2) + Var(f)",
        "Expect(erf(f) + Abs(f - 2) + sin(pi*f) + sqrt(f))",
        "Total(f) + Total(P)/7 + 1",
        "Expect(exp(-300*f))",
    ],
)
def test_values_match_balls(text):
    for actual, expected in evaluate_both(text, np.random.default_rng(0).uniform(0.1, 2, N)):
        np.testing.assert_allclose(np.array(actual), expected, rtol=1e-9)


@pytest.mark.parametrize(("count", "distance"), [(5, 1e-12), (N, 1e-12), (5, 1e-15)])
def test_entries_near_a_root_keep_their_digits(count, distance):
    f = np.random.default_rng(0).uniform(2, 3, N)
    f[:count] = 1 + np.linspace(1, 2, count) * distance
    _, (actual, expected) = evaluate_both("Total(f**3/3 - f + P)", f)
    np.testing.assert_allclose(np.array(actual), expected, rtol=1e-9)


@pytest.mark.parametrize(
    "term",
    ["f", "exp(-f)", "log(f)", "sqrt(f)", "1/(pi + f)", "log(exp(f) + 3)"]
    + [
        "sin(f)",
        "cos(9*f)",
        "softplus(f)",
        "sigmoid(f)",
        "Abs(1 - f)",
        "Max(f, 1)",
        "erf(f)",
        "atan(f)",
        "acot(f)",
        "loggamma(f)",
        "f**(3/2)",
        "f**(-1/2)",
    ],
)
def test_entries_that_cancel_against_a_sum_keep_their_digits(term):
    """All values of f agree to 9 digits, so float64 has at most 7 digits of each difference."""
    f = 1.7 + 1e-9 * np.random.default_rng(0).uniform(-1, 1, N)
    f[::2] += 1e-8
    _, (actual, expected) = evaluate_both(f"Var({term})", f)
    np.testing.assert_allclose(np.array(actual)[0], expected[0], rtol=1e-9)


def test_cancelling_energy_is_right_or_declined():
    (actual, expected), _ = evaluate_both(FREE_ENERGY, np.linspace(0, 1e-4, N))
    np.testing.assert_allclose(actual, expected, rtol=1e-9)
    (actual, _), _ = evaluate_both(FREE_ENERGY, np.linspace(0, 1e-14, N))
    assert actual is None


@pytest.mark.parametrize("product", ["Total(P*Apply(K, f))", "Total(f*Apply(K, P))"])
def test_matrix_products_that_cancel_keep_their_digits(product):
    random = np.random.default_rng(0)
    K, f = random.normal(size=(300, 300)), random.uniform(1, 2, 300)
    K = K - np.outer(K @ f, f) / (f @ f) + 1e-13
    for actual, expected in evaluate_both(product, f, K=K if "K, f" in product else K.T):
        np.testing.assert_allclose(np.array(actual), expected, rtol=1e-9)


@pytest.mark.parametrize("is_transposed", [False, True])
def test_one_row_of_a_matrix_product_that_cancels(is_transposed, monkeypatch):
    random = np.random.default_rng(0)
    K, f = random.integers(1, 9, (100, 100)), random.integers(1, 9, 100) * 10**8
    K[70], f[:2] = [1, -1] + [0] * 98, [10**14 + 1, 10**14]
    text = "Total(f*Apply(K, P))" if is_transposed else "Total(P*Apply(K, f))"
    H = Hamiltonian(text, K=K.T if is_transposed else K)
    monkeypatch.delattr(Evaluator, "enclose")
    np.testing.assert_allclose(H.field(State(f / 10))[0], -(K @ f) / 10, rtol=1e-9)


@pytest.mark.parametrize("kind", ["floats", "text", "grid"])
def test_field_near_a_root_needs_balls_at_few_points(kind, monkeypatch):
    """The mean of f is within 1e-7 of one entry, so ∂₁H = 2P(f - mean) nearly vanishes there."""
    n = 5001
    if kind == "grid":
        state = State.on_grid(
            "theta + 1 + theta**2/10**7", "exp(-theta**2)", (-1, 1), n, "midpoint", True
        )
    else:
        f = np.random.default_rng(0).uniform(0, 5, n)
        f[1] = (f.sum() - f[1]) / (n - 1) + 1e-9
        state = State(f if kind == "floats" else [f"{x:.18e}" for x in f])
    H = Hamiltonian("Var(f)")
    expected = np.array(H.field(state, digits=12), float)
    monkeypatch.delattr(Evaluator, "enclose")
    np.testing.assert_allclose(H.field(state), expected, rtol=1e-9)


def test_residuals_are_those_of_the_shortest_decimals():
    random = np.random.default_rng(0)
    patterns = random.integers(0, 0x7FF << 52, 6000).view(float)
    short = [float(f"{x:.{k % 17}e}") for k, x in enumerate(patterns[patterns < 1e308])]
    values = np.concatenate(
        [patterns, short, 2.0 ** np.arange(-1074, 1024), random.random(3000, np.float32), [0, 1e23]]
    )
    values = np.concatenate([values, 2.0**54 + 4 * np.arange(200)])
    values[::2] *= -1
    column = to_column(values, "f")
    assert np.isnan(column.estimate_residuals()[:6000]).mean() < 0.01
    assert_residuals_hold(column)


@pytest.mark.parametrize(
    "f",
    ["exp(-9*theta**2)", "log(theta + 11)/3", "1/(theta**2 + pi)", "theta**2 - 1/9", "erf(theta)"],
)
@pytest.mark.parametrize("over", [(-10, 10), ("-pi", "1/3")])
def test_residuals_of_formulas_have_their_stated_error(f, over):
    state = State.on_grid(f, "exp(-theta**2)", over, 1500, truncate=True)
    for column in state.f_column, state.P_column, *state.point_set.coordinates.values():
        assert_residuals_hold(column)


def assert_residuals_hold(column):
    with precision(200):
        for ball, value, residual in zip(
            column.to_balls(), column.floats, column.residuals, strict=True
        ):
            bound = column.residual_rounding * abs(ball) + RESIDUAL_UNDERFLOW
            assert abs(ball - value - residual) < bound


@entry_point
def call_double_double(operation, a, b):
    if operation == 0:
        return double_double.add(a, b)
    if operation == 1:
        return double_double.multiply(a, b)
    if operation == 2:
        return double_double.invert(a)
    if operation == 3:
        return double_double.compute_exp(a)
    if operation == 4:
        return double_double.compute_log(a)
    if operation == 7:
        return double_double.compute_sqrt(a)
    return double_double.compute_sine(a, operation - 5)


@pytest.mark.parametrize("operation", range(8))
@pytest.mark.parametrize("input_error", [0, 2.0**-60])
def test_double_double_has_its_stated_error(operation, input_error):
    oracles = (
        operator.add,
        operator.mul,
        lambda a, _: 1 / a,
        lambda a, _: a.exp(),
        lambda a, _: a.log(),
        lambda a, _: a.sin(),
        lambda a, _: a.cos(),
        lambda a, _: a.sqrt(),
    )
    random = np.random.default_rng(operation)
    with precision(300):
        for x, y in random.uniform(-1, 1, (3000, 2)) * 10 ** random.uniform(-3, 2.8, (3000, 1)):
            exact = [
                (arb(x).exp() if operation in (4, 7) else arb(x)) * arb(1.1).sqrt(),
                arb(y) / 3,
            ]
            a, b = ((*split_ball(z)[:2], input_error * abs(float(z))) for z in exact)
            high, low, error = call_double_double(operation, a, b)
            expected = oracles[operation](*(arb(z[0]) + z[1] + 0.99 * z[2] for z in (a, b)))
            assert abs(expected - high - low) < error
            assert input_error or error < 2.0**-70 * (abs(high) + (4 <= operation < 7)) + 1e-320


def test_large_state_names_undefined_point():
    f = np.ones(10_000)
    assert minimum_free_energy().field(State(f + np.arange(10_000) % 2))[0].shape == f.shape
    f[777] = -1
    with pytest.raises(InputError, match="point 777"):
        Hamiltonian("Expect(log(f))")(State(f))
    with pytest.raises(InputError, match="point 777"):
        Hamiltonian("Expect(loggamma(f) + erf(1/(f + 1)))")(State(f))


@entry_point
def call_exp(x):
    return compute_exp(x)


def test_exp_has_stated_error():
    with precision(100):
        for x in np.random.default_rng(0).uniform(-708, 709, 20_000).tolist():
            assert abs(call_exp(x) / arb(x).exp() - 1) < 2 * 2.0**-53
    assert call_exp(-800.0) == 0 and call_exp(800.0) == np.inf and np.isnan(call_exp(np.nan))


@entry_point
def call_log(x):
    return compute_log(x)


def test_log_has_stated_error():
    random = np.random.default_rng(0)
    near_one = 1 + random.uniform(-1, 1, 5000) * 10 ** random.uniform(-15, 0, 5000)
    arguments = [
        *random.uniform(0.5, 2, 10_000),
        *near_one,
        *2 ** random.uniform(-1074, 1024, 5000),
    ]
    with mpmath.workprec(100):
        for x in map(float, arguments):
            assert abs(call_log(x) - mpmath.log(x)) <= LOG_ROUNDOFF * abs(mpmath.log(x))
    assert np.isnan([*map(call_log, [0.0, -0.0, -1.0, np.inf, np.nan])]).all()


@entry_point
def call_table(table, x):
    value, error = value_tables.evaluate_float(table, x[0], x[2] + abs(x[1]))
    return (value, 0.0, error), value_tables.evaluate_double_double(table, x)


@pytest.mark.parametrize(
    ("name", "order", "reference"),
    [
        ("atan", 0, mpmath.atan),
        ("erf", 0, mpmath.erf),
        ("log1p", 0, mpmath.log1p),
        ("loggamma", 0, mpmath.loggamma),
        ("loggamma", 1, mpmath.digamma),
        ("loggamma", 2, lambda x: mpmath.psi(1, x)),
    ],
)
def test_tables_have_their_stated_error(name, order, reference):
    table, random = Memory(Image(value_tables.get_table(name, order))), np.random.default_rng(0)
    ends = np.ravel(2.0 ** np.arange(-5, 4)[:, None] * [1, 1 - 2.0**-53, 17 / 16, 17 / 16 - 2e-16])
    arguments = np.r_[ends, 2 ** random.uniform(-7, 4, 150), 10 ** random.uniform(-40, 40, 30)]
    if name in ("atan", "erf"):
        arguments[::2] *= -1
    with mpmath.workprec(200):
        for x in arguments.tolist():
            for low, radius in (0.0, 0.0), (x * 2.0**-54, 0.0), (0.0, abs(x) * 1e-6):
                expected = reference(mpmath.mpf(x) + low + random.choice([-1, 1]) * radius)
                scale = abs(expected) + (abs(x) if name == "loggamma" else 0)
                results = call_table(table, (x, low, radius))
                for (high, rest, error), bits in zip(results, (48, 62), strict=True):
                    assert abs(expected - high - rest) < error
                    assert radius or error < 2.0**-bits * scale
    for x in (np.nan, 0.0, 0.0), (np.inf, 0.0, 0.0), (1.0, 0.0, 0.5):
        assert not any(np.isfinite(error) for _, _, error in call_table(table, x))


def compute_entropy(P):
    return mpmath.fsum(x * mpmath.log(x) for x in P if x)


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("Total(P*log(P))", compute_entropy),
        ("Expect(log(3*P/f))", lambda P: compute_entropy(P) + mpmath.log(1.5)),
        ("Total(sqrt(P))", lambda P: mpmath.fsum(map(mpmath.sqrt, P))),
        ("Total(P**(5/4))", lambda P: mpmath.fsum(x**1.25 for x in P)),
    ],
)
def test_zero_masses_need_no_balls(text, reference, monkeypatch):
    weights = np.arange(5000) % 4
    state = State(np.full(5000, 2.0), weights / 7500)
    monkeypatch.delattr(Evaluator, "enclose")
    expected = reference([mpmath.mpf(int(weight)) / 7500 for weight in weights])
    assert Hamiltonian(text)(state) == pytest.approx(float(expected), rel=1e-11)


def test_mass_that_underflows_is_not_taken_for_zero():
    H = Hamiltonian("Total(f*P**(1/100))", P="positive")
    masses, f = ["1e-400", "0"] + ["1"] * 4998, np.r_[1.0, 1.0, np.zeros(4998)]
    assert H(State(f, masses)) == pytest.approx(1e-4, rel=1e-9)
    state = State.on_grid("1", "exp(-theta)", (0, 5000), 5000, truncate=True)
    expected = (1 - mpmath.exp(-1)) ** 0.001 * mpmath.expm1(-5) / mpmath.expm1(-0.001)
    assert Hamiltonian("Total(P**(1/1000))")(state) == pytest.approx(float(expected), rel=1e-9)


@pytest.mark.parametrize("text", ["Total(log(P))", "Total(f*log(P))", "Total(P**(-1/3))"])
def test_zero_mass_outside_the_domain_is_refused(text):
    with pytest.raises(InputError, match="not defined"):
        Hamiltonian(text)(State(np.ones(5000), np.arange(5000) % 4 / 7500))


@pytest.mark.parametrize("n", [50, 5000])
def test_derivatives_of_tanh_and_variance_need_no_balls(n, monkeypatch):
    monkeypatch.delattr(Evaluator, "enclose")
    f = np.linspace(1, 300, n)
    expected = [float(mpmath.sech(x) ** 2 / n) for x in f]
    np.testing.assert_allclose(Hamiltonian("Expect(tanh(f))").field(State(f))[1], expected, 1e-9)
    deviations = np.array([*range(-n // 2, 0), *range(1, n // 2 + 1)], float)
    f_rate, _ = Hamiltonian("Expect((f - Expect(f))**2)").field(State(deviations + 10_000))
    np.testing.assert_allclose(f_rate, -(deviations**2), 1e-9)


@pytest.mark.parametrize("digits", [None, 20])
def test_centred_sum_is_zero_and_keeps_its_domain(digits):
    H = Hamiltonian("Expect(f - Expect(f))*Expect(log(f))")
    assert H(State([0.1, 0.7, 3]), digits) == 0
    with pytest.raises(InputError, match="logarithm of a negative"):
        H(State([0.1, -0.7, 3] * 2000), digits)
    with pytest.raises(InputError, match="logarithm of a negative"):
        Hamiltonian("Expect(log(f) - Expect(log(f)))")(State([0.1, -0.7, 3]), digits)


def test_threads_share_a_hamiltonian():
    H = Hamiltonian("Expect(erf(f))")
    values = [0.1 * 1.1**k for k in range(40)]
    with ThreadPoolExecutor(4) as pool:
        actual = [*pool.map(lambda x: H(State(np.full(20_000, x))), values)]
    np.testing.assert_allclose(actual, [float(mpmath.erf(x)) for x in values], rtol=1e-12)


@pytest.mark.filterwarnings("error")
def test_slope_that_overflows_in_a_table_gives_no_warning():
    f_rate, P_rate = Hamiltonian("Total(loggamma(f))").field(State(np.full(4_500, 1e-200)))
    assert not f_rate.any()
    np.testing.assert_allclose(P_rate, -1e200, rtol=1e-9)
