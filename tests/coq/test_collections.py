"""Coq accepts the proofs of the labelled cases. A sample runs, or all with SYMARC_ALL_CASES=1."""

import json
import os
from pathlib import Path

import pytest

from symarc import Hamiltonian, prove_statement

pytestmark = pytest.mark.coq

STRIDE = 1 if os.environ.get("SYMARC_ALL_CASES") else 16


def load_cases(name):
    return json.loads((Path(__file__).parents[1] / f"data/{name}.json").read_text("utf-8"))


INEQUALITIES = [
    pytest.param(case, id=case["name"])
    for case in load_cases("inequalities")
    if case["holds"] and case["level"] == "textbook" and "loggamma" not in case["statement"]
]
PROPERTIES = [
    pytest.param(case, question, id=f"{case['name']}-{question}")
    for case in load_cases("hamiltonians") + load_cases("kernels")
    for question in ("concave_in_f", "convex_in_P", "stays_in_domain")
    if case[question]
]


@pytest.mark.parametrize("case", INEQUALITIES[::STRIDE])
def test_coq_accepts_textbook_inequality(case, confirm):
    verdict = prove_statement(case["statement"], case["assumptions"], seconds=60, **case["declare"])
    confirm(verdict.to_coq())


@pytest.mark.parametrize(("case", "question"), PROPERTIES[::STRIDE])
def test_coq_accepts_property_of_hamiltonian(case, question, confirm):
    confirm(getattr(Hamiltonian(case["H"], **case["declare"]), question)(seconds=60).to_coq())
