import numpy as np
import pytest

from symarc import InputError, State, compare, minimum_free_energy
from symarc.reference.run_table import read_runs

H = minimum_free_energy()
F1, F2, P1, P2 = "3.624384082361", "2.559566588423", "0.3895702812719", "0.6104297187281"
START, END = "0,2,1,0.5,0.5\n", f"0.5,{F1},{F2},{P1},{P2}\n"
LONG_ROWS = ["0,2,0.5", "0,1,0.5", f"0.5,{F1},{P1}", f"0.5,{F2},{P2}"]


def format_long_table(name, labels, rows=LONG_ROWS):
    return f"{name},t,f,P\n" + "".join(f"{a},{b}\n" for a, b in zip(labels, rows, strict=True))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "output.csv"


@pytest.mark.parametrize(
    "text",
    [
        START + END,
        "% solution at t = 0 and 0.5\n" + (START + END).replace(",", "   "),
        "\n".join(LONG_ROWS),
        f"0 1 2 0.5\n0 2 1 0.5\n0.5 2 {F2} {P2}\n0.5 1 {F1} {P1}\n",
        format_long_table("index", range(4)),
        format_long_table("i", range(1, 5)),
        format_long_table("index", [0, 0, 1, 1]),
        format_long_table("step", range(4)),
        "t,f1,f2,P1,P2\n" + START + END + END,
        f"step,t,f1,f2,P1,P2\n0,{START}1,{END}2,{END}",
        f"dt,t,f1,f2,P1,P2\n0.1,{START}0.5,{END}0,{END.replace('0.5,', '0.50,')}",
        "t,f,P\n" + "\n".join(LONG_ROWS + LONG_ROWS[2:]),
        format_long_table("point", [0, 1] * 3, LONG_ROWS + LONG_ROWS[2:]),
        '"t" "f.1" "f.2" "P.1" "P.2"\n' + f'"1",{START}"2",{END}'.replace(",", " "),
    ],
)
def test_read_runs_accepts_layouts_of_other_programs(path, text):
    path.write_text(text)
    (run,) = read_runs(path, None)
    assert [*map(float, run.times)] == [0, 0.5]
    assert run.states == [State([2, 1]), State([F1, F2], [P1, P2])]
    assert 12 < compare(path, H).digits < 13.5


def test_header_names_the_columns(path):
    path.write_text(f"2,0.5,1,0.5,0,9\n{F1},{P1},{F2},{P2},0.5,9\n")
    (run,) = read_runs(path, None, ["f1", "P1", "f2", "P2", "t", "energy"])
    assert run.states[-1] == State([F1, F2], [P1, P2])
    for header, message in [(None, "has no header"), (["t", "f", "P"], "name the 6 columns")]:
        with pytest.raises(InputError, match=message):
            list(read_runs(path, None, header))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,f1,P1\n0,1,1\n0,1.00000000000000000001,1\n", "with different values"),
        ("t,point,f,P\n0,0,1,1\n0,0,2,1\n", "misses or repeats a point"),
        ("0,1,2,3,4\n" + START, "line 1 is ambiguous"),
    ],
)
def test_conflicting_rows_are_refused(path, text, message):
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        list(read_runs(path, None))


def test_runs_are_separated_despite_rounded_times(path):
    path.write_text("dt,t,f1,P1\n0.1,0.9999999999999999,2.6,1\n0.05,1.0000000000000002,2.65,1\n")
    assert [float(run.step) for run in read_runs(path, None)] == [0.1, 0.05]


@pytest.mark.parametrize(
    "names", [["dt"], ["step", "delta"], ["time", "index"], ["f1", "p1"], ["theta2", "a", "A"]]
)
def test_exported_run_is_read_back_with_any_coordinate_names(path, names):
    draws = {name: [10.0 + k, 20.0] for k, name in enumerate(names)}
    run = H.flow(State.from_draws(draws, [2, 1]), 1)
    run.to_csv(path)
    assert compare(path, run).digits >= 9


def test_compare_accepts_numpy_files(tmp_path):
    rows = np.array([line.split(",") for line in (START, END)], dtype=float)
    np.save(tmp_path / "output.npy", rows)
    np.savez(tmp_path / "output.npz", t=rows[:, 0], f=rows[:, 1:3], P=rows[:, 3:], dt=0.25)
    assert 12 < compare(tmp_path / "output.npy", H).digits < 13.5
    (grade,) = compare(tmp_path / "output.npz", H).grades
    assert 12 < grade.digits < 13.5 and grade.step == 0.25
