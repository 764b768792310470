"""Alternative spellings (typographic operators, Greek letters), and hints for syntax errors."""

import difflib
import re
import unicodedata
from collections.abc import Collection

from symarc.errors import ArgumentHint, InputError, UndeclaredNameError
from symarc.symbolic.grammar import FUNCTION_NAMES, make_unsupported_error

_SIGNS = str.maketrans(
    dict.fromkeys("−–—‐‑", "-")
    | dict.fromkeys("×·⋅∗", "*")
    | dict.fromkeys("÷∕⁄", "/")
    | {"^": "**", "≤": "<=", "≥": ">=", "≠": "!="}
)
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_SUGGESTED_FUNCTIONS = {
    **dict.fromkeys(["s", "sum", "sigma", "σ", "total", "integral"], "Total"),
    **dict.fromkeys(["e", "e_p", "ep", "mean", "expect", "expectation"], "Expect"),
    "apply": "Apply",
}
IMPLICIT_PRODUCT = (
    r"(?<![\w.])[0-9.]+(?![eE][-+]?[0-9])[^\W\d_]"  # a number against a name, as in 2f
)
_SYNTAX_HINTS = (
    (r"[\\{]", "write it as in Python, not LaTeX, as in Expect(exp(-f))"),
    (r"=", "give only the right-hand side, with no = in it"),
    (r"[∑∫⟨<]", "write Total(g) for the sum of g, and Expect(g) for the sum of g*P"),
    (r"[|‖]", "write Abs(g) for an absolute value"),
    (r"√", "write sqrt(g) for a root"),
    (r"[0-9],[0-9]", "write decimals with a point, as in 0.5"),
    (rf"\b(?:ln|sqrt|{'|'.join(FUNCTION_NAMES)}) \w", "put a function's argument in parentheses"),
    (rf"[\w)] +[\w(]|\)[\w(]|{IMPLICIT_PRODUCT}", "write * for every product, as in 2*f"),
    (r"[-+*/] ?(\)|$)", "an operator lacks its right-hand side"),
    (r"", "use numbers, names, + - * / ** and calls such as Expect(exp(-f))"),
)


def standardise_spelling(text: str) -> str:
    """Return `text` with the operators of Python's grammar.

    >>> standardise_spelling("−f² · P^3")
    '-f**(2) * P**3'
    """
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda m: f"**({m[0].translate(_SUPERSCRIPTS)})", text)
    text = re.sub(r"√\s*\(", "sqrt(", text.translate(_SIGNS))
    return re.sub(r"\blambda\b", "λ", " ".join(text.split()))


def to_canonical_name(name: str) -> str:
    """Return one spelling for a Greek letter and its Latin names: β and beta, for example."""
    name = unicodedata.normalize("NFKC", name)
    words = unicodedata.name(name[0], "").split()
    if words[:1] == ["GREEK"]:
        letter = words[-1].lower() if "SMALL" in words else words[-1].title()
        name = letter + name[1:]
    return {"lamda": "lambda", "lam": "lambda", "eps": "epsilon"}.get(name, name)


def make_unknown_function_error(name: str, declared: Collection[str]) -> InputError:
    if name in declared:
        return InputError(
            f"{name} is not a function; write {name}*(...) for a product, or Apply({name}, ...) "
            "for a matrix"
        )
    if suggestion := _SUGGESTED_FUNCTIONS.get(name.lower()):
        return InputError(
            f"the function {name} is unknown; did you mean {suggestion}? "
            "Total(g) is the sum of g, and Expect(g) is the sum of g*P"
        )
    known = [*FUNCTION_NAMES, "sqrt", "Total", "Expect", "Apply"]
    for close in difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.65):
        return InputError(f"the function {name} is not supported; did you mean {close}?")
    return make_unsupported_error(name)


def make_unknown_name_error(name: str, declared: Collection[str]) -> InputError:
    if name in FUNCTION_NAMES or name in ("Total", "Expect", "Apply", "sqrt"):
        return InputError(f"{name} is a function; write it as in {name}(f), or {name}(f)**2")
    close = [known for known in declared if known.lower() == name.lower()]
    close += difflib.get_close_matches(name, list(declared), n=1)
    close += ["exp(...)"] if name == "e" else []
    hint = f"did you mean {close[0]}? If not, " if close else ""
    example = ArgumentHint(name, "positive", is_declaration=True)
    return UndeclaredNameError(
        f"the name {name} is not declared", t"{hint}give it a kind or a value, as in {example}"
    )


def suggest_syntax_fix(text: str) -> str:
    if text.count("(") != text.count(")"):
        return "its parentheses do not balance"
    return next(advice for pattern, advice in _SYNTAX_HINTS if re.search(pattern, text))
