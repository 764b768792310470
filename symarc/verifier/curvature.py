"""Curvature that is evident from the structure of a term."""

from symarc.verifier.context import Context
from symarc.verifier.terms import Term, multiply

type Curvature = frozenset[int]  # contains 1 if the term is convex, and -1 if it is concave

AFFINE: Curvature = frozenset({1, -1})
UNKNOWN: Curvature = frozenset()


def get_curvature(term: Term, context: Context) -> Curvature:
    """Return what sums, signed multiples, maxima and lemmas show. Raise if `term` is undefined."""
    polynomial = context.normalise(term)
    if context.variable is None:
        return UNKNOWN
    if term is context.variable or context.variable.name not in term.names:
        return AFFINE
    lemmas = [context.normalise(lemma) for lemma in context.convex_terms]
    known = {sign for sign in AFFINE if polynomial.scale(sign) in lemmas}
    return _get_structural_curvature(term, context.variable, context) | known


def _get_structural_curvature(term: Term, variable: Term, context: Context) -> Curvature:
    operator, arguments = term.operator, term.arguments
    if operator in ("add", "Total", "Max", "Min"):
        preserved = {"Max": frozenset({1}), "Min": frozenset({-1})}.get(operator, AFFINE)
        return preserved.intersection(*(get_curvature(x, context) for x in arguments))
    if operator == "Abs":
        return frozenset({1}) if get_curvature(arguments[0], context) == AFFINE else UNKNOWN
    varying = [x for x in arguments if variable.name in x.names]
    if operator == "multiply" and len(varying) == 1:
        scale = context.enclose(multiply(*(x for x in arguments if x is not varying[0])))
    elif operator == "Apply":
        scale = context.facts.enclose_entries(arguments[0].names)
    else:
        return UNKNOWN
    curvature = get_curvature(varying[0], context)
    if curvature == AFFINE or scale.satisfies(">="):
        return curvature
    return frozenset(-sign for sign in curvature) if scale.negate().satisfies(">=") else UNKNOWN
