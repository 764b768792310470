"""The paper's system, and its printed formulas in ball arithmetic, for the sampled checks."""

import numpy as np
import sympy as sp
from flint import arb

from symarc import Hamiltonian, State, minimum_free_energy
from symarc.theory import ArcHamiltonianSystem, Enclosure

H = minimum_free_energy()  # for every real f, and so on the M of every weight
ON_M = minimum_free_energy("weight")
SYSTEM = ArcHamiltonianSystem(H)
FIGURE_5 = State([2, 1, "1/2"])


def get_field(plane: Hamiltonian, x: sp.Expr, z: sp.Expr) -> sp.Matrix:
    """Return the derived field (-∂₂H, ∂₁H) of a Hamiltonian on one point, at (x, z)."""
    finite = plane.on(1)
    field = sp.Matrix([-finite.d2[0], finite.d1[0]])
    return field.xreplace({finite.f[0]: x, finite.P[0]: z})


def enclose_partition(point: Enclosure) -> arb:
    """Return a ball that contains Z."""
    return np.exp(-point.f) @ point.P


def enclose_density(point: Enclosure) -> np.ndarray:
    """Return balls that contain f_*."""
    return np.exp(-point.f) / enclose_partition(point)


def enclose_printed_field(point: Enclosure) -> Enclosure:
    """Return balls that contain the field of Theorem 5."""
    ratio = enclose_density(point)
    return Enclosure(ratio + point.f, ratio * point.P - point.P)
