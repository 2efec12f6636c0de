"""Which equal rows are copies of one observation, and which are observations that coincide.

Copies must stay on one side of a split, or a model is tested on what it was fitted to. Rows that
only coincide must not, or a fit would see a dose's survivors and be tested on its deaths.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._settings import ROWS

Keys = NDArray[np.intp]

# The counts of so many different rows have a common factor only if the whole table was copied.
_MANY_ROWS = 30
# A table of counts lists at least this share of all pairs of inputs and target.
_LEAST_FILLED = 0.25
_MOST_REPEATED_ROWS = 200_000


def _keys(*columns: Any) -> Keys:
    """A number for each combination of values, from 0 in the order of appearance."""
    keys = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        codes, values = pd.factorize(column, use_na_sentinel=False)
        keys, distinct = pd.factorize(keys * len(values) + codes)
        if len(distinct) == len(keys):
            break
    return keys


class _DistinctRows:
    """The different rows of a table. A cell is a combination of the inputs."""

    def __init__(self, X: Any, y: Any, classes: bool) -> None:
        self._columns = [values for _, values in pd.DataFrame(X).items()]
        cells, targets = _keys(*self._columns), _keys(np.ravel(y))
        self.keys = _keys(cells, targets)
        firsts = np.unique(self.keys, return_index=True)[1]
        self.cells, self.targets = cells[firsts], targets[firsts]
        #: A measurement that occurs with no other inputs does not recur by chance.
        self.is_discrete = (np.bincount(self.targets)[self.targets] > 1) | classes

    def coincide(self, counts: Any) -> NDArray[np.bool_]:
        """For each different row, whether its repeats are observations of their own."""
        is_mixed = np.bincount(self.cells)[self.cells] > 1
        is_repeated = np.bincount(self.cells, counts)[self.cells] > 1
        is_mostly_mixed = 2 * counts[is_mixed].sum() >= counts[is_repeated].sum()
        return self.is_discrete & (is_mixed | (is_mostly_mixed or self._has_every_cell()))

    def _has_every_cell(self) -> bool:
        """Then a new row, too, must equal an old one."""
        sizes = [values.nunique(dropna=False) for values in self._columns]
        return max(sizes) <= ROWS.few_values and math.prod(sizes) == self.cells.max() + 1


def observations(X: Any, y: Any, classes: bool) -> Keys:
    """A number for each row, from 0, which only copies share."""
    tally = _DistinctRows(X, y, classes)
    counts = np.bincount(tally.keys)
    if counts.max() == 1:
        return tally.keys
    factor = np.gcd.reduce(counts) if len(counts) >= _MANY_ROWS else 1
    turns = pd.Series(tally.keys).groupby(tally.keys).cumcount().to_numpy() // factor
    return _keys(tally.keys, turns * tally.coincide(counts // factor)[tally.keys])


def are_frequencies(weights: Any, X: Any, y: Any, classes: bool) -> bool:
    """Whether whole-number weights count observations, unlike a survey's.

    A frequency table lists each row once, or once for each batch, and most targets for most cells.
    """
    tally = _DistinctRows(X, y, classes)
    counts, pairs = np.bincount(tally.keys, weights), np.ptp(tally.cells) + 1.0
    pairs *= np.ptp(tally.targets) + 1
    if np.ptp(np.bincount(tally.keys)) or len(counts) < _LEAST_FILLED * pairs:
        return False
    return bool(np.average(tally.coincide(counts), weights=counts) > 0.9)


def repeated(counts: Any) -> tuple[Keys, Any]:
    """Each row's place as often as its count, and None; past a limit, less often, with counts."""
    share = min(_MOST_REPEATED_ROWS / counts.sum(), 1.0)
    parts = np.ceil(counts * share).astype(np.intp)
    places = np.repeat(np.arange(len(counts)), parts)
    if share == 1:
        return places, None
    each, spare = np.divmod(counts, parts)
    ranks = np.arange(len(places)) - (np.cumsum(parts) - parts)[places]
    return places, each[places] + (ranks < spare[places])
