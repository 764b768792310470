"""Every operation of a program, in every arithmetic, against mpmath."""

import inspect
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy as sp
from flint import arb

from symarc.analysis.affine import AffineForm, AffineForms
from symarc.analysis.slopes import L1Ball, SlopeForm, SlopeForms
from symarc.numeric.arithmetics.balls import Balls
from symarc.numeric.arithmetics.bounded import Bounded, BoundedFloats
from symarc.numeric.arithmetics.floats import Floats
from symarc.numeric.arithmetics.intervals import Interval, Intervals
from symarc.numeric.arithmetics.multiprecision import Multiprecision
from symarc.numeric.arithmetics.protocol import Arithmetic
from symarc.numeric.program import ProgramBuilder
from symarc.precision import precision
from symarc.symbolic.functions import PRIMITIVES

CONTEXT = mpmath.MPContext()
CONTEXT.dps = 60
X, Y = np.array([0.375, 1.5, 2.75]), np.array([1.25, 0.5, 3.0])
K = np.array([[1.0, 2, 0], [0.5, 1, 3], [4, 0, 1]])
INPUT_ERROR = 2.0**-30

to_mpf = np.frompyfunc(CONTEXT.mpf, 1, 1)
ORACLES = {
    "ramp": lambda x: max(x, 0),
    "abs": abs,
    "heaviside": lambda x: CONTEXT.mpf(x > 0),
    "diracdelta": lambda x: CONTEXT.zero,
    "polygamma": CONTEXT.psi,
    "softplus": lambda x: CONTEXT.log1p(CONTEXT.exp(x)),
}


def get_oracle(op, *parameters):
    function = ORACLES.get(op) or getattr(CONTEXT, op)
    return np.frompyfunc(lambda x: function(*parameters, x), 1, 1)


log = get_oracle("log")
# (op, data): (operand count, value)
OPERATIONS = {
    ("constant", (Fraction(1, 3),)): (0, lambda x, y: CONTEXT.mpf(1) / 3),
    ("constant", (sp.pi,)): (0, lambda x, y: +CONTEXT.pi),
    ("linear", ((Fraction(1, 3), -1), 2)): (2, lambda x, y: x / 3 - y + 2),
    ("mul", ()): (2, lambda x, y: x * y),
    ("inv", ()): (1, lambda x, y: 1 / x),
    ("pow", ()): (2, lambda x, y: x**y),
    ("xlog", (2,)): (2, lambda x, y: x * log(y) ** 2),
    ("total", ()): (1, lambda x, y: x.sum()),
    ("broadcast_scalar", ()): (1, lambda x, y: x.sum() + 0 * x),
    ("apply", ("K", False)): (1, lambda x, y: to_mpf(K) @ x),
    ("apply", ("K", True)): (1, lambda x, y: to_mpf(K).T @ x),
    ("reduce_max", ()): (1, lambda x, y: x.max()),
    ("maximum", ()): (2, np.maximum),
} | {
    (op, data): (1, lambda x, y, oracle=get_oracle(op, *data): oracle(x))  # noqa: B008
    for op, definition in PRIMITIVES.items()
    for data in ([()] if definition.arity == 1 else [(0,), (1,), (2,)])
}


def run_floats(program):
    (value,) = program.run(Floats(3, {"K": K}), {"x": X, "y": Y})
    return value, None


def run_multiprecision(program):
    arithmetic = Multiprecision(CONTEXT, 3, {"K": to_mpf(K)})
    return program.run(arithmetic, {"x": to_mpf(X), "y": to_mpf(Y)})[0], None


def run_bounded(program):
    inputs = {"x": Bounded.from_rounded(X, INPUT_ERROR), "y": Bounded.from_rounded(Y, INPUT_ERROR)}
    return program.run(BoundedFloats(3, {"K": K}), inputs)[0]


def run_balls(program):
    to_balls = np.frompyfunc(lambda x: arb(x, x * INPUT_ERROR), 1, 1)
    with precision(200):
        arithmetic = Balls(3, {"K": np.frompyfunc(arb, 1, 1)(K)})
        (result,) = program.run(arithmetic, {"x": to_balls(X), "y": to_balls(Y)})
        split = np.frompyfunc(
            lambda x: (CONTEXT.mpf(x.mid().str(55, radius=False)), float(x.rad())), 1, 2
        )
        value, radius = split(result)
    return value, radius + 1e-50


def to_interval(x):
    return Interval(x * (1 - INPUT_ERROR), x * (1 + INPUT_ERROR))


def run_intervals(program):
    inputs = {"x": to_interval(X), "y": to_interval(Y)}
    return program.run(Intervals(3, {"K": Interval.of(K)}), inputs)[0].to_bounded()


def run_affine(program):
    inputs = {
        name: AffineForm.from_coordinates(to_interval(values[None]), np.eye(3, 6, start))
        for name, values, start in (("x", X, 0), ("y", Y, 3))
    }
    with np.errstate(all="ignore"):
        (result,) = program.run(AffineForms(Intervals(3, {"K": Interval.of(K)})), inputs)
    return result.range.to_bounded()


def run_slopes(program):
    inputs = {
        name: SlopeForm.from_ball(L1Ball(to_interval(x), x, x, 1 / x, 3 * INPUT_ERROR, None))
        for name, x in (("x", X), ("y", Y))
    }
    with np.errstate(all="ignore"):
        (result,) = program.run(SlopeForms(Intervals(3, {"K": Interval.of(K)})), inputs)
    return result.hull.to_bounded()


@pytest.mark.parametrize("op, data", [key for key in OPERATIONS if key[0] in PRIMITIVES], ids=str)
def test_wide_enclosures_hold_every_sampled_value(op, data):
    random = np.random.default_rng(0)
    centres, radii = random.normal(1, 3, (40, 1)), 10 ** random.uniform(-2, 0.7, (40, 1))
    x = AffineForm.from_coordinates(Interval(centres - radii, centres + radii), np.eye(1))
    with np.errstate(all="ignore"):
        form = AffineForms(Intervals(1)).call(PRIMITIVES[op], data, x)
    rows = np.flatnonzero(form.hull.is_finite)
    assert len(rows) > 15
    for offset in np.linspace(-0.999, 0.999, 7):
        values = get_oracle(op, *data)(to_mpf(centres + offset * radii)[rows])
        assert np.all((form.hull.low[rows] <= values) & (values <= form.hull.high[rows]))
        linear_part = (form.centre + offset * form.coefficients[..., 0])[rows]
        assert np.all(abs(values - linear_part) <= form.error[rows])


def test_every_method_of_the_protocol_is_covered():
    methods = {name for name, _ in inspect.getmembers(Arithmetic) if not name.startswith("_")}
    assert methods - {op for op, _ in OPERATIONS} == {"call"}


@pytest.mark.parametrize(
    "run",
    [
        run_floats,
        run_multiprecision,
        run_bounded,
        run_balls,
        run_intervals,
        run_affine,
        run_slopes,
    ],
)
@pytest.mark.parametrize("op, data", OPERATIONS, ids=str)
def test_operation_has_its_value_and_its_error_bound(run, op, data):
    operand_count, oracle = OPERATIONS[op, data]
    builder = ProgramBuilder()
    operands = [builder.input(name, True, False) for name in "xy"[:operand_count]]
    if op == "broadcast_scalar":
        operands = [builder.emit("total", *operands)]
    value, error = run(builder.finish([builder.emit(op, *operands, data=data)]))

    expected = oracle(to_mpf(X), to_mpf(Y))
    tolerance = 1e-55 if run is run_multiprecision else 1e-14 if error is None else 1e-7
    assert np.all(abs(value - expected) <= tolerance * abs(expected))
    if error is not None and op not in ("reduce_max", "maximum"):  # those two promise no value
        for x_side, y_side in (1, 1), (1, -1), (-1, 1), (-1, -1):
            x, y = (to_mpf(v) * (1 + 0.99 * s * INPUT_ERROR) for v, s in ((X, x_side), (Y, y_side)))
            assert np.all(abs(value - oracle(x, y)) <= error)
        assert np.all(error < 1e-5)


@pytest.mark.parametrize("op, data", [key for key in OPERATIONS if key[0] in PRIMITIVES], ids=str)
def test_float_roundoff_is_within_its_stated_bound(op, data):
    random = np.random.default_rng(0)
    x = np.concatenate([10 ** random.uniform(-8, 2.8, 60), random.uniform(0, 3, 60)])
    x = np.concatenate([x, [1 + 1e-9, 2 - 1e-9, 1.4616321449]])  # zeros of loggamma and digamma
    if not PRIMITIVES[op].domain(*data, sp.Symbol("x")):
        x = np.concatenate([x, -x])
    value, error = BoundedFloats(len(x)).call(PRIMITIVES[op], data, Bounded(x, 0.0))
    assert np.all(abs(value - get_oracle(op, *data)(to_mpf(x))) <= error)
