"""Exact points: an example that shows a scope is not empty, or a counterexample."""

from symarc import limits
from symarc.verifier.components import compute_signs, decide_claim, write_out
from symarc.verifier.context import Entries
from symarc.verifier.errors import require
from symarc.verifier.matrices import is_semidefinite
from symarc.verifier.records import Record
from symarc.verifier.statements import Statement, is_symmetric, parse_value
from symarc.verifier.terms import ONE, Claim, Term, make_number


def check_point(statement: Statement, point: Record) -> tuple[dict[str, Entries], list[int]]:
    """Require that `point` is in the statement's scope. Return its entries and multiplicities."""
    counts, values = point.get_list("counts", int), point.get_record("values")
    require(counts and min(counts) >= 1, "counts must be positive integers")
    require(sum(counts) <= limits.POINTS, "the number of points exceeds the limit")
    require(not statement.base.arrays or len(counts) == statement.n, "counts must have n entries")
    require(values.fields.keys() == statement.kinds.keys(), "each declared name needs one value")
    entries = dict(statement.base.arrays)
    for name, kind in statement.kinds.items():
        rank, entries[name] = parse_value(values.fields[name], len(counts))
        require(rank == statement.base.symbols[name].operator, f"{name} must not be a {rank}")
        signs = set(compute_signs(entries[name]))
        require(None not in signs, f"the value of {name} is undefined")
        require(kind != "positive matrix" or signs == {1}, f"{name} must have positive entries")
        if kind == "psd matrix":
            require(is_symmetric(entries[name], len(counts)), f"{name} must be symmetric")
            require(is_semidefinite(len(counts), [(ONE, entries[name])]), f"{name} must be psd")
    _require_hypotheses(statement, entries, counts)
    return entries, counts


def check_witness(statement: Statement, witness: Record) -> None:
    """Require that an obligation of `statement` is defined and false at `witness`."""
    entries, counts = check_point(statement, witness)
    part = witness.get("part", str)
    require(part != "convex_domain", "a witness must refute the question, not its domain")
    require(statement.question != "global_flow", "a witness cannot refute global_flow")
    failures = []
    for obligation in statement.obligations:
        if obligation.part == part:
            claim = obligation.claim
            if variable := obligation.context.variable:
                claim = _build_chord(statement, claim.term, variable, witness, entries, counts)
            failures.append(decide_claim(claim, entries, counts) is False)
    require(any(failures), "the statement does not fail at the witness")


def _build_chord(
    statement: Statement,
    term: Term,
    variable: Term,
    witness: Record,
    entries: dict[str, Entries],
    counts: list[int],
) -> Claim:
    """Return the midpoint inequality for the two states at plus and minus the displacement."""
    rank, displacement = parse_value(witness.fields.get("displacement"), len(counts))
    require(rank == "vector", "the displacement must be a vector")
    gap = make_number(-2) * write_out(term, entries, counts)[0]
    for sign in ONE, -ONE:
        moved = zip(entries[variable.name], displacement, strict=True)
        end = entries | {variable.name: tuple(x + sign * step for x, step in moved)}
        _require_hypotheses(statement, end, counts)
        gap += write_out(term, end, counts)[0]
    return Claim(gap, ">=")


def _require_hypotheses(
    statement: Statement, entries: dict[str, Entries], counts: list[int]
) -> None:
    for claim in statement.hypotheses:
        require(decide_claim(claim, entries, counts), f"the point violates {str(claim)[:200]}")
