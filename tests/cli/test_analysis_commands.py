"""symarc lipschitz, equilibrium and sweep, and compare --up-to-constant."""

import csv
import json

import pytest

from symarc import Sweep


def test_lipschitz_prints_bounds_and_a_witness(symarc):
    record = json.loads(symarc("lipschitz Total(f**3) --f 1,2 --radius 1/2 --json"))
    assert record["lower"] <= 24 <= record["upper"] and record["converged"]
    assert [float(x) for x in record["witness"][0]["f"]] == pytest.approx([1.5, 2.5], abs=1e-3)


def test_lipschitz_exits_with_1_at_a_singularity(symarc):
    assert "f = 0 at point 0" in symarc("lipschitz Total(log(f)) --f 1/2", 1)


def test_equilibrium_prints_digits_or_the_failure(symarc):
    command = "equilibrium Total(P**2/2-cos(f)) --let P=real --f 3 --P 0 --digits 20 --json"
    record = json.loads(symarc(command))
    assert record["f"] == ["3.14159265358979323846"]
    assert record["eigenvalues"] == [["-1.0", "0.0"], ["1.0", "0.0"]]
    assert "family" in symarc("equilibrium --f 1,1", 2)


def test_sweep_saves_one_file_and_reports_failures(symarc, tmp_path):
    command = "sweep c*Expect(f) --let P=positive --vary c=-1,2 --f 1 --t 1"
    rows = [*csv.DictReader(symarc(command).splitlines())]
    assert float(rows[-1]["f"]) == pytest.approx(0.1353352832)
    assert "at c=-1" in symarc(f"{command} --let c=positive -o sweep.json", 1)
    assert [path.name for path in tmp_path.iterdir()] == ["sweep.json"]
    assert [x.ok for x in Sweep.load("sweep.json")] == [False, True]


def test_compare_up_to_constant(symarc, tmp_path):
    # f' = -f, from f = (1, 2); and P' = P.
    (tmp_path / "mine.csv").write_text("t,f1,f2,P1,P2\n1,0,0.367879441,2.718281828,2.718281828\n")
    command = "compare mine.csv --formula Expect(f) --let P=positive --f 1,2 --P 1,1 --require 8"
    symarc(command, 1)
    symarc(f"{command} --up-to-constant")
