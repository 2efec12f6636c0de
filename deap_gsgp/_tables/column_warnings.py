"""Warnings about columns that were read as written, but may not mean what they say."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from . import numbers
from .cells import codes_among, has_long_digits
from .messages import Notify, fold, listing, quote

_NINES = [float("9" * digits) for digits in range(2, 9)]


def warn_of_numbers(columns: Mapping[str, np.ndarray], notify: Notify) -> None:
    """Point out serial dates, and a value such as -200 or 9999 that lies far from the others."""
    holders = defaultdict(list)
    for name, values in columns.items():
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        if "date" in name.lower() and 2e4 < low <= high < 6e4:
            notify(
                f"Column {quote(name)} is read as numbers. If they are a spreadsheet's serial "
                "dates, format them as dates and save the table again."
            )
        is_round = low in np.negative(_NINES) or (low <= -100 and low % 100 == 0)
        for marker in [low] * bool(is_round) + [high] * (high in _NINES[1:]):
            others = values[(values != marker) & (values == values)]
            if len(others) and _stands_apart(marker, others.min(), others.max()):
                holders[marker].append(name)
    for marker, names in holders.items():
        notify(
            f"{marker:.0f} lies far from the other values of {listing(names)}. "
            f"If it marks a missing value, pass --na {marker:.0f}."
        )


def _stands_apart(marker: float, low: float, high: float) -> bool:
    return marker < 0 <= low or max(low - marker, marker - high) > high - low > 0


def warn_of_labels(samples: Mapping[str, Sequence[str]], notify: Notify) -> None:
    """Say why columns that look numeric are read as labels."""
    for name, sample in samples.items():
        if codes := codes_among(sample):
            notify(
                f"Column {quote(name)} is read as labels, not as numbers, since it has many codes "
                f"such as {quote(codes[0])}."
            )
        elif words := _words_among_numbers(sample):
            notify(
                f"Column {quote(name)} has numbers, but is read as labels because of "
                f"{listing(words, most=3)}. If that marks a missing value, pass it to --na."
            )
    if long := [name for name, sample in samples.items() if has_long_digits(sample)]:
        notify(f"Read {listing(long)} as labels: as numbers, they would lose digits.")


def _words_among_numbers(sample: Sequence[str]) -> list[str]:
    """The different texts that are no numbers in the usual unit, if they are the fewer."""
    texts = dict.fromkeys(sample)
    units = {text: number.unit for text in texts if (number := numbers.take_apart(text))}
    usual = max([x for x in units.values() if x == x.lower()] or [""], key=[*units.values()].count)
    words = [text for text in texts if units.get(text) != usual]
    return words if len(texts) - len(words) >= max(len(words), 2) else []


def warn_of_similar_labels(name: str, texts: Sequence[str], notify: Notify) -> None:
    alike = defaultdict(list)
    for text in dict.fromkeys(texts):
        alike[fold(text).rstrip(".")].append(text)
    if groups := [listing(group) for group in alike.values() if len(group) > 1]:
        notify(
            f"Column {quote(name)} has labels that differ only in case, spacing or a full "
            f"stop, and they count as different: {'; '.join(groups[:3])}."
        )
