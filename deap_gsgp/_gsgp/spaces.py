"""The semantic spaces in which an estimator climbs: one, or one for each of over two classes."""

from typing import Any

from .._core.primitives import Array
from .._data.arrays import Inputs
from .._data.rows import Rows
from .._data.table import standardize
from .._data.training import TrainingData
from .._engine.evaluation import evaluate
from .language import Language
from .space import Space
from .vocabulary import Vocabulary


def table_spaces(data: TrainingData) -> list[Space]:
    target = data.target
    if data.is_product:
        target = data.frame.climbed(target)
    elif data.loss.keeps_units and data.standardizes:
        standardize(target := target.copy(), data.weights)
    return _spaces(data, data.table.inputs, target, data.weights)


def sample_spaces(data: TrainingData, rows: Rows) -> list[Space]:
    inputs = Inputs.of(evaluate(data.frame.features, rows.columns))
    return _spaces(data, inputs, data.frame.climbed(rows.target), rows.weights)


def _spaces(data: TrainingData, inputs: Inputs, target: Any, weights: Array | None) -> list[Space]:
    loss = data.loss
    language = Language(Vocabulary([f"x{at}" for at in range(len(inputs.columns))]))

    def space(own: Array, offset: float) -> Space:
        made = Space(language, inputs, own, weights, None, data.n_jobs, loss)
        return made if loss.keeps_units else made.with_offset(offset)

    return list(map(space, loss.targets(target), data.frame.offsets))
