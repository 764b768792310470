import json
import math
from copy import replace

import mpmath
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from symarc import Hamiltonian, InputError, State, compare, minimum_free_energy
from symarc.numeric.digits import Digits
from symarc.reference.confirmation import confirm

H, START = minimum_free_energy(), State([2, 1, "1/2"])
DECAY = Hamiltonian("-Expect(f)", P="positive")  # flows as (eᵗf, e⁻ᵗP)


def field(_, x):
    f, P = np.split(x, 2)
    ratio = np.exp(-f) / (P @ np.exp(-f))
    return np.concatenate([f + ratio, P * ratio - P])


@pytest.mark.parametrize("digits", [None, 30])
@pytest.mark.parametrize(("scheme", "order"), [(H.euler, 1), (H.splitting, 2)])
def test_schemes_have_their_theoretical_orders(scheme, order, digits):
    result = compare([scheme(START, [1, 2], f"1/{n}", digits) for n in (100, 200, 50)])
    assert [grade.step for grade in result.grades] == [0.02, 0.01, 0.005]
    assert result.orders == pytest.approx([order, order], abs=0.04)


def test_a_users_runge_kutta_shows_order_4():
    outputs = []
    for h in 0.05, 0.025:
        x = np.array([2, 1, 0.5, 1 / 3, 1 / 3, 1 / 3])
        for _ in range(round(1 / h)):
            a = field(0, x)
            b = field(0, x + h / 2 * a)
            c = field(0, x + h / 2 * b)
            x = x + h / 6 * (a + 2 * b + 2 * c + field(0, x + h * c))
        outputs.append(([1], [x[:3]], [x[3:]]))
    assert compare(outputs, H, state=START, steps=[0.05, 0.025]).order == pytest.approx(4, abs=0.1)


def test_initial_state_is_taken_from_scipy_output():
    solution = solve_ivp(field, (0, 3), [2, 1, 0.5, 0.25, 0.25, 0.5], rtol=1e-7, atol=1e-9)
    f, P = np.split(solution.y.T, 2, axis=1)
    assert 5.5 < compare((solution.t, f, P), H).digits < 8.5
    with pytest.raises(InputError, match="transpose"):
        compare((solution.t, f.T, P.T), H)


@pytest.mark.parametrize("digits", [None, 25])
def test_injected_errors_are_measured(digits):
    reference = DECAY.flow(State([1, 2], [3, 1e-30]), [1], digits)
    f, P = np.array([1, 2]) * math.e, np.array([3, 1e-30]) / math.e
    output = [1], [f + [0, 2e-6 * math.e]], [P * [1 - 1e-5, 1 + 1e-3]]
    (grade,) = compare(output, reference, weight=[2, 4]).grades
    assert grade.f_digits == pytest.approx([6], abs=0.01)
    assert grade.P_digits == pytest.approx([3], abs=0.01)  # the tiny mass counts
    assert grade.distance == pytest.approx([2e-6 * math.e / 4 + 2 * 3e-5 / math.e], rel=1e-3)
    assert grade.mass_drift == pytest.approx([-3e-5 / math.e], rel=1e-3)
    assert grade.energy_drift == pytest.approx([3e-5], rel=1e-3)


def test_the_weight_of_the_domain_is_the_default():
    weighted, output = minimum_free_energy([3, 2, 1]), ([0], [[5, 1, 0.5]], [START.P])
    assert compare(output, weighted, state=START).grades[0].distance == [1.0]
    assert compare(output, H, state=START).grades[0].distance == [3.0]


def test_hundreds_of_digits_are_measured():
    with mpmath.workdps(450):
        output = [1], [[mpmath.e * (1 + mpmath.mpf(10) ** -400)]], [[1 / mpmath.e]]
    result = compare(output, DECAY, state=State([1], [1]))
    assert result.digits == pytest.approx(400) and "2.72e-400" in repr(result)
    assert json.loads(json.dumps(result.to_dict()))["outputs"][0]["distance"] == ["2.72e-400"]


def test_zeros_underflow_and_undefined_energy():
    start = State([0, 1, 1], [1, 0, "1e-400"])
    output = [1], [[1e-12, math.e, math.e]], [[1 / math.e, 0, 0]]
    (grade,) = compare(output, DECAY, state=start).grades
    assert grade.f_digits == pytest.approx([12 + math.log10(math.e)]) and grade.P_digits[0] > 15
    lost = [1], [[math.e]], [[0]]
    assert compare(lost, DECAY, state=State([1], [1e-30])).digits == 0
    assert compare(lost, DECAY.flow(State([1], [1e-30]), 1)).digits == 0
    (grade,) = compare(([1], [[0, 0, 0]], [[-1, 0, 0]]), H, state=START).grades
    assert math.isnan(grade.energy_drift[0]) and grade.digits == 0


def test_a_reference_is_extended_to_other_times_and_digits():
    reference, run = H.flow(START, 1, digits=12), H.flow(START, [0.5, 2], digits=40)
    assert compare(run, reference).digits > 40
    assert compare(H.flow(START, 1, digits=40), reference).digits == 12
    assert compare(H.flow(START, 1, digits=40), reference, digits=35).digits > 35
    assert compare([run, run], reference, steps=[0.2, 0.1]).order is None


@pytest.mark.parametrize(
    "text",
    [
        "t,point,f,P\n0,0,1,3\n0,1,2,4\n0.5,0,1.65,1.82\n0.5,1,3.297,2.426\n",
        "My run\n\nTime;i;F;p\n0,5;2;3,297;2,426\n0,5;1;1,65;1,82\n0;1;1;3\n0;2;2;4\n",
        "step,t,f,P,H\n0,0,1,3,9\n0,0,2,4,9\n1,0.5,1.65,1.82,9\n1,0.5,3.297,2.426,9\n",
        "# t P_1 P_2 f_1 f_2\n0 3 4 1 2\n1/2 1.82 2.426 1.65 3.297\n",
        "t,f[0],f[1],P[0],P[1]\n0,1,2,3,4\n0.5,1.65,3.297,1.82,2.426\n",
    ],
)
def test_long_and_wide_tables(tmp_path, text):
    (tmp_path / "mine.csv").write_text(text)
    expected = -math.log10(1.65 / math.exp(0.5) - 1)
    assert compare(tmp_path / "mine.csv", DECAY).digits == pytest.approx(expected)


def test_one_table_may_hold_several_steps(tmp_path):
    rows = [f"{1 / n},1,{(1 + 1 / n) ** n},{(1 - 1 / n) ** n}" for n in (100, 200)]
    (tmp_path / "mine.csv").write_text("\n".join(["dt,t,f1,P1", *rows]))
    result = compare(tmp_path / "mine.csv", DECAY, state=State([1], [1]))
    assert result.order == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,f\n0,1\n", "has the columns 't, f'"),
        ("t,f1,f2,P1\n0,1,2,3\n", "has the columns"),
        ("t,f,P\n1,1,1\n", "no rows for t = 0"),
        ("t,f,P\n0,1,1\n0,1,1\n1,1,1\n", "at t = 1 has 1 points and the reference has 2"),
        ("t,point,f,P\n0,0,1,1\n0,2,1,1\n", "misses or repeats a point"),
        ("t,f1,P1\n0,1,1\n0,2,1\n", "2 rows for t = 0"),
        ("t,f1,P1\n0,1,1\n1,nan,1\n", "line 3: f1 is 'nan'"),
        ("t,theta,f,P\n0,1,1,1\n0,2,1,1\n1,2,1,1\n1,1,1,1\n", "different values of theta"),
    ],
)
def test_ungradable_tables_are_refused(tmp_path, text, message):
    (tmp_path / "mine.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        compare(tmp_path / "mine.csv", DECAY)


@pytest.mark.parametrize(
    "run",
    [
        lambda: H.flow(START, [0, 40]),
        lambda: H.flow(State(np.linspace(0, 9, 400)), 1),
        lambda: H.flow(State([0, 1, 1], [0, "1/2", "1/2"]), [-0.5, 1], 30, certify=True),
        lambda: H.euler(START, 1, 0.1, digits=20),
        lambda: H.splitting(START, 1, 0.1),
    ],
)
def test_correct_runs_are_confirmed(run, tmp_path):
    run().save(tmp_path / "run.json")
    assert confirm(tmp_path / "run.json")


def test_false_claims_are_not_confirmed():
    run = H.flow(START, [1], digits=30, certify=True)
    (point,), (other,) = run.points, H.flow(State([2, 1, "0.5" + "0" * 25 + "1"]), [1], 30).points
    none = np.array([Digits.from_binary(0, 0, 2)] * 3)
    for change, fault in [
        ({"P": other.P}, "P has 2"),
        ({"energy": other.energy}, "the energy is wrong at t = 1"),
        ({"f_radius": none}, "f lies outside its radius at t = 1"),
    ]:
        result = confirm(replace(run, points=[replace(point, **change)]))
        assert not result and fault in repr(result)


def test_a_distance_under_the_references_own_error_gets_no_digits():
    H, start = minimum_free_energy(), State([2, 1, "1/2"])
    result = compare(H.flow(start, [3], digits=30), H.flow(start, [3]))
    (grade,) = result.grades
    assert 0 < grade.distance[0] < grade.resolution[0] < 1e-7 and "<1e-" in repr(result)
    assert abs(grade.mass_drift[0]) < 1e-15 and abs(grade.energy_drift[0]) < 1e-13
