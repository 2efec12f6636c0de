"""Checks on settings, each of which names the argument at fault."""

import math
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

MAX_SAMPLE_SIZE = 100_000


def check_count(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if type(value) is int and least <= value <= most:
        return value
    if not isinstance(value, (int, Integral)) or isinstance(value, bool):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")
    if int(value) > most:
        raise ValueError(f"{name} is {int(value):,}, past the limit of {most:,}.")
    return int(value)


def check_sample_size(name: str, value: Any) -> int:
    """A generation's neighbours, children or entrants are all held at once."""
    return check_count(name, value, 1, MAX_SAMPLE_SIZE)


def check_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if not isinstance(value, (float, Real)) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not (math.isfinite(value) and low <= float(value) <= high):
        wanted = f"from {low:g} to {high:g}" if high < math.inf else f"finite and at least {low:g}"
        raise ValueError(f"{name} must be {wanted if low > -math.inf else 'finite'}, not {value}.")
    return float(value)


def unknown_name(kind: str, name: Any, choices: Iterable[str]) -> ValueError:
    valid = list(choices)
    spellings = {choice.lower(): choice for choice in valid}
    nearest = get_close_matches(str(name).lower(), spellings, n=1)
    hint = f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
    return ValueError(f"Unknown {kind} {name!r}.{hint} The choices are {', '.join(valid)}.")
