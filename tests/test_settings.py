"""No call depends on, or changes, the caller's NumPy settings or working precisions."""

import pickle
from contextlib import contextmanager
from pathlib import Path

import flint
import mpmath
import numpy as np
import pytest
from sympy.core.cache import clear_cache

import symarc
from symarc import Hamiltonian, InputError, State, Trajectory, minimum_free_energy, testing, theory

LONG_FLOAT = np.float64(1.2345678901234567)


def get_settings():
    return np.geterr(), np.get_printoptions(), mpmath.mp.prec, flint.ctx.prec


@contextmanager
def use_hostile_settings():
    formatter = {"all": lambda _: "?"}
    with (
        np.errstate(all="raise"),
        np.printoptions(legacy="1.13", precision=2, threshold=1, formatter=formatter),
        mpmath.workdps(2),
        theory.precision(5),
    ):
        expected = get_settings()
        yield
        assert get_settings() == expected


def make_grid():
    """A state whose masses underflow."""
    return State.on_grid("(theta - 1)**2/2", "exp(-theta**2/2)", (-50, 50), 40)


def make_state():
    return State([LONG_FLOAT, 800, "1e-320"], ["1e-310", np.float32(0.33333334), "0.66666666"])


def make_run(**options):
    return minimum_free_energy().flow(make_grid(), [0, LONG_FLOAT / 10], **options)


def save_and_load(run):
    run.save("run.json")
    run.to_csv("run.csv")
    texts = [Path(name).read_text() for name in ("run.json", "run.csv")]
    return texts, Trajectory.load("run.json").P, pickle.loads(pickle.dumps(run)).energy


def get_message(function, *arguments):
    with pytest.raises(InputError) as caught:
        function(*arguments)
    return str(caught.value)


def make_hamiltonian():
    return Hamiltonian("c*Expect(q*exp(-f))", c=LONG_FLOAT, q=np.float32([0.12345678, 1e-40, 3]))


H = minimum_free_energy()
CALLS = {
    "State": lambda: [make_state(), make_state().normalised().P, make_grid() == make_grid()],
    "summaries": lambda: [make_grid().density, make_grid().effective_sample_size],
    "expect": lambda: [make_grid().expect("theta**2", digits) for digits in (None, 30)],
    "posterior": lambda: [make_grid().posterior().P, make_grid().refined().cut_off],
    "from_draws": lambda: State.from_draws([1, 30], np.square, [1e-300, 1e20]).posterior().P,
    "message": lambda: get_message(State.from_draws, [[LONG_FLOAT, -1]], lambda a, b: np.log(b)),
    "run": lambda: [make_run().f, make_run().energy, make_run().density, make_run().at(0.1).P],
    "run.expect": lambda: [make_run().expect("theta", True), make_run().posterior(1).P],
    "run.discretisation_error": lambda: make_run().discretisation_error(),
    "run with digits": lambda: [make_run(digits=20).expect("f"), make_run(digits=20).error],
    "html": lambda: [make_run()._repr_html_(), make_run(digits=20)._repr_html_()],
    "plot": lambda: [line.get_ydata() for line in make_run(digits=20).plot().axes[-1].lines],
    "files": lambda: [save_and_load(make_run(digits=digits)) for digits in (None, 20)],
    "certified files": lambda: save_and_load(H.flow(make_state(), 0.1, certify=True)),
    "Hamiltonian": lambda: [make_hamiltonian(), make_hamiltonian().on(3).d1],
    "energy": lambda: [H(make_grid()), H(make_grid(), 30), make_hamiltonian()(make_state())],
    "field": lambda: [H.field(make_grid()), H.field(make_state(), 20), H.arc(make_grid(), 0.5).P],
    "Hamiltonian message": lambda: get_message(H, State([1, 2], np.array([2, -LONG_FLOAT]))),
    "euler": lambda: [H.euler(make_grid(), 0.2, 0.1, digits).P for digits in (None, 20)],
    "splitting": lambda: [H.splitting(make_grid(), 0.2, 0.1, digits).P for digits in (None, 20)],
    "verdicts": lambda: [make_hamiltonian().saddle(), Hamiltonian("log(Total(P**2))").saddle()],
    "compare": lambda: symarc.compare(H.euler(make_grid(), 0.2, 0.1), H).to_dict(),
    "comparison": lambda: symarc.compare(H.euler(make_grid(), 0.2, 0.1), H),
    "confirm": lambda: symarc.confirm(make_run(digits=15)),
    "sweep": lambda: [attempt.run.P for attempt in symarc.sweep(H, [make_grid()], 0.1)],
    "distance": lambda: theory.distance(make_grid(), make_grid().posterior(), "1 + theta**2"),
    "gibbs": lambda: [
        theory.posterior(make_grid()),
        theory.relative_entropy(make_grid().posterior(), make_grid()),
        theory.gibbs_free_energy(make_state(), [1e-320, 0.5, 0.5], 20),
    ],
    "shifts": lambda: [
        theory.least_shift(make_grid(), "1 + theta**2"),
        theory.least_shift_on_line("(5 - theta)**2/2", "1 + theta**2", 20),
        theory.long_time_limit(make_grid()),
    ],
    "constants": lambda: theory.sharp_constants(make_state(), digits=20),
    "system": lambda: theory.ArcHamiltonianSystem(H).speed(make_grid()),
    "limits": lambda: theory.variations_by_limit(Hamiltonian("Expect(f**2)"), State([0.1, 2])),
    "testing": lambda: testing.energy_matches(H, lambda f, P: P @ f).run(examples=20),
    "properties": lambda: testing.locally_lipschitz(H).run(examples=5),
}


@pytest.mark.parametrize("name", CALLS)
def test_result_is_independent_of_the_caller_settings(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clear_cache()
    with use_hostile_settings():  # first, so that no cache answers for it
        actual = CALLS[name]()
    clear_cache()
    with np.printoptions(floatmode="unique"):
        assert repr(actual) == repr(CALLS[name]())


@pytest.mark.parametrize("dtype", [np.float64, np.longdouble])
def test_numpy_scalars_keep_their_digits(dtype):
    with use_hostile_settings():
        state = State([dtype("1.0000000000001"), 1])
        assert Hamiltonian("Total(q*f)", q=[1, -1])(state) == pytest.approx(1e-13, 1e-9, 0)


def test_list_of_numpy_scalars_keeps_its_digits():
    with np.printoptions(legacy="1.13"):
        state = State(list(np.array([1 + 1e-13, 1])))
        assert Hamiltonian("Total(q*f)", q=[1, -1])(state) == pytest.approx(1e-13, 1e-9, 0)


def test_underflow_on_a_grid_does_not_raise():
    with np.errstate(all="raise"):
        state = State.on_grid("theta**2/2", "exp(-theta**2/2)", (-50, 50), 200)
        assert abs(state.expect("theta")) < 1e-300
