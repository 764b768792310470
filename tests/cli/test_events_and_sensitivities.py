"""`symarc flow` with time, --until and --wrt."""

import csv
import math

import pytest

from symarc import confirm


def test_event_and_sensitivity_are_printed_and_saved(symarc):
    problem = "flow -2*c*t*Expect(f) --let P=positive --let c=1 --f 1 --P 1 --t 3"
    command = f"{problem} --wrt c --until t>=2 --digits 20 -o run.json -o run.csv -o -"
    *_, row = csv.DictReader(symarc(command).splitlines())  # f = exp(c·t²)
    assert float(row["t"]) == 2
    assert float(row["df_dc"]) == pytest.approx(4 * math.exp(4), rel=1e-14)
    assert confirm("run.json")
    symarc("compare run.csv run.json")


def test_certify_refuses_an_event_by_name(symarc):
    command = [*["flow", "--f", "2,1", "--t", "3", "--certify", "--until"], "Total(f) >= 9"]
    assert "--certify does not cover" in symarc(command, status=2)
