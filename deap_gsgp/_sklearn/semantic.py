"""The default search, as a regressor and a classifier."""

import copy
from collections.abc import Iterable
from typing import Any, Self

import pandas as pd

from .._climb.stopping import EDV, Rule
from .._core.checks import check_count
from .._data.trends import read_trends
from .._search.choosing import Brief
from .._search.default import DefaultSearch
from .._search.plain_search import PlainSearch
from .._search.problem import Problem
from .._search.running import Plan, Search, WarmStartError
from .._search.settings import SETTINGS, Settings
from .._search.term_sampler import Stagnation, read_functions
from .base import Climber, with_settings
from .sizes import SizeLimit, front_table
from .tasks import Classifier, Regressor


@with_settings
class Semantic(Climber):
    """
    :param max_complexity: The most items in `sympy.preorder_traversal(self.sympy())`.
    :param max_length: Fit one plain formula or law of at most this length: its mentions of
        columns, plus its numbers other than 0, 1 and −1.
    :param functions: The names, such as "sin", that the formula may use beside + − ×.
    :param monotonic_cst: Such as `{"age": 1}`: on any row, the prediction never falls (1) or
        rises (−1) with that column. For two classes it is the odds of the second.
    :param stop: "tie", which here is a `Stagnation` that suits each climb; "edv"; a callable;
        a list; or None.
    """

    max_complexity: int | None = None
    max_length: int | None = None
    functions: Iterable[str] | None = None
    monotonic_cst: Any = None
    stop: Any = "tie"
    max_iter: int = 100
    sample_size: int = 120
    _settings = SETTINGS

    def _check_settings(self) -> None:
        for name in ("max_complexity", "max_length"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), 1)
        read_functions(self.functions)
        super()._check_settings()

    def _sampling(self) -> Settings:
        return self._settings

    def _climbs_plainly(self) -> bool:
        """A fit goes on as it began: a copy from `at_length` still holds the accurate climbs."""
        if self.warm_start and self.__sklearn_is_fitted__():
            return self._fitted.ensemble is None
        return self.max_length is not None

    def _named_rules(self, patience: int | None) -> dict[str, Rule]:
        return {"tie": Stagnation(patience) if patience else Stagnation(), "edv": EDV()}

    def _search(self, problem: Problem, plan: Plan) -> Search:
        limit = SizeLimit(self.max_complexity, self.max_length)
        functions, start = read_functions(self.functions), getattr(self, "start", None)
        brief = Brief(functions, start, limit or None, self.max_length, self._settings)
        problem.trends = read_trends(self.monotonic_cst, problem.table.columns)
        if self._climbs_plainly() and self.max_length is None:
            raise WarmStartError(
                "This fit began with max_length, so warm_start needs one. Set warm_start=False to "
                "fit afresh."
            )
        return (PlainSearch if self._climbs_plainly() else DefaultSearch)(problem, plan, brief)

    @property
    def front_(self) -> pd.DataFrame:
        """Each model that no smaller one equals, smallest first.

        It has their `complexity`, training `error`, `formula` and `length`, and whether each is
        `plain`: a plain formula or a law. Under `max_length` it has only those, by their length.
        """
        return self._front().drop(columns="member")

    def _front(self) -> pd.DataFrame:
        members = self._fitted.candidates
        return front_table(members, self.max_length is not None and self._holds_plain())

    def _holds_plain(self) -> bool:
        return any(member.is_plain for member in self._fitted.candidates)

    def at_complexity(self, n: int) -> Self:
        """A fitted copy that holds the best member of `front_` with a complexity of at most n."""
        return self._within(SizeLimit(check_count("n", n, 1), None))

    def at_length(self, n: int) -> Self:
        """A fitted copy that holds the best plain formula or law with a length of at most n."""
        limit = SizeLimit(None, check_count("n", n, 0))  # the formula 0 has no length
        if not self._holds_plain():
            raise ValueError(
                "This model holds no plain formula: it is a checkpoint, max_time cut it short, or "
                "an earlier release saved it. Fit it again."
            )
        return self._within(limit)

    def _within(self, limit: SizeLimit) -> Self:
        twin = copy.copy(self)
        twin._state, twin.max_complexity = self._fitted.within(limit), limit.complexity
        if limit.length is not None:
            twin.max_length = max(limit.length, 1)
        elif self._fitted.ensemble is not None:
            twin.max_length = None
        return twin


@with_settings
class SemanticRegressor(Regressor, Semantic):
    """The default search: accurate without tuning, and its result is a formula.

    :param start: A sympy expression in the columns' names. Its constants are refitted, and the
        search goes on from it.
    :param loss: What the fit minimises: "squared_error", "absolute_error", "quantile", or with a
        log link "poisson", "gamma" or "tweedie". For claims, y is the rate and `sample_weight`
        the exposure.
    :param quantile: For that loss, the share of the target that should lie below the prediction.
    :param power: For "tweedie", from 1 to 3: the variance grows as the mean to this power.
    """

    start: Any = None
    loss: str = "squared_error"
    quantile: float | None = None
    power: float = 1.5


@with_settings
class SemanticClassifier(Classifier, Semantic):
    """The default search on class scores, under log loss."""
