"""The lines of a verdict: what each obligation's proof shows, or what fails at a witness."""

from collections.abc import Iterator
from contextlib import suppress

import sympy as sp

from symarc.decide.explanation import OMITTED, Explainer, get_method, iterate_steps, rearrange
from symarc.decide.procedure import Decision
from symarc.decide.steps import (
    Step,
    attach_reasons,
    join_parts,
    make_relation,
    make_step,
    to_display,
)
from symarc.decide.translation import to_sympy, to_verifier_name
from symarc.decide.witness import Value, Witness
from symarc.prover.proofs import Proof
from symarc.search.algebra import cancel
from symarc.search.samples import enclose_constant
from symarc.search.targets import Counterexample
from symarc.symbolic.declarations import Declarations
from symarc.symbolic.operators import Expect, P, Total, f
from symarc.verifier.context import Context
from symarc.verifier.derivatives import differentiate
from symarc.verifier.errors import CertificateError
from symarc.verifier.statements import Obligation, Statement
from symarc.verifier.terms import Claim, Term, make_term, make_total

_H, _D1, _D2, _RATE = sp.symbols("H d1 d2 dG/dt")
_MAX_LINES = 60
_METHODS = {
    "composition": "composition",
    "derivative": "second derivatives",
    "Cauchy-Schwarz": "Cauchy-Schwarz",
    "semidefinite": "eigenvalues",
    "piecewise": "the slopes at its kinks",
}
_RATE_RELATIONS = {"conserved": "==", "nonincreasing": "<=", "nondecreasing": ">="}


def get_name(obligation: Obligation) -> str:
    """Return the name of an obligation, which is the `condition` of its witness."""
    if (constraint := obligation.constraint) is None:
        names = {"concave_in_f": "concave in f", "convex_in_P": "convex in P", "step": "the step"}
        names |= {"energy": "the rate of change of H", "convex_domain": "the domain is convex"}
        return names.get(obligation.part, obligation.part)
    text = str(constraint)
    names = {"Total(P) - 1 == 0": "mass", "P >= 0": "sign of P", "P > 0": "sign of P"}
    is_bound = constraint.term.is_pointwise and "P" not in constraint.term.names
    return names.get(text, "bound on f" if is_bound else f"assumption {text}")


def explain_proofs(decision: Decision) -> list[Step]:
    lines = []
    statement = decision.statement
    proved = [(statement.obligations[k], proof) for k, proof in sorted(decision.proofs.items())]
    for obligation, proof in proved:
        reasons = Explainer(reserved=frozenset(statement.base.symbols)).explain_statement(proof)
        if len(reasons) > _MAX_LINES:
            shallow = [step for step in reasons if step.depth < 2][:_MAX_LINES]
            reasons = [*shallow, make_step("the certificate has the remaining steps")]
        if obligation.part == "relation":
            lines += reasons or [_explain_evident(obligation)]
        elif obligation.part not in ("convex_domain", "partial_step") or not _is_immediate(proof):
            heading = _describe_obligation(statement, obligation, proof)
            lines += attach_reasons(heading, [] if _is_immediate(proof) else reasons)
    return lines


def _is_immediate(proof: Proof) -> bool:
    return all(x.rule in ("evident", "interior", "evaluate") for x in iterate_steps(proof))


def _explain_evident(obligation: Obligation) -> Step:
    if obligation.claim.relation == "==":
        return make_step("the two sides have the same normal form")
    return make_step("{}, by the ranges of its parts", _simplify_claim(obligation))


def _simplify(term: Term, context: Context) -> sp.Expr:
    """Return the normal form of `term` on the interior of `context`, or else `term` as it is."""
    value = term.arguments[0] if term.operator == "guard" else term
    weak = (Claim(x.term, ">") for x in context.hypotheses if x.relation == ">=")
    with suppress(CertificateError):
        inner = context.assume(*weak)
        value = min(
            value,
            cancel(inner.normalise(value), inner).term,
            key=lambda x: x.size - 20 * (x is not value),
        )
    return Explainer().convert(value)


def _simplify_claim(obligation: Obligation) -> object:
    term, relation = obligation.claim
    return make_relation(_simplify(term, obligation.context), relation, 0)


def _describe_obligation(statement: Statement, obligation: Obligation, proof: Proof) -> Step:
    name, term = get_name(obligation), obligation.claim.term
    if obligation.part in ("concave_in_f", "convex_in_P"):
        return make_step(f"{name}: {_summarise_curvature(obligation, proof)}")
    if obligation.part == "energy":
        pairings = Total(_D1 * -_D2), Total(_D2 * _D1)
        return make_step(f"{name}: {{}} + {{}} = 0", *pairings)
    if obligation.part == "rate":
        rate = _simplify(term, obligation.context) * (
            -1 if statement.question == "nonincreasing" else 1
        )
        if rate == 0:
            return make_step("{}, since its terms cancel", make_relation(_RATE, "==", 0))
        return make_step(
            "{} = {}", _RATE, make_relation(rate, _RATE_RELATIONS[statement.question], 0)
        )
    if obligation.part == "convex_domain":
        return make_step("the domain is convex, since {} is concave", -to_sympy(term))
    if obligation.constraint is None:
        return make_step("the domain is the whole space, which no step can leave")
    if name == "mass":
        unconstrained = statement.base.assume(
            *(x for x in statement.hypotheses if x.relation != "==")
        )
        gain = make_relation(
            Total(_D1), "==", _simplify(make_total(statement.variations[0]), unconstrained)
        )
        return make_step("mass: {}" + ", which is 0 on the domain" * (gain.sides[1] != 0), gain)
    return make_step(
        f"{name}: {{}} = {{}}", _build_step_label(obligation), _simplify_claim(obligation)
    )


def _build_step_label(obligation: Obligation) -> object:
    assert obligation.constraint
    expr = to_sympy(obligation.constraint.term)
    if (expr - f).free_symbols.isdisjoint({f, P}):
        return make_step("{} - {}", expr, _D2)
    return expr.xreplace({f: f - _D2, P: P + _D1})


def _summarise_curvature(obligation: Obligation, proof: Proof) -> str:
    steps = list(iterate_steps(proof))
    used = {name for step in steps for name in (step.rule, get_method(step))}
    if used.isdisjoint({"composition", "derivative"}):
        variable, has_kink = (
            obligation.part[-1],
            any(x in str(obligation.claim) for x in ("Abs", "Max", "Min")),
        )
        return "by sums and maxima of affine terms" if has_kink else f"H is affine in {variable}"
    derivatives = [step.subproofs[0].claim.term for step in steps if step.rule == "derivative"]
    if (
        "Cauchy-Schwarz" in used
        and len(derivatives) == 1
        and _is_variance(to_sympy(derivatives[0]))
    ):
        sign = "minus " * (obligation.part == "concave_in_f")
        return f"the second variation is {sign}a variance (Cauchy-Schwarz)"
    return f"by {join_parts(name for key, name in _METHODS.items() if key in used)}"


def _is_variance(expr: sp.Expr) -> bool:
    """Return whether `expr` is c*(Total(w*u**2) - Total(w*u)**2/Total(w)), for some w and u."""
    terms = sp.Add.make_args(expr)
    if len(terms) != 2:
        return False
    ratio = (terms[0] / terms[1]).replace(Total, lambda summand: summand)
    return bool(sp.powsimp(ratio).subs(P, 1) == -1)


def build_witness(found: Counterexample, declarations: Declarations) -> Witness:
    entries, counts = found.point

    def expand(constants: tuple[Term, ...], rank: int) -> Value:
        values = [to_sympy(x) for x in constants]
        if rank == 2:
            rows = [
                expand(constants[k : k + len(counts)], 1)
                for k in range(0, len(values), len(counts))
            ]
            return [row for row, count in zip(rows, counts, strict=True) for _ in range(count)]
        return (
            [x for x, count in zip(values, counts, strict=True) for _ in range(count)]
            if rank
            else values[0]
        )

    parameters = {
        name: expand(entries[to_verifier_name(name)], parameter.rank)
        for name, parameter in declarations.parameters.items()
        if parameter.value is None
    }
    direction = expand(found.direction, 1) if found.direction else None
    state = expand(entries["f"], 1), expand(entries["P"], 1)
    return Witness(*state, parameters, direction, get_name(found.obligation), found.point_index)


def explain_failure(statement: Statement, found: Counterexample) -> Step:
    obligation, name = found.obligation, get_name(found.obligation)
    is_negated = obligation.part == "concave_in_f" or statement.question == "nonincreasing"
    value = _format_constant(-found.value if is_negated else found.value)
    position = "" if found.point_index is None else f" at index {found.point_index}"
    if found.is_chord:
        gap = "H(state + direction) + H(state - direction) - 2*H(state)"
        return make_step(f"H is not {name}: {gap} is {value}")
    if found.direction:
        return make_step(f"H is not {name}: its second derivative along the direction is {value}")
    if obligation.part in ("rate", "energy"):
        rate = _RATE if obligation.part == "rate" else sp.Symbol("dH/dt")
        return make_step(f"{{}} is {value}{position}", rate)
    if obligation.part == "relation":
        if value == "0":
            return make_step(f"the two sides are equal{position}")
        verb = "the sides differ" if obligation.claim.relation == "==" else "the inequality fails"
        return make_step(f"{verb} by {value.lstrip('-')}{position}")
    if name == "mass":
        return _explain_mass_loss(statement, value)
    relation = obligation.claim.relation
    sentence = f"the step breaks the {{}}: {{}} is {value}{position}, and must be {relation} 0"
    return make_step(sentence, name, _build_step_label(obligation))


def _explain_mass_loss(statement: Statement, value: str) -> Step:
    gain = sp.factor_terms(_simplify(make_total(statement.variations[0]), statement.context))
    at_witness = "" if gain.is_Rational else f", which is {value} at the witness"
    sentence = f"{{}}{at_witness}, so the step does not keep P's mass"
    loss = make_step(sentence, make_relation(Total(_D1), "==", gain))
    # Total(d1) is the derivative of H along f + c, and it is 1 for Expect(f).
    if not gain.has(f, OMITTED):
        return make_step("{}; {} would keep it, by centring", loss, _H - gain * Expect(f))
    if statement.kinds["f"] == "real":
        return make_step("{}; H with {} for {} would keep it, by centring", loss, f - Expect(f), f)
    return loss


def _format_constant(constant: Term) -> str:
    ball = enclose_constant(constant)
    if ball.is_zero() or 1e-300 < abs(ball) < 1e300:
        return f"{float(ball):.6g}"
    return str(ball.mid().str(6, radius=False))


def explain_remainder(decision: Decision) -> Iterator[Step]:
    for obligation in decision.unproved[:1]:
        if obligation.part not in ("relation", "rate"):
            yield make_step("{}: neither proved nor refuted", get_name(obligation))
    if decision.undefined:
        subject = "the statement" if decision.statement.question == "relation" else "H"
        yield make_step(f"{subject} may be undefined on part of the domain; declare a narrower one")


def get_remaining_claim(decision: Decision) -> sp.Basic | None:
    """Return the relation that a proof would need: a side condition, or else a sign."""
    if decision.undefined:
        sides, (operator,), _ = rearrange(
            Explainer().convert(decision.undefined.term), decision.undefined.relation
        )
        return to_display(sp.Rel(*sides, operator, evaluate=False))
    for obligation in decision.unproved[:1]:
        term, relation = obligation.claim
        if variable := obligation.context.variable:
            name = "v" + "_" * ("v" in obligation.context.symbols)
            directions = {variable.name: make_term("vector", name=name)}
            term, relation = differentiate(differentiate(term, directions), directions), ">="
        expr = _simplify(term, obligation.context)
        if obligation.part == "concave_in_f":
            expr, relation = -expr, "<="
        return to_display(sp.Rel(expr, 0, relation, evaluate=False))
    return None
