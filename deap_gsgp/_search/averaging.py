"""Join independent climbs into one formula: geometric crossover with constant masks."""

from collections.abc import Sequence

import numpy as np

from .._core.graph import Node, apply, balanced_sum, shared, used_inputs
from .._core.primitives import MAX, MIN, MUL

_NEGLIGIBLE = 0.2  # a climb left with less than this of a vote would only lengthen the formula


def share_out(losses: Sequence[float], votes: Sequence[float], sharpness: float) -> list[float]:
    """Weights that sum to 1, in proportion to votes · exp(−sharpness · loss), for log losses."""
    shares = np.array(votes) * np.exp(sharpness * (min(losses) - np.array(losses)))
    shares[shares < _NEGLIGIBLE] = 0.0
    return (shares / shares.sum()).tolist()


def weighted_sum(shares: Sequence[float], nodes: Sequence[Node]) -> Node:
    pairs = zip(shares, nodes, strict=True)
    return balanced_sum([apply(MUL, share, shared(node)) for share, node in pairs if share])


def bounded(node: Node, bounds: Sequence[float] | None) -> Node:
    if bounds is None or not used_inputs([node]):
        return node
    return apply(MIN, bounds[1], apply(MAX, bounds[0], shared(node)))
