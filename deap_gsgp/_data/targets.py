"""A user's y and weights as a loss takes them, made from one part of the rows at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._core.checks import check_number
from .._core.columns import Column
from .._core.primitives import Array
from .arrays import copy_vector
from .losses import LOG_LOSS, Loss

MAX_CLASSES = 500  # each has a formula of its own


class Tally(NamedTuple):
    """Some values of a target, and the weight at each."""

    values: Any
    masses: Array


class Coding(NamedTuple):
    """`column` describes the coded target. `labels` are all that occur, each with its `factors`."""

    loss: Loss
    column: Column
    labels: Any = None
    factors: Any = None

    @property
    def classes(self) -> Any:
        return None if self.labels is None else self.labels[self.factors > 0]

    def code(self, y: Any, weights: Array | None) -> tuple[Any, Array | None]:
        """The target, which for classes is each row's place among them, and the final weights."""
        if self.labels is None:
            return y, weights
        places = self.labels.searchsorted(y)
        if not (self.factors == 1).all():
            weights = self.factors[places] * (1.0 if weights is None else weights)
        return (np.cumsum(self.factors > 0) - 1)[places], weights


@dataclass(frozen=True)
class Amounts:
    """The target of a regression."""

    loss: Loss

    def checked(self, y: Any) -> Array:
        return copy_vector(y, len(y), "y")

    def tally(self, y: Array, weights: Array | None) -> Tally:
        counted = y if weights is None else y[weights > 0]
        ends = [counted.min(), counted.max()] if len(counted) else []
        return Tally(np.array(ends), np.ones(len(ends)))

    def coding(self, tally: Tally, n_rows: int) -> Coding:
        self.loss.check(tally.values)
        return Coding(self.loss, Column("y", "number", tally.values.min(), tally.values.max()))


@dataclass(frozen=True)
class Classes:
    """The target of a classification."""

    class_weight: Any

    def checked(self, y: Any) -> Any:
        if pd.isna(y).any() or (y.dtype.kind == "f" and np.isinf(y).any()):
            raise ValueError("y holds NaN, infinity or a missing label; drop those rows.")
        if y.dtype == object and not all(isinstance(label, str) for label in y):
            if any(isinstance(label, str) for label in y):
                raise ValueError("y mixes text with other labels; make them all one type.")
            y = np.array(y.tolist())
        if y.dtype.kind in "fc":
            from sklearn.utils.multiclass import check_classification_targets  # slow to import

            check_classification_targets(y)
        return y

    def tally(self, y: Any, weights: Array | None) -> Tally:
        labels, places = np.unique(y, return_inverse=True)
        return Tally(labels, np.bincount(places, weights).astype(float))

    def coding(self, tally: Tally, n_rows: int) -> Coding:
        labels, masses = self.tally(*tally)
        factors = self._factors(labels.tolist(), masses) * (masses > 0)
        if not (count := np.count_nonzero(factors)):
            raise ValueError("class_weight gives every row a weight of zero.")
        if count < 2:
            raise ValueError("y has only one class among its weighted rows; at least 2 are needed.")
        if count > max(20, n_rows / 2):
            raise ValueError(
                f"y has {count:,} classes in {n_rows:,} rows; it looks like a number or an "
                "identifier, not a class."
            )
        if count > MAX_CLASSES:
            raise ValueError(f"y has {count:,} classes, past the limit of {MAX_CLASSES}.")
        column = Column("y", "category", levels=tuple(map(str, range(count))))
        return Coding(LOG_LOSS, column, labels, factors)

    def _factors(self, labels: list[Any], masses: Array) -> Array:
        given = self.class_weight
        if given is None:
            return np.ones(len(labels))
        if isinstance(given, str) and given == "balanced":
            return masses.sum() / np.count_nonzero(masses) / np.where(masses > 0, masses, 1.0)
        if not isinstance(given, Mapping):
            raise ValueError(f'class_weight must be None, "balanced" or a dict, not {given!r}.')
        unknown = [label for label in given if label not in labels]
        # A class may be absent from one fold, but then the others are all accounted for.
        if unknown and not all(label in given for label in labels):
            raise ValueError(f"class_weight names {unknown[0]!r}, which is not a class of y.")
        return np.array([check_number("A class weight", given.get(x, 1.0), 0) for x in labels])


def two_classes(y: Any, known: Any, what: str) -> tuple[Any, Any]:
    """The two labels, unless they are `known`, and whether each row has the second."""
    labels = Classes(None).checked(np.asarray(y))
    classes = np.unique(labels) if known is None else known
    if len(classes) != 2:
        raise ValueError(
            f'loss="log_loss" takes two classes, but {what} has {len(classes):,}. For more, make a '
            "space for each class against the rest, or use SSHCClassifier."
        )
    if unknown := set(labels.ravel().tolist()) - set(classes.tolist()):
        raise ValueError(f"{what} holds {unknown.pop()!r}, which is not a class of y.")
    return classes, labels == classes[1]


Task = Amounts | Classes
