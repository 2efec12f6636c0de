"""What one of a fit's terms may be multiplied by, judged by regressions on logarithms."""

from collections.abc import Hashable, Iterator, Set
from typing import NamedTuple

import numpy as np

from ..._core.primitives import ADD, COS, EXP, SIN, Array
from ..._fit.linear_view import LinearView
from . import prices
from .form import (
    Expression,
    Free,
    Monomial,
    Power,
    all_terms,
    call,
    is_bracket,
    product_of,
    replace_term,
)
from .law_fit import LawFit, finite, flat_view
from .law_rows import LawRows
from .library import Library, pairs_of_inputs, powers_of_inputs
from .shapes import POWERS, ShapeGrid

_SHAPE_POWERS = np.array(POWERS)
_LONGEST = np.finfo(float).max
_SHAPE_PRICES = np.array([prices.SIMPLE_POWERS[power] for power in _SHAPE_POWERS])


class Site:
    """The regression that asks what one term should be multiplied by, in logarithms.

    Unless it `is_bare`, a power of each input may come with the factor.
    """

    def __init__(
        self, fit: LawFit, place: int, rows: LawRows, noise_model: int, is_bare: bool = False
    ) -> None:
        self.formula, self.place, self.rows, self._is_bare = fit.formula, place, rows, is_bare
        now = fit.influences[place]
        wanted = now + rows.target - fit.outputs
        ratio = finite(wanted / now)
        noise = rows.precisions[noise_model] * (ratio != 0)
        self.weights = noise * np.abs(wanted)
        signs, trust = np.sign(ratio), np.tanh(self.weights / self.weights.mean())
        self.signs = signs * trust
        signs = signs * rows.sign_patterns[1][self._parity(1.0)[0]]
        self.flips = (signs - signs.mean()) * trust
        self.changes_sign = bool(self.flips.std() > 0.3)
        self.goal = self.weights * np.log(np.where(ratio, np.abs(ratio), 1.0))
        self.ranks = np.argsort(np.argsort(ratio)) / rows.n_rows
        influences = fit.influences * (noise * np.sign(wanted))
        # In a bracket the others can mimic this term, and its weights would then explain the goal.
        others = np.delete(influences, place, axis=0)
        others = flat_view(influences[[place]], self.goal).unexplained(others)
        logs = self.weights * rows.centred_logs * (not is_bare)
        self.design = np.vstack([self.weights, logs, others])
        self.view = flat_view(self.design, self.goal)
        self.squares = float(self.view.remainder @ self.view.remainder)

    def _parity(self, signs: Array | float) -> tuple[int, float]:
        """The pattern that best corrects the signs, given a factor's, and its own sign."""
        matches = self.rows.sign_patterns[1] @ (self.signs * signs)
        best = int(np.abs(matches).argmax())
        best *= bool(abs(matches[best]) > abs(matches[0]) + 0.2 * np.abs(self.signs).sum())
        return best, 1.0 if matches[best] >= 0 else -1.0

    def power_law(self, logs: Array | float = 0.0, signs: Array | float = 1.0) -> Monomial:
        """The best one beside a factor with these logarithms and signs."""
        rows, goal = self.rows, finite(self.goal - self.weights * logs)
        norms = np.maximum(np.linalg.norm(self.design, axis=1), 1e-300)
        view = LinearView.of(self.view.directions, goal, slack=1e-10)
        steps = view.step / norms
        powers, (pattern, sign) = steps[1 : rows.n_inputs + 1], self._parity(signs)
        drifts = (rows.positive | (rows.non_negative & (powers > 0.2))) & (not self._is_bare)
        sets, _ = rows.sign_patterns
        whole = np.where(
            sets[-1], 2 * ((powers - sets[pattern]) / 2).round() + sets[pattern], powers
        )
        powers = np.where(drifts, powers, whole.round())
        sign *= (-1.0) ** powers[~rows.non_negative & ~sets[-1]].sum()
        law = (Power(j, Free(p) if drifts[j] else p) for j, p in enumerate(powers.tolist()))
        return Monomial(sign * np.exp(steps[0] - powers @ rows.log_centres), tuple(law))

    def multiplied(self, *terms: Monomial) -> Expression:
        term = list(all_terms(self.formula))[self.place]
        for each in terms:
            term = term.times(*each)
        return replace_term(self.formula, self.place, term)


class _Multiple(NamedTuple):
    length: float
    site: Site
    grid: ShapeGrid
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

    def __init__(self, rows: LawRows, allowed: Set[int], size: int) -> None:
        self.rows, self.allowed = rows, allowed
        differences = [
            each for each in pairs_of_inputs(rows) if each.power == 1 and is_bracket(each)
        ]
        factors = powers_of_inputs(rows, (1.0, -1.0, 2.0, -2.0))
        self.products = Library(factors + differences, rows, size)
        self.distinct = [at for at in range(1, len(self.products.values)) if self._is_primitive(at)]
        self.orders = np.argsort(self.products.values[self.distinct], axis=1)
        self.grids: dict[tuple[int, float], ShapeGrid] = {}
        rows.spend(5 * size, 0.02 * len(self.distinct))

    def _is_primitive(self, index: int) -> bool:
        """A positive product and its powers sort the rows alike, so one stands for them all."""
        factors = [self.products.factors[at] for at in self.products.members[index] if at >= 0]
        if not all(isinstance(base, int) and self.rows.positive[base] for base, _ in factors):
            return True
        return factors[0].power > 0 and any(abs(power) == 1 for _, power in factors)

    def edits(
        self, fit: LawFit, n_products: int, count: int, is_bare: bool = False
    ) -> list[Expression]:
        offers: list[_Multiple] = []
        for place in range(len(fit.influences)):
            site = Site(fit, place, self.rows, fit.noise_model, is_bare)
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

    def _promising_grids(self, site: Site, count: int) -> list[ShapeGrid]:
        """The products along which neighbouring rows miss alike, in size or in sign."""
        residuals = np.tanh(site.view.remainder / (2 * site.view.remainder.std()))
        signals = [
            (residuals, count),
            (site.ranks, count // 2),
            (site.flips, int(site.changes_sign)),
        ]
        handicaps = 1 + 0.01 * self.products.prices[self.distinct]
        best: list[int] = []
        for signal, number in signals:
            if not number:
                continue
            roughness = (np.diff(signal.astype(np.float32).take(self.orders)) ** 2).sum(axis=1)
            best += [self.distinct[at] for at in np.argsort(roughness * handicaps)[:number]]
        return [
            self._grid(index, power)
            for index in dict.fromkeys(best)
            for power in (1.0, -1.0, 2.0, -2.0)
            if power > 0 or self.products.values[index].min() > 0
        ]

    def _grid(self, index: int, power: float) -> ShapeGrid:
        if (index, power) not in self.grids:
            self.rows.spend(300, 1.5)
            coefficient, factors = self.products.term(index)
            raised = tuple(Power(base, each * power) for base, each in factors)
            product = Monomial(float(np.float64(coefficient) ** power), raised)
            allowed = self.allowed if abs(power) == 1 else self.allowed - {SIN, COS}
            self.grids[index, power] = ShapeGrid(
                product, self.products.values[index] ** power, allowed
            )
        return self.grids[index, power]

    def _offers(self, site: Site, grid: ShapeGrid) -> Iterator[_Multiple]:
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
        lengths = np.minimum(half * np.log(left) + _SHAPE_PRICES[:, None], _LONGEST)
        lengths[np.isnan(lengths) | grid.is_unfit] = np.inf
        # The grid is coarse and an odd power often makes up for that, so ±1 and ±½ compete apart.
        for group in (slice(0, 2), slice(2, 4), slice(4, None)):
            best = lengths[group].min(axis=0)
            leaders = np.lexsort((best, grid.shapes))[grid.firsts]
            for row in leaders[best[leaders] < np.inf].tolist():
                power = float(_SHAPE_POWERS[group][lengths[group, row].argmin()])
                yield _Multiple(best[row] + cost, site, grid, row, power)
        if site.changes_sign:
            # Logarithms are blind to signs, which are the surest mark of a wave.
            match = np.abs(grid.signs @ site.flips.astype(np.float32)) / np.abs(site.flips).sum()
            if match.max() > 0.5:
                yield _Multiple(cost - 2 * half * match.max() ** 2, site, grid, match.argmax(), 1.0)
        change = weights * grid.values
        (along,), (novel,) = site.view.beyond(change[None], change @ change)
        if EXP in self.allowed and novel > 0:
            length = half * np.log(max(1 - (along / size) ** 2 / novel, 1e-4))
            yield _Multiple(length + cost, site, grid, None, along / size / novel)

    def _applied(self, offer: _Multiple) -> Expression:
        _, site, grid, row, power = offer
        if row is None:
            rise = product_of(call(EXP, grid.product.times(power, ())))
            return site.multiplied(site.power_law(power * grid.values), rise)
        logs = power * (grid.logs[row] + grid.means[row])
        signs = grid.signs[row] if power % 2 == 1 else 1.0
        shape = grid.base(row)
        signs = -signs if grid.negative[row] and shape.op == ADD and power % 2 == 1 else signs
        return site.multiplied(site.power_law(logs, signs), product_of(Power(shape, power)))
