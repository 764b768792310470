"""Proofs that a quadratic form with constant coefficients is nonnegative, by sums of squares."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import isqrt

from gmpy2 import mpq

from symarc.coq.errors import CoqExportError
from symarc.coq.facts import read_polynomial
from symarc.coq.lemmas import conclude, evaluate_claim
from symarc.coq.syntax import group, make_difference, make_negation, make_product, make_sum
from symarc.coq.theorems import Theorem, derive, state_equation
from symarc.verifier.components import evaluate_constants
from symarc.verifier.terms import Claim, Term, make_number

type Matrix[T] = list[list[T]]

_PRECISIONS = (16, 32, 64, 128)  # the bits of an approximate Cholesky factor


def prove_nonnegative_form(
    form: Term,
    matrix: Matrix[Term],
    vector: Sequence[Term],
    total: Theorem | None,
    constants: Sequence[Term],
) -> Theorem:
    """Prove form >= 0, where `form` equals vector'*matrix*vector, which is linear in `constants`.

    `total` says that the sum of `vector` is 0, if the proof may use that.
    """
    size = len(vector)
    doubled = [[make_sum([matrix[i][j], matrix[j][i]]) for j in range(size)] for i in range(size)]
    last = doubled[-1]
    if total:  # The last entry is minus the sum of the others.
        doubled = [
            [
                make_sum([c, make_negation(row[-1]), make_negation(last[j]), last[-1]])
                for j, c in enumerate(row[:-1])
            ]
            for row in doubled[:-1]
        ]
    for bits in _PRECISIONS:
        if (parts := _decompose_approximately(doubled, vector, bits)) is not None:
            # Coq's `field` is slow on long fractions, so they become variables.
            scale, opaque = 4**bits, [x for x in constants if not x.text.lstrip("-").isdigit()]
            break
    else:
        parts, scale, opaque = [*_decompose_exactly(doubled, vector)], 1, []
    if total:
        slopes = (make_sum([c, c, make_negation(last[-1])]) for c in last)
        multiplier = make_product(
            [make_number(scale), make_sum(map(make_product, zip(slopes, vector, strict=True)))]
        )
        multiple = Claim(make_product([total.left, multiplier]), ">=")
        parts.append(derive(multiple, t"Req_le_sym _ _ (Rmult_eq_0_compat_r _ _ {total})"))
    scaled, terms = make_product([make_number(2 * scale), form]), [x.right for x in parts]
    identity = conclude(state_equation(scaled, make_sum(terms)), [], "field", opaque, {*opaque})
    proof = t"{parts[0]}" if parts else t"(Rle_refl 0)"
    for part in parts[1:]:
        proof = t"(Rplus_le_le_0_compat _ _ {proof} {part})"
    positive = derive(Claim(scaled, ">="), t"rule_rewrite (Rle 0) {identity} {proof}")
    return conclude(Claim(form, ">="), [positive], opaque=[form])


def _decompose_approximately(
    matrix: Matrix[Term], vector: Sequence[Term], bits: int
) -> list[Theorem] | None:
    """Split 4**bits times a definite form into squares, and a rest with a dominant diagonal."""
    size, scale = len(matrix), 4**bits
    values = [[_round_down(x, 2 * bits) for x in row] for row in matrix]
    error = isqrt(max([0, *(values[k][k] for k in range(size))])) + 3
    rows: Matrix[int] = []
    for k in range(size):
        rest = [values[k][j] - sum(row[k] * row[j] for row in rows) for j in range(size)]
        if (pivot := rest[k] - size * error) <= 0:
            return None
        rows.append([0] * k + [isqrt(pivot)] + [c // isqrt(pivot) for c in rest[k + 1 :]])

    def get_rest(i: int, j: int, margin: int = 0) -> Term:
        known = make_number(sum(row[i] * row[j] for row in rows) + margin)
        return make_difference(make_product([make_number(scale), matrix[i][j]]), known)

    parts = [_prove_square(make_number(1), row, vector) for row in rows]
    for k in range(size):
        parts.append(_prove_square(get_rest(k, k, (size - 1) * error), [0] * k + [1], vector))
    for i, j in combinations(range(size), 2):
        x, y, bound, deviation = vector[i], vector[j], make_number(error), get_rest(i, j)
        limits = [
            evaluate_claim(Claim(z, ">="))
            for z in (make_sum([bound, deviation]), make_difference(bound, deviation))
        ]
        term = make_sum(
            [
                make_product([make_number(2), deviation, x, y]),
                make_product([bound, make_sum([x**2, y**2])]),
            ]
        )
        parts.append(derive(Claim(term, ">="), t"absorb_product {x} {y} {limits}"))
    return parts


def _decompose_exactly(terms: Matrix[Term], vector: Sequence[Term]) -> Iterator[Theorem]:
    """Complete the squares of a singular form, whose coefficients must be rational."""
    matrix: Matrix[mpq] = [[read_polynomial(x).constant for x in row] for row in terms]
    if any(c is None for row in matrix for c in row):
        raise CoqExportError("a given matrix with irrational entries is singular, or nearly so")
    for k in range(len(matrix)):
        row, pivot = matrix[k], matrix[k][k]
        if pivot:
            yield _prove_square(make_number(pivot), [c / pivot for c in row], vector)
            matrix = [[c - x[k] * row[j] / pivot for j, c in enumerate(x)] for x in matrix]


def _round_down(constant: Term, bits: int) -> int:
    """Return an integer within 2 of constant*2**bits, and not above it."""
    mantissa, exponent = map(int, evaluate_constants([constant], 4 * bits)[0].lower().man_exp())
    return int(mantissa * mpq(2) ** (exponent + bits) // 1)


def _prove_square(weight: Term, row: Sequence[mpq], vector: Sequence[Term]) -> Theorem:
    products = (make_product([make_number(c), x]) for c, x in zip(row, vector, strict=False) if c)
    term = make_product([weight, group(make_sum(products)) ** 2])
    sign = evaluate_claim(Claim(weight, ">="))
    return derive(Claim(term, ">="), t"Rmult_le_pos _ _ {sign} (pow2_ge_0 _)")
