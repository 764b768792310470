"""The number formats of table cells."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import sympy as sp

from symarc.errors import ArgumentHint, InputError, format_truncated
from symarc.symbolic.exact import to_exact_number

DECIMAL_COMMA = ArgumentHint("decimal", ",")
DECIMAL_REMEDY = t"pass {DECIMAL_COMMA} or {ArgumentHint('decimal', '.')}"
_NUMBER = re.compile(
    r"(?P<sign>[+-]?)(?=[.,]?[0-9])(?P<mantissa>[0-9][0-9.,' ]*|[.,][0-9]+)"
    r"(?:`{1,2}[0-9.]*)?"  # Mathematica's precision mark
    # Fortran omits the letter from an exponent of three digits.
    r"(?:(?:(?P<marker>[eEdDqQ]|\*\^)|(?=[+-][1-9][0-9]{2}$))(?P<exponent>[+-]?[0-9]{1,13}))?"
    r"(?P<percent> ?%)?"
)
_FRACTION = re.compile(r"[+-]?(?:0|[1-9][0-9]*) ?/ ?[1-9][0-9]*")
_FORMULA = re.compile(r"\b(?:pi|π|E|EulerGamma|Catalan)\b|[a-z][a-z0-9]{0,8}\(|√|\*\*|\^")
_MANTISSA_BY_SEPARATOR = {
    separator: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}([{other}' ])[0-9]{{3}}(?:\1[0-9]{{3}})*)"
        rf"(?:[{separator}][0-9]*)?"
    )
    for separator, other in (".,", ",.")
}
_DATE = re.compile(r"[0-9][-/.]\w+[-/.][0-9]|[0-9][-. ]+[A-Za-z]{3}|[A-Za-z]{3}-[0-9]")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_TO_ASCII = str.maketrans(dict.fromkeys("−–‐‑", "-") | {"’": "'"}) | _FULL_WIDTH


def normalise_cell(cell: str) -> str:
    """Remove padding, format characters, and a spreadsheet's text escapes."""
    if not cell.isascii():
        cell = "".join(c for c in cell.translate(_TO_ASCII) if unicodedata.category(c) != "Cf")
    return " ".join(cell.split()).removeprefix("=").strip("\"' ")


def is_number(cell: str) -> bool:
    return bool(get_decimal_separators(cell) or _FRACTION.fullmatch(cell) or _FORMULA.match(cell))


def get_decimal_separators(cell: str) -> set[str]:
    """Return the separators under which `cell` is a decimal number.

    >>> [sorted(get_decimal_separators(cell)) for cell in ("0,125", "1,250.5", "1,250", "1-2")]
    [[','], ['.'], [',', '.'], []]
    """
    if not (match := _NUMBER.fullmatch(cell)):
        return set()
    mantissa = match["mantissa"].strip()
    valid = {key for key, pattern in _MANTISSA_BY_SEPARATOR.items() if pattern.fullmatch(mantissa)}
    if not match["exponent"]:
        return valid
    explicit = valid & set(mantissa)  # digits are not grouped before an exponent
    return explicit or (valid if match["marker"] else set())


def infer_decimal_separator(
    line_numbers: Sequence[int], columns: Sequence[np.ndarray], point_may_group: bool
) -> str:
    """Return the separator that fits every cell. If `point_may_group`, 1.234 is ambiguous."""
    text = "".join("".join(column.tolist()) for column in columns)
    present = {separator for separator in ".," if separator in text}
    ambiguous_separators = present & set(".," if point_may_group else ",")
    if not ambiguous_separators:
        return "."
    evidence: dict[str, str] = {}
    ambiguous_cell = None
    for line, cell in (pair for c in columns for pair in zip(line_numbers, c, strict=True)):
        valid = get_decimal_separators(cell)
        if len(valid) == 1:
            evidence.setdefault(valid.pop(), f"line {line} has {format_truncated(cell)}")
            if present <= evidence.keys():
                break
        elif valid and ambiguous_separators & set(cell):
            ambiguous_cell = ambiguous_cell or f"line {line} has {format_truncated(cell)}"
    if len(evidence) == 2:
        raise InputError(f"{evidence['.']} and {evidence[',']}; use one decimal separator")
    if ambiguous_cell and not evidence:
        raise InputError(
            f"{ambiguous_cell}, which may contain a decimal or a thousands separator",
            DECIMAL_REMEDY,
        )
    return next(iter(evidence), ".")


def parse_number(cell: str, column_name: str, separator: str) -> sp.Expr:
    if (text := standardise_number(cell, separator)) is not None:
        return to_exact_number(text, column_name)
    actual = f"{format_truncated(cell)}, which is not a finite number" if cell else "empty"
    hint = " (a spreadsheet may have converted it to a date)" if _DATE.search(cell[:100]) else ""
    raise InputError(f"{column_name} is {actual}{hint}; write one such as -0{separator}25 or 1/3")


def standardise_number(cell: str, separator: str) -> str | None:
    """Return `cell` as a plain decimal, a fraction or a formula, or None if it is none of them.

    Dates and parenthesised negatives would parse as arithmetic, so a formula must contain a name
    or a power. It must contain no comma, since log(8,2) is ambiguous.

    >>> [standardise_number(cell, ".") for cell in ("1,250.5", "12.5 %", "9.99-121", "1/2/2024")]
    ['1250.5', '12.5e-2', '9.99e-121', None]
    """
    if not (match := _NUMBER.fullmatch(cell)):
        is_formula = _FORMULA.search(cell) and "," not in cell
        return cell if is_formula or _FRACTION.fullmatch(cell) else None
    if separator not in get_decimal_separators(cell):
        return None
    digits = re.sub(rf"[^0-9{separator}]", "", match["mantissa"]).replace(",", ".")
    exponent = int(match["exponent"] or 0) - 2 * bool(match["percent"])
    return match["sign"] + digits + (f"e{exponent}" if exponent else "")
