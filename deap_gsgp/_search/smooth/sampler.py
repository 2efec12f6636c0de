"""The default search's neighbour sampler and its stopping rule."""

import math
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..._climb.neighborhood import LazyNeighborhood, Neighborhood
from ..._climb.randomness import Rng, draw_seed
from ..._climb.stopping import Criterion
from ..._core.checks import check_sample_size
from ..._core.graph import Node, constant
from ..._core.primitives import Array
from ..._core.substitution import reads_inputs
from ..._data.arrays import Inputs, some_rows
from ..._data.rows import Rows
from ..._engine.algebra import cross, mix
from ..._fit.observations import as_observations
from ..._gsgp.individual import SemanticTree, memo_of, remade
from ..._gsgp.operators import check_real
from ..._gsgp.space import Space
from ..._settings import CRITERION, ROWS
from ..functions import read_functions
from .features import Features, Goal
from .moves import Moves, draw
from .scoring import savings
from .smooth_fit import SmoothFit, refit_without, weakest
from .terms import SmoothTerms, read_terms


@dataclass(frozen=True)
class Stagnation(Criterion):
    """TIE over a window: stop when `generations` samples in a row hold no improving neighbour.

    It suits `sampleTerms`, where a neighbour improves only if it pays for its size.
    """

    generations: int = 8

    def __call__(self, neighborhood: Neighborhood) -> bool:
        window = neighborhood.logbook[-self.generations :]
        return all(record["tie"] == 0 for record in window)

    def _explain(self, neighborhood: Neighborhood) -> str:
        return f"no neighbour improved in {self.generations} generations"


def fit_of(node: Node, space: Space, features: Features) -> SmoothFit:
    """A formula as it stands."""
    terms = read_terms(node, features, Goal.of(space, features, constant(0.0)).unit)
    return SmoothFit(terms, Goal.of(space, features, terms.base))


def _levelled(fit: SmoothFit, space: Space) -> SmoothFit:
    """Fit the intercept of a model with no terms, and let go of a base that does not pay."""
    features, base = fit.goal.features, fit.terms.base
    is_level = np.any(space._offset)  # under a link, an estimator's offset holds the level
    level = constant(
        0.0 if is_level else space._loss.best_constants(space.target, space.weights)[0]
    )
    flat, based = (
        SmoothFit(SmoothTerms(level), Goal.of(space, features, level)).tuned(),
        fit.tuned(),
    )
    # A long model from another climber is not charged for all of its nodes.
    size = min(base.size, CRITERION.short) if reads_inputs(base) else 0
    return based if based.cost + size * math.log(features.observations) < flat.cost else flat


def _deflated(fit: SmoothFit) -> SmoothFit:
    """Drop the terms and summands that no longer pay."""
    while True:
        index, rise = weakest(fit)
        if not rise < 0 or not (smaller := refit_without(fit, index)).cost < fit.cost:
            return fit
        fit = smaller


class Explored(NamedTuple):
    """The neighbours' costs, and the model to go on from, which is the neighbour at `place`.

    The others are `base` with one of the `moves`.
    """

    costs: Array
    best: SmoothFit
    place: int
    base: SmoothFit
    moves: Moves | None


def explore(
    current: SmoothFit, space: Space, count: int, functions: Set[int], seed: int
) -> Explored:
    """Score `count` neighbours. The best model may be `current`."""
    features = current.goal.features
    is_bare = len(current.terms.coefficients) == 1 or current.cost == np.inf
    base = best = _levelled(current, space) if is_bare else current
    costs, index, sample = np.full(count, current.cost), 0, None
    if features.n_inputs and len(best.constants) < features.most_constants:
        sample = draw(best, count, functions, seed)
        costs = best.cost - savings(best, sample)
        index = int(costs.argmin())
        if costs[index] < best.cost:
            grown = SmoothFit(sample.applied(index, best.terms), best.goal).tuned()
            best = grown if grown.cost < best.cost else best
    if best is current and not current.view.gain < 1:
        best = current.tuned()
    if not best.cost < current.cost - features.least_saving:
        return Explored(np.maximum(costs, current.cost), current, index, base, sample)
    best = _deflated(best)
    costs[index] = best.cost
    # Only the winner's cost is more than a guess.
    return Explored(np.maximum(costs, best.cost), best, index, base, sample)


def moved_outputs(fit: SmoothFit, moves: Moves) -> Array:
    """Each neighbour's outputs as it is scored: after a Gauss-Newton step in all its constants."""
    view, changes = fit.view, moves.changes(fit)
    alongs, energies = view.beyond(changes, np.einsum("kn,kn->k", changes, changes))
    steps = (alongs / (energies + fit.goal.coefficient_precision))[:, None]
    known = view.whitened(cross(view.directions, changes)).T.copy()
    shifts = mix(view.step - steps * view.unwhitened(known), view.directions)
    return fit.outputs + (steps * changes + shifts) / fit.quadratic.scales


def _deviation(fit: SmoothFit, outputs: Array, rows: Space) -> float:
    semantics = (outputs + fit.goal.objective.offset) * fit.goal.unit - rows._offset
    return rows.memoize(semantics).deviation


class PricedNeighborhood(LazyNeighborhood):
    """Its errors include a price for size, and `price` is that of the model that is then held.

    `measure` gives the deviation of the neighbour in a place, and with None that of the model.
    Without it only the winner may improve.
    """

    def __init__(
        self,
        individual: SemanticTree,
        space: Space,
        error: float,
        errors: Array,
        winner: Node | None,
        measure: Callable[[int | None], float] | None = None,
    ) -> None:
        best, memo = None, memo_of(individual, space)
        held, self.price = memo, error - memo.error
        if winner is not None:
            held = memo_of(best := remade(individual, winner), space)
            self.price = float(errors.min()) - held.error
        measure = measure or (lambda place: (memo if place is None else held).deviation)
        super().__init__(error, measure(None), errors, measure, best)
        self._neighbour = lambda _: None  # the others were scored, but never fitted


class TermSampler:
    """Samples on one table. It remembers its latest fit, which saves time and changes nothing."""

    def __init__(self, features: Features, rows: Space | None = None) -> None:
        """Neighbours are judged on `rows`, if those are not the space that is sampled."""
        self.features, self._rows = features, rows
        self._latest: tuple[Node, Any, SmoothFit] | None = None

    @np.errstate(all="ignore")
    def sample(
        self, individual: SemanticTree, n: int, space: Space, functions: Set[int], rng: Rng
    ) -> PricedNeighborhood:
        node, rows, latest = individual._root, self._rows or space, self._latest
        known = latest is not None and latest[0] == node and latest[1] is rows._offset
        current = latest[2] if latest and known else fit_of(node, rows, self.features)
        costs, best, index, base, moves = explore(current, rows, n, functions, draw_seed(rng))
        winner = None if best is current else best.terms.node(self.features, best.goal.unit)
        self._latest = winner or node, rows._offset, best
        error, errors = current.priced_error, current.goal.as_error(costs)
        errors = np.where(costs < current.cost, errors, np.maximum(errors, error))
        others = cache(lambda: moved_outputs(base, moves)) if moves else None

        def measure(place: int | None) -> float:
            if place is None and rows is space:
                return memo_of(individual, space).deviation
            if place is None or place == index or others is None:
                fit = current if place is None else best
                return _deviation(fit, fit.outputs, rows)
            return _deviation(base, others()[place], rows)

        return PricedNeighborhood(individual, space, error, errors, winner, measure)


# The values hold copies of their spaces, or no entry could ever be collected.
_SAMPLERS: WeakKeyDictionary[Space, dict[frozenset[int], TermSampler]] = WeakKeyDictionary()


def sampleTerms(
    individual: SemanticTree,
    n: int,
    space: Space,
    functions: Iterable[str] | None = None,
    rng: Rng = None,
) -> Neighborhood:
    """Score `n` neighbours by the default search. The individual is left as it is.

    Register it as `toolbox.neighbors`, and stop with `Stagnation()`. A neighbour has one more
    term, and all of its constants are tuned again. The neighbourhood's errors include a price for
    size. The data may be raw, and an individual from elsewhere is kept as the base of the sum if
    it pays for its size.

    :param functions: Names that the factors may use: "tanh" and "sin" by default.
    """
    memo_of(individual, space)
    check_real(space, "sampleTerms")
    count, opcodes = check_sample_size("n", n), read_functions(functions)
    samplers = _SAMPLERS.setdefault(space, {})
    if opcodes not in samplers:
        samplers[opcodes] = _sampler_on(space, opcodes)
    return samplers[opcodes].sample(individual, count, space, opcodes, rng).measured()


def _sampler_on(space: Space, functions: Set[int]) -> TermSampler:
    weights = np.ones(space.n_rows) if space.weights is None else space.weights
    copies = np.maximum(weights * (space.repeats / space.n_rows), 1.0)
    rows = Rows(space.columns, space.target, weights, copies)
    rows = as_observations(rows.take(some_rows(rows.size, ROWS.table)), space._loss)
    own = Space(
        space.language, Inputs.of(rows.columns), rows.target, rows.weights, loss=space._loss
    )
    return TermSampler(Features.of(own, rows.observations, functions), own)
