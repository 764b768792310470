"""The types of the numbers that public functions take and return."""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

lazy import mpmath
lazy import numpy as np
lazy import sympy as sp

# Read exactly: a float is the shortest decimal that prints as it, and text may be "1/3" or "pi".
type NumberLike = int | float | str | Fraction | Decimal | np.number | mpmath.mpf | sp.Expr
type VectorLike = Sequence[NumberLike] | np.ndarray
type MatrixLike = Sequence[VectorLike] | np.ndarray
type FormulaLike = str | sp.Expr
type Result = np.float64 | mpmath.mpf  # the second, if `digits` is given
