"""A sensitivity or an energy is 0 only by proof, and a tiny one keeps its digits."""

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from symarc import FlowError, Hamiltonian, State
from symarc.flow.control import Control
from symarc.flow.problem import Problem
from symarc.flow.stationary import StationaryZeros
from symarc.flow.taylor import limb_solver
from symarc.states.domain_checks import validate_inputs

both_number_types = pytest.mark.parametrize("digits", [None, 15], ids=["float", "digits"])

FREE_ENERGY = "-log(Expect(exp(-c*f)))/c - Expect(f)"
GENERIC = State([2, 1, "1/2"], [0.2, 0.3, 0.5])
UNIFORM = State([1, 1, 1], [0.2, 0.3, 0.5])
MIRRORED = State([-1, 0, 1], [0.3, 0, -0.3])
AT_REST = State([1], [0])
OSCILLATOR = "Total(P**2 + f**2)/2"


@pytest.fixture
def no_extra_bits(monkeypatch):
    """Leave too little precision for an underflow, so that only a proof gives 0."""
    monkeypatch.setattr(limb_solver, "_MAX_EXTRA_BITS", 100)


def list_zeros(run):
    """Return the names of the last sensitivities that are 0, such as "P1" or "f01"."""
    arrays = {"f": run.f_sensitivity[-1], "P": run.P_sensitivity[-1]}
    if run.event_occurred:
        arrays["t"] = np.atleast_1d(run.event_time_sensitivity)
    return " ".join(
        name + "".join(map(str, index))
        for name, values in arrays.items()
        for index in np.argwhere(values == 0)
    )


@both_number_types
@pytest.mark.parametrize(
    ("text", "kind", "state", "wrt", "until", "expected"),
    [
        (
            "-log(Expect(exp(c - f))) - Expect(f - c)",
            "simplex",
            GENERIC,
            "c",
            None,
            "P0 P1 P2",
        ),
        ("-Var(f)/2 + c*sin(t)*Total(P)", "simplex", GENERIC, "c", None, "P0 P1 P2"),
        ("-Var(f + c)/2", "simplex", GENERIC, "c", None, "P0 P1 P2"),
        (
            "-log(Expect(exp(-f))) - Expect(f) - Var(f)/9 + c*Total(P)",
            "simplex",
            GENERIC,
            "c",
            None,
            "P0 P1 P2",
        ),
        (FREE_ENERGY, "simplex", UNIFORM, "c", None, "P0 P1 P2"),
        (
            "Total(P**2/2 + f*P)",
            "real",
            State([1, 2], [3, 4]),
            "f",
            None,
            "f01 f10 P00 P01 P10 P11",
        ),
        ("Total(P**2/2 + c*cos(f - Total(f)/3))", "real", MIRRORED, "c", None, "f1 P1"),
        ("Total(P**2/2 + c*Abs(f**2 - 9/10)) + Total(f)**2", "real", MIRRORED, "c", None, "f1 P1"),
        ("Total(P**2/2 + c*Min(f, 0))", "real", State([9, 1], [1, 1]), "c", None, "f0 P0"),
        ("Total(P**2/2 + c*Max(f, 0))", "real", State([-1, -1], [1, -1]), "c", None, "f0 P0"),
        (
            "Total(P**2/2 + Max(f, 0))",
            "real",
            State(["1/9", -1], [1, 1]),
            "f",
            "Total(f) <= -3",
            "P01 P10 P11",
        ),
        ("Total(P**2/2 - c*cos(f))", "real", State(["pi"], [0]), "c", None, "f0 P0"),
        ("Total(P**2 + f**2)", "real", AT_REST, "f", "Total(f) <= 0", "f00 t0"),
        ("Total(P**2/2 - cos(f))", "real", AT_REST, "P", "Total(f) <= 2/3", "f00 P00"),
        ("-c*Var(f)", "simplex", GENERIC, "c", "Total(P**2) >= 0.4", "f0 f1 f2 P0 P1 P2"),
        (FREE_ENERGY, "simplex", State([1, 2]), "c", "Total(P**2) >= 0.55", "P0 P1"),
    ],
)
def test_structural_zeros_are_proved(
    text, kind, state, wrt, until, expected, digits, no_extra_bits
):
    run = Hamiltonian(text, P=kind, c="3/4").flow(state, 1.25, digits, until=until, wrt=wrt)
    assert list_zeros(run) == expected


@both_number_types
@pytest.mark.parametrize(
    ("text", "kind", "state"),
    [
        ("-log(Expect(exp(-(1 + t)*f)))/(1 + t) - Expect(f)", "simplex", UNIFORM),
        ("(1 + t)*(Total(P**2 + f**2) - 1)", "real", AT_REST),
        ("Total(P*f**2)*cos(t) + t*Total(P)", "real", State([1, 1], [1, -1])),
    ],
)
def test_zero_energy_is_proved(text, kind, state, digits, no_extra_bits):
    assert Hamiltonian(text, P=kind).flow(state, "1/4", digits).energy[-1] == 0


@both_number_types
@pytest.mark.parametrize(
    ("text", "state", "options", "get_value", "expected"),
    [
        (  # c shifts f, and only the tiny term lets a shift reach P
            "c*Total(P) + (Total(f**2) - (1/2 - 1e-200)*Total(f)**2)/2",
            State([1, 2], [1, 1]),
            {"wrt": "c"},
            lambda run: run.P_sensitivity[-1][0],
            "-4e-200",
        ),
        (
            "Total(P*f) + 1e-200*Total(P)*Total(f)",
            State([1, 2], [0, 0]),
            {"wrt": "f"},
            lambda run: run.f_sensitivity[-1][1][0],
            "-2e-200*exp(-2)",
        ),
        (  # the mean of f has the frequency 2·c, and the other modes have c
            "c*(Total(P**2 + f**2) + Total(f)**2)/2",
            State([-1, "1e-200", 1], [0, 0, 0]),
            {"wrt": "c"},
            lambda run: run.f_sensitivity[-1][1],
            "-1e-200*(4*sin(2) + 4*sin(4))/3",
        ),
        (
            OSCILLATOR,
            AT_REST,
            {"wrt": "c", "until": "Total(f) <= 1/2 + 1e-200*c"},
            lambda run: run.f_sensitivity[-1][0],
            "1e-200",
        ),
        (
            OSCILLATOR,
            AT_REST,
            {"wrt": "f", "until": "Total(f) <= 1e-200"},
            lambda run: run.event_time_sensitivity[0],
            "1e-200",
        ),
        (
            "(1 + t)*(Total(P**2 + f**2) - 1 + 1e-200)",
            AT_REST,
            {},
            lambda run: run.energy[-1],
            "3e-200",
        ),
    ],
    ids=["shift", "decoupled", "symmetric", "event state", "event time", "energy"],
)
def test_tiny_values_keep_their_digits(
    text, state, options, get_value, expected, digits, assert_close
):
    run = Hamiltonian(text, P="real", c=1).flow(state, 2, digits, **options)
    assert_close(get_value(run), expected, digits)


def test_unproved_zero_is_an_error_that_names_the_value(no_extra_bits):
    H = Hamiltonian(
        "Total(P**2/2 + f*(sin(c*t)**2 + cos(c*t)**2 + sin(2*c) - 2*sin(c)*cos(c)))", P="real", c=1
    )
    with pytest.raises(FlowError, match=r"derivative of f\[0\] by c cannot be told from 0"):
        H.flow(AT_REST, 1, 15, wrt="c")


TERMS = [
    "Total(P**2)",
    "c*Total(P)",
    "Total(P*f)",
    "c*Total(f**2)",
    "Total(f)**2",
    "Total(f**3)",
    "Total(cos(f))",
    "t*Total(sin(c*f))",
    "log(Total(exp(f)))",
    "Total(P)/(1 + Total(f**2))",
    "Total(Abs(f**2 - 9/10))",
    "c*Total(Max(f, 1/9))",
]
ENTRIES = st.lists(st.sampled_from([-1, 0, 1]), min_size=3, max_size=3)


@settings(max_examples=40)
@given(
    st.sets(st.sampled_from(TERMS), min_size=2, max_size=3),
    ENTRIES,
    ENTRIES,
    st.sampled_from("cfP"),
)
def test_proved_zeros_agree_with_the_kernel(terms, f, P, wrt):
    H, state = Hamiltonian(" + ".join(sorted(terms)), P="real", c=1), State(f, P)
    try:
        run = H.flow(state, 0.37, wrt=wrt)
    except FlowError:
        return
    problem = Problem(H.formula, validate_inputs(H.formula.initial, state), False, None, wrt)
    solver = limb_solver.RoundedLimbSolver(problem, 1, Control(10_000))
    solver.solve([sp.Rational("0.37")])
    zeros, path = StationaryZeros(problem), solver._pass[1].summarise()
    rows = np.concatenate([run.f_sensitivity[-1], run.P_sensitivity[-1]]).T.ravel()
    assert all(x == 0 for i, x in enumerate(rows, 6) if zeros.contains_all([i], path))
