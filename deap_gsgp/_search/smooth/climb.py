"""A smooth climb or the ridge regression as a member of the average."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ..._climb.loop import Climb
from ..._core.graph import Node, apply, constant, variable
from ..._core.lazy import lazy
from ..._core.primitives import MUL
from ..._core.substitution import reads_inputs, substitute
from ..._data.frame import Frame
from ..._engine.evaluation import constant_values
from ..._gsgp.methods import OneFormula, Recipe, method_of
from ..._gsgp.samplers import individual_on
from ..._gsgp.space import Space
from ..._model.factors import Factor
from ..._model.sum_of_products import SumOfProducts, Term
from .features import Features
from .ridge import Ridge
from .sampler import TermSampler, fit_of
from .smooth_fit import deflation_path
from .terms import SmoothTerms, read_terms

_MOST_STAGES = 12  # that a climb of several formulas gives to the front


class SmoothClimb:
    """`sampleTerms` in a space for each score, whose inputs are the frame's."""

    def __init__(
        self, frame: Frame, spaces: Sequence[Space], features: Features, functions: frozenset[int]
    ) -> None:
        self._frame, self._spaces, self._functions = frame, spaces, functions
        self.features = features

    def method(self, key: tuple[int, int], climb: Climb, size: int, has_start: bool) -> OneFormula:
        """If it `has_start`, that is the last input."""
        base, space = constant(0.0), self._spaces[0]
        if has_start and space._loss.keeps_units:
            slope = np.average(space.columns[-1] * space.target, weights=space.weights)
            base = apply(MUL, float(slope), variable(space.n_inputs - 1))
        sample = partial(TermSampler(self.features).sample, n=size, functions=self._functions)
        return self._method(key, climb, base, sample)

    def _method(self, key: tuple[int, int], climb: Climb, base: Node, sample: Any) -> OneFormula:
        recipe = Recipe(self._spaces, lambda space, rng: individual_on(space, base), sample)
        return method_of(recipe, self._frame, key, climb)

    @lazy
    def _raw_features(self) -> list[Node]:
        return substitute(self.features.nodes, self._frame.inputs)

    def _structure(self, scores: Sequence[SmoothTerms], unit: float) -> SumOfProducts:
        pairs = []
        for score, terms in enumerate(scores):
            pairs += [(Term(score, x), size) for x, size in terms.pairs(self._raw_features, unit)]
            if reads_inputs(terms.base):
                (base,) = substitute([terms.base], self._frame.inputs)
                pairs.append((Term(score, (Factor.of(base),)), 1.0))
            else:
                pairs.append((Term(score), constant_values([terms.base]).item()))
        return SumOfProducts((), (), len(scores)).with_terms(pairs)

    def structure(self, stage: Sequence[Node]) -> SumOfProducts:
        """Over the user's columns, in the units of the climbs."""
        return self._structure([read_terms(node, self.features, 1.0) for node in stage], 1.0)

    def shorter_forms(self, climb: Climb) -> Iterator[tuple[SumOfProducts, float]]:
        """Each with its priced error if it may run wild, else 0."""
        if len(self._spaces) > 1:
            for stage in _earlier_stages(climb):
                yield self.structure(stage), 0.0
            return
        for fit in deflation_path(
            fit_of(climb.stages[climb.gen][0], self._spaces[0], self.features)
        ):
            has_product = max(map(len, fit.terms.products)) > 1
            structure = self._structure([fit.terms], fit.goal.unit)
            yield structure, fit.priced_error * has_product


class RidgeClimb(SmoothClimb):
    def __init__(
        self, frame: Frame, spaces: Sequence[Space], features: Features, functions: frozenset[int]
    ) -> None:
        self._ridge = Ridge(features, functions)
        super().__init__(frame, spaces, self._ridge.features, functions)

    def method(self, key: tuple[int, int], climb: Climb, size: int, has_start: bool) -> OneFormula:
        return self._method(key, climb, constant(0.0), self._ridge.sample)


def _earlier_stages(climb: Climb) -> list[tuple[Node, ...]]:
    stages = list(dict.fromkeys(climb.stages[: climb.gen + 1]))
    places = np.unique(np.geomspace(1, len(stages), _MOST_STAGES).round().astype(int))
    chosen = [stages[place - 1] for place in places]
    # The classes move in turn, and the states between are the shortest formulas.
    for before, after in pairwise(stages[:3]):
        moved = range(1, min(len(after), _MOST_STAGES))
        chosen += [after[:count] + before[count:] for count in moved]
    return chosen
