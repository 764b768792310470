"""The lemmas in library/*.v. An export includes those that it uses."""

import re
from functools import cache
from importlib.resources import files

from symarc.coq.syntax import PRINTER, SUM, unfold
from symarc.coq.theorems import format_binder, to_code
from symarc.verifier.functions import BINARY_FUNCTIONS, DEFINITIONS
from symarc.verifier.terms import make_term

_FILES = ("sums", "functions", "derivatives", "erf", "limits", "infinity", "curvature")
_DECLARATION = re.compile(r"^(?:Definition|Fixpoint|Lemma|Ltac) (\w+)", re.MULTILINE)
_WORD = re.compile(r"[\w']+")
_COMMENT = re.compile(r"\(\*.*?\*\)", re.DOTALL)
# Each import, and a word that needs it. Loading these takes longer than checking a short proof.
_OPTIONAL_IMPORTS = {
    "RInt": "From Coquelicot Require Import Coquelicot.",
    "i_prec": "From Interval Require Import Tactic.",
}


@cache
def load_declarations() -> dict[str, str]:
    """Return the text of each declaration by its name, each after those that it uses."""
    texts = [(files(__package__) / "library" / f"{name}.v").read_text("utf-8") for name in _FILES]
    paragraphs = [*map(_define_function, DEFINITIONS), *"\n".join(texts).strip().split("\n\n")]
    return {_DECLARATION.findall(text)[0]: text for text in paragraphs}


def format_library(client: str) -> str:
    """Return the imports and the declarations that the text `client` needs."""
    words, selected = set(_WORD.findall(client)), []
    for name, text in reversed(load_declarations().items()):
        if name in words:
            words.update(_WORD.findall(_COMMENT.sub("", text)))
            selected.append(text)
    imports = [
        "From Coq Require Import Reals Lra Lia List.",
        *(line for word, line in _OPTIONAL_IMPORTS.items() if word in words),
        "Import ListNotations.",
        "Open Scope R_scope.",
    ]
    return "\n\n".join(["\n".join(imports), *reversed(selected)])


def _define_function(name: str) -> str:
    arguments = [make_term("scalar", name=x) for x in "xy"[: 1 + (name in BINARY_FUNCTIONS)]]
    binders = to_code(t"{[*map(format_binder, arguments)]}").text
    return (
        f"Definition {name}{binders} := {PRINTER.format(unfold(make_term(name, *arguments)), SUM)}."
    )
