"""Theorems as the lemmas of a Coq file."""

from collections.abc import Iterator

from symarc.coq.syntax import PRINTER
from symarc.coq.theorems import (
    ClosedLemma,
    Code,
    Hole,
    Theorem,
    format_binder,
    sort_hypotheses,
    sort_symbols,
    to_code,
)
from symarc.verifier.terms import Term


class Document:
    """Collects declarations. Theorems with the same statement and hypotheses share one lemma."""

    def __init__(self) -> None:
        self.declarations: list[str] = []
        self._lemma_names: dict[object, str] = {}
        self._hypothesis_indices: dict[str, int] = {}

    def format_code(self, code: Code) -> str:
        """Return the text of `code`, after declaring every lemma that it uses."""
        stack = [*_list_premises(code)]
        while stack:
            theorem = stack[-1]
            assert theorem.proof
            if _get_key(theorem) in self._lemma_names:
                stack.pop()
            elif pending := [
                x for x in _list_premises(theorem.proof) if _get_key(x) not in self._lemma_names
            ]:
                stack += pending
            else:
                self._declare_theorem(theorem, theorem.proof)
        return code.format(PRINTER, self._format_reference)

    def _declare_theorem(self, theorem: Theorem, proof: Code) -> None:
        tactic = proof.format(PRINTER, self._format_reference)
        premises = [
            x.value for x in proof.holes if isinstance(x.value, Theorem) and x.style != "name"
        ]
        used = proof.symbols.union(*(x.symbols for x in premises))
        # Any value will do for a symbol that neither the statement nor a hypothesis has.
        spare = [
            to_code(t"pose ({x:bind} := {_ZEROS[x.operator]}). ").text
            for x in sort_symbols(used - {*theorem.symbols})
        ]
        hypotheses = [
            f" (H{index} : hypothesis_{index} n{_format_names(sort_symbols(x.symbols))})"
            for x in sort_hypotheses(theorem.hypotheses)
            for index in [self._declare_hypothesis(x)]
        ]
        name = self._lemma_names[_get_key(theorem)] = f"step_{len(self._lemma_names)}"
        self.declarations.append(
            f"Lemma {name} (n : nat){_format_binders(theorem.symbols)}{''.join(hypotheses)} "
            f"(i : nat) (Hi : (i < n)%nat) :\n  {theorem.statement.text}.\n"
            f"Proof. {''.join(spare)}{tactic}. Qed."
        )

    def _declare_hypothesis(self, hypothesis: Code) -> int:
        if (index := self._hypothesis_indices.get(hypothesis.text)) is None:
            index = self._hypothesis_indices[hypothesis.text] = len(self._hypothesis_indices)
            binders = _format_binders(sort_symbols(hypothesis.symbols))
            self.declarations.append(
                f"Definition hypothesis_{index} (n : nat){binders} :=\n"
                f"  forall i, (i < n)%nat -> {hypothesis.text}."
            )
        return index

    def _format_reference(self, hole: Hole) -> str:
        if isinstance(lemma := hole.value, ClosedLemma):
            if lemma not in self._lemma_names:
                self._lemma_names[lemma] = f"algebra_{len(self._lemma_names)}"
                self.declarations.append(f"Lemma {self._lemma_names[lemma]}{lemma.text}")
            return self._lemma_names[lemma]
        theorem = hole.value
        assert isinstance(theorem, Theorem)
        text = "".join(
            f" H{self._declare_hypothesis(x)}" for x in sort_hypotheses(theorem.hypotheses)
        )
        if theorem.proof is not None:
            name = self._lemma_names[_get_key(theorem)]
            if hole.style == "name":
                return name
            text = f"{name} n{_format_names(theorem.symbols)}{text}"
        return f"({text.strip()})" if hole.style == "all" else f"({text.strip()} i Hi)"


_ZEROS = {"scalar": "0", "vector": "fun _ : nat => 0", "matrix": "fun _ _ : nat => 0"}


def _get_key(theorem: Theorem) -> object:
    return theorem.statement.text, frozenset(x.text for x in theorem.hypotheses), *theorem.symbols


def _list_premises(code: Code) -> Iterator[Theorem]:
    return (x.value for x in code.holes if isinstance(x.value, Theorem) and x.value.proof)


def _format_names(symbols: list[Term]) -> str:
    return "".join(f" {PRINTER.format_name(symbol)}" for symbol in symbols)


def _format_binders(symbols: list[Term]) -> str:
    return to_code(t"{[*map(format_binder, symbols)]}").text
