"""Text to terms and claims. Python's parser builds a syntax tree, which is never executed."""

import ast
import re
import unicodedata
from collections.abc import Mapping
from functools import cache, lru_cache
from itertools import pairwise

from gmpy2 import mpq

from symarc import limits
from symarc.verifier.errors import CertificateError, require
from symarc.verifier.functions import (
    ABBREVIATIONS,
    BINARY_FUNCTIONS,
    CONSTANTS,
    DEFINITIONS,
    PRIMITIVES,
)
from symarc.verifier.terms import (
    ONE,
    Claim,
    Term,
    add,
    iterate_subterms,
    make_number,
    make_term,
    substitute,
    transpose,
)

type Symbols = Mapping[str, Term]

_NUMBER = re.compile(r"-?(\d+/[1-9]\d*|(\d+\.?\d*|\.\d+)(e[-+]?\d{1,5})?)", re.ASCII)
_RELATIONS = {ast.GtE: ">=", ast.Gt: ">", ast.LtE: ">=", ast.Lt: ">", ast.Eq: "==", ast.NotEq: "!="}
_TEMPLATE_SYMBOLS = {name: make_term("vector", name=name) for name in ("x", "y", "P")}
_FUNCTIONS = {"Total", *PRIMITIVES, *DEFINITIONS, *ABBREVIATIONS}


def is_identifier(name: str) -> bool:
    """Return whether the text `name` parses to that name: Python normalises identifiers."""
    return name.isidentifier() and unicodedata.is_normalized("NFKC", name)


def parse_term(text: str, symbols: Symbols, parser_type: type[Parser] | None = None) -> Term:
    if _NUMBER.fullmatch(text):
        return _parse_number(text)
    return (parser_type or Parser)(text, symbols).convert(_parse_syntax(text))


def parse_constant(text: str) -> Term:
    term = parse_term(text, {})
    has_sum = term.arguments and any(x.operator == "Total" for x in iterate_subterms(term))
    require(not has_sum, f"the constant {text[:80]!r} contains a sum")
    return term


def parse_claims(
    text: str, symbols: Symbols, parser_type: type[Parser] | None = None
) -> list[Claim]:
    """Parse `convex(term)`, a relation, or a chain of relations such as 0 <= f <= 1."""
    parser, node = (parser_type or Parser)(text, symbols), _parse_syntax(text)
    match node:
        case ast.Call(func=ast.Name(id="convex"), args=[argument], keywords=[]):
            return [Claim(parser.convert(argument), "convex")]
        case ast.Compare(ops=operators) if all(type(x) in _RELATIONS for x in operators):
            sides = pairwise(map(parser.convert, [node.left, *node.comparators]))
            return [
                Claim(b - a if isinstance(x, ast.Lt | ast.LtE) else a - b, _RELATIONS[type(x)])
                for x, (a, b) in zip(operators, sides, strict=True)
            ]
    raise CertificateError(f"expected a relation, got {text[:80]!r}")


def expand_template(template: str, *arguments: Term) -> Term:
    """Return a text of the table of functions, with `arguments` for x and y."""
    return substitute(_parse_template(template), dict(zip("xy", arguments, strict=False)))


def expand_definition(term: Term) -> Term:
    return expand_template(DEFINITIONS[term.operator], *term.arguments)


def get_domain(function: str, argument: Term) -> list[Claim]:
    relations = PRIMITIVES[function].domain
    return [claim for text in relations for claim in parse_claims(text, {"x": argument})]


@cache
def _parse_template(template: str) -> Term:
    return parse_term(template, _TEMPLATE_SYMBOLS)


def _parse_syntax(text: str) -> ast.expr:
    require(len(text) <= limits.CERTIFICATE_TERM_CHARACTERS, "a term exceeds the length limit")
    require(text.isprintable() and "#" not in text, "a term contains a control character or #")
    try:
        return ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise CertificateError(f"cannot parse {text[:80]!r}") from error


@lru_cache(maxsize=200_000)
def _parse_number(text: str) -> Term:
    is_valid = len(text) <= limits.VALUE_DIGITS and _NUMBER.fullmatch(text)
    require(is_valid, f"{text[:80]!r} is not a decimal number within the limits")
    return make_number(mpq(re.sub(r"^(-?)\.", r"\g<1>0.", text)))


class Parser:
    def __init__(self, text: str, symbols: Symbols) -> None:
        self.source, self.symbols = text.encode(errors="replace"), symbols

    def convert(self, node: ast.expr) -> Term:
        term = self.convert_node(node)
        require(term.size <= limits.CERTIFICATE_TERM_NODES, "a term exceeds the size limit")
        require(term.operator != "matrix", f"the matrix {term.name} must be inside Apply")
        return term

    def convert_node(self, node: ast.expr) -> Term:
        match node:
            case ast.Constant():
                return _parse_number(self._get_text(node).lower())
            case ast.Name(id=name) if name in self.symbols:
                return self.symbols[name]
            case ast.Name(id=name) if name in CONSTANTS or name == "E":
                return make_term("exp", ONE) if name == "E" else make_term(name)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd()):
                operand = self.convert(node.operand)
                return -operand if isinstance(node.op, ast.USub) else operand
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return self._convert_sum(node)
            case ast.BinOp(op=ast.Mult()):
                return self.convert(node.left) * self.convert(node.right)
            case ast.BinOp(op=ast.Div()):
                left, right = self.convert(node.left), self.convert(node.right)
                if left.operator == right.operator == "number" and right.value:
                    return make_number(left.value / right.value)
                return left / right
            case ast.BinOp(op=ast.Pow()):
                return make_term("power", self.convert(node.left), self.convert(node.right))
            case ast.Call(func=ast.Name(id="Apply"), args=[matrix, operand], keywords=[]):
                return make_term("Apply", self._convert_matrix(matrix), self.convert(operand))
            case ast.Call(func=ast.Name(id=name), keywords=[]) if name in _FUNCTIONS:
                arguments = [self.convert(argument) for argument in node.args]
                count = 2 if name in BINARY_FUNCTIONS else 1
                require(len(arguments) == count, f"{name} takes {count} argument(s)")
                if name in ABBREVIATIONS:
                    has_measure = self.symbols.get("P") is _TEMPLATE_SYMBOLS["P"]
                    require(has_measure or name in ("sqrt", "KL"), f"{name} needs the vector P")
                    return expand_template(ABBREVIATIONS[name], *arguments)
                return make_term(name, *arguments)
        raise CertificateError(f"{self._get_text(node)[:80]!r} is undeclared or unsupported")

    def _convert_sum(self, node: ast.expr) -> Term:
        """Iterate over a long sum, whose syntax tree is as deep as it is long."""
        terms = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            term = self.convert(node.right)
            terms.append(term if isinstance(node.op, ast.Add) else -term)
            node = node.left
        return add(self.convert(node), *reversed(terms))

    def _convert_matrix(self, node: ast.expr) -> Term:
        if isinstance(node, ast.Attribute) and node.attr == "T":
            return transpose(self._convert_matrix(node.value))
        matrix = self.convert_node(node)
        require(matrix.operator == "matrix", "the first argument of Apply must be a matrix")
        return matrix

    def _get_text(self, node: ast.expr) -> str:
        return self.source[node.col_offset : node.end_col_offset].decode(errors="replace")
