"""A hash of a fit's data, by which a warm start refuses any other."""

import operator

import numpy as np
from xxhash import xxh3_128

from .._data.rows import Rows
from .._data.training import TrainingData
from .._gsgp.spaces import table_spaces

SAMPLED = "sampled "  # how it begins if the table holds only some rows
UNCENTRED = "uncentred "  # or if it holds all, and its inputs are scaled to a mean of 1


def fingerprint_of(data: TrainingData) -> str:
    frame = data.frame
    content = xxh3_128(table_spaces(data)[0].fingerprint.encode())
    content.update(ascii(([each.name for each in frame.columns], frame.labels)).encode())
    content.update(b"".join(feature.digest for feature in frame.features))
    content.update(np.ascontiguousarray(data.target).data)
    for limit in filter(
        None, [sorted(data.constraints.directions.items()), data.constraints.max_interaction]
    ):
        content.update(ascii(limit).encode())
    content.update(b"" if data.rows.groups is None else data.rows.groups.tobytes())
    if data.rows.size == data.whole.size:
        return content.hexdigest() if data.centres else UNCENTRED + content.hexdigest()
    content.update(data.whole.total(_digest, operator.add))
    return SAMPLED + content.hexdigest()


def _digest(rows: Rows, first: int) -> bytes:
    return b"".join(xxh3_128(np.ascontiguousarray(field).data).digest() for field in rows[:3])
