"""How much of a model's residuals its neighbours explain together, beside what chance would."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from .._core.primitives import Array
from .._engine.algebra import cross, factorize
from .space import Space

#: The changes that a sample makes to a model's outputs, a row for each neighbour, on some rows.
Block = tuple[Array, slice]

_MOST_NEIGHBOURS = 100  # the work grows with their square
_BLOCK_ROWS = 1024
# As a share of each change's own energy. Without it, as many neighbours as rows explain anything.
_RIDGE = 0.1


def differences(children: Sequence[Array], parents: Sequence[Array]) -> Iterator[Block]:
    pairs = list(zip(children, parents, strict=True))[:_MOST_NEIGHBOURS]
    for start in range(0, len(pairs[0][0]) if pairs else 0, _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        yield np.array([child[rows] - parent[rows] for child, parent in pairs]), rows


@np.errstate(all="ignore")
def explained(space: Space, semantics: Array, changes: Iterable[Block]) -> tuple[float, float]:
    """The neighbours' joint score statistic, and its exact mean over random signs of the residuals.

    A residual is the slope of a row's weighted loss, so this serves every loss.
    """
    residuals = space._loss.derivatives(space.target, semantics + space._offset)[0]
    residuals = residuals * (1.0 if space.weights is None else space.weights)
    residuals, gram, score = residuals / np.abs(residuals).max(), np.zeros((1, 1)), np.zeros(1)
    for block, rows in changes:
        parts = block[:_MOST_NEIGHBOURS] * residuals[rows]
        gram, score = gram + cross(parts, parts), score + parts.sum(axis=1)
    kept = np.flatnonzero((gram.diagonal() > 0) & np.isfinite(gram.diagonal()))
    sizes = np.sqrt(gram.diagonal()[kept])
    gram = gram[np.ix_(kept, kept)] / sizes / sizes[:, None]
    whitener, _, gain = factorize(gram, score[kept] / sizes, np.full(len(kept), _RIDGE), 0.0, 0.0)
    return gain, len(kept) - _RIDGE * float((whitener**2).sum())
