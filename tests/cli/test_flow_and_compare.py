import csv
import json
import math
import re
import subprocess
import sys
from pathlib import Path

import pytest

from symarc import Hamiltonian, State, Trajectory, __version__
from symarc.cli import main

THREE = "--f 2,1,1/2"


@pytest.mark.parametrize("command", ["", "check", "derive", "flow", "compare", "figures"])
def test_help_has_examples(symarc, command):
    assert f"symarc {command}" in symarc(f"{command} --help").partition("Examples:")[2]


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "symarc", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    names = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in names and not names & {"sympy", "numpy", "rich", "mpmath", "hypothesis"}


def test_version_option_prints_the_version(symarc):
    assert symarc("--version") == f"symarc {__version__}\n"


def test_every_digit_is_printed(symarc):
    assert "44.342940344854031546924265876676468761" in symarc(f"flow {THREE} --t 3 --digits 50")


def test_formulas_may_start_with_a_minus_sign(symarc):
    Path("K.csv").write_text("0;0,5\n0,5;0\n")
    formula = "-theta*Total(q*f*P)+Total(Apply(K,P))"
    names = "--let P=real --let theta=1/2 --let q=[2,4] --let K=@K.csv"
    symarc(f"flow {formula} {names} --f -1,1 --P 1,1 --t -1:0:0.5 -o run.json")
    run = Trajectory.load("run.json")
    assert list(run.t) == [-1, -0.5, 0] and run.P[0] == pytest.approx([math.e, math.e**2])
    assert run.f[0][0] == pytest.approx(0.5 - 1.5 / math.e)


def test_spreadsheet_table_round_trips_through_a_certified_run(symarc):
    Path("state.csv").write_text("\ufeffLoss;P\r\n0,1;0,25\r\n1;0,75\r\n")
    symarc(
        "flow --state state.csv --column f=loss --t 1,2 --digits 30 --certify -o a.json -o a.csv"
    )
    assert Trajectory.load("a.json").start == State(["1/10", 1], ["1/4", "3/4"])
    assert "confirmed by a new run to 40 digits" in symarc("compare a.json")
    for files in "a.json a.csv", "a.csv a.json", "a.csv --reference a.json":
        symarc(f"compare {files} --require 30")
    assert "fewer than the 33 required" in symarc("compare a.json a.csv --require 33", 1)


def test_printed_table_can_be_graded(symarc):
    Path("printed.txt").write_text(symarc(f"flow {THREE} --t 2"))
    assert 9 <= json.loads(symarc("compare printed.txt --json"))["digits"] < 17


def test_flow_accepts_grid_options(symarc):
    line = "flow --f a*b --prior a --over a=0,1 --over b=-1,1 --points 2,3 --rule midpoint"
    rows = list(csv.DictReader(symarc(f"{line} --t 1 -o -").splitlines()))
    assert len(rows) == 12 and float(rows[5]["P"]) == pytest.approx(1 / 4)
    assert [float(rows[5][name]) for name in "abf"] == pytest.approx([3 / 4, 2 / 3, 1 / 2])


def test_orders_set_the_exit_status(symarc):
    for name, step in ("a", "0.02"), ("b", "0.01"):
        symarc(f"flow {THREE} --t 1 --scheme euler --step {step} -o {name}.csv -o {name}.json")
    assert "observed order: 0.99" in symarc("compare a.csv b.csv --steps 0.02,0.01 --order 1")
    assert "below the 2 required" in symarc("compare a.json b.json --order 2", 1)
    assert symarc("compare a.json b.json --confirm").count("confirmed") == 2


def test_a_changed_run_is_not_confirmed(symarc):
    symarc(f"flow {THREE} --t 1 --digits 20 -o run.json")
    record = json.loads(Path("run.json").read_text().replace("5.92849616317", "5.92849616318"))
    del record["checksum"]
    Path("run.json").write_text(json.dumps(record))
    assert "f has 11.8 correct digits at t = 1" in symarc("compare run.json", 1)


def test_stopped_flow_saves_partial_output_and_preserves_the_existing_file(symarc):
    Path("run.json").write_text("an earlier run")
    assert "stops at t = -1.7037" in symarc(f"flow {THREE} --t -2 -o run.json", 3)
    assert Path("run.json").read_text() == "an earlier run"
    assert Trajectory.load("run.partial.json").t[-1] < -1.7


def test_interrupt_exits_with_130(symarc, monkeypatch):
    def interrupted(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(Hamiltonian, "flow", interrupted)
    assert symarc(f"flow {THREE} --t 1", 130) == "symarc: interrupted\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("flow --t 1", "there is no state"),
        ("flow --f 1,nan --t 1", "must be finite"),
        ("flow --f 1,,2 --t 1", "put commas between"),
        ("flow --f 1,2 --P 1,1 --t 1", "P sums to 2"),
        ("flow --f 1,2 --P 1 --t 1", "make the lengths equal"),
        ("flow --f 1 --t 1,3,2", "not in order"),
        ("flow --f 1 --t 0:1:0.3", "divides LAST - FIRST"),
        ("flow --f 1 --t 1 --digits 0", "digits is 0"),
        ("flow --f 1 --t 1 --scheme euler", "together with --step"),
        ("flow --f 1 --t 1 -o no/run.json", "cannot write no/run.json"),
        ("flow --f 1 --t 1 -o .", "cannot write"),
        ("flow none.csv --t 1", "cannot read none.csv"),
        ("flow --state none.csv --t 1", "cannot read none.csv"),
        ("flow --state a.csv --t 1 -o ./a.csv", "would replace the table"),
        ("flow --f theta --over 0,1 --t 1", "--points"),
        ("flow --f 0 --prior exp(-theta^2) --over 0,9 --points 99 --t 1", "pass --truncate"),
        ("flow c*Expect(f) --f 1 --t 1", "--let c=positive"),
        ("flow c*Expect(f) --let c=real --f 1 --t 1", "--let c=..."),
        ("flow c*Expect(f) --let c=0,5 --f 1 --t 1", "decimal point"),
        ("flow c*Expect(f) --let c --f 1 --t 1", "NAME=SPEC"),
        ("flow f*P --f 1 --t 1", "a Hamiltonian is a scalar"),
        ("flow --f 1;2 --t 1", "put commas between"),
        ("flow --f 1 --t 1 -o run.xlsx", ".json or .csv"),
        ("flow --f 1 --t 1 --let beta=2", "has no beta"),
        ("flow --f 1 --t 1 --rule gauss", "a grid takes"),
        ("flow --f 1,2 --P 0.33,0.66 --t 1", "--normalise"),
        ("compare none.json", "cannot read none.json"),
        ("compare none.csv", "cannot read none.csv"),
    ],
)
def test_invalid_input_prints_one_line(symarc, line, message):
    printed = symarc(line, 2)
    assert printed.startswith("symarc: ") and message in printed and printed.count("\n") == 1


def test_numbers_without_commas_are_not_subtracted(capsys):
    with pytest.raises(SystemExit):
        main(["flow", "--f", "1 -2", "--t", "1"])
    assert "put commas between" in capsys.readouterr().err


def test_rounded_masses_can_be_normalised(symarc):
    rounded = symarc("flow --f 2,1,1/2 --P 0.333,0.333,0.333 --normalise --t 1 --digits 20")
    assert rounded == symarc(f"flow {THREE} --t 1 --digits 20")


def test_floats_are_shown_to_the_digits_that_are_promised(symarc):
    assert "44.34294034 " in symarc(f"flow {THREE} --t 3")


@pytest.mark.parametrize("name", ["check", "derive", "flow", "compare", "figures"])
def test_the_manual_has_every_option(symarc, name):
    page = (Path(__file__).parents[2] / "docs" / "commands.md").read_text(encoding="utf-8")
    section = page.partition(f"## symarc {name}\n")[2].partition("\n## ")[0]
    options = re.findall(r"^  (?:-\w, )?(--[\w-]+)", symarc(f"{name} --help"), re.MULTILINE)
    assert len(options) > 3
    assert {option for option in options if f"`{option}" not in section} == {"--help"}


def test_columns_of_tables_without_a_header_can_be_named(symarc):
    Path("state.csv").write_text("2,0.25,7,8\n1,0.75,9,10\n")
    assert "--column f=0 --column P=1" in symarc("flow --state state.csv --t 1", 2)
    columns = "--column f=0 --column P=1 --column theta=2 --column theta=3"
    symarc(f"flow --state state.csv {columns} --t 1 -o run.json")
    assert Trajectory.load("run.json").start.theta.tolist() == [[7, 8], [9, 10]]
    assert "twice" in symarc(f"flow --state state.csv {columns} --column f=1 --t 1", 2)
    Path("mine.txt").write_text("0.5,3.624384082361,0.3895702812719,2.559566588423,0.6104297187281")
    symarc("compare mine.txt --f 2,1 --header t,f1,P1,f2,P2 --require 12")
