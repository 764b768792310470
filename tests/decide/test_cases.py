"""Known Hamiltonians: the labelled files, and a collection of the kinds that researchers type.

The collection is model-labelled: it records the engine's verdicts, with null for undecided. The
oracle confirms each witness and tests each proof, so a label alone passes nothing.
An eighth of it runs by default, and all of it with SYMARC_ALL_CASES=1.
"""

import json
import os
import runpy
from pathlib import Path

import pytest
import sympy as sp

from symarc import Apply, Expect, Hamiltonian, Total

HERE = Path(__file__).parent
QUESTIONS = "concave_in_f", "convex_in_P", "stays_in_domain"
STATUS = {True: "proved", False: "refuted"}


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def parametrize_cases(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["name"])


LABELLED = read_json(HERE.parent / "data/hamiltonians.json") + read_json(
    HERE.parent / "data/kernels.json"
)
COLLECTION = read_json(HERE / "collection.json")


STRIDE = 1 if os.environ.get("SYMARC_ALL_CASES") else 8
UNDECIDED = {
    "burg_minus_square",
    "fourth_moment_expanded",
    "potts_kernel_uneven",
}


@parametrize_cases(LABELLED + COLLECTION[::STRIDE])
def test_verdict_matches_its_label_and_the_oracle(case, oracle):
    H = Hamiltonian(case["H"], **case["declare"])
    for question in QUESTIONS:
        verdict = getattr(H, question)(seconds={None: 1, False: 8, True: 30}[case[question]])
        if case[question] is not None:
            allowed = [STATUS[case[question]], *["undecided"] * (case["name"] in UNDECIDED)]
            assert verdict.status in allowed, question
        oracle.check(H, question, verdict)


@parametrize_cases(LABELLED)
def test_joint_questions_follow_from_their_parts(case):
    H = Hamiltonian(case["H"], **case["declare"])
    saddle = case["concave_in_f"] and case["convex_in_P"]
    assert bool(H.saddle()) == saddle
    assert bool(H.compatible()) == (saddle and case["stays_in_domain"])
    assert H.conserves_energy()


@parametrize_cases([case for case in LABELLED if case.get("fails_from_n")])
def test_a_failure_starts_at_the_labelled_size(case, oracle):
    H = Hamiltonian(case["H"], **case["declare"])
    for question, n in case["fails_from_n"].items():
        assert getattr(H, question)().witness.n == n
        for size in n, n + 5:
            witness = getattr(H, question)(n=size).witness
            assert witness.n == size
            oracle.confirm_witness(H, witness)
        if n > 2:
            assert getattr(H, question)(n=n - 1).status != "refuted"


def expand_sums(expr):
    def expand_sum(node):
        *matrix, operand = node.args
        return sp.Add(*(node.func(*matrix, term) for term in sp.Add.make_args(operand.expand())))

    return expr.replace(lambda node: isinstance(node, Total | Expect | Apply), expand_sum).expand()


@parametrize_cases(LABELLED)
@pytest.mark.parametrize("transform", [expand_sums, sp.factor, sp.together])
def test_equivalent_formula_has_the_same_curvature(case, transform):
    H = Hamiltonian(transform(Hamiltonian(case["H"], **case["declare"]).expr), **case["declare"])
    assert bool(H.concave_in_f()) == case["concave_in_f"]
    assert bool(H.convex_in_P()) == case["convex_in_P"]


@pytest.mark.parametrize(
    "text",
    [
        "-log(Expect(exp(Expect(f) - f)))",
        "-Expect(log(Expect(exp(-f))) + f)",
        "log(1/Total(P/exp(f))) - Total(f*P)",
        "-log(exp(Expect(f))*Expect(exp(-f)))",
        "-Expect((f - Expect(f))**2)",
        "Expect(f)**2 - Expect(f**2)",
        "-Expect(f*(f - Expect(f)))",
        "-Expect((f - Expect(f))*(f + Expect(f)))",
        "-Expect((f - 3)**2) + (Expect(f) - 3)**2",
        "-sqrt(Expect((f - Expect(f))**2))",
        "-(Expect(f**2)*Total(P) - Expect(f)**2)**(1/2)",
    ],
)
def test_the_free_energy_and_the_variance_are_saddle_however_they_are_centred(text):
    assert Hamiltonian(text).saddle()


def test_the_gallery_is_current():
    docs = HERE.parents[1] / "docs"
    page = runpy.run_path(str(docs / "gallery.py"))["page"]()
    assert (docs / "gallery.md").read_text(encoding="utf-8") == page, "run docs/gallery.py"
