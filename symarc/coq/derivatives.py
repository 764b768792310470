"""Proofs that the formal derivative of a term is its derivative."""

from collections.abc import Mapping
from functools import cache
from string.templatelib import Template
from typing import NamedTuple

from symarc.coq.equations import prove_congruence
from symarc.coq.errors import CoqExportError
from symarc.coq.identities import Prover, prove_identity
from symarc.coq.segments import Substitution
from symarc.coq.syntax import (
    flatten,
    get_degree,
    group,
    join,
    make_difference,
    make_negation,
    make_product,
    make_sum,
    replace,
    split,
    unfold,
    ungroup,
)
from symarc.coq.theorems import Code, Theorem, derive, to_code
from symarc.verifier.derivatives import differentiate
from symarc.verifier.errors import CertificateError
from symarc.verifier.functions import DEFINITIONS, PRIMITIVES
from symarc.verifier.parser import expand_template
from symarc.verifier.terms import MINUS_ONE, ONE, SUMS, ZERO, Claim, Term, make_number, make_term

INCREMENT, _ARGUMENT = (make_term("scalar", name=name) for name in ("h'", "u'"))
_TWO = make_number(2)


class Motion(NamedTuple):
    """A symbol takes the value point + h*direction."""

    point: Term
    direction: Term

    def get_position(self, increment: Term = INCREMENT) -> Term:
        return make_sum([self.point, make_product([increment, self.direction])])


def prove_jet(term: Term, motions: Mapping[str, Motion], slope: Term, prove: Prover) -> Theorem:
    """Prove that `term` has the derivative `slope` at h = 0."""
    points = {name: motion.point for name, motion in motions.items()}
    positions = {name: motion.get_position() for name, motion in motions.items()}

    def make_jet(node: Term, derivative: Term, proof: Template) -> Theorem:
        function = t"(fun {INCREMENT:bind} => {replace(node, positions):bare})"
        return derive(t"jet {function} {replace(node, points)} {derivative}", proof)

    @cache
    def visit(node: Term) -> Theorem:
        node, value = ungroup(node), replace(node, points)
        if node.names.isdisjoint(motions):
            return make_jet(node, ZERO, t"jet_constant _")
        if node.name:
            return make_jet(node, motions[node.name].direction, t"jet_line _ _")
        head, operands = split(node)
        if head in DEFINITIONS:
            jet = visit(unfold(node))
            return make_jet(node, jet.right, t"{jet}")
        jets, values = [*map(visit, operands)], split(value).operands
        if head in SUMS:  # Equal summands can have totals with different normal forms.
            jets = [restate(operands[0], compute_slope(operands[0], motions))]
        slopes = [jet.right for jet in jets]
        match head:
            case "Rplus":
                return make_jet(node, make_sum(slopes), t"jet_Rplus {jets}")
            case "Rmult":
                products = (
                    make_product([slopes[0], values[1]]),
                    make_product([values[0], slopes[1]]),
                )
                return make_jet(node, make_sum(products), t"jet_Rmult {jets}")
            case "Total":
                return make_jet(node, join(node, slopes), t"jet_Total {jets:all}")
            case "Apply":
                proof = t"jet_Apply {node.arguments[0]:fun} i {jets:all}"
                return make_jet(node, join(node, slopes), proof)
            case "power" if not operands[1].names.isdisjoint(motions):
                base, exponent = values
                by_exponent = make_product([slopes[1], make_term("log", base)])
                by_base = make_product([exponent, make_product([group(base) ** -1, slopes[0]])])
                derivative = make_product([value, make_sum([by_exponent, by_base])])
                return make_jet(node, derivative, t"jet_power {prove(Claim(base, '>'))} {jets}")
        factor, lemma = differentiate_head(value, prove)
        return make_jet(node, make_product([factor, slopes[0]]), t"jet_chain {lemma} {jets[0]}")

    def restate(node: Term, derivative: Term) -> Theorem:
        jet = visit(node)
        difference = prove(Claim(make_difference(jet.right, derivative), "=="))
        return make_jet(node, derivative, t"jet_slope {jet} (Rminus_diag_uniq _ _ {difference})")

    return restate(term, slope)


def compute_slope(term: Term, motions: Mapping[str, Motion]) -> Term:
    """Return the derivative of `term` at h = 0, as the verifier derives it."""
    slope = differentiate(flatten(term), {name: group(x.direction) for name, x in motions.items()})
    return replace(slope, {name: motion.point for name, motion in motions.items()})


def differentiate_head(term: Term, prove: Prover) -> tuple[Term, Template]:
    """Return the derivative of the function at the root of `term` by its first operand, and why."""
    head, (x, *rest) = split(term)
    x = group(x)
    match head:
        case "Ropp":
            return MINUS_ONE, t"(derivative_Ropp {x})"
        case "Rinv":
            return make_negation(x**-2), t"(derivative_Rinv {prove(Claim(x, '!='))})"
        case "pow":
            k = get_degree(term)
            lower = make_term("power", x, make_number(max(k - 1, 0)))
            return make_product([make_number(k), lower]), t"(derivative_pow {k} {x})"
        case "sqrt":
            slope = make_product([_TWO, term]) ** -1
            return slope, t"(derivative_sqrt {prove(Claim(x, '>'))})"
        case "power":
            lower = make_difference(rest[0], ONE)
            slope = make_product([rest[0], make_term("power", x, lower)])
            return slope, t"(derivative_power {rest[0]} {prove_power_domain(x, lower, prove)})"
    condition = {
        "ln": Claim(x, ">"),
        "Rabs": Claim(x, "!="),
        "asin": Claim(make_difference(ONE, x**2), ">"),
    }.get(head)
    slope = expand_template(PRIMITIVES[ungroup(term).operator].derivative or "", x)
    return slope, t"(derivative_{head} {prove(condition) if condition else x})"


def prove_power_domain(base: Term, exponent: Term, prove: Prover) -> Template:
    """Prove that the base is positive, or else that it is nonnegative and the exponent positive."""
    try:
        return t"(or_introl {prove(Claim(base, '>'))})"
    except CertificateError, CoqExportError:
        return t"(or_intror (conj {prove(Claim(base, '>='))} {prove(Claim(exponent, '>'))}))"


def format_function(term: Term, parameter: Term) -> Code:
    """Return `term` as a function of `parameter`."""
    return to_code(t"(fun {_ARGUMENT:bind} => {replace(term, {parameter.name: _ARGUMENT}):bare})")


def prove_derivative(
    term: Term, slope: Term, motion: Motion, path: Substitution, parameter: Term, prove: Prover
) -> Theorem:
    """Prove the derivative of `term` by `parameter`, along which `path` moves at a constant rate.

    `motion` has the symbol that `path` moves, and the direction that it replaces by that rate.
    """
    jet = path.apply(prove_jet(term, {motion.point.name: motion}, slope, prove))
    function, shift = path.substitute(term), {parameter.name: make_sum([parameter, INCREMENT])}
    positions = prove_identity(
        path.substitute(motion.get_position()), replace(path.substitute(motion.point), shift)
    )
    congruence = prove_congruence(jet.statement.terms[1], replace(function, shift), [positions])
    return derive(
        t"derivable_pt_lim {format_function(function, parameter)} {parameter} {jet.right}",
        t"jet_shift {format_function(function, parameter)} {parameter} {jet} "
        t"(fun {INCREMENT:bind} => {congruence})",
    )


def prove_slope(term: Term, variable: Term, point: Term, prove: Prover) -> Theorem:
    """Prove the derivative of `term` by a scalar `variable`, at `point`."""
    motions, function = {variable.name: Motion(point, ONE)}, format_function(term, variable)
    slope = replace(differentiate(term, {variable.name: ONE}), {variable.name: point})
    jet = prove_jet(term, motions, slope, prove)
    return derive(
        t"derivable_pt_lim {function} {point} {jet.right}",
        t"jet_shift {function} {point} {jet} (fun h => f_equal (fun y => {function} ({point} + y)) "
        t"(Rmult_1_r h))",
    )
