"""A certificate of a proof as one self-contained Coq file."""

from symarc.coq.document import Document
from symarc.coq.errors import CoqExportError
from symarc.coq.library import format_library
from symarc.coq.questions import Question
from symarc.coq.theorems import (
    conjoin,
    discharge,
    format_argument,
    format_binder,
    pair_proofs,
    quantify,
    to_code,
)
from symarc.verifier.certificates import verify_certificate
from symarc.verifier.errors import CertificateError
from symarc.verifier.records import Json, Record
from symarc.verifier.statements import Statement

_SECTIONS = ("These are the derivatives.", "Each operation is defined.", "The statement holds.")


def export_proof(certificate: Json) -> str:
    """Verify `certificate`, and return the text of a Coq file whose theorem `claim` states it."""
    status, statement = verify_certificate(certificate)
    if status != "proved":
        raise CoqExportError("this certificate is a refutation", "only a proof is exported to Coq")
    try:
        question = Question(statement, Record(certificate).get_record("proof").get_records("steps"))
        document = Document()
        theorem = _format_theorem(question, document)
    except RecursionError as error:
        raise CoqExportError("a term is nested too deeply for the export to Coq") from error
    except CertificateError as error:
        raise CoqExportError(f"a step has no translation to Coq: {error}") from error
    definitions = question.notation.declarations.values()
    body = "\n\n".join([*document.declarations, *definitions, theorem])
    return "\n\n".join([_format_header(statement), format_library(body), body]) + "\n"


def _format_theorem(question: Question, document: Document) -> str:
    notation, sections = question.notation, question.prove_conclusions()
    theorem = discharge(conjoin([x for section in sections for x in section]), question.hypotheses)
    if theorem.hypotheses:
        raise CoqExportError(f"the proof assumes {min(x.text for x in theorem.hypotheses)[:200]}")
    witnesses = [notation.witnesses[node] for node in question.derivatives]
    symbols = [x for x in question.symbols.values() if x in theorem.symbols]
    symbols = [*dict.fromkeys(symbols)]
    premises = [quantify(x) for x in question.hypotheses]
    conclusions = [
        f"(* {title} *)\n  " * (index == 0) + quantify(x.statement).format(notation)
        for title, section in zip(_SECTIONS, sections, strict=True)
        for index, x in enumerate(section)
    ]
    lines = [
        to_code(t"forall (n : nat){[*map(format_binder, symbols)]},").format(notation),
        "(0 < n)%nat ->",
        *(f"{premise.format(notation)} ->" for premise in premises),
        *(to_code(t"exists {format_binder(x.symbol)},").format(notation) for x in witnesses),
        " /\\\n  ".join(conclusions) + ".",
    ]
    names = [f"A{index}" for index in range(len(premises))]
    proof = to_code(
        t"intros n{symbols:bind} Hn{names}.\n  "
        t"{[t'exists {format_argument(x.symbol, x.value)}. ' for x in witnesses]}"
        t"exact ({theorem:all} 0%nat Hn {pair_proofs(names)})."
    )
    statement = "\n  ".join(["Theorem claim :", *lines])
    return f"{statement}\nProof.\n  {document.format_code(proof)}\nQed."


def _format_header(statement: Statement) -> str:
    """Return a comment with the statement as typed, whose texts the verifier has parsed."""
    fields = statement.record.fields
    lines = [
        f"{key}: {fields[key]}" for key in ("question", "formula", "quantity") if key in fields
    ]
    lines += [f"{name}: {kind}" for name, kind in statement.kinds.items()]
    lines += [f"{name} = {x}" for name, x in statement.base.symbols.items() if not x.name]
    for key in "assumptions", "where":
        lines += [f"assuming {text}" for text in statement.record.get_list(key, str)]
    introduction = "Exported by symarc. The theorem `claim`, at the end of this file, states:"
    return "\n   ".join([f"(* {introduction}", *lines]) + " *)"
