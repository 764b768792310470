"""Proofs on the interior of a domain, which extend to its boundary by continuity."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from symarc.prover.engine import Engine
from symarc.prover.proofs import Proof
from symarc.verifier.context import Context
from symarc.verifier.continuity import require_continuous
from symarc.verifier.errors import CertificateError
from symarc.verifier.records import Record
from symarc.verifier.rules import apply_support, check_proof, get_weak_bounds
from symarc.verifier.statements import P
from symarc.verifier.terms import Claim


def open_bounds(
    engine: Engine, context: Context, names: Iterable[str]
) -> tuple[Context, list[str]]:
    """Make weak bounds strict, as the rule "interior" does. Return the symbols that allow it."""
    hypotheses, opened = list(context.hypotheses), []
    for name in names:
        with suppress(CertificateError):
            if bounds := get_weak_bounds(context.symbols[name], hypotheses, context):
                strict = [Claim(bound.term, ">") for bound in bounds]
                hypotheses = [claim for claim in hypotheses if claim not in bounds] + strict
                context = engine.assume(context, *strict)
                opened.append(name)
    return context, opened


def prove_on_support(
    engine: Engine, claim: Claim, context: Context, prove: Callable[[Context], Proof], depth: int
) -> Proof:
    """Call `prove` with P > 0, where the points with P = 0 affect no sum and continuity fails."""
    is_closed = "P" in claim.term.names and not context.holds(P, ">") and claim.relation != "convex"
    if is_closed and (claim.relation in (">", "!=") or not open_bounds(engine, context, ["P"])[1]):
        with suppress(CertificateError):
            defined, lemmas = engine.define(claim.term, context, depth)
            apply_support(claim, defined, Record({"weight": "P"}))
            assumed = [Claim(P, ">")]
            proof = prove(engine.assume(defined, *assumed))
            return Proof(claim, "support", {"weight": P}, lemmas, [proof], assumed=assumed)
    return prove(context)


def prove_in_interior(
    engine: Engine,
    claim: Claim,
    context: Context,
    names: list[str],
    prove: Callable[[Context], Proof],
    depth: int,
) -> Proof:
    """Call `prove` with strict bounds on `names`, where the claim extends from there."""
    if claim.relation in (">", "!=") or not open_bounds(engine, context, names)[1]:
        return prove(context)
    context, lemmas = engine.prove_side_conditions(claim.term, require_continuous, context, depth)
    inner, opened = open_bounds(engine, context, names)
    proof = prove(inner)
    with suppress(CertificateError):  # the proof may not need the strict bounds
        check_proof(claim, context, Record(proof.to_subproof_json()))
        return proof.with_lemmas(lemmas)
    assumed = inner.hypotheses[len(context.hypotheses) :]
    return Proof(claim, "interior", {"symbols": opened}, lemmas, [proof], assumed=assumed)
