"""The processor time to export each labelled proof, and for coqc to check it.

Run: python benchmarks/coq.py (with Coq installed, as docs/coq.md shows)
"""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from symarc import Hamiltonian, InputError, prove_statement
from symarc.decide.verdict import Verdict

DATA = Path(__file__).parents[1] / "tests" / "data"
QUESTIONS = "concave_in_f", "convex_in_P", "stays_in_domain"


def list_verdicts(name: str) -> Iterator[Verdict]:
    for case in json.loads((DATA / f"{name}.json").read_text("utf-8")):
        if case.get("level") == "textbook":
            yield prove_statement(case["statement"], case["assumptions"], **case["declare"])
        elif "H" in case:
            H = Hamiltonian(case["H"], **case["declare"])
            yield from (getattr(H, question)() for question in QUESTIONS)


def time_export(verdict: Verdict) -> tuple[float, float] | None:
    """Return the seconds of the export and of coqc, or None unless Coq accepts the proof."""
    start = time.process_time()
    try:
        text = verdict.to_coq()
    except InputError:
        return None
    export_seconds, children = time.process_time() - start, sum(os.times()[2:4])
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "export.v").write_text(text, "utf-8")
        result = subprocess.run(["coqc", "export.v"], cwd=directory, capture_output=True)
    return None if result.returncode else (export_seconds, sum(os.times()[2:4]) - children)


def main() -> None:
    print("| Proofs | Accepted | Export, median | `coqc`, median | `coqc`, slowest |")
    print("|---|---|---|---|---|")
    for name in "inequalities", "hamiltonians", "kernels":
        results = [time_export(x) for x in list_verdicts(name) if x.status == "proved"]
        exports, checks = zip(*filter(None, results), strict=True)
        print(
            f"| {name} | {len(checks)} of {len(results)} | {statistics.median(exports):.2f} s "
            f"| {statistics.median(checks):.1f} s | {max(checks):.1f} s |"
        )


if __name__ == "__main__":
    main()
