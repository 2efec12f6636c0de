"""The kinds of climb: the paper's over trees and neurons, and the default search's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._climb.neighborhood import Neighborhood
from .._climb.randomness import Stream
from .._core.graph import Node, constant
from .._deap.individual import SemanticTree, memo_of
from .._deap.samplers import first_network, first_tree, individual_on, sampleNeurons, sampleTrees
from .._deap.space import Space
from .features import Features, Goal
from .ridge import Ridge
from .term_sampler import TermSampler, neighborhood_of

Sampled = tuple[Neighborhood, float]


@dataclass
class TreeRecipe:
    spaces: Sequence[Space]
    sample_size: int
    step: float | str
    is_priced = False

    def first(self, space: Space, rng: Stream) -> SemanticTree:
        return first_tree(self.sample_size, space, rng)

    def sample(self, individual: SemanticTree, price: float, space: Space, rng: Stream) -> Sampled:
        return sampleTrees(individual, self.sample_size, space, self.step, rng=rng), price


@dataclass
class NeuronRecipe:
    spaces: Sequence[Space]
    sample_size: int
    step: float | str
    bias: bool
    is_priced = False

    def first(self, space: Space, rng: Stream) -> SemanticTree:
        return first_network(self.sample_size, space, self.step, self.bias, rng)

    def sample(self, individual: SemanticTree, price: float, space: Space, rng: Stream) -> Sampled:
        return sampleNeurons(individual, self.sample_size, space, self.step, self.bias, rng), price


@dataclass
class TermRecipe:
    """A climb by `sampleTerms` that adds its terms to `base`, a formula over the space's inputs."""

    spaces: Sequence[Space]
    features: Features
    functions: frozenset[int]
    sample_size: int
    base: Node
    is_priced = True

    def __post_init__(self) -> None:
        self._sampler = TermSampler(self.features)

    def first(self, space: Space, rng: Stream) -> SemanticTree:
        return individual_on(space, self.base)

    def sample(self, individual: SemanticTree, price: float, space: Space, rng: Stream) -> Sampled:
        settings = (self.sample_size, space, space, self.functions, rng)
        neighborhood, fit = self._sampler.sample(individual, *settings)
        held = individual if neighborhood.best is None else neighborhood.best
        return neighborhood, fit.priced_error - memo_of(held, space).error


@dataclass
class RidgeRecipe:
    """A climb whose one neighbour is a Newton step of a ridge regression on all inputs."""

    spaces: Sequence[Space]
    features: Features
    functions: frozenset[int]
    is_priced = True

    def __post_init__(self) -> None:
        self._ridge = Ridge(self.features, self.functions)
        self._settled: tuple[Space, Node] | None = None

    def first(self, space: Space, rng: Stream) -> SemanticTree:
        return individual_on(space, constant(0.0))

    def sample(self, individual: SemanticTree, price: float, space: Space, rng: Stream) -> Sampled:
        ridge, error = self._ridge, memo_of(individual, space).error + price
        if self.features.n_inputs and self._settled != (space, individual._root):
            goal = Goal.of(space, self.features, constant(0.0))
            start = ridge.coefficients(individual._root) / goal.unit
            coefficients, cost = ridge.step(goal.objective, start)
            if goal.as_error(cost + goal.settings.least_ridge_saving) < error:
                priced = float(goal.as_error(cost))
                winner = ridge.node(coefficients * goal.unit)
                found = neighborhood_of(individual, space, error, np.array([priced]), winner)
                return found, priced - memo_of(found.best, space).error
            self._settled = space, individual._root
        return neighborhood_of(individual, space, error, np.array([error]), None), price
