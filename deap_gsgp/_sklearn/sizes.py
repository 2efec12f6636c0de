"""How large candidates are once they are written out: limits on that, and the front as a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import pandas as pd

from .._model.model import Model
from .._select.candidate import Candidate, count_constants


class WrittenFormula(NamedTuple):
    formula: Any
    complexity: int
    length: int


@lru_cache(maxsize=256)  # a walk along the front asks about each member many times
def written(model: Model) -> WrittenFormula:
    from .._export.compact import complexity, length  # sympy is slow to import
    from .._export.formula import simplify
    from .._export.unseen_pieces import for_known_labels

    formula = simplify(model)
    printed = for_known_labels(formula, model) if model.is_template else formula
    return WrittenFormula(formula, complexity(printed), length(printed))


@dataclass(frozen=True)
class SizeLimit:
    """Either may be None. A limit on length admits only plain formulas and laws."""

    complexity: int | None
    length: int | None

    def __bool__(self) -> bool:
        return self.complexity is not None or self.length is not None

    def __call__(self, candidate: Candidate) -> bool:
        if self.length is not None and (
            not candidate.is_plain or written(candidate.model).length > self.length
        ):
            return False
        if self.complexity is None:
            return True
        # Simplifying a long average is slow, and never merges this many of its numbers.
        is_hopeless = count_constants(candidate.scores) > 100 + 4 * self.complexity
        return not is_hopeless and written(candidate.model).complexity <= self.complexity

    def __str__(self) -> str:
        limits = (
            f"a {name} of {most} or less" for name, most in vars(self).items() if most is not None
        )
        return " and ".join(limits)


def front_table(candidates: Sequence[Candidate], by_length: bool) -> pd.DataFrame:
    """`front_`, with each row's candidate as `member`."""
    rows = []
    for member in (each for each in candidates if each.is_plain or not by_length):
        formula, complexity, length = written(member.model)
        formula = dict(formula) if member.model.classes else formula
        rows.append((complexity, member.error, formula, length, member.is_plain, member))
    names = ["complexity", "error", "formula", "length", "plain", "member"]
    order = ["length" if by_length else "complexity", "error"]
    table = pd.DataFrame(rows, columns=names).sort_values(order, kind="stable")
    return table[table["error"].cummin().diff() != 0].reset_index(drop=True)
