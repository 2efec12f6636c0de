"""What the default estimators tell of their own predictions."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._core.primitives import Array
from .._data.frames import as_pandas
from .._data.partitions import is_dask, map_frames_lazily
from .._explain.contributions import explain, mean_sizes
from .._explain.poles import warn_of_poles
from .._explain.tables import EffectSums, effect_sums
from .._model.background import Background
from .base import Climber


class Explanations(Climber):
    def _background(self, error: type[Exception] = ValueError) -> Background:
        if (background := self._fitted.background) is None:
            raise error(
                "This model holds nothing to explain itself with: it is a checkpoint, its fit was "
                "interrupted, or an earlier release saved it. Fit it again."
            )
        return background

    def _by_class(self, results: list[Any]) -> Any:
        """Of a result for each score."""
        return (
            results[0]
            if len(results) == 1
            else dict(zip(self.model_.classes or (), results, strict=True))
        )

    def explain(self, X: Any) -> Any:
        """Each input's contribution to each row, and the `base` that they add to.

        A row sums to the prediction, or to its logarithm under a log link, or to the log odds of
        the second of two classes. More classes give a dict, with a table for each one's score.
        """
        warn_of_poles(self.model_, self._background())
        names = [column.name for column in self.model_.columns]
        names.append("base")
        while names[-1] in names[:-1]:
            names[-1] += "_"
        if not is_dask(X):
            return self._by_class(self._explained(names, X))
        like = [pd.DataFrame(columns=names, dtype=float)] * len(self._fitted.frame.offsets)
        return self._by_class(map_frames_lazily(partial(self._alone(X)._explained, names), X, like))

    def _explained(self, names: list[str], X: Any) -> list[pd.DataFrame]:
        X = as_pandas(X)
        self._check_columns(X, self.model_.columns)
        table = np.zeros((len(self._fitted.frame.offsets), len(names), len(X)))
        self._rows(X, table[0, :-1])
        explain(self.model_, self._background(), table, self.n_jobs)
        self._finite(table.sum(axis=1))
        index = X.index if isinstance(X, pd.DataFrame) else None
        return [pd.DataFrame(each.T, index, names, copy=False) for each in table]

    @property
    def feature_importances_(self) -> Array:
        """Each input's mean absolute contribution, as a share of all inputs'."""
        background = self._background(AttributeError)
        warn_of_poles(self.model_, background)
        sizes = mean_sizes(self.model_, background).sum(axis=0)
        return sizes / (sizes.sum() or 1.0)

    def _effect_sums(self, error: type[Exception]) -> EffectSums:
        background = self._background(error)
        if not background.is_tabular:
            raise error(
                "Only a model that was fitted with max_interaction=1 or 2 is a sum of tables. Fit "
                "it so, or use explain(X), which takes any model."
            )
        return effect_sums(self.model_, background)

    @property
    def intercept_(self) -> Any:
        """What the tables of `effects` add to. More than two classes have one each."""
        intercepts = self._effect_sums(AttributeError).intercepts
        return intercepts.item() if len(intercepts) == 1 else intercepts.copy()

    def effects(self, X: Any = None) -> Any:
        """The model's tables, by a column's name or a pair of names. It needs `max_interaction`.

        A score is `intercept_` plus an entry of each table, where numbers are interpolated as by
        `numpy.interp`. More than two classes give a dict, with the tables of each one's score.

        :param X: Rows whose dates the tables are to list, in the place of every day or hour.
        """
        sums, columns = self._effect_sums(ValueError), self.model_.columns
        rows = () if X is None else self._columns(X)
        dates = {at: values for at, values in enumerate(rows) if columns[at].kind == "date"}
        return self._by_class(sums.tables(dates))
