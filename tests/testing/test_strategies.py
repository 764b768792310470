from fractions import Fraction

import pytest
import sympy as sp
from hypothesis import HealthCheck, Phase, find, given, seed, settings

from symarc import Hamiltonian, InputError, State, minimum_free_energy
from symarc.testing import balls, cases, conservation, nearby_pairs, pairs, states, weights

FREE = minimum_free_energy()
BASE_SETTINGS = settings(database=None, deadline=None, suppress_health_check=list(HealthCheck))
DOMAINS = [
    minimum_free_energy("weight"),
    minimum_free_energy([1, "E", 5]),
    minimum_free_energy(3),
    Hamiltonian("Total(log(f)*log(P))", f="positive", P="positive"),
    Hamiltonian("Total(f*P)", f="b", b=["1/3", -2], P="real"),
    Hamiltonian("c*Expect(f)", f="c + sqrt(a)", a="positive vector", c="real"),
]


def draw_examples(strategy, count=100):
    drawn = []

    @seed(1)
    @settings(BASE_SETTINGS, max_examples=count, phases=[Phase.generate])
    @given(strategy)
    def collect(example):
        drawn.append(example)

    collect()
    return drawn


def measure_distance(a, b, w):
    w = [sp.sympify(x) for x in w]
    return max(abs(sp.expand(x)) for x in (a.f - b.f) / w) + sum(abs(a.P - b.P) * w)


def get_gaps(state):
    ordered = sorted(state.f)
    return [b - a for a, b in zip(ordered, ordered[1:], strict=False)]


@pytest.fixture(scope="module")
def drawn():
    return draw_examples(states(FREE), 200)


REGIONS = {
    "one point": lambda s: s.n == 1,
    "two points": lambda s: s.n == 2,
    "moderate n": lambda s: 10 < s.n < 50,
    "fifty points": lambda s: s.n == 50,
    "a face": lambda s: 0 in s.P and 1 not in s.P,
    "a vertex": lambda s: s.n > 1 and 1 in s.P,
    "the interior": lambda s: s.n > 2 and min(s.P) > 0.01,
    "a tiny mass": lambda s: any(0 < p < 1e-15 for p in s.P),
    "a tie": lambda s: 0 in get_gaps(s) and any(get_gaps(s)),
    "no ties": lambda s: s.n > 3 and all(get_gaps(s)),
    "a near-tie": lambda s: any(0 < gap < 1e-9 for gap in get_gaps(s)),
    "nearly uniform": lambda s: 0 < max(s.P) - min(s.P) < 1e-9,
    "exp(-f) underflows": lambda s: max(s.f) > 750,
    "a wide range": lambda s: max(s.f) - min(s.f) > 300,
}


@pytest.mark.parametrize("region", REGIONS)
def test_states_cover_each_edge_case(drawn, region):
    assert sum(map(bool, map(REGIONS[region], drawn))) >= 2


@pytest.mark.parametrize("region", REGIONS)
def test_fixed_examples_cover_each_edge_case(region):
    assert any(REGIONS[region](case.state) for case in conservation(FREE).edge_cases(100))


def test_the_fixed_edge_cases_reach_the_bounds_and_keep_to_the_options():
    examples = [
        case.state for case in conservation(FREE, n=(2, 4), largest=7, faces=False).edge_cases(100)
    ]
    assert all(2 <= s.n <= 4 and min(s.P) > 0 for s in examples)
    assert (min(min(s.f) for s in examples), max(max(s.f) for s in examples)) == (-7, 7)
    assert any(len(set(s.f)) == 1 for s in examples)
    margins = [
        min(c.state.f) - sp.log(3) for c in conservation(minimum_free_energy(3)).edge_cases(100)
    ]
    assert 0 < min(margins) < 1e-12


def test_states_are_exact_probabilities(drawn):
    for state in drawn:
        assert all(x.is_Rational for x in (*state.f, *state.P))
        assert sum(state.P) == 1 and min(state.P) >= 0


def test_f_reaches_its_lower_bound():
    assert any(
        0 in state.f for state in draw_examples(states(Hamiltonian("Total(f)", f="nonnegative")))
    )
    margins = [min(state.f) - sp.log(3) for state in draw_examples(states(minimum_free_energy(3)))]
    assert 0 < min(margins) < 1e-12


@pytest.mark.parametrize("H", DOMAINS, ids=repr)
def test_balls_hold_their_points_and_lie_in_the_domain(H):
    for case in draw_examples(
        balls(H, radius=None, **({} if H.formula.declarations.n else {"n": 3})), 25
    ):
        for state in case.state, case.other:
            case.H(state)  # refuses a state outside the domain
            assert (
                measure_distance(state, case.centre, case.weight)
                <= case.radius + sp.S("1/10") ** 40
            )


def test_balls_reach_the_sphere_and_close_pairs():
    centre, w = State([2, 1, 2], ["0.2", "0.3", "0.5"]), [1, 2, 5]
    examples = draw_examples(balls(minimum_free_energy(w), centre, "1/2"))
    assert all(case.weight == w for case in examples)
    assert max(measure_distance(case.state, centre, w) for case in examples) == Fraction(1, 2)
    assert any(0 < measure_distance(case.state, case.other, w) < 1e-8 for case in examples)


def test_a_state_of_a_run_or_a_grid_can_be_a_centre():
    grid = State.on_grid("theta**2", "exp(-theta**2)", over=(-6, 6), points=60)
    for centre in grid, FREE.flow(State([2, 1, "1/2"]), 1).state(-1):
        (case,) = draw_examples(balls(FREE, centre), 1)
        assert sum(case.state.P) == 1 and pytest.approx(centre.P) == case.centre.P.astype(float)


def test_nearby_pairs_span_many_distances():
    examples = draw_examples(nearby_pairs(FREE, "1/10", weight=[1, 4]))
    distances = [measure_distance(case.state, case.other, [1, 4]) for case in examples]
    assert max(distances) == Fraction(1, 10) and any(0 < d < 1e-9 for d in distances)


def test_pairs_are_far_and_near():
    distances = [
        measure_distance(case.state, case.other, [1] * 3)
        for case in draw_examples(pairs(FREE, n=3))
    ]
    assert max(distances) > 100 and any(0 < d < 1e-8 for d in distances)


def test_parameters_have_their_kinds():
    kinds = ["real", "nonnegative", "positive", "vector", "positive vector", "probability"]
    kinds += ["weight", "matrix", "positive matrix", "psd matrix"]
    H = Hamiltonian("Expect(f)", **{f"a{i}": kind for i, kind in enumerate(kinds)})
    examples = draw_examples(cases(H, n=(1, 8)), 60)
    for case in examples:
        assert case.H.formula.declarations.n == case.n  # subs refuses a value of the wrong kind
    assert min(case.values["a0"] for case in examples) < 0
    assert min(case.values["a1"] for case in examples) == 0


def test_states_avoid_where_the_field_is_undefined():
    H = Hamiltonian("Expect(log(P))")
    assert not any(0 in state.P for state in draw_examples(states(H), 50))
    assert any(0 in state.P for state in draw_examples(states(H, defined=False), 50))


def test_options_narrow_the_states():
    for state in draw_examples(states(FREE, n=(2, 4), faces=False, largest=3), 50):
        assert 2 <= state.n <= 4 and min(state.P) > 0 and max(abs(state.f)) <= 3


def test_many_points_have_many_values():
    examples = draw_examples(states(Hamiltonian("Total(q*f)", q=[1] * 300)), 20)
    assert {state.n for state in examples} == {300} and max(len(set(s.f)) for s in examples) > 100


def test_weights_are_at_least_one():
    examples = draw_examples(weights())
    assert (
        min(map(min, examples)) == 1
        and max(map(max, examples)) > 50
        and max(map(len, examples)) == 50
    )


def test_shrinking_drops_every_point_that_is_not_needed():
    shrink_settings = settings(
        BASE_SETTINGS, derandomize=True, phases=[Phase.generate, Phase.shrink]
    )
    state = find(states(FREE), lambda s: s.n >= 4 and max(s.f) > 0, settings=shrink_settings)
    assert state.n == 4


def test_case_repr_is_executable():
    H = Hamiltonian("Total(f*Apply(K, P)) + c*Total(q*f)", K="matrix", c="real", q="probability")
    for case in draw_examples(balls(H, n=(1, 4)), 10):
        names = {"Hamiltonian": Hamiltonian, "State": State}
        exec(repr(case), names)
        assert (names["H"], names["state"], names["centre"]) == (case.H, case.state, case.centre)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: states("Expect(f)"), "not a Hamiltonian"),
        (lambda: states(FREE, n=0), "whole number"),
        (lambda: states(FREE, n=(5, 2)), "least number"),
        (lambda: states(FREE, size=3), "not an option"),
        (lambda: states(minimum_free_energy("weight")), "cases"),
        (lambda: states(minimum_free_energy([1, 2]), n=3), "make them equal"),
        (lambda: balls(FREE, radius=0), "above 0"),
        (lambda: balls(FREE, [1, 2]), "not a State"),
        (lambda: balls(minimum_free_energy(3), State([0, 2])), "outside the domain"),
    ],
)
def test_invalid_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
