"""Identities of rational functions in opaque atoms, with rational exponents.

The difference of the sides is written as a combination of the atoms' defining relations, and Coq's
`field` checks that.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from gmpy2 import mpq

from symarc.coq.equations import chain, equate, generalise_power, prove_congruence, reverse
from symarc.coq.errors import CoqExportError
from symarc.coq.lemmas import Variables, is_ring_operation, map_leaves, map_operands
from symarc.coq.syntax import (
    get_degree,
    get_exponent,
    get_symbols,
    get_text,
    group,
    make_product,
    split,
    ungroup,
)
from symarc.coq.theorems import Source, Theorem, join_code, state_claim, state_equation
from symarc.verifier.polynomials import (
    Monomial,
    Polynomial,
    add_polynomials,
    make_atom,
    make_constant,
    to_polynomial,
)
from symarc.verifier.terms import ONE, Claim, Term, iterate_subterms, make_number, make_term

type Prover = Callable[[Claim], Theorem]

# Each level adds laws to those before it, and the lowest that suffices gives the shortest proof.
_RING, _POWERS, _SQUARES = range(3)


class _Relation(NamedTuple):
    """variable**degree = value, where `value` has only earlier variables."""

    variable: Term
    degree: int
    value: Term
    prove: Callable[[], Source | Theorem]


def prove_identity(left: Term, right: Term, prove: Prover | None = None) -> Theorem:
    """Prove left = right. Without `prove` for side conditions, inverses and roots are opaque."""
    if get_text(left) == get_text(right):
        return equate(left, right)
    for level in (_RING, _POWERS, _SQUARES) if prove else (_RING,):
        if theorem := _Reduction(left, right, level, prove or _refuse).prove_equation():
            return theorem
    raise CoqExportError(f"no identity gives {left.text[:80]} == {right.text[:80]}")


def prove_rearranged(left: Term, right: Term) -> Theorem:
    """Prove left = right by the laws of a ring at every depth. Neither needs to be defined."""
    representatives: dict[tuple[object, ...], Term] = {}

    @cache
    def get_key(term: Term) -> Polynomial:
        """Return the polynomial in the classes of the leaves of `term`."""
        return _expand(map_leaves(term, lambda leaf: symbols.get(get_representative(leaf))))

    @cache
    def get_representative(leaf: Term) -> Term:
        head, operands = split(leaf)
        matrix = leaf.arguments[0] if head == "Apply" else None
        return representatives.setdefault((head, leaf.name, matrix, *map(get_key, operands)), leaf)

    def represent_leaves(term: Term) -> Theorem:
        equations: list[Theorem] = []

        def represent(leaf: Term) -> Term:
            other = get_representative(leaf)
            if get_text(other) != get_text(leaf):
                operands = map(
                    prove_equal, split(leaf).operands, split(other).operands, strict=True
                )
                equations.append(prove_congruence(leaf, other, operands))
            return other

        return prove_congruence(term, map_leaves(term, represent), equations)

    def prove_equal(a: Term, b: Term) -> Theorem:
        if get_text(a) == get_text(b):
            return equate(a, b)
        first, second = represent_leaves(a), represent_leaves(b)
        return chain(first, prove_identity(first.right, second.right), reverse(second))

    symbols = Variables()
    return prove_equal(left, right)


def prove_nested_power(
    base: Term, inner: Term, outer: Term, product: Term, prove: Prover
) -> Theorem:
    """Prove (base**inner)**outer = base**product, for a nonnegative base."""
    first = generalise_power(base, inner)
    second, result = generalise_power(first.left, outer), generalise_power(base, product)
    exponents = prove_identity(make_product([inner, outer]), product, prove)
    proof = t"power_nested {prove(Claim(base, '>='))} {first} {second} {result} {exponents}"
    return equate(second.left, result.left, proof)


class _Reduction:
    def __init__(self, left: Term, right: Term, level: int, prove: Prover) -> None:
        self.left, self.right, self.level, self.prove = left, right, level, prove
        self.variables = Variables()
        self.relations: dict[Term, _Relation] = {}
        self.root_degrees: dict[str, int] = {}
        for node in (x for side in (left, right) if level for x in iterate_subterms(side)):
            if node.operator == "power" and (exponent := get_exponent(node)):
                base = get_text(node.arguments[0])
                self.root_degrees[base] = math.lcm(
                    self.root_degrees.get(base, 1), int(exponent.denominator)
                )
        self.abstract = cache(self._abstract)

    def prove_equation(self) -> Theorem | None:
        left, right = self.abstract(self.left), self.abstract(self.right)
        difference, steps = _expand(left) - _expand(right), []
        for relation in reversed(self.relations.values()):
            cofactor, difference = _divide(difference, relation)
            steps += [(relation, cofactor.term)] if cofactor else []
        if difference:
            return None
        premises = [(state_equation(x.variable**x.degree, x.value), x.prove()) for x, _ in steps]
        terms = [left, right, *(x for relation, c in steps for x in (relation.value, c))]
        divisors = {
            symbol
            for term in terms
            for node in iterate_subterms(term)
            if node.operator == "power" and get_degree(node) < 0
            for symbol in get_symbols(node)
        }
        premises += [
            (state_claim(Claim(variable, "!=")), self.prove(Claim(value, "!=")))
            for variable, value in self.variables.values.items()
            if variable in divisors
        ]
        tactics = [t"apply (use_relation {c} p{k})" for k, (_, c) in enumerate(steps)]
        return self.variables.apply_lemma(
            state_equation(self.left, self.right),
            state_equation(left, right),
            premises,
            join_code("; ", [*tactics, "field; repeat split; assumption"]),
        )

    def _abstract(self, term: Term) -> Term:
        node = ungroup(term)
        head, exponent = split(node).head, get_exponent(node)
        if is_ring_operation(node):
            return map_operands(node, self.abstract)
        if self.level >= _POWERS and exponent is not None:
            base = node.arguments[0]
            if head == "Rinv":
                return self._abstract_divisor(base) ** exponent
            return self._abstract_root(base, exponent)
        if self.level >= _SQUARES and head in ("Rabs", "sin"):
            argument = node.arguments[0]
            if head == "Rabs":
                square = group(self.abstract(argument)) ** 2
            else:
                square = ONE - self.abstract(make_term("cos", argument)) ** 2
            lemma = "pow2_abs" if head == "Rabs" else "sin_square"
            return self._define(node, 2, square, lambda: t"({lemma} {argument})")
        return self.variables.get(node)

    def _abstract_divisor(self, divisor: Term) -> Term:
        value = self.abstract(divisor)
        if ungroup(value).name:
            return value
        return self._define(divisor, 1, value, lambda: t"(eq_refl {divisor})")

    def _abstract_root(self, base: Term, exponent: mpq) -> Term:
        degree = self.root_degrees[get_text(base)]
        unit = make_number(mpq(1, degree))

        def prove_power(k: int) -> Theorem:
            product = make_number(mpq(k, degree))
            return prove_nested_power(base, unit, make_number(k), product, self.prove)

        root = self._define(
            group(base) ** unit, degree, self.abstract(base), lambda: prove_power(degree)
        )
        if (k := int(exponent * degree)) == 1:
            return root
        return self._define(
            group(base) ** exponent, 1, root**k, lambda: t"(eq_sym {prove_power(k)})"
        )

    def _define(
        self, term: Term, degree: int, value: Term, prove: Callable[[], Source | Theorem]
    ) -> Term:
        variable = self.variables.get(term)
        self.relations.setdefault(variable, _Relation(variable, degree, value, prove))
        return variable


def _expand(term: Term) -> Polynomial:
    """Return a term in the variables of a lemma as a polynomial, with integer exponents."""
    term = ungroup(term)
    if term.name:
        return to_polynomial(make_atom("symbol", head=term))
    if term.operator == "number":
        return make_constant(term.value)
    if term.operator == "add":
        return add_polynomials(map(_expand, term.arguments))
    if term.operator == "multiply":
        return math.prod(map(_expand, term.arguments), start=make_constant(1))
    base, exponent = _expand(term.arguments[0]), get_degree(term)
    if exponent >= 0:
        return base**exponent
    if base.constant is not None:
        return make_constant(base.constant**exponent)
    return to_polynomial(base.atoms[0], exponent)


def _divide(polynomial: Polynomial, relation: _Relation) -> tuple[Polynomial, Polynomial]:
    """Return the quotient and the remainder on division by variable**degree - value."""
    atom = make_atom("symbol", head=relation.variable)
    rows: dict[int, dict[Monomial, mpq]] = {}
    for monomial, c in polynomial.coefficients.items():
        rest = tuple(factor for factor in monomial if factor[0] is not atom)
        rows.setdefault(int(dict(monomial).get(atom, 0)), {})[rest] = c
    coefficients = {exponent: Polynomial(row) for exponent, row in rows.items()}
    value, zero, quotient = _expand(relation.value), make_constant(0), []
    least = min([0, *coefficients])
    for exponent in range(max([0, *coefficients]) - relation.degree, least - 1, -1):
        if leading := coefficients.pop(exponent + relation.degree, zero):
            quotient.append(leading * to_polynomial(atom, exponent))
            coefficients[exponent] = coefficients.get(exponent, zero) + leading * value
    remainder = (c * to_polynomial(atom, exponent) for exponent, c in coefficients.items())
    return add_polynomials(quotient), add_polynomials(remainder)


def _refuse(claim: Claim) -> Theorem:
    raise CoqExportError(f"{str(claim)[:200]} is not established")
