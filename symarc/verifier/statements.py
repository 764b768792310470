"""A statement as typed: its domain, and the claims that a proof must establish."""

from functools import cached_property
from typing import NamedTuple

from symarc.verifier.context import Context, Entries
from symarc.verifier.curvature import AFFINE, get_curvature
from symarc.verifier.derivatives import compute_gradient, differentiate
from symarc.verifier.errors import CertificateError, require
from symarc.verifier.intervals import POSITIVE, RELATIONS, Interval, make_point
from symarc.verifier.notation import NotationParser, define_names
from symarc.verifier.parser import is_identifier, parse_claims, parse_constant, parse_term
from symarc.verifier.records import Json, Record
from symarc.verifier.rules import guard
from symarc.verifier.terms import (
    ONE,
    ZERO,
    Claim,
    Term,
    add,
    iterate_subterms,
    make_number,
    make_term,
    make_total,
    multiply,
    rebuild,
    substitute,
)

# Each kind has a rank, and constraints on the symbol x. f and P are vectors whatever their kind.
KINDS: dict[str, tuple[str, tuple[str, ...]]] = {
    "real": ("scalar", ()),
    "nonnegative": ("scalar", ("x >= 0",)),
    "positive": ("scalar", ("x > 0",)),
    "time": ("scalar", ()),
    "vector": ("vector", ()),
    "positive vector": ("vector", ("x > 0",)),
    "probability": ("vector", ("Total(x) == 1", "x > 0")),
    "simplex": ("vector", ("Total(x) == 1", "x >= 0")),
    "weight": ("vector", ("x >= 1",)),
    "matrix": ("matrix", ()),
    "positive matrix": ("matrix", ()),
    "psd matrix": ("matrix", ()),
}
QUESTIONS = {
    "relation": ("relation",),
    "concave_in_f": ("concave_in_f",),
    "convex_in_P": ("convex_in_P",),
    "saddle": ("concave_in_f", "convex_in_P"),
    "stays_in_domain": ("step",),
    "compatible": ("step", "concave_in_f", "convex_in_P"),
    "conserves_energy": ("energy",),
    "conserved": ("rate",),
    "nonincreasing": ("rate",),
    "nondecreasing": ("rate",),
    "global_flow": ("step", "energy", "rate", "growth"),
}
f, P = make_term("vector", name="f"), make_term("vector", name="P")
_MAX_DISTINCT_EXPONENTS = 8
_KEYS = {
    "question",
    "formula",
    "quantity",
    "declarations",
    "values",
    "assumptions",
    "where",
    "n",
    "definitions",
}
_SMOOTH_OPERATORS = {"vector", "add", "multiply", "Total", "Apply", "exp", "log", "sin", "cos"}


class Obligation(NamedTuple):
    """A claim to prove. `part` is one of a question's parts, "convex_domain" or "partial_step"."""

    part: str
    claim: Claim
    context: Context
    constraint: Claim | None = None  # the one that a step must preserve


class Statement:
    """A statement whose `constraints` define the domain, and `conditions` narrow the scope."""

    def __init__(self, fields: Json) -> None:
        self.record = record = Record(fields)
        require(record.fields.keys() <= _KEYS, f"a statement has only the keys {sorted(_KEYS)}")
        self.question = record.get("question", str)
        require(self.question in QUESTIONS, f"{self.question[:80]!r} is not a question")
        declared, values = record.get_record("declarations"), record.get_record("values")
        self.kinds = {name: declared.get(name, str) for name in declared.fields}
        require({"f", "P"} <= self.kinds.keys(), "f and P must be declared")
        require(self.kinds.keys().isdisjoint(values.fields), "a name has both a kind and a value")
        is_rate = "rate" in QUESTIONS[self.question]
        require(
            is_rate == ("quantity" in record.fields), "only a question on a rate has a quantity"
        )
        self.n = record.get("n", int) if "n" in record.fields else None
        require(self.n is None or self.n >= 1, "n must be positive")
        self.base = self._declare_symbols(values)
        defined = record.get_record("definitions")
        self.names = define_names(
            self.base.symbols, {x: defined.get(x, str) for x in defined.fields}
        )
        self.constraints = [claim for name in self.kinds for claim in self._get_constraints(name)]
        for text in record.get_list("assumptions", str):
            self.constraints += self.parse_claims(text)
        self.conditions = record.get_claims("where", self.base)
        sizes = [Claim(make_total(ONE) - make_number(self.n), "==")] if self.n else []
        self.hypotheses = [*sizes, *self.constraints, *self.conditions]
        self.context = self.base.assume(*self.hypotheses)

    def parse_claims(self, text: str) -> list[Claim]:
        return parse_claims(text, self.names, NotationParser)

    @cached_property
    def quantity(self) -> Term:
        return parse_term(self.record.get("quantity", str), self.names, NotationParser)

    @cached_property
    def hamiltonian(self) -> Term:
        term = self._expand_powers(parse_term(self.record.get("formula", str), self.names))
        require(not term.is_pointwise, "a Hamiltonian must be a scalar")
        return term

    @cached_property
    def variations(self) -> tuple[Term, Term]:
        return compute_gradient(self.hamiltonian, f), compute_gradient(self.hamiltonian, P)

    @cached_property
    def obligations(self) -> list[Obligation]:
        return [x for part in QUESTIONS[self.question] for x in self._get_obligations(part)]

    def _get_obligations(self, part: str) -> list[Obligation]:
        if part == "relation":
            claims = self.parse_claims(self.record.get("formula", str))
            require(all(x.relation in RELATIONS for x in claims), "the formula is not a relation")
            return [Obligation(part, claim, self.context) for claim in claims]
        H = self.hamiltonian
        if part in ("concave_in_f", "convex_in_P"):
            variable, term = (f, -H) if part == "concave_in_f" else (P, H)
            curvature = Obligation(part, Claim(term, "convex"), self.context.vary(variable))
            return [*self._get_convex_domain_obligations(variable), curvature]
        d1, d2 = self.variations
        if part == "step":
            obligations = [
                x for claim in self.constraints for x in self._get_step_obligations(claim)
            ]
            return obligations or [
                Obligation(part, Claim(guard(ZERO, H, d1, d2), "=="), self.context)
            ]
        clock = {name: ONE for name, kind in self.kinds.items() if kind == "time"}
        if part == "energy":
            rate = make_total(d1 * -d2) + make_total(d2 * d1) + differentiate(H, clock)
            return [Obligation(part, Claim(guard(rate, H), "=="), self.context)]
        if part == "growth":
            return self._get_growth_obligations()
        quantity = self.quantity
        rate = differentiate(quantity, clock | {"f": -d2, "P": d1})
        is_falling = self.question in ("nonincreasing", "global_flow")
        term = guard(-rate if is_falling else rate, quantity, H, d1, d2)
        relation = "==" if self.question == "conserved" else ">="
        return [Obligation(part, Claim(term, relation), self.context)]

    def _get_growth_obligations(self) -> list[Obligation]:
        """Require a closed convex domain and a smooth field, whose growth `quantity` bounds."""
        is_autonomous = "time" not in self.kinds.values()
        require(is_autonomous and not self.conditions, "global_flow allows no time and no where")
        for term, relation in self.constraints:
            for name in (names := term.names & {"f", "P"}):
                curvature = get_curvature(term, self.context.vary(self.base.symbols[name]))
                is_linear = len(names) == 1 and curvature == AFFINE and relation in (">=", "==")
                require(is_linear, f"{term.text[:80]} {relation} 0 is not a weak linear constraint")
        for node in iterate_subterms(add(self.hamiltonian, self.quantity)):
            is_power = node.operator == "power" and node.arguments[1].text.lstrip("-").isdigit()
            is_smooth = is_power or node.operator in _SMOOTH_OPERATORS
            require(is_smooth or not node.names & {"f", "P"}, f"{node.text[:80]} may not be smooth")
        d1, d2 = self.variations
        gap = (ONE + self.quantity) ** 2 * (ONE + f**2 + P**2) - d1**2 - d2**2
        return [Obligation("growth", Claim(x, ">="), self.context) for x in (self.quantity, gap)]

    def _get_step_obligations(self, constraint: Claim) -> list[Obligation]:
        """Require `constraint` at the end of the step, and along it unless it is a linear bound."""
        if not (names := constraint.term.names & {"f", "P"}):
            return []
        lengths = {"step": (ONE, self.context)}
        variable = self.context.vary(self.base.symbols[min(names)])
        is_usable = len(names) == 1 and constraint not in variable.unused_claims
        if (
            not is_usable
            or constraint.relation == "!="
            or get_curvature(constraint.term, variable) != AFFINE
        ):
            name = "s" + "_" * max(map(len, self.base.symbols)) * ("s" in self.base.symbols)
            context = self.context.declare(name)
            length = context.symbols[name]
            context = context.assume(Claim(length, ">="), Claim(ONE - length, ">="))
            lengths["partial_step"] = length, context
        (d1, d2), obligations = self.variations, []
        for part, (length, context) in lengths.items():
            term = substitute(constraint.term, {"f": f - length * d2, "P": P + length * d1})
            claim = Claim(guard(term, self.hamiltonian, d1, d2), constraint.relation)
            obligations.append(Obligation(part, claim, context, constraint))
        return obligations

    def _get_convex_domain_obligations(self, variable: Term) -> list[Obligation]:
        """Require each constraint to be concave on the convex set that the earlier ones define."""
        obligations = []
        context = self.base.assume(
            *(x for x in self.hypotheses if variable.name not in x.term.names)
        )
        for claim in self.hypotheses:
            if variable.name in claim.term.names:
                require(claim.relation != "!=", f"{claim} does not define a convex set")
                for term in [-claim.term, claim.term][: 1 + (claim.relation == "==")]:
                    goal = Claim(term, "convex")
                    obligations.append(Obligation("convex_domain", goal, context.vary(variable)))
                context = context.assume(claim)
        return obligations

    def _expand_powers(self, term: Term) -> Term:
        """Write x**q, for a given vector q of natural numbers, as indicators times each x**k."""
        arrays = self.base.arrays
        if term.names.isdisjoint(arrays) or not term.arguments:
            return term
        arguments = [self._expand_powers(x) for x in term.arguments]
        if term.operator == "power" and (q := arguments[1]).name in arrays:
            powers = list(dict.fromkeys(arrays[q.name]))
            if len(powers) <= _MAX_DISTINCT_EXPONENTS and all(k.text.isdigit() for k in powers):
                indicators = (
                    multiply(*((q - j) / (k - j) for j in powers if j is not k)) for k in powers
                )
                return add(
                    *(x * arguments[0] ** k for x, k in zip(indicators, powers, strict=True))
                )
        return rebuild(term, arguments)

    def _get_constraints(self, name: str) -> list[Claim]:
        kind, symbols = self.kinds[name], self.base.symbols
        if kind not in KINDS:
            return parse_claims(kind, symbols)
        return [x for text in KINDS[kind][1] for x in parse_claims(text, {"x": symbols[name]})]

    def _declare_symbols(self, values: Record) -> Context:
        ranks = {name: KINDS.get(kind, KINDS["real"])[0] for name, kind in self.kinds.items()}
        require("matrix" not in (ranks["f"], ranks["P"]), "f and P are vectors")
        require("time" not in (self.kinds["f"], self.kinds["P"]), "f and P are not the time")
        symbols = {name: make_term(rank, name=name) for name, rank in ranks.items()}
        symbols |= {"f": f, "P": P}
        arrays: dict[str, Entries] = {}
        for name, value in values.fields.items():
            rank, entries = parse_value(value, self.n or 0)
            symbols[name] = entries[0] if rank == "scalar" else make_term(rank, name=name)
            arrays |= {} if rank == "scalar" else {name: entries}
        require(all(map(is_identifier, symbols)), "a name must be an identifier in NFKC form")
        constants = Context({})
        for entry in {x for entries in arrays.values() for x in entries if x.arguments}:
            constants.normalise(entry)  # raises if the entry may be undefined
        matrices = {name: x for name, x in arrays.items() if symbols[name].operator == "matrix"}
        ranges = {name: enclose_entries(entries) for name, entries in matrices.items()}
        ranges |= {name: POSITIVE for name, kind in self.kinds.items() if kind == "positive matrix"}
        semidefinite = frozenset(name for name, kind in self.kinds.items() if kind == "psd matrix")
        symmetric = {name for name, x in matrices.items() if is_symmetric(x, self.n or 0)}
        return Context(symbols, arrays, ranges, semidefinite, semidefinite | symmetric)


def parse_value(value: Json, size: int) -> tuple[str, Entries]:
    """Return the rank and the entries of a constant, or of `size` of them, or of `size` rows."""
    if isinstance(value, str):
        return "scalar", (parse_constant(value),)
    if isinstance(value, list) and value and len(value) == size:
        ranks, rows = zip(*(parse_value(item, size) for item in value), strict=True)
        if rank := {frozenset(["scalar"]): "vector", frozenset(["vector"]): "matrix"}.get(
            frozenset(ranks)
        ):
            return rank, tuple(entry for row in rows for entry in row)
    raise CertificateError(f"a value must be a string, {size} strings, or {size} rows of them")


def enclose_entries(entries: Entries) -> Interval:
    context = Context({})
    ranges = [
        make_point(x.value) if x.value is not None else context.enclose(x) for x in {*entries}
    ]
    return Interval(min(x.lower for x in ranges), max(x.upper for x in ranges))


def is_symmetric(entries: Entries, size: int) -> bool:
    return all(entries[i * size : (i + 1) * size] == entries[i::size] for i in range(size))
