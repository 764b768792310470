"""A Derivation that is written in SymPy, inside a check. Each step gets a certificate."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import sympy as sp

from symarc.checks.derivation import Derivation, Formula, Majorant, Nonnegative
from symarc.checks.evidence import Evidence, Unconfirmed
from symarc.checks.expressions import Expression, SymbolTable
from symarc.checks.formal import FormalStatement
from symarc.checks.theorems import Theorem
from symarc.symbolic.operators import P, Total
from symarc.verifier.context import Context
from symarc.verifier.errors import CertificateError


class Proof:
    """Certifies steps, and writes their `text` to `evidence`.

    An inequality is shown `by` sums and products of earlier ones that add up to exactly the gap
    between its sides. Its formal statement assumes every hypothesis that precedes it.

    Args:
        evidence: Where the steps are recorded.
        scalars: The symbols that are the same at every point. Every other symbol is a vector.
        probabilities: The nonnegative vectors that sum to 1.
        positive: The symbols that are positive.
        nonnegative: The symbols that are nonnegative.

    >>> from symarc import Expect, P, f
    >>> proof = Proof(evidence := Evidence())
    >>> variance = Expect((f - Expect(f)) ** 2)
    >>> _ = proof.at_most("Jensen for squares", Expect(f) ** 2, Expect(f**2), by=variance)
    >>> len(evidence.certificates)
    1
    """

    def __init__(
        self,
        evidence: Evidence,
        scalars: Iterable[sp.Symbol] = (),
        probabilities: Iterable[sp.Symbol] = (P,),
        positive: Iterable[sp.Symbol] = (),
        nonnegative: Iterable[sp.Symbol] = (),
    ) -> None:
        weights = list(probabilities)
        self._evidence, self._table = evidence, SymbolTable(set(scalars) - {*weights})
        self._derivation = Derivation(Context({}), self._table.terms, self._format)
        self._assumptions: list[str] = []
        self._bound_names: set[str] = set()
        with self._check("the signs of the symbols"):
            for symbol in positive:
                self._assume(symbol, ">", 0)
            for symbol in *nonnegative, *weights:
                self._assume(symbol, ">=", 0)
            for symbol in weights:
                self._assume(Total(symbol), "==", 1)

    def assume(self, text: str, low: Expression, high: Expression) -> Nonnegative:
        """Return the hypothesis low ≤ high."""
        self._evidence.note(f"Given: {text}")
        with self._check(text):
            return self._derivation.show(self._assume(low, "<=", high))

    def assume_within(self, text: str, value: Expression, limit: Expression) -> Majorant:
        """Return the hypothesis |value| ≤ limit."""
        above = self.assume(text, value, limit)
        with self._check(text):
            below = self._derivation.show(self._assume(-value, "<=", limit))
            parse = self._derivation.parse
            return Majorant(parse(value), parse(limit), above, below)

    def known(self, expr: Nonnegative | Expression) -> Nonnegative:
        """Return expr ≥ 0, if it is built of squares, exponentials and nonnegative symbols."""
        with self._check("a sign"):
            term = self._derivation.to_term(expr)
            self._derivation.context.require(term, ">=")
        return Nonnegative(term, self._derivation)

    def equal(self, text: str, left: Expression, right: Expression) -> None:
        """Check that left = right, for every n."""
        with self._check(text):
            terms = self._derivation.parse(left), self._derivation.parse(right)
            self._derivation.context.require_equal(*terms)
            self._certify(text, self._format_relation(left, "==", right))

    def positive(self, text: str, expr: Expression) -> None:
        """Check that expr > 0, as it is built of exponentials, positive symbols and their means."""
        with self._check(text):
            term = self._derivation.parse(expr)
            self._derivation.context.require(term, ">")
            self._certify(text, self._format_relation(expr, ">", 0))

    def at_most(
        self, text: str, low: Expression, high: Expression, by: Nonnegative | Expression
    ) -> Nonnegative:
        """Return low ≤ high, if high - low equals `by`."""
        with self._check(text):
            formula = self._format_relation(low, "<=", high)
            gap = self._derivation.show(formula, by)
            self._certify(text, formula)
        return gap

    def within(
        self,
        text: str,
        value: Expression,
        limit: Expression,
        by: Majorant | Nonnegative | Expression,
        spare: Nonnegative | Expression = 0,
    ) -> Majorant:
        """Return |value| ≤ limit, if `by` bounds that value, and its limit is lower by `spare`."""
        with self._check(text):
            bound = self._derivation.to_majorant(by)
            return self.between(text, value, limit, bound.above + spare, bound.below + spare)

    def between(
        self,
        text: str,
        value: Expression,
        limit: Expression,
        above: Nonnegative | Expression,
        below: Nonnegative | Expression,
    ) -> Majorant:
        """Return |value| ≤ limit, if `above` is limit - value and `below` is limit + value."""
        with self._check(text):
            value_text, limit_text = self._format(value), self._format(limit)
            bound = self._derivation.between(value_text, limit_text, above, below)
            self._certify(text, f"-({limit_text}) <= {value_text} <= {limit_text}")
        return bound

    def convex(
        self,
        text: str,
        h: Callable[[sp.Expr], sp.Expr],
        at: Expression,
        curvature: Callable[[sp.Expr], Nonnegative | Expression],
    ) -> Nonnegative:
        """Return h(at) ≥ 0, if h(0) = h'(0) = 0 and `curvature(x)` equals h''(x)."""
        with self._check(text):
            gap = self._apply_taylor(h, at, curvature)
            self._certify(text, self._format_relation(h(sp.sympify(at, strict=True)), ">=", 0))
        return gap

    def tangent(self, x: Expression) -> Nonnegative:
        """Return exp(x) - 1 - x ≥ 0. Summed against a probability, it is Jensen's inequality."""
        with self._check("a tangent"):
            return self._apply_taylor(lambda y: sp.exp(y) - 1 - y, x, sp.exp)

    def _apply_taylor(
        self,
        h: Callable[[sp.Expr], sp.Expr],
        at: Expression,
        curvature: Callable[[sp.Expr], Nonnegative | Expression],
    ) -> Nonnegative:
        self._table.scalars.add(x := sp.Dummy("x"))
        self._bound_names.add(name := self._format(x))
        return self._derivation.apply_taylor(name, h(x), at, curvature(x))

    def _format(self, expr: Formula) -> str:
        return expr if isinstance(expr, str) else self._table.format(expr)

    def _format_relation(self, left: Expression, relation: str, right: Expression) -> str:
        return f"{self._format(left)} {relation} {self._format(right)}"

    def _assume(self, left: Expression, relation: str, right: Expression) -> str:
        self._assumptions.append(formula := self._format_relation(left, relation, right))
        self._derivation.assume(formula)
        return formula

    def _certify(self, text: str, formula: str) -> None:
        kinds = {k: x for k, x in self._table.kinds.items() if k not in self._bound_names}
        statement = FormalStatement("relation", formula, kinds, (*self._assumptions,))
        theorem = Theorem(statement, lambda derivation: derivation.include(self._derivation))
        self._evidence.record_certificate(theorem.certificate, text)

    @contextmanager
    def _check(self, text: str) -> Iterator[None]:
        """Report the verifier's rejection of a step in the block as that of the step `text`."""
        try:
            yield
        except CertificateError as error:
            raise Unconfirmed(f"{text or 'a step'}; left to show: {error}") from error
