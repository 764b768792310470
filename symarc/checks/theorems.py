"""Formal statements in a shared notation, and their certificates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from symarc.checks.derivation import Hint, derive_proof
from symarc.checks.formal import FormalStatement, find_names
from symarc.search.budget import Budget
from symarc.search.counterexamples import find_example
from symarc.verifier.certificates import FORMAT, VERSION, Certificate, verify_certificate
from symarc.verifier.errors import CertificateError
from symarc.verifier.records import Json
from symarc.verifier.statements import Statement
from symarc.verifier.terms import Term

type Value = str | Sequence[str]


@dataclass(frozen=True)
class Notation:
    """The `kinds` of symbols and the `definitions` of names that several statements share.

    >>> notation = Notation({"Q": "simplex"}, {"mean": "Expect(f)"})
    >>> print(notation.state("Expect(f**2) >= mean**2").statement)
    Expect(f**2) >= mean**2; for every n and all f: vector, P: simplex; where mean = Expect(f)
    """

    kinds: Mapping[str, str] = frozendict()
    definitions: Mapping[str, str] = frozendict()

    def state(
        self,
        formula: str,
        *assumptions: str,
        hint: Hint | None = None,
        question: str = "relation",
        quantity: str = "",
        n: int | None = None,
        witness: Mapping[str, Value] | None = None,
        **kinds: str,
    ) -> Theorem:
        """Return the theorem that `formula` holds under `assumptions`, for `n` or all points.

        `hint` supplies lemmas that the prover does not find, and may return the certificate of the
        gap. A `witness` has a value for each symbol, and refutes the formula. `question` and
        `quantity` are those of docs/verifier.md, and `kinds` replace the notation's.

        >>> theorem = Notation().state("Total(f) >= 0", witness={"f": ["-1"], "P": ["1"]})
        >>> theorem.certificate["witness"]
        {'counts': [1], 'values': {'f': ['-1'], 'P': ['1']}, 'part': 'relation'}
        """
        kinds = {"f": "vector", "P": "simplex", **self.kinds, **kinds}
        used = {"f", "P", *find_names(formula, quantity, *assumptions)}
        for name, text in reversed([*self.definitions.items()]):
            if name in used:
                used |= find_names(text)
        statement = FormalStatement(
            question,
            formula,
            {name: kind for name, kind in kinds.items() if name in used},
            assumptions,
            {name: text for name, text in self.definitions.items() if name in used},
            quantity,
            n,
            is_refuted=witness is not None,
        )
        notation = Notation(frozendict(kinds), frozendict(self.definitions))
        return Theorem(statement, hint, witness, notation)


@dataclass(frozen=True, eq=False)
class Theorem:
    """A formal `statement`, with what is needed to certify it. `Notation.state` makes one.

    The `hint` may use every name of `notation`, and not only those of the statement.

    >>> Notation().state("Var(f) >= 0").certificate["format"]
    'symarc-certificate'
    """

    statement: FormalStatement
    hint: Hint | None = None
    witness: Mapping[str, Value] | None = None
    notation: Notation | None = None

    @property
    def formula(self) -> str:
        return self.statement.formula

    @property
    def certificate(self) -> Certificate:
        """A certificate that the verifier accepts. Raises CertificateError if none is found."""
        return self._certified[0]

    @property
    def outline(self) -> list[str]:
        """The lemmas that the hint contributes to the certificate."""
        return self._certified[1]

    @cached_property
    def _certified(self) -> tuple[Certificate, list[str]]:
        fields = self.statement.to_json()
        certificate: Certificate = {"format": FORMAT, "version": VERSION, "statement": fields}
        if self.witness is not None:
            certificate["witness"] = _build_witness(self.witness)
            verify_certificate(certificate)
            return certificate, []
        with np.errstate(all="ignore"):  # the prover samples outside domains
            statement = Statement(fields)
            certificate["proof"], outline = self._find_proof(statement, checks_steps=False)
            try:
                verify_certificate(certificate)
            except CertificateError:
                self._find_proof(statement, checks_steps=True)  # its error names the wrong step
                raise
        return certificate, outline

    def _find_proof(self, statement: Statement, checks_steps: bool) -> tuple[Json, list[str]]:
        steps: list[Json] = []
        outline: list[str] = []
        names = _define_names(self.notation) if self.notation and self.hint else statement.names
        for obligation in statement.obligations:
            # A hint is for the inequalities that are not about a single step.
            hint = self.hint if obligation.part in ("relation", "rate", "growth") else None
            proof, lemmas = derive_proof(
                obligation.claim, obligation.context, names, hint, checks_steps
            )
            steps.append(proof.to_subproof_json())
            outline += lemmas
        if not (example := find_example(statement, Budget())):
            raise CertificateError("no state was found that satisfies the assumptions")
        return {"example": example.to_json(statement), "steps": steps}, [*dict.fromkeys(outline)]


@lru_cache(maxsize=64)
def _define_names(notation: Notation) -> Mapping[str, Term]:
    """Return the term of each symbol and definition."""
    statement = FormalStatement("relation", "0 == 0", notation.kinds, (), notation.definitions)
    return Statement(statement.to_json()).names


def _build_witness(witness: Mapping[str, Value]) -> Json:
    values: dict[str, Json] = {k: x if isinstance(x, str) else [*x] for k, x in witness.items()}
    return {"counts": [1] * len(witness.get("P", ())), "values": values, "part": "relation"}
