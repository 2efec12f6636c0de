"""The generations of `eaSemantic` under tournament selection, each made all at once."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._climb.loop import Climb
from ..._climb.neighborhood import Brood
from ..._climb.randomness import Rng, draw_seed
from ..._core.graph import constant
from ..._core.primitives import Array
from ..._data.frame import Frame
from ..._engine.breeding import NO_PARENT
from ..._engine.evaluation import evaluate
from ..._engine.growth import Shape
from ..._engine.samples import Trees
from ..individual import SemanticTree, become, memo_of, new_individual
from ..methods import OneFormula, Recipe
from ..psets import ramped
from ..signal_ratio import differences, explained
from ..space import Space
from ..variants import BARE_TREE, MASK, Form
from .lineage import Chain, Members, Part, chains_of, node_of
from .term_store import TermStore


@dataclass(frozen=True)
class Breeding:
    """A child is a crossover with `p_crossover`; else it inflates with `p_inflate`, or deflates.

    A first individual is a random tree, whose outputs have no bound. With `starts_level` it is
    instead a mutation of the scaled target's mean, which is 1 for a product and else 0.
    """

    size: int
    elitism: int
    tournament_size: int
    form: Form
    p_crossover: float
    p_inflate: float
    steps: tuple[float, float]
    shape: Shape
    starts_level: bool


class Population:
    """`outputs` has a row for each of the `chains`, and `scores` a column: error and deviation."""

    def __init__(self, space: Space, breeding: Breeding) -> None:
        self.space, self.breeding = space, breeding
        self.chains: list[Chain] = []
        self._store = TermStore(space.columns, space.n_jobs)
        self._deflates = breeding.p_inflate < 1
        self._spare = np.empty((0, space.n_rows))

    def first(self, space: Space, rng: Rng) -> SemanticTree:
        size, shape = self.breeding.size, self.breeding.shape
        if self.breeding.starts_level:
            shares = np.random.default_rng(draw_seed(rng)).random(size)
            level = Part(constant(float(self.breeding.form.multiplies)))
            return self.adopt([(level, part) for part in self._mutations(shares, rng)[1]])
        ramp = ramped(min(1, shape.max_depth), shape.max_depth, shape.leaf_probability)
        trees = space.language.grow(size, BARE_TREE, ramp, rng)
        return self.adopt([(Part(trees, index),) for index in range(size)])

    def adopt(self, chains: list[Chain]) -> SemanticTree:
        """Go on from these individuals, and return the best."""
        if self._deflates:
            parts = list(dict.fromkeys(part for chain in chains for part in chain))
            self._store.reserve(len(parts), ())
            self._store.add(parts)
        nodes = list(map(node_of, chains))
        self._become(chains, evaluate(nodes, self.space.columns, self.space.n_jobs))
        return self._leader()

    def _become(self, chains: list[Chain], outputs: Array) -> None:
        self.chains, self.outputs = chains, outputs
        self.scores = self.space._scoring.measure(outputs)

    def _leader(self) -> SemanticTree:
        space, best = self.space, int(self.scores[0].argmin())
        node = node_of(self.chains[best])
        leader = new_individual(node, space.language.vocabulary)
        become(leader, node, self.outputs[best].copy(), space)
        return leader

    def _mutations(self, shares: Array, rng: Rng) -> tuple[Trees | None, list[Part]]:
        """One for each of these shares of the way from the least step to the greatest."""
        if not len(shares):
            return None, []
        breeding, (low, high) = self.breeding, self.breeding.steps
        trees = self.space.language.grow(len(shares), breeding.form, breeding.shape, rng)
        steps = enumerate((low + (high - low) * shares).tolist())
        return trees, [Part(trees, index, step, trees.multiplies) for index, step in steps]

    def _masks(self, count: int, rng: Rng) -> tuple[Trees | None, list[Part]]:
        trees = self.space.language.grow(count, MASK, self.breeding.shape, rng) if count else None
        return trees, [Part(trees, index) for index in range(count)] if trees else []

    def _winners(self, draws: Array) -> Any:
        """Of tournaments whose entrants are drawn along the first axis."""
        entrants = (draws * len(self.chains)).astype(np.intp)
        return entrants[self.scores[0][entrants].argmin(axis=0), np.arange(draws.shape[1])]

    def sample(self, current: SemanticTree, space: Space, rng: Rng) -> Brood:
        breeding, before, store = self.breeding, self.scores, self._store
        elite = before[0].argsort(kind="stable")[: breeding.elitism].tolist()
        shape = 3 + 2 * breeding.tournament_size, breeding.size - len(elite)
        draws = np.random.default_rng(draw_seed(rng)).random(shape)
        crosses = draws[0] < breeding.p_crossover
        inflates = ~crosses & (draws[1] < breeding.p_inflate)
        firsts = seconds = self._winners(draws[3::2])
        if n_crossings := np.count_nonzero(crosses):
            seconds = np.where(crosses, self._winners(draws[4::2]), firsts)

        trees, mutations = self._mutations(draws[2][inflates], rng)
        mask_trees, masks = self._masks(int(n_crossings), rng)
        store.reserve(len(mutations) + 2 * len(masks), self.chains if self._deflates else ())
        store.add(mutations, trees)
        store.add(masks, mask_trees)

        choices = (each.tolist() for each in (firsts, seconds, crosses, inflates, draws[2]))
        chains, sources = _children(self.chains, zip(*choices, strict=True), mutations, masks)
        counts = np.array(list(map(len, sources)), np.int64)
        is_changed, ends = counts > 0, counts.cumsum()
        plans = np.zeros((breeding.size, 4), np.int64)
        plans[: len(elite), 0], plans[: len(elite), 1] = elite, NO_PARENT
        own = plans[len(elite) :].T
        own[0] = np.where(crosses | inflates | ~is_changed, firsts, NO_PARENT)
        own[1], own[2], own[3] = np.where(crosses, seconds, NO_PARENT), ends - counts, ends
        self._carry_out([self.chains[at] for at in elite] + chains, plans, sources)

        better = np.where(before[0][seconds] < before[0][firsts], seconds, firsts)[is_changed]
        changed = len(elite) + np.flatnonzero(is_changed)
        has_leader = elite and self.scores[0].argmin() == 0
        best = None if has_leader else self._leader()
        brood = Brood(before[:, better], self.scores[:, changed], best, len(better))
        if len(changed):
            brood._explained = [partial(self._explained, current, changed, better)]
        return brood

    def _explained(self, model: SemanticTree, children: Any, parents: Any) -> tuple[float, float]:
        outputs = [self.outputs[at] for at in children], [self._spare[at] for at in parents]
        return explained(memo_of(model, self.space), differences(*outputs))

    def _carry_out(self, chains: list[Chain], plans: Any, sources: list[Chain]) -> None:
        shape = len(chains), self.space.n_rows
        children = self._spare if self._spare.shape == shape else np.empty(shape)
        self._store.breed(plans, sources, self.outputs, children)
        if self._deflates and len(crossed := (plans[:, 1] != NO_PARENT).nonzero()[0]):
            self._store.add([chains[child][0] for child in crossed], children[crossed])
        self._spare = self.outputs
        self._become(chains, children)


def _children(
    parents: list[Chain], choices: Iterable[Any], mutations: list[Part], masks: list[Part]
) -> tuple[list[Chain], list[Chain]]:
    """Each child's chain, and the parts that its outputs are worked out from."""
    chains, sources = [], []
    for first, second, is_crossing, is_inflation, share in choices:
        chain = parents[first]
        source: Chain = ()
        if is_inflation:
            source = (mutations.pop(),)
            chain += source
        elif is_crossing:
            source = (masks.pop(),)
            chain = (source[0].crossing(chain, parents[second]),)
        elif len(chain) > 1:  # with no mutation to lose, the child is a copy
            gone = 1 + int(share * (len(chain) - 1))
            source = chain = chain[:gone] + chain[gone + 1 :]
        chains.append(chain)
        sources.append(source)
    return chains, sources


class Evolution(OneFormula):
    """A population as the loop sees it: the model is its best individual."""

    def __init__(
        self, space: Space, breeding: Breeding, frame: Frame, key: tuple[int, int], climb: Climb
    ) -> None:
        self._population = population = Population(space, breeding)
        super().__init__(Recipe([space], population.first, population.sample), frame, key, climb)

    @property
    def members(self) -> Members | None:
        return Members(self._population.chains) if self._population.chains else None

    def resume(self) -> SemanticTree:
        return self._population.adopt(chains_of(self.climb.members(self.climb.gen)))
