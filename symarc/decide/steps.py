"""One line of an argument, which prints as text and as LaTeX."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp

from symarc.decide.typesetting import escape_math, escape_text, typeset_expression
from symarc.symbolic.normal_form import to_display_form
from symarc.symbolic.term_order import order_positive_first

_LATEX_OPERATORS = {"<=": r"\leq", ">=": r"\geq", "==": "=", "!=": r"\neq"}


class Relation(NamedTuple):
    """A chain of comparisons that SymPy does not evaluate. It prints as `text`, if given."""

    sides: tuple[sp.Expr, ...]
    operators: tuple[str, ...]
    text: str = ""


class Typeset(NamedTuple):
    """Mathematics that is already written out, as `text` and as `latex`."""

    text: str
    latex: str


@dataclass(frozen=True, eq=False)
class Step:
    """A sentence whose fields, written {}, hold `parts`: mathematics, text or other steps.

    >>> step = Step("{} is convex", (sp.exp(sp.Symbol("x")),))
    >>> str(step), step.latex()
    ('exp(x) is convex', '$e^{x}$ is convex')
    """

    sentence: str
    parts: tuple[object, ...] = ()
    depth: int = 0

    def __str__(self) -> str:
        return self._fill(str, _format_text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Step) and (str(self), self.depth) == (str(other), other.depth)

    def __hash__(self) -> int:
        return hash(str(self))

    def __reduce__(self) -> tuple[type[Step], tuple[str, tuple[object, ...], int]]:
        # Unpickling would evaluate an expression that is factored for display.
        parts = (
            Typeset(_format_text(x), math) if (math := _format_math(x)) else x for x in self.parts
        )
        return Step, (self.sentence, tuple(parts), self.depth)

    def __repr__(self) -> str:
        return repr(str(self))

    def __contains__(self, text: str) -> bool:
        return text in str(self)

    def latex(self) -> str:
        def format_part(part: object) -> str:
            if isinstance(part, Step):
                return part.latex()
            return f"${math}$" if (math := _format_math(part)) else escape_text(str(part))

        return self._fill(escape_text, format_part)

    def format_math(self) -> str:
        """Return LaTeX for use inside a formula."""

        def format_part(part: object) -> str:
            if isinstance(part, Step):
                return part.format_math()
            return _format_math(part) or escape_math(str(part))

        return self._fill(escape_math, format_part)

    def _fill(
        self, format_words: Callable[[str], str], format_part: Callable[[object], str]
    ) -> str:
        first, *pieces = self.sentence.split("{}", len(self.parts))
        pairs = zip(self.parts, pieces, strict=True)
        return format_words(first) + "".join(format_part(x) + format_words(y) for x, y in pairs)


def make_step(sentence: str, *parts: object) -> Step:
    return Step(sentence, tuple(_to_relation(part) for part in parts))


def make_relation(left: sp.Expr, operator: str, right: sp.Expr | int) -> Relation:
    return Relation((left, sp.sympify(right)), (operator,))


def join_parts(parts: Iterable[object], conjunction: str = "and") -> Step:
    """Return the list "a, b and c"."""
    items = tuple(parts)
    fields = ", ".join(["{}"] * (len(items) - 1))
    return make_step(f"{fields} {conjunction} {{}}" if fields else "{}" * len(items), *items)


def to_steps(lines: Iterable[Step | str]) -> tuple[Step, ...]:
    return tuple(line if isinstance(line, Step) else Step(line) for line in lines)


def attach_reasons(claim: Step, reasons: Iterable[Step]) -> list[Step]:
    return [claim, *(copy.replace(step, depth=step.depth + 1) for step in reasons)]


def to_display(part: sp.Basic) -> sp.Basic:
    if part.is_Relational:
        return part.func(*map(to_display, part.args), evaluate=False)
    return order_positive_first(to_display_form(part))


def _to_relation(part: object) -> object:
    """Convert a SymPy relation, since unpickling would evaluate one such as 2 >= 0."""
    return Relation(part.args, (part.rel_op,)) if isinstance(part, sp.Rel) else part


def _format_text(part: object) -> str:
    match part := _to_relation(part):
        case Relation(sides, operators, text):
            pairs = zip(operators, sides[1:], strict=True)
            rest = (f" {x.replace('==', '=')} {_format_text(side)}" for x, side in pairs)
            return text or _format_text(sides[0]) + "".join(rest)
        case Typeset(text, _):
            return text
        case sp.And() | sp.Or():
            # Lower bounds come first within an interval, and last among several.
            clauses = sorted(
                map(_format_text, part.args), key=lambda x: (">" in x, "<" not in x, x)
            )
            return (
                " and ".join(clauses[::-1]) if isinstance(part, sp.And) else ", or ".join(clauses)
            )
    return str(to_display(part) if isinstance(part, sp.Basic) else part)


def _format_math(part: object) -> str | None:
    match part:
        case Relation(sides, operators, _):
            pairs = zip(operators, sides[1:], strict=True)
            rest = (f" {_LATEX_OPERATORS.get(x, x)} {_format_math(side)}" for x, side in pairs)
            return f"{_format_math(sides[0])}{''.join(rest)}"
        case Typeset(_, latex):
            return latex
    return typeset_expression(to_display(part)) if isinstance(part, sp.Basic) else None
