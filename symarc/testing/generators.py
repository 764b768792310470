"""Assembles the cases of each strategy from encoded vectors. Generators can be pickled."""

from collections.abc import Iterator
from contextlib import suppress
from copy import replace
from fractions import Fraction
from typing import TypedDict

import numpy as np
import sympy as sp
from hypothesis import assume
from hypothesis.strategies import SearchStrategy

from symarc.aliases import NumberLike, VectorLike
from symarc.errors import InputError, format_truncated
from symarc.hamiltonian import Hamiltonian, validate_hamiltonian
from symarc.states.domain_checks import validate_inputs
from symarc.states.state import State, validate_state
from symarc.symbolic.constraints import Constraint
from symarc.symbolic.exact import is_array, validate_positive
from symarc.symbolic.finite import validate_point_count
from symarc.symbolic.normal_form import is_pointwise
from symarc.symbolic.operators import P, Total, f
from symarc.testing.case import Case, Exact, Values
from symarc.testing.codes import MAX_ROW_COUNT, draw_vectors, make_edge_vectors
from symarc.testing.decoding import EncodedVector
from symarc.testing.evaluation import find_kinks, is_defined
from symarc.testing.projection import to_fraction
from symarc.testing.state_space import (
    InfeasibleDrawError,
    StateSpace,
    get_open_parameters,
    to_point,
    to_state,
)
from symarc.validation import validate_flag

MAX_POINT_COUNT = 5_000
_CASES_PER_KINK = 12
_RADII = tuple(map(Fraction, ("1", "1/2", "1/10", "1/1000", "1e-9")))
_GAPS = tuple(map(Fraction, ("0", "1/10", "1/1000", "1e-9", "1e-5")))  # 0: independent states

type Weight = NumberLike | VectorLike | None
type PointCount = int | tuple[int, int] | None


class Options(TypedDict, total=False):
    """The keywords of every strategy and property. `cases` describes them."""

    n: PointCount
    faces: bool
    largest: NumberLike | None
    defined: bool


class BallOptions(Options, total=False):
    centre: State | None
    radius: NumberLike | None
    weight: Weight


class CaseGenerator:
    """Generates cases with one state. A subclass adds to them, from further vectors."""

    vector_count = 2

    def __init__(self, H: Hamiltonian, options: Options) -> None:
        if unknown := [name for name in options if name not in Options.__optional_keys__]:
            raise InputError(
                f"{', '.join(unknown)} is not an option", "use n, faces, largest or defined"
            )
        self.H, self.options = validate_hamiltonian(H), options
        self.min_n, self.max_n = validate_point_range(H, options.get("n"))
        self.faces = validate_flag(options.get("faces", True), "faces")
        # A property skips undefined states itself, so that they are counted.
        self.requires_field = validate_flag(options.get("defined", False), "defined")
        self.largest = None
        if options.get("largest") is not None:
            self.largest = validate_positive_number(options["largest"], "largest")
            if not isinstance(self.largest, Fraction):
                self.largest = Fraction(str((self.largest * 999 / 1_000).evalf(6)))
        self.parameters = get_open_parameters(H.formula)

    def make_space(self, n: int) -> StateSpace:
        return StateSpace(self.H.formula, n, self.faces, self.largest)

    def make_strategy(self) -> SearchStrategy[Case]:
        def assemble_defined(vectors: list[EncodedVector]) -> Case:
            assume(self._is_accepted(case := self.assemble_case(vectors)))
            return case

        count = self.vector_count + len(self.parameters)
        return draw_vectors(count, self.min_n, self.max_n).map(assemble_defined)

    def make_edge_cases(self, limit: int, kink: sp.Expr | None = None) -> Iterator[Case]:
        """Yield up to `limit` fixed cases. With `kink`, they have few points and lie on it."""
        count = self.vector_count + len(self.parameters)
        max_n = self.max_n if kink is None else min(self.max_n, self.min_n + 3)
        for vectors in make_edge_vectors(count, self.min_n, max_n, limit):
            with suppress(InfeasibleDrawError):
                if self._is_accepted(case := self.assemble_case(vectors, kink)):
                    yield case

    def make_kink_cases(self) -> Iterator[Case]:
        """Yield cases at which H may have no derivative. Random draws seldom hit those."""
        for constraint in find_kinks(self.H.formula):
            yield from self.make_edge_cases(_CASES_PER_KINK, constraint.expr)

    def assemble_case(self, vectors: list[EncodedVector], kink: sp.Expr | None = None) -> Case:
        space = self.make_space(len(vectors[0].codes))
        parameters = space.decode_parameters(vectors[self.vector_count :])
        point = self._make_point(space, parameters, vectors[:2], kink)
        case = Case(self.H, to_state(point), values={name: point[name] for name in parameters})
        return self._extend_case(case, space, point, vectors[2 : self.vector_count])

    def _make_point(
        self,
        space: StateSpace,
        parameters: Values,
        vectors: list[EncodedVector],
        kink: sp.Expr | None,
    ) -> Values:
        formula, extra = self.H.formula, []
        point = space.decode_point(parameters, *vectors)
        if kink is not None:
            if is_pointwise(kink, formula.vectors):  # at the first point only
                point[formula.get_direction_symbol().name] = [
                    Fraction(i == 0) for i in range(space.n)
                ]
                kink = Total(formula.get_direction_symbol() * kink)
            extra.append(Constraint(kink, "=="))
        used = sp.Tuple(*(constraint.expr for constraint in formula.constraints))
        names = [p.name for p in self.parameters if p.rank < 2 and used.has(p.symbol)]
        groups = [["f"], ["f", "P"]] + [["f", "P", *names]] * bool(names)
        return space.project_point(point, *groups, extra=extra)

    def _extend_case(
        self, case: Case, space: StateSpace, point: Values, vectors: list[EncodedVector]
    ) -> Case:
        return case

    def _is_accepted(self, case: Case) -> bool:
        states = (state for state in (case.state, case.other, case.centre) if state is not None)
        return not self.requires_field or all(is_defined(case, state) for state in states)


class PairGenerator(CaseGenerator):
    """Generates (f, P) and (g, Q), such that (f, Q) is in the domain too."""

    vector_count = 4

    def _extend_case(
        self, case: Case, space: StateSpace, point: Values, vectors: list[EncodedVector]
    ) -> Case:
        if (index := vectors[1].style // 40) < len(_RADII):
            end = space.move_point(point, _RADII[index], space.get_default_weight(point), vectors)
        else:
            end = space.decode_point(case.values, *vectors)
        for name in "P", "f":
            with suppress(InfeasibleDrawError):
                point = space.project_point(point | {name: end[name]}, [name])
        return replace(case, other=to_state(point))


class NearbyPairGenerator(CaseGenerator):
    """Generates two states within `radius` of each other, in the metric with `weight`."""

    vector_count = 4

    def __init__(
        self, H: Hamiltonian, options: Options, radius: NumberLike = 1, weight: Weight = None
    ) -> None:
        self.radius = validate_positive_number(radius, "radius")
        self.weight = []
        if weight is not None:
            entries = np.array(weight, dtype=object, ndmin=1)
            self.weight = [validate_positive_number(w, "the weight") for w in entries]
        self.is_weight_scalar = not is_array(weight)
        super().__init__(
            H, options if self.is_weight_scalar else {"n": len(self.weight), **options}
        )

    def _extend_case(
        self, case: Case, space: StateSpace, point: Values, vectors: list[EncodedVector]
    ) -> Case:
        w, radius = self._get_weight(space, point), self.radius * _RADII[vectors[1].style // 72]
        return replace(case, other=to_state(space.move_point(point, radius, w, vectors)), weight=w)

    def _get_weight(self, space: StateSpace, point: Values) -> list[Exact]:
        if not self.weight and self.is_weight_scalar:
            return space.get_default_weight(point)
        if self.is_weight_scalar:
            return self.weight * space.n
        if len(self.weight) != space.n:
            raise InputError(f"the weight has {len(self.weight)} entries", f"give {space.n}")
        return self.weight


class BallGenerator(NearbyPairGenerator):
    """Generates a ball and two states in it. A `centre` or `radius` of None is drawn."""

    def __init__(self, H: Hamiltonian, options: BallOptions) -> None:
        options = options.copy()
        centre, radius = options.pop("centre", None), options.pop("radius", 1)
        weight = options.pop("weight", None)
        if centre is not None:
            require_fixed_domain(H)
            centre = _validate_centre(H, validate_state(centre))
            if not is_array(weight):
                options.setdefault("n", centre.n)
        super().__init__(H, options, 1 if radius is None else radius, weight)
        self.centre, self.draws_radius = centre, radius is None
        self.vector_count = 6 if centre is None else 4

    def assemble_case(self, vectors: list[EncodedVector], kink: sp.Expr | None = None) -> Case:
        space = self.make_space(len(vectors[0].codes))
        parameters = space.decode_parameters(vectors[self.vector_count :])
        if self.centre is None:
            centre = self._make_point(space, parameters, vectors[4:6], kink)
        elif self.centre.n != space.n:
            raise InputError(
                f"the centre has {self.centre.n} points", "give n and the weight that size"
            )
        else:
            names = [parameter.name for parameter in self.parameters if parameter.rank < 2]
            centre = space.project_point(to_point(self.centre, parameters), names)
        w = self._get_weight(space, centre)
        radius = _RADII[vectors[1].style // 90] if self.draws_radius else self.radius
        gap = radius * _GAPS[vectors[3].style // 72]
        first = space.move_point(centre, radius - gap, w, vectors[:2])
        second = space.move_point(
            first if gap else centre, gap or radius, w, vectors[2:4], gap != 0
        )
        values = {name: centre[name] for name in parameters}
        centre_state = to_state(centre) if self.centre is None else self.centre
        return Case(self.H, to_state(first), to_state(second), values, centre_state, radius, w)


def _validate_centre(H: Hamiltonian, state: State) -> State:
    """Return `state` as H reads it: on the simplex, with a mass of exactly 1.

    Masses that a rule defines, as on a grid, are rounded to floats: each depends on all of them.
    """
    state = state.with_columns(state.f_column, state.P)
    formula = H.formula
    constraints = [c for c in formula.constraints if c.expr.has(f, P)]
    measure_only = Hamiltonian("0", P=formula.declarations.P).formula
    state = State(state.f_column, validate_inputs(measure_only, state)["P"])
    validate_point_count(formula, state.n, MAX_POINT_COUNT)
    if violated := StateSpace(formula, state.n).find_violated(to_point(state, {}), constraints):
        raise InputError(
            f"the centre is outside the domain: it must satisfy {violated.source or violated}",
            "move the centre, or declare a wider domain",
        )
    return state


def require_fixed_domain(H: Hamiltonian) -> None:
    """Refuse a domain of states that depends on an open parameter."""
    formula = validate_hamiltonian(H).formula
    used = sp.Tuple(*(c.expr for c in formula.constraints if c.expr.has(f, P)))
    if names := [p.name for p in get_open_parameters(formula) if used.has(p.symbol)]:
        raise InputError(
            f"the domain depends on {', '.join(sorted(names))}, which has no value",
            "give one with H.subs, or draw both from cases(H)",
        )


def validate_point_range(H: Hamiltonian, n: PointCount) -> tuple[int, int]:
    """Return the minimum and maximum number of points for the option `n`."""
    if n is None:
        n = H.formula.declarations.n or (1, MAX_ROW_COUNT)
    ends = np.array(n if np.array(n, dtype=object).shape == (2,) else (n, n), dtype=object)
    min_n, max_n = (validate_point_count(H.formula, end, MAX_POINT_COUNT) for end in ends)
    if min_n > max_n:
        raise InputError(f"n is {format_truncated(n)}", "give the least number of points first")
    return min_n, max_n


def validate_positive_number(value: object, name: str) -> Exact:
    return to_fraction(validate_positive(value, name))
