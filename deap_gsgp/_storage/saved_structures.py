"""A model's structure, to and from its saved form."""

from collections.abc import Sequence

from .._core.expansion import expand
from .._core.graph import Node, from_tokens
from .._core.primitives import CONST, INPUT
from .._model.factors import DERIVED, FACTORS, Factor
from .._model.formula import Formula
from .._model.sum_of_products import Baseline, Link, SumOfProducts, Term
from .nodes import NodeReader, NodeWriter
from .schema import SavedBaseline, SavedFactor, SavedFormula, SavedSum, require

_LARGEST_FORMULA = 100_000


def write_sum(total: SumOfProducts, nodes: NodeWriter) -> SavedSum:
    places = {x: at for at, x in enumerate(dict.fromkeys(factor for _, factor in total.factors))}
    factors = [
        SavedFactor(x.column, x.kind, [*map(float, x.constants)], x.fill, nodes.add(x.inputs))
        for x in places
    ]
    terms = [[score, *map(places.__getitem__, product)] for score, product in total.terms]
    baseline = write_baseline(total.baseline, nodes)
    return SavedSum(factors, terms, list(total.coefficients), total.link, total.is_plain, baseline)


def write_baseline(baseline: Baseline | None, nodes: NodeWriter) -> SavedBaseline | None:
    return baseline and SavedBaseline(write_sum(baseline.total, nodes), *baseline[1:])


def read_baseline(saved: SavedBaseline | None, nodes: NodeReader, *shape: int) -> Baseline | None:
    if saved is None:
        return None
    require(saved.total.baseline is None, "a baseline has a baseline")
    return Baseline(read_sum(saved.total, nodes, *shape), saved.multiplies, saved.floor)


def read_sum(saved: SavedSum, nodes: NodeReader, n_columns: int, n_scores: int) -> SumOfProducts:
    factors = []
    for each in saved.factors:
        require(each.kind in FACTORS, f"this release has no factor {each.kind[:40]!r}")
        is_placed = each.column < n_columns and (each.column != DERIVED or each.inputs)
        require(is_placed, "a factor reads a column out of range")
        inputs = nodes.take(each.inputs, n_columns)
        factors.append(Factor(each.column, each.kind, tuple(each.constants), each.fill, inputs))
    terms = tuple(Term(score, tuple(factors[at] for at in own)) for score, *own in saved.terms)
    is_whole = len(terms) == len(saved.coefficients) and all(x.score < n_scores for x in terms)
    require(is_whole, "a sum's terms do not match its coefficients or its scores")
    link, baseline = Link(*saved.link), read_baseline(saved.baseline, nodes, n_columns, n_scores)
    return SumOfProducts(terms, tuple(saved.coefficients), n_scores, link, saved.is_plain, baseline)


def write_formula(formula: Formula) -> SavedFormula:
    places: list[list[int]] = [[] for _ in formula.values]
    for place, (op, item) in enumerate(token for tree in formula.trees for token in tree.tokens()):
        if op == INPUT and item < 0:
            places[~item].append(place)
    names = None if formula.names is None else list(formula.names)
    groups = [(column, list(codes)) for column, codes in formula.groups]
    return SavedFormula(places, formula.is_literal, names, groups)


def read_formula(saved: SavedFormula, scores: Sequence[Node], n_columns: int) -> Formula:
    require(sum(score.size for score in scores) <= _LARGEST_FORMULA, "a formula is too long")
    tokens = [token for score in scores for token in expand(score)]
    values = [tokens[own[0]][1] for own in saved.places]
    for k, own in enumerate(saved.places):
        for place in own:
            require(tokens[place] == (CONST, values[k]), "a formula lacks one of its constants")
            tokens[place] = INPUT, ~k
    require(saved.names is None or len(saved.names) == len(values), "a constant lacks its name")
    require(all(column < n_columns for column, _ in saved.groups), "a group is out of range")
    remaining = iter(tokens)
    trees = tuple(from_tokens(next(remaining) for _ in range(score.size)) for score in scores)
    names = None if saved.names is None else tuple(saved.names)
    groups = tuple((column, tuple(codes)) for column, codes in saved.groups)
    return Formula(trees, tuple(values), saved.is_literal, names, groups)
