"""Hypothesis strategies for the domain of a Hamiltonian. Every number drawn is exact."""

from fractions import Fraction
from typing import Unpack

from hypothesis.strategies import SearchStrategy

from symarc.aliases import NumberLike
from symarc.hamiltonian import Hamiltonian
from symarc.states.state import State
from symarc.testing.case import Case
from symarc.testing.codes import draw_vectors
from symarc.testing.decoding import decode_weights
from symarc.testing.generators import (
    BallGenerator,
    BallOptions,
    CaseGenerator,
    NearbyPairGenerator,
    Options,
    PairGenerator,
    PointCount,
    Weight,
    require_fixed_domain,
    validate_point_range,
)

_DEFAULTS: Options = {"defined": True}


def cases(H: Hamiltonian, **options: Unpack[Options]) -> SearchStrategy[Case]:
    """Draw a `state` of the domain of `H`, with `values` for the parameters that have only a kind.

    Args:
        H: The Hamiltonian. Its kinds, ranges and assumptions hold exactly in each case.
        **options: Every strategy and property takes these. `n` is a number of points, or a pair
            (min, max), up to 5,000; by default 1 to 50. `faces=False` keeps P positive on the
            simplex. `largest` bounds |f|, measured from its bound if it has one, and a real |P|;
            by default about 2,000. `defined=False` keeps states where H or its field has no value.

    >>> from hypothesis import find
    >>> find(cases(Hamiltonian("a*Expect(f)", a="2 <= a <= 3"), n=1), lambda case: True).values
    {'a': Fraction(3, 1)}
    """
    return CaseGenerator(H, _DEFAULTS | options).make_strategy()


def states(H: Hamiltonian, **options: Unpack[Options]) -> SearchStrategy[State]:
    """Draw states in the domain of `H`, with faces, ties, tiny masses and wide ranges of f.

    `options` are those of `cases`.

    >>> from hypothesis import find
    >>> find(states(Hamiltonian("Expect(f)"), n=2), lambda state: True)
    State([0, 0], ['0.5', '0.5'])
    """
    require_fixed_domain(H)
    return cases(H, **options).map(lambda case: case.state)


def pairs(H: Hamiltonian, **options: Unpack[Options]) -> SearchStrategy[Case]:
    """Draw `state` and `other` in the domain of `H`: far apart, or down to 1e-9 apart.

    `options` are those of `cases`.

    >>> from hypothesis import find
    >>> find(pairs(Hamiltonian("Expect(f)"), n=2), lambda case: True).other.n
    2
    """
    return PairGenerator(H, _DEFAULTS | options).make_strategy()


def nearby_pairs(
    H: Hamiltonian, radius: NumberLike = 1, weight: Weight = None, **options: Unpack[Options]
) -> SearchStrategy[Case]:
    """Draw `state` and `other` in the domain of `H`, at most `radius` apart in the metric (16).

    `weight` is a list or one number. By default it is the w of a domain f ≥ log w, or else 1.
    `options` are those of `cases`.

    >>> from hypothesis import find
    >>> find(nearby_pairs(Hamiltonian("Expect(f)"), weight=[1, 3]), lambda case: True).n
    2
    """
    return NearbyPairGenerator(H, _DEFAULTS | options, radius, weight).make_strategy()


def balls(
    H: Hamiltonian,
    centre: State | None = None,
    radius: NumberLike | None = 1,
    weight: Weight = None,
    **options: Unpack[Options],
) -> SearchStrategy[Case]:
    """Draw a closed ball of the metric (16) in the domain of `H`, and `state` and `other` in it.

    A `centre` or `radius` of None is drawn. The states are often on the sphere, and often very
    close to each other. `weight` and `options` are those of `nearby_pairs`.

    >>> from hypothesis import find
    >>> find(balls(Hamiltonian("Expect(f)"), State([0, 1]), "1/2"), lambda case: True).radius
    Fraction(1, 2)
    """
    ball_options: BallOptions = {
        **_DEFAULTS,
        "centre": centre,
        "radius": radius,
        "weight": weight,
        **options,
    }
    return BallGenerator(H, ball_options).make_strategy()


def weights(n: PointCount = None) -> SearchStrategy[list[Fraction]]:
    """Draw `n` weights w ≥ 1 (Definition 7): all ones, nearly ones, and up to about 100.

    >>> from hypothesis import find
    >>> find(weights(2), lambda w: True)
    [Fraction(1, 1), Fraction(1, 1)]
    """
    vectors = draw_vectors(1, *validate_point_range(Hamiltonian("0"), n))
    return vectors.map(lambda encoded: decode_weights(*encoded[0]))
