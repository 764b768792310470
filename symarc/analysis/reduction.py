"""The equations of an equilibrium, modulo a constant in f where that constant does not matter.

A constant in f changes H at the rate Total(∂₁H), which is also the rate of the total mass. So it
does not matter exactly if that rate is a function of the total mass alone.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp
from flint import arb

from symarc.analysis.derivatives import DIRECTION, FieldDerivatives
from symarc.errors import EquilibriumError, format_truncated
from symarc.numeric.arithmetics.floats import Floats
from symarc.numeric.arithmetics.protocol import Array
from symarc.numeric.columns import Column
from symarc.symbolic.components import Components
from symarc.symbolic.constants import get_sign
from symarc.symbolic.formula import Formula
from symarc.symbolic.normal_form import build_total
from symarc.symbolic.operators import P, Total, f

type BoundProgram = Callable[[Mapping[str, Array]], list[Array]]

_MASS = sp.Dummy("mass")
_INVARIANCE_TOLERANCE = 1e-7


class Symmetry(Enum):
    NONE = auto()  # 2n unknowns
    FIXED_MASS = auto()  # 2n - 2: a constant in f does not matter, and the mass is conserved
    FREE_MASS = auto()  # 2n - 1: a constant in f does not matter, and the mass is the last unknown


@dataclass(frozen=True)
class Reduction:
    """Coordinates for the unknowns: fᵢ - fₖ and Pᵢ for i ≠ k, which are canonical.

    k is `reference`. Without a symmetry, they are f and P. Any arithmetic's arrays will do.
    """

    symmetry: Symmetry
    n: int
    reference: int

    def reduce(self, f_part: Array, P_part: Array) -> Array:
        """Return the coordinates of a state, or of a rate."""
        if f_part.shape != P_part.shape:
            f_part, P_part = np.broadcast_arrays(f_part, P_part)
        if self.symmetry is Symmetry.NONE:
            return np.concatenate([f_part, P_part], -1)
        k, others = self.reference, self._other_indices
        parts = [f_part[..., others] - f_part[..., k : k + 1], P_part[..., others]]
        if self.symmetry is Symmetry.FREE_MASS:
            parts.append(P_part.sum(-1, keepdims=True))
        return np.concatenate(parts, -1)

    def expand(
        self, coordinates: Array, first_f: arb | int = 0, mass: arb | int = 0
    ) -> tuple[Array, Array]:
        """Return f and P, given also the f[0] and the mass that the coordinates may leave out."""
        n, others = self.n, self._other_indices
        if self.symmetry is Symmetry.NONE:
            return coordinates[..., :n], coordinates[..., n:]
        f_part, P_part = np.zeros((2, *coordinates.shape[:-1], n), coordinates.dtype)
        f_part[..., others] = coordinates[..., : n - 1]
        f_part = f_part - f_part[..., :1] + np.array([first_f])
        f_part[..., 0] = first_f
        P_part[..., others] = masses = coordinates[..., n - 1 : 2 * n - 2]
        total = coordinates[..., -1][()] if self.symmetry is Symmetry.FREE_MASS else mass
        P_part[..., self.reference] = total - masses.sum(-1)
        return f_part, P_part

    @cached_property
    def size(self) -> int:
        return len(self.reduce(np.zeros(self.n), np.zeros(self.n)))

    def compute_jacobian(
        self, product: BoundProgram, inputs: Mapping[str, Array], dtype: type = float
    ) -> Array:
        """Return the reduced Jacobian, given the program of J·v in an arithmetic of `dtype`."""
        basis: list[Array] = [part.astype(dtype) for part in self._basis]
        columns = self.reduce(*product({**inputs, **dict(zip(DIRECTION, basis, strict=True))}))
        return (columns if columns.ndim == 2 else np.tile(columns, (self.size, 1))).T

    @cached_property
    def _other_indices(self) -> Array:
        return np.delete(np.arange(self.n), self.reference)

    @cached_property
    def _basis(self) -> tuple[Array, Array]:
        return self.expand(np.eye(self.size, dtype=int))


get_reduction = lru_cache(maxsize=16)(Reduction)


def find_symmetry(
    formula: Formula, derivatives: FieldDerivatives, columns: Mapping[str, Column]
) -> Symmetry:
    """Return a symmetry only if it is proved. Raise if the mass changes at a constant rate."""
    n, mass = len(columns["f"]), sp.S.One if formula.declarations.P == "simplex" else _MASS
    rate = _get_mass_rate(formula).xreplace({_MASS: mass})
    is_generic = not rate.has(f, P, Total)
    if not is_generic:
        if not _is_numerically_invariant(derivatives, columns):
            return Symmetry.NONE
        rate = _simplify_at_size(rate, columns, n, mass)
    if rate.free_symbols - {_MASS}:
        return Symmetry.NONE
    if rate.has(_MASS):
        return Symmetry.FREE_MASS
    if get_sign(rate):
        raise EquilibriumError(
            f"there is no equilibrium, since Total(P) changes at the constant rate "
            f"{format_truncated(rate)}",
            "change the formula",
            "no_convergence",
        )
    return Symmetry.FIXED_MASS


@lru_cache(maxsize=32)
def _get_mass_rate(formula: Formula) -> sp.Expr:
    return build_total(formula.d1, formula.vectors).xreplace({Total(P): _MASS})


def _is_numerically_invariant(derivatives: FieldDerivatives, columns: Mapping[str, Column]) -> bool:
    """Return False if a constant in f clearly changes the rate of P, near the initial state."""
    n, random = len(columns["f"]), np.random.default_rng(0)
    inputs = {name: column.floats for name, column in columns.items()}
    inputs["f"] = inputs["f"] + random.random(n) / 64
    f_directions = np.stack([np.ones(n), random.normal(size=n), np.zeros(n)])
    P_directions = np.stack([np.zeros(n), np.zeros(n), random.normal(size=n)])
    inputs |= dict(zip(DIRECTION, (f_directions, P_directions), strict=True))
    parts = derivatives.product.run(Floats(n, inputs), inputs)
    f_rates, P_rates = (np.broadcast_to(x, (3, n)) for x in parts)
    change = max(np.ptp(f_rates[0]), abs(P_rates[0]).max())
    return not change > _INVARIANCE_TOLERANCE * max(abs(f_rates).max(), abs(P_rates).max())


def _simplify_at_size(
    rate: sp.Expr, columns: Mapping[str, Column], n: int, mass: sp.Expr
) -> sp.Expr:
    """Substitute the parameters' values, and expand the sums if the result is not 0."""
    entries = {x: columns[x.name].to_exact() for x in rate.free_symbols - {f, P, _MASS}}
    components = Components(n, entries)
    constants = (total for total in rate.atoms(Total) if not total.has(f, P, _MASS))
    rate = sp.expand(rate.xreplace({total: components.expand_scalar(total) for total in constants}))
    if not rate.has(f, P):
        return rate
    masses = [sp.Dummy(real=True) for _ in range(n - 1)]
    state = {f: [sp.Dummy(real=True) for _ in range(n)], P: [*masses, mass - sp.Add(*masses)]}
    return sp.expand(Components(n, entries | state).expand_scalar(rate))
