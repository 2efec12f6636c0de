"""Take out of a front the columns of many labels that it reads only to fit noise.

Such labels are often people's names or addresses, which a saved model would have to list.
"""

from collections.abc import Container, Sequence

import numpy as np
from scipy.special import chdtri, softmax

from .._core.columns import OTHER_LEVEL, only
from .._core.folding import held_at
from .._core.graph import Node
from .._core.primitives import CONST
from .._core.substitution import used_inputs
from .._core.unseen import with_shares
from .._data.describing import FEW_LEVELS
from .._data.label_evidence import SIGNIFICANCE, labels_matter
from .._engine.evaluation import evaluate
from .._model.factors import DERIVED
from .._model.sum_of_products import SumOfProducts
from .candidate import Candidate
from .judging import Judge


def _without(member: Candidate, place: int, judge: Judge) -> Candidate:
    """As if every row had an unseen label there."""
    structure, columns = member.structure, only(judge.frame.columns, {place})
    if not isinstance(structure, SumOfProducts) or place not in used_inputs(member.scores):
        return member

    def held(nodes: Sequence[Node]) -> tuple[Node, ...]:
        return tuple(held_at(with_shares(nodes, columns), {place: OTHER_LEVEL}))

    nodes = {x: x.node() for _, x in structure.factors if x.column in (place, DERIVED)}
    pairs = zip(nodes, held([*nodes.values()]), strict=True)
    changed = {factor: node for factor, node in pairs if node != nodes[factor]}
    numbers = {x: next(node.tokens())[1] for x, node in changed.items() if node.ops[0] == CONST}
    mixed = [(k, x) for k, x in structure.factors if x in changed and x not in numbers]
    structure = structure.replaced({(k, x): x._replace(inputs=held(x.inputs)) for k, x in mixed})
    structure = structure.holding(numbers)
    return judge.measured(structure, member)


def _pays(model: Candidate, place: int, judge: Judge) -> bool:
    """The labels may shift the residuals, or gain more than chance would in an interaction."""
    frame, criterion, without = judge.frame, judge.criterion, _without(model, place, judge)
    gain = criterion.deviance(without.error) - criterion.deviance(model.error)
    if gain > chdtri(len(model.scores) * len(frame.columns[place].common_codes), SIGNIFICANCE):
        return True
    columns, target, weights, *_ = judge.rows
    values = evaluate(without.scores, columns)
    if len(values) > 1:
        residuals = np.array(frame.loss.targets(target)) - softmax(values, axis=0)
    else:
        residuals = frame.loss.derivatives(target, values[0])[0][None]
    return labels_matter(columns[place], residuals, weights, criterion.observations)


@np.errstate(all="ignore")
def without_idle_labels(
    front: Sequence[Candidate], judge: Judge, tabled: Container[int]
) -> list[Candidate]:
    """The first member is the best. A table of effects has paid, and so has a plain formula."""
    members = list(front)
    for place in used_inputs(score for each in front if not each.is_plain for score in each.scores):
        is_few = len(judge.frame.columns[place].levels) <= FEW_LEVELS
        if is_few or place in tabled or _pays(members[0], place, judge):
            continue
        members = [x if x.is_plain else _without(x, place, judge) for x in members]
    return members
