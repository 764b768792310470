"""Terms to polynomials, by the laws of sums, exp, log and powers, each with its side condition.

Normalising a term succeeds only if every subterm is defined wherever the facts hold.
"""

import math
from collections.abc import Iterator

from flint import fmpz
from gmpy2 import mpq

from symarc.verifier.errors import require
from symarc.verifier.facts import Facts, SideConditionError
from symarc.verifier.functions import CONSTANTS, DEFINITIONS, PRIMITIVES
from symarc.verifier.parser import expand_definition, get_domain
from symarc.verifier.polynomials import (
    Atom,
    Monomial,
    Polynomial,
    add_polynomials,
    factorise,
    is_zero,
    make_atom,
    make_constant,
    make_monomial,
    to_polynomial,
)
from symarc.verifier.terms import Term, transpose

ONE = make_constant(1)
_PI = ((make_atom("pi"), mpq(1)),)
_MAX_TRANSPOSITIONS = 12


class Normaliser:
    def __init__(self, facts: Facts, symmetric_matrices: frozenset[str]) -> None:
        self.facts, self.symmetric_matrices = facts, symmetric_matrices
        self._polynomials: dict[Term, Polynomial] = {}

    def normalise(self, term: Term) -> Polynomial:
        if (polynomial := self._polynomials.get(term)) is None:
            polynomial = self._polynomials[term] = self._normalise_node(term)
        return polynomial

    def _normalise_node(self, term: Term) -> Polynomial:
        operator = term.operator
        if operator == "number":
            return make_constant(term.value)
        if term.name:
            return self._get_value(make_atom("symbol", head=term))
        if operator in CONSTANTS:
            return to_polynomial(make_atom(operator))
        if operator in DEFINITIONS:
            return self.normalise(expand_definition(term))
        if operator == "Apply":
            return self.take_sum(self.normalise(term.arguments[1]), term.arguments[0])
        if operator == "power":
            return self._normalise_power(*term.arguments)
        first, *rest = map(self.normalise, term.arguments)
        match operator:
            case "guard":
                return first
            case "add":
                return add_polynomials([first, *rest])
            case "multiply":
                return math.prod(rest, start=first)
            case "Total":
                return self.take_sum(first)
            case "exp":
                return self.take_exp(first)
            case "log":
                return self.take_log(first)
            case "Abs":
                return self.take_absolute(first)
        for claim in get_domain(operator, term.arguments[0]):
            self.facts.require(self.normalise(claim.term), claim.relation)
        return self._apply_function(operator, first)

    def _normalise_power(self, base: Term, exponent: Term) -> Polynomial:
        return self.raise_to(self.normalise(base), self.normalise(exponent))

    def take_sum(self, summand: Polynomial, matrix: Term | None = None) -> Polynomial:
        """Return Total(summand) or Apply(matrix, summand), with the scalars factored out."""
        parts = []
        for monomial, c in summand.coefficients.items():
            scalars = tuple(x for x in monomial if not x[0].term.is_pointwise)
            vectors = tuple(x for x in monomial if x[0].term.is_pointwise)
            if matrix:
                atom = self.make_application(matrix, vectors)
            else:
                atom = make_atom("Total", Polynomial({self.choose_summand(vectors): mpq(1)}))
            parts.append(Polynomial({scalars: c}) * self._get_value(atom))
        return add_polynomials(parts)

    def take_exp(self, exponent: Polynomial) -> Polynomial:
        """Apply exp(a + b) = exp(a)*exp(b), and exp(c*log(x)) = x**c for a rational c."""
        result = ONE
        for monomial, c in reduce_fractions(exponent).coefficients.items():
            argument = Polynomial({monomial: mpq(1)})
            if argument.atom and argument.atom.operator == "log":
                result *= raise_factor(argument.atom.argument, c)
            else:
                result *= to_polynomial(make_atom("exp", argument), c)
        return result

    def take_log(self, argument: Polynomial) -> Polynomial:
        """Apply log(a*b) = log(a) + log(b), log(a**c) = c*log(a) and log(exp(a)) = a."""
        parts = []
        for factor, exponent in self.split_nonnegative(argument, ">"):
            is_exp = factor.atom and factor.atom.operator == "exp"
            value = factor.atoms[0].argument if is_exp else to_polynomial(make_atom("log", factor))
            parts.append(value.scale(exponent))
        return add_polynomials(parts)

    def take_absolute(self, argument: Polynomial) -> Polynomial:
        for signed in argument, -argument:
            if self.facts.holds(signed, ">="):
                return signed
        coefficient, factors = factorise(argument)
        powers = (raise_factor(self.take_absolute_factor(x, e), e) for x, e in factors)
        return math.prod(powers, start=make_constant(abs(coefficient)))

    def raise_to(self, base: Polynomial, exponent: Polynomial) -> Polynomial:
        number = exponent.constant
        if number is not None and number.denominator == 1:
            return base ** int(number) if number >= 0 else self._invert(base) ** -int(number)
        is_positive = self.facts.holds(exponent, ">")
        if is_positive and is_zero(base):
            return make_constant(0)
        result = ONE
        for factor, power in self.split_nonnegative(base, ">=" if is_positive else ">"):
            if number is not None:
                result *= raise_factor(factor, power * number)
            elif power < 0 or not is_positive or self.facts.holds(factor, ">"):
                result *= self.take_exp(exponent.scale(power) * self.take_log(factor))
            else:
                result *= to_polynomial(make_atom("power", factor, exponent), power)
        return result

    def _get_value(self, atom: Atom) -> Polynomial:
        value = self.facts.values.get(atom)
        return to_polynomial(atom) if value is None else value

    def _invert(self, polynomial: Polynomial) -> Polynomial:
        coefficient, factors = factorise(polynomial)
        require(coefficient, "division by 0")
        result = make_constant(1 / coefficient)
        for factor, exponent in factors:
            if exponent > 0:
                self.facts.require(factor, "!=")
            if exponent.denominator == 1 and len(factor) > 1 and self.facts.holds(-factor, ">"):
                factor, result = -factor, result.scale(-1 if exponent % 2 else 1)
            result *= raise_factor(factor, -exponent)
        return result

    def take_absolute_factor(self, factor: Polynomial, exponent: mpq) -> Polynomial:
        if exponent.denominator > 1 or self.facts.holds(factor, ">="):
            return factor
        if self.facts.holds(-factor, ">="):
            return -factor
        return to_polynomial(make_atom("Abs", factor))

    def split_nonnegative(self, value: Polynomial, relation: str) -> list[tuple[Polynomial, mpq]]:
        """Write `value` as a product of powers of polynomials that have `relation` to 0."""
        coefficient, factors = factorise(value)
        if not coefficient:
            raise SideConditionError(make_constant(0), ">")
        powers, rest = list(_factorise_number(abs(coefficient))), ONE if coefficient > 0 else -ONE
        for factor, exponent in factors:
            absolute = self.take_absolute_factor(factor, exponent)
            if exponent % 2 == 1 and absolute != factor:
                if absolute == -factor:
                    rest = -rest
                else:
                    rest, exponent = rest * factor, exponent - 1
            powers += [(absolute, exponent)] * (exponent != 0)
        self.facts.require(rest, relation)
        for factor, exponent in powers:
            if exponent > 0 and relation == ">":
                self.facts.require(factor, "!=")
        return powers + [(rest, mpq(1))] * (rest != ONE)

    def _apply_function(self, function: str, argument: Polynomial) -> Polynomial:
        if function in ("sin", "cos") and (turns := 2 * argument.coefficients.get(_PI, 0) // 1):
            argument -= Polynomial({_PI: mpq(turns, 2)})
            phase = (turns + (function == "cos")) % 4
            value = self._apply_function("cos" if phase % 2 else "sin", argument)
            return value if phase < 2 else -value
        if argument.constant is not None:
            values = self.facts.enclose(argument).apply(function)
            if values.lower == values.upper:
                return make_constant(values.lower)
        parity = PRIMITIVES[function].parity
        if parity and argument and argument.items[0][1] < 0:
            return to_polynomial(make_atom(function, -argument)).scale(parity)
        return to_polynomial(make_atom(function, argument))

    def make_application(self, matrix: Term, operand: Monomial) -> Atom:
        if matrix.arguments and matrix.names <= self.symmetric_matrices:
            matrix = transpose(matrix)
        return make_atom("Apply", Polynomial({operand: mpq(1)}), head=matrix)

    def choose_summand(self, monomial: Monomial) -> Monomial:
        """Choose among the summands that have the same total by transposition."""
        summands = [monomial]
        for summand in summands:
            for _, other in self.transpose_summand(summand):
                if other not in summands and len(summands) < _MAX_TRANSPOSITIONS:
                    summands.append(other)
        return min(summands, key=_rank_summand) if len(summands) > 1 else monomial

    def transpose_summand(self, summand: Monomial) -> Iterator[tuple[Atom, Monomial]]:
        """Yield each factor Apply(K, h) of g*Apply(K, h), with the summand h*Apply(K.T, g)."""
        for index, (atom, exponent) in enumerate(summand):
            if atom.operator == "Apply" and atom.head and exponent == 1:
                rest = summand[:index] + summand[index + 1 :]
                adjoint = self.make_application(transpose(atom.head), rest)
                yield atom, (atom.argument * to_polynomial(adjoint)).items[0][0]


def _rank_summand(monomial: Monomial) -> tuple[int, int, str]:
    text = Polynomial({monomial: mpq(1)}).term.text
    nested = sum(a.argument.term.text.count("Apply(") for a, _ in monomial if a.operator == "Apply")
    return nested, text.count(".T"), text


def raise_factor(factor: Polynomial, exponent: mpq) -> Polynomial:
    """Raise `factor`, which must be nonzero or nonnegative if `exponent` needs that."""
    return to_polynomial(factor.atom or make_atom("base", factor), exponent)


def _factorise_number(number: mpq) -> Iterator[tuple[Polynomial, mpq]]:
    """Split off the small primes of a positive rational."""
    for integer, sign in (number.numerator, 1), (number.denominator, -1):
        if integer > 1:
            factors = fmpz(int(integer)).factor_smooth(12) if integer < 2**64 else [(integer, 1)]
            for prime, multiplicity in factors:
                yield make_constant(int(prime)), mpq(sign * multiplicity)


def reduce_fractions(polynomial: Polynomial) -> Polynomial:
    """Divide numerators by their denominators, so that a/(a - 1) and 1 + 1/(a - 1) coincide."""
    for _ in range(100):
        for monomial, c in polynomial.items:
            if (step := _find_reduction(monomial)) is not None:
                polynomial += step.scale(c)
                break
        else:
            break
    return polynomial


def _find_reduction(monomial: Monomial) -> Polynomial | None:
    """Return a polynomial that is identically 0 and cancels `monomial`, by one step of division."""
    exponents = dict(monomial)
    for atom, exponent in monomial:
        if atom.operator == "base" and exponent <= -1 and len(atom.argument) > 1:
            leading, c = atom.argument.items[0]
            if all(exponents.get(a, 0) >= e for a, e in leading):
                quotient = [*monomial, *((a, -e) for a, e in leading)]
                product = make_monomial(quotient) * atom.argument
                return (make_monomial([*quotient, (atom, 1)]) - product).scale(1 / c)
    return None
