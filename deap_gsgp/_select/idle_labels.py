"""Take out of a front the columns of many labels that it reads only to fit noise.

Such labels are often people's names or addresses, which a saved model would have to list.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtri, softmax

from .._core.columns import OTHER_LEVEL, only
from .._core.folding import held_at
from .._core.graph import Node, used_inputs
from .._core.unseen import with_shares
from .._data.describing import FEW_LEVELS
from .._data.label_evidence import SIGNIFICANCE, labels_matter
from .._engine.evaluation import evaluate
from .criterion import Candidate
from .judging import Judge


def _without(scores: Sequence[Node], place: int, judge: Judge) -> tuple[Node, ...]:
    """As if every row had an unseen label there."""
    if place not in used_inputs(scores):
        return tuple(scores)
    columns = only(judge.frame.columns, {place})
    return tuple(held_at(with_shares(scores, columns), {place: OTHER_LEVEL}))


def _pays(model: Candidate, place: int, judge: Judge) -> bool:
    """The labels may shift the residuals, or gain more than chance would in an interaction."""
    frame, yardstick, scores = judge.frame, judge.yardstick, _without(model.scores, place, judge)
    gain = yardstick.deviance(judge.error(scores)) - yardstick.deviance(model.error)
    if gain > chdtri(len(scores) * len(frame.columns[place].levels), SIGNIFICANCE):
        return True
    values = evaluate(scores, judge.columns)
    if len(scores) > 1:
        residuals = np.array(frame.loss.targets(judge.target)) - softmax(values, axis=0)
    else:
        residuals = frame.loss.derivatives(judge.target, values[0])[0][None]
    return labels_matter(judge.columns[place], residuals, judge.weights, yardstick.observations)


@np.errstate(all="ignore")
def without_idle_labels(front: Sequence[Candidate], judge: Judge) -> list[Candidate]:
    """The first member is the best. A plain formula has paid for each label that it names."""
    members = list(front)
    for place in used_inputs(score for each in front if not each.is_plain for score in each.scores):
        if len(judge.frame.columns[place].levels) <= FEW_LEVELS or _pays(members[0], place, judge):
            continue
        for at, member in enumerate(members):
            scores = member.scores if member.is_plain else _without(member.scores, place, judge)
            if scores != member.scores:
                members[at] = replace(member, scores=scores, error=judge.error(scores))
    return members
