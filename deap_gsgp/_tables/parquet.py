"""Parquet files, whose columns already have types."""

import io
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from .cells import Cells
from .layout import Body, Layout, Row
from .messages import Notify, TableError, listing, quote, tidy
from .options import Reading, check_width

_EXACT = 2**53


class Parquet:
    """Its names count as line 1, so that lines match those of its CSV export."""

    def __init__(self, data: bytes, reading: Reading) -> None:
        frame, options, notify = _frame(data), reading.options, reading.notify
        frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
        columns = [_plain(column, notify) for _, column in frame.items()]
        self._names = [
            tidy(str(name)) or f"column {at}" for at, name in enumerate(frame.columns, 1)
        ]
        self._lines, self._skipped = np.arange(len(frame)) + 2, options.skip_lines
        self._columns = [pd.Series(np.nan, frame.index) if x is None else x for x in columns]
        unread = [name for name, x in zip(self._names, columns, strict=True) if x is None]
        if unread:
            notify(f"Left out {listing(unread)}: a cell cannot hold bytes or lists.")
        # The file itself says where its names are, and which columns are categories.
        declared = [] if reading.precedent else self._labelled(notify)
        category, ignore = [*options.category, *declared], [*options.ignore, *unread]
        reading.options = replace(options, header=1, category=category, ignore=ignore)

    def _labelled(self, notify: Notify) -> list[str]:
        named = list(zip(self._names, self._columns, strict=True))
        long = [name for name, x in named if infer_dtype(x) == "integer" and _is_long(x)]
        if long:
            notify(f"Read {listing(long)} as labels: as numbers, they would lose digits.")
        return long + [name for name, column in named if column.dtype == "category"]

    def head(self) -> list[Row]:
        return [Row(1, 1, self._names)]

    def body(self, layout: Layout, verbatim: Collection[int]) -> Body:
        columns = []
        for place, column in enumerate(self._columns):
            if column.dtype.kind not in "iuf" or place in verbatim:
                column = column.astype(str).where(column.notna())
            columns.append(Cells.of(column))
        return Body(columns, self._lines, np.isin(self._lines, self._skipped))


def _frame(data: bytes) -> pd.DataFrame:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise TableError("Parquet needs pyarrow: pip install 'deap_gsgp[parquet]'.") from None
    try:
        # In nanoseconds, an INT96 time such as 9999-12-31 would wrap round.
        file = pyarrow.parquet.ParquetFile(io.BytesIO(data), coerce_int96_timestamp_unit="us")
        check_width(file.metadata.num_columns)
        whole = {pyarrow.int64(): pd.Int64Dtype(), pyarrow.uint64(): pd.UInt64Dtype()}
        return file.read().to_pandas(types_mapper=whole.get)
    except (pyarrow.ArrowException, OSError) as error:
        raise TableError(f"The file cannot be opened as Parquet ({error}).") from None


def _plain(column: pd.Series, notify: Notify) -> pd.Series | None:
    """As numbers, or values whose text says what they are. None if it cannot be."""
    if column.dtype.kind == "m":
        notify(f"Read the durations in column {quote(str(column.name))} as seconds.")
        return column.dt.total_seconds()
    if column.dtype != object:
        return column
    if (kind := infer_dtype(column)) == "decimal":
        # Its text, such as 1.250, could be taken for thousands.
        is_whole = column.dropna().map(lambda value: value == int(value)).all()
        if is_whole and _is_long(column):
            return pd.Series(
                [None if x is None else int(x) for x in column], name=column.name, dtype=object
            )
        return column.astype(float)
    if kind == "bytes":
        try:
            return column.str.decode("utf-8")  # as older writers store their text
        except UnicodeError:
            return None
    return None if kind == "mixed" else column


def _is_long(column: pd.Series) -> bool:
    values = column.dropna()
    return len(values) > 0 and max(int(values.max()), -int(values.min())) > _EXACT
