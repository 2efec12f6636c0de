"""The losses. A formula computes a score, and its loss says what a score means and costs."""

import math
from typing import Any

import numpy as np

from .._core.checks import unknown_name
from .._core.graph import Node
from .._core.primitives import Array
from .arrays import moments


class Loss:
    """A link and a deviance. A new loss needs `name`, `deviances` and `derivatives`.

    Scores may have leading axes, for several models at once, and may be float32.
    """

    name: str
    #: What `error` is called in a report.
    metric = "deviance"
    #: Whether the target may be standardised: scores and `error` are then both in its units.
    keeps_units = False
    #: Whether the level of the noise is unknown, and is estimated from the fit.
    has_dispersion = False
    #: With a total deviance below this, no fit is usefully better.
    negligible = 0.0

    def deviances(self, target: Array, scores: Array) -> Array:
        """Each row's deviance: −2 log likelihood, from 0 for a perfect score."""
        raise NotImplementedError

    def derivatives(self, target: Array, scores: Array) -> tuple[Array, Array | float]:
        """Of half of each row's deviance: how fast it falls with the score, and its curvature."""
        raise NotImplementedError

    def check(self, target: Array) -> None:
        """Raise ValueError for a target that the loss does not admit."""

    def link(self, score: Node) -> Node:
        """The model's output for a score."""
        return score

    def scores_of(self, predictions: Array) -> Array:
        """The scores that give these predictions."""
        return predictions

    def error(self, mean_deviance: Any) -> Any:
        """The figure to report."""
        return mean_deviance

    def mean_deviance(self, error: Any) -> Any:
        """Undo `error`."""
        return error

    def targets(self, target: Array) -> list[Array]:
        """The target of each of the model's formulas."""
        return [target]

    def best_constants(self, target: Array, weights: Array | None) -> list[float]:
        """The best constant score for each formula."""
        return self.scores_of(np.array([moments(target, weights)[0]])).tolist()

    def bounds(
        self, target: Array, weights: Array | None, observations: float, overshoot: float
    ) -> tuple[float, float] | None:
        """The least and greatest score that the rows support, if there are such."""
        margin = overshoot * (target.max() - target.min())
        with np.errstate(all="ignore"):
            ends = self.scores_of(np.array([target.min() - margin, target.max() + margin]))
        return (ends.item(0), ends.item(1)) if np.isfinite(ends).all() else None

    def signs(self, target: Array, scores: Array) -> Array:
        """1 where a score is too low, and −1 where it is too high."""
        return np.sign(self.derivatives(target, scores)[0])

    def measure(self, target: Array, scores: Array, weights: Array | None) -> float:
        """The error of a whole model, which has a row of scores for each of its outputs."""
        return float(self.error(np.average(self.deviances(target, scores[0]), weights=weights)))

    def misfit(self, mean_deviance: Any) -> Any:
        """−2 log likelihood for each observation, up to a constant."""
        return np.log(mean_deviance) if self.has_dispersion else mean_deviance

    def error_at(self, misfit: Any) -> Any:
        """The error of a model with this misfit."""
        return self.error(np.exp(np.minimum(misfit, 700.0)) if self.has_dispersion else misfit)


class SquaredError(Loss):
    name, metric = "squared_error", "RMSE"
    keeps_units = has_dispersion = True

    def deviances(self, target: Array, scores: Array) -> Array:
        return np.square(target - scores)

    def derivatives(self, target: Array, scores: Array) -> tuple[Array, float]:
        return target - scores, 1.0

    def error(self, mean_deviance: Any) -> Any:
        return np.sqrt(mean_deviance)

    def mean_deviance(self, error: Any) -> Any:
        return np.square(error)

    def measure(self, target: Array, scores: Array, weights: Array | None) -> float:
        return math.hypot(*moments(target - scores[0], weights))  # the squares could overflow


class LogLoss(Loss):
    """A whole model's target is each row's class, from 0, and its softmax gives the chances.

    One formula's target is 1 for its class and 0 for the rest, and its score is the log odds.
    Two classes need only the second's formula.
    """

    name, metric = "log_loss", "log loss"
    # One row's deviance on the border. Below it the classes are separated, and all that is left
    # to gain is confidence without end.
    negligible = 2 * math.log(2)

    def deviances(self, target: Array, scores: Array) -> Array:
        margins = scores * (2 * target - 1)
        size = np.abs(margins)
        margins -= size  # twice the margin of a row on the wrong side; NaN if it is infinite
        tail = np.exp(-np.minimum(size, 80, out=size), out=size)
        # NumPy vectorises log but not log1p, which float32 is too coarse to need.
        tail = np.log1p(tail, out=tail) if tail.dtype == np.float64 else np.log(tail + 1)
        tail *= 2
        return np.subtract(tail, margins, out=tail)

    def derivatives(self, target: Array, scores: Array) -> tuple[Array, Array]:
        chance = (1 + np.tanh(scores / 2)) / 2
        return target - chance, chance * (1 - chance)

    def scores_of(self, predictions: Array) -> Array:
        return np.log(np.maximum(predictions, np.finfo(float).eps))

    def error(self, mean_deviance: Any) -> Any:
        return mean_deviance / 2

    def mean_deviance(self, error: Any) -> Any:
        return 2 * error

    def targets(self, target: Array) -> list[Array]:
        count = int(target.max()) + 1
        return [(target == code).astype(float) for code in range(int(count == 2), count)]

    def best_constants(self, target: Array, weights: Array | None) -> list[float]:
        priors = np.log(np.bincount(target, weights))  # type: ignore[arg-type]
        return (priors[1:] - priors[0] if len(priors) == 2 else priors - priors.mean()).tolist()

    def bounds(
        self, target: Array, weights: Array | None, observations: float, overshoot: float
    ) -> tuple[float, float] | None:
        """A table supports no odds much longer than its own count of rows."""
        prior, *others = self.best_constants(target, weights)
        longest = math.log(max(observations / 2, 100)) + abs(prior)
        return None if others else (-longest, longest)

    def signs(self, target: Array, scores: Array) -> Array:
        return 2 * target - 1

    def measure(self, target: Array, scores: Array, weights: Array | None) -> float:
        return float(np.average(self.of_classes(target, scores), weights=weights))

    def of_classes(self, target: Any, scores: Array) -> Array:
        """Each row's log loss under the softmax of a whole model's scores."""
        return log_sum_exp(scores - scores[target, np.arange(len(target))])


def log_sum_exp(scores: Array) -> Array:
    """Over the classes; scipy's takes longer than a whole sample on a small table."""
    highest = scores.max(axis=0)
    return highest + np.log(np.exp(scores - highest).sum(axis=0))


SQUARED_ERROR, LOG_LOSS = SquaredError(), LogLoss()
REGRESSION_LOSSES: dict[str, Loss] = {loss.name: loss for loss in [SQUARED_ERROR]}


def regression_loss(name: Any) -> Loss:
    if not isinstance(name, str) or name not in REGRESSION_LOSSES:
        raise unknown_name("loss", name, REGRESSION_LOSSES)
    return REGRESSION_LOSSES[name]
