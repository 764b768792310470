"""Fills the page's template. The page has no scripts, and loads nothing from elsewhere."""

import base64
import re
from collections import Counter
from collections.abc import Iterable

import jinja2

from symarc import __version__
from symarc.checks.claims import ERRATA
from symarc.checks.results import Result
from symarc.decide.verdict import STATUSES
from symarc.io.files import PathLike, open_atomic
from symarc.pictures.catalogue import FIGURES, render_figure
from symarc.report.mathml import typeset_formula, typeset_sentence
from symarc.validation import validate_instance, validate_iterable

_DPI = 110
_WORDS = re.compile(r"(\w+(?:[.-]\w+)*)")  # an id such as section-4.2-example is one word


def write_report(results: Iterable[Result], path: PathLike, about: str = "") -> None:
    """Write `results` as one self-contained page, with the figure of each id such as figure-6.

    `path` is the HTML file, and `about` names the source of the claims.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as directory:
    ...     write_report([], f"{directory}/audit.html", about="my claims")
    """
    results = validate_iterable(results, "results", "Result objects")
    page = _render_page(
        [validate_instance(x, Result, "run_claims(claims)") for x in results], about
    )
    with open_atomic(path) as file:
        file.write(page)


def _render_page(results: list[Result], about: str) -> str:
    parts: dict[str, list[Result]] = {}
    for result in results:
        parts.setdefault(result.part or "Claims", []).append(result)
    counts = Counter(result.status for result in results)
    by_id = {result.id: result for result in results}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("symarc.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"formula": typeset_formula, "sentence": typeset_sentence}
    page = environment.get_template("page.html").render(
        version=__version__,
        about=about,
        results=results,
        errata=ERRATA,
        parts=parts,
        by_id=by_id,
        words=_WORDS.split,
        counts={status: counts[status] for status in STATUSES},
        figures={f"figure-{k}": _embed_figure(k) for k in FIGURES if f"figure-{k}" in by_id},
    )
    return page.encode("utf-8", "backslashreplace").decode()  # a lone surrogate has no UTF-8


def _embed_figure(number: int) -> dict[str, str]:
    image = base64.b64encode(render_figure(number, "png", _DPI)).decode()
    return {"source": f"data:image/png;base64,{image}", "caption": FIGURES[number].caption}
