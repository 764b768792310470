"""The random input of a case: a style for each vector, and a small code for each of its points."""

from functools import lru_cache
from random import Random

from hypothesis import strategies as st

from symarc.testing.decoding import (
    CODE_COUNT,
    MASS_STYLE_COUNT,
    REAL_STYLE_COUNT,
    STYLE_COUNT,
    EncodedVector,
)

MAX_ROW_COUNT = 50  # Hypothesis limits the number of draws in one example
# Hypothesis also draws the literals of imported modules. None is in the range that starts here, so
# a seed gives the same examples in every process.
_INTEGER_OFFSET = 7**20
_EDGE_CASE_COUNT = REAL_STYLE_COUNT + 12  # the last ones have constant vectors
_EDGE_CASE_STRIDE = 29  # coprime to their count, so that every prefix is varied


def _draw_index(size: int) -> st.SearchStrategy[int]:
    integers = st.integers(_INTEGER_OFFSET, _INTEGER_OFFSET + size - 1)
    return integers.map(lambda integer: integer - _INTEGER_OFFSET)


@lru_cache(maxsize=64)
def draw_vectors(count: int, min_n: int, max_n: int) -> st.SearchStrategy[list[EncodedVector]]:
    """Draw `count` vectors point by point, so that shrinking can drop a point from all of them."""
    if max_n > MAX_ROW_COUNT:
        sizes = _draw_index(max_n - min_n + 1).map(lambda index: min_n + index)
        return st.builds(_resize_vectors, draw_vectors(count, 1, MAX_ROW_COUNT), sizes)
    code = st.integers(_INTEGER_OFFSET, _INTEGER_OFFSET + CODE_COUNT - 1)
    row = st.tuples(*[code] * count)
    # Short lists are the most likely. No min_size equals `max_n`, since Hypothesis encodes a list
    # of a fixed length differently, and could not shrink it into the first table.
    min_sizes = (1, 1, *[min_n + 1] * 10, max_n // 4, max_n)
    tables = [
        st.lists(row, min_size=max(min_n, min(k, max_n - 1)), max_size=max_n) for k in min_sizes
    ]
    tables[-1:] = [tables[-1].map(lambda rows: [*rows, rows[0]][:max_n])] * 2  # exactly `max_n`
    tables += [st.lists(row, min_size=min_n, max_size=min(min_n + 1, max_n))] * 3
    style, table_index = _draw_index(STYLE_COUNT), _draw_index(len(tables))

    @st.composite
    def draw_table(draw: st.DrawFn) -> list[EncodedVector]:
        styles = [draw(style) for _ in range(count)]
        rows = draw(tables[draw(table_index)])
        columns = ([code - _INTEGER_OFFSET for code in codes] for codes in zip(*rows, strict=True))
        return list(map(EncodedVector, styles, columns, strict=True))

    # Hypothesis follows an example with near-copies, unless it is in a unique list. The styles
    # produce ties already, so independent examples find more faults.
    return st.lists(draw_table(), min_size=1, max_size=1, unique_by=id).map(lambda one: one[0])


def _resize_vectors(vectors: list[EncodedVector], n: int) -> list[EncodedVector]:
    """Extend the codes to n points by multiples. A code that has shrunk to 0 stays 0."""
    size = len(vectors[0].codes)
    return [
        EncodedVector(style, [codes[i % size] * (1 + i // size) % CODE_COUNT for i in range(n)])
        for style, codes in vectors
    ]


def make_edge_vectors(count: int, min_n: int, max_n: int, limit: int) -> list[list[EncodedVector]]:
    """Return up to `limit` fixed lists of `count` vectors, in order of increasing n.

    The vectors alternate between f and P. Each style of f occurs with each style of P.
    """
    sizes = [min(max(n, min_n), max_n) for n in (1, 2, 3, 4, 8, max_n // 3, max_n)]
    rows = (k * _EDGE_CASE_STRIDE % _EDGE_CASE_COUNT for k in range(min(limit, _EDGE_CASE_COUNT)))
    table = [_make_row(row, count, sizes[(row + row // len(sizes)) % len(sizes)]) for row in rows]
    return sorted(table, key=lambda vectors: len(vectors[0].codes))


def _make_row(row: int, count: int, n: int) -> list[EncodedVector]:
    random = Random(row).random  # the one method whose sequence is stable across Python versions
    vectors = []
    for index in range(count):
        period, style = REAL_STYLE_COUNT, row + 11 * (index // 2)
        if index % 2:
            period, style = MASS_STYLE_COUNT, style + row // MASS_STYLE_COUNT
        style = style % period + period * int(random() * (STYLE_COUNT // period))
        is_constant = row >= REAL_STYLE_COUNT and (row + index) % 3 > 0
        codes = [0 if is_constant else int(random() * CODE_COUNT) for _ in range(n)]
        vectors.append(EncodedVector(style, codes))
    return vectors
