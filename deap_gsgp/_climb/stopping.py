"""Stopping rules. Each reads the neighbourhood and its logbook, and keeps no state of its own."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._core.checks import check_count, check_number
from .neighborhood import Neighborhood

Rule = Callable[[Neighborhood], Any]
_RANGES = {"threshold": (0, 1), "tolerance": (0,), "seconds": (0,), "target": ()}
_FEWEST_FOR_A_SIGNAL = 30


class Criterion:
    """A built-in rule: a frozen dataclass of numbers, which a model file can hold."""

    _ranges = _RANGES

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name in self._ranges:
                check_number(name, value, *self._ranges[name])
            elif name in ("generations", "patience"):
                check_count(name, value, 1)
            elif name == "restore_best" and value not in (True, False):
                raise TypeError(f"restore_best must be True or False, not {value!r}.")

    def __call__(self, neighborhood: Neighborhood) -> bool:
        raise NotImplementedError

    def _explain(self, neighborhood: Neighborhood) -> str:
        raise NotImplementedError

    def _identity(self) -> str:
        """By which a checkpoint knows the rule that ended its run."""
        return repr(self)


@dataclass(frozen=True)
class TIE(Criterion):
    """Training improvement effectiveness: stop when few of the neighbours improve."""

    threshold: float = 0.25

    def __call__(self, neighborhood: Neighborhood) -> bool:
        return bool(neighborhood.tie < self.threshold)

    def _explain(self, neighborhood: Neighborhood) -> str:
        reason = f"{neighborhood.tie:.0%} of the neighbours improved, below {self.threshold:.0%}"
        if neighborhood.gen == 1:
            hint = "the step may be too large beside the errors, or the threshold too high"
            warnings.warn(f"TIE stopped the run at once, in generation 1: {hint}.", stacklevel=2)
            return f"{reason}, in the first generation: {hint}"
        return reason


@dataclass(frozen=True)
class EDV(Criterion):
    """Error deviation variation: stop when few improving neighbours also even out the errors."""

    threshold: float = 0.25

    def __call__(self, neighborhood: Neighborhood) -> bool:
        return bool(neighborhood.edv < self.threshold)

    def _explain(self, neighborhood: Neighborhood) -> str:
        if not neighborhood.tie:
            hint = "; the step may be too large" if neighborhood.gen == 1 else ""
            return f"no neighbour improved{hint}"
        return (
            f"{neighborhood.edv:.0%} of the improving neighbours lowered the error deviation, "
            f"below {self.threshold:.0%}"
        )


@dataclass(frozen=True)
class SignalRatio(Criterion):
    """Stop when the neighbours together explain less of the residuals than chance would.

    `threshold` is for `Neighborhood.signal`, which is 1 on average where only noise is left.
    """

    threshold: float = 0.9
    _ranges = _RANGES | {"threshold": (0,)}

    def __call__(self, neighborhood: Neighborhood) -> bool:
        if math.isnan(neighborhood.signal) and neighborhood.errors.size:
            raise TypeError(
                "SignalRatio needs the neighbours' outputs: use sampleTrees or sampleNeurons, or "
                "SemanticTree individuals with mutate or evaluate registered with space=."
            )
        return neighborhood.signal < self.threshold

    def _explain(self, neighborhood: Neighborhood) -> str:
        if (count := neighborhood.errors.size) < _FEWEST_FOR_A_SIGNAL:
            warnings.warn(
                f"SignalRatio fired on only {count} neighbours, which it may do by chance. "
                "Sample more, or the model may be underfitted.",
                stacklevel=2,
            )
        return (
            f"the neighbours explained {neighborhood.signal:.2f} times as much of the residuals "
            f"as chance would, below {self.threshold:g}"
        )


@dataclass(frozen=True)
class Patience(Criterion):
    """Stop when `generations` in a row have lowered the error by no more than `tolerance`."""

    generations: int = 10
    tolerance: float = 0.0

    def __call__(self, neighborhood: Neighborhood) -> bool:
        if neighborhood.gen < self.generations:
            return False
        earlier = neighborhood.logbook[-1 - self.generations]["error"]
        return not neighborhood.error < earlier - self.tolerance

    def _explain(self, neighborhood: Neighborhood) -> str:
        return f"the error did not fall in {self.generations} generations"


@dataclass(frozen=True)
class TargetError(Criterion):
    """Stop when the training error is at most `target`."""

    target: float

    def __call__(self, neighborhood: Neighborhood) -> bool:
        return bool(neighborhood.error <= self.target)

    def _explain(self, neighborhood: Neighborhood) -> str:
        return f"the error {neighborhood.error:.6g} reached the target {self.target:g}"


@dataclass(frozen=True)
class TimeLimit(Criterion):
    """Stop at the end of the first generation that finishes after `seconds`."""

    seconds: float

    def __call__(self, neighborhood: Neighborhood) -> bool:
        return bool(neighborhood.elapsed >= self.seconds)

    def _explain(self, neighborhood: Neighborhood) -> str:
        return f"the time limit of {self.seconds:g} s was reached"


@dataclass(frozen=True)
class ValidationStop(Criterion):
    """Stop when the space's holdout error has had no new low for `patience` generations.

    With `restore_best`, the run returns the model or population that it had at the lowest.
    """

    patience: int = 10
    restore_best: bool = False

    def _identity(self) -> str:
        return f"ValidationStop(patience={self.patience!r})"

    def __call__(self, neighborhood: Neighborhood) -> bool:
        if neighborhood.gen < self.patience:
            return False
        window = neighborhood.logbook[-1 - self.patience :]
        first, *later = (record["holdout_error"] for record in window)
        return bool(first <= min(later))

    def _explain(self, neighborhood: Neighborhood) -> str:
        return f"the holdout error had no new low in {self.patience} generations"


def as_rules(given: Any, name: str) -> list[Rule]:
    rules = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    for rule in rules:
        if isinstance(rule, type) or not callable(rule):
            raise TypeError(
                f"{name} takes a callable such as gs.TIE(0.25), or a list of them, not {rule!r}."
            )
    return rules


def rule_name(rule: Rule) -> str:
    return getattr(rule, "__name__", type(rule).__name__)


def reason_for(rule: Rule, neighborhood: Neighborhood) -> str:
    explained = isinstance(rule, Criterion) and rule._explain(neighborhood)
    return f"{rule_name(rule)}: {explained or 'this callback returned true'}"


def check_rules(rules: list[Rule], has_holdout: bool, step: Any) -> None:
    if not has_holdout and any(isinstance(rule, ValidationStop) for rule in rules):
        raise ValueError(
            "ValidationStop needs a toolbox whose SemanticSpace was made with holdout=(X, y). "
            "An estimator has none: pick a generation from its staged_predict."
        )
    if isinstance(step, str) and any(isinstance(rule, TIE) for rule in rules):
        warnings.warn(
            "With optimal steps nearly every neighbour improves, so TIE rarely fires; use EDV.",
            stacklevel=4,
        )
