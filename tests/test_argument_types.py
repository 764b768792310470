"""Each argument of each public function, replaced by things of the wrong type, in turn."""

from contextlib import suppress

import pytest
from hypothesis import strategies as st

import symarc
from symarc import Hamiltonian, InputError, State, Trajectory, testing, theory

H, A, B = symarc.minimum_free_energy(), State([2, 1]), State([1, 3])
GRID, RUN = State.on_grid("theta", over=(0, 1), points=3), H.flow(A, 1, digits=10)
SYSTEM, POINT, W = theory.ArcHamiltonianSystem(H), theory.Enclosure.of(A), theory.enclose([1, 2])
ARCS = theory.ArcField(lambda x, s: (x, s), lambda x, y: int(x != y))
SMALL = testing.Property("", st.none, lambda _: None)
WRONG = [None, 3, 2.5, True, "x y", b"x", [], [None], [[1], 2], {"a": 1}, {1}, object(), 1j]
WRONG += [A, lambda a, b, c, d, e: 0]

DIGITS, WEIGHT, BALL = {"digits": 5}, {"weight": 1}, {"centre": A, "radius": 1, "weight": 1}
DRAWS = {"H": H, "n": 2, "faces": True, "largest": 3, "defined": True}
BUDGET = {"seed": 0, "examples": 1, "executor": None}
ASK = {"n": 1, "seconds": 0.1}
CODE = {"energy": max, "field": max, "flow": max, "rounding": 1e-9, "up_to_constant": False}


def table(names, owner, **arguments):
    prefix = getattr(owner, "__name__", type(owner).__name__)
    return {f"{prefix}.{name}": (getattr(owner, name), arguments) for name in names.split()}


def first(vector):
    return vector[0]


CALLS = {
    "formula": (lambda formula: Hamiltonian(formula), {"formula": "Total(f)"}),
    "kinds": (lambda **kinds: Hamiltonian("c", **kinds), {"f": "real", "P": "real", "c": 1}),
    **table("State", symarc, f=[1, 2], P=[1, 0], theta=[0, 1]),
    **table("minimum_free_energy", symarc, **WEIGHT),
    **table("compare", symarc, output=H.euler(A, 1, 0.5), reference=H, state=A, **DIGITS, **WEIGHT),
    "compare, of a table": (symarc.compare, {"output": RUN, "steps": None, "decimal": None}),
    **table("Witness", symarc, f=[1], P=[1], parameters={}, direction=[1], condition="", index=0),
    **table("Verdict", symarc, status="proved", statement="", scope="", steps=[], tried=[]),
    **table("confirm", symarc, run=RUN),
    **table("sweep", symarc, H=H, states=A, t=1, parameters=None, executor=None, **DIGITS),
    **table("__call__ field", H, state=A, **DIGITS),
    **table("arc", H, state=A, s=1, **DIGITS),
    **table("euler splitting", H, state=A, t=1, step=1, **DIGITS),
    **table("flow", H, state=A, t=0.1, certify=False, max_steps=99, progress=None, **DIGITS),
    "flow, with a checkpoint": (lambda path: H.flow(A, 1, 5, checkpoint=path), {"path": None}),
    **table("concave_in_f convex_in_P saddle", H, **ASK),
    **table("stays_in_domain compatible conserves_energy", H, **ASK),
    **table("on", H, n=1),
    **table("second_variation", H, first="f", second="P"),
    **table("subs", Hamiltonian("c*Total(f)", c="real"), c=1),
    **table(
        "on_grid", State, f="theta", prior=1, over=(0, 1), points=2, rule="left", truncate=True
    ),
    **table("from_draws", State, draws=[0, 1], f="theta", weights=[1, 1]),
    **table("read", State, path="state.csv", columns=None, decimal=None),
    **table("expect", GRID, g="theta", **DIGITS),
    **table("tabulate", GRID, g="theta"),
    **table("refined", GRID, rule="left"),
    **table("at", RUN, s=1),
    **table("state posterior", RUN, k=0),
    **table("expect", H.flow(GRID, 1), g="theta", posterior=False),
    **table("discretisation_error", H.flow(GRID, 1), g="theta"),
    **table("save to_csv", RUN, path="run.csv"),
    **table("load", Trajectory, path="run.json"),
    **table(
        "cases states pairs saddle compatibility lemma_4_lower lemma_4_upper", testing, **DRAWS
    ),
    **table("nearby_pairs locally_lipschitz", testing, **DRAWS, radius=1, **WEIGHT),
    **table("balls", testing, **DRAWS, **BALL),
    **table("weights", testing, n=2),
    **table("lipschitz energy_lipschitz", testing, H=H, K=1, **BALL),
    **table("energy_matches", testing, H=H, energy=max, rounding=1e-9),
    **table("field_matches", testing, H=H, field=max, up_to_constant=False),
    **table("conservation", testing, H=H, field=max),
    **table("flow_conservation flow_matches", testing, H=H, flow=max, t=1),
    **table("properties_of", testing, H=H, skip=(), lipschitz=1, energy_lipschitz=1, t=1, **CODE),
    **table("suite", testing, H=H, skip=(), n=2, **BUDGET),
    **table("search", testing, strategy=st.none(), test=SMALL.test, seed=0, examples=1),
    **table(
        "Property",
        testing,
        statement="",
        draw=st.none,
        test=print,
        seed_examples=tuple,
        edge_cases=None,
    ),
    **table("run check", SMALL, **BUDGET),
    **table("Case", testing, family=H, state=A, other=B, values={}, **BALL),
    **table("at_most", testing, sides=lambda: (0, 1), what="", strict=False),
    **table("equal", testing, sides=lambda: (1, 1), what=""),
    "the sides": (lambda sides: testing.at_most(lambda: sides, ""), {"sides": (0, 1)}),
    **table("ArcField", theory, arc=max, distance=max, number=float),
    "ArcField.speed": (lambda pieces: ARCS.speed(0, pieces), {"pieces": 1}),
    "ArcField.solve": (lambda **given: ARCS.solve(0, **given), {"t": 1, "steps": 1}),
    "ArcField.defect": (lambda **given: ARCS.defect(0, **given), {"t": 0.5, "s": 0.5}),
    "ArcField.near": (lambda **given: ARCS.speed_near(0, **given), {"radius": 1, "points": []}),
    **table("residual", ARCS, curve=abs, t=0, s=1),
    **table("ArcHamiltonianSystem", theory, H=H, **WEIGHT),
    **table("distance", SYSTEM, a=A, b=B, **DIGITS),
    **table("speed", SYSTEM, state=A, **DIGITS),
    **table("spread", SYSTEM, a=A, b=B, t=1, **DIGITS),
    **table("defect", SYSTEM, state=A, t=0.5, s=0.5, **DIGITS),
    **table("residual", SYSTEM, state=A, s=0.5, **DIGITS),
    **table("enclose __contains__", SYSTEM, state=A),
    **table("enclose_run", SYSTEM, run=RUN),
    **table("energy field", SYSTEM, point=POINT),
    **table("arc_field", SYSTEM, like=A),
    **table("DualPair", theory, matrix=2),
    **table("__call__", theory.DualPair(1), x=[1], z=[1]),
    **table("Enclosure", theory, f=W, P=W),
    **table("of", theory.Enclosure, state=A),
    **table("norm", POINT, w=W),
    **table("closed_form", theory, state=State([1]), t=1),
    **table("derivative", theory, expr="Total(f)", df=1, dP=1, scalars=()),
    **table("rate_along", theory, H=H, expr="f"),
    **table("directional_derivative", theory, function=first, x=[1], v=[1]),
    **table("first_variation", theory, function=first, x=[1], directions=[[1]], pair=1),
    **table("variations_by_limit", theory, H=Hamiltonian("Total(f)"), state=A),
    **table("distance function_distance measure_distance", theory, a=A, b=B, **WEIGHT, **DIGITS),
    **table("enclose", theory, values=[1]),
    **table("largest smallest", theory, balls=W),
    **table("function_norm", theory, f=W, w=W),
    **table("measure_norm", theory, P=W, w=W),
    **table("enclose_paper_constants", theory, centre=POINT, w=W),
    **table("enclose_moment_constants", theory, centre=POINT, w=W, radius=W[0]),
    **table("enclose_shift_free_constants", theory, centre=POINT, w=W, radius=W[0]),
    **table("paper_constants", theory, centre=A, **WEIGHT, **DIGITS),
    **table("sharp_constants", theory, **BALL, **DIGITS),
    **table("gibbs_free_energy", theory, state=A, Q=[1, 0], **DIGITS),
    **table("relative_entropy", theory, Q=[1, 0], P=[0.5, 0.5], **DIGITS),
    **table("likelihood_ratio posterior", theory, state=A, **DIGITS),
    **table("long_time_limit", theory, state=A),
    **table("least_shift", theory, state=A, **WEIGHT, **DIGITS),
    **table("least_shift_on_line", theory, f="theta**2", **WEIGHT, **DIGITS),
    **table("shifted_into_domain", theory, state=A, **WEIGHT),
    **table("hausdorff", theory, A=[0], B=[1], distance=None),
    "precision": (lambda bits: theory.precision(bits)(int)(), {"bits": 64}),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_wrong_type_is_an_input_error(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "state.csv").write_text("f\n1\n")
    RUN.save("run.json")
    function, arguments = CALLS[name]
    function(**arguments)
    escaped = []
    for key in arguments:
        for wrong in WRONG:
            try:
                with suppress(InputError):
                    function(**{**arguments, key: wrong})
            except Exception as error:
                escaped.append(f"{key}={wrong!r:.20}: {error!r:.70}")
    assert not escaped, "\n".join(escaped)
