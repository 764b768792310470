import numpy as np
import pytest

from symarc import Hamiltonian, InputError, State
from symarc.io.parameters import read_parameter


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "parameter.csv").write_text(text)
        return read_parameter(tmp_path / "parameter.csv", **options).astype(float).tolist()

    return read


@pytest.mark.parametrize(
    "text",
    [
        "2,1\n3,4\n",
        "Kernel\n2 1\n3 4\n",
        "# name: K\n# rows: 2\n 2 1\n 3 4\n\n\n",
        "a;b\n2;1,0\n3;4\n",
        ",2,1,\n,3,4,\n",
        ",a,b\na,2,1\nb,3,4\n",
        ",b,a\na,1,2\nb,4,3\n",
        ",B,A\na,1,2\nb,4,3\n",
        ",0,1\n0,2,1\n1,3,4\n",
        ",1,0\n0,1,2\n1,4,3\n",
        "name,a,b\na,2,1\nb,3,4\n",
        "k,a,b\n0,2,1\n1,3,4\n",
        "0,1\n2.0,1.0\n3.0,4.0\n",
        " 0 1\n0 2 1\n1 3 4\n",
        '"","V1","V2"\n"1",2,1\n"2",3,4\n',
        '"b" "a"\n"a" 1 2\n"b" 4 3\n',
        "V1 V2\n1 2 1\n2 3 4\n",
        "     [,1] [,2]\n[1,]    2    1\n[2,]    3    4\n",
        "| | a | b |\n|---|---|---|\n| a | 2 | 1 |\n| b | 3 | 4 |\n",
    ],
)
def test_read_parameter_accepts_matrices(read, text):
    assert read(text) == [[2, 1], [3, 4]]


@pytest.mark.parametrize(
    "text",
    [
        "q\n0.2\n0.3\n0.5\n",
        "1/5 0.3 1/2\n",
        "a,b,c\n0.2,0.3,0.5\n",
        ",q\n0,0.2\n1,0.3\n2,0.5\n",
        ",0\n0,0.2\n1,0.3\n2,0.5\n",
        "state,q\nx,0.2\ny,0.3\nz,0.5\n",
        "k;q\n1;0,2\n2;0,3\n3;0,5\n",
        "x,0.2\ny,0.3\nz,0.5\n",
        '"x"\n"1" 0.2\n"2" 0.3\n"3" 0.5\n',
        'q\n"0,2"\n"0,3"\n"0,5"\n',
    ],
)
def test_read_parameter_accepts_vectors(read, text):
    assert read(text) == [0.2, 0.3, 0.5]


def test_two_indexed_values_are_a_vector(read):
    assert read(",q\n0,0.2\n1,0.8\n") == read("index,q\n0,0.2\n1,0.8\n") == [0.2, 0.8]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0\n1.5\n2.5\n", "line 1 is ambiguous.*pandas"),
        ("0\n3\n4\n", "line 1 is ambiguous"),
        ("id,0\na,1.5\nb,2.5\n", "line 1 is ambiguous"),
        ("0,1\n0,2\n0,7\n", "decimal commas, or a matrix"),
        ("q\n0,5\n0,25\n", 'decimal=","'),
        (",a,b\na,2,1\nc,1,2\n", "row labels 'a, c' and the column labels 'a, b'"),
        (",1,2\n4,5,6\n7,8,9\n", "row labels '4, 7'"),
        (",q\n1,0.3\n0,0.2\n2,0.5\n", "out of order"),
        (",V2,V1\n1,2,1\n2,1,2\n", "out of order"),
        ("NaN\n1\n2\n", "line 1: column 0 is 'NaN'"),
        ("1.5x\n1\n2\n", "line 1"),
        ("1,2,3\n4,5,6\n", r"shape \(2, 3\)"),
        ("1,2,3\n4,5\n6,7,8\n", "line 2: column 2 is empty"),
        ("a 6,25\nb 8,75\n", "a delimiter or a decimal separator"),
        ("a,b\n", "no row of numbers"),
    ],
)
def test_read_parameter_refuses_ambiguous_files(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_suggested_remedies_resolve_ambiguity(read):
    assert read("0.0\n1.5\n2.5\n") == read("q\n0\n1.5\n2.5\n") == [0, 1.5, 2.5]
    assert read("q\n0,5\n0,25\n", decimal=",") == [0.5, 0.25]
    assert read("0,1\n2,1\n3,4\n", decimal=".") == [[2, 1], [3, 4]]


@pytest.mark.parametrize("template", [",q\n{},10\n{},1\n", "{},{}\n10,1\n"])
def test_labels_of_parameter_and_state_files_must_agree(tmp_path, template):
    (tmp_path / "s.csv").write_text("name,f\na,2\nb,3\n")
    state = State.read(tmp_path / "s.csv")

    def compute_energy(*labels):
        (tmp_path / "q.csv").write_text(template.format(*labels))
        return Hamiltonian("Total(q*f)", q=read_parameter(tmp_path / "q.csv"))(state)

    assert compute_energy("a", "b") == compute_energy("V1", "V2") == 23
    with pytest.raises(InputError, match="labels .* disagree"):
        compute_energy("b", "a")


def test_read_parameter_accepts_numpy_files(tmp_path):
    matrix = [[2, 1], [3, 4]]
    np.save(tmp_path / "K.npy", np.asfortranarray(matrix, dtype=">f8"))
    assert read_parameter(tmp_path / "K.npy").tolist() == matrix
    np.savez_compressed(tmp_path / "all.npz", K=matrix, q=[0.0, 0.5])
    assert read_parameter(tmp_path / "all.npz", name="q").tolist() == [0, 0.5]
    with pytest.raises(InputError, match="has the arrays 'K, q'"):
        read_parameter(tmp_path / "all.npz", name="w")


def test_series_with_index_and_no_header_is_not_a_matrix(tmp_path):
    path = tmp_path / "q.csv"
    path.write_text("0,1.5\n1,2.5\n")
    with pytest.raises(InputError, match="2×2 matrix, or two values"):
        read_parameter(path)
    for text, expected in [
        (",q\n0,1.5\n1,2.5\n", [1.5, 2.5]),
        ("0.0,1.5\n1,2.5\n", [[0, 1.5], [1, 2.5]]),
        ("0,1\n1,0\n", [[0, 1], [1, 0]]),
        ("0,1.5\n1,2.5\n2,4\n", [1.5, 2.5, 4]),
    ]:
        path.write_text(text)
        assert read_parameter(path).astype(float).tolist() == expected
