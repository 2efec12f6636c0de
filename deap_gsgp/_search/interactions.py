"""Pairs and triples of inputs that act together, although none of them tells much by itself.

No search that adds one factor at a time can see those: a product of centred columns, a parity, or
a slope whose sign follows a label.
"""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from .._core.primitives import Array
from .._core.substitution import used_inputs
from .._engine.algebra import cross
from .._fit.linear_view import LinearView
from .._fit.noise_model import NoiseModel
from .._settings import ROWS

# Some places among the frame's features.
Interaction = tuple[int, ...]
_MOST = 4
_WORK = 3e8  # multiplications for all the pairs, and as many for all the triples


def _standard(rows: Array, weights: Array) -> Array:
    """Of mean 0 and variance 1, with far values drawn in, since a product magnifies them."""
    for limit in (3.0, np.inf):
        rows = rows - np.average(rows, axis=1, weights=weights)[:, None]
        deviations = np.sqrt(np.average(rows * rows, axis=1, weights=weights))
        rows = (rows / np.maximum(deviations, 1e-12)[:, None]).clip(-limit, limit)
    return rows


class _Screen:
    """A gain is about the χ² of one product, in the residuals of the inputs that act alone."""

    def __init__(self, inputs: Array, targets: Array, weights: Array) -> None:
        inputs, targets, roots = (
            _standard(inputs, weights),
            _standard(targets, weights),
            weights**0.5,
        )
        self.inputs, self._weights = inputs.astype(np.float32), weights.astype(np.float32)
        self._targets = targets * weights
        alone = self.gains_alone([(at,) for at in range(len(inputs))])
        strong = np.argsort(-alone)[: min((alone > self.chance(1)).sum(), len(weights) // 4)]
        design = np.vstack([roots, inputs[strong] * roots])
        left = LinearView.of(design, roots).unexplained(targets * roots) / roots
        self._residuals = (_standard(left, weights) * weights).astype(np.float32)

    def chance(self, size: int) -> float:
        """The gain that the best of all the products of so many inputs seldom has by chance."""
        return 2 * math.log(max(math.comb(len(self.inputs), size), 1)) + 4 + 2 * len(self._targets)

    def gains_alone(self, products: list[Interaction], among: Any = None) -> Array:
        """In the target itself, unless it is `among` other rows."""
        values = np.array([self.inputs[list(each)].prod(axis=0) for each in products], float)
        alongs = cross(values, np.asarray(self._targets if among is None else among, float))
        return (alongs**2).sum(axis=1) / (values * values @ self._weights + 1e-9)

    def best(self, stem: Interaction, n_rows: int) -> Iterator[Interaction]:
        """The stem times the best pairs of later inputs, as the first rows show them."""
        first = stem[-1] + 1 if stem else 0
        parent = self.inputs[list(stem), :n_rows].prod(axis=0)
        later: Any = np.ascontiguousarray(self.inputs[first:, :n_rows])
        alongs = (cross(later * (parent * x[:n_rows]), later, True) for x in self._residuals)
        gains = np.tril(sum(each * each for each in alongs), -1).ravel()
        count = min(1 if stem else 4 * _MOST, gains.size)
        for place in np.argpartition(-gains, count - 1)[:count].tolist():
            if gains[place] > 0:
                yield (*stem, *(first + at for at in divmod(place, len(later))[::-1]))

    def hidden(self) -> Iterator[tuple[float, Interaction]]:
        """With its gain, each product that passes chance, and tells more than any of its parts."""
        (width, length), found = self.inputs.shape, list[Interaction]()
        for size, stems in ((2, [()]), (3, [(at,) for at in range(width - 2)])):
            n_rows = int(_WORK / len(self._targets) / max(math.comb(width, size), 1))
            if n_rows >= min(length, ROWS.front // 4):
                found += [product for stem in stems for product in self.best(stem, n_rows)]
        gains = self.gains_alone(found, self._residuals).tolist() if found else []
        for gain, product in zip(gains, found, strict=True):
            if gain > self.chance(len(product)):
                parts = [x for n in range(1, len(product)) for x in combinations(product, n)]
                is_new = gain > self.gains_alone(parts, self._residuals).max() + self.chance(0)
                alone = self.gains_alone([product, *parts])
                if is_new and alone[1:].max() < alone[0] + self.chance(1):
                    yield gain, product


def hidden_interactions(noise: NoiseModel) -> list[Interaction]:
    """The strongest few, each on other columns."""
    data, rows = noise.data, noise.sample(ROWS.smooth)
    features, loss = data.frame.features, data.loss
    if len(features) < 2 or rows.size < 4 or rows.target[0] == rows.target[-1]:
        return []
    # By ranks, so that a few large targets cannot make a product seem to matter.
    ranks = (rows.weights.cumsum() - rows.weights / 2) / rows.observations
    ties = np.unique(rows.target, return_inverse=True)[1]
    ranks = (np.bincount(ties, ranks * rows.weights) / np.bincount(ties, rows.weights))[ties]
    rows = rows._replace(target=ranks) if loss.has_dispersion else rows
    rows = rows.take(np.random.default_rng(0).permutation(rows.size))
    targets = np.array(loss.targets(rows.target), float)
    screen = _Screen(
        data.encoded(rows), targets[np.argsort(-targets.sum(axis=1))[:4]], rows.weights
    )
    chosen: dict[tuple[int, ...], Interaction] = {}
    for _, product in sorted(screen.hidden(), reverse=True):
        if len(columns := used_inputs(features[at] for at in product)) == len(product):
            chosen.setdefault(tuple(columns), product)
    return list(chosen.values())[:_MOST]
