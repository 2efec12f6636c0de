"""Functions of one to three inputs, on grids of their frequencies, centres and widths."""

from collections.abc import Callable, Iterator, Set
from functools import partial
from itertools import combinations, permutations, product
from typing import NamedTuple

import numpy as np

from ..._core.primitives import COS, EXP, MAX, MIN, SIN, Array
from .form import ONE, Expression, Free, Monomial, Power, bracket, call, product_of
from .law_rows import LawRows
from .library import may_be_angle
from .prices import factor_price, is_allowed

_WAVES = ((SIN, np.sin), (COS, np.cos))


class Family(NamedTuple):
    """`factor(k)` is the formula of `values[k]`. All its members cost about the same."""

    values: Array
    factor: Callable[[int], Power]


Kind = Callable[[LawRows], Iterator[Family]]


class Atoms:
    """The members of some families in one table, in single precision, which serves to rank them."""

    def __init__(self, rows: LawRows, functions: Set[int], *kinds: Kind) -> None:
        families = (family for kind in kinds for family in kind(rows))
        firsts = ((each, each.factor(0)) for each in families if len(each.values))
        kept = [(each, factor_price(x)) for each, x in firsts if is_allowed(x, functions)]
        self._members = [(each, at) for each, _ in kept for at in range(len(each.values))]
        self.prices = np.array([price for each, price in kept for _ in range(len(each.values))])
        values = np.vstack([np.empty((0, rows.n_rows), np.float32), *(x.values for x, _ in kept)])
        self._peaks = np.abs(values).max(axis=1)
        values = values / self._peaks[:, None]
        self.values: np.ndarray = np.where(np.abs(values) > 1e-12, values, 0).astype(np.float32)
        self.singles, self.squares = self.values, self.values**2
        rows.spend(60 * len(kept), 0.008 * len(values))

    def term(self, index: int, weight: float = 1.0) -> Monomial:
        family, place = self._members[index]
        return Monomial(Free(weight / float(self._peaks[index])), (family.factor(place),))


def _scaled(scale: float, column: int, power: float = 1.0) -> Monomial:
    return Monomial(scale, (Power(column, power),))


def _waves(angles: Array, terms: Callable[[int], Expression]) -> Iterator[Family]:
    for op, wave in _WAVES:
        yield Family(wave(angles), partial(lambda op, k: call(op, *terms(k)), op))


def _plane_waves(rows: LawRows, slopes: Array, phase: Expression = ()) -> Iterator[Family]:
    """Each row of `slopes` has a multiple of each input."""

    def terms(k: int) -> Expression:
        kind = Free if phase else float
        return *(_scaled(kind(x), at) for at, x in enumerate(slopes[k].tolist()) if x), *phase

    return _waves((slopes @ rows.columns).astype(np.float32), terms)


def waves_of_angles(rows: LawRows) -> Iterator[Family]:
    """Of the sums, differences and products of what may be angles in radians."""
    unit = np.eye(rows.n_inputs)
    angles = [column for column, values in enumerate(rows.columns) if may_be_angle(values)]
    for count, multiples in ((1, (1.0, 2.0, 0.5)), (2, (1.0, 2.0)), (3, (1.0,))):
        signs = np.array([(1.0, *rest) for rest in product((1.0, -1.0), repeat=count - 1)])
        sums = [signs @ unit[list(chosen)] for chosen in combinations(angles, count)]
        for multiple in multiples if sums else ():
            yield from _plane_waves(rows, multiple * np.vstack(sums))
    pairs = [(a, b, 1.0) for a, b in combinations(range(rows.n_inputs), 2)]
    pairs += [(a, b, -1.0) for a, b in permutations(range(rows.n_inputs), 2) if rows.positive[b]]
    values = np.array([rows.columns[a] * rows.columns[b] ** power for a, b, power in pairs])
    kept = [at for at, each in enumerate(values) if may_be_angle(each)]

    def terms(multiple: float, k: int) -> Expression:
        first, second, power = pairs[kept[k]]
        return (Monomial(multiple, (Power(first), Power(second, power))),)

    for multiple in (1.0, 2.0) if kept else ():
        yield from _waves((multiple * values[kept]).astype(np.float32), partial(terms, multiple))


def spectra(rows: LawRows) -> Iterator[Family]:
    """A periodogram of each input and, among a few inputs, of each pair."""
    steps = 2 * np.pi / np.ptp(rows.columns, axis=1) * np.eye(rows.n_inputs)
    turns = np.arange(1, max(rows.n_rows / 4 / rows.n_inputs, 2), 1 / 3)
    phase = (Monomial(Free(0.01)),)
    yield from _plane_waves(rows, np.vstack([turns[:, None] * step for step in steps]), phase)
    if 2 <= rows.n_inputs <= 3:
        turns = np.arange(0.25, np.sqrt(rows.n_rows) / 4, 0.5)
        grid = np.array(list(product(turns, [*turns, *-turns])))
        planes = [grid @ steps[list(pair)] for pair in combinations(range(rows.n_inputs), 2)]
        yield from _plane_waves(rows, np.vstack(planes), phase)


def level(rows: LawRows) -> Iterator[Family]:
    yield Family(np.ones((1, rows.n_rows)), lambda _: bracket(ONE))


def poles(rows: LawRows) -> Iterator[Family]:
    """1/(x + b) and 1/(x² + b), with no pole among the rows."""
    for column, x in enumerate(rows.columns):
        for power in (1.0, 2.0):
            u = x**power
            distances = np.append(
                np.quantile(u, [0.05, 0.2, 0.5]) - u.min(), np.ptp(u) * np.array([1, 3])
            )
            shifts = np.concatenate([distances - u.min(), -u.max() - distances[2:]])
            yield Family(1 / (u + shifts[:, None]), partial(_pole, column, power, shifts))


def exponentials(rows: LawRows) -> Iterator[Family]:
    for column, x in enumerate(rows.columns):
        rates = np.append(-np.geomspace(0.7, 40, 9), [1, 3, 8]) / np.abs(x).max()
        yield Family(np.exp(rates[:, None] * x), partial(_exponential, column, rates))


def free_powers(rows: LawRows) -> Iterator[Family]:
    for column in np.flatnonzero(rows.positive).tolist():
        logs = rows.centred_logs[column]
        powers = np.outer([1, -1], np.geomspace(0.7, 12, 8)).ravel() / np.ptp(logs)
        yield Family(rows.columns[column] ** powers[:, None], partial(_power, column, powers))


def _power(column: int, powers: Array, k: int) -> Power:
    return Power(column, Free(powers[k]))


def _pole(column: int, power: float, shifts: Array, k: int) -> Power:
    return bracket(_scaled(1.0, column, power), Monomial(Free(shifts[k])), power=-1.0)


def _exponential(column: int, rates: Array, k: int) -> Power:
    return call(EXP, _scaled(Free(rates[k]), column))


def landmarks(rows: LawRows) -> Iterator[Family]:
    """Peaks, soft steps and corners along each input, and the lesser and greater of two."""
    for column, x in enumerate(rows.columns):
        counts = [count for count in (3, 7, 15, 31) if count <= rows.n_rows / 2 / rows.n_inputs]
        for count in counts:
            centres, width = np.linspace(x.min(), x.max(), count + 2)[1:-1], np.ptp(x) / count
            distances = (x - centres[:, None]) / width
            yield Family(np.exp(-(distances**2)), partial(_peak, column, centres, width))
            for rate in (2.0, -2.0) if count < 16 else ():
                step = partial(_soft_step, column, centres, rate / width)
                yield Family(1 / (1 + np.exp(rate * distances)), step)
        corners = np.quantile(x, np.linspace(0.1, 0.9, 9))
        for op, extreme in ((MIN, np.minimum), (MAX, np.maximum)):
            yield Family(extreme(x, corners[:, None]), partial(_corner, op, column, corners))
    pairs = list(combinations(range(rows.n_inputs), 2))
    for op, extreme in ((MIN, np.minimum), (MAX, np.maximum)):
        values = np.array([extreme(*rows.columns[list(pair)]) for pair in pairs])
        yield Family(values, partial(_extreme_of, op, pairs))


def _peak(column: int, centres: Array, width: float, k: int) -> Power:
    distance = bracket(_scaled(1.0, column), Monomial(Free(-centres[k])), power=2.0)
    return call(EXP, Monomial(Free(-(width**-2)), (distance,)))


def _soft_step(column: int, centres: Array, rate: float, k: int) -> Power:
    rise = call(EXP, _scaled(Free(rate), column), Monomial(Free(-rate * centres[k])))
    return bracket(ONE, product_of(rise), power=-1.0)


def _corner(op: int, column: int, corners: Array, k: int) -> Power:
    return call(op, _scaled(1.0, column), Monomial(Free(corners[k])))


def _extreme_of(op: int, pairs: list[tuple[int, int]], k: int) -> Power:
    return call(op, *(_scaled(1.0, column) for column in pairs[k]))
