"""`cached_property` without the lock that, before Python 3.12, all instances of a class share."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class lazy(Generic[Value]):
    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute

    def __get__(self, owner: Any, kind: type | None = None) -> Value:
        value = owner.__dict__[self._compute.__name__] = self._compute(owner)
        return value
