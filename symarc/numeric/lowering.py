"""SymPy expressions to a program. A function is a primitive, or is rewritten to primitives."""

from collections.abc import Iterable, Set
from fractions import Fraction
from functools import reduce

import sympy as sp

from symarc.numeric.algebra import Algebra, Sum, add, from_node, from_number, scale
from symarc.numeric.program import Program
from symarc.symbolic.functions import DEFINITIONS, Heaviside
from symarc.symbolic.grammar import make_unsupported_error
from symarc.symbolic.operators import Apply, Expect, P, Total, get_applied_matrix
from symarc.symbolic.vector_power import VectorPower


def lower_expressions(
    expressions: Iterable[sp.Expr],
    vectors: Set[sp.Symbol],
    pointwise: bool = False,
    normalised: Set[str] = frozenset(),
) -> Program:
    """The program with one output for each expression and one input for each symbol.

    With `pointwise`, a scalar output is spread over the points. The inputs named in `normalised`
    are weights, which the program divides by their sum.

    >>> from symarc.symbolic.operators import f
    >>> [step.op for step in lower_expressions([Expect(f)], {f, P}).instructions]
    ['input', 'input', 'mul', 'total']
    """
    algebra = Algebra(for_flow=False)
    known: dict[sp.Expr, Sum] = {}
    for symbol in sorted((x for x in vectors if x.name in normalised), key=str):
        weights = from_node(algebra.builder.input(symbol.name, True, True))
        scaling = algebra.integer_power(algebra.reduce("total", weights), -1)
        known[symbol] = algebra.multiply(scaling, weights)
    lowering = Lowering(algebra, vectors, known)
    emit = algebra.emit_vector if pointwise else algebra.emit_node
    return algebra.builder.finish([emit(lowering.read(expr)) for expr in expressions])


class Lowering:
    """Reads expressions into an Algebra. `known` gives some their meaning in advance."""

    def __init__(self, algebra: Algebra, vectors: Set[sp.Symbol], known: dict[sp.Expr, Sum]):
        self.algebra = algebra
        self._vectors = vectors
        self._known = known

    def read(self, expr: sp.Expr) -> Sum:
        if expr not in self._known:
            self._known[expr] = self._translate(expr)
        return self._known[expr]

    def _translate(self, expr: sp.Expr) -> Sum:
        algebra = self.algebra
        if expr.is_Rational:
            return from_number(expr.p if expr.q == 1 else Fraction(expr.p, expr.q))
        if expr is sp.E:
            return algebra.exp(from_number(1))
        if expr.is_NumberSymbol or hasattr(expr, "enclose"):
            return algebra.call("constant", data=(expr,))
        if expr.is_Symbol:
            return from_node(algebra.builder.input(expr.name, expr in self._vectors, True))
        if expr.is_Add:
            return add(*map(self.read, expr.args))
        if expr.is_Mul:
            return self._read_product(expr.args)
        if expr.is_Pow:
            return self._read_power(*expr.args)
        if isinstance(expr, Total):
            return algebra.reduce("total", self.read(expr.args[0]))
        if isinstance(expr, Expect):
            return algebra.reduce("total", self.read(P * expr.args[0]))
        if isinstance(expr, Apply):
            matrix, transposed = get_applied_matrix(expr)
            return algebra.reduce("apply", self.read(expr.args[1]), (matrix.name, transposed))
        if isinstance(expr, VectorPower):
            return self._read_vector_power(expr)
        return self._read_function(expr)

    def _read_function(self, expr: sp.Expr) -> Sum:
        algebra = self.algebra
        if expr.func in (sp.exp, sp.log):
            return getattr(algebra, expr.func.__name__)(self.read(expr.args[0]))
        if (definition := DEFINITIONS.get(expr.func)) is None:
            raise make_unsupported_error(expr.func.__name__)
        args = expr.args[: definition.arity]
        operands = [*map(self.read, args)]
        needs_series = algebra.for_flow and not algebra.is_constant(operands[-1])
        # A flow stops at a kink, so it keeps a piecewise function as one operation.
        if definition.primitive and (
            definition.branches or not (needs_series and definition.rewrite)
        ):
            return algebra.call(definition.op, operands[-1], data=tuple(map(int, args[:-1])))
        known = dict(zip(definition.placeholders, operands, strict=True))
        return Lowering(algebra, self._vectors, known).read(definition.template)

    def _read_vector_power(self, power: VectorPower) -> Sum:
        base, exponent, order, low, high, gap = power.args
        algebra, half = self.algebra, sp.S.Half
        result = self.read(sp.Mul(*(exponent - j for j in range(order))))
        if gap:
            real_power = algebra.power(*map(self.read, power.build_real_power()))
            result, mask = algebra.multiply(result, real_power), power.build_integer_mask()
            exponent = mask * exponent + (1 - mask) * order
        for sign, size, limit in (
            (1, (exponent - order) * Heaviside(exponent - order + half), high - order),
            (-1, (order - exponent) * Heaviside(-exponent - half), (order - low) * int(low.p < 0)),
        ):
            # One factor for each binary digit of `size`: the base where it is 1, and else 1.
            for weight in (2**j for j in reversed(range(max(int(limit), 0).bit_length()))):
                digit, complement = (Heaviside(side * (size - weight + half)) for side in (1, -1))
                factor = add(
                    algebra.multiply(self.read(digit), self.read(base)), self.read(complement)
                )
                raised = algebra.integer_power(from_node(algebra.emit_node(factor)), sign * weight)
                result, size = algebra.multiply(result, raised), size - weight * digit
        return result

    def _read_power(self, base: sp.Expr, exponent: sp.Expr) -> Sum:
        if exponent.is_Integer:
            return self.algebra.integer_power(self.read(base), int(exponent))
        if base.is_Rational and base > 0 and not exponent.is_number:
            logarithm = self.algebra.log(self.read(base))
            return self.algebra.exp(self.algebra.multiply(logarithm, self.read(exponent)))
        return self.algebra.power(self.read(base), self.read(exponent))

    def _read_product(self, factors: tuple[sp.Expr, ...]) -> Sum:
        algebra = self.algebra
        coefficient: int | Fraction = 1
        product = from_number(1)
        logarithms, time_dependent = [], []
        for factor in sorted(factors, key=_is_numerator):
            if factor.is_Rational:
                (coefficient,) = self.read(factor).values()
            elif algebra.for_flow and not algebra.is_constant(self.read(factor)):
                time_dependent.append(factor)  # a series has no 0·log 0
            elif self._may_be_infinite(factor):
                logarithms.append(factor)
            else:
                product = algebra.multiply(product, self.read(factor))
        for factor in logarithms:
            product = self._multiply_logarithms(product, factor)
        return scale(reduce(algebra.multiply, map(self.read, time_dependent), product), coefficient)

    def _may_be_infinite(self, factor: sp.Expr) -> bool:
        """Whether `factor` is a power of a pointwise logarithm, or a sum with such a term."""
        if factor.is_Add or factor.is_Mul:
            return any(map(self._may_be_infinite, factor.args))
        base, k = factor.as_base_exp()
        if not (isinstance(base, sp.log) and k.is_Integer and k > 0):
            return False
        return any(self.algebra.split(m)[1] != ((), ()) for m in self.read(base.args[0]))

    def _multiply_logarithms(self, product: Sum, factor: sp.Expr) -> Sum:
        """product·factor, with 0·log 0 = 0."""
        if not self._may_be_infinite(factor):
            return self.algebra.multiply(product, self.read(factor))
        if factor.is_Add:
            return add(*(self._multiply_logarithms(product, term) for term in factor.args))
        if factor.is_Mul:
            for part in sorted(factor.args, key=self._may_be_infinite):
                product = self._multiply_logarithms(product, part)
            return product
        base, k = factor.as_base_exp()
        argument = self.read(base.args[0])
        if any(monomial.exponent for monomial in argument):  # better read as a log-sum-exp
            return self.algebra.multiply(product, self.read(factor))
        return self.algebra.call("xlog", product, argument, data=(int(k),))


def _is_numerator(factor: sp.Expr) -> bool:
    return not (factor.is_Pow and factor.exp.is_Rational and factor.exp.p < 0)
