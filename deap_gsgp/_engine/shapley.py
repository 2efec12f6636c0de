"""Shapley values of products, which are exact, and of a bounded sum, along some orders."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .._core.primitives import Array
from .compiling import IndexTable, Indices, Matrix, OutMatrix, Vector, kernel

_gauss_legendre = cache(np.polynomial.legendre.leggauss)


class Products(NamedTuple):
    """Product p has the factors `members[starts[p]:starts[p + 1]]`, and a coefficient by score.

    Each factor is a function of another player, `players[factor]`, and has one of the `means`.
    """

    starts: Any
    members: Any
    coefficients: Array
    players: Any
    means: Array


def add_product_shares(products: Products, values: Array, out: Array) -> None:
    """`values` has a row for each factor, and `out` one for each score and player in turn.

    With d = g − μ, factor j of Π g gets d_j ∫ Π_{k≠j} (μ_k + t·d_k) dt over 0 < t < 1,
    a polynomial that Gauss-Legendre quadrature integrates exactly.
    """
    most = int(np.diff(products.starts).max(initial=1))
    rules = np.zeros((2, most + 1, (most + 1) // 2))
    for size in range(1, most + 1):
        nodes, weights = _gauss_legendre((size + 1) // 2)
        rules[:, size, : len(nodes)] = (nodes + 1) / 2, weights / 2
    values -= products.means[:, None]
    _add_product_shares(*products, *rules, values, np.empty((2, values.shape[1])), out)


@kernel
def _add_product_shares(
    starts: Indices,
    members: Indices,
    coefficients: Matrix,
    players: Indices,
    means: Vector,
    nodes: Matrix,
    weights: Matrix,
    deviations: Matrix,
    scratch: OutMatrix,
    out: OutMatrix,
) -> None:
    n_rows, n_scores = deviations.shape[1], coefficients.shape[1]
    share, part, n_players = scratch[0], scratch[1], len(out) // n_scores
    for product in range(len(starts) - 1):
        first, stop = starts[product], starts[product + 1]
        size = stop - first
        for at in range(first, stop):
            own = deviations[members[at]]
            for row in range(n_rows):
                share[row] = 0.0
            for node in range((size + 1) // 2):
                t, weight = nodes[size, node], weights[size, node]
                for row in range(n_rows):
                    part[row] = weight * own[row]
                for other in range(first, stop):
                    mean, fellow = means[members[other]], deviations[members[other]]
                    for row in range(n_rows if other != at else 0):
                        part[row] *= mean + t * fellow[row]
                for row in range(n_rows):
                    share[row] += part[row]
            for score in range(n_scores):
                coefficient = coefficients[product, score]
                into = out[score * n_players + players[members[at]]]
                for row in range(n_rows if coefficient else 0):
                    into[row] += coefficient * share[row]


@kernel
def add_bounded_shares(
    inner: Matrix,
    outer: Matrix,
    inner_drawn: Matrix,
    outer_drawn: Matrix,
    orders: IndexTable,
    limits: Vector,
    multiplies: bool,
    scratch: OutMatrix,
    out: OutMatrix,
) -> None:
    """Add each player's steps in max(floor, outer + clip(inner, low, high)), or with a product.

    A path starts at a drawn point, and the players move from there to each row in its order. A row
    of `inner` holds a player's part of that sum, and one of `inner_drawn` each player's at a point
    and then their total. The `outer` ones are alike, or if it multiplies are factors.
    """
    low, high, floor = limits[0], limits[1], limits[2]
    sums, scales, last, n_rows = scratch[0], scratch[1], scratch[2], inner.shape[1]
    for path in range(len(orders)):
        total, scale = inner_drawn[path, -1], outer_drawn[path, -1]
        bounded = min(max(total, low), high)
        start = max(scale * bounded if multiplies else scale + bounded, floor)
        for row in range(n_rows):
            sums[row], scales[row], last[row] = total, scale, start
        for player in orders[path]:
            step, move, into = inner[player], outer[player], out[player]
            left, gone = inner_drawn[path, player], outer_drawn[path, player]
            for row in range(n_rows if multiplies else 0):
                scales[row] *= move[row] / gone
            for row in range(0 if multiplies else n_rows):
                scales[row] += move[row] - gone
            for row in range(n_rows):
                sums[row] += step[row] - left
                bounded = min(max(sums[row], low), high)
                now = max(scales[row] * bounded if multiplies else scales[row] + bounded, floor)
                into[row] += now - last[row]
                last[row] = now
