"""First and second variations for every n, by the chain rule on the normal form."""

from collections.abc import Iterator, Set

import sympy as sp

from symarc.symbolic.functions import DEFINITIONS
from symarc.symbolic.normal_form import build_apply, build_total, is_pointwise
from symarc.symbolic.operators import Apply, Total, Transposed


def compute_gradient(
    expr: sp.Expr,
    variable: sp.Symbol,
    vectors: Set[sp.Symbol],
    symmetric: Set[sp.Symbol] = frozenset(),
) -> sp.Expr:
    """Return the pointwise expression ∂expr/∂variableᵢ of a scalar in normal form (Definition 3).

    >>> from symarc.symbolic.operators import P, f
    >>> compute_gradient(Total(P * f**2), f, {f, P})
    2*P*f
    """

    def pull_back(node: sp.Expr, weight: sp.Expr, is_summand: bool) -> Iterator[sp.Expr]:
        if is_summand and not is_pointwise(node, vectors):
            # A scalar that every point uses collects the weights of them all.
            yield from pull_back(node, build_total(weight, vectors), False)
        elif node == variable:
            yield _merge_powers(weight)
        elif isinstance(node, Total):
            if node.has(variable):
                yield from pull_back(node.args[0], weight, True)
        elif isinstance(node, Apply):
            matrix, operand = node.args
            adjoint = matrix if matrix in symmetric else Transposed(matrix)
            yield from pull_back(operand, build_apply(adjoint, weight, vectors), True)
        else:
            for argument, partial in _iterate_partials(node, variable):
                yield from pull_back(argument, weight * partial, is_summand)

    return sp.Add(*pull_back(expr, sp.S.One, False))


def differentiate_along(
    expr: sp.Expr, variable: sp.Symbol, direction: sp.Symbol, vectors: Set[sp.Symbol]
) -> sp.Expr:
    """Return d/dλ of `expr` at variable + λ·direction: equation (8). `expr` may be pointwise.

    >>> from symarc.symbolic.operators import P, f
    >>> differentiate_along(Total(P * f**2), f, sp.Symbol("v"), {f, P})
    2*Total(P*f*v)
    """
    vectors = {*vectors, direction}

    def push_forward(node: sp.Expr) -> list[sp.Expr]:
        if node == variable:
            return [direction]
        if isinstance(node, Total):
            return [build_total(term, vectors) for term in push_forward(node.args[0])]
        if isinstance(node, Apply):
            return [build_apply(node.args[0], term, vectors) for term in push_forward(node.args[1])]
        return [
            _merge_powers(partial * term)
            for argument, partial in _iterate_partials(node, variable)
            for term in push_forward(argument)
        ]

    return sp.Add(*push_forward(expr))


def count_derivative_factors(expr: sp.Expr, variable: sp.Symbol) -> int:
    """Estimate the size of a derivative: the product rule squares the length of a product."""
    products = expr.atoms(sp.Mul)
    return sum(len(g.args) * sum(x.has(variable) for x in g.args) for g in products)


def _iterate_partials(node: sp.Expr, variable: sp.Symbol) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Yield each argument of `node` that holds `variable`, with the derivative of `node` by it."""
    args = node.args
    for index, argument in enumerate(args):
        if not argument.has(variable):
            continue
        if node.is_Add:
            yield argument, sp.S.One
        elif node.is_Mul:
            yield argument, sp.Mul(*args[:index], *args[index + 1 :])
        elif node.is_Pow:
            base, exponent = args
            yield argument, node * sp.log(base) if index else exponent * base ** (exponent - 1)
        elif definition := DEFINITIONS.get(node.func):
            yield argument, definition.differentiate(args, index)
        else:
            yield argument, node.fdiff()


def _merge_powers(term: sp.Expr) -> sp.Expr:
    """Rewrite P*P**(a - 1) as P**a, which SymPy does by itself only for numeric exponents."""
    if any(factor.is_Pow and not factor.exp.is_Number for factor in sp.Mul.make_args(term)):
        return sp.powsimp(term, combine="exp")
    return term
