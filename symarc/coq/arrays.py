"""What a statement says about its matrices, its given vectors and its number of points."""

from collections.abc import Sequence
from functools import cache
from math import isqrt

from symarc.coq.theorems import (
    Code,
    Source,
    Theorem,
    assume,
    derive,
    derive_by_tactic,
    join_code,
    to_code,
)
from symarc.verifier.context import Entries
from symarc.verifier.intervals import REALS, Interval
from symarc.verifier.statements import Statement
from symarc.verifier.terms import Term


class Arrays:
    """`hypotheses` are those of the statement that are not relations between terms."""

    def __init__(self, statement: Statement) -> None:
        self.context = statement.base
        self.count = assume(f"n = {statement.n}%nat") if statement.n else None
        self.declarations: dict[str, Theorem] = {}
        for name, symbol in self.context.symbols.items():
            if entries := self.context.arrays.get(name):
                self.declarations[name] = assume(t"{symbol:fun} = {_format_array(symbol, entries)}")
            elif statement.kinds.get(name) == "positive matrix":
                self.declarations[name] = assume(t"entries n {symbol:fun} (fun x => 0 < x)")
            elif statement.kinds.get(name) == "psd matrix":
                self.declarations[name] = assume(t"semidefinite n {symbol:fun}")
        theorems = filter(None, [self.count, *self.declarations.values()])
        self.hypotheses = [theorem.statement for theorem in theorems]
        self.prove_symmetric = cache(self._prove_symmetric)

    def get_entry_range(self, matrix: Term) -> Interval:
        return self.context.facts.entry_ranges.get(min(matrix.names), REALS)

    def prove_entries(self, matrix: Term, predicate: Source) -> Theorem:
        """Prove that each entry satisfies `predicate`, which the range of the entries implies."""
        statement = to_code(t"entries n {matrix:fun} {predicate}")
        if matrix.arguments:
            original = self.prove_entries(matrix.arguments[0], predicate)
            return derive(statement, t"entries_transpose {original}")
        if matrix.name in self.context.arrays:
            return self.compute(
                statement, "apply entries_table; expand_table; repeat split; evaluate_constant"
            )
        known = self.declarations.get(matrix.name)
        bound = t"generalize ({known} a b A B); " if known else t""
        return derive_by_tactic(statement, t"intros a b A B; {bound}cbv beta; lra")

    def _prove_symmetric(self, matrix: Term) -> Theorem:
        statement = to_code(t"symmetric n {matrix:fun}")
        if matrix.name in self.context.arrays:
            return self.compute(statement, "apply symmetric_table; expand_table; reflexivity")
        return derive(statement, t"proj1 {self.declarations[matrix.name]}")

    def compute(
        self,
        statement: Code,
        tactic: Source,
        premises: Sequence[Source] = (),
        count: Theorem | None = None,
    ) -> Theorem:
        """Prove `statement` by `tactic`, at each point and with the given values put in.

        The tactic has `premises` as A0, A1, ... `count` gives n, if the statement does not.
        """
        theorems = [
            x.value for x in to_code(t"{[*premises]}").holes if isinstance(x.value, Theorem)
        ]
        symbols = statement.symbols.union(*(x.statement.symbols for x in theorems))
        names = sorted(self.context.arrays.keys() & {symbol.name for symbol in symbols})
        equations = [self.declarations[name] for name in names] + [
            *filter(None, [self.count or count])
        ]
        points = "revert i Hi; apply rule_components; " * statement.is_pointwise
        return derive_by_tactic(
            statement,
            t"generalize Hi{[*premises]}{equations}; clear; "
            t"intros Hi{[f'A{k}' for k in range(len(premises))]}{['->'] * len(equations)}; "
            t"{points}{tactic}",
        )


def _format_array(symbol: Term, entries: Entries) -> Code:
    def format_list(items: list[Source]) -> Source:
        return t"[{join_code('; ', items)}]"

    values: list[Source] = [t"{entry:bare}" for entry in entries]
    if symbol.operator == "matrix":
        size = isqrt(len(values))
        values = [format_list(values[k : k + size]) for k in range(0, len(values), size)]
    return to_code(t"{symbol.operator} {format_list(values)}")
