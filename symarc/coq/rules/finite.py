"""The rules for a fixed number of points, which write the sums out."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial

from symarc import limits
from symarc.coq.errors import CoqExportError
from symarc.coq.identities import prove_rearranged
from symarc.coq.lemmas import conclude, evaluate_claim, map_operands
from symarc.coq.quadratic_forms import prove_nonnegative_form
from symarc.coq.rules.step import Step
from symarc.coq.scope import Scope
from symarc.coq.sum_bounds import COUNT
from symarc.coq.syntax import get_symbols, make_product, make_sum, replace, ungroup
from symarc.coq.theorems import (
    Code,
    Deferred,
    Source,
    Theorem,
    assume,
    conjoin,
    derive,
    discharge,
    instantiate,
    pair_proofs,
    sort_symbols,
    state_claim,
)
from symarc.verifier.context import Context
from symarc.verifier.parser import parse_constant
from symarc.verifier.rules import RULES, get_point_count
from symarc.verifier.terms import (
    ZERO,
    Claim,
    Term,
    has_points,
    make_number,
    make_term,
    make_total,
)


class FiniteStep(Step):
    """A step that reasons about scalars, which stand for the entries of the vectors."""

    @cached_property
    def size(self) -> int:
        return get_point_count(self.scope.context)

    @cached_property
    def constants(self) -> Scope:
        return self.scope.restart(Context({}))

    def get_entries(self, symbol: Term) -> Sequence[Term]:
        if given := self.scope.context.arrays.get(symbol.name):
            return given
        count = self.size ** (1 + (symbol.operator == "matrix"))
        return [make_term("scalar", name=f"{symbol.name}_{k + 1}") for k in range(count)]

    def write_out(self, claim: Claim) -> list[Claim]:
        """Return `claim` at each point, as Coq computes it."""

        @cache
        def visit(node: Term, index: int) -> Term:
            node = ungroup(node)
            if index and not node.is_pointwise:
                return visit(node, 0)
            if node.operator == "vector":
                return self.get_entries(node)[index]
            if node.operator == "Total":
                return make_sum([ZERO, *(visit(node.arguments[0], k) for k in range(self.size))])
            if node.operator == "Apply":
                matrix, operand = node.arguments
                entries = self.get_entries(*get_symbols(matrix))
                row = (
                    entries[index :: self.size]
                    if matrix.arguments
                    else entries[index * self.size :]
                )
                return make_sum(
                    [ZERO, *(make_product([row[k], visit(operand, k)]) for k in range(self.size))]
                )
            return map_operands(node, lambda x: visit(x, index))

        count = self.size if claim.term.is_pointwise else 1
        return [Claim(visit(claim.term, index), claim.relation) for index in range(count)]

    def collect(
        self,
        claim: Claim,
        components: list[Theorem],
        premises: Sequence[tuple[Claim, Deferred]] = (),
    ) -> Theorem:
        """Prove `claim` from its components, which may assume those of `premises`."""
        theorem = conjoin(components)
        used = {hypothesis.text for hypothesis in theorem.hypotheses}
        conditions: list[Code] = []
        proofs: list[Source] = []
        sources: list[Source] = []
        symbols = set(get_symbols(claim.term))
        for premise, prove in premises:
            written = [*map(state_claim, self.write_out(premise))]
            if indices := [k for k, x in enumerate(written) if x.text in used]:
                conditions += [written[k] for k in indices]
                proofs += [f"(A{len(sources) + 1} {k}%nat ltac:(lia))" for k in indices]
                sources.append(t"{prove():all}")
                symbols |= get_symbols(premise.term)
        variables, arguments = [], []
        for symbol in sort_symbols(symbols):
            if symbol.operator != "scalar" and symbol.name not in self.scope.context.arrays:
                for k, entry in enumerate(self.get_entries(symbol)):
                    indices = [k] if symbol.operator == "vector" else [*divmod(k, self.size)]
                    variables.append(entry)
                    arguments.append(t"({symbol:fun}{[f'{x}%nat' for x in indices]})")
        return self.scope.arrays.compute(
            state_claim(claim),
            t"exact (A0{arguments} {pair_proofs(proofs)})",
            [t"{discharge(theorem, conditions, *variables)}", *sources],
            self._prove_count() if has_points(claim.term) or premises else None,
        )

    def _prove_count(self) -> Theorem:
        count = self.scope.prove_equal(COUNT, make_number(self.size))
        return derive(f"n = {self.size}%nat", t"count_unique n {self.size} {count}")


class Evaluate(FiniteStep):
    def prove_relation(self) -> Theorem:
        return self.prove_condition(self.goal)

    def prove_condition(self, claim: Claim) -> Theorem:
        return self.collect(claim, [self._evaluate(x) for x in self.write_out(claim)])

    def _evaluate(self, claim: Claim) -> Theorem:
        return self.constants.try_to_prove(claim) or evaluate_claim(claim)


class Components(FiniteStep):
    def prove_relation(self) -> Theorem:
        return self._collect(self.goal, lambda step, claim: _rearrange(claim, step.prove_goal()))

    def prove_condition(self, claim: Claim) -> Theorem:
        return self._collect(claim, lambda step, component: step.prove(component))

    @cached_property
    def subproofs(self) -> list[Step]:
        subgoals = RULES["components"][0](self.goal, self.scope.context, self.record)
        context = subgoals[0][1]
        scope = self.scope.restart(Context(context.symbols)).enter(context)
        return [
            self.read_step(goal, scope, self.get_subrecord(k))
            for k, (goal, _) in enumerate(subgoals)
        ]

    def _collect(self, claim: Claim, prove: Callable[[Step, Claim], Theorem]) -> Theorem:
        known, steps = [(x.claim, x.prove) for x in self.scope.known], self.subproofs
        written = [x for premise, _ in known for x in self.write_out(premise)]
        proofs = {
            state_claim(theirs): partial(_rearrange, theirs, assume(ours))
            for theirs, ours in zip(steps[0].scope.context.hypotheses, written, strict=False)
        }
        components = [
            instantiate(prove(steps[min(k, len(steps) - 1)], x), {}, proofs)
            for k, x in enumerate(self.write_out(claim))
        ]
        return self.collect(claim, components, known)


class Semidefinite(FiniteStep):
    def prove_relation(self) -> Theorem:
        record, context = self.record.get_record("matrices"), self.scope.context
        coefficients = {
            context.symbols[x]: parse_constant(record.get(x, str)) for x in record.fields
        }
        shift, vector = parse_constant(self.record.get("shift", str, "0")), self.get_term("vector")
        generic = self.scope.create_symbol("v", "vector")
        totals = [
            make_total(generic**2),
            *(make_total(generic * make_term("Apply", x, generic)) for x in coefficients),
        ]
        form = make_sum(
            map(make_product, zip([shift, *coefficients.values()], totals, strict=True))
        )
        claim, centred = Claim(form, ">="), Claim(make_total(generic), "==")
        if all(x.name in context.semidefinite_matrices for x in coefficients):
            declarations = [self.scope.arrays.declarations[x.name] for x in coefficients]
            signs = [self.scope.prove(Claim(totals[0], ">="))] + [
                derive(Claim(total, ">="), t"proj2 {declaration} {generic:fun}")
                for total, declaration in zip(totals[1:], declarations, strict=True)
            ]
            theorem = conclude(claim, [*signs, *(x.prove_goal() for x in self.subproofs)], "nra")
        else:
            theorem = self._prove_given(
                claim, shift, coefficients, generic, centred if self.subproofs else None
            )
        values = {generic.name: vector}
        theorem = instantiate(
            theorem, values, {state_claim(centred): lambda: self.subproofs[0].prove_goal()}
        )
        return self.rewrite_goal(replace(form, values), theorem)

    def _prove_given(
        self,
        claim: Claim,
        shift: Term,
        coefficients: dict[Term, Term],
        vector: Term,
        centred: Claim | None,
    ) -> Theorem:
        if (size := self.size) > limits.CERTIFICATE_COMPONENTS:
            raise CoqExportError(
                f"a given matrix has {size} rows, and the limit for Coq is "
                f"{limits.CERTIFICATE_COMPONENTS}"
            )
        matrix = [
            [
                make_sum(
                    [
                        *(
                            make_product([c, self.get_entries(x)[i * size + j]])
                            for x, c in coefficients.items()
                        ),
                        *[shift] * (i == j),
                    ]
                )
                for j in range(size)
            ]
            for i in range(size)
        ]
        constants = [
            shift,
            *coefficients.values(),
            *(y for x in coefficients for y in self.get_entries(x)),
        ]
        (form,) = self.write_out(claim)
        total = assume(*self.write_out(centred)) if centred else None
        theorem = prove_nonnegative_form(
            form.term, matrix, self.get_entries(vector), total, constants
        )
        return self.collect(
            claim, [theorem], [(centred, partial(assume, centred))] if centred else []
        )


def _rearrange(claim: Claim, theorem: Theorem) -> Theorem:
    return conclude(claim, [theorem, prove_rearranged(claim.term, theorem.statement.terms[0])])
