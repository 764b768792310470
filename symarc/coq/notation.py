"""A statement as it was typed: definitions, averages and derivatives keep their names."""

import ast
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from symarc.coq.derivatives import INCREMENT, Motion, compute_slope, prove_jet
from symarc.coq.errors import CoqExportError
from symarc.coq.identities import Prover
from symarc.coq.library import load_declarations
from symarc.coq.syntax import (
    APPLICATION,
    ATOM,
    Printer,
    flatten,
    get_symbols,
    group,
    make_product,
    replace,
)
from symarc.coq.theorems import (
    Code,
    Source,
    Theorem,
    derive,
    discharge,
    format_argument,
    format_binder,
    sort_symbols,
    to_code,
)
from symarc.verifier.derivatives import compute_gradient
from symarc.verifier.functions import ABBREVIATIONS
from symarc.verifier.notation import NotationParser
from symarc.verifier.parser import Symbols
from symarc.verifier.terms import (
    Claim,
    Term,
    iterate_subterms,
    make_term,
    make_total,
)

type Evaluator = Callable[[Symbols], Term]  # a typed term, at values for the symbols

_RESERVED = re.compile(
    r"[nijRI]|nat|claim|conj|PI|exp|ln|sqrt|a?sin|cos|atan|Rabs|True|derivable_pt_lim|_+"
    r"|(step|algebra|hypothesis)_\d+|as|at|by|cofix|else|end|exists2?|fix|for|forall|fun|if|in|let"
    r"|match|mod|of|return|then|using|where|with|Axiom|CoFixpoint|Definition|Fixpoint|Hypothesis"
    r"|Parameter|S?Prop|Set|Theorem|Type|Variable"
)
_FOREIGN_LETTER = re.compile(r"[^A-Za-z0-9_Α-ΡΣ-ω]")
_OPERATORS = {ast.GtE: ">=", ast.Gt: ">", ast.LtE: "<=", ast.Lt: "<", ast.Eq: "=", ast.NotEq: "<>"}


class Comparison(NamedTuple):
    left: Term
    operator: str
    right: Term

    @property
    def statement(self) -> Code:
        return to_code(t"{self.left:bare} {self.operator} {self.right:bare}")

    @property
    def claim(self) -> Claim:
        """The comparison in the verifier's form."""
        left, right = group(self.left), group(self.right)
        relation = {"<=": ">=", "<": ">", "=": "==", "<>": "!="}.get(self.operator, self.operator)
        return Claim(right - left if self.operator in ("<=", "<") else left - right, relation)


class Witness(NamedTuple):
    """A derivative, which the theorem introduces by `exists` and characterises by a limit."""

    symbol: Term
    value: Term
    subjects: tuple[Term, ...]  # the terms that must be defined
    prove: Callable[[Prover], Theorem]


class Notation(Printer):
    """Reads a statement's texts, and prints the terms that it has read under their names."""

    def __init__(self, symbols: Symbols, definitions: Mapping[str, str]) -> None:
        self.symbols, self.definitions = symbols, definitions
        self.witnesses: dict[Term, Witness] = {}
        self.declarations: dict[str, str] = {}
        self._labels: dict[Term, Code] = {}
        self._labelled: dict[tuple[Term, str], Term] = {}
        self._names: dict[object, str] = {}
        for symbol in symbols.values():
            self.format_name(symbol)

    def format_name(self, symbol: Term) -> str:
        return self._choose_name(symbol, symbol.name.split("'")[0])

    def format_function(self, term: Term) -> str:
        if witness := self.witnesses.get(term):
            return super().format_function(witness.symbol)
        return super().format_function(term)

    def format_node(self, term: Term) -> tuple[str, int]:
        if witness := self.witnesses.get(term):
            return super().format_node(witness.symbol)
        if label := self._labels.get(term):
            return label.format(self), APPLICATION if len(label.parts) > 1 else ATOM
        return super().format_node(term)

    def is_inline(self, term: Term) -> bool:
        while term.operator == "guard" and term not in self._labels and term not in self.witnesses:
            term = term.arguments[0]
        return term.operator != "guard"

    def read_term(self, text: str, symbols: Symbols) -> Term:
        return _Reader(text, symbols, self).convert(ast.parse(text, mode="eval").body)

    def read_comparisons(self, text: str, symbols: Symbols) -> list[Comparison]:
        node = ast.parse(text, mode="eval").body
        assert isinstance(node, ast.Compare)
        sides = [*map(_Reader(text, symbols, self).convert, [node.left, *node.comparators])]
        return [
            Comparison(sides[k], _OPERATORS[type(x)], sides[k + 1]) for k, x in enumerate(node.ops)
        ]

    def define(self, name: str, text: str) -> Evaluator:
        """Return the evaluator of `text`, which is printed as a call of a Coq definition."""

        def evaluate(symbols: Symbols) -> Term:
            term = self.read_term(text, symbols)
            if term in self._labels and text.isidentifier() or self.has_witness(term):
                return term
            body = self.read_term(text, self.symbols)
            coq_name, parameters = (
                self._choose_name((name, text), name),
                sort_symbols(get_symbols(body)),
            )
            point = " (i : nat)" * body.is_pointwise
            self.declarations[coq_name] = to_code(
                t"Definition {coq_name} (n : nat){[*map(format_binder, parameters)]}{point} :=\n  "
                t"{body:bare}."
            ).format(self)
            arguments = [format_argument(x, symbols[x.name]) for x in parameters]
            return self.label(term, t"{coq_name} n{arguments}{' i' * body.is_pointwise}")

        return evaluate

    def label(self, term: Term, label: Source) -> Term:
        """Return `term` as a group that is printed as `label`, which Coq unfolds to it."""
        code = to_code(label)
        node = self._mark(term, code.text)
        self._labels[node] = code
        return node

    def take_gradient(self, evaluate: Evaluator, name: str, symbols: Symbols) -> Term:
        point, variable = symbols[name], make_term("vector", name=f"{name}'x")
        function = self._evaluate_generic(evaluate, {**symbols, name: variable})
        value = replace(compute_gradient(flatten(function), variable), {variable.name: point})
        node = self._mark(value, to_code(t"gradient {function} {point}").text, is_pointwise=True)

        def prove(prover: Prover) -> Theorem:
            direction = make_term("vector", name="v'")
            slope = make_total(make_product([value, direction]))
            jet = prove_jet(function, {variable.name: Motion(point, direction)}, slope, prover)
            return derive(
                t"is_gradient n (fun {variable:bind} => {function:bare}) {point:fun} {node:fun}",
                t"fun v => proj2 ({discharge(jet, [], direction)} v I)",
            )

        self._add_witness(node, f"gradient_{name}", "vector", (evaluate(symbols),), prove)
        return node

    def take_derivative(self, evaluate: Evaluator, directions: Symbols, symbols: Symbols) -> Term:
        variables = {x: make_term(self.symbols[x].operator, name=f"{x}'x") for x in directions}
        function = self._evaluate_generic(evaluate, {**symbols, **variables})
        motions = {variables[x].name: Motion(symbols[x], directions[x]) for x in directions}
        value = compute_slope(function, motions)
        moved = evaluate(
            {**symbols, **{x: group(motions[y.name].get_position()) for x, y in variables.items()}}
        )
        node = self._mark(value, to_code(t"derivative {moved}").text, moved.is_pointwise)

        def prove(prover: Prover) -> Theorem:
            return derive(
                t"derivable_pt_lim (fun {INCREMENT:bind} => {moved:bare}) 0 {node}",
                t"proj2 {prove_jet(function, motions, value, prover)}",
            )

        kind = "vector" if moved.is_pointwise else "scalar"
        self._add_witness(node, "rate", kind, (evaluate(symbols), *directions.values()), prove)
        return node

    def get_field(self, evaluate: Evaluator, symbols: Symbols) -> dict[str, Term]:
        """Return the rates of f and P along the flow of a Hamiltonian."""
        by_f, by_P = (self.take_gradient(evaluate, name, symbols) for name in "fP")
        return {"f": -by_P, "P": by_f}

    def _evaluate_generic(self, evaluate: Evaluator, symbols: Symbols) -> Term:
        if self.has_witness(function := evaluate(symbols)):
            raise CoqExportError("a derivative of a gradient is not translated to Coq")
        return function

    def has_witness(self, term: Term) -> bool:
        return any(node in self.witnesses for node in iterate_subterms(term))

    def _add_witness(
        self,
        node: Term,
        stem: str,
        kind: str,
        subjects: tuple[Term, ...],
        prove: Callable[[Prover], Theorem],
    ) -> None:
        symbol = make_term(kind, name=f"{stem}'{len(self.witnesses)}")
        self.witnesses.setdefault(node, Witness(symbol, node.arguments[0], subjects, prove))

    def _mark(self, term: Term, key: str, is_pointwise: bool = False) -> Term:
        """Return a group that differs from every other group of `term`.

        A derivative is printed as a vector even where its formula is the same at every point.
        """
        marker = make_term("vector" if is_pointwise else "scalar", name=f"'{len(self._labelled)}")
        return self._labelled.setdefault((term, key), make_term("guard", term, marker))

    def _choose_name(self, owner: object, stem: str) -> str:
        if owner not in self._names:
            name = _FOREIGN_LETTER.sub(lambda match: f"u{ord(match[0]):x}", stem)
            while (
                _RESERVED.fullmatch(name)
                or name in load_declarations()
                or name in self._names.values()
            ):
                name += "'"
            self._names[owner] = name
        return self._names[owner]


class _Reader(NotationParser):
    """`symbols` gives each declared name its current value, so that `At` substitutes nothing."""

    def __init__(self, text: str, symbols: Symbols, notation: Notation) -> None:
        super().__init__(text, symbols)
        self.text, self.notation = text, notation

    def convert_node(self, node: ast.expr) -> Term:
        notation = self.notation
        match node:
            case ast.Name(id=name) if name in notation.definitions and name not in self.symbols:
                return notation.define(name, notation.definitions[name])(self.symbols)
            case ast.Call(func=ast.Name(id="At"), args=[argument]):
                values = {x: group(y) for x, y in self._read_keywords(node).items()}
                return self._defer(argument)({**self.symbols, **values})
            case ast.Call(func=ast.Name(id="Derivative"), args=[argument]):
                return notation.take_derivative(
                    self._defer(argument), self._read_keywords(node), self.symbols
                )
            case ast.Call(func=ast.Name(id="Gradient"), args=[argument, ast.Name(id=name)]):
                return notation.take_gradient(self._defer(argument), name, self.symbols)
            case ast.Call(func=ast.Name(id="Rate"), args=[argument]):
                field = notation.get_field(self._defer(ast.Name("H")), self.symbols)
                return notation.take_derivative(self._defer(argument), field, self.symbols)
            case ast.Call(func=ast.Name(id=name)) if name in ABBREVIATIONS and name != "sqrt":
                arguments, measure = [group(self.convert(x)) for x in node.args], self.symbols["P"]
                values = {"P": measure, **dict(zip("xy", arguments, strict=False))}
                body = notation.read_term(ABBREVIATIONS[name], values)
                return notation.label(body, t"{name} n{[measure] * (name != 'KL') + arguments:fun}")
        return super().convert_node(node)

    def _defer(self, node: ast.expr) -> Evaluator:
        return lambda symbols: _Reader(self.text, symbols, self.notation).convert(node)

    def _read_keywords(self, call: ast.Call) -> dict[str, Term]:
        return {keyword.arg or "": self.convert(keyword.value) for keyword in call.keywords}
