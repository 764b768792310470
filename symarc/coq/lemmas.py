"""Closed lemmas about real numbers, which Coq's decision procedures prove in an empty context."""

from collections.abc import Callable, Collection, Sequence
from functools import cache

from symarc.coq.syntax import get_text, join, make_sum, split, ungroup
from symarc.coq.theorems import ClosedLemma, Code, Source, Theorem, assume, derive, to_code
from symarc.verifier.functions import DEFINITIONS
from symarc.verifier.terms import SUMS, Claim, Term, iterate_subterms, make_term


class Variables:
    """The variables of a closed lemma, and the terms for which they stand."""

    def __init__(self) -> None:
        self.values: dict[Term, Term] = {}
        self._by_text: dict[str, Term] = {}

    def get(self, term: Term) -> Term:
        if (variable := self._by_text.get(get_text(term))) is None:
            variable = make_term("scalar", name=f"x{len(self.values)}")
            self._by_text[get_text(term)], self.values[variable] = variable, term
        return variable

    def apply_lemma(
        self,
        statement: Code,
        conclusion: Code,
        premises: Sequence[tuple[Code, Source | Theorem]],
        tactic: Source,
    ) -> Theorem:
        """Prove `statement` by the lemma with that conclusion, whose premises are p0, p1, ..."""
        used = conclusion.symbols.union(*(premise.symbols for premise, _ in premises))
        variables = [x for x in self.values if x in used]
        binders = [t"({x:bind} : R)" for x in variables]
        binders += [t"(p{k} : {premise})" for k, (premise, _) in enumerate(premises)]
        lemma = ClosedLemma(to_code(t"{binders} : {conclusion}.\nProof. {tactic}. Qed.").text)
        arguments = [self.values[x] for x in variables]
        return derive(statement, t"{lemma}{arguments}{[proof for _, proof in premises]}")


def is_ring_operation(term: Term) -> bool:
    """Return whether `term` is a sum, a product, a natural power, or a rational number."""
    head = split(term).head
    is_number = head == "Rinv" and bool(ungroup(ungroup(term).arguments[0]).value)
    return is_number or head in ("Rplus", "Rmult", "Ropp", "pow", "number")


def map_leaves(term: Term, function: Callable[[Term], Term]) -> Term:
    """Apply `function` to the largest subterms that are not ring operations."""

    @cache
    def visit(node: Term) -> Term:
        return map_operands(node, visit) if is_ring_operation(node) else function(ungroup(node))

    return visit(term)


def map_operands(term: Term, function: Callable[[Term], Term]) -> Term:
    """Apply `function` to the operands of `term`, without recursion along a long sum."""
    if (node := ungroup(term)).operator == "add":
        return make_sum(map(function, node.arguments))
    return join(node, map(function, split(node).operands))


def conclude(
    statement: Source | Claim,
    premises: Sequence[Theorem],
    tactic: Source = "lra",
    opaque: Collection[Term] | None = None,
    numbers: Collection[Term] = (),
) -> Theorem:
    """Prove `statement` from `premises` by a closed lemma.

    Its variables are the terms in `opaque`, and any other symbols and sums. By default they are the
    largest subterms that are not sums, products or natural powers. A number stays as it is,
    unless it is in both `opaque` and `numbers`.
    """
    variables, texts = Variables(), {get_text(term) for term in opaque or ()}

    def abstract(term: Term) -> Term:
        node = ungroup(term)
        if node.operator == "pi" or (node.operator == "number" and node not in numbers):
            return node
        is_leaf = opaque is None and not is_ring_operation(node)
        if is_leaf or node.name or node.operator in SUMS or get_text(node) in texts:
            return variables.get(node)
        return map_operands(node, abstract)

    code = assume(statement).statement
    return variables.apply_lemma(
        code,
        code.map_terms(abstract),
        [(premise.statement.map_terms(abstract), premise) for premise in premises],
        to_code(tactic).map_terms(abstract),
    )


def evaluate_claim(claim: Claim) -> Theorem:
    """Prove a claim about a constant by Coq's interval arithmetic."""
    operators = {node.operator for node in iterate_subterms(claim.term)}
    unfolding = f"cbv [{' '.join(DEFINITIONS)}]; " * bool(operators & DEFINITIONS.keys())
    return conclude(
        claim, [], unfolding + ("evaluate_erf" if "erf" in operators else "evaluate_constant"), []
    )
