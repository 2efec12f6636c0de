"""One generation's sample of neighbours, as the stopping rules see it."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._core.primitives import Array
from .._data.arrays import moments
from .._data.losses import LOG_LOSS, Loss, SquaredError


def error_deviation(loss: Loss, target: Array, scores: Array, weights: Array | None) -> float:
    """That of a space, for scores on rows of their own. Several classes have a row of scores each.

    It is the deviation of the absolute errors, or under another loss of the signed losses.
    """
    if scores.ndim > 1:
        signs = LOG_LOSS.signs(target == np.arange(len(scores))[:, None], scores)
        signed = signs * LOG_LOSS.of_classes(target, scores)
        signed -= np.average(signed, axis=1, weights=weights)[:, None]
        return float(np.sqrt(np.average((signed**2).mean(axis=0), weights=weights)))
    if isinstance(loss, SquaredError):
        each = np.abs(target - scores)
    else:
        each = loss.signs(target, scores) * loss.error(loss.deviances(target, scores))
    return moments(each, weights)[1] * math.sqrt(len(each) / max(len(each) - 1, 1))


class Neighborhood:
    """The errors and error deviations of a model and of its sampled neighbours.

    A sampler fills in the arguments; `best` is the best improving neighbour, or None. Before the
    stopping rules see it, the climber makes the move and sets the rest:

    - `gen`: the generation's number;
    - `model` and `error`: the individual that the climber now holds, and its training error;
    - `logbook`: a record for each generation so far, this one included;
    - `elapsed`: the seconds since the call began.
    """

    gen: int = 0
    model: Any = None
    logbook: Sequence[dict[str, Any]] = ()
    elapsed: float = 0.0
    _run: Any = None  # what a checkpoint saves
    # For each sample in it: what that explains of the residuals, and what chance would.
    _explained: Sequence[Callable[[], tuple[float, float]]] = ()
    # In a sample of ours, it builds the neighbour in a place, or gives None if it cannot.
    _neighbour: Callable[[int], Any] | None = None

    def __init__(
        self,
        current_error: float,
        current_deviation: float,
        errors: Any,
        deviations: Any,
        best: Any = None,
    ) -> None:
        self.current_error = self.error = current_error
        self.current_deviation, self.best = current_deviation, best
        self.errors, self.deviations = np.asarray(errors, float), np.asarray(deviations, float)
        count = self._nevals = self.errors.size
        if not count or not self.errors.shape == self.deviations.shape == (count,):
            raise ValueError("A neighbourhood needs one error and one deviation per neighbour.")
        self._compare(math.isnan(current_deviation))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_explained": (), "_neighbour": None}

    @cached_property
    def signal(self) -> float:
        """What the neighbours together explain of the residuals, over what chance would.

        It is worked out when first read, which in a run must be within its own generation. It is
        NaN if the neighbours' outputs are unknown, and 0 if none of them changes anything.
        """
        if not self._explained:
            return math.nan
        found, by_chance = np.sum([measure() for measure in self._explained], axis=0)
        return float(found / by_chance) if by_chance else 0.0

    def _rescale(self, factor: float) -> None:
        """Into another unit, which leaves the shares as they are."""
        self.current_error *= factor
        self.current_deviation *= factor
        with np.errstate(over="ignore"):  # a hopeless neighbour's error may become infinite
            self.errors = self.errors * factor
            if "deviations" in vars(self):
                self.deviations = self.deviations * factor

    def _compare(self, lacks_deviation: bool) -> None:
        self.improving = self.errors < self.current_error
        is_steadier = self.improving & (self.deviations < self.current_deviation)
        n_improving = self.improving.tobytes().count(1)  # several times quicker than a NumPy call
        #: The share of the neighbours that improve.
        self.tie = n_improving / self.errors.size if self.errors.size else math.nan
        #: The share of the improving neighbours that also lower the deviation.
        self.edv = is_steadier.tobytes().count(1) / n_improving if n_improving else 0.0
        if lacks_deviation:
            self.edv = math.nan


class LazyNeighborhood(Neighborhood):
    """Its neighbours were scored without their outputs, so a deviation is dear.

    Those of the improving ones are measured when a rule or a callback first reads `deviations` or
    `edv`. The generation's record has NaN for that share until then. `measure` takes a place.
    """

    def __init__(
        self,
        current_error: float,
        current_deviation: float,
        errors: Any,
        measure: Callable[[int], float],
        best: Any = None,
    ) -> None:
        super().__init__(current_error, current_deviation, errors, errors, best)
        del self.deviations, self.edv
        self._measure, self._unit = measure, 1.0

    def __getattr__(self, name: str) -> Any:
        if name not in ("deviations", "edv"):
            raise AttributeError(name)
        is_for_the_record = name == "edv" and not self.logbook
        return math.nan if is_for_the_record else getattr(self.measured(), name)

    def __getstate__(self) -> dict[str, Any]:
        return Neighborhood.__getstate__(self.measured()) | {"_measure": None}

    def _rescale(self, factor: float) -> None:
        super()._rescale(factor)
        self._unit *= factor

    @np.errstate(all="ignore")
    def measured(self) -> Self:
        if "edv" not in vars(self):
            places = np.flatnonzero(self.improving).tolist()
            found = [self._unit * self._measure(place) for place in places]
            self.deviations = np.full(self.errors.size, math.nan)
            self.deviations[self.improving] = found
            self.edv = int(np.less(found, self.current_deviation).sum()) / max(len(found), 1)
            if self.logbook:
                self.logbook[self.gen]["edv"] = self.edv
        return self


class Brood(Neighborhood):
    """A generation's children, each beside its better parent. With none, both shares are NaN.

    `parents` and `children` each hold a row of errors and one of deviations, and `best` is the
    population's best individual if that has changed.
    """

    population: Sequence[Any] = ()

    def __init__(self, parents: Any, children: Any, best: Any, nevals: int) -> None:
        self.current_error, self.current_deviation = parents[0], parents[1]
        self.errors, self.deviations = children[0], children[1]
        self.best, self._nevals = best, nevals
        self._compare(not self.errors.size or math.isnan(parents.item(1, 0)))
