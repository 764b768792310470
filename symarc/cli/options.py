"""Options that several commands share, and their text as Python values."""

import re
from typing import Annotated

import typer
from typer.models import OptionInfo
lazy from sympy import Expr

from symarc import limits
from symarc.cli.paths import LabelledPath
from symarc.errors import InputError, format_truncated
lazy from symarc.hamiltonian import Hamiltonian
lazy from symarc.io.parameters import LabelledArray, read_parameter
lazy from symarc.symbolic.assumptions import is_relation
lazy from symarc.symbolic.exact import to_exact_number
lazy from symarc.theory.free_energy import minimum_free_energy

Let = Annotated[
    list[str] | None,
    typer.Option(
        "--let",
        metavar="NAME=SPEC",
        help="Declare a name by a kind or a value; repeat for each. As in f=nonnegative, "
        "P=positive, beta=positive, beta=1/4, q=probability, q=[0.2,0.8], K=[[2,1],[1,2]], "
        'K=@kernel.csv or "a=0 < a < 1".',
    ),
]
Assume = Annotated[
    list[str] | None,
    typer.Option(
        "--assume",
        metavar="RELATION",
        help='Narrow the domain; repeat for each relation. As in "Expect(f) == 0" or "q <= 2*P".',
    ),
]
Formula = Annotated[
    str | None,
    typer.Argument(
        metavar="FORMULA",
        help="The Hamiltonian. [default: the minimum free energy]",
        show_default=False,
    ),
]
Times = Annotated[
    str,
    typer.Option(
        "--t",
        metavar="TIMES",
        help="One time, which means 0 and it; a list, 1,2,3; or FIRST:LAST:SPACING.",
        show_default=False,
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
# "1 -2" is two numbers that lack their comma, though it would parse as a difference.
_MISSING_COMMA = re.compile(r"[-+]?[0-9.][^\s;,]*(?:[\s;]+[-+]?[0-9.][^\s;,]*)+")


type Declaration = str | list[str] | list[str | list[str]] | LabelledArray


class OptionGroup:
    """A dataclass of options. A command's parameter of such a type stands for all of them."""


def make_text_option(name: str, metavar: str, help: str) -> OptionInfo:
    return typer.Option(name, metavar=metavar, help=help, show_default=False)


def build_hamiltonian(
    formula: str | None, let: list[str] | None, assume: list[str] | None, decimal: str | None = None
) -> Hamiltonian:
    """Return the Hamiltonian of a command: the minimum free energy if `formula` is None."""
    keywords = parse_declarations(let, assume, decimal)
    if formula is not None:
        return Hamiltonian(formula, **keywords)
    H = Hamiltonian(minimum_free_energy().expr, **keywords)
    declarations = H.formula.declarations
    relations = [c.expr for each in declarations.assumptions for c in each.constraints]
    expressions = [declarations.f, *(expr for expr in relations if len(expr.free_symbols) > 1)]
    used = {str(symbol) for expr in expressions for symbol in getattr(expr, "free_symbols", ())}
    for name in declarations.parameters.keys() - used:
        raise InputError(f"the minimum free energy has no {name}; give a formula that uses it")
    return H


def parse_declarations(
    let: list[str] | None, assume: list[str] | None = None, decimal: str | None = None
) -> dict[str, Declaration]:
    """Return the keywords of `Hamiltonian` for the values of --let and --assume.

    >>> parse_declarations(["a=0 < a <= 1", "K=[[2, 1], [1, 1/2]]"], ["f >= a"])
    {'a': '0 < a <= 1', 'K': [['2', '1'], ['1', '1/2']], 'assumptions': ['f >= a']}
    """
    specs = _split_declarations(let)
    keywords = {name: _parse_value(spec, name, decimal) for name, spec in specs.items()}
    return keywords | ({"assumptions": assume} if assume else {})


def list_parameter_files(let: list[str] | None) -> list[LabelledPath]:
    """Return the file of each --let NAME=@FILE."""
    return [
        (f"the --let {name} file", spec[1:])
        for name, spec in _split_declarations(let).items()
        if spec.startswith("@")
    ]


def _split_declarations(let: list[str] | None) -> dict[str, str]:
    specs: dict[str, str] = {}
    for item in let or ():
        name, _, spec = (part.strip() for part in item.partition("="))
        if not name.isidentifier() or not spec or name == "assumptions" or spec.startswith("="):
            raise InputError(
                f"cannot read --let {format_truncated(item)}",
                'write NAME=SPEC, as in beta=positive or "a=0 < a < 1", and give any other '
                "relation with --assume",
            )
        if name in specs:
            raise InputError(f"--let declares {name} twice; keep one")
        specs[name] = spec.strip("\"'")
    return specs


def parse_flow_times(text: str) -> list[str | Expr]:
    """Return the times of --t, where one time without brackets means 0 and it."""
    times = parse_times(text, "--t")
    return ["0", *times] if len(times) == 1 and "[" not in text else [*times]


def parse_times(text: str, option: str) -> list[str] | list[Expr]:
    """Return the times of a list, or of a range FIRST:LAST:SPACING."""
    if ":" not in text:
        return split_list(text, option)
    first, last, spacing, *extra_parts = (
        to_exact_number(part, option) for part in (*text.split(":"), "0", "0")
    )
    count = (last - first) / spacing if spacing != 0 and len(extra_parts) == 2 else None
    if count is None or not count.is_Integer or not 0 < abs(count) < limits.TIMES:
        raise InputError(
            f"cannot read {option} {format_truncated(text)}; give FIRST:LAST:SPACING, such as "
            f"0:3:0.5, with a spacing that divides LAST - FIRST into fewer than {limits.TIMES:,} "
            f"intervals"
        )
    stride = (last - first) / abs(count)
    return [first + k * stride for k in range(abs(count) + 1)]


def split_list(text: str, option: str) -> list[str]:
    """Return the entries of a list such as 2,1,1/2 or [0, log(8, 2)].

    >>> split_list("[0, log(8, 2)]", "--f")
    ['0', 'log(8, 2)']
    """
    text = text.strip()
    inner = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    entries, depth, start = [], 0, 0
    for match in re.finditer(r"[][(),]", inner):
        depth += (match[0] in "[(") - (match[0] in "])")
        if match[0] == "," and depth == 0:
            entries.append(inner[start : match.start()])
            start = match.end()
    entries = [entry.strip().strip("\"'") for entry in (*entries, inner[start:])]
    lacks_comma = any(map(_MISSING_COMMA.fullmatch, entries))
    if depth or lacks_comma or not all(entries):
        raise InputError(
            f"cannot read {option} {format_truncated(text)}; put commas between the numbers, as in "
            f"2,1,1/2"
        )
    return entries


def _parse_value(spec: str, name: str, decimal: str | None) -> Declaration:
    if spec.startswith("@"):
        return read_parameter(spec[1:], decimal, name)
    if is_relation(spec):
        return spec
    entries = split_list(spec, f"--let {name}")
    if not spec.startswith("["):
        if len(entries) > 1:  # beta=0,5 may mean a half
            raise InputError(
                f"cannot read --let {name}={format_truncated(spec)}; write a number with a decimal "
                f"point, and a vector in square brackets, as in q=[0.2,0.8]"
            )
        return spec
    return [split_list(row, f"--let {name}") if row.startswith("[") else row for row in entries]
