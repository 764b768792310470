import sys
from pathlib import Path

import pytest

FLOW = "flow Total(f*Apply(K,f)) --let P=real --t 1 --digits 12"
CLAIMS = """
import claims_helper
from symarc.checks import claim

@claim("one", "a statement", expect="supported")
def check_one(evidence):
    import late_helper
"""


@pytest.fixture(autouse=True)
def input_files(symarc, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in "s.csv", "run.partial.csv":
        Path(name).write_text("f,P\n1,1\n2,1\n")
    Path("K.csv").write_text("2,1\n1,2\n")
    Path("claims.py").write_text(CLAIMS)
    Path("claims_helper.py").write_text("VALUE = 1\n")
    Path("late_helper.py").write_text("VALUE = 2\n")
    Path("symbolic.csv").symlink_to("K.csv")
    Path("hard.csv").hardlink_to("K.csv")
    Path("here").symlink_to(".")
    Path("directory.csv").mkdir()
    yield
    for name in "claims", "claims_helper", "late_helper":
        sys.modules.pop(name, None)


def read_files():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        f"{FLOW} --let K=@K.csv --f 1,2 -o K.csv",
        f"{FLOW} --let K=@~/K.csv --f 1,2 -o here/K.csv",
        f"{FLOW} --let K=@K.csv --f 1,2 -o symbolic.csv",
        f"{FLOW} --let K=@symbolic.csv --f 1,2 -o hard.csv",
        f"{FLOW} --let K=@K.csv --f 1,2 --checkpoint K.csv",
        f"{FLOW} --let K=@K.csv --state=~/s.csv -o s.csv",
        f"{FLOW} --let K=@K.csv --state s.csv --output=~/s.csv",
        f"{FLOW} --let K=@K.csv --state run.partial.csv -o run.csv",
        f"{FLOW} --let K=@K.csv --f 1,2 -o new.json --checkpoint here/new.json",
        f"{FLOW} --let K=@K.csv --f 1,2 -o new.json -o ./new.json",
        f"{FLOW} --let K=@K.csv --f 1,2 -o new.json -o new.partial.json",
        "check --module claims.py --report claims.py",
        "check --module=~/claims.py --report here/claims.py",
        "check --module claims --report claims.py",
        "check --module claims.py --report claims_helper.py",
        "check --module claims.py --report late_helper.py",
    ],
)
def test_an_output_never_replaces_another_file_of_the_command(symarc, command):
    before = read_files()
    assert "would replace" in symarc(command, 2)
    assert read_files() == before


@pytest.mark.parametrize("option", ["-o directory.csv", "-o new/", "--checkpoint directory.csv"])
def test_directories_are_refused(symarc, option):
    assert "directory" in symarc(f"{FLOW} --let K=@K.csv --f 1,2 {option}", 2)


def test_figures_are_checked_before_any_is_drawn(symarc):
    Path("figure-4.png").mkdir()
    assert "cannot write figure-4.png" in symarc("figures 2 4 -o .", 2)
    assert not Path("figure-2.png").exists()


def test_an_earlier_output_is_replaced(symarc):
    symarc(f"{FLOW} --let K=@K.csv --f 1,2 -o s.csv")
    assert Path("s.csv").read_text().startswith("t,point,f,P")


@pytest.mark.parametrize("output", ["missing/../state.csv", "state.csv/.", "state.csv/x/.."])
def test_a_path_through_a_missing_directory_does_not_replace_an_input(symarc, tmp_path, output):
    table = tmp_path / "state.csv"
    table.write_text("f\n2\n1\n")
    symarc(f"flow --state state.csv --t 1 -o {output}", 2)
    assert table.read_text() == "f\n2\n1\n"


def test_an_option_value_that_looks_like_a_formula_is_unchanged(symarc, tmp_path):
    symarc("flow -Expect(f) --let P=positive --f 1 --t 1 -o -run(1).csv")
    assert (tmp_path / "-run(1).csv").is_file()
