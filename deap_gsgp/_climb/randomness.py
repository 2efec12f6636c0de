"""Every random choice starts from a seed drawn here."""

import random
from hashlib import blake2b
from typing import Any

import numpy as np


class Stream:
    """Seeds that depend only on a key, such as (random_state, climb, generation).

    An estimator makes one for each generation, so it has no generator state to lose or to save.
    """

    def __init__(self, *key: int) -> None:
        self._key, self._draws = repr(key), 0

    def getrandbits(self, bits: int) -> int:
        self._draws += 1
        digest = blake2b(f"({self._key}, {self._draws})".encode(), digest_size=8).digest()
        return int.from_bytes(digest) >> (64 - bits)


Rng = random.Random | np.random.Generator | np.random.RandomState | Stream | None


def draw_seed(rng: Any) -> int:
    """63 bits from `rng`, or from the `random` module, which DEAP users seed."""
    if rng is None:
        return random.getrandbits(63)
    if hasattr(rng, "getrandbits"):
        return rng.getrandbits(63)
    if isinstance(rng, np.random.Generator | np.random.RandomState):
        return int.from_bytes(rng.bytes(8)) >> 1
    raise TypeError(
        f"rng must be a random.Random or a NumPy generator, not {rng!r}. A bare seed would give "
        "the same draw on every call."
    )
