"""What a model was asked to predict and to keep to, where a reader would assume otherwise."""

from typing import Any

from .._data.constraints import read_directions
from .._data.losses import Quantile


def aims_of(estimator: Any, positive: int | None) -> list[str]:
    """A sentence for each. `positive` is the place of the class that is looked for."""
    frame, aims = estimator._fitted.frame, []
    if isinstance(frame.loss, Quantile):
        level = frame.loss.level
        what = "median" if level == 0.5 else f"{level:g} quantile"
        aims.append(
            f"It predicts the {what}, not the mean: {100 * level:g}% of values should lie below."
        )
    directions = read_directions(getattr(estimator, "monotonic_cst", None), frame.columns)
    subject = (
        "It" if frame.classes is None else f"The chance of {str(frame.classes[positive or 0])!r}"
    )
    for place, direction in directions.items():
        verb = "falls" if (direction > 0) != (positive == 0) else "rises"
        aims.append(f"{subject} never {verb} as {frame.columns[place].name!r} rises.")
    if most := getattr(estimator, "max_interaction", None):
        aims.append(f"It adds up the effects of single columns{' and of pairs' * (most > 1)}.")
    return aims


def scale_of(estimator: Any, target: str, positive: int | None = None) -> str:
    """What the score is called."""
    classes = estimator.model_.classes
    if classes is None:
        return f"log {target}" if estimator._fitted.frame.loss.is_linked else target
    if len(classes) > 2:
        return "score"
    label = classes[positive != 0]
    return f"log odds of {label}" if isinstance(label, str) else f"log odds of {target} = {label}"
