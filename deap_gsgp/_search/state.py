"""What remains of a fit: formulas and records, but no rows and no memo."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from .._climb.loop import Climb
from .._core.columns import Column
from .._core.graph import Node, apply, constant, shared, substitute
from .._core.model import Model
from .._core.primitives import ADD, MUL
from .averaging import bounded, share_out, weighted_sum

RECORD_FIELDS = ("gen", "nevals", "error", "deviation", "tie", "edv")


@dataclass(frozen=True)
class Frame:
    """How a climbed formula f relates to the user's table.

    Its inputs are `features`, and output k is `offsets[k] + scale * f`. Two classes share one
    formula, the log odds of the second.
    """

    columns: tuple[Column, ...]
    features: tuple[Node, ...]
    offsets: tuple[float, ...]
    scale: float = 1.0
    classes: Any = None

    @property
    def labels(self) -> tuple[Any, ...] | None:
        return None if self.classes is None else tuple(self.classes.tolist())

    def in_raw_units(self, formulas: Sequence[Node]) -> tuple[Node, ...]:
        outputs = []
        for node, offset in zip(substitute(formulas, self.features), self.offsets, strict=True):
            if node == constant(0.0):
                outputs.append(constant(offset))
                continue
            node = node if self.scale == 1 else apply(MUL, self.scale, shared(node))
            outputs.append(apply(ADD, offset, shared(node)) if offset else node)
        return tuple(outputs)

    def model(self, outputs: Sequence[Node]) -> Model:
        """The model of formulas that are in raw units already."""
        first = [constant(0.0)] if self.classes is not None and len(outputs) == 1 else []
        return Model(self.columns, (*first, *outputs), self.labels)


@dataclass
class FitState:
    """The climbs of a fit, of which the first `counted` are averaged.

    A search may add finished `formulas` in raw units, choose one of them over the average, and
    keep JSON `notes`. A model file holds all of it.
    """

    frame: Frame
    seed: int
    fingerprint: str
    climbs: list[Climb]
    counted: int = 1
    formulas: list[tuple[Node, ...]] = field(default_factory=list)
    chosen: int | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    stop_reason: str = "interrupted: the fit has not ended"
    _latest: tuple[Any, Model] | None = field(default=None, repr=False, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_latest": None}

    @property
    def members(self) -> list[Climb]:
        return [climb for climb in self.climbs[: self.counted] if climb.records]

    @property
    def gen(self) -> int:
        return max((climb.gen for climb in self.members), default=0)

    def average(self, gen: int) -> list[Node]:
        """The climbs' weighted mean after a generation; a climb that ended earlier stands still."""
        stages = [climb.stages[min(gen, climb.gen)] for climb in self.members]
        if len(stages) <= 1:
            return list(stages[0]) if stages else [constant(0.0)] * len(self.frame.offsets)
        shares = self.shares(gen)
        return [weighted_sum(shares, nodes) for nodes in zip(*stages, strict=True)]

    def shares(self, gen: int) -> list[float]:
        """Each member's weight in the mean after a generation."""
        losses = self.priced_errors(gen)
        if self.frame.classes is None:
            losses = [math.log(max(error, 1e-300)) for error in losses]
        return share_out(losses, self.notes["votes"][: len(losses)], self.notes["sharpness"])

    def priced_errors(self, gen: int) -> list[float]:
        """Each member's error after a generation, plus the price of its size."""
        records = [climb.records[min(gen, climb.gen)] for climb in self.members]
        return [record["error"] + record.get("price", 0.0) for record in records]

    @property
    def bounds(self) -> list[float] | None:
        """The least and greatest prediction of the climbs' mean."""
        return self.notes.get("bounds")

    @property
    def mean_outputs(self) -> tuple[Node, ...]:
        """The climbs' final mean, in raw units."""
        outputs = self.frame.in_raw_units(self.average(self.gen))
        return tuple(bounded(node, self.bounds) for node in outputs)

    @property
    def model(self) -> Model:
        if self.chosen is not None:
            return self.frame.model(self.formulas[self.chosen])
        progress = [(climb.gen, climb.stages[climb.gen]) for climb in self.members]
        if self._latest is None or self._latest[0] != progress:
            self._latest = progress, self.frame.model(self.mean_outputs)
        return self._latest[1]

    @property
    def history(self) -> pd.DataFrame:
        """A row a generation. Of several climbs, it has the mean errors and shares."""
        logs = [pd.DataFrame(climb.records, columns=RECORD_FIELDS) for climb in self.members]
        if len(logs) <= 1:
            return logs[0] if logs else pd.DataFrame(columns=RECORD_FIELDS)
        logs = [log.set_index("gen").reindex(range(self.gen + 1)) for log in logs]
        for log in logs:
            log[["error", "deviation"]] = log[["error", "deviation"]].ffill()
        by_gen = pd.concat(logs).groupby("gen")
        return by_gen.mean().assign(nevals=by_gen["nevals"].sum().astype(int)).reset_index()
