import itertools
import json
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import flint
import pytest
from flint import arb
from hypothesis import Phase, settings
from hypothesis import strategies as st

from symarc import Hamiltonian, InputError, State, minimum_free_energy
from symarc import testing as t

FREE = minimum_free_energy()
KNOWN = json.loads((Path(__file__).parents[1] / "data" / "hamiltonians.json").read_text())


@pytest.mark.parametrize("known", KNOWN[::3], ids=lambda known: known["name"])
@pytest.mark.usefixtures("no_shrinking")
def test_outcomes_agree_with_known_hamiltonians(known):
    H = Hamiltonian(known["H"], **known["declare"])
    is_saddle = known["concave_in_f"] and known["convex_in_P"]
    expected = {t.lemma_4_lower: is_saddle, t.compatibility: known["stays_in_domain"]}
    for make, holds in expected.items():
        assert make(H).run(examples=30 if holds else 100).status == (
            "supported" if holds else "refuted"
        )


@pytest.mark.parametrize("name", t.properties_of(FREE))
def test_the_free_energy_has_every_property_for_any_weight(name):
    t.properties_of(minimum_free_energy("weight"))[name].check(examples=20)


def test_printed_witness_reproduces_the_failure():
    H = Hamiltonian("c*(-log(Expect(exp(-f))) - Expect(f))", c="positive")
    with pytest.raises(AssertionError) as failure:
        t.compatibility(H).check()
    names = {"Hamiltonian": Hamiltonian, "State": State}
    for line in str(failure.value).split("witness:\n")[1].splitlines():
        exec(line.strip(), names)
    assert names["state"].n == 2
    assert min(names["H"].arc(names["state"], 1).P) < 0


def test_the_witness_has_the_least_n():
    H = Hamiltonian("Total(f)**2/6 - Total(f**2)")
    assert t.saddle(H).run().witness.n == 7


@pytest.mark.parametrize("make", [t.lemma_4_lower, t.saddle, t.compatibility, t.conservation])
def test_nothing_passes_where_H_is_nowhere_defined(make):
    outcome = make(Hamiltonian("Total(log(-1 - f**2))", P="real"), n=2).run(examples=5)
    assert (outcome.status, outcome.checked) == ("undecided", 0)
    with pytest.raises(AssertionError, match="only 0 of 5"):
        outcome.require()


@pytest.mark.usefixtures("no_shrinking")
def test_hoelder_field_is_undecided_and_a_smoother_one_is_supported():
    outcome = t.locally_lipschitz(Hamiltonian("Total(P**(3/2))")).run()
    assert outcome.status == "undecided" and 0 in outcome.witness.state.P
    t.locally_lipschitz(Hamiltonian("Total(P**(5/2))"), n=3).check(examples=40)


def test_sampling_is_neither_true_nor_false():
    with pytest.raises(TypeError):
        bool(t.conservation(FREE).run(examples=3))


def test_ball_comparisons_report_only_certain_violations():
    third = lambda: arb(1) / 3  # noqa: E731
    t.at_most(lambda: (3 * third(), 1), "a tie")
    t.equal(lambda: (3 * third(), 1), "a tie")
    for compare in t.at_most, t.equal:
        with pytest.raises(t.Violation, match="at point 1"):
            compare(lambda: ([1, 3 * third() + arb(10) ** -1000], 1), "near a tie")
        for unknown in arb("nan"), arb(1, 0.5):
            with pytest.raises(t.Skip):
                compare(lambda: (unknown, 1), "unknown")  # noqa: B023
    with pytest.raises(t.Violation):
        t.at_most(lambda: (1, 1), "strictly", strict=True)
    with pytest.raises(t.Skip):
        t.at_most(lambda: (3 * third(), 1), "strictly", strict=True)


def test_run_restores_the_precision():
    before = flint.ctx.prec
    t.lemma_4_upper(FREE).check(examples=5)
    assert flint.ctx.prec == before


def test_search_reports_slack_and_propagates_other_errors():
    outcome = t.search(st.integers(0, 8), lambda k: {"bound": k / 10})
    assert (outcome.status, outcome.slack) == ("supported", {"bound": 0.8})
    with pytest.raises(ZeroDivisionError):
        t.search(st.integers(0, 8), lambda k: 1 / k)


def test_flaky_failure_is_refuted():
    calls = itertools.count()

    def fail_once(_):
        assert next(calls) != 3

    assert t.search(st.integers(), fail_once).status == "refuted"


def test_outcome_is_independent_of_the_hypothesis_profile():
    tested = t.lipschitz(FREE, 100, centre=State([2, 1, "1/2"]))
    expected = tested.run(examples=15)
    settings.register_profile("odd", max_examples=1, deadline=0.01, phases=[Phase.explicit])
    settings.load_profile("odd")
    try:
        assert tested.run(examples=15) == expected
    finally:
        settings.load_profile("seeded")


def test_seeds_differ_and_repeat():
    first, again, second = [], [], []
    for seed, seen in (1, first), (1, again), (2, second):
        t.search(t.states(FREE), seen.append, seed, 15)
    assert first == again != second


def test_run_creates_no_files(tmp_path):
    (tmp_path / "user_script.py").write_text(
        "from symarc import minimum_free_energy, testing\n"
        "testing.conservation(minimum_free_energy()).check(examples=20)\n"
    )
    subprocess.run([sys.executable, "user_script.py"], cwd=tmp_path, check=True)
    assert [path.name for path in tmp_path.iterdir()] == ["user_script.py"]


def test_executors_give_the_outcome_of_a_serial_run(monkeypatch):
    monkeypatch.setattr(sys.modules["symarc.testing.search"], "_BATCH_SIZE", 10)
    passing = t.lipschitz(FREE, 100, centre=State([0, 1]), faces=False)
    failing = t.compatibility(Hamiltonian("c*Expect(f)", c="real", P="positive"))
    serial = passing.run(3, 25)
    with ProcessPoolExecutor(2, mp_context=get_context("spawn")) as pool:
        assert passing.run(3, 25, pool) == serial
        assert repr(failing.run(executor=pool)) == repr(failing.run())
    with ThreadPoolExecutor(2) as pool:
        assert failing.run(examples=40, executor=pool) == failing.run(examples=40)
    assert serial.checked == 25


def test_suite_runs_under_pytest(tmp_path):
    (tmp_path / "test_user_script.py").write_text(
        "from symarc import Hamiltonian\n"
        "from symarc.testing import suite\n"
        "TestMine = suite(Hamiltonian('-log(Expect(exp(-f)))'), examples=5, "
        "skip='flow_conservation')\n"
    )
    command = [sys.executable, "-m", "pytest", "-q"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8").stdout
    assert "FAILED test_user_script.py::TestMine::test_compatibility" in output
    assert "state = State([0], [1])" in output and "1 failed" in output


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: t.suite("Expect(f)"), "not a Hamiltonian"),
        (lambda: t.suite(FREE, skip=["sadle"]), "cannot skip"),
        (lambda: t.suite(FREE, feild=print), "not an option"),
        (lambda: t.suite(FREE, radius=2), "no use without lipschitz"),
        (lambda: t.suite(FREE, energy=3), "give a function"),
        (lambda: t.suite(FREE, lipschitz=-1), "from 0 up"),
        (lambda: t.suite(FREE, examples=0), "from 1 to"),
        (lambda: t.suite(FREE, flow=lambda f, P: 0), r"flow\(f, P, t\)"),
        (lambda: t.suite(Hamiltonian("c*Total(f)", c="real"), energy=lambda f, P: 0), "c=..."),
        (lambda: t.search(t.states(FREE), lambda state: False), "must raise"),
        (lambda: t.search([1, 2], print), "not a strategy"),
        (lambda: t.at_most((1, 2), "a pair"), "give a function"),
        (lambda: t.saddle(FREE).run(seed=0.5), "whole number"),
        (lambda: t.saddle(FREE).run(executor=4), "Executor"),
        (lambda: t.field_matches(Hamiltonian("Expect(f)", P="real"), print, True), "unique"),
    ],
)
def test_invalid_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_search_finds_the_steepest_pair_of_a_ball():
    # On one point the field of P⁴/4 is (-P³, 0), whose slope on [-2, 2] is at most 12.
    quartic = t.lipschitz(
        Hamiltonian("Total(P**4)/4", P="real"), 12, centre=State([0], [0]), radius=2
    )
    assert 0.99 < max(quartic.run(examples=30).slack.values()) <= 1
