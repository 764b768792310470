"""Theorems with their Coq proofs. Each becomes one lemma over its own symbols and hypotheses.

Every statement and every hypothesis is read at each point i < n.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from string.templatelib import Template
from typing import NamedTuple

from symarc.coq.errors import CoqExportError
from symarc.coq.syntax import PRINTER, SUM, Printer, get_symbols, replace
from symarc.verifier.terms import Claim, Term, make_term

type Source = Template | Code | str
type Deferred = Callable[[], Theorem]
type Proofs = Mapping[Code, Deferred]  # for hypotheses

_TYPES = {"scalar": "R", "vector": "nat -> R", "matrix": "nat -> nat -> R"}
_VALUE = make_term("scalar", name="x'")


class Hole(NamedTuple):
    """A value in Coq text.

    A term has the style "" (an argument), "bare", "fun" (a function of the point) or "bind" (a
    binder). A theorem has "" (at the point i), "all" (at every point) or "name".
    """

    value: Term | Theorem | ClosedLemma
    style: str
    is_quantified: bool = False  # over the point


@dataclass(frozen=True)
class Code:
    """Coq text with holes: a proposition, a proof term or a tactic."""

    parts: tuple[str | Hole, ...]

    @cached_property
    def terms(self) -> list[Term]:
        return [x.value for x in self.holes if isinstance(x.value, Term)]

    @cached_property
    def holes(self) -> list[Hole]:
        return [part for part in self.parts if isinstance(part, Hole)]

    @cached_property
    def symbols(self) -> frozenset[Term]:
        bound = {hole.value for hole in self.holes if hole.style == "bind"}
        return frozenset[Term]().union(*map(get_symbols, self.terms)) - bound

    @cached_property
    def is_pointwise(self) -> bool:
        """Whether the point i is free in the text."""
        return any(
            isinstance(value, Term) and value.is_pointwise and style in ("", "bare")
            for value, style, is_quantified in self.holes
            if not is_quantified
        )

    @cached_property
    def text(self) -> str:
        return self.format()

    def map_terms(self, function: Callable[[Term], Term]) -> Code:
        return Code(
            tuple(
                x._replace(value=function(x.value))
                if isinstance(x, Hole) and isinstance(x.value, Term) and x.style != "bind"
                else x
                for x in self.parts
            )
        )

    def format(
        self, printer: Printer = PRINTER, format_reference: Callable[[Hole], str] = str
    ) -> str:
        def format_part(part: str | Hole) -> str:
            if isinstance(part, str):
                return part
            if not isinstance(part.value, Term):
                return format_reference(part)
            if part.style in ("fun", "bind"):
                format_term = (
                    printer.format_function if part.style == "fun" else printer.format_name
                )
                return format_term(part.value)
            return printer.format(part.value, SUM if part.style == "bare" else 0)

        return "".join(map(format_part, self.parts))


def to_code(source: Source) -> Code:
    """Convert a template. A list in it stands for its items, with spaces between them."""

    def flatten(value: object, style: str) -> Iterator[str | Hole]:
        if isinstance(value, Template):
            for item in value:
                yield from (
                    [item] if isinstance(item, str) else flatten(item.value, item.format_spec)
                )
        elif isinstance(value, Code):
            yield from value.parts
        elif isinstance(value, list):
            for item in value:
                yield " "
                yield from flatten(item, style)
        elif isinstance(value, Term | Theorem | ClosedLemma):
            yield Hole(value, style)
        else:
            yield str(value)

    return source if isinstance(source, Code) else Code(tuple(flatten(source, "")))


def join_code(separator: str, items: Iterable[Source]) -> Code:
    parts = [part for item in items for part in (separator, *to_code(item).parts)]
    return Code(tuple(parts[1:]))


@dataclass(frozen=True)
class ClosedLemma:
    """A lemma about real numbers alone. `text` follows its name, and includes its proof."""

    text: str


@dataclass(frozen=True, eq=False)
class Theorem:
    """`statement` holds under `hypotheses`, by the tactic `proof`. An assumption has no proof."""

    statement: Code
    hypotheses: frozenset[Code]
    proof: Code | None

    @cached_property
    def symbols(self) -> list[Term]:
        symbols = self.statement.symbols.union(*(x.symbols for x in self.hypotheses))
        return sort_symbols(symbols)

    @property
    def left(self) -> Term:
        return self.statement.terms[0]

    @property
    def right(self) -> Term:
        return self.statement.terms[-1]


def sort_symbols(symbols: Iterable[Term]) -> list[Term]:
    return sorted(symbols, key=lambda symbol: symbol.name)


def sort_hypotheses(hypotheses: Iterable[Code]) -> list[Code]:
    """Sort by text, and keep one of those that differ only in their groups."""
    by_text = {hypothesis.text: hypothesis for hypothesis in hypotheses}
    return [by_text[text] for text in sorted(by_text)]


def state_claim(claim: Claim) -> Code:
    term = claim.term
    if claim.relation in (">=", ">"):
        return to_code(t"0 {'<=' if claim.relation == '>=' else '<'} {term:bare}")
    return to_code(t"{term:bare} {'=' if claim.relation == '==' else '<>'} 0")


def state_equation(left: Term, right: Term) -> Code:
    return to_code(t"{left:bare} = {right:bare}")


def assume(statement: Source | Claim) -> Theorem:
    code = state_claim(statement) if isinstance(statement, Claim) else to_code(statement)
    return Theorem(code, frozenset([code]), None)


def derive(statement: Source | Claim, proof: Source) -> Theorem:
    """Return the theorem that the proof term proves."""
    return derive_by_tactic(statement, t"exact ({proof})")


def derive_by_tactic(statement: Source | Claim, tactic: Source) -> Theorem:
    code = to_code(tactic)
    premises = [x.value for x in code.holes if isinstance(x.value, Theorem) and x.style != "name"]
    hypotheses = frozenset[Code]().union(*(premise.hypotheses for premise in premises))
    return Theorem(assume(statement).statement, hypotheses, code)


def apply_theorem(
    theorem: Theorem,
    get_argument: Callable[[Term], Source],
    get_proof: Callable[[Code], Source],
    count: str = "n",
) -> Code:
    """Return `theorem` at every point, applied to arguments and to proofs of its hypotheses."""
    if theorem.proof is None:
        return to_code(get_proof(theorem.statement))
    arguments = [get_argument(symbol) for symbol in theorem.symbols]
    proofs = [get_proof(hypothesis) for hypothesis in sort_hypotheses(theorem.hypotheses)]
    return to_code(t"({theorem:name} {count}{arguments}{proofs})")


def format_argument(symbol: Term, value: Term | None = None) -> Template:
    value = value or symbol
    return t"{value}" if symbol.operator == "scalar" else t"{value:fun}"


def instantiate(theorem: Theorem, values: Mapping[str, Term], proofs: Proofs) -> Theorem:
    """Replace symbols by `values`. A hypothesis that is not in `proofs` is assumed at them."""
    by_text = {hypothesis.text: proof for hypothesis, proof in proofs.items()}
    is_used = any(symbol.name in values for symbol in theorem.symbols)
    if not is_used and not any(x.text in by_text for x in theorem.hypotheses):
        return theorem

    def substitute(code: Code) -> Code:
        return code.map_terms(lambda term: replace(term, values))

    def get_proof(hypothesis: Code) -> Template:
        prove = by_text.get(hypothesis.text)
        premise = prove() if prove else assume(substitute(hypothesis))
        scalars = [x for x in hypothesis.symbols if x.operator == "scalar" and x.name in values]
        if any(values[x.name].is_pointwise for x in scalars):
            return t"(fun _ _ => {premise})"
        return t"{premise:all}"

    application = apply_theorem(
        theorem, lambda x: format_argument(x, values.get(x.name)), get_proof
    )
    return derive(substitute(theorem.statement), t"{application} i Hi")


def make_predicate(state: Callable[[Term], Code]) -> Code:
    """Return the function that maps a real number to a statement about it alone."""
    return to_code(to_code(t"(fun {_VALUE} : R => {state(_VALUE)})").text)


def quantify(statement: Code) -> Code:
    """Return `statement` for every point, if it is pointwise."""
    if not statement.is_pointwise:
        return statement
    parts = (x._replace(is_quantified=True) if isinstance(x, Hole) else x for x in statement.parts)
    return to_code(t"(forall i, (i < n)%nat -> {Code(tuple(parts))})")


def state_conjunction(statements: Sequence[Code], separator: str = " ") -> Code:
    return join_code(f" /\\{separator}", [*map(quantify, statements)] or ["True"])


def pair_proofs(proofs: Sequence[Source | Theorem]) -> Source | Theorem:
    """Return the proof of a conjunction from those of its parts."""
    *rest, last = proofs or ["I"]
    return reduce(lambda b, a: t"(conj {a} {b})", reversed(rest), last)


def conjoin(theorems: Sequence[Theorem], separator: str = " ") -> Theorem:
    proofs = [t"{x:all}" if x.statement.is_pointwise else t"{x}" for x in theorems]
    statement = state_conjunction([x.statement for x in theorems], separator)
    return derive(statement, t"{pair_proofs(proofs)}")


def format_binder(symbol: Term) -> Template:
    return t"({symbol:bind} : {_TYPES[symbol.operator]})"


def discharge(theorem: Theorem, conditions: Sequence[Code], *variables: Term) -> Theorem:
    """Return `forall variables, conditions -> statement`, without those hypotheses."""
    indices = {condition.text: index for index, condition in enumerate(conditions)}

    def get_proof(hypothesis: Code) -> Source:
        if (index := indices.get(hypothesis.text)) is None:
            if not hypothesis.symbols.isdisjoint(variables):
                raise CoqExportError("an open condition is needed uniformly along a segment")
            return t"{assume(hypothesis):all}"
        proof = "(proj2 " * index + "C" + ")" * index
        proof = f"(proj1 {proof})" if index < len(conditions) - 1 else proof
        return proof if hypothesis.is_pointwise else f"(fun _ _ => {proof})"

    conjunction, binders = state_conjunction(conditions), [*map(format_binder, variables)]
    quantifier = t"forall{binders}, " if variables else t""
    application = apply_theorem(theorem, format_argument, get_proof)
    return derive(
        t"({quantifier}{conjunction} -> {theorem.statement})",
        t"fun{binders} (C : {conjunction}) => {application} i Hi",
    )
