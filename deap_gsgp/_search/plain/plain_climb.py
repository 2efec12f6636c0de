"""The plain search as a method of the climbing loop, and the front that a climb leaves."""

import math
from collections.abc import Callable, Iterable, Iterator, Set
from typing import Any, NamedTuple

import numpy as np

from ..._climb.loop import Climb
from ..._climb.neighborhood import LazyNeighborhood, Neighborhood, error_deviation
from ..._climb.randomness import Stream, draw_seed
from ..._core.graph import Node
from ..._core.lazy import lazy
from ..._data.training import Problem
from ..._settings import Effort, Settings
from ..column_choice import promising_columns
from .final_steps import on_all_rows
from .library import Stock
from .local_search import Met, Walk, level
from .plain_fit import PlainFit
from .plain_rows import PlainRows
from .revising import without_term
from .rounding import rounded, written


class Errand(NamedTuple):
    """What one plain climb is to do. `key` seeds it, and it cuts its work short if `is_late()`."""

    limit: int
    effort: Effort
    sample_size: int
    key: tuple[int, int]
    is_late: Callable[[], bool]


class Finished(NamedTuple):
    scores: tuple[Node, ...]
    constants: int


class PlainClimb:
    """Its stages are whole scores over the user's columns.

    The first generation drafts a formula under each link. Each later one rebuilds a part of it.
    """

    def __init__(
        self,
        problem: Problem,
        functions: Set[int],
        settings: Settings,
        errand: Errand,
        climb: Climb,
    ) -> None:
        self.n_formulas, self.climb, self._problem = len(problem.frame.offsets), climb, problem
        self._errand, self._plain = errand, settings.plain
        with np.errstate(all="ignore"):
            table = problem, promising_columns(problem, settings.plain.most_columns), functions
            self.rows = PlainRows(*table, errand.effort.rows, settings, evens_noise=True)

    @lazy
    def _stock(self) -> Stock:
        return Stock(self.rows)

    def _walk(self, gen: int) -> Walk:
        _, _, sample_size, key, is_late = self._errand
        count = max(sample_size // self._plain.neighbours_per_entry, 2)
        return Walk(self._stock, count, draw_seed(Stream(*key, gen)), is_late)

    @np.errstate(all="ignore")
    def first(self) -> PlainFit:
        return PlainFit.of(level(self.rows, self.rows.links[0]), self.rows)

    def constant(self) -> PlainFit:
        return self.first()

    @np.errstate(all="ignore")
    def resume(self) -> PlainFit:
        rows, stage = self.rows, self.climb.stages[self.climb.gen]
        try:
            return PlainFit.of(rows.wording.read(stage, rows.links, rows.functions), rows)
        except LookupError:  # `functions` or the release has changed
            return self.first()

    @lazy
    def _drafts(self) -> list[Met]:
        """A first draft may mislead, so links that come close at the limit are tried again."""
        limit, rows, walks = self._errand.limit, self.rows, []
        for link in rows.links:
            walks.append(self._walk(1))
            walks[-1].rebuild(level(rows, link), limit)
        for _ in range(self._errand.effort.rematches if len(walks) > 1 else 0):
            bests = {walk: best for walk in walks if (best := walk.best(limit))}
            costs = [best.cost for best in bests.values()] or [0.0]
            is_full = any(
                best.length > limit - self._plain.overshoots[0] for best in bests.values()
            )
            if is_full and max(costs) - min(costs) < self._plain.close_links * rows.stake:
                for walk, best in bests.items():
                    walk.rebuild(best.formula, limit)
        for walk in walks:
            if best := walk.best(limit):
                walk.relink(best.formula)
        return [met for walk in walks for met in walk.seen.values()]

    def _rebuilt(self, current: PlainFit, gen: int) -> Iterable[Met]:
        walk, limit, formula = self._walk(gen), self._errand.limit, current.formula
        for _ in range(self._plain.rebuildings if limit <= self._plain.short_limit else 1):
            walk.rebuild(formula, limit)
        if (best := walk.best(limit)) and best.cost < current.cost - 1:
            walk.relink(best.formula)
        return walk.seen.values()

    @np.errstate(all="ignore")
    def sample(self, current: PlainFit, gen: int) -> Neighborhood:
        """Its neighbours are the cheapest formulas of each length that the generation met."""
        rows, limit = self.rows, self._errand.limit
        met = self._drafts if gen == 1 else self._rebuilt(current, gen)
        met = [each for each in met if each.length <= limit]
        cost = current.cost if current.length <= limit else math.inf
        enough = cost - rows.settings.least_saving - self._plain.least_share * rows.stake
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
        link = fit.structure.formula.link
        scores = link.means(fit.outputs + link.offset)[0][..., own]
        return {
            "error": rows.unit * float(loss.error(np.average(each, weights=masses))),
            "deviation": rows.unit * error_deviation(loss, rows.target[own], scores, masses),
        }

    @np.errstate(all="ignore")
    def describe(self, current: PlainFit) -> tuple[tuple[Node, ...], dict[str, Any]]:
        return self.rows.wording.flat(current.formula), self._measures(current)

    def _shorter_forms(self) -> Iterable[Met]:
        """The drafts, and the climb's formula taken apart."""
        walk = self._walk(0)
        for met in self._drafts:
            walk.note(met)
        fit = walk.tuned(self.resume().formula)
        while (shorter := walk.deflated(fit, fit.length - 1)).length < fit.length:
            is_thorough = self._errand.effort.rematches and shorter.length <= self._errand.limit
            fit = (is_thorough and walk.improved(shorter, shorter.length)) or shorter
        return walk.seen.values()

    @np.errstate(all="ignore")
    def front(self, deadline: float = 0.0) -> list[Finished]:
        """Rounded formulas, shortest first, each of which pays for its length over the last.

        Their constants are settled on more rows, if there are any. Given a `deadline`, the
        longest's steps are settled on all the rows by then.
        """
        rows, first = self.rows, self.first()
        # Of many classes, only the commonest may have room for an intercept.
        while first.length > self._errand.limit and len(first.steps) > 1:
            first = PlainFit.of(
                without_term(first, int(first.posterior.rises().argmin())), rows
            ).tuned()
        met = [Met(min(first.cost, 1e300), min(first.length, self._errand.limit), first.formula)]
        met += self._shorter_forms() if self.climb.gen > 0 else ()
        members = list(_paying(met, self._errand.limit))
        fits, rough = [], members[-1].cost + self._plain.rough_fit * rows.stake
        for cost, _, formula in members:
            # Evening the noise would bias a formula whose error is mostly its own.
            own = self._even_rows if formula.factors and cost < rough else self._given_rows
            if (fit := PlainFit.of(own.adopted(formula), own)).misfit < math.inf:
                fits.append(rounded(fit))
        if deadline and fits and self._problem.whole.size > self.rows.settings.table_rows:
            fits[-1] = on_all_rows(fits[-1], self._problem, deadline)
        return [Finished(written(fit), len(fit.constants)) for fit in fits]

    def _settling_rows(self, evens_noise: bool) -> PlainRows:
        rows, settings = self.rows, self.rows.settings
        table = self._problem, [*rows.spreads], rows.functions
        return PlainRows(*table, settings.table_rows, settings, evens_noise=evens_noise)

    @lazy
    def _even_rows(self) -> PlainRows:
        has_all = self._problem.pool.size <= self._errand.effort.rows
        if has_all:
            return self.rows
        # On many rows the evening comes to nothing.
        return self._settling_rows(self._problem.pool.size < 10 * self._plain.even_rows)

    @lazy
    def _given_rows(self) -> PlainRows:
        was_evened = bool(self._even_rows.noise_power)
        return self._settling_rows(evens_noise=False) if was_evened else self._even_rows


def _paying(met: list[Met], limit: int) -> Iterator[Met]:
    least = math.inf
    for each in sorted(met, key=lambda each: (each.length, each.cost)):
        if each.cost < least and each.length <= limit:
            least = each.cost
            yield each
