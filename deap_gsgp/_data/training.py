"""From checked training data to the rows and spaces that the climbs work in."""

import math
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
from xxhash import xxh3_128

from .._core.lazy import lazy
from .._core.primitives import Array
from .._engine.evaluation import evaluate
from .._gsgp.language import Language
from .._gsgp.space import Space
from .._select.state import FitState
from .._settings import Settings
from .arrays import Inputs
from .encoding import features_of
from .frame import Frame
from .rows import Rows, Stored
from .sampling import Sampler
from .source import Source
from .table import EncodedTable, standardize

_CLEARANCE = 0.25  # from a product's zero to the least target, in standard deviations
_SAMPLED = "sampled "  # how the fingerprint of a fit begins whose table holds only some rows


class Problem:
    """`whole` has all the rows, `pool` those that are held in memory, and `rows` the `table`'s.

    With no `settings` they are all the same. A target is in the user's units, or holds each row's
    place among the classes. `trends` has 1 or −1 for each column that must be monotone.

    If the user gave `sigma`, a row's variance is `sigma_unit`² / its weight. In a sample that
    weight is multiplied by the rows that it stands for, so Σ weight · miss² / `sigma_unit`² is
    still about the χ² of all the rows.
    """

    def __init__(
        self,
        source: Source,
        standardizes: bool,
        n_jobs: int | None,
        settings: Settings | None,
        earlier: FitState | None,
        is_product: bool,
    ) -> None:
        self._is_product = is_product
        columns, coding, self.whole = source
        self.loss, self.standardizes, self.n_jobs = coding.loss, standardizes, n_jobs
        self.sampler, self._classes = Sampler(columns, coding.column), coding.classes
        self.trends: Mapping[int, int] = {}
        self.sigma_unit: float | None = None
        if settings is None:
            assert isinstance(self.whole, Stored)
            self.rows = self.pool = self.whole.rows
        else:
            most = settings.held_rows(settings.pool_rows, len(columns))
            self.pool = self.sampler.draw(self.whole, most, 0)
            most = settings.held_rows(settings.table_rows, len(features_of(columns)))
            self.rows = self.sample(most)
            # A fit from a file of format 1 scaled its inputs by all the rows, however many.
            was_whole = earlier is not None and not earlier.fingerprint.startswith(_SAMPLED)
            if was_whole and self.rows.size < self.whole.size and isinstance(self.whole, Stored):
                self.rows = self.whole.rows.take(slice(None))
        self.target = self.rows.target
        self.weights = None if (self.rows.weights == 1).all() else self.rows.weights
        self.table = EncodedTable.of(columns, self.rows.columns, n_jobs)
        if standardizes:
            self.table.standardize(self.weights)

    def sample(self, most: int, seed: int = 0) -> Rows:
        """About so many rows of the pool, or all of it."""
        is_all = most >= self.pool.size
        return self.pool if is_all else self.sampler.draw(Stored(self.pool), most, seed + 1)

    @lazy
    def total_weight(self) -> float:
        return self.whole.total(_weight, operator.add)

    @property
    def scatter(self) -> float | None:
        """The weighted RMSE that the user's `sigma` accounts for."""
        unit = self.sigma_unit
        return unit and unit * math.sqrt(self.whole.size / self.pool.weights.sum())

    @lazy
    def frame(self) -> Frame:
        """It must not be asked for before the table has all its inputs."""
        offsets, scale = [0.0], 1.0
        if not self.loss.keeps_units:
            offsets = self.loss.best_constants(self.target, self.weights)
        elif self.standardizes:
            offsets[0], factor = standardize(self.target.copy(), self.weights)
            scale = 1 / factor if factor else 1.0
            if self._is_product and factor:  # a product cannot change sign, and starts from 1
                zero = float(self.target.min()) - _CLEARANCE * scale
                offsets[0], scale = zero, offsets[0] - zero
        features = tuple(self.table.features)
        return Frame(self.table.columns, features, self.loss, tuple(offsets), scale, self._classes)

    @lazy
    def spaces(self) -> list[Space]:
        """One for each formula, on the table: one, or one for each class if there are over two."""
        target = self.target
        if self._is_product:
            target = self.frame.climbed(target)
        elif self.loss.keeps_units and self.standardizes:
            standardize(target := target.copy(), self.weights)
        return self._spaces(self.table.inputs, target, self.weights)

    def spaces_on(self, rows: Rows) -> list[Space]:
        inputs = Inputs.of(evaluate(self.frame.features, rows.columns))
        return self._spaces(inputs, self.frame.climbed(rows.target), rows.weights)

    def _spaces(self, inputs: Inputs, target: Any, weights: Array | None) -> list[Space]:
        loss, language = self.loss, Language([f"x{at}" for at in range(len(inputs.columns))])

        def space(own: Array, offset: float) -> Space:
            made = Space(language, inputs, own, weights, None, self.n_jobs, loss)
            return made if loss.keeps_units else made.with_offset(offset)

        return list(map(space, loss.targets(target), self.frame.offsets))

    @property
    def fingerprint(self) -> str:
        frame = self.frame
        content = xxh3_128(self.spaces[0].fingerprint.encode())
        content.update(ascii(([each.name for each in frame.columns], frame.labels)).encode())
        content.update(b"".join(feature.digest for feature in frame.features))
        content.update(np.ascontiguousarray(self.target).data)
        content.update(ascii(sorted(self.trends.items())).encode() if self.trends else b"")
        if self.rows.size == self.whole.size:
            return content.hexdigest()
        content.update(self.whole.total(_digest, operator.add))
        return _SAMPLED + content.hexdigest()


def _weight(rows: Rows, first: int) -> float:
    return float(rows.weights.sum())


def _digest(rows: Rows, first: int) -> bytes:
    return b"".join(xxh3_128(np.ascontiguousarray(field).data).digest() for field in rows[:3])
