"""A user's table as an individual reads it: its columns in their places, and as numbers."""

from collections.abc import Sequence
from typing import Any

from .._core.columns import column_name
from .._core.primitives import Array
from .._data.arrays import as_matrix, column_names, names_of, view_columns
from .vocabulary import Vocabulary


def _by_place(count: int) -> tuple[str, ...]:
    return tuple(map(column_name, range(count)))


def labels_of(X: Any) -> tuple[str, ...] | None:
    """The columns' names, unless they are only their places."""
    names = names_of(X)
    return names if column_names(X) or names not in ((), _by_place(len(names))) else None


def misplaced(names: Sequence[str], arguments: Sequence[str]) -> str | None:
    """A name that both have, in different places."""
    places = {name: place for place, name in enumerate(arguments)}
    return next((x for place, x in enumerate(names) if places.get(x, place) != place), None)


def arranged(
    X: Any, arguments: Sequence[str], names: tuple[str, ...] | None = None, what: str = ""
) -> Any:
    """X with its columns in the order of the arguments, if they bear the arguments' names.

    Other names must be the `names` of the training data. `what` is empty for that data itself.
    """
    given, count = names_of(X), len(arguments)
    if given != tuple(arguments) and set(given) == set(arguments) == set(names or arguments):
        labels = dict(zip(given, X.columns, strict=True))
        X, given = X[[labels[name] for name in arguments]], tuple(arguments)
    if what and not names and set(given) == set(_by_place(count)):
        names = _by_place(count)
    if what and not names and (name := misplaced(given, arguments)):
        raise ValueError(f"{what} has the column {name!r} in another place than that argument.")
    if names and len(given) == count and names != given:
        got, wanted = next(pair for pair in zip(given, names, strict=True) if pair[0] != pair[1])
        raise ValueError(
            f"{what} has the column {got!r} where the training data had {wanted!r}: "
            "the columns must have the same names and order."
        )
    return X


def check_truths(values: Array, what: str) -> Array:
    if (is_other := (values != 0) & (values != 1)).any():
        row = int(is_other.argmax())
        raise ValueError(
            f"{what} holds {values[row]:g} in row {row}, but the primitive set is Boolean: "
            "use 0 and 1, or False and True."
        )
    return values


def encoded(X: Any, vocabulary: Vocabulary, what: str, reader: str = "the model takes") -> Any:
    """A table of numbers for `as_matrix`, which is X itself unless it holds labels."""
    X = vocabulary.labels.encoded(X, what) if vocabulary.labels else X
    matrix, count = as_matrix(X, what), len(vocabulary.arguments)
    if matrix.shape[1] != count:
        raise ValueError(f"{what} has {matrix.shape[1]} columns, but {reader} {count} inputs.")
    for place in vocabulary.truths:
        check_truths(
            matrix[:, place], f"Column {(labels_of(X) or range(count))[place]!r} of {what}"
        )
    return X if hasattr(X, "columns") else matrix


def columns_for(X: Any, vocabulary: Vocabulary, names: tuple[str, ...] | None) -> Array:
    """Of shape (inputs, rows), for a model that was trained on columns with these names."""
    return view_columns(encoded(arranged(X, vocabulary.arguments, names, "X"), vocabulary, "X"))
