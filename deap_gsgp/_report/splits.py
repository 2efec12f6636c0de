"""Which rows are held back to measure a model: a quarter of them, or all in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]

# One row in this many is held back.
_ONE_IN = 4
# A quarter of fewer rows says too little, and a fit to the rest is unlike one to all.
FEWEST_TO_SPLIT = 24


@dataclass(frozen=True)
class Split:
    """Row numbers; `description` says how the held-back ones were chosen.

    If they were held back in `turns`, each of those has a fit of its own, and `train` is all rows.
    """

    train: Rows
    test: Rows
    description: str
    notices: tuple[str, ...] = ()
    turns: Sequence["Split"] | None = None
    is_leave_one_out: bool = False

    @property
    def folds(self) -> int | None:
        return len(self.turns) if self.turns and not self.is_leave_one_out else None


def split_rows(
    y: Any,
    *,
    classes: bool = False,
    groups: Any = None,
    times: Any = None,
    kinds: Any = None,
    seed: int | None = None,
    folds: int | None = None,
) -> Split:
    """Hold back a quarter of the rows, or each of some `folds`: whole groups, the latest, or any.

    Random rows are drawn evenly from the classes, and each class keeps a row for training. A
    held-back class that training lacks is left out of the test with a notice, because its log
    loss would be infinite for every model. The rows' `kinds`, from 0, are spread like classes.
    """
    if groups is not None and times is not None:
        raise ValueError("Hold back rows by groups or by times, not by both.")
    target, rng = np.ravel(y), np.random.default_rng(seed)
    labels = pd.factorize(target)[0] if classes else np.zeros(len(target), dtype=np.intp)
    if groups is not None:
        keys, how = _keys(groups, "group", len(target), folds or 2), "in whole groups"
        pairs = _groups_in_turn(keys, folds, rng) if folds else [_apart(_whole_groups(keys, rng))]
    elif times is not None:
        keys, how = _keys(times, "time", len(target), (folds or 1) + 1), "the latest"
        pairs = _times_in_turn(keys, folds) if folds else [_apart(_latest(keys))]
        how = "each later than the rows of its fit" if folds else how
    else:
        order, how = _evenly(labels if kinds is None else kinds, rng), "at random"
        pairs = _any_in_turn(order, folds) if folds else [_apart(_any_quarter(order))]
    turns, (unjudged, strangers) = [], np.zeros((2, len(target)), dtype=bool)
    for is_train, is_held in pairs:
        is_known = np.isin(labels, labels[is_train])
        unjudged |= is_held & ~is_known
        if kinds is not None:
            is_known &= np.isin(kinds, kinds[is_train])
            strangers |= is_held & ~is_known
        turns.append(Split(np.flatnonzero(is_train), np.flatnonzero(is_held & is_known), how))
        if is_train.sum() < 2 or not len(turns[-1].test):
            raise ValueError(
                f"Too few rows ({len(target)}) or kinds of row to hold some back ({how})."
                + " Try fewer folds." * bool(folds)
            )
        if classes and np.ptp(labels[is_train]) == 0:
            raise ValueError(
                f"With rows held back ({how}), training has only one class, "
                f"{str(target[is_train][0])!r}. Hold them back another way, or add rows."
            )
    notices = tuple(
        f"The class {str(label)!r} occurs only among the held-back rows, so its {count} row(s) "
        "do not count in the errors."
        for label, count in pd.Series(target[unjudged]).value_counts().items()
    )
    if strangers.any():
        rows = f"{strangers.sum()} held-back row(s)"
        notices += (f"{rows} do not count in the errors: the fit had no constant for their label.",)
    whole = _in_turn(len(target), turns, f"in {folds} folds, {how}") if folds else turns[0]
    return replace(whole, notices=notices)


def left_out(count: int, rows: Rows) -> Split:
    """Each of these rows is held back in turn. There may be none."""
    turns = [Split(np.delete(np.arange(count), row), np.array([row]), "") for row in rows]
    return replace(_in_turn(count, turns, "one at a time"), is_leave_one_out=bool(turns))


def _in_turn(count: int, turns: list[Split], description: str) -> Split:
    test = np.concatenate([np.empty(0, np.intp), *(turn.test for turn in turns)])
    return Split(np.arange(count), test, description, turns=turns)


def _apart(is_held: Mask) -> tuple[Mask, Mask]:
    return ~is_held, is_held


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


class _Order(NamedTuple):
    """The rows class by class, shuffled within each, and which come first in their class."""

    rows: Rows
    is_first: Mask


def _evenly(labels: Rows, rng: np.random.Generator) -> _Order:
    rows = np.lexsort((rng.random(len(labels)), labels))
    return _Order(rows, np.diff(labels[rows], prepend=-1) != 0)


def _any_quarter(order: _Order) -> Mask:
    spare, held = order.rows[~order.is_first], np.zeros(len(order.rows), dtype=bool)
    count = min(len(spare), max(1, round(len(held) / _ONE_IN)))
    held[spare[((np.arange(count) + 0.5) * len(spare) / count).astype(int)]] = True
    return held


def _any_in_turn(order: _Order, folds: int) -> list[tuple[Mask, Mask]]:
    """The only row of its class always stays for training."""
    is_alone = order.is_first & np.append(order.is_first[1:], True)
    spare, fold_of = order.rows[~is_alone], np.full(len(order.rows), -1)
    if folds > len(spare):
        raise ValueError(f"{folds:,} folds need as many rows, and {len(spare):,} can be held back.")
    fold_of[spare] = np.arange(len(spare)) % folds
    return [_apart(fold_of == fold) for fold in range(folds)]


def _latest(keys: Rows) -> Mask:
    """The rows past the boundary between two keys that leaves nearest to a quarter of them."""
    later = len(keys) - np.cumsum(np.bincount(keys))[:-1]
    return keys > np.argmin(np.abs(later - len(keys) / _ONE_IN))


def _whole_groups(keys: Rows, rng: np.random.Generator) -> Mask:
    places = rng.permutation(keys.max() + 1)
    # The largest group comes first and so stays, or it could leave next to nothing to train on.
    places[np.bincount(keys).argmax()] = -1
    return _latest(places[keys] + 1)


def _times_in_turn(keys: Rows, folds: int) -> list[tuple[Mask, Mask]]:
    """Periods of about equal size. Each but the first is judged by a fit to those before it."""
    earlier, bounds = np.cumsum(np.bincount(keys)), [-1]
    for period in range(1, folds + 1):
        last = int(np.argmin(np.abs(earlier - len(keys) * period / (folds + 1))))
        bounds.append(min(max(last, bounds[-1] + 1), len(earlier) - 2 - folds + period))
    periods = np.searchsorted(bounds[1:], keys)
    return [(periods < period, periods == period) for period in range(1, folds + 1)]


def _groups_in_turn(keys: Rows, folds: int, rng: np.random.Generator) -> list[tuple[Mask, Mask]]:
    turns = GroupKFold(folds).split(keys, groups=rng.permutation(keys.max() + 1)[keys])
    return [_apart(np.isin(np.arange(len(keys)), held)) for _, held in turns]


def take(table: Any, rows: Rows) -> Any:
    return table.iloc[rows] if hasattr(table, "iloc") else np.asarray(table)[rows]
