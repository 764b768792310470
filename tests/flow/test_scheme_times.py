import numpy as np
import pytest

from symarc import Hamiltonian, InputError, State, confirm, minimum_free_energy

H, START = minimum_free_energy(), State([2, 1])
DECAY = Hamiltonian("-Expect(f)", P="positive")  # an Euler step multiplies f by 1 + step


@pytest.mark.parametrize(
    ("times", "step"),
    [
        (np.linspace(0, 1, 11), 0.1),
        (np.linspace(0, -1, 11), 0.1),
        (np.cumsum([0] + [0.001] * 1000), 0.001),
        (np.linspace(0, np.pi, 8), np.pi / 7),
        (np.arange(11, dtype=np.float32) * np.float32(0.1), np.float32(0.1)),
    ],
)
def test_float_times_give_one_state_for_each_step(times, step):
    run = DECAY.euler(State([1], [1]), times, step)
    factor = 1 + np.sign(float(times[-1])) * float(str(step))
    assert run.f[:, 0] == pytest.approx(factor ** np.arange(len(times)), rel=1e-12)
    assert run.t == pytest.approx(times, rel=2 * float(np.finfo(times.dtype).eps))


def test_a_float_step_stands_for_its_fraction_of_the_time():
    run = H.splitting(START, 1, 1 / 3, digits=30)
    assert np.array_equal(run.f, H.splitting(START, 1, "1/3", digits=30).f)
    assert run.steps == 3 and run.t[-1] == 1


def test_a_run_at_float_times_is_saved_and_confirmed(tmp_path):
    times = np.linspace(0, 1, 11)
    run = H.euler(START, times, 0.1)
    run.save(tmp_path / "run.json")
    assert run.at(times[3]) == run.state(3) and confirm(tmp_path / "run.json")


@pytest.mark.parametrize(("t", "step"), [(1, 0.333333), (1.000000001, 0.1), (1e-20, 0.1), (1, 3)])
def test_times_off_the_steps_are_refused(t, step):
    with pytest.raises(InputError, match="whole multiples"):
        H.euler(START, t, step)
