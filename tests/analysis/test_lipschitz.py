"""Bounds on Lipschitz constants, against closed forms and SymPy's own derivatives."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
import sympy as sp

from symarc import Hamiltonian, InputError, State, minimum_free_energy
from symarc.theory import distance

CASES = json.loads((Path(__file__).parents[1] / "data" / "analysis.json").read_text())
SUMMANDS = [
    "f**2*P", "P**3", "exp(-f)*P", "sin(f*P)", "cos(2*f)*c", "softplus(f - P)", "tanh(f)*P**2",
    "atan(f + c)*P", "erf(f)*P", "sqrt(1 + f**2 + P**2)", "Max(f, 0)**2*P", "P*Apply(K, P)",
    "f*Apply(K, f*P)", "(f - Expect(f))**2*P", "loggamma(2 + P**2 + f**2)", "(2 + P**2)**f",
    "P*log(1 + P**2)", "sigmoid(c*f)",
]  # fmt: skip
OUTER_FUNCTIONS = ["{}", "{}", "{}**2/4", "log(1 + {}**2)", "sin({})"]


def compute_quotient(H, a, b, weight=None):
    rates = [state.with_columns(*H.field(state, digits=40)) for state in (a, b)]
    return float(distance(*rates, weight, digits=20) / distance(a, b, weight, digits=20))


def check_witness(H, bound, centre, radius, weight=None):
    assert all(distance(centre, x, weight, digits=20) <= radius for x in bound.witness)
    assert compute_quotient(H, *bound.witness, weight) == pytest.approx(bound.lower, rel=1e-12)


@pytest.mark.parametrize("case", CASES["lipschitz"], ids=lambda case: case["name"])
def test_upper_bound_is_within_ten_percent_of_the_attained_norm(case):
    H, centre = Hamiltonian(case["H"], **case["declare"]), State(case["f"], case["P"])
    bound = H.bound_lipschitz_constant(centre, case["radius"])
    assert case["attained"] <= bound.upper <= 1.1 * case["attained"]
    assert bound.converged and bound.lower <= bound.upper <= 1.05 * bound.lower
    check_witness(H, bound, centre, sp.Rational(case["radius"]))


@pytest.mark.parametrize(
    "formula, declarations, centre, weight, expected",
    [
        ("Total(f**2)", {}, State([0, 1]), [1, 3], 2 * (1 + 9)),
        ("Total(P**2)", {}, State([0, 1]), [1, 3], 2 / 4),
        ("Total(P**2)", {"P": "real"}, State([0, 1]), [2, 3], 2 / 4),
        ("Total(f**3)", {"f": "0 <= f <= 1"}, State(["1/2", 1]), None, 12),
        ("Total(f**3)", {"f": "f >= 0", "assumptions": "Total(f) <= 1"}, State([0, 0]), None, 6),
        ("Total(f**(5/2))", {}, State([0]), None, 15 / 4),
        ("Total(Max(f, 0)**2)", {}, State([0, 0]), None, 4),
        ("Total(f**3)", {}, State(np.ones(50)), None, 600),
        ("Total(P**3)", {}, State(np.ones(50)), None, 3 * (1 / 2 + 1 / 50)),
    ],
)
def test_bounds_enclose_a_closed_form(formula, declarations, centre, weight, expected):
    H = Hamiltonian(formula, **declarations)
    bound = H.bound_lipschitz_constant(centre, 1, weight)
    assert bound.lower <= expected <= bound.upper and bound.converged
    check_witness(H, bound, centre, 1, weight)


def test_constant_field_has_the_constant_zero():
    bound = Hamiltonian("Total(f + P)").bound_lipschitz_constant(State([1, 2]))
    assert (bound.lower, bound.upper, bound.converged) == (0, 0, True)


def test_radius_below_the_resolution_of_floats():
    H, centre = Hamiltonian("Total(f**3)"), State(["1/3", "pi"])
    bound = H.bound_lipschitz_constant(centre, "1e-30", tolerance=1e-6)
    assert bound.lower <= 2 + 6 * sp.pi + sp.Rational("12e-30") <= bound.upper and bound.converged


def test_large_constant_in_f_changes_nothing():
    bound = minimum_free_energy().bound_lipschitz_constant(
        State([10**6 + 2, 10**6 + 1, 10**6 + 0.5]), 0.1
    )
    assert bound.converged and bound.lower == pytest.approx(1.819, abs=1e-3)


def test_nonconvex_domain_is_not_used_to_lower_the_bound():
    # The field rises by 2·tanh(10) across the gap, where its slope is nearly 0 on both sides.
    H = Hamiltonian("Total(log(cosh(10*f)))/10", assumptions="f**2 >= 1")
    bound = H.bound_lipschitz_constant(State([1]), 3, seconds=0.2)
    assert bound.upper >= compute_quotient(H, State([1]), State([-1])) > 0.99


@pytest.mark.parametrize(
    "formula, centre, expr, index",
    [
        ("Expect(log(P))", State([0, 0], ["9/10", "1/10"]), "P", 1),
        ("Total(Abs(f - 1))", State([3, "5/4"]), "f - 1", 1),
        ("log(Total(f))", State(["1/4", "1/4"]), "Total(f)", None),
        ("Expect(log(P))", State(np.zeros(100)), "P", 0),
    ],
)
def test_singularity_gives_an_infinite_bound_and_its_location(formula, centre, expr, index):
    bound = Hamiltonian(formula).bound_lipschitz_constant(centre, "1/2")
    assert bound.upper == math.inf and not bound.converged
    assert (str(bound.singularity.expr), bound.singularity.index) == (expr, index)


def test_singularity_just_outside_the_ball_gives_a_finite_bound():
    bound = Hamiltonian("Total(log(f))").bound_lipschitz_constant(State([1]), "0.999")
    assert bound.lower <= 10**6 <= bound.upper < 1.1e6 and bound.converged


def test_bound_on_many_points_is_finite_and_has_a_witness():
    H, centre = (
        minimum_free_energy(),
        State.on_grid("theta**2", "exp(-theta)", (0, 1), 500, truncate=True),
    )
    bound = H.bound_lipschitz_constant(centre, "1/2", "1 + theta/4")
    assert 0 < bound.lower <= bound.upper < math.inf
    check_witness(H, bound, centre, 0.5, "1 + theta/4")


@pytest.mark.parametrize(
    "options",
    [{"radius": 0}, {"radius": "x"}, {"tolerance": -1}, {"seconds": math.nan}, {"weight": 0.5}],
)
def test_bad_argument_is_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        minimum_free_energy().bound_lipschitz_constant(State([1, 2]), **options)


def draw_hamiltonian(random, n):
    terms = (
        random.choice(OUTER_FUNCTIONS).format(f"Total({summand})")
        for summand in random.choice(SUMMANDS, 2, replace=False)
    )
    values = {"c": random.integers(-2, 3, n), "K": random.integers(-2, 3, (n, n))}
    return Hamiltonian(" - ".join(terms), P=str(random.choice(["simplex", "real"])), **values)


def draw_states(random, H, centre, radius, weight, count):
    """Return states of the ball as rows (f, P), most of them on its edges and vertices."""
    n, rows, masses = centre.n, np.arange(count), centre.P.astype(float)
    share = np.clip(random.uniform(-0.5, 1.5, (count, 1)), 0, 1)
    f = centre.f + np.clip(random.normal(0, 3, (count, n)), -1, 1) * weight * share * radius
    i, j = random.integers(n, size=(2, count))
    P, budget = np.tile(masses, (count, 1)), (1 - share[:, 0]) * radius
    if H.formula.declarations.P == "real":
        P[rows, i] += random.choice([-1, 1], count) * budget / weight[i]
    else:
        transfer = np.minimum(budget / (weight[i] + weight[j]), masses[j])
        P[rows, i] += transfer
        P[rows, j] -= transfer
    return np.hstack([f, P])


def check_drawn_problem(seed):
    random = np.random.default_rng(seed)
    n = int(random.choice([1, 2, 2, 3, 4, 12]))
    H, radius = draw_hamiltonian(random, n), round(10 ** random.uniform(-2, 0.2), 3)
    centre = State(random.normal(size=n).round(2), random.integers(1, 9, n)).normalised()
    weight = 1 + random.integers(2) * random.uniform(0, 2, n).round(1)
    bound = H.bound_lipschitz_constant(centre, radius, weight, tolerance=0.01, seconds=0.3)
    assert bound.lower <= bound.upper < math.inf

    def compute_field(rows):
        return np.array([np.concatenate(H.field(State(*np.split(row, 2)))) for row in rows])

    def compute_norms(rows):
        return (abs(rows[:, :n]) / weight).max(-1) + abs(rows[:, n:]) @ weight

    a, b = (draw_states(random, H, centre, radius, weight, 60) for _ in range(2))
    b = a + (b - a) * random.choice([1, 0.01], (len(a), 1))
    changes = compute_norms(compute_field(a) - compute_field(b))
    assert np.all(changes <= bound.upper * compute_norms(a - b) + 1e-12)
    check_witness(H, bound, centre, radius, weight)


@pytest.mark.parametrize("seed", [*range(14), 115])  # in the last, only a sum varies with the state
def test_no_pair_of_states_exceeds_the_upper_bound(seed):
    check_drawn_problem(seed)
