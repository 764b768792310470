"""The labels that a pandas Series, a DataFrame or a table gives its rows.

pandas is not a dependency, so its objects are recognised by their attributes.
"""

from collections.abc import Hashable, Iterator, Mapping
from typing import TYPE_CHECKING, TypeGuard, TypeIs, cast

from symarc.aliases import VectorLike
from symarc.errors import InputError, format_truncated
from symarc.symbolic.exact import is_array

if TYPE_CHECKING:
    import pandas as pd

# Two labels are equal if their text is, which is all that a saved run keeps of them.
type Labels = tuple[Hashable, ...]


def get_labels(values: object) -> Labels | None:
    """Return the index of a Series, DataFrame or DataArray, or the row labels of a file."""
    if is_pandas(values):
        return tuple(values.index.tolist())
    if (
        is_array(values) and hasattr(values, "indexes") and hasattr(values, "dims")
    ):  # xarray's DataArray
        index = values.indexes.get(values.dims[0])
        return None if index is None else tuple(index.tolist())
    return getattr(values, "row_labels", None)


def select_labels(arguments: Mapping[str, object]) -> Labels | None:
    """Return the labels of the first argument, which determine the order of the points.

    If it has none, it is matched by position, so the other arguments must share one order.
    """
    labels = dict(_iterate_labels(arguments))
    return next(iter(labels.values()), None) or require_equal_labels(labels)


def require_equal_labels(labels_by_name: Mapping[str, Labels | None]) -> Labels | None:
    """Return the labels that all the labelled arguments must share."""
    labelled = [(name, labels) for name, labels in labels_by_name.items() if labels is not None]
    if not labelled:
        return None
    (first_name, expected), *others = labelled
    for name, labels in others:
        if not _are_equal(labels, expected):
            raise _make_mismatch_error(name, labels, first_name, expected)
    return expected


def align_rows[T](values: T, expected: Labels | None, name: str, owner: str = "the points") -> T:
    """Reorder the rows of `values`, or of each column of a mapping, to the labels `expected`.

    Input without labels is returned as it is.
    """
    if expected is None:
        return values
    if is_column_mapping(values):
        return cast(T, {k: align_rows(values[k], expected, f"{name}[{k!r}]") for k in values})
    labels = get_labels(values)
    if labels is None or _are_equal(labels, expected):
        return values
    indices = {str(label): index for index, label in enumerate(labels)}
    keys = [*map(str, expected)]
    is_permutation = len(labels) == len(indices) == len(keys) and indices.keys() == set(keys)
    if not is_permutation or not is_pandas(values):
        raise _make_mismatch_error(name, labels, owner, expected)
    return values.iloc[[indices[key] for key in keys]]


def align_columns[T](matrix: T, name: str) -> T:
    """Reorder the columns of a square DataFrame to match its rows. Other input is unchanged."""
    labels = get_labels(matrix)
    if labels is None or not is_pandas(matrix) or matrix.shape != (len(labels),) * 2:
        return matrix
    return align_rows(matrix.T, labels, f"the columns of {name}", "its rows").T


def is_column_mapping(values: object) -> TypeGuard[Mapping[str, object]]:
    return isinstance(values, Mapping) and not is_array(values)  # a sparse DOK array is both


def has_named_columns(values: object) -> TypeIs[Mapping[str, VectorLike]]:
    """Return whether `values` is a mapping or a DataFrame."""
    return is_column_mapping(values) or (is_pandas(values) and hasattr(values, "columns"))


def is_pandas(values: object) -> TypeGuard[pd.Series | pd.DataFrame]:
    return hasattr(values, "iloc") and not isinstance(values, type)


def _iterate_labels(arguments: Mapping[str, object]) -> Iterator[tuple[str, Labels | None]]:
    for name, values in arguments.items():
        if is_column_mapping(values):
            yield from ((f"{name}[{key!r}]", get_labels(values[key])) for key in values)
        else:
            yield name, get_labels(values)


def _are_equal(first: Labels, second: Labels) -> bool:
    return first == second or [*map(str, first)] == [*map(str, second)]


def _make_mismatch_error(name: str, labels: Labels, owner: str, expected: Labels) -> InputError:
    pairs = enumerate(zip(labels, expected, strict=False))
    differences = (
        f"{format_truncated(actual)} and {format_truncated(other)} at index {index}"
        for index, (actual, other) in pairs
        if str(actual) != str(other)
    )
    difference = next(differences, f"{len(labels)} and {len(expected)} labels")
    return InputError(
        f"the labels of {name} and of {owner} disagree ({difference}); give both the same labels "
        "in the same order, or remove the labels (in pandas: .reindex(), or .to_numpy())"
    )
