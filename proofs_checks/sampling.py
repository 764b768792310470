"""Property tests of the constants that symarc.theory computes, on drawn balls."""

from collections.abc import Callable, Iterator, Sequence
from copy import replace
from fractions import Fraction
from functools import partial

from flint import arb

from proofs_checks.printed import ON_M, enclose_density, enclose_partition
from symarc import State, testing, theory
from symarc.checks import Evidence
from symarc.testing import Case, Property, at_most, balls
from symarc.theory import Enclosure, enclose, largest, measure_norm

_POINT_COUNTS = 1, 4  # each bound is tightest on two points or fewer
_DENSITY = "exp(-f)/Expect(exp(-f))"

# For each letter, the statement of the bound, and the value at a state that it bounds.
_VALUES: dict[str, tuple[str, Callable[[Enclosure, Case], arb]]] = {
    "V": ("∫w dP ≤ {}", lambda x, case: measure_norm(x.P, enclose(case.weight or 1))),
    "W": ("1/Z ≤ {}", lambda x, case: 1 / enclose_partition(x)),
    "R": ("f_* ≤ {}", lambda x, case: largest(enclose_density(x))),
}
# The f, P and w of a centre, where it is not f = 0 with all the mass on one of two points.
_TIGHTEST_BALLS: dict[str, tuple[list[int | str], list[int | str], list[int]]] = {
    "V₀": ([0, 10], [1, 0], [1, 9_999]),
    "K₁": ([0, "log(9999)"], ["1/2", "1/2"], [1, 9_999]),  # W₁V₁ is the largest term
    "K₂": ([0, 10], [0, 1], [1, 1]),  # R² is the largest term
}
# The state at which a value is largest, where it is not the centre with f raised by the radius.
_TIGHTEST_STATES = {"V₀": State([0, 10], ["0.9999", "0.0001"])}


def compute_constant(name: str, case: Case) -> arb:
    """Return the constant `name`, whose subscript selects its family, on the ball of `case`."""
    assert case.centre is not None and case.weight is not None and case.radius is not None
    centre, w, radius = Enclosure.of(case.centre), enclose(case.weight), enclose(case.radius)
    constants: Sequence[arb]
    if name.endswith("₀"):
        constants = theory.enclose_paper_constants(centre, w)
    elif name.endswith("₁"):
        constants = theory.enclose_moment_constants(centre, w, radius)
    else:
        constants = theory.enclose_shift_free_constants(centre, w, radius)
    return constants[("VWLK" if len(constants) == 4 else "RLK").index(name[0])]


def sample_constants(evidence: Evidence, *names: str) -> None:
    """Test the constants `names` of one family. The paper's are for unit balls."""
    radius = 1 if names[0].endswith("₀") else None
    bounds = {name: _make_bound(name, radius) for name in names}

    def test(case: Case) -> dict[str, object]:
        ratios = {bound.statement: bound.test(case) for bound in bounds.values()}
        return {label: max(x.values()) if isinstance(x, dict) else x for label, x in ratios.items()}

    def refine(cases: list[Case]) -> Iterator[Case]:
        for name, bound in bounds.items():
            candidates = [_make_extreme_case(name), *cases]
            yield from bound.refine(candidates) if bound.refine else candidates[:1]

    statement = ", ".join(bound.statement for bound in bounds.values())
    evidence.holds(statement, Property(statement, bounds[names[0]].draw, test, refine=refine))


def _make_bound(name: str, radius: int | None) -> Property[Case]:
    if name[0] in _VALUES:
        label = _VALUES[name[0]][0].format(name)
        draw = partial(balls, ON_M, radius=radius, n=_POINT_COUNTS, defined=False)
        return Property(label, draw, partial(_check_value, name, label))
    constant = partial(compute_constant, name)
    if name[0] == "K":
        bound = testing.lipschitz(ON_M, constant, radius=radius, n=_POINT_COUNTS)
    else:
        bound = testing.quantity_lipschitz(ON_M, _DENSITY, constant, radius=radius, n=_POINT_COUNTS)
    return replace(bound, statement=f"change in {'∂H' if name[0] == 'K' else 'f_*'} ≤ {name}d")


def _check_value(name: str, label: str, case: Case) -> float | None:
    def compute_sides() -> tuple[arb, arb]:
        value = _VALUES[name[0]][1](Enclosure.of(case.state), case)
        return value, compute_constant(name, case)

    return at_most(compute_sides, label)


def _make_extreme_case(name: str) -> Case:
    """Return a case in a ball where the constant `name` is tightest, which draws seldom produce."""
    f, P, weight = _TIGHTEST_BALLS.get(name, ([0, 0], [0, 1], [1, 1]))
    centre, w = State(f, P), [*map(Fraction, weight)]
    radius = Fraction(1 if name.endswith("₀") else "1e-9")
    state = _TIGHTEST_STATES.get(name, State(centre.f + radius, P))
    return Case(ON_M, state, centre, {"w": w}, centre, radius, w)
