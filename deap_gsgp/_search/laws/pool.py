"""The formulas that a search has polished so far, and the best of them."""

from collections.abc import Hashable, Iterable, Set

from ..._core.primitives import ADD
from .form import Formula, Free, Term, structure
from .guards import is_allowed_formula, is_defined_between_rows
from .law_fit import Fit, fit_law
from .law_rows import Rows
from .prices import INPUT
from .snapping import polish
from .tidying import tidy


class Pool:
    """`best` starts as the mean, and is always sound. The others may only be stepping stones."""

    def __init__(self, rows: Rows, functions: Set[int]) -> None:
        self.rows, self.functions = rows, functions
        self.fits: dict[Hashable, Fit] = {}
        self._tried: set[Hashable] = set()
        mean = fit_law((Term(Free(rows.unit)),), rows, 0)
        assert mean is not None
        self.best = self._mean = mean

    def consider(self, formulas: Iterable[Formula], n_polished: int) -> None:
        """Tune the new ones among the formulas a little, and polish the most promising."""
        for fit in sorted(self._tuned(formulas), key=_outlook)[:n_polished]:
            if fit.error < self.rows.settings.useless:
                self.polish(fit)
            if self.best.exact:
                return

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

    def _tuned(self, formulas: Iterable[Formula]) -> Iterable[Fit]:
        for formula in map(tidy, formulas):
            if formula and (key := structure(formula)) not in self._tried:
                self._tried.add(key)
                if fit := fit_law(formula, self.rows, self.best.noise_model, steps=6):
                    yield fit
                    if fit.exact:
                        return

    def _keep(self, fit: Fit) -> None:
        # With a number for every other row, even an exact fit proves nothing.
        n_numbers = len(fit.influences) + sum(slot.column is not None for slot in fit.free)
        if fit.price > self.rows.settings.dearest_law or 2 * n_numbers + 2 > self.rows.n_rows:
            return
        key = structure(fit.formula)
        if key not in self.fits or fit.length < self.fits[key].length:
            self.fits[key] = fit
        if fit.length < self.best.length - 0.01 and self._is_sound(fit):
            self.best = fit

    def _is_close_enough(self, fit: Fit) -> bool:
        """A law has no bound, so a rough one must be defined everywhere and rest on many rows."""
        settings = self.rows.settings
        is_tame = (
            is_allowed_formula(fit.formula, {ADD}) and self.rows.n_rows >= settings.rough_law_rows
        )
        return fit.error < (settings.useless if is_tame else settings.near)

    def _is_sound(self, fit: Fit) -> bool:
        return is_allowed_formula(fit.formula, self.functions) and is_safe(fit, self.rows)


def is_safe(fit: Fit, rows: Rows) -> bool:
    """Only a fit to noiseless data may have a pole between the rows."""
    return fit.error < rows.settings.noiseless or is_defined_between_rows(fit.formula, rows)


def _outlook(fit: Fit) -> float:
    """A guess at the length after polishing, when whole powers and factors of 1 will be cheap."""
    gaps = [
        abs(value) - 1 if address.factor is None else value - round(value, 0)
        for address, _, value, _ in fit.free
    ]
    return fit.tempered(60) - 6 * sum(abs(gap) < 0.1 for gap in gaps)
