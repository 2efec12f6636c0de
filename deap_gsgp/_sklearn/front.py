"""A front as sympy sees it: each member's simplified formula, and its complexity."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import pandas as pd

from .._core.model import Model
from .._search.selection import Candidate, count_constants
from .._search.state import FitState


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


def front_table(state: FitState) -> pd.DataFrame:
    """The members that no shorter one equals, shortest first."""
    rows = []
    for candidate in state.candidates:
        size, formula = _simplified(candidate.model)
        rows.append((size, candidate.error, dict(formula) if candidate.model.classes else formula))
    table = pd.DataFrame(rows, columns=["complexity", "error", "formula"])
    table = table.sort_values(["complexity", "error"], kind="stable")
    keeps = table["error"] < table["error"].cummin().shift(fill_value=math.inf)
    keeps.iloc[0] = True
    return table[keeps].reset_index(drop=True)
