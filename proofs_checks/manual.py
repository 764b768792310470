"""The audit as a Markdown page: `python -m proofs_checks.manual > docs/audit.md`."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from proofs_checks import CLAIMS, COQ_EXCLUSIONS
from symarc.checks import ERRATA, Claim

_OPENING = """\
# The audit

What is true in T. Matsubara, *Hamiltonian Dynamics of Bayesian Inference Formalised by Arc
Hamiltonian Systems* (arXiv:2310.07680), one claim at a time. The main application stands:
the formulas of Theorem 5 and the constants of Lemmas 6-8 are right, and Theorem 6 holds by
another argument. The general existence results, Theorems 1, 4 and 8, do not hold as stated.
Lemma 4 needs a product domain, which the application has.

This page is generated from the claims by `python -m proofs_checks.manual`. It lists each claim's
recorded outcome. To reach it afresh, and to see its formal statements and its evidence:

```console
$ symarc check theorem-4 "lemma-7*"
```

There are {total} claims: {counts}.

| Status | Meaning here |
|---|---|
| proved | The [verifier](verifier.md) accepts a certificate for each of its formal statements |
| proved, Coq | Also, CI runs `coqc` on the [export](coq.md) of each of those certificates |
| refuted | A counterexample is confirmed in exact or ball arithmetic |
| supported | It held on samples or instances, or a step is argued in words |
| undecided | No check here can bear on it |

A plain id, such as `theorem-4`, has the statement as printed, and a suffix marks a related claim.
A definition or an assumption is checked on the paper's own system, the minimum free energy, and
where its symbols do not fit together, in the reading that the scope gives. Most proofs are for
every finite Θ, and say nothing of an infinite one. Z is ∫exp(-f)dP, and `f_*` and `P_*` are
those of Theorem 5. The restatements are model-written, from a scanned text. Slips that the scan may
have caused are listed apart, and its plain noise, such as q for g or ρ for ϱ, is left out.
A refuted claim has certificates for the part of its counterexample that a formula can state.
No machine checks a remark, or that a formal statement says what its sentence says, so read both.
Verdicts on Appendix A concern the paper's restatements of Calcaterra and Bleecker, not their work.

Coq confirms every proved claim except these:
"""


def render_page() -> str:
    """Return the text of docs/audit.md."""
    counts = Counter(claim.expected for claim in CLAIMS).most_common()
    listed = ", ".join(f"{count} {status}" for status, count in counts)
    lines = [_OPENING.format(total=len(CLAIMS), counts=listed)]
    lines += [f"- `{id}`: {reason}." for id, reason in COQ_EXCLUSIONS.items()]
    lines += ["", "## Errata"]
    for kind, heading in ERRATA.items():
        lines += ["", f"### {heading}", ""]
        lines += [_format_erratum(claim) for claim in CLAIMS if claim.erratum == kind]
    for part, claims in groupby(CLAIMS, lambda claim: claim.part):
        lines += ["", f"## {part}", "", *_format_table(claims)]
    return "\n".join(lines) + "\n"


def _format_erratum(claim: Claim) -> str:
    repair = claim.repair and f" **Repair:** {_escape(claim.repair)}"
    description = f"*{_escape(claim.statement)}* {_escape(claim.remark)}{repair}"
    return f"- `{claim.id}` ({claim.expected}): {description}"


def _format_table(claims: Iterator[Claim]) -> Iterator[str]:
    yield "| Claim | Status | Statement | Scope |"
    yield "|---|---|---|---|"
    for claim in claims:
        sentence = claim.statement if claim.erratum else f"{claim.statement} {claim.remark}".strip()
        status = claim.expected + ", Coq" * claim.is_confirmed_by_coq
        yield f"| `{claim.id}` | {status} | {_escape(sentence)} | {_escape(claim.scope)} |"


def _escape(plain: str) -> str:
    return plain.translate({ord(mark): "\\" + mark for mark in "\\*_|<"})


if __name__ == "__main__":
    print(render_page(), end="")
