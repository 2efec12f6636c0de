"""The default search, as a regressor and a classifier."""

import copy
from collections.abc import Iterable
from typing import Any, Self

import pandas as pd

from .._climb.stopping import EDV, Rule
from .._core.checks import check_count
from .._data.losses import Loss, regression_loss
from .._search.default import DefaultSearch
from .._search.problem import Training
from .._search.running import Plan, Search
from .._search.settings import SETTINGS
from .._search.term_sampler import Stagnation, read_functions
from .base import Climber
from .front import ComplexityLimit, front_table
from .tasks import Classifier, Regressor


class Semantic(Climber):
    _settings = SETTINGS

    def __init__(
        self,
        *,
        max_complexity: int | None = None,
        functions: Iterable[str] | None = None,
        stop: Any = "tie",
        max_iter: int = 100,
        sample_size: int = 120,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        """
        :param max_complexity: The most items in `sympy.preorder_traversal(self.sympy())`.
        :param functions: The names, such as "sin", that the formula may use beside + − ×.
        :param stop: "tie", which here is `Stagnation()`; "edv"; a callable; a list; or None.
        :param max_iter: The most generations of each climb; under `warm_start`, in all.
        :param sample_size: The neighbours sampled in each generation.
        :param max_time: The most seconds for the climbs, checked after each generation.
        :param warm_start: Go on from the fitted model, on the same data.
        :param n_jobs: Climbs to run at once, through joblib. The model does not depend on it.
        :param verbose: Show a progress bar on standard error.
        """
        self.max_complexity = max_complexity
        self.functions = functions
        self.stop = stop
        self.max_iter = max_iter
        self.sample_size = sample_size
        self.max_time = max_time
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _check_settings(self) -> None:
        if self.max_complexity is not None:
            check_count("max_complexity", self.max_complexity, 1)
        read_functions(self.functions)
        super()._check_settings()

    def _named_rules(self) -> dict[str, Rule]:
        return {"tie": Stagnation(), "edv": EDV()}

    def _search(self, training: Training, plan: Plan) -> Search:
        most, start = self.max_complexity, getattr(self, "start", None)
        limit = None if most is None else ComplexityLimit(most)
        functions = read_functions(self.functions)
        return DefaultSearch(training, plan, functions, start, limit, self._settings)

    @property
    def front_(self) -> pd.DataFrame:
        """`complexity`, training `error` and `formula` of each model that no shorter one equals."""
        return front_table(self._fitted)

    def at_complexity(self, n: int) -> Self:
        """A fitted copy that holds the best member of `front_` with a complexity of at most n."""
        limit, twin = ComplexityLimit(check_count("n", n, 1)), copy.copy(self)
        twin.max_complexity, twin._state = int(n), self._fitted.within(limit)
        return twin


class SemanticRegressor(Regressor, Semantic):
    """The default search: accurate without tuning, and its result is a formula."""

    def __init__(
        self,
        *,
        max_complexity: int | None = None,
        functions: Iterable[str] | None = None,
        start: Any = None,
        loss: str = "squared_error",
        stop: Any = "tie",
        max_iter: int = 100,
        sample_size: int = 120,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        """
        :param start: A sympy expression in the columns' names. Its constants are refitted, and
            the search goes on from it.
        :param loss: What the fit minimises: "squared_error".
        """
        super().__init__(
            max_complexity=max_complexity,
            functions=functions,
            stop=stop,
            max_iter=max_iter,
            sample_size=sample_size,
            max_time=max_time,
            warm_start=warm_start,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.start = start
        self.loss = loss

    __init__.__doc__ = f"{Semantic.__init__.__doc__}{__init__.__doc__}"

    def _scoring(self, y: Any) -> tuple[Any, Loss, Any]:
        loss = regression_loss(self.loss)
        loss.check(y)
        return y, loss, None


class SemanticClassifier(Classifier, Semantic):
    """The default search on class scores, under log loss."""

    def __init__(
        self,
        *,
        max_complexity: int | None = None,
        functions: Iterable[str] | None = None,
        class_weight: Any = None,
        stop: Any = "tie",
        max_iter: int = 100,
        sample_size: int = 120,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        """The settings are the regressor's, and `class_weight`: None, "balanced" or a dict."""
        super().__init__(
            max_complexity=max_complexity,
            functions=functions,
            stop=stop,
            max_iter=max_iter,
            sample_size=sample_size,
            max_time=max_time,
            warm_start=warm_start,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.class_weight = class_weight
