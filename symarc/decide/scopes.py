"""The scope of a verdict, in words and mathematics."""

import re
from collections.abc import Iterable

import sympy as sp

from symarc.decide.explanation import rearrange
from symarc.decide.steps import Relation, Step, join_parts, make_relation, make_step
from symarc.decide.translation import to_sympy, to_verifier_name
from symarc.prover.statements import SEVERAL_POINTS
from symarc.symbolic.declarations import Declarations
from symarc.symbolic.parser import parse
from symarc.verifier.statements import KINDS, Statement
from symarc.verifier.terms import Claim

_SIGNS = {"nonnegative": ">=", "positive": ">"}


def parse_comparisons(text: str, names: Iterable[str]) -> Relation:
    """Return a valid relation in standard spelling, which prints as it was typed."""
    pieces, declared = re.split(r"([<>=!]=|[<>])", text), list(names)
    if pieces[0].count("(") > pieces[0].count(")"):  # the whole relation is in parentheses
        return parse_comparisons(text.strip()[1:-1], declared)
    return Relation(tuple(parse(x, declared) for x in pieces[::2]), tuple(pieces[1::2]), text)


def describe_scope(
    statement: Statement, declarations: Declarations, conditions: Iterable[Claim]
) -> Step:
    """Name the sizes, the parameters and the assumptions, and after "where" the `conditions`."""
    n, remaining = sp.Symbol("n"), dict.fromkeys(conditions)
    several = [x for x in remaining if str(x) == str(SEVERAL_POINTS)]
    items = [make_step("every {}", make_relation(n, ">=", 2) if several else n)]
    if statement.n:
        items = [make_step("{}", make_relation(n, "==", statement.n))]
    assumptions = statement.record.get_list("assumptions", str)
    used = frozenset[str]().union(
        *(x.claim.term.names for x in statement.obligations),
        *(x.term.names for x in statement.constraints if len(x.term.names) > 1),
        *(x.term.names for text in assumptions for x in statement.parse_claims(text)),
    )
    keywords = declarations.to_keywords()
    for name in declarations.names:
        kind = statement.kinds.get(to_verifier_name(name))
        is_range = any(
            x.range_of == name and x.text == keywords[name] for x in declarations.assumptions
        )
        # The kinds of f and P are part of a Hamiltonian, and go without saying.
        is_implied = name in ("f", "P") and (
            statement.question != "relation" or kind == {"f": "real"}.get(name, "simplex")
        )
        if is_range:
            items.append(
                make_step("{}", parse_comparisons(str(keywords[name]), declarations.names))
            )
        elif kind and not is_implied and to_verifier_name(name) in used:
            items.append(_describe_kind(name, kind, declarations))
    for text in keywords.get("assumptions", []):
        items.append(make_step("{}", parse_comparisons(str(text), declarations.names)))
    where = [rearrange(to_sympy(x.term), x.relation) for x in remaining if x not in several]
    return (
        make_step("{}, where {}", join_parts(items), join_parts(where))
        if where
        else join_parts(items)
    )


def _describe_kind(name: str, kind: str, declarations: Declarations) -> Step:
    symbol = sp.Symbol(name)
    if kind not in KINDS:
        return make_step("{}", make_relation(symbol, ">=", declarations.f))
    if kind in _SIGNS:
        return make_step("{}", make_relation(symbol, _SIGNS[kind], 0))
    if kind == "weight":
        return make_step("every weight {}", make_relation(symbol, ">=", 1))
    return make_step("real {}" if kind == "real" else f"every {kind} {{}}", symbol)
