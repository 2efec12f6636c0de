"""A model counts dates in days since 1970-01-01; these turn them back for people."""

from typing import Any

import numpy as np


def as_dates(days: Any) -> Any:
    """To the second, because nanoseconds reach only from the year 1677 to 2262."""
    return np.rint(np.multiply(days, 86_400)).astype(np.int64).astype("datetime64[s]")


def date_text(days: float) -> str:
    return str(as_dates(days)).replace("T", " ").removesuffix(" 00:00:00")
