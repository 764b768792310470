"""Every property of one Hamiltonian, as a dictionary or as pytest tests."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from typing import Unpack, cast

import hypothesis

from symarc.aliases import NumberLike
from symarc.errors import InputError, format_truncated
from symarc.executors import validate_executor
from symarc.hamiltonian import Hamiltonian
from symarc.settings import use_numpy_defaults
from symarc.testing import continuity, dynamics, implementations, properties
from symarc.testing.case import Case
from symarc.testing.continuity import Constant
from symarc.testing.generators import BallOptions
from symarc.testing.search import Property, validate_budget
from symarc.testing.user_code import FloatFunction, UserCodeOptions
from symarc.validation import validate_iterable


class SuiteOptions(BallOptions, UserCodeOptions, total=False):
    """The keywords of `properties_of`, which describes them."""

    energy: FloatFunction | None
    field: FloatFunction | None
    flow: FloatFunction | None
    lipschitz: Constant | None
    energy_lipschitz: Constant | None
    skip: Iterable[str] | str
    up_to_constant: bool
    t: NumberLike


@use_numpy_defaults
def properties_of(
    H: Hamiltonian,
    *,
    energy: FloatFunction | None = None,
    field: FloatFunction | None = None,
    flow: FloatFunction | None = None,
    lipschitz: Constant | None = None,
    energy_lipschitz: Constant | None = None,
    skip: Iterable[str] | str = (),
    **options: object,
) -> dict[str, Property[Case]]:
    """Return the properties of `H` by name, except those in `skip`.

    Each of `energy`, `field`, `flow`, `lipschitz` and `energy_lipschitz` adds a property.
    `centre`, `radius` and `weight` go to the Lipschitz bounds, `rounding` to the functions,
    `up_to_constant` to `field`, `t` to the flows, and the strategies' options to them all.

    >>> list(properties_of(Hamiltonian("Expect(f)"), skip=["compatibility", "flow_conservation"]))
    ['lemma_4_lower', 'lemma_4_upper', 'saddle', 'locally_lipschitz', 'conservation']
    """

    def pop_options(*names: str, required: dict[str, object] | None = None) -> dict[str, object]:
        selected = {name: options.pop(name) for name in names if name in options}
        if selected and required and all(given is None for given in required.values()):
            raise InputError(f"{', '.join(selected)} has no use without {' or '.join(required)}")
        return selected

    constants = {"lipschitz": lipschitz, "energy_lipschitz": energy_lipschitz}
    ball_options = pop_options("centre", "radius", "weight", required=constants)
    rounding = pop_options("rounding", required={"energy": energy, "field": field, "flow": flow})
    field_options = pop_options("up_to_constant", required={"field": field})
    time_options = pop_options("t")
    general: list[Callable[..., Property[Case]]] = [
        properties.lemma_4_lower,
        properties.lemma_4_upper,
        properties.saddle,
        properties.compatibility,
        continuity.locally_lipschitz,
        dynamics.conservation,
    ]
    by_name = {make.__name__: make(H, **options) for make in general}
    flow_options = cast(
        UserCodeOptions, options | time_options | ({} if flow is None else rounding)
    )
    by_name["flow_conservation"] = dynamics.flow_conservation(H, flow, **flow_options)
    optional: list[tuple[Callable[..., Property[Case]], object, dict[str, object]]] = [
        (continuity.lipschitz, lipschitz, ball_options),
        (continuity.energy_lipschitz, energy_lipschitz, ball_options),
        (implementations.energy_matches, energy, rounding),
        (implementations.field_matches, field, rounding | field_options),
        (dynamics.flow_matches, flow, rounding | time_options),
    ]
    for make, given, specific_options in optional:
        if given is not None:
            by_name[make.__name__] = make(H, given, **options, **specific_options)
    skipped = [skip] if isinstance(skip, str) else validate_iterable(skip, "skip", "names")
    if unknown := [name for name in skipped if not isinstance(name, str) or name not in by_name]:
        raise InputError(
            f"cannot skip {format_truncated(unknown)}; the properties are {', '.join(by_name)}"
        )
    return {name: by_name[name] for name in by_name if name not in skipped}


def suite(
    H: Hamiltonian,
    *,
    seed: int = 0,
    examples: int | None = None,
    executor: Executor | None = None,
    **options: Unpack[SuiteOptions],
) -> type:
    """Return a pytest class with one test for each of `properties_of(H, **options)`.

    Give it a name that starts with Test. `seed`, `examples` and `executor` go to each property's
    `check`; `examples` defaults to that of Hypothesis's profile.

    >>> TestMine = suite(Hamiltonian("-Expect(f)", P="positive"), examples=20)
    >>> TestMine().test_lemma_4_lower()
    """
    validate_budget(seed, 1 if examples is None else examples)
    validate_executor(executor)

    def make_test(tested: Property[Case]) -> Callable[[object], None]:
        def test(self: object) -> None:
            __tracebackhide__ = True
            tested.check(seed, examples or hypothesis.settings().max_examples, executor)

        test.__doc__ = tested.statement
        return test

    methods = {f"test_{name}": make_test(p) for name, p in properties_of(H, **options).items()}
    return type("TestHamiltonian", (), {"__test__": True, **methods})
