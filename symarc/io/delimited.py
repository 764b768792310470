"""Splitting delimited text into a header and cells."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, repeat
from typing import NamedTuple

import numpy as np

from symarc import limits
from symarc.errors import InputError, format_truncated
from symarc.io.cells import DECIMAL_COMMA, DECIMAL_REMEDY, is_number, normalise_cell
from symarc.io.labels import is_counter, normalise_header

type NamePredicate = Callable[[str], bool]

_DELIMITERS = (";", ",", "\t", "|", " ")
_COMMENT_OR_RULE = re.compile(r"\s*(#+\s|#$|%|```|[-=|:+\s]{3,}$)")
_TRAILING_COMMENT = re.compile(r'(?<=[0-9])\s+#\s[^,;\t|"]*$')
_METADATA = re.compile(r"\s*[#%].*(: | = )")
_MISSING_VALUE = re.compile(r"#[A-Z/0¡¿]+[!?]?|#{3,}|(?i:[-+]?(nan?|n/a|inf|infinity))")
_LEADING_DIGIT = re.compile(r"^[0-9]", re.MULTILINE)
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|mean|average)\W*", re.IGNORECASE)


class Row(NamedTuple):
    line_number: int
    cells: list[str]


class Layout(NamedTuple):
    header: list[str]  # empty if there is none
    body_start: int  # a line index
    delimiter: str


def detect_layout(lines: list[str], is_known: NamePredicate, decimal: str | None) -> Layout:
    """Use the line with the most known column names as the header, or else the rows' shape."""
    candidates = _score_headers(lines, is_known)
    best = max(candidates, key=lambda candidate: candidate[0], default=None)
    return best[1] if best else _infer_layout(lines, decimal)


def split_body(lines: list[str], layout: Layout) -> tuple[list[str], Sequence[int], np.ndarray]:
    """Return the header, the line number of each row, and the matrix of cells."""
    header, start, delimiter = layout
    width = len(header or _split_first_row(lines, start, delimiter))
    if (cells := _split_numeric_lines(lines[start:], delimiter, width)) is not None:
        return header, range(start + 1, len(lines) + 1), cells
    rows = _drop_comments(list(_split_rows(lines, start, delimiter)), width)
    names = [*map(normalise_header, header)]
    rows = [row for row in rows if not _is_repeated_header(row.cells, names)]
    if not rows:
        raise InputError("there is a header but no rows; add a row for each point")
    if header and _has_row_names(lines, rows, width, delimiter):
        header, width = ["", *header], width + 1
    for line_number, row in rows:
        if any(map(_SUMMARY.fullmatch, row)):
            raise InputError(f"line {line_number} is a summary row; remove it")
        if any(row[width:]) or (len(row) < width and delimiter == " "):
            raise InputError(
                f"line {line_number}: expected {width} cells, got {len(row)}",
                t"make the rows equal in length, and with decimal commas use semicolons as "
                t"delimiters and {DECIMAL_COMMA}",
            )
    for index in range(start, rows[-1].line_number) if width == 1 else ():
        if lines[index].strip() == '""':
            raise InputError(f"line {index + 1}: the cell is empty; fill it or remove it")
    cells = np.array([(row + [""] * width)[:width] for _, row in rows], dtype=object)
    return header, [row.line_number for row in rows], cells


def _score_headers(
    lines: list[str], is_known: NamePredicate
) -> Iterator[tuple[tuple[bool, int], Layout]]:
    """Yield each layout whose header has a known name. A title scores lower than a header."""
    for index, line in enumerate(lines[: limits.TITLE_LINES + 1]):
        if re.fullmatch(r"[-+.,;0-9eE\s]*", line) and not re.match(r"\W*[eE]", line):
            continue  # a row of numbers, which may be very long
        is_comment = line.lstrip().startswith(("#", "%"))
        for delimiter in _DELIMITERS:
            uncommented = line.lstrip(" #%") if is_comment else line
            header = _split_first_row([uncommented], 0, delimiter)
            known = [k for k, cell in enumerate(header) if is_known(normalise_header(cell))]
            if not known:
                continue
            layout = Layout(header, index + 1, delimiter)
            layout, row = _match_body_delimiter(lines, layout, len(known) == len(header))
            is_prose = _METADATA.match(line) or (row and len(row) != len(header))
            if not (is_comment and is_prose and len(known) < len(header)):
                has_numbers = any(is_number(row[k]) for k in known if k < len(row))
                has_row_names = len(row) == len(header) + 1 and is_number(row[-1])
                yield (has_numbers or has_row_names, len(known)), layout


def _match_body_delimiter(
    lines: list[str], layout: Layout, all_known: bool
) -> tuple[Layout, list[str]]:
    """Return the layout and its first row. `np.savetxt(header="f,P")` mixes two delimiters."""
    width = len(layout.header)
    row = _split_first_row(lines, layout.body_start, layout.delimiter)
    if len(row) > 1 or (row and is_number(row[0]) and not (all_known and width > 1)):
        return layout, row
    for delimiter in _DELIMITERS:
        cells = _split_first_row(lines, layout.body_start, delimiter)
        if len(cells) in (width, width + 1) and len(cells) > 1 and is_number(cells[-1]):
            return layout._replace(delimiter=delimiter), cells
    return layout, row


def _infer_layout(lines: list[str], decimal: str | None) -> Layout:
    delimiter, last_row = _infer_delimiter(lines, decimal)
    width = len(last_row)
    previous = Row(0, [])
    for row in _split_rows(lines[: limits.TITLE_LINES + 2], 0, delimiter):
        if _is_comment(row.cells):
            continue
        if _is_data_row(row.cells, last_row):
            break
        previous = row
    else:
        raise InputError("there is no row of numbers; check that it is the intended file")
    header, start = previous.cells, row.line_number - 1
    if len(header) == width - 1 > 0:
        rows = list(_split_rows(lines, start, delimiter))
        # One name above 0,5 may be a title, or the header of a column with decimal commas.
        is_ambiguous = (delimiter, width, decimal) == (",", 2, None) and is_number(lines[start])
        if is_ambiguous or _has_row_names(lines, rows, len(header), delimiter):
            return Layout(header, start, delimiter)
    return Layout(header if len(header) == width else [], start, delimiter)


def _infer_delimiter(lines: list[str], decimal: str | None) -> tuple[str, list[str]]:
    """Return the delimiter of the last row, and that row."""
    for line in reversed(lines):
        rows = {d: _split_first_row([line], 0, d) for d in ";\t|, " if d != decimal}
        if re.search(r"\w", line) and any(rows.values()):
            break
    else:
        raise InputError("the file is empty; add a row for each point")
    splitting = [d for d, row in rows.items() if len(row) > 1]
    if decimal != ",":  # a quoted "1,5" is one cell
        splitting = splitting or [d for d, row in rows.items() if row][:1]
    numeric = [d for d in splitting if all(map(is_number, filter(None, rows[d][1:])))]
    if not decimal and numeric == [",", " "] and re.search(r" [-+]?[0-9]+,[0-9]", line):
        raise InputError(
            f"the comma in {format_truncated(line)} may be a delimiter or a decimal separator",
            DECIMAL_REMEDY,
        )
    delimiter = (numeric or splitting or [";"])[0]
    return delimiter, rows[delimiter]


def _is_data_row(row: list[str], last_row: list[str]) -> bool:
    """Return whether `row` is neither a title nor a header, given the table's `last_row`."""
    numeric = [_is_number_like(cell) for cell in row]
    if not any(numeric) or (last_row and last_row[0] and not row[0]):
        return False
    if len(row) == len(last_row):
        return True
    return numeric[0] and not (len(row) == len(last_row) - 1 and is_counter(row))


def _is_number_like(cell: str) -> bool:
    """Also true of a malformed number, which must be reported and not skipped as a title."""
    return bool(
        is_number(cell) or re.match(r"[-+(.]*[0-9]\S*$", cell) or _MISSING_VALUE.fullmatch(cell)
    )


def _has_row_names(lines: list[str], rows: list[Row], width: int, delimiter: str) -> bool:
    """Return whether each row starts with a label that has no header cell, as R writes them."""
    labels = [row.cells[0] for row in rows]
    if any(len(row.cells) != width + 1 for row in rows) or len(set(labels)) < len(labels):
        return False
    if not all(row.cells[-1] and re.search(r"\w", row.cells[0]) for row in rows):
        return False
    first_line = lines[rows[0].line_number - 1].strip()
    only_label_is_quoted = first_line.startswith('"') and first_line.count('"') < 2 * (width + 1)
    if only_label_is_quoted or not any(map(_is_number_like, labels)):
        return True
    return delimiter != "," and is_counter(labels)  # 1,5 and 2,5 may have decimal commas


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("#") and not _MISSING_VALUE.fullmatch(row[0])


def _drop_comments(rows: list[Row], width: int) -> list[Row]:
    """Keep a full row that starts with # if that cell is an error code or one of a label column."""
    if not any(row.cells[0].startswith("#") for row in rows):
        return rows
    has_labels = not any(is_number(row.cells[0]) for row in rows)
    return [
        row
        for row in rows
        if not row.cells[0].startswith("#")
        or (len(row.cells) >= width and (has_labels or not _is_comment(row.cells)))
    ]


def _is_repeated_header(row: list[str], names: list[str]) -> bool:
    if not names or _LEADING_DIGIT.search("\n".join(row)):
        return False
    return [*map(normalise_header, row[: len(names)])] == names


def _split_numeric_lines(lines: list[str], delimiter: str, width: int) -> np.ndarray | None:
    """The fast path: return None unless every line consists of `width` unquoted decimals."""
    separator = None if delimiter == " " else delimiter
    body = delimiter.join(lines)
    if separator:
        body = body.replace(f"{delimiter} ", delimiter)
    allowed = f"0123456789+-.,eE{delimiter}".encode()
    if not lines or body.encode().translate(None, allowed) or "---" in body:
        return None
    if separator:
        widths = {count + 1 for count in set(map(str.count, lines, repeat(separator)))}
    else:
        widths = set(map(len, map(str.split, lines)))
    if widths != {width}:
        return None
    cells = body.split(separator)
    return np.fromiter(cells, object, len(cells)).reshape(-1, width) if all(cells) else None


def _split_first_row(lines: list[str], start: int, delimiter: str) -> list[str]:
    try:
        rows = (row.cells for row in _split_rows(lines, start, delimiter))
        return next((row for row in rows if not _is_comment(row)), [])
    except InputError:  # the quotes are invalid under this delimiter
        return []


def _split_rows(lines: list[str], start: int, delimiter: str) -> Iterator[Row]:
    def clean_line(line: str) -> str:
        if _COMMENT_OR_RULE.match(line):
            return "\n"
        if "#" in line:
            line = _TRAILING_COMMENT.sub("", line)
        if delimiter == " ":
            line = line.strip().replace("\t", " ")
        return line.rstrip(" ").replace(f'" {delimiter}', f'"{delimiter}') + "\n"

    # Strict, since an unclosed quote would otherwise absorb the following rows.
    cleaned = map(clean_line, islice(lines, start, None))
    reader = csv.reader(cleaned, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if any(cells := [*map(normalise_cell, row)]):
                yield Row(start + reader.line_num, cells)
    except csv.Error as error:
        raise InputError(f"line {start + reader.line_num}: {error}; correct the quoting") from None
