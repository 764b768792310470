"""The nodes and weights of a quadrature rule on one interval, exact at any precision."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import flint
import gmpy2
import numpy as np
import sympy as sp
from flint import arb, fmpq

from symarc.errors import PrecisionError
from symarc.numeric.arithmetics.bounded import UNIT_ROUNDOFF
from symarc.numeric.columns import Index, to_column
from symarc.numeric.evaluator import get_evaluator
from symarc.precision import precision, refine_precision
from symarc.states.computed_column import ComputedColumn
from symarc.symbolic.constants import get_sign, to_ball
from symarc.symbolic.exact import to_float


@dataclass(frozen=True)
class UniformNodes(ComputedColumn):
    """The nodes first + i·width."""

    first: sp.Expr
    width: sp.Expr
    point_count: int

    def __len__(self) -> int:
        return self.point_count

    @cached_property
    def _integers(self) -> tuple[int, int, int] | None:
        """Node i is (start + i·stride)/denominator, if the nodes are rational."""
        if not (self.first.is_Rational and self.width.is_Rational):
            return None
        denominator = math.lcm(self.first.q, self.width.q)
        return int(self.first * denominator), int(self.width * denominator), denominator

    @cached_property
    def floats(self) -> np.ndarray:
        if self._divides_exactly and self._integers:
            start, stride, denominator = self._integers
            return (np.arange(self.point_count, dtype=float) * stride + start) / denominator
        i, node = self._nearest_to_zero
        return np.arange(-i, self.point_count - i, dtype=float) * to_float(self.width) + to_float(
            node
        )

    @property
    def rounding(self) -> float:
        return UNIT_ROUNDOFF if self._divides_exactly else 12 * UNIT_ROUNDOFF

    @property
    def residual_rounding(self) -> float:
        return 2.0**-90

    def estimate_residuals(self) -> np.ndarray:
        (anchor, node), offset = self._nearest_to_zero, sp.Symbol("offset")
        offsets = to_column(np.arange(-anchor, self.point_count - anchor, dtype=float), "offset")
        offsets.residuals = np.zeros(self.point_count)  # integers are exact
        evaluator = get_evaluator((node + offset * self.width,), frozenset({offset}))
        return evaluator.estimate_residuals({offset.name: offsets}, self)

    def get_balls_at(self, index: Index) -> np.ndarray:
        indices = self.expand_index(index).tolist()
        if self._integers:
            start, stride, denominator = self._integers
            return np.array([arb(fmpq(start + i * stride, denominator)) for i in indices])
        anchor, node = self._nearest_to_zero
        base, width = to_ball(node), to_ball(self.width)
        return np.array([base + (i - anchor) * width for i in indices])

    def get_exact_at(self, index: Index) -> np.ndarray:
        return np.array([self.first + i * self.width for i in self.expand_index(index).tolist()])

    def get_fractions_at(self, index: np.ndarray) -> np.ndarray | None:
        if not self._integers:
            return None
        start, stride, denominator = self._integers
        return (index.astype(object) * stride + start) / gmpy2.mpq(denominator)

    @property
    def _divides_exactly(self) -> bool:
        if not self._integers:
            return False
        start, stride, denominator = self._integers
        return max(abs(start) + self.point_count * stride, denominator) < 2**53

    @cached_property
    def _nearest_to_zero(self) -> tuple[int, sp.Expr]:
        """The index and value of the node from which offsets add without cancellation."""
        i = round(min(max(to_float(-self.first / self.width), 0), self.point_count - 1))
        node = self.first + i * self.width
        return i, node if get_sign(node) else sp.S.Zero


@dataclass(frozen=True)
class GaussColumn(ComputedColumn):
    """centre + scale·x, for the nodes x or the weights x of Gauss-Legendre on [-1, 1]."""

    centre: sp.Expr
    scale: sp.Expr
    point_count: int
    is_weights: bool

    def __len__(self) -> int:
        return self.point_count

    @cached_property
    def floats(self) -> np.ndarray:
        def attempt(guard_bits: int) -> np.ndarray | None:
            balls = self.to_balls()
            return balls.astype(float) if min(map(arb.rel_accuracy_bits, balls)) >= 60 else None

        if (floats := refine_precision(attempt, 64)) is None:
            raise PrecisionError("a Gauss node cannot be distinguished from 0; change the range")
        return floats

    @property
    def rounding(self) -> float:
        return 2 * UNIT_ROUNDOFF

    def get_balls_at(self, index: Index) -> np.ndarray:
        indices = self.expand_index(index)
        if 4 * len(indices) < self.point_count:
            unit = np.array([_compute_legendre_root(self.point_count, k) for k in indices.tolist()])
        else:
            unit = _compute_legendre_rule(self.point_count, flint.ctx.prec)[indices]
        return unit[:, int(self.is_weights)] * to_ball(self.scale) + to_ball(self.centre)

    def get_exact_at(self, index: Index) -> np.ndarray:
        function = LegendreWeight if self.is_weights else LegendreNode
        indices = self.expand_index(index).tolist()
        return np.array([self.centre + self.scale * function(self.point_count, k) for k in indices])


class LegendreNode(sp.Function):
    """The root k of the Legendre polynomial of degree m, counted upwards from 0."""

    _component, _parity = 0, -1

    @classmethod
    def eval(cls, m: sp.Integer, k: sp.Integer) -> sp.Expr | None:
        if 2 * k == m - 1 and cls._parity < 0:
            return sp.S.Zero
        return cls._parity * cls(m, m - 1 - k) if 2 * k < m - 1 else None

    def enclose(self) -> arb:
        return _compute_legendre_root(*map(int, self.args))[self._component]

    def _eval_evalf(self, prec: int) -> sp.Float:
        with precision(prec + 20):
            mantissa, exponent = self.enclose().mid().man_exp()
        return sp.Float(int(mantissa) * sp.Integer(2) ** int(exponent), precision=prec)


class LegendreWeight(LegendreNode):
    """The Gauss weight at that root."""

    _component, _parity = 1, 1


def _compute_legendre_root(point_count: int, k: int) -> tuple[arb, arb]:
    node, weight = arb.legendre_p_root(point_count, point_count - 1 - k, weight=True)
    return arb(0) if 2 * k == point_count - 1 else node, weight


@lru_cache(maxsize=8)
def _compute_legendre_rule(point_count: int, bits: int) -> np.ndarray:
    with precision(bits):
        upper = [
            _compute_legendre_root(point_count, k) for k in range(point_count // 2, point_count)
        ]
        return np.array([(-x, w) for x, w in reversed(upper[point_count % 2 :])] + upper)
