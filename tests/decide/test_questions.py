"""Scope, parameters, sizes, matrices and the time budget."""

import re
from concurrent.futures import ThreadPoolExecutor

import flint
import mpmath
import numpy as np
import pytest
import sympy as sp

from symarc import Hamiltonian, InputError, minimum_free_energy

a, c, tau = sp.symbols("a c tau")
MMD = "Total((P - q)*Apply(K, P - q))"
TEMPERED = "-log(Expect(exp(-beta*f)))/beta - Expect(f)"


@pytest.mark.parametrize(
    ("text", "declared", "question", "scope"),
    [
        (TEMPERED, {"beta": "positive"}, "compatible", "every n and beta > 0"),
        ("Expect(log(P))", {}, "convex_in_P", "every n, where P > 0"),
        ("-Total(sqrt(P))", {}, "convex_in_P", "every n"),
        # d2 is infinite on a face, where H is still finite.
        ("-Total(sqrt(P))", {}, "stays_in_domain", "every n, where P > 0"),
        ("-Total(sqrt(P))", {}, "conserves_energy", "every n, where P > 0"),
        ("Total(log(f))", {"f": "nonnegative"}, "concave_in_f", "every n, where f > 0"),
        (
            "-Total(sqrt(f**2))",
            {"P": "real"},
            "conserves_energy",
            "every n, where f != 0",
        ),
        ("-Total(log(1 - P))", {}, "convex_in_P", "every n >= 2, where P > 0"),
        (
            "Total(P**a)/(a - 1)",
            {"a": "positive"},
            "convex_in_P",
            "every n and a > 0, where a != 1",
        ),
        ("Expect(w)**2", {"w": [1, 2, 3]}, "convex_in_P", "n = 3"),
    ],
)
def test_a_proof_states_its_scope(text, declared, question, scope):
    verdict = getattr(Hamiltonian(text, **declared), question)()
    assert (verdict.status, verdict.scope) == ("proved", scope)


def test_the_papers_hamiltonian_is_compatible_on_all_of_its_domain():
    verdict = minimum_free_energy(weight="weight").compatible()
    assert verdict.status == "proved"
    assert "where" not in verdict.scope


@pytest.mark.parametrize(
    ("text", "declared", "question"),
    [
        ("Expect(log(f))", {}, "concave_in_f"),  # undefined for f <= 0
        ("-Total(1/f**2)", {}, "concave_in_f"),  # concave on each side of a pole
        ("Total(log(f**2))", {}, "concave_in_f"),
        ("Total(sqrt(f**2))", {}, "concave_in_f"),  # its second derivative is 0 off the kink
        ("Total((f**2)**(1/3))", {}, "concave_in_f"),  # a cusp between two concave halves
        ("log(Expect(f**2))", {}, "concave_in_f"),
        ("Total(atan(1/f) + atan(f))", {}, "concave_in_f"),  # a jump between two constants
        ("-Total(f**a)", {"a": "positive"}, "concave_in_f"),
        ("Expect(f)/(Total(P) - 1)", {}, "concave_in_f"),  # defined nowhere
        ("Total(1/(P - 1/2)**2)", {}, "convex_in_P"),
        ("Total(log(f))", {"P": "real"}, "stays_in_domain"),
        ("Total(log(f))", {"f": "w", "w": "vector"}, "concave_in_f"),
        ("-Total(f**3)", {"f": "b", "b": [0, -1]}, "concave_in_f"),
    ],
)
@pytest.mark.parametrize("n", [None, 2])
def test_poles_kinks_and_gaps_in_the_domain_stop_a_proof(text, declared, question, n):
    assert getattr(Hamiltonian(text, **declared), question)(n=n).status != "proved"


def test_undefined_formula_reports_its_side_condition():
    verdict = Hamiltonian("Expect(log(f))").concave_in_f()
    assert verdict.left == (sp.Symbol("f") > 0)
    assert "declare a narrower one" in str(verdict)


@pytest.mark.parametrize(
    ("text", "declared", "question", "condition"),
    [
        ("c*Expect(f)**2", {"c": "real"}, "convex_in_P", c >= 0),
        ("c*Expect(f)**2", {"c": "real"}, "saddle", sp.Eq(c, 0)),
        ("Expect(log(P)) - c*Total(P**2)", {"c": "positive"}, "convex_in_P", c <= 1),
        ("Expect(f**a)", {"a": "real", "f": "positive"}, "concave_in_f", (a >= 0) & (a <= 1)),
        ("-Expect(f**a)", {"a": "real", "f": "positive"}, "concave_in_f", (a <= 0) | (a >= 1)),
        (
            "-c*(log(Expect(exp(-f))) + Expect(f))",
            {"c": "real"},
            "compatible",
            (c >= 0) & (c <= 1),
        ),
        (
            "tau*Expect(log(P)) - c*Total(P**2)",
            {"c": "positive", "tau": "positive"},
            "convex_in_P",
            c / tau <= 1,
        ),
    ],
)
def test_a_verdict_that_depends_on_a_parameter_gives_the_condition(
    text, declared, question, condition
):
    verdict = getattr(Hamiltonian(text, **declared), question)()
    assert (verdict.status, verdict.condition) == ("refuted", condition)


def test_a_condition_has_a_scope_of_its_own():
    verdict = Hamiltonian("c*Expect(log(P))", c="real").convex_in_P()
    assert "it holds when c >= 0, for every n and real c, where P > 0" in str(verdict)


def test_a_parameter_that_may_be_zero_is_tried_at_zero():
    text = "Total(f*(c*q - P))"
    declared = {"P": "positive", "q": "probability"}
    assert Hamiltonian(text, c="positive", **declared).stays_in_domain()
    witness = Hamiltonian(text, c="nonnegative", **declared).stays_in_domain().witness
    assert witness.parameters["c"] == 0


@pytest.mark.parametrize("n", [1, 2, 6, 7, 8, 1000])
def test_a_given_size_is_decided_for_that_size(n):
    verdict = Hamiltonian("Total(f)**2/6 - Total(f**2)").concave_in_f(n=n)
    assert (bool(verdict), verdict.scope) == (n <= 6, f"n = {n}")


def test_a_given_size_is_written_out_when_the_general_rules_fail():
    H = Hamiltonian("log(Total(P**2))")
    assert [bool(H.convex_in_P(n=n, seconds=30)) for n in (1, 2, 3)] == [True, True, False]


@pytest.mark.parametrize(
    ("K", "expected"),
    [
        ("psd matrix", True),
        ("positive matrix", False),
        ("matrix", False),
        ([[1, 10], [-10, 1]], True),  # only its symmetric part matters
        ([[1, 3], [0, 1]], False),
        ([[1, 1], [1, 1]], True),
        ([[1, 1], [1, "0.999999999999999999999999"]], None),  # too near to tell in floats
        ([[1, "exp(-1)"], ["exp(-1)", 1]], True),
    ],
)
def test_a_quadratic_form_follows_its_matrix(K, expected, oracle):
    H = Hamiltonian("Expect(Apply(K, P))", K=K, P="positive")
    verdict = H.convex_in_P()
    assert verdict.status != "proved" if expected is None else bool(verdict) == expected
    oracle.check(H, "convex_in_P", verdict)


@pytest.mark.parametrize("n", [20, 60])
def test_large_kernels_are_bounded_by_their_eigenvalues(n):
    points = np.sort(np.random.default_rng(0).random(n))
    distances = abs(points[:, None] - points)
    assert Hamiltonian(MMD, q="probability", K=np.exp(-distances)).convex_in_P()
    assert Hamiltonian(MMD, q="probability", K=-distances).convex_in_P()
    assert not Hamiltonian(MMD, q="probability", K=-distances, P="positive").convex_in_P()


def test_singular_matrix_is_decided_exactly():
    laplacian = 2 * np.eye(80, dtype=int) - np.roll(np.eye(80, dtype=int), 1, 0)
    laplacian -= np.roll(np.eye(80, dtype=int), -1, 0)
    assert Hamiltonian("-Total(f*Apply(L, f))", L=laplacian).concave_in_f()


def test_a_row_of_zeros_leaves_a_logarithm_undefined():
    text, K = "-Total(log(Apply({}, P)))", [[1, 1], [0, 0]]
    assert Hamiltonian(text.format("K"), K=K).convex_in_P().status == "undecided"
    assert Hamiltonian(text.format("K.T"), K=K).convex_in_P()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "n is 0"),
        ({"n": 2.5}, "whole number"),
        ({"n": True}, "whole number"),
        ({"n": 5000}, "limit of 1,000"),
        ({"seconds": 0}, "positive number"),
        ({"seconds": float("inf")}, "positive number"),
        ({"beta": 2}, "H.subs"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Hamiltonian("Expect(Apply(K, f))", K="matrix").saddle(**options)


def test_a_power_of_zero_or_less_has_no_variation():
    with pytest.raises(InputError, match="positive base"):
        Hamiltonian("Total((-2)**f)").saddle()
    verdict = Hamiltonian("-Total(a**f)", a="nonnegative").concave_in_f()
    assert (verdict.status, verdict.scope) == ("proved", "every n and a >= 0, where a > 0")


@pytest.mark.parametrize("bound", ["positive", 12])
def test_an_exponent_with_many_digits_gets_an_answer(bound, oracle):
    H = Hamiltonian("Total(f**1.5/100 - f**1.23456789 - f**2)", f=bound)
    verdict = H.concave_in_f()
    assert verdict.status == "proved"
    oracle.check(H, "concave_in_f", verdict)


@pytest.mark.parametrize("rate", ["1", "1.01", "1.23456789"])
def test_rate_with_many_digits_is_decided(rate):
    assert Hamiltonian("-1/Expect(tanh(c*f))", f=1, c=rate).concave_in_f()
    assert Hamiltonian("-Expect(log(cosh(c*(f - Expect(f)))))/(2*c)", c=rate).stays_in_domain()


def test_a_size_must_fit_the_values():
    with pytest.raises(InputError, match="length of w is 2"):
        Hamiltonian("Expect(w*f)", w=[1, 2]).saddle(n=3)


def test_timeout_is_undecided_and_does_not_affect_later_questions():
    H = Hamiltonian(TEMPERED, beta="positive")
    verdict = H.saddle(seconds=1e-9)
    assert verdict.status == "undecided"
    assert "allow more than seconds=1e-09" in verdict.tried[-1]
    assert H.saddle()


def test_a_product_of_many_sums_is_decided():
    product = "*".join(f"Expect(1 + (f + {k})**2)" for k in range(40))
    assert Hamiltonian(product).convex_in_P().status == "refuted"


def test_threads_and_the_callers_precision_change_nothing(monkeypatch):
    texts = ["log(Total(P**2))", "Expect(exp(-f**2) - f**2/2)", "-log(Expect(exp(-f)))"] * 4
    alone = [
        str(Hamiltonian(text).compatible()) + str(Hamiltonian(text).saddle()) for text in texts
    ]
    monkeypatch.setattr(mpmath.mp, "dps", 5)
    monkeypatch.setattr(flint.ctx, "prec", 10)
    with ThreadPoolExecutor(4) as pool:
        hamiltonians = map(Hamiltonian, texts)
        together = [*pool.map(lambda H: str(H.compatible()) + str(H.saddle()), hamiltonians)]
    assert together == alone
    assert (mpmath.mp.dps, flint.ctx.prec) == (5, 10)


@pytest.mark.parametrize("name", ["v", "x", "t", "d", "H", "d1", "f1", "p1"])
def test_a_parameter_may_have_a_name_that_proofs_use(name):
    H = Hamiltonian(f"log(Expect(exp({name}*f))) - Total(f**2)", f="log(2)", **{name: "positive"})
    assert not H.concave_in_f()
    assert not H.concave_in_f(n=2)
    assert Hamiltonian(TEMPERED.replace("beta", name), **{name: "positive"}).compatible()
