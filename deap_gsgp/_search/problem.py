"""From checked training data to the spaces that the climbs work in."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from xxhash import xxh3_128

from .._core.primitives import Array
from .._data.frame import Frame
from .._data.losses import Loss, SquaredError
from .._data.table import Table, standardize
from .._deap.language import Language
from .._deap.loss_space import LossSpace
from .._deap.space import Space


@dataclass
class Problem:
    """`target` is in the user's units, or holds each row's place in `classes`.

    There is a space for each formula: one, or one for each class if there are over two.
    """

    table: Table
    target: Any
    weights: Array | None
    loss: Loss
    classes: Any
    standardizes: bool
    n_jobs: int | None

    def __post_init__(self) -> None:
        table, weights, loss = self.table, self.weights, self.loss
        targets, offsets, scale = loss.targets(self.target), [0.0], 1.0
        if not loss.keeps_units:
            offsets = loss.best_constants(self.target, weights)
        elif self.standardizes:
            targets = [self.target.copy()]
            offsets[0], factor = standardize(targets[0], weights)
            scale = 1 / factor if factor else 1.0
        features = tuple(table.features)
        self.frame = Frame(table.columns, features, loss, tuple(offsets), scale, self.classes)
        language = Language([f"x{place}" for place in range(len(features))])

        def space(target: Array, offset: float) -> Space:
            data = language, table.inputs, target, weights, None, self.n_jobs
            if type(loss) is SquaredError:
                return Space(*data)
            return LossSpace(loss, *data).with_offset(0.0 if loss.keeps_units else offset)

        self.spaces = list(map(space, targets, offsets))

    @property
    def fingerprint(self) -> str:
        frame = self.frame
        content = xxh3_128(self.spaces[0].fingerprint.encode())
        content.update(ascii(([each.name for each in frame.columns], frame.labels)).encode())
        content.update(b"".join(feature.digest for feature in frame.features))
        content.update(np.ascontiguousarray(self.target).data)
        return content.hexdigest()
