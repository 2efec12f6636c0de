"""Which rows are held back to measure a model: a quarter of them, or all in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, PredefinedSplit

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Pairs = list[tuple[Rows, Rows]]

# One row in this many is held back.
_ONE_IN = 4
# A quarter of fewer rows says too little, and a fit to the rest is unlike one to all.
FEWEST_TO_SPLIT = 24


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
    def n_observations(self) -> int:
        """The held-back rows, without their copies."""
        return len(np.unique(self.observations[self.test]))

    @property
    def remark(self) -> str:
        if self.n_observations == len(self.test):
            return ""
        return f"Those are {self.n_observations:,} different rows, each held back with its copies."

    def unmeasured(self) -> "Split":
        """With no row held back."""
        return _in_turn(self, [], "")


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
    blocks = observations = np.arange(len(target)) if observations is None else observations
    is_leave_one_out = False
    if groups is not None:
        blocks, how = _keys(groups, "group", len(target), folds or 2), "in whole groups"
        pairs = _groups_in_turn(blocks, folds, rng) if folds else _apart(_whole_groups(blocks, rng))
    elif times is not None:
        keys, how = _keys(times, "time", len(target), (folds or 1) + 1), "the latest"
        pairs = _times_in_turn(keys, folds) if folds else _apart(_latest(keys))
        how = "each later than the rows of its fit" if folds else how
    else:
        strata = (labels if kinds is None else kinds)[np.unique(blocks, return_index=True)[1]]
        is_few = len(strata) < FEWEST_TO_SPLIT and not (classes or folds)
        if is_leave_one_out := may_leave_one_out and is_few:
            fold_of, how = _each_alone(strata), "one at a time"
        else:
            fold_of, how = _at_random(strata, folds, rng), "at random"
        pairs = list(PredefinedSplit(fold_of[blocks]).split())
    whole = Split(np.arange(len(target)), np.empty(0, np.intp), how, observations, blocks)
    too_few = ValueError(
        f"Too few rows ({observations.max() + 1} different ones) or kinds of row to hold some back "
        f"({how})." + " Try fewer folds." * bool(folds)
    )
    turns, (unjudged, strangers) = [], np.zeros((2, len(target)), dtype=bool)
    for train, held in pairs:
        is_known = np.isin(labels[held], labels[train])
        unjudged[held[~is_known]] = True
        if kinds is not None:
            is_known &= np.isin(kinds[held], kinds[train])
            strangers[held[~is_known]] = True
        turns.append(replace(whole, train=train, test=held[is_known]))
        if len(train) < 2 or not is_known.any():
            raise too_few
        if classes and np.ptp(labels[train]) == 0:
            raise ValueError(
                f"With rows held back ({how}), training has only one class, "
                f"{str(target[train][0])!r}. Hold them back another way, or add rows."
            )
    if not (turns or may_leave_one_out):
        raise too_few
    notices = tuple(
        f"The class {str(label)!r} occurs only among the held-back rows, so its {count} row(s) "
        "do not count in the errors."
        for label, count in pd.Series(target[unjudged]).value_counts().items()
    )
    if strangers.any():
        rows = f"{strangers.sum()} held-back row(s)"
        notices += (f"{rows} do not count in the errors: the fit had no constant for their label.",)
    if len(turns) == 1 and not folds:
        return replace(turns[0], notices=notices)
    whole = _in_turn(whole, turns, f"in {folds} folds, {how}" if folds else how)
    return replace(whole, notices=notices, is_leave_one_out=is_leave_one_out and bool(turns))


def _in_turn(split: Split, turns: list[Split], description: str) -> Split:
    everyone = np.arange(len(split.blocks))
    test = np.concatenate([everyone[:0], *(turn.test for turn in turns)])
    return Split(everyone, test, description, split.observations, split.blocks, turns=turns)


def _apart(is_held: Mask) -> Pairs:
    return [(np.flatnonzero(~is_held), np.flatnonzero(is_held))]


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


def _latest(keys: Rows) -> Mask:
    """The rows past the boundary between two keys that leaves nearest to a quarter of them."""
    later = len(keys) - np.cumsum(np.bincount(keys))[:-1]
    return keys > np.argmin(np.abs(later - len(keys) / _ONE_IN))


def _whole_groups(keys: Rows, rng: np.random.Generator) -> Mask:
    places = rng.permutation(keys.max() + 1)
    # The largest group comes first and so stays, or it could leave next to nothing to train on.
    places[np.bincount(keys).argmax()] = -1
    return _latest(places[keys] + 1)


def _times_in_turn(keys: Rows, folds: int) -> Pairs:
    """Periods of about equal size. Each but the first is judged by a fit to those before it."""
    earlier, bounds = np.cumsum(np.bincount(keys)), [-1]
    for period in range(1, folds + 1):
        last = int(np.argmin(np.abs(earlier - len(keys) * period / (folds + 1))))
        bounds.append(min(max(last, bounds[-1] + 1), len(earlier) - 2 - folds + period))
    periods = np.searchsorted(bounds[1:], keys)
    return [
        (np.flatnonzero(periods < period), np.flatnonzero(periods == period))
        for period in range(1, folds + 1)
    ]


def _groups_in_turn(keys: Rows, folds: int, rng: np.random.Generator) -> Pairs:
    return list(GroupKFold(folds).split(keys, groups=rng.permutation(keys.max() + 1)[keys]))


def take(table: Any, rows: Rows) -> Any:
    return table.iloc[rows] if hasattr(table, "iloc") else np.asarray(table)[rows]
