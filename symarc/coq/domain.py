"""The conditions under which a term is defined. Coq's division, `ln` and `power` are total."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache

from symarc.coq.errors import CoqExportError
from symarc.coq.lemmas import is_ring_operation
from symarc.coq.limits import divide_weight, expand_logarithms
from symarc.coq.rules.step import Step
from symarc.coq.syntax import split, unfold
from symarc.coq.theorems import Theorem, derive
from symarc.verifier.context import Context
from symarc.verifier.errors import CertificateError
from symarc.verifier.functions import DEFINITIONS, PRIMITIVES
from symarc.verifier.parser import get_domain
from symarc.verifier.terms import Claim, Term, make_term


def prove_defined(term: Term, step: Step, excluded: Collection[Term]) -> Iterator[Theorem]:
    """Yield the conditions of each operation in `term`, which is part of the goal of `step`.

    The subterms in `excluded` have none.
    """

    @cache
    def is_positive(value: Term) -> bool:
        with suppress(CertificateError, CoqExportError):
            return bool(step.prove(Claim(value, ">")))
        return False

    def prove(claim: Claim) -> Theorem:
        return derive(claim, t"{step.prove(claim)}")

    def list_leaves(node: Term) -> list[Term]:
        if node in excluded:
            return []
        if node.operator != "guard" and not is_ring_operation(node):
            return [node]
        return [leaf for x in node.arguments for leaf in list_leaves(x)]

    def visit(expression: Term) -> Iterator[Theorem]:
        for leaf in list_leaves(expression):
            yield from visit_leaf(leaf)
        for weight, logarithms in expand_logarithms(expression, lambda x: not is_positive(x)):
            for argument in (x.arguments[0] for x in logarithms):
                degree, _, equation = divide_weight(weight, argument, step.scope)
                proof = t"weighted_ln_intro {degree} {step.prove(Claim(argument, '>='))} {equation}"
                yield derive(t"weighted_ln_defined {weight} {argument}", proof)

    def visit_leaf(leaf: Term) -> Iterator[Theorem]:
        if leaf.operator in DEFINITIONS and not _is_total(leaf.operator, len(leaf.arguments)):
            yield from visit(unfold(leaf))
            return
        for operand in leaf.arguments if leaf.operator == "power" else split(leaf).operands:
            yield from visit(operand)
        if leaf.operator == "power":
            base, exponent = leaf.arguments
            yield from map(prove, _get_power_domain(base, exponent, is_positive))
        elif leaf.operator in PRIMITIVES and (
            leaf.operator != "log" or is_positive(leaf.arguments[0])
        ):
            yield from map(prove, get_domain(leaf.operator, leaf.arguments[0]))

    return visit(term)


def _get_power_domain(
    base: Term, exponent: Term, is_positive: Callable[[Term], bool]
) -> list[Claim]:
    value = None if exponent.names else Context({}).normalise(exponent).constant
    if value is None:
        return (
            [Claim(base, ">")] if is_positive(base) else [Claim(base, ">="), Claim(exponent, ">")]
        )
    if value.denominator == 1:
        return [Claim(base, "!=")] * (value < 0)
    return [Claim(base, ">=" if value > 0 else ">")]


@cache
def _is_total(function: str, argument_count: int) -> bool:
    arguments = [make_term("scalar", name=name) for name in "xy"[:argument_count]]
    with suppress(CertificateError):
        Context({}).normalise(make_term(function, *arguments))
        return True
    return False
