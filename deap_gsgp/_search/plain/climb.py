"""The plain search as a method of the climbing loop, and the front that a climb leaves."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from ..._climb.loop import Climb
from ..._climb.neighborhood import LazyNeighborhood, Neighborhood, error_deviation
from ..._climb.randomness import Stream, draw_seed
from ..._core.graph import Node
from ..._core.lazy import lazy
from ..._fit.noise_model import NoiseModel
from ..._model.factors import Factor
from ..._model.limits import is_tabular
from ..._model.sum_of_products import SumOfProducts, Term
from ..._settings import CLIMBS, PLAIN, ROWS
from ..column_choice import promising_columns
from ..interactions import Interaction
from .finishing import on_all_rows, rounded, with_widened_prior, written
from .library import FactorLibrary
from .local_search import LocalSearch, Visited
from .plain_fit import PlainFit
from .plain_rows import PlainRows
from .revising import without_term

_ROUGH = 0.3  # a formula whose cost is higher by this share has a much larger error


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
    interactions: Sequence[Interaction]
    hints: Sequence[Term]


class PlainClimb:
    """Its stages are whole scores over the user's columns.

    The first generation drafts a formula under each link. Each later one rebuilds a part of it.
    """

    @np.errstate(all="ignore")
    def __init__(self, noise: NoiseModel, goal: PlainGoal, climb: Climb) -> None:
        data, self._noise = noise.data, noise
        self.n_formulas, self.climb, self._data = len(data.frame.offsets), climb, data
        self._goal, self._most_rows = goal, ROWS.plain if goal.is_thorough else ROWS.front
        places = promising_columns(data, PLAIN.most_columns, goal.interactions)
        self.rows = PlainRows(noise, places, goal.functions, self._most_rows, evens=True)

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

    constant = first

    @np.errstate(all="ignore")
    def resume(self) -> PlainFit:
        """Without any term that `functions`, or this release, no longer has."""
        rows, formula = self.rows, self.climb.structure
        pairs = [pair for pair in formula.pairs if all(map(self._is_offered, pair[0].factors))]
        if not pairs or formula.link not in rows.links:
            return self.first()
        fit = PlainFit.of(formula.with_terms(pairs), rows)
        return fit if len(pairs) == len(formula.terms) else fit.tuned()

    def _is_offered(self, factor: Factor) -> bool:
        return factor.rules.needs <= self.rows.functions and factor.subject in self.rows.summaries

    @lazy
    def _drafts(self) -> list[Visited]:
        """Each link's best draft is also tried under the others."""
        drafts: list[Visited] = []
        for link in self.rows.links:
            search = self._search(1)
            search.draft(self.rows.level(link), self._joint_terms, self._goal.limit)
            drafts += search.relinked(self._goal.limit, math.inf)
        return drafts

    @lazy
    def _joint_terms(self) -> list[list[Term]]:
        """The hints, and for each interaction the product of its inputs and of every subset."""
        blocks = [[term] for term in self._goal.hints if all(map(self._is_offered, term.factors))]
        features = self._data.frame.features
        for places in self._goal.interactions:
            factors = sorted(filter(None, (self._library.like(features[at]) for at in places)))
            products = [x for n in range(len(factors)) for x in combinations(factors, n + 1)]
            blocks.append([Term(k, x) for k in range(self.rows.n_scores) for x in products])
        allowed = (x for x in blocks if x and is_tabular(x[-1].factors, self.rows.constraints))
        return [block for block in allowed if len(block) < 2 * self._goal.limit]

    def _rebuilt(self, current: PlainFit, gen: int) -> Iterable[Visited]:
        search = self._search(gen)
        search.rebuild(current.formula, self._goal.limit)
        return search.relinked(self._goal.limit, current.cost)

    @np.errstate(all="ignore")
    def sample(self, current: PlainFit, gen: int) -> Neighborhood:
        """Its neighbours are the cheapest formulas of each length that the generation met."""
        rows, limit = self.rows, self._goal.limit
        visited = self._drafts if gen == 1 else self._rebuilt(current, gen)
        visited = [each for each in visited if each.length <= limit]
        cost = current.cost if current.length <= limit else math.inf
        enough = cost - CLIMBS.least_share * rows.size
        costs = np.array(
            [x.cost if x.cost < enough else max(x.cost, cost) for x in visited] or [cost]
        )
        # The winner is made anew from its formula, as it would be from a checkpoint.
        best = PlainFit.of(visited[costs.argmin()].formula, rows) if costs.min() < cost else None
        error, errors = (
            rows.unit * rows.loss.error_at(each / rows.observations) for each in (cost, costs)
        )

        def measure(place: int) -> float:
            return self._measures(PlainFit.of(visited[place].formula, rows))["deviation"]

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
        for visited in self._drafts:
            search.note(visited)
        fit = search.tuned(self.resume().formula)
        while (shorter := search.deflated(fit, fit.length - 1)).length < fit.length:
            is_thorough = self._goal.is_thorough and shorter.length <= self._goal.limit
            fit = (is_thorough and search.improved(shorter, shorter.length)) or shorter
        return search.seen.values()

    @np.errstate(all="ignore")
    def front(self) -> list[tuple[SumOfProducts, bool]]:
        """Rounded formulas, shortest first, each of which pays for its length over the last.

        Their constants are refitted on more rows, if there are any. With each comes whether that
        fit evened the noise.
        """
        rows, first = self.rows, self.first()
        # Of many classes, only the commonest may have room for an intercept.
        while first.length > self._goal.limit and len(first.coefficients) > 1:
            first = PlainFit.of(
                without_term(first, int(first.posterior.rises().argmin())), rows
            ).tuned()
        visited = [
            Visited(min(first.cost, 1e300), min(first.length, self._goal.limit), first.formula)
        ]
        visited += self._shorter_forms() if self.climb.gen > 0 else ()
        if not self._noise.holds_all(self._most_rows) or rows.is_evened:
            rows = PlainRows(self._noise, rows.places, rows.functions, ROWS.table, evens=False)
        members, self._front = list(_paying(visited, self._goal.limit)), {}
        if self._data.findings.multiplies is not None and not self._goal.is_thorough:
            members = _thinned(members)
        for cost, _, formula in members:
            # Evening the noise would bias a formula whose error is mostly its own.
            is_close = formula.factors and cost < members[-1].cost + _ROUGH * rows.size
            fit = PlainFit.of(formula, self.rows if is_close and self.rows.is_evened else rows)
            if fit.misfit < math.inf:
                fit = rounded(with_widened_prior(fit))
                self._front[member := written(fit)] = fit
                if fit.may_be_unbounded:  # it comes second, and so loses a tie
                    self._front[replace(member, link=fit.formula.link)] = fit
        return [(member, fit.rows.is_evened) for member, fit in self._front.items()]

    @np.errstate(all="ignore")
    def on_all_rows(self, member: SumOfProducts, deadline: float) -> SumOfProducts:
        """One of the `front`, with its coefficients refitted by that time."""
        return written(on_all_rows(self._front[member], self._data, deadline))


def _paying(visited: list[Visited], limit: int) -> Iterator[Visited]:
    least = math.inf
    for each in sorted(visited, key=lambda each: (each.length, each.cost)):
        if each.cost < least and each.length <= limit:
            least = each.cost
            yield each


def _thinned(members: list[Visited]) -> list[Visited]:
    """Beside a calendar a formula gains by one label after another, and a few lengths show that."""
    kept = members[-1:]
    # The longest may end in terms that only fit the sample's noise.
    surest = min(members, key=lambda each: each.cost + PLAIN.sure_price * each.length)
    for each in reversed(members[1:-1]):
        kept += [each] * (each is surest or each.length <= PLAIN.thinning * kept[-1].length)
    return members[:1] + kept[::-1] if len(members) > 1 else members
