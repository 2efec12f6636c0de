"""The formulas that a search has polished so far, and what the best of them must pass."""

from collections.abc import Container, Hashable, Iterable, Set

import numpy as np

from ..._core.primitives import ADD, DIV, LN, LOG, SQRT
from .form import Call, Factor, Formula, Free, Term, all_factors, product_of, structure
from .law_fit import Fit, Rows, fit_law
from .prices import INPUT
from .snapping import polish
from .tidying import tidy
from .trees import evaluate_all

_MIXES = np.array([0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9])[:, None]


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
        is_tame = _uses_only(fit.formula, {ADD}) and self.rows.n_rows >= settings.rough_law_rows
        return fit.error < (settings.useless if is_tame else settings.near)

    def _is_sound(self, fit: Fit) -> bool:
        return _uses_only(fit.formula, self.functions) and is_safe(fit, self.rows)


def is_safe(fit: Fit, rows: Rows) -> bool:
    """Only a fit to noiseless data may have a pole between the rows."""
    return fit.error < rows.settings.noiseless or is_defined_between_rows(fit.formula, rows)


def is_allowed(factor: Factor, functions: Container[int]) -> bool:
    """`functions` holds the protected opcodes by which users name division, root and logarithm."""
    base, power = factor
    op = base.op if isinstance(base, Call) else ADD
    return (
        (LOG if op == LN else op) in functions
        and (power >= 0 or DIV in functions)
        and (power % 1 == 0 or SQRT in functions)
    )


def _uses_only(formula: Formula, functions: Container[int]) -> bool:
    return all(is_allowed(factor, functions) for factor in all_factors(formula))


def is_defined_between_rows(formula: Formula, rows: Rows) -> bool:
    """Look along lines between rows for a pole, or for a root or logarithm of a negative number."""
    rows.spend(500, 2)
    factors = all_factors(formula)
    divisors: list[Formula] = [(product_of(Factor(base)),) for base, power in factors if power < 0]
    divisors += [base.terms for base, _ in factors if isinstance(base, Call) and base.op == LN]
    radicands = [(product_of(Factor(base)),) for base, power in factors if power % 1]
    watched = [*divisors, *radicands, formula]
    on_rows = evaluate_all(watched, rows.columns)
    # Trouble is likeliest near the rows that come closest to it.
    closest = np.abs(on_rows[:-1]).argmin(axis=1).tolist()
    ends = rows.columns[:, : rows.settings.law_rows]
    partners = [np.roll(ends, shift, axis=1) for shift in (1, 2)]
    partners += [rows.columns[:, [row]] for row in dict.fromkeys(closest)]
    start = ends[:, None]
    points = np.hstack([start + _MIXES * (partner[:, None] - start) for partner in partners])
    between = evaluate_all(watched, points.reshape(rows.n_inputs, -1))
    for seen, unseen in zip(on_rows[: len(divisors)], between, strict=False):
        sign = np.sign(seen[0])
        if not 0 < rows.settings.pole_margin * (sign * seen).min() <= (sign * unseen).min():
            return False
    return bool(np.isfinite(between).all())


def _outlook(fit: Fit) -> float:
    """A guess at the length after polishing, when whole powers and factors of 1 will be cheap."""
    gaps = [
        abs(value) - 1 if address.factor is None else value - round(value, 0)
        for address, _, value, _ in fit.free
    ]
    return fit.tempered(60) - 6 * sum(abs(gap) < 0.1 for gap in gaps)
