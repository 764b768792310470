import base64
from html.parser import HTMLParser

import pytest

from symarc import InputError
from symarc.checks import Result
from symarc.checks.formal import FormalStatement
from symarc.report import write_report
from symarc.report.mathml import typeset_formula


class Page(HTMLParser):
    def __init__(self, results, directory):
        super().__init__()
        self.tags, self.text = [], ""
        write_report(results, directory / "report.html")
        self.feed((directory / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, name):
        return [attributes[name] for _, attributes in self.tags if name in attributes]


def test_page_is_complete_and_self_contained(tmp_path):
    results = [
        Result("lemma-5", "proved", "proved", "G is saddle", steps=("by Cauchy–Schwarz",)),
        Result(
            "theorem-1",
            "refuted",
            "refuted",
            "flows last",
            remark="See lemma-5.",
            witness="t = 1/2",
            erratum="error",
        ),
        Result("figure-5", "supported", "supported", "arrows", slack={"K₀": 0.0081234}),
    ]
    page = Page(results, tmp_path)
    for text in "by Cauchy–Schwarz", "t = 1/2", "Errata", "0.00812", "Each reached":
        assert text in page.text
    assert "See lemma-5." in page.text and page.values("href").count("#claim-lemma-5") == 4
    (image,) = page.values("src")
    assert base64.b64decode(image.removeprefix("data:image/png;base64,")).startswith(b"\x89PNG")
    assert {link.removeprefix("#") for link in page.values("href")} <= set(page.values("id"))


def test_an_unexpected_outcome_comes_first(tmp_path):
    page = Page([Result("mine", "undecided", "proved", "x", error="KeyError: 3")], tmp_path)
    assert "1 did not reach" in page.text and "KeyError: 3" in page.text
    assert "Each reached" not in page.text


@pytest.mark.parametrize("is_marked", [True, False])
def test_coq_is_named_only_if_a_claim_is_marked(tmp_path, is_marked):
    result = Result("mine", "proved", "proved", "x", is_confirmed_by_coq=is_marked)
    assert ("Coq" in Page([result], tmp_path).text) == is_marked


def test_user_text_is_escaped(tmp_path):
    text = "\"'><script>a & b</script>{{ 1 + 1 }}"
    result = Result(*[text] * 6, (text,), text + "\ud800", {text: 1.0}, text, text, text)
    page = Page([result], tmp_path)
    assert "script" not in {tag for tag, _ in page.tags}
    assert page.text.count(text) >= 10 and f"claim-{text}" in page.values("id")


def test_formal_statement_is_typeset_and_escaped(tmp_path):
    statement = FormalStatement("relation", "1/Z <= W0", {"f": "vector"}, ("<b>",), {"Z": "'<b>'"})
    page = Page([Result("mine", "proved", "proved", "f_* <b>", formal=(statement,))], tmp_path)
    assert {"mfrac", "msub", "sub"} <= {tag for tag, _ in page.tags}
    assert page.text.count("<b>") == 3


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("a - (b - c)", "a−(b−c)"),
        ("a*(-b)", "a(−b)"),
        ("-(a + b)*c", "−(a+b)c"),
        ("(-a)**2", "(−a)2"),
        ("exp(x)**2", "(ex)2"),
        ("Rate(a + b) <= kappa", "ddt(a+b)≤κ"),
        ("Derivative(a + b, t=1)", "∂∂t(a+b)"),
        ("Rate(a)*b", "(ddta)b"),
    ],
)
def test_typeset_formula_keeps_precedence(formula, expected):
    assert typeset_formula(formula).striptags() == expected


def test_invalid_input_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a Result"):
        write_report(["lemma-5"], tmp_path / "report.html")
    with pytest.raises(InputError, match="cannot write"):
        write_report([], tmp_path / "missing" / "report.html")
