"""A mixed model's effects as the terms of a formula."""

import math

import numpy as np

from ..._core.graph import Node
from ..._core.lookup import Lookup
from ..._core.primitives import Array
from ..._fit.mixed_model import ONE, EffectBlock
from ..._model.factors import Factor
from ..._model.sum_of_products import SumOfProducts, Term

Pairs = list[tuple[Term, float]]


def rounded(values: Array) -> Array:
    """Without the last digits, which depend on the rows' order."""
    size = float(np.abs(values).max())
    return values.round(7 - math.ceil(math.log10(size))) if 1e-290 < size < 1e290 else values


def _term(*nodes: Node) -> Term:
    return Term(0, tuple(Factor.of(node) for node in nodes if node != ONE))


def pairs_of(block: EffectBlock, values: Array) -> Pairs:
    if block.key is None:
        return [*zip(map(_term, block.columns), rounded(values).tolist(), strict=True)]
    return [(_term(Lookup(rounded(values)).of(block.key), *block.columns), 1.0)]


def where(test: Node, pairs: Pairs) -> Pairs:
    return [(Term(0, (*term.factors, Factor.of(test))), value) for term, value in pairs]


def sum_of(pairs: Pairs) -> Node:
    return SumOfProducts((), ()).with_terms(pairs).scores[0]
