"""The cheapest products of simple factors, with their values on the rows."""

from collections.abc import Iterator, Set
from functools import lru_cache
from itertools import combinations

import numpy as np

from ..._core.lazy import lazy
from ..._core.primitives import ADD, COS, EXP, LN, SIN, TAN, Array
from .form import (
    Call,
    Expression,
    Free,
    Monomial,
    Power,
    all_factors,
    bracket,
    call,
    inputs_of,
    product_of,
)
from .law_rows import TINY, LawRows
from .prices import factor_price
from .trees import evaluate_all

_MAX_FACTORS = 5
_POWERS = (1.0, -1.0, 2.0, -2.0, 0.5, -0.5, 3.0, -3.0, 4.0, -4.0, 1.5, 5.0, 6.0, -6.0)


class Library:
    """Products in order of price, the first being 1. Each row of `values` peaks at 1.

    `doubtful` inputs cost more, and no factor costs more than `dearest`.
    """

    def __init__(
        self,
        factors: list[Power],
        rows: LawRows,
        size: int,
        doubtful: Set[int] = frozenset(),
        dearest: float = 20.0,
    ) -> None:
        values = evaluate_all([(product_of(each),) for each in factors], rows.columns)
        peaks = np.abs(values).max(axis=1)
        kept = np.flatnonzero((peaks > 1e-150) & (peaks < 1e150))
        self.factors = [factors[at] for at in kept]
        # A product holds one power of an input at most, and one call at most.
        groups = tuple(base if isinstance(base, int) else -1 for base, _ in self.factors)
        costs = tuple(min(_price(factor, doubtful), dearest) for factor in self.factors)
        self.members, self.prices = _cheapest_products(groups, costs, size)
        self.peaks = np.append(peaks[kept], 1.0)
        scaled = np.vstack([values[kept] / peaks[kept, None], np.ones(rows.n_rows)])
        self.values: Array = scaled[self.members[:, 0]]
        for members in self.members.T[1:]:
            used = members >= 0
            self.values[used] *= scaled[members[used]]
        self.sizes = np.maximum(np.abs(self.values).max(axis=1), TINY)
        self.values /= self.sizes[:, None]
        rows.spend(25 * len(factors), 0.012 * len(self.values))

    @lazy
    def singles(self) -> Array:
        """Each row of `values` in single precision. Tiny numbers would be slow in it."""
        return np.where(np.abs(self.values) < 1e-12, 0.0, self.values).astype(np.float32)

    @lazy
    def squares(self) -> Array:
        return self.singles**2

    def term(self, index: int, weight: float = 1.0) -> Monomial:
        """`weight` times row `index` of `values`, in raw units."""
        members = self.members[index]
        factors = tuple(self.factors[at] for at in members if at >= 0)
        return Monomial(Free(weight / self.peaks[members].prod() / self.sizes[index]), factors)


def _price(factor: Power, doubtful: Set[int]) -> float:
    """A factor's price, bent so that room in the library goes where it is likely to be needed."""
    price = factor_price(factor)
    if isinstance(factor.base, Call):
        most = 7.5 if factor.base.op == ADD else 3 + 2.5 * len(inputs_of(factor.base.terms))
        price = min(price, most)
    return price + 4 * bool(doubtful & inputs_of((product_of(factor),)))


@lru_cache(maxsize=32)
def _cheapest_products(
    groups: tuple[int, ...], prices: tuple[float, ...], size: int
) -> tuple[np.ndarray, Array]:
    """Each product's factors, from distinct groups and padded with -1, and its price."""
    group, price = np.array(groups, np.int64), np.array(prices)
    members, totals = np.full((1, _MAX_FACTORS), -1), np.zeros(1)
    for depth in range(_MAX_FACTORS):
        parents = np.flatnonzero((members >= 0).sum(axis=1) == depth)
        last = group[members[parents, depth - 1]] if depth else np.array([-2])
        limit = totals[-1] if len(totals) == size else np.inf
        fits = (group > last[:, None]) & (totals[parents, None] + price < limit)
        parent, factor = np.nonzero(fits)
        children = members[parents[parent]]
        children[:, depth] = factor
        totals = np.concatenate([totals, totals[parents[parent]] + price[factor]])
        order = np.argsort(totals.round(6), kind="stable")[:size]
        members, totals = np.vstack([members, children])[order], totals[order]
    return members, totals


def powers_of_inputs(rows: LawRows, powers: tuple[float, ...] = _POWERS) -> list[Power]:
    """Those of the powers that are defined across each input's range."""
    sizes = np.sort(np.abs(rows.columns), axis=1)
    # An input of both signs may divide if it keeps away from zero.
    avoids_zero = sizes[:, 0] > 0.5 * sizes[:, 2 + rows.n_rows // 30]
    can_divide = rows.positive | (rows.columns < 0).all(axis=1) | (avoids_zero & (rows.n_rows > 60))
    return [
        Power(column, power)
        for column in range(rows.n_inputs)
        for power in powers
        if (power > 0 or can_divide[column]) and (power % 1 == 0 or rows.non_negative[column])
    ]


def may_be_angle(values: Array) -> bool:
    """In radians, over a few turns at most."""
    return bool(0.3 < np.abs(values).max() < 40)


def functions_of_inputs(rows: LawRows) -> Iterator[Power]:
    """Logarithms, and the sine and cosine of what may be an angle."""
    for column, values in enumerate(rows.columns):
        waves = [SIN, COS] if may_be_angle(values) else []
        for op in waves + [LN] * int(rows.positive[column]):
            yield call(op, product_of(Power(column)))


def waves(rows: LawRows) -> Iterator[Power]:
    """The other common functions of an angle: squares, reciprocals and the tangent."""
    for factor in functions_of_inputs(rows):
        if isinstance(factor.base, Call) and factor.base.op == COS:
            sine = Power(Call(SIN, factor.base.terms))
            yield from (sine._replace(power=2.0), factor._replace(power=2.0))
            tangent = Power(Call(TAN, factor.base.terms))
            yield from (tangent, tangent._replace(power=-1.0))
            yield from (x._replace(power=power) for x in (sine, factor) for power in (-1.0, -2.0))


def functions_within(formula: Expression, rows: LawRows) -> Iterator[Power]:
    """Each innermost wave or logarithm and its square, and a wave of each difference of angles."""
    for base, _ in all_factors(formula):
        if not isinstance(base, Call) or any(type(x) is Call for x, _ in all_factors(base.terms)):
            continue
        if base.op in (SIN, COS, LN):
            yield from (Power(base), Power(base, 2.0))
        match base:
            case Call(op, [Monomial(a, [Power(int(x), 1.0)]), Monomial(b, [Power(int(y), 1.0)])]):
                if op == ADD and 0.8 < -b / a < 1.25 and may_be_angle(rows.columns[[x, y]]):
                    yield call(COS, product_of(Power(x)), Monomial(-1.0, (Power(y),)))


def decays(rows: LawRows) -> Iterator[Power]:
    """A falling and a rising exponential of each input, at rates that tuning will correct."""
    for column, peak in enumerate(np.abs(rows.columns).max(axis=1)):
        for rate in (-3 / peak, 2 / peak):
            yield call(EXP, Monomial(float(rate), (Power(column),)))


def pairs_of_inputs(rows: LawRows) -> Iterator[Power]:
    """Sums, differences and log ratios of inputs that may share a unit."""
    peaks = np.abs(rows.columns).max(axis=1)
    for first, second in combinations(range(rows.n_inputs), 2):
        if not 1 / 12 < peaks[first] / peaks[second] < 12:
            continue
        for sign in (-1.0, 1.0):
            terms = product_of(Power(first)), Monomial(sign, (Power(second),))
            total = rows.columns[first] + sign * rows.columns[second]
            yield bracket(*terms, power=2.0 if sign < 0 else 1.0)
            if sign < 0:
                yield bracket(*terms)
            if total.min() * total.max() > 0:
                yield bracket(*terms, power=-1.0)
        if rows.positive[first] and rows.positive[second]:
            yield call(LN, product_of(Power(first), Power(second, -1.0)))
