"""Continuity up to a boundary, with 0*log(0) = 0, and limits at infinity."""

from symarc.verifier.context import Context
from symarc.verifier.errors import CertificateError
from symarc.verifier.facts import SideConditionError
from symarc.verifier.functions import DEFINITIONS, PRIMITIVES
from symarc.verifier.parser import expand_definition, expand_template
from symarc.verifier.polynomials import Polynomial, factorise
from symarc.verifier.terms import SUMS, ZERO, Term, multiply, rebuild

type Limit = Term | int  # 1 and -1 stand for infinity and -infinity
_CONTINUOUS_OPERATORS = (
    "guard",
    *SUMS,
    "Max",
    "Min",
    "softplus",
    "sigmoid",
    "sinh",
    "cosh",
    "tanh",
)


def require_continuous(
    context: Context, term: Term, weights: frozenset[Polynomial] = frozenset()
) -> None:
    """Require that `term`, if it is defined on a dense subset, is continuous on `context`.

    The term is multiplied by positive powers of `weights`, which absorb their own logarithms.
    """
    if _is_defined(term, context):
        return
    operator, arguments = term.operator, term.arguments
    if operator == "log":
        for factor, _ in factorise(context.normalise(arguments[0]))[1]:
            if factor not in weights:
                context.facts.require(factor, "!=")
        return
    if operator == "multiply":
        defined = [context.normalise(x) for x in arguments if _is_defined(x, context)]
        weights |= {base for x in defined for base, power in factorise(x)[1] if power > 0}
    elif operator == "power" and context.holds(arguments[1], ">"):
        weights = weights if arguments[1].operator == "number" else frozenset()
    elif operator in _CONTINUOUS_OPERATORS or (
        operator in PRIMITIVES and not PRIMITIVES[operator].domain
    ):
        weights = frozenset()
    elif operator != "add":
        context.normalise(term)  # raises the side condition that fails
    for argument in arguments[operator == "Apply" :]:
        require_continuous(context, argument, weights)


def compute_limit(term: Term, variable: Term, context: Context) -> Limit:
    """Return the limit as the scalar `variable` tends to infinity. Reject an indeterminate form."""
    if variable.name not in term.names:
        return term
    if term is variable:
        return 1
    if term.operator in DEFINITIONS:
        return compute_limit(expand_definition(term), variable, context)
    parts = [compute_limit(argument, variable, context) for argument in term.arguments]
    finite = [part for part in parts if isinstance(part, Term)]
    signs = [part for part in parts if isinstance(part, int)]
    if not signs:
        context.normalise(limit := rebuild(term, finite))
        if term.operator == "power" and variable.name in term.arguments[1].names:
            context.require(finite[0], ">")
        return limit
    if term.operator == "add" and len(set(signs)) == 1:
        return signs[0]
    if term.operator == "multiply":
        product = multiply(*finite)
        is_positive = context.holds(product, ">")
        context.require(product if is_positive else -product, ">")
        return (-1) ** (signs.count(-1) + (not is_positive))
    if term.operator == "power" and term.arguments[1].operator == "number":
        exponent = term.arguments[1].value
        if exponent != 0 and (signs == [1] or exponent.denominator == 1):
            return ZERO if exponent < 0 else signs[0] if exponent % 2 else 1
    if term.operator in PRIMITIVES and (text := PRIMITIVES[term.operator].limits[signs[0] > 0]):
        return 1 if text == "inf" else expand_template(text)
    raise CertificateError(f"the limit of {term.text[:80]} is indeterminate")


def _is_defined(term: Term, context: Context) -> bool:
    try:
        context.normalise(term)
    except SideConditionError:
        return False
    return True
