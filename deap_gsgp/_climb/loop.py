"""The climbing loop. One kind of climb differs from another only in how it samples neighbours."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Protocol

from .._core.graph import Node, pack, unpack
from .neighborhood import Neighborhood
from .stopping import Criterion, Rule, TimeLimit, reason_for, rule_name


class Method(Protocol):
    """What the loop needs to know of a kind of climb. It may also have `members` or `structure`."""

    def sample(self, current: Any, gen: int) -> Neighborhood: ...

    def describe(self, current: Any) -> tuple[tuple[Node, ...], dict[str, Any]]:
        """The model's nodes, and what the logbook records of it, `error` included."""


@dataclass
class Climb:
    """All that a climb has done, with no rows and no memo: enough to go on from.

    `stages[g]` holds the model after generation g, as one node for each output. `stopped_by`
    identifies the rule that ended the climb for good. `populations` holds, by generation, the
    members of the latest population and of that with the lowest holdout error, if there are any.
    `structure` is the latest model's, if the method keeps one.
    """

    stages: list[tuple[Node, ...]] = field(default_factory=list)
    records: list[dict[str, Any]] = field(default_factory=list)
    stop_reason: str | None = None
    stopped_by: str | None = None
    populations: dict[int, Iterable[Node]] = field(default_factory=dict)
    structure: Any = None

    @property
    def gen(self) -> int:
        return len(self.records) - 1

    def log(self, method: Method, current: Any, nevals: int, tie: float, edv: float) -> None:
        nodes, measures = method.describe(current)
        gen = len(self.records)
        record = {"gen": gen, "nevals": nevals, **measures, "tie": tie, "edv": edv}
        # An interrupt between these lines leaves a stage with no record, which is dropped here.
        self.stages[gen:] = [nodes]
        if members := getattr(method, "members", None):
            kept = gen - 1, self.lowest_holdout(self.populations)
            self.populations = {at: x for at, x in self.populations.items() if at in kept}
            self.populations[gen] = members
        self.structure = method.structure(current) if hasattr(method, "structure") else None
        self.records.append(record)

    def lowest_holdout(self, gens: Iterable[int]) -> int:
        """The first of these generations to have their lowest holdout error, or else the last."""
        if not self.records or "holdout_error" not in self.records[0]:
            return self.gen
        logged = sorted(gen for gen in gens if gen <= self.gen)
        return min(logged, key=lambda gen: self.records[gen]["holdout_error"], default=self.gen)

    def members(self, gen: int) -> list[Node]:
        """The population of a generation that is kept; that of a climber is its one model."""
        return list(self.populations[gen] if self.populations else self.stages[gen])

    def begin(self, method: Method, first: Any, nevals: int) -> None:
        self.log(method, first, nevals, math.nan, math.nan)

    def __getstate__(self) -> dict[str, Any]:
        # Packed together, or each stage would carry its own copy of its ancestors.
        groups = [*self.stages, *map(tuple, self.populations.values())]
        nodes = pack([node for group in groups for node in group])
        packed = {"stages": (nodes, list(map(len, groups))), "populations": list(self.populations)}
        return self.__dict__ | packed

    def __setstate__(self, state: dict[str, Any]) -> None:
        nodes, gens = iter(unpack(state["stages"][0])), state["populations"]
        groups = [tuple(islice(nodes, length)) for length in state["stages"][1]]
        n_stages = len(groups) - len(gens)
        populations = dict(zip(gens, groups[n_stages:], strict=True))
        self.__dict__.update(state, stages=groups[:n_stages], populations=populations)


def _identity(rule: Rule) -> str:
    return rule._identity() if isinstance(rule, Criterion) else rule_name(rule)


def advance(
    climb: Climb,
    current: Any,
    method: Method,
    limit: tuple[str, int],
    rules: Sequence[Rule],
    callbacks: Sequence[Callable[[Neighborhood], Any]] = (),
    run: Any = None,
    started: float | None = None,
) -> Any:
    """Climb from `current` until a rule fires or generation `limit[1]`, and return the model.

    Callbacks come after the rules, so a checkpoint knows whether the climb has ended; one that
    returns true stops it too. A climb that a rule ended stays ended while that rule is given,
    whereas a time limit or a callback only pauses it. `started` is a `time.time()`.
    """
    if climb.stopped_by in [_identity(rule) for rule in rules]:
        return current
    climb.stop_reason = climb.stopped_by = None
    started = time.time() if started is None else started
    while climb.stop_reason is None and climb.gen < limit[1]:
        neighborhood = method.sample(current, climb.gen + 1)
        if neighborhood.best is not None:
            current = neighborhood.best
        climb.log(method, current, neighborhood._nevals, neighborhood.tie, neighborhood.edv)
        neighborhood.gen, neighborhood.logbook = climb.gen, climb.records
        neighborhood.model, neighborhood.error = current, climb.records[-1]["error"]
        neighborhood.elapsed, neighborhood._run = time.time() - started, run

        fired = [rule for rule in rules if rule(neighborhood)]
        if fired:
            final = [rule for rule in fired if not isinstance(rule, TimeLimit)]
            climb.stopped_by = _identity(final[0]) if final else None
            climb.stop_reason = reason_for((final or fired)[0], neighborhood)
        for callback in callbacks:
            if callback(neighborhood) and climb.stop_reason is None:
                climb.stop_reason = reason_for(callback, neighborhood)
        # They read outputs that the next generation may overwrite.
        neighborhood._explained, neighborhood._neighbour = (), None
    if climb.stop_reason is None:
        climb.stop_reason = f"{limit[0]}: the limit of {limit[1]} generations was reached"
    return current
