"""A claim: a statement, the check that decides it, and its recorded outcome."""

import re
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import SupportsIndex

from symarc.checks.evidence import DEFAULT_EXAMPLE_COUNT, CheckStopped, Evidence, Unconfirmed
from symarc.checks.formal import FormalStatement, format_value
from symarc.checks.loading import get_module_source, load_attribute, load_listed_claim
from symarc.checks.results import Result
from symarc.checks.theorems import Theorem
from symarc.decide.verdict import STATUSES, Verdict
from symarc.errors import InputError, format_truncated
from symarc.verifier.certificates import Certificate

ERRATA = {
    "error": "Errors in a statement or its proof",
    "wording": "Loose wording",
    "typo": "Typographical errors",
    "scan": "Perhaps faults of the scanned text",
}
type Check = Callable[[Evidence], Verdict | None]


@dataclass(frozen=True)
class Claim:
    """`check` takes an Evidence and returns a Verdict, or nothing for "supported".

    `expected` is only compared with the status that the check reaches. `erratum` says what kind
    of fault the claim shows in its source: an "error", loose "wording", a "typo", or one that
    may come from a "scan". `id`, `statement`, `scope`, `part` and `remark` describe it in reports,
    and `repair` says how to correct the fault. `theorems` are its formal statements, which are
    certified before `check` runs. `module` names the module that defines or lists it.
    `is_confirmed_by_coq` marks a claim of the audit whose certificates the tests check with Coq.

    >>> Claim("odd", "7 is odd", lambda e: e.observe("7 % 2", 7 % 2 == 1), "supported").verify()
    """

    id: str
    statement: str
    check: Check
    expected: str
    scope: str = ""
    part: str = ""
    erratum: str = ""
    remark: str = ""
    repair: str = ""
    theorems: Sequence[Theorem] = ()
    module: str = ""
    is_confirmed_by_coq: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.id, str) or not re.fullmatch(r"\w[\w.-]*", self.id):
            raise InputError(
                f"{format_truncated(self.id)} cannot be an id; use letters, digits and hyphens"
            )
        for name in "statement", "scope", "remark", "repair":
            if not isinstance(text := getattr(self, name), str):
                raise InputError(f"{self.id} has the {name} {format_truncated(text)}; give text")
        for name, allowed in ("expected", STATUSES), ("erratum", ("", *ERRATA)):
            if (value := getattr(self, name)) not in allowed:
                raise InputError(
                    f"{self.id} has {name} {format_truncated(value)}; use one of {allowed}"
                )

    def run(self, seed: int = 0, examples: int = DEFAULT_EXAMPLE_COUNT) -> Result:
        """Run the check, sampling `examples` from `seed`. An exception is reported in the result.

        >>> Claim("empty", "", lambda evidence: None, "proved").run().status
        'undecided'
        """
        evidence, start_time, error = Evidence(seed, examples), time.process_time(), ""
        try:
            verdict = evidence.accept_verdict(self._run_check(evidence))
        except Unconfirmed as stop:
            verdict = stop.verdict
        except Exception as exception:
            verdict, error = Verdict("undecided"), self._describe_error(exception)
        described = verdict.as_dict()
        remaining = [f"Left to show: {left}" for left in [described["left"]] if left]
        further_certificates = evidence.certificates[len(self.theorems) :]
        further_statements = map(FormalStatement.from_certificate, further_certificates)
        return Result(
            id=self.id,
            status=verdict.status,
            expected=self.expected,
            statement=self.statement,
            scope=self.scope or verdict.scope,
            part=self.part,
            steps=(*evidence.steps, *verdict.list_step_lines(), *remaining),
            witness="" if verdict.witness is None else str(verdict.witness),
            slack={**evidence.slack, **getattr(verdict, "slack", {})},
            erratum=self.erratum,
            remark=self.remark,
            error=error,
            repair=self.repair,
            is_confirmed_by_coq=self.is_confirmed_by_coq and verdict.status == "proved",
            formal=(*(theorem.statement for theorem in self.theorems), *further_statements),
            certificates=tuple(evidence.certificates),
            seconds=time.process_time() - start_time,
        )

    def verify(self, seed: int = 0, examples: int = DEFAULT_EXAMPLE_COUNT) -> None:
        """Call `run`, and raise AssertionError unless the status is the `expected` one.

        >>> Claim("empty", "", lambda evidence: None, "undecided").verify()
        """
        result = self.run(seed, examples)
        if not result.ok:
            raise AssertionError(
                f"{self.id} is {result.status}, and recorded as {self.expected}\n{result.evidence}"
            )

    @cached_property
    def proof_certificates(self) -> tuple[Certificate, ...]:
        """The certificates that prove the claim. It is empty unless the claim is proved."""
        result = self.run(examples=0)
        return result.certificates if result.status == "proved" else ()

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        # The decorator gives the check's name to the claim, so pickle cannot find the function.
        if module := sys.modules.get(self.module):
            for name, value in vars(module).items():
                if value is self:
                    return load_attribute, (get_module_source(module), name)
            for index, value in enumerate(getattr(module, "CLAIMS", ())):
                if value is self:
                    return load_listed_claim, (get_module_source(module), index)
        return super().__reduce_ex__(protocol)

    def _describe_error(self, error: Exception) -> str:
        """Describe `error` by the last frame in the check's own file, not in a library."""
        file = getattr(self.check, "__globals__", {}).get("__file__")
        frames = traceback.extract_tb(error.__traceback__)
        frame = ([entry for entry in frames if entry.filename == file] or frames)[-1]
        return f"{type(error).__name__} in {frame.name}, line {frame.lineno}: {error}"

    def _run_check(self, evidence: Evidence) -> Verdict:
        try:
            for theorem in self.theorems:
                evidence.certify(theorem)
            verdict = self.check(evidence)
            if verdict is None:
                return evidence.supported()
        except CheckStopped as stop:
            return stop.verdict
        if not isinstance(verdict, Verdict):
            raise InputError(
                f"the check returned {format_truncated(verdict)}; return a Verdict, or nothing"
            )
        return verdict


def claim(
    id: str,
    statement: str,
    *,
    expect: str,
    scope: str = "",
    erratum: str = "",
    remark: str = "",
    repair: str = "",
    theorems: Sequence[Theorem] = (),
) -> Callable[[Check], Claim]:
    """Turn a check into a Claim. Its part is the first line of its module's docstring.

    `expect` is the recorded status. The other parameters are the attributes of Claim.

    >>> from symarc import prove_statement
    >>> @claim("variance", "No variance is negative", expect="proved")
    ... def variance(evidence):
    ...     evidence.decided(prove_statement("Var(f) >= 0"))
    ...     return evidence.proved()
    >>> variance.run().status
    'proved'
    """

    def make_claim(check: Check) -> Claim:
        part = _get_part(getattr(check, "__globals__", {}).get("__doc__"))
        module = getattr(check, "__module__", "")
        return Claim(
            id, statement, check, expect, scope, part, erratum, remark, repair, theorems, module
        )

    return make_claim


def state_claim(
    id: str,
    statement: str,
    *theorems: Theorem,
    scope: str = "",
    argument: str = "",
    erratum: str = "",
    remark: str = "",
    repair: str = "",
) -> Claim:
    """Return a Claim that certificates decide: `theorems` are the formal version of `statement`.

    It is refuted if a theorem has a witness. If an `argument` in words leads from the theorems to
    the statement, it is only supported. The other parameters are the attributes of Claim.

    >>> from symarc.checks import Notation
    >>> state_claim("variance", "No variance is negative", Notation().state("Var(f) >= 0")).verify()
    """
    witness = next((theorem.witness for theorem in theorems if theorem.witness is not None), None)

    def check(evidence: Evidence) -> Verdict:
        if argument:
            evidence.argue(argument)
            return evidence.supported()
        if witness is None:
            return evidence.proved()
        return evidence.refuted(", ".join(f"{k} = {format_value(x)}" for k, x in witness.items()))

    expected = "supported" if argument else "proved" if witness is None else "refuted"
    caller = sys._getframe(1).f_globals
    part, module = _get_part(caller.get("__doc__")), caller.get("__name__", "")
    return Claim(
        id, statement, check, expected, scope, part, erratum, remark, repair, theorems, module
    )


def _get_part(docstring: str | None) -> str:
    return (docstring or "").strip().partition("\n")[0].rstrip(".")
