"""First guesses from linear regression: a few library terms that fit y, or a function of y."""

from collections.abc import Iterator

import numpy as np

from ..._core.primitives import Array
from ..._fit.linear_view import LinearView
from ..._settings import LAWS
from . import prices
from .atoms import Atoms
from .form import Expression, Free, Monomial, bracket, product_of
from .law_rows import LawRows
from .library import Library
from .transforms import Aim

Subset = tuple[int, ...]

_RESOLUTION = 1e-12  # of a sum of squares that comes from a Gram matrix
_RIDGE = 1e-9


def sums(library: Library | Atoms, aim: Aim, rows: LawRows, width: int) -> list[Expression]:
    subsets = _best_subsets(library.values, library.prices, aim.goal, aim.weights, rows, width)
    return [aim.undo(*map(library.term, subset, steps)) for subset, steps in subsets]


def ratios(library: Library, aim: Aim, rows: LawRows, width: int) -> Iterator[Expression]:
    """Formulas P/Q, from y·Q = P. Q's mean is held at 1, or P = Q = 0 would fit anything."""
    count = (len(library.values) + 1) // 2
    values, (y, weights, undo) = library.values[:count], aim
    emphasis = (weights * y / np.abs(weights * y).max()) ** 2
    means = values @ emphasis / emphasis.sum()
    features = np.vstack([values, (means[:, None] - values) * y])
    costs = np.tile(library.prices[:count], 2)
    features[count], costs[count] = 0.0, 1e9  # Q's constant is what the others leave of 1
    for subset, steps in _best_subsets(features, costs, y, weights, rows, width):
        pairs = list(zip(subset, steps, strict=True))
        above = [library.term(at, step) for at, step in pairs if at < count]
        below = [library.term(at - count, step) for at, step in pairs if at >= count]
        rest = 1 - sum(step * means[at - count] for at, step in pairs if at >= count)
        if above and below:
            below += [Monomial(Free(rest))] if abs(rest) > 1e-6 else []
            yield undo(product_of(bracket(*above), bracket(*below, power=-1.0)))


def _best_subsets(
    features: Array, costs: Array, goal: Array, weights: Array, rows: LawRows, width: int
) -> list[tuple[Subset, Array]]:
    """The subsets of shortest description, each with its least-squares steps."""
    weights = weights / np.abs(weights).max()
    scaled, aim = features * weights, goal * weights
    norms = np.maximum(np.sqrt(np.einsum("ij,ij->i", scaled, scaled)), 1e-150)
    scaled /= norms[:, None]
    if not (np.isfinite(norms).all() and 0 < aim @ aim < np.inf):
        return []
    rows.spend(100, 0.005 * len(features))
    beam = _Beam(scaled, aim / np.linalg.norm(aim), costs, rows)
    return [
        (subset, np.linalg.lstsq(scaled[list(subset)].T, aim)[0] / norms[list(subset)])
        for subset in beam.search(width)
    ]


class _Beam:
    """A floating beam search: the best subsets of each size gain and lose one term at a time.

    Monomials are so alike that the first picks are often stand-ins, which a greedy search keeps.
    """

    def __init__(self, features: Array, goal: Array, costs: Array, rows: LawRows) -> None:
        self.features, self.rows, self.tempers = features, rows, LAWS.beam_tempers
        self.costs = costs + prices.TERM + prices.FREE_COEFFICIENT
        self.alongs = features @ goal
        self.overlaps: dict[int, Array] = {}
        most = min(LAWS.terms, max(rows.n_rows // 3, min(rows.n_rows - 1, 3)))
        # For each size, each subset's misfit and price.
        self.levels: list[dict[Subset, tuple[float, float]]] = [{} for _ in range(most + 1)]
        self.exact = False

    def search(self, width: int) -> list[Subset]:
        """The best subset of each size, up to the best size."""
        misfits = _misfit(1 - self.alongs**2)
        self._note_longer((), misfits, self.costs, width)
        self.levels[1][0,] = misfits.item(0), self.costs.item(0)
        fresh = [*self.levels[1], *(self._by_elimination() if width > 1 else [])]
        expanded: set[Subset] = set()
        while fresh and len(expanded) < 24 * width:
            self._learn_overlaps({at for subset in fresh for at in subset})
            for subset in fresh:
                self._expand(subset, width)
            expanded.update(fresh)
            best = self._leaders()[-1:] if self.exact else self._front(width)
            fresh = [subset for subset in dict.fromkeys(best) if subset not in expanded]
        return self._leaders()[::-1]

    def _by_elimination(self) -> list[Subset]:
        """Start from all the cheapest terms and drop them one by one.

        This finds terms that are of use only together, which no forward step can see.
        """
        self.rows.spend(5000, 2)
        count = min(LAWS.monomials, 2 * self.rows.n_rows // 5)
        members = np.argsort(self.costs, kind="stable")[:count]
        crowd, costs = self.features[members], self.costs[members]
        view = LinearView(crowd @ crowd.T, self.alongs[members], slack=_RIDGE)
        posterior, squares = view.posterior(view.step), max(1 - view.gain, 0.0) + 10 * _RIDGE
        kept = np.ones(len(members), bool)
        for _ in range(len(members) - len(self.levels) + 1):
            rises = posterior.rises()
            lengths = self.tempers[-1] / 2 * np.log(squares + rises) - costs
            index = int(np.where(kept, np.fmin(lengths, 1e300), np.inf).argmin())
            kept[index] = False
            squares, posterior = squares + rises[index], posterior.given(index, 0.0)
        return [tuple(sorted(members[kept].tolist()))]

    def _front(self, width: int) -> list[Subset]:
        rankings = (_ranked(level, temper) for temper in self.tempers for level in self.levels)
        return [subset for ranking in rankings for subset in ranking[:width]]

    def _leaders(self) -> list[Subset]:
        temper = self.rows.n_rows
        leaders = {s: level[s] for level in self.levels for s in _ranked(level, temper)[:1]}
        return [each for each in leaders if len(each) <= len(_ranked(leaders, temper)[0])]

    def _learn_overlaps(self, wanted: set[int]) -> None:
        new = sorted(wanted - self.overlaps.keys())
        self.overlaps.update(zip(new, self.features[new] @ self.features.T, strict=True))
        self.rows.spend(300, len(self.features) * (1e-3 + 1e-4 * len(new)))

    def _expand(self, subset: Subset, width: int) -> None:
        self.rows.spend(150 + 0.05 * len(self.features), 0)
        members = list(subset)
        overlaps = np.array([self.overlaps[at] for at in subset])
        view = LinearView(overlaps.take(members, axis=1), self.alongs.take(members), slack=0.0)
        if not view.gain < 2:  # the members depend on one another
            return
        squares, cost = 1 - view.gain, self.costs.take(members).sum().item()
        self.exact |= bool(squares < _RESOLUTION)
        self.levels[len(subset)][subset] = float(_misfit(np.array(squares))), cost
        if len(subset) > 1:
            rises = view.posterior(view.step).rises()
            for index, misfit in enumerate(_misfit(squares + rises).tolist()):
                shorter = subset[:index] + subset[index + 1 :]
                self.levels[len(shorter)][shorter] = misfit, cost - self.costs.item(subset[index])
        if len(subset) + 1 < len(self.levels):
            novelty = view.novelties(overlaps, 1.0)
            falls = (self.alongs - view.step @ overlaps) ** 2 / novelty
            misfits = np.where(novelty > 1e-9, _misfit(squares - falls), np.inf)
            self._note_longer(subset, misfits, cost + self.costs, width)

    def _note_longer(self, subset: Subset, misfits: Array, costs: Array, width: int) -> None:
        picks = [int(misfits.argmin())]
        for temper in self.tempers:
            lengths = temper / 2 * misfits + costs
            picks += lengths.argpartition(min(width, len(costs) - 1))[:width].tolist()
        for at in dict.fromkeys(picks):
            if misfits[at] < np.inf:
                longer = tuple(sorted((*subset, at)))
                self.levels[len(longer)][longer] = float(misfits[at]), float(costs[at])


def _misfit(squares: Array) -> Array:
    """The logarithm of a sum of squares, and far less for one that cannot be told from zero."""
    return np.log(np.where(squares < _RESOLUTION, 1e-30, squares))


def _ranked(level: dict[Subset, tuple[float, float]], temper: float) -> list[Subset]:
    half = temper / 2
    lengths = {subset: half * misfit + cost for subset, (misfit, cost) in level.items()}
    return sorted(lengths, key=lengths.__getitem__)
