"""A fit's checked data: all its rows, the samples that it holds, and the scaled inputs."""

import math
import operator
from collections.abc import Callable, Sequence

from .._core.columns import Column
from .._core.graph import Node
from .._core.lazy import lazy
from .._core.primitives import Array
from .._engine.evaluation import evaluate
from .._settings import ROWS
from .constraints import Constraints
from .dates import DateColumn, date_columns
from .encoding import features_of
from .findings import Findings
from .frame import Frame
from .rows import Changed, Rows, Stored
from .sampling import Sampler
from .source import Source
from .table import EncodedTable, standardize

_CLEARANCE = 0.25  # from a product's zero to the least target, in standard deviations


def held_rows(wanted: int, width: int) -> int:
    """Fewer for a wide table."""
    return min(wanted, max(ROWS.held_values // width, ROWS.smooth))


class TrainingData:
    """`whole` has all the rows, `pool` those that are held in memory, and `rows` the `table`'s.

    Unless it `samples`, they are all the same. A target is in the user's units, or holds each row's
    place among the classes.

    If the user gave `sigma`, a row's variance is `sigma_unit`² / its weight. In a sample that
    weight is multiplied by the rows that it stands for, so Σ weight · residual² / `sigma_unit`² is
    still about the χ² of all the rows.
    """

    def __init__(
        self,
        source: Source,
        n_jobs: int | None,
        *,
        samples: bool,
        standardizes: bool = True,
        centres: bool = True,
        is_product: bool = False,
        scales_by_all: bool = False,
        encodings: Sequence[Node] = (),
    ) -> None:
        self.centres, self.is_product, self._source = centres, is_product, source
        #: Those that the user gave, if these have another target.
        self.given: TrainingData | None = None
        columns, coding, self.whole = source
        self.loss, self.standardizes, self.n_jobs = coding.loss, standardizes, n_jobs
        self.sampler, self._classes = Sampler(columns, coding.column), coding.classes
        #: The climbs' inputs before they are scaled.
        self.encodings = list(encodings) or features_of(columns)
        self.findings = Findings()
        self.constraints = Constraints()
        self.sigma_unit: float | None = None
        if not samples:
            assert isinstance(self.whole, Stored)
            self.rows = self.pool = self.whole.rows
        else:
            most = held_rows(ROWS.pool, len(columns))
            self.pool = self.sampler.draw(self.whole, most, 0)
            most = held_rows(ROWS.table, len(self.encodings))
            self.rows = self.sample(most)
            if (
                scales_by_all
                and self.rows.size < self.whole.size
                and isinstance(self.whole, Stored)
            ):
                self.rows = self.whole.rows.take(slice(None))
        self.target = self.rows.target
        self.weights = None if (self.rows.weights == 1).all() else self.rows.weights
        self.table = EncodedTable.of(columns, self.encodings, self.rows.columns, n_jobs)
        if standardizes:
            self.table.standardize(self.weights, centres)

    def with_rows(
        self, change: Callable[[Rows], Rows] | None, encodings: Sequence[Node] = ()
    ) -> "TrainingData":
        """With another target and weights, or other inputs. The function goes to Dask's workers."""
        source = self._source._replace(blocks=Changed(self.whole, change) if change else self.whole)
        data = TrainingData(source, self.n_jobs, samples=True, encodings=encodings)
        data.given, data.constraints = self, self.constraints
        return data

    def with_columns(
        self, columns: Sequence[Column], change: Callable[[Rows], Rows] | None = None
    ) -> "TrainingData":
        """Described otherwise, and with the values that the function gives them."""
        blocks = Changed(self.whole, change) if change else self.whole
        data = TrainingData(
            Source(tuple(columns), self._source.coding, blocks), self.n_jobs, samples=True
        )
        data.constraints, data.sigma_unit = self.constraints, self.sigma_unit
        return data

    @lazy
    def dates(self) -> list[DateColumn]:
        """But for one that the model must be monotone in, which is then just a number."""
        dates = date_columns(self.table.columns, self.pool.columns)
        return [date for date in dates if date.place not in self.constraints.directions]

    @lazy
    def n_groups(self) -> int:
        return 0 if self.pool.groups is None else 1 + self.whole.total(_last_group, max)

    @lazy
    def least(self) -> float:
        """Of the target, in all the rows."""
        return self.whole.total(_least_target, min)

    def sample(self, most: int, seed: int = 0) -> Rows:
        """About so many rows of the pool, or all of it."""
        is_all = most >= self.pool.size
        return self.pool if is_all else self.sampler.draw(Stored(self.pool), most, seed + 1)

    def encoded(self, rows: Rows) -> Array:
        """The climbs' inputs on these rows."""
        return evaluate(self.table.features, rows.columns, self.n_jobs)

    @lazy
    def total_weight(self) -> float:
        return self.whole.total(_weight, operator.add)

    @property
    def known_noise(self) -> float | None:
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
            if self.is_product and factor:  # a product cannot change sign, and starts from 1
                zero = float(self.target.min()) - _CLEARANCE * scale
                offsets[0], scale = zero, offsets[0] - zero
        features = tuple(self.table.features)
        return Frame(self.table.columns, features, self.loss, tuple(offsets), scale, self._classes)


def _weight(rows: Rows, first: int) -> float:
    return float(rows.weights.sum())


def _last_group(rows: Rows, first: int) -> int:
    return int(rows.groups.max())


def _least_target(rows: Rows, first: int) -> float:
    return float(rows.target.min())
