"""What every export starts from: a model under the user's names, and their functions' forms."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from .._core.primitives import UserFunction
from .._gsgp.individual import model_of
from .._model.model import Model
from .comparisons import with_comparisons

ColumnNames = Iterable[Any] | None
Forms = Mapping[str, Callable[..., Any]]
Form = TypeVar("Form")


def named_model(obj: Any, names: ColumnNames, pset: Any) -> Model:
    model = model_of(obj, pset)
    if isinstance(names, str):
        raise TypeError("names takes a list with one name for each column, not a single string.")
    listed = [column.name for column in model.columns] if names is None else list(map(str, names))
    if len(listed) != len(model.columns):
        raise ValueError(f"The model has {len(model.columns)} columns but got {len(listed)} names.")
    for name, count in Counter(listed).items():
        if count > 1:
            raise ValueError(f"{count} columns are called {name!r}: pass distinct names=.")
    # An individual's inputs are named if it was evolved on a frame.
    are_named = names is not None or bool(getattr(obj, "_names", None))
    columns = (
        replace(column, name=name, is_named=column.is_named or are_named)
        for column, name in zip(model.columns, listed, strict=True)
    )
    return replace(model, columns=tuple(columns), outputs=with_comparisons(model.outputs))


def user_form(
    function: UserFunction, forms: Mapping[str, Form] | None, language: str, example: str
) -> Form:
    if forms is None or function.name not in forms:
        raise ValueError(
            f"The function {function.name!r} has no {language} form. Give it one for its "
            f"{function.arity} argument(s), in the style of "
            f"functions={{{function.name!r}: {example}}}."
        )
    return forms[function.name]


def plain_label(label: Any) -> str | float:
    """A class's label as a value that every language can write."""
    value = label.item() if isinstance(label, np.generic) else label
    return value if type(value) in (bool, int, float) else str(label)
