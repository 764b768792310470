"""Ranges, assumptions and the functions with kinks, at the command line."""

import json

import pytest
import sympy as sp

from symarc.cli.messages import format_option
from symarc.errors import ArgumentHint

CUBIC = "Total(f**3)-3*Total(f**2)"  # its second derivative 6f - 6 is at most 0 for f <= 1


def test_a_range_changes_the_verdict(symarc):
    command = f"derive {CUBIC} --ask concave_in_f --require concave_in_f"
    assert "refuted" in symarc(command, 1)
    assert "proved" in symarc([*command.split(), "--let", "f=0 <= f <= 1"])


def test_derive_reports_ranges_and_assumptions(symarc):
    options = ["--let", "a=0 < a < 1", "--assume", "-Expect(f) < 1", "--assume", "-1 <= f"]
    record = json.loads(symarc(["derive", "a*Var(f)", "--ask", "convex_in_P", "--json", *options]))
    assert record["declare"]["a"] == "0 < a < 1"
    assert record["declare"]["assumptions"] == ["-Expect(f) < 1", "-1 <= f"]


@pytest.mark.parametrize(
    ("formula", "d1", "latex"),
    [
        ("Total(Abs(f))", "sign(f)", r"\operatorname{sign}"),
        ("Total(Max(f,1))", "Heaviside(f - 1)", r"\max"),
        ("Total(Min(f,1))", "Heaviside(1 - f)", r"\min"),
        ("Total(softplus(f))", "sigmoid(f)", r"\operatorname{softplus}"),
        ("Total(erf(f))", "2*exp(-f**2)/sqrt(pi)", r"\operatorname{erf}"),
        ("Total(loggamma(f))", "polygamma(0, f)", r"\operatorname{polygamma}"),
        ("Var(f)", "2*P*f - 2*P*Expect(f)", r"\mathbb{E}"),
        ("KL(P,exp(-f))", "P", r"\log"),
    ],
)
def test_derive_prints_each_function(symarc, formula, d1, latex):
    command = f"derive {formula} --ask conserves_energy"
    assert sp.sympify(json.loads(symarc(f"{command} --json"))["d1"]) == sp.sympify(d1)
    assert latex in symarc(f"{command} --latex")
    assert "d1 = " in symarc(command)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--let f=0<=f<=1", "must satisfy 0<=f<=1"),
        ("--assume Expect(f)==0", "must satisfy Expect(f)==0"),
        ("--let a=1 --assume f<=a", "must satisfy f<=a"),
        ("--let a=0<a<1", "has no a"),
        ("--let f>=0", "--assume"),
        ("--let f==0", "--assume"),
        ("--let assumptions=f>0", "--assume"),
        ("--assume f", "not a relation"),
    ],
)
def test_flow_and_compare_check_the_domain(symarc, options, message):
    symarc("flow --f 2,1 --t 1 -o run.csv")
    assert message in symarc(f"flow --f 2,1 --t 1 {options}", 2)
    assert message in symarc(f"compare run.csv {options}", 2)


def test_a_saved_reference_takes_no_assumption(symarc):
    symarc("flow --f 2,1 --t 1 -o run.json -o run.csv")
    assert "its own" in symarc("compare run.csv --reference run.json --assume f>0", 2)


@pytest.mark.parametrize(
    ("hint", "expected"),
    [
        (ArgumentHint("decimal", ","), "--decimal ,"),
        (ArgumentHint("digits", 1), "--digits 1"),
        (ArgumentHint("max_steps"), "--max-steps"),
        (ArgumentHint("assumptions", "f > 0"), '--assume "f > 0"'),
        (ArgumentHint("K", "psd matrix", is_declaration=True), '--let "K=psd matrix"'),
        (ArgumentHint("columns", {"f": 0, "P": None}), "--column f=0 --column P="),
        (ArgumentHint("columns", {"P": "prior mass"}), '--column "P=prior mass"'),
    ],
)
def test_hints_are_spelt_as_options(hint, expected):
    assert format_option(hint) == expected
