"""Tables and vectors of any library, as pandas holds them, and their columns by name."""

import sys
from collections.abc import Sequence
from typing import Any

import narwhals.stable.v1 as nw
import numpy as np
import pandas as pd

from .._core.columns import Column
from .arrays import names_of


def _from_arrow(values: Any) -> pd.Series:
    """By way of NumPy, a missing label would become one of them."""
    pyarrow = sys.modules["pyarrow"]
    kind = values.type
    if pyarrow.types.is_dictionary(kind):
        if pyarrow.types.is_string_view(kind.value_type):
            values = values.cast(pyarrow.dictionary(kind.index_type, pyarrow.large_string()))
        # pandas takes no missing value among the categories.
        return _from_arrow(values.cast(values.type.value_type)).astype("category")
    return values.to_pandas(date_as_object=False)


def _from_narwhals(values: Any) -> pd.Series:
    """polars needs pyarrow for its own conversion."""
    kind = values.dtype
    if values.implementation.is_pyarrow():
        return _from_arrow(values.to_native())
    if kind in (nw.Categorical, nw.Enum):
        return pd.Series(values.cast(nw.String).to_numpy(), dtype="category")
    is_wide = kind in (nw.Int128, nw.UInt128)
    series = pd.Series((values.cast(nw.Float64) if is_wide else values).to_numpy(), copy=False)
    zone = getattr(kind, "time_zone", None)
    return series.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else series


def _is_foreign(dtype: Any) -> bool:
    """pandas holds Arrow's types, and the big-endian ones of FITS files, but not for every use."""
    return not dtype.isnative if isinstance(dtype, np.dtype) else isinstance(dtype, pd.ArrowDtype)


def _native(values: pd.Series) -> pd.Series:
    if isinstance(values.dtype, pd.ArrowDtype):
        return _from_arrow(values.array.__arrow_array__()).set_axis(values.index)
    return values.astype(values.dtype.newbyteorder()) if _is_foreign(values.dtype) else values


def as_pandas(X: Any) -> Any:
    """A table or a column of polars, pyarrow or pandas in pandas' own types; else X as it is."""
    if isinstance(X, np.ndarray):
        return X
    if isinstance(X, pd.Series):
        return _native(X)
    if isinstance(X, pd.DataFrame):
        foreign = [place for place, dtype in enumerate(X.dtypes) if _is_foreign(dtype)]
        X = X.copy(deep=False) if foreign else X
        for place in foreign:
            X.isetitem(place, _native(X.iloc[:, place]).array)
        return X
    if pyarrow := sys.modules.get("pyarrow"):
        if isinstance(X, pyarrow.Array | pyarrow.ChunkedArray):
            return _from_arrow(X)
        X = pyarrow.Table.from_batches([X]) if isinstance(X, pyarrow.RecordBatch) else X
    table: Any = nw.from_native(X, pass_through=True, allow_series=True)
    if isinstance(table, nw.LazyFrame):
        raise TypeError("X is a query that has not been run: collect it first, or use Dask.")
    if not isinstance(table, nw.DataFrame):
        return _from_narwhals(table) if isinstance(table, nw.Series) else X
    if nw.get_level(table) == "interchange":  # such as a DuckDB relation, whose rows are not here
        raise TypeError(
            f"X is a {type(X).__name__}: convert it to a pandas, polars or pyarrow table first."
        )
    # pyarrow keeps a pandas index under such a name.
    names = [name for name in table.columns if not name.startswith("__index_level_")]
    return pd.DataFrame({name: _from_narwhals(table[name]) for name in names}, copy=False)


def find_columns(X: Any, columns: Sequence[Column]) -> dict[int, pd.Series]:
    """The values of each column that is read, by its place among `columns`.

    A frame's are found by name, unless the model was fitted on an array.
    """
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
    read = {place: column.name for place, column in enumerate(columns) if column.kind != "unused"}
    places = {name: place for place, name in enumerate(names_of(frame))}
    if frame is X and (columns[0].is_named or all(column.name in places for column in columns)):
        if absent := [name for name in read.values() if name not in places]:
            raise ValueError(f"X lacks the column {absent[0]!r}.")
        return {place: frame.iloc[:, places[name]] for place, name in read.items()}
    if frame.shape[1] != len(columns):
        raise ValueError(f"X must have the shape (rows, {len(columns)}), not {frame.shape}.")
    return {place: frame.iloc[:, place].infer_objects() for place in read}


def check_labels(frame: pd.DataFrame, columns: Sequence[Column]) -> None:
    """As scikit-learn does, but for labels of any type, and unused columns may be absent."""
    given, names = list(names_of(frame)), [column.name for column in columns]
    if not (columns[0].is_named or set(given) == set(names)):
        return
    present = set(given)
    wanted = [x.name for x in columns if x.name in present or x.kind != "unused"]
    if given != wanted:
        from sklearn.base import BaseEstimator  # slow to import
        from sklearn.utils.validation import validate_data

        fitted = BaseEstimator()
        fitted.feature_names_in_ = np.array(wanted, object)
        validate_data(fitted, pd.DataFrame(columns=given), skip_check_array=True, reset=False)
