"""Operations on normal forms: leaves, substitution, derivatives, and solving for a leaf.

A leaf is an atom that the elementary functions act on: a symbol, or a sum.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple

from gmpy2 import mpq

from symarc.verifier.context import Context
from symarc.verifier.errors import CertificateError
from symarc.verifier.functions import PRIMITIVES
from symarc.verifier.intervals import Interval
from symarc.verifier.parser import expand_template
from symarc.verifier.polynomials import (
    Atom,
    Monomial,
    Polynomial,
    add_polynomials,
    factorise,
    make_atom,
    make_constant,
    make_monomial,
    to_polynomial,
)
from symarc.verifier.terms import SUMS, Term, rebuild

ZERO, ONE = make_constant(0), make_constant(1)
_LEAF_OPERATORS = ("symbol", *SUMS)


class Bound(NamedTuple):
    """`direction*(leaf - value)` is nonnegative, or positive if `is_strict`."""

    value: Polynomial
    direction: int
    is_strict: bool


@lru_cache(maxsize=20_000)
def get_leaves(polynomial: Polynomial) -> tuple[Atom, ...]:
    leaves = {leaf for atom in polynomial.atoms for leaf in get_atom_leaves(atom)}
    return tuple(sorted(leaves, key=lambda leaf: leaf.key))


def get_atom_leaves(atom: Atom) -> Iterable[Atom]:
    if atom.operator in _LEAF_OPERATORS:
        return (atom,)
    return [leaf for argument in atom.arguments for leaf in get_leaves(argument)]


def iterate_atoms(polynomial: Polynomial) -> Iterator[Atom]:
    """Yield every atom outside the sums, inner ones first."""
    for atom in polynomial.atoms:
        if atom.operator not in SUMS:
            for argument in atom.arguments:
                yield from iterate_atoms(argument)
        yield atom


def is_elementary(polynomial: Polynomial) -> bool:
    return all(leaf.term.operator == "scalar" for leaf in get_leaves(polynomial))


def get_symbol_atom(symbol: Term) -> Atom:
    return make_atom("symbol", head=symbol)


def replace_subterms(term: Term, values: Mapping[Term, Term], inside_sums: bool = False) -> Term:
    @cache
    def visit(node: Term) -> Term:
        if node in values:
            return values[node]
        if not node.arguments or (node.operator in SUMS and not inside_sums):
            return node
        return rebuild(node, map(visit, node.arguments))

    return visit(term)


def substitute_leaves(
    polynomial: Polynomial, values: Mapping[Atom, Polynomial], context: Context
) -> Polynomial:
    terms = {leaf.term: value.term for leaf, value in values.items()}
    return context.normalise(replace_subterms(polynomial.term, terms))


def divide(numerator: Polynomial, denominator: Polynomial, context: Context) -> Polynomial:
    """Return the quotient, with common factors cancelled unless the denominator is a monomial."""
    if len(denominator) == 1:
        ((divisor, c),) = denominator.items
        if all(dict(m).get(a, 0) >= e > 0 for m in numerator.coefficients for a, e in divisor):
            inverse = Polynomial({tuple((a, -e) for a, e in divisor): 1 / c})
            return numerator * inverse  # exact, even where the denominator is 0
    inverse = context.normaliser.raise_to(denominator, -ONE)
    return numerator * inverse if len(denominator) == 1 else cancel(numerator * inverse, context)


def cancel(polynomial: Polynomial, context: Context) -> Polynomial:
    """Return the same rational function in lowest terms, if that is no longer."""
    if not any(atom.operator == "base" for atom in polynomial.atoms):
        return polynomial
    coefficient, factors = factorise(polynomial)
    powers = (context.normaliser.raise_to(x, make_constant(e)) for x, e in factors)
    result = math.prod(powers, start=make_constant(coefficient))
    return result if len(result) <= len(polynomial) else polynomial


def cancel_coefficients(polynomial: Polynomial, context: Context) -> Polynomial:
    """Cancel in the coefficient of each product of logarithms and other transcendental atoms."""
    algebraic = ("base", "exp", *_LEAF_OPERATORS)
    rows = collect_monomials(
        polynomial, (x for x in polynomial.atoms if x.operator not in algebraic)
    )
    return add_polynomials(Polynomial({m: mpq(1)}) * cancel(c, context) for m, c in rows.items())


def differentiate_by_leaf(polynomial: Polynomial, leaf: Atom, context: Context) -> Polynomial:
    slopes = {
        atom: _differentiate_atom(atom, leaf, context)
        for atom in polynomial.atoms
        if leaf in get_atom_leaves(atom)
    }
    parts = []
    for monomial, c in polynomial.coefficients.items():
        for atom, exponent in monomial:
            if atom in slopes:
                if exponent < 1 and exponent.denominator > 1:
                    base = atom.argument if atom.operator == "base" else to_polynomial(atom)
                    context.facts.require(base, "!=")
                parts.append(
                    make_monomial([*monomial, (atom, -1)]).scale(c * exponent) * slopes[atom]
                )
    return add_polynomials(parts)


def _differentiate_atom(atom: Atom, leaf: Atom, context: Context) -> Polynomial:
    if atom is leaf:
        return ONE
    inner = differentiate_by_leaf(atom.argument, leaf, context)
    if atom.operator == "base":
        return inner
    if atom.operator == "exp":
        return to_polynomial(atom) * inner
    if atom.operator == "power":
        context.facts.require(atom.argument, ">")
    if atom.operator not in PRIMITIVES or not (template := PRIMITIVES[atom.operator].derivative):
        raise CertificateError(f"{atom.operator} has no derivative")
    return context.normalise(expand_template(template, atom.argument.term)) * inner


def collect_powers(polynomial: Polynomial, atom: Atom) -> dict[mpq, Polynomial]:
    """Return the coefficient of each power of `atom`. It may still occur inside other atoms."""
    rows: dict[mpq, dict[Monomial, mpq]] = {}
    for monomial, c in polynomial.items:
        exponent = dict(monomial).get(atom, mpq(0))
        rows.setdefault(exponent, {})[tuple(x for x in monomial if x[0] is not atom)] = c
    return {exponent: Polynomial(row) for exponent, row in rows.items()}


def collect_monomials(polynomial: Polynomial, atoms: Iterable[Atom]) -> dict[Monomial, Polynomial]:
    """Return the coefficient of each monomial in `atoms`."""
    chosen, rows = set(atoms), dict[Monomial, dict[Monomial, mpq]]()
    for monomial, c in polynomial.items:
        key = tuple(x for x in monomial if x[0] in chosen)
        rows.setdefault(key, {})[tuple(x for x in monomial if x[0] not in chosen)] = c
    return {key: Polynomial(row) for key, row in rows.items()}


def split_linear(polynomial: Polynomial, leaf: Atom) -> tuple[Polynomial, Polynomial] | None:
    """Return (a, b), both free of `leaf`, if `polynomial` is a*leaf + b."""
    powers = collect_powers(polynomial, leaf)
    if 1 not in powers or not powers.keys() <= {0, 1}:
        return None
    if any(leaf in get_leaves(coefficient) for coefficient in powers.values()):
        return None
    return powers[1], powers.get(0, ZERO)


def get_bounds(leaf: Atom, context: Context) -> list[Bound]:
    """Return the evident bounds on `leaf`: those that involve other leaves, and then constants."""
    bounds = []
    for key, values in context.facts.bounds.items():
        if key.atom is not leaf and leaf in key.atoms and (linear := split_linear(key, leaf)):
            slope, rest = linear
            sign = context.facts.holds(slope, ">") - context.facts.holds(-slope, ">")
            ends = (values.lower, 1, values.lower_open), (values.upper, -1, values.upper_open)
            for end, side, is_open in ends:
                if sign and not isinstance(end, float):
                    with suppress(CertificateError):
                        value = divide(make_constant(end) - rest, slope, context)
                        if leaf.term.is_pointwise or not value.term.is_pointwise:
                            bounds.append(Bound(value, sign * side, is_open))
    return bounds + get_constant_bounds(to_polynomial(leaf), context)


def get_constant_bounds(polynomial: Polynomial, context: Context) -> list[Bound]:
    return get_interval_bounds(context.facts.enclose(polynomial))


def get_interval_bounds(values: Interval) -> list[Bound]:
    """Return the finite ends of an interval, rounded outwards if they have many digits."""
    bounds = []
    for end, side, is_open in (
        (values.lower, 1, values.lower_open),
        (-values.upper, -1, values.upper_open),
    ):
        if not isinstance(end, float):
            if end.denominator > 10**15:
                end = mpq(math.floor(end * 10**6), 10**6)
            bounds.append(Bound(make_constant(side * end), side, is_open))
    return bounds


def solve_for_leaf(
    polynomial: Polynomial, leaf: Atom, context: Context, depth: int = 4
) -> list[Polynomial]:
    """Return candidate roots of `polynomial` in `leaf`, by inverting one function at a time."""
    roots = []
    for factor, exponent in factorise(polynomial)[1] if depth else ():
        if exponent > 0 and leaf in get_leaves(factor):
            with suppress(CertificateError):
                if linear := split_linear(factor, leaf):
                    roots.append(divide(-linear[1], linear[0], context))
                elif (simpler := _invert_outer_function(factor, leaf, context)) is not None:
                    roots += solve_for_leaf(simpler, leaf, context, depth - 1)
    return list(dict.fromkeys(roots))


def _invert_outer_function(equation: Polynomial, leaf: Atom, context: Context) -> Polynomial | None:
    """Return an equation with the same root, in which `leaf` is less deeply nested."""
    normaliser = context.normaliser
    rows = collect_monomials(equation, (a for a in equation.atoms if leaf in get_atom_leaves(a)))
    rest = rows.pop((), ZERO)
    parts = [(Polynomial({monomial: mpq(1)}), c) for monomial, c in rows.items()]
    (first, scale), *others = parts
    if all(x.atom and x.atom.operator == "log" for x, _ in parts):
        ratios = [divide(c, scale, context) for _, c in parts]
        if any(ratio.constant is None for ratio in ratios):
            return None
        logarithm = add_polynomials(x * ratio for (x, _), ratio in zip(parts, ratios, strict=True))
        return normaliser.take_exp(logarithm) - normaliser.take_exp(divide(-rest, scale, context))
    if not others and not rest:
        return first.atom.argument if first.atom and first.atom.arguments else None
    if len(others) + bool(rest) != 1:
        return None
    other, other_scale = others[0] if others else (ONE, rest)
    ratio = divide(-other_scale, scale, context)
    if (
        not others
        and len(first.atoms) == 1
        and first.atoms[0].operator in ("base", *_LEAF_OPERATORS)
    ):
        ((atom, exponent),) = first.items[0][0]
        base = atom.argument if atom.operator == "base" else to_polynomial(atom)
        return base - normaliser.raise_to(ratio, make_constant(1 / exponent))
    return normaliser.take_log(first) - normaliser.take_log(other) - normaliser.take_log(ratio)
