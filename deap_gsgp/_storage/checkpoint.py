"""A callback that saves a run as it goes."""

import copy
import time

from .._climb.neighborhood import Neighborhood
from .._core.atomic import PathLike, check_writable
from .._core.checks import check_count, check_number
from .model_file import save


class Checkpoint:
    """Pass as `callback=` to an algorithm or `fit`, to save every so many generations or seconds.

    With neither given it saves every minute. To go on, pass `resume=gs.load(path)` to the climber,
    or call `gs.load(path).fit(X, y)`: an estimator is saved with `warm_start=True`.
    """

    def __init__(
        self, path: PathLike, every: int | None = None, seconds: float | None = None
    ) -> None:
        check_writable(path)
        self.path = path
        self.every = None if every is None else check_count("every", every, 1)
        default = 60.0 if every is None else None
        self.seconds = default if seconds is None else check_number("seconds", seconds, 0)
        self._saved_at = time.monotonic()

    def __call__(self, neighborhood: Neighborhood) -> bool:
        counted = self.every is not None and neighborhood.gen % self.every == 0
        timed = self.seconds is not None and time.monotonic() - self._saved_at >= self.seconds
        if counted or timed:
            run = copy.copy(neighborhood._run(neighborhood))
            if hasattr(run, "warm_start"):  # a subclass may hide it from set_params
                run.warm_start = True
            save(run, self.path)
            self._saved_at = time.monotonic()
        return False
