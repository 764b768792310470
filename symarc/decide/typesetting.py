"""LaTeX for plain text, and for expressions that must fit the page."""

import re
import unicodedata

import sympy as sp
from sympy.printing.latex import translate
from sympy.printing.pretty.pretty_symbology import greek_unicode

# pdfLaTeX stops at these characters.
_SYMBOL_COMMANDS = {letter: translate(name) for name, letter in greek_unicode.items()} | {
    **{sign: sign for sign in "<>|"},
    "≥": r"\ge",
    "≤": r"\le",
    "≠": r"\ne",
    "−": "-",
    "→": r"\to",
    "∈": r"\in",
    "‖": r"\|",
    "∂": r"\partial",
    "∫": r"\int",
    "∞": r"\infty",
    "⟨": r"\langle",
    "⟩": r"\rangle",
    "ℝ": r"\mathbb{R}",
    "ℕ": r"\mathbb{N}",
    "ℓ": r"\ell",
    "ϱ": r"\varrho",
    "ḟ": r"\dot f",
    "Ṗ": r"\dot P",
}
_ESCAPES = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {sign: f"${command}$" for sign, command in _SYMBOL_COMMANDS.items()}
)
_SCRIPTS = {"<sub>": r"\textsubscript", "<super>": r"\textsuperscript"}
# Inside \text, MathJax shows an escape as typed and KaTeX insists on it. So these stand outside.
_MATH_ESCAPES = {sign: "\\" + sign for sign in "&%#_{}"} | {
    "\\": r"\backslash ",
    "^": r"\hat{\ }",
    "~": r"{\sim}",
    "$": r"\text{＄}",  # a notebook would end the formula there
}
_MATH_ESCAPE_PATTERN = re.compile(f"([{re.escape(''.join(_MATH_ESCAPES))}])")
_MAX_UNBROKEN_CHARACTERS = 45
_BRACKETED = {"Total": r"\operatorname{\Sigma}", "Expect": r"\mathbb{E}_P"}


def typeset_expression(expr: sp.Basic) -> str:
    """Return LaTeX. A long expression gets no fraction bar or group, so that lines can break."""
    if len(str(expr)) <= _MAX_UNBROKEN_CHARACTERS:
        return str(sp.latex(expr))
    if expr.is_Add:
        terms = (typeset_expression(term) for term in expr.as_ordered_terms())
        return " + ".join(terms).replace("+ -", "- ")
    if expr.is_Mul or (expr.is_Rational and expr.q > 1) or (expr.is_Pow and expr.exp.is_negative):
        if expr.could_extract_minus_sign() and expr.as_coeff_Mul()[0] < 0:
            return "-" + _typeset_factor(-expr)
        numerator, denominator = sp.fraction(expr)
        if denominator != 1:
            return rf"{_typeset_factor(numerator)}/\allowbreak({typeset_expression(denominator)})"
        return r"\,\allowbreak ".join(map(_typeset_factor, expr.args))
    if expr.is_Pow:
        return f"({typeset_expression(expr.base)})^{{{sp.latex(expr.exp, fold_short_frac=True)}}}"
    if isinstance(expr, sp.Function):
        arguments = r",\allowbreak ".join(map(typeset_expression, expr.args))
        if head := _BRACKETED.get(name := type(expr).__name__):
            return f"{head}[{arguments}]"
        return f"|{arguments}|" if name == "Abs" else rf"\operatorname{{{name}}}({arguments})"
    if expr.is_Integer:
        return re.sub(r"(\d{20})", r"\1\\allowbreak ", str(expr))
    return str(sp.latex(expr))


def _typeset_factor(expr: sp.Basic) -> str:
    return f"({typeset_expression(expr)})" if expr.is_Add else typeset_expression(expr)


def escape_text(text: str) -> str:
    r"""Escape `text` for a document.

    >>> print(escape_text("∂₁H_a"))
    $\partial$\textsubscript{1}H\_a
    """
    return "".join(map(_escape_character, text))


def escape_math(text: str) -> str:
    r"""Escape `text` for use inside a formula.

    >>> print(escape_math("a_b c"))
    \text{a}\_\text{b c}
    """
    return "".join(
        _MATH_ESCAPES.get(s, rf"\text{{{s}}}") for s in _MATH_ESCAPE_PATTERN.split(text) if s
    )


def _escape_character(sign: str) -> str:
    if script := _SCRIPTS.get(unicodedata.decomposition(sign).partition(" ")[0]):
        return f"{script}{{{unicodedata.normalize('NFKC', sign).translate(_ESCAPES)}}}"
    return sign.translate(_ESCAPES)
