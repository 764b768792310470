"""A formal statement: the fields that the verifier reads, and their text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from symarc.verifier.records import Json, Record
from symarc.verifier.statements import KINDS

# The conclusion of each question about a Hamiltonian. docs/verifier.md has its obligations.
CONCLUSIONS = frozendict(
    relation="",
    concave_in_f="is concave in f",
    convex_in_P="is convex in P",
    saddle="is concave in f and convex in P",
    stays_in_domain="has steps that stay in the domain",
    compatible="is concave in f and convex in P, and has steps that stay in the domain",
    conserves_energy="is constant along its flow",
    conserved="has a flow that conserves the quantity",
    nonincreasing="has a flow that never raises the quantity",
    nondecreasing="has a flow that never lowers the quantity",
    global_flow="has a unique flow for all t ≥ 0, which stays in the domain and conserves it",
)
_NAME = re.compile(r"[^\W\d]\w*")
_POINT_NAMES = {"f", "P", "Total", "Expect", "Var", "Cov", "KL"}  # each depends on n


@dataclass(frozen=True)
class FormalStatement:
    """The statement of a certificate. docs/verifier.md describes each field."""

    question: str
    formula: str
    declarations: Mapping[str, str]
    assumptions: tuple[str, ...] = ()
    definitions: Mapping[str, str] = frozendict()
    quantity: str = ""
    n: int | None = None
    is_refuted: bool = False  # the certificate has a counterexample, and not a proof
    values: Mapping[str, Json] = frozendict()
    conditions: tuple[str, ...] = ()  # the key "where"

    @classmethod
    def from_certificate(cls, certificate: Mapping[str, Json]) -> FormalStatement:
        """Return the statement of a certificate that the verifier has accepted."""
        record = Record(certificate["statement"])
        declarations, definitions = (
            {name: str(text) for name, text in record.get_record(key).fields.items()}
            for key in ("declarations", "definitions")
        )
        return cls(
            record.get("question", str),
            record.get("formula", str),
            declarations,
            (*record.get_list("assumptions", str),),
            definitions,
            record.get("quantity", str, ""),
            record.get("n", int, 0) or None,
            "witness" in certificate,
            record.get_record("values").fields,
            (*record.get_list("where", str),),
        )

    @property
    def hypotheses(self) -> list[str]:
        """The values of the parameters, the assumptions and the conditions."""
        values = (f"{name} == {format_value(x)}" for name, x in self.values.items())
        return [*values, *self.assumptions, *self.conditions]

    @property
    def predicate(self) -> str:
        """What is claimed of the Hamiltonian `formula`. It is empty for a relation."""
        return CONCLUSIONS.get(self.question, f"satisfies {self.question}")

    @property
    def conclusion(self) -> str:
        return f"{self.formula} {self.predicate}".strip()

    @property
    def variables(self) -> dict[str, str]:
        """The `declarations`, without f and P if it is a relation between scalars."""
        names = find_names(self.formula, *self.hypotheses, *self.definitions.values())
        if self.question != "relation" or names & _POINT_NAMES:
            return {**self.declarations}
        others = {k: kind for k, kind in self.declarations.items() if k not in ("f", "P")}
        ranks = {KINDS.get(kind, KINDS["real"])[0] for kind in others.values()}
        return others if ranks <= {"scalar"} and not self.values else {**self.declarations}

    @property
    def size(self) -> str:
        """The numbers of points that it covers. It is empty for a relation between scalars."""
        if "f" not in self.variables:
            return ""
        return f"n = {self.n}" if self.n else "every n"

    def __str__(self) -> str:
        symbols = ", ".join(f"{name}: {kind}" for name, kind in self.variables.items())
        scope = " and ".join(filter(None, [self.size, symbols and f"all {symbols}"]))
        clauses = ["false: " * self.is_refuted + self.conclusion] + [f"for {scope}"] * bool(scope)
        if self.quantity:
            clauses.append(f"by the quantity {self.quantity}")
        if self.hypotheses:
            clauses.append("with " + ", ".join(self.hypotheses))
        if self.definitions:
            clauses.append("where " + ", ".join(f"{k} = {x}" for k, x in self.definitions.items()))
        return "; ".join(clauses)

    def to_json(self) -> dict[str, Json]:
        fields: dict[str, Json] = {
            "question": self.question,
            "formula": self.formula,
            "quantity": self.quantity,
            "n": self.n,
            "declarations": {**self.declarations},
            "definitions": {**self.definitions},
            "values": {**self.values},
            "assumptions": [*self.assumptions],
            "where": [*self.conditions],
        }
        return {key: value for key, value in fields.items() if value}


def find_names(*texts: str) -> set[str]:
    """Return the identifiers in `texts`, and H if they take a Rate along its flow."""
    names = {name for text in texts for name in _NAME.findall(text)}
    return names | ({"H"} if "Rate" in names else set())


def format_value(value: object) -> str:
    """Return a constant, or a vector or matrix of them in parentheses."""
    if isinstance(value, list | tuple):
        return f"({', '.join(map(format_value, value))})"
    return str(value)
