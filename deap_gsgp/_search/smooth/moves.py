"""Draw a sample of changes to a model: new terms, each an old one times a factor."""

from collections.abc import Set
from functools import cache, lru_cache, partial, reduce
from random import Random
from typing import Any, NamedTuple

import numpy as np

from ..._core.graph import apply, constant, variable
from ..._core.primitives import ADD, INPUT, MUL, Array
from ..._engine.algebra import sum_products
from ..._engine.evaluation import run
from ..._engine.program import for_trees
from ..._fit.sum_fit import TunedFactor
from ..._model.factors import FACTORS, Draw, FactorKind
from ..._settings import SMOOTH
from .smooth_fit import SmoothFit
from .terms import SmoothTerms

# w0 + w1·a + w2·b + w3·c·d. NaN marks its constants, which are found again in a factor's formula.
_ANY = variable(0)
_SUMMANDS = [apply(MUL, np.nan, each) for each in (_ANY, _ANY, apply(MUL, _ANY, _ANY))]
_ARGUMENT = reduce(partial(apply, ADD), _SUMMANDS, constant(np.nan))
_DRAWN = 1024  # the weights of each `Draw` are drawn this often once, and then picked from


class Moves(NamedTuple):
    """First a new factor for each of `kinds`, and then plain features.

    Move k multiplies term `parents[k]`. A new factor's u has the `weights` and `reads` (a, b, c, d)
    of `_ARGUMENT`, and a plain feature is a. Its term starts at `coefficients[k]`: at 0 the data
    would say nothing of those weights.
    """

    kinds: list[str]
    parents: Any
    reads: Any
    weights: Array
    coefficients: Array

    def pairs(self, index: int) -> list[tuple[int, int]]:
        a, b, c, d = self.reads[index].tolist()
        return [(0, 0), *(pair for pair in ((a, 0), (b, 0), (c, d)) if pair[0])]

    def applied(self, index: int, terms: SmoothTerms) -> SmoothTerms:
        parent, a = self.parents.item(index), self.reads.item(index, 0)
        if index >= len(self.kinds):
            return terms.with_term(parent, a)
        pairs = tuple(self.pairs(index))
        factor = TunedFactor(
            self.kinds[index], pairs, tuple(self.weights[index, : len(pairs)].tolist())
        )
        return terms.with_term(parent, factor, self.coefficients.item(index))

    def changes(self, fit: SmoothFit) -> Array:
        """The scaled direction in which each move would take the model's outputs."""
        values, scales = fit.goal.features.values, fit.quadratic.scales
        count, rows = len(self.kinds), np.arange(len(self.reads))
        table = np.column_stack([rows, self.reads[:, 0], ~self.parents])
        out = np.empty((len(table), len(scales)))
        if count:
            own = np.column_stack([rows, self.parents, ~rows])[:count]
            sum_products(out, own, None, fit.products, self._factor_outputs(values), scales)
        return sum_products(out, table[count:], None, values, fit.products, scales)

    def _factor_outputs(self, features: Array) -> Array:
        ops, args, repeats = zip(*(_template(FACTORS[x]) for x in self.kinds), strict=True)
        ends, codes = np.cumsum([*map(len, ops)]), np.frombuffer(b"".join(ops), np.uint8)
        numbers = np.frombuffer(bytearray().join(args))
        # A function that reads its argument twice takes the same numbers twice.
        rows = np.arange(len(ops)).repeat(repeats)
        numbers[np.isnan(numbers)] = self.weights[rows].ravel()
        numbers[codes == INPUT] = self.reads[rows].ravel()
        return run(for_trees(codes, numbers, ends, len(features)), features)


@cache
def _template(kind: FactorKind) -> tuple[bytes, bytes, int]:
    node = kind.value(_ARGUMENT, _ANY)
    return node.ops, node.args, node.ops.count(INPUT) // 4


class _Menu:
    """Some kinds' draws as arrays, and after them a plain feature."""

    def __init__(self, kinds: tuple[tuple[str, FactorKind], ...]) -> None:
        self.kinds = [name for name, kind in kinds for _ in kind.draws]
        ways = [way for _, kind in kinds for way in kind.draws]
        ways.append(Draw(1.0, lambda _: (0.0, 0.0), takes_flags=True))
        self.odds, _, self.is_product, self.has_knot, self.extends, self.takes_flags = map(
            np.array, zip(*ways, strict=True)
        )
        rng = Random(0)
        drawn = [[way.weights(rng) for _ in range(_DRAWN)] for way in ways]
        self.drawn_weights = np.array([[(*each, 0.0, 0.0)[:4] for each in own] for own in drawn])
        self.n_inputs = np.array([len(own[0]) - 1 for own in drawn])


_menu = lru_cache(maxsize=16)(_Menu)


def _pick(chances: Array, uniforms: Array) -> Any:
    cumulative = chances.cumsum()
    return cumulative[:-1].searchsorted(uniforms * cumulative[-1], "right")


def draw(fit: SmoothFit, count: int, functions: Set[int], seed: int) -> Moves:
    features, layout = fit.goal.features, fit.terms.layout
    drawn = ((x, kind) for x, kind in FACTORS.items() if kind.draws and kind.needs <= functions)
    menu = _menu(tuple(drawn))
    u = np.random.default_rng(seed).random((8, count))
    favours = SMOOTH.favour * (fit.uses > 0)
    chances = 1 / features.n_inputs + favours / max(1.0, favours.sum() / SMOOTH.most_favour)
    chances[0] = 0.0
    inputs, picks = _pick(chances, u[:3]), _pick(menu.odds, u[3])
    picks[(features.opposites[inputs[0]] > 0) > menu.takes_flags[picks]] = len(menu.kinds)
    order = picks.argsort(kind="stable")
    picks, (a, b, c) = picks[order], inputs[:, order]
    first_plain = int(picks.searchsorted(len(menu.kinds)))

    # An input that is drawn again ends the list.
    n_inputs, is_product = menu.n_inputs[picks], menu.is_product[picks]
    b *= (n_inputs > 1) & (b != a)
    c = np.where(is_product, a, c * ((c != a) & (c != b))) * ((n_inputs > 2) & (b > 0))
    reads = np.array([a, b, c, b * is_product]).T.copy()
    weights = menu.drawn_weights[picks, (u[4] * _DRAWN).astype(int)]
    weights[:, 1:] *= reads[:, :3] > 0
    knots = features.quantiles[a, (u[5] * features.quantiles.shape[1]).astype(int)]
    weights[:, 0] -= weights[:, 1] * knots * menu.has_knot[picks]
    extendable = np.flatnonzero(layout.members[:, -1] == 0)
    parents = extendable[(u[6] * len(extendable)).astype(int)]
    parents *= menu.extends[picks] & (u[7] >= SMOOTH.fresh)

    own = slice(first_plain, count)
    opposites = features.opposites[a[own]] * (u[4, own] < 0.5)
    reads[own, 0] = np.where(opposites, opposites, a[own])
    kinds = [menu.kinds[pick] for pick in picks[:first_plain].tolist()]
    return Moves(kinds, parents, reads, weights, np.zeros(count))
