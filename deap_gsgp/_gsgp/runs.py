"""The state of a call of `sshc`, `slm` or `eaSemantic`, which is what its checkpoint holds."""

import json
import random
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._climb.loop import Climb


@dataclass(repr=False)
class Run:
    """A climb to pass back as `resume=`. `individual` is its best model after generation `gen`."""

    individual: Any
    _climb: Climb
    _fingerprint: str
    _generator_states: list[Any]

    @property
    def gen(self) -> int:
        return self._climb.gen

    def __repr__(self) -> str:
        return f"<Run at generation {self.gen}>"


def generator_state(generator: Any) -> Any:
    """As plain JSON data."""
    if generator is random or isinstance(generator, random.Random):
        state: Any = generator.getstate()
    elif isinstance(generator, np.random.Generator):
        state = generator.bit_generator.state
    else:
        state = generator.get_state(legacy=False)
    return json.loads(json.dumps(state, default=np.ndarray.tolist))


def restore_generators(generators: list[Any], states: list[Any]) -> None:
    try:
        for generator, state in zip(generators, states, strict=True):
            if generator is random or isinstance(generator, random.Random):
                generator.setstate((state[0], tuple(state[1]), state[2]))
                continue
            # NumPy trusts the position, and would read outside its own table.
            position, buffered = state["state"].get("pos", 0), state.get("buffer_pos", 0)
            if not (0 <= position <= 624 and 0 <= buffered <= 4):
                raise ValueError("position out of range")
            if isinstance(generator, np.random.Generator):
                generator.bit_generator.state = state
            else:
                generator.set_state(state)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(
            "The checkpoint's random state does not fit this toolbox: register the same kinds of "
            "rng= as when the run began."
        ) from error
