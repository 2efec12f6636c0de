"""The generations of `eaSemantic` under tournament selection, each made all at once."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._climb.loop import Climb
from ..._climb.neighborhood import Brood
from ..._climb.randomness import Rng, draw_seed
from ..._core.graph import Node, constant, variable
from ..._core.primitives import REF, Array
from ..._core.substitution import WrittenSizes
from ..._data.frame import Frame
from ..._engine import breeding as kernels
from ..._engine.breeding import BETTER, DEFLATION, FIRST, KIND, OUTPUT, SECOND
from ..._engine.evaluation import evaluate
from ..._engine.growth import Shape
from ..._engine.program import for_trees
from ..._engine.samples import Trees
from ..fitness import SquaredScoring
from ..individual import SemanticTree, new_individual
from ..memos import fresh_memo
from ..methods import OneFormula, Recipe
from ..psets import ramped
from ..signal_ratio import differences, explained
from ..space import Space
from ..variants import BARE_TREE, MASK, Form
from .lineage import Chain, Members, Mutations, Part, chains_of, node_of
from .part_store import PartStore, vectors

_NO_TREES = Trees(np.empty(0, np.uint8), np.empty(0), np.empty(0, np.int64), 0)
_MOST_TOKENS = 12  # of a child's trees, beside its new random trees and its old mutations


@dataclass(frozen=True)
class Breeding:
    """A child is a crossover with `p_crossover`; else it inflates with `p_inflate`, or deflates.

    A first individual is a random tree, whose outputs have no bound. With `starts_level` it is
    instead a mutation of the scaled target's mean, which is 1 for a product and else 0. With no
    range of `steps`, each is optimal.
    """

    size: int
    elitism: int
    tournament_size: int
    form: Form
    p_crossover: float
    p_inflate: float
    steps: tuple[float, float] | None
    shape: Shape
    starts_level: bool


class Population:
    """`scores` has a column for each of the `members`: its error and its deviation.

    `outputs` has a row for each only if it `stores` them. Where all are made up of stored parts
    that would just fill the cache, until something needs them.
    """

    members: Members | None = None

    def __init__(self, space: Space, breeding: Breeding) -> None:
        self.space, self.breeding, self._scoring = space, breeding, SquaredScoring(space)
        self._store = PartStore(space, keeps=breeding.p_inflate < 1)
        self.stores = breeding.p_crossover > 0 or breeding.steps is None

    def first(self, space: Space, rng: Rng) -> SemanticTree:
        size, shape, form = self.breeding.size, self.breeding.shape, self.breeding.form
        if not self.breeding.starts_level:
            ramp = ramped(min(1, shape.max_depth), shape.max_depth, shape.leaf_probability)
            trees = space.language.grow(size, BARE_TREE, ramp, rng)
            return self.adopt([(Part(trees, index),) for index in range(size)])
        level, trees = Part(constant(float(form.multiplies))), self._grown(size, form, rng)
        if self.breeding.steps is None:
            steps = space.optimal_steps(trees, fresh_memo(space, level.term), form.negligible)
        else:
            steps = np.random.default_rng(draw_seed(rng)).uniform(*self.breeding.steps, size)
        mutations = Mutations(trees, steps)
        return self.adopt([(level, mutations[index]) for index in range(size)])

    def adopt(self, chains: list[Chain]) -> SemanticTree:
        """Go on from these individuals, and return the best."""
        space, store = self.space, self._store
        self.members = Members(store.adopt(chains), store.parts, store.indices)
        self._n_slots, self._longest = len(store.parts), max(map(len, chains))
        self.outputs, self._homes = vectors(len(chains), space)
        self._spare = vectors(self.breeding.size, space)
        if self._longest == 1 and len(store.homes):  # first trees, which the store has evaluated
            self.outputs[:] = store.outputs(self.members.slots[:, 1])
        else:
            self._evaluate(self.members, self.outputs)
        self.scores = self._stored(_references(self._homes), self._homes)
        return self._leader()

    def _evaluate(self, members: Members, outputs: Array) -> None:
        outputs[:] = evaluate(list(members), self.space.columns, self.space.n_jobs)

    def _begin_to_store(self) -> None:
        assert self.members is not None
        if not self.stores:
            self._evaluate(self.members, self.outputs)
        self.stores = True

    def _leader(self) -> SemanticTree:
        """It has no memo unless it is asked for its semantics."""
        assert self.members is not None
        node = node_of(self.members.chain(int(self.scores[0].argmin())))
        leader = new_individual(node, self.space.language.vocabulary)
        leader._space = self.space
        return leader

    def _grown(self, count: int, form: Form, rng: Rng) -> Trees:
        return (
            self.space.language.grow(count, form, self.breeding.shape, rng) if count else _NO_TREES
        )

    def _stored(self, trees: tuple[Any, Any, Any], homes: Any) -> Array:
        """Store each tree's outputs at its home, and return their scores."""
        return self._scoring.store(for_trees(*trees, self.space.n_inputs), homes, 0)

    def sample(self, current: SemanticTree, space: Space, rng: Rng) -> Brood:
        breeding, before, store, parents = self.breeding, self.scores, self._store, self.members
        assert parents is not None
        size, elite = breeding.size, before[0].argmin(keepdims=True)
        if breeding.elitism != 1:
            elite = before[0].argsort(kind="stable")[: breeding.elitism]
        store.reserve(self._n_slots + size)
        if not len(store.homes):
            self._begin_to_store()
        chains, table = np.zeros((size, self._longest + 2), np.int32), np.empty((9, size), np.int64)
        plans, new, steps = table[:5], table[5:], np.empty(size)
        rules = breeding.tournament_size, breeding.p_crossover, breeding.p_inflate
        lineage = parents.slots, chains, plans, new, steps, np.zeros(len(store.parts), np.uint8)
        counts = kernels.descend(
            draw_seed(rng), before[0], elite, *rules, *(breeding.steps or (0.0, 0.0)), *lineage
        )
        n_inflations, n_crossovers, self._n_slots, self._longest = counts

        trees = self._grown(n_inflations, breeding.form, rng)
        masks, terms = self._grown(n_crossovers, MASK, rng), (trees.ops, trees.args, trees.ends)
        if breeding.steps is None:
            inflated = new[0, :n_inflations]
            steps, terms = self._optimal(trees, inflated, plans[FIRST, inflated])
        store.put(new[1, :n_inflations], Mutations(trees, steps), trees.multiplies)
        if n_crossovers:
            crossed, slots = new[2:, :n_crossovers]
            pairs = enumerate(plans[FIRST : SECOND + 1, crossed].T.tolist())
            bases = {at: Part(masks, at, parents=tuple(map(parents.chain, x))) for at, x in pairs}
            store.put(slots, bases, False)
        members = Members(chains, store.parts, store.indices)
        scores = self._carry_out(members, plans, steps, terms, masks)
        if not self.stores and math.isnan(scores.item(scores.argmax())):  # any NaN is the largest
            self._begin_to_store()
            scores = self._carry_out(members, plans, steps, terms, masks)
        # A resumed population may have had another size.
        spare = (self.outputs, self._homes) if len(self._homes) == size else vectors(size, space)
        self._parents, self.members, self.scores = (parents, self.outputs), members, scores
        (self.outputs, self._homes), self._spare = self._spare, spare

        changed = plans[KIND].nonzero()[0]
        better = plans[BETTER].take(changed)
        best = None if len(elite) and self.scores[0].argmin() == 0 else self._leader()
        brood = Brood(before.take(better, 1), self.scores.take(changed, 1), best, len(changed))
        if len(changed):
            brood._explained = [partial(self._explained, before, changed, better)]
        return brood

    def _optimal(self, trees: Trees, children: Any, parents: Any) -> tuple[Array, Any]:
        """The steps, and the terms as references to where their children will be."""
        outputs, homes = self._spare[0], self._spare[1][children]
        if len(children):
            self._stored((trees.ops, trees.args, trees.ends), homes)
        pairs = [(outputs[a], self.outputs[b]) for a, b in zip(children, parents, strict=True)]
        form = self.breeding.form
        steps = [self._scoring.best_step(*pair, form.negligible, form.multiplies) for pair in pairs]
        return np.array(steps), _references(homes)

    def _carry_out(
        self, members: Members, plans: Any, steps: Array, terms: Any, masks: Trees
    ) -> Array:
        """Return the children's scores. If it `stores` their outputs, that is in the spare rows."""
        store, chains, (children, homes) = self._store, members.slots, self._spare
        has_parts = len(store.homes) > 0
        if not has_parts and len(deflated := (plans[KIND] == DEFLATION).nonzero()[0]):
            nodes = [node_of(members.chain(child)) for child in deflated]
            children[deflated] = evaluate(nodes, self.space.columns, self.space.n_jobs)
        n_trees = len(homes) * (2 + self._longest * has_parts)
        room = len(terms[0]) + len(masks.ops) + _MOST_TOKENS * len(homes) + 3 * n_trees
        ops, args, outputs = np.empty(room, np.uint8), np.empty(room), np.empty((2, n_trees), int)
        parts, new = (
            (store.homes, store.factors),
            (steps, *terms, masks.ops, masks.args, masks.ends),
        )
        written = ops, args, outputs
        count = kernels.write_trees(plans, chains, self._homes, homes, *parts, *new, *written)
        if has_parts:
            order, starts = members.sorted(), np.empty(chains.shape[1])
            wanted = homes if self.stores else homes[:0]
            count = kernels.write_chains(
                plans, chains, order, wanted, *parts, count, *written, starts
            )
        size = outputs.item(0, count - 1)
        scores = self._stored((ops[:size], args[:size], outputs[0, :count]), outputs[1, :count])
        return scores.take(plans[OUTPUT], 1)

    def _explained(self, before: Array, children: Any, parents: Any) -> tuple[float, float]:
        elders, earlier = self._parents
        if not self.stores:
            self._evaluate(elders, earlier)
            self._begin_to_store()
        outputs = [self.outputs[at] for at in children], [earlier[at] for at in parents]
        return explained(self.space, earlier[before[0].argmin()], differences(*outputs))


def _references(homes: Any) -> tuple[Any, Any, Any]:
    """A tree for each stored vector."""
    return np.full(len(homes), REF, np.uint8), -1.0 * homes, np.arange(1, len(homes) + 1)


class Evolution(OneFormula):
    """A population as the loop sees it: the model is its best individual."""

    def __init__(
        self, space: Space, breeding: Breeding, frame: Frame, key: tuple[int, int], climb: Climb
    ) -> None:
        self._population = population = Population(space, breeding)
        super().__init__(Recipe([space], population.first, population.sample), frame, key, climb)
        self._sizes = WrittenSizes([feature.size for feature in frame.features])
        self._rescaling = frame.scores([variable(0)])[0].size - 1

    @property
    def members(self) -> Members | None:
        return self._population.members

    def resume(self) -> SemanticTree:
        return self._population.adopt(chains_of(self.climb.members(self.climb.gen)))

    def describe(self, current: Any) -> tuple[tuple[Node, ...], dict[str, Any]]:
        """`size` is that of the model, with the scaling of its inputs and its output."""
        if current._memo:
            nodes, measures = super().describe(current)
        else:
            scores, nodes = self._population.scores, (current._root,)
            error, deviation = scores[:, scores[0].argmin()].tolist()
            measures = {"error": error * self.scale, "deviation": deviation * self.scale}
        size = self._sizes.of(nodes[0]) + self._rescaling
        return nodes, measures | {"size": size if size < 2**53 else float(size)}
