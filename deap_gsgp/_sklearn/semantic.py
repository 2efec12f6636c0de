"""The default search, as a regressor and a classifier."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import pandas as pd

from .._climb.stopping import EDV, Rule
from .._core.checks import check_count
from .._core.model import Model
from .._search.default import DefaultSearch
from .._search.problem import Problem
from .._search.running import Plan, Search
from .._search.selection import Candidate, count_constants
from .._search.settings import SETTINGS
from .._search.term_sampler import Stagnation, read_functions
from .base import Climber, with_settings
from .tasks import Classifier, Regressor


@lru_cache(maxsize=128)  # a walk along the front asks about each member many times
def _simplified(model: Model) -> tuple[int, Any]:
    from .._export.compact import complexity  # sympy is slow to import
    from .._export.formula import simplify

    formula = simplify(model)
    return complexity(formula), formula


@dataclass(frozen=True)
class ComplexityLimit:
    most: int

    def __call__(self, candidate: Candidate) -> bool:
        # Simplifying a long average is slow, and never merges this many of its numbers.
        is_hopeless = count_constants(candidate.scores) > 100 + 4 * self.most
        return not is_hopeless and _simplified(candidate.model)[0] <= self.most

    def __str__(self) -> str:
        return f"a complexity of {self.most} or less"


@with_settings
class Semantic(Climber):
    """
    :param max_complexity: The most items in `sympy.preorder_traversal(self.sympy())`.
    :param functions: The names, such as "sin", that the formula may use beside + − ×.
    :param stop: "tie", which here is `Stagnation()`; "edv"; a callable; a list; or None.
    """

    max_complexity: int | None = None
    functions: Iterable[str] | None = None
    stop: Any = "tie"
    max_iter: int = 100
    sample_size: int = 120
    _settings = SETTINGS

    def _check_settings(self) -> None:
        if self.max_complexity is not None:
            check_count("max_complexity", self.max_complexity, 1)
        read_functions(self.functions)
        super()._check_settings()

    def _named_rules(self) -> dict[str, Rule]:
        return {"tie": Stagnation(), "edv": EDV()}

    def _search(self, problem: Problem, plan: Plan) -> Search:
        most, start = self.max_complexity, getattr(self, "start", None)
        limit = None if most is None else ComplexityLimit(most)
        functions = read_functions(self.functions)
        return DefaultSearch(problem, plan, functions, start, limit, self._settings)

    @property
    def front_(self) -> pd.DataFrame:
        """`complexity`, training `error` and `formula` of each model that no shorter one equals."""
        rows = []
        for member in self._fitted.candidates:
            size, formula = _simplified(member.model)
            rows.append((size, member.error, dict(formula) if member.model.classes else formula))
        table = pd.DataFrame(rows, columns=["complexity", "error", "formula"])
        table = table.sort_values(["complexity", "error"], kind="stable")
        return table[table["error"].cummin().diff() != 0].reset_index(drop=True)

    def at_complexity(self, n: int) -> Self:
        """A fitted copy that holds the best member of `front_` with a complexity of at most n."""
        limit, twin = ComplexityLimit(check_count("n", n, 1)), copy.copy(self)
        twin.max_complexity, twin._state = int(n), self._fitted.within(limit)
        return twin


@with_settings
class SemanticRegressor(Regressor, Semantic):
    """The default search: accurate without tuning, and its result is a formula.

    :param start: A sympy expression in the columns' names. Its constants are refitted, and the
        search goes on from it.
    :param loss: What the fit minimises: "squared_error".
    """

    start: Any = None
    loss: str = "squared_error"


@with_settings
class SemanticClassifier(Classifier, Semantic):
    """The default search on class scores, under log loss."""
