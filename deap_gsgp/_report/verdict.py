"""How the errors were measured and what they come to, for the summary and the report alike."""

import math
from collections.abc import Callable
from typing import Any

from .._tables.messages import quote
from .assessment import Assessment

_NAMES = {"constant": "a constant", "linear": "a linear model", "boosting": "gradient boosting"}
_SAME, _NEGLIGIBLE, _SIGNIFICANCE = 0.02, 1e-4, 0.05


def how_measured(assessment: Assessment, estimator: Any, count: Callable[[Any], int]) -> list[str]:
    """Its sentences. `count` says how many rows those at some places stand for."""
    split, sentences = assessment.split, []
    if (different := split.n_observations) < len(split.test):
        sentences.append(f"Those are {different:,} different rows, each held back with its copies.")
    if split.is_leave_one_out:
        sentences.append("Each row was predicted by a fit to all the others (leave-one-out).")
    elif folds := assessment.fold_errors:
        span = f"{min(folds):.5g} to {max(folds):.5g}"
        sentences.append(f"Each fold had a search of its own, whose error ran from {span}.")
    else:
        sentences.append(f"That was measured on a fit to the other {count(split.train):,} rows.")
        if estimator is not assessment.trial:
            sentences[-1] += " The formula was then fitted to all of them."
    return sentences


def verdict(assessment: Assessment) -> list[str]:
    """Its sentences."""
    if (new := assessment.new_groups) is None:
        return _beside_baselines(assessment)
    name, metric = quote(new.column), assessment.metric
    return [
        *_beside_baselines(assessment),
        f"The labels of {name} repeat: its {metric} is {assessment.test_error:.5g} where training "
        f"had the label, and {new.error:.5g} on {new.n_labels:,} held-back ones. If new rows will "
        f"have new labels, pass --group {name}.",
    ]


def _beside_baselines(assessment: Assessment) -> list[str]:
    """To beat a baseline that is no better than a constant shows nothing."""
    own, constant, errors = assessment.test_error, assessment.constant_error, assessment.errors
    if not len(assessment.split.test):
        return ["Its error on new rows is not measured."]
    if not math.isfinite(own):
        return ["It is undefined on some held-back rows: use it only within the training range."]
    if own >= (1 - 1e-3) * constant > 0:
        return ["On held-back rows it does no better than a constant: do not rely on it."]
    clauses, doubtful, useless = [], [], []
    for key, name in _NAMES.items():
        if math.isnan(errors[key]):
            continue
        if key != "constant" and errors[key] >= (1 - 1e-3) * constant:
            useless.append(name)
        elif (
            max(own, errors[key]) <= _NEGLIGIBLE * constant or abs(own - errors[key]) < _SAME * own
        ):
            clauses.append(f"about the same as {name}'s")
        else:
            clauses.append(f"{_against(own, errors[key])} {name}'s")
            doubtful += [name] * (not assessment.p_values[key] < _SIGNIFICANCE)
    sentences = [f"On held-back rows its error is {_joined(clauses)}."]
    if doubtful:
        sentences.append(f"The difference from {_joined(doubtful)} may be chance.")
    if useless:
        sentences.append(f"{_joined(useless).capitalize()} did no better than a constant.")
    return sentences


def _against(own: float, baseline: float) -> str:
    if own > 2 * baseline:
        return "over twice"
    if own < 0.005 * baseline:
        return "a tiny part of"
    return f"{abs(own / baseline - 1):.0%} {'lower' if own < baseline else 'higher'} than"


def _joined(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
