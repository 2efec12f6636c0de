"""Which of very many columns a search reads."""

import math
from collections.abc import Sequence

import numpy as np

from .._core.substitution import used_inputs
from .._data.arrays import moments
from .._data.training import TrainingData
from .._gsgp.spaces import table_spaces
from .interactions import Interaction


def promising_columns(
    data: TrainingData, most: int, interactions: Sequence[Interaction] = ()
) -> list[int]:
    """The columns that vary; of more than `most`, those that tell most, alone or together."""
    sources = [used_inputs([feature]) for feature in data.frame.features]
    merits = dict.fromkeys(sorted({place for source in sources for place in source}), 0.0)
    if len(merits) <= most:
        return list(merits)
    spaces = table_spaces(data)
    weights = np.ones(spaces[0].n_rows) if spaces[0].weights is None else spaces[0].weights
    targets = np.array([space.target for space in spaces])
    targets = (targets - np.average(targets, axis=1, weights=weights)[:, None]) * weights
    for source, values in zip(sources, spaces[0].columns, strict=True):
        for shape in (values, np.abs(values)) if len(source) == 1 else ():  # a start reads several
            along = np.square((targets * shape).sum(axis=1)).sum()
            merit = along / (moments(shape, weights)[1] ** 2 + 1e-9)
            merits[source[0]] = max(merits[source[0]], merit)
    merits |= {x: math.inf for each in interactions for at in each for x in sources[at]}
    return sorted(sorted(merits, key=merits.__getitem__)[-most:])
