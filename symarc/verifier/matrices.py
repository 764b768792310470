"""A rigorous test that a constant matrix is positive semidefinite."""

from collections.abc import Sequence

from flint import arb_mat, fmpq, fmpq_mat
lazy import numpy as np

from symarc import limits
from symarc.precision import precision
from symarc.verifier.components import evaluate_constants
from symarc.verifier.context import Context, Entries
from symarc.verifier.terms import Term

_BITS = 128


def is_semidefinite(
    size: int, combination: Sequence[tuple[Term, Entries]], is_centred: bool = False
) -> bool:
    """Return whether v'Av >= 0 for every v, or for every v of sum 0 if `is_centred`.

    A is the sum of the matrices in `combination`, each times its coefficient.
    """
    constants = list({x: None for c, entries in combination for x in (c, *entries)})
    balls = dict(zip(constants, evaluate_constants(constants, _BITS), strict=True))
    # The columns are the unit vectors, or their differences from the last one.
    rank = size - is_centred
    basis = [(i == j) - (i == rank) for i in range(size) for j in range(rank)]

    def build_form[M: (arb_mat, fmpq_mat)](kind: type[M], values: dict[Term, object]) -> M:
        matrices = (kind(size, size, [values[x] for x in m]) * values[c] for c, m in combination)
        matrix, columns = sum(matrices, start=kind(size, size)), kind(size, rank, basis)
        return columns.transpose() * (matrix + matrix.transpose()) * columns

    with precision(_BITS):
        if rank == 0 or _is_definite(build_form(arb_mat, balls)):
            return True
    context = Context({})
    numbers = {x: context.normalise(x).constant for x in constants}
    if size > limits.EXACT_MATRIX_ROWS or None in numbers.values():
        return False
    exact = {x: fmpq(str(number)) for x, number in numbers.items()}
    # The eigenvalues are real, so none is negative if these coefficients are nonnegative.
    return all(c >= 0 for c in (-build_form(fmpq_mat, exact)).charpoly().coeffs())


def _is_definite(matrix: arb_mat) -> bool:
    """Check in balls that X'AX is strictly diagonally dominant, for an X computed in floats."""
    size = matrix.nrows()
    try:
        floats = np.array([float(x) for x in matrix.entries()]).reshape(size, size)
        with np.errstate(all="ignore"):
            inverse = arb_mat(np.linalg.inv(np.linalg.cholesky(floats)).tolist())
    except np.linalg.LinAlgError:
        return False
    rows = (inverse * matrix * inverse.transpose()).tolist()
    return all(2 * row[i] > sum(map(abs, row)) for i, row in enumerate(rows))
