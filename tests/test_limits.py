"""Input past a limit is refused before any work, and the manual lists every limit."""

from pathlib import Path

import numpy as np
import pytest

from symarc import Hamiltonian, InputError, State, Trajectory, limits, minimum_free_energy

H, START = minimum_free_energy(), State([2, 1])
KERNEL = Hamiltonian("Expect(Apply(K, P))", K="psd matrix")
PAST = {
    "characters": lambda: Hamiltonian("Total(f)" + " " * 10_000),
    "parts": lambda: Hamiltonian("Total(" + "f+" * 4_000 + "f)"),
    "depth": lambda: Hamiltonian("Total(" + "exp(" * 50 + "f" + ")" * 51),
    "constant depth": lambda: State(["sin(1-" * 18 + "3" + ")" * 18]),
    "hyperbolic depth": lambda: Hamiltonian("Total(" + "tanh(1+" * 12 + "f" + ")" * 13),
    "hyperbolic power": lambda: Hamiltonian("Total(csch(2 + csch(f**400)))"),
    "hyperbolic rate": lambda: Hamiltonian("Total(log(cosh(exp(-1.23456789*f) + P)))"),
    "hyperbolic root": lambda: Hamiltonian("Total(log(cosh(f**1.23456789 + P)))"),
    "hyperbolic shift": lambda: Hamiltonian("Total(P*coth(P**(f - 1e9)))"),
    "written argument": lambda: Hamiltonian("Total(f*sin(exp(q)))", q=[10**9]).on(1).d1,
    "written power": lambda: Hamiltonian("Total(f*2**q)", q=[10**9]).on(1).d1,
    "merged exponent": lambda: Hamiltonian("Total(exp(9999)**(log(f)*(1 + E)))"),
    "literal": lambda: Hamiltonian(f"Total(f*{'9' * 5_000})"),
    "tower": lambda: Hamiltonian("Total(f*9**9**9)"),
    "argument": lambda: State(["exp(exp(exp(20)))"]),
    "value": lambda: State(["1e999999999"]),
    "exponents": lambda: State(["1e199999"] * 600),
    "matrix": lambda: KERNEL.subs(K=np.ones((151, 151))),
    "points": lambda: State(range(10**9)),
    "symbolic points": lambda: H.on(1_001),
    "grid": lambda: State.on_grid(0, over=[(0, 1)] * 4, points=100),
    "axes": lambda: State.on_grid(0, over=[(0, 1)] * 25, points=1),
    "digits": lambda: H(START, digits=100_001),
    "digits in all": lambda: H(State(np.ones(10**5)), digits=100_000),
    "flow digits": lambda: H.flow(START, 1, digits=10_001),
    "flow size": lambda: H.flow(State(np.ones(10**4)), 1, digits=5_000),
    "time": lambda: H.flow(START, 1e7),
    "times": lambda: H.flow(START, range(10**10)),
    "values": lambda: H.flow(State(np.ones(10**5)), range(10**4)),
    "precise values": lambda: H.flow(State(np.ones(10**3)), range(10**5), digits=30),
    "scheme": lambda: H.euler(START, 1, "1e-8"),
}


@pytest.mark.parametrize("name", PAST)
def test_input_past_a_limit_is_refused(name):
    with pytest.raises(InputError, match="limit"):
        PAST[name]()


def test_no_file_is_written_that_could_not_be_read(tmp_path, monkeypatch):
    path, run = tmp_path / "run.json", H.flow(START, range(10))
    run.save(path)
    monkeypatch.setattr(limits, "FILE_BYTES", 1_000)
    for call in run.save, Trajectory.load, State.read:
        with pytest.raises(InputError, match="limit of 1,000 bytes"):
            call(path)


def test_the_manual_has_every_limit():
    page = (Path(__file__).parents[1] / "docs" / "limits.md").read_text(encoding="utf-8")
    rows = {line.split("`")[-2]: line for line in page.splitlines() if line.endswith("` |")}
    values = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert rows.keys() == values.keys()
    assert [name for name, value in values.items() if f"| {value:,} |" not in rows[name]] == []


def test_long_root_of_a_vector_entry_is_refused():
    H = Hamiltonian("Total(f*exp(c*log(r)))", c=["0.123456789123", 1], r=[12, 3])
    with pytest.raises(InputError, match="exact roots"):
        H.on(2).expr  # noqa: B018
