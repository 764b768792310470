"""The answer to a question, with its evidence."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import sympy as sp

from symarc.decide.steps import Step, make_relation, make_step, to_steps
from symarc.decide.witness import Witness
from symarc.errors import InputError, format_truncated
from symarc.io.files import open_atomic
from symarc.verifier.certificates import Certificate
from symarc.verifier.statements import Statement
lazy from symarc.coq.export import export_proof

STATUSES = ("proved", "refuted", "supported", "undecided")
_MAX_LIST_DEPTH = 3  # LaTeX nests lists four deep


@dataclass(frozen=True, repr=False)
class Verdict:
    """Whether `statement` holds within `scope`. Only a proved or refuted one converts to `bool`.

    Attributes:
        status: "proved", "refuted", "supported" or "undecided".
        statement: What was asked.
        scope: The sizes and parameters that the verdict covers, and after "where" any it omits.
        steps: The lines of the proof, or what fails at the witness.
        witness: An exact counterexample, if it is refuted.
        condition: A SymPy relation on the parameters under which it is proved after all.
        left: The SymPy relation that a proof of an undecided statement would need.
        tried: What was tried on an undecided statement.
        certificate: The JSON object that the verifier accepted. None unless proved or refuted.

    >>> Verdict("proved", "exp is positive", "every x", ["it is the square of exp(x/2)"])
    proved for every x: exp is positive
      it is the square of exp(x/2)
    """

    status: str
    statement: str = ""
    scope: str = ""
    steps: Sequence[Step | str] = ()
    witness: object = None
    condition: sp.Basic | None = None
    left: sp.Basic | None = None
    tried: Sequence[str] = ()
    condition_scope: str = field(default="", kw_only=True)
    question: str = field(default="", kw_only=True)
    certificate: Certificate | None = field(default=None, kw_only=True, hash=False)
    # The statement, the scope and the condition's scope, with their mathematics marked.
    typeset: tuple[Step, ...] = field(default=(), kw_only=True, compare=False)

    def __post_init__(self) -> None:
        if self.status not in STATUSES:
            raise InputError(
                f"{format_truncated(self.status)} is not a status", f"use one of {STATUSES}"
            )
        for name in "steps", "tried":
            if isinstance(lines := getattr(self, name), str) or not isinstance(lines, Iterable):
                raise InputError(f"{name} is {format_truncated(lines)}", "give a list of sentences")
        object.__setattr__(self, "steps", to_steps(self.steps))
        object.__setattr__(self, "tried", tuple(self.tried))

    def __bool__(self) -> bool:
        if self.status not in ("proved", "refuted"):
            raise TypeError(
                f"a verdict that is {self.status} is neither true nor false; read its .status"
            )
        return self.status == "proved"

    def __repr__(self) -> str:
        opening, *body = self._list_rows()
        return "\n".join([str(opening), *("  " * (step.depth + 1) + str(step) for step in body)])

    @property
    def headline(self) -> str:
        return str(self._get_heading(self.status, with_statement=True))

    def latex(self) -> str:
        r"""Return a paragraph and nested lists, for a document that loads amsmath and amssymb.

        >>> print(Verdict("proved", "exp is positive", "every x").latex())
        {\raggedright Proved for every x: exp is positive.\par}
        """
        heading = self._get_heading(self.status.capitalize(), with_statement=True)
        lines, depth = [rf"{{\raggedright {heading.latex()}.\par}}"], -1
        for step in self._list_body_steps():
            level = min(step.depth, depth + 1, _MAX_LIST_DEPTH)
            lines += [r"\begin{itemize}\raggedright"] * (level - depth)
            lines += [r"\end{itemize}"] * (depth - level)
            lines.append(r"\item{} " + step.latex())
            depth = level
        return "\n".join(lines + [r"\end{itemize}"] * (depth + 1))

    def _repr_latex_(self) -> str:
        # Notebooks typeset mathematics alone, so each line is a row of an array.
        rows = (
            r"\quad " * (x.depth + (k > 0)) + x.format_math()
            for k, x in enumerate(self._list_rows())
        )
        return r"$\begin{array}{l}" + r" \\ ".join(rows) + r"\end{array}$"

    def as_dict(self) -> dict[str, object]:
        """Return the verdict, less its certificate, in the types of JSON.

        >>> Verdict("proved", scope="every n").as_dict()["scope"]
        'every n'
        """
        witness = self.witness
        if witness is not None:
            witness = witness.as_dict() if isinstance(witness, Witness) else str(witness)
        return {
            "status": self.status,
            "statement": self.statement,
            "scope": self.scope,
            "steps": self.list_step_lines(),
            "witness": witness,
            "condition": None if self.condition is None else str(self.condition),
            "condition_scope": self.condition_scope or None,
            "left": None if self.left is None else str(make_step("{}", self.left)),
            "tried": list(self.tried),
        }

    def list_step_lines(self) -> list[str]:
        return ["  " * step.depth + str(step) for step in to_steps(self.steps)]

    def save_certificate(self, path: str | os.PathLike[str]) -> None:
        """Write the certificate to `path` as JSON, which `symarc verify` checks.

        >>> Verdict("undecided").save_certificate("bound.json")
        Traceback (most recent call last):
        symarc.errors.InputError: this verdict is undecided and has no certificate; ...
        """
        if self.certificate is None:
            raise InputError(
                f"this verdict is {self.status} and has no certificate",
                "only a statement that the verifier has proved or refuted has one",
            )
        with open_atomic(path) as file:
            file.write(json.dumps(self.certificate, indent=1) + "\n")

    def to_coq(self) -> str:
        """Return a self-contained Coq file, whose theorem `claim` states and proves the verdict.

        >>> from symarc import prove_statement
        >>> "Theorem claim" in prove_statement("Var(f) >= 0").to_coq()
        True
        """
        if self.status != "proved" or self.certificate is None:
            raise InputError(
                f"this verdict is {self.status} and has no certificate of a proof",
                "only a statement that the verifier has proved is exported to Coq",
            )
        return export_proof(self.certificate)

    def _get_typeset(self, text: str) -> Step:
        return next((step for step in self.typeset if str(step) == text), Step(text))

    def _get_heading(self, status: str, with_statement: bool) -> Step:
        heading = Step(status)
        if self.scope:
            word = "on" if self.status == "supported" else "for"
            heading = make_step(f"{{}} {word} {{}}", heading, self._get_typeset(self.scope))
        if with_statement and self.statement:
            heading = make_step("{}: {}", heading, self._get_typeset(self.statement))
        return heading

    def _list_rows(self) -> list[Step]:
        """The answer to a `question` prints without repeating the statement."""
        body = self._list_body_steps()
        if self.question and self.status == "refuted":
            return [make_step("refuted: {}", body[0]), *body[1:]]
        return [self._get_heading(self.status, with_statement=not self.question), *body]

    def _list_body_steps(self) -> list[Step]:
        body = list(to_steps(self.steps))
        if isinstance(self.witness, Witness):
            body.append(
                make_step("witness, with {}:", make_relation(sp.Symbol("n"), "==", self.witness.n))
            )
            body += [
                Step("{}", (line,), depth=1)
                for line in self.witness.list_assignments(self._list_witness_names())
            ]
        elif self.witness is not None:
            body.append(make_step("witness: {}", self.witness))
        if self.condition is not None:
            sentence = "it holds when {}" + ", for " * bool(self.condition_scope) + "{}"
            body.append(
                make_step(sentence, self.condition, self._get_typeset(self.condition_scope))
            )
        if self.left is not None:
            body.append(make_step("left to show: {}", self.left))
        return body + [Step(f"tried: {attempt}") for attempt in self.tried]

    def _list_witness_names(self) -> list[str] | None:
        """Return the symbols that a relation or its assumptions use, or None for a Hamiltonian."""
        if self.question != "relation" or self.certificate is None:
            return None
        statement = Statement(self.certificate["statement"])
        assumed = statement.record.get_claims("assumptions", statement.base)
        claims = [*(x.claim for x in statement.obligations), *assumed]
        return [name for name in "fP" if any(name in claim.term.names for claim in claims)]
