"""Whether a matrix of exact numbers is positive semidefinite."""

from fractions import Fraction

import numpy as np
import sympy as sp
from flint import fmpq, fmpq_mat

from symarc import limits
from symarc.errors import InputError
from symarc.symbolic.arrays import ExactArray
from symarc.symbolic.constants import get_sign

_MAX_IRRATIONAL_ROWS = 6


def is_semidefinite(rows: list[list[sp.Rational]]) -> bool:
    """Decide a symmetric matrix of fractions: its characteristic polynomial must alternate."""
    polynomial = fmpq_mat([[fmpq(x.p, x.q) for x in row] for row in rows]).charpoly()
    return all(c * (-1) ** k >= 0 for k, c in enumerate(reversed(polynomial.coeffs())))


def is_definite_by_cholesky(form: np.ndarray, shift: Fraction, largest: float) -> bool:
    """Return whether form - shift is definite by a margin that covers all rounding.

    If Cholesky's method ends in floats, the matrix is within (n + 2)·2⁻⁵³·trace of a semidefinite
    one. Each entry of ours is off by under 64·2⁻⁵³·scale, which moves an eigenvalue n times that.
    """
    n, scale = len(form), 8 * largest + abs(float(shift))  # no entry exceeds it
    margin = 2 * n * (n + 66) * 2.0**-53 * scale
    try:
        np.linalg.cholesky(form - (float(shift) + margin) * np.eye(n))
    except np.linalg.LinAlgError:
        return False
    return True


def is_definite(matrix: np.ndarray) -> bool:
    """Return whether floats prove xᵀKx > 0, however the rows of the rounded `matrix` are scaled."""
    diagonal = matrix.diagonal()
    if not (np.isfinite(matrix).all() and diagonal.min() > 1e-280):
        return False
    scales = np.ldexp(1.0, -(np.frexp(diagonal)[1] // 2))  # powers of 2 scale exactly
    with np.errstate(all="ignore"):
        scaled = matrix * scales * scales[:, None]
    largest = float(abs(scaled).max())
    return largest < 1e100 and is_definite_by_cholesky(
        (scaled + scaled.T) / 2, Fraction(0), largest
    )


def require_semidefinite(matrix: ExactArray, name: str) -> None:
    prefix = f"{name} is declared 'psd matrix', and"
    if not np.array_equal(matrix.given, matrix.given.T):
        raise InputError(f"{prefix} is not symmetric; use ({name} + {name}.T)/2")
    if is_definite(matrix.floats):
        return
    min_eigenvalue, rounding = 0.0, 1.0
    if np.isfinite(matrix.floats).all():
        spectrum = np.linalg.eigvalsh(matrix.floats)
        min_eigenvalue, rounding = (
            spectrum[0],
            1e-14 * len(matrix) * np.abs(spectrum).max() + 1e-300,
        )
    if min_eigenvalue < -rounding:
        raise InputError(
            f"{prefix} has the eigenvalue {min_eigenvalue:.3g}; change it, or declare it as "
            f"'matrix'"
        )
    remedy = f"add {3 * rounding:.1e} to its diagonal, or declare it as 'matrix'"
    coefficients = _compute_coefficient_signs(matrix)
    if coefficients is None:
        raise InputError(f"{prefix} is near singular and past the limit for a proof; {remedy}")
    # A symmetric matrix has no negative eigenvalue iff its characteristic polynomial alternates.
    if any(sign * (-1) ** k < 0 for k, sign in enumerate(coefficients)):
        raise InputError(
            f"{prefix} has an eigenvalue just under 0, as rounding may cause; {remedy}"
        )


def _compute_coefficient_signs(matrix: ExactArray) -> list[int] | None:
    """Return the signs of the characteristic polynomial's coefficients, the leading one first."""
    if len(matrix) > limits.EXACT_MATRIX_ROWS:
        return None
    if all(entry.is_Rational for entry in matrix.exact.flat):
        rows = fmpq_mat([[fmpq(entry.p, entry.q) for entry in row] for row in matrix.exact])
        return [(c > 0) - (c < 0) for c in reversed(rows.charpoly().coeffs())]
    if len(matrix) > _MAX_IRRATIONAL_ROWS:
        return None
    entries = sp.Matrix(matrix.exact).to_DM()
    return [get_sign(entries.domain.to_sympy(c)) for c in entries.charpoly()]
