"""What a fit measures on its rows, so that its models can be explained without them."""

from collections.abc import Iterable, Sequence

import numpy as np

from .._core.graph import Node
from .._data.training import TrainingData
from .._engine.algebra import times
from .._engine.evaluation import evaluate
from .._model.background import Background, marginals_of
from .._model.model import Model
from .separation import Layers, Separation

_VALUES_AT_ONCE = 2**21


def components_of(models: Iterable[Model]) -> list[Node]:
    """The functions of one column whose means explain these models."""
    sums = (total for model in models for total in Layers.of(model).sums)
    return list({x.node: None for total in sums for x in Separation(total).components})


@np.errstate(all="ignore")
def background_of(models: Sequence[Model], data: TrainingData) -> Background | None:
    """For explaining any of these models, which were fitted to the data.

    None if one has no structure, as when a warm start keeps the model of an old file.
    """
    if any(model.structure is None for model in models):
        return None
    nodes, rows, columns = components_of(models), data.rows, data.table.columns
    shares, length = rows.weights / rows.weights.sum(), _VALUES_AT_ONCE // (len(nodes) + 1) + 1
    means = np.zeros(len(nodes))
    for start in range(0, rows.size if nodes else 0, length):
        own = slice(start, start + length)
        means += times(evaluate(nodes, rows.columns[:, own]), shares[own])
    marginals = marginals_of(columns, rows.columns, rows.weights)
    return Background(
        marginals,
        dict(zip(nodes, means.tolist(), strict=True)),
        bool(data.constraints.max_interaction),
    )
