"""A table that a formula looks a number up in: the effects of labels, or a time zone's offsets."""

from hashlib import blake2b
from typing import Any

import numpy as np

from .graph import Node, apply_token
from .primitives import CALL, Array


class Lookup:
    """The value of the last of the ascending `starts` that x reaches; 0 before those, or for NaN.

    Without `starts`, value k begins at k, which may be the code of a label.
    """

    arity = 1

    def __init__(self, values: Any, starts: Any = None) -> None:
        self.values: Array = np.array(values, float) + 0.0
        self.starts: Array = np.arange(len(values), dtype=float) if starts is None else starts
        content = self.starts.tobytes() + self.values.tobytes()
        self.name = f"lookup_{blake2b(content, digest_size=16).hexdigest()}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lookup) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def call(self, x: Any) -> Any:
        places = self.starts.searchsorted(x, "right") - 1
        return np.where(np.greater_equal(x, self.starts[0]), self.values[places], 0.0)

    def of(self, x: Node) -> Node:
        return apply_token((CALL, self), x)
