"""symarc derive"""

import json
import shlex

import pytest

from symarc import Hamiltonian
from symarc.cli import main
from symarc.cli.derive import Question, derive
from symarc.decide.questions import QUESTIONS

RIDGE = "Total(f)**2/6 - Total(f**2)"


@pytest.fixture
def run(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["derive", *arguments])
        return stop.value.code or 0, *capsys.readouterr()

    return run


def test_text_has_the_variations_and_every_verdict(run):
    status, out, _ = run("-log(Expect(exp(-beta*f)))/beta", "--let", "beta=positive")
    assert status == 0
    assert "\nd1 = P*exp(-beta*f)/Expect(exp(-beta*f))\n" in out
    assert "\nsaddle: proved for every n and beta > 0\n\n" in out
    assert "\nstays_in_domain: refuted: Total(d1) = 1" in out
    assert all(f"\n{question}: " in out for question in QUESTIONS)
    assert [*Question] == [*QUESTIONS]


def test_json_rebuilds_the_hamiltonian_and_holds_its_verdicts(run):
    _, out, _ = run(
        "c*Expect(Apply(K, P))", "--let", "K=[[2,1],[1,2]]", "--let", "c=real", "--json"
    )
    record = json.loads(out)
    H = Hamiltonian(record["H"], **record["declare"])
    assert record["d2"] == "2*c*Apply(K, P)"
    assert record["verdicts"] == {name: getattr(H, name)().as_dict() for name in QUESTIONS}
    assert record["verdicts"]["convex_in_P"]["condition"] == "c >= 0"


def test_latex_has_the_variations_and_the_proof_that_is_asked_for(run):
    _, out, _ = run("-Expect(f**2)", "--latex", "--ask", "saddle")
    assert r"\partial_1 H &= - 2 P f" in out
    assert "Proved for every $n$: H is saddle.\\par}\n\\begin{itemize}" in out
    assert "compatible" not in out


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [([RIDGE, "--n", "6"], 0), ([RIDGE, "--n", "7"], 1), (["--seconds", "1e-9"], 1)],
)
def test_require_sets_the_exit_status(run, arguments, expected):
    assert run(*arguments, "--ask", "convex_in_P", "--require", "saddle")[0] == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["c*Expect(f)"], "--let c="),
        (["f**2"], "Total"),
        (["--n", "0"], "n is 0"),
        (["--seconds", "-1"], "positive number"),
        (["--json", "--latex"], "keep one"),
        (["--ask", "convex"], "convex_in_P"),
    ],
)
def test_bad_input_is_named_and_prints_no_result(run, arguments, message):
    status, out, err = run(*arguments)
    assert (status, out) == (2, "")
    assert message in err


def test_the_examples_in_the_help_succeed(run):
    examples = derive.__doc__.partition("Examples:")[2].strip().splitlines()
    assert [run(*shlex.split(line)[2:])[0] for line in examples] == [0] * 6


def test_long_product_gets_its_verdict(run):
    formula = "Total(" + "*".join(f"(f+{k})" for k in range(1, 101)) + ")"
    status, out, _ = run(formula, "--ask", "convex_in_P", "--seconds", "1")
    assert status == 0
    assert "second_variation_f = too large to write out" in out and "convex_in_P: proved" in out
