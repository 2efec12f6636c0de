"""The losses. A formula computes a score, and its loss says what a score means and costs."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from .._core.checks import check_number, unknown_name
from .._core.graph import Node, apply, from_tokens, variable
from .._core.primitives import EXP, LN, Array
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
    #: Whether it is not smooth at a perfect score.
    has_corner = False
    #: With a total deviance below this, no fit is usefully better.
    negligible = 0.0
    #: Whether a weight is an exposure, and so never a count of equal rows.
    takes_exposure = False
    #: The estimator's argument that picks one of a family of losses, and its value for this one.
    setting: str | None = None
    level: float | None = None

    @property
    def noise_power(self) -> float:
        """The loss expects noise that grows as the prediction to this power."""
        return 0.0

    @cached_property
    def is_linked(self) -> bool:
        """Whether a score is the logarithm of the prediction."""
        return self.link(variable(0)) != variable(0)

    def at(self, level: Any) -> "Loss":
        """The member of the family for a value of its `setting`."""
        return self

    def deviances(self, target: Array, scores: Array) -> Array:
        """Each row's deviance: −2 log likelihood, from 0 for a perfect score."""
        raise NotImplementedError

    def derivatives(self, target: Array, scores: Array) -> tuple[Array, Array | float]:
        """Of half of each row's deviance: how fast it falls with the score, and its curvature.

        The curvature may be that which is expected, if the row's own is unruly.
        """
        raise NotImplementedError

    def expected_derivatives(self, target: Array, scores: Array) -> tuple[Array, Array | float]:
        """With a curvature that owes nothing to the row's own target, as a covariance needs."""
        return self.derivatives(target, scores)

    def check(self, target: Array) -> None:
        """Raise ValueError for a target that the loss does not admit."""

    def link(self, score: Node) -> Node:
        """The model's output for a score."""
        return score

    def predictions(self, scores: Array) -> Array:
        """The values of `link`."""
        return scores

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
        low, high = self.scores_of(np.array([target.min(), target.max()])).tolist()
        ends = low - overshoot * (high - low), high + overshoot * (high - low)
        return ends if np.isfinite(ends).all() else None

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


class Quantile(Loss):
    """The pinball loss, whose best prediction has a share `level` of the target below it."""

    name, metric, setting = "quantile", "pinball loss", "quantile"
    keeps_units = has_dispersion = has_corner = True
    level: float

    def __init__(self, level: float) -> None:
        self.level = level

    def at(self, level: Any) -> Loss:
        if level is None:
            raise ValueError('loss="quantile" needs quantile=, such as 0.9.')
        if check_number("quantile", level, 0, 1) in (0, 1):
            raise ValueError(f"quantile must lie between 0 and 1, not at {level}.")
        return Quantile(float(level))

    def deviances(self, target: Array, scores: Array) -> Array:
        return 2 * (target - scores) * (self.level - (target < scores))

    def derivatives(self, target: Array, scores: Array) -> tuple[Array, Array]:
        """The curvature is the residuals' density at zero, shared out among the nearer rows."""
        sizes = np.abs(target - scores)
        share = min(self.level, 1 - self.level) * min(3 * sizes.size**-0.25, 1.0)
        *middle, far = np.quantile(sizes, [share, 0.5, 0.9])
        near, typical = np.add(middle, 0.02 * min(sizes.mean(), far or math.inf) + 1e-300)
        nearness = typical / (sizes + typical)
        slopes = (self.level - (target < scores)) * (sizes > 0)
        return slopes, nearness * (np.mean(sizes <= near) / (2 * near) / nearness.mean())

    def expected_derivatives(self, target: Array, scores: Array) -> tuple[Array, float]:
        slopes, curvatures = self.derivatives(target, scores)
        return slopes, float(curvatures.mean())

    def error(self, mean_deviance: Any) -> Any:
        return mean_deviance / 2

    def mean_deviance(self, error: Any) -> Any:
        return 2 * error

    def best_constants(self, target: Array, weights: Array | None) -> list[float]:
        return [float(np.quantile(target, self.level, weights=weights, method="inverted_cdf"))]


class AbsoluteError(Quantile):
    name, metric, setting = "absolute_error", "MAE", None  # type: ignore[assignment]
    at, error, mean_deviance = Loss.at, Loss.error, Loss.mean_deviance


class Tweedie(Loss):
    """A log link, with a variance that grows as the mean to the power `level`."""

    name, metric, setting = "tweedie", "Tweedie deviance", "power"
    has_dispersion = takes_exposure = True
    level: float

    def __init__(self, level: float) -> None:
        self.level = level

    @property
    def noise_power(self) -> float:
        return self.level / 2

    def at(self, level: Any) -> Loss:
        return self if level is None else Tweedie(check_number("power", level, 1, 3))

    def deviances(self, target: Array, scores: Array) -> Array:
        # In the logarithm of mean over target, one form serves every power and loses no digits.
        power, is_zero = self.level, target == 0
        sizes = np.where(is_zero, 1.0, target)
        excess = scores - np.log(sizes)
        rise, fall = (np.expm1(k * excess) / k if k else excess for k in (2 - power, 1 - power))
        deviances = 2 * sizes ** (2 - power) * (rise - fall)
        if not is_zero.any():
            return deviances
        return np.where(is_zero, 2 * np.exp((2 - power) * scores) / (2 - power), deviances)

    def derivatives(self, target: Array, scores: Array) -> tuple[Array, Array | float]:
        curvatures = 1.0 if self.level == 2 else np.exp((2 - self.level) * scores)
        return (target * np.exp(-scores) - 1) * curvatures, curvatures

    def check(self, target: Array) -> None:
        if target.min() < 0 or (target.min() == 0 and self.level >= 2):
            wanted = "above 0" if self.level >= 2 else "of 0 or more"
            hint = " The tweedie loss, at a power below 2, admits zeros." * bool(target.min() == 0)
            raise ValueError(
                f"The {self.name} loss needs a target {wanted}, but it holds "
                f"{target.min():g}.{hint}"
            )
        if not target.any():
            raise ValueError(f"The {self.name} loss needs a target that is not always 0.")

    def link(self, score: Node) -> Node:
        is_logged = score.ops[0] == LN  # as a template's is
        return from_tokens([*score.tokens()][1:]) if is_logged else apply(EXP, score)

    def predictions(self, scores: Array) -> Array:
        return np.exp(scores)

    def scores_of(self, predictions: Array) -> Array:
        return np.log(np.maximum(predictions, 1e-300))

    def bounds(
        self, target: Array, weights: Array | None, observations: float, overshoot: float
    ) -> tuple[float, float] | None:
        """Where there are zeros, a table supports no rate far below one event in all its rows."""
        least = target.min() or moments(target, weights)[0] / max(observations, 100)
        low, high = math.log(least), math.log(target.max())
        return low - overshoot * (high - low), high + math.log1p(overshoot)


class Poisson(Tweedie):
    name, metric, setting = "poisson", "Poisson deviance", None  # type: ignore[assignment]
    at = Loss.at


class Gamma(Tweedie):
    name, metric, setting = "gamma", "gamma deviance", None  # type: ignore[assignment]
    at = Loss.at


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
        priors = np.log(np.bincount(target.astype(np.intp), weights))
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
_OTHERS = AbsoluteError(0.5), Quantile(0.5), Poisson(1.0), Gamma(2.0), Tweedie(1.5)
REGRESSION_LOSSES: dict[str, Loss] = {loss.name: loss for loss in [SQUARED_ERROR, *_OTHERS]}


def regression_loss(name: Any, settings: Mapping[str, Any]) -> Loss:
    """`settings` are an estimator's arguments. With no name, `quantile` or `power` implies one."""
    families = {loss.setting: loss for loss in REGRESSION_LOSSES.values() if loss.setting}
    given = {key: settings[key] for key in families if settings.get(key) is not None}
    if name is None:
        name = next((families[key] for key in given), SQUARED_ERROR).name
    if not isinstance(name, str) or name not in REGRESSION_LOSSES:
        raise unknown_name("loss", name, REGRESSION_LOSSES)
    family = REGRESSION_LOSSES[name]
    loss = family.at(given.get(family.setting or ""))
    for key, level in given.items():
        if not (isinstance(loss, type(families[key])) and loss.level == level):
            raise ValueError(
                f'{key}={level} is for loss="{families[key].name}", but the loss is "{name}". '
                "Leave one of them out."
            )
    return loss
