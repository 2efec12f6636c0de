"""The search for exact laws: short formulas in the raw units, such as x0·exp(−0.7·x1)."""

from .finding import TableLaws
from .start import MAX_START_NODES

__all__ = ["MAX_START_NODES", "TableLaws"]
