"""One declared parameter: its kind and, perhaps, its value."""

import difflib
import re
from dataclasses import dataclass

import numpy as np
import sympy as sp
from gmpy2 import mpq

from symarc.errors import InputError, format_truncated
from symarc.symbolic.arrays import ExactArray
from symarc.symbolic.constants import get_sign
from symarc.symbolic.coordinate_formulas import CoordinateFormula, read_coordinate_formula
from symarc.symbolic.exact import is_array, to_exact_number
from symarc.symbolic.labels import Labels, align_columns, get_labels
from symarc.symbolic.literals import format_exact
from symarc.symbolic.masses import is_normalised
from symarc.symbolic.semidefinite import require_semidefinite

# kind: (0 for a scalar, 1 for a vector, 2 for a matrix; the minimum sign of an entry)
KINDS = {
    "real": (0, -1),
    "nonnegative": (0, 0),
    "positive": (0, 1),
    "vector": (1, -1),
    "positive vector": (1, 1),
    "probability": (1, 1),
    "weight": (1, 1),  # the w of Definition 7: every entry is at least 1
    "matrix": (2, -1),
    "positive matrix": (2, 1),
    "psd matrix": (2, -1),
}
_WIDEST_KINDS = ("real", "vector", "matrix")
_RANK_DESCRIPTIONS = ("a number", "a list of numbers", "a square table of numbers")


@dataclass(frozen=True, eq=False)
class Parameter:
    """`value` is None, a SymPy constant or an ExactArray. A bare value has the widest kind.

    A vector or a matrix may instead have a `formula`, which gives it a value at each state.
    """

    name: str
    kind: str
    value: sp.Expr | ExactArray = None
    labels: Labels | None = None
    formula: CoordinateFormula | None = None

    @property
    def symbol(self) -> sp.Symbol:
        return sp.Symbol(self.name)

    @property
    def rank(self) -> int:
        return KINDS[self.kind][0]

    @property
    def given(self) -> np.ndarray:
        return self.value.given

    def to_spec(self) -> str | list[str] | list[list[str]]:
        """Return the kind or the value, as text that `declare_parameter` reads."""
        if self.value is None:
            return self.formula.text if self.formula else self.kind
        if self.rank == 0:
            return format_exact(self.value)
        format_entry = format_exact if self.given.dtype == object else repr
        return np.vectorize(format_entry, otypes=[object])(self.given.astype(object)).tolist()

    def with_value(self, spec: object) -> Parameter:
        new = declare_parameter(self.name, spec)
        if new.rank != self.rank:
            raise InputError(
                f"{self.name} is declared {self.kind!r}; give {_RANK_DESCRIPTIONS[self.rank]}"
            )
        if new.formula:  # its values are checked against the kind at each state
            formula = new.formula.normalise() if self.kind == "probability" else new.formula
            return Parameter(self.name, self.kind, formula=formula)
        if new.value is None:
            return new
        min_sign = new.value.signs.min() if self.rank else get_sign(new.value)
        if self.kind == "psd matrix":
            require_semidefinite(new.value, self.name)
        if min_sign < KINDS[self.kind][1] or (
            self.kind == "weight" and _has_entry_below_one(new.value)
        ):
            raise InputError(
                f"{self.name} is declared {self.kind!r}, and {format_truncated(spec)} is not of "
                f"that kind; change the value, or declare it as {_WIDEST_KINDS[self.rank]!r}"
            )
        value = (
            _normalise_weights(new.value, self.name) if self.kind == "probability" else new.value
        )
        return Parameter(self.name, self.kind, value, new.labels)


def declare_parameter(name: str, spec: object) -> Parameter:
    """Return the parameter that a keyword argument declares."""
    if isinstance(spec, str) and spec in KINDS:
        return Parameter(name, spec)
    if is_array(spec):
        array = ExactArray(align_columns(spec, name), name)
        shape = array.shape
        if len(shape) > 2 or len(set(shape)) > 1:
            raise InputError(f"{name} has shape {shape}; give n numbers, or n rows of n numbers")
        return Parameter(name, _WIDEST_KINDS[len(shape)], array, get_labels(spec))
    is_phrase = isinstance(spec, str) and re.fullmatch(r"[A-Za-z][A-Za-z _-]{2,}", spec)
    if isinstance(spec, str) and is_phrase:
        for suggestion in difflib.get_close_matches(spec.lower(), KINDS, n=1):
            raise InputError(f"{name}={spec!r} is not a kind; did you mean {suggestion!r}?")
    if formula := read_coordinate_formula(name, spec):
        return Parameter(name, _WIDEST_KINDS[formula.rank], formula=formula)
    if is_phrase and str(spec).lower() not in ("nan", "inf", "infinity", "eulergamma", "catalan"):
        raise InputError(
            f"{name}={spec!r} is not a kind",
            f"give a value or one of {[*KINDS]}, or for a coordinate of that name, '({spec})'",
        )
    return Parameter(name, "real", to_exact_number(spec, name))


def _normalise_weights(weights: ExactArray, name: str) -> ExactArray:
    if not is_normalised(weights.floats):
        raise InputError(
            f"{name} is declared 'probability' but sums to {weights.floats.sum():.15g}; "
            "divide it by its sum"
        )
    entries = weights.exact
    if all(entry.is_Rational for entry in entries):  # GMP adds them far faster than SymPy
        entries = np.array([mpq(entry.p, entry.q) for entry in entries], dtype=object)
    total = entries.sum()
    return weights if total == 1 else ExactArray(entries / total, name)


def _has_entry_below_one(weights: ExactArray) -> bool:
    return any(
        get_sign(to_exact_number(w) - 1) < 0 for w in set(weights.given[weights.floats <= 1])
    )
