"""A proof tree as a few lines that a person can read, in the user's own symbols."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import sympy as sp

from symarc.decide.steps import Relation, Step, attach_reasons, join_parts, make_relation, make_step
from symarc.decide.translation import to_sympy
from symarc.prover.proofs import Proof
from symarc.symbolic.operators import Total
from symarc.verifier.terms import ONE, Claim, Term

OMITTED = sp.Symbol("...")
_MAX_TERM_SIZE, _MAX_SUMMED_SIZE = 250, 60
_LETTERS = [*"xyzuw", *(f"x{k}" for k in range(1, 30))]
_CALCULUS_RULES = ("taylor", "limit")
_SUM_METHODS = ("sum", "tangent", "Hölder", "pairs", "Cauchy-Schwarz")
_METHOD_NAMES = {
    "sum": "summing over the points",
    "tangent": "Jensen's inequality, as a tangent summed over the points",
    "Hölder": "Hölder's inequality, as a tangent summed over the points",
    "Cauchy-Schwarz": "Cauchy-Schwarz, as a square summed over the points",
    "pairs": "summing over pairs of points",
}


def iterate_steps(proof: Proof) -> Iterator[Proof]:
    yield proof
    for child in *proof.lemmas, *proof.subproofs:
        yield from iterate_steps(child)


def get_method(proof: Proof) -> str:
    """Return the method of a step. A tangent whose gap is a square is Cauchy-Schwarz."""
    if proof.method in ("tangent", "Hölder") and _is_square(proof.lemmas[-1:]):
        return "Cauchy-Schwarz"
    return proof.method


def _is_square(proofs: Sequence[Proof]) -> bool:
    leaves = [
        x for proof in proofs for x in iterate_steps(proof) if not x.lemmas and not x.subproofs
    ]
    is_algebraic = not any(map(_uses_calculus, proofs))
    return is_algebraic and all("**2" in str(x.arguments.get("term", "**2")) for x in leaves)


def _uses_calculus(proof: Proof) -> bool:
    return any(
        x.rule in _CALCULUS_RULES or x.method == "interval arithmetic" for x in iterate_steps(proof)
    )


@dataclass(frozen=True)
class Explainer:
    """Prints each variable of the proof as in `display_values`.

    The `pending` ones have values in the user's symbols. They get letters when they are first used.
    """

    display_values: Mapping[sp.Symbol, sp.Expr] = frozendict()
    pending: frozenset[sp.Symbol] = frozenset()
    reserved: frozenset[str] = frozenset()

    def explain_statement(self, proof: Proof) -> list[Step]:
        """Return the reasons for a claim that the reader has already seen."""
        if proof.rule == "support":
            note = make_step("this is for P > 0, as points with P = 0 affect no sum")
            return [
                *self._explain_all(proof.lemmas),
                *self.explain_statement(proof.subproofs[0]),
                note,
            ]
        if proof.rule == "interior":
            inside = join_parts(self._describe_claim(claim) for claim in proof.assumed)
            note = make_step("this is for {}, and extends to the boundary by continuity", inside)
            return [*self.explain_statement(proof.subproofs[0]), note]
        is_restatement = proof.rule in ("rewrite", "instance", "evident") and not proof.method
        if proof.claim.relation == "convex":
            return (
                self._list_reasons(proof)
                if proof.rule != "composition"
                else self.explain_proof(proof)
            )
        *outer, core = _iterate_restatements(proof)
        if core.method in _SUM_METHODS and all(step.rule != "instance" for step in outer):
            return self._list_reasons(core)
        return self.explain_proof(proof) if is_restatement else self._list_reasons(proof)

    def explain_proof(self, proof: Proof) -> list[Step]:
        """Return the claim with its reasons under it, or nothing if it is evident."""
        if proof.is_evident or proof.rule in ("contradiction", "evaluate"):
            return []
        if proof.rule == "instance":
            return [
                *self._explain_all(proof.lemmas),
                *self._bind(proof).explain_proof(proof.subproofs[0]),
            ]
        if child := _get_restated_child(proof):
            return self.explain_proof(child)
        claim = proof.claim
        is_factored = proof.rule == "rewrite" and not proof.method and claim.relation != "convex"
        if is_factored:
            claim = Claim(self._get_term(proof, "term"), claim.relation)
        inner, definitions = self._assign_letters(claim.term, _uses_calculus(proof))
        heading = inner._describe_claim(claim, is_rearranged=not is_factored)
        if definitions:
            heading = make_step("{}, at {}", heading, join_parts(definitions))
        return attach_reasons(heading, inner._list_reasons(proof))

    def convert(self, term: Term) -> sp.Expr:
        if term.operator == "guard":
            return self.convert(term.arguments[0])
        if term.size > _MAX_TERM_SIZE:
            return OMITTED
        return to_sympy(term).xreplace(self.display_values)

    def _explain_all(self, proofs: Sequence[Proof]) -> list[Step]:
        distinct = {proof.claim: proof for proof in proofs}.values()
        return [step for proof in distinct for step in self.explain_proof(proof)]

    def _get_term(self, proof: Proof, key: str) -> Term:
        term = proof.arguments[key]
        assert isinstance(term, Term)
        return term

    def _bind(self, proof: Proof) -> Explainer:
        terms = proof.arguments["values"]
        assert isinstance(terms, dict)
        values = {sp.Symbol(name): self.convert(term) for name, term in terms.items()}
        if proof.method == "row":  # these are the entries at a second point
            values = {x: sp.Symbol(f"{v}_j") if v.is_Symbol else x for x, v in values.items()}
            return copy.replace(self, display_values={**self.display_values, **values})
        return copy.replace(
            self, display_values={**self.display_values, **values}, pending=self.pending | {*values}
        )

    def _assign_letters(self, term: Term, has_calculus: bool) -> tuple[Explainer, list[Relation]]:
        """Give a letter to each pending variable of `term` whose value is not a plain symbol."""
        used = [x for x in self.display_values if x in self.pending and x.name in term.names]
        used_names = self.reserved | {
            x.name for value in self.display_values.values() for x in value.free_symbols
        }
        letters = (sp.Symbol(name) for name in _LETTERS if name not in used_names)
        compound = [x for x in used if has_calculus and not self.display_values[x].is_Symbol]
        names = dict(zip(compound, letters, strict=False))
        definitions = [
            make_relation(letter, "==", self.display_values[x]) for x, letter in names.items()
        ]
        return Explainer({**self.display_values, **names}, frozenset(), self.reserved), definitions

    def _describe_claim(self, claim: Claim, is_rearranged: bool = True) -> Step:
        expr = self.convert(claim.term)
        if claim.relation in ("convex", "increasing"):
            if _is_stated_negated(expr):
                opposite = "concave" if claim.relation == "convex" else "decreasing"
                return make_step(f"{{}} is {opposite}", -expr)
            return make_step(f"{{}} is {claim.relation}", expr)
        if is_rearranged:
            return make_step("{}", rearrange(expr, claim.relation))
        return make_step("{}", make_relation(sp.factor_terms(expr), claim.relation, 0))

    def _list_reasons(self, proof: Proof) -> list[Step]:
        lemmas, rule = self._explain_all(proof.lemmas), proof.rule
        if (method := get_method(proof)) in _SUM_METHODS:
            term = self._get_term(proof, "term")
            if method == "pairs" or term.size > _MAX_SUMMED_SIZE:
                return [*lemmas, make_step(_METHOD_NAMES[method])]
            total = self.convert(term).replace(Total, lambda x: Total(sp.factor_terms(x)))
            relation = make_relation(total, proof.claim.relation, 0)
            return [*lemmas, make_step(f"{_METHOD_NAMES[method]}: {{}}", relation)]
        if method == "concavity":
            return [
                make_step(
                    "the gap is concave in {}, and nonnegative at both ends",
                    self.convert(proof.variable or ONE),
                )
            ]
        if method == "interval arithmetic":
            count = sum(x.method == method for x in iterate_steps(proof)) + 1
            return [make_step(f"by interval arithmetic on {count} subintervals")]
        if method.startswith("power") or method.endswith("increasing"):
            reason = f"the {method} of each side" if rule != "taylor" else f"since {method}"
            return [
                make_step(f"{reason}:" if rule == "taylor" else f"comparing {reason}:"),
                *lemmas,
            ]
        explain_rule = {
            "taylor": self._explain_taylor,
            "limit": self._explain_limit,
            "cases": self._explain_cases,
            "composition": self._explain_composition,
            "derivative": self._explain_derivative,
        }.get(rule)
        if explain_rule:
            return [*lemmas, *explain_rule(proof)]
        note = {
            "summand": "a nonnegative summand is at most its total",
            "semidefinite": "by the eigenvalues of the matrix"
            + " on vectors of sum 0" * bool(proof.arguments.get("centred")),
            "components": "with the sums written out",
            "zero_set": "it is least where it is 0, and elsewhere:",
            "piecewise": "each piece is convex, and the slope does not fall at the kink",
        }.get(rule)
        return [*lemmas, *[make_step(note or "")] * bool(note), *self._explain_all(proof.subproofs)]

    def _rename_variable(self, proof: Proof, value: sp.Expr) -> Explainer:
        variable = sp.Symbol(str(proof.arguments["variable"]))
        return copy.replace(self, display_values={**self.display_values, variable: value})

    def _explain_taylor(self, proof: Proof) -> list[Step]:
        start, end = (self.convert(self._get_term(proof, key)) for key in ("start", "end"))
        assert proof.variable
        leaf = self.convert(proof.variable)
        anchor = start if leaf == end else end
        derivative, rest = proof.subproofs
        inner = self._rename_variable(proof, leaf)
        sentence = "the gap grows as {} leaves {}"
        if proof.arguments["order"] == 2:
            sentence = "the gap is convex in {}, so it is above its tangent at {}"
        line = make_step(sentence, leaf, anchor)
        if derivative.is_evident:
            name = "second derivative" if proof.arguments["order"] == 2 else "rate"
            line = make_step(
                f"{{}}; its {name} is {{}}", line, inner.convert(derivative.claim.term)
            )
        return [*attach_reasons(line, inner.explain_proof(derivative)), *self.explain_proof(rest)]

    def _explain_limit(self, proof: Proof) -> list[Step]:
        variable = sp.Symbol(str(proof.arguments["variable"]))
        point = make_relation(variable, "==", self.convert(self._get_term(proof, "start")))
        limit = self.convert(proof.subproofs[1].claim.term)
        line = make_step("with {}, the gap falls to {} as {} grows", point, limit, variable)
        return attach_reasons(line, self._explain_all(proof.subproofs))

    def _explain_cases(self, proof: Proof) -> list[Step]:
        expr, lines = self.convert(self._get_term(proof, "term")), []
        cases = [(expr, ">"), (-expr, ">"), (expr, "==")]
        if not proof.arguments["strict"]:
            cases = [(expr, ">="), (-expr, ">=")]
        for (side, relation), subproof in zip(cases, proof.subproofs, strict=True):
            if subproof.rule != "contradiction":
                reasons = self.explain_statement(subproof)
                if zeros := [x for x in subproof.lemmas if x.method == "zero summand"]:
                    line = make_step(
                        "each summand is 0, so {}", self._describe_claim(zeros[-1].claim)
                    )
                    rest = subproof.lemmas[subproof.lemmas.index(zeros[-1]) + 1 :]
                    reasons = [line, *self.explain_proof(copy.replace(subproof, lemmas=rest))]
                sentence = "if {}:" if reasons else "if {}, it is immediate"
                lines += attach_reasons(make_step(sentence, rearrange(side, relation)), reasons)
        return lines

    def _explain_composition(self, proof: Proof) -> list[Step]:
        variable = sp.Symbol(str(proof.arguments["variable"]))
        argument = self.convert(self._get_term(proof, "argument"))
        sentence = "as a composition, with {}" + ", which is affine" * (len(proof.subproofs) == 1)
        lines = [make_step(sentence, make_relation(variable, "==", argument))]
        for subproof in proof.subproofs:
            lines += self.explain_proof(subproof) or [self._describe_claim(subproof.claim)]
        return lines

    def _explain_derivative(self, proof: Proof) -> list[Step]:
        (subproof,), direction = proof.subproofs, sp.Symbol(str(proof.arguments["direction"]))
        order = "second derivative" if proof.claim.relation == "convex" else "derivative"
        function = self.convert(proof.claim.term)

        def build_sign_relation(explainer: Explainer) -> Relation:
            derivative = explainer.convert(subproof.claim.term)
            if _is_stated_negated(function):
                return make_relation(sp.factor_terms(-derivative), "<=", 0)
            return make_relation(sp.factor_terms(derivative), ">=", 0)

        if proof.variable and not proof.variable.is_pointwise:
            inner = copy.replace(self, display_values={**self.display_values, direction: sp.S.One})
            line = make_step(f"its {order} is {{}}", build_sign_relation(inner))
            return attach_reasons(line, inner.explain_proof(subproof))
        subject = make_step(f"the {order} of {{}}", function) if function.is_Add else f"the {order}"
        line = make_step("{} along {} is {}", subject, direction, build_sign_relation(self))
        return attach_reasons(line, self.explain_statement(subproof))


def _is_stated_negated(function: sp.Expr) -> bool:
    """Return whether "-g is convex" is printed as "g is concave"."""
    return function.could_extract_minus_sign() and not function.is_Add


def _get_restated_child(proof: Proof) -> Proof | None:
    """Return the one lemma that remains once factors of constant sign are cancelled."""
    children = [x for x in (*proof.lemmas, *proof.subproofs) if not x.is_evident]
    is_restatement = not proof.method and proof.rule in ("rewrite", "evident", "instance")
    if len(children) != 1 or not (is_restatement or proof.rule == "interior"):
        return None
    if (children[0].claim.relation == "convex") != (proof.claim.relation == "convex"):
        return None
    term = proof.arguments.get("term")
    is_sum = proof.rule == "rewrite" and isinstance(term, Term) and term.operator == "add"
    return None if is_sum else children[0]


def _iterate_restatements(proof: Proof) -> Iterator[Proof]:
    yield proof
    if child := _get_restated_child(proof):
        yield from _iterate_restatements(child)


def rearrange(expr: sp.Expr, relation: str) -> Relation:
    """Write `expr relation 0` with its functions, or else its positive terms, on the left."""
    terms = sp.Add.make_args(expr)
    left = [x for x in terms if x.atoms(sp.Function) and not x.is_number]
    if len({x.could_extract_minus_sign() for x in left}) != 1 or len(left) == len(terms):
        left = [x for x in terms if not x.could_extract_minus_sign() and not x.is_number]
        left = left or [x for x in terms if not x.is_number]
    side = sp.Add(*left)
    if left and left[0].could_extract_minus_sign():
        return make_relation(-side, relation.replace(">", "<"), expr - side)
    return make_relation(side, relation, side - expr)
