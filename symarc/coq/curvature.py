"""Chord inequalities for the curvature that is evident from the structure of a term."""

from symarc.coq.equations import equate
from symarc.coq.identities import prove_identity
from symarc.coq.lemmas import conclude
from symarc.coq.scope import Scope
from symarc.coq.segments import Segment, assume_range, interpolate, prove_exact_chord
from symarc.coq.syntax import make_negation, make_product, split, ungroup
from symarc.coq.theorems import Theorem, derive
from symarc.verifier.curvature import AFFINE, get_curvature
from symarc.verifier.rules import get_variable
from symarc.verifier.terms import Claim, Term, make_number, multiply


def prove_chord(term: Term, sign: int, scope: Scope, segment: Segment) -> Theorem:
    """Prove that `term` is convex along `segment`, or concave if `sign` is -1."""
    term, context = ungroup(term), scope.context
    variable, statement = get_variable(context), segment.state_chord(term, sign)
    if term is variable or variable.name not in term.names:
        return prove_exact_chord(sign, segment.parameter, segment.substitute(term))
    for lemma, prove in scope.convex_lemmas:
        if context.normalise(lemma) == context.normalise(term).scale(sign):
            signed = lemma if sign > 0 else make_negation(lemma)
            theorem = conclude(
                segment.state_chord(signed, sign), [prove(segment)], "unfold chord in *; lra"
            )
            return segment.transfer(statement, scope.prove_equal(term, signed), theorem)
    if term.operator == "multiply":
        return _prove_multiple(term, sign, scope, segment)
    head, operands = split(term)
    limits = assume_range(segment.parameter)
    if head == "Rabs":
        return derive(statement, t"chord_Abs {limits} {prove_affine(operands[0], scope, segment)}")
    if head == "Apply":
        return _prove_application(term, sign, scope, segment)
    chords = [prove_chord(x, sign, scope, segment) for x in operands]
    if head == "Total":
        return derive(statement, t"chord_Total {chords:all}")
    return derive(statement, t"chord_{head} {limits * (head != 'Rplus')} {chords}")


def prove_affine(term: Term, scope: Scope, segment: Segment) -> Theorem:
    start, end, middle = segment.substitute(term)
    chords = [prove_chord(term, sign, scope, segment) for sign in (1, -1)]
    return equate(middle, interpolate(start, end, segment.parameter), t"chord_affine {chords}")


def _prove_multiple(term: Term, sign: int, scope: Scope, segment: Segment) -> Theorem:
    (factor,) = (x for x in term.arguments if get_variable(scope.context).name in x.names)
    scale = multiply(*(x for x in term.arguments if x is not factor))
    product, value = make_product([scale, factor]), segment.start.substitute(scale)
    if get_curvature(factor, scope.context) == AFFINE:
        proof = t"chord_scale_affine _ {value} {prove_affine(factor, scope, segment)}"
    else:
        is_nonnegative = scope.enclose(scale).interval.satisfies(">=")
        inner_sign = sign if is_nonnegative else -sign
        signed = scale if is_nonnegative else make_negation(scale)
        bound = segment.start.apply(scope.prove(Claim(signed, ">=")))
        signs = make_product([make_number(sign), make_number(inner_sign), value])
        chord = prove_chord(factor, inner_sign, scope, segment)
        proof = t"chord_scale _ _ {conclude(Claim(signs, '>='), [bound])} ltac:(lra) {chord}"
    theorem = derive(segment.state_chord(product, sign), proof)
    return segment.transfer(segment.state_chord(term, sign), prove_identity(term, product), theorem)


def _prove_application(term: Term, sign: int, scope: Scope, segment: Segment) -> Theorem:
    matrix, operand = term.arguments
    if get_curvature(operand, scope.context) == AFFINE:
        proof = t"chord_Apply_affine _ {matrix:fun} i {prove_affine(operand, scope, segment):all}"
    else:
        inner_sign = sign if scope.arrays.get_entry_range(matrix).satisfies(">=") else -sign
        entries = scope.arrays.prove_entries(matrix, f"(fun c => 0 <= {sign} * {inner_sign} * c)")
        chord = prove_chord(operand, inner_sign, scope, segment)
        proof = t"chord_Apply _ Hi {entries} ltac:(lra) {chord:all}"
    return derive(segment.state_chord(term, sign), proof)
