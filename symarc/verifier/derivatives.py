"""Derivatives of terms as typed. A term is differentiable where it and its derivative exist."""

import itertools
from collections.abc import Mapping
from functools import cache

from symarc import limits
from symarc.verifier.errors import CertificateError, require
from symarc.verifier.functions import DEFINITIONS, PRIMITIVES
from symarc.verifier.parser import expand_definition, expand_template
from symarc.verifier.terms import (
    ONE,
    SUMS,
    ZERO,
    Term,
    add,
    make_number,
    make_term,
    make_total,
    multiply,
    transpose,
)


def differentiate(term: Term, directions: Mapping[str, Term]) -> Term:
    """Return the derivative of `term` when each named symbol moves at its rate in `directions`."""

    @cache
    def visit(node: Term) -> Term:
        if node.names.isdisjoint(directions):
            return ZERO
        if node.name:
            return directions[node.name]
        if node.operator in SUMS:
            return make_term(node.operator, *node.arguments[:-1], visit(node.arguments[-1]))
        names = frozenset(directions)
        return add(*(slope * visit(argument) for argument, slope in _get_partials(node, names)))

    return visit(term)


def compute_gradient(term: Term, variable: Term) -> Term:
    """Return the pointwise derivative of the scalar `term` by the vector `variable`."""

    visits = itertools.count()

    def pull_back(node: Term, weight: Term, is_pointwise: bool) -> Term:
        require(next(visits) < limits.CERTIFICATE_TERM_NODES // 10, "a variation is too large")
        if variable.name not in node.names:
            return ZERO
        if is_pointwise and not node.is_pointwise:
            return pull_back(node, make_total(weight), False)
        if node is variable:
            return weight
        if node.operator == "Total":
            return pull_back(node.arguments[0], weight, True)
        if node.operator == "Apply":
            matrix, operand = node.arguments
            return pull_back(operand, make_term("Apply", transpose(matrix), weight), True)
        partials = _get_partials(node, variable.names)
        return add(*(pull_back(x, weight * slope, is_pointwise) for x, slope in partials))

    return pull_back(term, ONE, False)


def _get_partials(node: Term, names: frozenset[str]) -> list[tuple[Term, Term]]:
    """Return each argument that contains one of `names`, with the derivative of `node` by it."""
    if node.operator in DEFINITIONS:
        return [(expand_definition(node), ONE)]
    if node.operator == "guard":
        return [(node.arguments[0], ONE)]
    return [
        (argument, _get_partial(node, index))
        for index, argument in enumerate(node.arguments)
        if not argument.names.isdisjoint(names)
    ]


def _get_partial(node: Term, index: int) -> Term:
    arguments = node.arguments
    if node.operator == "add":
        return ONE
    if node.operator == "multiply":
        return multiply(*arguments[:index], *arguments[index + 1 :])
    if node.operator == "power":
        base, exponent = arguments
        if index == 1:
            return node * make_term("log", base)
        is_number = exponent.operator == "number"
        return exponent * base ** (make_number(exponent.value - 1) if is_number else exponent - ONE)
    if node.operator in PRIMITIVES and (template := PRIMITIVES[node.operator].derivative):
        return expand_template(template, *arguments)
    raise CertificateError(f"{node.operator} has no derivative")
