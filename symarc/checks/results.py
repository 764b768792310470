"""The result of running a claim."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

from symarc.checks.formal import FormalStatement
from symarc.verifier.certificates import Certificate


@dataclass(frozen=True)
class Result:
    """A claim's description, with the status that its check reached and the evidence for it.

    `slack` maps each sampled bound to the largest value/bound that was seen: 1 is sharp.
    `error` is set if the check raised an exception; the status is then "undecided".
    `certificates` are those that the verifier accepted for the `formal` statements.
    `is_confirmed_by_coq` is that of the claim, if it is proved. Running a claim does not call Coq.

    >>> Result("odd", status="proved", expected="proved", statement="7 is odd").ok
    True
    """

    id: str
    status: str
    expected: str
    statement: str
    scope: str = ""
    part: str = ""
    steps: tuple[str, ...] = ()
    witness: str = ""
    slack: Mapping[str, float] = field(default_factory=dict)
    erratum: str = ""
    remark: str = ""
    error: str = ""
    seconds: float = 0.0
    repair: str = ""
    formal: tuple[FormalStatement, ...] = ()
    certificates: tuple[Certificate, ...] = field(default=(), repr=False)
    is_confirmed_by_coq: bool = False

    @property
    def ok(self) -> bool:
        """Whether the check ran to its end and reached the recorded outcome."""
        return self.status == self.expected and not self.error

    @property
    def evidence(self) -> str:
        """The steps, the witness and any error, one a line."""
        witness = self.witness and f"Witness: {self.witness}"
        return "\n".join(filter(None, [*self.steps, witness, self.error]))

    def to_dict(self) -> dict[str, object]:
        """Return the object that `symarc check --json` prints."""
        fields = asdict(self) | {"formal": [str(statement) for statement in self.formal]}
        del fields["certificates"]
        return {**fields, "evidence": self.evidence, "ok": self.ok}
