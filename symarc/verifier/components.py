"""Terms written out for a fixed number of points, and the truth of claims about constants."""

import math
from collections.abc import Mapping, Sequence
from functools import cache

from flint import arb

from symarc.precision import precision
from symarc.verifier.context import Context, Entries
from symarc.verifier.errors import CertificateError
from symarc.verifier.functions import CONSTANTS, DEFINITIONS, PRIMITIVES
from symarc.verifier.intervals import to_ball
from symarc.verifier.parser import expand_definition
from symarc.verifier.terms import ZERO, Claim, Term, add, make_number, rebuild

_PRECISIONS = (128, 1024, 16384)
_NAN = arb("nan")


def write_out(term: Term, entries: Mapping[str, Entries], counts: Sequence[int]) -> list[Term]:
    """Return the components of `term`, where entry k stands for `counts[k]` equal points."""
    size, weights = len(counts), [make_number(count) for count in counts]

    @cache
    def visit(node: Term, index: int) -> Term:
        if index and not node.is_pointwise:
            return visit(node, 0)
        if node.name and (node.name in entries or node.is_pointwise):
            return get_entries(node.name)[index]
        if node.operator == "Total":
            return add(*(w * visit(node.arguments[0], k) for k, w in enumerate(weights)))
        if node.operator == "Apply":
            matrix, operand = node.arguments
            values = get_entries(min(matrix.names))
            row = values[index::size] if matrix.arguments else values[index * size :][:size]
            return add(*(w * row[k] * visit(operand, k) for k, w in enumerate(weights)))
        return rebuild(node, (visit(x, index) for x in node.arguments)) if node.arguments else node

    def get_entries(name: str) -> Entries:
        if name not in entries:
            raise CertificateError(f"{name} has no value")
        return entries[name]

    return [visit(term, index) for index in range(size if term.is_pointwise else 1)]


def decide_claim(
    claim: Claim, entries: Mapping[str, Entries], counts: Sequence[int]
) -> bool | None:
    """Return whether `claim` holds at every point, or None if it is undefined or undecided."""
    signs = compute_signs(write_out(claim.term, entries, counts))
    allowed = {">=": (0, 1), ">": (1,), "==": (0,), "!=": (-1, 1)}[claim.relation]
    return None if None in signs else all(sign in allowed for sign in signs)


def compute_signs(constants: Sequence[Term], max_bits: int = 16384) -> list[int | None]:
    """Return the sign of each constant, or None where it is undefined or undecided."""
    signs: dict[Term, int] = {}
    for bits in (x for x in _PRECISIONS if x <= max_bits):
        pending = [term for term in dict.fromkeys(constants) if term not in signs]
        for term, ball in zip(pending, evaluate_constants(pending, bits), strict=True):
            if ball > 0 or ball < 0 or ball.is_zero():
                signs[term] = (ball > 0) - (ball < 0)
            elif bits == _PRECISIONS[0] and (sign := _compute_exact_sign(term)) is not None:
                signs[term] = sign
    return [signs.get(term) for term in constants]


def evaluate_constants(constants: Sequence[Term], bits: int) -> list[arb]:
    """Return a ball for each constant. It is finite only if the constant is defined."""

    @cache
    def visit(node: Term) -> arb:
        operator = node.operator
        if operator == "number":
            return to_ball(node.value)
        if operator in CONSTANTS:
            return CONSTANTS[operator]()
        if operator in DEFINITIONS:
            return visit(expand_definition(node))
        factors = node.arguments
        if operator == "multiply" and ZERO in factors:  # 0*log(0) = 0
            factors = tuple(x for x in factors if not is_log_of_zero(x))
        values = [visit(argument) for argument in factors]
        if not values or not all(value.is_finite() for value in values):
            return _NAN
        if operator in ("add", "multiply"):
            return sum(values) if operator == "add" else math.prod(values)
        if operator == "guard":
            return values[0]
        if operator == "power":
            return _raise_ball(*values)
        primitive = PRIMITIVES[operator]
        is_outside = "x > 0" in primitive.domain and not values[0] > 0
        return _NAN if is_outside else primitive.evaluate(values[0])

    def is_log_of_zero(node: Term) -> bool:
        return node.operator == "log" and visit(node.arguments[0]).is_zero()

    with precision(bits):
        balls = [visit(term) for term in constants]
    return [ball if ball.is_finite() else _NAN for ball in balls]


def _raise_ball(base: arb, exponent: arb) -> arb:
    if exponent.is_integer() or base > 0:
        return base**exponent
    return base if base.is_zero() and exponent > 0 else _NAN


def _compute_exact_sign(constant: Term) -> int | None:
    context = Context({})
    try:
        relations = (("==", constant, 0), (">", constant, 1), (">", -constant, -1))
        return next((sign for rel, term, sign in relations if context.holds(term, rel)), None)
    except CertificateError:
        return None
