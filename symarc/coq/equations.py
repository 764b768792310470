"""Equations by reflexivity, symmetry, transitivity and congruence, and the laws of powers."""

from collections.abc import Iterable
from functools import reduce
from string.templatelib import Template

from gmpy2 import mpq

from symarc.coq.errors import CoqExportError
from symarc.coq.syntax import get_exponent, get_literal, get_text, group, split, ungroup
from symarc.coq.theorems import Theorem, derive, state_equation
from symarc.verifier.terms import Term, make_number, make_term


def equate(left: Term, right: Term, proof: Template | str = "eq_refl") -> Theorem:
    return derive(state_equation(left, right), proof)


def reverse(equation: Theorem) -> Theorem:
    return equate(equation.right, equation.left, t"eq_sym {equation}")


def chain(*equations: Theorem) -> Theorem:
    left, right = equations[0].left, equations[-1].right
    steps = [x for x in equations if get_text(x.left) != get_text(x.right)]
    if not steps:
        return equate(left, right)
    proof = reduce(lambda a, b: t"(eq_trans {a} {b})", steps[1:], t"{steps[0]}")
    return equate(left, right, proof)


def get_head(term: Term) -> Template:
    """Return the Coq function that `split` names, unless it is a sum."""
    head = split(term).head
    return t"(fun y => y ^ {get_exponent(term)})" if head == "pow" else t"{head}"


def prove_congruence(left: Term, right: Term, equations: Iterable[Theorem]) -> Theorem:
    """Prove that two terms are equal, if they differ only by the sides of `equations`."""
    known = {(get_text(x.left), get_text(x.right)): x for x in equations}

    def visit(a: Term, b: Term) -> Template:
        if get_text(a) == get_text(b):
            return t"(eq_refl {a})"
        if equation := known.get((get_text(a), get_text(b))):
            return t"{equation}"
        (head, operands), other = split(a), split(b)
        if head != other.head or not operands:
            raise CoqExportError(f"{a.text[:80]} and {b.text[:80]} are not congruent")
        proofs = list(map(visit, operands, other.operands, strict=True))
        sides = [*operands, *other.operands]
        if head == "Total":
            return t"(Total_ext n {sides:fun} (fun i Hi => {proofs}))"
        if head == "Apply":
            matrix = ungroup(a).arguments[0]
            return t"(Apply_ext n {matrix:fun} {sides:fun} i (fun i Hi => {proofs}))"
        return t"({'f_equal' if len(proofs) == 1 else 'f_equal2'} {get_head(a)} {proofs})"

    return equate(left, right, visit(left, right))


def make_general_power(base: Term, exponent: Term) -> Term:
    """Return the power that is printed as `power base exponent`, whatever the exponent is."""
    return make_term("power", base, group(exponent))


def generalise_power(base: Term, exponent: Term | mpq) -> Theorem:
    """Prove that base**exponent, as it is printed, equals `power base exponent`."""
    value = get_literal(exponent) if isinstance(exponent, Term) else exponent
    exponent = exponent if value is None else make_number(value)
    lemma = {1: "power_one", -1: "power_inverse", mpq(1, 2): "power_half"}.get(value)
    if lemma:
        proof = t"{lemma} {base}"
    elif value is not None and value.denominator == 1:
        proof = t"power_integer {base} ({value})%Z"
    else:
        proof = t"eq_refl"
    return equate(group(base) ** exponent, make_general_power(base, exponent), proof)
