"""The search for exact laws: short formulas in the raw units, such as x0·exp(−0.7·x1)."""

from .finding import MAX_ROWS, Laws, find_laws
from .start import read_start

__all__ = ["MAX_ROWS", "Laws", "find_laws", "read_start"]
