"""Polynomials over the rationals in opaque atoms, with rational exponents.

Whoever makes a polynomial guarantees that an atom with a negative exponent is nonzero, and that
one with a fractional exponent is nonnegative. Every operation here preserves that invariant.
"""

import math
import threading
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property, lru_cache
from weakref import WeakValueDictionary

from flint import fmpq, fmpq_mpoly_ctx
from gmpy2 import mpq

from symarc import limits
from symarc.verifier.errors import require
from symarc.verifier.terms import Term, add, make_number, make_term, multiply

type Monomial = tuple[tuple[Atom, mpq], ...]  # sorted by the atoms' text
_ZERO = mpq(0)
_MAX_FACTORED_DEGREE = 120
_DEGREES = {"base": 1, "Abs": 2}  # the least power of an atom that equals that of its argument


class Atom:
    """An interned opaque factor: a symbol, a constant, a sum, or a function of polynomials.

    The operator "base" is its argument, kept whole under a negative or fractional exponent.
    """

    def __init__(self, operator: str, arguments: tuple[Polynomial, ...], head: Term | None) -> None:
        self.operator, self.arguments, self.head = operator, arguments, head
        terms = [*filter(None, [head]), *(argument.term for argument in arguments)]
        self.term = terms[0] if operator in ("symbol", "base") else make_term(operator, *terms)
        self.key = (self.term.text, operator, self.term.operator, self.term.is_pointwise)

    def __repr__(self) -> str:
        return self.term.text

    @property
    def argument(self) -> Polynomial:
        return self.arguments[0]


_ATOMS: WeakValueDictionary[tuple[object, ...], Atom] = WeakValueDictionary()
_LOCK = threading.Lock()


def make_atom(operator: str, *arguments: Polynomial, head: Term | None = None) -> Atom:
    """`head` is the symbol of a "symbol", or the matrix of an "Apply"."""
    key = (operator, arguments, head)
    if (atom := _ATOMS.get(key)) is None:
        with _LOCK:
            atom = _ATOMS.setdefault(key, Atom(*key))
    return atom


class Polynomial:
    """An immutable map from monomials to nonzero coefficients."""

    def __init__(self, coefficients: Mapping[Monomial, mpq]) -> None:
        self.coefficients = {monomial: c for monomial, c in coefficients.items() if c}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.coefficients == other.coefficients

    def __hash__(self) -> int:
        return self._hash

    def __len__(self) -> int:
        return len(self.coefficients)

    def __repr__(self) -> str:
        return self.term.text

    def __add__(self, other: Polynomial) -> Polynomial:
        return add_polynomials([self, other])

    def __neg__(self) -> Polynomial:
        return self.scale(-1)

    def __sub__(self, other: Polynomial) -> Polynomial:
        return self + -other

    def __mul__(self, other: Polynomial) -> Polynomial:
        require(len(self) * len(other) <= limits.CERTIFICATE_PRODUCTS, "a product is too large")
        result: dict[Monomial, mpq] = {}
        for left, a in self.coefficients.items():
            for right, b in other.coefficients.items():
                for monomial, c in _multiply_monomials(left, right):
                    result[monomial] = result.get(monomial, 0) + a * b * c
        return Polynomial(result)

    def __pow__(self, exponent: int) -> Polynomial:
        if exponent <= 1:
            return self if exponent else make_constant(1)
        if [*self.coefficients.values()] == [1]:
            return make_monomial((atom, e * exponent) for atom, e in self.items[0][0])
        root = self ** (exponent // 2)
        sizes = (abs(c.numerator * c.denominator).bit_length() for c in root.coefficients.values())
        require(sum(sizes) <= limits.POWER_DIGITS, "a power is too large")
        return root * root * self if exponent % 2 else root * root

    def scale(self, factor: mpq) -> Polynomial:
        return Polynomial({monomial: c * factor for monomial, c in self.coefficients.items()})

    @cached_property
    def _hash(self) -> int:
        return hash(frozenset(self.coefficients.items()))

    @cached_property
    def items(self) -> list[tuple[Monomial, mpq]]:
        """The monomials and coefficients in canonical order, the leading one first."""
        return sorted(
            self.coefficients.items(),
            key=lambda item: [(atom.key, exponent) for atom, exponent in item[0]],
            reverse=True,
        )

    @cached_property
    def atoms(self) -> list[Atom]:
        atoms = {atom for monomial in self.coefficients for atom, _ in monomial}
        return sorted(atoms, key=lambda atom: atom.key)

    @cached_property
    def term(self) -> Term:
        products = ([make_number(c), *(atom.term**e for atom, e in m)] for m, c in self.items)
        return add(*(multiply(*factors) for factors in products))

    @property
    def constant(self) -> mpq | None:
        """The value, if it is a rational number."""
        return None if any(self.coefficients) else self.coefficients.get((), mpq(0))

    @property
    def atom(self) -> Atom | None:
        """The atom that the polynomial equals, if there is one."""
        if len(self) == 1 and len(self.atoms) == 1:
            return self.atoms[0] if self.items[0] == (((self.atoms[0], 1),), 1) else None
        return None


def make_constant(value: mpq) -> Polynomial:
    return Polynomial({(): mpq(value)})


def make_monomial(factors: Iterable[tuple[Atom, mpq]]) -> Polynomial:
    """Multiply powers of atoms, and expand those that are polynomials in other atoms."""
    exponents: dict[Atom, mpq] = {}
    for atom, exponent in factors:
        exponents[atom] = exponents.get(atom, _ZERO) + exponent
    expansions = []
    for atom, exponent in exponents.items():
        if atom.operator == "base" and (number := atom.argument.constant) is not None:
            if whole := int(exponent // 1):
                expansions.append(make_constant(number if whole > 0 else 1 / number) ** abs(whole))
            exponents[atom] %= 1
        elif (degree := _DEGREES.get(atom.operator)) and exponent > 0 and exponent % degree == 0:
            expansions.append(atom.argument ** int(exponent))
            exponents[atom] = 0
    monomial = tuple(sorted(((a, e) for a, e in exponents.items() if e), key=lambda x: x[0].key))
    return math.prod(expansions, start=Polynomial({monomial: mpq(1)}))


@lru_cache(maxsize=20_000)
def to_polynomial(atom: Atom, exponent: mpq = 1) -> Polynomial:
    return make_monomial([(atom, exponent)])


def add_polynomials(polynomials: Iterable[Polynomial]) -> Polynomial:
    result: dict[Monomial, mpq] = {}
    for polynomial in polynomials:
        for monomial, c in polynomial.coefficients.items():
            result[monomial] = result.get(monomial, 0) + c
    return Polynomial(result)


def is_zero(polynomial: Polynomial) -> bool:
    """Return whether the rational function is identically 0."""
    return not polynomial or not _extract_monomial(polynomial)[1]


@lru_cache(maxsize=20_000)
def factorise(polynomial: Polynomial) -> tuple[mpq, tuple[tuple[Polynomial, mpq], ...]]:
    """Return a rational coefficient and powers of polynomials, whose product is `polynomial`."""
    exponents, rest = _extract_monomial(polynomial)
    if not rest:
        return mpq(0), ()
    factors: dict[Polynomial, mpq] = {}
    powers = [
        (atom.argument if atom.operator == "base" else to_polynomial(atom), exponent)
        for atom, exponent in exponents.items()
    ]
    coefficient, irreducibles = _factorise_with_flint(rest)
    for factor, exponent in [*powers, *irreducibles]:
        factors[factor] = factors.get(factor, 0) + exponent
    nontrivial = [(factor, exponent) for factor, exponent in factors.items() if exponent]
    return coefficient, tuple(sorted(nontrivial, key=lambda item: item[0].term.text))


def find_exponent_unit(exponents: Collection[mpq]) -> mpq:
    """Return a common divisor of `exponents`: the greatest, if 1/k would give high degrees."""
    unit = mpq(1, math.lcm(*(int(x.denominator) for x in exponents)))
    degrees = [int(x / unit) for x in exponents]
    return unit if max(degrees) <= 24 else unit * math.gcd(*degrees)


@lru_cache(maxsize=100_000)
def _multiply_monomials(left: Monomial, right: Monomial) -> tuple[tuple[Monomial, mpq], ...]:
    return tuple(make_monomial(left + right).coefficients.items())


def _extract_monomial(polynomial: Polynomial) -> tuple[dict[Atom, mpq], Polynomial]:
    """Factor out the least power of each atom, and reduce the rest by the atoms' relations."""
    extracted: dict[Atom, mpq] = {}
    while polynomial:
        rows = [(dict(monomial), c) for monomial, c in polynomial.coefficients.items()]
        least = {a: min(row.get(a, mpq(0)) for row, _ in rows) for a in polynomial.atoms}
        for atom, exponent in least.items():
            extracted[atom] = extracted.get(atom, 0) + exponent
        reduced = add_polynomials(
            _reduce_monomial({a: row.get(a, 0) - e for a, e in least.items()}).scale(c)
            for row, c in rows
        )
        if reduced == polynomial:
            break
        polynomial = reduced
    return extracted, polynomial


def _reduce_monomial(exponents: dict[Atom, mpq]) -> Polynomial:
    """Expand whole powers of a base, and apply Abs(x)**2 = x**2 and sin(x)**2 = 1 - cos(x)**2."""
    expansions = []
    for atom, exponent in exponents.items():
        degree = 2 if atom.operator == "sin" else _DEGREES.get(atom.operator)
        if degree and exponent >= degree and (degree == 1 or exponent.denominator == 1):
            if atom.operator == "sin":
                value = make_constant(1) - to_polynomial(make_atom("cos", atom.argument), 2)
            else:
                value = atom.argument**degree
            expansions.append(value ** int(exponent // degree))
            exponents[atom] = exponent % degree
    return math.prod(expansions, start=make_monomial(exponents.items()))


def _factorise_with_flint(polynomial: Polynomial) -> tuple[mpq, list[tuple[Polynomial, mpq]]]:
    """Return monic factors. A polynomial of very high degree stays whole."""
    atoms, rows = polynomial.atoms, [(dict(monomial), c) for monomial, c in polynomial.items]
    coefficient = rows[0][1]
    if not atoms:
        return coefficient, []
    units = [(a, find_exponent_unit([row.get(a, _ZERO) for row, _ in rows])) for a in atoms]
    terms = {
        tuple(int(row.get(atom, 0) / unit) for atom, unit in units): fmpq(
            int(c.numerator), int(c.denominator)
        )
        for row, c in rows
    }
    if not 1 < max(map(sum, terms)) <= _MAX_FACTORED_DEGREE:
        return coefficient, [(polynomial.scale(1 / coefficient), mpq(1))]
    content, irreducibles = fmpq_mpoly_ctx.get(("x", len(atoms))).from_dict(terms).factor()
    coefficient, factors = mpq(int(content.p), int(content.q)), []
    for irreducible, multiplicity in irreducibles:
        factor = add_polynomials(
            make_monomial(
                (atom, int(e) * unit) for (atom, unit), e in zip(units, degrees, strict=True)
            ).scale(mpq(int(c.p), int(c.q)))
            for degrees, c in irreducible.terms()
        )
        leading = factor.items[0][1]
        coefficient *= leading ** int(multiplicity)
        factors.append((factor.scale(1 / leading), mpq(int(multiplicity))))
    return coefficient, factors
