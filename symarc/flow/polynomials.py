"""Exact polynomials in atoms, where an atom is an unknown or a function of a polynomial.

Each rule is an identity of real functions, so a result without terms is a proof of 0. A result
with terms proves nothing.
"""

import math
from collections.abc import Hashable, Iterable, Mapping
from functools import reduce

import sympy as sp
from gmpy2 import mpq

type Monomial = tuple[tuple[int, mpq], ...]  # atoms with their exponents, sorted
type Polynomial = frozendict[Monomial, mpq]

ZERO: Polynomial = frozendict()
ONE: Polynomial = frozendict({(): mpq(1)})

_MAX_TERM_COUNT = 24  # a longer factor becomes an atom
_MAX_EXPONENT = 64
_ODD_FUNCTIONS = frozenset({"sin", "atan", "erf", "sign"})
_EVEN_FUNCTIONS = frozenset({"cos", "abs"})


def combine(terms: Iterable[tuple[mpq | int, Polynomial]]) -> Polynomial:
    """Return the sum of weight·polynomial."""
    return frozendict(_collect((m, weight * c) for weight, x in terms for m, c in x.items()))


def split_coefficient(x: Polynomial) -> tuple[mpq, Polynomial]:
    """Return (c, x/c), where x/c is the same for all nonzero rational multiples of `x`."""
    coefficient = x[min(x)] if x else mpq(1)
    return coefficient, combine([(1 / coefficient, x)])


def subtract_multiples(x: Polynomial, relation: Polynomial) -> Polynomial:
    """Shorten `x` by multiples of `relation`, which is 0 and has a constant term or none."""
    monomials = [m for m in relation if m]
    if not 2 <= len(monomials) <= len(x):
        return x
    inverse = _raise_monomial(monomials[0], -1)
    for monomial in [*x]:
        if monomial in x:
            cofactor = _multiply_monomials(monomial, inverse)
            weight = x[monomial] / relation[monomials[0]]
            if all(
                x.get(_multiply_monomials(cofactor, m)) == weight * relation[m] for m in monomials
            ):
                x = combine([(1, x), (-1, _expand_product({cofactor: weight}, relation))])
    return x


class PolynomialRing:
    """Numbers the atoms, and has the operations that create or read them."""

    def __init__(self) -> None:
        self._indices: dict[tuple[str, Hashable, Polynomial], int] = {}
        self._atoms: list[tuple[str, Hashable, Polynomial]] = []

    def make_atom(self, kind: str, label: Hashable = (), argument: Polynomial = ZERO) -> Polynomial:
        index = self._indices.setdefault((kind, label, argument), len(self._atoms))
        if index == len(self._atoms):
            self._atoms.append((kind, label, argument))
        return frozendict({((index, mpq(1)),): mpq(1)})

    def read_constant(self, value: sp.Expr) -> Polynomial:
        if value.is_Rational:
            return combine([(mpq(value.p, value.q), ONE)])
        if value.is_Add:
            return combine((1, self.read_constant(term)) for term in value.args)
        if value.is_Mul:
            return reduce(self.multiply, map(self.read_constant, value.args))
        if value is sp.E or isinstance(value, sp.exp):
            return self.exp(self.read_constant(value.as_base_exp()[1]))
        if isinstance(value, sp.log):
            return self.log(self.read_constant(value.args[0]))
        return self.make_atom("constant", value)

    def multiply(self, a: Polynomial, b: Polynomial) -> Polynomial:
        if not (a and b):
            return ZERO
        a, b = (self._to_single_term(x) if len(x) > _MAX_TERM_COUNT else x for x in (a, b))
        a, b = sorted((a, b), key=len)
        if len(a) == 1 and len(b) > 1:
            for index, exponent in min(a):
                kind, _, divisor = self._atoms[index]
                if kind == "sum" and exponent < 0 and (quotient := _divide(b, divisor)):
                    return self.multiply(_expand_product(a, {((index, mpq(1)),): mpq(1)}), quotient)
        return _expand_product(a, b)

    def raise_to_power(self, x: Polynomial, exponent: int) -> Polynomial:
        if not x or abs(exponent) > _MAX_EXPONENT:
            return self.make_atom("power", exponent, x)
        if exponent > 0:
            return reduce(self.multiply, [x] * exponent)
        ((monomial, coefficient),) = self._to_single_term(x).items()
        return frozendict({_raise_monomial(monomial, exponent): coefficient**exponent})

    def exp(self, x: Polynomial) -> Polynomial:
        result = ONE
        for monomial, c in x.items():
            is_atom = len(monomial) == 1 and monomial[0][1] == 1
            kind, _, argument = self._atoms[monomial[0][0]] if is_atom else ("", (), ZERO)
            if kind == "log" and c.denominator == 1:
                factor = self.raise_to_power(argument, int(c))
            else:
                (atom,) = self.make_atom("exp", (), frozendict({monomial: mpq(1)}))
                factor = frozendict({_raise_monomial(atom, c): mpq(1)})
            result = self.multiply(result, factor)
        return result

    def log(self, x: Polynomial) -> Polynomial:
        exponentials = tuple(p for p in _find_common_factor(x) if self._atoms[p[0]][0] == "exp")
        rest = _expand_product({_raise_monomial(exponentials, -1): mpq(1)}, x)
        logarithm = ZERO if rest == ONE else self.make_atom("log", (), rest)
        return combine([(1, logarithm), *((c, self._atoms[i][2]) for i, c in exponentials)])

    def call(self, name: str, parameters: tuple[int, ...], x: Polynomial) -> Polynomial:
        """Apply a function. A parameter of "sign" is the order of a derivative."""
        coefficient, unit = split_coefficient(x)
        if name in ("sin", "cos") and unit == self.read_constant(sp.pi):
            return self.read_constant(getattr(sp, name)(sp.Rational(str(coefficient)) * sp.pi))
        if name not in _ODD_FUNCTIONS | _EVEN_FUNCTIONS:
            return self.make_atom(name, parameters, x)
        if not x and name != "sign":
            return ONE if name == "cos" else ZERO
        sign = 1 if coefficient > 0 else -1
        is_odd = (name in _ODD_FUNCTIONS) != (sum(parameters) % 2 == 1)
        atom = self.make_atom(name, parameters, combine([(sign, x)]))
        return combine([(sign if is_odd else 1, atom)])

    def _to_single_term(self, x: Polynomial) -> Polynomial:
        if len(x) == 1:
            return x
        common = _find_common_factor(x)
        coefficient, rest = split_coefficient(
            _expand_product({_raise_monomial(common, -1): mpq(1)}, x)
        )
        return _expand_product({common: coefficient}, self.make_atom("sum", (), rest))


def _collect[K](pairs: Iterable[tuple[K, mpq]]) -> dict[K, mpq]:
    totals: dict[K, mpq] = {}
    for key, amount in pairs:
        totals[key] = totals[key] + amount if key in totals else amount
    return {key: amount for key, amount in totals.items() if amount}


def _multiply_monomials(a: Monomial, b: Monomial) -> Monomial:
    return tuple(sorted(_collect(a + b).items())) if a and b else a or b


def _raise_monomial(monomial: Monomial, power: mpq | int) -> Monomial:
    return tuple((index, exponent * power) for index, exponent in monomial)


def _expand_product(a: Mapping[Monomial, mpq], b: Mapping[Monomial, mpq]) -> Polynomial:
    return frozendict(
        _collect((_multiply_monomials(m, n), c * d) for m, c in a.items() for n, d in b.items())
    )


def _find_common_factor(x: Polynomial) -> Monomial:
    """Return each atom to the least exponent that it has in a term of `x`."""
    exponents: dict[int, list[mpq]] = {}
    for monomial in x:
        for index, exponent in monomial:
            exponents.setdefault(index, []).append(exponent)
    minima = ((i, min(e) if len(e) == len(x) else min(*e, mpq(0))) for i, e in exponents.items())
    return tuple(sorted(_collect(minima).items()))


def _divide(x: Polynomial, divisor: Polynomial) -> Polynomial | None:
    """Return x/divisor, if it is a polynomial of at most as many terms as `x`."""

    def get_degree(monomial: Monomial) -> float:  # irrational weights make ties rare
        return sum(float(exponent) * math.sqrt(index + math.pi) for index, exponent in monomial)

    if len(divisor) > len(x):
        return None
    leading, quotient, remainder = max(divisor, key=get_degree), ZERO, x
    for _ in x:
        monomial = max(remainder, key=get_degree)
        cofactor = _multiply_monomials(monomial, _raise_monomial(leading, -1))
        term = frozendict({cofactor: remainder[monomial] / divisor[leading]})
        quotient = combine([(1, quotient), (1, term)])
        if not (remainder := combine([(1, remainder), (-1, _expand_product(term, divisor))])):
            return quotient
    return None
