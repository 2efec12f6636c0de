"""The plain search as a method of the climbing loop, and the front that a climb leaves."""

import math
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._climb.loop import Climb
from ..._climb.neighborhood import LazyNeighborhood, Neighborhood, error_deviation
from ..._climb.randomness import Stream, draw_seed
from ..._core.graph import Node
from ..._core.lazy import lazy
from ..._data.training import TrainingData
from ..._model.sum_of_products import SumOfProducts
from ..._settings import PLAIN, ROWS
from ..column_choice import promising_columns
from .finishing import on_all_rows, rounded, written
from .library import FactorLibrary
from .local_search import LocalSearch, Visited
from .plain_fit import PlainFit
from .plain_rows import PlainRows
from .revising import without_term


@dataclass(frozen=True)
class PlainGoal:
    """`key` seeds the climb, and it cuts its work short if `is_late()`.

    One that is not thorough only puts plain formulas on the front of another search.
    """

    limit: int
    functions: Set[int]
    is_thorough: bool
    sample_size: int
    key: tuple[int, int]
    is_late: Callable[[], bool]


class PlainClimb:
    """Its stages are whole scores over the user's columns.

    The first generation drafts a formula under each link. Each later one rebuilds a part of it.
    """

    @np.errstate(all="ignore")
    def __init__(self, data: TrainingData, goal: PlainGoal, climb: Climb) -> None:
        self.n_formulas, self.climb, self._data = len(data.frame.offsets), climb, data
        self._goal, self._most_rows = goal, ROWS.plain if goal.is_thorough else ROWS.front
        places = promising_columns(data, PLAIN.most_columns)
        self.rows = PlainRows(data, places, goal.functions, self._most_rows, evens_noise=True)

    @lazy
    def _library(self) -> FactorLibrary:
        return FactorLibrary(self.rows)

    def _search(self, gen: int) -> LocalSearch:
        key, is_late = self._goal.key, self._goal.is_late
        count = max(self._goal.sample_size // PLAIN.neighbours_per_entry, 2)
        return LocalSearch(self._library, count, draw_seed(Stream(*key, gen)), is_late)

    @np.errstate(all="ignore")
    def first(self) -> PlainFit:
        return PlainFit.of(self.rows.level(self.rows.links[0]), self.rows)

    def constant(self) -> PlainFit:
        return self.first()

    @np.errstate(all="ignore")
    def resume(self) -> PlainFit:
        """It starts anew if `functions` has changed."""
        rows, formula = self.rows, self.climb.structure
        is_allowed = all(
            x.rules.needs <= rows.functions and x.column in rows.summaries
            for _, x in formula.factors
        )
        return (
            PlainFit.of(formula, rows)
            if is_allowed and formula.link in rows.links
            else self.first()
        )

    @lazy
    def _drafts(self) -> list[Visited]:
        """A first draft may mislead, so links that come close at the limit are tried again."""
        limit, rows, searches = self._goal.limit, self.rows, []
        for link in rows.links:
            searches.append(self._search(1))
            searches[-1].rebuild(rows.level(link), limit)
        for _ in range(PLAIN.rematches * (self._goal.is_thorough and len(searches) > 1)):
            bests = {search: best for search in searches if (best := search.best(limit))}
            costs = [best.cost for best in bests.values()] or [0.0]
            is_full = any(best.length > limit - PLAIN.overshoots[0] for best in bests.values())
            if is_full and max(costs) - min(costs) < PLAIN.close_links * rows.size:
                for search, best in bests.items():
                    search.rebuild(best.formula, limit)
        for search in searches:
            if best := search.best(limit):
                search.relink(best.formula)
        return [met for search in searches for met in search.seen.values()]

    def _rebuilt(self, current: PlainFit, gen: int) -> Iterable[Visited]:
        search, limit, formula = self._search(gen), self._goal.limit, current.formula
        for _ in range(PLAIN.rebuildings if limit <= PLAIN.short_limit else 1):
            search.rebuild(formula, limit)
        if (best := search.best(limit)) and best.cost < current.cost - 1:
            search.relink(best.formula)
        return search.seen.values()

    @np.errstate(all="ignore")
    def sample(self, current: PlainFit, gen: int) -> Neighborhood:
        """Its neighbours are the cheapest formulas of each length that the generation met."""
        rows, limit = self.rows, self._goal.limit
        met = self._drafts if gen == 1 else self._rebuilt(current, gen)
        met = [each for each in met if each.length <= limit]
        cost = current.cost if current.length <= limit else math.inf
        enough = cost - PLAIN.least_share * rows.size
        costs = np.array([x.cost if x.cost < enough else max(x.cost, cost) for x in met] or [cost])
        # The winner is made anew from its formula, as it would be from a checkpoint.
        best = PlainFit.of(met[costs.argmin()].formula, rows) if costs.min() < cost else None
        error, errors = (
            rows.unit * rows.loss.error_at(each / rows.observations) for each in (cost, costs)
        )

        def measure(place: int) -> float:
            return self._measures(PlainFit.of(met[place].formula, rows))["deviation"]

        deviation = self._measures(current)["deviation"]
        return LazyNeighborhood(error, deviation, errors, measure, best).measured()

    def _measures(self, fit: PlainFit) -> dict[str, float]:
        rows, loss, own = self.rows, self.rows.loss, slice(self.rows.n_rows)
        each, masses = fit.objective.deviances(fit.outputs)[own], rows.masses[own]
        link = rows.linked[fit.layout.formula.link]
        scores = link.means(fit.outputs + link.offset)[0][..., own]
        return {
            "error": rows.unit * float(loss.error(np.average(each, weights=masses))),
            "deviation": rows.unit * error_deviation(loss, rows.target[own], scores, masses),
        }

    @np.errstate(all="ignore")
    def describe(self, current: PlainFit) -> tuple[tuple[Node, ...], dict[str, Any]]:
        return current.formula.scores, self._measures(current)

    def structure(self, current: PlainFit) -> SumOfProducts:
        return current.formula

    def _shorter_forms(self) -> Iterable[Visited]:
        """The drafts, and the climb's formula taken apart."""
        search = self._search(0)
        for met in self._drafts:
            search.note(met)
        fit = search.tuned(self.resume().formula)
        while (shorter := search.deflated(fit, fit.length - 1)).length < fit.length:
            is_thorough = self._goal.is_thorough and shorter.length <= self._goal.limit
            fit = (is_thorough and search.improved(shorter, shorter.length)) or shorter
        return search.seen.values()

    @np.errstate(all="ignore")
    def front(self, deadline: float = 0.0) -> list[SumOfProducts]:
        """Rounded formulas, shortest first, each of which pays for its length over the last.

        Their constants are refitted on more rows, if there are any. Given a `deadline`, the
        longest's coefficients are refitted on all the rows by then.
        """
        rows, first = self.rows, self.first()
        # Of many classes, only the commonest may have room for an intercept.
        while first.length > self._goal.limit and len(first.coefficients) > 1:
            first = PlainFit.of(
                without_term(first, int(first.posterior.rises().argmin())), rows
            ).tuned()
        met = [Visited(min(first.cost, 1e300), min(first.length, self._goal.limit), first.formula)]
        met += self._shorter_forms() if self.climb.gen > 0 else ()
        members = list(_paying(met, self._goal.limit))
        fits, rough = [], members[-1].cost + PLAIN.rough_fit * rows.size
        for cost, _, formula in members:
            # Evening the noise would bias a formula whose error is mostly its own.
            own = self._even_rows if formula.factors and cost < rough else self._given_rows
            if (fit := PlainFit.of(formula, own)).misfit < math.inf:
                fits.append(rounded(fit))
        if deadline and fits and self._data.whole.size > ROWS.table:
            fits[-1] = on_all_rows(fits[-1], self._data, deadline)
        return list(map(written, fits))

    def _final_rows(self, evens_noise: bool) -> PlainRows:
        table = self._data, [*self.rows.summaries], self.rows.functions
        return PlainRows(*table, ROWS.table, evens_noise=evens_noise)

    @lazy
    def _even_rows(self) -> PlainRows:
        if self._data.pool.size <= self._most_rows:
            return self.rows
        # On many rows the evening comes to nothing.
        return self._final_rows(self._data.pool.size < 10 * PLAIN.even_rows)

    @lazy
    def _given_rows(self) -> PlainRows:
        was_evened = bool(self._even_rows.noise_power)
        return self._final_rows(evens_noise=False) if was_evened else self._even_rows


def _paying(visited: list[Visited], limit: int) -> Iterator[Visited]:
    least = math.inf
    for each in sorted(visited, key=lambda each: (each.length, each.cost)):
        if each.cost < least and each.length <= limit:
            least = each.cost
            yield each
