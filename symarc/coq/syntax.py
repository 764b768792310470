"""The verifier's terms as Coq expressions, which are read at the point i.

A group is a guard with one argument. It keeps a subterm whole, so that printing commutes with
substitution.
"""

import math
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from gmpy2 import mpq

from symarc.coq.errors import CoqExportError
from symarc.verifier.functions import DEFINITIONS
from symarc.verifier.parser import expand_definition
from symarc.verifier.terms import MINUS_ONE, ONE, Term, make_number, make_term, rebuild

# Coq's precedence levels.
ATOM, APPLICATION, POWER, UNARY, PRODUCT, SUM = 0, 10, 30, 35, 40, 50
_FUNCTIONS = {
    **{x: x for x in ("Total", "Apply", "exp", "sin", "cos", "asin", "atan", "erf", *DEFINITIONS)},
    "log": "ln",
    "Abs": "Rabs",
    "pi": "PI",
}


class Operation(NamedTuple):
    """The Coq function at the root of a term, and its real operands."""

    head: str
    operands: tuple[Term, ...]


def group(term: Term) -> Term:
    return make_term("guard", term) if term.operator != "guard" else term


def ungroup(term: Term) -> Term:
    while term.operator == "guard":
        term = term.arguments[0]
    return term


def flatten(term: Term) -> Term:
    """Return `term` without its groups, as the verifier would read it."""
    term = ungroup(term)
    return rebuild(term, map(flatten, term.arguments)) if term.arguments else term


def make_sum(terms: Iterable[Term]) -> Term:
    """Add `terms` from the left, each as a group."""
    return _combine("add", [*map(group, terms)] or [make_number(0)])


def make_product(terms: Iterable[Term]) -> Term:
    """Multiply `terms` from the left, each as a group."""
    return _combine("multiply", [*map(group, terms)] or [ONE])


def make_negation(term: Term) -> Term:
    return make_term("multiply", MINUS_ONE, group(term))


def make_difference(left: Term, right: Term) -> Term:
    return make_sum([left, make_negation(right)])


def get_exponent(term: Term) -> mpq | None:
    """Return the exponent of a power, if it is written in numbers alone."""
    term = ungroup(term)
    return get_literal(term.arguments[1]) if term.operator == "power" else None


def get_degree(power: Term) -> int:
    """Return the exponent of a power that `split` names "pow" or "Rinv"."""
    return int(get_exponent(power) or 0)


@lru_cache(maxsize=10_000)
def get_literal(term: Term) -> mpq | None:
    """Return the value of a rational expression in numbers. A group is never a literal."""
    if term.names or term.operator not in ("add", "multiply", "power"):
        return term.value
    values = [x for x in map(get_literal, term.arguments) if x is not None]
    if len(values) < len(term.arguments):
        return None
    if term.operator == "power":
        return 1 / values[0] if values[0] and values[1] == -1 else None
    return sum(values) if term.operator == "add" else math.prod(values)


def split(term: Term) -> Operation:
    term = ungroup(term)
    operator, arguments = term.operator, term.arguments
    if operator == "multiply" and arguments[0] is MINUS_ONE:
        return Operation("Ropp", (_combine(operator, list(arguments[1:])),))
    if operator in ("add", "multiply"):
        operands = _combine(operator, list(arguments[:-1])), arguments[-1]
        return Operation("Rplus" if operator == "add" else "Rmult", operands)
    if operator == "power":
        base, exponent = arguments[0], get_exponent(term)
        if exponent is None or exponent.denominator > 1:
            if exponent == 0.5:
                return Operation("sqrt", (base,))
            return Operation("power", (base, make_number(exponent) if exponent else arguments[1]))
        if exponent < 0:
            return Operation("Rinv", (base**-exponent,))
        return Operation("pow", (base,))
    if term.name or operator == "number":
        return Operation(operator, ())
    if operator not in _FUNCTIONS:
        name = "loggamma" if operator.startswith("polygamma") else operator
        raise CoqExportError(f"Coq's libraries have no {name}")
    return Operation(_FUNCTIONS[operator], arguments[operator == "Apply" :])


def join(term: Term, operands: Iterable[Term]) -> Term:
    """Return `term` with other operands, in the sense of `split`."""
    term, groups = ungroup(term), [*map(group, operands)]
    match split(term).head:
        case "Ropp":
            return make_negation(*groups)
        case "Rinv":
            return groups[0] ** -1
        case "pow" | "sqrt":
            return make_term("power", *groups, term.arguments[1])
        case "Apply":
            return make_term("Apply", term.arguments[0], *groups)
    return make_term(term.operator, *groups) if groups else term


def replace(term: Term, values: Mapping[str, Term]) -> Term:
    """Replace symbols by groups, and change nothing else."""

    @cache
    def visit(node: Term) -> Term:
        if node.names.isdisjoint(values):
            return node
        if node.name:
            return group(values[node.name])
        arguments = node.arguments[:1] if node.operator == "guard" else node.arguments
        return make_term(node.operator, *map(visit, arguments))

    return visit(term)


def unfold(term: Term) -> Term:
    """Return the body of the Coq definition of a function such as tanh, at its arguments."""
    term = ungroup(term)
    return expand_definition(make_term(term.operator, *map(group, term.arguments)))


@lru_cache(maxsize=100_000)
def get_symbols(term: Term) -> frozenset[Term]:
    term = ungroup(term)
    return frozenset([term] if term.name else []).union(*map(get_symbols, term.arguments))


class Printer:
    """Writes each symbol with a prime, which no name of Coq or of the library has."""

    def format_name(self, symbol: Term) -> str:
        letters = (x if x.isascii() else f"u'{ord(x):x}'" for x in symbol.name)
        return "".join(letters) + "'"

    def format(self, term: Term, level: int = ATOM) -> str:
        text, own_level = self.format_node(term)
        return text if own_level <= level else f"({text})"

    def format_function(self, term: Term) -> str:
        """Return a vector or a matrix as a function of the point."""
        if (node := ungroup(term)).operator == "transpose":
            return f"(transpose {self.format_function(node.arguments[0])})"
        if node.operator in ("vector", "matrix"):
            return self.format_name(node)
        return f"(fun i : nat => {self.format(term, SUM)})"

    def format_node(self, term: Term) -> tuple[str, int]:
        if term.operator == "guard":
            return self.format_node(term.arguments[0])
        if term.operator == "number":
            return _format_number(term.value)
        if term.name:
            name = self.format_name(term)
            return (f"{name} i", APPLICATION) if term.is_pointwise else (name, ATOM)
        if term.operator == "add":
            first, *rest = term.arguments
            return self.format(first, SUM) + "".join(map(self._format_addend, rest)), SUM
        head, operands = split(term)
        match head:
            case "Rmult":
                left, right = operands
                if self.is_inline(right) and split(right).head == "Rinv":
                    divisor = self.format(split(right).operands[0], POWER)
                    return f"{self.format(left, PRODUCT)} / {divisor}", PRODUCT
                return f"{self.format(left, PRODUCT)} * {self.format(right, POWER)}", PRODUCT
            case "Ropp" | "Rinv":
                sign = "-" if head == "Ropp" else "/"
                return f"{sign} {self.format(operands[0], POWER)}", UNARY
            case "pow":
                return f"{self.format(operands[0], APPLICATION)} ^ {get_exponent(term)}", POWER
            case "Total":
                return f"Total n {self.format_function(*operands)}", APPLICATION
            case "Apply":
                return (
                    f"Apply n {' '.join(map(self.format_function, term.arguments))} i",
                    APPLICATION,
                )
        return " ".join([head, *map(self.format, operands)]), APPLICATION if operands else ATOM

    def is_inline(self, term: Term) -> bool:
        """Return whether `term` is printed by its structure, and not under a name."""
        return True

    def _format_addend(self, term: Term) -> str:
        if self.is_inline(term):
            if split(term).head == "Ropp":
                return f" - {self.format(split(term).operands[0], PRODUCT)}"
            if (value := ungroup(term).value) is not None and value < 0:
                return f" - {_format_number(-value)[0]}"
        return f" + {self.format(term, PRODUCT)}"


class _CachingPrinter(Printer):
    def format_node(self, term: Term) -> tuple[str, int]:
        return _format_cached(term)


@lru_cache(maxsize=50_000)
def _format_cached(term: Term) -> tuple[str, int]:
    return Printer.format_node(PRINTER, term)


PRINTER = _CachingPrinter()


def get_text(term: Term) -> str:
    """Return the Coq text, which is the same for terms that differ only in their groups."""
    return PRINTER.format_node(term)[0]


def _format_number(value: mpq) -> tuple[str, int]:
    if value.denominator == 1:
        return str(value), ATOM if value >= 0 else UNARY
    fraction = f"{abs(value.numerator)} / {value.denominator}"
    return (fraction, PRODUCT) if value > 0 else (f"- ({fraction})", UNARY)


def _combine(operator: str, arguments: list[Term]) -> Term:
    return make_term(operator, *arguments) if len(arguments) > 1 else arguments[0]
