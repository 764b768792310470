"""Relations, rates and curvature: the labelled cases, the interface, and how proofs read."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import sympy as sp

from symarc import Expect, Hamiltonian, InputError, P, State, Total, f, prove_statement
from symarc.search.budget import Budget
from symarc.verifier.certificates import verify_certificate

STATUS = {True: "proved", False: "refuted"}
UNDECIDED = {"schur_power_sums", "tilt_of_bounded_score_kl", "mfe_tilted_variance"}


def parametrize_cases(name):
    cases = json.loads((Path(__file__).parents[1] / f"data/{name}.json").read_text("utf-8"))
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["name"])


def assert_verdict(verdict, case, holds):
    if case["name"] not in UNDECIDED or verdict.status != "undecided":
        assert verdict.status == STATUS[holds]
        assert (
            verify_certificate(json.loads(json.dumps(verdict.certificate))).status == STATUS[holds]
        )


@parametrize_cases("inequalities")
def test_inequality_is_as_labelled(case):
    verdict = prove_statement(case["statement"], case["assumptions"], seconds=30, **case["declare"])
    assert_verdict(verdict, case, case["holds"])


@parametrize_cases("rates")
def test_rate_is_as_labelled(case):
    H = Hamiltonian(case["H"], **case["declare"])
    assert_verdict(getattr(H, case["question"])(case["G"]), case, case["holds"])


@parametrize_cases("curvature")
def test_curvature_is_as_labelled(case):
    H = Hamiltonian(case["H"], **case["declare"])
    for question in "concave_in_f", "convex_in_P":
        assert_verdict(getattr(H, question)(), case, case[question])


@pytest.mark.parametrize(
    ("statement", "options", "scope"),
    [
        ("KL(P, q) >= 0", {"q": "probability"}, "every n and every probability q"),
        ("KL(q, P) >= 0", {"q": "probability"}, "every n and every probability q, where P > 0"),
        ("Expect(exp(f)) >= 1", {"assumptions": "Expect(f) == 0"}, "every n and Expect(f) == 0"),
        (
            "Expect(f*g)**2/Expect(g**2) <= Expect(f**2)",
            {"g": "vector"},
            "every n and every vector g, where Expect(g**2) > 0",
        ),
        ("0 <= P <= 1", {}, "every n"),
        ("-a < 0 <= Var(f)", {"a": "positive"}, "every n and a > 0"),
        ("Total(f)**2 <= 3*Total(f**2)", {"n": 3}, "n = 3"),
        ("Expect(w) <= 3", {"w": [1, 2, 3]}, "n = 3"),
        ("ln(1 + λ*f²) ≥ 0", {"lambda": "positive"}, "every n and lambda > 0"),
        ("log2(1 + abs(f)) >= 0 ", {}, "every n"),
        ("KL*E >= 0", {"KL": 1, "E": "nonnegative"}, "every n and E >= 0"),
        ("t >= t", {}, "every n and every time t"),
        ("P >= 0", {"assumptions": "f + t >= t"}, "every n, every time t and f + t >= t"),
        ("b > 0", {"a": "0 < a < b", "b": "real"}, "every n, 0 < a < b and real b"),
        (
            "Total(1) >= 2",
            {"w": "weight", "assumptions": "Total(1) == w + 1"},
            "every n, every weight w >= 1 and Total(1) == w + 1",
        ),
        (Expect(f) ** 2 <= Expect(f**2), {}, "every n"),
        (sp.Eq(Total(P) / 10, sp.Float(0.1)), {}, "every n"),
    ],
)
def test_proof_states_its_scope(statement, options, scope):
    verdict = prove_statement(statement, **options)
    assert (verdict.status, verdict.scope) == ("proved", scope)


@pytest.mark.parametrize(
    ("statement", "options"),
    [
        ("Var(f) > 0", {}),
        ("Total(f)**2 > 0", {"assumptions": "f != 0"}),
        ("Expect(log(P)) < 0", {"assumptions": "Total(1) >= 2"}),  # only at a vertex
        ("Total(f)**2 <= 3*Total(f**2)", {"n": 4}),
        ("-Expect(log(P)) <= 5", {}),
        ("Expect(f**4) >= 2", {"assumptions": ["Expect(f) == 0", "Expect(f**2) == 1"]}),
        ("Expect(f) >= 1/10", {"assumptions": "Expect(exp(-f)) == 1"}),
    ],
)
def test_witness_is_exact_and_in_the_domain(statement, options):
    verdict = prove_statement(statement, **options)
    assert verdict.status == "refuted"
    assert verify_certificate(verdict.certificate).status == "refuted"
    assert sum(verdict.witness.P) == 1


@pytest.mark.parametrize("name", ["weight", "simplex", "time", "positive"])
def test_lower_bound_with_the_name_of_a_kind_is_a_bound(name):
    declarations = {"f": f"({name})", name: "real"}
    assert prove_statement(f"f >= {name}", **declarations).status == "proved"
    assert prove_statement("Total(f) > 0", **declarations).status == "refuted"


def test_scope_names_a_parameter_that_resembles_f_and_P():
    assert Hamiltonian("fP*Total(P**2)", fP="positive").convex_in_P().scope == "every n and fP > 0"


@pytest.mark.parametrize("quantity", ["f*exp(-t)", "f*exp(-t) + t - t", "f/P + 0*t"])
def test_undeclared_t_in_a_quantity_is_the_time(quantity):
    verdict = Hamiltonian("-Expect(f)").prove_conserved(quantity)  # df/dt = f and dP/dt = -P
    assert verdict.certificate["statement"]["declarations"]["t"] == "time"
    assert verdict.status == ("proved" if "exp" in quantity else "refuted")


def test_undeclared_t_that_cancels_in_H_is_the_time():
    assert Hamiltonian("-Expect(f) + t - t").saddle()


@pytest.mark.parametrize(
    "coefficient",
    [
        sp.Dummy("c"),  # SymPy prints it as _c
        sp.GoldenRatio - 1.6,
        sp.Abs(sp.exp(sp.Symbol("c"))),  # exp(re(c))
        sp.Max(sp.Symbol("c"), sp.Symbol("_c"), 0),
        -sp.Min(sp.Symbol("c"), sp.Symbol("_c"), 0),
    ],
)
def test_sympy_expression_is_decided_as_it_is_evaluated(coefficient):
    H = Hamiltonian(coefficient * Total(P**2), c="positive", _c=-1)
    assert H.subs(c=1)(State([0, 0])) > 0 and H.convex_in_P()
    assert prove_statement(sp.Ge(coefficient, 0, evaluate=False), c="positive", _c=-1)


def test_sympy_float_keeps_all_its_digits():
    assert prove_statement("f <= 3/10", f <= 0.1 + 0.2, seconds=0.3).status != "proved"
    assert prove_statement("f <= 3/10", f <= 0.3)


def test_witness_breaks_the_statement_when_evaluated():
    witness = prove_statement("Var(f) <= 1/6", "Expect(f) == 1/4", f="0 <= f <= 1").witness
    mean, square = (
        sum(p * x**k for p, x in zip(witness.P, witness.f, strict=True)) for k in (1, 2)
    )
    assert mean == sp.Rational(1, 4) and square - mean**2 > sp.Rational(1, 6)
    assert all(0 <= x <= 1 for x in witness.f)


@pytest.mark.parametrize("statement", ["exp(log(f)) == f", "sqrt(f)**2 >= f", "log(f) <= f"])
def test_statement_that_is_undefined_on_a_region_is_undecided(statement):
    verdict = prove_statement(statement)
    assert (verdict.status, verdict.certificate) == ("undecided", None)
    assert verdict.left in (f > 0, f >= 0)


@pytest.mark.parametrize(
    ("statement", "options", "message"),
    [
        ("Var(f)", {}, "is not a relation"),
        ("Var(f) != -1", {}, "uses !="),
        (True, {}, "already evaluated"),
        ("Var(g) >= 0", {}, "g"),
        ("f >= 0", {"lambda": "real", "λ": "positive"}, "are one name"),
        (sp.E + f < 2 + f, {"E": 1}, "both a name and a constant"),
        ("Total(K) >= 0", {"K": "matrix"}, "outside Apply"),
        ("Var(f) >= 0", {"seconds": 0}, "positive number"),
        ("f >= 1", {"assumptions": ["Total(f) > 1", "Total(f) < 0"]}, "contradictory"),
        ("f >= 1", {"f": "0 <= f <= 1", "assumptions": "Expect(f) == 2"}, "contradictory"),
        ("f >= 1", {"assumptions": ["Expect(f) == 2", "Expect(f**2) <= 3"]}, "contradictory"),
        ("f >= 1", {"q": "probability", "assumptions": "2*q <= P"}, "contradictory"),
    ],
)
def test_bad_input_is_refused(statement, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        prove_statement(statement, **options)


def test_timeout_is_checked_throughout_the_search(monkeypatch):
    """Count calls in place of time: after the deadline, no further work is spent."""
    calls, add_work = [], Budget.add_work

    def add_work_and_expire(budget, work=1):
        calls.append(work)
        budget._processor_deadline -= 1e9 * (len(calls) == 200)
        add_work(budget, work)

    monkeypatch.setattr(Budget, "add_work", add_work_and_expire)
    verdict = prove_statement("KL(P, q) >= Total(Abs(P - q))**2/2", q="probability")
    assert "the time ran out" in verdict.tried[-1] and len(calls) <= 202


def test_rate_of_a_pointwise_quantity():
    H = Hamiltonian("-log(Expect(exp(-f))) - Expect(f)", f="nonnegative")
    assert H.prove_nondecreasing(f)
    witness = H.prove_nonincreasing("P").witness
    assert H.field(State(witness.f, witness.P))[1][witness.index] > 0


def test_proof_is_short_and_names_its_inequality():
    lines = str(
        prove_statement(
            "Total(f*log(f/g)) >= Total(f)*log(Total(f)/Total(g))",
            f="positive",
            g="positive vector",
        )
    ).splitlines()
    assert lines[1] == "  log(x) <= x - 1, at x = g*Total(f)/(f*Total(g))"
    assert len(lines) == 4 and "Jensen's inequality" in lines[3]
    assert "Cauchy-Schwarz" in str(prove_statement("Total(f)**2 <= Total(1)*Total(f**2)"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_and_fits_the_page(tmp_path):
    verdicts = [
        prove_statement("Cov(f, g)**2 <= Var(f)*Var(g)", g="vector"),
        prove_statement("log(Expect(exp(s*(f - Expect(f))))) <= s**2/8", f="0 <= f <= 1", s="real"),
        prove_statement("Var(f) <= a_1", "Expect(f) == 1/4", f="0 < f <= 1", a_1="0 < a_1 < 1/8"),
        prove_statement("-Expect(log(P)) <= 5"),
        Hamiltonian("Expect(f) - sqrt(1 + Var(f))").saddle(),
        Hamiltonian("-log(Expect(exp(-f))) - Expect(f)").prove_nonincreasing(
            "log(Expect(exp(-2*f))/Expect(exp(-f))**2)"
        ),
    ]
    assert r"$0 \leq f \leq 1$" in verdicts[1].latex() and "$P = (" in verdicts[2].latex()
    body = "\n\n".join(verdict.latex() for verdict in verdicts)
    opening = r"\documentclass{article}\usepackage{amsmath,amssymb}\begin{document}"
    (tmp_path / "a.tex").write_text(f"{opening}\n{body}\n\\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout[-2000:]
