"""An estimator's climb as the loop sees it, over one formula or over one for each class."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .._climb.loop import Climb
from .._climb.neighborhood import LazyNeighborhood, Neighborhood, error_deviation
from .._climb.randomness import Stream
from .._core.graph import Node, constant
from .._data.frame import Frame
from .._data.losses import LOG_LOSS, log_sum_exp
from .individual import SemanticTree, memo_of
from .samplers import individual_on
from .space import Space


class Recipe(NamedTuple):
    """A climb's space for each formula, how a formula starts there, and how it is sampled."""

    spaces: Sequence[Any]
    first: Callable[..., SemanticTree]  # of space and rng
    sample: Callable[..., Neighborhood]  # of individual, space and rng


class OneFormula:
    """A regression, or two classes. Errors are reported in the user's units."""

    def __init__(self, recipe: Recipe, frame: Frame, key: tuple[int, int], climb: Climb) -> None:
        self.recipe, self.spaces, self.key, self.climb = recipe, recipe.spaces, key, climb
        self.offsets, self.scale = frame.offsets, frame.scale
        self.n_formulas, self._latest = len(recipe.spaces), list[Neighborhood]()

    def _price(self) -> dict[str, float]:
        """What the formulas' size adds to the error, where the recipe charges for it."""
        prices = [each.price for each in self._latest if hasattr(each, "price")]
        return {"price": math.fsum(prices) * self.scale} if prices else {}

    def _latest_individuals(self) -> list[SemanticTree]:
        return list(map(individual_on, self.spaces, self.climb.stages[self.climb.gen]))

    def resume(self) -> Any:
        return self._latest_individuals()[0]

    def pruned(self, prune: Callable[[SemanticTree, Space], SemanticTree]) -> Any:
        """The latest model, with few terms."""
        return prune(self._latest_individuals()[0], self.spaces[0])

    def first(self) -> Any:
        return self.recipe.first(space=self.spaces[0], rng=Stream(*self.key, 0))

    def constant(self) -> Any:
        """The best constant, for a target that never varies."""
        space = self.spaces[0]
        level = space._loss.best_constants(space.target, None)[0] - space._offset
        return individual_on(space, constant(float(level)))

    def sample(self, current: Any, gen: int) -> Neighborhood:
        found = self.recipe.sample(current, space=self.spaces[0], rng=Stream(*self.key, gen))
        self._latest = [found]
        if self.scale != 1:
            found._rescale(self.scale)
        return found

    def describe(self, current: Any) -> tuple[tuple[Node, ...], dict[str, Any]]:
        memo = memo_of(current, self.spaces[0])
        measures = {"error": memo.error * self.scale, "deviation": memo.deviation * self.scale}
        return (current._root,), measures | self._price()


class FormulaPerClass(OneFormula):
    """Softmax. Each generation samples for each class in turn, with the other scores held fixed.

    As a function of one score, the softmax loss is a constant plus the binary loss of that class
    against the rest, so any recipe for two classes serves.
    """

    def _scores(self, individuals: Sequence[SemanticTree]) -> Any:
        scores = np.repeat(np.array(self.offsets)[:, None], self.spaces[0].n_rows, axis=1)
        for place, individual in enumerate(individuals):
            scores[place] += individual.semantics
        return scores

    def _against_the_rest(self, place: int, individuals: Sequence[SemanticTree]) -> Space:
        rest = log_sum_exp(np.delete(self._scores(individuals), place, axis=0))
        return self.spaces[place].with_offset(self.offsets[place] - rest)

    def resume(self) -> Any:
        return self._latest_individuals()

    def pruned(self, prune: Callable[[SemanticTree, Space], SemanticTree]) -> Any:
        individuals = self.resume()
        for place, individual in enumerate(individuals):
            individuals[place] = prune(individual, self._against_the_rest(place, individuals))
        return individuals

    def first(self) -> Any:
        rng = Stream(*self.key, 0)
        individuals: list[SemanticTree] = []
        for place in range(len(self.spaces)):
            space = self._against_the_rest(place, individuals)
            individuals.append(self.recipe.first(space=space, rng=rng))
        return individuals

    def sample(self, current: Any, gen: int) -> Neighborhood:
        rng, moved, before = Stream(*self.key, gen), list(current), self.climb.records[-1]
        errors, self._latest = [], (parts := list[Neighborhood]())
        for place, individual in enumerate(current):
            space = self._against_the_rest(place, moved)
            parts.append(found := self.recipe.sample(individual, space=space, rng=rng))
            errors.append(before["error"] + (found.errors - found.current_error))
            moved[place] = individual if found.best is None else found.best

        @cache
        def deviations() -> Any:
            changes = [each.deviations - each.current_deviation for each in parts]
            return before["deviation"] + np.concatenate(changes)

        given = before["error"], before["deviation"], np.concatenate(errors)
        best = None if moved == current else moved
        whole = (
            LazyNeighborhood(*given, lambda place: deviations()[place], best)
            if isinstance(parts[0], LazyNeighborhood)
            else Neighborhood(*given, deviations(), best)
        )
        whole._explained = [measure for each in self._latest for measure in each._explained]
        return whole

    def describe(self, current: Any) -> tuple[tuple[Node, ...], dict[str, Any]]:
        weights = self.spaces[0].weights
        labels = np.array([space.target for space in self.spaces]).argmax(axis=0)
        rows = labels, self._scores(current), weights
        measures = {"error": LOG_LOSS.measure(*rows), "deviation": error_deviation(LOG_LOSS, *rows)}
        return tuple(individual._root for individual in current), measures | self._price()


def method_of(recipe: Recipe, frame: Frame, key: tuple[int, int], climb: Climb) -> OneFormula:
    return (OneFormula if len(recipe.spaces) == 1 else FormulaPerClass)(recipe, frame, key, climb)
