"""The climbs of the default search: several over terms, and one ridge regression."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._climb.neighborhood import Neighborhood
from .._climb.randomness import Stream
from .._core.graph import Node, constant
from .._core.primitives import SIN, TANH
from .._deap.individual import SemanticTree, memo_of, new_individual
from .._deap.logistic import LogisticSpace
from .._deap.space import Space
from .features import MAX_ROWS, Features, Goal, thinned
from .ridge import MAX_SIDE, Ridge
from .term_sampler import TermSampler, neighborhood_of

MOST_CLIMBS, FEWEST_CLIMBS = 8, 3
# Rows times formulas times climbs. More rows need less averaging, and a label says less than
# a number.
_ROW_BUDGET, _LABEL_BUDGET = 900, 4000
_WIDE_SHARE = 0.8  # of a wide table's rows, for each climb
_MANY_CLASSES = 5
RIDGE_VOTES = 0.6  # for each climb over terms; more where inputs outnumber rows


def _individual(node: Node, space: Space) -> SemanticTree:
    individual = new_individual(node, space.language.vocabulary)
    memo_of(individual, space)
    return individual


@dataclass
class TermRecipe:
    """A climb by `sampleTerms` that adds its terms to `base`, a formula over the space's inputs."""

    spaces: list[Space]
    features: Features
    functions: frozenset[int]
    sample_size: int
    base: Node = field(default_factory=lambda: constant(0.0))
    votes: float = 1.0

    def __post_init__(self) -> None:
        self._sampler = TermSampler(self.features)

    def first(self, space: Space, rng: Stream, notes: dict[str, Any]) -> SemanticTree:
        notes["price"] = 0.0
        return _individual(self.base, space)

    def sample(
        self, individual: SemanticTree, space: Space, rng: Stream, notes: dict[str, Any]
    ) -> Neighborhood:
        settings = (self.sample_size, space, space, self.functions, rng)
        neighborhood, fit = self._sampler.sample(individual, *settings)
        held = individual if neighborhood.best is None else neighborhood.best
        notes["price"] = fit.priced_error - memo_of(held, space).error
        return neighborhood


@dataclass
class RidgeRecipe:
    """A climb whose one neighbour is a Newton step of a ridge regression on all inputs."""

    spaces: list[Space]
    features: Features
    functions: frozenset[int]
    votes: float

    def __post_init__(self) -> None:
        self._ridge = Ridge(self.features, self.functions)
        self._settled: tuple[Space, Node] | None = None

    def first(self, space: Space, rng: Stream, notes: dict[str, Any]) -> SemanticTree:
        notes.update(price=0.0, size=0.0)
        return _individual(constant(0.0), space)

    def sample(
        self, individual: SemanticTree, space: Space, rng: Stream, notes: dict[str, Any]
    ) -> Neighborhood:
        error = memo_of(individual, space).error + notes["price"]
        if self.features.n_inputs and self._settled != (space, individual._root):
            goal = Goal.of(space, self.features, constant(0.0))
            start = self._ridge.coefficients(individual._root) / goal.unit
            coefficients, deviance, size = self._ridge.step(goal, start)
            if deviance + size < self._ridge.deviance(goal, start) + notes["size"] - 0.5:
                priced = float(goal.as_error(deviance + size))
                notes.update(price=priced - float(goal.as_error(deviance)), size=size)
                errors = np.array([min(priced, math.nextafter(error, 0))])
                winner = self._ridge.node(coefficients * goal.unit)
                return neighborhood_of(individual, space, error, errors, winner)
            self._settled = space, individual._root
        return neighborhood_of(individual, space, error, np.array([error]), None)


def _is_wide(spaces: list[Space]) -> bool:
    """Whether chance decides which inputs a climb finds, so that many differing ones pay."""
    n_rows, n_inputs = spaces[0].n_rows, spaces[0].n_inputs
    return len(spaces) == 1 and 50 < n_inputs <= MAX_SIDE and 40 <= n_rows < 2 * n_inputs


def _count_climbs(spaces: list[Space]) -> int:
    space = spaces[0]
    if _is_wide(spaces):
        return 2 * MOST_CLIMBS
    budget = _LABEL_BUDGET if isinstance(space, LogisticSpace) else _ROW_BUDGET
    count = budget // (space.n_rows * len(spaces))
    return max(FEWEST_CLIMBS if len(spaces) <= _MANY_CLASSES else 1, min(MOST_CLIMBS, count))


def default_recipes(spaces: list[Space], functions: frozenset[int], sample_size: int) -> list[Any]:
    """On many rows, or on a wide table, each climb takes its own sample of them."""
    count = _count_climbs(spaces)
    per_climb = max(MAX_ROWS // len(spaces), MAX_ROWS // 4)
    whole = Features.of(spaces[0]) if spaces[0].n_rows <= per_climb else None

    def rows(seed: int, most: int = per_climb) -> tuple[list[Space], Features]:
        sample = thinned(spaces, seed, most)
        return sample, whole if whole and sample is spaces else Features.of(sample[0])

    most = int(_WIDE_SHARE * spaces[0].n_rows) if _is_wide(spaces) else per_climb
    recipes: list[Any] = [
        TermRecipe(*rows(seed, most), functions, sample_size) for seed in range(count)
    ]
    # A polynomial makes the most readable short formulas.
    recipes.append(TermRecipe(*rows(count), functions - {TANH, SIN}, sample_size))
    most = MAX_SIDE if spaces[0].n_inputs > MAX_SIDE else per_climb
    sample, features = rows(0, most)
    width = min(features.n_inputs / features.observations, 2.5)
    votes = RIDGE_VOTES * (1 + width) * len(recipes)
    return [*recipes, RidgeRecipe(sample, features, functions, votes)]
