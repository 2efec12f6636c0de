"""The search for exact laws: short formulas in the raw units, such as x0·exp(−0.7·x1)."""

from .finding import SEARCH_ROWS, Sample, find_laws, refit_start
from .pool import NOISELESS
from .start import MAX_START_NODES, Start, read_start

__all__ = [
    "MAX_START_NODES",
    "NOISELESS",
    "SEARCH_ROWS",
    "Sample",
    "Start",
    "find_laws",
    "read_start",
    "refit_start",
]
