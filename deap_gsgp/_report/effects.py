"""How much each input matters to a model's predictions."""

from typing import Any

import numpy as np
from scipy.linalg import norm
from scipy.special import softmax

from .._core.primitives import Array
from .._core.substitution import used_inputs
from .._engine.evaluation import evaluate
from .._explain.contributions import mean_sizes
from .._model.model import Model

# Each input costs a pass over the model, so of more than this the likeliest are measured.
MOST_INPUTS = 200


def predictions(model: Model, columns: Array) -> Array:
    """A row of values, or of each class's probabilities. Undefined ones are no error here."""
    scores = evaluate(model.outputs_for(columns), columns)
    return scores if model.classes is None else softmax(scores, axis=0)


class Shuffling:
    """`columns` holds some encoded rows, with shape (inputs, rows)."""

    def __init__(self, model: Model, columns: Array) -> None:
        self.model, self.columns = model, columns
        self.baseline = predictions(self.model, columns)

    def _with(self, place: int, values: Array | float) -> Array:
        changed = self.columns.copy()
        changed[place] = values
        return predictions(self.model, changed)

    def sizes(self) -> dict[int, float]:
        """The root-mean-square change on shuffling each input that is read, largest first."""
        rng = np.random.default_rng(0)
        sizes = {}
        for place in self._likeliest(used_inputs(self.model.outputs)):
            shuffled = self._with(place, rng.permutation(self.columns[place]))
            change = (shuffled - self.baseline).ravel()
            sizes[place] = float(norm(change / np.sqrt(change.size), check_finite=False))
        return dict(sorted(sizes.items(), key=lambda item: -item[1]))

    def _likeliest(self, places: list[int]) -> list[int]:
        """Those whose mean differs most between the rows with high and with low predictions."""
        if len(places) <= MOST_INPUTS:
            return places
        ranks = self.columns[places].argsort(axis=1).argsort(axis=1)
        high = self.baseline[-1] > np.median(self.baseline[-1])
        lean = np.abs(ranks @ (high - high.mean()))
        return [places[k] for k in np.argsort(-lean)[:MOST_INPUTS]]


def sizes_of(estimator: Any, columns: Array) -> dict[int, float]:
    """By the places of the inputs that are read, largest first.

    They are mean absolute contributions, if the model can explain itself, and else from these rows.
    """
    model, background = estimator.model_, estimator._fitted.background
    if background is None:
        return Shuffling(model, columns).sizes()
    sizes = mean_sizes(model, background).mean(axis=0).tolist()
    return {at: sizes[at] for at in sorted(used_inputs(model.outputs), key=lambda at: -sizes[at])}
