"""The formulas that a search has polished so far, and what the best of them must pass."""

from collections.abc import Hashable, Iterable, Set

from ..._settings import LAWS
from .form import Expression, Free, Monomial, all_terms, structure
from .law_fit import LawFit, fit_law
from .law_rows import LawRows
from .poles import is_safe
from .prices import INPUT, uses_only
from .snapping import polish
from .tidying import tidy


class Pool:
    """`best` starts as the mean, and is always sound. The others may only be stepping stones."""

    def __init__(self, rows: LawRows, functions: Set[int]) -> None:
        self.rows, self.functions = rows, functions
        self.fits: dict[Hashable, LawFit] = {}
        self._tried: set[Hashable] = set()
        mean = fit_law((Monomial(Free(rows.noises[0].unit)),), rows, 0)
        assert mean is not None
        self.best = self._mean = mean

    @property
    def is_near(self) -> bool:
        return self.best.error < LAWS.near

    def consider(self, formulas: Iterable[Expression], n_polished: int) -> None:
        """Tune the new ones among the formulas a little, and polish the most promising."""
        tuned = list(self._tuned(formulas))
        # By turns the best, and the one that is furthest ahead of all that cost no more.
        rankings = sorted(tuned, key=_outlook), sorted(tuned, key=self._lag)
        picks = {id(fit): fit for pair in zip(*rankings, strict=True) for fit in pair}
        for rank, fit in enumerate(picks.values()):
            if self.best.exact:
                return
            is_due = rank < n_polished and fit.error < LAWS.useless
            if is_due or (fit.price < LAWS.dearest and self._lag(fit) < 0):
                self.polish(fit)

    def _lag(self, fit: LawFit) -> float:
        most = _likely_price(fit) + 1
        rivals = (x.length - x.price for x in self.fits.values() if x.price <= most)
        misfit = fit.length - fit.price - fit.promise / 2
        return misfit - min(rivals, default=self._mean.length) + 0.1 * self.rows.n_rows

    def polish(self, fit: LawFit) -> None:
        for polished in polish(fit, self.rows):
            self._keep(polished)

    def front(self) -> list[LawFit]:
        """The best formula and each cheaper one that no other beats, if they fit well enough."""
        front: list[LawFit] = []
        for fit in [self.best, *sorted(self.fits.values(), key=lambda each: each.length)]:
            cheaper = not front or fit.price < front[-1].price - 0.1
            useful = fit.length < self._mean.length - INPUT and self._is_close_enough(fit)
            if cheaper and useful and self._is_sound(fit):
                front.append(fit)
        return front

    def leaders(self) -> list[Expression]:
        """The front, and the best few whatever their price."""
        best = sorted(self.fits.values(), key=lambda each: each.length)[: LAWS.offered]
        return [fit.formula for fit in (*self.front()[:5], *best)]

    def _tuned(self, formulas: Iterable[Expression]) -> Iterable[LawFit]:
        for formula in map(tidy, formulas):
            if formula and (key := structure(formula)) not in self._tried:
                self._tried.add(key)
                if fit := fit_law(formula, self.rows, None, steps=6):
                    yield fit
                    if fit.exact:
                        return

    def _keep(self, fit: LawFit) -> None:
        # With a number for every other row, even an exact fit proves nothing.
        n_numbers = sum(abs(term.coefficient) != 1 for term in all_terms(fit.formula))
        n_numbers += sum(slot.address.factor is not None for slot in fit.free)
        if fit.price > LAWS.dearest or 2 * n_numbers + 1 > self.rows.n_rows:
            return
        key = structure(fit.formula)
        if key not in self.fits or fit.length < self.fits[key].length:
            self.fits[key] = fit
        if fit.length < self.best.length - 0.01 and self._is_sound(fit):
            self.best = fit

    def _is_close_enough(self, fit: LawFit) -> bool:
        """A law has no bound, so among many inputs a rough one is left to the other searches."""
        most = LAWS.useless if self.rows.n_inputs <= 2 else LAWS.near
        return fit.error < most or is_rough_law(fit)

    def _is_sound(self, fit: LawFit) -> bool:
        return uses_only(fit.formula, self.functions) and is_safe(fit, self.rows)


def is_rough_law(fit: LawFit) -> bool:
    """Whether it is one product, with noise that grows with the target. That may be large."""
    is_relative = fit.noise_model > 0 and bool((fit.outputs * fit.outputs[0] > 0).all())
    return len(fit.formula) == 1 and is_relative and fit.error < LAWS.useless


def _likely_price(fit: LawFit) -> float:
    """A guess at the price after polishing, when whole powers and factors of 1 will be cheap."""
    distances = [
        abs(value) - 1 if address.factor is None else value - round(value, 0)
        for address, _, value, _ in fit.free
    ]
    return fit.price - 5 * sum(abs(distance) < 0.1 for distance in distances)


def _outlook(fit: LawFit) -> float:
    return fit.tempered(60) - fit.price + _likely_price(fit)
