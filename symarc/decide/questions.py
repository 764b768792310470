"""The questions about a relation, a Hamiltonian, or a quantity along its flow."""

import copy
import math
import numbers
from collections.abc import Mapping, Sequence
from contextlib import suppress

import sympy as sp

from symarc.decide import reporting
from symarc.decide.conditions import find_condition
from symarc.decide.procedure import DecisionProcedure
from symarc.decide.scopes import describe_scope, parse_comparisons
from symarc.decide.steps import Step, make_relation, make_step
from symarc.decide.translation import build_statement, declare_time
from symarc.decide.verdict import Verdict
from symarc.errors import InputError, format_truncated
from symarc.limits import DECISION_SECONDS
from symarc.search.budget import Budget, DecisionTimeoutError
from symarc.search.counterexamples import MAX_POINT_COUNT
from symarc.symbolic.assumptions import format_relation, is_relation
from symarc.symbolic.constants import get_sign
from symarc.symbolic.declarations import Declarations, read_formula
from symarc.symbolic.formula import Formula, check_matrices
from symarc.symbolic.operators import P, f
from symarc.symbolic.parser import parse_relation
from symarc.validation import validate_integer
from symarc.verifier.errors import CertificateError
from symarc.verifier.records import Json

QUESTIONS = {
    "concave_in_f": "H is concave in f",
    "convex_in_P": "H is convex in P",
    "saddle": "H is saddle",
    "stays_in_domain": "every step stays in the domain",
    "compatible": "H is compatible",
    "conserves_energy": "the field conserves H",
}
_CONDITION_WORK = 6_000


def prove_statement(
    statement: str | sp.Basic,
    /,
    assumptions: str | sp.Basic | Sequence[str | sp.Basic] = (),
    n: int | None = None,
    seconds: float = DECISION_SECONDS,
    **declarations: object,
) -> Verdict:
    """Prove or refute a relation between sums, for every number of points.

    Args:
        statement: A relation with <=, <, >=, > or ==, as text or SymPy. If it is pointwise, it is
            claimed at every point.
        assumptions: A relation or a list of them, on scalars or at every point.
        n: One number of points to decide it for. By default it is decided for all.
        seconds: The limit on processor time.
        declarations: Kinds, ranges and values, as for `Hamiltonian`. By default f is real and P is
            on the simplex.

    >>> prove_statement("Expect(log(P/q)) >= 0", q="probability")
    proved for every n and every probability q
      log(x) <= x - 1, at x = q/P
      ...
    >>> prove_statement("Var(f) <= 1/6", f="0 <= f <= 1", assumptions="Expect(f) == 1/4").status
    'refuted'
    """
    return decide_relation(statement, declarations | {"assumptions": assumptions}, n, seconds)


def decide_relation(
    statement: object, keywords: Mapping[str, object], n: int | None, seconds: float
) -> Verdict:
    budget, declared = Budget(validate_seconds(seconds)), Declarations.read(keywords)
    names = declared.with_time().names
    constraints = parse_relation(_to_relation_text(statement, names), names)
    text = constraints[0].source
    declared = declare_time(declared, text)
    if any(constraint.relation == "!=" for constraint in constraints):
        raise InputError("the statement uses !=", "state which side is larger, with < or >")
    for constraint in *constraints, *declared.constraints:
        check_matrices(constraint.expr, declared)
    fields = build_statement("relation", text, declared, _validate_point_count(n, declared))
    return _decide(
        fields, declared, make_step("{}", parse_comparisons(text, declared.names)), budget
    )


def decide_question(
    question: str, formula: Formula, n: int | None, options: Mapping[str, object]
) -> Verdict:
    """Answer one of QUESTIONS, for `n` points or for every n.

    >>> formula = Formula.read("c*Expect(f)**2", {"c": "real"})
    >>> decide_question("convex_in_P", formula, None, {}).condition
    c >= 0
    """
    budget = _create_budget(options)
    declared = declare_time(formula.declarations, formula.parsed.text)
    for power in formula.expr.atoms(sp.Pow):
        if power.exp.has(f, P) and power.base.is_number and get_sign(power.base) <= 0:
            raise InputError(
                f"{format_truncated(formula.expr)} has no real derivative",
                "give a positive base to each power whose exponent holds f or P",
            )
    fields = build_statement(
        question, formula.parsed.text, declared, _validate_point_count(n, declared)
    )
    return _decide(fields, declared, Step(QUESTIONS[question]), budget)


def decide_rate(
    question: str, formula: Formula, quantity: object, n: int | None, options: Mapping[str, object]
) -> Verdict:
    """Decide whether `quantity` is "conserved", "nonincreasing" or "nondecreasing" in time."""
    budget, declared = _create_budget(options), formula.declarations
    parsed = read_formula(quantity, declared.with_time().names, "the quantity")
    declared = declare_time(declared, formula.parsed.text, parsed.text)
    check_matrices(parsed.expr, declared)
    size = _validate_point_count(n, declared)
    fields = build_statement(question, formula.parsed.text, declared, size, parsed.text)
    return _decide(fields, declared, make_step(f"{{}} is {question}", parsed.expr), budget)


def validate_seconds(seconds: object) -> float:
    if (
        isinstance(seconds, bool)
        or not isinstance(seconds, numbers.Real)
        or not 0 < float(seconds) < math.inf
    ):
        raise InputError(
            f"seconds is {format_truncated(seconds)}", "give a positive number, such as 30"
        )
    return float(seconds)


def _decide(
    fields: dict[str, Json], declared: Declarations, claim: Step, budget: Budget
) -> Verdict:
    procedure = DecisionProcedure(fields, budget)
    decision = procedure.run()
    statement, found = decision.statement, decision.counterexample
    scope = describe_scope(statement, declared, statement.conditions)
    steps, witness, left = [], None, None
    if found:
        witness = reporting.build_witness(found, declared)
        scope = make_step("{}", make_relation(sp.Symbol("n"), "==", witness.n))
        steps = [reporting.explain_failure(statement, found)]
    else:
        steps = reporting.explain_proofs(decision)
    if decision.status == "undecided":
        steps += reporting.explain_remainder(decision)
        left = reporting.get_remaining_claim(decision)
    verdict = Verdict(
        decision.status,
        str(claim),
        str(scope),
        steps,
        witness,
        left=left,
        tried=() if decision.certificate else tuple(dict.fromkeys(decision.tried)),
        question=statement.question,
        certificate=decision.certificate,
        typeset=(claim, scope),
    )
    work = _CONDITION_WORK if statement.question in QUESTIONS else _CONDITION_WORK // 8
    with suppress(DecisionTimeoutError, CertificateError), budget.limit_work(work):
        if decision.status != "proved" and (condition := find_condition(procedure)):
            conditions = [x for proved in condition.statements for x in proved.conditions]
            scope = describe_scope(procedure.statement, declared, conditions)
            return copy.replace(
                verdict,
                condition=condition.relation,
                condition_scope=str(scope),
                typeset=(*verdict.typeset, scope),
            )
    return verdict


def _create_budget(options: Mapping[str, object]) -> Budget:
    if unknown := sorted(options.keys() - {"seconds"}):
        raise InputError(
            f"{unknown[0]} is not an option",
            "a question takes n and seconds, and H.subs gives a parameter its value",
        )
    return Budget(validate_seconds(options.get("seconds", DECISION_SECONDS)))


def _validate_point_count(n: object, declared: Declarations) -> int | None:
    if n is None:
        return declared.n
    # A witness lists every entry of a matrix that has no value.
    has_matrix = any(x.rank == 2 and x.value is None for x in declared.parameters.values())
    count = validate_integer(
        n, "n", 1, math.isqrt(MAX_POINT_COUNT) if has_matrix else MAX_POINT_COUNT
    )
    if declared.n not in (None, count):
        names = ", ".join(declared.arrays)
        raise InputError(
            f"n is {count}, and the length of {names} is {declared.n}", "make them equal"
        )
    return count


def _to_relation_text(statement: object, names: list[str]) -> str:
    if isinstance(statement, sp.Rel):
        return format_relation(statement, names)
    if isinstance(statement, bool | sp.logic.boolalg.BooleanAtom):
        raise InputError(
            f"the statement was already evaluated to {statement}",
            "give it as text, or use sympy.Eq(left, right, evaluate=False) and its relatives",
        )
    if not isinstance(statement, str) or not is_relation(statement):
        raise InputError(
            f"the statement {format_truncated(statement)} is not a relation",
            'write one with <=, <, >=, > or ==, such as "Var(f) >= 0"',
        )
    return statement
