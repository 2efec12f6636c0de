"""How far to trust an estimator: its error on held-back rows, beside three baselines."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import ttest_rel
from sklearn.metrics import confusion_matrix

from .._core.primitives import Array
from .._data.encoding import UnseenValueWarning
from .._model.model import Model
from .._select.uncertainty import intervals
from .agreement import auc
from .baselines import BASELINES, Training, baselines, error_of
from .certainty import LEVEL
from .effects import predictions
from .gains import Gains, named_classes
from .splits import Split

READABLE_LENGTH = 25
_BATCHES = 30


def at_readable_length(estimator: Any) -> Any:
    try:
        return estimator.at_length(READABLE_LENGTH) if hasattr(estimator, "at_length") else None
    except ValueError:  # it was interrupted before it had one
        return None


class NewGroups(NamedTuple):
    """The error on so many labels of a column, of a fit that saw none of their rows."""

    column: str
    n_labels: int
    error: float


@dataclass(frozen=True)
class Assessment:
    """Errors on the held-back rows, by `metric`, of models fitted on the others.

    `trial` is that estimator, and `actual`, `weights`, `counts` and `predicted` belong to the
    held-back rows, as do a classifier's `probabilities`.

    `errors` and `aucs` are by model: "own", "short" for its best plain formula of a readable
    length, and the baselines. A formula that is undefined on a held-back row has an infinite
    error, and what was not measured is NaN. `front` is the trial's `front_` with a `test_error`
    column, and `coverage` the share of rows within their intervals.
    """

    split: Split
    metric: str
    errors: dict[str, float]
    aucs: dict[str, float]
    #: For each baseline, the p-value of its difference from the fit's error.
    p_values: dict[str, float]
    fold_errors: list[float]
    trial: Any
    actual: NDArray[Any]
    weights: Array
    #: How many rows each stands for: its weight, if that is a whole number in every row.
    counts: NDArray[np.int64]
    predicted: NDArray[Any]
    probabilities: Array | None
    #: The place among the classes of the one that is looked for, if there is one.
    positive: int | None
    front: pd.DataFrame | None
    coverage: float
    #: The probability from which a row is named as the positive class, if it was set.
    cutoff: float | None = None
    new_groups: NewGroups | None = None

    @cached_property
    def gains(self) -> Gains | None:
        """If there is a positive class, and the held-back rows have both it and another."""
        if (
            self.positive is None
            or self.probabilities is None
            or not math.isfinite(self.aucs.get("own", math.nan))
        ):
            return None
        given = self.probabilities[:, self.positive], self.truth == self.positive
        return Gains(*given, self.weights, self.counts)

    @property
    def test_error(self) -> float:
        return self.errors["own"]

    @property
    def constant_error(self) -> float:
        return self.errors["constant"]

    @property
    def truth(self) -> NDArray[Any]:
        """Each row's place among the classes."""
        return pd.Index(self.trial.classes_).get_indexer(self.actual)

    @property
    def accuracy(self) -> float:
        return float(np.average(self.actual == self.predicted, weights=self.weights))

    @property
    def commonest_share(self) -> float:
        return float(np.bincount(self.truth, self.weights).max() / self.weights.sum())

    @property
    def confusion(self) -> NDArray[np.int64]:
        """The counts by actual and by predicted class."""
        places, named = range(len(self.trial.classes_)), self.trial.classes_.searchsorted
        pairs = self.truth, named(self.predicted)
        return confusion_matrix(*pairs, labels=places, sample_weight=self.counts)


def encoded_rows(estimator: Any, X: Any) -> Array:
    """A column's only missing values may lie in held-back rows. That deserves no warning."""
    with warnings.catch_warnings(action="ignore", category=UnseenValueWarning):
        return estimator._columns(X, estimator._fitted.frame.columns)


def outputs_of(model: Model, columns: Array) -> Array:
    """A value for each row, or a row of probabilities."""
    rows = predictions(model, columns)
    return rows[0] if model.classes is None else rows.T


def target_values(model: Model, y: Any) -> NDArray[Any]:
    """Numbers; for classes, each row's place among them."""
    classes, target = model.classes, np.ravel(y)
    return target.astype(float) if classes is None else pd.Index(classes).get_indexer(target)


def _guesses(
    fit: Any, X: Any, target: NDArray[Any], weights: Array, split: Split, classes: Any
) -> dict[str, Array]:
    """What each model says of the held-back rows, and the `bounds` of the fit's own intervals."""
    model, state, columns = fit.model_, fit._fitted, encoded_rows(fit, X)
    held, short = columns[:, split.test], at_readable_length(fit)
    # Copies become weights, or the ridge's leave-one-out and boosting's leaves would count them.
    _, firsts, same = np.unique(split.observations[split.train], True, True)
    train, masses = split.train[firsts], np.bincount(same, weights[split.train])
    rows = columns.T[train], target_values(model, target[train])
    given = Training(*rows, masses / masses.mean(), split.blocks[train])
    every = replace(model, columns=state.frame.columns)
    guesses = baselines(every, state.frame.loss, given, held.T) | {"own": outputs_of(model, held)}
    if short:
        guesses["short"] = outputs_of(short.model_, held)
    if classes is not None:  # this fit may lack some
        widen = np.eye(len(classes))[pd.Index(classes).get_indexer(model.classes)]
        guesses = {name: chances @ widen for name, chances in guesses.items()}
    return guesses | {"bounds": intervals(state, held, LEVEL)}


def measure(
    trial: Any,
    X: Any,
    y: Any,
    split: Split,
    sample_weight: Any = None,
    fits: Sequence[Any] = (),
    positive: Any = None,
    counts: Any = None,
    cutoff: float | None = None,
) -> Assessment:
    """Assess an estimator that was fitted on the split's training rows.

    If rows were held back in turns, `fits` has an estimator for each. Of two classes, the
    `positive` one is by default the second. `counts` are the rows that each row stands for.
    """
    model, target, loss = trial.model_, np.ravel(y), trial._fitted.frame.loss
    weights = np.ones(len(target)) if sample_weight is None else np.asarray(sample_weight, float)
    fits, turns = ([trial], [split]) if split.turns is None else (fits, split.turns)
    pairs = zip(fits, turns, strict=True)
    each = [_guesses(fit, X, target, weights, turn, model.classes) for fit, turn in pairs]
    judged = [(guessed, turn.test) for guessed, turn in zip(each, turns, strict=True)]
    shared = [name for name in each[0] if all(name in turn for turn in each)] if each else []
    guesses = {name: np.concatenate([turn[name] for turn in each]) for name in shared}
    values, classes = target_values(model, target), list(model.classes or ())
    place = classes.index(positive) if positive in classes else 1 if len(classes) == 2 else None

    def error(predicted: Array | None, rows: Any = split.test) -> float:
        if predicted is None:
            return math.nan
        return error_of(loss, values[rows], predicted, weights[rows] / weights[split.train].mean())

    def mean_auc(name: str) -> float:
        """Pooled, the folds would be ranked by their base rates too."""
        found = [auc(values[rows], guessed[name], weights[rows], place) for guessed, rows in judged]
        return float(pd.Series(found).mean())

    def p_value(name: str) -> float:
        """By a paired t-test on batches of rows, which keep copies and groups whole."""
        batches = pd.factorize(split.blocks[split.test])[0] % _BATCHES
        parts = [batches == batch for batch in np.unique(batches)]
        pairs = ([error(guesses[x][at], split.test[at]) for at in parts] for x in ("own", name))
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return float(ttest_rel(*(np.divide(x, error(guesses[name])) for x in pairs)).pvalue)

    front, actual, mass = None, values[split.test], weights[split.test]
    if hasattr(trial, "at_length") and split.turns is None and not model.is_template:
        front, held = trial._front(), encoded_rows(trial, X)[:, split.test]
        front["test_error"] = [error(outputs_of(x.model, held)) for x in front.pop("member")]
    own = guesses.get("own", np.empty((0, len(classes)) if classes else 0))
    low, high = guesses.pop("bounds", np.empty((0, 2))).T
    counts = (np.ones(len(target)) if counts is None else counts)[split.test].astype(np.int64)
    is_within = (low <= actual) & (actual <= high)
    coverage = np.average(is_within, weights=counts) if np.isfinite(low).any() else math.nan
    return Assessment(
        split=split,
        metric=loss.metric,
        errors={name: error(guesses.get(name)) for name in ("own", "short", *BASELINES)},
        aucs={name: mean_auc(name) for name in guesses if classes},
        p_values={name: p_value(name) for name in BASELINES if name in guesses},
        fold_errors=[error(guessed["own"], rows) for guessed, rows in judged if split.folds],
        trial=trial,
        actual=target[split.test],
        weights=mass,
        counts=counts,
        predicted=trial.classes_[named_classes(own, place, cutoff)] if classes else own,
        probabilities=own if classes else None,
        positive=place,
        front=front,
        coverage=float(coverage),
        cutoff=cutoff,
    )
