import json
import subprocess
import sys
from pathlib import Path

import pytest
from rich.console import Console

from proofs_checks import CLAIMS
from symarc.checks import Result
from symarc.cli import claims_table, main

USER_MODULE = '''"""My claims."""
from symarc import Hamiltonian, testing
from symarc.checks import claim

print("loading")

@claim("mine", "[red]-Expect(f**2)[/oops] is saddle", expect="supported")
def mine(evidence):
    evidence.holds("signs", testing.saddle(Hamiltonian("-Expect(f**2)"), n=2))

@claim("false-claim", "Expect(f**2) is saddle", expect="supported")
def false_claim(evidence):
    evidence.holds("signs", testing.saddle(Hamiltonian("Expect(f**2)"), n=2))
'''


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("my_claims.py").write_text(USER_MODULE)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["check", *arguments])
        return stop.value.code, *capsys.readouterr()

    return run


def test_a_refuted_statement_passes_and_shows_its_witness(run):
    code, out, _ = run("theorem-8")
    assert code == 0 and "refuted" in out and "1/(1 - t)" in out
    assert "any complete metric space" in out


def test_json_has_statuses_evidence_and_slack(run):
    code, out, _ = run("lemma-6", "theorem-4", "--json", "--examples", "14", "--seed", "2")
    first, second = json.loads(out)
    assert code == 0 and (first["id"], first["status"]) == ("theorem-4", "refuted")
    assert "14 examples" in second["evidence"] and 0 < max(second["slack"].values()) <= 1


@pytest.mark.parametrize("module", ["my_claims.py", "my_claims"])
def test_module_option_runs_user_claims(run, module):
    code, out, _ = run("--module", module, "--json", "--examples", "20")
    assert code == 1 and [row["ok"] for row in json.loads(out)] == [True, False]


def test_failure_is_listed_and_markup_is_escaped(run):
    code, out, _ = run("--module", "my_claims.py", "--examples", "20")
    assert (
        code == 1 and "Not as recorded: false-claim." in out and "[red]-Expect(f**2)[/oops]" in out
    )


def test_listing_runs_nothing(run):
    code, out, _ = run("--list", "--module", "my_claims.py")
    assert code == 0 and out.splitlines()[1] == "false-claim: Expect(f**2) is saddle"


def test_certificates_are_accepted_without_sympy(run):
    code, out, _ = run("lemma-9", "equation-s18", "--certificate-directory", "new/certificates")
    assert code == 0 and "Formal statement 2: Derivative(Z, P=v) == Total(exp(-f)*v)" in out
    program = "import sys; sys.modules['sympy'] = None; from symarc.cli import main; main()"
    command = [sys.executable, "-c", program, "verify", "new"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    statuses = [line.rpartition(": ")[2] for line in done.stdout.splitlines() if ".json" in line]
    assert (done.returncode, statuses) == (0, ["refuted", "proved", "proved"]), done.stderr
    names = sorted(path.name for path in Path("new/certificates").iterdir())
    assert names == ["equation-s18.json", "lemma-9.json", "lemma-9@2.json"]


@pytest.mark.parametrize("width", [80, 120])
def test_summary_has_at_most_60_lines_and_starts_with_errors(capsys, monkeypatch, width):
    results = [
        Result(
            x.id,
            x.expected,
            x.expected,
            x.statement,
            x.scope,
            x.part,
            erratum=x.erratum,
            repair=x.repair,
        )
        for x in CLAIMS
    ]
    monkeypatch.setattr(claims_table, "_create_console", lambda: Console(width=width))
    claims_table.print_summary(results)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) <= 60 and lines[0].startswith("Errors") and "--verbose" in lines[-1]
    assert sum("Repair:" in line for line in lines) == 8


def test_report_names_the_source_of_its_claims(run):
    assert run("theorem-4", "--report", "audit.html")[0] == 0
    assert "Matsubara" in Path("audit.html").read_text("utf-8")
    run("mine", "--module", "my_claims.py", "--examples", "5", "--report", "audit.html")
    assert "Matsubara" not in Path("audit.html").read_text("utf-8")


@pytest.mark.parametrize(
    "arguments",
    [
        ["theorem-9"],
        ["--examples", "0"],
        ["--module", "broken.py"],
        ["--report", "absent/a.html"],
        ["--certificate-directory", "broken.py"],
    ],
)
def test_invalid_input_is_refused(run, arguments):
    Path("broken.py").write_text("def (")
    code, out, err = run(*arguments)
    assert code == 2 and not out and err and "Traceback" not in err


def test_workers_load_a_module_file_and_create_no_files(tmp_path):
    (tmp_path / "my_claims.py").write_text(USER_MODULE)
    (work := tmp_path / "work").mkdir()
    command = [sys.executable, "-c", "from symarc.cli import main; main()", "check", "--json"]
    options = ["--module", "../my_claims.py", "--jobs", "2", "--examples", "20"]
    done = subprocess.run(command + options, cwd=work, capture_output=True, text=True, timeout=120)
    assert [row["status"] for row in json.loads(done.stdout)] == ["supported", "refuted"]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["my_claims.py", "work"]
