"""The causes for which a flow stops, as messages."""

from symarc.errors import ArgumentHint, Text
from symarc.flow.system import BoundaryKind
from symarc.symbolic.constraints import Constraint
from symarc.symbolic.formula import Formula

_REAL_F, _REAL_P, _POSITIVE_P = (
    ArgumentHint(name, kind, is_declaration=True)
    for name, kind in (("f", "real"), ("P", "real"), ("P", "positive"))
)
MASS_LOST = (
    t"P leaves the simplex at once, as Total(d1) is not 0 along the flow; "
    t"centre H so that it is, or declare {_POSITIVE_P}"
)
FLOAT_OVERFLOW = t"a value is past the range of float64; pass {ArgumentHint('digits', 15)}"
ZERO_IN_PARAMETER = (
    "the field has no Taylor series where a parameter is 0; write a product such as q*log(q) "
    "as a term of its own, or leave out the points where q is 0"
)
NOT_DIFFERENTIABLE = (
    t"no derivative is known: the path starts, ends or stays on a kink, or crosses two at once "
    t"that affect each other; change t or the initial state, or omit {ArgumentHint('wrt')}"
)
NOT_UNIQUE = (
    "it meets two kinks at once that affect each other, so the flow past them may not be unique; "
    "stop earlier, or move the state"
)


def describe_exit(
    formula: Formula, kind: BoundaryKind, constraint: Constraint | None, point: int | None
) -> Text:
    """`point` is None for a condition on a scalar."""
    location = describe_location(point)
    condition = constraint and (constraint.source or str(constraint))
    match kind:
        case BoundaryKind.F_BOUND:
            return (
                t"f[{point}] reaches its lower bound {formula.declarations.f_bound} and leaves the "
                t"domain; stop earlier, or declare {_REAL_F}"
            )
        case BoundaryKind.MASS:
            return t"P[{point}] reaches 0 and leaves the domain; stop earlier, or declare {_REAL_P}"
        case BoundaryKind.KINK:
            return (
                t"it reaches a kink{location}, and {ArgumentHint('certify', True)} does not cover "
                t"the crossing of a kink; stop earlier, or omit it"
            )
        case BoundaryKind.DOMAIN if constraint and constraint.relation == "!=":
            return (
                f"it reaches a pole or a gap of H{location}, where {condition} fails; stop earlier"
            )
        case BoundaryKind.JUMP:
            return f"it reaches a jump or a pole of H{location}; stop earlier"
        case BoundaryKind.EQUALITY:
            return f"it does not keep {condition}{location}, and leaves the domain; omit it"
    return f"it reaches the boundary of {condition}{location} and leaves the domain; stop earlier"


def describe_missing_digits(digits: int, extra_bits: int, unresolved: str | None) -> Text:
    """`unresolved` names a value that cannot be told from 0, if that is the cause."""
    if unresolved is None:
        return (
            f"{digits} digits are out of reach with {extra_bits:,} extra bits: the flow magnifies "
            "errors too much, or a value cannot be told from 0; reduce t, or move the state"
        )
    return (
        t"{digits} digits are out of reach: {unresolved} cannot be told from 0 with up to "
        t"{extra_bits:,} extra bits, and no proof that it is 0 was found; move the state, or omit "
        t"{ArgumentHint('digits')}, since float64 underflows to 0"
    )


def describe_lost_proof(extra_bits: int) -> Text:
    return (
        t"the proved error bound grows by more than {extra_bits:,} bits, which the true error need "
        t"not do; reduce t, or omit {ArgumentHint('certify', True)}"
    )


def describe_tangency(kind: BoundaryKind, point: int | None) -> Text:
    digits = ArgumentHint("digits")
    if kind is BoundaryKind.EVENT:
        return (
            t"the path is tangent to the boundary of {ArgumentHint('until')}, so whether the "
            t"relation holds there cannot be decided; move its threshold, or increase {digits}"
        )
    return (
        t"the path is tangent to a kink{describe_location(point)}, and may slide along it; stop "
        t"earlier, move the state, or increase {digits}"
    )


def describe_sliding(point: int | None) -> str:
    return (
        f"it slides along a kink{describe_location(point)}, whose two branches give different "
        "flows; stop earlier, move the state, or smooth the kink"
    )


def describe_repeated_crossings(point: int | None) -> str:
    location = describe_location(point)
    return f"the crossings of a kink{location} accumulate; stop earlier, or smooth the kink"


def describe_location(point: int | None) -> str:
    return "" if point is None else f" at point {point}"
