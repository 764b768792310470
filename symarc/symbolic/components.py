"""Index-free expressions written out for n points."""

from collections.abc import Mapping, Sequence

import numpy as np
import sympy as sp

from symarc.symbolic.magnitudes import apply_within_limits
from symarc.symbolic.operators import Apply, Expect, P, Total, get_applied_matrix
from symarc.symbolic.vector_power import VectorPower

type Entries = Sequence[sp.Expr] | np.ndarray  # of a vector, or the rows of a matrix


class Components:
    """Writes expressions out, given the entries of each vector and the rows of each matrix.

    >>> from symarc.symbolic.operators import f
    >>> Components(2, {f: [3, 4], P: sp.symbols("a b")}).expand_scalar(Expect(f))
    3*a + 4*b
    """

    def __init__(self, n: int, entries: Mapping[sp.Symbol, Entries]) -> None:
        self.n = n
        self._entries = entries
        self._cache: dict[sp.Basic, sp.Expr | list[sp.Expr]] = {}
        self._parent: tuple[Components, sp.Symbol] | None = None

    def with_entries(self, symbol: sp.Symbol, entries: Sequence[sp.Expr]) -> Components:
        """Return a copy with other entries for `symbol`, sharing the results that lack it."""
        child = Components(self.n, {**self._entries, symbol: entries})
        child._parent = self, symbol
        return child

    def expand_scalar(self, expr: sp.Expr) -> sp.Expr:
        return self._expand(expr)

    def expand_vector(self, expr: sp.Expr) -> list[sp.Expr]:
        value = self._expand(expr)
        return value if isinstance(value, list) else [value] * self.n

    def _expand(self, node: sp.Expr) -> sp.Expr | list[sp.Expr]:
        if node not in self._cache:
            self._cache[node] = self._compute(node)
        return self._cache[node]

    def _compute(self, node: sp.Expr) -> sp.Expr | list[sp.Expr]:
        if self._parent and self._parent[1] not in node.free_symbols:
            return self._parent[0]._expand(node)
        if node in self._entries:
            return list(self._entries[node])
        if isinstance(node, VectorPower):
            base, exponent, order = map(self.expand_vector, node.args[:3])
            return [*map(_differentiate_power, base, exponent, order, strict=True)]
        if isinstance(node, Total):
            return apply_within_limits(sp.Add, *self.expand_vector(node.args[0]))
        if isinstance(node, Expect):
            return _compute_dot_product(self.expand_vector(P), self.expand_vector(node.args[0]))
        if isinstance(node, Apply):
            matrix, transposed = get_applied_matrix(node)
            rows = self._entries[matrix]
            operand = self.expand_vector(node.args[1])
            return [
                _compute_dot_product(row, operand)
                for row in (zip(*rows, strict=True) if transposed else rows)
            ]
        if not node.args:
            return node
        if not any(isinstance(self._expand(argument), list) for argument in node.args):
            return apply_within_limits(node.func, *map(self._expand, node.args))
        return [
            apply_within_limits(node.func, *row)
            for row in zip(*map(self.expand_vector, node.args), strict=True)
        ]


def _differentiate_power(base: sp.Expr, exponent: sp.Integer, order: sp.Integer) -> sp.Expr:
    coefficient = sp.ff(exponent, order)
    return coefficient and coefficient * apply_within_limits(sp.Pow, base, exponent - order)


def _compute_dot_product(left: Sequence[sp.Expr], right: Sequence[sp.Expr]) -> sp.Expr:
    return apply_within_limits(sp.Add, *(a * b for a, b in zip(left, right, strict=True)))
