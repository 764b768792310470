"""The rules of inference. docs/verifier.md states each one.

A rule checks its side conditions, and returns the goals that remain to be proved.
"""

from collections.abc import Callable

from symarc import limits
from symarc.verifier.components import decide_claim, write_out
from symarc.verifier.context import Context
from symarc.verifier.continuity import compute_limit, require_continuous
from symarc.verifier.curvature import AFFINE, get_curvature
from symarc.verifier.derivatives import differentiate
from symarc.verifier.errors import CertificateError, require
from symarc.verifier.intervals import RELATIONS
from symarc.verifier.matrices import is_semidefinite
from symarc.verifier.parser import parse_claims, parse_constant
from symarc.verifier.records import Record
from symarc.verifier.terms import (
    MINUS_ONE,
    ONE,
    SUMS,
    ZERO,
    Claim,
    Term,
    add,
    has_points,
    iterate_subterms,
    make_term,
    make_total,
    substitute,
)

type Goal = tuple[Claim, Context]
type Rule = Callable[[Claim, Context, Record], list[Goal]]

_INEQUALITIES = (">=", ">")


def check_proof(goal: Claim, context: Context, step: Record) -> None:
    """Raise CertificateError unless `step` proves that `goal` is defined and true on `context`."""
    for lemma in step.get_records("lemmas"):
        claim, *others = parse_claims(lemma.get("claim", str), context.symbols)
        require(not others, "a lemma must have one comparison")
        check_proof(claim, context, lemma)
        context = context.add_lemma(claim)
    name = step.get("rule", str, "evident")
    require(name in RULES, f"{name[:80]!r} is not a rule")
    rule, relations = RULES[name]
    require(relations is None or goal.relation in relations, f"{name} cannot prove {goal.relation}")
    subgoals, subproofs = rule(goal, context, step), step.get_records("subproofs")
    require(len(subproofs) <= len(subgoals), f"{name} has too many subproofs")
    for index, subgoal in enumerate(subgoals):
        check_proof(*subgoal, subproofs[index] if index < len(subproofs) else Record({}))


def apply_evident(goal: Claim, context: Context, step: Record) -> list[Goal]:
    if goal.relation == "convex":
        require(1 in get_curvature(goal.term, context), f"{str(goal)[:200]} is not evident")
    else:
        context.require(*goal)
    return []


def apply_rewrite(goal: Claim, context: Context, step: Record) -> list[Goal]:
    term = step.get_term("term", context)
    context.require_equal(goal.term, term)
    return [(Claim(term, goal.relation), context)]


def apply_contradiction(goal: Claim, context: Context, step: Record) -> list[Goal]:
    return [(Claim(ZERO, ">"), context)]


def apply_cases(goal: Claim, context: Context, step: Record) -> list[Goal]:
    context.normalise(term := step.get_term("term", context))
    require(not term.is_pointwise, "a case split must be on a scalar")
    if goal.relation not in RELATIONS:
        _require_constant(term, context)
    if step.get("strict", bool, False):
        cases = [Claim(term, ">"), Claim(-term, ">"), Claim(term, "==")]
    else:
        cases = [Claim(term, ">="), Claim(-term, ">=")]
    return [(goal, context.assume(case)) for case in cases]


def apply_instance(goal: Claim, context: Context, step: Record) -> list[Goal]:
    record, inner = step.get_record("values"), context
    values = {name: record.get_term(name, context) for name in record.fields}
    for name, value in values.items():
        context.normalise(value)
        inner = inner.declare(name)
    conditions, term = step.get_claims("conditions", inner), step.get_term("term", inner)
    _require_scalar(conditions)
    _require_conditions(conditions, values, context)
    context.require_equal(goal.term, substitute(term, values))
    return [(Claim(term, goal.relation), inner.assume(*conditions))]


def apply_summand(goal: Claim, context: Context, step: Record) -> list[Goal]:
    summand = step.get_term("term", context)
    context.require_equal(goal.term, make_total(summand) - summand)
    if goal.relation == ">":
        context.require(make_total(ONE) - ONE, ">")
    return [(Claim(summand, goal.relation), context)]


def apply_taylor(goal: Claim, context: Context, step: Record) -> list[Goal]:
    start, end = step.get_term("start", context), step.get_term("end", context)
    variable, inner = _declare_range(context, step, "scalar", [start, end])
    function, order = step.get_term("function", inner), step.get("order", int)
    require(order in (1, 2), "the order must be 1 or 2")
    slope = differentiate(function, {variable.name: ONE})
    remainder = substitute(function, {variable.name: end})
    remainder -= substitute(function, {variable.name: start})
    if order == 1:
        context.require(end - start, ">=")
        derivative = guard(slope, function)
    else:
        remainder -= substitute(slope, {variable.name: start}) * (end - start)
        derivative = guard(differentiate(slope, {variable.name: ONE}), slope, function)
    relations = [">=", goal.relation]
    if step.get("strict", bool, False):
        context.require(end - start, "!=")
        relations = [">", ">="]
    rest = Claim(goal.term - remainder, relations[1])
    return [(Claim(derivative, relations[0]), inner), (rest, context)]


def apply_limit(goal: Claim, context: Context, step: Record) -> list[Goal]:
    start = step.get_term("start", context)
    variable, inner = _declare_range(context, step, "scalar", [start])
    bounds = step.get_claims("conditions", inner)
    require(all(get_bound(x, variable)[0] > 0 for x in bounds), "the range must extend to infinity")
    function = step.get_term("function", inner)
    context.require_equal(goal.term, substitute(function, {variable.name: start}))
    limit = compute_limit(function, variable, context)
    if not isinstance(limit, Term):
        raise CertificateError("the limit must be finite")
    slope = guard(-differentiate(function, {variable.name: ONE}), function)
    return [(Claim(slope, goal.relation), inner), (Claim(limit, ">="), context)]


def apply_interior(goal: Claim, context: Context, step: Record) -> list[Goal]:
    require_continuous(context, goal.term)
    hypotheses = list(context.hypotheses)
    for name in step.get_list("symbols", str):
        require(name in context.symbols, f"{name[:80]!r} is not declared")
        bounds = get_weak_bounds(context.symbols[name], hypotheses, context)
        strict = [Claim(bound.term, ">") for bound in bounds]
        hypotheses = [claim for claim in hypotheses if claim not in bounds] + strict
        context = context.assume(*strict)
    return [(goal, context)]


def apply_support(goal: Claim, context: Context, step: Record) -> list[Goal]:
    weight = step.get_term("weight", context)
    context.normalise(goal.term)
    context.require(weight, ">=")
    context.require(make_total(weight), ">")
    require(not goal.term.is_pointwise, "the goal must be a scalar")
    for claim in goal, *context.hypotheses:
        for node in iterate_subterms(claim.term):
            summand = node.arguments[-1] if node.operator in SUMS else weight
            factors = summand.arguments if summand.operator == "multiply" else (summand,)
            require(node.operator != "Apply" and weight in factors, f"a sum has no factor {weight}")
    return [(goal, context.assume(Claim(weight, ">")))]


def apply_components(goal: Claim, context: Context, step: Record) -> list[Goal]:
    inner, entries, counts = write_out_context(context)
    return [(Claim(term, goal.relation), inner) for term in write_out(goal.term, entries, counts)]


def apply_evaluate(goal: Claim, context: Context, step: Record) -> list[Goal]:
    point_count = get_point_count(context) if has_points(goal.term) else 1
    is_true = decide_claim(goal, context.arrays, [1] * point_count)
    require(is_true, f"{str(goal)[:200]} does not evaluate to true")
    return []


def apply_semidefinite(goal: Claim, context: Context, step: Record) -> list[Goal]:
    vector, record = step.get_term("vector", context), step.get_record("matrices")
    coefficients = {name: parse_constant(record.get(name, str)) for name in record.fields}
    shift = parse_constant(step.get("shift", str, "0"))
    parts = [shift * make_total(vector**2)]
    for name, c in coefficients.items():
        require(context.symbols.get(name, ONE).operator == "matrix", f"{name[:80]} is no matrix")
        parts.append(c * make_total(vector * make_term("Apply", context.symbols[name], vector)))
    context.require_equal(goal.term, add(*parts))
    if coefficients.keys() <= context.semidefinite_matrices:
        return [(Claim(c, ">="), context) for c in (shift, *coefficients.values())]
    require(coefficients.keys() <= context.arrays.keys(), "each matrix must have entries")
    size, is_centred = get_point_count(context), step.get("centred", bool, False)
    identity = tuple(ONE if i == j else ZERO for i in range(size) for j in range(size))
    combination = [(shift, identity), *((c, context.arrays[x]) for x, c in coefficients.items())]
    require(is_semidefinite(size, combination, is_centred), "the matrix is not semidefinite")
    return [(Claim(make_total(vector), "=="), context)] if is_centred else []


def apply_derivative(goal: Claim, context: Context, step: Record) -> list[Goal]:
    variable, name = get_variable(context), step.get("direction", str)
    inner = context.declare(name, variable.operator).vary(None)
    directions = {variable.name: inner.symbols[name]}
    for term, relation in context.hypotheses:
        if relation == "==" and variable.name in term.names:
            inner = inner.assume(Claim(differentiate(term, directions), "=="))
    slope = differentiate(goal.term, directions)
    if goal.relation == "increasing":
        inner = inner.assume(Claim(inner.symbols[name], ">="))
        return [(Claim(guard(slope, goal.term), ">="), inner)]
    return [(Claim(guard(differentiate(slope, directions), slope, goal.term), ">="), inner)]


def apply_composition(goal: Claim, context: Context, step: Record) -> list[Goal]:
    argument = step.get_term("argument", context)
    kind = "vector" if step.get("vector", bool, False) else "scalar"
    variable, inner = _declare_range(context, step, kind, [argument])
    function, direction = step.get_term("function", inner), step.get("monotonicity", int, 0)
    for term in function, *(bound.term for bound in step.get_claims("conditions", inner)):
        _require_constant(term, context)
    context.require_equal(goal.term, substitute(function, {variable.name: argument}))
    inner = inner.vary(variable)
    goals = [(Claim(function, "convex"), inner)]
    if direction == 0:
        require(get_curvature(argument, context) == AFFINE, "the argument is not affine")
        return goals
    sign = ONE if direction > 0 else MINUS_ONE
    monotone = Claim(sign * function, "increasing")
    return [*goals, (monotone, inner), (Claim(sign * argument, "convex"), context)]


def apply_zero_set(goal: Claim, context: Context, step: Record) -> list[Goal]:
    base, exponent = step.get_term("base", context), step.get_term("exponent", context)
    require(not base.is_pointwise and not exponent.is_pointwise, "the power must be a scalar")
    context.require_equal(goal.term, base**exponent)
    context.require(base, ">=")
    return [(goal, context.assume(Claim(base, ">")))]


def apply_piecewise(goal: Claim, context: Context, step: Record) -> list[Goal]:
    variable, point = get_variable(context), step.get_term("point", context)
    require(not (variable - point).is_pointwise, "the variable and the point must be scalars")
    _require_constant(point, context)
    context.normalise(goal.term - point)
    goals, jump = [], ZERO
    for key, sign in ("left", MINUS_ONE), ("right", ONE):
        piece = step.get_term(key, context)
        side = context.assume(Claim(sign * (variable - point), ">="))
        side.require_equal(goal.term, piece)
        goals.append((Claim(piece, "convex"), side))
        slope = guard(differentiate(piece, {variable.name: ONE}), piece)
        jump += sign * substitute(slope, {variable.name: point})
    return [*goals, (Claim(jump, ">="), context)]


def guard(value: Term, *defined: Term) -> Term:
    return make_term("guard", value, *defined)


def get_bound(claim: Claim, variable: Term) -> tuple[int, Term]:
    """Return the sign and the rest of an inequality `sign*variable + rest`, as written."""
    parts = claim.term.arguments if claim.term.operator == "add" else (claim.term,)
    varying = [part for part in parts if variable.name in part.names]
    rest = add(*(part for part in parts if variable.name not in part.names))
    is_bound = claim.relation in _INEQUALITIES and varying in ([variable], [-variable])
    require(is_bound, f"{str(claim)[:200]} is not a bound on {variable}")
    require(variable.is_pointwise or not rest.is_pointwise, f"a bound on {variable} is pointwise")
    return 1 if varying == [variable] else -1, rest


def get_weak_bounds(symbol: Term, hypotheses: list[Claim], context: Context) -> list[Claim]:
    """Return the weak bounds on `symbol`, if making them strict leaves a dense subset."""
    require(symbol.name and symbol.name not in context.arrays, f"{symbol} has a fixed value")
    relevant = [claim for claim in hypotheses if symbol.name in claim.term.names]
    for claim in relevant:
        context.normalise(claim.term)
    closed = [claim for claim in relevant if claim.relation in (">=", "==")]
    if symbol.is_pointwise and set(closed) == {(symbol, ">="), (make_total(symbol) - ONE, "==")}:
        return [Claim(symbol, ">=")]
    bounds = [get_bound(claim, symbol) for claim in closed]
    for sign, rest in bounds:
        for other_sign, other_rest in bounds:
            if sign > other_sign:
                context.require(rest + other_rest, ">")
    return closed


def get_point_count(context: Context) -> int:
    count = context.normalise(make_total(ONE)).constant
    if count is None or count.denominator != 1 or not 1 <= count <= limits.POINTS:
        raise CertificateError("the number of points is not fixed")
    return int(count)


def write_out_context(context: Context) -> tuple[Context, dict[str, tuple[Term, ...]], list[int]]:
    """Return a context with a scalar for each entry, the entries, and a count of 1 a point."""
    size = get_point_count(context)
    require(size <= limits.CERTIFICATE_COMPONENTS, "there are too many points to write out")
    inner = Context({name: x for name, x in context.symbols.items() if x.operator == "scalar"})
    entries, counts = dict(context.arrays), [1] * size
    for name, symbol in context.symbols.items():
        if symbol.operator in ("vector", "matrix") and name not in entries:
            names = [f"{name}_{k + 1}" for k in range(size ** (1 + (symbol.operator == "matrix")))]
            for entry in names:
                inner = inner.declare(entry)
            entries[name] = tuple(inner.symbols[entry] for entry in names)
    claims = [Claim(x, r) for term, r in context.claims for x in write_out(term, entries, counts)]
    for name, values in context.facts.entry_ranges.items():
        if name not in context.arrays and values.satisfies(">"):
            claims += [Claim(entry, ">") for entry in entries[name]]
    return inner.assume(*claims), entries, counts


def _declare_range(
    context: Context, step: Record, kind: str, members: list[Term]
) -> tuple[Term, Context]:
    """Declare a variable that ranges over an interval, which must contain `members`."""
    inner = context.declare(name := step.get("variable", str), kind)
    variable, conditions = inner.symbols[name], step.get_claims("conditions", inner)
    for condition in conditions:
        get_bound(condition, variable)
    for member in members:
        context.normalise(member)
        _require_conditions(conditions, {name: member}, context)
    return variable, inner.assume(*conditions)


def _require_conditions(conditions: list[Claim], values: dict[str, Term], context: Context) -> None:
    for term, relation in conditions:
        context.require(substitute(term, values), relation)


def _require_scalar(conditions: list[Claim]) -> None:
    require(not any(x.term.is_pointwise for x in conditions), "a condition must be on scalars")


def get_variable(context: Context) -> Term:
    if context.variable is None:
        raise CertificateError("curvature and monotonicity need a variable")
    return context.variable


def _require_constant(term: Term, context: Context) -> None:
    variable = get_variable(context)
    require(variable.name not in term.names, f"{term.text[:80]} must not depend on {variable}")


# Each rule, and the relations that it can prove; None stands for all.
RULES: dict[str, tuple[Rule, tuple[str, ...] | None]] = {
    "evident": (apply_evident, (*RELATIONS, "convex")),
    "rewrite": (apply_rewrite, None),
    "contradiction": (apply_contradiction, None),
    "cases": (apply_cases, None),
    "instance": (apply_instance, tuple(RELATIONS)),
    "summand": (apply_summand, _INEQUALITIES),
    "taylor": (apply_taylor, _INEQUALITIES),
    "limit": (apply_limit, _INEQUALITIES),
    "interior": (apply_interior, (">=", "==", "convex", "increasing")),
    "support": (apply_support, tuple(RELATIONS)),
    "components": (apply_components, tuple(RELATIONS)),
    "evaluate": (apply_evaluate, tuple(RELATIONS)),
    "semidefinite": (apply_semidefinite, (">=",)),
    "derivative": (apply_derivative, ("convex", "increasing")),
    "composition": (apply_composition, ("convex",)),
    "zero_set": (apply_zero_set, ("convex",)),
    "piecewise": (apply_piecewise, ("convex",)),
}
