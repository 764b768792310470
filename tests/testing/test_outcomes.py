"""A pass means that something was checked, and the outcome names what was not."""

import inspect
import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from symarc import Hamiltonian, State, minimum_free_energy, testing
from symarc.checks import Claim

FREE = minimum_free_energy()
SQUARE = Hamiltonian("Expect(f**2)")
LINEAR = Hamiltonian("Expect(f)", P="positive")
INTEGERS = st.integers(0, 10**9)
MANUAL = (Path(__file__).parents[2] / "docs" / "property-tests.md").read_text(encoding="utf-8")


def run_script(directory, source):
    (directory / "script.py").write_text(source, encoding="utf-8")
    command = [sys.executable, "script.py"]
    return subprocess.check_output(command, cwd=directory, encoding="utf-8", timeout=120)


def test_float32_result_is_compared_at_its_precision():
    outcome = testing.energy_matches(SQUARE, lambda f, P: np.float32(P) @ np.float32(f) ** 2).run()
    assert outcome.status == "supported" and "float32" in repr(outcome)


def test_float32_error_in_a_float64_result_suggests_a_rounding_that_passes():
    def energy(f, P):
        return P @ np.float32(f) ** 2

    outcome = testing.energy_matches(SQUARE, energy).run()
    assert outcome.status == "refuted"
    rounding = re.search(r"float32, pass rounding=(\S+)", repr(outcome))[1]
    testing.energy_matches(SQUARE, energy, rounding=rounding).check(examples=30)


def test_explicit_rounding_overrides_the_result_precision():
    tested = testing.energy_matches(SQUARE, lambda f, P: np.float32(P @ f**2), rounding=1e-12)
    assert tested.run().status == "refuted"


@pytest.mark.parametrize(
    "tested",
    [
        testing.energy_matches(Hamiltonian("1e-400*Expect(f**2)"), lambda f, P: 0.0),
        testing.energy_matches(Hamiltonian("1e-60*Expect(f**2)"), lambda f, P: np.float32(0)),
        testing.energy_matches(
            Hamiltonian("-1e9*log(Expect(exp(-f/1e9))) - Expect(f)"), lambda f, P: 0.0
        ),
        testing.flow_matches(Hamiltonian("1.38e-23*Expect(f**2)"), lambda f, P, t: (f, P)),
        testing.flow_matches(LINEAR, lambda f, P, t: (f, P), t="1e-14"),
        testing.flow_conservation(LINEAR, lambda f, P, t: (f, P)),
        testing.conservation(FREE, lambda f, P: (0 * f, 0 * P)),
    ],
)
def test_code_that_computes_nothing_is_undecided_where_it_cannot_be_refuted(tested):
    assert tested.run(examples=10).status == "undecided"


def test_field_that_modifies_its_inputs_is_reported():
    def field(f, P):
        f *= -1
        return f, P

    outcome = testing.field_matches(LINEAR, field).run()
    assert outcome.status == "undecided"
    assert "inputs were modified: field writes to f in place" in repr(outcome)


def test_energy_that_modifies_a_parameter_is_reported():
    def energy(f, P, q):
        q *= f
        return q.sum()

    outcome = testing.energy_matches(Hamiltonian("Total(q*f)", q=[1, 2]), energy).run()
    assert outcome.status == "undecided" and "writes to q" in repr(outcome)


def test_flow_that_integrates_in_place_passes_with_a_note():
    def flow(f, P, t):
        f *= math.exp(-t)
        P *= math.exp(t)
        return f, P

    outcome = testing.flow_matches(LINEAR, flow).run(examples=10)
    assert outcome.status == "supported" and "inputs were modified" in repr(outcome)


def assume_rare(k):
    assume(k % 400 == 0)


def skip_most(k):
    if k % 397 != 1:
        pytest.skip("not a multiple")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("strategy", "test"),
    [
        (INTEGERS, assume_rare),
        (INTEGERS, skip_most),
        (INTEGERS.filter(lambda k: k % 3_001 == 0), lambda k: None),
        (INTEGERS, lambda k: math.nan),
        (INTEGERS, lambda k: {"first": 0.5, "second": math.nan if k > 1_000 else 0.5}),
    ],
)
def test_search_that_checks_too_little_is_undecided(strategy, test, seed):
    assert testing.search(strategy, test, seed).status == "undecided"


def test_search_replaces_and_counts_skipped_examples():
    def assume_even(k):
        assume(k % 2 == 0)

    outcome = testing.search(INTEGERS, assume_even)
    assert (outcome.status, outcome.checked) == ("supported", 100) and outcome.skipped > 10


def test_search_passes_an_exhausted_strategy():
    outcome = testing.search(st.integers(0, 4), lambda k: None)
    assert (outcome.status, outcome.checked) == ("supported", 5)


def test_skipped_examples_fail_a_claim_and_a_suite():
    claim = Claim("rare", "", lambda e: e.sample("rare", INTEGERS, assume_rare), "supported")
    assert claim.run().status == "undecided"
    suite = testing.suite(Hamiltonian("1e-400*Expect(f**2)"), energy=lambda f, P: 0.0, examples=10)
    with pytest.raises(AssertionError, match="undecided"):
        suite().test_energy_matches()


def test_pytest_failures_inside_search_give_an_outcome():
    def fail_from_ten(k):
        if k >= 10:
            pytest.fail("k is too large")

    def expect_error(k):
        with pytest.raises(ZeroDivisionError):
            1 / k

    outcome = testing.search(INTEGERS, fail_from_ten)
    assert (outcome.status, outcome.witness) == ("refuted", 10) and "too large" in repr(outcome)
    assert testing.search(INTEGERS, expect_error).witness == 1


def test_properties_run_inside_given():
    @settings(max_examples=3, suppress_health_check=[])
    @given(st.integers(1, 9))
    def check_scale(scale):
        testing.conservation(Hamiltonian("c*Expect(f)", c=scale)).check(examples=3)
        assert testing.search(st.integers(0, 99), lambda k: 1 / (k + scale)).status == "supported"

    check_scale()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("-sqrt(Expect(f**2) - Expect(f)**2)/2", {}),
        ("-sqrt(Expect(f**2) - Expect(f)**2)/2", {"n": 3, "faces": False}),
        ("-sqrt(Total(f**2))", {}),
        ("-Total(sqrt((f - 1)**2))", {}),
        ("Total(P*log(P)) - sqrt(Var(f))", {}),
        ("-Total(Abs(f - pi/10))", {}),
        ("Expect(Min(f, 37))", {}),
        ("Total(Max(P, 0.123))", {}),
        ("-Abs(Expect(f) - 0.123)", {}),
    ],
)
@pytest.mark.usefixtures("no_shrinking")
def test_singular_field_is_not_locally_lipschitz(formula, options):
    outcome = testing.locally_lipschitz(Hamiltonian(formula), **options).run()
    assert outcome.status == "undecided" and "no finite derivative" in repr(outcome)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("-sqrt(1 + Expect(f**2) - Expect(f)**2)", {}),
        ("-Total(f**2)**(3/2)", {}),
        ("Total(P*log(P))", {"faces": False}),
        ("log(Expect(f**2) - Expect(f)**2)", {"n": 3, "faces": False}),
        ("Total(1/f)", {"n": 2}),
        ("-Expect(Max(f, 0.3)**2 - 0.6*Max(f, 0.3))", {"n": 2}),
    ],
)
def test_field_that_is_regular_where_H_is_defined_is_locally_lipschitz(formula, options):
    testing.locally_lipschitz(Hamiltonian(formula), **options).check(examples=30)


@pytest.mark.parametrize(
    ("formula", "declarations", "condition"),
    [
        ("Total(P*log(P)) + Expect(f)", {}, "P > 0"),
        ("1e-200*KL(P, q) + Expect(f)", {"q": "probability"}, "P > 0"),
        ("-Total(sqrt(P))", {"f": "nonnegative"}, "P > 0"),
        ("Total(sqrt(1 - f))", {"f": "0 <= f <= 1"}, "f < 1"),
    ],
)
def test_face_with_an_infinite_field_is_excluded_from_the_scope(formula, declarations, condition):
    outcome = testing.locally_lipschitz(Hamiltonian(formula, **declarations), n=3).run(examples=20)
    assert outcome.status == "supported" and outcome.scope.endswith(f"), where {condition}")


def test_lipschitz_constant_is_a_keyword():
    ball = {"centre": State([2, 1, "1/2"]), "radius": "0.1"}
    testing.lipschitz(FREE, K=4, **ball).check(examples=10)
    assert testing.energy_lipschitz(Hamiltonian("Total(f)"), K=2, n=3).run().status == "refuted"


def test_signatures_in_the_manual_match_the_code():
    signatures = re.findall(r"`(\w+)\(([^`]+)\)`", MANUAL.partition("## Reference")[2])
    assert len(signatures) > 10
    for name, arguments in signatures:
        documented = [argument.split("=")[0] for argument in arguments.split(", ")]
        documented = [argument for argument in documented if argument != "..."]
        actual = list(inspect.signature(getattr(testing, name)).parameters)
        assert actual[: len(documented)] == documented, name


def test_process_pool_example_runs_as_a_script(tmp_path):
    (source,) = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    assert run_script(tmp_path, source).startswith("supported on 500 examples")


def test_seed_fixes_the_draws_whatever_local_modules_are_imported(tmp_path):
    (tmp_path / "literals.py").write_text(f"VALUES = {list(range(100, 2_000, 7))}\n")
    source = (
        "from symarc import minimum_free_energy, testing\n"
        "def draw_states():\n"
        "    states = []\n"
        "    testing.search(testing.states(minimum_free_energy()), states.append, 0, 40)\n"
        "    return states\n"
        "before = draw_states()\n"
        "import literals\n"
        "print(len(before), before == draw_states())\n"
    )
    assert run_script(tmp_path, source) == "40 True\n"
