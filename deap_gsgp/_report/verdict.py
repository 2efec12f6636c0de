"""What the held-back errors come to, in the same words for the summary and the report."""

import math

from .assessment import Assessment

_PEERS = {"linear": "a linear model", "boosting": "gradient boosting"}
_SAME, _NEGLIGIBLE = 0.02, 1e-4


def verdict(assessment: Assessment) -> list[str]:
    """Its sentences. To beat a baseline that is no better than a constant shows nothing."""
    own, constant, errors = assessment.test_error, assessment.constant_error, assessment.errors
    if not len(assessment.split.test):
        return ["Its error on new rows is not measured."]
    if not math.isfinite(own):
        return ["It is undefined on some held-back rows: use it only within the training range."]
    if own >= constant > 0:
        return ["On held-back rows it does no better than a constant: do not rely on it."]

    def against(baseline: float, name: str) -> str:
        ratio = own / baseline if baseline else math.inf
        if abs(ratio - 1) < _SAME or max(own, baseline) <= _NEGLIGIBLE * constant:
            return f"about the same as {name}'s"
        if ratio > 2:
            return f"over twice {name}'s"
        if ratio < 0.005:
            return f"a tiny part of {name}'s"
        return f"{abs(ratio - 1):.0%} {'lower' if ratio < 1 else 'higher'} than {name}'s"

    useful = {key: name for key, name in _PEERS.items() if errors[key] < (1 - 1e-3) * constant}
    *others, last = (
        against(errors[x], y) for x, y in ({"constant": "a constant"} | useful).items()
    )
    listed = ", ".join([*others, "and " * bool(others) + last])
    sentences = [f"On held-back rows its error is {listed}."]
    if useless := " and ".join(name for key, name in _PEERS.items() if key not in useful):
        sentences.append(f"{useless.capitalize()} did no better than a constant.")
    return sentences
