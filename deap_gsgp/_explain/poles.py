"""Laws that have no mean when their columns are drawn independently."""

import warnings
from collections.abc import Iterator
from functools import lru_cache
from itertools import compress

from .._core.expansion import expand
from .._core.graph import Node, from_tokens, operands, subtree_end
from .._core.primitives import POWER, QUOTIENT, SQUARE
from .._core.substitution import used_inputs
from .._engine.evaluation import constant_values, evaluate
from .._model.background import Background
from .._model.formula import Formula
from .._model.model import Model
from .sampling import MOST_POINTS, made_up_rows
from .separation import multiplicands


def _divisors(score: Node) -> Iterator[Node]:
    """Each factor that it divides by, without any power."""
    tokens = list(expand(score))
    for at in (at for at, (op, _) in enumerate(tokens) if op in (QUOTIENT, POWER)):
        first, second = operands(from_tokens(tokens[at : subtree_end(tokens, at)]))
        if tokens[at][0] == POWER:
            is_inverse = not used_inputs([second]) and constant_values([second]) < 0
            yield from [first] * bool(is_inverse)
            continue
        for factor in multiplicands(second):
            own = list(factor.tokens())
            yield (
                from_tokens(own[1 : subtree_end(own, 1)])
                if own[0][0] in (SQUARE, POWER)
                else factor
            )


@lru_cache(maxsize=4)
def _meeting_at_a_pole(model: Model, background: Background) -> list[int]:
    """The places of the columns in any divisor that made-up rows take through 0."""
    scores = model.structure.scores if isinstance(model.structure, Formula) else ()
    joint = [x for score in scores for x in _divisors(score) if len(used_inputs([x])) > 1]
    if not joint:
        return []
    values = evaluate(joint, made_up_rows(model.columns, background, MOST_POINTS))
    return used_inputs(compress(joint, ((own < 0).any() and (own > 0).any() for own in values)))


def warn_of_poles(model: Model, background: Background) -> None:
    if names := [repr(model.columns[at].name) for at in _meeting_at_a_pole(model, background)]:
        warnings.warn(
            f"Drawn independently, {' and '.join(names)} reach a pole of the formula, so it has no "
            "mean and its contributions are arbitrary. Make that divisor a column, and fit again.",
            stacklevel=3,
        )
