"""Quadratic forms of matrices that are declared semidefinite, or are given by their entries."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from gmpy2 import mpq

from symarc.prover.engine import Goal, NoProofError
from symarc.prover.proofs import Arguments, Proof, group, rewrite
from symarc.prover.squares import diagonalise
from symarc.search.algebra import ZERO, cancel, get_leaves
from symarc.verifier import terms
from symarc.verifier.context import Context
from symarc.verifier.matrices import is_semidefinite
from symarc.verifier.polynomials import Monomial, Polynomial, make_constant
from symarc.verifier.terms import Claim, Term, make_number, make_term, make_total


def has_quadratic_form(summand: Polynomial, context: Context) -> bool:
    return any(_split_form(monomial, context) for monomial in summand.coefficients)


def _split_form(
    monomial: Monomial, context: Context
) -> tuple[Term, Polynomial, Polynomial, Polynomial] | None:
    """Return (K, c, g, h) if `monomial` is c*g*Apply(K, h), for a psd or constant matrix K."""
    applications = [(atom, e) for atom, e in monomial if atom.operator == "Apply"]
    if len(applications) != 1 or applications[0][1] != 1:
        return None
    atom = applications[0][0]
    name = min(atom.term.arguments[0].names)
    if name not in context.semidefinite_matrices and name not in context.arrays:
        return None
    scalars = tuple(x for x in monomial if not x[0].term.is_pointwise)
    vectors = tuple(x for x in monomial if x[0].term.is_pointwise and x[0] is not atom)
    scale, left = Polynomial({scalars: mpq(1)}), Polynomial({vectors: mpq(1)})
    return context.symbols[name], scale, left, atom.argument


def prove_kernel_form(goal: Goal, gap: Polynomial) -> Proof:
    """Prove the goal, which is Total(gap), after bounding each quadratic form by an eigenvalue."""
    context = goal.context
    forms: dict[Term, dict[tuple[Polynomial, Polynomial], Polynomial]] = {}
    for monomial, c in gap.items:
        if parts := _split_form(monomial, context):
            matrix, scale, left, right = parts
            form = forms.setdefault(matrix, {})
            for pair in (left, right), (right, left):
                form[pair] = form.get(pair, ZERO) + scale.scale(c / 2)
    # Matrices with entries are combined where they act on one vector with proportional weights.
    combinations: dict[tuple[Polynomial, Polynomial, bool], dict[Term, mpq]] = {}
    for matrix, form in forms.items():
        for coefficient, vector in diagonalise(goal, form):
            scale = abs(coefficient.items[0][1]) * (goal.get_sign(coefficient) or 1)
            key = coefficient.scale(1 / scale), vector, matrix.name in context.arrays
            combinations.setdefault(key, {})[matrix] = scale
    lemmas, total = [], terms.ZERO
    for (weight, vector, _), matrices in combinations.items():
        lemma = _bound_form(goal, vector, matrices)
        lemmas += [goal.prove(weight), lemma]
        total += group(group(weight.term) * group(lemma.claim.term))
    others = Polynomial({m: c for m, c in gap.items if not _split_form(m, context)})
    if all(x.name in context.semidefinite_matrices for x in forms) and goal.is_plausible(others):
        lemmas.append(goal.prove(others, goal.is_strict))
        return rewrite(goal.claim, total + make_total(group(others.term)), lemmas)
    rest = cancel(goal.polynomial - context.normalise(total), context)
    if any(leaf.term.names & {x.name for x in forms} for leaf in get_leaves(rest)) and len(
        rest
    ) >= len(goal.polynomial):
        raise NoProofError
    lemmas.append(goal.prove(rest, goal.is_strict))
    return rewrite(goal.claim, total + group(rest.term), lemmas)


def _bound_form(goal: Goal, vector: Polynomial, matrices: dict[Term, mpq]) -> Proof:
    """Prove that a combination of forms is at least its least eigenvalue times Total(vector**2)."""
    context, term = goal.context, vector.term
    arguments: Arguments = {
        "vector": term,
        "matrices": {x.name: make_number(c) for x, c in matrices.items()},
    }
    parts = [
        make_number(c) * make_total(term * make_term("Apply", x, term)) for x, c in matrices.items()
    ]
    if all(matrix.name in context.semidefinite_matrices for matrix in matrices):
        if min(matrices.values()) < 0:
            raise NoProofError
        return Proof(Claim(terms.add(*parts), ">="), "semidefinite", arguments)
    is_centred = context.holds(make_total(term), "==")
    samples = goal.engine.get_samples(context, frozenset(x.name for x in matrices))
    floats = sum(float(c) * samples.values[matrix.name][0] for matrix, c in matrices.items())
    size = samples.size
    identity = tuple(terms.ONE if i == j else terms.ZERO for i in range(size) for j in range(size))
    combination = [(make_number(c), context.arrays[x.name]) for x, c in matrices.items()]
    for bound in _round_least_eigenvalue(np.asarray(floats), is_centred):
        goal.engine.budget.add_work(size)
        shift = make_constant(-bound).term
        if is_semidefinite(size, [(shift, identity), *combination], is_centred):
            claim = Claim(terms.add(*parts, shift * make_total(term**2)), ">=")
            return Proof(claim, "semidefinite", arguments | {"shift": shift, "centred": is_centred})
    raise NoProofError


def _round_least_eigenvalue(matrix: np.ndarray, is_centred: bool) -> Iterator[mpq]:
    """Yield the least eigenvalue if it seems to be a simple fraction, and then bounds below it."""
    size = len(matrix)
    basis = np.linalg.svd(np.ones((1, size)))[2][1:].T if is_centred else np.eye(size)
    eigenvalues = np.linalg.eigvalsh(basis.T @ (matrix + matrix.T) @ basis / 2)
    least, scale = (eigenvalues[0], abs(eigenvalues).max()) if len(eigenvalues) else (0.0, 0.0)
    simple = Fraction(least).limit_denominator(1000)
    if abs(simple - least) <= 1e-12 * scale:
        yield mpq(simple)
    yield mpq(f"{least - abs(least) / 500 - 1e-13 * scale:.3e}")
