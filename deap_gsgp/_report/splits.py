"""Which rows are held back to measure a model: a quarter of them, or all in turn."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, PredefinedSplit, TimeSeriesSplit

Rows = NDArray[np.intp]
Pairs = Iterable[tuple[Rows, Rows]]

# One row in this many is held back.
_ONE_IN = 4
_LATEST = "the latest"
# A quarter of fewer rows says too little, and a fit to the rest is unlike one to all.
_FEWEST_TO_SPLIT = 24


@dataclass(frozen=True)
class Split:
    """Row numbers; `description` says how the held-back ones were chosen.

    Copies of a row share their number in `observations`, and all rows that must stay on one side
    theirs in `blocks`. If rows were held back in `turns`, each of those has a fit of its own, and
    `train` is all rows.
    """

    train: Rows
    test: Rows
    description: str
    observations: Rows
    blocks: Rows
    notices: tuple[str, ...] = ()
    turns: Sequence["Split"] | None = None
    is_leave_one_out: bool = False

    @property
    def folds(self) -> int | None:
        return len(self.turns) if self.turns and not self.is_leave_one_out else None

    @property
    def is_by_time(self) -> bool:
        return self.description == _LATEST

    @property
    def n_observations(self) -> int:
        """The held-back rows, without their copies."""
        return len(np.unique(self.observations[self.test]))

    def unmeasured(self) -> "Split":
        """With no row held back."""
        everyone = np.arange(len(self.blocks))
        return Split(everyone, everyone[:0], "", self.observations, self.blocks, turns=[])


def split_rows(
    y: Any,
    *,
    classes: bool = False,
    groups: Any = None,
    times: Any = None,
    kinds: Any = None,
    observations: Rows | None = None,
    seed: int | None = None,
    folds: int | None = None,
    may_leave_one_out: bool = False,
) -> Split:
    """Hold back a quarter of the rows, or each of some `folds`: whole groups, the latest, or any.

    Random rows are drawn evenly from the classes, and each class keeps a row for training. A
    held-back class that training lacks is left out of the test with a notice, because its log
    loss would be infinite for every model. The rows' `kinds`, from 0, are spread like classes.
    Random rows come with their copies, which have the same number, from 0, in `observations`.
    """
    if groups is not None and times is not None:
        raise ValueError("Hold back rows by groups or by times, not by both.")
    target, rng = np.ravel(y), np.random.default_rng(seed)
    labels = pd.factorize(target)[0] if classes else np.zeros(len(target), dtype=np.intp)
    strata = labels if kinds is None else kinds
    blocks = observations = np.arange(len(target)) if observations is None else observations
    is_leave_one_out = False
    if groups is not None:
        blocks, how = _keys(groups, "group", len(target), folds or 2), "in whole groups"
        pairs = _by_group(blocks, folds, rng)
    elif times is not None:
        how = "each later than the rows of its fit" if folds else _LATEST
        pairs = _by_time(_keys(times, "time", len(target), (folds or 1) + 1), folds)
    else:
        of_block = strata[np.unique(blocks, return_index=True)[1]]
        is_few = len(of_block) < _FEWEST_TO_SPLIT and not (classes or folds)
        if is_leave_one_out := may_leave_one_out and is_few:
            fold_of, how = _each_alone(of_block), "one at a time"
        else:
            fold_of, how = _at_random(of_block, folds, rng), "at random"
        pairs = PredefinedSplit(fold_of[blocks]).split()
    too_few = ValueError(
        f"Too few rows ({observations.max() + 1} different ones) or kinds of row to hold some back "
        f"({how})." + " Try fewer folds." * bool(folds)
    )
    turns, unseen = [], np.zeros(len(target), dtype=bool)
    for train, held in pairs:
        is_known = np.isin(strata[held], strata[train])
        unseen[held[~is_known]] = True
        turns.append(Split(train, held[is_known], how, observations, blocks))
        if len(train) < 2 or not is_known.any():
            raise too_few
        if classes and np.ptp(labels[train]) == 0:
            raise ValueError(
                f"With rows held back ({how}), training has only one class, "
                f"{str(target[train][0])!r}. Hold them back another way, or add rows."
            )
    if not (turns or may_leave_one_out):
        raise too_few
    notices = _notices(target[unseen], classes)
    if len(turns) == 1 and not folds:
        return replace(turns[0], notices=notices)
    everyone, how = np.arange(len(target)), f"in {folds} folds, {how}" if folds else how
    test = np.concatenate([everyone[:0], *(turn.test for turn in turns)])
    is_leave_one_out &= bool(turns)
    return Split(everyone, test, how, observations, blocks, notices, turns, is_leave_one_out)


def _notices(unseen: NDArray[Any], classes: bool) -> tuple[str, ...]:
    """Of the targets of held-back rows whose class or kind was not in training."""
    if len(unseen) and not classes:
        rows = f"{len(unseen)} held-back row(s)"
        return (f"{rows} do not count in the errors: the fit had no constant for their label.",)
    return tuple(
        f"The class {str(label)!r} occurs only among the held-back rows, so its {count} row(s) "
        "do not count in the errors."
        for label, count in pd.Series(unseen).value_counts().items()
    )


def _keys(column: Any, what: str, count: int, fewest: int) -> NDArray[np.intp]:
    """Each row's rank among the column's distinct values."""
    if len(column) != count:
        raise ValueError(f"There are {count} rows but {len(column)} {what} values.")
    values = pd.Series(column)
    if what == "time" and values.dtype.kind not in "iufMm":
        raise ValueError("The time column must hold dates or numbers, not text.")
    if values.isna().any():
        raise ValueError(f"The {what} column lacks a value in {values.isna().sum()} row(s).")
    keys, distinct = pd.factorize(values, sort=what == "time")
    if len(distinct) < fewest:
        wanted = "two different values" if fewest == 2 else f"{fewest} values for so many folds"
        raise ValueError(f"The {what} column needs at least {wanted}; it has {len(distinct)}.")
    return keys


def _each_alone(strata: Rows) -> Rows:
    """Each row's fold, or −1: nothing could predict the only row of its kind."""
    return np.where(np.bincount(strata)[strata] > 1, np.arange(len(strata)), -1)


def _at_random(strata: Rows, folds: int | None, rng: np.random.Generator) -> Rows:
    """Each row's fold, or −1 if it only trains. scikit-learn's stratifiers refuse rare classes."""
    order, fold_of = np.lexsort((rng.random(len(strata)), strata)), np.full(len(strata), -1)
    if not folds:
        spare = order[np.diff(strata[order], prepend=-1) == 0]
        count = min(len(spare), max(1, round(len(strata) / _ONE_IN)))
        fold_of[spare[((np.arange(count) + 0.5) * len(spare) / count).astype(int)]] = 0
        return fold_of
    spare = order[_each_alone(strata)[order] >= 0]
    if folds > len(spare):
        raise ValueError(f"{folds:,} folds need as many rows, and {len(spare):,} can be held back.")
    fold_of[spare] = np.arange(len(spare)) % folds
    return fold_of


def _by_time(keys: Rows, folds: int | None) -> Pairs:
    """The last quarter, or each period but the first. Rows with equal keys stay together."""
    if folds:
        periods = TimeSeriesSplit(folds).split(np.unique(keys))
        return [(np.flatnonzero(keys < x[0]), np.flatnonzero(np.isin(keys, x))) for _, x in periods]
    later = len(keys) - np.cumsum(np.bincount(keys))[:-1]
    last = np.argmin(np.abs(later - len(keys) / _ONE_IN))
    return [(np.flatnonzero(keys <= last), np.flatnonzero(keys > last))]


def _by_group(keys: Rows, folds: int | None, rng: np.random.Generator) -> Pairs:
    places = rng.permutation(keys.max() + 1)
    if folds:
        return GroupKFold(folds).split(keys, groups=places[keys])
    # The largest group comes first and so stays, or it could leave next to nothing to train on.
    places[np.bincount(keys).argmax()] = -1
    return _by_time(places[keys] + 1, None)


def take(table: Any, rows: Rows) -> Any:
    return table.iloc[rows] if hasattr(table, "iloc") else np.asarray(table)[rows]
