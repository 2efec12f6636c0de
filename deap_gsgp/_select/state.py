"""What remains of a fit: formulas and records, but no rows and no memo."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from .._climb.loop import Climb
from .._core.graph import Node, constant, variable
from .._core.primitives import Array
from .._core.substitution import substitute, used_inputs
from .._core.unseen import unseen_rows, with_shares
from .._data.frame import Frame
from .._engine.evaluation import evaluate
from .._fit.covariance import Covariance
from .._fit.residual_model import ResidualModel
from .._model.background import Background
from .._model.model import Model
from .._model.sum_of_products import IDENTITY, NO_BASELINE, Baseline, Link
from .candidate import Candidate, Limit, best_within
from .ensemble import Ensemble, bounded, weighted_sum

RECORD_FIELDS = ("gen", "nevals", "error", "deviation", "tie", "edv")
INTERRUPTED = "interrupted: the fit has not ended"
_STAGED_VALUES = 2**22  # the outputs that staged prediction holds at a time


class Uncertainty(NamedTuple):
    """Of a finished formula. An average has no covariance, and classes have no residual model."""

    covariance: Covariance | None
    residuals: ResidualModel | None


@dataclass
class FitState:
    """The climbs of a fit, of which the first `counted` are averaged.

    The default search has an `ensemble`. A fit ends by making a `front`, whose member `chosen` is
    the model. The default search then adds the `uncertainties` of each member, and the
    `background` for explaining any.
    """

    frame: Frame
    seed: int
    fingerprint: str
    climbs: list[Climb]
    counted: int = 1
    ensemble: Ensemble | None = None
    front: list[Candidate] = field(default_factory=list)
    chosen: int = 0
    stop_reason: str = INTERRUPTED
    uncertainties: list[Uncertainty] = field(default_factory=list)
    background: Background | None = None
    #: What a file gets of it: all, which came from one; what needs no unread column; or the model.
    saves: Literal["all", "needed", "model"] = "needed"
    #: Whether the climbs' stages are as they were found.
    is_resumable: bool = True

    @property
    def places(self) -> list[int]:
        """Those of the climbs that are averaged."""
        return [place for place, climb in enumerate(self.climbs[: self.counted]) if climb.records]

    @property
    def members(self) -> list[Climb]:
        return [self.climbs[place] for place in self.places]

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
        """Each member's weight in the average after a generation."""
        assert self.ensemble is not None
        if self.ensemble.weighting is None:
            return self.ensemble.shares[gen]
        return self.ensemble.weighting.shares(self.places, self.misfits(gen))

    def misfits(self, gen: int) -> Array:
        loss, errors = self.frame.loss, np.array(self.priced_errors(gen)) / self.frame.scale
        return loss.misfit(loss.mean_deviance(errors) + 1e-300)

    def priced_errors(self, gen: int) -> list[float]:
        """Each member's error after a generation, plus the price of its size."""
        records = [climb.records[min(gen, climb.gen)] for climb in self.members]
        return [record["error"] + record.get("price", 0.0) for record in records]

    @property
    def bounds(self) -> Link:
        return self.ensemble.bounds if self.ensemble else IDENTITY

    @property
    def baseline(self) -> Baseline:
        return (self.ensemble and self.ensemble.baseline) or NO_BASELINE

    @property
    def average_scores(self) -> tuple[Node, ...]:
        """The climbs' final average, over the user's columns."""
        scores = bounded(self.frame.raw_scores(self.average(self.gen)), self.bounds)
        return self.baseline.around(scores)

    @property
    def candidates(self) -> list[Candidate]:
        """The front, or else the climbs' average alone."""
        if self.front:
            return self.front
        errors = [climb.records[-1]["error"] for climb in self.members] or [math.inf]
        return [
            Candidate(self.frame, self.average_scores, sum(errors) / len(errors), is_average=True)
        ]

    @property
    def model(self) -> Model:
        return self.candidates[self.chosen].model

    @property
    def uncertainty(self) -> Uncertainty:
        return self.uncertainties[self.chosen] if self.uncertainties else Uncertainty(None, None)

    def _copy(self, **changes: Any) -> "FitState":
        """One that can go on by itself."""
        climbs = [replace(x, stages=[*x.stages], records=[*x.records]) for x in self.climbs]
        return replace(self, climbs=climbs, ensemble=copy.copy(self.ensemble), **changes)

    def reopened(self, frame: Frame) -> "FitState":
        """A copy to go on from, on the same rows. Their `frame` has what a file left out."""
        frame = replace(self.frame, columns=frame.columns, features=frame.features)
        state = self._copy(frame=frame, front=[], chosen=0, uncertainties=[], saves="needed")
        state.stop_reason, state.background = INTERRUPTED, None
        if not self.is_resumable:  # the seed leads the same way again
            state.climbs, state.counted = [Climb() for _ in self.climbs], 1
            state.is_resumable = True
        return state

    def within(self, limit: Limit) -> "FitState":
        """A copy whose model is the best that the limit allows."""
        return self._copy(chosen=best_within(self.candidates, limit), saves="model")

    @property
    def n_records(self) -> int:
        return sum(len(climb.records) for climb in self.climbs)

    def model_alone(self) -> "FitState":
        """A small copy that can only predict."""
        front, own = [self.candidates[self.chosen]], self.uncertainties[self.chosen :][:1]
        return replace(self, climbs=[], front=front, chosen=0, uncertainties=own)

    @property
    def climbed_columns(self) -> set[int]:
        """The places of those that any generation read."""
        groups = (x for climb in self.climbs for x in (*climb.stages, *climb.populations.values()))
        inputs, places = self.frame.inputs, used_inputs(node for each in groups for node in each)
        return set(used_inputs([*(inputs[place] for place in places), *self.baseline.total.scores]))

    def staged_outputs(self, columns: Array, n_jobs: int | None) -> Iterator[Array]:
        """The outputs after each generation; the last are those of the final model."""
        frame, inputs = self.frame, self.frame.inputs
        has_unseen = bool(unseen_rows(frame.columns, columns))
        features = None if has_unseen else evaluate(inputs, columns, n_jobs)
        batch = max(1, _STAGED_VALUES // (len(frame.offsets) * columns.shape[1]))
        # What turns the climbed formulas' values into the model's outputs.
        read = columns if self.baseline.total.terms else columns[:0]
        ending = frame.scores([variable(len(read) + at) for at in range(len(frame.offsets))])
        ending = frame.outputs(self.baseline.around(bounded(ending, self.bounds)))
        for start in range(0, self.gen, batch):
            gens = range(start, min(start + batch, self.gen))
            roots = [node for gen in gens for node in self.average(gen)]
            if features is None:
                roots = with_shares(substitute(roots, inputs), frame.columns)
            values = evaluate(roots, columns if features is None else features, n_jobs)
            for climbed in np.split(values, len(gens)):
                yield evaluate(ending, np.vstack([read, climbed]), n_jobs)
        yield evaluate(self.model.outputs_for(columns), columns, n_jobs)

    @property
    def history(self) -> pd.DataFrame:
        """A row a generation. Of several climbs, it has the mean errors and shares."""
        has_size = any("size" in last for climb in self.members for last in climb.records[-1:])
        fields = [*RECORD_FIELDS, *["size"] * has_size]
        logs = [pd.DataFrame(climb.records, columns=fields) for climb in self.members]
        if len(logs) <= 1:
            return logs[0] if logs else pd.DataFrame(columns=RECORD_FIELDS)
        logs = [log.set_index("gen").reindex(range(self.gen + 1)) for log in logs]
        for log in logs:
            log[["error", "deviation"]] = log[["error", "deviation"]].ffill()
        by_gen = pd.concat(logs).groupby("gen")
        return by_gen.mean().assign(nevals=by_gen["nevals"].sum().astype(int)).reset_index()
