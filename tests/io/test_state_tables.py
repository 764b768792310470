import io

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from symarc import InputError, State, minimum_free_energy

CLEAN = State(["1234.5", "-0.1"], ["0.25", "0.75"])


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return State.read(path, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "f,P\n1234.5,0.25\n-0.1,0.75\n",
        "\ufeffF,p\r\n1234.5,0.25\r\n-0.1,0.75",
        "f,P\r1234.5,0.25\r-0.1,0.75\r",
        "P;f\n0,25;1.234,5\n0,75;−0,1\n",
        "sep=;\nf;P;\n1 234,5;25 %;\n-1,0E-01;75%;\n;;\n",
        'f,P\n"1234,5","0,25"\n"-0,1","0,75"\n',
        'f,P\n"1,234.5",1/4\n-.1,3/4\n',
        "Values of f and P\nf, in nats\n\nf\tP\n\n1234.5\t0.25\n\n-0.1\t0.75\n",
        "# f P\n1.2345e+03   2.5e-01\n# a remark\n  -1.0D-01 7.5e-01\n",
        ',name, f (nats) ,"P"\n0,"a, b", 1234.5 ,0.25\n,name,f (nats),P\n1,c,="-0.1",0.75\n',
        "```\n| f | P |\n|---|---|\n| 1234.5 | 0.25 |\n| -0.1 | 0.75 |\n```\n",
    ],
)
def test_read_state_accepts_delimiter_and_number_formats(read, text):
    assert read(text) == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("f,P\n", "no rows"),
        ("2,0.5\n1,0.5\n", "no header"),
        ("loss,P\n2,0.5\n", "no column f, only 'loss, P'"),
        ("f,prior\n2,0.2\n1,0.8\n", "'prior' seems to hold P"),
        ("f,share\n2,1/5\n1,4/5\n", "'share' seems to hold P"),
        ("f,P,p\n2,1,1\n", "two columns named p"),
        ("f,P\n2,5,0,5\n", "line 2: expected 2 cells, got 4"),
        ("f,P\n2,0.5\n1,\n", "line 3: P is empty"),
        ('f\n2\n""\n1\n', "line 3: the cell is empty"),
        ("f P\n2 0.5\n1\n", "line 3: expected 2 cells, got 1"),
        ("f,P\n#N/A,0.5\n", "line 2: f is '#N/A'"),
        ("f\nNaN\n", "not a finite number"),
        ("f\n2024-10-12\n", "converted it to a date"),
        ("f\n1/2/2024\n", "converted it to a date"),
        ("f\n02-Jan\n", "converted it to a date"),
        ("f\n(1.5)\n", "not a finite number"),
        ("f;P\n1,234;1\n", "line 2 has '1,234', which may contain a decimal or a thousands"),
        ("f;P\n1.234;1\n", "decimal or a thousands"),
        ("f;P\n1.5;0,5\n", "one decimal separator"),
        ("name,f,P\na,2,1\nTotal,2,1\n", "line 3 is a summary row"),
        ('f,note\n1,"open\n2,b\n3,c\n', "line 4"),
        ("f\n1e999999999\n", "past the limit"),
        ("f;P\nlog(8,2);1\n", "not a finite number"),
        ('f\n"1\n2"\n', "not a finite number"),
        ("f,share\n2,20%\n1,80%\n", "'share' seems to hold P"),
        ("f\n" + "1e199999\n" * 600, "past the limit"),
        ("f\n9**9**9\n", "past the limit"),
        ("t,point,f,P\n0,0,1,1\n1,0,2,1\n", "several times"),
        ("f\n1\n".encode("utf-16-le"), "null bytes"),
        (b"f\n1\xa0234\n", "not a finite number"),
        ("f,P\n2,0.5\n#DIV/0!,0.5\n", "line 3: f is '#DIV/0!'"),
        ("f,P\n1,5,1\n2,5,0\n", "line 2: expected 2 cells, got 3"),
        ("f\n10-121\n", "not a finite number"),
        ("f,x\n1,-0.2877\n2,-1.3863\n", "'x' seems to hold logarithms of P"),
        ("f,wt\n1,2\n2,3\n", "'wt' seems to hold P"),
        ("f,theta_a,theta_b\n1,2,3\n", "'theta_a' seems to hold theta"),
        (b"PK\x03\x04\x00\x00", "save it as CSV"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_read_state_refuses_ambiguous_or_malformed_tables(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_options_resolve_ambiguity(read):
    assert read("f\n1,234\n", decimal=",") == State(["1.234"])
    assert read("f\n1,234\n", decimal=".") == State([1234])
    text = "Loss,Prior,x\n2,0.2,5\n1,0.8,6\n"
    state = read(text, columns={"f": "loss", "P": "Prior", "theta": "x"})
    assert state == State([2, 1], [0.2, 0.8]) and list(state.theta) == [5, 6]
    assert read(text, columns={"f": "loss", "P": None}) == State([2, 1])


def test_read_state_accepts_coordinates_and_constants(read):
    state = read("θ_2,f,theta1\n3,log(2),1\n4,pi/2,2\n")
    assert state.theta.tolist() == [[1, 3], [2, 4]] and list(state.f) == [sp.log(2), sp.pi / 2]


@pytest.mark.parametrize("rows", [2, 1_500])
@pytest.mark.parametrize(
    "cell", ["0.1", "0.10000000000000001", "0." + "3" * 60, "1e-400", "3e-324"]
)
def test_read_state_keeps_numbers_exact(read, rows, cell):
    state = read("f\n" + "1.5\n" * rows + cell)
    assert state.f_column.to_exact()[-1] == sp.Rational(cell)


@pytest.mark.parametrize(
    "row", ["-1.25,0.5", "-1.25, 0.5", "-1,25;0,5", "-1,25\t5E-1", " -1.25  .5", '"-1,25","0,5"']
)
def test_read_state_accepts_long_tables(read, row):
    delimiter = next(d for d in (";", "\t", "  ", ",") if d in row)
    text = f"f{delimiter}P\n" + f"{row}\n" * 1_500
    assert read(text) == State(["-5/4"] * 1_500, ["1/2"] * 1_500)
    with pytest.raises(InputError, match="line 1502"):
        read(f"{text}1-2{delimiter}1\n")
    with pytest.raises(InputError, match="line 1502"):
        read(f"{text}1{delimiter}1{delimiter}1\n1\n")


def test_missing_files_are_refused(tmp_path):
    for path in tmp_path / "none.csv", tmp_path, 3, "a\0b":
        with pytest.raises(InputError):
            State.read(path)


@pytest.mark.parametrize(
    "text",
    [
        '"f" "P"\n"1" 2 0.25\n"2" 1 0.75\n',
        '"f","P"\n"7",2,0.25\n"3",1,0.75\n',
        "f\tP\nalpha\t2\t0.25\nbeta\t1\t0.75\n",
        "f P\n1 2 0,25\n2 1 0,75\n",
        "   f     P\n0  2  0.25\n1  1  0.75\n",
        "# f,P\n2.0 0.25\n1.0 0.75\n",
        "# f P\n2.0,0.25\n1.0,0.75\n",
        "f,P\n2.0\t0.25\n1.0\t0.75\n",
        "# f P note\n2.0,0.25,7\n1.0,0.75,8\n",
        "  # f P\n  2.0 0.25\n  1.0 0.75\n",
        "% f P\n2.0 0.25\n% second point\n1.0 0.75\n",
        "f,P\n2,0.25\n#second point\n1,0.75\n",
        "f,P\n#first point, at 0\n2,0.25\n#3,0.5\n1,0.75 # last\n",
        "name,f,P\n#1,2,0.25\n#2,1,0.75\n",
        "# model = f\nlp__,f,P\n# Adaptation terminated\n-3,2,0.25\n-4,1,0.75\n# \n# Time: 1\n",
        *("f\tP\r\n2\t0.25\r\n1\t0.75\r\n".encode(name) for name in ("utf-16", "utf-8-sig")),
        "\ufeffθ,f,P\n0,2,0.25\n1,1,0.75\n".encode("utf-16-be"),
        "Größe;f;P\nä;2;0,25\nö;1;0,75\n".encode("cp1252"),
    ],
)
def test_read_state_accepts_layouts_of_other_programs(read, text):
    assert read(text) == State([2, 1], ["1/4", "3/4"])


def test_read_state_accepts_one_column_with_row_names(read):
    assert read('"f"\n"1" 2.5\n"2" 1\n') == State(["5/2", 1])
    assert read("f\n1,5\n2,5\n") == State(["3/2", "5/2"])


@pytest.mark.parametrize("row_count", [1, 1_500])
@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("9.99-121", "9.99e-121"),
        ("-0.125+101", "-1.25e100"),
        ("1.5Q+02", "150"),
        ("1.5*^-7", "1.5e-7"),
        ("2*^3", "2000"),
        ("1.5`20.*^-7", "1.5e-7"),
    ],
)
def test_read_state_accepts_fortran_and_mathematica_exponents(read, row_count, cell, expected):
    state = read("f P\n" + "1.0 1.0\n" * row_count + f"2.0 {cell}\n")
    assert state.P_column.to_exact()[-1] == sp.Rational(expected)


def test_read_state_selects_columns_by_index(read):
    expected = State([2, 1], ["1/4", "3/4"])
    assert read("2,0.25\n1,0.75\n", columns={"f": 0, "P": 1}) == expected
    assert read("0.25 2\n0.75 1\n", columns={"f": "1", "P": "0"}) == expected
    assert read("loss;prior\n2;0,25\n1;0,75\n", columns={"f": 0, "P": 1}) == expected
    assert read(",0,1\n0,2,0.25\n1,1,0.75\n", columns={"f": 0, "P": 1}) == expected
    for text, columns, message in [
        ("2,0.25\n1,0.75\n", {"f": 0}, 'columns={"P": 1}'),
        ("2,0.25\n1,0.75\n", {"f": 2}, "no column 2, only 0 to 1"),
        ("2,0.25\n1,0.75\n", {"f": 0.5}, "must be a column name or index"),
        ("0,1\n2,0.25\n1,0.75\n", {"f": 0, "P": 1}, "line 1 is ambiguous"),
    ]:
        with pytest.raises(InputError, match=message):
            read(text, columns=columns)


@pytest.mark.parametrize(
    "name",
    ["log_w", "logw", "lw", "logwt", "logP", ".log_weight", "log(w)", "ln prior", "log.weights"],
)
def test_log_weights_are_never_dropped_or_used_as_masses(read, name):
    text = f"f,{name}\n1,1\n2,2\n3,3\n"
    with pytest.raises(InputError, match='exponentials.*columns={"log_P"'):
        read(text)
    expected = np.exp([1, 2, 3]) / np.exp([1, 2, 3]).sum()
    for key in "P", "log_P":
        state = read(text, columns={key: name}).normalised()
        np.testing.assert_allclose(state.P, expected, rtol=1e-14)
    assert read(text, columns={"P": None}) == State([1, 2, 3])


def test_log_weights_stay_exact_outside_the_range_of_floats(read, tmp_path):
    state = read("f,x\n0,-5000\n1,-5001\n", columns={"log_P": "x"})
    assert abs(sp.Float(str(state.expect("f", digits=30)), 40) - (1 / (1 + sp.E)).n(40)) < 1e-30
    run = minimum_free_energy().flow(state, 1)
    run.save(tmp_path / "run.json")
    assert type(run).load(tmp_path / "run.json").start == state
    assert read("f,P (log)\n0,0\n1,0\n").P.tolist() == [0.5, 0.5]
    with pytest.raises(InputError, match="non-natural logarithm"):
        read("f,log10_w\n0,-1\n1,-2\n", columns={"P": "log10_w"})


@pytest.mark.parametrize(
    "header",
    ["theta.1.1,theta.2.1", '"theta[1,1]","theta[1,2]"', "theta[1][2],theta[1][10]", "θ_1_1,θ_2_1"],
)
def test_matrix_subscripts_are_coordinates(read, header):
    assert read(f"f,{header}\n1,10,20\n2,30,40\n").theta.tolist() == [[10, 20], [30, 40]]


def test_coordinates_are_selected_by_list_or_prefix(read):
    text = "f,beta.2,beta.1,sigma\n1,2,3,4\n"
    assert read(text, columns={"theta": "beta"}).theta.tolist() == [[3, 2]]
    assert read(text, columns={"theta": ["sigma", 1]}).theta.tolist() == [[4, 2]]


def test_exported_state_keeps_its_coordinates(tmp_path):
    start = State.from_draws({"dt": [10, 20], "w": [3, 4], "W": [5, 6]}, [2, 1])
    minimum_free_energy().flow(start, [0]).to_csv(tmp_path / "state.csv")
    state = State.read(tmp_path / "state.csv")
    assert state == start and state.expect("dt + W - w") == 17


def test_read_state_accepts_numpy_files(tmp_path):
    expected = State([2, 1], ["1/4", "3/4"])
    np.savez(tmp_path / "s.npz", f=[2.0, 1.0], P=[0.25, 0.75], theta=[[1, 2], [3, 4]], K=np.eye(3))
    state = State.read(tmp_path / "s.npz")
    assert state == expected and state.theta.tolist() == [[1, 2], [3, 4]]
    np.save(tmp_path / "s.npy", np.array([(0.25, 2), (0.75, 1)], [("P", "f4"), ("f", "i8")]))
    assert State.read(tmp_path / "s.npy") == expected
    np.save(tmp_path / "s.npy", [[2, 0.25], [1, 0.75]])
    assert State.read(tmp_path / "s.npy", columns={"f": 0, "P": 1}) == expected


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"f": np.array([1, None])}, "pickled objects are never loaded"),
        ({"f": [1, 2], "P": [1]}, r"f \(2,\), P \(1,\)"),
        ({"f": [1, np.nan]}, "must be finite"),
        ({"f": [1j, 2]}, "not a real number"),
        ({"f": []}, "nonzero number of rows"),
        ({"f": [1, 2], "log_w": [0, 1]}, "logarithms of P"),
    ],
)
def test_invalid_numpy_arrays_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "s.npz", **arrays)
    with pytest.raises(InputError, match=message):
        State.read(tmp_path / "s.npz")


@pytest.mark.parametrize("suffix", ["npy", "npz"])
def test_truncated_numpy_files_are_refused(tmp_path, suffix):
    stream, path = io.BytesIO(), tmp_path / f"s.{suffix}"
    (np.save if suffix == "npy" else np.savez_compressed)(stream, [1.0, 2.0])
    for size in range(0, len(stream.getvalue()), 7):
        path.write_bytes(stream.getvalue()[:size])
        with pytest.raises(InputError, match="as NumPy arrays"):
            State.read(path, columns={"f": 0})


PIECES = [*'fP,;\t "\n\r.-+e/%#|()019', "theta", "\n1", "f,P\n", "f;P\n", "log(", "٣", "²"]


@settings(max_examples=400, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_gives_state_or_input_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_text("f,P\n" * (len(text) % 2) + text, encoding="utf-8")
    try:
        state = State.read(path)
    except InputError as error:
        assert str(error)
    else:
        assert 0 < state.n <= text.count("\n") + text.count("\r") + 1
