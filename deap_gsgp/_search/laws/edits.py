"""The formulas one edit away from a fit that promise most, judged by linear regressions."""

from collections.abc import Hashable, Iterator, Set
from typing import NamedTuple

import numpy as np

from ..._core.primitives import ADD, COS, EXP, SIN, Array
from ..._numeric.linear_view import LinearView
from . import prices
from .form import ONE, Call, Factor, Formula, Free, Term, all_terms, call, is_bracket, replace_term
from .law_fit import Fit, Rows
from .library import Library, pairs_of_inputs, powers_of_inputs
from .shapes import Grid
from .trees import evaluate_all

_SHAPE_POWERS = np.array([1.0, -1.0, 0.5, -0.5, 2.0, -2.0, 3.0, 1.5, -1.5])
_NEEDS_ONE_SIGN = (_SHAPE_POWERS < 0) | (_SHAPE_POWERS % 1 != 0)
_SHAPE_PRICES = np.array([prices.SIMPLE_POWERS[power] for power in _SHAPE_POWERS])


def _finite(values: Array) -> Array:
    """With zero in the place of whatever is undefined or infinite."""
    return np.where(np.isfinite(values), values, 0.0)


def _flat_view(directions: Array, goal: Array) -> LinearView:
    """A regression with no priors, which passes over directions that are undefined or repeated."""
    units = _finite(directions / np.linalg.norm(directions, axis=1)[:, None])
    return LinearView.of(units, goal, slack=1e-9)


def _openings(fit: Fit, rows: Rows) -> Iterator[tuple[int, Term, Array]]:
    """Each place for a new term, what it would be multiplied by, and how the outputs follow."""
    terms = list(all_terms(fit.formula))
    for place, term in enumerate(terms):
        if term.factors:
            yield place, term, fit.influences[place]
    calls = [base for term in terms for base, _ in term.factors if isinstance(base, Call)]
    leading = {id(each[0]) for each in (fit.formula, *(base.terms for base in calls))}
    places = [place for place, term in enumerate(terms) if id(term) in leading]
    values = evaluate_all([(terms[place],) for place in places], rows.columns)
    for place, own in zip(places, values, strict=True):
        yield place, ONE, _finite(fit.influences[place] / own)


def additions(fit: Fit, library: Library, rows: Rows, count: int) -> list[Formula]:
    """Add to one of the sums a library product, alone or times one of that sum's terms."""
    weights, terms = fit.weights, list(all_terms(fit.formula))
    view = _flat_view(np.vstack([fit.jacobian, fit.influences]) * weights, fit.residuals)
    squared, squares, found = library.values**2, view.remainder @ view.remainder, []
    for place, parent, influence in _openings(fit, rows):
        rows.spend(150, len(squared) * (1.2e-3 + 7e-5 * len(fit.influences)))
        alongs, novelty = view.beyond_table(library.values, squared, influence * weights, 1e-9)
        left = np.maximum(1 - alongs**2 / novelty / squares, 1e-6)
        lengths = rows.settings.addition_temper / 2 * np.log(left) + library.prices
        lengths = np.nan_to_num(lengths, nan=np.inf)
        for at in np.argsort(lengths)[:2].tolist():
            # A small first step leaves tuning at the parent's optimum, from which it can only gain.
            new = parent.times(*library.term(at, 0.02 * alongs[at] / novelty[at]))
            found.append((lengths[at] + prices.term_price(parent), place, new))
    found.sort(key=lambda each: each[0])
    return [replace_term(fit.formula, place, terms[place], new) for _, place, new in found[:count]]


def removals(fit: Fit) -> Iterator[Formula]:
    """Drop one term or function, or set a bracket's power free."""
    for place, term in enumerate(all_terms(fit.formula)):
        yield replace_term(fit.formula, place)
        for index, (base, power) in enumerate(term.factors):
            if isinstance(base, Call):
                rest = term.factors[:index] + term.factors[index + 1 :]
                yield replace_term(fit.formula, place, Term(term.coefficient, rest))
                if base.op == ADD and power != 1:
                    freed = (*rest, Factor(base, Free(power)))
                    yield replace_term(fit.formula, place, Term(term.coefficient, freed))


class Site:
    """The regression that asks what one term should be multiplied by, in logarithms."""

    def __init__(self, fit: Fit, place: int, rows: Rows) -> None:
        self.formula, self.place, self.rows = fit.formula, place, rows
        now = fit.influences[place]
        wanted = now + rows.target - fit.outputs
        ratio = _finite(wanted / now)
        noise = fit.weights * (ratio != 0)
        self.weights = noise * np.abs(wanted)
        signs, trust = np.sign(ratio), np.tanh(self.weights / self.weights.mean())
        self.flips = (signs - signs.mean()) * trust
        self.changes_sign = bool(self.flips.std() > 0.3)
        self.goal = self.weights * np.log(np.where(ratio, np.abs(ratio), 1.0))
        self.ranks = np.argsort(np.argsort(ratio)) / rows.n_rows
        influences = fit.influences * (noise * np.sign(wanted))
        # In a bracket the others can mimic this term, and its weights would then explain the goal.
        others = np.delete(influences, place, axis=0)
        others = _flat_view(influences[[place]], self.goal).unexplained(others)
        self.design = np.vstack([self.weights, self.weights * rows.centred_logs, others])
        self.view = _flat_view(self.design, self.goal)
        self.squares = float(self.view.remainder @ self.view.remainder)

    def multiplied(self, factors: tuple[Factor, ...], logs: Array | float) -> Formula:
        """The formula with these factors, whose logarithm is `logs`, and the best power law."""
        rows, goal = self.rows, _finite(self.goal - self.weights * logs)
        norms = np.maximum(np.linalg.norm(self.design, axis=1), 1e-300)
        steps = LinearView.of(self.view.directions, goal, slack=1e-10).step / norms
        powers = steps[1 : rows.n_inputs + 1]
        drifts = rows.positive | (rows.non_negative & (powers > 0.2))
        powers = np.where(drifts, powers, powers.round())
        law = [Factor(j, Free(p) if drifts[j] else p) for j, p in enumerate(powers.tolist())]
        term = list(all_terms(self.formula))[self.place]
        scale = np.exp(steps[0] - powers @ rows.log_centres)
        return replace_term(self.formula, self.place, term.times(scale, (*law, *factors)))


class _Offer(NamedTuple):
    length: float
    site: Site
    grid: Grid
    row: int | None  # None for the plain exponential
    power: float

    @property
    def kind(self) -> Hashable:
        if self.row is None:
            return self.site.place, self.grid.product.factors
        squared = all(power % 2 == 0 for _, power in self.grid.product.factors)
        return self.site.place, self.grid.shapes[self.row], min(abs(self.power), 1.5), squared


class Multiplier:
    """Multiplies a term by a function of a product u, since most laws have the form x·f(u).

    It picks the products by a test that suits any function, then tries every shape on them.
    """

    def __init__(self, rows: Rows, allowed: Set[int], size: int) -> None:
        self.rows, self.allowed = rows, allowed
        gaps = [each for each in pairs_of_inputs(rows) if each.power == 1 and is_bracket(each)]
        factors = powers_of_inputs(rows, (1.0, -1.0, 2.0, -2.0))
        self.products = Library(factors + gaps, rows, size)
        self.distinct = [at for at in range(1, len(self.products.values)) if self._is_primitive(at)]
        self.orders = np.argsort(self.products.values[self.distinct], axis=1)
        self.grids: dict[tuple[int, float], Grid] = {}
        rows.spend(5 * size, 0.02 * len(self.distinct))

    def _is_primitive(self, index: int) -> bool:
        """A positive product and its powers sort the rows alike, so one stands for them all."""
        factors = [self.products.factors[at] for at in self.products.members[index] if at >= 0]
        if not all(isinstance(base, int) and self.rows.positive[base] for base, _ in factors):
            return True
        return factors[0].power > 0 and any(abs(power) == 1 for _, power in factors)

    def edits(self, fit: Fit, n_products: int, count: int) -> list[Formula]:
        offers: list[_Offer] = []
        for place in range(len(fit.influences)):
            site = Site(fit, place, self.rows)
            self.rows.spend(300, 0.008 * len(self.distinct))
            if site.squares > 0:
                for grid in self._promising_grids(site, n_products):
                    offers += self._offers(site, grid) if len(grid.logs) else []
        offers.sort(key=lambda offer: offer.length)
        # Variety serves better than near copies, so each kind is offered once.
        varied = {each.kind: each for each in reversed(offers) if each.length < np.inf}.values()
        # The plain exponential has no grid to choose from, so it seldom ranks first even if right.
        plain = next((offer for offer in offers if offer.row is None), None)
        ranked = sorted(varied, key=lambda offer: (offer is not plain, offer.length))
        return [self._applied(offer) for offer in ranked[:count]]

    def _promising_grids(self, site: Site, count: int) -> list[Grid]:
        """The products along which neighbouring rows miss alike, in size or in sign."""
        misses = np.tanh(site.view.remainder / (2 * site.view.remainder.std()))
        signals = [(misses, count), (site.ranks, count // 2), (site.flips, int(site.changes_sign))]
        handicaps = 1 + 0.01 * self.products.prices[self.distinct]
        best: list[int] = []
        for signal, number in signals:
            roughness = (np.diff(signal.astype(np.float32)[self.orders]) ** 2).sum(axis=1)
            best += [self.distinct[at] for at in np.argsort(roughness * handicaps)[:number]]
        return [
            self._grid(index, power)
            for index in dict.fromkeys(best)
            for power in (1.0, -1.0, 2.0, -2.0)
            if power > 0 or self.products.values[index].min() > 0
        ]

    def _grid(self, index: int, power: float) -> Grid:
        if (index, power) not in self.grids:
            self.rows.spend(300, 1.5)
            coefficient, factors = self.products.term(index)
            raised = tuple(Factor(base, each * power) for base, each in factors)
            product = Term(float(np.float64(coefficient) ** power), raised)
            allowed = self.allowed if abs(power) == 1 else self.allowed - {SIN, COS}
            self.grids[index, power] = Grid(product, self.products.values[index] ** power, allowed)
        return self.grids[index, power]

    def _offers(self, site: Site, grid: Grid) -> Iterator[_Offer]:
        """The best scale and power for each shape of one product."""
        self.rows.spend(250, 0.5)
        half, size = self.rows.n_rows / 2, np.sqrt(site.squares)
        weights = site.weights / size
        cost = half * np.log(site.squares) + prices.term_price(grid.product)
        alongs, novelty = site.view.beyond_table(grid.logs, grid.squares, weights, 1e-6)
        alongs = alongs / size
        # A slightly different power stands in for a scale between two of the grid's.
        nominal = _SHAPE_POWERS[:, None]
        powers = nominal * np.clip(alongs / novelty / nominal, 0.8, 1.25)
        left = np.maximum(1 - 2 * powers * alongs + powers**2 * novelty, 1e-4)
        lengths = np.nan_to_num(half * np.log(left) + _SHAPE_PRICES[:, None], nan=np.inf)
        lengths[np.ix_(_NEEDS_ONE_SIGN, ~(grid.positive | grid.negative))] = np.inf
        firsts = np.flatnonzero(np.diff(grid.shapes, prepend=-1))
        # The grid is coarse and an odd power often makes up for that, so ±1 and ±½ compete apart.
        for group in (slice(0, 2), slice(2, 4), slice(4, None)):
            best = lengths[group].min(axis=0)
            for row in np.lexsort((best, grid.shapes))[firsts].tolist():
                power = float(_SHAPE_POWERS[group][lengths[group, row].argmin()])
                yield _Offer(best[row] + cost, site, grid, row, power)
        if site.changes_sign:
            # Logarithms are blind to signs, which are the surest mark of a wave.
            match = np.abs(grid.signs @ site.flips.astype(np.float32)) / np.abs(site.flips).sum()
            if match.max() > 0.5:
                yield _Offer(cost - 2 * half * match.max() ** 2, site, grid, match.argmax(), 1.0)
        change = weights * grid.values
        (along,), (novel,) = site.view.beyond(change[None], change @ change)
        if EXP in self.allowed and novel > 0:
            length = half * np.log(max(1 - (along / size) ** 2 / novel, 1e-4))
            yield _Offer(length + cost, site, grid, None, along / size / novel)

    def _applied(self, offer: _Offer) -> Formula:
        _, site, grid, row, power = offer
        if row is None:
            return site.multiplied((call(EXP, grid.product.times(power, ())),), power * grid.values)
        logs = power * (grid.logs[row] + grid.means[row])
        return site.multiplied((Factor(grid.base(row), power),), logs)
