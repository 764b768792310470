"""Wrong solvers must fail `compare` and `confirm`, and correct ones must pass."""

import math
from copy import replace
from functools import cache

import numpy as np
import pytest

from symarc import Hamiltonian, InputError, State, compare, confirm, minimum_free_energy

H, START = minimum_free_energy(), State([2, 1])
DECAY = Hamiltonian("-Expect(f)", P="positive")  # flows as (eᵗf, e⁻ᵗP)


def compute_field(x):
    f, P = np.split(x, 2)
    ratio = np.exp(-f) / (P @ np.exp(-f))
    return np.concatenate([f + ratio, P * ratio - P])


def compute_increment(x, step, order):
    a = compute_field(x)
    if order == 1:
        return step * a
    b = compute_field(x + step / 2 * a)
    if order == 2:
        return step * b
    c = compute_field(x + step / 2 * b)
    return step / 6 * (a + 2 * b + 2 * c + compute_field(x + step * c))


@cache
def run_solver(step, order, dtype=np.float64, start=(2, 1, 0.5, 0.5), accumulate_time=False):
    """Return (t, f, P) at every 0.1 up to t = 1, from a Runge-Kutta method."""
    x, clock, rows = np.array(start, dtype), dtype(0), []
    for index in range(1, round(1 / step) + 1):
        x, clock = x + compute_increment(x, dtype(step), order), clock + dtype(step)
        if index % round(0.1 / step) == 0:
            rows.append([clock if accumulate_time else dtype(round(index * step, 9)), *x])
    table = np.array(rows)
    return table[:, 0], *np.split(table[:, 1:], 2, axis=1)


def select_rows(output, rows):
    return tuple(array[rows] for array in output)


@pytest.mark.parametrize("digits", [None, 30])
def test_later_growth_does_not_hide_an_error(digits):
    reference = H.flow(State(["-0.1", 1]), [1, 30], digits=digits)
    f = reference.f.copy()
    assert float(f[0][0]) == pytest.approx(2.11, abs=0.01)
    f[0][0] = 1000
    assert compare(([1, 30], f, reference.P), reference).digits == 0


def test_confirm_does_not_scale_by_later_growth():
    run = H.flow(State(["-0.1", 1]), [1, 30])
    first, last = run.points
    result = confirm(replace(run, points=[replace(first, f=first.f + [1e-3, 0]), last]))
    assert not result and "f has 3.3 correct digits at t = 1" in repr(result)


def test_earlier_size_does_not_hide_an_error():
    decaying = Hamiltonian("Expect(f) - Total(P)", P="positive")  # f = 1 + (f₀ - 1)e⁻ᵗ
    f = 1 - (1e12 + 1) * math.exp(-40)
    output = [40], [[f * 1.001]], [[math.exp(40)]]
    assert compare(output, decaying, state=State([-1e12], [1])).digits == pytest.approx(3)


@pytest.mark.parametrize("rate", [1e-3, 1, 1e6])
def test_fast_decay_is_not_taken_for_a_sign_change(rate):
    decaying = Hamiltonian("c*Expect(f)", c=rate, P="positive")
    output = [50 / rate], [[1.001 * math.exp(-50)]], [[math.exp(50)]]
    assert compare(output, decaying, state=State([1], [1])).digits == pytest.approx(3)


@pytest.mark.parametrize("rate", [1e-3, 1, 1e6])
def test_an_entry_at_a_sign_change_is_measured_against_its_amplitude(rate):
    oscillator = Hamiltonian("c*Total(f**2 + P**2)/2", c=rate, P="real")
    output = [20.5 * math.pi / rate], [[1e-6]], [[1]]
    assert 5.5 < compare(output, oscillator, state=State([1], [0])).digits <= 6


def test_a_large_entry_does_not_hide_an_error_in_a_zero():
    output = [1], [[1e-3, math.e, 1e13 * math.e]], [[1 / math.e] * 3]
    result = compare(output, DECAY, state=State([0, 1, 1e13], [1, 1, 1]))
    assert result.digits == pytest.approx(3 + math.log10(math.e))


def test_a_float32_solver_keeps_its_digits_across_a_sign_change():
    output = run_solver(0.01, 4, np.float32, (-0.5, 1, 0.5, 0.5))
    assert output[1][0, 0] < 0 < output[1][-1, 0]
    assert compare(output, H, state=State([-0.5, 1])).digits > 5.5


def test_only_float32_output_may_underflow_at_its_threshold():
    start, f, P = State([1, 1], [1, 1e-50]), np.full((1, 2), math.e), np.array([[1 / math.e, 0]])
    assert compare(([1], np.float32(f), np.float32(P)), DECAY, state=start).digits > 7
    assert compare(([1], f, P), DECAY, state=start).digits == 0


@pytest.mark.parametrize(
    ("output_times", "missing_times"),
    [
        ([0], [-0.5, 1, 2]),
        ([-0.5, 0, 1], [2]),
        ([-0.5, 2], [1]),
        ([1, 2], [-0.5]),
        ([-0.5, 0.3, 1.9999], [2]),
        ([-0.5, 0.3, 2.1], []),
        ([-0.5000000000000002, 0.9999999999999999, 1.9999999999997962], []),
    ],
)
def test_missing_times_give_no_digits(output_times, missing_times):
    result = compare(H.flow(START, output_times, digits=20), H.flow(START, [-0.5, 1, 2], digits=20))
    assert result.grades[0].missing_times == missing_times
    assert result.digits == 0 if missing_times else result.digits > 19


def test_selected_times_are_graded_and_required():
    reference, output = H.flow(START, [0.5, 1, 2]), run_solver(0.01, 4, accumulate_time=True)
    result = compare(output, reference, times=[0.5, 1])
    assert result.digits > 9 and result.grades[0].t == pytest.approx([0.5, 1])
    assert compare(output, reference, times=[1, 2]).grades[0].missing_times == [2]
    assert compare(output, reference, times=7).digits == 0


def test_the_initial_state_alone_never_passes():
    result = compare(([0], [[2, 1]], [[0.5, 0.5]]), H)
    assert result.digits == 0 and "no time other than 0" in result.faults[0]


def test_an_output_that_ends_before_the_others_gives_no_order():
    outputs = [run_solver(0.1, 2), run_solver(0.05, 2), select_rows(run_solver(0.01, 2), slice(5))]
    result = compare(outputs, H, state=START, steps=[0.1, 0.05, 0.01])
    assert result.order is None and result.grades[2].missing_times == [1]


def test_a_loop_may_overshoot_the_end_by_one_step():
    outputs = [H.splitting(START, [1, 1.1], 0.1), H.splitting(START, [1], 0.05)]
    assert compare(outputs).order == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("accumulate_time", [False, True])
@pytest.mark.parametrize(("order", "dtype"), [(4, np.float64), (2, np.float32), (1, np.float32)])
def test_pairs_at_the_rounding_floor_are_left_out(order, dtype, accumulate_time):
    steps = [0.1, 0.01, 0.001, 0.0001]
    outputs = [run_solver(step, order, dtype, accumulate_time=accumulate_time) for step in steps]
    result = compare(outputs, H, state=START, steps=steps)
    assert result.order == pytest.approx(3.97 if order == 4 else order, abs=0.03)
    if order > 1:
        assert "steps 0.001 and 0.0001: left out, at the rounding floor" in repr(result)


def test_printed_digits_set_a_rounding_floor():
    steps = [0.1, 0.05, 0.001]
    outputs = [tuple(array.round(9) for array in run_solver(step, 4)) for step in steps]
    result = compare(outputs, H, state=START, steps=steps)
    assert result.orders == [pytest.approx(4, abs=0.1), None]


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda t, f, P: (t, f * (1 + 1e-7), P),
        lambda t, f, P: (t, f.round(1), P.round(1)),
        lambda t, f, P: (t, f * 1e300, P * 1e300),
        lambda t, f, P: (t + 0.003, f, P),
    ],
    ids=["bias", "few digits", "overflow", "other times"],
)
def test_a_fault_at_the_shortest_step_is_not_a_rounding_floor(corrupt):
    outputs = [run_solver(0.1, 4), run_solver(0.01, 4), corrupt(*run_solver(0.001, 4))]
    order = compare(outputs, H, state=START, steps=[0.1, 0.01, 0.001]).order
    assert order is None or order < 0


def test_a_wrong_small_mass_has_order_0():
    start, steps = (2, 1, 3, 0.5, 0.5, 1e-30), [0.05, 0.025]
    state, outputs = State(start[:3], start[3:]), [run_solver(h, 2, start=start) for h in steps]
    assert compare(outputs, H, state=state, steps=steps).order == pytest.approx(2, abs=0.05)
    biased = [(t, f, np.where(P < 1e-20, 1.01 * P, P)) for t, f, P in outputs]
    result = compare(biased, H, state=state, steps=steps)
    assert abs(result.order) < 0.1 and "worst relative error" in result.order_notes[0]


@pytest.mark.parametrize(
    "corrupt",
    [lambda P: 0 * P, lambda P: 0 * P + 1e-30, lambda P: 3 * P],
    ids=["0", "frozen", "3x"],
)
def test_a_small_mass_without_a_correct_digit_has_order_0(corrupt):
    start, steps = (2, 1, 3, 0.5, 0.5, 1e-30), [0.05, 0.025]
    outputs = [run_solver(step, 2, start=start) for step in steps]
    outputs = [(t, f, np.where(P < 1e-20, corrupt(P), P)) for t, f, P in outputs]
    assert compare(outputs, H, state=State(start[:3], start[3:]), steps=steps).order == 0


def test_euler_shows_its_order_before_its_small_masses_converge():
    grid = State.on_grid("(5 - theta)**2/2", "exp(-theta**2/2)", (-10, 10), 400)
    result = compare([H.euler(grid, [1, 2, 3], step) for step in (0.1, 0.05)])
    assert result.digits == 0 and result.order == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("t", [1, 3])
def test_unresolved_masses_do_not_inflate_the_order_of_euler(t):
    grid = State.on_grid("(5 - theta)**2/2", "exp(-theta**2/2)", (-10, 10), 400)
    result = compare([H.euler(grid, t, step) for step in (0.05, 0.02, 0.01, 0.005)])
    assert result.orders == pytest.approx([1, 1, 1], abs=0.1)


@pytest.mark.parametrize("coefficient", [-8, 5, 20])
def test_a_first_order_error_in_a_small_mass_lowers_the_order(coefficient):
    start, steps = (2, 1, 3, 0.5, 0.5, 1e-30), [0.05, 0.025]
    outputs = []
    for step in steps:
        t, f, P = run_solver(step, 2, start=start)
        outputs.append((t, f, np.where(P < 1e-20, (1 + coefficient * step) * P, P)))
    assert compare(outputs, H, state=State(start[:3], start[3:]), steps=steps).order < 1.3


def test_an_unstable_long_step_does_not_inflate_the_order():
    t, f, P = run_solver(0.1, 1)
    result = compare([(t, 1e3 * f, P), run_solver(0.05, 1)], H, state=START, steps=[0.1, 0.05])
    assert result.order is None


def test_a_fault_between_the_shared_times_gives_no_order():
    coarse, (t, f, P) = select_rows(run_solver(0.1, 2), [4, 9]), run_solver(0.05, 2)
    options = {"state": START, "steps": [0.1, 0.05]}
    assert compare([coarse, (t, f, P)], H, **options).order == pytest.approx(2, abs=0.1)
    wrong_f = np.where(t[:, None] == 0.2, 2 * f, f)
    assert compare([coarse, (t, wrong_f, P)], H, **options).order is None


def test_an_early_shared_time_alone_gives_no_order():
    outputs = [H.euler(START, [0.2, 1], 0.1), H.euler(START, [0.2, 0.95], 0.05)]
    assert compare(outputs).order is None
    assert compare(outputs, times=0.2).order == pytest.approx(1, abs=0.1)


def test_labels_must_match_the_reference():
    pd = pytest.importorskip("pandas")
    start, row = State(pd.Series([1, 1], ["a", "b"]), [1, 1]), pd.Series([1.0, 1.0], ["b", "c"])
    with pytest.raises(InputError, match="labels"):
        compare(([1], [row * math.e], [row / math.e]), DECAY, state=start)
