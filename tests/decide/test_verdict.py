"""What a verdict and its witness look like, and what can be done with them."""

import json
import pickle
import re
import shutil
import subprocess

import pytest

from symarc import Hamiltonian, InputError, State, Verdict
from symarc.decide.witness import Witness

TEMPERED = Hamiltonian(
    "-log(Expect(exp(-beta*f)))/beta - Expect(f)", f="nonnegative", beta="positive"
)
EXPANDED_MOMENT = (  # concave, but out of the prover's reach in this spelling
    "4*Expect(f**3)*Expect(f) - Expect(f**4) - 6*Expect(f**2)*Expect(f)**2 + 3*Expect(f)**4"
)


@pytest.fixture(scope="module")
def verdicts():
    return [
        TEMPERED.compatible(),
        Hamiltonian("Expect(f)**2").convex_in_P(),
        Hamiltonian("-Expect(f**2)/Expect(f)", f="positive").concave_in_f(),
        Hamiltonian("log(Total(P**2))").convex_in_P(n=2),
        Hamiltonian("Expect(log(P)) - Total(P**2)").convex_in_P(),
        Hamiltonian("Total(P**a_1)/(a_1 - 1)", a_1="positive").convex_in_P(),
        Hamiltonian("c_1*Expect(Apply(K, P))", c_1="real", K="psd matrix").convex_in_P(),
        Hamiltonian("-log(Expect(exp(-f)))").stays_in_domain(),
        Hamiltonian("Total(sqrt(f**2))").concave_in_f(),
        Hamiltonian(EXPANDED_MOMENT).concave_in_f(),
    ]


def test_proof_starts_with_its_scope_and_main_reason():
    assert str(TEMPERED.saddle()).startswith(
        "proved for every n and beta > 0\n"
        "  concave in f: the second variation is minus a variance (Cauchy-Schwarz)\n"
    )


def test_refutation_starts_with_the_violated_condition():
    assert str(Hamiltonian("-log(Expect(exp(-f)))").stays_in_domain()).startswith(
        "refuted: Total(d1) = 1, so the step does not keep P's mass; H - Expect(f) would"
    )


@pytest.mark.parametrize(
    ("text", "advice", "centred"),
    [
        ("-3*log(Expect(exp(-f)))", "H - 3*Expect(f)", "-3*log(Expect(exp(-f))) - 3*Expect(f)"),
        ("-Expect(f**2)", "H with f - Expect(f) for f", "-Expect((f - Expect(f))**2)"),
    ],
)
def test_centring_as_advised_restores_the_mass(text, advice, centred):
    assert f"{advice} would keep it, by centring" in str(Hamiltonian(text).stays_in_domain())
    assert Hamiltonian(centred).stays_in_domain().witness.condition == "sign of P"


@pytest.mark.parametrize(
    ("text", "declared", "broken"),
    [
        ("Expect(f)", {}, "mass"),
        ("-c*Expect(f)", {"P": "positive", "c": "positive"}, "sign of P"),
        ("Total(w*P) - Expect(f)/2", {"P": "positive", "f": 0, "w": "vector"}, "bound on f"),
    ],
)
def test_printed_witness_executes_and_leaves_the_domain(text, declared, broken):
    H = Hamiltonian(text, **declared)
    verdict = H.stays_in_domain()
    assert verdict.witness.condition == broken
    names = {"H": H, "State": State}
    exec("\n".join(re.findall(r"^    (\w+ = .*)", str(verdict), re.MULTILINE)), names)
    state = names["state"]
    rate_of_f, rate_of_P = names["H"].field(state)
    i = verdict.witness.index
    assert {
        "mass": lambda: rate_of_P.sum() != 0,
        "sign of P": lambda: state.P[i] + rate_of_P[i] <= 0,
        "bound on f": lambda: state.f[i] + rate_of_f[i] < 0,
    }[broken]()


def test_long_witness_round_trips_through_run_length_source():
    witness = Hamiltonian("Total(f)**2/499 - Total(f**2)").concave_in_f().witness
    names = {"State": State}
    exec("\n".join(line.text for line in witness.list_assignments()), names)
    assert len(repr(witness)) < 400
    assert (names["state"].n, names["direction"]) == (500, witness.direction)
    assert eval(repr(witness), {"Witness": Witness}) == witness


def test_only_proved_and_refuted_are_true_and_false():
    assert (bool(Verdict("proved")), bool(Verdict("refuted"))) == (True, False)
    for status in "supported", "undecided":
        with pytest.raises(TypeError, match=f"{status} is neither true nor false"):
            bool(Verdict(status))
    with pytest.raises(InputError, match="not a status"):
        Verdict("true")


def test_undecided_verdict_reports_left_and_tried(verdicts):
    text = str(verdicts[-1])
    assert re.search(r"left to show: .*v\*\*2.* <= 0", text)
    assert re.search(r"tried: a search of [\d,]+ states", text)


def test_verdicts_round_trip_through_pickle_and_json(verdicts):
    for verdict in verdicts:
        copy = pickle.loads(pickle.dumps(verdict))
        assert copy == verdict and str(copy) == str(verdict)
        record = json.loads(json.dumps(verdict.as_dict()))
        assert record["status"] == verdict.status
        assert (record["witness"] and Witness(**record["witness"])) == verdict.witness


def test_latex_keeps_text_as_text():
    latex = Verdict("proved", r"50% of a_b & \x", steps=["$#{"]).latex()
    assert r"50\% of a\_b \& \textbackslash{}x" in latex and r"\$\#\{" in latex


def test_notebook_latex_has_no_special_character_inside_text():
    latex = Verdict("proved", "K_1 & 5%")._repr_latex_()
    assert r"\text{K}\_\text{1 }\&\text{ 5}\%" in latex


def test_latex_is_balanced(verdicts):
    for verdict in verdicts:
        for latex in verdict.latex(), verdict._repr_latex_():
            assert latex.count(r"\begin") == latex.count(r"\end")
            assert latex.count("{") == latex.count("}") and latex.count("$") % 2 == 0
    assert r"\mathbb{E}_P\left[e^{- \beta f}\right]" in verdicts[0].latex()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(verdicts, tmp_path):
    signs = Verdict("proved", "±²³·¹×ΔΘΛΣΦΩβγδεθκλμπρτχωϱᵏᵖḟṖ‖⁴⁻ⁿ₀₁₂₊ₛₜℓℕℝ→∂∞∫≤≥⟨⟩")
    body = "\n\n".join(verdict.latex() for verdict in [*verdicts, signs])
    opening = r"\documentclass{article}\usepackage{amsmath,amssymb}\begin{document}"
    (tmp_path / "a.tex").write_text(f"{opening}\n{body}\n\\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]


def test_printed_derivatives_belong_to_the_function_that_is_named():
    text = str(Hamiltonian("-1/Total(sqrt(f))", f="positive").concave_in_f())
    assert "1/x is decreasing" in text and "its derivative is -1/x**2 <= 0" in text
    assert "sqrt(f) is concave" in text and "is -v**2/(4*f**(3/2)) <= 0" in text
