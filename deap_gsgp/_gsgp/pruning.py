"""`prune`: keep the terms of a climbed model that pay for their size, and refit their steps."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from .._core.checks import check_count
from .._core.graph import Node, constant, is_blend, operands
from .._core.lazy import lazy
from .._core.mutations import Mutation, last_mutation, mutated
from .._core.nested_sums import combination, split_blocks
from .._core.primitives import SIGMOID, SUB, TANH, Array
from .._core.substitution import reads_inputs
from .._data.arrays import moments
from .._data.losses import SquaredError
from .._engine.algebra import cross, times
from .._engine.evaluation import evaluate
from .._engine.neurons import layer_matrices
from .._fit.linear_view import LinearView, forward_selection
from .._fit.objective import Objective
from .._fit.tuner import Schedule, Scored, tune
from .individual import SemanticTree, memo_of, remade
from .memos import fresh_memo
from .operators import check_real
from .space import Space

_BLOCK_VALUES = 2**20
_INTERCEPT = Mutation(0.0, constant(1.0))
_MOST_CANDIDATES = 2000  # the smallest; their Gram matrix is held whole
# A node costs 1 in deviance, or less if the median term would then cost more than this: a neuron
# has hundreds of nodes, yet it was one choice from a sample, as a small tree was.
_TYPICAL_PRICE = 4.0
_PATIENCE = 5  # terms past the best point of the path
_ROUNDS, _TUNING_STEPS = 6, 30
_SCHEDULE = Schedule(1e-4, is_relative=True, least_promise=1e-6, failure_cost=0.5)
_STEP_PRIOR = 3.0  # the standard deviation of a bounded term's step, in the target's
_LOG_ODDS_PRECISION = 0.01  # classes that can be separated would ask for endless steps


def prune(individual: SemanticTree, space: Space, max_terms: int | None = None) -> SemanticTree:
    """Return a new individual with only the terms that pay, their steps refitted on the space.

    Terms join one at a time by what they save for their price, which is BIC's and their nodes,
    and the best point of that path is kept. A network stays a network.

    :param max_terms: Keep no more than this many, beside the constant.
    """
    memo_of(individual, space)
    check_real(space, "prune")
    most = None if max_terms is None else check_count("max_terms", max_terms, 1)
    with np.errstate(all="ignore"):
        root = _Pruning(space, _candidates(individual._root, space.n_inputs), most).best().root
    return remade(individual, root, fresh_memo(space, root))


def _pieces(root: Node) -> Iterator[Mutation]:
    """The mutations and first trees of a model, of its ancestors, and of the models in its sums."""
    pending, seen = [Mutation(0.0, root)], set[Mutation]()
    while pending:
        if (piece := pending.pop()) in seen:
            continue
        seen.add(piece)
        node, inner = piece.term, list[Mutation]()
        if piece.multiplies:
            yield piece
        elif last := last_mutation(node):
            inner = [Mutation(0.0, last[0]), last[1]._replace(step=0.0)]
        elif is_blend(node):
            mask, first, _, second = node.parents
            inner = [Mutation(0.0, each) for each in (mask, first, second)]
        elif addends := combination(node):
            inner = [Mutation(0.0, each) for _, each in addends[1]]
        else:
            yield piece
        pending += reversed(inner)


def _candidates(root: Node, n_inputs: int) -> list[Mutation]:
    """In the order in which they apply. Except in a network, the first is the intercept."""
    found: dict[Mutation, None] = {}
    for piece in _pieces(root):
        # Of σ(R1) − σ(R2), it is often one side that the climb was after.
        is_difference = piece.term.ops[0] == SUB and not piece.multiplies
        terms = operands(piece.term) if is_difference else [piece.term]
        found |= {piece._replace(term=term): None for term in terms if reads_inputs(term)}
    smallest = set(sorted(found, key=lambda piece: piece.term.size)[:_MOST_CANDIDATES])
    pieces, (base, mutations) = [x for x in found if x in smallest], split_blocks(root)
    is_network = base == constant(0.0) and layer_matrices([x.term for x in mutations], n_inputs)
    return pieces if is_network else [_INTERCEPT, *pieces]


@dataclass
class _Pruning:
    space: Space
    candidates: list[Mutation]
    max_terms: int | None

    @lazy
    def objective(self) -> Objective:
        """Uneven weights leave fewer observations, by Kish's count."""
        space = self.space
        weights = np.ones(space.n_rows) if space.weights is None else space.weights
        weights = weights / np.mean(weights**2)
        return Objective.of(space._loss, space.target, weights, space._offset)

    @lazy
    def prices(self) -> Array:
        sizes = np.array([piece.term.size for piece in self.candidates], float)
        node_price = min(1.0, _TYPICAL_PRICE / np.median(sizes))
        return math.log(max(self.objective.observations, 2.0)) + node_price * sizes

    @lazy
    def precisions(self) -> Array:
        """Of the steps' priors: a term that hardly varies here may use its whole range later."""
        space, terms = self.space, (piece.term.ops[0] for piece in self.candidates)
        if not space._loss.has_dispersion:
            return np.full(len(self.candidates), _LOG_ODDS_PRECISION)
        mean, scale = moments(space.target, space.weights)
        scale = scale if self.has_intercept else math.hypot(mean, scale)
        has_prior = space._loss.keeps_units and 1e-100 < scale < 1e100 and self.is_sum
        precision = (_STEP_PRIOR * scale) ** -2 if has_prior else 1e-300
        return np.array([precision if op in (SIGMOID, TANH) else 1e-300 for op in terms])

    @property
    def is_sum(self) -> bool:
        return not any(piece.multiplies for piece in self.candidates)

    @property
    def has_intercept(self) -> bool:
        return self.candidates[0] == _INTERCEPT

    def best(self) -> "_Refit":
        """A product or a linked loss is only nearly linear, so it is chosen again at each refit."""
        is_linear = self.is_sum and isinstance(self.space._loss, SquaredError)
        best = self._tuned([0], [self._level()]) if self.has_intercept else self._tuned([], [])
        for _ in range(_ROUNDS):
            known = dict(zip(best.places, best.steps, strict=True))
            places = sorted(self._chosen(best))
            trial = self._tuned(places, [known.get(place, 0.0) for place in places])
            if best.places and (places == best.places or not trial.cost < best.cost):
                break
            best = trial
            if is_linear and best.prior < len(places):  # the steps are of the size expected
                break
        return best

    def _level(self) -> float:
        """Where the intercept starts; log odds start even, since a class may be absent."""
        space, loss = self.space, self.space._loss
        if not loss.has_dispersion:
            return 0.0
        return loss.best_constants(space.target, space.weights)[0] - float(np.mean(space._offset))

    def _tuned(self, places: list[int], steps: Sequence[float]) -> "_Refit":
        start = _Refit(self, places, np.array(steps))
        return tune(start, _SCHEDULE, _TUNING_STEPS) if places else start

    def _chosen(self, fit: "_Refit") -> list[int]:
        """The best start of the forward path, by the quadratic model of the loss at this fit."""
        steps = np.zeros(len(self.candidates))
        steps[fit.places] = fit.steps
        gram, gradient = fit.sums(self.candidates, steps)
        steps[: self.has_intercept] = 0.0  # it is always free, and may dwarf the rest
        fitted = times(gram, steps)
        lost = (steps * (2 * gradient + fitted)).sum()  # with no terms at all
        most = min(self.max_terms or len(steps), max(self.space.n_rows // 2, 1))
        if len(fit.places) > self.has_intercept:  # until then the noise is unknown
            gram[np.diag_indices_from(gram)] += self.precisions
        path = forward_selection(gram, gradient + fitted, self.prices, int(self.has_intercept))
        places, gained, costs = [], -lost, []
        for place, gain in islice(path, most + self.has_intercept):
            places.append(place)
            gained += gain
            costs.append(self.prices[places].sum() - self.objective.saving(gained))
            if len(costs) > np.argmin(costs) + _PATIENCE:
                break
        return places[: np.argmin(costs) + 1] if places else [0]


class _Refit(Scored):
    """The candidates in some places, at these steps."""

    def __init__(self, pruning: _Pruning, places: list[int], steps: Array) -> None:
        self.pruning, self.places, self.steps, space = pruning, places, steps, pruning.space
        self._kept = [pruning.candidates[place] for place in places]
        moves = [x._replace(step=step) for x, step in zip(self._kept, steps.tolist(), strict=True)]
        base = constant(moves.pop(0).step if pruning.has_intercept else 0.0)
        self.root = mutated(base, moves)
        self._precisions = pruning.precisions[places]
        outputs = evaluate([self.root], space.columns, space.n_jobs)[0]
        super().__init__(pruning.objective, outputs, float((self._precisions * steps**2).sum()))

    @property
    def cost(self) -> float:
        return self.misfit + self.pruning.prices[self.places].sum()

    def moved(self, step: Array) -> "_Refit":
        return _Refit(self.pruning, self.places, self.steps + step)

    @lazy
    def view(self) -> LinearView:
        gram, gradient = self.sums(self._kept, self.steps)
        return LinearView(gram, gradient - self._precisions * self.steps, self._precisions)

    def sums(self, pieces: Sequence[Mutation], steps: Array) -> tuple[Array, Array]:
        """The Gram matrix and the gradient over all rows; zeros for a term that is not finite."""
        columns, (scales, residuals, _, _) = self.pruning.space.columns, self.quadratic
        gram, gradient = np.zeros((len(pieces), len(pieces))), np.zeros(len(pieces))
        terms, length = [piece.term for piece in pieces], max(_BLOCK_VALUES // len(pieces), 256)
        for start in range(0, columns.shape[1], length):
            rows = slice(start, start + length)
            directions = _slopes(pieces, steps, evaluate(terms, columns[:, rows])) * scales[rows]
            gram += cross(directions, directions)
            gradient += times(directions, residuals[rows])
        is_wild = ~np.isfinite(gram.diagonal() + gradient)
        gram[is_wild] = gram[:, is_wild] = gradient[is_wild] = 0.0
        return gram, gradient


def _slopes(pieces: Sequence[Mutation], steps: Array, terms: Array) -> Array:
    """Of the model's outputs, by each step. The `terms` are overwritten."""
    if not any(piece.multiplies for piece in pieces):
        return terms
    outputs = np.zeros(terms.shape[1])
    for place, (piece, step) in enumerate(zip(pieces, steps, strict=True)):
        if piece.multiplies and step:
            terms[:place] *= 1 + step * terms[place]
        if piece.multiplies:
            terms[place] *= outputs
        if step:
            outputs += step * terms[place]
    return terms
