"""Tables as people save them: text, workbooks and Parquet, read into typed columns."""

from .messages import TableError
from .options import Options, Precedent, Spelling
from .reader import Table, read, read_table

__all__ = ["Options", "Precedent", "Spelling", "Table", "TableError", "read", "read_table"]
