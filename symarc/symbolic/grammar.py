"""The closed set of nodes that a formula may hold."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import NamedTuple

import sympy as sp

from symarc import limits
from symarc.errors import InputError, format_truncated
from symarc.symbolic.constants import OpaqueConstant
from symarc.symbolic.functions import DEFINITIONS
from symarc.symbolic.guards import build
from symarc.symbolic.operators import Apply, Expect, Total, Transposed

FUNCTION_NAMES = tuple(dict.fromkeys(d.spellings[0] for d in DEFINITIONS.values() if d.spellings))
_STRUCTURAL_HEADS = {sp.Add, sp.Mul, sp.Pow, Total, Expect, Apply, Transposed}


class Operation(NamedTuple):
    """A power or a function call as it was typed, before SymPy simplified it."""

    head: type[sp.Expr]
    args: tuple[sp.Expr, ...]


class ExpressionBuilder:
    """Builds nodes, and records the operations that give the formula its domain."""

    def __init__(self) -> None:
        self.operations: list[Operation] = []

    def build(self, head: type[sp.Expr], *args: sp.Expr) -> sp.Expr:
        if head is sp.Pow or head in DEFINITIONS:
            self.operations.append(Operation(head, args))
        return build(head, *args)

    def rebuild(self, expr: sp.Basic, convert_leaf: Callable[[sp.Basic], sp.Expr]) -> sp.Expr:
        """Check every node of `expr`, and replace each symbol and float by `convert_leaf` of it."""
        node_count = 0

        def visit(node: sp.Basic, depth: int) -> sp.Expr:
            nonlocal node_count
            node_count += 1
            check_extent(node_count, depth)
            if node.is_Symbol or node.is_Float:
                return convert_leaf(node)
            if node.is_Atom:
                return _check_atom(node)
            args = [visit(argument, depth + 1) for argument in node.args]
            if node.func in _STRUCTURAL_HEADS:
                return self.build(node.func, *args)
            if isinstance(node, sp.re):  # SymPy writes Abs(exp(x)) as exp(re(x))
                return args[0]
            definition = DEFINITIONS.get(node.func)
            if definition is None or definition.is_internal:
                raise make_unsupported_error(type(node).__name__)
            if definition.arity == 1:
                return self.build(definition.head, *args)
            return reduce(lambda a, b: self.build(definition.head, a, b), args)

        return visit(expr, 0)


def _check_atom(atom: sp.Basic) -> sp.Expr:
    if atom is sp.GoldenRatio:
        return (1 + sp.sqrt(5)) / 2
    is_named = atom in (sp.pi, sp.E, sp.EulerGamma, sp.Catalan)
    if not (atom.is_Rational or is_named or isinstance(atom, OpaqueConstant)):
        raise InputError(f"{format_truncated(atom)} is not a finite real number; remove it")
    return build(sp.Add, atom)


def rebuild(expr: sp.Basic, convert_leaf: Callable[[sp.Basic], sp.Expr]) -> sp.Expr:
    """`ExpressionBuilder.rebuild`, for an expression whose domain does not matter."""
    return ExpressionBuilder().rebuild(expr, convert_leaf)


def substitute(expr: sp.Expr, values: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    """Return `expr` with `values` for some symbols, within the limits of `build`."""
    if expr.free_symbols.isdisjoint(values):
        return expr
    return rebuild(expr, lambda symbol: values.get(symbol, symbol))


def check_extent(node_count: int, depth: int) -> None:
    if node_count > limits.FORMULA_NODES:
        raise InputError(
            f"the formula has more than {limits.FORMULA_NODES:,} nodes, which is the limit; "
            "write long sums with Total and a vector parameter"
        )
    if depth > limits.FORMULA_DEPTH:
        raise InputError(
            f"the formula nests deeper than the limit of {limits.FORMULA_DEPTH}; flatten it"
        )


def make_unsupported_error(name: str) -> InputError:
    return InputError(
        f"the function {name} is not supported; write the formula with Total, Expect, Apply, Var, "
        f"Cov, KL, powers, sqrt, {', '.join(FUNCTION_NAMES)}"
    )
