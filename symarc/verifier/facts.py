"""Known bounds on polynomials, and the interval arithmetic that makes a sign evident."""

from collections.abc import Iterable
from functools import lru_cache, reduce

from gmpy2 import mpq

from symarc.verifier.errors import CertificateError
from symarc.verifier.functions import CONSTANTS
from symarc.verifier.intervals import (
    NONNEGATIVE,
    NONZERO,
    POSITIVE,
    REALS,
    RELATIONS,
    Interval,
    enclose_ball,
    make_point,
)
from symarc.verifier.polynomials import (
    Atom,
    Monomial,
    Polynomial,
    factorise,
    make_atom,
    make_constant,
    to_polynomial,
)

POINT_COUNT = make_atom("Total", make_constant(1))


class SideConditionError(CertificateError):
    """It is not evident that `polynomial` has `relation` to 0."""

    def __init__(self, polynomial: Polynomial, relation: str) -> None:
        super().__init__("a side condition is not established")
        self.polynomial, self.relation = polynomial, relation

    def __str__(self) -> str:
        return f"{str(self.polynomial)[:200]} {self.relation} 0 is not established"


class Facts:
    """What is known at every point: bounds, values of atoms, and ranges of matrix entries."""

    def __init__(self, parent: Facts | None = None) -> None:
        self.bounds: dict[Polynomial, Interval] = dict(parent.bounds) if parent else {}
        self.nonzero: set[Polynomial] = set(parent.nonzero) if parent else set()
        self.values: dict[Atom, Polynomial] = dict(parent.values) if parent else {}
        self.entry_ranges: dict[str, Interval] = dict(parent.entry_ranges) if parent else {}
        self.is_contradictory: bool = parent.is_contradictory if parent else False
        self._enclosures: dict[Atom | Polynomial, Interval] = {}

    def add(self, polynomial: Polynomial, relation: str) -> None:
        """Record a relation to 0, and what it implies for the factors of `polynomial`."""
        self.add_bound(polynomial, RELATIONS[relation])
        coefficient, factors = factorise(polynomial)
        sign, unsigned = make_point(coefficient), []
        for factor, exponent in factors:
            if relation in (">", "!=") or exponent < 0:
                self.add_bound(factor, NONZERO)
            values = self.enclose(factor).raise_to(exponent)
            if values.satisfies(">") or values.negate().satisfies(">"):
                sign = sign.multiply(values)
            else:
                unsigned.append((factor, exponent))
        if len(unsigned) == 1 and (relation == "==" or unsigned[0][1] % 2 == 1):
            factor = unsigned[0][0]
            if relation == "==" and factor.atom and factor.atom.operator == "Abs":
                factor = factor.atom.argument
            self.add_bound(factor if sign.satisfies(">") else -factor, RELATIONS[relation])

    def add_bound(self, polynomial: Polynomial, values: Interval) -> None:
        self.is_contradictory |= self.enclose(polynomial).intersect(values).is_empty
        if polynomial.constant is not None:
            return
        key, scale, shift = split_affine(polynomial)
        if values.excludes_zero:
            self.nonzero.add(polynomial.scale(1 / scale))
        values = values.add(make_point(-shift)).multiply(make_point(1 / scale))
        self.bounds[key] = self.bounds.get(key, REALS).intersect(values)
        self._enclosures.clear()

    def holds(self, polynomial: Polynomial, relation: str) -> bool:
        return self.enclose(polynomial).satisfies(relation)

    def require(self, polynomial: Polynomial, relation: str) -> None:
        if not self.holds(polynomial, relation):
            raise SideConditionError(polynomial, relation)

    def enclose(self, polynomial: Polynomial) -> Interval:
        if (values := self._enclosures.get(polynomial)) is None:
            values = make_point(0)
            for monomial, c in polynomial.coefficients.items():
                values = values.add(self._enclose_monomial(monomial).multiply(make_point(c)))
                if values[:2] == REALS[:2]:
                    break
            values = self._enclosures[polynomial] = self._apply_bounds(polynomial, values)
        return values

    def enclose_total(self, summand: Interval) -> Interval:
        count = self.values.get(POINT_COUNT, to_polynomial(POINT_COUNT))
        return summand.take_hull().multiply(self.enclose(count))

    def has_two_points(self) -> bool:
        return self.enclose_total(make_point(1)).add(make_point(-1)).satisfies(">")

    def enclose_entries(self, names: Iterable[str]) -> Interval:
        (name,) = names
        return self.entry_ranges.get(name, REALS)

    def _apply_bounds(self, polynomial: Polynomial, values: Interval) -> Interval:
        if polynomial.constant is not None:
            return values
        key, scale, shift = split_affine(polynomial)
        if bound := self.bounds.get(key):
            values = values.intersect(bound.multiply(make_point(scale)).add(make_point(shift)))
        if self.nonzero and polynomial.scale(1 / scale) in self.nonzero:
            values = values.intersect(NONZERO)
        return values

    def _enclose_monomial(self, monomial: Monomial) -> Interval:
        powers = [self._enclose_atom(atom).raise_to(exponent) for atom, exponent in monomial]
        values = reduce(Interval.multiply, powers) if powers else make_point(1)
        if len(monomial) > 1:
            return self._apply_bounds(Polynomial({monomial: mpq(1)}), values)
        return values

    def _enclose_atom(self, atom: Atom) -> Interval:
        if (values := self._enclosures.get(atom)) is None:
            values = self._enclose_by_operator(atom)
            if atom.operator != "base":
                values = self._apply_bounds(to_polynomial(atom), values)
            self._enclosures[atom] = values
        return values

    def _enclose_by_operator(self, atom: Atom) -> Interval:
        if atom is POINT_COUNT:
            return Interval(mpq(1))
        if atom.operator in CONSTANTS:
            return enclose_ball(lambda _: CONSTANTS[atom.operator]())
        if atom.operator == "symbol":
            return self._enclose_symbol(atom)
        values = self.enclose(atom.argument)
        if atom.operator == "base":
            return values
        if atom.operator == "power":
            return NONNEGATIVE
        if atom.operator == "Total":
            return self.enclose_total(values).intersect(self._enclose_average(atom.argument))
        if atom.operator == "Apply" and atom.head:
            return self._enclose_application(atom, values)
        return values.apply(atom.operator)

    def _enclose_symbol(self, atom: Atom) -> Interval:
        """Bound an entry of a nonnegative vector by its mass."""
        values = self._apply_bounds(to_polynomial(atom), REALS)
        if mass := self._get_mass(atom):
            return Interval(upper=mass, upper_open=values.satisfies(">") and self.has_two_points())
        return values

    def _get_mass(self, atom: Atom) -> mpq | None:
        """Return Total(atom), if `atom` is a nonnegative vector with a known positive total."""
        if atom.term.operator != "vector":
            return None
        vector = to_polynomial(atom)
        total = self.values.get(make_atom("Total", vector))
        mass = None if total is None else total.constant
        is_weight = mass and mass > 0 and self.bounds.get(vector, REALS).satisfies(">=")
        return mass if is_weight else None

    def _enclose_average(self, summand: Polynomial) -> Interval:
        """Enclose the total of a monomial that has a weight vector as a factor."""
        values, monomial = REALS, summand.items[0][0]
        for atom, exponent in monomial:
            weight = atom.argument.atom if atom.operator == "power" else atom
            if weight and (mass := self._get_mass(weight)):
                rest = self._enclose_monomial(tuple(x for x in monomial if x[0] is not atom))
                if weight is atom and exponent == 1:
                    values = values.intersect(rest.take_hull().multiply(make_point(mass)))
                elif rest.satisfies(">"):
                    values = values.intersect(POSITIVE)
        return values

    def _enclose_application(self, atom: Atom, operand: Interval) -> Interval:
        assert atom.head
        entries = self.enclose_entries(atom.head.names)
        values = self.enclose_total(entries.multiply(operand))
        if operand.satisfies(">="):
            total = self._enclose_atom(make_atom("Total", atom.argument))
            values = values.intersect(entries.multiply(total))
        if entries.satisfies(">=") and atom.argument.constant is None:
            row_sums = self._enclose_atom(make_atom("Apply", make_constant(1), head=atom.head))
            values = values.intersect(operand.take_hull().multiply(row_sums))
        return values


@lru_cache(maxsize=20_000)
def split_affine(polynomial: Polynomial) -> tuple[Polynomial, mpq, mpq]:
    """Write a nonconstant `polynomial` as scale*key + shift, for a monic key with no constant."""
    scale = polynomial.items[0][1]
    key = Polynomial({m: c / scale for m, c in polynomial.coefficients.items() if m})
    return key, scale, polynomial.coefficients.get((), mpq(0))
