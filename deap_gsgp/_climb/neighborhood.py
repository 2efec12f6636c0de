"""One generation's sample of neighbours, as the stopping rules see it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np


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
        count = self.errors.size
        if not count or not self.errors.shape == self.deviations.shape == (count,):
            raise ValueError("A neighbourhood needs one error and one deviation per neighbour.")
        self.improving = self.errors < current_error
        n_improving = self.improving.tobytes().count(1)  # several times quicker than a NumPy call
        n_steadier = (self.improving & (self.deviations < current_deviation)).tobytes().count(1)
        #: The share of the neighbours that improve.
        self.tie = n_improving / count
        #: The share of the improving neighbours that also lower the deviation.
        self.edv = n_steadier / n_improving if n_improving else 0.0
        if math.isnan(current_deviation):
            self.edv = math.nan
