import json
from pathlib import Path

import pytest

HEADER = "t,f1,f2,P1,P2\n"


def write_tables(**rows_by_name):
    for name, rows in rows_by_name.items():
        Path(f"{name}.csv").write_text(HEADER + rows)


@pytest.mark.parametrize("options", ["--require 25", ""])
def test_a_crashed_solver_fails(symarc, options):
    symarc("flow --f 2,1 --t 1,2 --digits 30 -o reference.json")
    write_tables(mine="0,2,1,0.5,0.5\n")
    assert "missing t = 1, 2" in symarc(f"compare reference.json mine.csv {options}", 1)
    assert "no time other than 0" in symarc(f"compare mine.csv {options}", 1)


def test_an_early_end_passes_only_at_selected_times(symarc):
    symarc("flow --f 2,1 --t 0:2:0.5 --digits 30 -o reference.json")
    symarc("flow --f 2,1 --t 0:1:0.5 -o mine.csv")
    command = "compare reference.json mine.csv --require 8"
    assert "missing t = 1.5, 2; to grade only some times, pass --times" in symarc(command, 1)
    assert json.loads(symarc(f"{command} --times 0.5:1:0.5 --json"))["passed"]
    assert "missing t = 2;" in symarc(f"{command} --times 1,2", 1)


def test_a_clock_does_not_hide_the_last_time(symarc):
    write_tables(
        a="0.1,2.2657663,1.2571297,0.4770887,0.5229113\n"
        "0.9999999999999999,5,5,0.3005729,0.6994271\n",
        b="0.1,2.2660580,1.2574167,0.4770771,0.5229229\n"
        "1.0000000000000002,5,5,0.3048611,0.6951389\n",
    )
    assert "order: -0.01" in symarc("compare a.csv b.csv --f 2,1 --steps 0.1,0.05 --order 2", 1)


def test_a_clock_does_not_hide_the_order(symarc):
    write_tables(
        a="0.9999999999999999,6.2425271,5.0539947,0.2920897,0.7079103\n",
        b="1.0000000000000007,6.2521401,5.0634718,0.2919546,0.7080454\n",
    )
    assert "order: 1.97" in symarc("compare a.csv b.csv --f 2,1 --steps 0.1,0.01 --order 2")


def test_an_assumed_hamiltonian_is_named(symarc):
    symarc("flow -Expect(f**2)/9+Expect(f)**2/9 --let P=positive --f 2,1 --t 1 -o a.csv -o a.json")
    for options in "", "--let P=positive", "--f 2,1":
        assert "minimum free energy was assumed" in symarc(f"compare a.csv {options}")
    assert json.loads(symarc("compare a.csv --json"))["hamiltonian_assumed"]
    assert "assumed" not in symarc("compare a.json a.csv")
    assert "assumed" not in symarc("compare a.csv --formula Expect(f) --let P=positive")


@pytest.mark.parametrize("option", ["--times 1", "--formula Expect(f)", "--reference run.json"])
def test_confirm_refuses_options_that_it_would_ignore(symarc, option):
    symarc("flow --f 2,1 --t 1 -o run.json")
    assert "confirmed whole" in symarc(f"compare run.json --confirm {option}", 2)


def test_confirm_refuses_digits_that_it_would_not_check(symarc):
    symarc("flow --f 2,1 --t 1 -o saved.json")
    assert "--digits" in symarc("compare saved.json --digits 50", 2)
