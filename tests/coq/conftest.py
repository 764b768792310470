import shutil
import subprocess

import pytest


@pytest.fixture
def run_coq(tmp_path):
    """Return a function that runs coqc on a text."""
    if not shutil.which("coqc"):
        pytest.skip("coqc is not installed; see docs/coq.md")

    def run(text):
        (tmp_path / "export.v").write_text(text, encoding="utf-8")
        command = ["coqc", "-noglob", "-w", "none", "export.v"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    return run


@pytest.fixture
def confirm(run_coq):
    """Return a function that requires Coq to accept a text, and returns its output."""

    def run(text):
        result = run_coq(text)
        assert result.returncode == 0, result.stderr[-2000:]
        return result.stdout

    return run
