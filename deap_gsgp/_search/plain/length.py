"""The length of a plain formula: its mentions of columns, and its numbers."""

from collections.abc import Sequence
from functools import lru_cache

from ..._model.factors import Product
from ..._model.sum_of_products import Term, common_factor, without_one

MOST_FACTORS = 3
PRODUCT_CLUTTER = (0.0, 0.0, 1.0, 3.0)  # by the count of factors


@lru_cache(maxsize=8192)
def length_of(terms: Sequence[Term]) -> int:
    """Without the link's. Every coefficient counts, although one that rounds to 1 will be free."""
    products: dict[int, list[Product]] = {}
    for score, factors in terms:
        if factors:
            products.setdefault(score, []).append(factors)
    return len(terms) + sum(_factors_length(tuple(each)) for each in products.values())


@lru_cache(maxsize=8192)
def _factors_length(products: tuple[Product, ...]) -> int:
    common = common_factor(products)
    if common is None:
        return sum(factor.length for product in products for factor in product)
    inside = tuple(without_one(each, common) for each in products if common in each)
    outside = tuple(each for each in products if each and common not in each)
    return common.length + _factors_length(inside) + _factors_length(outside)
