"""Proofs that a term equals the verifier's normal form of it. The verifier supplies each result."""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import starmap

from gmpy2 import mpq

from symarc.coq.equations import (
    chain,
    equate,
    generalise_power,
    make_general_power,
    prove_congruence,
    reverse,
)
from symarc.coq.facts import Facts, make_power
from symarc.coq.identities import prove_identity, prove_nested_power
from symarc.coq.lemmas import conclude, is_ring_operation, map_leaves
from symarc.coq.syntax import (
    get_exponent,
    group,
    join,
    make_negation,
    make_product,
    make_sum,
    split,
    unfold,
    ungroup,
)
from symarc.coq.theorems import Theorem, join_code, state_equation
from symarc.verifier.functions import DEFINITIONS
from symarc.verifier.normal_form import Normaliser, reduce_fractions
from symarc.verifier.polynomials import (
    Atom,
    Monomial,
    Polynomial,
    factorise,
    is_zero,
    make_atom,
    to_polynomial,
)
from symarc.verifier.terms import (
    ONE,
    ZERO,
    Claim,
    Term,
    make_number,
    make_term,
    make_total,
    transpose,
)

_PI = make_term("pi")


class NormalForms:
    """Follows `normaliser`. `prove_value` gives the equation of an atom that it eliminates."""

    def __init__(
        self, normaliser: Normaliser, facts: Facts, prove_value: Callable[[Atom], Theorem]
    ) -> None:
        self.normaliser, self.facts, self._prove_value = normaliser, facts, prove_value
        self.prove_form = cache(self._prove_form)

    def prove_equal(self, left: Term, right: Term) -> Theorem:
        a, b = self._rewrite_leaves(left), self._rewrite_leaves(right)
        return chain(a, self._prove_identity(a.right, b.right), reverse(b))

    def _prove_form(self, term: Term) -> Theorem:
        """Prove that `term` equals the term of its normal form."""
        result, node = self.normaliser.normalise(term), ungroup(term)
        head, operands = split(node)
        if is_ring_operation(node):
            return self._finish(self._rewrite_leaves(node), result)
        if head in DEFINITIONS:
            return equate(node, result.term, t"{self.prove_form(unfold(node))}")
        if not operands:
            return self._prove_atom(
                make_atom("symbol", head=node) if node.name else make_atom("pi")
            )
        arguments = node.arguments[head == "Apply" :]
        polynomials = [self.normaliser.normalise(x) for x in arguments]
        if get_exponent(node) is None:
            inner = join(node, [x.term for x in polynomials])
        else:
            inner = group(polynomials[0].term) ** node.arguments[1]
        congruence = prove_congruence(node, inner, map(self.prove_form, arguments))
        match node.operator:
            case "power":
                law = self._prove_power(inner, *polynomials)
            case "Total" | "Apply":
                law = self._prove_sum(
                    polynomials[0], node.arguments[0] if head == "Apply" else None
                )
            case "exp":
                law = self._prove_exp(*polynomials)
            case "log":
                law = self._prove_log(*polynomials)
            case "Abs":
                law = self._prove_absolute(*polynomials)
            case _:
                law = self._prove_function(node.operator, polynomials[0], result)
        return self._finish(chain(congruence, law), result)

    def _finish(self, equation: Theorem, result: Polynomial) -> Theorem:
        return chain(equation, self._prove_identity(equation.right, result.term))

    def _prove_identity(self, left: Term, right: Term) -> Theorem:
        return prove_identity(left, right, self.facts.prove)

    def _rewrite_leaves(self, term: Term) -> Theorem:
        """Normalise the largest subterms that are not sums, products or natural powers."""
        equations: list[Theorem] = []

        def rewrite(leaf: Term) -> Term:
            equations.append(self.prove_form(leaf))
            return equations[-1].right

        return prove_congruence(term, map_leaves(term, rewrite), equations)

    def _prove_atom(self, atom: Atom) -> Theorem:
        is_eliminated = atom in self.normaliser.facts.values
        return self._prove_value(atom) if is_eliminated else equate(atom.term, atom.term)

    def _prove_sum(self, summand: Polynomial, matrix: Term | None) -> Theorem:
        pairs, equations = [], []
        for monomial, c in summand.items:
            scalars = tuple(x for x in monomial if not x[0].term.is_pointwise)
            vectors = tuple(x for x in monomial if x[0].term.is_pointwise)
            pairs.append((Polynomial({scalars: c}).term, _to_term(vectors)))
            if matrix:
                atom = self.normaliser.make_application(matrix, vectors)
                canonical = self._prove_application(matrix, vectors)
            else:
                chosen = self.normaliser.choose_summand(vectors)
                atom = make_atom("Total", Polynomial({chosen: mpq(1)}))
                canonical = self._prove_transposition(vectors, chosen)
            equations.append(chain(canonical, self._prove_atom(atom)))

        def combine(values: Iterable[Term]) -> Term:
            products = (make_product([c, x]) for (c, _), x in zip(pairs, values, strict=True))
            return make_sum([ZERO, *products])

        pointwise = self._prove_identity(summand.term, combine(x for _, x in pairs))
        items = join_code("; ", (t"({c}, {x:fun})" for c, x in reversed(pairs)))
        if matrix:
            left = make_term("Apply", matrix, summand.term)
            proof = t"Apply_linear n {matrix:fun} {summand.term:fun} [{items}] i {pointwise:all}"
        else:
            left = make_total(summand.term)
            proof = t"Total_linear n {summand.term:fun} [{items}] {pointwise:all}"
        if len(pairs) == 1 and pairs[0][0] is ONE:
            return equations[0]
        linear = equate(left, combine(x.left for x in equations), proof)
        values = combine(x.right for x in equations)
        return chain(linear, prove_congruence(linear.right, values, equations))

    def _prove_application(self, matrix: Term, operand: Monomial) -> Theorem:
        """Prove that the application equals its atom, which transposes no symmetric matrix."""
        atom, term = self.normaliser.make_application(matrix, operand), _to_term(operand)
        if atom.head is matrix:
            return equate(atom.term, atom.term)
        symmetric = self.facts.arrays.prove_symmetric(atom.head)
        proof = t"Apply_symmetric {term:fun} {symmetric} Hi"
        return equate(make_term("Apply", matrix, term), atom.term, proof)

    def _prove_transposition(self, start: Monomial, end: Monomial) -> Theorem:
        paths: dict[Monomial, list[tuple[Monomial, Atom, Monomial]]] = {start: []}
        queue = [start]
        while end not in paths:
            summand = queue.pop(0)
            for atom, other in self.normaliser.transpose_summand(summand):
                if other not in paths:
                    paths[other] = [*paths[summand], (summand, atom, other)]
                    queue.append(other)
        total = make_total(_to_term(start))
        return chain(equate(total, total), *starmap(self._prove_adjoint, paths[end]))

    def _prove_adjoint(self, summand: Monomial, atom: Atom, other: Monomial) -> Theorem:
        assert atom.head
        rest = tuple(x for x in summand if x[0] is not atom)
        weight, operand = _to_term(rest), atom.argument.term
        application = self._prove_application(transpose(atom.head), rest)
        before, after = make_product([weight, atom.term]), make_product([operand, application.left])
        canonical = make_product([operand, application.right])

        def sum_equation(equation: Theorem) -> Theorem:
            return prove_congruence(
                make_total(equation.left), make_total(equation.right), [equation]
            )

        proof = t"Total_adjoint n {atom.head:fun} {weight:fun} {operand:fun}"
        return chain(
            sum_equation(self._prove_identity(_to_term(summand), before)),
            equate(make_total(before), make_total(after), proof),
            sum_equation(prove_congruence(after, canonical, [application])),
            sum_equation(self._prove_identity(canonical, _to_term(other))),
        )

    def _prove_exp(self, exponent: Polynomial) -> Theorem:
        term = make_term("exp", exponent.term)
        if self.normaliser.take_exp(exponent).term is term:
            return equate(term, term)
        factors = []
        for monomial, c in reduce_fractions(exponent).items:
            argument = Polynomial({monomial: mpq(1)})
            is_log = argument.atom and argument.atom.operator == "log"
            factors.append(
                (
                    argument.atoms[0].argument
                    if is_log
                    else to_polynomial(make_atom("exp", argument)),
                    c,
                )
            )
        product = self._prove_exponential(factors)
        equation = self._prove_identity(exponent.term, product.right.arguments[0])
        return chain(prove_congruence(term, product.right, [equation]), reverse(product))

    def _prove_log(self, argument: Polynomial) -> Theorem:
        term = make_term("log", argument.term)
        if self.normaliser.take_log(argument).term is term:
            return equate(term, term)
        product = self._prove_exponential(self.normaliser.split_nonnegative(argument, ">"))
        equation = chain(self._prove_identity(argument.term, product.left), product)
        return equate(term, product.right.arguments[0], t"ln_unique {equation}")

    def _prove_exponential(self, factors: Iterable[tuple[Polynomial, mpq]]) -> Theorem:
        """Prove that a product of powers of positive factors is exp of a sum of logarithms."""
        product, logarithm, proof = [ONE], [ZERO], t"(eq_sym exp_0)"
        for factor, exponent in factors:
            base = self._prove_logarithm(factor)
            power = generalise_power(factor.term, exponent)
            product.append(power.left)
            logarithm.append(make_product([make_number(exponent), base.right.arguments[0]]))
            proof = t"(exp_product {proof} (power_exp {base} {power}))"
        return equate(make_product(product), make_term("exp", make_sum(logarithm)), proof)

    def _prove_logarithm(self, factor: Polynomial) -> Theorem:
        """Prove factor = exp(l), where l is its logarithm."""
        term = factor.term
        if term.operator == "exp":
            return equate(term, term)
        proof = t"eq_sym (exp_ln _ {self.facts.prove(Claim(term, '>'))})"
        return equate(term, make_term("exp", make_term("log", term)), proof)

    def _prove_absolute(self, argument: Polynomial) -> Theorem:
        term, result = make_term("Abs", argument.term), self.normaliser.take_absolute(argument)
        if result.term is term:
            return equate(term, term)
        if result in (argument, -argument):
            value = argument.term if result == argument else make_negation(argument.term)
        else:
            coefficient, factors = factorise(argument)
            absolutes = ((self.normaliser.take_absolute_factor(x, e), e) for x, e in factors)
            value = make_product([make_number(abs(coefficient)), *map(make_power, absolutes)])
        squares = self._prove_identity(group(value) ** 2, group(argument.term) ** 2)
        return equate(term, value, t"Rabs_unique {self.facts.prove(Claim(value, '>='))} {squares}")

    def _prove_power(self, term: Term, base: Polynomial, exponent: Polynomial) -> Theorem:
        number, result = exponent.constant, self.normaliser.raise_to(base, exponent)
        general = generalise_power(*term.arguments)
        if result.term is make_term("power", base.term, exponent.term):
            return chain(general, reverse(generalise_power(base.term, exponent.term)))
        if number is not None and number.denominator == 1:
            if get_exponent(term) is not None:
                return equate(term, term)
            return chain(general, reverse(generalise_power(base.term, number)))
        is_positive = self.normaliser.facts.holds(exponent, ">")
        if is_positive and is_zero(base):
            zero = make_general_power(ZERO, exponent.term)
            proof = t"power_of_zero _ {self.facts.prove(Claim(exponent.term, '!='))}"
            congruence = prove_congruence(
                general.right, zero, [self._prove_identity(base.term, ZERO)]
            )
            return chain(general, congruence, equate(zero, ZERO, proof))
        powers, values, proof = [ONE], [ONE], t"(power_of_one {exponent.term})"
        for factor in self.normaliser.split_nonnegative(base, ">=" if is_positive else ">"):
            equation = self._prove_factor_power(*factor, exponent, is_positive)
            signs = [
                self.facts.prove(Claim(x, ">=")) for x in (make_product(powers), make_power(factor))
            ]
            proof = t"(power_product {signs} {proof} {equation})"
            powers.append(make_power(factor))
            values.append(equation.right)
        product = equate(
            make_general_power(make_product(powers), exponent.term), make_product(values), proof
        )
        factorisation = self._prove_identity(base.term, make_product(powers))
        return chain(
            general, prove_congruence(general.right, product.left, [factorisation]), product
        )

    def _prove_factor_power(
        self, factor: Polynomial, inner: mpq, exponent: Polynomial, is_positive: bool
    ) -> Theorem:
        """Rewrite `power (factor**inner) exponent`, for a nonnegative factor."""
        base, outer, k = factor.term, exponent.term, make_number(inner)
        product = exponent.scale(inner)
        general = generalise_power(make_power((factor, inner)), outer)
        nested = prove_nested_power(base, k, outer, product.term, self.facts.prove)
        if exponent.constant is not None:
            return chain(reverse(general), nested)
        if inner > 0 and is_positive and not self.normaliser.facts.holds(factor, ">"):
            swapped = prove_nested_power(base, outer, k, product.term, self.facts.prove)
            return chain(nested, reverse(swapped))
        logarithm, argument = self._prove_log(factor), product * self.normaliser.take_log(factor)
        exponential = equate(
            nested.right,
            make_term("exp", make_product([product.term, logarithm.left])),
            t"power_Rpower _ _ {self.facts.prove(Claim(base, '>'))}",
        )
        expanded = make_product([product.term, logarithm.right])
        equation = chain(
            prove_congruence(exponential.right.arguments[0], expanded, [logarithm]),
            self._prove_identity(expanded, argument.term),
        )
        law = self._prove_exp(argument)
        return chain(
            nested, exponential, prove_congruence(exponential.right, law.left, [equation]), law
        )

    def _prove_function(self, function: str, argument: Polynomial, result: Polynomial) -> Theorem:
        """Apply the shifts by multiples of pi/2, the parity, and the values at 0."""
        term = make_term(function, argument.term)
        if result.term is term:
            return equate(term, term)
        reduced = result.atoms[0].argument if result.atoms else argument.scale(0)
        pi = ((make_atom("pi"), mpq(1)),)
        for signed in group(reduced.term), make_negation(reduced.term):
            shift = argument - self.normaliser.normalise(signed)
            turns = 2 * shift.coefficients.get(pi, mpq(0))
            if shift.coefficients.keys() <= {pi} and turns.denominator == 1:
                break
        quarters = [make_product([_PI, make_number(2) ** -1])] * int(turns % 4)
        shifted = make_sum(
            [signed, *quarters, make_product([make_number(2), make_number(turns // 4), _PI])]
        )
        shifted = shifted if turns else signed
        inner = make_term(function, shifted)
        tactic = "rewrite ?erf_opp, ?erf_0; lra" if function == "erf" else "reduce_angle"
        return chain(
            prove_congruence(term, inner, [self._prove_identity(argument.term, shifted)]),
            conclude(state_equation(inner, result.term), [], tactic, [reduced.term]),
        )


def _to_term(monomial: Monomial) -> Term:
    return Polynomial({monomial: mpq(1)}).term
