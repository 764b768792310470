"""Syntax trees. Constructors never simplify a subterm away, so a term keeps its domain."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple
from weakref import WeakValueDictionary

from gmpy2 import mpq

from symarc import limits
from symarc.verifier.errors import require

SYMBOL_KINDS = ("scalar", "vector", "matrix")
SUMS = ("Total", "Apply")


class Term:
    """An interned node, so equal trees are identical objects.

    `operator` is "number", one of SYMBOL_KINDS, "add", "multiply", "power", "transpose", one of
    SUMS, a function's name, or "guard": its first argument, defined where all its arguments are.
    """

    def __init__(self, operator: str, arguments: tuple[Term, ...], name: str, value: mpq) -> None:
        self.operator, self.arguments, self.name, self.value = operator, arguments, name, value
        self.names: frozenset[str] = frozenset([name] if name else []).union(
            *(argument.names for argument in arguments)
        )
        self.size: int = 1 + sum(argument.size for argument in arguments)
        self.is_pointwise: bool = operator in ("vector", "Apply") or (
            operator != "Total" and any(argument.is_pointwise for argument in arguments)
        )

    def __add__(self, other: Term) -> Term:
        return add(self, other)

    def __sub__(self, other: Term) -> Term:
        return add(self, -other)

    def __neg__(self) -> Term:
        return make_number(-self.value) if self.operator == "number" else multiply(MINUS_ONE, self)

    def __mul__(self, other: Term) -> Term:
        return multiply(self, other)

    def __truediv__(self, other: Term) -> Term:
        return multiply(self, other**-1)

    def __pow__(self, exponent: Term | mpq) -> Term:
        exponent = exponent if isinstance(exponent, Term) else make_number(exponent)
        return self if exponent is ONE else make_term("power", self, exponent)

    def __repr__(self) -> str:
        return self.text

    @cached_property
    def text(self) -> str:
        """Text that parses back to an equal term."""
        require(self.size <= limits.CERTIFICATE_TERM_NODES, "a term exceeds the size limit")
        if self.operator == "number":
            return str(self.value)
        if self.operator == "add":
            first, *rest = (argument.text for argument in self.arguments)
            return first + "".join(f" - {x[1:]}" if x[0] == "-" else f" + {x}" for x in rest)
        if self.operator == "multiply":
            factors = (f"({x})" if x.operator == "add" else x.text for x in self.arguments)
            text = "*".join(factors)
            return "-" + text[3:] if text.startswith("-1*") and text[3] != "-" else text
        if self.operator == "power":
            return "**".join(map(_format_operand, self.arguments))
        if self.operator == "transpose":
            return f"{self.arguments[0]}.T"
        if self.arguments:
            return f"{self.operator}({', '.join(x.text for x in self.arguments)})"
        return self.name or self.operator


class Claim(NamedTuple):
    """`term` is ">=", ">", "==" or "!=" 0, or is "convex" or "increasing", at every point."""

    term: Term
    relation: str

    def __str__(self) -> str:
        if self.relation.isalpha():
            return f"{self.relation}({self.term})"
        return f"{self.term} {self.relation} 0"


_TERMS: WeakValueDictionary[tuple[object, ...], Term] = WeakValueDictionary()
_LOCK = threading.Lock()


def make_term(operator: str, *arguments: Term, name: str = "", value: mpq = None) -> Term:
    key = (operator, arguments, name, value)
    if (term := _TERMS.get(key)) is None:
        with _LOCK:
            term = _TERMS.setdefault(key, Term(*key))
    return term


def make_number(value: mpq) -> Term:
    return make_term("number", value=mpq(value))


ZERO, ONE, MINUS_ONE = map(make_number, (0, 1, -1))


def add(*terms: Term) -> Term:
    return _flatten("add", terms, ZERO)


def multiply(*terms: Term) -> Term:
    return _flatten("multiply", terms, ONE)


def make_total(summand: Term) -> Term:
    return make_term("Total", summand)


def transpose(matrix: Term) -> Term:
    return matrix.arguments[0] if matrix.arguments else make_term("transpose", matrix)


def rebuild(term: Term, arguments: Iterable[Term]) -> Term:
    """Return `term` with other arguments."""
    if term.operator in ("add", "multiply"):
        return (add if term.operator == "add" else multiply)(*arguments)
    return make_term(term.operator, *arguments)


def substitute(term: Term, values: Mapping[str, Term]) -> Term:
    """Replace symbols by terms. A scalar inside a sum must not become pointwise."""

    @cache
    def visit(node: Term, is_inside_sum: bool) -> Term:
        if node.names.isdisjoint(values):
            return node
        if node.name:
            value = values[node.name]
            is_captured = is_inside_sum and value.is_pointwise and not node.is_pointwise
            require(not is_captured, f"the scalar {node} is inside a sum and cannot be pointwise")
            return value
        is_inside_sum = is_inside_sum or node.operator in SUMS
        return rebuild(node, (visit(argument, is_inside_sum) for argument in node.arguments))

    return visit(term, False)


def iterate_subterms(term: Term) -> Iterator[Term]:
    """Yield each distinct subterm once, by breadth from the root."""
    nodes, seen = [term], {term}
    for node in nodes:
        yield node
        nodes += [x for x in dict.fromkeys(node.arguments) if x not in seen]
        seen.update(node.arguments)


def has_points(term: Term) -> bool:
    """Return whether `term` is pointwise or contains a sum over the points."""
    return any(node.is_pointwise or node.operator in SUMS for node in iterate_subterms(term))


def _flatten(operator: str, terms: Iterable[Term], identity: Term) -> Term:
    parts = [
        part
        for term in terms
        for part in (term.arguments if term.operator == operator else [term])
        if part is not identity
    ]
    return make_term(operator, *parts) if len(parts) > 1 else parts[0] if parts else identity


def _format_operand(term: Term) -> str:
    is_natural = term.operator != "number" or term.text.isdigit()
    is_compound = term.operator in ("add", "multiply", "power")
    return term.text if is_natural and not is_compound else f"({term})"
