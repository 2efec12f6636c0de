"""How large candidates are once they are written out: limits on that, and the front as a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._core.graph import Node, in_order
from .._core.lookup import Lookup
from .._core.primitives import CONST
from .._model.model import Model
from .._select.candidate import Candidate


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


def _count_numbers(scores: Sequence[Node]) -> int:
    """Other than simple ones such as 2 and 0.5."""
    nodes = in_order(scores)
    ops = np.frombuffer(b"".join(node.ops for node in nodes), np.uint8)
    sizes = np.abs(np.frombuffer(b"".join(node.args for node in nodes))[ops == CONST])
    tables = (x for node in nodes for x in node.functions if isinstance(x, Lookup))
    return int(((sizes > 10) | (sizes % 0.5 != 0)).sum()) + sum(len(x.values) for x in tables)


@dataclass(frozen=True)
class SizeLimit:
    """Either may be None. A limit on length admits only short formulas."""

    complexity: int | None
    length: int | None

    def __bool__(self) -> bool:
        return self.complexity is not None or self.length is not None

    def __call__(self, candidate: Candidate) -> bool:
        if self.length is not None and (
            not candidate.is_short or written(candidate.model).length > self.length
        ):
            return False
        if self.complexity is None:
            return True
        # Simplifying a long average is slow, and never merges this many of its numbers.
        is_hopeless = _count_numbers(candidate.scores) > 100 + 4 * self.complexity
        return not is_hopeless and written(candidate.model).complexity <= self.complexity

    def __str__(self) -> str:
        limits = (
            f"a {name} of {most} or less" for name, most in vars(self).items() if most is not None
        )
        return " and ".join(limits)


def front_table(candidates: Sequence[Candidate], by_length: bool) -> pd.DataFrame:
    """`front_`, with each row's candidate as `member`."""
    rows = []
    for member in (each for each in candidates if each.is_short or not by_length):
        formula, complexity, length = written(member.model)
        formula = dict(formula) if member.model.classes else formula
        rows.append((complexity, member.error, formula, length, member.is_plain, member))
    names = ["complexity", "error", "formula", "length", "plain", "member"]
    order = ["length" if by_length else "complexity", "error"]
    table = pd.DataFrame(rows, columns=names).sort_values(order, kind="stable")
    if by_length:  # a longer one must pay for its length
        costs = table.assign(cost=[member.cost for member in table["member"]])
        costs = costs.sort_values(["length", "cost"], kind="stable")["cost"]
        table = table.loc[costs.index[costs.cummin().diff() != 0]]
    return table[table["error"].cummin().diff() != 0].reset_index(drop=True)
