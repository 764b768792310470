"""Dual pairs, and the first variation from its defining limit (Section 3.1)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import sympy as sp

from symarc import limits
from symarc.aliases import MatrixLike, VectorLike
from symarc.errors import InputError, format_truncated
from symarc.hamiltonian import Hamiltonian, validate_hamiltonian
from symarc.settings import use_numpy_defaults, use_numpy_defaults_in_methods
from symarc.states.domain_checks import validate_inputs
from symarc.states.state import State, validate_state
from symarc.symbolic.arrays import ExactArray
from symarc.symbolic.components import Components
from symarc.symbolic.constants import get_sign
from symarc.symbolic.constraints import Constraint
from symarc.symbolic.definition import Branches, to_public_form
from symarc.symbolic.exact import is_array, to_exact_number
from symarc.symbolic.operators import P, f
from symarc.theory.one_sided import (
    STEP,
    compute_right_derivative,
    replace_branches,
    select_branches,
)
from symarc.validation import validate_callable, validate_integer, validate_iterable

type Vector = tuple[sp.Expr, ...]
type VectorFunction = Callable[[Vector], sp.Expr | int]
type PairingLike = int | MatrixLike
MAX_POINT_COUNT = 20  # of `variations_by_limit`, whose work grows like n⁴


@use_numpy_defaults_in_methods
class DualPair:
    """ℝⁿ paired with ℝⁿ by ⟨x, z⟩ = xᵀBz, where B must separate both spaces (Definition 2).

    `matrix` is B, or an integer n for B = I, which is the pairing (15) on n points.

    >>> DualPair([[0, 1], [2, 0]])([1, 1], [3, "1/2"])
    13/2
    """

    def __init__(self, matrix: PairingLike) -> None:
        if not is_array(matrix):
            self.matrix = sp.eye(
                validate_integer(matrix, "the number of points", 1, limits.SYMBOLIC_POINTS)
            )
            return
        entries = ExactArray(matrix, "the pairing").exact
        if entries.ndim != 2:
            raise InputError("the pairing must be a matrix, or the number of points")
        self.matrix = sp.Matrix(entries.tolist())
        for name, side in ("x", self.matrix.T), ("z", self.matrix):
            if kernel := side.nullspace(simplify=True):
                raise InputError(
                    f"this is no dual pair: {name} = {list(kernel[0])} pairs to 0 with every "
                    "vector; give a square matrix of full rank"
                )

    def __repr__(self) -> str:
        return f"DualPair({self.matrix.tolist()})"

    def __call__(self, x: VectorLike, z: VectorLike) -> sp.Expr:
        n = self.matrix.rows
        return (sp.Matrix([_to_vector(x, n)]) * self.matrix * sp.Matrix(_to_vector(z, n)))[0]


@use_numpy_defaults_in_methods
@dataclass(frozen=True)
class FirstVariation:
    """Every element that satisfies (10): `value` plus any combination of the vectors `gauge`.

    `value` is the one of least Euclidean length.

    >>> first_variation(lambda x: x[0] * x[1], [2, 3]).unique
    True
    """

    value: Vector
    gauge: tuple[Vector, ...]

    @property
    def unique(self) -> bool:
        """Whether `gauge` is empty, which makes this a first variation in Definition 3's sense."""
        return not self.gauge


@use_numpy_defaults
def directional_derivative(function: VectorFunction, x: VectorLike, v: VectorLike) -> sp.Expr:
    """Return the limit (8) of (function(x + λv) - function(x))/λ as λ decreases to 0.

    `function` takes a tuple of SymPy numbers, and uses no floats. The result is exact, and may
    be infinite.

    >>> directional_derivative(lambda x: abs(x[0]) + x[1] ** 2, [0, 3], [-1, 1])
    7
    """
    start = _to_vector(x)
    displaced = tuple(a + STEP * b for a, b in zip(start, _to_vector(v, len(start)), strict=True))
    before, after = (_evaluate_exactly(function, point) for point in (start, displaced))
    if not (before.is_number and (before.is_real or before.evalf().is_real)):
        raise InputError(
            f"the function is {format_truncated(before)} at x; give a point of its domain"
        )
    return to_public_form(compute_right_derivative(after, select_branches(before)), {})


@use_numpy_defaults
def first_variation(
    function: VectorFunction,
    x: VectorLike,
    directions: Iterable[VectorLike] | None = None,
    pair: DualPair | PairingLike | None = None,
) -> FirstVariation:
    """Return each ∂ with ⟨v, ∂⟩ = the limit (8) of `function` at `x`, for v in `directions`.

    This is Definition 3, under the pairing `pair`: a DualPair, or its matrix (default: identity).
    The directions should generate the feasible cone C(x). By default they are ±e₁, ..., ±eₙ,
    and ±(1, ..., 1). A kink with no first variation is an InputError.

    >>> first_variation(lambda P: P[0] ** 2, ["1/2", "1/2"], [[1, -1], [-1, 1]])
    FirstVariation(value=(1/2, -1/2), gauge=((1, 1),))
    """
    n = len(_to_vector(x))
    if directions is None:
        axes = sp.eye(n).col_join(sp.ones(1, n))
        directions = axes.col_join(-axes).tolist()
    directions = validate_iterable(directions, "directions", "vectors")
    rows = [_to_vector(v, n) for v in directions] or [(0,) * n]
    pairing = (pair if isinstance(pair, DualPair) else DualPair(n if pair is None else pair)).matrix
    if pairing.rows != n:
        raise InputError(f"x has {n} entries and the pair has {pairing.rows}; make them equal")
    slopes = sp.Matrix([directional_derivative(function, x, v) for v in rows])
    system = sp.Matrix(rows) * pairing
    dependencies = system.T.nullspace()
    if slopes.has(sp.oo, -sp.oo) or any(get_sign(y.dot(slopes).expand()) for y in dependencies):
        raise InputError(
            f"there is no first variation at this point: the limits (8), "
            f"{format_truncated(list(slopes))}, are not finite and linear in the direction; move "
            f"off the kink or the boundary"
        )
    _require_branch_independence(function, _to_vector(x), sp.Matrix(rows))
    value = (system.pinv() * slopes).expand()
    return FirstVariation(tuple(value), tuple(map(tuple, system.nullspace())))


@use_numpy_defaults
def variations_by_limit(H: Hamiltonian, state: State) -> tuple[FirstVariation, FirstVariation]:
    """Return ∂₁H and ∂₂H at `state`, from the limits (8) along the directions feasible for `H`.

    This does not use `H.d1` or `H.d2`. It is exact, and takes up to 20 points.

    >>> variations_by_limit(Hamiltonian("Expect(f**2)"), State([1, 3]))[1]
    FirstVariation(value=(-4, 4), gauge=((1, 1),))
    """
    formula, n = validate_hamiltonian(H).formula, validate_state(state).n
    if n > MAX_POINT_COUNT:
        raise InputError(f"{n} points are past the limit of {MAX_POINT_COUNT} here; use H.field")
    columns = validate_inputs(formula, state)
    H._energy.require_defined(columns, n)
    entries = {sp.Symbol(name): column.to_exact().tolist() for name, column in columns.items()}
    constraints = *formula.constraints, *formula.declarations.measure_constraints

    def compute_variation(variable: sp.Symbol) -> FirstVariation:
        return first_variation(
            lambda x: Components(n, {**entries, variable: x}).expand_scalar(formula.expr),
            entries[variable],
            _find_feasible_directions(constraints, entries, variable),
        )

    return compute_variation(f), compute_variation(P)


def _find_feasible_directions(
    constraints: Iterable[Constraint], entries: dict[sp.Symbol, list[sp.Expr]], variable: sp.Symbol
) -> list[list[sp.Expr]]:
    """Return generators of the feasible cone of `variable`, from the active `constraints`."""
    point, n = entries[variable], len(entries[variable])
    unknowns = sp.symbols(f"x:{n}", cls=sp.Dummy)
    at_point, generic = Components(n, entries), Components(n, {**entries, variable: unknowns})
    is_equality: dict[Vector, bool] = {}  # by the inward normal of each active constraint
    for constraint in (c for c in constraints if c.expr.has(variable)):
        pairs = zip(
            generic.expand_vector(constraint.expr),
            at_point.expand_vector(constraint.expr),
            strict=True,
        )
        for expr in dict.fromkeys(expr for expr, value in pairs if not get_sign(value)):
            normal = tuple(map(expr.diff, unknowns))
            if sp.Tuple(*normal).free_symbols:
                normal = first_variation(partial(_substitute, expr, unknowns), point).value
                if constraint.relation == "==" or not any(map(get_sign, normal)):
                    raise InputError(
                        f"no direction of {variable} is known to keep "
                        f"{constraint.source or constraint}",
                        "use H.field, or a linear constraint",
                    )
            if scale := next((x * get_sign(x) for x in normal if get_sign(x)), None):
                normal = tuple(x / scale for x in normal)
                opposite = tuple(-x for x in normal)
                if opposite in is_equality:
                    is_equality[opposite] = True
                else:
                    is_equality[normal] = is_equality.get(normal) or constraint.relation == "=="
    normals = sp.Matrix(len(is_equality), n, [x for normal in is_equality for x in normal])
    tangents = normals.nullspace(simplify=True)
    if len(tangents) + normals.rows != n:
        raise InputError(
            f"the constraints on {variable} that are active at this state are linearly dependent",
            "move the state, or remove a redundant assumption",
        )
    inverse = normals.T * (normals * normals.T).inv()
    inward = [inverse[:, k] for k, equality in enumerate(is_equality.values()) if not equality]
    return [list(v) for v in (*inward, *tangents, *(-v for v in tangents))]


def _substitute(expr: sp.Expr, unknowns: Sequence[sp.Dummy], point: Vector) -> sp.Expr:
    return expr.xreplace(dict(zip(unknowns, point, strict=True)))


def _require_branch_independence(
    function: VectorFunction, x: Vector, directions: sp.Matrix
) -> None:
    """Refuse a kink at `x` whose branches have different slopes, even between the `directions`."""
    unknowns = sp.symbols(f"x:{len(x)}", cls=sp.Dummy, real=True)
    weights: list[sp.Dummy] = []

    def compute_slopes(expr: sp.Expr) -> sp.Matrix:
        gradient = [_substitute(expr.diff(unknown), unknowns, x) for unknown in unknowns]
        return (directions * sp.Matrix(gradient)).expand()

    def interpolate_branches(branches: Branches) -> sp.Expr:
        if sign := get_sign(_substitute(branches.switch, unknowns, x).expand()):
            return branches.above if sign > 0 else branches.below
        slopes = compute_slopes(branches.switch)
        if all(slope.is_comparable for slope in slopes):
            signs = set(map(get_sign, slopes))
            if not {-1, 1} <= signs:  # the whole cone is on one side
                return branches.above if 1 in signs else branches.below
        weights.append(weight := sp.Dummy())
        return weight * branches.above + (1 - weight) * branches.below

    try:
        generic = _evaluate_exactly(function, unknowns)
    except InputError:  # it branches in Python, so only the given directions can be checked
        return
    interpolated = replace_branches(generic, interpolate_branches)
    if weights and compute_slopes(interpolated).has(*weights):
        raise InputError(
            "there is no first variation that can be established at this point: the branches of "
            "a kink have different slopes",
            "move off the kink",
        )


def _evaluate_exactly(function: VectorFunction, point: Vector) -> sp.Expr:
    remedy = "write it with SymPy's functions, integers and sympy.Rational"
    validate_callable(function, "the function", "a tuple of numbers", 1)
    try:
        value = sp.sympify(function(point), strict=True)
    except (TypeError, sp.SympifyError) as error:
        raise InputError(f"the function gives no SymPy number ({error}); {remedy}") from error
    if not isinstance(value, sp.Expr) or value.has(sp.Float):
        raise InputError(
            f"the function gives {format_truncated(value)}, which is not exact; {remedy}"
        )
    return value


def _to_vector(values: VectorLike, n: int | None = None) -> Vector:
    if not is_array(values) or not len(values) or n not in (None, len(values)):
        raise InputError(
            f"{format_truncated(values)} is not a vector here; give {n or 'a list of'} numbers"
        )
    return tuple(map(to_exact_number, values))
