"""Vectors of exact rationals, decoded from a style and one small code for each point.

Hypothesis draws and shrinks the codes. Code 0 is the simplest value, and so is style 0.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

CODE_COUNT = 1_000
STYLE_COUNT = 360  # a multiple of the length of each table, and of the tables used together

type Codes = Sequence[int]
type Vector = list[Fraction]


class EncodedVector(NamedTuple):
    """What Hypothesis draws for one vector."""

    style: int
    codes: Codes


def _decode_integer(code: int) -> int:
    """Map 0, 1, 2, 3, 4, ... to 0, 1, -1, 2, -2, ..."""
    return (code + 1) // 2 * (1 if code % 2 else -1)


def _decode_scientific(code: int) -> Fraction:
    return _decode_integer(code % 19) * Fraction(10) ** (2 - code // 19 % 9)


_REALS: tuple[Callable[[int], Fraction], ...] = (
    lambda code: Fraction(_decode_integer(code % 7)),  # many ties
    lambda code: Fraction(_decode_integer(code), 100),
    lambda code: Fraction(_decode_integer(code), 500),
    lambda code: Fraction(_decode_integer(code), 20),
    lambda code: Fraction(_decode_integer(code), 10**6),
    lambda code: _decode_integer(code % 3) + Fraction(code // 3, 10**12),  # near-ties
    _decode_scientific,
    lambda code: Fraction(_decode_integer(code)),  # exp(-f) spans 400 orders of magnitude
)
_OFFSETS = (0, 0, 0, 0, 1, 3, -20, 1_000, -1_000)
_MASSES: tuple[Callable[[int], Fraction], ...] = (
    lambda code: Fraction(1 + code % 4),
    lambda code: Fraction(1 + code),
    lambda code: Fraction((1 + code) % 3),  # a face
    lambda code: Fraction(1 + code) ** 3,
    lambda code: Fraction(1, 10 ** (code % 7)),
    lambda code: Fraction(1, 10 ** (code % 31)),  # next to a face
    lambda code: 1 + Fraction(code, 10**12),  # nearly uniform
    lambda code: Fraction(code % 8 == 0),  # a vertex, or a low face
)
REAL_STYLE_COUNT, MASS_STYLE_COUNT = len(_REALS) * len(_OFFSETS), len(_MASSES)
_TOTALS = tuple(map(Fraction, ("1", "2", "1/2", "10", "1/1000")))
_WEIGHTS: tuple[Callable[[int], Fraction], ...] = (
    lambda code: Fraction(1),
    lambda code: Fraction(1 + code % 5),
    lambda code: 1 + Fraction(code, 100),
    lambda code: Fraction(1 + (code % 11) ** 2),
    lambda code: 1 + Fraction(code, 10**6),
)
_SCALARS = tuple(map(Fraction, ("1", "2", "1/2", "5/2", "1/10", "10", "1.01", "0.99", "0.001")))


def decode_reals(style: int, codes: Codes, largest: Fraction | None = None) -> Vector:
    """Return real numbers of magnitude at most `largest`."""
    offset, decode = _OFFSETS[style // len(_REALS) % len(_OFFSETS)], _REALS[style % len(_REALS)]
    if largest is not None and abs(offset) > largest:  # next to that end of the range
        gaps = scale_down([abs(decode(code)) for code in codes], largest)
        return [largest - gap if offset > 0 else gap - largest for gap in gaps]
    return scale_down([decode(code) + offset for code in codes], largest)


def scale_down(values: Vector, largest: Fraction | None) -> Vector:
    while largest is not None and max(map(abs, values)) > largest:
        values = [value / 10 for value in values]
    return values


def decode_probabilities(style: int, codes: Codes, faces: bool) -> Vector:
    masses = [_MASSES[style % len(_MASSES)](code) for code in codes]
    if not faces:
        masses = [mass or Fraction(1, 1_000) for mass in masses]
    if not any(masses):
        masses[0] = Fraction(1)
    total = sum(masses)
    return [mass / total for mass in masses]


def decode_positives(style: int, codes: Codes) -> Vector:
    total = _TOTALS[style // len(_MASSES) % len(_TOTALS)]
    return [total * mass for mass in decode_probabilities(style, codes, faces=False)]


def decode_weights(style: int, codes: Codes) -> Vector:
    return [_WEIGHTS[style % len(_WEIGHTS)](code) for code in codes]


def decode_unit_steps(style: int, codes: Codes) -> Vector:
    """Return entries in [-1, 1]. Most styles give vertices of the cube, which maximise norms."""
    if style // 24 % 5 == 4:  # a shift
        return [Fraction((-1) ** style)] * len(codes)
    if style // 24 % 5 == 3:  # one point alone, or a few
        return [Fraction((-1) ** style * (code == max(codes))) for code in codes]
    if style % 4 == 3:
        return [Fraction(_decode_integer(code), CODE_COUNT // 2) for code in codes]
    if style % 4 == 2:
        return [Fraction((-1) ** code) for code in codes]
    return [Fraction(_decode_integer((code + 1 + style % 4) % 3)) for code in codes]


def decode_parameter(kind: str, style: int, codes: Codes) -> Fraction | Vector | list[Vector]:
    """Return a value of the declared `kind`. A scalar depends only on `style`."""
    if kind in ("real", "nonnegative", "positive"):
        size = (
            _SCALARS[style % len(_SCALARS)]
            if style < STYLE_COUNT // 2
            else Fraction(style - 179, 40)
        )
        signs = {"real": (1, -1, 1, -1, 0), "nonnegative": (1, 1, 1, 1, 0), "positive": (1,) * 5}
        return size * signs[kind][style % 5]
    if kind == "vector":
        return decode_reals(style, codes, Fraction(100))
    if kind == "positive vector":
        return decode_positives(style, codes)
    if kind == "probability":
        return decode_probabilities(style, codes, faces=False)
    if kind == "weight":
        return decode_weights(style, codes)
    return _decode_matrix(kind, style, codes)


def _decode_matrix(kind: str, style: int, codes: Codes) -> list[Vector]:
    """Entry (i, j) depends on points i and j alone, so dropping a point keeps the others."""
    scale = _SCALARS[style % len(_SCALARS)]
    if kind == "psd matrix":
        rows = [
            (
                _decode_integer(code % 5),
                _decode_integer(code // 5 % 5),
                _decode_integer(code // 25 % 5),
            )
            for code in codes
        ]
        ridge = style % 2 or len(codes) > 6  # the exact test of a large singular matrix is slow
        return [
            [
                scale * (sum(map(int.__mul__, a, b, strict=True)) + (ridge and i == j))
                for j, b in enumerate(rows)
            ]
            for i, a in enumerate(rows)
        ]
    entry = _decode_integer if kind == "matrix" else lambda code: code + 1
    return [[scale * entry((a * a * b + a + 3 * b * b) % 1_009 % 9) for b in codes] for a in codes]
