"""A ball of the weighted metric (16), cut by the convex constraints of a formula's domain."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import sympy as sp

from symarc.analysis.derivatives import WEIGHT
from symarc.numeric.arithmetics.floats import Floats
from symarc.numeric.arithmetics.intervals import Interval, Intervals
from symarc.numeric.arithmetics.protocol import Array
from symarc.numeric.columns import Column
from symarc.numeric.evaluator import get_evaluator
from symarc.numeric.program import Program
from symarc.states.domain_checks import validate_inputs
from symarc.states.state import State
from symarc.symbolic.constraints import Constraint
from symarc.symbolic.exact import to_float
from symarc.symbolic.formula import Formula
from symarc.symbolic.natural_domain import collect_constraints
from symarc.symbolic.operators import Operator, P, f
from symarc.symbolic.variations import differentiate_along


class MetricBall:
    """The states within `radius` of `centre`, in offsets ξ = (f - f₀)/w and η = w·(P - P₀).

    An offset is the 2n numbers (ξ, η) along the last axis, and its norm is max |ξ| + Σ |η|.
    Only affine constraints cut the ball: a derivative bounds a Lipschitz constant on a convex set.
    """

    def __init__(self, formula: Formula, centre: State, radius: sp.Expr, weight: Column) -> None:
        self.formula, self.centre, self.exact_radius = formula, centre, radius
        self.columns, self.weight_column = validate_inputs(formula, centre), weight
        self.n, self.is_simplex = centre.n, formula.declarations.P == "simplex"
        enclosures = {name: Interval.from_column(column) for name, column in self.columns.items()}
        self.enclosures = {name: x for name, x in enclosures.items() if x.low.ndim == 1}
        self.intervals = Intervals(self.n, {k: x for k, x in enclosures.items() if x.low.ndim == 2})
        self.floats = Floats(self.n, {k: self.columns[k].floats for k in self.intervals.matrices})
        self.radius = float(self.intervals.constant(radius).high)
        self.weight = Interval.from_column(weight)
        # A state is origin + scale·offset.
        self.origin = join_intervals(enclosures["f"], enclosures["P"])
        self.scale = join_intervals(self.weight, self.weight.invert())

    @cached_property
    def constraints(self) -> list[Constraint]:
        """Every constraint on f and P, but for the total mass on the simplex."""
        formula = self.formula
        masses = [Constraint(P, ">=")] * (formula.declarations.P != "real")
        constraints = *masses, *formula.constraints, *collect_constraints(formula.normal)
        return [c for c in dict.fromkeys(constraints) if c.expr.has(f, P)]

    @cached_property
    def coordinate_range(self) -> Interval:
        """The range of each entry of (f, P) that the constraints on that entry alone allow."""
        lows, highs = np.full((2, self.n), -np.inf), np.full((2, self.n), np.inf)
        for constraint in filter(_is_coordinate_bound, self._affine_constraints):
            row, variable = (0, f) if constraint.expr.has(f) else (1, P)
            slope = constraint.expr.diff(variable)
            root = -constraint.expr.xreplace({variable: sp.S.Zero}) / slope
            slopes, roots = self.get_program(slope, root).run(self.intervals, self.enclosures)
            is_equality = (constraint.relation == "==") & (slopes.min_magnitude > 0)
            lows[row] = np.fmax(
                lows[row], np.where(is_equality | (slopes.low > 0), roots.low, np.nan)
            )
            highs[row] = np.fmin(
                highs[row], np.where(is_equality | (slopes.high < 0), roots.high, np.nan)
            )
        return Interval(lows.ravel(), highs.ravel())

    @cached_property
    def bounding_box(self) -> Interval:
        """A box that holds every offset."""
        allowed = (self.coordinate_range - self.origin) / self.scale
        radii = np.full(2 * self.n, self.radius)
        return self.contract_box(Interval(-radii, radii).clip(allowed.low, allowed.high))

    def contract_box(self, box: Interval, radius: float | None = None) -> Interval:
        """Shrink a box of offsets around its part in the ball. If there is none, low > high."""
        n, radius = self.n, self.radius if radius is None else radius
        f_offset, P_offset = box[..., :n], box[..., n:]
        f_distance = f_offset.min_magnitude.max(-1, keepdims=True)
        P_distances = Interval.of(P_offset.min_magnitude)
        P_distance = P_distances.sum()
        f_radius = (radius - P_distance).high
        P_budget = radius - Interval.of(f_distance)
        P_radii = (P_budget - P_distance + P_distances).high
        P_offset = P_offset.clip(-P_radii, P_radii)
        if self.is_simplex:
            P_offset = self._contract_masses(P_offset, P_budget)
        return join_intervals(f_offset.clip(-f_radius, f_radius), P_offset)

    def _contract_masses(self, P_offset: Interval, budget: Interval) -> Interval:
        # Mass that one point gains leaves others, which costs at least the minimum weight.
        share = self.weight / (self.weight + self.weight.low.min())
        limit = (budget * share).high
        P_offset = P_offset.clip(-limit, limit)
        change = P_offset / self.weight
        low, high = Interval.of(change.low), Interval.of(change.high)
        balance = Interval((high - high.sum()).low, (low - low.sum()).high) * self.weight
        return P_offset.clip(balance.low, balance.high)

    def may_intersect(self, box: Interval) -> np.ndarray:
        """Return False for each contracted box that is proved to hold no state."""
        is_possible = np.all(box.low <= box.high, axis=-1)
        for constraint in self._affine_constraints:
            if not _is_coordinate_bound(constraint):
                (x,) = self.get_program(constraint.expr).run(self.intervals, self.enclose(box))
                is_violated = (x.high < 0) | ((x.low > 0) & (constraint.relation == "=="))
                is_possible &= ~is_violated.any(-1)
        return is_possible

    def enclose(self, box: Interval) -> dict[str, Interval]:
        """Return the inputs of a program, for all the states of a box of offsets."""
        allowed = self.coordinate_range
        states = (self.origin + self.scale * box).clip(allowed.low, allowed.high)
        return self.enclosures | {"f": states[..., : self.n], "P": states[..., self.n :]}

    def get_float_inputs(self, offsets: Array) -> dict[str, Array]:
        """Return the inputs of a program in floats, for some offsets."""
        states = self.origin.midpoint + self.scale.midpoint * offsets
        return self._float_parameters | {"f": states[..., : self.n], "P": states[..., self.n :]}

    def satisfies_constraints(self, inputs: Mapping[str, Array]) -> np.ndarray:
        """Return, in floats, whether each state meets the constraints that are not mere bounds."""
        is_inside = np.ones(len(inputs["f"]), bool)
        for constraint in self._coupling_constraints:
            (values,) = self.get_program(constraint.expr).run(self.floats, inputs)
            # A positive value may underflow to 0. The witness is checked exactly in the end.
            is_inside &= np.isin(np.sign(values), [0, *constraint.allowed_signs]).all(-1)
        return is_inside

    def get_program(self, *expressions: sp.Expr) -> Program:
        return get_evaluator(expressions, self.formula.vectors, "the domain", True).program

    @cached_property
    def _float_parameters(self) -> dict[str, Array]:
        """The scalar inputs serve programs that were lowered before `with_values`."""
        scalars = self.formula.declarations.scalar_values
        inputs = {symbol.name: np.array(to_float(x)) for symbol, x in scalars.items()}
        inputs |= {name: self.columns[name].floats for name in self.enclosures}
        return inputs | {WEIGHT: self.weight.midpoint}

    @cached_property
    def _coupling_constraints(self) -> list[Constraint]:
        bounds = set(filter(_is_coordinate_bound, self._affine_constraints))
        return [c for c in self.constraints if c not in bounds]

    @cached_property
    def _affine_constraints(self) -> list[Constraint]:
        def is_affine(expr: sp.Expr) -> bool:
            vectors, direction = self.formula.vectors, self.formula.get_direction_symbol()
            slopes = (differentiate_along(expr, x, direction, vectors) for x in (f, P))
            return not any(slope.has(f, P) for slope in slopes)

        return [c for c in self.constraints if c.relation != "!=" and is_affine(c.expr)]


def _is_coordinate_bound(constraint: Constraint) -> bool:
    expr = constraint.expr
    return not expr.has(Operator) and expr.has(f) != expr.has(P)


def join_intervals(f_part: Interval, P_part: Interval) -> Interval:
    return Interval(
        np.concatenate([f_part.low, P_part.low], -1), np.concatenate([f_part.high, P_part.high], -1)
    )
