"""Random formulas: the oracle tests every proof, and confirms every witness.

For a long run: SYMARC_FORMULAS=2000 pytest -s tests/decide/test_random_formulas.py
"""

import json
import os
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from symarc import Hamiltonian, InputError, Verdict
from symarc.search.counterexamples import CounterexampleSearch
from symarc.search.samples import Samples

FORMULAS = int(os.environ.get("SYMARC_FORMULAS", 12))
COLLECTION = json.loads(Path(__file__).with_name("collection.json").read_text(encoding="utf-8"))
QUESTIONS = "concave_in_f", "convex_in_P", "stays_in_domain"
PARAMETERS = {
    "a": ["positive", "positive", "nonnegative", "real", "1/2", "3"],
    "q": ["probability"],
    "w": ["positive vector", "weight", "vector"],
    "K": ["psd matrix", "positive matrix", "matrix"],
}
NUMBERS = ["1", "2", "3", "(1/2)", "(1/10)", "(101/100)", "a"]
POWERS = ["2", "2", "3", "4", "(1/2)", "(1/3)", "(3/2)", "(-1)", "(-2)", "(-1/2)", "a"]
FUNCTIONS = [
    *["exp({})", "exp(-{})", "log({})", "sqrt({})", "{}**{p}", "(-{})", "({c}*{})"] * 3,
    *["log(1 + {})", "(1 + {})**{p}", "({} - {c})", "1/{}", "sqrt(1 + {}**2)", "log(1 + exp({}))"],
    *["cosh({})", "tanh({})", "atan({})", "cos({})", "({0}*log({0}))", "sqrt({}**2)"],
]
DOMAINS = {
    "f": ["real", "nonnegative", "positive", "1", "-1"],
    "P": ["simplex", "positive", "real"],
}
KINDS = [
    ["real", "nonnegative", "positive"],
    ["probability", "positive vector", "weight", "vector"],
    ["psd matrix", "positive matrix", "matrix"],
]
SWAPS = {"Expect": "Total", "Total": "Expect", "+": "-", "-": "+"}
FACTORS = ["101/100", "99/100", "2", "1/2"]


def apply_function(rng, argument):
    return rng.choice(FUNCTIONS).format(
        f"({argument})", p=rng.choice(POWERS), c=rng.choice(NUMBERS)
    )


def draw_pointwise(rng, depth):
    kind = rng.random()
    if depth == 0 or kind < 0.15:
        return rng.choice(["f"] * 6 + ["P"] * 3 + ["P/q", "P - q", "f - Expect(f)", "w*f", "q"])
    if kind < 0.7:
        return apply_function(rng, draw_pointwise(rng, depth - 1))
    if kind < 0.76:
        return f"Apply(K, {draw_pointwise(rng, depth - 1)})"
    other = draw_scalar(rng, 0) if kind < 0.82 else draw_pointwise(rng, depth - 1)
    return f"({draw_pointwise(rng, depth - 1)}) {rng.choice('+-**/')} ({other})"


def draw_scalar(rng, depth):
    kind = rng.random()
    if depth == 0 or kind < 0.25:
        total = rng.choice(["Expect({})", "Expect({})", "Total({})", "Total(q*({}))"])
        return total.format(draw_pointwise(rng, rng.choice([0, 1, 1, 1, 2, 2])))
    if kind < 0.65:
        return apply_function(rng, draw_scalar(rng, depth - 1))
    return f"({draw_scalar(rng, depth - 1)}) {rng.choice('++--*/')} ({draw_scalar(rng, depth - 1)})"


def draw_hamiltonian(seed):
    rng = random.Random(seed)
    while True:
        text = rng.choice(["", "-"]) + f"({draw_scalar(rng, rng.choice([0, 1, 1, 2, 2]))})"
        text += rng.choice(["", "", " - Expect(f)", " + Total(f*(q - P))", " + Expect(log(P))"])
        declared = {name: rng.choice(kinds) for name, kinds in PARAMETERS.items()}
        declared["f"] = rng.choice(["real", "nonnegative", "positive", "positive", "1", "q"])
        declared["P"] = rng.choice(["simplex"] * 3 + ["positive"] * 3 + ["real"])
        try:
            return Hamiltonian(text, **declared), rng.choice([None] * 6 + [2, 3])
        except InputError:  # such as log(0)
            continue


def mutate_hamiltonian(seed):
    """A formula of the collection with one small change, which often makes it just false."""
    rng = random.Random(seed)
    while True:
        case = rng.choice(COLLECTION)
        text, declared = case["H"], dict(case["declare"])
        if rng.random() < 0.3:
            name = rng.choice(["f", "P", *declared])
            kinds = (kinds for kinds in KINDS if declared.get(name) in kinds)
            declared[name] = rng.choice(DOMAINS.get(name) or next(kinds, KINDS[0]))
        else:
            match = rng.choice([*re.finditer(r"Expect|Total|[-+]|\b(\d+|f|P)\b", text)])
            old = match[0]
            new = SWAPS.get(old) or rng.choice([f"({old}*{c})" for c in FACTORS] + [f"({old} + 1)"])
            if old in ("Expect", "Total") and rng.random() < 0.7:
                new = f"{rng.choice(FACTORS)}*{old}"
            text = text[: match.start()] + new + text[match.end() :]
        try:
            return Hamiltonian(text, **declared), rng.choice([None] * 6 + [2, 3])
        except InputError:
            continue


@pytest.mark.parametrize("source", [draw_hamiltonian, mutate_hamiltonian])
def test_no_verdict_is_wrong(oracle, source):
    counts = Counter()
    for seed in range(FORMULAS):
        H, n = source(seed)
        n = H.formula.declarations.n or n
        for question in QUESTIONS:
            verdict = getattr(H, question)(n=n)
            oracle.check(H, question, verdict, seed)
            undefined = any("may be undefined" in step for step in verdict.steps)
            counts[verdict.status + ", as H may be undefined" * undefined] += 1
            counts["with a condition"] += verdict.condition is not None
    print(dict(counts))
    assert min(counts["proved"], counts["refuted"]) > 2 * counts["undecided"]


@pytest.mark.parametrize("source", [draw_hamiltonian, mutate_hamiltonian])
def test_false_statement_is_not_proved_with_sampling_disabled(source, monkeypatch):
    """The search goes first and samples steer the rules, which would hide a rule that is wrong."""
    refuted = 0
    for seed in range(FORMULAS // 2):
        H, n = source(seed)
        n = H.formula.declarations.n or n
        for question in QUESTIONS:
            if getattr(H, question)(n=n, seconds=1).status == "refuted":
                with monkeypatch.context() as patch:
                    disable_sampling(patch, random.Random(seed))
                    assert getattr(H, question)(n=n, seconds=0.5).status == "undecided", (
                        H,
                        question,
                        n,
                    )
                refuted += 1
    print(f"{refuted} false statements were not proved")
    assert refuted > FORMULAS // 4


def disable_sampling(patch, rng):
    for search in "search_briefly", "search_thoroughly":
        patch.setattr(CounterexampleSearch, search, lambda self: None)
    patch.setattr(Samples, "get_signs", lambda *_: rng.choice([{1}] * 8 + [{-1}, {-1, 1}]))


@pytest.mark.parametrize("question", QUESTIONS)
def test_oracle_rejects_a_false_proof(oracle, question):
    H = Hamiltonian("log(Expect(exp(f)))")
    with pytest.raises(AssertionError):
        oracle.check(H, question, Verdict("proved", scope="every n"))


def test_oracle_rejects_an_undefined_formula(oracle):
    with pytest.raises(AssertionError):
        oracle.check(
            Hamiltonian("Expect(log(f))"), "concave_in_f", Verdict("proved", scope="every n")
        )


@pytest.mark.parametrize("question", QUESTIONS)
def test_oracle_rejects_a_false_witness(oracle, question):
    witness = getattr(Hamiltonian("log(Expect(exp(f)))"), question)().witness
    with pytest.raises(AssertionError):
        oracle.confirm_witness(Hamiltonian("-log(Expect(exp(-f))) - Expect(f)"), witness)
