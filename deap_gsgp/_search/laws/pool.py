"""The formulas that a search has polished so far, and what the best of them must pass."""

from collections.abc import Hashable, Iterable, Set

import numpy as np

from ..._core.primitives import ADD, COS, LN, TAN, Array
from .form import (
    Call,
    Factor,
    Formula,
    Free,
    Term,
    all_factors,
    all_terms,
    call,
    product_of,
    structure,
)
from .law_fit import Fit, fit_law
from .law_rows import TINY, LawRows
from .prices import INPUT, uses_only
from .snapping import polish
from .tidying import tidy
from .trees import evaluate_all

_MIXES = np.array([0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9])[:, None]


class Pool:
    """`best` starts as the mean, and is always sound. The others may only be stepping stones."""

    def __init__(self, rows: LawRows, functions: Set[int]) -> None:
        self.rows, self.functions = rows, functions
        self.fits: dict[Hashable, Fit] = {}
        self._tried: set[Hashable] = set()
        mean = fit_law((Term(Free(rows.unit)),), rows, 0)
        assert mean is not None
        self.best = self._mean = mean

    @property
    def is_near(self) -> bool:
        return self.best.error < self.rows.settings.near

    def consider(self, formulas: Iterable[Formula], n_polished: int) -> None:
        """Tune the new ones among the formulas a little, and polish the most promising."""
        tuned, settings = list(self._tuned(formulas)), self.rows.settings
        # By turns the best, and the one that is furthest ahead of all that cost no more.
        rankings = sorted(tuned, key=_outlook), sorted(tuned, key=self._lag)
        picks = {id(fit): fit for pair in zip(*rankings, strict=True) for fit in pair}
        for rank, fit in enumerate(picks.values()):
            if self.best.exact:
                return
            is_due = rank < n_polished and fit.error < settings.useless
            if is_due or (fit.price < settings.dearest and self._lag(fit) < 0):
                self.polish(fit)

    def _lag(self, fit: Fit) -> float:
        most = _likely_price(fit) + 1
        rivals = (x.length - x.price for x in self.fits.values() if x.price <= most)
        misfit = fit.length - fit.price - fit.promise / 2
        return misfit - min(rivals, default=self._mean.length) + 0.1 * self.rows.n_rows

    def polish(self, fit: Fit) -> None:
        for polished in polish(fit, self.rows):
            self._keep(polished)

    def front(self) -> list[Fit]:
        """The best formula and each cheaper one that no other beats, if they fit well enough."""
        front: list[Fit] = []
        for fit in [self.best, *sorted(self.fits.values(), key=lambda each: each.length)]:
            cheaper = not front or fit.price < front[-1].price - INPUT
            useful = fit.length < self._mean.length - INPUT and self._is_close_enough(fit)
            if cheaper and useful and self._is_sound(fit):
                front.append(fit)
        return front

    def leaders(self) -> list[Formula]:
        """The front, and the best few whatever their price."""
        best = sorted(self.fits.values(), key=lambda each: each.length)[
            : self.rows.settings.offered
        ]
        return [fit.formula for fit in (*self.front()[:5], *best)]

    def _tuned(self, formulas: Iterable[Formula]) -> Iterable[Fit]:
        for formula in map(tidy, formulas):
            if formula and (key := structure(formula)) not in self._tried:
                self._tried.add(key)
                if fit := fit_law(formula, self.rows, None, steps=6):
                    yield fit
                    if fit.exact:
                        return

    def _keep(self, fit: Fit) -> None:
        # With a number for every other row, even an exact fit proves nothing.
        n_numbers = sum(abs(term.coefficient) != 1 for term in all_terms(fit.formula))
        n_numbers += sum(slot.address.factor is not None for slot in fit.free)
        if fit.price > self.rows.settings.dearest or 2 * n_numbers + 1 > self.rows.n_rows:
            return
        key = structure(fit.formula)
        if key not in self.fits or fit.length < self.fits[key].length:
            self.fits[key] = fit
        if fit.length < self.best.length - 0.01 and self._is_sound(fit):
            self.best = fit

    def _is_close_enough(self, fit: Fit) -> bool:
        """A law has no bound, so a rough one must be a short polynomial that rests on many rows."""
        settings = self.rows.settings
        is_tame = uses_only(fit.formula, {ADD}) and self.rows.n_rows >= settings.rough_rows
        is_tame &= fit.price < 2 * settings.plain
        return fit.error < (
            settings.useless if is_tame or self.rows.n_inputs <= 2 else settings.near
        )

    def _is_sound(self, fit: Fit) -> bool:
        return uses_only(fit.formula, self.functions) and is_safe(fit, self.rows)


def is_safe(fit: Fit, rows: LawRows) -> bool:
    """Only a fit to noiseless data may have a pole that the rows do not show."""
    return fit.error < rows.settings.noiseless or is_defined_between_rows(fit.formula, rows)


def _shows_a_pole(divisor: Array, rows: LawRows) -> bool:
    """Whether the target grows towards the divisor's zero from both sides."""
    sides = divisor > 0, divisor < 0
    if min(side.sum() for side in sides) < rows.settings.side_rows:
        return False
    logs = np.log(np.abs([divisor, rows.target]) + TINY)
    return all(np.corrcoef(logs[:, side])[0, 1] < -rows.settings.blow_up for side in sides)


def is_defined_between_rows(formula: Formula, rows: LawRows) -> bool:
    """Look along lines between rows for a pole, or for a root or logarithm of a negative number."""
    rows.spend(500, 2)
    factors = all_factors(formula)
    divisors: list[Formula] = [(product_of(Factor(base)),) for base, power in factors if power < 0]
    divisors += [base.terms for base, _ in factors if isinstance(base, Call) and base.op == LN]
    tangents = [base.terms for base, _ in factors if isinstance(base, Call) and base.op == TAN]
    divisors += [(product_of(call(COS, *angle)),) for angle in tangents]
    radicands = [(product_of(Factor(base)),) for base, power in factors if power % 1]
    watched = [*divisors, *radicands, formula]
    on_rows = evaluate_all(watched, rows.columns)
    # Trouble is likeliest near the rows that come closest to it.
    closest = np.abs(on_rows[:-1]).argmin(axis=1).tolist()
    ends = rows.columns[:, : rows.settings.rows]
    partners = [np.roll(ends, shift, axis=1) for shift in (1, 2)]
    partners += [rows.columns[:, [row]] for row in dict.fromkeys(closest)]
    start = ends[:, None]
    points = np.hstack([start + _MIXES * (partner[:, None] - start) for partner in partners])
    between = evaluate_all(watched, points.reshape(rows.n_inputs, -1))
    for seen, unseen in zip(on_rows[: len(divisors)], between, strict=False):
        sign = np.sign(seen[0])
        if _shows_a_pole(seen, rows):
            continue
        if not 0 < rows.settings.pole_margin * (sign * seen).min() <= (sign * unseen).min():
            return False
    return bool(np.isfinite(between).all())


def _likely_price(fit: Fit) -> float:
    """A guess at the price after polishing, when whole powers and factors of 1 will be cheap."""
    gaps = [
        abs(value) - 1 if address.factor is None else value - round(value, 0)
        for address, _, value, _ in fit.free
    ]
    return fit.price - 5 * sum(abs(gap) < 0.1 for gap in gaps)


def _outlook(fit: Fit) -> float:
    return fit.tempered(60) - fit.price + _likely_price(fit)
