"""symarc derive: the variations of a Hamiltonian, and the verdicts on it."""

import json
from enum import StrEnum
from typing import Annotated

import typer
lazy from sympy import Expr, latex

from symarc.cli.options import Assume, Json, Let, build_hamiltonian
from symarc.errors import DerivativeSizeError, InputError
lazy from symarc.decide.verdict import Verdict
lazy from symarc.hamiltonian import Hamiltonian


class Question(StrEnum):
    concave_in_f = "concave_in_f"
    convex_in_P = "convex_in_P"
    saddle = "saddle"
    stays_in_domain = "stays_in_domain"
    compatible = "compatible"
    conserves_energy = "conserves_energy"


_COMPOSITE_QUESTIONS = Question.saddle, Question.compatible
_LATEX_NAMES = {
    "H": "H",
    "d1": r"\partial_1 H",
    "d2": r"\partial_2 H",
    "second_variation_f": r"\partial_1^2 H[v, v]",
    "second_variation_P": r"\partial_2^2 H[v, v]",
}


def derive(
    formula: Annotated[
        str | None,
        typer.Argument(
            metavar="[FORMULA]", help="H in f and P, in quotes; the minimum free energy by default."
        ),
    ] = None,
    let: Let = None,
    assume: Assume = None,
    n: Annotated[
        int | None, typer.Option("--n", "-n", help="Decide for this many points, not for every n.")
    ] = None,
    ask: Annotated[
        list[Question] | None,
        typer.Option(
            metavar="QUESTION",
            help=f"Ask this alone; repeat for more. One of {', '.join(Question)}.",
        ),
    ] = None,
    require: Annotated[
        list[Question] | None,
        typer.Option(metavar="QUESTION", help="Exit with status 1 unless this is proved."),
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(help="Processor time for each question; 8 by default.")
    ] = None,
    as_json: Json = False,
    as_latex: Annotated[
        bool, typer.Option("--latex", help="Print LaTeX, which needs amsmath and amssymb.")
    ] = False,
) -> None:
    """Print the variations of H, and decide whether it is saddle and compatible.

    Total(g) is the sum of g over the points, Expect(g) the sum of g*P, and Apply(K, g) a matrix
    times g. Unless declared, f is real and P is on the simplex.

    \b
    Examples:
      symarc derive "-log(Expect(exp(-beta*f)))/beta - Expect(f)" --let beta=positive
      symarc derive "c*Expect(f)**2" --let c=real --ask convex_in_P
      symarc derive "Total(f)**2/6 - Total(f**2)" --n 6 --require saddle
      symarc derive "Total(P*Apply(K, P))" --let "K=[[2,1],[1,2]]" --json
      symarc derive "Var(f)" --let "f=0 <= f <= 1" --assume "Expect(f) == 1/4"
      symarc derive --let f=nonnegative --ask compatible --latex
    """
    if as_json and as_latex:
        raise InputError("--json and --latex are both given; keep one")
    H = build_hamiltonian(formula, let, assume)
    options = {} if seconds is None else {"seconds": seconds}
    questions = dict.fromkeys([*(ask or Question), *(require or ())])
    verdicts = {question: getattr(H, question)(n, **options) for question in questions}
    if as_json:
        typer.echo(_format_json(H, verdicts))
    else:
        abbreviated = () if ask else _COMPOSITE_QUESTIONS
        typer.echo((_format_latex if as_latex else _format_text)(H, verdicts, abbreviated))
    if any(verdicts[question].status != "proved" for question in require or ()):
        raise typer.Exit(1)


def _compute_variations(H: Hamiltonian) -> dict[str, Expr | str]:
    variations = {"H": H.expr, "d1": H.d1, "d2": H.d2}
    for variable in "fP":
        try:
            variations[f"second_variation_{variable}"] = H.second_variation(variable)
        except DerivativeSizeError:
            variations[f"second_variation_{variable}"] = "too large to write out"
    return variations


def _format_text(
    H: Hamiltonian, verdicts: dict[Question, Verdict], abbreviated: tuple[Question, ...]
) -> str:
    lines = [repr(H), "", *(f"{name} = {expr}" for name, expr in _compute_variations(H).items())]
    for question, verdict in verdicts.items():
        text = str(verdict)
        lines += [
            "",
            f"{question}: " + (text.partition("\n")[0] if question in abbreviated else text),
        ]
    return "\n".join(lines)


def _format_latex(
    H: Hamiltonian, verdicts: dict[Question, Verdict], abbreviated: tuple[Question, ...]
) -> str:

    rows = (
        f"{_LATEX_NAMES[name]} &= {latex(expr)}" for name, expr in _compute_variations(H).items()
    )
    table = "\\begin{align*}\n" + " \\\\\n".join(rows) + "\n\\end{align*}"
    paragraphs = (
        verdict.latex().partition("\n")[0] if question in abbreviated else verdict.latex()
        for question, verdict in verdicts.items()
    )
    return "\n\n".join([table, *paragraphs])


def _format_json(H: Hamiltonian, verdicts: dict[Question, Verdict]) -> str:
    record = {
        **{name: str(expr) for name, expr in _compute_variations(H).items()},
        "declare": H.formula.declarations.to_keywords(),
        "verdicts": {question: verdict.as_dict() for question, verdict in verdicts.items()},
    }
    return json.dumps(record, indent=2)
