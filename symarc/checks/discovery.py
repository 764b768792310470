"""Finding claims in modules, and choosing among them."""

import difflib
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from symarc.checks.claims import Claim
from symarc.checks.loading import Source, get_module_source, load_module
from symarc.errors import InputError, format_truncated


def claims_of(*sources: Source) -> list[Claim]:
    """Return the claims of each of `sources`: a module, its name or its file. The module is run.

    Claims that it only imports are left out, unless it has a list `CLAIMS`.

    >>> "definition-4" in [claim.id for claim in claims_of("proofs_checks.saddle")]
    True
    """
    claims: list[Claim] = []
    for source in sources:
        module = load_module(source)
        defined = [
            value
            for value in vars(module).values()
            if isinstance(value, Claim)
            and (value.module or getattr(value.check, "__module__", module.__name__))
            == module.__name__
        ]
        listed = list(getattr(module, "CLAIMS", defined))
        if not listed or not all(isinstance(value, Claim) for value in listed):
            raise InputError(
                f"{get_module_source(module)} has no claims, or other things in CLAIMS; "
                "put @symarc.checks.claim(id, statement, expect=...) on each check"
            )
        claims += listed
    claims = list({id(claim): claim for claim in claims}.values())
    if duplicates := [name for name, count in Counter(c.id for c in claims).items() if count > 1]:
        raise InputError(f"two claims have the id {duplicates[0]}; rename one")
    return claims


def select(claims: Sequence[Claim], ids: Iterable[str]) -> list[Claim]:
    """Return the `claims` that match `ids`, in their defined order. An id may be a glob pattern.

    >>> claims = [Claim(name, "", print, "proved") for name in ("lemma-1", "theorem-1")]
    >>> [claim.id for claim in select(claims, "lemma-*")]
    ['lemma-1']
    """
    by_id, selected = {claim.id.lower(): claim for claim in claims}, set()
    for pattern in [ids] if isinstance(ids, str) else ids:
        normalised = pattern.strip().lower()
        if not (matches := {name for name in by_id if fnmatchcase(name, normalised)}):
            close = [by_id[name].id for name in difflib.get_close_matches(normalised, by_id)]
            hint = f"the nearest are {', '.join(close)}; " if close else ""
            raise InputError(
                f"no claim has the id {format_truncated(pattern)}; {hint}--list shows them all"
            )
        selected |= matches
    return [claim for claim in claims if claim.id.lower() in selected]
