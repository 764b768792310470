"""Sums of terms c·Πxᵏ·exp(E), in which exponentials merge and cancel before code is emitted.

This is what keeps exp(-f)/Z in range when f is 1e6: it becomes exp(-f - m)/S, with m the maximum
of -f and S a sum of terms that are at most 1.
"""

import math
from collections.abc import Iterable
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from symarc.numeric.program import Instruction, ProgramBuilder

type Rational = int | Fraction
type Pairs = tuple[tuple[int, Rational], ...]


class Monomial(NamedTuple):
    """Π nodeᵏ · exp(Σ c·node), as sorted pairs. The node UNIT in the exponent stands for 1."""

    factors: Pairs = ()
    exponent: Pairs = ()


type Sum = dict[Monomial, Rational]
UNIT = -1
ONE = Monomial()


def from_number(value: Rational) -> Sum:
    return {ONE: value} if value else {}


def from_node(node: int) -> Sum:
    return {Monomial(((node, 1),)): 1}


def add(*sums: Sum) -> Sum:
    return _collect_terms(pair for terms in sums for pair in terms.items())


def scale(terms: Sum, factor: Rational) -> Sum:
    return {monomial: c * factor for monomial, c in terms.items() if factor}


class Algebra:
    """Operations on Sums. With `for_flow`, powers and positive sums join the exponent too."""

    def __init__(self, for_flow: bool) -> None:
        self.builder = ProgramBuilder()
        self.for_flow = for_flow
        self.support: int | None = None  # a node that is 0 at the points without mass
        self.distributed: set[int] = set()  # nodes that products keep in terms of their own
        self._shifts: dict[tuple[Pairs, ...], Sum] = {}  # of sums, by their exponents
        self._sums: dict[Pairs, int] = {}

    def multiply(self, left: Sum, right: Sum) -> Sum:
        if len(left) > len(right):
            left, right = right, left
        if len(left) > 1:
            left = self._to_single_term(left)
        if len(right) > 1 and not self._should_distribute(left, right):
            right = self._to_single_term(right)
        return _collect_terms(
            (_multiply_monomials(a, b), c * d) for a, c in left.items() for b, d in right.items()
        )

    def exp(self, terms: Sum) -> Sum:
        pairs = ((UNIT if m == ONE else self._emit_product(m), c) for m, c in terms.items())
        return {Monomial((), _merge_pairs(pairs)): 1}

    def log(self, terms: Sum) -> Sum:
        rest, exponent = self._split_exponential(terms)
        return exponent if rest == from_number(1) else add(exponent, self.call("log", rest))

    def integer_power(self, terms: Sum, k: int) -> Sum:
        if len(terms) == 1:
            ((monomial, c),) = terms.items()
            factors, exponent = (tuple((i, p * k) for i, p in part) for part in monomial)
            return {Monomial(factors, exponent): Fraction(c) ** k}
        if k > 0:
            return self.integer_power(self._to_single_term(terms), k)
        rest, shift = self._split_exponential(terms)
        return self.multiply(
            self.integer_power(from_node(self.emit_node(rest)), k), self.exp(scale(shift, k))
        )

    def power(self, base: Sum, exponent: Sum) -> Sum:
        may_be_zero = self.is_constant(base) and not any(m.exponent for m in base)
        if self.for_flow and not (may_be_zero and self.is_constant(exponent)):
            return self.exp(self.multiply(self.log(base), exponent))
        rest, shift = self._split_exponential(base)
        raised = from_number(1) if rest == from_number(1) else self.call("pow", rest, exponent)
        return self.multiply(raised, self.exp(self.multiply(shift, exponent)))

    def call(self, op: str, *operands: Sum, data: tuple[object, ...] = ()) -> Sum:
        args = [self.emit_node(operand) for operand in operands]
        return from_node(self.builder.emit(op, *args, data=data))

    def reduce(self, op: str, terms: Sum, data: tuple[object, ...] = ()) -> Sum:
        """Apply the linear map `op` (total or apply), with scalars and maxima taken outside."""
        parts = []
        for monomial, c in terms.items():
            outside, inside = self.split(monomial)
            maximum: Sum = {}
            if inside.exponent:
                masked = self.support in dict(inside.factors)
                mask = [self.support] if masked and self.support is not None else []
                maximum = from_node(
                    self.builder.emit("reduce_max", self._emit_linear(inside.exponent), *mask)
                )
                inside = _multiply_monomials(inside, *self.exp(scale(maximum, -1)))
            reduced = from_node(self.builder.emit(op, self.emit_vector({inside: 1}), data=data))
            positive = inside.exponent and all(i == self.support for i, _ in inside.factors)
            if self.for_flow and op == "total" and positive:
                reduced = self.exp(self.call("log", reduced))
            parts.append(self.multiply({outside: c}, self.multiply(reduced, self.exp(maximum))))
        return add(*parts)

    def is_constant(self, terms: Sum) -> bool:
        return all(
            self._get_instruction(i).constant for m in terms for pairs in m for i, _ in pairs
        )

    def split(self, monomial: Monomial) -> tuple[Monomial, Monomial]:
        """Return the scalar part and the pointwise part."""

        def select_part(pointwise: bool) -> Monomial:
            return Monomial(
                *(
                    tuple(p for p in ps if self._get_instruction(p[0]).pointwise == pointwise)
                    for ps in monomial
                )
            )

        return select_part(False), select_part(True)

    def emit_node(self, terms: Sum) -> int:
        """Emit the code of `terms`. P·r - P becomes P·(r - 1), which is as accurate for tiny P."""
        if len(terms) > 1 and not self.for_flow:
            shared = set.intersection(*(set(monomial.factors) for monomial in terms))
            if common := tuple(
                sorted(pair for pair in shared if self._get_instruction(pair[0]).pointwise)
            ):
                inverse = Monomial(tuple((i, -k) for i, k in common))
                rest = self.emit_node(
                    {_multiply_monomials(m, inverse): c for m, c in terms.items()}
                )
                return self._emit_product(
                    _multiply_monomials(Monomial(common), Monomial(((rest, 1),)))
                )
        return self._emit_linear(
            _merge_pairs((UNIT if m == ONE else self._emit_product(m), c) for m, c in terms.items())
        )

    def emit_vector(self, terms: Sum) -> int:
        node = self.emit_node(terms)
        return (
            node
            if self._get_instruction(node).pointwise
            else self.builder.emit("broadcast_scalar", node)
        )

    def _get_instruction(self, node: int) -> Instruction:
        return _UNIT_INSTRUCTION if node == UNIT else self.builder.instructions[node]

    def _to_single_term(self, terms: Sum) -> Sum:
        """Return one term. It takes the shift of a like denominator, as in sinh/cosh."""
        shifted = _list_exponents(terms) in self._shifts
        rest, shift = self._split_exponential(terms) if shifted else (terms, {})
        return self.multiply(from_node(self.emit_node(rest)), self.exp(shift))

    def _should_distribute(self, single: Sum, terms: Sum) -> bool:
        nodes = [
            self._get_instruction(i) for monomial in single for pairs in monomial for i, _ in pairs
        ]
        return all(node.constant and not node.pointwise for node in nodes) or any(
            i in self.distributed for monomial in terms for i, _ in monomial.factors
        )

    def _split_exponential(self, terms: Sum) -> tuple[Sum, Sum]:
        """Return (rest, E) with terms = rest·exp(E), and no exponential in `rest` above 1."""
        exponents = _list_exponents(terms)
        if len(exponents) == 1:
            shift = _to_sum(exponents[0])
        elif all(self._get_instruction(i).constant for exponent in exponents for i, _ in exponent):
            return terms, {}
        else:
            shift = self._shifts[exponents] = self._emit_maximum(exponents)
        (inverse,) = self.exp(scale(shift, -1))
        return _collect_terms((_multiply_monomials(m, inverse), c) for m, c in terms.items()), shift

    def _emit_maximum(self, exponents: tuple[Pairs, ...]) -> Sum:
        """A flow takes max(0, -x) as max(x, 0) - x, so that sigmoid(±x) share their series."""
        for earlier, maximum in self._shifts.items() if self.for_flow else ():
            for first in earlier:
                offset = _merge_pairs([*exponents[0], *((i, -c) for i, c in first)])
                if {_merge_pairs(exponent + offset) for exponent in earlier} == {*exponents}:
                    return add(maximum, _to_sum(offset))
        nodes = map(self._emit_linear, exponents)
        return from_node(reduce(lambda a, b: self.builder.emit("maximum", a, b), nodes))

    def _emit_linear(self, pairs: Pairs) -> int:
        weights = {i: int(c) if c.denominator == 1 else c for i, c in pairs}
        offset = weights.pop(UNIT, 0)
        if not weights:
            return self.builder.emit("constant", data=(offset,))
        scalars = tuple(pair for pair in pairs if not self._get_instruction(pair[0]).pointwise)
        if 1 < len(scalars) < len(pairs):  # add the scalars once, not at every point
            pointwise = (pair for pair in pairs if pair not in scalars)
            return self._emit_linear(_merge_pairs([*pointwise, (self._emit_linear(scalars), 1)]))
        # Extend a sum that is already emitted. Then x - maximum(x, y) cancels without rounding.
        for size in range(len(pairs) - 1, 0, -1):
            existing = self._sums.get(pairs[:size])
            if existing is not None:
                return self._emit_linear(_merge_pairs([(existing, 1), *pairs[size:]]))
        if not offset and list(weights.values()) == [1]:
            return next(iter(weights))
        node = self.builder.emit("linear", *weights, data=(tuple(weights.values()), offset))
        self._sums[pairs] = node
        return node

    def _emit_product(self, monomial: Monomial) -> int:
        powers = [int(k) for _, k in monomial.factors]
        if len(powers) > 1 and (power := math.gcd(*powers)) > 1:  # a²/b² is (a/b)²
            root = Monomial(tuple((i, k // power) for i, k in monomial.factors))
            nodes = [self._emit_integer_power(self._emit_product(root), power)]
        else:
            nodes = [self._emit_integer_power(i, int(k)) for i, k in monomial.factors]
        if monomial.exponent:
            argument = self._emit_linear(monomial.exponent)
            source = self._get_instruction(argument)
            undoes_log = source.op == "log" and source.constant and self.for_flow
            nodes.append(source.args[0] if undoes_log else self.builder.emit("exp", argument))
        nodes.sort(
            key=lambda i: (
                self._get_instruction(i).pointwise,
                not self._get_instruction(i).constant,
                i,
            )
        )
        return reduce(lambda a, b: self.builder.emit("mul", a, b), nodes)

    def _emit_integer_power(self, node: int, k: int) -> int:
        if k < 0:
            return self._emit_integer_power(self.builder.emit("inv", node), -k)
        if k == 1:
            return node
        half = self._emit_integer_power(node, k // 2)
        square = self.builder.emit("mul", half, half)
        return self.builder.emit("mul", square, node) if k % 2 else square


_UNIT_INSTRUCTION = Instruction("constant", (), (1,), False, True)


def _to_sum(exponent: Pairs) -> Sum:
    return add(*(from_number(c) if i == UNIT else scale(from_node(i), c) for i, c in exponent))


def _list_exponents(terms: Sum) -> tuple[Pairs, ...]:
    return tuple(sorted({monomial.exponent for monomial in terms}))


def _collect_terms(pairs: Iterable[tuple]) -> dict:
    totals: dict = {}
    for key, amount in pairs:
        totals[key] = totals[key] + amount if key in totals else amount
    return {key: amount for key, amount in totals.items() if amount}


def _merge_pairs(pairs: Iterable[tuple[int, Rational]]) -> Pairs:
    return tuple(sorted(_collect_terms(pairs).items()))


def _multiply_monomials(a: Monomial, b: Monomial) -> Monomial:
    return Monomial(_merge_pairs(a.factors + b.factors), _merge_pairs(a.exponent + b.exponent))
