"""Text to SymPy, by walking Python's syntax tree. Nothing is ever executed."""

import ast
import keyword
import re
from collections.abc import Callable, Collection
from itertools import pairwise
from typing import NamedTuple

import sympy as sp

from symarc import limits
from symarc.errors import InputError, format_truncated
from symarc.symbolic import spelling
from symarc.symbolic.constraints import Constraint, Relation
from symarc.symbolic.functions import SPELLINGS
from symarc.symbolic.grammar import ExpressionBuilder, Operation, check_extent
from symarc.symbolic.guards import build
from symarc.symbolic.literals import parse_rational
from symarc.symbolic.operators import Apply, Cov, Expect, Total, Transposed, Var

_CONSTANTS = {"pi": sp.pi, "E": sp.E, "EulerGamma": sp.EulerGamma, "Catalan": sp.Catalan}
_RELATIONS: dict[type, tuple[int, Relation]] = {  # with the sign of left - right
    ast.Gt: (1, ">"),
    ast.GtE: (1, ">="),
    ast.Lt: (-1, ">"),
    ast.LtE: (-1, ">="),
    ast.Eq: (1, "=="),
    ast.NotEq: (1, "!="),
}

type Build = Callable[..., sp.Expr]


class ParsedFormula(NamedTuple):
    """An expression, with the text and the operations that it was simplified from."""

    expr: sp.Expr
    text: str
    operations: tuple[Operation, ...]

    def uses_symbol(self, symbol: sp.Symbol) -> bool:
        """Return whether `symbol` is in the formula or in its domain."""
        return sp.Tuple(self.expr, *(x for _, args in self.operations for x in args)).has(symbol)


def _divide(build: Build, numerator: sp.Expr, denominator: sp.Expr) -> sp.Expr:
    return build(sp.Mul, numerator, build(sp.Pow, denominator, sp.S.NegativeOne))


def _build_logarithm(build: Build, value: sp.Expr, base: sp.Expr) -> sp.Expr:
    return _divide(build, build(sp.log, value), build(sp.log, base))


def _build_divergence(build: Build, a: sp.Expr, b: sp.Expr) -> sp.Expr:
    return Total(a * build(sp.log, _divide(build, a, b)))


# By name and argument count. Each takes the builder's `build`, and then the arguments.
_SHORTHANDS: dict[tuple[str, int], Callable[..., sp.Expr]] = {
    ("Total", 1): lambda build, g: Total(g),
    ("Expect", 1): lambda build, g: Expect(g),
    ("Apply", 2): lambda build, matrix, g: Apply(matrix, g),
    **dict.fromkeys([("Var", 1), ("var", 1)], lambda build, g: Var(g)),
    **dict.fromkeys([("Cov", 2), ("cov", 2)], lambda build, g, h: Cov(g, h)),
    **dict.fromkeys([("KL", 2), ("kl", 2)], _build_divergence),
    ("log", 2): _build_logarithm,
    ("log2", 1): lambda build, x: _build_logarithm(build, x, sp.Integer(2)),
    ("log10", 1): lambda build, x: _build_logarithm(build, x, sp.Integer(10)),
    ("log1p", 1): lambda build, x: build(sp.log, build(sp.Add, x, sp.S.One)),
    ("expm1", 1): lambda build, x: build(sp.Add, build(sp.exp, x), sp.S.NegativeOne),
    ("sqrt", 1): lambda build, x: build(sp.Pow, x, sp.S.Half),
    ("pow", 2): lambda build, base, exponent: build(sp.Pow, base, exponent),
}
_ARITIES = dict(_SHORTHANDS.keys()) | {
    name: definition.arity for name, definition in SPELLINGS.items()
}


def parse(text: str, names: Collection[str] = ()) -> sp.Expr:
    """Return the expression that `text` spells, in the symbols `names`.

    >>> parse("0.1*ln(f)^2 − β", ["f", "beta"])
    -beta + log(f)**2/10
    """
    return parse_formula(text, names).expr


def parse_formula(text: str, names: Collection[str]) -> ParsedFormula:
    source, tree = _parse_syntax(text)
    parser = _Parser(source, names)
    return ParsedFormula(parser.read(tree, 0), source, tuple(parser.builder.operations))


def parse_relation(text: str, names: Collection[str]) -> tuple[Constraint, ...]:
    """Return one constraint for each comparison in `text`.

    >>> [*map(str, parse_relation("0 < a ≤ 1", ["a"]))]
    ['a > 0', '1 - a >= 0']
    """
    source, tree = _parse_syntax(text)
    if not isinstance(tree, ast.Compare) or any(type(op) not in _RELATIONS for op in tree.ops):
        raise InputError(
            f'{format_truncated(source)} is not one relation; write one such as "0 <= f <= 1", and '
            f"give "
            "several as a list"
        )
    parser = _Parser(source, names)
    sides = [parser.read(side, 0) for side in (tree.left, *tree.comparators)]
    constraints = []
    for (left, right), op in zip(pairwise(sides), tree.ops, strict=True):
        sign, relation = _RELATIONS[type(op)]
        constraints.append(Constraint(build(sp.Add, sign * left, -sign * right), relation, source))
    return tuple(constraints)


def _parse_syntax(text: str) -> tuple[str, ast.expr]:
    """Return `text` in standard spelling, and its syntax tree."""
    if len(text) > limits.FORMULA_CHARACTERS:
        raise InputError(
            f"the formula is past the limit of {limits.FORMULA_CHARACTERS:,} characters; "
            "write long sums with Total and a vector parameter"
        )
    source = spelling.standardise_spelling(text)
    if not source:
        raise InputError('the formula is empty; write one such as "Expect(f**2)"')
    # Python would drop a comment, and warn about "1if" or a string's escapes.
    if re.search(f"[#'\"]|{spelling.IMPLICIT_PRODUCT}", source):
        raise _make_syntax_error(source)
    parse_rational(max(re.findall("[0-9]*", source), key=len), limits.LITERAL_DIGITS)  # the limit
    try:
        tree = ast.parse(source, mode="eval")
    except SyntaxError, ValueError:
        if source.count("(") > 200:  # Python's own parser stops there
            check_extent(0, source.count("("))
        raise _make_syntax_error(source) from None
    except RecursionError, MemoryError:
        check_extent(len(source), 0)
        raise
    check_extent(sum(isinstance(node, ast.expr) for node in ast.walk(tree)), 0)
    return source, tree.body


def is_free_name(name: object) -> bool:
    """Return whether text can use `name` for a symbol: lambda is the only keyword that can."""
    if not isinstance(name, str) or not name.isidentifier():
        return False
    return name == "lambda" or not keyword.iskeyword(name)


def resolve(name: str, names: Collection[str]) -> sp.Expr:
    """Return the declared symbol, or else the constant, that `name` stands for."""
    if name in names:
        return sp.Symbol(name)
    spelled = spelling.to_canonical_name(name)
    matches = [known for known in names if spelling.to_canonical_name(known) == spelled]
    if len(matches) == 1:
        return sp.Symbol(matches[0])
    if spelled in _CONSTANTS:
        return _CONSTANTS[spelled]
    raise spelling.make_unknown_name_error(name, names)


class _Parser:
    def __init__(self, source: str, names: Collection[str]) -> None:
        self.source = source
        self.encoded = source.encode()  # the tree's offsets count bytes
        self.names = names
        self.builder = ExpressionBuilder()

    def read(self, node: ast.expr, depth: int) -> sp.Expr:
        check_extent(0, depth)
        depth, build = depth + 1, self.builder.build
        match node:
            case ast.Constant(value=int() | float()):
                digits = self.encoded[node.col_offset : node.end_col_offset].decode()
                number = parse_rational(digits.replace("_", ""), limits.LITERAL_DIGITS)
                if number is not None:
                    return build(sp.Add, number)
            case ast.Name(id=name):
                return resolve(name, self.names)
            case ast.Attribute(value=ast.Name(id=name), attr="T"):
                return Transposed(resolve(name, self.names))
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -self.read(operand, depth)
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return self.read(operand, depth)
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                pairs = self._read_chain(node, ast.Add, ast.Sub, depth)
                return build(sp.Add, *(-term if inverse else term for term, inverse in pairs))
            case ast.BinOp(op=ast.Mult() | ast.Div()):
                product = sp.S.One
                for factor, inverse in self._read_chain(node, ast.Mult, ast.Div, depth):
                    product = (
                        _divide(build, product, factor)
                        if inverse
                        else build(sp.Mul, product, factor)
                    )
                return product
            case ast.BinOp(op=ast.Pow(), left=left, right=right):
                base, exponent = self.read(left, depth), self.read(right, depth)
                return build(sp.exp, exponent) if base is sp.E else build(sp.Pow, base, exponent)
            case ast.BinOp(op=ast.MatMult()):
                raise InputError("write Apply(K, g) for the product of a matrix K and a vector g")
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                return self._read_call(name, arguments, depth)
            case ast.Call(func=ast.Attribute(attr=name)) if name in _ARITIES:
                raise InputError(f"write {name}(...) with no module name before it")
            case ast.Call(func=ast.Constant() | ast.BinOp() | ast.Call()):
                raise InputError(
                    f"cannot read {format_truncated(self.source)}: write * for every product, as "
                    f"in 2*(f + 1)"
                )
            case ast.Subscript():
                raise InputError(
                    "square brackets are not supported: formulas have no indices, and calls take "
                    "round brackets, as in Expect(f) or Total(f*q)"
                )
        raise _make_syntax_error(self.source)

    def _read_chain(
        self, node: ast.expr, direct: type, inverse: type, depth: int
    ) -> list[tuple[sp.Expr, bool]]:
        """Return the operands of a - b + c ..., read in a loop so that length is not nesting."""
        operands = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, (direct, inverse)):
            operands.append((node.right, isinstance(node.op, inverse)))
            node = node.left
        operands.append((node, False))
        return [(self.read(operand, depth), flag) for operand, flag in reversed(operands)]

    def _read_call(self, name: str, arguments: list[ast.expr], depth: int) -> sp.Expr:
        if name not in _ARITIES or name in self.names:
            raise spelling.make_unknown_function_error(name, self.names)
        args = [self.read(argument, depth) for argument in arguments]
        if shorthand := _SHORTHANDS.get((name, len(args))):
            return shorthand(self.builder.build, *args)
        if len(args) != _ARITIES[name]:
            raise InputError(
                f"{name} takes {_ARITIES[name]} argument(s), not {len(args)}; commas separate "
                "arguments, and decimals take a point"
            )
        return self.builder.build(SPELLINGS[name].head, *args)


def _make_syntax_error(source: str) -> InputError:
    return InputError(
        f"cannot read {format_truncated(source)}: {spelling.suggest_syntax_fix(source)}"
    )
