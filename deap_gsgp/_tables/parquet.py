"""Parquet files, whose columns already have types."""

import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from .cells import Cells
from .durations import note_seconds
from .layout import Body, Row, TableLayout, Verbatim
from .messages import TableError, listing, tidy
from .options import Reading, check_width

_EXACT = 2**53
_ARROW_TYPE = re.compile(rb'"numpy_type": ?"[^"]*\[pyarrow\]"')


class Parquet:
    """Its names count as line 1, so that lines match those of its CSV export."""

    def __init__(self, data: bytes, reading: Reading) -> None:
        frame, options, notify = _frame(data), reading.options, reading.notify
        frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
        columns = [_plain(column) for _, column in frame.items()]
        self._names = [
            tidy(str(name)) or f"column {at}" for at, name in enumerate(frame.columns, 1)
        ]
        self._lines, self._skipped = np.arange(len(frame)) + 2, options.skip_lines
        self._columns = [pd.Series(np.nan, frame.index) if x is None else x for x in columns]
        for place, name in enumerate(self._names):
            if self._columns[place].dtype.kind == "m":
                self._columns[place] = self._columns[place].dt.total_seconds()
                note_seconds(name, reading)
        unread = [name for name, x in zip(self._names, columns, strict=True) if x is None]
        if unread:
            notify(f"Left out {listing(unread)}: a cell cannot hold bytes or lists.")
        # The file itself says where its names are, and which columns are categories.
        named = () if reading.precedent else zip(self._names, self._columns, strict=True)
        declared = [name for name, column in named if column.dtype == "category"]
        category, ignore = [*options.category, *declared], [*options.ignore, *unread]
        reading.options = replace(options, header=1, category=category, ignore=ignore)

    def head(self) -> list[Row]:
        return [Row(1, 1, self._names)]

    def body(self, layout: TableLayout, verbatim: Verbatim) -> Body:
        columns, zones = [], {}
        for place, column in enumerate(self._columns):
            if isinstance(column.dtype, pd.DatetimeTZDtype) and place not in verbatim:
                column, zones[place] = column.dt.tz_convert(None), column.dt.tz
            if column.dtype.kind not in "iuf" or place in verbatim or _is_long(column):
                column = column.astype(str).where(column.notna())
            columns.append(Cells.of(column, verbatim.get(place, ())))
        return Body(columns, self._lines, np.isin(self._lines, self._skipped), zones=zones)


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
        table = file.read()
        # pandas would restore the Arrow types of a frame that had them, and fail on some.
        notes = (table.schema.metadata or {}).items()
        plain = {key: _ARROW_TYPE.sub(b'"numpy_type": "object"', note) for key, note in notes}
        return table.replace_schema_metadata(plain).to_pandas(types_mapper=whole.get)
    except (pyarrow.ArrowException, OSError) as error:
        raise TableError(f"The file cannot be opened as Parquet ({error}).") from None


def _plain(column: pd.Series) -> pd.Series | None:
    """As numbers, or values whose text says what they are. None if it cannot be."""
    if column.dtype != object:
        return column
    if (kind := infer_dtype(column)) == "decimal":
        # Its text, such as 1.250, could be taken for thousands.
        is_whole = column.dropna().map(lambda value: value == int(value)).all()
        if is_whole and _is_long(column):
            return column.map(lambda value: str(int(value)), na_action="ignore")
        return column.astype(float)
    if kind == "bytes":
        try:
            return column.str.decode("utf-8")  # as older writers store their text
        except UnicodeError:
            return None
    return None if kind == "mixed" else column


def _is_long(column: pd.Series) -> bool:
    values = column[:0] if column.dtype.kind == "f" else column.dropna()
    return len(values) > 0 and max(int(values.max()), -int(values.min())) > _EXACT
